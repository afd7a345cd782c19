package diff

import (
	"encoding/binary"
	"fmt"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/swar"
)

// A record is a row on its way through the sort: a byte of flags, its position, and the row as it was read.
// A position is a line of 5 bytes, and above that the number of the file in 3 more, unless it is the first.
type record []byte

// The flags of a record.
const (
	sideFlag    = 1 << iota
	deleteFlag  // a change that removes its row
	failureFlag // no row: the input has failed here
	fileFlag    // the position has a file's number
)

const (
	lineBits  = 40
	shortTag  = 1 + lineBits/8
	longTag   = 1 + 8
	fileBytes = longTag - shortTag
)

func (r record) side() int { return int(r[0] & sideFlag) }

func (r record) row() []byte { return r[shortTag+fileBytes*int(r[0]/fileFlag):] }

// position grows in the order of the side's input.
func (r record) position() uint64 {
	var position [8]byte
	copy(position[:], r[1:len(r)-len(r.row())])
	return binary.LittleEndian.Uint64(position[:])
}

func (s *side) where(position uint64) row.Where {
	return row.Where{Name: s.in.Name(int(position >> lineBits)), Line: int64(position & (1<<lineBits - 1))}
}

// A recordEncoder turns the rows of one side into keys and records, on one goroutine.
type recordEncoder struct {
	*side
	maxRow int
	maker  *keyMaker // nil if the input's keys serve
	// ordersRepeats adds each row's side and position to its key, so that equal rows keep their order.
	ordersRepeats bool

	chunk   *source.Chunk // nil if the encoder need not wait for its turn
	buffer  mem.Buffer
	keys    [][]byte
	records [][]byte
	rows    []int // of the batch, for each record
	lines   [text.BatchRows]int64
}

func newRecordEncoder(s *side, grant mem.Grant) *recordEncoder {
	e := &recordEncoder{side: s, maxRow: grant.MaxRow, ordersRepeats: s.ordersRepeats()}
	permit := func() error {
		if e.chunk == nil {
			return nil
		}
		return e.chunk.Wait()
	}
	e.buffer = mem.Buffer{Scope: grant.Scope, Permit: permit}
	if s.makesKeys {
		e.maker = newKeyMaker(s, grant, permit)
	}
	return e
}

func (t *table) ordersRepeats() bool { return len(t.On) == 0 && !t.Sorted }

// addTo is a pipeline.AddFunc.
func (e *recordEncoder) addTo(builder *mergesort.Builder, c *source.Chunk, b *source.Batch) error {
	defer e.release()
	e.chunk = c
	for from := 0; from < b.Len(); {
		var err error
		if from, err = e.encode(b, from); err != nil {
			return err
		}
		if err := builder.AddBatch(e.keys, e.records); err != nil {
			return err
		}
	}
	return nil
}

// release frees what a long row took.
func (e *recordEncoder) release() {
	e.buffer.Reset()
	if e.maker != nil {
		e.maker.reset()
	}
}

// encode sets the keys and records of some rows, and returns the next row. After an error they are those of the rows before it.
func (e *recordEncoder) encode(b *source.Batch, from int) (next int, err error) {
	e.release()
	if from == 0 && b.Len() > 0 {
		e.findLines(b)
	}
	next, err = e.chooseRows(b, from)
	if failed := e.copyRows(b); failed != nil {
		e.keys, e.records = nil, nil
		return next, failed
	}
	return next, err
}

// findLines counts lines for each row only if some row of the batch has several, or is missing.
func (e *recordEncoder) findLines(b *source.Batch) {
	lines := e.lines[:b.Len()]
	first := b.Where(0).Line
	consecutive := b.Where(len(lines)-1).Line-first == int64(len(lines)-1)
	for i := range lines {
		lines[i] = first + int64(i)
		if !consecutive {
			lines[i] = b.Where(i).Line
		}
	}
}

// chooseRows lists the rows that go on, with their keys.
func (e *recordEncoder) chooseRows(b *source.Batch, from int) (next int, err error) {
	e.rows, e.keys = e.rows[:0], e.keys[:0]
	if e.maker == nil && !e.isChanges() {
		for i := range b.Len() {
			e.rows = append(e.rows, i)
		}
		e.keys = append(e.keys, b.Keys[0]...)
		return b.Len(), nil
	}
	for next = from; next < b.Len() && err == nil && (e.maker == nil || !e.maker.full()); next++ {
		if err = e.chooseRow(b, next); err != nil {
			err = settleFault(b, next, err)
		}
	}
	if e.maker != nil {
		e.keys = e.maker.appendKeys(e.keys)
	}
	return next, err
}

func (e *recordEncoder) chooseRow(b *source.Batch, i int) error {
	if e.isChanges() {
		if wanted, err := e.checkChange(e.change(b, i)); !wanted {
			return err
		}
	}
	if e.maker == nil {
		e.keys = append(e.keys, b.Keys[0][i])
	} else if err := e.maker.add(b, i, e.keySuffix(b, i)); err != nil {
		return err
	}
	e.rows = append(e.rows, i)
	return nil
}

func (e *recordEncoder) change(b *source.Batch, i int) []byte { return b.Values[len(e.On)][i] }

// checkChange reports whether a kind of change does anything.
func (e *recordEncoder) checkChange(kind []byte) (wanted bool, err error) {
	switch change(kind) {
	case inserted, deleted:
		return true, nil
	case updated:
		if len(e.On) == 0 {
			return false, rowFault{fmt.Errorf("an %s replaces the row that has its key; name the key with --on", updated)}
		}
		return true, nil
	case before:
		return false, nil
	}
	return false, badValue{fmt.Errorf("%s is no kind of change; write %s, %s or %s", row.Quote(string(kind[:min(len(kind), 100)])), inserted, updated, deleted)}
}

func (e *recordEncoder) position(b *source.Batch, i int) uint64 {
	return uint64(b.Input())<<lineBits | uint64(e.lines[i])
}

// keySuffixLen is the length of the suffix that orders equal rows.
const keySuffixLen = 8

func (e *recordEncoder) keySuffix(b *source.Batch, i int) (suffix uint64) {
	return uint64(e.index)<<63 | e.position(b, i)
}

// copyRows makes the records of the chosen rows.
func (e *recordEncoder) copyRows(b *source.Batch) error {
	flags, tag := byte(e.index), shortTag
	if b.Input() > 0 {
		flags, tag = flags|fileFlag, longTag
	}
	size := longTag + swar.Slack
	for _, i := range e.rows {
		size += tag + len(b.Rows[i])
	}
	buf, err := e.buffer.Grow(e.buffer.Reset(), size)
	if err != nil {
		return err
	}
	buf, e.records = buf[:size], e.records[:0]
	file, isChanges := uint64(b.Input())<<lineBits, e.isChanges()
	for _, i := range e.rows {
		buf[0] = flags
		if isChanges && change(e.change(b, i)) == deleted {
			buf[0] |= deleteFlag
		}
		binary.LittleEndian.PutUint64(buf[1:], file|uint64(e.lines[i]))
		swar.Copy(buf[tag:], b.Rows[i])
		end := tag + len(b.Rows[i])
		e.records = append(e.records, buf[:end])
		buf = buf[end:]
	}
	return nil
}
