package source

import (
	"cmp"
	"slices"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/row"
)

// slotMemory is the heap that each part of a key keeps: its slot, its spec and its entry in the order.
const slotMemory = 224

// A selector builds a selection.
type selector struct {
	*selection
	in       *Input
	listed   []int32        // for each column of the schema, its slot plus one
	unlisted map[string]int // the slots of other fields
	err      error          // of a column that overlaps a computed one
}

// resolveRequest also returns the slots that the decimal mark is to be settled from.
func resolveRequest(in *Input, r Request) (_ *selection, markSlots []int, err error) {
	s := &selector{
		selection: &selection{view: in.view, check: r.Check, ownBuffers: r.OwnBuffers, written: r.written},
		in:        in, listed: make([]int32, len(in.view.schema.Columns)), unlisted: map[string]int{},
	}
	if s.view.plan != nil {
		s.readInputs()
	}
	if err := s.resolveKeys(r); err != nil {
		return nil, nil, err
	}
	ordered, err := s.resolveSpecs(slices.Concat(r.Extremes, r.Ordered))
	if err != nil {
		return nil, nil, err
	}
	if r.OrderedKey && len(s.keys) > 0 {
		ordered = keyList{slices.Concat(ordered.specs, s.keys[0].specs), slices.Concat(ordered.slots, s.keys[0].slots)}
	}
	slots, err := s.resolveNames(slices.Concat(r.Values, r.Numbers, r.Numeric))
	if err != nil {
		return nil, nil, err
	}
	s.values, s.numbers = slots[:len(r.Values)], slots[len(r.Values):][:len(r.Numbers)]
	s.explainNumber = r.ExplainNumber
	s.resolveChecks()
	if r.Parsed {
		s.resolveParsed()
	}
	s.requirePresent(slices.Concat(r.Present, r.written.Named()))
	if s.view.plan != nil {
		s.placeOutputs(ordered, slots[len(r.Values):])
		if err := cmp.Or(s.err, s.chooseRewriting(r)); err != nil {
			return nil, nil, err
		}
	}
	s.guard = newOrderGuard(s.selection, in.inputs, r, ordered)
	for i, slot := range s.slots {
		if len(slot.nulls) > 0 {
			s.nullSlots = append(s.nullSlots, i)
		}
	}
	s.watchCurrencies(slots[len(r.Values):], ordered)
	return s.selection, s.markSlots(slots[len(r.Values):], ordered), nil
}

func (s *selector) resolveNames(names []string) ([]int, error) {
	slots := make([]int, len(names))
	for i, name := range names {
		column, err := s.view.resolver.Find(name)
		if err != nil {
			return nil, err
		}
		slots[i] = s.slotFor(column, name)
	}
	return slots, nil
}

// slotFor returns the slot of a column of the view. The name counts only for a field that is unlisted.
func (s *selector) slotFor(column int, name string) int {
	if output := s.outputOf(column, name); output >= 0 {
		return firstOutput - output
	}
	index := s.decodedSlot(column, name)
	if s.view.plan != nil && !s.slots[index].passed {
		s.slots[index].passed, s.passed = true, append(s.passed, index)
	}
	return index
}

// decodedSlot has the decoder give a column of the table.
func (s *selector) decodedSlot(column int, name string) int {
	schema := &s.in.table.schema
	index, known := s.unlisted[name]
	if column != row.Unlisted {
		index, name = int(s.listed[column])-1, schema.Columns[column].Name
		known = index >= 0
	}
	if known {
		return index
	}
	s.slots = append(s.slots, slot{name: name, column: column, nulls: schema.NullsOf(column)})
	if column == row.Unlisted {
		s.unlisted[name] = len(s.slots) - 1
	} else {
		s.listed[column] = int32(len(s.slots))
	}
	return len(s.slots) - 1
}

func (s *selector) resolveKeys(r Request) (err error) {
	kind := s.view.schema.Dialect.Format
	if r.Line != nil || kind == text.Lines && len(r.Keys) == 1 && len(r.Keys[0]) == 0 {
		if kind != text.Lines {
			return errLineOrder
		}
		s.line, s.keys = cmp.Or(r.Line, new(key.LineOrder)), make([]keyList, 1)
		s.keyOrder = []rawfile.SortKey{{Spec: s.line.String(), Version: s.line.Version()}}
		return nil
	}
	s.keys = make([]keyList, len(r.Keys))
	for k, specs := range r.Keys {
		switch {
		case len(specs) > 0 || kind == text.Lines:
			s.keys[k], err = s.resolveSpecs(specs)
		case kind == text.Delimited || kind == text.Typed:
			s.keys[k], err = s.allColumns(r.Default)
		default:
			s.keys[k], err = s.wholeObject(r.Default, r.OrderedKey)
		}
		if err != nil {
			return err
		}
	}
	if len(s.keys) > 0 {
		s.keyOrder = orderOf(s.keys[0].specs)
	}
	return nil
}

// reserve charges the memory of a key with so many parts, before it is spent. It also refuses a key that one reader
// could not work with, since measuring that takes memory too.
func (s *selector) reserve(parts int) error {
	memory := s.in.memory
	if memory.charge(int64(slotMemory*parts)) != nil || memory.scope.Left() < int64(keyPartMemory*parts) {
		return format.TooWide(parts)
	}
	s.slots = slices.Grow(s.slots, parts)
	return nil
}

func (s *selector) resolveSpecs(specs []key.Spec) (list keyList, err error) {
	if err := s.reserve(len(specs)); err != nil {
		return list, err
	}
	// ResolveAll gives the index of each column, which the loop replaces with its slot.
	list.specs, list.slots, err = s.view.resolver.ResolveAll(specs)
	for part, column := range list.slots {
		list.slots[part] = s.slotFor(column, list.specs[part].Column)
	}
	return list, err
}

func (s *selector) allColumns(modifiers key.Spec) (list keyList, err error) {
	width := len(s.view.schema.Columns)
	if err := s.reserve(width); err != nil {
		return list, err
	}
	list.specs = s.view.resolver.EveryColumn(modifiers)
	for column, c := range s.view.schema.Columns {
		if !c.Hidden {
			list.slots = append(list.slots, s.slotFor(column, ""))
		}
	}
	return list, nil
}

// wholeObject returns the key of a row of JSON Lines: its text and, where the order matters, the
// fields of the first rows before that.
func (s *selector) wholeObject(modifiers key.Spec, byFields bool) (list keyList, err error) {
	if byFields {
		names := s.in.opener.firstFields(s.in.table.lead.reader)
		specs := slices.Repeat([]key.Spec{modifiers}, len(names))
		for i, name := range names {
			specs[i].Column = name
		}
		list, err = s.resolveSpecs(specs)
	}
	list.add(key.Spec{Column: wholeObjectName, Type: key.TypeText, Desc: modifiers.Desc}, wholeRow)
	return list, err
}

// resolveChecks lists the declared types that are not checked in making a key, nor were when a raw file was written.
func (s *selector) resolveChecks() {
	settings, lead := s.in.settings, s.in.table.lead
	staged := len(settings.declared) == 0 && settings.numbers == (decimal.Format{}) &&
		!slices.ContainsFunc(s.in.inputs, func(i *input) bool { return i.segments != 1 || i.header != lead.header })
	columns := s.view.schema.Columns
	isTyped := func(c row.Column) bool { return c.Type != "" }
	if staged || s.view.schema.Dialect.Format == text.Lines || !slices.ContainsFunc(columns, isTyped) {
		return
	}
	type check struct {
		slot       int
		kind       key.Type
		dateFormat string
	}
	checked := map[check]bool{}
	for _, slot := range s.numbers {
		checked[check{slot: slot, kind: key.TypeNum}] = true
	}
	for _, list := range s.keys {
		for part, spec := range list.specs {
			if spec.Type.Parses() {
				checked[check{list.slots[part], spec.Type, spec.DateFormat}] = true
			}
		}
	}
	for column, c := range columns {
		spec := key.Spec{Column: c.Name}.WithDefault(c.Type)
		if s.isComputedAsDeclared(column) || s.view.schema.Dialect.Format == text.Typed && !s.isDeclared(column) {
			continue
		}
		if t := storedType(c); t != nil {
			s.typeChecks = append(s.typeChecks, typeCheck{c, t})
			s.typeSlots = append(s.typeSlots, s.slotFor(column, c.Name))
			continue
		}
		if !spec.Type.Parses() {
			continue
		}
		if slot := s.slotFor(column, c.Name); !checked[check{slot, spec.Type, spec.DateFormat}] {
			s.checks.add(spec, slot)
		}
	}
}

// resolveParsed adds the other columns to those that are checked anyway, if there are any and the rows are narrow.
func (s *selector) resolveParsed() {
	const widest = 64 // batches of more columns are too short to pay
	schema := &s.view.schema
	if schema.Dialect.Format != text.Delimited || schema.Ragged || s.view.plan != nil || len(s.typeChecks) == 0 || len(schema.Columns) > widest {
		return
	}
	for column, c := range schema.Columns {
		s.parsed = append(s.parsed, s.slotFor(column, c.Name))
	}
}

// numericSlots returns the decoded slots that may be read as numbers: the given ones, and those of keys, checks and steps.
func (s *selector) numericSlots(numeric []int, ordered keyList) []int {
	numeric = slices.Clone(numeric)
	for i, check := range s.typeChecks {
		if check.typ.JSONKind() == key.Number {
			numeric = append(numeric, s.typeSlots[i])
		}
	}
	for _, list := range append([]keyList{ordered, s.checks}, s.keys...) {
		for part, spec := range list.specs {
			if !spec.Typed() || spec.Type == key.TypeNum {
				numeric = append(numeric, list.slots[part])
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(s.decodedNumerics(numeric))))
}

// markSlots returns the slots that the decimal mark is settled from: those that may hold numbers, between semicolons.
func (s *selector) markSlots(numeric []int, ordered keyList) []int {
	d, mark, lead := s.view.schema.Dialect, s.view.schema.Numbers.Mark, s.in.table.lead
	s.strictMark = d.Format == text.Delimited && d.Sep == ';' && s.in.settings.numbers.Mark == 0
	if !s.strictMark || mark != 0 && (mark != ',' || lead.opaque()) {
		return nil
	}
	for column, c := range s.view.schema.Columns {
		if c.Storage == autoType && s.in.settings.StoresTypes {
			numeric = append(slices.Clip(numeric), s.slotFor(column, c.Name))
		}
	}
	numeric = s.numericSlots(numeric, ordered)
	if mark == 0 {
		return numeric
	}
	// A raw file records a comma also where the columns that were in use showed no mark, so the others still may.
	used := map[string]bool{}
	for _, k := range lead.header.Order {
		if spec, err := key.ParseSpec(k.Spec); err == nil {
			used[spec.Column] = true
		}
	}
	return slices.DeleteFunc(numeric, func(slot int) bool {
		return lead.header.Columns[s.slots[slot].column].Type == "num" || used[s.slots[slot].name]
	})
}
