package source

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/raw"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/format/text/textreader"
	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/source/stream"
)

// This file connects the formats to the package. A new one needs a case in openFormat, where it sets the input's
// reader and layout, and one each in newDecoder and decoderMemory. Parquet, which is no stream, has parquet.go.

// A layout says how the rows of one input, or of one segment of a raw file, are written.
type layout struct {
	schema  text.Schema
	header  *rawfile.Header // of a raw segment
	parquet bool
	opaque  bool // the rows are not text
	empty   bool // there is no row to learn the columns from
	// matcher returns what knows the header among the rows. It is nil if that is the table's.
	matcher func() *text.HeaderMatcher

	converted bool                  // the rows have to be rewritten to fit the table
	columns   []int                 // where they have each of its columns; nil if in the same order
	recast    bool                  // some values get another type
	members   map[int]*typed.Member // for its hidden columns, the part of the column at their place
}

// place returns where the layout has a column of the table.
func (l *layout) place(column int) int {
	if l.columns == nil {
		return column
	}
	return l.columns[column]
}

func (o *opener) openFormat(r *inputReader, bytes format.Bytes, isRaw, unpacked bool) error {
	if isRaw {
		return o.openRaw(r, bytes)
	}
	return o.openText(r, bytes, unpacked)
}

func (o *opener) openText(r *inputReader, bytes format.Bytes, unpacked bool) error {
	t := o.table
	expected := textreader.Expectation{Format: o.settings.formatOf(bytes.Name), Packed: unpacked && !o.settings.sniffsUnderLines(bytes.Name)}
	if unpacked {
		expected.Format = cmp.Or(expected.Format, o.settings.formatOf(r.buffers.unpacker.Member()))
	}
	if t.described() && t.schema.Dialect.Format != text.Typed { // text is nothing like typed rows, as fitting it will say
		expected.First, expected.Match = &t.schema, t.checkColumns
	}
	reader, head, err := textreader.Open(bytes, r.buffers, o.text, expected)
	if err != nil {
		return err
	}
	l := &layout{schema: head.Schema, empty: head.Empty}
	r.Reader, r.layout, r.dropped = reader, l, countsOf(head.Dropped)
	if t.described() {
		if err := t.fit(l); err != nil {
			return r.input.where().Wrap(err)
		}
	}
	if head.Replaced != nil {
		l.matcher = lazyMatcher(l.schema.Dialect, func() []string { return head.Replaced })
	}
	return nil
}

func lazyMatcher(d text.Dialect, names func() []string) func() *text.HeaderMatcher {
	return sync.OnceValue(func() *text.HeaderMatcher { return text.NewHeaderMatcher(d, names()) })
}

func (o *opener) openRaw(r *inputReader, bytes format.Bytes) (err error) {
	enter := func(h *rawfile.Header, joined bool) error {
		if joined && o.table.relied {
			return errors.New("it is several raw files joined, and only the first is in the order that it records; " +
				"name them as files, or pipe them through rawcat")
		}
		l, err := o.table.rawLayout(h)
		if err == nil {
			r.layout = l
		}
		return err
	}
	r.Reader, err = raw.NewReader(bytes, r.buffers, raw.ReaderOptions{
		OnSegment: enter, OnCoverage: o.ledger.watcher(r.input), Defers: func() bool { return o.memory.workers > 1 },
	})
	return err
}

// probeRaw reads the ends of a regular raw file.
func (o *opener) probeRaw(i *input, s *stream.Stream) error {
	segments, err := rawfile.ReadSegments(s, s.Size())
	if err != nil {
		return err
	}
	header := segments[0].Header
	i.header, i.segments = &header, len(segments)
	for _, segment := range segments {
		i.totals.Rows += segment.Rows
		i.totals.Blocks += segment.Blocks
		i.totals.RowBytes += segment.RowBytes
		i.codec = max(i.codec, segment.Codec)
	}
	if i.opaque() && !o.settings.Opaque {
		return notRows(&header)
	}
	return o.ledger.enterSegments(i, segments)
}

func notRows(h *rawfile.Header) error {
	if h.Payload == rawfile.PayloadStates {
		return errors.New("it holds the states of aggregates, not rows; xagg with the same keys and operations turns them into rows")
	}
	return fmt.Errorf("it holds a program's own values (%s), not rows of text; rawcat shows them", row.Quote(string(h.Payload)))
}

// rawLayout returns the layout of a segment, fitted to the table if that is described.
func (t *table) rawLayout(h *rawfile.Header) (l *layout, err error) {
	l = &layout{header: h, opaque: h.Payload != rawfile.PayloadText}
	switch {
	case l.opaque && !t.settings.Opaque:
		return nil, notRows(h)
	case l.opaque:
		return l, nil
	}
	if l.schema, err = text.SchemaOf(*h); err == nil && t.described() {
		err = t.fit(l)
	}
	return l, err
}

// A decoding says what a decoder has to give beside the rows.
type decoding struct {
	columns    bool // those of the slots. Text has them anyway, since it is scanned to be checked.
	storedKeys bool
}

// newDecoder returns a decoder for pieces with the layout. grow supplies the scratch of long rows, if not the heap.
func (o *opener) newDecoder(l *layout, slots []slot, wanted decoding, grow func(int) ([]byte, error)) format.Decoder {
	if l.header == nil {
		return text.NewDecoder(o.newScanner(l, slots, grow))
	}
	options := raw.DecoderOptions{RowIsKey: l.header.RowIsKey, Keys: wanted.storedKeys}
	if wanted.columns {
		options.Scanner = o.newScanner(l, slots, grow)
	}
	return raw.NewDecoder(options)
}

// decodesLike reports whether the decoder of one layout suits another.
func (l *layout) decodesLike(other *layout) bool {
	if (l.header == nil) != (other.header == nil) || l.header != nil && l.header.RowIsKey != other.header.RowIsKey {
		return false
	}
	if l.parquet || other.parquet {
		return l.parquet == other.parquet
	}
	return l.schema.Dialect == other.schema.Dialect && slices.Equal(l.columns, other.columns) && !l.recast && !other.recast
}

func (o *opener) newScanner(l *layout, slots []slot, grow func(int) ([]byte, error)) *text.Scanner {
	t := o.table
	options := o.text.ScanOptions(l.schema, l.converted)
	switch {
	case l.header != nil: // its rows were screened when it was written
		options = text.ScanOptions{Raw: true, Explain: options.Explain}
	case l.matcher != nil:
		options.Header = l.matcher()
	case l.schema.Header != nil:
		options.Header = t.matcher()
	}
	options.Width, options.Ragged, options.Grow = len(t.schema.Columns), t.schema.Ragged, grow
	if l.schema.Dialect.Format == text.Typed {
		options.Types, _ = typed.OfAll(l.schema.Columns) // they were checked with their header
	}
	if l.columns != nil {
		options.Width = len(l.schema.Columns)
	}
	for _, s := range slots {
		if l.schema.Dialect.Format == text.JSONLines {
			options.Paths = append(options.Paths, s.name)
		} else {
			options.Columns = append(options.Columns, l.place(s.column))
		}
	}
	return text.NewScanner(l.schema.Dialect, options)
}

// decoderMemory returns the heap of the costliest decoder that the inputs may need, and the most rows of its batches.
func (o *opener) decoderMemory(inputs inputList, slots []slot) (memory, batchRows int) {
	scanner := o.newScanner(&layout{schema: o.table.schema}, slots, nil)
	memory = scanner.Memory()
	if codec, mayBeRaw := inputs.rawCodec(); mayBeRaw {
		memory += raw.DecoderMemory(codec)
	}
	if p := o.parquet; p != nil {
		return memory + p.readerMemory(), max(scanner.MaxRows(), p.options.BatchRows())
	}
	return memory, scanner.MaxRows()
}

// positionsOf returns how many positions to set aside for an input, so that those of the next are above its own.
func positionsOf(i *input) uint64 {
	if i.parquet != nil {
		return uint64(i.parquet.rows)
	}
	const mostGrowth = 3 // of text that is decoded to UTF-8
	extent := raw.Extent(mostGrowth*i.size+format.LineEndRoom, i.totals.Blocks)
	if i.packing.Compressed() {
		extent += unknownExtent
	}
	return extent
}
