package parquet

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"

	parquetformat "github.com/parquet-go/parquet-go/format"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/row"
)

// Where stripes and row groups end depends only on the rows, so a file is the same at any cap and on any cores.
const (
	// rowHead is the length before each row of a stripe.
	rowHead    = 4
	stripeRows = pageEntries
	// A stripe stays in a core's cache, unless its pages would then be too small to compress.
	leastStripe, mostStripe = 1 << 20, 4 << 20
	leafShare               = 4 << 10

	// A row group has about as many rows as DuckDB's, more if they are tiny, and no more bytes than Spark's.
	groupRows, groupBytes         = 120 << 10, 8 << 20
	mostGroupRows, mostGroupBytes = 1 << 20, 128 << 20
	mostGroupStripes              = 160
)

// A Writer makes Parquet files of typed rows. It is a format.Writer. After Close it is ready to write another file
// of the same columns to its stream.
type Writer struct {
	env    *job.Env
	stream io.Writer
	schema row.Schema
	types  []*typed.Type // of the rows
	sizes  writerSizes
	scope  *mem.Scope

	fields       []field
	parsers      []*typed.Parser // for each column whose type has been settled
	dictionaries []dictionaryBuilder
	store        blockStore
	unsettled    *backlog // set until the types are known

	// These belong to the holder of the output's turn.
	filling *stripe
	sealed  int64 // stripes
	group   struct{ rows, bytes, stripes int }

	stripes  chan *stripe
	encoders chan *stripeEncoder
	running  sync.WaitGroup

	mu        sync.Mutex
	advanced  sync.Cond
	leafTurns []int64 // the stripe that may use each dictionary
	fileTurn  int64   // and the one that may use the assembler
	err       error
	assembler assembler
}

// NewWriter returns a writer of rows with the schema, whose names must differ. The file records the schema's Order,
// and its Origin if that is of the same columns.
func NewWriter(env *job.Env, stream io.Writer, schema row.Schema) (*Writer, error) {
	if len(schema.Columns) == 0 {
		return nil, errors.New("a Parquet file needs a column, and the input has none; name the columns with --select")
	}
	types, err := typed.OfAll(schema.Columns)
	if err != nil {
		return nil, err
	}
	w := &Writer{env: env, stream: stream, schema: schema, types: types, sizes: sizesFor(types)}
	w.advanced.L = &w.mu
	if slices.ContainsFunc(types, func(t *typed.Type) bool { return !t.IsSettled() }) {
		w.unsettled = &backlog{census: w.NewCensus()}
	}
	return w, nil
}

// describe lays out the file, given the types that its columns are to have.
func (w *Writer) describe(types []*typed.Type) {
	origin := w.schema.Origin
	if origin != nil && origin.Columns != fingerprint(w.schema.Columns) {
		origin = nil
	}
	w.parsers = make([]*typed.Parser, len(types))
	leaves := 0
	for c, t := range types {
		var elements []parquetformat.SchemaElement
		for _, l := range t.Leaves() {
			elements = appendElements(elements, typed.Field{Type: l.Type})
		}
		required := false
		if origin != nil {
			_, required = slices.BinarySearch(origin.Required, c)
		}
		w.fields = append(w.fields, newField(w.schema.Columns[c].Name, t, !required, elements, leaves))
		leaves += len(elements)
		if t != w.types[c] {
			w.parsers[c] = new(typed.NewParser(t, row.Column{}, decimal.Format{}))
		}
	}
	w.assembler.fields, w.assembler.sorting = w.fields, sortingColumns(w.fields, w.schema.Order)
	if origin != nil {
		w.assembler.metadata = origin.Metadata
	}
}

// Start implements format.Writer. It spends the grant's Surplus on encoding in parallel, and then on keeping
// row groups out of temporary space.
func (w *Writer) Start(grant mem.Grant) error {
	s := &w.sizes
	jobs := 1 + min(int(grant.Surplus/w.jobMemory()), grant.Workers-1)
	stored := leastStore + int(min(grant.Surplus-int64(jobs-1)*w.jobMemory(), mostStore))
	w.scope = grant.Scope
	memory, err := w.scope.Alloc(writerPurpose, s.sharedBuffers()+jobs*s.jobBuffers()+stored)
	if err != nil {
		return err
	}
	if _, err := w.scope.Charge(writerPurpose, w.sharedHeap()+int64(jobs)*w.jobHeap()); err != nil {
		return err
	}
	cut := func(size int) (part []byte) {
		part, memory = memory[:size:size], memory[size:]
		return part
	}
	w.stripes, w.encoders, w.leafTurns = make(chan *stripe, jobs+1), make(chan *stripeEncoder, jobs), make([]int64, s.leaves)
	for range jobs + 1 {
		w.stripes <- &stripe{rows: cut(s.stripe + pageSlack)[:0], cursors: mem.View[int32](cut(4 * stripeRows))[:0]}
	}
	codec := codecOf(w.env.Codec)
	for range jobs {
		w.encoders <- &stripeEncoder{
			Writer: w, pageBuffers: s.page.divide(cut(s.page.memory())), inner: mem.View[[2]int32](cut(s.inner)),
			compressor: compressor{codec: codec}, thrift: newThriftEncoder(), parts: make([]part, s.leaves),
		}
	}
	for range s.leaves {
		w.dictionaries = append(w.dictionaries, newDictionaryBuilder(cut(dictionaryMemory(s.entries)), s.entries))
	}
	w.assembler = assembler{
		codec: codec, out: bufio.NewWriterSize(w.stream, blockSize/2), buffer: cut(blockSize), thrift: newThriftEncoder(),
		chunks: make([]part, s.leaves), groups: blob{store: &w.store},
	}
	w.filling, w.store.temp, w.store.memory = <-w.stripes, w.env.Temp, memory
	if w.unsettled == nil {
		w.describe(w.types)
		return nil
	}
	return w.unsettled.start(w.env, w.scope)
}

func (w *Writer) await(turn *int64, stripe int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for *turn != stripe {
		w.advanced.Wait()
	}
}

func (w *Writer) advance(turn *int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	*turn++
	w.advanced.Broadcast()
}

// failure records an error, unless it is nil or comes second, and returns the first.
func (w *Writer) failure(err error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.err = cmp.Or(w.err, err)
	return w.err
}

// addRows takes rows that each follow their length, in turn.
func (w *Writer) addRows(rows []byte) error {
	for len(rows) > 0 {
		// Those that the stripe has room for are copied together.
		s, at := w.filling, 0
		for at < len(rows) && len(s.cursors) < stripeRows && w.unsettled == nil {
			size := int(binary.LittleEndian.Uint32(rows[at:]))
			if size > w.sizes.longRow || len(s.rows)+at+rowHead+size > w.sizes.stripe {
				break
			}
			s.cursors = append(s.cursors, int32(len(s.rows)+at+rowHead))
			at += rowHead + size
		}
		if s.rows, rows = append(s.rows, rows[:at]...), rows[at:]; len(rows) == 0 {
			break
		}
		end := rowHead + int(binary.LittleEndian.Uint32(rows))
		if err := w.addRow(rows[rowHead:end]); err != nil {
			return err
		}
		rows = rows[end:]
	}
	return nil
}

// addRow takes one row of any length, in turn.
func (w *Writer) addRow(fields []byte) error {
	if w.unsettled != nil {
		return w.unsettled.add(fields)
	}
	isLong := len(fields) > w.sizes.longRow
	if s := w.filling; len(s.cursors) == stripeRows || len(s.rows)+rowHead+len(fields) > w.sizes.stripe || isLong && len(s.cursors) > 0 {
		if err := w.seal(); err != nil {
			return err
		}
	}
	if isLong {
		return w.encodeLong(fields)
	}
	s := w.filling
	s.cursors = append(s.cursors, int32(len(s.rows)+rowHead))
	s.rows = append(binary.LittleEndian.AppendUint32(s.rows, uint32(len(fields))), fields...)
	return nil
}

// enter gives a full stripe its place, and waits for an encoder for it.
func (w *Writer) enter(s *stripe, last bool) *stripeEncoder {
	g := &w.group
	g.rows, g.bytes, g.stripes = g.rows+len(s.cursors), g.bytes+len(s.rows), g.stripes+1
	s.endsGroup = last || g.rows >= groupRows && g.bytes >= groupBytes ||
		g.rows >= mostGroupRows || g.bytes >= mostGroupBytes || g.stripes >= mostGroupStripes
	if s.endsGroup {
		g.rows, g.bytes, g.stripes = 0, 0, 0
	}
	s.number = w.sealed
	w.sealed++
	e := <-w.encoders
	e.stripe = s
	return e
}

// seal has the stripe that is being filled encoded in the background.
func (w *Writer) seal() error {
	s := w.filling
	e := w.enter(s, false)
	w.running.Go(func() {
		w.finish(e)
		s.rows, s.cursors = s.rows[:0], s.cursors[:0]
		w.stripes <- s
		w.encoders <- e
	})
	w.filling = <-w.stripes
	return w.failure(nil)
}

// finish encodes a stripe, and adds it to the file after the earlier ones.
func (w *Writer) finish(e *stripeEncoder) {
	e.encode()
	w.await(&w.fileTurn, e.stripe.number)
	if w.failure(cmp.Or(e.fault, w.store.failure())) == nil {
		_ = w.failure(w.assembler.addStripe(e)) // the next row or Close reports it
	}
	w.advance(&w.fileTurn)
}

// encodeLong makes a stripe of one row, where it lies.
func (w *Writer) encodeLong(fields []byte) error {
	sizes := w.sizes.pageFor(len(fields))
	memory, err := w.scope.Alloc("a long row's pages", sizes.memory())
	if err != nil {
		return err
	}
	defer w.scope.Free(memory)
	e := w.enter(&stripe{rows: fields, cursors: []int32{0}}, false)
	own := e.pageBuffers
	e.pageBuffers = sizes.divide(memory)
	w.finish(e)
	e.pageBuffers = own
	w.encoders <- e
	return w.failure(nil)
}

// Close implements format.Writer.
func (w *Writer) Close() error {
	if err := w.replay(); err != nil {
		return err
	}
	if s := w.filling; len(s.cursors) > 0 || w.group.rows > 0 {
		e := w.enter(s, true)
		w.finish(e)
		s.rows, s.cursors = s.rows[:0], s.cursors[:0]
		w.encoders <- e
	}
	w.running.Wait()
	for i := range w.dictionaries {
		w.dictionaries[i].endFile()
	}
	if err := w.failure(nil); err != nil {
		return err
	}
	return cmp.Or(w.store.failure(), w.assembler.writeFooter())
}

// Stop ends all work in the background, and gives back the temporary space. It must come before the scope is closed.
func (w *Writer) Stop() {
	_ = w.failure(errors.New("the output is closed"))
	w.running.Wait()
	w.store.close()
	if w.unsettled != nil {
		w.unsettled.rows.Close()
	}
}
