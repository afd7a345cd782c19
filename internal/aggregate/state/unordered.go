package state

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/xsort/xsort/internal/key"
)

// Stored states keep the order of rows within each group, but not across groups. A job that merges groups therefore
// gives all rows one position. A pick is still right if the rows that tie for it all give the same text. If they do
// not, it takes the position before that one, which wins every later tie, and the job fails when it gets to that result.
const (
	disputedPos = 0
	// UnorderedPos is the position of every row and every stored state once a layout has lost the order.
	UnorderedPos = 1
)

// LoseOrder says that the order of the rows is not known. Call it before any store is made.
func (l *Layout) LoseOrder() { l.unordered = l.positional }

// Unordered reports whether the layout depends on an order that is not known.
func (l *Layout) Unordered() bool { return l.unordered }

// Unordered is that of the store's layout.
func (s *Store) Unordered() bool { return s.layout.unordered }

// needsOrder returns an operation that cannot do without the order of rows, or "".
func (l *Layout) needsOrder() string {
	for i, r := range l.results {
		// distinct counts the same whichever spelling of a value it keeps, but it would not store the same.
		op := l.options.Ops[i]
		keepsSpelling := op.Func == "set" || op.Func == "distinct" && l.options.Stored
		if op.Func == "mode" || op.Func == "list" || keepsSpelling && !r.parts[0].byBytes {
			return op.String()
		}
	}
	return ""
}

// breakTie is offer for a candidate that ties with the group's choice when their order is not known.
// The lesser text wins, so that what is stored does not depend on which came first.
func (p *extremum) breakTie(group uint32, c *candidate) {
	held := p.choices.At(group)
	result, kind := p.result(group)
	text, textKind := c.by, c.kind
	if len(p.columns) == 2 {
		text, textKind = c.value, c.valueKind
	}
	order := compareTexts(text, textKind, result, kind)
	pos := min(c.pos, held.pos)
	if order != 0 {
		pos = disputedPos
	}
	if cmp.Or(order, compareTexts(c.by, c.kind, held.by.get(p.store.slab), held.by.kind())) < 0 {
		p.hold(group, c)
	}
	held.pos = pos
}

// compareTexts orders texts by bytes and then by kind. Null comes first.
func compareTexts(a []byte, kindA key.Kind, b []byte, kindB key.Kind) int {
	switch {
	case a == nil && b == nil:
		return 0
	case a == nil:
		return -1
	case b == nil:
		return 1
	}
	return cmp.Or(bytes.Compare(a, b), cmp.Compare(kindA, kindB))
}

// CheckOrder returns an error if a group has a result, or a spelling of its key, that depends on an order which is not known.
func (s *Store) CheckOrder(group uint32) error {
	if !s.layout.unordered {
		return nil
	}
	disputed := func(p *part) bool {
		held := s.extremum(p).choices.At(group)
		return held.pos == disputedPos && !held.by.null()
	}
	var what string
	var at *part
	if i := slices.IndexFunc(s.layout.spelled, disputed); i >= 0 {
		at = s.layout.spelled[i]
		what = "the spelling of the key " + key.Escape(at.spec.Column)
	} else if i := slices.IndexFunc(s.layout.results, func(r result) bool { return r.form == picked && disputed(r.parts[0]) }); i >= 0 {
		at = s.layout.results[i].parts[0]
		what = at.name
	} else {
		return nil
	}
	text, _ := s.extremum(at).result(group)
	return fmt.Errorf("%.200s is %.40q or another value, depending on an order of rows that stored states do not record across their groups; "+
		"give all the keys that they were stored by, or read the rows again", what, text)
}
