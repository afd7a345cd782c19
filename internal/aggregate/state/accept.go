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
	if err == nil && len(s.grouping.order()) != len(h.Order) {
		err = errors.New("its key has parts that states do not have")
	}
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

// Accepts returns how to merge the states under a file's header with those under own, or why that cannot be done.
// The file may have more keys and more operations.
func (l *Layout) Accepts(own, file *rawfile.Header) (*Reading, error) {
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
	reading := &Reading{file: theirs.grouping}
	switch {
	case ours.Dialect.Format != theirs.schema.Dialect.Format:
		return nil, fmt.Errorf("its states were made from %s, and the other input is %s; convert the rows with rawcat --to",
			theirs.schema.Dialect.Format, ours.Dialect.Format)
	case !reading.findKeys(specsOf(own.Order), specsOf(renamed.grouping.order())):
		return nil, fmt.Errorf("its states are by %.200q, not by %.200q; give some or all of those keys, and the same --types",
			strings.Join(specsOf(file.Order), ","), strings.Join(specsOf(own.Order), ","))
	case !containsAll(layout.Operations(), own.Operations) || len(layout.Operations()) != len(file.Operations):
		return nil, fmt.Errorf("it holds the states of %.400q, not of %.400q; give some or all of those operations, and the same --types",
			strings.Join(file.Operations, ","), strings.Join(own.Operations, ","))
	case ours.Numbers.Thousands != numbers.Thousands, ours.Numbers.Accounting != numbers.Accounting,
		ours.Numbers.DecimalMark() != numbers.DecimalMark() && (numbers.Mark != 0 || theirs.schema.Dialect.Sep != ';'):
		return nil, fmt.Errorf("its numbers have the decimal mark %q or another thousands separator; store all states with the same "+
			"--decimal-comma or --decimal-point and --thousands, and give those here", numbers.DecimalMark())
	case file.Meta[runMark] != "" && l.Positional():
		return nil, errors.New("it is a run, and these operations depend on an order of rows that runs do not keep; use --partial")
	}
	if op := l.needsOrder(); op != "" && reading.MergesGroups() {
		return nil, fmt.Errorf("its states are by %.200q, and do not record the order of rows across those groups, which %.200q needs; "+
			"give all of those keys, or leave that operation out", strings.Join(specsOf(file.Order), ","), op)
	}
	for i, place := range reading.keyParts {
		reading.OtherRelease = reading.OtherRelease || own.Order[i].Version != file.Order[place].Version
	}
	reading.parts, err = l.placesOf(theirs.layout(), layout)
	return reading, err
}

// containsAll takes a sorted list first.
func containsAll(sorted, some []string) bool {
	return !slices.ContainsFunc(some, func(name string) bool {
		_, found := slices.BinarySearch(sorted, name)
		return !found
	})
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

// placesOf returns the parts of a file's records with their places in this layout. renamed is the file's layout under
// the names that its columns have here. Parts are in the order of their names, so the two differ in more than those.
func (l *Layout) placesOf(file, renamed *Layout) ([]storedPart, error) {
	if len(file.parts) != len(renamed.parts) {
		return nil, errors.New("its states have columns whose names differ only in case, and the other input has one of that name")
	}
	stored := make([]storedPart, len(file.parts))
	match := func(parts, renamed []*part) {
		for i, p := range parts {
			stored[p.index] = storedPart{p, l.byName[renamed[i].name]}
		}
	}
	match(file.spelled, renamed.spelled)
	for i, r := range file.results {
		match(r.parts, renamed.results[i].parts)
	}
	return stored, nil
}
