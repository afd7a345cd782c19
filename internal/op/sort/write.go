package sort

import (
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/sink"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/turn"
)

// A layout says how a row travels through the sort. The zero value carries it as the payload.
type layout struct {
	rowIsKey bool
	restorer *key.LineEncoder // set if the key gives the row back
}

func lineLayout(order key.LineOrder, mayRestore bool) layout {
	switch {
	case order.Identity():
		return layout{rowIsKey: true}
	case mayRestore && order.Restores():
		return layout{restorer: key.NewLineEncoder(order, 0)}
	}
	return layout{}
}

func (l layout) payloads(batch *source.Batch) [][]byte {
	if l.rowIsKey || l.restorer != nil {
		return nil
	}
	return batch.Rows
}

// batchRows is how many rows go from a range to the output at a time.
const batchRows = 128

// A writer takes the ranges of one worker to the output.
type writer struct {
	*sink.Writer
	layout         layout
	needsKeys      bool
	keys, payloads [batchRows][]byte
	text           [8 << 10]byte // of restored lines
}

type writers []writer

func (j *Job) newWriters() writers {
	all := make(writers, j.env.Workers)
	for i := range all {
		all[i] = writer{Writer: j.out.NewWriter(), layout: j.layout, needsKeys: j.options.Output.Raw()}
	}
	return all
}

func (all writers) write(r *mergesort.Range) error { return all.writeFrom(r, 0, r) }

// writeFrom writes the rows of r that start at from.
func (all writers) writeFrom(r *mergesort.Range, from int, waiter turn.Waiter) error {
	w := &all[r.Worker()]
	w.Begin(waiter)
	for at := from; at < r.Len(); at += batchRows {
		switch {
		case w.layout.rowIsKey:
			keys := w.keys[:r.Rows(at, w.keys[:], nil)]
			w.AddAll(keys, keys)
		case w.layout.restorer != nil:
			w.restoreAll(w.keys[:r.Rows(at, w.keys[:], nil)])
		case w.needsKeys:
			n := r.Rows(at, w.keys[:], w.payloads[:])
			w.AddAll(w.keys[:n], w.payloads[:n])
		default:
			w.AddAll(nil, w.payloads[:r.Rows(at, nil, w.payloads[:])])
		}
	}
	return w.End()
}

func (w *writer) restoreAll(keys [][]byte) {
	for len(keys) > 0 {
		n := w.layout.restorer.Lines(keys, w.payloads[:], w.text[:])
		if w.AddAll(keys[:n], w.payloads[:n]); n == 0 { // too long for w.text
			w.restore(keys[0])
			n = 1
		}
		keys = keys[n:]
	}
}

func (w *writer) restore(k []byte) {
	w.Commit(k, w.layout.restorer.AppendLine(w.Space(len(k)+key.LineGrowth), k))
}

// add writes one row, as it went through the sort.
func (w *writer) add(k, payload []byte) {
	switch {
	case w.layout.rowIsKey:
		w.Add(k, k)
	case w.layout.restorer != nil:
		w.restore(k)
	default:
		w.Add(k, payload)
	}
}
