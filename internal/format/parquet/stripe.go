package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/bits"
	"sync"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/row"
)

const (
	// A page ends with the row that takes it to this many bytes or entries. Readers hold one of each column.
	pageBytes   = 512 << 10
	pageEntries = 32 << 10
	// rowPageBytes is the most that one row of a stripe adds to a page.
	rowPageBytes = 256 << 10
	// widestNumber is a decimal of 256 bits.
	widestNumber = 32
	// leastEntry is the bytes of a null within a nested value.
	leastEntry = typed.EntryHead + 1
)

// A stripe is consecutive rows of one row group. It becomes a page or a few of each leaf.
type stripe struct {
	number    int64
	rows      []byte  // each after its length
	cursors   []int32 // for each row, where its next field starts
	endsGroup bool
}

// A part is what one stripe adds to the chunk of one leaf.
type part struct {
	entries, nulls int64
	plainSize      int64 // of its pages with their headers, if they were not compressed
	// Its pages end here in the stripe's blob, and then so does the dictionary.
	end, dictionaryEnd int
	indexed, plain     bool // the encodings of its pages
	extremes
}

// pageBuffers are where one page is put together.
type pageBuffers struct {
	values     []byte // has room for the levels before it, in memory
	memory     []byte
	reps, defs []uint8
	indexes    []int32
	runs       []byte // the levels, and then the indexes
	packed     []byte
}

// pageSizes are the most that one page holds.
type pageSizes struct{ bytes, entries int }

// levelRoom holds both kinds of level. Their encoder needs a byte for each, and a few for each run.
func (s pageSizes) levelRoom() int { return aligned(2*s.entries + s.entries/2) }

func (s pageSizes) parts() (values, entries, runs, packed int) {
	values, runs = s.levelRoom()+aligned(s.bytes), s.levelRoom()+aligned(3*s.entries)
	return values, aligned(s.entries), runs, aligned(compressedBound(max(values, runs, mostEntries*entryBytes)))
}

func (s pageSizes) memory() int {
	values, entries, runs, packed := s.parts()
	return values + (1+1+4)*entries + runs + packed
}

func (s pageSizes) divide(memory []byte) (b pageBuffers) {
	cut := func(size int) (part []byte) {
		part, memory = memory[:size:size], memory[size:]
		return part
	}
	values, entries, runs, packed := s.parts()
	b.memory, b.reps, b.defs, b.indexes = cut(values), cut(entries)[:0], cut(entries)[:0], mem.View[int32](cut(4*entries))
	b.values, b.runs, b.packed = b.memory[s.levelRoom():][:0], cut(runs), cut(packed)
	return b
}

// A stripeEncoder turns one stripe at a time into pages.
type stripeEncoder struct {
	*Writer
	pageBuffers
	compressor
	thrift *thriftEncoder

	stripe *stripe
	blob   blob
	parts  []part
	// inner has, for each row, where the entries of a nested value's next leaf start and where the value ends.
	inner  [][2]int32
	fault  error
	settle []byte
}

func (e *stripeEncoder) encode() {
	e.blob, e.fault = blob{store: &e.store}, nil
	for c := range e.fields {
		f := &e.fields[c]
		if f.typ.IsNested() {
			e.enterNested(f)
		}
		for i := range f.leaves {
			e.encodeLeaf(c, &f.leaves[i])
		}
	}
}

func (e *stripeEncoder) encodeLeaf(column int, l *leaf) {
	s, p, d := e.stripe, &e.parts[l.index], &e.dictionaries[l.index]
	*p = part{extremes: extremes{least: p.least, greatest: p.greatest}}
	// The stripes use a dictionary in their order, so that the file does not depend on which goroutine is first.
	turn := leafTurn{Writer: e.Writer, leaf: l.index, stripe: s.number}
	for from := 0; from < len(s.cursors); {
		e.values, e.reps, e.defs = e.values[:0], e.reps[:0], e.defs[:0]
		first, present := from == 0, 0
		if f := &e.fields[column]; f.typ.IsNested() {
			from, present = e.shredNested(f, l, from)
		} else {
			from, present = e.shredFlat(column, l, from)
		}
		width := 0
		if turn.wait() {
			width = e.index(d, l, present, first && from == len(s.cursors) && s.endsGroup)
			if !s.endsGroup && (d.closed || from == len(s.cursors)) {
				turn.pass()
			}
		}
		e.writeDataPage(l, p, present, width)
	}
	p.end = e.blob.size
	if turn.wait() {
		if s.endsGroup {
			e.writeDictionary(l, p, d)
		}
		turn.pass()
	}
	p.dictionaryEnd = e.blob.size
}

// index looks up the values of a page, and returns the bits of an index, or 0 if the page is to be plain.
func (e *stripeEncoder) index(d *dictionaryBuilder, l *leaf, present int, only bool) int {
	const narrowest = 4 // an index would save little on a shorter value
	if d.closed || present == 0 || l.physical != format.ByteArray && l.width < narrowest {
		return 0
	}
	if !d.encode(e.indexes[:present], e.values, l.width) {
		return 0
	}
	if !d.used && !d.pays(present, len(e.values), only) {
		d.closed = true
		return 0
	}
	d.used = true
	return d.indexWidth()
}

func (e *stripeEncoder) pageIsFull() bool {
	return len(e.values) >= pageBytes || len(e.defs) >= pageEntries
}

// shredFlat fills a page from the given row on. It returns the next row, and how many values are not null.
func (e *stripeEncoder) shredFlat(column int, l *leaf, from int) (next, present int) {
	rows, cursors := e.stripe.rows[:cap(e.stripe.rows)], e.stripe.cursors[from:min(len(e.stripe.cursors), from+pageEntries)]
	values, defs, parser := e.values, e.defs[:len(cursors)], e.parsers[column]
	i := 0
	for ; i < len(cursors) && len(values) < pageBytes; i++ {
		usual := 0
		switch {
		case parser != nil:
		case l.holdsWords() && l.width > 0:
			values, usual = shredWords(values, rows, cursors[i:], l.width)
		case l.physical == format.ByteArray && l.typ.Kind != typed.Decimal:
			values, usual = shredShort(values, rows, cursors[i:])
		}
		if usual > 0 {
			copy(defs[i:i+usual], allPresent())
			i, present = i+usual-1, present+usual
			continue
		}
		value, after := typed.At(rows, int(cursors[i]))
		cursors[i], defs[i] = int32(after), 0
		if value == nil {
			continue
		}
		if parser != nil {
			value = e.settleValue(column, value)
		}
		values, defs[i], present = appendPlain(values, l, value), 1, present+1
	}
	e.values, e.defs = values, defs[:i]
	if l.maxDef == 0 && present < i {
		e.failNull(&e.fields[column])
	}
	return from + i, present
}

var allPresent = sync.OnceValue(func() []uint8 { return bytes.Repeat([]uint8{1}, pageEntries) })

// shredWords appends the words of so many bytes at the first cursors, up to a null or a full page, and returns their number.
func shredWords(page, rows []byte, cursors []int32, width int) ([]byte, int) {
	size, page := len(page), page[:cap(page)]
	for i, cursor := range cursors {
		at := int(uint32(cursor))
		if at+typed.WordRoom > len(rows) || rows[at] == typed.Null || size >= pageBytes {
			return page[:size], i
		}
		field := (*[typed.WordRoom]byte)(rows[at:])
		head := int(field[0])
		spare := uint(64+8-8*head) & 63
		binary.LittleEndian.PutUint64(page[size:], uint64(int64(binary.LittleEndian.Uint64(field[1:])<<spare)>>spare))
		cursors[i], size = cursor+int32(head), size+width
	}
	return page[:size], len(cursors)
}

// shredShort is shredWords for byte arrays of up to shortValue bytes.
func shredShort(page, rows []byte, cursors []int32) ([]byte, int) {
	size, page := len(page), page[:cap(page)]
	for i, cursor := range cursors {
		at := int(uint32(cursor))
		if at+1+shortValue > len(rows) || rows[at]-1 > shortValue || size >= pageBytes {
			return page[:size], i
		}
		field, value := (*[1 + shortValue]byte)(rows[at:]), (*[4 + shortValue]byte)(page[size:])
		length := int(field[0]) - 1
		binary.LittleEndian.PutUint32(value[:], uint32(length))
		*(*[shortValue]byte)(value[4:]) = [shortValue]byte(field[1:])
		cursors[i], size = cursor+int32(1+length), size+4+length
	}
	return page[:size], len(cursors)
}

func (e *stripeEncoder) failNull(f *field) {
	e.fault = fmt.Errorf("column %s has a null, and the input requires a value there; name the columns with --select to drop that rule", row.Quote(f.name))
}

// settleValue returns a value that was held as text in the type that its column has been given.
func (e *stripeEncoder) settleValue(column int, value []byte) []byte {
	text, parser := typed.Unmark(value), e.parsers[column]
	if parser.Type.IsText() {
		return text
	}
	field, err := parser.Append(e.settle[:0], text, key.Text)
	if err != nil {
		e.fault = e.fields[column].blame(err)
		return []byte{0}
	}
	e.settle = field
	value, _ = typed.At(field, 0)
	return value
}

// appendPlain appends a value in the plain encoding, but a whole byte for a bit.
func appendPlain(dst []byte, l *leaf, value []byte) []byte {
	switch {
	case l.physical == format.Boolean:
		return append(dst, min(value[0], 1))
	case l.holdsWords():
		return binary.LittleEndian.AppendUint64(dst, uint64(typed.Word(value)))[:len(dst)+l.width]
	case l.typ.Kind == typed.Decimal:
		dst = dst[:len(dst)+l.width]
		typed.PutBigEndian(dst[len(dst)-l.width:], value)
		return dst
	case l.physical == format.ByteArray:
		dst = binary.LittleEndian.AppendUint32(dst, uint32(len(value)))
	}
	return append(dst, value...)
}

// enterNested finds the next field of each row.
func (e *stripeEncoder) enterNested(f *field) {
	for i, cursor := range e.stripe.cursors {
		value, after := typed.At(e.stripe.rows, int(cursor))
		e.stripe.cursors[i], e.inner[i] = int32(after), [2]int32{int32(after - len(value)), int32(after)}
		if value == nil && f.present == 0 {
			e.failNull(f)
		}
	}
}

// shredNested is shredFlat for a leaf of a nested column.
func (e *stripeEncoder) shredNested(f *field, l *leaf, from int) (next, present int) {
	rows := e.stripe.rows
	for next = from; next < len(e.stripe.cursors) && !e.pageIsFull(); next++ {
		at, end := int(e.inner[next][0]), int(e.inner[next][1])
		if at == end { // a null
			e.reps, e.defs = append(e.reps, 0), append(e.defs, 0)
		}
		for more := at < end; more; more = at < end && rows[at] != 0 {
			e.reps, e.defs = append(e.reps, rows[at]), append(e.defs, rows[at+1]+uint8(f.present))
			var value []byte
			if value, at = typed.At(rows, at+typed.EntryHead); value != nil {
				e.values, present = appendPlain(e.values, l, value), present+1
			}
		}
		e.inner[next][0] = int32(at)
	}
	return next, present
}

// appendLevels appends them after their size.
func appendLevels(dst []byte, levels []uint8, greatest int32) []byte {
	if greatest == 0 {
		return dst
	}
	dst = append(dst, 0, 0, 0, 0)
	runs, _ := (&rle.Encoding{BitWidth: bits.Len32(uint32(greatest))}).EncodeLevels(dst[len(dst):], levels) // it fails only beyond 8 bits
	binary.LittleEndian.PutUint32(dst[len(dst)-4:], uint32(len(runs)))
	return append(dst, runs...)
}

// writeDataPage writes the page that has been shredded: its indexes of so many bits or, for 0, its values.
func (e *stripeEncoder) writeDataPage(l *leaf, p *part, present, width int) {
	entries := len(e.defs)
	header := format.DataPageHeader{NumValues: int32(entries), DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE}
	header.Statistics.NullCount = int64(entries - present)
	p.entries, p.nulls = p.entries+int64(entries), p.nulls+int64(entries-present)
	content := appendLevels(appendLevels(e.runs[:0], e.reps, l.maxRep), e.defs, l.maxDef)
	if width > 0 {
		content = append(content, byte(width))
		runs, _ := (&rle.Encoding{BitWidth: width}).EncodeInt32(content[len(content):], e.indexes[:present]) // it fails only beyond 32 bits
		content, header.Encoding, p.indexed = append(content, runs...), format.RLEDictionary, true
	} else {
		p.add(l, e.values)
		if l.physical == format.Boolean {
			e.values = packBits(e.values)
		}
		start := len(e.memory) - cap(e.values)
		copy(e.memory[start-len(content):], content)
		content, p.plain = e.memory[start-len(content):start+len(e.values)], true
	}
	e.writePage(p, format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(header)}, content)
}

// packBits packs bytes that are 0 or 1, in place.
func packBits(values []byte) []byte {
	for i, bit := range values {
		if i%8 == 0 {
			values[i/8] = 0
		}
		values[i/8] |= bit << (i % 8)
	}
	return values[:(len(values)+7)/8]
}

func (e *stripeEncoder) writeDictionary(l *leaf, p *part, d *dictionaryBuilder) {
	if d.used {
		p.add(l, d.plain)
		header := format.DictionaryPageHeader{NumValues: int32(d.entries), Encoding: format.Plain}
		e.writePage(p, format.PageHeader{Type: format.DictionaryPage, DictionaryPageHeader: thrift.New(header)}, d.plain)
	}
	d.endGroup()
}

func (e *stripeEncoder) writePage(p *part, header format.PageHeader, content []byte) {
	stored := e.compress(e.packed, content)
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(content)), int32(len(stored))
	header.CRC = int32(crc32.ChecksumIEEE(stored))
	e.thrift.Reset()
	e.thrift.value(&header)
	e.blob.append(e.thrift.Bytes())
	e.blob.append(stored)
	p.plainSize += int64(e.thrift.Len() + len(content))
}

// A leafTurn is one stripe's turn at the dictionary of one leaf.
type leafTurn struct {
	*Writer
	leaf        int
	stripe      int64
	had, passed bool
}

// wait reports whether the stripe has the turn, as it does unless it has passed it on.
func (t *leafTurn) wait() bool {
	if !t.had {
		t.await(&t.leafTurns[t.leaf], t.stripe)
		t.had = true
	}
	return !t.passed
}

func (t *leafTurn) pass() {
	t.passed = true
	t.advance(&t.leafTurns[t.leaf])
}
