package state

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/row"
)

// A storedHeader is what the header of a file of states says.
type storedHeader struct {
	schema   text.Schema
	grouping Grouping
	ops      []Op
}

func readHeader(h *rawfile.Header) (s storedHeader, err error) {
	switch {
	case h.Payload != rawfile.PayloadStates || h.Text == nil:
		return s, fmt.Errorf("the raw file holds %.20q values, which are neither rows nor the states of xagg --partial", h.Payload)
	case h.StateVersion != Version:
		return s, fmt.Errorf("its states have version %d, and this release reads %d; use a newer xagg", h.StateVersion, Version)
	}
	if s.schema, err = text.SchemaOf(*h); err != nil {
		return s, err
	}
	s.grouping, err = groupingOf(h.Order, s.schema.Dialect.Format == text.JSONLines)
	for i := 0; i < len(h.Operations) && err == nil; i++ {
		var op Op
		if op, err = parseOp(h.Operations[i]); errors.Is(err, key.ErrUnsupported) {
			err = nil // another release took it
		}
		s.ops = append(s.ops, op)
	}
	if err != nil {
		return s, fmt.Errorf("%w: in its header, %w", rawfile.ErrDamaged, err)
	}
	return s, nil
}

func groupingOf(order []rawfile.SortKey, json bool) (Grouping, error) {
	g := Grouping{JSON: json}
	for _, part := range order {
		if part.Version == "" {
			g.RowIsKey = part.Spec == orderOfLines
			continue
		}
		spec, err := key.ParseSpec(part.Spec)
		if err != nil && !errors.Is(err, key.ErrUnsupported) {
			return g, err
		}
		g.Specs = append(g.Specs, spec)
	}
	if g.RowIsKey || json && len(g.Specs) == 1 && g.Specs[0] == objectText {
		g.RowIsKey, g.Specs = true, nil
	}
	return g, nil
}

// A PartOrder has, for each part of a file's records, the number of that part in a layout. Parts are in the order
// of their names, so the two differ only where columns are spelled in another case. Nil means that they do not.
type PartOrder []int

// Accepts returns how to merge the states under a file's header with those under own, or why that cannot be done.
func (l *Layout) Accepts(own, file *rawfile.Header) (PartOrder, error) {
	theirs, err := readHeader(file)
	if err != nil {
		return nil, err
	}
	ours, err := text.SchemaOf(*own)
	if err != nil {
		return nil, err
	}
	renamed := theirs.spelledAs(ours)
	layout := renamed.layout()
	numbers := theirs.schema.Numbers
	switch {
	case ours.Dialect.Format != theirs.schema.Dialect.Format:
		return nil, fmt.Errorf("its states were made from %s, and the other input is %s; convert the rows with rawcat --to",
			theirs.schema.Dialect.Format, ours.Dialect.Format)
	case !slices.Equal(specsOf(own.Order), specsOf(renamed.grouping.order())):
		return nil, fmt.Errorf("its states are by %.200q, not by %.200q; give the same --by and --types",
			strings.Join(specsOf(file.Order), ","), strings.Join(specsOf(own.Order), ","))
	case !slices.Equal(own.Operations, layout.Operations()) || len(own.Operations) != len(file.Operations):
		return nil, fmt.Errorf("it holds the states of %.400q, not of %.400q; give the same -a and --types",
			strings.Join(file.Operations, ","), strings.Join(own.Operations, ","))
	case ours.Numbers.Thousands != numbers.Thousands,
		ours.Numbers.DecimalMark() != numbers.DecimalMark() && (numbers.Mark != 0 || theirs.schema.Dialect.Sep != ';'):
		return nil, fmt.Errorf("its numbers have the decimal mark %q or another thousands separator; give the --decimal-comma, "+
			"--decimal-point and --thousands that hold for it", numbers.DecimalMark())
	case file.Meta[runMark] != "" && l.Positional():
		return nil, errors.New("it is a run, and these operations depend on an order of rows that runs do not keep; use --partial")
	}
	return theirs.layout().orderIn(layout)
}

func specsOf(order []rawfile.SortKey) (specs []string) {
	for _, part := range order {
		specs = append(specs, part.Spec)
	}
	return specs
}

func (s storedHeader) layout() *Layout {
	return NewLayout(Options{Ops: s.ops, Spelled: s.grouping.Spelled()})
}

// spelledAs returns the header with the names that its columns have in a schema, where they differ
// only as the headers of two inputs may.
func (s storedHeader) spelledAs(schema text.Schema) storedHeader {
	resolver := schema.Resolver()
	respell := func(specs []key.Spec) []key.Spec {
		specs = slices.Clone(specs)
		for i, spec := range specs {
			column, err := resolver.Find(spec.Column)
			if err == nil && column != row.Unlisted && row.FoldName(resolver.Name(column)) == row.FoldName(spec.Column) {
				specs[i].Column = resolver.Name(column)
			}
		}
		return specs
	}
	s.grouping.Specs = respell(s.grouping.Specs)
	s.ops = slices.Clone(s.ops)
	for i := range s.ops {
		s.ops[i].Columns = respell(s.ops[i].Columns)
	}
	return s
}

// orderIn returns the places of the layout's parts in one that has the same operations on columns of other names.
func (l *Layout) orderIn(other *Layout) (PartOrder, error) {
	if len(l.parts) != len(other.parts) {
		return nil, errors.New("its states have columns whose names differ only in case, and the other input has one of that name")
	}
	order := make(PartOrder, len(l.parts))
	match := func(own, others []*part) {
		for i, p := range own {
			order[p.index] = others[i].index
		}
	}
	match(l.spelled, other.spelled)
	for i, r := range l.results {
		match(r.parts, other.results[i].parts)
	}
	if slices.IsSorted(order) {
		return nil, nil
	}
	return order, nil
}
