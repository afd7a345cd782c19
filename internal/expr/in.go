package expr

import (
	"fmt"
	"math/bits"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/expr/syntax"
	"github.com/xsort/xsort/internal/swar"
)

// in looks a value up among the literals of its list, and compares it with the other items in turn.
func (b *Builder) in(s *syntax.Node) *node {
	b.checkCompared(s.Args...)
	value := b.operands(s.Args[0])[0]
	texts, numbers := map[string]bool{}, map[decimal.Number]bool{}
	var tests []*node
	listed := map[Type][][]byte{}
	list := func(t Type, item *syntax.Node) {
		if len(s.Args)-1 <= longestBound {
			listed[t] = append(listed[t], literalText(item))
		}
	}
	for _, item := range s.Args[1:] {
		if n, ok := smallLiteral(item); ok && (value.typ <= Num && !value.declared) {
			numbers[normal(n)] = true
			list(Num, item)
		} else if item.Kind == syntax.String && value.typ <= Text {
			texts[item.Text] = true
			list(Text, item)
			b.program.memory += int64(len(item.Text))
		} else {
			tests = append(tests, b.compare(s, "=", s.Args[0], item))
		}
	}
	const perEntry = 64 // of a map that has just grown
	b.program.memory += perEntry * int64(len(texts)+len(numbers))
	name := fmt.Sprintf("in %p", s) // no two lists are taken for the same
	if len(texts) > 0 {
		bounds := listBound(value.node, Text, listed[Text])
		tests = append(tests, b.add(s, name+" texts", node{typ: Bool, run: amongTexts(texts), args: []*node{value.node}, bounds: bounds}))
	}
	if len(numbers) > 0 {
		number := b.coerce(value.at, value.node, Num)
		bounds := listBound(number, Num, listed[Num])
		tests = append(tests, b.add(s, name+" numbers", node{typ: Bool, run: amongNumbers(numbers), args: []*node{number}, bounds: bounds}))
	}
	if len(tests) == 1 {
		return tests[0]
	}
	return b.apply(s, "any", Bool, func(c call) {
		out := c.outTruths()
		clear(out)
		for k := range c.node.args {
			for i, t := range c.truths(k) {
				out[i] = max(out[i], t)
			}
		}
	}, tests...)
}

// literalText returns a string, or a smallLiteral as a plain decimal.
func literalText(s *syntax.Node) []byte {
	if n, ok := smallLiteral(s); ok {
		return plainDecimal(n)
	}
	return []byte(s.Text)
}

// smallLiteral returns the value of a number that is written out, with its sign.
func smallLiteral(s *syntax.Node) (decimal.Number, bool) {
	if s.Kind == syntax.Call && s.Text == "neg" {
		n, ok := smallLiteral(s.Args[0])
		n.Coef = -n.Coef
		return n, ok
	}
	if s.Kind != syntax.Number {
		return decimal.Number{}, false
	}
	n, err := decimal.Format{}.Parse([]byte(s.Text))
	return n, err == nil && n.State == decimal.Small && n.Scale <= decimal.SmallDigits
}

// A sieve has a bit for a few hashes. It tells most values that are not in a short list from those that are, faster than a map.
type sieve [16]uint64

func (s *sieve) place(hash uint64) (word *uint64, bit uint64) {
	hash *= 0x9e3779b97f4a7c15 // the golden ratio, which spreads the bits upwards
	return &s[hash>>60], 1 << (hash >> 54 & 63)
}

func (s *sieve) add(hash uint64) {
	word, bit := s.place(hash)
	*word |= bit
}

func (s *sieve) mayHave(hash uint64) bool {
	word, bit := s.place(hash)
	return *word&bit != 0
}

func hashFront(text []byte) uint64 { return bits.ReverseBytes64(swar.Load(text)) + uint64(len(text)) }

func amongTexts(set map[string]bool) func(call) {
	var s sieve
	for text := range set {
		s.add(hashFront([]byte(text)))
	}
	return func(c call) {
		out := c.outTruths()
		for i, text := range c.texts(0) {
			out[i] = unknown
			if text != nil {
				out[i] = truthOf(s.mayHave(hashFront(text)) && set[string(text)])
			}
		}
	}
}

func amongNumbers(set map[decimal.Number]bool) func(call) {
	var s sieve
	for n := range set {
		s.add(uint64(n.Coef))
	}
	return func(c call) {
		out := c.outTruths()
		for i, n := range c.numbers(0) {
			switch n.State {
			case decimal.Null:
				out[i] = unknown
			case decimal.Small:
				n = normal(n)
				out[i] = truthOf(s.mayHave(uint64(n.Coef)) && set[n])
			default: // it may be long only for the zeros that end it
				short, err := decimal.Format{}.Parse(c.printPlainly(n))
				out[i] = truthOf(err == nil && short.State == decimal.Small && set[normal(short)])
			}
		}
	}
}

// printPlainly prints a number with a point, and without the zeros that end its decimals.
func (e *Evaluator) printPlainly(n decimal.Number) []byte {
	text := e.printNumber(n, decimal.Format{})
	return decimal.Format{}.TrimZeros(text, 0)
}
