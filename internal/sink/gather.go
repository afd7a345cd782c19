package sink

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/xsort/xsort/internal/folder"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/row"
)

// What a split output sorts are bundles: rows of one file, each after its length as a uvarint, and after its own key
// likewise if the format stores keys. A bundle's key has for each split column a 0 for null, or else 1 more than
// the value's length, and the value.
const (
	// usualBundle makes the sort's work for each bundle negligible, and is less than its smallest block.
	usualBundle = 4 << 10
	longestKey  = mostSplitColumns * folder.LongestName
	// bundleSlack is what the bundle of one row takes with its key, beyond the row limit.
	bundleSlack = builtSlack + longestKey + 2*binary.MaxVarintLen32
	// seenBits is the size of the bitmap that counts files early. Near DefaultMaxFiles it misses one in twenty.
	seenBits = 1 << 20
)

// A splitWriter is the format.Writer that gives rows to the sort of a Split.
type splitWriter struct {
	*Split
	projectors *text.Projectors // to the values of the split columns

	// These belong to the holder of the turn.
	long  []byte
	seen  []byte // a bit for the hash of each key
	files int64  // the bits that are set, which are never more than the files
}

func (g *splitWriter) Need() mem.Need {
	own := mem.Need{Least: seenBits/8 + bundleSlack + 2*mem.PageSize, PerWorker: 3 * longestKey, LongRows: float64(g.longRows())}
	if g.survey != nil {
		own = own.Plus(g.survey.Need())
	}
	return g.projectors.Need().Plus(own)
}

func (g *splitWriter) Start(grant mem.Grant) error {
	memory, err := grant.Scope.Alloc("splitting rows", seenBits/8+g.longRows()*grant.MaxRow+bundleSlack)
	if err != nil {
		return err
	}
	g.seen, g.long = memory[:seenBits/8], memory[seenBits/8:]
	if g.survey != nil {
		err = g.survey.Start(grant)
	}
	return cmp.Or(err, g.projectors.Start(grant))
}

func (g *splitWriter) Close() error { return nil }

// appendKey appends the key of the file for some values.
func (b *bundler) appendKey(key []byte, values [][]byte) ([]byte, error) {
	const mostGrowth = len("%00")
	for c, column := range b.columns {
		value, err := b.speller.spell(c, values[c])
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", row.Quote(column), err)
		}
		if value == nil {
			key = append(key, 0)
			continue
		}
		if mostGrowth*(len(column)+1+len(value)) > folder.LongestName && !fitsName(column, value) {
			return nil, fmt.Errorf("--split-by: the value %q of the column %s is too long for a folder's name, which takes %d bytes once encoded; "+
				"split by a shorter one from --let, with substr or hash", row.Shorten(value, 40), row.Quote(column), folder.LongestName)
		}
		key = append(append(key, byte(len(value)+1)), value...)
	}
	return key, nil
}

func fitsName(column string, value []byte) bool {
	return len(value) < folder.LongestName && len(folder.Field{Column: column, Value: string(value)}.Name()) <= folder.LongestName
}

// fieldsOf returns what a key stands for.
func (s *Split) fieldsOf(key []byte) []folder.Field {
	fields := make([]folder.Field, len(s.columns))
	for c, column := range s.columns {
		end := max(int(key[0]), 1)
		fields[c] = folder.Field{Column: column, Value: string(key[1:end]), Null: key[0] == 0}
		key = key[end:]
	}
	return fields
}

// add takes a bundle, in turn.
func (g *splitWriter) add(key, bundle []byte) error {
	hash := xxh3.Hash(key) % seenBits
	if cell, bit := &g.seen[hash/8], byte(1)<<(hash%8); *cell&bit == 0 {
		*cell |= bit
		if g.files++; g.files > g.out.options.maxFiles() {
			return g.out.options.errTooManyFiles()
		}
	}
	return g.sorter.Add(key, bundle)
}

// bundleHead is the sizes of a bundle's key and rows, which come before them in a buffer.
const bundleHead = 8

func (g *splitWriter) addAll(bundles []byte) error {
	for len(bundles) > 0 {
		keyEnd := bundleHead + int(binary.LittleEndian.Uint32(bundles))
		end := keyEnd + int(binary.LittleEndian.Uint32(bundles[4:]))
		if err := g.add(bundles[bundleHead:keyEnd], bundles[keyEnd:end]); err != nil {
			return err
		}
		bundles = bundles[end:]
	}
	return nil
}

func (g *splitWriter) appendRow(dst, key, line []byte) []byte {
	if g.out.hasKeys {
		dst = append(binary.AppendUvarint(dst, uint64(len(key))), key...)
	}
	return append(binary.AppendUvarint(dst, uint64(len(line))), line...)
}

// A bundler is one worker's format.Encoder. It holds some rows back in a hash table, so that those of one file
// become one bundle.
type bundler struct {
	*splitWriter
	outlet    format.Outlet
	projector *text.Projector
	speller   speller
	surveyor  format.Encoder // may be nil
	buf       []byte         // of bundles
	key       []byte         // of the row at hand

	held   []byte // keys and rows
	rows   []heldRow
	groups []heldGroup
	slots  []uint16 // 1 more than the index of a group
}

// A heldRow is a part of bundler.held, and the index of its group's next row, or 0.
type heldRow struct{ from, to, next int32 }

// A heldGroup has its key in bundler.held, and the indexes of its first and last row.
type heldGroup struct {
	from, to    int32
	first, last uint16
}

func (g *splitWriter) NewEncoder(outlet format.Outlet) format.Encoder {
	buf := outlet.Buffer()
	// An eighth of the buffer's size goes to bytes, and another to 32 for each row: itself, a group and up to four slots.
	size := cap(buf) / 8
	rows := size / 32
	b := &bundler{
		splitWriter: g, outlet: outlet, projector: g.projectors.ForWorker(), buf: buf, key: make([]byte, 0, longestKey),
		held: make([]byte, 0, size), rows: make([]heldRow, 0, rows), groups: make([]heldGroup, 0, rows),
		slots: make([]uint16, 1<<bits.Len(uint(2*rows-1))),
	}
	b.speller.parsers = g.parsers
	if g.survey != nil {
		b.surveyor = g.survey.NewEncoder(outlet)
	}
	return b
}

func (b *bundler) Encode(keys, rows [][]byte) error {
	if b.projectors.Shared() {
		if err := b.outlet.Wait(); err != nil {
			return err
		}
	}
	var key []byte
	for i, line := range rows {
		if keys != nil {
			key = keys[i]
		}
		if err := b.encode(key, line); err != nil {
			return cmp.Or(b.Flush(), b.observe(rows[:i]), err)
		}
	}
	return b.observe(rows)
}

func (b *bundler) observe(rows [][]byte) error {
	if b.surveyor == nil {
		return nil
	}
	return b.surveyor.Encode(nil, rows)
}

func (b *bundler) encode(key, line []byte) error {
	size := len(key) + len(line) + 2*binary.MaxVarintLen32
	if size+longestKey > cap(b.held) || b.projectors.Bound(line) > cap(b.buf) {
		return b.encodeLong(key, line)
	}
	values, _, err := b.projector.Cells(line)
	if err != nil {
		return b.projectors.Blame(line, err)
	}
	if b.key, err = b.appendKey(b.key[:0], values); err != nil {
		return err
	}
	if len(b.held)+len(b.key)+size > cap(b.held) || len(b.rows) == cap(b.rows) {
		if err := b.bundleHeld(); err != nil {
			return err
		}
	}
	b.join()
	from := len(b.held)
	b.held = b.appendRow(b.held, key, line)
	b.rows = append(b.rows, heldRow{from: int32(from), to: int32(len(b.held))})
	return nil
}

// join makes the row that is held next the last of the group with its key.
func (b *bundler) join() {
	index, mask := uint16(len(b.rows)), uint64(len(b.slots)-1)
	slot := xxh3.Hash(b.key) & mask
	for ; b.slots[slot] != 0; slot = (slot + 1) & mask {
		if g := &b.groups[b.slots[slot]-1]; bytes.Equal(b.held[g.from:g.to], b.key) {
			b.rows[g.last].next, g.last = int32(index), index
			return
		}
	}
	from := len(b.held)
	b.held = append(b.held, b.key...)
	b.groups = append(b.groups, heldGroup{from: int32(from), to: int32(len(b.held)), first: index, last: index})
	b.slots[slot] = uint16(len(b.groups))
}

// bundleHeld moves the held rows to the buffer.
func (b *bundler) bundleHeld() (err error) {
	for _, g := range b.groups {
		for next, more := int32(g.first), true; more && err == nil; more = next != 0 {
			next, err = b.bundle(b.held[g.from:g.to], next)
		}
	}
	b.held, b.rows, b.groups = b.held[:0], b.rows[:0], b.groups[:0]
	clear(b.slots)
	return err
}

// bundle makes one bundle of a group's rows from the given one on, and returns the next, or 0 if none is left.
func (b *bundler) bundle(key []byte, first int32) (next int32, err error) {
	r := b.rows[first]
	if len(b.buf)+bundleHead+len(key)+max(usualBundle, int(r.to-r.from)) > cap(b.buf) {
		if err := b.handOn(); err != nil {
			return 0, err
		}
	}
	head := len(b.buf)
	b.buf = append(b.buf[:head+bundleHead], key...)
	start := len(b.buf)
	for {
		b.buf = append(b.buf, b.held[r.from:r.to]...)
		next = r.next
		r = b.rows[next]
		if next == 0 || len(b.buf)-start+int(r.to-r.from) > usualBundle {
			break
		}
	}
	binary.LittleEndian.PutUint32(b.buf[head:], uint32(len(key)))
	binary.LittleEndian.PutUint32(b.buf[head+4:], uint32(len(b.buf)-start))
	return next, nil
}

func (b *bundler) encodeLong(key, line []byte) error {
	if err := cmp.Or(b.Flush(), b.outlet.Wait()); err != nil {
		return err
	}
	values, err := b.projectors.LongCells(line)
	if err != nil {
		return err
	}
	if b.key, err = b.appendKey(b.key[:0], values); err != nil {
		return err
	}
	return b.add(b.key, b.appendRow(b.long[:0], key, line))
}

func (b *bundler) handOn() error {
	bundles := b.buf
	if len(bundles) == 0 {
		return nil
	}
	err := b.outlet.Queue(func() error { return b.addAll(bundles) })
	b.buf = b.outlet.Buffer()
	return err
}

func (b *bundler) Flush() error {
	if len(b.rows) > 0 {
		if err := b.bundleHeld(); err != nil {
			return err
		}
	}
	if b.surveyor != nil {
		return cmp.Or(b.handOn(), b.surveyor.Flush())
	}
	return b.handOn()
}
