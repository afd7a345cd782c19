package join

import (
	"errors"
	"fmt"
	"strings"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/op/join/index"
	"github.com/xsort/xsort/internal/sink"
	"github.com/xsort/xsort/internal/source"
)

// A Mode says which rows a join writes.
type Mode uint8

// The modes.
const (
	Inner Mode = iota // each row with each of its matches
	Left              // also the rows that have none
	Full              // also the lookup rows that no row took
	Semi              // the rows that have a match, alone
	Anti              // the rows that have none
)

func (m Mode) String() string { return [...]string{"inner", "left", "full", "semi", "anti"}[m] }

// joins reports whether rows are written with columns of the lookup.
func (m Mode) joins() bool { return m <= Full }

// An Input is one of the two tables.
type Input struct {
	Name    string
	Options source.Options
}

// Options describe a join. The strings are as the user typed them.
type Options struct {
	Rows, Lookup Input
	Output       sink.Options

	On       []string // each LEFT[=RIGHT][,LEFT[=RIGHT]]..., with modifiers
	Between  string   // C=FROM..TO
	AsOf     string   // C=FROM
	HalfOpen bool
	Take     []string // each COLUMN[,COLUMN]...

	Mode          Mode
	First, Strict bool
	Unmatched     sink.Options // for the rows that have no match, unless its Path is empty
	Sorted        bool
	NullsEqual    bool

	indexLimit int64 // lets tests overflow the index under --sorted
}

// A condition is the columns that the options name, before they are looked up.
type condition struct {
	index.Rule
	rowKeys, lookupKeys []key.Spec
	point               key.Spec // C, with the modifiers for it and its bounds
	bounds              []string // FROM, and TO if there is one
	take                []string
	lines               bool // each whole line is a key
	nullsEqual          bool
	sorted              bool // the inputs are merged; without keys they have no order to go by
}

// matchesLines reports whether whole lines are the keys.
func (o *Options) matchesLines() bool {
	isLines := func(in Input) bool { return in.Options.Format == format.Lines || in.Options.Zero }
	return len(o.On) == 0 && o.Between == "" && o.AsOf == "" && isLines(o.Rows) && isLines(o.Lookup)
}

func (o *Options) parse() (condition, error) {
	c := condition{Rule: index.Rule{Keyed: len(o.On) > 0 || o.matchesLines(), HalfOpen: o.HalfOpen, Full: o.Mode == Full}}
	c.sorted, c.lines = o.Sorted && c.Keyed, o.matchesLines()
	c.nullsEqual = o.NullsEqual || c.lines // an empty line is a line
	if err := o.check(); err != nil {
		return c, err
	}
	switch {
	case o.Strict && o.AsOf == "":
		c.Pick = index.PickOnly
	case !o.Mode.joins():
		c.Pick = index.PickAny
	case o.First:
		c.Pick = index.PickFirst
	}
	for _, list := range o.On {
		for _, pair := range key.Split(list, ',') {
			left, right, err := parsePair(pair)
			if err != nil {
				return c, fmt.Errorf("--on: %w", err)
			}
			c.rowKeys = append(c.rowKeys, left)
			c.lookupKeys = append(c.lookupKeys, right)
		}
	}
	for _, list := range o.Take {
		for _, name := range key.Split(list, ',') {
			if name == "" {
				return c, fmt.Errorf("--take %q has an empty name", list)
			}
			c.take = append(c.take, key.Unescape(name))
		}
	}
	return c, c.parseRange(o)
}

func (o *Options) check() error {
	for _, fault := range []struct {
		present bool
		message string
	}{
		{len(o.On) == 0 && o.Between == "" && o.AsOf == "" && !o.matchesLines(),
			"nothing says which rows match; give --on, --between or --asof, or --lines to match whole lines"},
		{o.matchesLines() && (o.Mode.joins() || len(o.Take) > 0), "lines have no columns to add; use --semi or --anti, or match tables with --on"},
		{o.NullsEqual && len(o.On) == 0 && !o.matchesLines(), "--nulls-equal is about the keys of --on, and there are none"},
		{o.Between != "" && o.AsOf != "", "--between and --asof cannot go together; choose one"},
		{o.HalfOpen && o.Between == "", "--half-open is about the ranges of --between, and there is none"},
		{o.First && o.Strict, "--first takes one of several matches, and --strict refuses them; choose one"},
		{len(o.Take) > 0 && !o.Mode.joins(), "--" + o.Mode.String() + " writes no column of LOOKUP; drop --take"},
		{o.Rows.Name == "-" && o.Lookup.Name == "-", "only one of ROWS and LOOKUP can be stdin"},
	} {
		if fault.present {
			return errors.New(fault.message)
		}
	}
	return nil
}

// cutSides cuts LEFT=RIGHT. The equals sign of a modifier stays with it: that of locale=TAG, and that of
// date=FORMAT, where the % of a format tells day:date=%d/%m/%Y from day:date=valid_from.
func cutSides(text string) (left, right string, found bool) {
	left, right, found = key.Cut(text, '=')
	for found {
		next, rest, more := key.Cut(right, '=')
		parts := key.Split(left, ':')
		modifier := parts[len(parts)-1]
		if len(parts) == 1 || modifier != "locale" && (modifier != "date" || !strings.Contains(next, "%")) {
			break
		}
		left, right, found = left+"="+next, rest, more
	}
	return left, right, found
}

// parsePair reads KEY or LEFT=RIGHT. Modifiers on one side hold for both.
func parsePair(text string) (left, right key.Spec, err error) {
	leftText, rightText, found := cutSides(text)
	if left, err = key.ParseSpec(leftText); err != nil || !found {
		return left, left, err
	}
	if right, err = key.ParseSpec(rightText); err != nil {
		return left, right, err
	}
	switch {
	case right.Modifiers() == "":
		right = renamed(left, right.Column)
	case left.Modifiers() == "":
		left = renamed(right, left.Column)
	case !compatible(left, right):
		err = fmt.Errorf("the two sides of %q have different modifiers; give them on one side", text)
	}
	return left, right, err
}

func renamed(spec key.Spec, column string) key.Spec {
	spec.Column = column
	return spec
}

// compatible reports whether two specs make the same keys of the same values, however dates are written.
func compatible(a, b key.Spec) bool {
	a.Column, a.DateFormat = b.Column, b.DateFormat
	return a == b
}

func (c *condition) parseRange(o *Options) (err error) {
	flag, form, text := "--between", "COLUMN=FROM..TO", o.Between
	switch {
	case o.Between != "":
		c.Ranges = index.Between
	case o.AsOf != "":
		c.Ranges = index.AsOf
		flag, form, text = "--asof", "COLUMN=FROM", o.AsOf
	default:
		return nil
	}
	point, bounds, found := cutSides(text)
	if !found && c.Ranges == index.AsOf {
		bounds = key.Split(point, ':')[0]
	}
	c.bounds = []string{bounds}
	if c.Ranges == index.Between {
		from, to, _ := strings.Cut(bounds, "..")
		c.bounds = []string{from, to}
	}
	for i, name := range c.bounds {
		if name == "" {
			return fmt.Errorf("%s %q is not of the form %s", flag, text, form)
		}
		if len(key.Split(name, ':')) > 1 {
			return fmt.Errorf(`%s %q: a modifier goes on the column before the =, and holds for all; write \: for a colon in a name`, flag, text)
		}
		c.bounds[i] = key.Unescape(name)
	}
	if c.point, err = key.ParseSpec(point); err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	if c.point.Desc || c.point.NullsFirst {
		return fmt.Errorf("%s %q: desc and nulls-first mean nothing for a range", flag, text)
	}
	return nil
}

// columns returns the columns that the condition reads from each input: the keys, then the point or its bounds.
func (c *condition) columns() (rows, lookup []string) {
	for i := range c.rowKeys {
		rows = append(rows, c.rowKeys[i].Column)
		lookup = append(lookup, c.lookupKeys[i].Column)
	}
	if c.Ranges != index.NoRanges {
		rows = append(rows, c.point.Column)
		lookup = append(lookup, c.bounds...)
	}
	return rows, lookup
}
