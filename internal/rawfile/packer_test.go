package rawfile

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"
)

func TestPackerGivesBackWhatItStored(t *testing.T) {
	random := make([]byte, 3*MaxPacked)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	text := bytes.Repeat([]byte("a row of text\n"), len(random))
	for _, codec := range []Codec{Snappy, None, Zstd} {
		for _, size := range []int{1, 100, MaxPacked, MaxPacked + 1, len(random)} {
			for _, data := range [][]byte{random[:size], text[:size]} {
				var file bytes.Buffer
				p := NewPacker(codec)
				stored, err := p.Write(&file, data)
				if err != nil || stored != file.Len() {
					t.Fatalf("%v, %d bytes: stored %d of %d: %v", codec, size, stored, file.Len(), err)
				}
				if codec != None && data[0] == text[0] && size >= MaxPacked && stored > size/4 {
					t.Errorf("%v stores %d bytes of text in %d", codec, size, stored)
				}
				got := make([]byte, size)
				if err := p.ReadFull(&file, got); err != nil || !bytes.Equal(got, data) {
					t.Fatalf("%v, %d bytes come back changed: %v", codec, size, err)
				}
				if _, err := p.Next(&file); !errors.Is(err, io.EOF) {
					t.Errorf("after the last block: %v", err)
				}
			}
		}
	}
}

func TestPackedBlockIsARunsBlock(t *testing.T) {
	data := bytes.Repeat([]byte("payload"), 50)
	frame := NewPacker(Snappy).pack(data)
	f, err := parseHead(frame, 0, Light)
	var block Block
	if err == nil {
		err = new(Decoder).Decode(f, frame[headSize:], &block)
	}
	if err != nil || block.Len() != 1 || !bytes.Equal(block.Payload(0), data) {
		t.Errorf("%d rows: %v", block.Len(), err)
	}
}

func TestPackerNoticesEveryFlippedByteAndCut(t *testing.T) {
	p := NewPacker(Snappy)
	frame := bytes.Clone(p.pack(bytes.Repeat([]byte("payload"), 50)))
	for i := range frame {
		flipped := bytes.Clone(frame)
		flipped[i] ^= 1
		if _, err := p.Next(bytes.NewReader(flipped)); !errors.Is(err, ErrDamaged) {
			t.Errorf("byte %d flipped: %v", i, err)
		}
		if err := p.ReadFull(bytes.NewReader(frame[:i]), make([]byte, 350)); !errors.Is(err, ErrTruncated) {
			t.Errorf("cut at byte %d: %v", i, err)
		}
	}
}
