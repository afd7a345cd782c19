// Package guard finds the columns with no type that would be ordered wrongly: those whose values are
// amounts, dates, times or addresses that do not sort as bytes, and those where a word that stands for
// a missing value would win.
//
// A [Counter] takes the [Census] of some rows. Censuses add up to the same in any order and however the
// rows were divided, so the verdict of [Census.Judge] depends on the input alone.
package guard

import (
	"cmp"
	"slices"
)

// A class is what a value that is not null looks like. Raw files store these numbers.
type class uint8

const (
	number         class = iota
	word                 // anything that is none of the others
	estimate             // a word before a number: about 12, <5, but also Room 12
	placeholder          // N/A, NULL: sorts after the digits
	lowPlaceholder       // -, #N/A: sorts before the digits
	quantity             // a number before a word: 12 kg, but also 12 Monkeys
	monthName            // with no day or year
	amount               // from here on, the values that have an order of their own
	date
	clock
	address
	classes
)

// family returns the same for the classes whose values are compared with each other.
func (c class) family() class { return min(c, amount) }

// A column is text, whatever else it holds, once it has this many words of this many kinds. Then its
// other rows need no look, which keeps the guard free for ordinary text. Remarks among amounts or
// dates, such as "pending", may be many, but are of few kinds.
const (
	textWords = 10_000
	textKinds = 8
)

// A Census sums up the values of one column. The zero value is that of no rows. It can be stored as JSON.
type Census struct {
	Counts [classes]int64
	// Words has the least hashes of the words, in order and at most textKinds. Of a quantity only the unit counts.
	Words []uint32 `json:",omitempty"`
	// RuledOut has a bit for each way of reading the values that some value does not allow.
	RuledOut uint16 `json:",omitempty"`
	// Examples has the values that a message may quote, in input order.
	Examples []Example `json:",omitempty"`
}

// A Place is where a row is in the input.
type Place struct {
	Input  int   `json:",omitempty"`
	Line   int64 `json:",omitempty"` // 0 if it is not known
	Origin int64 `json:",omitempty"` // the byte from which Line counts
}

// An Example is the first value of some sort.
type Example struct {
	Text  []byte
	Place Place
	Class class
	Form  form
}

// A form describes, by hashes, how a value with an order of its own is written. Zero means none.
type form struct {
	// Values that agree in Shape, and in Time if both have one, sort rightly as bytes. With no Shape a value does not.
	Shape, Time uint32
	// Values that agree in Layout are read by the same modifier or option.
	Layout uint32
}

// IsText reports whether no further value can change the verdict, which is that the column is text.
func (c *Census) IsText() bool { return c.words() >= textWords && len(c.Words) == textKinds }

// words counts the values that may be ordinary text.
func (c *Census) words() int64 { return c.Counts[word] + c.Counts[estimate] + c.Counts[quantity] }

// Plus returns the census of the rows of both.
func (c Census) Plus(d Census) Census {
	sum := Census{RuledOut: c.RuledOut | d.RuledOut}
	for class := range sum.Counts {
		sum.Counts[class] = c.Counts[class] + d.Counts[class]
	}
	for _, hash := range slices.Concat(c.Words, d.Words) {
		sum.addWord(hash)
	}
	if sum.IsText() {
		return textCensus
	}
	examples := slices.Concat(c.Examples, d.Examples)
	slices.SortStableFunc(examples, func(a, b Example) int {
		return cmp.Or(cmp.Compare(a.Place.Input, b.Place.Input), cmp.Compare(a.Place.Line, b.Place.Line))
	})
	for _, e := range examples {
		if sum.lacks(e.Class, e.Form) {
			sum.Examples = append(sum.Examples, e)
		}
	}
	return sum
}

// textCensus stands for every census of text. Their counts would depend on when counting stopped.
var textCensus = Census{Counts: [classes]int64{word: textWords}, Words: []uint32{0, 1, 2, 3, 4, 5, 6, 7}}

// At returns the census with all its examples placed in one input, at no line.
func (c Census) At(input int) Census {
	c.Examples = slices.Clone(c.Examples)
	for i := range c.Examples {
		c.Examples[i].Place = Place{Input: input}
	}
	return c
}

// Valid reports whether a census that was stored is fit to be judged.
func (c *Census) Valid() bool {
	return !slices.ContainsFunc(c.Examples, func(e Example) bool { return e.Class >= classes || len(e.Text) > longestSpelling })
}

func (c *Census) addWord(hash uint32) {
	if i, known := slices.BinarySearch(c.Words, hash); !known && i < textKinds {
		c.Words = slices.Insert(c.Words[:min(len(c.Words), textKinds-1)], i, hash)
	}
}

// lacks reports whether a value that follows the examples has to join them: as the first of its
// class, or as the first with the first or second Shape, Time or Layout.
func (c *Census) lacks(class class, f form) bool {
	if class == number {
		return false
	}
	if c.first(class) == nil {
		return true
	}
	if class < quantity {
		return false
	}
	var shapes, times, layouts firstTwo
	for _, e := range c.Examples {
		if e.Class.family() == class.family() {
			shapes.add(e.Form.Shape)
			layouts.add(e.Form.Layout)
			if e.Form.Time != 0 {
				times.add(e.Form.Time)
			}
		}
	}
	return shapes.add(f.Shape) || layouts.add(f.Layout) || f.Time != 0 && times.add(f.Time)
}

// firstTwo finds the first two different hashes of a sequence.
type firstTwo struct {
	n     int
	first uint32
}

// add reports whether hash is one of the two, and new.
func (t *firstTwo) add(hash uint32) bool {
	if t.n == 2 || t.n == 1 && hash == t.first {
		return false
	}
	t.first = hash
	t.n++
	return true
}

// first returns the earliest example of one of the classes, or nil.
func (c *Census) first(of ...class) *Example {
	for i := range c.Examples {
		if slices.Contains(of, c.Examples[i].Class) {
			return &c.Examples[i]
		}
	}
	return nil
}
