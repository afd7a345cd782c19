package expr

import (
	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
)

// A truth is a value of type Bool. In this order, and is the least of its operands, and or the greatest.
type truth uint8

const (
	no truth = iota
	unknown
	yes
)

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

// A vector holds a node's values in the slice for its type. A null is nil, or the zero value, or unknown.
// The Coef of a Big number is its place among the long numbers: the evaluator's from 0 up, and the program's from -1 down.
type vector struct {
	texts   [][]byte
	kinds   []key.Kind // of Untyped values
	numbers []decimal.Number
	times   []key.Time
	truths  []truth
}

func newVector(t Type, rows int) (v vector) {
	switch t {
	case Untyped:
		v.texts, v.kinds = make([][]byte, rows), make([]key.Kind, rows)
	case Text, nullType:
		v.texts = make([][]byte, rows)
	case Num, interval:
		v.numbers = make([]decimal.Number, rows)
	case Time:
		v.times = make([]key.Time, rows)
	case Bool:
		v.truths = make([]truth, rows)
	}
	return v
}

// gather sets v[i] to from[places[i]].
func (v *vector) gather(from *vector, places []int32) {
	gather(v.texts, from.texts, places)
	gather(v.kinds, from.kinds, places)
	gather(v.numbers, from.numbers, places)
	gather(v.times, from.times, places)
	gather(v.truths, from.truths, places)
}

func gather[T any](to, from []T, places []int32) {
	if to == nil {
		return
	}
	to = to[:len(places)]
	if from == nil {
		clear(to)
		return
	}
	for i, place := range places {
		to[i] = from[place]
	}
}

// gatherRising is gather for rising places, which often are all from the first.
func gatherRising[T any](to, from []T, places []int32) {
	if last := len(places) - 1; int(places[last]) == last {
		copy(to, from[:len(places)])
	} else {
		gather(to, from, places)
	}
}

// scatter sets v[places[i]] to from[i].
func (v *vector) scatter(from *vector, places []int32) {
	scatter(v.texts, from.texts, places)
	scatter(v.kinds, from.kinds, places)
	scatter(v.numbers, from.numbers, places)
	scatter(v.times, from.times, places)
	scatter(v.truths, from.truths, places)
}

func scatter[T any](to, from []T, places []int32) {
	if to == nil {
		return
	}
	from = from[:len(places)]
	for i, place := range places {
		to[place] = from[i]
	}
}

// isNull reports whether the value at i is null.
func (v *vector) isNull(i int) bool {
	switch {
	case v.texts != nil:
		return v.texts[i] == nil
	case v.numbers != nil:
		return v.numbers[i].State == decimal.Null
	case v.times != nil:
		return v.times[i].Form == key.NoTime
	}
	return v.truths[i] == unknown
}

// set copies the value at i from another vector.
func (v *vector) set(i int, from *vector) {
	switch {
	case v.kinds != nil:
		v.texts[i], v.kinds[i] = from.texts[i], from.kinds[i]
	case v.texts != nil:
		v.texts[i] = from.texts[i]
	case v.numbers != nil:
		v.numbers[i] = from.numbers[i]
	case v.times != nil:
		v.times[i] = from.times[i]
	default:
		v.truths[i] = from.truths[i]
	}
}

func fill[T any](list []T, value T) {
	for i := range list {
		list[i] = value
	}
}
