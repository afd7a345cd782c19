package rawfile

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"
)

// words returns about size bytes of words from a vocabulary that is made of the letters from first to last.
func words(size, vocabulary int, first, last byte) (text []byte) {
	r := rand.New(rand.NewPCG(1, 2))
	for len(text) < size {
		letters := rand.New(rand.NewPCG(r.Uint64N(uint64(vocabulary)), 0))
		for range 12 {
			text = append(text, first+byte(letters.IntN(int(last-first)+1)))
		}
	}
	return text
}

func TestTempCodecsChooseByTheBlock(t *testing.T) {
	const size = 32 << 10
	for name, c := range map[string]struct {
		plain        []byte
		light, tight Codec
	}{
		"digits":                {words(size, 1e9, '0', '9'), Light, Light},
		"some repeats":          {words(size, 800, 'a', 'z'), Light, Snappy},
		"many repeats":          {words(size, 10, 'a', 'z'), Snappy, Snappy},
		"repeats of many bytes": {words(size, 800, 0, 255), Snappy, Snappy},
		"noise":                 {words(size, 1e9, 0, 255), None, None},
		"short":                 {words(500, 2, 'a', 'z'), Snappy, Snappy},
	} {
		for asked, want := range map[Codec]Codec{Light: c.light, Tight: c.tight} {
			packer := NewPacker(asked)
			frame := bytes.Clone(packer.pack(c.plain))
			if f, err := parseHead(frame, 0, Light); err != nil || f.Codec != want {
				t.Errorf("%s under %v: stored with %v, want %v (%v)", name, asked, f.Codec, want, err)
			}
			if got, err := packer.Next(bytes.NewReader(frame)); err != nil || !bytes.Equal(got, c.plain) {
				t.Errorf("%s under %v came back changed: %v", name, asked, err)
			}
		}
	}
}

func TestOnlyTemporaryFilesTakeTheLightCodec(t *testing.T) {
	var file bytes.Buffer
	w := NewTempWriter(&file)
	e := NewEncoder(EncoderOptions{Codec: Light}, w.WriteBlocks)
	if err := errors.Join(e.Add(nil, words(4<<10, 1e9, '0', '9')), e.Flush(), w.Close()); err != nil {
		t.Fatal(err)
	}
	if r, err := NewBlockReader(bytes.NewReader(file.Bytes())); err != nil || !r.Next() {
		t.Errorf("the reader of runs refused it")
	}
	if r, err := NewReader(bytes.NewReader(file.Bytes())); err != nil || r.Next() || !errors.Is(r.Err(), ErrDamaged) {
		t.Errorf("the reader of stored files took it")
	}
	if NewWriter(&file, Header{}, Light).Close() == nil {
		t.Errorf("the writer of stored files took it")
	}
}
