package expr

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/expr/syntax"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/suggest"
)

// as binds an expression where a value of the given type is due.
func (b *Builder) as(t Type, s *syntax.Node) *node { return b.coerce(s, b.value(s), t) }

// coerce converts a value as far as its use may, without a cast.
func (b *Builder) coerce(s *syntax.Node, n *node, to Type) *node {
	switch {
	case n.typ == to, n.typ == nullType, to <= Text, n.typ <= Text && !n.declared:
		return b.convert(s, n, to)
	case n.typ == Text:
		return b.failf(s, "expected %s, but this was declared as text; add ::%s", to, [...]string{Num: "num", Time: "timestamp", Bool: "bool"}[to])
	case n.typ == Num && to == Time:
		return b.failf(s, "expected a date, but this is a number; to_timestamp reads seconds since 1970")
	}
	return b.failf(s, "expected %s, but this is %s", to, n.typ)
}

// convert reads text as another type, or prints a value as text.
func (b *Builder) convert(s *syntax.Node, n *node, to Type) *node {
	converted := node{typ: to, args: []*node{n}, label: n.label, parses: to > Text}
	switch {
	case n.typ == to, n.typ == Untyped && to == Text:
		return n
	case n.typ == nullType:
		return b.null(to)
	case to == Untyped:
		converted.run = forgetType
	case to == Text && n.written != nil:
		return n.written
	case to == Text:
		converted.varies = n.typ == Num // by the file's decimal mark
		converted.run = func(c call) { c.print(c.outTexts(), c.arg(0), c.input.Format) }
	case to == Num:
		converted.run, converted.readsNumbers = parseNumbers, true
	case to == Time:
		iso, _ := key.NewTimeReader("") // only a format can be wrong
		converted.run = timeParser(iso)
	default:
		converted.run = parseTruths
	}
	return b.add(s, "convert", converted)
}

func forgetType(c call) {
	copy(c.outTexts(), c.texts(0))
	fill(c.state.kinds[:c.len()], key.String)
}

var typeNames = []string{"num", "int", "text", "date", "timestamp", "bool"}

func (b *Builder) cast(s *syntax.Node) *node {
	n := b.value(s.Args[0])
	to := func(t Type) *node {
		if n.typ == Text {
			return b.convert(s, n, t)
		}
		return b.coerce(s.Args[0], n, t)
	}
	switch s.Text {
	case "text", "varchar", "string":
		text := b.convert(s, n, Text)
		return b.add(s, "::text", node{typ: Text, declared: true, args: []*node{text}, run: func(c call) { copy(c.outTexts(), c.texts(0)) }})
	case "num", "numeric", "decimal", "double", "float", "int", "integer", "bigint":
		if n.typ == Bool {
			return b.apply(s, "::num", Num, countTruths, n)
		}
		if s.Text == "int" || s.Text == "integer" || s.Text == "bigint" {
			return b.apply(s, "::int", Num, rounder(halfAway), to(Num))
		}
		return to(Num)
	case "timestamp", "timestamptz":
		return b.apply(s, "::timestamp", Time, mapTimes(withClock), to(Time))
	case "date":
		return b.apply(s, "::date", Time, mapTimes(withoutClock), to(Time))
	case "bool", "boolean":
		return to(Bool)
	}
	return b.failf(s, "no type %q; %sthe types are num, int, text, date, timestamp and bool", s.Text, didYouMean(s.Text, typeNames))
}

func didYouMean(name string, names []string) string {
	if nearest := suggest.Nearest(name, names); nearest != "" {
		return fmt.Sprintf("did you mean %s? ", nearest)
	}
	return ""
}

func countTruths(c call) {
	out := c.outNumbers()
	for i, t := range c.truths(0) {
		out[i] = [...]decimal.Number{no: integer(0), yes: integer(1)}[t]
	}
}

// formatOf returns how a value of that kind writes a number. JSON's own have a point, whatever its strings have.
func (e *Evaluator) formatOf(kinds []key.Kind, i int) decimal.Format {
	if kinds != nil && kinds[i] == key.Number {
		return decimal.Format{}
	}
	return e.input.Format
}

// isEmptyNull reports whether a computed text is one that the file could only hold as a null.
func (e *Evaluator) isEmptyNull(text []byte) bool {
	return len(text) == 0 && (text == nil || e.program.options.EmptyIsNull)
}

func parseNumbers(c call) {
	texts, kinds, out := c.texts(0), c.arg(0).kinds, c.outNumbers()
	// The numbers of JSON and those in its strings may differ in their mark, and then only a loop can tell.
	inBulk := c.input.Format == decimal.Format{} || c.input.Format == decimal.Format{Mark: '.'} || !c.program.options.JSON
	for i := 0; i < len(texts); i++ {
		if inBulk {
			good, _ := c.input.Format.ParseAll(texts[i:], out[i:])
			c.parseBigs(i, texts[i:i+good], out[i:i+good])
			if i += good; i == len(texts) {
				break
			}
		}
		var err error
		if out[i], err = c.parseNumber(texts[i], c.formatOf(kinds, i)); err != nil {
			c.fail(i, err)
		}
	}
}

// parseBigs reads again the numbers that were too long to be held in place. The first of them is value number first.
func (c call) parseBigs(first int, texts [][]byte, numbers []decimal.Number) {
	for i := range numbers {
		if numbers[i].State != decimal.Big && numbers[i].Scale <= MaxDigits {
			continue
		}
		var err error
		if numbers[i], err = c.parseNumber(texts[i], c.input.Format); err != nil {
			c.fail(first+i, err)
		}
	}
}

func (e *Evaluator) parseNumber(text []byte, format decimal.Format) (decimal.Number, error) {
	if e.isEmptyNull(text) {
		return decimal.Number{}, nil
	}
	n, err := format.Parse(text)
	switch {
	case err != nil:
		return decimal.Number{}, err
	case n.Scale > MaxDigits, n.State == decimal.Big && len(text) > 2*MaxDigits:
		return decimal.Number{}, errTooManyDigits
	case n.State != decimal.Big:
		return n, nil
	}
	z := &e.temps[0]
	scale, err := format.ParseBig(text, z)
	if err != nil {
		return decimal.Number{}, err
	}
	return e.number(z, int(scale))
}

func timeParser(reader *key.TimeReader) func(call) {
	return func(c call) {
		texts, out := c.texts(0), c.outTimes()
		for i := reader.ReadDates(texts, out); i < len(texts); i += 1 + reader.ReadDates(texts[i+1:], out[i+1:]) {
			out[i] = key.Time{}
			if c.isEmptyNull(texts[i]) {
				continue
			}
			t, err := reader.Read(texts[i])
			if err == nil {
				t, err = inRange(t)
			}
			if err != nil {
				c.fail(i, explainDate(texts[i], err))
				continue
			}
			out[i] = t
		}
	}
}

// explainDate puts the way out that an expression has in the place of a key's.
func explainDate(text []byte, err error) error {
	if strings.Contains(err.Error(), "use date=FORMAT") {
		return fmt.Errorf("%.40q is not an ISO 8601 date; use strptime with its format, --null or --reject", text)
	}
	return err
}

func parseTruths(c call) {
	out := c.outTruths()
	for i, text := range c.texts(0) {
		word := make([]byte, 0, 8)
		if len(text) <= cap(word) && isASCII(text) {
			word = appendASCIIInCase(word, text, 'A')
		}
		switch string(word) {
		case "true", "t", "yes", "y", "1":
			out[i] = yes
		case "false", "f", "no", "n", "0":
			out[i] = no
		default:
			out[i] = unknown
			if !c.isEmptyNull(text) {
				c.fail(i, fmt.Errorf("%.40q is neither true nor false; compare it with something, or use --null or --reject", text))
			}
		}
	}
}

var truthTexts = [...][]byte{no: []byte(strconv.FormatBool(false)), yes: []byte(strconv.FormatBool(true))}

// print writes the first values of a vector as text.
func (e *Evaluator) print(out [][]byte, v *vector, format decimal.Format) {
	switch {
	case v.texts != nil:
		copy(out, v.texts)
	case v.numbers != nil:
		for i, n := range v.numbers[:len(out)] {
			out[i] = e.printNumber(n, format)
		}
	case v.times != nil:
		for i, t := range v.times[:len(out)] {
			out[i] = nil
			if t.Form != key.NoTime {
				out[i] = e.keep(appendISO(e.room(longestISO), t))
			}
		}
	default:
		for i, t := range v.truths[:len(out)] {
			out[i] = truthTexts[t]
		}
	}
}

func (e *Evaluator) printNumber(n decimal.Number, format decimal.Format) []byte {
	const signAndMark = len("-0.")
	switch n.State {
	case decimal.Small:
		return e.keep(format.Append(e.room(decimal.SmallDigits+int(n.Scale)+signAndMark), n.Coef, int(n.Scale)))
	case decimal.Big:
		z := e.coefficient(n, nil)
		digits := z.BitLen()/3 + 1
		return e.keep(format.AppendBig(e.room(digits+int(n.Scale)+signAndMark), z, int(n.Scale)))
	}
	return nil
}
