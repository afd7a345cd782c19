// Package copy is rawcat's work on rows: it copies them from any input to any output, in their order.
package copy

import (
	"fmt"

	"github.com/xsort/xsort/internal/folder"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/rawcheck"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/sink"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/vfs"
)

// All is the Options.Head that keeps every row.
const All = -1

// Options describe one job.
type Options struct {
	Files []string // none means stdin
	Head  int64
	// Salvage copies the intact blocks of raw files that may be damaged: see Operator.Damage.
	Salvage bool
	// DescribeStates is how aggregate states are shown, which only their own operator knows.
	DescribeStates func(header rawfile.Header, scope *mem.Scope, maxRow int) (StateDescriber, error)

	Input  source.Options
	Output sink.Options
}

const copyPhase = "copy"

// An Operator is one copy.
type Operator struct {
	options Options
	job     *pipeline.Job
	in      *source.Input
	out     *sink.Output
	opaque  *opaqueRows // set if the inputs hold no text rows
	salvage *salvage    // set if it feeds the input

	writers []*sink.Writer
	wanted  int64 // the rows still due under Head, which has one worker
}

// New returns the operator for the options.
func New(options Options) *Operator {
	if len(options.Files) == 0 {
		options.Files = []string{"-"}
	}
	options.Output.Escape = true
	options.Output.SureOfMark = true // a copy has no keys to assume one for
	return &Operator{options: options, wanted: options.Head}
}

// Open implements pipeline.Operator.
func (c *Operator) Open(j *pipeline.Job) ([]mem.Phase, error) {
	c.job = j
	if err := c.openInput(); err != nil {
		return nil, c.salvage.blame(err)
	}
	var err error
	if headers := c.in.Opaque(); len(headers) > 0 && headers[0] != nil {
		err = c.openOpaque(headers)
	} else {
		err = c.openText()
	}
	if err != nil {
		return nil, c.salvage.blame(err)
	}
	return []mem.Phase{{Name: copyPhase, Needs: c.needs()}}, nil
}

func (c *Operator) needs() []mem.Need {
	read := c.in.Need()
	if c.options.Head != All {
		read.MaxWorkers = 1 // nothing past the last row is looked at, so no error there can count
	}
	needs := []mem.Need{read, c.out.Need()}
	if c.opaque != nil {
		needs = append([]mem.Need{read}, c.opaque.needs()...)
	}
	if c.salvage != nil {
		needs = append([]mem.Need{c.salvage.need()}, needs...)
	}
	return needs
}

// Input implements pipeline.RowReader.
func (c *Operator) Input() ([]string, source.Options, error) {
	o := c.options
	o.Input.Opaque, o.Input.Columns = true, o.Output.Columns.Named()
	o.Input.ListFields = o.Input.ListFields && len(o.Output.Columns.Keep) == 0 || o.Output.Raw()
	if o.Output.Raw() { // later commands believe its header
		o.Input.LinesCheck = source.LinesUnlikeTable
	}
	return o.Files, o.Input, nil
}

func (c *Operator) openInput() (err error) {
	o := &c.options
	if _, o.Input, err = c.Input(); err != nil {
		return err
	}
	if !o.Salvage {
		c.in, err = c.job.OpenInput(pipeline.Read, o.Files, o.Input)
		return err
	}
	if o.Files, err = folder.Names(c.job.Env.FS, o.Files, c.job.Env.Cap); err != nil {
		return err
	}
	c.salvage = startSalvage(c.job.Env, o.Files)
	c.job.OnClose(c.salvage.stop)
	c.in, err = c.job.OpenStream(pipeline.Read, c.salvage.stream, o.Input)
	return err
}

func (c *Operator) openText() error {
	o := &c.options
	request := source.Request{Stored: o.Output.Raw() && o.Output.Columns.All() && c.keepsOrder()}
	request.Parsed = o.Output.Parquet() && o.Output.Columns.All() && len(o.Output.Having) == 0
	request.WritesTo(o.Output.Columns, o.Output.Raw())
	if err := c.in.Select(request); err != nil {
		return err
	}
	var schema text.Schema
	schema, o.Output.Columns = c.in.Written()
	header := schema.RawHeader()
	line := rawcheck.OrderOf(&header).Line
	o.Output.RowIsKey = line != nil && line.Identity()
	return c.openOutput(schema)
}

// keepsOrder reports whether the input is one raw file that is known not to be several joined end to end.
// Of a pipe that is never known.
func (c *Operator) keepsOrder() bool {
	fsys, names := c.job.Env.FS, c.options.Files
	if len(names) != 1 || names[0] == "-" || c.options.Salvage {
		return false
	}
	info, err := fsys.Stat(names[0])
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := vfs.Open(fsys, names[0])
	if err != nil {
		return false
	}
	defer file.Close() // it was only read
	segments, err := rawfile.ReadSegments(file, info.Size())
	return err == nil && len(segments) == 1
}

func (c *Operator) openOutput(schema text.Schema) (err error) {
	o := &c.options
	c.out, err = c.job.OpenOutput(pipeline.Write, func(env *job.Env) (*sink.Output, error) { return sink.Open(env, o.Output, schema) })
	return err
}

// Describe implements pipeline.Operator.
func (c *Operator) Describe(*pipeline.Job) []job.Stage {
	return []job.Stage{
		{Name: salvageStage, Kind: job.Streaming, Detail: "find the intact blocks"},
		{Name: pipeline.Read, Kind: job.Streaming, Detail: "cut into rows, check them"},
		{Name: showStage, Kind: job.Streaming, Detail: "records as rows of text"},
		{Name: pipeline.Write, Kind: job.Streaming, Detail: "rows as they come"},
	}
}

// Run implements pipeline.Operator.
func (c *Operator) Run(j *pipeline.Job) error {
	if err := j.Enter(copyPhase, c.in.Size()); err != nil {
		return err
	}
	c.writers = make([]*sink.Writer, j.Grant(copyPhase, pipeline.Write).Workers)
	if c.opaque != nil {
		c.opaque.start(j.Grant(copyPhase, showStage))
	}
	if err := c.copyAll(); err != nil {
		return c.salvage.blame(err)
	}
	return c.salvage.finish()
}

func (c *Operator) copyAll() error {
	if c.options.Head != 0 {
		if err := c.in.Each(c.copyChunk); err != nil {
			return err
		}
		if err := c.in.Finish(); err != nil {
			return err
		}
	}
	return c.opaque.learnColumns(nil, nil)
}

// Damage returns, after a salvage has succeeded, what was wrong with the first input that was damaged.
func (c *Operator) Damage() error { return c.salvage.damage() }

func (c *Operator) copyChunk(worker int, chunk *source.Chunk) (err error) {
	var w *sink.Writer
	for c.wanted != 0 && err == nil {
		var batch *source.Batch
		if batch, err = chunk.Next(); batch == nil || err != nil {
			break
		}
		if w == nil {
			if w, err = c.begin(worker, chunk, batch); err != nil {
				return err
			}
		}
		if err = c.add(worker, w, chunk, batch); err == nil {
			err = w.Err()
		}
	}
	if w != nil { // the rows before a bad one go out too, wherever the chunk began
		if writeErr := w.End(); writeErr != nil {
			return writeErr
		}
	}
	if err == nil && c.wanted == 0 {
		return source.ErrStop
	}
	return err
}

// begin returns the worker's writer, ready for the chunk.
func (c *Operator) begin(worker int, chunk *source.Chunk, first *source.Batch) (*sink.Writer, error) {
	if c.writers[worker] == nil {
		if err := c.opaque.learnColumns(chunk, first); err != nil {
			return nil, err
		}
		c.writers[worker] = c.out.NewWriter()
	}
	c.writers[worker].Begin(chunk)
	return c.writers[worker], nil
}

func (c *Operator) add(worker int, w *sink.Writer, chunk *source.Chunk, batch *source.Batch) error {
	n := batch.Len()
	if c.wanted != All {
		n = int(min(int64(n), c.wanted))
		c.wanted -= int64(n)
	}
	if !c.opaque.fits(batch.Opaque) {
		return fmt.Errorf("%s: %w", c.in.Name(batch.Input()), errMixed)
	}
	if c.opaque != nil {
		return c.opaque.add(worker, w, chunk, batch, n)
	}
	if len(batch.Parsed) > 0 {
		w.AddParsed(batch.Rows[:n], batch.Parsed)
		return nil
	}
	var keys [][]byte
	if len(batch.Keys) > 0 {
		keys = batch.Keys[0][:n]
	}
	w.AddAll(keys, batch.Rows[:n])
	return nil
}
