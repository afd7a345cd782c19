package sorter

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"

	"github.com/xsort/xsort/extsort"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/memlimit"
)

// GNU sort also merges lines that are out of order, by always taking the least of the inputs' next
// lines. That is the same as merging by the greatest key of each input so far. So such a line is
// "displaced": it travels under that key, with its own in its payload. The payload starts with the
// line end, which no line holds.

var errLimit = errors.New("the limit is reached")

// mergeReserve is what a merge leaves in the job's arena for long rows that are read side by side,
// and for long keys that outlast their batch.
func (j *Job) mergeReserve() int64 {
	if j.options.Mode != Merge {
		return 0
	}
	if few := 2; j.env.FanIn == few { // the way out for rows at the limit: each input may read one and hold a key
		return min(int64(2*few+1)*int64(j.env.MaxRow()), j.env.Arena.Left()*2/5)
	}
	return min(int64(j.env.Workers+1)*int64(j.env.MaxRow()), j.env.Arena.Left()/4)
}

func (j *Job) merge(s *extsort.Sorter) error {
	for i := range j.in.Inputs() {
		s.AddSorted(extsort.Sorted{Memory: j.in.CursorMemory(), Files: 1, Open: func() (extsort.Source, error) {
			cursor, err := j.in.OpenInput(i)
			return &mergeInput{Cursor: cursor, job: j, index: i, held: heldKey{arena: j.env.Arena}}, err
		}})
	}
	all := j.newWriters()
	write := all.write
	if j.mergesDisorder() {
		lines := &lineMerge{job: j, writers: all, last: heldKey{arena: j.env.Arena}}
		defer lines.last.free()
		write = lines.write
	}
	if err := s.Merge(write); err != nil && !errors.Is(err, errLimit) {
		return j.firstError(err)
	}
	return j.in.Finish()
}

type inputError struct {
	error
	input int
}

func (e inputError) Unwrap() error { return e.error }

// firstError returns the error that comes first in the input. Which one a merge meets first depends
// on its settings, so this reads the earlier inputs again, if they are files.
func (j *Job) firstError(err error) error {
	met, _ := errors.AsType[inputError](err)
	for i := range met.input {
		if info, statErr := j.env.FS.Stat(j.in.Name(i)); statErr != nil || !info.Mode().IsRegular() || j.in.Name(i) == "-" {
			continue
		}
		cursor, earlier := j.in.OpenInput(i)
		if earlier != nil {
			break
		}
		for batch := new(source.Batch); batch != nil && earlier == nil; {
			batch, earlier = cursor.Next()
		}
		if cursor.Close(); earlier != nil {
			return earlier
		}
	}
	return err
}

func (j *Job) lineEnd() byte { return j.in.Schema().Dialect.End()[0] }

// A mergeInput feeds one input to the engine.
type mergeInput struct {
	*source.Cursor
	job      *Job
	index    int
	greatest []byte
	held     heldKey
	err      error
}

func (m *mergeInput) Next() (keys, payloads [][]byte, err error) {
	if m.err != nil {
		return nil, nil, m.err
	}
	batch, err := m.Cursor.Next()
	if err != nil {
		return nil, nil, inputError{err, m.index}
	} else if batch == nil {
		return nil, nil, io.EOF
	}
	keys, payloads = batch.Keys[0], m.job.layout.payloads(batch)
	if !m.job.mergesDisorder() {
		return keys, payloads, nil
	}
	for i, k := range keys {
		if bytes.Compare(k, m.greatest) < 0 {
			keys, payloads = m.displace(keys, payloads, i)
			break
		}
		m.greatest = k
	}
	return keys, payloads, nil
}

// displace returns a copy of a batch whose first line out of order is at from.
func (m *mergeInput) displace(keys, payloads [][]byte, from int) (newKeys, newPayloads [][]byte) {
	both := make([][]byte, 2*len(keys))
	newKeys, newPayloads = both[:copy(both, keys)], both[len(keys):]
	copy(newPayloads, payloads)
	end := m.job.lineEnd()
	for i := from; i < len(keys); i++ {
		if k := keys[i]; bytes.Compare(k, m.greatest) < 0 {
			payload := binary.AppendUvarint(append(make([]byte, 0, 8+len(k)+len(newPayloads[i])), end), uint64(len(k)))
			newKeys[i], newPayloads[i] = m.greatest, append(append(payload, k...), newPayloads[i]...)
		}
		m.greatest = newKeys[i]
	}
	return newKeys, newPayloads
}

func (m *mergeInput) Release() {
	m.greatest, m.err = m.held.set(m.greatest)
	m.Cursor.Release()
}

func (m *mergeInput) Close() {
	m.held.free()
	m.Cursor.Close()
}

// A lineMerge writes merged lines, some of which may be displaced.
type lineMerge struct {
	job     *Job
	writers writers
	// Under -u, for the holder of the turn.
	last    heldKey
	lastKey []byte
	written int64
}

func (l *lineMerge) write(r *extsort.Range) (err error) {
	w, end, options := &l.writers[r.Worker()], l.job.lineEnd(), &l.job.options
	if options.Order.Unique {
		if err := r.Wait(); err != nil {
			return err
		}
	}
	w.Begin(r)
	for i := range r.Len() {
		k, payload := r.Key(i), r.Payload(i)
		if len(payload) > 0 && payload[0] == end {
			length, width := binary.Uvarint(payload[1:])
			k, payload = payload[1+width:][:length], payload[1+width:][length:]
		}
		if options.Order.Unique {
			if l.written == options.Limit {
				return cmp.Or(w.End(), errLimit)
			}
			if l.written > 0 && bytes.Equal(k, l.lastKey) {
				continue
			}
			l.lastKey, l.written = k, l.written+1
		}
		w.add(k, payload)
	}
	if options.Order.Unique {
		if l.lastKey, err = l.last.set(l.lastKey); err != nil {
			return err
		}
	}
	return w.End()
}

// A heldKey is a copy of a key. A long one comes from an arena.
type heldKey struct {
	arena       *memlimit.Arena
	short, long []byte
}

// set returns a copy of k, which may be the copy that it returned last.
func (h *heldKey) set(k []byte) (_ []byte, err error) {
	const longestShort = 4 << 10
	if len(k) <= longestShort {
		h.short = append(h.short[:0], k...)
		h.free()
		return h.short, nil
	}
	if len(h.long) != len(k) {
		h.free()
		if h.long, err = h.arena.Alloc("long keys", len(k)); err != nil {
			return nil, err
		}
	}
	copy(h.long, k)
	return h.long, nil
}

func (h *heldKey) free() {
	if h.long != nil {
		h.arena.Free(h.long)
		h.long = nil
	}
}
