package source

import (
	"errors"
	"runtime/debug"
	"slices"
	"strconv"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/key/guard"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/row"
)

// An Order is what the keys of consecutive rows are checked for.
type Order uint8

// The checks.
const (
	Unchecked Order = iota
	Ascending
	Strict // ascending, with no two equal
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
	// Numeric lists further columns that may hold numbers, and so have a say in the decimal mark.
	Numeric []string
	// Ordered lists the columns whose order decides a result, for package guard. They count as Numeric.
	Ordered []key.Spec
	// OrderedKey adds the columns of Keys[0] to Ordered.
	OrderedKey bool
	// Use says what the job does with the order of those columns.
	Use guard.Use

	// Check has Keys[0] checked. The rows before the first that is out of order are delivered, and
	// then a *DisorderError comes from Chunk.Next, Wait or Done.
	Check Order
	// Group cuts a stored key, which may itself be cut short, to the prefix that --part must not split.
	// Without it that is the key of Keys[0].
	Group func(key []byte) []byte
	// LateMark lets rows flow before the decimal mark is settled. It is for a job that takes the mark
	// from Batch.Format, and writes none until a value has shown one.
	LateMark bool
}

// A selection is a Request, resolved.
type selection struct {
	selected bool
	slots    []slot // the columns that the scanner picks
	slotOf   map[string]int
	keys     []keyList
	line     *key.LineOrder
	stored   bool    // Keys[0] is whatever a raw file has
	checks   keyList // the declared types that nothing else checks
	values   []int
	numerals []int
	check    Order
	keyOrder []rawfile.SortKey // of Keys[0]
	guard    orderGuard
	match    *keyMatch

	batchRows  int // the most that the scanner gives
	nullSlots  []int
	strictMark bool // a number with the other mark is an error even where text is allowed
	longRow    int  // a longer row may take much scratch, so it waits for its turn
}

type slot struct {
	name   string
	column int // in the schema, or -1
	nulls  row.Nulls
}

type keyList struct {
	specs []key.Spec
	slots []int
}

// Select resolves a request, and settles the decimal mark from the first rows. Call it once, before reading.
func (in *Input) Select(r Request) error {
	if in.selected {
		return errors.New("the columns of an input are selected twice")
	}
	in.selected, in.check, in.slotOf = true, r.Check, map[string]int{}
	marks, err := in.resolve(r)
	if err != nil {
		return in.lead.where().Wrap(err)
	}
	if err := in.takeSample(in.newSample(marks), r.LateMark); err != nil {
		return err
	}
	if in.schema.Numbers.Thousands != 0 {
		if err := in.schema.Numbers.Check(); err != nil {
			return err
		}
	}
	if r.Stored && in.orderHolds() {
		in.stored, in.relied, in.keyOrder = true, true, in.order
		in.schema.Order, in.schema.Unique = in.order, in.lead.header.Unique
	}
	if err := in.loadCensuses(); err != nil {
		return err
	}
	if err := in.planPart(r.Group); err != nil {
		return err
	}
	if !in.planned {
		err = in.reserveReaders()
	}
	const wide = 1000
	if in.slotOf = nil; len(in.schema.Columns) > wide { // describing it has left more garbage than is charged
		debug.FreeOSMemory()
	}
	return err
}

// resolve fills the selection, and returns the slots that the sample is for.
func (in *Input) resolve(r Request) (marks []int, err error) {
	if err := in.resolveKeys(r); err != nil {
		return nil, err
	}
	ordered, err := in.resolveSpecs(r.Ordered)
	if err != nil {
		return nil, err
	}
	if r.OrderedKey && len(in.keys) > 0 {
		ordered = keyList{slices.Concat(ordered.specs, in.keys[0].specs), slices.Concat(ordered.slots, in.keys[0].slots)}
	}
	var numeric []int
	for _, list := range []struct {
		names []string
		slots *[]int
	}{{r.Values, &in.values}, {r.Numbers, &in.numerals}, {r.Numeric, &numeric}} {
		for _, name := range list.names {
			column, err := in.resolver.Find(name)
			if err != nil {
				return nil, err
			}
			*list.slots = append(*list.slots, in.slotFor(column, name))
		}
	}
	in.resolveChecks()
	numeric = append(numeric, in.numerals...)
	for _, list := range append([]keyList{ordered, in.checks}, in.keys...) {
		for part, spec := range list.specs {
			if !spec.Typed() || spec.Type == key.TypeNum {
				numeric = append(numeric, list.slots[part])
			}
		}
	}
	in.resolveGuard(r, ordered)
	for i, s := range in.slots {
		if len(s.nulls) > 0 {
			in.nullSlots = append(in.nullSlots, i)
		}
	}
	return in.markSlots(inOrder(numeric)), nil
}

func inOrder(slots []int) []int { return slices.Compact(slices.Sorted(slices.Values(slots))) }

// markSlots returns those of the numeric slots that the decimal mark is settled from.
func (in *Input) markSlots(numeric []int) []int {
	d := in.schema.Dialect
	if in.strictMark = d.Format == text.Delimited && d.Sep == ';' && in.numbers.Mark == 0; !in.strictMark {
		return nil
	}
	if in.schema.Numbers.Mark == 0 {
		return numeric
	}
	// A raw file records a comma also where the columns that were in use showed no mark, so the others still may.
	if in.schema.Numbers.Mark != ',' || in.lead.opaque() {
		return nil
	}
	return slices.DeleteFunc(numeric, func(slot int) bool {
		s := in.slots[slot]
		return in.lead.header.Columns[s.column].Type == "num" || slices.ContainsFunc(in.lead.header.Order, func(k rawfile.SortKey) bool {
			spec, err := key.ParseSpec(k.Spec)
			return err == nil && spec.Column == s.name
		})
	})
}

func (in *Input) resolveKeys(r Request) error {
	format := in.schema.Dialect.Format
	if r.Line != nil || format == text.Lines && len(r.Keys) == 1 && len(r.Keys[0]) == 0 {
		if format != text.Lines {
			return errLineOrder
		}
		if in.line = r.Line; r.Line == nil {
			in.line = &key.LineOrder{}
		}
		in.keys, in.keyOrder = make([]keyList, 1), lineOrder(in.line)
		return nil
	}
	for _, specs := range r.Keys {
		list, err := in.resolveSpecs(specs)
		if err != nil {
			return err
		}
		if len(specs) == 0 && format == text.Delimited {
			if in.charge(int64(slotMemory*len(in.schema.Columns))) != nil {
				return tooWide(len(in.schema.Columns))
			}
			list = in.allColumns(r.Default)
		} else if len(specs) == 0 && format == text.JSONLines {
			list = in.wholeObject(r.Default, r.OrderedKey)
		}
		in.keys = append(in.keys, list)
	}
	if len(in.keys) > 0 {
		in.keyOrder = orderOf(in.keys[0].specs)
	}
	return nil
}

func lineOrder(order *key.LineOrder) []rawfile.SortKey {
	return []rawfile.SortKey{{Spec: order.String(), Version: order.Version()}}
}

func orderOf(specs []key.Spec) (order []rawfile.SortKey) {
	order = slices.Grow(order, len(specs))
	for _, spec := range specs {
		order = append(order, rawfile.SortKey{Spec: spec.String(), Version: spec.Version()})
	}
	return order
}

func (in *Input) resolveSpecs(specs []key.Spec) (list keyList, err error) {
	if in.charge(int64(slotMemory*len(specs))) != nil {
		return list, tooWide(len(specs))
	}
	for _, spec := range specs {
		spec, column, err := in.resolver.Resolve(spec)
		if err != nil {
			return list, err
		}
		list.specs, list.slots = append(list.specs, spec), append(list.slots, in.slotFor(column, spec.Column))
	}
	return list, nil
}

func (in *Input) allColumns(modifiers key.Spec) keyList {
	list := keyList{in.resolver.EveryColumn(modifiers), make([]int, len(in.schema.Columns))}
	in.slots = slices.Grow(in.slots, len(list.slots))
	for column, c := range in.schema.Columns {
		list.slots[column] = in.slotFor(column, c.Name)
	}
	return list
}

// wholeRow is the slot of a key's part that is the row's text.
const wholeRow = -1

// wholeObject returns the key of a row of JSON Lines: its text and, where the order matters, the
// fields of the first rows before that.
func (in *Input) wholeObject(modifiers key.Spec, byFields bool) (list keyList) {
	if byFields {
		for _, name := range in.firstFields() {
			spec := modifiers
			spec.Column = name
			spec, column, _ := in.resolver.Resolve(spec)
			list.specs, list.slots = append(list.specs, spec), append(list.slots, in.slotFor(column, name))
		}
	}
	text := key.Spec{Column: "{}", Type: key.TypeText, Desc: modifiers.Desc}
	return keyList{append(list.specs, text), append(list.slots, wholeRow)}
}

// slotFor has the scanner pick a column, which for JSON Lines is found by its name alone.
func (in *Input) slotFor(column int, name string) int {
	s, id := slot{name: name, column: column, nulls: in.schema.NullsOf(column)}, name
	if column != row.Unlisted {
		s.name = in.schema.Columns[column].Name
	}
	if in.schema.Dialect.Format == text.Delimited {
		id = strconv.Itoa(column)
	}
	if _, known := in.slotOf[id]; !known {
		in.slotOf[id], in.slots = len(in.slots), append(in.slots, s)
	}
	return in.slotOf[id]
}

// resolveChecks lists the declared types that are not checked in making a key, nor were when a raw file was written.
func (in *Input) resolveChecks() {
	staged := len(in.declared) == 0 && in.numbers == (decimal.Format{}) &&
		!slices.ContainsFunc(in.inputs, func(i *input) bool { return i.segments != 1 || i.header != in.lead.header })
	if staged || in.schema.Dialect.Format == text.Lines { // lines have no columns, whatever a header says
		return
	}
	for column, c := range in.schema.Columns {
		spec := key.Spec{Column: c.Name}.WithDefault(c.Type)
		if !spec.Type.Parses() {
			continue
		}
		slot := in.slotFor(column, c.Name)
		checked := spec.Type == key.TypeNum && slices.Contains(in.numerals, slot)
		for _, list := range in.keys {
			for part, other := range list.specs {
				checked = checked || list.slots[part] == slot && other.Type == spec.Type && other.DateFormat == spec.DateFormat
			}
		}
		if !checked {
			in.checks.specs, in.checks.slots = append(in.checks.specs, spec), append(in.checks.slots, slot)
		}
	}
}

// Specs returns Request.Keys[k] with each column's own name and declared type. For an empty list it
// returns all columns of delimited text, and otherwise none.
func (in *Input) Specs(k int) []key.Spec {
	if slices.Contains(in.keys[k].slots, wholeRow) {
		return nil
	}
	return slices.Clone(in.keys[k].specs)
}

// Order returns what a raw file records for rows in the order of Batch.Keys[0].
func (in *Input) Order() []rawfile.SortKey { return in.keyOrder }

// RecordsOrder reports whether the input is one raw file that records an order which starts with these keys. After
// Select, no keys mean those of Batch.Keys[0]. A job that then counts on the order must call RelyOnOrder.
func (in *Input) RecordsOrder(specs []key.Spec) bool {
	want := in.keyOrder
	if len(specs) > 0 {
		resolved, _, err := in.resolver.ResolveAll(specs)
		if err != nil {
			return false
		}
		want = orderOf(resolved)
	}
	return in.orderHolds() && startsWith(in.order, want)
}

// RelyOnOrder makes it an error for a pipe to hold more raw files than the one whose order it records.
func (in *Input) RelyOnOrder() { in.relied = true }

func startsWith(order, prefix []rawfile.SortKey) bool {
	return len(prefix) > 0 && len(prefix) <= len(order) && slices.Equal(order[:len(prefix)], prefix)
}

func (in *Input) orderHolds() bool { return len(in.order) > 0 && in.meansTheSame(in.lead.header) }

// meansTheSame reports whether values give the keys that they gave when a raw file was written.
func (in *Input) meansTheSame(h *rawfile.Header) bool {
	if h.Text == nil || h.Text.Format == text.Lines.String() {
		return true
	}
	then, err := text.SchemaOf(*h)
	now := in.schema
	if err != nil || then.Numbers.Thousands != now.Numbers.Thousands || !slices.Equal(then.Nulls, now.Nulls) {
		return false
	}
	// A file of semicolons that records no mark had no number in its keys.
	if then.Numbers.DecimalMark() != now.Numbers.DecimalMark() && (then.Numbers.Mark != 0 || then.Dialect.Sep != ';') {
		return false
	}
	tokens := func(columns []text.Column) (list []text.Column) {
		for _, c := range columns {
			if len(c.Nulls) > 0 {
				list = append(list, c)
			}
		}
		return list
	}
	return slices.EqualFunc(tokens(then.Columns), tokens(now.Columns), func(a, b text.Column) bool {
		return a.Name == b.Name && slices.Equal(a.Nulls, b.Nulls)
	})
}

// hasKeys reports whether the keys in a raw segment are Batch.Keys[0].
func (in *Input) hasKeys(l *layout) bool {
	return in.match == nil && l.header != nil && len(in.keyOrder) > 0 && slices.Equal(l.header.Order, in.keyOrder) &&
		l.columns == nil && in.meansTheSame(l.header)
}
