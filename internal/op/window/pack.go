package window

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/xsort/xsort/internal/aggregate/state"
	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/swar"
)

// records are the rows of a batch, as records.
type records = [][]byte

type recordBatch = pipeline.GroupBatch[records]

// A groupCutter cuts the keys of rows down to those of their groups. It serves one goroutine.
type groupCutter struct {
	encoder *key.Encoder // only measures keys; nil if they are those of the groups
	keys    [text.BatchRows][]byte
}

func (w *operator) newGroupCutter() *groupCutter {
	if w.grouped || len(w.orderBy) == 0 {
		return new(groupCutter)
	}
	return &groupCutter{encoder: key.NewEncoder(w.by, decimal.Format{}, 0)}
}

// cut is fastest for keys in order.
func (c *groupCutter) cut(keys [][]byte) [][]byte {
	if c.encoder == nil {
		return keys
	}
	var group []byte
	for i, k := range keys {
		// No key of a group is the start of another.
		if i == 0 || len(k) < len(group) || swar.Differ(k[:len(group)], group) != 0 {
			group = k[:c.encoder.Len(k)]
		}
		c.keys[i] = group
	}
	return c.keys[:len(keys)]
}

// A packer checks one worker's rows, and makes records of them.
type packer struct {
	*operator
	cutter    *groupCutter
	firstKey  int // of the records, in Batch.Keys
	maxRecord int
	checked   state.Rows
	names     [][]byte // of the results, if a row may have fields that are not known

	own  []byte
	long *mem.Buffer // for a batch whose records may not fit that; the holder of the turn has it

	records, orders, noKeys [text.BatchRows][]byte
}

// newPackers returns one for each worker.
func (w *operator) newPackers(grant mem.Grant) []*packer {
	packers, long := make([]*packer, grant.Workers), &mem.Buffer{Scope: grant.Scope}
	for i := range mem.Apart(len(packers)) {
		packers[i] = w.newPacker(grant.MaxRow, long)
	}
	return packers
}

func (w *operator) newPacker(maxRow int, long *mem.Buffer) *packer {
	p := &packer{
		operator: w, cutter: w.newGroupCutter(), firstKey: len(w.sortKeys()),
		maxRecord: maxRow + recordSlack, own: make([]byte, 0, w.packedSize()), long: long,
	}
	if w.from.Dialect.Format == text.JSONLines {
		for _, column := range w.resultColumns() {
			p.names = append(p.names, []byte(column.Name))
		}
	}
	return p
}

// add is a pipeline.AddFunc.
func (p *packer) add(builder *mergesort.Builder, c *source.Chunk, b *source.Batch) error {
	keys := p.sortKeysOf(b)
	records, _, err := p.pack(b, keys, c.Wait)
	if err != nil {
		return err
	}
	return builder.AddBatch(keys, records)
}

// prepare makes a batch for the stream of groups.
func (p *packer) prepare(from *source.Batch, b *recordBatch) (err error) {
	keys, size := p.sortKeysOf(from), 0
	b.Rows, size, err = p.pack(from, keys, b.Wait)
	b.Keys = p.cutter.cut(keys)
	b.Long = b.Long || size > pipeline.MergedBatchBytes
	return err
}

// sortKeysOf returns the keys that the rows are sorted by, or are known to be in the order of.
func (p *packer) sortKeysOf(b *source.Batch) [][]byte {
	if len(p.by) > 0 || len(p.orderBy) > 0 && !p.grouped {
		return b.Keys[0]
	}
	return p.noKeys[:b.Len()]
}

// ordersOf returns the rows' keys of --order-by, or nils if the records have none.
func (p *packer) ordersOf(b *source.Batch, keys [][]byte) [][]byte {
	switch {
	case !p.shape.orders:
		return p.noKeys[:len(keys)]
	case p.grouped:
		return b.Keys[p.firstKey-1]
	}
	for i, k := range keys {
		p.orders[i] = k[p.cutter.encoder.Len(k):]
	}
	return p.orders[:len(keys)]
}

// pack returns the records of a batch, and their size.
func (p *packer) pack(b *source.Batch, keys [][]byte, wait func() error) (_ records, size int, err error) {
	orders := p.ordersOf(b, keys)
	bound := p.bound(b, orders, 0, b.Len())
	if bad, err := p.check(b, keys, orders, bound, wait); err != nil {
		return nil, 0, cmp.Or(wait(), b.Errorf(bad, "%w", err))
	}
	dst := p.own
	if bound > cap(dst) {
		if err := wait(); err != nil {
			return nil, 0, err
		}
		if dst, err = p.long.Grow(p.long.Reset(), bound); err != nil {
			return nil, 0, err
		}
	}
	var pos uint64
	if p.shape.positions {
		pos = b.Pos(0) // every row moves the input's position on by one at least
	}
	for i := range b.Rows {
		start := len(dst)
		dst = p.appendRecord(dst, b, i, pos+uint64(i), orders[i])
		p.records[i] = dst[start:]
	}
	return p.records[:b.Len()], len(dst), nil
}

func (p *packer) appendRecord(dst []byte, b *source.Batch, i int, pos uint64, order []byte) []byte {
	text := b.Rows[i]
	if p.shape.positions {
		dst = binary.AppendUvarint(dst, pos)
	}
	if p.shape.orders {
		dst = appendValue(dst, order, key.Text, nil)
	}
	for c, numbers := range b.Numbers {
		dst = appendNumber(dst, numbers[i], b.NumberText[c][i], text)
	}
	for c, values := range b.Values {
		kind := key.Text
		if b.Kinds[c] != nil {
			kind = b.Kinds[c][i]
		}
		dst = appendValue(dst, values[i], kind, text)
	}
	for _, keys := range b.Keys[p.firstKey:] {
		dst = appendValue(dst, keys[i], key.Text, nil)
	}
	return append(dst, text...)
}

// bound returns the most that the records of some rows take.
func (p *packer) bound(b *source.Batch, orders [][]byte, from, to int) int {
	size := (to-from)*p.shape.fields()*fieldFrame + totalSize(b.Rows[from:to]) + totalSize(orders[from:to])
	for _, keys := range b.Keys[p.firstKey:] {
		size += totalSize(keys[from:to])
	}
	for _, columns := range [...][][][]byte{b.Values, b.NumberText} {
		for _, values := range columns {
			for i := from; i < to; i++ {
				size += copiedSize(values[i], b.Rows[i])
			}
		}
	}
	return size
}

func totalSize(list [][]byte) (size int) {
	for _, item := range list {
		size += len(item)
	}
	return size
}

// check returns the first row that the job cannot take, and why.
func (p *packer) check(b *source.Batch, keys, orders [][]byte, bound int, wait func() error) (bad int, err error) {
	rows := &p.checked
	rows.Values, rows.Kinds, rows.Numbers, rows.NumberText, rows.Format = b.Values, b.Kinds, b.Numbers, b.NumberText, b.Format
	bad, err = p.checks.Check(rows, b.Len(), wait)
	mayBeLong := bound+totalSize(keys) > p.maxRecord
	for i := 0; i < bad && (mayBeLong || p.names != nil); i++ {
		if mayBeLong && p.bound(b, orders, i, i+1)+len(keys[i]) > p.maxRecord {
			return i, fmt.Errorf("the row with its keys and the values in use takes more than %s; raise -S", mem.FormatSize(int64(p.maxRecord-recordSlack)))
		}
		if name := p.clash(b.Rows[i]); name != nil {
			return i, fmt.Errorf("the row has a field %s, and so has the result; give that another name, as in NAME=OPERATION", row.Quote(string(name)))
		}
	}
	return bad, err
}

// clash returns the name of a result that a row of JSON has as a field too, or nil.
func (p *packer) clash(object []byte) (found []byte) {
	mayHave := func(name []byte) bool { return bytes.Contains(object, name) }
	if p.names == nil || bytes.IndexByte(object, '\\') < 0 && !slices.ContainsFunc(p.names, mayHave) {
		return nil
	}
	text.EachJSONMember(object, func(name, _ []byte) {
		if i := slices.IndexFunc(p.names, func(own []byte) bool { return bytes.Equal(own, name) }); i >= 0 && found == nil {
			found = p.names[i]
		}
	})
	return found
}
