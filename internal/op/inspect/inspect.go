// Package inspect is the work of rawcat: it copies rows from one format to another, and shows, checks and
// salvages raw files.
package inspect

import (
	"bytes"
	"io"
	"slices"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/sink"
	"github.com/xsort/xsort/internal/source"
)

// A Mode is what to print.
type Mode int

// The modes. All but Rows take only raw files.
const (
	Rows Mode = iota
	Salvage
	Info
	InfoJSON
	Blocks
	Keys
	Verify
)

// All is the Options.Head that keeps every row.
const All = -1

// Options describe one job.
type Options struct {
	Mode   Mode
	Files  []string // none means stdin
	Select []string // the columns to keep; none keeps all
	Head   int64
	Input  source.Options
	Output sink.Options
}

// Run does the job.
func Run(env *job.Env, o Options) error {
	if len(o.Files) == 0 {
		o.Files = []string{"-"}
	}
	o.Output.Escape = true
	if o.Mode != Rows {
		env.Meter.Begin("read", totalSize(env, o.Files))
	}
	switch o.Mode {
	case Salvage:
		return salvage(env, o)
	case Info, InfoJSON:
		return printInfo(env, o)
	case Blocks:
		return listBlocks(env, o)
	case Keys:
		return listKeys(env, o)
	case Verify:
		return verify(env, o)
	}
	return copyRows(env, o)
}

// Stages returns the plan, and the size of the input or 0 if that is unknown.
func Stages(env *job.Env, o Options) ([]job.Stage, int64, error) {
	if o.Mode != Rows {
		s, err := newScanner(env, env.Workers)
		if err != nil {
			return nil, 0, err
		}
		defer s.close()
		read := job.Stage{Name: "read", Kind: job.Streaming, Detail: "check and decode blocks", Memory: env.Memory.Budget() - env.Memory.Left()}
		if o.Mode == Info || o.Mode == InfoJSON {
			read.Detail = "the ends of each file"
		}
		return []job.Stage{read}, totalSize(env, o.Files), nil
	}
	c, err := openCopier(env, o)
	if err != nil {
		return nil, 0, err
	}
	defer c.close()
	if c.out == nil {
		if err := c.createOutput(nil); err != nil {
			return nil, 0, err
		}
	}
	return []job.Stage{
		{Name: "read", Kind: job.Streaming, Detail: "cut into rows, check them", Memory: c.in.Memory()},
		{Name: "write", Kind: job.Streaming, Detail: "rows as they come", Memory: c.out.Memory()},
	}, c.in.Size(), nil
}

// totalSize returns the bytes of the files, or 0 if that of any is unknown.
func totalSize(env *job.Env, names []string) (total int64) {
	if slices.Contains(names, "-") {
		return 0
	}
	for _, name := range names {
		info, err := env.FS.Stat(name)
		if err != nil || !info.Mode().IsRegular() {
			return 0
		}
		total += info.Size()
	}
	return total
}

// report sends the lines that print writes to the output. Each write is whole lines, and leaves at once.
func report(env *job.Env, options sink.Options, print func(io.Writer) error) error {
	out, err := sink.Create(env, options, text.Schema{})
	if err != nil {
		return err
	}
	defer out.Abort()
	out.Uncounted()
	if err := print(lineWriter{out.NewWriter()}); err != nil {
		return err
	}
	return out.Commit()
}

type lineWriter struct{ *sink.Writer }

func (w lineWriter) Write(text []byte) (int, error) {
	for line := range bytes.Lines(text) {
		w.Add(nil, bytes.TrimSuffix(line, []byte("\n")))
	}
	return len(text), w.End()
}

// newWriters returns a writer for each worker.
func newWriters(out *sink.Output, workers int) []*sink.Writer {
	writers := make([]*sink.Writer, workers)
	for i := range writers {
		writers[i] = out.NewWriter()
	}
	return writers
}

// tableOf returns the schema of rows that this package builds, in the given dialect.
func tableOf(dialect text.Dialect, columns []text.Column) (schema text.Schema, w *text.RowWriter, err error) {
	schema = text.Schema{Dialect: dialect, Schema: row.Schema{Columns: columns}}
	w = text.NewRowWriter(schema)
	schema.Header, err = w.Header()
	return schema, w, err
}
