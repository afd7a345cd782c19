package join

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"slices"
	"sync"

	"github.com/xsort/xsort/internal/op/join/grace"
	"github.com/xsort/xsort/internal/op/join/index"
	"github.com/xsort/xsort/internal/op/join/record"
	"github.com/xsort/xsort/internal/turn"
)

// A window is an index of all the lookup rows of some consecutive keys, under --sorted.
type window struct {
	*index.Index
	keys     int
	lastKey  []byte // in the index
	final    bool   // it also stands for all later keys
	building sync.Once
	users    int // the workers that are probing it
	retired  bool
}

func (w *window) covers(key []byte) bool { return w.final || bytes.Compare(key, w.lastKey) <= 0 }

// spilled reports whether the window stands for the part of the lookup that has gone to a grace join.
func (w *window) spilled() bool { return w.Index == nil }

// built returns the index. It is built by the first worker that needs it, and not by the loaders in turn.
func (w *window) built() *index.Index {
	w.building.Do(func() { w.Build(1) })
	return w.Index
}

// A windowQueue passes the lookup from its loaders to the workers that join ROWS, while both inputs are being read.
//
// The loaders fill one window after another, in turn. A worker probes whichever covers its keys, out of turn. Only the holder
// of ROWS' turn knows that no chunk needs a window any more, and so retires it, which frees its index for a later one.
//
// A chunk that is out of order may cling to a retired window until its turn comes and it fails. There are more small
// indexes than workers, so that this cannot hold the others up. The one large index, for a key that outgrows a small
// one, is probed only in turn. If a key outgrows that too, the rest of the lookup goes to a grace join.
type windowQueue struct {
	large   *index.Index
	grace   *grace.Join
	target  int                    // the bytes of records from which a new key starts a new window
	keep    func(rec []byte) error // takes the rows that no row took, under --full
	typed   func() bool            // reports whether points can be encoded; until then the first window grows
	filling *window                // only the loaders use it

	mu      sync.Mutex
	changed sync.Cond
	windows []*window      // in key order
	small   []*index.Index // those that are free
	busy    bool           // the large index is in use
	starved bool           // a loader waits for an index
	ended   bool           // no more windows will come
	err     error          // why, unless the lookup is whole
	unused  bool           // nobody wants further windows
}

// newWindowQueue cuts memory into so many small indexes. A limit that is not 0 makes the windows smaller still.
func newWindowQueue(memory []byte, count int, large *index.Index, g *grace.Join, limit int64) *windowQueue {
	size := len(memory) / count
	// Records take less than half of an index of short rows. The rest leaves room to finish a key.
	q := &windowQueue{large: large, grace: g, target: int(min(int64(size/4), cmp.Or(limit, math.MaxInt64)))}
	for buf := range slices.Chunk(memory, size) {
		q.small = append(q.small, index.New(large.Rule(), buf))
	}
	q.changed.L = &q.mu
	q.filling = q.takeSmall()
	return q
}

func (q *windowQueue) takeSmall() *window {
	last := len(q.small) - 1 // the one freed last is the likeliest to be in the cache
	w := &window{Index: q.small[last]}
	q.small = q.small[:last]
	return w
}

var errUnused = errors.New("the lookup's rows are no longer needed")

func (q *windowQueue) add(records []byte, _ int, _ int64) (rest []byte, err error) {
	for len(records) > 0 && q.filling != nil {
		rec, key, rest := record.Cut(records)
		added, err := q.addRecord(rec, key)
		switch {
		case errors.Is(err, errUnused):
			q.filling = nil
		case err != nil:
			return nil, err
		case !added:
			return records, q.grace.Start(q.large, 0)
		}
		records = rest
	}
	return nil, q.failure()
}

// addRecord reports whether there was room.
func (q *windowQueue) addRecord(rec, key []byte) (added bool, err error) {
	w := q.filling
	if w.Len() == 0 || !bytes.Equal(key, w.lastKey) {
		full := w.Used() >= q.target || w.Index == q.large || !w.Holds(len(rec), 1, w.keys+1)
		if full && w.Len() > 0 && q.typed() {
			if w, err = q.nextWindow(); err != nil {
				return false, err
			}
		}
		w.keys++
	}
	if !w.Holds(len(rec), 1, w.keys) && w.Index != q.large {
		if err := q.enlarge(w); err != nil {
			return false, err
		}
	}
	if !w.Holds(len(rec), 1, w.keys) {
		return false, nil
	}
	w.Add(rec, 1)
	_, w.lastKey, _ = record.Cut(w.Memory()[w.Used()-len(rec):])
	return true, nil
}

// nextWindow hands the full window to the workers, and starts another.
func (q *windowQueue) nextWindow() (*window, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.windows = append(q.windows, q.filling)
	q.changed.Broadcast()
	if err := q.starveUntil(func() bool { return len(q.small) > 0 }); err != nil {
		return nil, err
	}
	q.filling = q.takeSmall()
	return q.filling, nil
}

// enlarge moves a window that is being filled to the large index.
func (q *windowQueue) enlarge(w *window) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if err := q.starveUntil(func() bool { return !q.busy }); err != nil {
		return err
	}
	q.busy = true
	q.large.Add(w.Records(), w.Len())
	q.free(w.Index)
	w.Index = q.large
	return nil
}

func (q *windowQueue) starveUntil(satisfied func() bool) error {
	for !satisfied() && !q.unused {
		q.starved = true
		q.changed.Broadcast()
		q.changed.Wait()
	}
	q.starved = false
	if q.unused {
		return cmp.Or(q.err, errUnused)
	}
	return nil
}

func (q *windowQueue) free(x *index.Index) {
	x.Reset()
	if x == q.large {
		q.busy = false
	} else {
		q.small = append(q.small, x)
	}
	q.starved = false // until the loader has looked
	q.changed.Broadcast()
}

// end follows the lookup's last row, or its error. After a grace join has started, the final window stands for that.
func (q *windowQueue) end(err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.grace.Started() {
		q.filling = new(window)
	}
	if err == nil && q.filling != nil {
		q.filling.final = true
		q.windows = append(q.windows, q.filling)
	}
	q.ended, q.err = true, cmp.Or(q.err, err)
	q.changed.Broadcast()
}

// abandon has the loaders only check the rest of the lookup or, given an error, stop with that.
func (q *windowQueue) abandon(err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.unused, q.err = true, cmp.Or(q.err, err)
	q.changed.Broadcast()
}

func (q *windowQueue) failure() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.err
}

// awaitFirst waits for the first window, by which the lookup has settled the type of the ranges if it ever does.
func (q *windowQueue) awaitFirst() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.windows) == 0 && !q.ended {
		q.changed.Wait()
	}
	return q.err
}

// acquire returns the window that covers a key of a chunk, to be released later. It takes the chunk's turn only if it must.
func (q *windowQueue) acquire(key []byte, t turn.Waiter) (*window, error) {
	if w, err := q.await(key, false); w != nil || err != nil {
		return w, err
	}
	if err := t.Wait(); err != nil {
		return nil, err
	}
	return q.await(key, true)
}

// await returns nil if it cannot go on without the turn.
func (q *windowQueue) await(key []byte, inTurn bool) (*window, error) {
	covers := func(w *window) bool { return w.covers(key) }
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.err == nil {
		if inTurn {
			if err := q.retireUntil(covers); err != nil {
				return nil, err
			}
		}
		i := slices.IndexFunc(q.windows, covers)
		switch {
		case !inTurn && (i < 0 && q.starved || i >= 0 && q.windows[i].Index == q.large):
			return nil, nil
		case i >= 0:
			q.windows[i].users++
			return q.windows[i], nil
		}
		q.changed.Wait()
	}
	return nil, q.err
}

func (q *windowQueue) release(w *window) {
	q.mu.Lock()
	defer q.mu.Unlock()
	w.users--
	if w.retired && w.users == 0 {
		q.free(w.Index)
	}
}

// retireBefore is for the holder of the turn, which has come as far as w.
func (q *windowQueue) retireBefore(w *window) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.retireUntil(func(other *window) bool { return other == w || w.retired })
}

// retireAll follows the last row of ROWS, and lasts until the lookup has ended.
func (q *windowQueue) retireAll() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	for {
		if err := q.retireUntil((*window).spilled); err != nil || q.ended {
			return err
		}
		q.changed.Wait()
	}
}

func (q *windowQueue) retireUntil(needed func(*window) bool) error {
	for len(q.windows) > 0 && !needed(q.windows[0]) {
		w := q.windows[0]
		q.windows = slices.Delete(q.windows, 0, 1)
		if q.keep != nil {
			if err := w.built().EachLeftover(q.keep); err != nil {
				return err
			}
		}
		w.retired = true
		if w.users == 0 {
			q.free(w.Index)
		}
	}
	return nil
}
