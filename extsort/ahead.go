package extsort

import (
	"slices"
	"unsafe"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/swar"
	"github.com/xsort/xsort/internal/valuecodec"
)

// aheadShare is the part of the budget that values decoded ahead may take on the heap. memlimit.Budget leaves that much spare.
const aheadShare = 128

// A decodeAhead decodes the front of each range on the worker that merged it, which takes that work off the caller's goroutine.
// It does so only for flat types. What other values will take on the heap does not show in their encoding.
type decodeAhead[T any] struct {
	workers []aheadWorker[T] // nil unless the type is flat
	room    int              // bytes of heap for each worker
}

type aheadWorker[T any] struct {
	decoder *valuecodec.Decoder
	values  []T
	_       [mem.CacheLine]byte // keeps the next worker off this one's cache lines
}

func newDecodeAhead[T any](codec payloadCodec[T], plan mergesort.Plan) *decodeAhead[T] {
	const mostRoom = 4 << 20 // enough for any range of usual values
	a := &decodeAhead[T]{room: int(min(plan.Memory/aheadShare/int64(plan.MergeWorkers), mostRoom))}
	if c, ok := codec.(*copyCodec[T]); ok && c.codec.IsFlat() {
		for range mem.Apart(plan.MergeWorkers) {
			a.workers = append(a.workers, aheadWorker[T]{decoder: c.codec.NewDecoder()})
		}
	}
	return a
}

// decode returns how many rows it had room for. The values get half of the room, and their strings the rest.
func (a *decodeAhead[T]) decode(r *mergesort.Range) (rows int) {
	if a.workers == nil {
		return 0
	}
	w := &a.workers[r.Worker()]
	clear(w.values)
	var zero T
	most := min(r.Len(), a.room/2/max(1, int(unsafe.Sizeof(zero))))
	w.values = slices.Grow(w.values[:0], most)[:most]

	const batchRows = 64 // more would leave the cache again before their use
	var batch [batchRows][]byte
	for room := a.room / 2; rows < most; {
		payloads := batch[:r.Rows(rows, nil, batch[:min(batchRows, most-rows)])]
		swar.Prefetch(payloads)
		for _, payload := range payloads {
			if room -= len(payload); room < 0 {
				return rows
			}
			w.decoder.Decode(unsafe.Pointer(&w.values[rows]), payload)
			rows++
		}
	}
	return rows
}
