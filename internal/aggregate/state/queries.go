package state

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
)

// A queryKind is a result that a value set can give.
type queryKind uint8

const (
	queryPercentile queryKind = iota
	queryIQR
	queryMAD
	queryDistinct
	queryMode
	querySet
	queryList
)

type query struct {
	kind     queryKind
	name     string
	fraction *exact // of a percentile
}

// setQueries are the different queries of one value set.
type setQueries struct {
	list  []query
	names indexed[string]
	kinds uint32 // a bit for each
}

func (s *setQueries) has(kind queryKind) bool { return s.kinds>>kind&1 == 1 }

// place returns the index of a query's answer. The query is added if it is new.
func (s *setQueries) place(q query) int {
	i := s.names.place(q.name)
	if i == len(s.list) {
		s.list = append(s.list, q)
		s.kinds |= 1 << q.kind
	}
	return i
}

// lists reports whether a result of the part is a list of values.
func (p *part) lists() bool { return p.queries.has(querySet) || p.queries.has(queryList) }

// An answer is the result of a query: a number, a stretch of the evaluator's text, or null.
type answer struct {
	number     *exact
	start, end int
	kind       key.Kind
	isText     bool
}

// An evaluator answers the queries of one group's value sets at a time.
type evaluator struct {
	layout  *Layout
	values  *valueSorter
	writer  *text.RowWriter
	listSep string
	numeric []bool // by set: its text values are known to be numbers
	maxRow  int

	answers [][]answer // by set, then by query
	calc    calculator
	ranks   ranks
	digits  int // of the ranks found for the group
	text    []byte
	texts   mem.Buffer
	mode    mem.Buffer
	ties    tieList
}

func newEvaluator(l *Layout, style Style, room Room, writer *text.RowWriter) *evaluator {
	ev := &evaluator{
		layout: l, values: newValueSorter(l, room), writer: writer, listSep: style.ListSep, maxRow: room.maxResults(),
		texts: room.buffer(), mode: room.buffer(), ties: tieList{buffer: room.buffer()},
	}
	for _, p := range l.valueSets {
		ev.answers = append(ev.answers, make([]answer, len(p.queries.list)))
		ev.numeric = append(ev.numeric, p.spec.Type == key.TypeNum || p.kind == listSet && style.NumericLists[p.spec.Column])
	}
	return ev
}

// release ends the life of the answers.
func (ev *evaluator) release() {
	ev.text = ev.texts.Reset()
	ev.calc.reset()
	ev.digits = 0
}

func (ev *evaluator) answerAll(s *Store, group uint32) error {
	ev.release()
	return ev.values.eachSet(s, group, func(set *valueSet) error {
		answers := ev.answers[ev.layout.setIndex(set.part)]
		clear(answers)
		if set.kind == numberSet {
			return ev.answerNumbers(set, group, answers)
		}
		if !ev.values.drained && set.onlyCounts() {
			if n, ok, err := ev.values.countDistinct(set, group); ok || err != nil {
				answers[0].number = ev.calc.int(int64(n))
				return err
			}
		}
		return ev.answerValues(set, group, answers)
	})
}

// answerValues answers distinct, mode and set, or list, in one walk.
func (ev *evaluator) answerValues(set *valueSet, group uint32, answers []answer) error {
	if _, err := ev.values.load(set, group); err != nil {
		return err
	}
	defer ev.mode.Reset()
	var mode entry
	distinct, list := 0, listBuilder{evaluator: ev, set: set, start: len(ev.text)}
	err := ev.values.walk(set, 0, func(e entry, order []byte) (err error) {
		distinct++
		if set.queries.has(queryMode) && (e.count > mode.count || e.count == mode.count && e.pos < mode.pos) {
			mode = e
			mode.item, err = ev.mode.Copy(e.item)
		}
		if err == nil && set.lists() {
			err = list.add(e.item, order)
		}
		return err
	})
	if err != nil {
		return err
	}
	listed, err := list.end()
	for i, q := range set.queries.list {
		switch {
		case err != nil:
		case q.kind == queryDistinct:
			answers[i].number = ev.calc.int(int64(distinct))
		case q.kind != queryMode:
			answers[i] = listed
		case distinct > 0:
			answers[i], err = ev.answerWith(valueOf(mode.item))
		}
	}
	return err
}

func (ev *evaluator) answerWith(value []byte, kind key.Kind) (answer, error) {
	if err := ev.growText(len(value), len(value)+1); err != nil { // the empty string must not be nil
		return answer{}, err
	}
	start := len(ev.text)
	ev.text = append(ev.text, value...)
	return answer{start: start, end: len(ev.text), kind: kind, isText: true}, nil
}

// growText makes room in the text for a value of n bytes.
func (ev *evaluator) growText(n, room int) (err error) {
	if len(ev.text)+n > ev.maxRow {
		return errLongResults(ev.maxRow)
	}
	ev.text, err = ev.texts.Grow(ev.text, room)
	return err
}

// A listBuilder appends the result of list or set to an evaluator's text.
type listBuilder struct {
	*evaluator
	set          *valueSet
	start, count int
}

// A tieList holds items whose keys were cut, and are equal up to the cut.
type tieList struct {
	prefix []byte
	items  [][2]int // where each starts and ends in data
	data   []byte
	buffer mem.Buffer
}

// add takes the items in the order of a walk.
func (l *listBuilder) add(item, order []byte) (err error) {
	t := &l.ties
	wasCut := len(order) > longOrder
	if len(t.items) > 0 && !(wasCut && bytes.HasPrefix(order, t.prefix)) {
		if err := l.appendTies(); err != nil {
			return err
		}
	}
	if !wasCut {
		return l.append(item)
	}
	if len(l.text)+len(t.data)+len(item) > l.maxRow {
		return errLongResults(l.maxRow)
	}
	if t.data, err = t.buffer.Grow(t.data, len(item)); err != nil {
		return err
	}
	t.prefix = append(t.prefix[:0], order[:longOrder]...)
	t.items = append(t.items, [2]int{len(t.data), len(t.data) + len(item)})
	t.data = append(t.data, item...)
	return nil
}

// appendTies puts the ties in the order of their whole keys, which it makes for each comparison to save their memory.
func (l *listBuilder) appendTies() (err error) {
	t := &l.ties
	var keys [2][]byte
	keyOf := func(side int, span [2]int) []byte {
		value, kind := valueOf(t.data[span[0]:span[1]])
		var failure error
		keys[side], failure = l.values.appendKey(keys[side][:0], l.set, value, kind)
		err = cmp.Or(err, failure)
		return keys[side]
	}
	slices.SortFunc(t.items, func(a, b [2]int) int { return bytes.Compare(keyOf(0, a), keyOf(1, b)) })
	for i := 0; i < len(t.items) && err == nil; i++ {
		err = l.append(t.data[t.items[i][0]:t.items[i][1]])
	}
	t.items, t.data = t.items[:0], t.buffer.Reset()
	return err
}

func (l *listBuilder) append(item []byte) (err error) {
	value, kind := valueOf(item)
	if kind == key.Text && l.numeric[l.layout.setIndex(l.set.part)] {
		kind = key.Number
	}
	size := len(value) + len(l.listSep)
	if err := l.growText(size, roomForText(size)); err != nil {
		return err
	}
	l.text, err = l.writer.AppendItem(l.text, l.count, value, kind, l.listSep)
	l.count++
	return err
}

func (l *listBuilder) end() (answer, error) {
	if len(l.ties.items) > 0 {
		if err := l.appendTies(); err != nil {
			return answer{}, err
		}
	}
	if l.count == 0 {
		return answer{}, nil
	}
	list, kind := l.writer.EndList(l.text[l.start:])
	if list == nil { // a list of one empty string
		return answer{}, nil
	}
	l.text = append(l.text[:l.start], list...)
	return answer{start: l.start, end: len(l.text), kind: kind, isText: true}, nil
}
