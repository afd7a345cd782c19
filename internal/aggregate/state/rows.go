package state

import (
	"bytes"
	"fmt"
	"sync/atomic"

	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
)

// Rows are a batch of input, column by column, as the layout's Columns list them. A nil value is null.
type Rows struct {
	Values     [][][]byte
	Kinds      [][]key.Kind // nil, or nil for a column, if all are Text
	Numbers    [][]decimal.Number
	NumberText [][][]byte
	Keys       [][][]byte
	Pos        []uint64 // only if the layout is Positional
	Format     decimal.Format

	allText [slab.MaxStep]key.Kind
	parser  parser
	untyped [][]decimal.Number // by class
	step    int
	huge    bool
}

// Step returns how many of the rows a Store may take at a time. It is small where their numbers are long.
func (r *Rows) Step() int { return r.step }

// Huge reports whether a number is so long that only the holder of the turn has the memory to add it.
func (r *Rows) Huge() bool { return r.huge }

func (r *Rows) kind(column, row int) key.Kind {
	if column < len(r.Kinds) && r.Kinds[column] != nil {
		return r.Kinds[column][row]
	}
	return key.Text
}

// kinds returns those of a column, from a row on.
func (r *Rows) kinds(column, from int) []key.Kind {
	if column < len(r.Kinds) && r.Kinds[column] != nil {
		return r.Kinds[column][from:]
	}
	return r.allText[:]
}

func (r *Rows) exact(calc *calculator, column, row int) *exact {
	return calc.parsed(r.Numbers[column][row], r.NumberText[column][row], r.parser.format)
}

// sign says which of allPositive, someZero and someNegative a number is. A null counts as positive.
func (r *Rows) sign(column, row int) uint64 {
	switch n := r.Numbers[column][row]; {
	case n.State == decimal.Small && n.Coef == 0:
		return someZero
	case n.Coef < 0, n.State == decimal.Big && bytes.HasPrefix(decimal.TrimSpace(r.NumberText[column][row]), []byte("-")):
		return someNegative
	}
	return allPositive
}

// ranks returns the numbers that a part orders by, which are Null for text.
func (r *Rows) ranks(p *part) []decimal.Number {
	if p.class == nil {
		return r.Numbers[p.rank]
	}
	return r.untyped[p.rank]
}

// A parser tells numbers from text.
type parser struct {
	format decimal.Format
	text   [1][]byte
	number [1]decimal.Number
}

// rank returns value as a number, which is Null if it is text.
func (p *parser) rank(value []byte, kind key.Kind) decimal.Number {
	if len(value) == 0 || value[0] > '9' && !p.format.Accounting {
		return decimal.Number{}
	}
	format := p.format
	if kind == key.Number {
		format = decimal.Format{}
	}
	// ParseAll builds an error for what is no number, so the usual texts are turned away first.
	const longerThanMostNumbers = 7
	if looksLikeDateOrTime(value, format) || len(value) > longerThanMostNumbers && !format.IsNumber(value) {
		return decimal.Number{}
	}
	p.text[0] = value
	if _, err := format.ParseAll(p.text[:], p.number[:]); err == nil {
		return p.number[0]
	}
	if format.IsNumber(value) {
		return decimal.Number{State: decimal.Big}
	}
	return decimal.Number{}
}

// looksLikeDateOrTime reports whether a value starts like 2024- or 12:30, and so is no number.
func looksLikeDateOrTime(value []byte, format decimal.Format) bool {
	if len(value) <= 4 || format.Accounting {
		return false
	}
	signOfExponent := value[3]|0x20 == 'e' || value[3] <= ' '
	return value[4] == '-' && !signOfExponent || value[2] == ':' && format.Thousands != ':'
}

// rankAll is rank for a list. If the values are likely to be numbers of the parser's format, it parses them
// in bulk, and returns how many at the front are known to be numbers or null.
func (p *parser) rankAll(values [][]byte, kinds []key.Kind, numbers []decimal.Number, likely bool) (known int) {
	if likely {
		known, _ = p.format.ParseAll(values, numbers) // rank tells why it stopped
	}
	for i := known; i < len(values); i++ {
		numbers[i] = p.rank(values[i], kinds[i])
	}
	return known
}

// A class says whether a column with no type holds numbers or text. Its first value decides.
type class struct {
	column int // in Rows.Values
	name   string
	first  atomic.Pointer[example]
}

type example struct {
	text   string
	number bool
}

// holdsNumbers reports whether the column is known to. A nil class is that of a column of type num.
func (c *class) holdsNumbers() bool {
	if c == nil {
		return true
	}
	first := c.first.Load()
	return first != nil && first.number
}

// admit checks a value against the column's first. Only the holder of the turn can know that it has the first.
func (c *class) admit(value []byte, number bool, format decimal.Format, wait func() error) error {
	if c.first.Load() == nil {
		if err := wait(); err != nil {
			return err
		}
		const shown = 64 // more than a message quotes
		c.first.CompareAndSwap(nil, &example{string(value[:min(len(value), shown)]), number})
	}
	first := c.first.Load()
	if first.number == number {
		return nil
	}
	word, other := string(value), first.text
	if number {
		word, other = other, word
	}
	advice := format.Advice([]byte(word))
	if advice == "" {
		advice = "--null for a word that means no value"
	}
	return fmt.Errorf("column %.40q mixes the text %.40q with the number %.40q, so it has no least or greatest value; use %s, "+
		"the modifier :text, or :num with --reject", c.name, word, other, advice)
}

// Check must see each batch of n rows before a Store does. It reports the first row that the operations cannot
// take, or n: one whose number is too long, or where a column with no type mixes numbers with text.
// wait waits for the turn.
func (l *Layout) Check(rows *Rows, n int, wait func() error) (row int, err error) {
	rows.parser.format = rows.Format
	n, err = l.measureDigits(rows, n)
	if rows.untyped == nil {
		rows.untyped = make([][]decimal.Number, len(l.classes))
	}
	for i, c := range l.classes {
		if len(rows.untyped[i]) < n {
			rows.untyped[i] = make([]decimal.Number, n)
		}
		if bad, mixed := c.read(rows, rows.untyped[i][:n], wait); mixed != nil {
			n, err = bad, mixed
		}
	}
	return n, err
}

// read parses the column's values, and reports the first row that is not of its class.
func (c *class) read(rows *Rows, numbers []decimal.Number, wait func() error) (int, error) {
	values, format, first := rows.Values[c.column][:len(numbers)], rows.parser.format, c.first.Load()
	likely := c.holdsNumbers() && (format == decimal.Format{} || len(rows.Kinds) == 0 || rows.Kinds[c.column] == nil)
	row := rows.parser.rankAll(values, rows.kinds(c.column, 0), numbers, likely)
	for ; row < len(values); row++ {
		if number := numbers[row].State != decimal.Null; values[row] != nil && (first == nil || first.number != number) {
			if err := c.admit(values[row], number, format, wait); err != nil {
				return row, err
			}
			first = c.first.Load()
		}
	}
	return row, nil
}
