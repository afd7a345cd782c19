// Package sink takes rows to stdout or to an atomic file, in order, and keeps the registry of a job's files.
//
// Each goroutine fills a [Writer] of its own. Encoding and compressing happen there, in parallel. A full buffer is
// queued for its turn, and the worker goes on with a spare one:
//
//	Writer -> format.Encoder (unless rows pass as they are) -> outlet -> stream -> destination
//
// Nothing is written before the first row or Commit, so a job that fails early leaves no output.
// A Writer keeps none of the slices that it is given.
package sink

import (
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/xsort/xsort/internal/compute"
	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/aligned"
	"github.com/xsort/xsort/internal/format/raw"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/row"
)

// An Output is one destination. Apart from NewWriter, its methods are for the goroutine that runs the job.
type Output struct {
	env     *job.Env
	options Options
	scope   *mem.Scope
	stream  stream

	format     format.Writer     // nil if rows pass as they are
	background format.Background // set if the format has work there
	dialect    text.Dialect      // of such rows
	hasKeys    bool              // the format wants them

	having *compute.FilterPlan // nil if all rows pass
	maxRow int

	split  *Split // nil if the output is one stream
	partOf *Split // set if it writes the files of that

	spares   bufferPool
	built    []byte // for Writer.Space, in turn
	notice   string // for the user, once the output is in place
	sideline bool   // its rows are not counted

	mu      sync.Mutex
	writers []*Writer // not handed out yet
}

// Open returns an output for rows of the given schema. It takes no buffers until Start.
// Raw output records from.Order: the caller answers for it.
func Open(env *job.Env, options Options, from text.Schema) (*Output, error) {
	return open(env, options, func(o *Output) error { return o.SetSchema(from) })
}

// OpenRaw returns an output for keys and payloads that are not text, whatever format the options name.
func OpenRaw(env *job.Env, options Options, header rawfile.Header) (*Output, error) {
	return open(env, options, func(o *Output) error {
		if options.Splits() {
			return errors.New("--split-by needs rows with columns, and this raw output would hold states or other records; leave it out")
		}
		o.writeRaw(header, nil)
		return o.promise(format.Raw, markAlways)
	})
}

func open(env *job.Env, options Options, setFormat func(*Output) error) (_ *Output, err error) {
	if options.dest == nil {
		if options.dest, err = openDestination(env, options); err != nil {
			return nil, err
		}
	}
	o := &Output{env: env, options: options, scope: env.Memory.Child(env.Memory.Name(), mem.Unbounded)}
	if !options.Splits() {
		o.stream = newStream(options.dest, options.Path)
	}
	if err := setFormat(o); err != nil {
		o.Abort()
		return nil, err
	}
	return o, nil
}

// SetSchema changes the schema that the output was opened with. It must come before Start.
func (o *Output) SetSchema(from text.Schema) (err error) {
	if len(o.options.Having) > 0 {
		if o.having, err = o.options.Having.BindFilter(from, o.options.naming(from), o.options.CountedLines); err != nil {
			return err
		}
	}
	if o.options.Splits() {
		return o.gather(from)
	}
	schema := from
	var projectors *text.Projectors
	if projection, needed := o.options.projection(from.Dialect); needed || o.options.mustProjectTyped(from) {
		if err := o.options.chooseColumns(from, &projection); err != nil {
			return err
		}
		o.options.dropHidden(from, &projection)
		if projectors, err = text.NewProjectors(from, projection, max(o.options.BuildsRows, 1)); err != nil {
			return err
		}
		schema = projectors.Schema()
		schema.Order, schema.Unique = nil, false // projected rows come without keys
	}
	if err := o.options.checkAuto(schema); err != nil {
		return err
	}
	switch o.options.Format() {
	case format.Parquet:
		return o.writeParquet(from, schema, projectors)
	case format.Raw:
		header := schema.RawHeader()
		header.RowIsKey = o.options.RowIsKey && projectors == nil
		o.writeRaw(header, projectors)
		return o.promise(format.Raw, markAlways)
	case format.Msgpack:
		o.format = text.NewWriter(&o.stream, projectors)
		return o.promise(format.Msgpack, markAlways)
	case format.Table:
		o.format = aligned.NewWriter(&o.stream, projectors, from.Dialect)
		return o.promise(format.Table, markIfBegun)
	}
	return o.writeText(schema, projectors)
}

func (o *Output) writeRaw(header rawfile.Header, projectors *text.Projectors) {
	o.hasKeys = raw.StoresKeys(header)
	o.format = raw.NewWriter(&o.stream, raw.WriterOptions{
		Header: header, Codec: o.env.Codec, Projectors: projectors,
		Coverage: func() ([]byte, error) { return o.options.Ledger.Record(header.Payload == rawfile.PayloadStates) },
	})
	o.options.dest.makeDurable() // it may be the only copy of a history
}

func (o *Output) writeText(schema text.Schema, projectors *text.Projectors) error {
	options, d := &o.options, schema.Dialect
	o.dialect = d
	if projectors != nil {
		o.format = text.NewWriter(&o.stream, projectors)
	}
	var header []byte
	isFirst := len(schema.Header) > 0 || !options.Continues
	if options.dest.terminal && options.Escape && o.stream.compressor == nil {
		o.stream.to = &escaper{to: options.dest, lineEnd: d.End()}
	} else if d.BOM && isFirst {
		header = []byte("\ufeff")
	}
	if isFirst {
		header = slices.Concat(header, schema.Preamble, schema.Header)
	}
	o.stream.setHeader(header)

	holds := options.Format()
	switch {
	case d.Format == text.Lines && options.BareLines:
		return o.promise(format.Lines, markNever)
	case d.Format == text.Lines:
		return o.promise(format.Lines, markIfBegun)
	case holds == format.Unknown && d.Format == text.JSONLines:
		holds = format.JSONL
	case holds == format.Unknown:
		holds = format.CSV
	}
	if schema.Header != nil && options.To == format.Unknown {
		return o.promise(holds, markIfBegun) // without its header, the stream is no table
	}
	return o.promise(holds, markAlways)
}

// promise checks that the destination may hold the format, and tells it when a failure is to be marked.
func (o *Output) promise(holds format.Format, mark markRule) error {
	dest := o.options.dest
	dest.setMarkRule(mark, holds)
	if dest.terminal && holds.Binary() {
		return errors.New("the output is binary and would go to a terminal; name a file with -o, or pipe it")
	}
	return format.CheckName(o.options.Path, holds)
}

// NewWriter returns a writer for one goroutine. There is one for each worker, and one more. It may be called from any goroutine.
func (o *Output) NewWriter() *Writer {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.writers) == 0 {
		panic("an output is asked for more writers than its grant has")
	}
	w := o.writers[0]
	o.writers = o.writers[1:]
	return w
}

// Uncounted keeps this output's rows out of rows_out, for one that is not the job's result.
func (o *Output) Uncounted() { o.sideline = true }

// CheckEmptyPipe is told of an input that was a pipe with no bytes, as a command leaves it that fails at its start.
// It refuses to let the result replace a file's data. Lines stay as GNU sort has them.
func (o *Output) CheckEmptyPipe(name string, isLines bool) error {
	file := o.options.dest.file
	if o.options.AllowEmpty || isLines && o.options.BareLines || file == nil || !file.ReplacesData() {
		return nil
	}
	return row.Where{Name: name}.Errorf("the pipe is empty, as it is after a failed command, so %s stays as it was; "+
		"check that command, or use --allow-empty if it may have no rows", escape.String(o.options.Path))
}

// Commit ends the output and puts it in place. Every writer must have ended, and every turn must be done.
func (o *Output) Commit() error { return o.CommitAfter(nil) }

// CommitAfter is Commit, but first shows check, if it is set, the finished content of a file that is not in place yet.
func (o *Output) CommitAfter(check func(content *io.SectionReader) error) error {
	defer o.Abort()
	if err := o.endStream(); err != nil {
		return err
	}
	err := o.options.dest.commit(check)
	if err == nil && o.notice != "" {
		o.env.Notice("%s", o.notice)
	}
	return err
}

func (o *Output) endStream() error {
	if o.format != nil {
		if err := o.format.Close(); err != nil {
			return err
		}
	}
	return o.stream.close()
}

// Abort leaves a file as it was, unless the output is committed, and frees the memory.
func (o *Output) Abort() {
	if o.split != nil && o.split.files != nil {
		o.split.files.Abort()
	}
	if o.background != nil {
		o.background.Stop()
	}
	o.options.dest.abort()
	o.scope.Close()
}
