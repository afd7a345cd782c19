package aligned

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/format/text"
)

// A lateOutlet runs what is queued some buffers later, as happens to a worker that is ahead of the turn.
type lateOutlet struct{ queued []func() error }

func (o *lateOutlet) Buffer() []byte    { return make([]byte, 0, 4<<10) }
func (o *lateOutlet) Send([]byte) error { return errors.ErrUnsupported }
func (o *lateOutlet) Wait() error       { return o.runUntil(0) }

func (o *lateOutlet) Queue(write func() error) error {
	o.queued = append(o.queued, write)
	return o.runUntil(5)
}

func (o *lateOutlet) runUntil(left int) (err error) {
	for ; len(o.queued) > left && err == nil; o.queued = o.queued[1:] {
		err = o.queued[0]()
	}
	return err
}

func TestRowsPaddedAheadComeOutAsIfInTurn(t *testing.T) {
	random, dialect := rand.New(rand.NewPCG(1, 2)), text.CSV()
	dialect.Escape = '\\'
	schema, _, _ := text.NewTable(dialect, "a", "b", "c", "d")
	projectors, err := text.NewProjectors(schema, text.Projection{To: text.JSONL()}, 1)
	if err != nil {
		t.Fatal(err)
	}
	var got, want bytes.Buffer
	w, model, outlet := NewWriter(&got, projectors, dialect).(*writer), newAligner(&want, title(projectors.Schema())), new(lateOutlet)
	w.aligner.sample, model.sample = make([]byte, 0, 1000), make([]byte, 0, 1000)
	encoder := w.NewEncoder(outlet)
	for i := range 20_000 {
		var cells [][]byte
		for _, letters := range []string{"12", "x ", " y", "34"} {
			cell := []byte(strings.Repeat(letters, random.IntN(2+i/400)))
			cells = append(cells, append(cell, []string{"é", "\n", ""}[min(random.IntN(2000), 2)]...))
		}
		row := strings.ReplaceAll(string(bytes.Join(cells, []byte(","))), "\n", `\n`) + "\n"
		if err := errors.Join(encoder.Encode(nil, [][]byte{[]byte(row)}), model.addCells(cells)); err != nil {
			t.Fatal(err)
		}
	}
	if err := errors.Join(encoder.Flush(), outlet.Wait(), w.Close(), model.close()); err != nil || !bytes.Equal(got.Bytes(), want.Bytes()) {
		t.Errorf("the tables of %d and %d bytes differ: %v", got.Len(), want.Len(), err)
	}
}
