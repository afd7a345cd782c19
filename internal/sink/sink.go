// Package sink takes rows to stdout or to an atomic file: as they are, in another format, compressed, or as a raw file.
//
// Each goroutine fills a Writer of its own. Converting and compressing happen there, in parallel; only the write
// waits for the turn. Nothing is written before the first row or Commit, so a job that fails early leaves no output.
// A Writer keeps none of the slices that it is given.
package sink

import (
	"io"
	"slices"
	"sync"

	"github.com/xsort/xsort/internal/coverage"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
)

const purpose = "output"

// An Output is one destination. Apart from NewWriter, its methods are for the goroutine that runs the job.
type Output struct {
	env  *job.Env
	dest *destination

	// Rows pass through those of these that are set.
	conversion *conversion
	raw        *rawfile.Writer
	aligner    *aligner
	packer     *packer

	ledger *coverage.Ledger
	states bool // raw output holds states

	stream   io.Writer // what the holder of the turn writes whole rows to
	header   []byte    // until it is written
	lineEnd  string    // follows each row, if rows come without one
	keys     keyUse
	built    []byte // for Space, in turn
	sideline bool   // its rows are not counted

	delimited  bool // the stream is delimited text
	last       byte // of the header, or of the rows written so far
	buildsRows int

	mu      sync.Mutex
	spare   []*Writer
	held    [][]byte
	charges []func()
	memory  int64
}

// keyUse says what raw output does with keys.
type keyUse uint8

const (
	dropKeys keyUse = iota
	storeKeys
	onlyKeys // the row is the key
)

// Create is Open and Start for a job that has no plan.
func Create(env *job.Env, options Options, from text.Schema) (*Output, error) {
	return startUnplanned(Open(env, options, from))
}

// CreateRaw is OpenRaw and Start for a job that has no plan.
func CreateRaw(env *job.Env, options Options, header rawfile.Header) (*Output, error) {
	return startUnplanned(OpenRaw(env, options, header))
}

func startUnplanned(o *Output, err error) (*Output, error) {
	if err != nil {
		return nil, err
	}
	env, need := o.env, o.Need()
	grant := mem.Grant{Scope: env.Memory, Workers: env.Workers, MaxRow: env.MaxRow(), Surplus: env.Memory.Budget() / 30 * int64(need.Share)}
	if o.conversion != nil && need.On(env.Workers, grant.MaxRow) > env.Memory.Left()*3/4 {
		grant.MaxRow, grant.Surplus = grant.MaxRow/8, 0
	}
	if err := o.Start(grant); err != nil {
		o.Abort()
		return nil, err
	}
	return o, nil
}

// Open returns an output for rows of the given schema. It takes no buffers until Start.
// Raw output records from.Order: the caller answers for it.
func Open(env *job.Env, options Options, from text.Schema) (*Output, error) {
	return open(env, options, func(o *Output) (err error) {
		schema := from
		if o.conversion, err = newConversion(o, options, schema); err != nil {
			return err
		}
		if o.conversion != nil {
			schema = o.conversion.schema
		}
		switch options.format() {
		case Raw:
			header := schema.RawHeader()
			header.RowIsKey = options.RowIsKey && o.conversion == nil
			if len(header.Order) > 0 {
				o.keys = storeKeys
			}
			return o.startRaw(header)
		case Msgpack:
			return o.dest.refuseTerminal()
		case Table:
			o.header = titleRow(schema)
			o.aligner = newAligner(o.stream, o.header != nil)
			o.stream = o.aligner
			return nil
		}
		o.startText(schema, options)
		return nil
	})
}

// OpenRaw returns an output for keys and payloads that are not text, whatever format the options name.
func OpenRaw(env *job.Env, options Options, header rawfile.Header) (*Output, error) {
	return open(env, options, func(o *Output) error {
		o.keys = storeKeys
		return o.startRaw(header)
	})
}

func open(env *job.Env, options Options, setFormat func(*Output) error) (*Output, error) {
	dest, err := openDestination(env, options)
	if err != nil {
		return nil, err
	}
	o := &Output{env: env, dest: dest, stream: dest, buildsRows: options.BuildsRows, ledger: options.Ledger}
	if _, compression := options.extensions(); compression != "" {
		o.packer = &packer{dest: dest, extension: compression}
		o.stream = o.packer
	}
	if err := setFormat(o); err != nil {
		o.Abort()
		return nil, err
	}
	return o, nil
}

func (o *Output) startText(schema text.Schema, options Options) {
	d := schema.Dialect
	if d.Format == text.Lines {
		o.lineEnd = d.End()
	}
	if o.dest.terminal && options.Escape && o.packer == nil {
		o.stream = &escaper{to: o.dest, lineEnd: d.End()}
	} else if d.BOM && (len(schema.Header) > 0 || !options.Continues) {
		o.header = []byte("\xef\xbb\xbf")
	}
	if len(schema.Header) > 0 || !options.Continues {
		o.header = append(o.header, schema.Preamble...)
	}
	o.header = append(o.header, schema.Header...)
	if o.delimited = d.Format == text.Delimited; len(o.header) > 0 {
		o.last = o.header[len(o.header)-1]
	}
}

func (o *Output) startRaw(header rawfile.Header) error {
	if header.RowIsKey {
		o.keys = onlyKeys
	}
	o.raw = rawfile.NewWriter(o.stream, header, o.env.Codec)
	o.states = header.Payload == rawfile.PayloadStates
	return o.dest.refuseTerminal()
}

func (o *Output) endRaw() error {
	record, err := o.ledger.Record(o.states)
	if err != nil {
		return err
	}
	o.raw.SetCoverage(record)
	return o.raw.Close()
}

// NewWriter returns a writer for one goroutine. It may be called from any.
func (o *Output) NewWriter() *Writer {
	o.mu.Lock()
	var w *Writer
	if len(o.spare) > 0 {
		w, o.spare = o.spare[0], o.spare[1:]
	}
	o.mu.Unlock()
	if w != nil {
		return w
	}
	w, err := o.makeWriter(smallBuffer)
	if err != nil {
		return &Writer{out: o, err: err}
	}
	return w
}

// Reserve sets aside the buffer that Writer.Space uses for rows of up to n bytes that no writer has room for.
// A job that takes the rest of the arena must call it first.
func (o *Output) Reserve(n int) (err error) {
	if n > len(o.built) {
		o.built, err = o.realloc(o.built, n)
	}
	return err
}

// roomInTurn returns the reserved buffer, which grows to n bytes if the arena has that left.
func (o *Output) roomInTurn(n int) []byte {
	const step = 256 << 10
	if size := (n + step - 1) &^ (step - 1); n > len(o.built) && int64(size-len(o.built)) <= o.env.Memory.Left() {
		_ = o.Reserve(size) // n is only a bound, and append finds room for the row itself
	}
	return o.built[:0]
}

// Uncounted keeps this output's rows out of rows_out, for one that is not the job's result.
func (o *Output) Uncounted() { o.sideline = true }

// Memory returns what the output has taken from the arena.
func (o *Output) Memory() int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.memory
}

// Commit ends the output and puts it in place. Every writer must have ended.
func (o *Output) Commit() error { return o.CommitAfter(nil) }

// CommitAfter is Commit, but first shows check, if it is set, the finished content of a file that is not in place yet.
func (o *Output) CommitAfter(check func(content *io.SectionReader) error) error {
	defer o.Abort()
	err := o.writeHeader()
	if err == nil && o.raw != nil {
		err = o.endRaw()
	}
	if err == nil && o.aligner != nil {
		err = o.aligner.flush()
	}
	if err == nil && o.packer != nil {
		err = o.packer.finish()
	}
	if file := o.dest.file; err == nil && check != nil && file != nil && file.Plain() == nil {
		err = check(file.Staged())
	}
	if err != nil {
		return err
	}
	return o.dest.commit()
}

// Abort leaves a file as it was, unless the output is committed, and frees the writers' memory.
func (o *Output) Abort() {
	o.dest.abort()
	o.free()
}

func (o *Output) free() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, b := range o.held {
		o.env.Memory.Free(b)
	}
	for _, release := range o.charges {
		release()
	}
	o.held, o.charges, o.spare = nil, nil, nil
}

func (o *Output) writeHeader() error {
	header := o.header
	if len(header) == 0 {
		return nil
	}
	o.header = nil
	_, err := o.stream.Write(header)
	return err
}

func (o *Output) alloc(n int) ([]byte, error) {
	b, err := o.env.Memory.Alloc(purpose, n)
	if err != nil {
		return nil, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.held, o.memory = append(o.held, b), o.memory+int64(n)
	return b[:n:n], nil
}

// realloc frees old, which may be nil, and allocates n bytes.
func (o *Output) realloc(old []byte, n int) ([]byte, error) {
	if len(old) > 0 {
		o.mu.Lock()
		o.held = slices.DeleteFunc(o.held, func(b []byte) bool { return &b[0] == &old[0] })
		o.memory -= int64(len(old))
		o.mu.Unlock()
		o.env.Memory.Free(old)
	}
	return o.alloc(n)
}

func (o *Output) charge(n int) error {
	release, err := o.env.Memory.Charge(purpose, int64(n))
	if err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.charges, o.memory = append(o.charges, release), o.memory+int64(n)
	return nil
}
