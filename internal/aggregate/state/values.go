package state

import (
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
)

// A ValueFinisher is a Finisher that gives each result as a value, for a caller that makes rows of its own.
type ValueFinisher struct {
	*Finisher
	values [][]byte
	kinds  []key.Kind
	ends   []int // of each number in the finisher's row
}

// NewValueFinisher returns a finisher whose numbers and lists suit rows of the style.
func (l *Layout) NewValueFinisher(style Style, room Room) *ValueFinisher {
	f := l.NewFinisher(style, room)
	f.writer, f.bare = text.NewRowWriter(text.Schema{}), true // it puts nothing around a number
	n := len(l.results)
	return &ValueFinisher{Finisher: f, values: make([][]byte, n), kinds: make([]key.Kind, n), ends: make([]int, n)}
}

// Values returns a group's results, with nil for null. They last until Release, or until the store changes.
func (f *ValueFinisher) Values(s *Store, group uint32) (_ [][]byte, _ []key.Kind, err error) {
	numbers := f.row.Reset()
	if f.evaluator != nil {
		if err := f.evaluator.answerAll(s, group); err != nil {
			return nil, nil, err
		}
	}
	for i := range f.layout.results {
		r, isText := &f.layout.results[i], false
		if f.values[i], f.kinds[i], isText = f.textOf(r, s, group); !isText {
			if numbers, err = f.appendResult(numbers, 0, r, s, group); err != nil {
				return nil, nil, err
			}
		}
		f.ends[i] = len(numbers)
	}
	start := 0
	for i, end := range f.ends {
		if end > start {
			f.values[i], f.kinds[i] = numbers[start:end], key.Number
		}
		start = end
	}
	return f.values, f.kinds, nil
}

// textOf returns a result, unless that is a number which has to be computed.
func (f *Finisher) textOf(r *result, s *Store, group uint32) (value []byte, kind key.Kind, isText bool) {
	switch r.form {
	case constant:
		return r.text, key.Text, true
	case picked:
		value, kind = s.extremum(r.parts[0]).result(group)
		_, isAmount := amount(f.format, value, kind)
		return value, kind, !isAmount || !r.extreme
	case answered:
		if a := &f.evaluator.answers[f.layout.setIndex(r.parts[0])][r.answer]; a.isText {
			return f.evaluator.text[a.start:a.end], a.kind, true
		}
	}
	return nil, key.Text, false
}
