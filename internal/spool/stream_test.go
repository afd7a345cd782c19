package spool

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/xsort/xsort/internal/pagecache"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/tempspace"
)

// fillStreams appends to some streams in turn, on a machine with so little memory that the cache overflows half way.
func fillStreams(t *testing.T, codec *Codec) (streams []Stream, contents [][]byte) {
	usual := pagecache.Memory
	pagecache.Memory = func() int64 { return 8 << 20 }
	t.Cleanup(func() { pagecache.Memory = usual })
	r := rand.New(rand.NewPCG(1, 2))
	streams, contents = make([]Stream, 5), make([][]byte, 5)
	t.Cleanup(func() {
		for i := range streams {
			streams[i].Close()
		}
	})
	for range 100 {
		i, data := r.IntN(len(streams)), make([]byte, r.IntN(3*MaxBlock))
		for j := range data {
			data[j] = byte(r.IntN(40))
		}
		if err := streams[i].Append(codec, data); err != nil {
			t.Fatal(err)
		}
		contents[i] = append(contents[i], data...)
		if size := streams[i].file.size(); codec.env.Temp.Overflows() && len(data) > MaxBlock && size%tempspace.PageSize != 0 {
			t.Fatalf("a stream rests at byte %d", size)
		}
	}
	return streams, contents
}

func TestStreamsComeBackWithoutTheirPadding(t *testing.T) {
	for _, kind := range []rawfile.Codec{rawfile.Snappy, rawfile.None} {
		codec := newCodec(t, kind)
		streams, want := fillStreams(t, codec)
		for i := range streams {
			var got []byte
			err := streams[i].Drain(codec, func(block []byte) error {
				got = append(got, block...)
				return nil
			})
			if err != nil || !streams[i].padded || !bytes.Equal(got, want[i]) {
				t.Errorf("%v: stream %d gave %d of its %d bytes: %v", kind, i, len(got), len(want[i]), err)
			}
		}
	}
}

func TestZeroedBlocksAreNotTakenForPadding(t *testing.T) {
	codec := newCodec(t, rawfile.None)
	streams, _ := fillStreams(t, codec)
	s := &streams[0]
	end := s.file.size()
	err := s.Append(codec, []byte("the last rows"))
	_, errZero := s.file.WriteAt(make([]byte, s.file.size()-end), end)
	if err := errors.Join(err, errZero); err != nil {
		t.Fatal(err)
	}
	if err := s.Drain(codec, func([]byte) error { return nil }); !errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
}
