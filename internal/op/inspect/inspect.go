// Package inspect is rawcat's work on raw files as such: it describes, lists and verifies them.
// It reads blocks, not rows, and so has a scanner of its own in the place of package source.
package inspect

import (
	"bytes"
	"io"
	"slices"

	"github.com/xsort/xsort/internal/folder"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/sink"
)

// A Mode is what to print.
type Mode int

// The modes.
const (
	Info Mode = iota + 1
	InfoJSON
	Blocks
	Keys
	Verify
)

// All is the Options.Head that lists everything.
const All = -1

// Options describe one job.
type Options struct {
	Mode   Mode
	Files  []string // none means stdin
	Head   int64    // of Blocks and Keys
	Output sink.Options
}

const (
	readPhase   = "read"
	verifyStage = "verify"
)

// An operator is one look at some raw files.
type operator struct {
	options Options
	out     *sink.Output
	blocks  *text.RowWriter // for Blocks
	scanner *scanner
}

// New returns the operator for the options.
func New(options Options) pipeline.Operator {
	if len(options.Files) == 0 {
		options.Files = []string{"-"}
	}
	return &operator{options: options}
}

func (o *operator) Open(j *pipeline.Job) (_ []mem.Phase, err error) {
	if o.options.Files, err = folder.Names(j.Env.FS, o.options.Files, j.Env.Cap); err != nil {
		return nil, err
	}
	j.SetInputSize(totalSize(j.Env, o.options.Files))
	var schema text.Schema
	output := o.options.Output
	output.Escape, output.BareLines = true, true
	switch o.options.Mode {
	case Blocks:
		if output.To == format.Unknown && output.Path == "" {
			output.To = format.Table
		}
		if schema, o.blocks, err = blocksTable(); err != nil {
			return nil, err
		}
	case Keys:
		output.BuildsRows = 2 // hexadecimal
	case Info, InfoJSON, Verify:
	}
	o.out, err = j.OpenOutput(pipeline.Write, func(env *job.Env) (*sink.Output, error) { return sink.Open(env, output, schema) })
	if err != nil {
		return nil, err
	}
	needs := []mem.Need{scannerNeed(), o.out.Need()}
	if o.options.Head != All {
		needs[0].MaxWorkers = 1 // nothing past the last row is looked at, so no error there can count
	}
	if o.options.Mode == Verify {
		needs = slices.Insert(needs, 1, verifierNeed())
	}
	return []mem.Phase{{Name: readPhase, Needs: needs}}, nil
}

func (o *operator) Describe(*pipeline.Job) []job.Stage {
	read := "check and decode blocks"
	if o.options.Mode == Info || o.options.Mode == InfoJSON {
		read = "the ends of each file"
	}
	return []job.Stage{
		{Name: pipeline.Read, Kind: job.Streaming, Detail: read},
		{Name: verifyStage, Kind: job.Streaming, Detail: "rows, keys, order and index"},
		{Name: pipeline.Write, Kind: job.Streaming, Detail: "the report"},
	}
}

func (o *operator) Run(j *pipeline.Job) (err error) {
	if err := j.Enter(readPhase, j.InputSize()); err != nil {
		return err
	}
	if o.scanner, err = newScanner(j.Env.ForStage(j.Grant(readPhase, pipeline.Read))); err != nil {
		return err
	}
	switch o.options.Mode {
	case Blocks:
		return o.listBlocks()
	case Keys:
		return o.listKeys()
	case Verify:
		return o.verify()
	case Info, InfoJSON:
	}
	return o.printInfo()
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

// report returns a writer of whole lines to the output. Each write leaves at once.
func (o *operator) report() io.Writer {
	o.out.Uncounted()
	return lineWriter{o.out.NewWriter()}
}

type lineWriter struct{ *sink.Writer }

func (w lineWriter) Write(text []byte) (int, error) {
	for line := range bytes.Lines(text) {
		w.Add(nil, bytes.TrimSuffix(line, []byte("\n")))
	}
	return len(text), w.End()
}
