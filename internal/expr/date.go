package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/expr/syntax"
	"github.com/xsort/xsort/internal/key"
)

const daySeconds = 24 * 60 * 60

var errYearRange = errors.New("its year is not between 0 and 9999")

func inRange(t key.Time) (key.Time, error) {
	if t.Seconds < key.FirstSecond || t.Seconds > key.LastSecond {
		return key.Time{}, errYearRange
	}
	return t, nil
}

func floorDiv(a, b int64) int64 {
	if a < 0 {
		a -= b - 1
	}
	return a / b
}

func utc(t key.Time) time.Time { return time.Unix(t.Seconds, int64(t.Nanos)).UTC() }

func dayOf(t key.Time) int64   { return floorDiv(t.Seconds, daySeconds) }
func clockOf(t key.Time) int64 { return t.Seconds - dayOf(t)*daySeconds }

// isoWeekday returns 1 for a Monday. Day 0 was a Thursday.
func isoWeekday(t key.Time) int64 { return (dayOf(t)%7+7+3)%7 + 1 }

func dateOf(day int64) key.Time { return key.Time{Seconds: day * daySeconds, Form: key.DateOnly} }

func withoutClock(t key.Time) key.Time { return dateOf(dayOf(t)) }

// withClock makes a date its midnight.
func withClock(t key.Time) key.Time {
	t.Form = max(t.Form, key.LocalTime)
	return t
}

// A unit is a length of time: some months, or else some seconds.
type unit struct{ months, seconds int64 }

var (
	day       = unit{seconds: daySeconds}
	week      = unit{seconds: 7 * daySeconds}
	unitNames = []string{"year", "quarter", "month", "week", "day", "hour", "minute", "second"}
	units     = [...]unit{{months: 12}, {months: 3}, {months: 1}, week, day, {seconds: 3600}, {seconds: 60}, {seconds: 1}}
)

func (b *Builder) unit(s *syntax.Node, name string) unit {
	i := slices.Index(unitNames, strings.TrimSuffix(strings.ToLower(name), "s"))
	if i < 0 {
		b.failf(s, "no unit %q; %sthe units are %s", name, didYouMean(name, unitNames), strings.Join(unitNames, ", "))
		return day
	}
	return units[i]
}

// count returns the number of the unit that a time lies in. Weeks have none, since they do not start with the count.
func (u unit) count(t key.Time) int64 {
	if u.months == 0 {
		return floorDiv(t.Seconds, u.seconds)
	}
	year, month, _ := t.Date()
	return int64(12*year+month-1) / u.months
}

// truncate returns the start of the unit that a time lies in: a date, for a day or more.
func (u unit) truncate(t key.Time) key.Time {
	switch {
	case u.months > 0:
		year, month, date := t.Date()
		if u.months == 1 {
			return dateOf(dayOf(t) - int64(date-1))
		}
		return dateOf(key.CivilDay(year, month-(month-1)%int(u.months), 1))
	case u == week:
		return dateOf(dayOf(t) - isoWeekday(t) + 1)
	case u == day:
		return withoutClock(t)
	}
	return withClock(key.Time{Seconds: u.count(t) * u.seconds, Form: t.Form})
}

// add moves a time by so many units. A day that the new month lacks becomes its last.
func (u unit) add(t key.Time, n int64) (key.Time, error) {
	if max(n, -n) > key.LastSecond-key.FirstSecond { // and so the products below cannot overflow
		return key.Time{}, errYearRange
	}
	if u.months == 0 {
		t.Seconds += n * u.seconds
		if u.seconds < daySeconds {
			t = withClock(t)
		}
		return inRange(t)
	}
	year, month, date := t.Date()
	months := int64(12*year+month-1) + n*u.months
	if months < 0 || months >= 12*10000 {
		return key.Time{}, errYearRange
	}
	year, month = int(months/12), int(months%12)+1
	t.Seconds = key.CivilDay(year, month, min(date, key.DaysIn(year, month)))*daySeconds + clockOf(t)
	return t, nil
}

// mapTimes applies a function to each time that is not null.
func mapTimes(f func(key.Time) key.Time) func(call) {
	return func(c call) {
		out := c.outTimes()
		for i, t := range c.times(0) {
			var err error
			if t.Form != key.NoTime {
				t, err = inRange(f(t))
			}
			out[i] = t
			if err != nil {
				c.fail(i, err)
			}
		}
	}
}

func (b *Builder) interval(s *syntax.Node) *node {
	u := b.unit(s, s.Text)
	return b.add(s, fmt.Sprint("interval", u), node{
		typ: interval, unit: u, args: []*node{b.as(Num, s.Args[0])}, run: func(c call) { copy(c.outNumbers(), c.numbers(0)) },
	})
}

// sum binds +, or - for a sign of -1. Its operands are numbers, unless one is known to be a date or an interval.
func sum(sign int64) func(*Builder, *syntax.Node) *node {
	return func(b *Builder, s *syntax.Node) *node {
		left, right := operand{b.bind(s.Args[0]), s.Args[0]}, operand{b.bind(s.Args[1]), s.Args[1]}
		if sign > 0 && (left.typ == interval || right.typ == Time) {
			left, right = right, left
		}
		both := []operand{left, right}
		switch {
		case right.typ == interval:
			return b.apply(s, s.Text, Time, mover(right.unit, sign), b.coerce(left.at, b.value(left.at), Time), right.node)
		case left.typ == interval:
			return b.value(left.at)
		case sign < 0 && (right.typ == Time || left.typ == Time && right.typ <= Text):
			return b.apply(s, "days between", Num, daysBetween, b.coerceAll(both, Time)...)
		case left.typ == Time:
			return b.apply(s, s.Text+" days", Time, mover(day, sign), left.node, b.coerce(right.at, right.node, Num))
		}
		return b.apply(s, s.Text, Num, adder(sign), b.coerceAll(both, Num)...)
	}
}

func mover(u unit, sign int64) func(call) {
	return func(c call) {
		times, counts, out := c.times(0), c.numbers(1), c.outTimes()
		for i, t := range times {
			n, ok := c.wholeAt(counts, i)
			out[i] = key.Time{}
			if !ok || t.Form == key.NoTime {
				continue
			}
			var err error
			if out[i], err = u.add(t, sign*n); err != nil {
				c.fail(i, err)
			}
		}
	}
}

var errNotDates = errors.New("only dates with no time can be subtracted; use date_diff with a unit, or epoch")

func daysBetween(c call) {
	later, earlier, out := c.times(0), c.times(1), c.outNumbers()
	for i := range out {
		out[i] = decimal.Number{}
		switch {
		case later[i].Form == key.NoTime || earlier[i].Form == key.NoTime:
		case later[i].Form != key.DateOnly || earlier[i].Form != key.DateOnly:
			c.fail(i, errNotDates)
		default:
			out[i] = integer(dayOf(later[i]) - dayOf(earlier[i]))
		}
	}
}

func (b *Builder) dateTrunc(s *syntax.Node) *node {
	u := b.unit(s.Args[0], b.constantText(s.Args[0], "the unit"))
	return b.apply(s, fmt.Sprint(s.Text, u), Time, mapTimes(func(t key.Time) key.Time {
		start := u.truncate(t)
		start.Form = max(start.Form, t.Form) // a time stays a time
		return start
	}), b.as(Time, s.Args[1]))
}

// dateDiff counts the starts of the unit that lie between two times. Weeks are whole ones of seven days.
func (b *Builder) dateDiff(s *syntax.Node) *node {
	u := b.unit(s.Args[0], b.constantText(s.Args[0], "the unit"))
	return b.apply(s, fmt.Sprint("date_diff", u), Num, func(c call) {
		from, to, out := c.times(0), c.times(1), c.outNumbers()
		for i := range out {
			switch {
			case from[i].Form == key.NoTime || to[i].Form == key.NoTime:
				out[i] = decimal.Number{}
			case u == week:
				out[i] = integer((dayOf(to[i]) - dayOf(from[i])) / 7)
			default:
				out[i] = integer(u.count(to[i]) - u.count(from[i]))
			}
		}
	}, b.as(Time, s.Args[1]), b.as(Time, s.Args[2]))
}

func dateParts() map[string]func(key.Time) int {
	return map[string]func(key.Time) int{
		"year":      func(t key.Time) int { year, _, _ := t.Date(); return year },
		"quarter":   func(t key.Time) int { _, month, _ := t.Date(); return (month + 2) / 3 },
		"month":     func(t key.Time) int { _, month, _ := t.Date(); return month },
		"day":       func(t key.Time) int { _, _, day := t.Date(); return day },
		"hour":      func(t key.Time) int { return int(clockOf(t) / 3600) },
		"minute":    func(t key.Time) int { return int(clockOf(t) / 60 % 60) },
		"second":    func(t key.Time) int { return int(clockOf(t) % 60) },
		"isodow":    func(t key.Time) int { return int(isoWeekday(t)) },
		"dayofweek": func(t key.Time) int { return int(isoWeekday(t) % 7) },
		"dayofyear": func(t key.Time) int { return utc(t).YearDay() },
		"week":      func(t key.Time) int { _, week := utc(t).ISOWeek(); return week },
		"isoyear":   func(t key.Time) int { year, _ := utc(t).ISOWeek(); return year },
	}
}

func extractor(part func(key.Time) int) func(call) {
	return func(c call) {
		out := c.outNumbers()
		for i, t := range c.times(0) {
			out[i] = decimal.Number{}
			if t.Form != key.NoTime {
				out[i] = integer(int64(part(t)))
			}
		}
	}
}

const nanoDigits = 9

// epoch gives the seconds since 1970, with as many decimals as they need.
func epoch(c call) {
	out := c.outNumbers()
	for i, t := range c.times(0) {
		switch {
		case t.Form == key.NoTime:
			out[i] = decimal.Number{}
		case t.Nanos == 0:
			out[i] = integer(t.Seconds)
		default:
			fraction := normal(decimal.Number{Coef: int64(t.Nanos), Scale: nanoDigits, State: decimal.Small})
			whole, part, scale := c.alignBig(integer(t.Seconds), fraction)
			out[i], _ = c.number(whole.Add(whole, part), scale) // it has at most 21 digits
		}
	}
}

func toTimestamp(c call) {
	out := c.outTimes()
	for i, n := range c.numbers(0) {
		out[i] = key.Time{}
		if n.State == decimal.Null {
			continue
		}
		var err error
		if out[i], err = c.timeOf(n); err != nil {
			c.fail(i, fmt.Errorf("%w; divide milliseconds by 1000", err))
		}
	}
}

// timeOf drops the decimals after the ninth.
func (e *Evaluator) timeOf(n decimal.Number) (key.Time, error) {
	seconds, err := e.round(n, 0, down)
	if err != nil || seconds.State != decimal.Small {
		return key.Time{}, errYearRange
	}
	t := key.Time{Seconds: seconds.Coef, Form: key.ZonedTime}
	if n.Scale > 0 {
		x, y, scale := e.alignBig(n, seconds)
		fraction, _ := e.number(x.Sub(x, y), scale) // neither is longer than n
		nanos, _ := e.round(fraction, nanoDigits, down)
		t.Nanos = uint32(nanos.Coef)
	}
	return inRange(t)
}

func (b *Builder) strptime(s *syntax.Node) *node {
	text, format := b.as(Text, s.Args[0]), b.constantText(s.Args[1], "the format")
	reader, err := key.NewTimeReader(format)
	if format == "" {
		err = errors.New("the format is empty")
	}
	if err != nil {
		return b.failf(s.Args[1], "%w", err)
	}
	return b.add(s, "strptime "+format, node{typ: Time, args: []*node{text}, label: text.label, run: timeParser(reader)})
}
