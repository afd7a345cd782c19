package source

import (
	"cmp"
	"io"
	"slices"
	"sync"

	"github.com/xsort/xsort/internal/vfs"
)

const (
	// chunkBits is how many of the low bits of an interleaved turn's place, or of its chunk's Seq, count within the input.
	chunkBits = 40
	// mostInterleaved keeps the positions of the last input below 2^63.
	mostInterleaved = 1 << 63 / unknownExtent
	// Open inputs take at most a quarter of the cap, which matters for large windows, and of the file descriptors.
	openShare = 4
)

// suitsInterleaving reports whether several inputs keep a worker busy under their lock, and nothing makes them wait for one another.
func (in *Input) suitsInterleaving() bool {
	if in.table.lead.index > 0 || in.table.lead.reader == nil || len(in.inputs) > mostInterleaved || in.settings.Reject != "" {
		return false
	}
	streams := 0
	for _, i := range in.inputs {
		if !i.isFile() || i.span != nil || i.parquet != nil {
			return false
		}
		if i.packing.Compressed() || in.settings.encoding != nil {
			streams++
		}
	}
	return streams > 1
}

// mostOpen returns how many inputs the job has a use for at once.
func (in *Input) mostOpen() int {
	if !in.interleaves || in.selection.check != Unchecked || in.env.Checkpoint != "" {
		return 1
	}
	inCap := 1 + in.memory.cap/openShare/in.selection.footprint.input
	return min(len(in.inputs), in.memory.workers, int(inCap), vfs.MaxOpenFiles()/openShare)
}

// Interleave lets the readers that are made from now on read several inputs side by side, up to a limit, if that pays.
// Each reader still gets its chunks in input order, and turns and errors keep theirs. But a chunk's turn may now be
// whole inputs away, so this is for a job that seldom waits for it. All readers must be those of one Run or Each.
//
// Chunk.Seq then jumps at the end of each input. onGap, if set, is given the first number that is left out, and the next that is not.
func (in *Input) Interleave(limit int, onGap func(from, to int64) error) error {
	further := min(limit, in.mostOpen()) - 1
	further = min(further, int(in.memory.surplus/in.selection.footprint.input))
	if further < 1 {
		return nil
	}
	v := &interleaver{in: in, onGap: onGap, unopened: in.inputs, unread: in.Size()}
	for range further {
		buffers, err := in.opener.newBuffers(in.inputs)
		if err != nil {
			return err
		}
		v.spare = append(v.spare, buffers)
	}
	v.spare = append(v.spare, in.table.lead.reader.buffers) // taken first
	in.interleaver = v
	return in.memory.charge(int64(further) * in.table.memory())
}

// An interleaver divides the workers among the inputs. Each open input has a chunkQueue, and all of those share one queue of turns.
//
// A worker stays with an input to its end, and never goes back to an earlier one. The earliest open input therefore
// always has a worker, for which the others can safely wait.
type interleaver struct {
	in    *Input
	onGap func(from, to int64) error

	mu       sync.Mutex
	open     []*openInput // in order
	unopened inputList
	unread   int64 // the size of the inputs that have not ended
	spare    []*readBuffers
}

type openInput struct {
	*input
	queue   *chunkQueue
	workers int
}

// after returns the next queue for a worker that has come to the end of one, or of none if that is nil. It returns io.EOF
// if nothing is left for that worker.
func (v *interleaver) after(ended *chunkQueue) (*chunkQueue, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if err := v.retire(ended); err != nil {
		return nil, err
	}
	later := v.open
	for ended != nil && len(later) > 0 && later[0].queue.successor < ended.successor {
		later = later[1:]
	}
	var chosen *openInput
	switch short := slices.IndexFunc(later, v.lacksWorkers); {
	case short >= 0:
		chosen = later[short]
	case len(v.unopened) > 0 && len(v.spare) > 0:
		chosen = v.openNext()
	case len(later) > 0:
		chosen = slices.MaxFunc(later, func(a, b *openInput) int { return cmp.Compare(a.sizePerWorker(), b.sizePerWorker()) })
	default:
		return nil, io.EOF
	}
	chosen.workers++
	return chosen.queue, nil
}

func (o *openInput) sizePerWorker() int64 { return o.size / int64(o.workers) }

// lacksWorkers reports whether an input would outlast the others, which it must not, since their workers cannot come back to help.
func (v *interleaver) lacksWorkers(o *openInput) bool {
	if o.index > 0 && o.queue.stalled.Load() { // later inputs are likely to wait for this one too
		return true
	}
	const tolerance = 0.25 // of a worker, so that inputs of about the same size get one each
	share := float64(v.in.memory.workers) * float64(o.size) / float64(max(v.unread, 1))
	return float64(o.workers)+tolerance < share
}

func (v *interleaver) openNext() *openInput {
	i, first := v.unopened[0], int64(v.unopened[0].index)<<chunkBits
	q := &chunkQueue{in: v.in, metered: true, turns: v.in.queue.turns, sample: v.in.queue.sample, inputs: v.unopened[:1]}
	q.seq, q.counts.next, q.place, q.successor = first, first, first, first+1<<chunkBits
	q.buffers = v.spare[len(v.spare)-1]
	q.buffers.permit, q.buffers.reclaim = q.awaitEarlierInputs, nil
	v.unopened, v.spare = v.unopened[1:], v.spare[:len(v.spare)-1]
	opened := &openInput{input: i, queue: q}
	v.open = append(v.open, opened)
	return opened
}

// retire frees the buffers of a queue that has ended, unless another of its workers has done that.
func (v *interleaver) retire(q *chunkQueue) error {
	at := slices.IndexFunc(v.open, func(o *openInput) bool { return o.queue == q })
	if at < 0 {
		return nil
	}
	v.unread -= v.open[at].size
	v.open = slices.Delete(v.open, at, at+1)
	v.spare = append(v.spare, q.buffers)
	if v.onGap == nil {
		return nil
	}
	return v.onGap(q.seq, q.successor)
}

func (v *interleaver) close(err error) {
	if v == nil {
		return
	}
	for _, o := range v.open {
		o.queue.close(err)
	}
}
