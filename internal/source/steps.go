package source

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/xsort/xsort/internal/compute"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/row"
)

// This file fits --where and --let to the table and to the job's request. computer.go runs them.

// parseSteps leaves in named the columns that the inputs must have.
func (s *settings) parseSteps() (err error) {
	if s.steps, err = compute.Parse(s.Steps); err != nil || len(s.steps) == 0 {
		return err
	}
	read := s.steps.Columns()
	s.named = append(slices.DeleteFunc(s.named, s.steps.Computes), read...)
	isLine := func(name string) bool { return row.FoldName(name) == compute.LineColumn }
	switch {
	case s.LineOrder && s.steps.HasLets():
		return errLineOrder
	case (s.Format == format.Lines || s.Zero || s.LineOrder) && (s.steps.HasLets() || len(s.Columns)+len(s.declared) == 0):
		s.named = nil // binding says which of them lines lack
	case slices.ContainsFunc(read, isLine):
		s.mayBeLines = !slices.ContainsFunc(s.named, func(name string) bool { return !isLine(name) })
	}
	return nil
}

// declaresComputed reports whether --types or --null means a column that is computed, and not one of the inputs.
// found says that their schema has the name.
func (t *table) declaresComputed(name string, found bool) bool {
	steps := t.settings.steps
	return steps.Computes(name) && (t.lead.opaque() || !found && !slices.Contains(steps.Columns(), name))
}

// newView returns the table as the steps leave it. Stored states have been through them already.
func (t *table) newView() (*view, error) {
	if len(t.settings.steps)+len(t.fromPath) == 0 || t.lead.opaque() {
		return &view{schema: t.schema, resolver: t.resolver}, nil
	}
	plan, err := t.settings.steps.Bind(t.schema, t.resolver.Naming(), t.fromPath...)
	if err != nil {
		return nil, t.lead.where().Wrap(err)
	}
	v := &view{schema: plan.Schema(), resolver: plan.Schema().Resolver(), plan: plan, redeclared: map[int]bool{}}
	for _, declared := range t.ofComputed {
		column, err := v.resolver.Find(declared.Name)
		if err != nil || column == row.Unlisted {
			return nil, t.lead.where().Errorf("no column %s; spell it as in %s", row.Quote(declared.Name), t.settings.flag("let"))
		}
		c := &v.schema.Columns[column]
		c.Nulls, v.redeclared[column] = row.Nulls(c.Nulls).With(declared.Nulls), true
		if err := declareType(c, declared, v.schema.Dialect.Format == text.Typed); err != nil {
			return nil, err
		}
	}
	for _, output := range plan.Outputs {
		name := v.resolver.Name(output.Column)
		t.computed = append(t.computed, name)
		if t.isFromPath(name) && !t.settings.steps.Computes(name) {
			v.redeclared[output.Column] = true
		}
	}
	return v, nil
}

// upsets reports whether the steps change a column of the order that a raw file of rows records.
func (t *table) upsets(h *rawfile.Header) bool {
	if len(t.computed) == 0 || h.Payload != rawfile.PayloadText {
		return false
	}
	kind := t.schema.Dialect.Format
	return kind == text.Lines || slices.ContainsFunc(h.Order, func(part rawfile.SortKey) bool {
		spec, err := key.ParseSpec(part.Spec)
		column, _ := t.resolver.Find(spec.Column)
		if kind != text.JSONLines && column != row.Unlisted {
			spec.Column = t.resolver.Name(column)
		}
		return err != nil || spec.Column == wholeObjectName || slices.ContainsFunc(t.computed, func(name string) bool {
			return text.Within(name, spec.Column) || text.Within(spec.Column, name)
		})
	})
}

// Steps returns the filters and the computed columns.
func (in *Input) Steps() compute.Steps { return in.settings.steps }

// HasRows reports whether the schema is that of rows. It is not if all inputs hold states or other records.
func (in *Input) HasRows() bool { return !in.table.lead.opaque() }

// Written returns the schema of Batch.Rows, and what is left to do of the selection that was given to Request.WritesTo.
func (in *Input) Written() (text.Schema, row.Selection) {
	s := in.selection
	if plan := in.view.plan; plan == nil || len(plan.Outputs) == 0 || plan.Rewrites() {
		return in.view.schema, s.written
	}
	schema := in.table.schema
	schema.Numbers = in.view.schema.Numbers
	return schema, s.written
}

// While a request is resolved, the number of decoded slots is not known, so those of outputs count down from here.
const firstOutput = wholeRow - 1

// readInputs makes the plan's inputs the first slots.
func (s *selector) readInputs() {
	for _, input := range s.view.plan.Inputs {
		s.decodedSlot(input.Column, input.Name)
	}
	for _, output := range s.view.plan.Outputs {
		c := s.view.schema.Columns[output.Column]
		computed := slot{name: c.Name, column: output.Column, nulls: s.view.schema.NullsOf(output.Column)}
		if output.IsNumber {
			computed.nulls = c.Nulls
		}
		s.computed = append(s.computed, computed)
	}
}

// outputOf returns the output that gives a column of the view, or -1.
func (s *selector) outputOf(column int, name string) int {
	if s.view.plan == nil {
		return -1
	}
	if column != row.Unlisted {
		name = s.view.schema.Columns[column].Name
	}
	output, err := s.view.plan.Find(column, name)
	if err != nil {
		s.err = cmp.Or(s.err, err)
		return -1
	}
	return output
}

// placeOutputs gives the outputs their slots, behind the decoded ones, and tells the plan in which forms they are used.
func (s *selector) placeOutputs(ordered keyList, numeric []int) {
	place := func(slots []int, use func(output int)) {
		for i, slot := range slots {
			if slot <= firstOutput {
				slots[i] = len(s.slots) + firstOutput - slot
				use(firstOutput - slot)
			}
		}
	}
	plan := s.view.plan
	for _, list := range append([]keyList{ordered, s.checks, {slots: s.values}, {slots: s.typeSlots}}, s.keys...) {
		place(list.slots, plan.WantValues)
	}
	place(s.numbers, func(output int) {
		if s.computesNumbers(len(s.slots) + output) {
			plan.WantNumbers(output)
		} else {
			plan.WantValues(output)
		}
	})
	place(numeric, func(int) {})
}

// computesNumbers reports whether a slot's numbers come from the plan, and need not be read from their text.
func (s *selection) computesNumbers(slot int) bool {
	output := slot - len(s.slots)
	return output >= 0 && s.view.plan.Outputs[output].IsNumber && len(s.computed[output].nulls) == 0
}

// decodedNumerics replaces the outputs among some slots that may hold numbers by their inputs, and adds those that
// the steps read as numbers.
func (s *selector) decodedNumerics(numeric []int) []int {
	if s.view.plan == nil {
		return numeric
	}
	var outputs []int
	numeric = slices.DeleteFunc(numeric, func(slot int) bool {
		if slot >= len(s.slots) {
			outputs = append(outputs, slot-len(s.slots))
		}
		return slot >= len(s.slots)
	})
	return append(numeric, s.view.plan.NumericInputs(outputs)...)
}

// chooseRewriting has the rows rewritten, unless the job has no use for any computed column in them.
func (s *selector) chooseRewriting(r Request) error {
	plan := s.view.plan
	isWholeRow := func(list keyList) bool { return slices.Contains(list.slots, wholeRow) }
	switch {
	case len(plan.Outputs) == 0:
		return nil
	case slices.ContainsFunc(s.keys, isWholeRow):
	case r.NoRows:
		return nil
	case !r.storesRows && s.in.table.schema.Dialect.Format != text.Lines && s.omitsOutputs():
		return nil
	}
	return plan.WantRows()
}

// omitsOutputs reports whether the selection leaves out every output. It then takes those that are new out of it.
func (s *selector) omitsOutputs() bool {
	plan, written := s.view.plan, s.written
	left, mentioned := written, map[int]bool{}
	left.Drop = nil
	for _, name := range written.SplitColumns() {
		column, err := s.view.resolver.Find(name)
		if output, overlap := plan.Find(column, name); err != nil || overlap != nil || output >= 0 {
			return false
		}
	}
	for _, name := range written.Chosen() {
		column, err := s.view.resolver.Find(name)
		if err != nil { // the output says so
			return false
		}
		output, err := plan.Find(column, name)
		if err != nil {
			return false
		}
		if output >= 0 {
			mentioned[output] = true
		}
		if len(written.Drop) > 0 && (output < 0 || plan.Outputs[output].Replaces) {
			left.Drop = append(left.Drop, name)
		}
	}
	omits := len(written.Keep) > 0 && len(mentioned) == 0 || len(written.Drop) > 0 && len(mentioned) == len(plan.Outputs)
	if omits {
		s.written = left
	}
	return omits
}

// requirePresent has the decoder look for fields of objects that no step computes.
func (s *selector) requirePresent(names []string) {
	if s.view.resolver.Naming() != row.AnyField {
		return
	}
	for _, name := range names {
		column, _ := s.view.resolver.Find(name) // any name is a field
		if plan := s.view.plan; plan != nil {
			if output, err := plan.Find(column, name); output >= 0 || err != nil {
				continue
			}
		}
		s.decodedSlot(column, name)
	}
}

// adviseQuotes adds to the error for a field that no row has, if a step names it.
func (s *selection) adviseQuotes(slot int, err error) error {
	if plan := s.view.plan; plan != nil && slot < len(plan.Inputs) {
		return fmt.Errorf("%w (in an expression, a string takes single quotes)", err)
	}
	return err
}

// isComputedAsDeclared reports whether a column of the view has its type from the step that computes it.
func (s *selector) isComputedAsDeclared(column int) bool {
	isIt := func(o compute.Output) bool { return o.Column == column }
	return s.view.plan != nil && slices.ContainsFunc(s.view.plan.Outputs, isIt) && !s.view.redeclared[column]
}

// hasLargePlan reports whether the steps take, and binding them has left as garbage, more heap than can be ignored.
func (v *view) hasLargePlan() bool {
	if v == nil || v.plan == nil {
		return false
	}
	const negligible = 64 << 10 // within the margin for the heap
	shared, _ := v.plan.Memory()
	return shared > negligible
}

// dropSteps lets go of their heap, which no later phase declares.
func (in *Input) dropSteps() {
	if in.view.hasLargePlan() {
		in.view.plan, in.settings.steps = nil, nil
		in.memory.garbage.Add(1)
	}
}
