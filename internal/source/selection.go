package source

import (
	"fmt"
	"slices"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/row"
)

// A selection is a Request, resolved. It does not change once reading has started.
type selection struct {
	view      *view
	slots     []slot // the columns that the decoder gives
	nullSlots []int  // those of them that have null tokens
	computed  []slot // the outputs of the plan, whose slots follow
	passed    []int  // the decoded slots that are used past the steps
	written   row.Selection
	values    []int
	numbers   []int
	parsed    []int // for Batch.Parsed

	explainNumber func(i int, value []byte) error

	keys     []keyList
	line     *key.LineOrder
	stored   bool              // Keys[0] is whatever a raw file has
	keyOrder []rawfile.SortKey // of Keys[0]
	match    *keyMatch
	part     *keyRange

	checks     keyList // the declared types that nothing else checks
	typeChecks []typeCheck
	typeSlots  []int // of each
	check      Order
	guard      *orderGuard
	currencies []*currencyColumn
	strictMark bool // a number with the other mark is an error even where text is allowed

	ownBuffers bool
	footprint  footprint
}

type slot struct {
	name   string
	column int // in the schema, or row.Unlisted
	nulls  row.Nulls
	passed bool
}

// A keyList is the parts of one key.
type keyList struct {
	specs []key.Spec
	slots []int
}

func (l *keyList) add(spec key.Spec, slot int) {
	l.specs, l.slots = append(l.specs, spec), append(l.slots, slot)
}

// wholeRow is the slot of a key's part that is the row's text.
const wholeRow = -1

// wholeObjectName stands for it in an order.
const wholeObjectName = "{}"

func (s *selection) makesKeys() bool {
	if s.line != nil {
		return !s.line.Identity()
	}
	return len(s.keys) > 0
}

func (s *selection) collates() bool {
	collated := func(spec key.Spec) bool { return spec.Locale != "" }
	return s.line != nil && s.line.Locale != "" ||
		slices.ContainsFunc(s.keys, func(list keyList) bool { return slices.ContainsFunc(list.specs, collated) })
}

// longCopies returns how many copies of a long row its keys and values may take.
func (s *selection) longCopies() (copies int) {
	if s.makesKeys() || len(s.slots) > 0 || s.check != Unchecked {
		copies++
	}
	if s.view.schema.Dialect.Format == text.Typed && len(s.slots) > 0 {
		copies += longText
	}
	if s.line != nil {
		copies += s.line.LongCopies()
	}
	for _, list := range s.keys {
		copies += key.LongCopies(list.specs)
	}
	return copies
}

// needsColumns reports whether anything is made of the columns, but for a first key that is stored.
func (s *selection) needsColumns(firstKeyIsStored bool) bool {
	made := s.keys
	if firstKeyIsStored && len(made) > 0 {
		made = made[1:]
	}
	// Steps read their inputs, and edit only objects that have been checked. A line is its own column.
	if plan := s.view.plan; plan != nil && (len(plan.Inputs) > 0 || s.view.schema.Dialect.Format == text.JSONLines) {
		return true
	}
	return len(s.values)+len(s.numbers)+len(s.checks.slots)+len(s.typeSlots)+len(s.currencies) > 0 ||
		slices.ContainsFunc(made, func(list keyList) bool { return len(list.slots) > 0 })
}

// takesStoredKeys reports whether the keys in a raw segment are Batch.Keys[0].
func (s *selection) takesStoredKeys(l *layout, t *table) bool {
	return s.match == nil && l.header != nil && len(s.keyOrder) > 0 && slices.Equal(l.header.Order, s.keyOrder) &&
		l.columns == nil && !l.recast && t.meansTheSame(l.header)
}

func (s *selection) applyNulls(cols [][][]byte) {
	for _, slot := range s.nullSlots {
		s.slots[slot].nulls.Apply(cols[slot])
	}
}

// columnError names the column of a slot in an error about one of its values.
func (s *selection) columnError(slot int, err error) error {
	if slot >= len(s.slots) {
		return fmt.Errorf("column %s: %w", row.Quote(s.computed[slot-len(s.slots)].name), err)
	}
	if schema := &s.view.schema; schema.Dialect.Format == text.Delimited && schema.Header == nil {
		return fmt.Errorf("column %d: %w", s.slots[slot].column+1, err)
	}
	return fmt.Errorf("column %s: %w", row.Quote(s.slots[slot].name), err)
}
