package join

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"sort"

	"github.com/xsort/xsort/extsort"
	"github.com/xsort/xsort/internal/turn"
	"github.com/xsort/xsort/rawfmt"
)

// findMatches sweeps the key sort into the result sort.
//
// A worker sweeps the keys that lie wholly inside its range by itself. The first and the last may go on in other
// ranges, so they go to a shared sweeper, in turn.
func (s *spiller) findMatches() (results *sorter, err error) {
	env := s.j.env
	held := holdings{arena: env.Arena}
	defer held.release()
	total := env.Arena.Left() + s.keys.Plan().Memory
	sweepers := make([]*sweeper, env.Workers+1)
	for i := range sweepers {
		size := min(max(total/int64(64*env.Workers), 8*pageSize), 1<<20)
		if i == env.Workers {
			size = total / 24
		}
		mem, err := held.alloc("open ranges", int(size))
		if err != nil {
			return nil, err
		}
		sweepers[i] = newSweeper(env, s.j.rule, mem)
		defer sweepers[i].close()
	}
	shared := sweepers[env.Workers]
	shared.buf = s.j.long

	if results, err = s.j.newSorter(min(env.Arena.Left(), resultSortMemory(total))); err != nil {
		return nil, err
	}
	s.keys.grant(env.Arena.Left())
	for _, own := range sweepers[:env.Workers] {
		own.results = results.NewBuilder()
	}
	err = s.keys.Merge(func(r *extsort.Range) error { return sweepRange(r, sweepers[r.Worker()], shared) })
	if err != nil {
		return results, err
	}
	shared.results = sweepers[0].results
	if shared.endKey(); shared.failure() != nil {
		return results, shared.failure()
	}
	var closing turn.Queue
	return results, closing.Run(env.Workers, func(worker int) error { return sweepers[worker].results.Close() })
}

// resultSortMemory returns the result sort's share while the key sort is merged into it.
func resultSortMemory(total int64) int64 { return total * 3 / 8 }

func sweepRange(r *extsort.Range, own, shared *sweeper) error {
	keyAt := func(i int) []byte {
		key, _ := cutField(r.Key(i))
		return key
	}
	first, last := keyAt(0), keyAt(r.Len()-1)
	inner := sort.Search(r.Len(), func(i int) bool { return !bytes.Equal(keyAt(i), first) })
	tail := max(inner, sort.Search(r.Len(), func(i int) bool { return bytes.Equal(keyAt(i), last) }))
	own.sweep(r, inner, tail)
	own.endKey()
	if err := cmp.Or(own.failure(), r.Wait()); err != nil {
		return err
	}
	shared.results = own.results
	if before, ok := r.Prev(); ok {
		if key, _ := cutField(before); !bytes.Equal(key, first) {
			shared.endKey()
		}
	}
	if shared.sweep(r, 0, inner); tail < r.Len() {
		shared.endKey()
		shared.sweep(r, tail, r.Len())
	}
	return shared.failure()
}

// A zipper writes the spooled rows with their results. Only the holder of the turn uses it.
type zipper struct {
	*spiller
	results *extsort.Iterator
	place   uint64 // of the row that the current result is for
}

// noPlace follows the last result.
const noPlace = lastPlace + 1

func (z *zipper) advance() {
	if z.place = noPlace; z.results.Next() {
		z.place = placeOf(z.results.Key())
	}
}

// writeAll writes the rows, then calls leftovers, unless that is nil, and writes the lookup rows that no row took.
func (s *spiller) writeAll(results *sorter, leftovers func() error) error {
	j, env := s.j, s.j.env
	release, err := env.Arena.Charge("spilling", int64(env.Workers)*spoolReaderMemory(env))
	if err != nil {
		return err
	}
	defer release()
	results.grant(env.Arena.Left() - int64(j.longSize())) // room for a long row from a spool or the stash
	z := &zipper{spiller: s, results: results.Iter()}
	defer z.results.Close()
	z.advance()
	err = s.rows.each(env.Workers, nil, func(worker int, b *rawfmt.Block, t turn.Waiter) error {
		if err := t.Wait(); err != nil {
			return err
		}
		// The turn is held, so one writer serves all, and fills its buffer over several blocks.
		return z.writeRows(j.workers[0].writer, b)
	})
	if err = j.workers[0].writer.end(cmp.Or(z.results.Err(), err)); err != nil || leftovers == nil {
		return err
	}
	if err := leftovers(); err != nil {
		return err
	}
	return j.workers[0].writer.end(z.writeLeftovers(j.workers[0].writer))
}

func (z *zipper) writeRows(w *writer, b *rawfmt.Block) error {
	for i := range b.Len() {
		if err := z.writeRow(w, placeOf(b.Key(i)), b.Payload(i)); err != nil {
			where := z.where
			line, _ := binary.Uvarint(b.Key(i)[placeSize:])
			where.Line = int64(line)
			return locate(where, err)
		}
	}
	return w.out.Err()
}

func (z *zipper) writeRow(w *writer, place uint64, row []byte) error {
	matches := none
	if z.place == place {
		matches = count(len(z.results.Key()) / placeSize)
	} else if z.place == noPlace && z.results.Err() != nil {
		return z.results.Err()
	}
	wanted, err := w.row(row, matches)
	for ; z.place == place && err == nil; z.advance() {
		if wanted {
			var text []byte
			if text, err = z.stash.redeem(z.results.Payload(), z.j.long); err == nil {
				err = w.match(row, text)
			}
		}
	}
	return err
}

func (z *zipper) writeLeftovers(w *writer) error {
	if z.place != lastPlace {
		return z.results.Err()
	}
	buf, err := z.j.env.Arena.Alloc("long rows", z.j.env.MaxRow())
	if err != nil {
		return err
	}
	defer z.j.env.Arena.Free(buf)
	for ; z.place == lastPlace; z.advance() {
		textTicket, keyTicket := cutTicket(z.results.Payload())
		text, textErr := z.stash.redeem(textTicket, z.j.long)
		keyValues, keyErr := z.stash.redeem(keyTicket, buf)
		if err := cmp.Or(textErr, keyErr); err != nil {
			return err
		}
		if err := w.leftover(keyValues, text); err != nil {
			return err
		}
	}
	return z.results.Err()
}
