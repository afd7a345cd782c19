package sort

import (
	"unsafe"

	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/sink"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/turn"
)

// A payloadForm says how a row travels through the sort. The zero value carries it as the payload.
type payloadForm struct {
	rowIsKey bool
	restorer *key.LineEncoder // set if the key gives the row back
}

func linePayload(order key.LineOrder, mayRestore bool) payloadForm {
	switch {
	case order.Identity():
		return payloadForm{rowIsKey: true}
	case mayRestore && order.Restores():
		return payloadForm{restorer: key.NewLineEncoder(order, 0)}
	}
	return payloadForm{}
}

// of returns the payloads of a batch, or nil if the keys are enough.
func (p payloadForm) of(batch *source.Batch) [][]byte {
	if p.rowIsKey || p.restorer != nil {
		return nil
	}
	return batch.Rows
}

// batchRows is how many rows go from a range to the output at a time.
const batchRows = 128

// A writer takes the ranges of one worker to the output.
type writer struct {
	*sink.Writer
	payload        payloadForm
	needsKeys      bool
	keys, payloads [batchRows][]byte
	text           [8 << 10]byte // of restored lines
}

type writers []writer

// writerNeed is the heap of the writers themselves.
var writerNeed = mem.Need{Least: int64(unsafe.Sizeof(writer{})), PerWorker: int64(unsafe.Sizeof(writer{}))}

func (s *operator) newWriters(workers int) writers {
	all := make(writers, workers)
	for i := range all {
		all[i] = writer{Writer: s.out.NewWriter(), payload: s.payload, needsKeys: s.options.Output.Raw()}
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
		case w.payload.rowIsKey:
			keys := w.keys[:r.Rows(at, w.keys[:], nil)]
			w.AddAll(keys, keys)
		case w.payload.restorer != nil:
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
		n := w.payload.restorer.Lines(keys, w.payloads[:], w.text[:])
		w.AddAll(keys[:n], w.payloads[:n])
		if n == 0 { // too long for w.text
			w.restore(keys[0])
			n = 1
		}
		keys = keys[n:]
	}
}

func (w *writer) restore(k []byte) {
	w.Commit(k, w.payload.restorer.AppendLine(w.Space(len(k)+key.LineGrowth), k))
}

// add writes one row, as it went through the sort.
func (w *writer) add(k, payload []byte) {
	switch {
	case w.payload.rowIsKey:
		w.Add(k, k)
	case w.payload.restorer != nil:
		w.restore(k)
	default:
		w.Add(k, payload)
	}
}
