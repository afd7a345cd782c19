package rawfile

import (
	"bytes"
	"io"
	"testing"
)

func TestMisuseIsAnError(t *testing.T) {
	if w := NewWriter(io.Discard, Header{}, Zstd+1); w.Add(nil, nil) == nil || w.Close() == nil {
		t.Error("an unknown codec is accepted")
	}
	e := NewEncoder(EncoderOptions{}, func(*Blocks) error { return nil })
	if e.AddBatch(make([][]byte, 2), make([][]byte, 1)) == nil {
		t.Error("two keys and one payload are accepted")
	}
}

func TestNoRowOutsideNext(t *testing.T) {
	var file bytes.Buffer
	w := NewWriter(&file, Header{}, None)
	must(t, w.Add([]byte("k"), []byte("p")))
	must(t, w.Close())
	r, err := NewReader(&file)
	must(t, err)
	if r.Key() != nil || !r.Next() || r.Next() || r.Key() != nil || r.Payload() != nil {
		t.Error("there is a row before the first or after the last")
	}
}
