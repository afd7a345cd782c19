package source

import (
	"errors"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/format/text/textreader"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/source/stream"
)

// An opener opens inputs, and fits their rows to the table.
type opener struct {
	env        *job.Env
	settings   *settings
	text       *textreader.Options // set once the inputs are probed
	table      *table
	memory     *readMemory
	ledger     *ledgerLink
	parquet    *parquetReading // nil unless an input is Parquet
	vacateLong *sync.Once      // before the first cursor of a merge
	first      *readBuffers    // the first that were made, which suit every input from there on
}

// An inputReader is an open input.
type inputReader struct {
	format.Reader
	input   *input
	stream  *stream.Stream
	buffers *readBuffers
	layout  *layout // of the rows that were read last, or will be first

	dropped  Counts      // the lines above the first row, until a chunk has counted them
	sample   *markSample // set while the first rows are being judged
	refusal  *refusal    // of one of them
	deferred bool        // chunks read from the file themselves

	passed, metered int64 // bytes
}

// A refusal is an error that takes the place of a row, so that an error in an earlier row is still the one reported.
type refusal struct {
	offset int64
	err    error
}

// withoutLedger returns an opener for reading inputs again, which the ledger must not be told of twice.
func (o *opener) withoutLedger() *opener {
	again := *o
	again.ledger = new(ledgerLink)
	return &again
}

// open opens an input, and reads up to its first row.
func (o *opener) open(i *input, buffers *readBuffers) (*inputReader, error) {
	s, err := i.takeStream(o.env)
	if err != nil {
		return nil, i.where().Wrap(err)
	}
	r := &inputReader{input: i, stream: s, buffers: buffers}
	if err := o.begin(r); err != nil {
		err = r.explain(err)
		r.close()
		return nil, err
	}
	return r, nil
}

// begin has the reader go through any compression, and opens the format that it finds.
func (o *opener) begin(r *inputReader) (err error) {
	if r.input.parquet != nil {
		return o.openParquet(r)
	}
	name := r.input.name
	bytes := format.Bytes{Context: o.env.Context, Name: name, Stream: r.stream.Lookahead, Live: r.stream.IsPipe(), Hurry: r.stream.Hurry}
	packing, window := stream.Plain, int64(0)
	if o.settings.sniffs(name) {
		packing, window, err = r.stream.Sniff(name)
	}
	if packing == stream.Parquet {
		err = errors.New("it is Parquet, and the inputs before it are not; name it first")
	}
	isRaw := packing == stream.Raw
	if err == nil && packing.Compressed() {
		o.memory.noteWindow(window)
		bytes.Stream, isRaw, err = r.buffers.unpacker.Unpack(r.stream, packing)
	} else if !bytes.Live {
		bytes.File = r.stream
	}
	if err != nil {
		return r.input.where().Wrap(err)
	}
	return o.openFormat(r, bytes, isRaw, packing.Compressed())
}

// explain replaces an error with the failure upstream that has caused it.
func (r *inputReader) explain(err error) error {
	if err != nil && err != io.EOF && !errors.Is(err, format.ErrLimit) && r.input.packing != stream.Plain && r.stream.FailedUpstream() {
		return r.input.where().Wrap(text.ErrUpstream)
	}
	return err
}

// next is Next for rows that the sample has cleared.
func (r *inputReader) next(p *format.Piece, buf []byte, fill bool, limit int64) error {
	if r.sample != nil {
		r.sample.read(r, fill)
	}
	if r.sample != nil {
		limit = min(limit, r.sample.end)
	}
	if r.refusal != nil && r.refusal.offset <= limit {
		if err := r.Next(p, buf, fill, r.refusal.offset); !errors.Is(err, format.ErrLimit) {
			return r.explain(err)
		}
		return r.refusal.err
	}
	return r.explain(r.Next(p, buf, fill, limit))
}

// progress returns how many more of the input's stored bytes have been got through since the last call.
func (r *inputReader) progress(atEnd bool) int64 {
	done := r.stream.Fetched()
	if !r.input.packing.Compressed() {
		done = max(done, r.passed)
	}
	if p := r.input.parquet; p != nil {
		done = int64(float64(r.passed) / float64(max(p.rows, 1)) * float64(r.input.size))
	}
	if extent := r.input.extent(); extent >= 0 && (atEnd || done > extent) {
		done = extent
	}
	more := done - r.metered
	r.metered = done
	return more
}

func (r *inputReader) close() {
	if p, ok := r.Reader.(*parquetReader); ok {
		p.close()
	}
	r.stream.Close()
	r.buffers.DropLong()
}

// describeTable opens inputs until one has rows to learn the columns from. It returns the buffers for the inputs
// before the first that stays open, which passes its own on to those after it.
func (o *opener) describeTable(inputs inputList) (*readBuffers, error) {
	schema, err := o.findLead(inputs)
	if err != nil {
		return nil, err
	}
	t := o.table
	if len(inputs) == 1 && t.lead.segments <= 1 {
		t.order = schema.Order
	}
	if o.settings.ListFields && schema.Dialect.Format == text.JSONLines {
		schema.Columns = o.listFields(schema, t.lead.reader)
	}
	if t.fromPath, err = o.lackedColumns(schema, inputs); err != nil {
		return nil, err
	}
	if o.settings.Union {
		if schema, err = o.unite(schema, inputs); err != nil {
			return nil, err
		}
	}
	if err := t.describe(schema, inputs); err != nil {
		return nil, t.lead.where().Wrap(err)
	}
	o.findWords()
	if err := o.memory.charge(t.memory()); err != nil {
		return nil, t.lead.where().Wrap(format.TooWide(len(t.schema.Columns)))
	}
	if err := t.fitKnown(inputs); err != nil || inputs[0].reader != nil {
		return nil, err
	}
	open := slices.IndexFunc(inputs, func(i *input) bool { return i.reader != nil })
	if open < 0 {
		open = len(inputs)
	}
	return o.newBuffers(inputs[:open])
}

// findLead finds the input that gives the schema: the first with rows, or else the first.
func (o *opener) findLead(inputs inputList) (schema text.Schema, err error) {
	var spare *readBuffers
	for _, i := range inputs {
		if !i.opaque() {
			if err := o.openAhead(inputs[i.index:], spare); err != nil {
				return schema, err
			}
			if l := i.reader.layout; !l.opaque && !l.empty {
				o.table.lead = i
				return l.schema, nil
			}
			spare = nil
		}
		if o.table.lead == nil {
			o.table.lead = i
			if schema, err = i.schemaWithoutRows(); err != nil {
				return schema, i.where().Wrap(err)
			}
		}
		if i.reader != nil && i.isFile() {
			spare = i.reader.buffers
			i.close()
		}
	}
	return schema, nil
}

// openAhead opens the first of some inputs, in the given buffers or else in new ones for them all.
func (o *opener) openAhead(inputs inputList, buffers *readBuffers) (err error) {
	if buffers == nil {
		if buffers, err = o.newBuffers(inputs); err != nil {
			return err
		}
	}
	i := inputs[0]
	if i.reader, err = o.open(i, buffers); err == nil {
		i.header = i.reader.layout.header
	}
	return err
}

// newBuffers returns the memory to read the given inputs, one after another.
func (o *opener) newBuffers(inputs inputList) (*readBuffers, error) {
	unpacker := inputs.newUnpacker(o.env.Cap, windowShare)
	if err := o.memory.charge(unpacker.Memory() + o.text.FooterMemory()); err != nil {
		return nil, err
	}
	small, err := o.memory.scope.Alloc(purpose, smallSize)
	buffers := &readBuffers{memory: o.memory, small: small, unpacker: unpacker}
	if o.first == nil {
		o.first = buffers
	}
	return buffers, err
}

// listFields returns the columns of JSON Lines: the top-level fields of the first rows, and any others of its schema.
func (o *opener) listFields(schema text.Schema, r *inputReader) []row.Column {
	fields := o.firstFields(r)
	columns := withFields(schema, fields)
	for i, name := range fields {
		columns[i].TopLevel = strings.Contains(name, ".")
	}
	return columns
}
