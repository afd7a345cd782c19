package guard

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/key"
)

// A Use is what a job does with the order of a column.
type Use uint8

// The uses.
const (
	Sorts      Use = iota // writes or checks all rows in order
	TakesFirst            // keeps only rows at the front
	TakesLast             // keeps only rows at the end
	// TakesLeast keeps the first value that is not null. Such a job itself refuses a column that has both numbers and text.
	TakesLeast
)

// A Refusal says why a column's order would be wrong, and what to do.
type Refusal struct {
	Place   Place // of the value that it quotes
	message string
}

func (r *Refusal) Error() string { return r.message }

func refuse(e *Example, format string, args ...any) *Refusal {
	return &Refusal{e.Place, fmt.Sprintf("%q ", e.Text) + fmt.Sprintf(format, args...)}
}

// Judge returns nil if the column may be ordered as spec says, which has no type.
func (c *Census) Judge(spec key.Spec, use Use, format decimal.Format) *Refusal {
	if c.IsText() {
		return nil
	}
	if r := c.judgeSpellings(spec, use, format); r != nil {
		return r
	}
	if r := c.judgeNumbersWithWords(); r != nil {
		return r
	}
	return c.judgePlaceholders(spec, use)
}

// spelled counts the values, other than numbers, that have an order of their own.
func (c *Census) spelled() int64 {
	return c.Counts[amount] + c.Counts[date] + c.Counts[clock] + c.Counts[address]
}

// Overwhelming reports whether the rows are so many amounts, dates or addresses, and so free of words,
// that a job need not read on to judge the column.
func (c *Census) Overwhelming() bool {
	const enough = 1000 // more than the "few amounts" that sorted text starts with
	return c.words() == 0 && c.spelled() >= enough && c.misfit(amount, date, clock, address) != nil
}

func (c *Census) judgeSpellings(spec key.Spec, use Use, format decimal.Format) *Refusal {
	words, spelled, months := c.words(), c.spelled(), c.Counts[monthName]
	if len(c.Words) == 1 && spelled+months > 1 { // one word, however often, is a placeholder
		words = 1
	}
	const monthsPerWord = 4 // April, May and June are also people
	if e := c.misfit(monthName); e != nil && months >= monthsPerWord*words && months > spelled {
		return refuse(e, "looks like a month but would sort as text; add ':date=%%b'%s, or :text to sort by bytes", c.nullAdvice(spec, use))
	}
	words += months
	e := c.misfit(amount, date, clock, address)
	if e == nil || spelled < words || spelled+c.Counts[number] == words {
		return nil
	}
	problem, remedy := c.explain(e, format)
	if remedy == "" {
		how := [...]string{amount: "as plain numbers", date: "as ISO 8601 dates", clock: "in one way", address: "in one way"}[e.Class]
		return refuse(e, "%s; rewrite the column %s, or add :text to sort by bytes", problem, how)
	}
	return refuse(e, "%s; %s%s, or :text to sort by bytes", problem, remedy, c.nullAdvice(spec, use))
}

// judgeNumbersWithWords refuses quantities in a few units, and numbers with a word among plain ones.
func (c *Census) judgeNumbersWithWords() *Refusal {
	others := c.Counts[word] + c.Counts[monthName] + c.spelled()
	var e *Example
	switch {
	case c.Counts[number] > others+c.Counts[estimate]+c.Counts[quantity]:
		e = c.first(estimate, quantity)
	case len(c.Words) >= textKinds || c.Counts[quantity] <= others+c.Counts[estimate] || c.Counts[quantity] <= int64(len(c.Words)):
	case c.Counts[number] > 0:
		e = c.first(quantity)
	default:
		e = c.misfit(quantity)
	}
	if e == nil {
		return nil
	}
	return refuse(e, "looks like a number but would sort as text; rewrite the column as plain numbers, or add :text to sort by bytes")
}

// misfit returns the first value of those classes that does not sort as bytes, by itself or among the earlier ones.
func (c *Census) misfit(of ...class) *Example {
	var first form
	for i, e := range c.Examples {
		if !slices.Contains(of, e.Class) {
			continue
		}
		if first.Shape == 0 {
			first.Shape = e.Form.Shape
		}
		if first.Time == 0 {
			first.Time = e.Form.Time
		}
		if e.Form.Shape == 0 || e.Form.Shape != first.Shape || e.Form.Time != 0 && e.Form.Time != first.Time {
			return &c.Examples[i]
		}
	}
	return nil
}

// unlike returns a value with an order of its own that e's modifier or option would not read, or nil.
func (c *Census) unlike(e *Example) *Example {
	for i, other := range c.Examples {
		if other.Class >= amount && (other.Class != e.Class || other.Form.Layout != e.Form.Layout) {
			return &c.Examples[i]
		}
	}
	return nil
}

// explain says what is wrong with a value, and how all values like it can be read, if they can.
func (c *Census) explain(e *Example, format decimal.Format) (problem, remedy string) {
	what := [...]string{amount: "a number", date: "a date", clock: "a time", address: "an IP address"}[e.Class]
	problem = "looks like " + what + " but would sort as text"
	other := c.unlike(e)
	switch {
	case other != nil && other.Class != e.Class:
	case e.Class == address:
		remedy = "add :ip"
	case e.Class == amount:
		remedy = c.numberOptions(e, format)
	case other == nil && isISO(e.Text):
		return "differs from earlier times in its zone, its decimals or its T, and would sort wrongly as text", "add :date"
	case isISO(e.Text):
		remedy = c.dateModifiers(other)
	default:
		remedy = c.dateModifiers(e)
	}
	switch {
	case remedy != "":
	case other != nil:
		problem += fmt.Sprintf(", and %q is written in another way", other.Text)
	case e.Class == clock && c.RuledOut == 0 && e.Form.Shape != 0:
		remedy = "add :natural"
	}
	return problem, remedy
}

// dateModifiers names those that read all dates or times, if they are written as e is.
func (c *Census) dateModifiers(e *Example) string {
	var choices []string
	for i, modifier := range readings(e.Text) {
		if c.RuledOut>>i&1 == 0 && c.reads(modifier) {
			choices = append(choices, shellQuote(":"+modifier))
		}
	}
	if len(choices) == 1 && e.Class == date && !strings.ContainsAny(choices[0], "Yy") {
		return addOneOf(choices) + " if all are in one year"
	}
	return addOneOf(choices)
}

func addOneOf(choices []string) string {
	switch len(choices) {
	case 0:
		return ""
	case 1:
		return "add " + choices[0]
	}
	return "add whichever is right of " + strings.Join(choices, " or ")
}

// reads reports whether a modifier reads the examples that have an order of their own.
func (c *Census) reads(modifier string) bool {
	spec, err := key.ParseModifiers(modifier)
	if err != nil {
		return false
	}
	encoder := key.NewEncoder([]key.Spec{spec}, decimal.Format{}, longestSpelling)
	return !slices.ContainsFunc(c.Examples, func(e Example) bool {
		_, err := encoder.AppendValue(nil, 0, e.Text, key.Text)
		return e.Class >= amount && err != nil
	})
}

// numberOptions names the options under which all amounts are numbers, if there are any.
func (c *Census) numberOptions(e *Example, format decimal.Format) string {
	if c.RuledOut != allRuledOut && format.IsNumber(bytes.TrimSpace(e.Text)) {
		return "add :trim"
	}
	if decimal.InfinitySign(e.Text) != 0 {
		return "add :num"
	}
	const plainGroupings = 0b11
	if c.RuledOut&plainGroupings == 0 && c.RuledOut&withoutAccounting != 0 { // no value has a mark
		return "add --accounting"
	}
	var choices []string
	var marks []byte
	for i, grouping := range groupings {
		if c.RuledOut>>i&1 != 0 || slices.Contains(marks, grouping.Mark) {
			continue
		}
		sameMark := slices.Index(groupings[:], decimal.Format{Mark: format.DecimalMark(), Thousands: grouping.Thousands})
		if sameMark >= 0 && sameMark != i && c.RuledOut>>sameMark&1 == 0 { // no value has decimals, so the mark may stay
			continue
		}
		marks = append(marks, grouping.Mark)
		grouping.Accounting = c.RuledOut&withoutAccounting != 0
		choices = append(choices, format.OptionsFor(grouping))
	}
	return addOneOf(choices)
}

// judgePlaceholders refuses a word that would come before the numbers or dates that it stands among.
func (c *Census) judgePlaceholders(spec key.Spec, use Use) *Refusal {
	ranked, words := c.Counts[number]+c.spelled(), c.words()
	var winners []class
	switch greatestWins := spec.Desc != (use == TakesLast); {
	case greatestWins && c.spelled() == 0:
		winners = []class{placeholder, lowPlaceholder}
	case greatestWins:
		winners = []class{placeholder}
	case use != Sorts && c.Counts[number] == 0:
		winners = []class{lowPlaceholder}
	}
	// One or two different words among many numbers are placeholders too. Where all rows are written
	// such a word is in plain sight, so it takes more numbers to doubt that the order is meant.
	const strayKinds, rankedPerStray = 2, 10
	if slices.Contains(winners, placeholder) && len(c.Words) <= strayKinds && (use != Sorts || ranked >= rankedPerStray*words) {
		winners = append(winners, word, estimate, quantity)
	}
	e := c.first(winners...)
	if e == nil || ranked <= words+c.Counts[monthName] {
		return nil
	}
	among, rank := "numbers", "above"
	if c.spelled() > 0 {
		among = "other values"
	}
	if spec.Desc == (use == TakesLast) {
		rank = "below"
	}
	return refuse(e, "looks like a missing value but would rank %s the %s; add %s, or :text to sort by bytes", rank, among, nullOption(e, spec, use))
}

// nullAdvice names the option for a placeholder that a type would refuse, if there is one.
func (c *Census) nullAdvice(spec key.Spec, use Use) string {
	if e := c.first(placeholder, lowPlaceholder); e != nil {
		return ", with " + nullOption(e, spec, use)
	}
	return ""
}

func nullOption(e *Example, spec key.Spec, use Use) string {
	option := "--null " + shellQuote(string(e.Text))
	if use == TakesLast && !spec.NullsFirst {
		option += " and :nulls-first"
	}
	return option
}

// shellQuote returns text as one word of a shell's command line.
func shellQuote(text string) string {
	return "'" + strings.ReplaceAll(escape.String(text), "'", `'\''`) + "'"
}
