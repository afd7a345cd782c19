package source

import (
	"errors"
	"runtime/debug"
	"slices"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/key/guard"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/row"
)

// A Request says what a job wants to have with each row.
type Request struct {
	// Keys gives Batch.Keys. An empty list is all columns from the left; for lines, the line; for
	// JSON Lines, the row's text, which with OrderedKey follows the fields of the first rows.
	Keys [][]key.Spec
	// Default has the modifiers for each part of an empty list.
	Default key.Spec
	// Line gives Batch.Keys[0] for lines, in the place of Keys.
	Line *key.LineOrder
	// Stored gives as Batch.Keys[0] the keys of a raw file, and as Schema().Order their order, if the
	// input claims one. Otherwise it gives no keys. It goes without Keys and Line.
	Stored bool

	Values  []string // gives Batch.Values and Kinds
	Numbers []string // gives Batch.Numbers and NumberText
	// ExplainNumber, if set, may return a better error for a value of Numbers[i] that is not a number.
	ExplainNumber func(i int, value []byte) error
	// Parsed gives Batch.Parsed where that saves a second scan: of delimited text that is neither computed on nor converted.
	Parsed bool
	// Numeric lists further columns that may hold numbers, and so have a say in the decimal mark.
	Numeric []string
	// Ordered lists the columns whose order decides a result, for package guard. They count as Numeric.
	Ordered []key.Spec
	// OrderedKey adds the columns of Keys[0] to Ordered.
	OrderedKey bool
	// Use says what the job does with the order of those columns.
	Use guard.Use
	// Extremes are like Ordered, but their use is guard.TakesLeast.
	Extremes []key.Spec

	// Check has Keys[0] checked. The rows before the first that is out of order are delivered, and
	// then a *DisorderError comes from Chunk.Next, Wait or Done.
	Check Order
	// GroupParts is how many parts of Keys[0] make the key of a group, which --part must not split, and by which its
	// files must be sorted. 0 means all.
	GroupParts int
	// LateMark lets rows flow before the decimal mark is settled. It is for a job that takes the mark
	// from Batch.Format, and writes none until a value has shown one.
	LateMark bool
	// OwnBuffers says that the job reads through Readers. Each and Cursor then have one buffer, and so one worker.
	OwnBuffers bool

	// NoRows says that the job has no use for the bytes of Batch.Rows, which then lack the computed columns.
	NoRows bool
	// Present lists further fields that some row of JSON Lines must have.
	Present []string

	written    row.Selection
	storesRows bool
}

// WritesTo says which columns of the rows the job writes. Unless it also stores them whole, rows need not have the
// computed columns that it leaves out: see Input.Written.
func (r *Request) WritesTo(columns row.Selection, stores bool) {
	r.written, r.storesRows = columns, stores
}

// Select resolves a request, and settles the decimal mark from the first rows. Call it once, before reading.
func (in *Input) Select(r Request) error {
	if in.selection != nil {
		return errors.New("the columns of an input are selected twice")
	}
	s, markSlots, err := resolveRequest(in, r)
	if err != nil {
		return in.table.lead.where().Wrap(err)
	}
	in.selection = s
	schema := &in.view.schema
	if schema.Dialect.Format == text.JSONLines {
		in.tally.fields.expect(s.slots, slices.Concat(in.settings.declared, in.table.schema.Columns), in.table.fromPath)
	}
	if err := in.settleMark(markSlots, r.LateMark && in.view.plan == nil); err != nil {
		return err
	}
	if schema.Numbers.Thousands != 0 {
		if err := schema.Numbers.Check(); err != nil {
			return err
		}
	}
	if t := in.table; r.Stored && t.orderHolds() {
		in.RelyOnOrder()
		s.stored, s.keyOrder = true, t.order
		schema.Order, schema.Unique = t.order, t.lead.header.Unique
	}
	if err := s.guard.load(in.table, in.ledger.ledger); err != nil {
		return err
	}
	if err := in.planPart(r.GroupParts); err != nil {
		return err
	}
	if err := in.planParquet(r); err != nil {
		return err
	}
	s.footprint = in.measure()
	const wide = 1000 // describing more columns has left more garbage than is charged
	if len(schema.Columns)+len(s.slots) > wide || in.view.hasLargePlan() {
		debug.FreeOSMemory()
	}
	return nil
}

// Specs returns Request.Keys[k] with each column's own name and declared type. For an empty list it
// returns all columns of delimited text, and otherwise none.
func (in *Input) Specs(k int) []key.Spec {
	list := in.selection.keys[k]
	if slices.Contains(list.slots, wholeRow) {
		return nil
	}
	return slices.Clone(list.specs)
}

// Order returns what a raw file records for rows in the order of Batch.Keys[0].
func (in *Input) Order() []rawfile.SortKey { return in.selection.keyOrder }

// RecordsOrder reports whether the input is one raw file that records an order which starts with these keys. After
// Select, no keys mean those of Batch.Keys[0]. A job that then counts on the order must call RelyOnOrder.
func (in *Input) RecordsOrder(specs []key.Spec) bool {
	resolved, _, err := in.view.resolver.ResolveAll(specs)
	want := orderOf(resolved)
	if len(specs) == 0 && in.selection != nil {
		want = in.selection.keyOrder
	}
	return err == nil && in.table.orderHolds() && startsWith(in.table.order, want)
}

// RelyOnOrder makes it an error for a pipe to hold more raw files than the one whose order it records.
func (in *Input) RelyOnOrder() { in.table.relied = true }

func orderOf(specs []key.Spec) []rawfile.SortKey {
	order := slices.Grow([]rawfile.SortKey(nil), len(specs))
	for _, spec := range specs {
		order = append(order, rawfile.SortKey{Spec: spec.String(), Version: spec.Version()})
	}
	return order
}

func startsWith(order, prefix []rawfile.SortKey) bool {
	return len(prefix) > 0 && len(prefix) <= len(order) && slices.Equal(order[:len(prefix)], prefix)
}
