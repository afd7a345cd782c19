package join

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/op/join/index"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/sink"
)

// outputs are where a join's rows go, and the rules for which go where.
type outputs struct {
	main, unmatched *sink.Output // the latter may be nil
	mode            Mode
	pick            index.Pick
	shape           *shape // nil if rows are written alone
	lookupName      string
	converts        bool // a sink rewrites the rows, and so may refuse one

	missed, multiplied atomic.Int64 // rows with no match, and with several
}

// builtRows is how many times the row limit a joined row may take.
const builtRows = 2

func openOutputs(j *pipeline.Job, options Options, c condition, rows, lookup *side) (o *outputs, err error) {
	o = &outputs{mode: options.Mode, pick: c.Pick, lookupName: lookup.name}
	open := func(stage string, options sink.Options, schema text.Schema) (*sink.Output, error) {
		o.converts = o.converts || options.To != format.Unknown || options.Dialect(schema.Dialect) != schema.Dialect
		return j.OpenOutput(stage, func(env *job.Env) (*sink.Output, error) { return sink.Open(env, options, schema) })
	}
	schema := rows.schema
	if o.mode.joins() {
		if o.shape, err = newShape(c, rows, lookup, options); err != nil {
			return nil, err
		}
		schema = o.shape.schema
		if options.Output.Columns, err = o.shape.asFields(options.Output.Columns, c); err != nil {
			return nil, err
		}
		switch {
		case !o.shape.isPlain() || !options.Output.Passes(schema.Dialect):
			options.Output.BuildsRows = builtRows
		case c.Full:
			options.Output.BuildsRows = 1 // a leftover
		}
	}
	if o.main, err = open(pipeline.Write, options.Output, schema); err != nil || options.Unmatched.Path == "" {
		return o, err
	}
	if o.unmatched, err = open(unmatchedStage, options.Unmatched, rows.schema); err != nil {
		return nil, err
	}
	o.unmatched.Uncounted()
	return o, nil
}

// faultsRows reports whether a writer may return a rowFault.
func (o *outputs) faultsRows() bool {
	return o.pick == index.PickOnly || o.shape != nil && (o.shape.converts || o.shape.json != nil)
}

// mayFail reports whether writing a row may be an error of any kind.
func (o *outputs) mayFail() bool { return o.faultsRows() || o.converts }

// newWriters returns a writer for each worker of a grant of the match stage. The outputs must have been started.
func (o *outputs) newWriters(grant mem.Grant) (writers []*writer, err error) {
	for range mem.Apart(grant.Workers) {
		w := &writer{outputs: o, out: o.main.NewWriter(), mostBuilt: builtRows*grant.MaxRow + rowSlack}
		if o.unmatched != nil {
			w.rest = o.unmatched.NewWriter()
		}
		writers = append(writers, w)
	}
	if o.shape == nil {
		return writers, nil
	}
	s := o.shape
	projectors := make([]projector, len(writers))
	if s.converts {
		if projectors, err = newProjectors(len(writers), grant.MaxRow, s.rows.schema, s.keeping, true); err != nil {
			return nil, err
		}
	}
	var hashes []byte
	if s.json != nil {
		if hashes, err = grant.Scope.Alloc("names of long rows", int(renamerRows*float64(grant.MaxRow))); err != nil {
			return nil, err
		}
	}
	for i, w := range writers {
		w.render = rowRenderer{shape: s, projector: projectors[i], end: []byte(s.dialect().End())}
		w.plain = s.isPlain()
		if s.json != nil {
			w.render.renamer = &jsonRenamer{names: s.json, maxRow: grant.MaxRow, seed: maphash.MakeSeed(), shared: mem.View[uint64](hashes)}
		}
	}
	return writers, nil
}
