package join

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"sync/atomic"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/sink"
	"github.com/xsort/xsort/internal/turn"
)

// outputs are where a join's rows go, and the rules for which go where.
type outputs struct {
	main, unmatched *sink.Output // the latter may be nil
	mode            Mode
	pick            pick
	shape           *shape // nil if rows are written alone
	lookupName      string
	converts        bool // a sink rewrites the rows, and so may refuse one

	missed, multiplied atomic.Int64 // rows with no match, and with several
}

// builtRows is how many times the row limit a joined row may take.
const builtRows = 2

func openOutputs(j *pipeline.Job, options Options, c condition, rows, lookup *side) (o *outputs, err error) {
	o = &outputs{mode: options.Mode, pick: c.pick, lookupName: lookup.name}
	open := func(stage string, options sink.Options, schema text.Schema) (*sink.Output, error) {
		o.converts = o.converts || options.To != format.Unknown || options.Dialect(schema.Dialect) != schema.Dialect
		return j.OpenOutput(stage, func(env *job.Env) (*sink.Output, error) { return sink.Open(env, options, schema) })
	}
	schema := rows.schema
	if o.mode.joins() {
		if o.shape, err = newShape(c, rows, lookup, options.Output); err != nil {
			return nil, err
		}
		schema = o.shape.schema
		switch {
		case !o.shape.isPlain() || !options.Output.Passes(schema.Dialect):
			options.Output.BuildsRows = builtRows
		case c.full:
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
	return o.pick == pickOnly || o.shape != nil && (o.shape.converts || o.shape.json != nil)
}

// newWriters returns a writer for each worker of a grant of the match stage. The outputs must have been started.
func (o *outputs) newWriters(grant mem.Grant) (writers []*writer, err error) {
	for range grant.Workers {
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
		if projectors, err = newProjectors(len(writers), grant.MaxRow, s.rows.schema, text.Projection{To: s.dialect()}, true); err != nil {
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

// A count is how many matches a row has, as far as the rules care.
type count uint8

const (
	none count = iota
	one
	several
)

// A writer applies the rules of the join to rows whose matches have been found, on one goroutine. Every way of
// finding them ends here: writeRow, and if it asks for them, writeMatch for each in lookup order.
type writer struct {
	*outputs
	out, rest *sink.Writer // rest is for --unmatched, or nil
	turn      turn.Waiter
	render    rowRenderer
	plain     bool // see shape.isPlain
	mostBuilt int

	ownMissed, ownMultiplied int64

	_ [cacheLine]byte // keeps the next writer off this one's cache lines
}

func (w *writer) begin(t turn.Waiter) {
	w.turn = t
	w.out.Begin(t)
	if w.rest != nil {
		w.rest.Begin(t)
	}
}

// end writes the rows so far. If that fails it is about one of them, so it goes before err, which is about a later one.
func (w *writer) end(err error) error {
	w.missed.Add(w.ownMissed)
	w.multiplied.Add(w.ownMultiplied)
	w.ownMissed, w.ownMultiplied = 0, 0
	if w.rest != nil {
		return cmp.Or(w.out.End(), w.rest.End(), err)
	}
	return cmp.Or(w.out.End(), err)
}

// discard forgets the error of a chunk that came after a failed one, so that earlier chunks can be replayed.
func (w *writer) discard() {
	w.out.Discard()
	if w.rest != nil {
		w.rest.Discard()
	}
}

// writeRow takes a row of ROWS, and reports whether its matches are to be written.
func (w *writer) writeRow(row []byte, matches count) (wanted bool, err error) {
	switch {
	case matches == one && w.mode.joins():
		return true, nil
	case matches == none:
		return false, w.writeUnmatched(row)
	case matches == several && w.pick == pickOnly:
		return false, rowFault{fmt.Errorf("the row has more than one match in %s, which --strict refuses; "+
			"drop it to write them all, or use --first", w.lookupName)}
	case w.mode == Semi:
		w.out.Add(nil, row)
	case w.pick == pickAll:
		w.ownMultiplied++
	}
	return w.mode.joins(), nil
}

func (w *writer) writeUnmatched(row []byte) error {
	w.ownMissed++
	if w.rest != nil {
		w.rest.Add(nil, row)
	}
	switch w.mode {
	case Left, Full:
		return w.writeMatch(row, w.shape.nullText)
	case Anti:
		w.out.Add(nil, row)
	case Inner, Semi:
	}
	return nil
}

// rowSlack is room for a line end and the like. A row that outgrows its room only costs an allocation.
const rowSlack = 8

// writeMatch writes a row with the text of a lookup row.
func (w *writer) writeMatch(row, text []byte) error {
	if w.plain {
		w.out.AddPieces(w.render.body(row), text, w.render.end)
		return nil
	}
	const growth = 2 // by quotes, or by suffixes
	buf := w.out.Space(min(growth*(len(row)+len(text))+w.shape.frame+rowSlack, w.mostBuilt))
	if buf == nil {
		return w.out.Err()
	}
	buf, err := w.render.appendJoined(buf, row, text, w.turn)
	if err == nil {
		w.out.Commit(nil, buf)
	}
	return err
}

// writeLeftover writes the record of a lookup row that no row took.
func (w *writer) writeLeftover(record []byte) error {
	e := decodeRecord(record)
	if buf := w.out.Space(min(len(record)+w.shape.frame+rowSlack, w.mostBuilt)); buf != nil {
		w.out.Commit(nil, w.render.appendLeftover(buf, e.keyValues, e.text))
	}
	return w.out.Err()
}
