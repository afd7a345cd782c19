package grace

import (
	"encoding/binary"
	"io"
	"math"

	"github.com/xsort/xsort/internal/op/join/index"
	"github.com/xsort/xsort/internal/op/join/record"
	"github.com/xsort/xsort/internal/spool"
	"github.com/xsort/xsort/internal/turn"
)

// An item in a spool of rows is a 16-bit tag, a number as a uvarint, and a row. The tag is the row's partition or one of these.
const (
	noPartition = math.MaxUint16 - iota // the row cannot have a match
	chunkStart                          // there is no row, and the number is that of the chunk which starts here
	inOriginal                          // the item stands for a stretch of rows: see original.go

	tagSize = 2
	rowHead = tagSize + binary.MaxVarintLen64
)

func (w *worker) addRow(tag int, number int64, row []byte) {
	var buf [rowHead]byte
	binary.BigEndian.PutUint16(buf[:], uint16(tag))
	n := binary.PutUvarint(buf[tagSize:], uint64(number))
	w.rowWriter.Add(buf[:tagSize+n], row)
}

// BeginChunk says that the worker's next rows are of a chunk with this number, unless it has said so already.
func (j *Join) BeginChunk(worker int, chunk int64) {
	w := j.workers[worker]
	if w.nextChunk <= chunk {
		w.nextChunk = chunk + 1
		w.addRow(chunkStart, chunk, nil)
	}
}

// Rows are a batch of rows with what is known of each.
type Rows struct {
	Rows, Keys, Points [][]byte
	// Lines may be nil, or else are given back with the rows.
	Lines []int64
	// Offset is where the first is likely to lie in the file of UseOriginal.
	Offset int64
}

// AddRows spools rows, and their keys and points as probes.
func (j *Join) AddRows(worker int, b Rows) (err error) {
	w := j.workers[worker]
	tags, rest := w.tags[:len(b.Rows)], b.Rows
	if err := j.addProbes(w, b, tags); err != nil {
		return err
	}
	if j.original != nil && b.Lines == nil {
		if rest, err = w.addOriginal(j.original, b.Rows, tags, b.Offset); err != nil {
			return err
		}
	}
	for i := len(tags) - len(rest); i < len(tags); i++ {
		var line int64
		if b.Lines != nil {
			line = b.Lines[i]
		}
		w.addRow(int(tags[i]), line, b.Rows[i])
	}
	return w.rowWriter.Err()
}

// addProbes sets the tag of each row, and spools the probes of those that may have a match.
func (j *Join) addProbes(w *worker, b Rows, tags []uint16) error {
	var point [64]byte // holds a number or a date of any usual length
	for i := range tags {
		tag := j.partitionOf(b.Keys[i])
		if j.empty[tag] || j.rule.Ranges != index.NoRanges && b.Points[i] == nil {
			tags[i] = noPartition
			continue
		}
		tags[i] = uint16(tag)
		probes := &w.writers[tag]
		probes.Add(record.AppendField(point[:0], b.Points[i]), b.Keys[i])
		if err := probes.Err(); err != nil {
			return err
		}
	}
	return nil
}

// A Replay reads one worker's rows again, each with its matches.
type Replay struct {
	// Turn is waited for before a long row or text is read, since all workers share one buffer for each.
	Turn turn.Waiter

	// Chunk is the number of the chunk in hand, and Line is that of the last row.
	Chunk, Line int64

	rows              spool.Reader
	original          originalReader
	matches           []spool.Reader // for each partition
	current           *spool.Reader  // of the row in hand
	match             []byte         // its item in hand
	rowRoom, textRoom spool.Room
}

// Replays follows Match, and returns a replay for each worker, and the bytes of all rows.
func (j *Join) Replays() (replays []*Replay, size int64, err error) {
	longRow, err := j.scope.Alloc("long rows", j.env.MaxRow()+rowHead)
	if err != nil {
		return nil, 0, err
	}
	longText, err := j.scope.Alloc("long rows", j.env.MaxRow()+record.Frame)
	if err != nil {
		return nil, 0, err
	}
	if err := j.allocateBuffers(j.plan.Buffers); err != nil {
		return nil, 0, err
	}
	for i, w := range j.workers {
		w.writers = nil // the readers take their place
		size += w.rows.Size() + w.originalBytes
		r := &Replay{rows: w.rows.Drain(w.codec, w.rowBlock), matches: make([]spool.Reader, len(w.matches))}
		r.original.file = j.original
		for p := range w.matches {
			r.matches[p] = w.matches[p].Drain(w.codec, j.buffer(i, p))
		}
		r.rowRoom, r.textRoom = r.roomWith(longRow), r.roomWith(longText)
		replays = append(replays, r)
	}
	return replays, size, nil
}

// roomWith returns room for items that outgrow their block. For long ones it is the shared buffer, in turn.
func (r *Replay) roomWith(shared []byte) spool.Room {
	var own []byte
	return func(size int) ([]byte, error) {
		if size > spool.MaxBlock {
			return shared, r.Turn.Wait()
		}
		if own == nil {
			own = make([]byte, spool.MaxBlock)
		}
		return own, nil
	}
}

// NextRow returns the next row, until the next call, and how many matches it has. If several, move through all of them.
// At the start of a chunk it returns nil and sets Chunk, and after the last row it returns io.EOF.
func (r *Replay) NextRow() (row []byte, matches index.Count, err error) {
	row, tag, err := r.nextTagged()
	if err != nil || tag == chunkStart {
		return nil, 0, err
	}
	if tag == noPartition {
		return row, index.None, nil
	}
	r.current = &r.matches[tag]
	if err := r.readMatch(); err != nil {
		return nil, 0, err
	}
	return row, index.Count(r.match[0]), nil
}

func (r *Replay) nextTagged() (row []byte, tag uint16, err error) {
	if len(r.original.list) == 0 {
		item, err := r.rows.Next(r.rowRoom)
		if err != nil {
			return nil, 0, err
		}
		number, n := binary.Uvarint(item[tagSize:])
		switch tag, row = binary.BigEndian.Uint16(item), item[tagSize+n:]; tag {
		case chunkStart:
			r.Chunk = int64(number)
			return nil, tag, nil
		case inOriginal:
			if err := r.original.begin(int64(number), row); err != nil {
				return nil, 0, err
			}
		default:
			r.Line = int64(number)
			return row, tag, nil
		}
	}
	row, tag = r.original.next()
	return row, tag, nil
}

func (r *Replay) readMatch() (err error) {
	if r.match, err = r.current.Next(r.textRoom); err == io.EOF { // each probe has its items
		return spool.ErrDamaged
	}
	return err
}

// Text returns the text of the row's match in hand, until the next call of NextRow or NextMatch.
func (r *Replay) Text() []byte { return r.match[1:] }

// NextMatch moves to the next match of a row that has several, and reports whether there is one.
func (r *Replay) NextMatch() (bool, error) {
	if err := r.readMatch(); err != nil {
		return false, err
	}
	return index.Count(r.match[0]) != index.None, nil
}
