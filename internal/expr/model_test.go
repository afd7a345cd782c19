package expr

import (
	"cmp"
	"fmt"
	"math/big"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// This file draws random expressions, each with a naive function that computes it for one row, on math/big and package time.

// A value is nil, a bool, a string, an exact or a moment. A bad row panics with badRow.
type (
	value  = any
	badRow struct{}
	exact  struct {
		*big.Rat
		scale int
	}
	moment struct {
		time.Time
		layout string
	}
)

const zonedLayout = "2006-01-02T15:04:05.999999999Z"

type modelRow struct {
	fields   []string
	computed []value
}

type term struct {
	source string
	eval   func(*modelRow) value
	bare   string // the column's name, which will do where the use gives the type
	parts  []term // of an and
}

func (t term) used() string { return cmp.Or(t.bare, t.source) }

func show(v value) string {
	switch v := v.(type) {
	case nil:
		return "null"
	case exact:
		return v.FloatString(v.scale)
	case moment:
		return v.Format(v.layout)
	}
	return cmp.Or(fmt.Sprint(v), "null")
}

func parseExact(text string) value {
	r, ok := new(big.Rat).SetString(text)
	if !ok {
		panic(badRow{})
	}
	_, decimals, _ := strings.Cut(text, ".")
	return exact{r, len(decimals)}
}

func whole[T int | int64](n T) exact { return exact{big.NewRat(int64(n), 1), 0} }

func parseMoment(text string) value {
	if t, err := time.Parse(time.DateOnly, text); err == nil {
		return moment{t, time.DateOnly}
	}
	t, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		panic(badRow{})
	}
	return moment{t.UTC(), zonedLayout}
}

func floor(r *big.Rat) *big.Rat { return new(big.Rat).SetInt(new(big.Int).Div(r.Num(), r.Denom())) }

func order(a, b value) int {
	switch a := a.(type) {
	case exact:
		return a.Cmp(b.(exact).Rat)
	case moment:
		return a.Compare(b.(moment).Time)
	}
	return strings.Compare(a.(string), b.(string))
}

type generator struct {
	*rand.Rand
	computed []Type // of the columns so far
}

func pick[T any](g *generator, list ...T) T { return list[g.IntN(len(list))] }

// row returns two numbers, a count, a date, a time and two texts.
func (g *generator) row(mayBeBad bool) []string {
	digits := func(n int) string {
		return fmt.Sprintf("%019d%019d", g.Int64(), pick(g, g.Int64(), 0, 5e17, 1e18-1))[38-n:]
	}
	number := func() string {
		fraction := pick(g, "", "", ".5", "."+digits(2), "."+digits(pick(g, 1, 3, 9, 18, 20)))
		return pick(g, "", "", "-") + digits(pick(g, 1, 1, 2, 3, 9, 17, 18, 19, 30)) + fraction
	}
	text := func() (s string) {
		for range 1 + g.IntN(12) {
			s += pick(g, "a", "b", "ab", "Z", " ", ",", "é", "É", "世", "%", "_", "@", "[")
		}
		return s
	}
	at := func() time.Time { return time.Unix(g.Int64N(8e9)-3e9, pick[int64](g, 0, 0, 25e7)) }
	fields := []string{number(), number(), fmt.Sprint(g.IntN(12) - 4), at().UTC().Format(time.DateOnly),
		at().In(time.FixedZone("", 3600*(g.IntN(5)-2))).Format(time.RFC3339Nano), text(), text()}
	for i := range fields {
		if g.IntN(12) == 0 {
			fields[i] = ""
		} else if mayBeBad && g.IntN(60) == 0 {
			fields[i] = "x"
		}
	}
	return fields
}

func column(name, cast string, parse func(string) value) term {
	return term{source: name + cast, bare: name, eval: func(r *modelRow) value {
		if field := r.fields[name[0]-'a']; field != "" {
			return parse(field)
		}
		return nil
	}}
}

func literal(source string, v value) term {
	return term{source: source, eval: func(*modelRow) value { return v }}
}

func (g *generator) count() term {
	n := g.IntN(9) - 3
	return pick(g, column("c", "::num", parseExact), literal(fmt.Sprintf("(%d)", n), whole(n)))
}

func (g *generator) leaf(t Type) term {
	if i := g.IntN(2*len(g.computed) + 1); i < len(g.computed) && g.computed[i] == t {
		source := fmt.Sprint("x", i+1)
		if t == Text {
			source += "::text"
		}
		return term{source: source, eval: func(r *modelRow) value { return r.computed[i] }}
	}
	switch t {
	case Num:
		text := pick(g, "1", "2", "0.5", "7.25", "100", "999999999999999999", "0.000000000000000001", "12345678901234567890")
		return pick(g, column("a", "::num", parseExact), column("b", "::num", parseExact), g.count(), literal(text, parseExact(text)))
	case Time:
		date := column("d", "::date", parseMoment)
		stamp := column("e", "::timestamp", parseMoment)
		return pick(g, date, date, stamp, stamp, literal("date '2024-02-29'", parseMoment("2024-02-29")))
	case Text:
		text := pick(g, "a", "ab", " ", ",", "é")
		return pick(g, column(pick(g, "f", "g"), "::text", func(s string) value { return s }), column("f", "::text", func(s string) value { return s }), literal("'"+text+"'", text))
	}
	return g.comparison(0)
}

// loose applies a function to arguments that are all evaluated. They keep their casts.
func loose(format string, f func(v ...value) value, args ...term) term {
	var sources []any
	for _, arg := range args {
		sources = append(sources, arg.source)
	}
	return term{source: fmt.Sprintf(format, sources...), eval: func(r *modelRow) value {
		var values []value
		for _, arg := range args {
			values = append(values, arg.eval(r))
		}
		return f(values...)
	}}
}

func nullIfAny(f func(v ...value) value) func(v ...value) value {
	return func(v ...value) value {
		if slices.Contains(v, nil) {
			return nil
		}
		return f(v...)
	}
}

// strict is loose for a function that gives its arguments their types, and is null if one of them is.
func strict(format string, f func(v ...value) value, args ...term) term {
	for i := range args {
		args[i].source = args[i].used()
	}
	return loose(format, nullIfAny(f), args...)
}

func (g *generator) term(t Type, depth int) term {
	switch {
	case depth <= 0 || g.IntN(6) == 0:
		return g.leaf(t)
	case g.IntN(5) == 0:
		return g.choice(t, depth-1)
	}
	return [...]func(int) term{Text: g.text, Num: g.number, Time: g.time, Bool: g.truth}[t](depth - 1)
}

func isMissing(v value) bool { return v == nil || v == "" }

func (g *generator) choice(t Type, depth int) term {
	x, y, z := g.term(t, depth), g.term(t, depth), g.term(t, depth)
	switch kind := g.IntN(4); {
	case kind == 0:
		return term{source: fmt.Sprintf("coalesce(%s, %s)", x.source, y.source), eval: func(r *modelRow) value {
			if v := x.eval(r); !isMissing(v) {
				return v
			}
			return y.eval(r)
		}}
	case kind == 1 && t != Bool:
		sign := pick(g, -1, 1)
		return loose([]string{"least", "", "greatest"}[sign+1]+"(%s, %s)", func(v ...value) value {
			if v[0] == nil || v[1] != nil && order(v[1], v[0]) == sign {
				return v[1]
			}
			return v[0]
		}, x, y)
	case kind == 2 && t != Bool:
		return loose("nullif(%s, %s)", func(v ...value) value {
			if !slices.Contains(v, nil) && order(v[0], v[1]) == 0 {
				return nil
			}
			return v[0]
		}, x, y)
	}
	p, q := g.term(Bool, depth), g.term(Bool, depth)
	return term{source: fmt.Sprintf("case when %s then %s when %s then %s else %s end", p.source, x.source, q.source, y.source, z.source), eval: func(r *modelRow) value {
		switch {
		case p.eval(r) == true:
			return x.eval(r)
		case q.eval(r) == true:
			return y.eval(r)
		}
		return z.eval(r)
	}}
}

func arithmetic(operator string) func(v ...value) value {
	return func(v ...value) value {
		a, b, z := v[0].(exact), v[1].(exact), new(big.Rat)
		switch scale := max(a.scale, b.scale); {
		case operator == "+":
			return exact{z.Add(a.Rat, b.Rat), scale}
		case operator == "-":
			return exact{z.Sub(a.Rat, b.Rat), scale}
		case operator == "*":
			return exact{z.Mul(a.Rat, b.Rat), a.scale + b.scale}
		case b.Sign() == 0:
			panic(badRow{})
		case operator == "%%":
			z.Quo(a.Rat, b.Rat)
			z.SetInt(new(big.Int).Quo(z.Num(), z.Denom()))
			return exact{z.Sub(a.Rat, z.Mul(z, b.Rat)), scale}
		}
		f, _ := z.Quo(a.Rat, b.Rat).Float64()
		return parseExact(strconv.FormatFloat(f, 'f', -1, 64))
	}
}

func (g *generator) number(depth int) term {
	x := g.term(Num, depth)
	switch g.IntN(9) {
	case 0:
		decimals := g.IntN(8) - 2
		return strict(fmt.Sprintf("round(%%s, %d)", decimals), func(v ...value) value {
			unit, _ := new(big.Rat).SetString(fmt.Sprint("1e", -decimals))
			z := new(big.Rat).Quo(v[0].(exact).Rat, unit)
			z.SetString(z.FloatString(0)) // which rounds halves away from zero
			return exact{z.Mul(z, unit), max(decimals, 0)}
		}, x)
	case 1:
		return pick(g,
			strict("floor(%s)", func(v ...value) value { return exact{floor(v[0].(exact).Rat), 0} }, x),
			strict("ceil(%s)", func(v ...value) value { z := floor(new(big.Rat).Neg(v[0].(exact).Rat)); return exact{z.Neg(z), 0} }, x),
			strict("abs(%s)", func(v ...value) value { return exact{new(big.Rat).Abs(v[0].(exact).Rat), v[0].(exact).scale} }, x),
			strict("(- %s)", func(v ...value) value { return exact{new(big.Rat).Neg(v[0].(exact).Rat), v[0].(exact).scale} }, x))
	case 2:
		return strict("length(%s)", func(v ...value) value { return whole(len([]rune(v[0].(string)))) }, g.term(Text, depth))
	case 3:
		name := pick(g, "year", "month", "day", "hour", "minute", "isodow", "week", "dayofyear")
		return strict(name+"(%s)", func(v ...value) value {
			t := v[0].(moment)
			_, week := t.ISOWeek()
			return whole(map[string]int{"year": t.Year(), "month": int(t.Month()), "day": t.Day(), "hour": t.Hour(), "minute": t.Minute(),
				"isodow": cmp.Or(int(t.Weekday()), 7), "week": week, "dayofyear": t.YearDay()}[name])
		}, g.term(Time, depth))
	case 4:
		unit := pick(g, "year", "month", "day", "hour")
		count := func(t moment) int64 {
			const fromYear1 = 62135596800
			return map[string]int64{"year": int64(t.Year()), "month": int64(12*t.Year() + int(t.Month())), "day": (t.Unix() + fromYear1) / 86400, "hour": (t.Unix() + fromYear1) / 3600}[unit]
		}
		return strict("date_diff('"+unit+"', %s, %s)", func(v ...value) value { return whole(count(v[1].(moment)) - count(v[0].(moment))) }, g.term(Time, depth), g.term(Time, depth))
	}
	operator := pick(g, "+", "-", "*", "*", "/", "%%")
	return strict("(%s "+operator+" %s)", arithmetic(operator), x, g.term(Num, depth))
}

func asInt(v value) int { return int(v.(exact).Num().Int64()) }

func (g *generator) time(depth int) term {
	x := g.term(Time, depth)
	switch g.IntN(4) {
	case 0:
		return strict("(%s + interval (%s) month)", func(v ...value) value {
			t := v[0].(moment)
			first := t.AddDate(0, asInt(v[1]), 1-t.Day())
			return moment{first.AddDate(0, 0, min(t.Day(), first.AddDate(0, 1, -1).Day())-1), t.layout}
		}, x, g.count())
	case 1:
		return strict("(%s - interval (%s) day)", func(v ...value) value {
			return moment{v[0].(moment).AddDate(0, 0, -asInt(v[1])), v[0].(moment).layout}
		}, x, g.count())
	}
	unit := pick(g, "year", "quarter", "month", "week", "day")
	return strict("date_trunc('"+unit+"', %s)", func(v ...value) value {
		t := v[0].(moment)
		start := map[string][2]int{"year": {1, 1}, "quarter": {(int(t.Month())-1)/3*3 + 1, 1}, "month": {int(t.Month()), 1},
			"week": {int(t.Month()), t.Day() - (int(t.Weekday())+6)%7}, "day": {int(t.Month()), t.Day()}}[unit]
		return moment{time.Date(t.Year(), time.Month(start[0]), start[1], 0, 0, 0, 0, time.UTC), t.layout}
	}, x)
}

func (g *generator) text(depth int) term {
	x, y := g.term(Text, depth), g.term(Text, depth)
	unary := func(format string, f func(string) string) term {
		return strict(format, func(v ...value) value { return f(v[0].(string)) }, x)
	}
	source := pick(g, `[ab]+`, `(a|é)(b?)`, `\b`, `^.`, `(\pL)\s*$`, `b*`)
	re := regexp.MustCompile(source)
	return pick(g,
		unary("lower(%s)", strings.ToLower), unary("upper(%s)", strings.ToUpper),
		unary("trim(%s)", func(s string) string { return strings.Trim(s, " ") }),
		unary("regexp_extract(%s, '"+source+"')", re.FindString),
		unary("regexp_replace(%s, '"+source+`', '<\0>', 'g')`, func(s string) string { return re.ReplaceAllString(s, "<$0>") }),
		strict("(%s || %s)", func(v ...value) value { return v[0].(string) + v[1].(string) }, x, y),
		loose("concat(%s, %s)", func(v ...value) value { return cmp.Or(v[0], "").(string) + cmp.Or(v[1], "").(string) }, x, y),
		strict("replace(%s, 'a', %s)", func(v ...value) value { return strings.ReplaceAll(v[0].(string), "a", v[1].(string)) }, x, y),
		strict("strftime(%s, '%%d %%b %%Y %%H:%%M')", func(v ...value) value { return v[0].(moment).Format("02 Jan 2006 15:04") }, g.term(Time, depth)),
		strict("strftime(%s, '%%F %%y, %%T')", func(v ...value) value { return v[0].(moment).Format("2006-01-02 06, 15:04:05") }, g.term(Time, depth)),
		strict("lpad(%s, 6, '.')", func(v ...value) value {
			runes := []rune(v[0].(string))
			return strings.Repeat(".", max(0, 6-len(runes))) + string(runes[:min(6, len(runes))])
		}, x),
		strict("split_part(%s, 'a', %s)", func(v ...value) value {
			parts, n := strings.Split(v[0].(string), "a"), asInt(v[1])
			if n < 0 {
				n += len(parts) + 1
			}
			if n < 1 || n > len(parts) {
				return ""
			}
			return parts[n-1]
		}, x, g.count()),
		strict("substr(%s, %s, 3)", func(v ...value) (part value) {
			runes, from := []rune(v[0].(string)), asInt(v[1])-1
			if from < -1 {
				from += len(runes) + 1
			}
			within := func(i int) int { return min(max(i, 0), len(runes)) }
			return string(runes[within(from):within(from+3)])
		}, x, g.count()),
	)
}

func (g *generator) comparison(depth int) term {
	t, operator := pick(g, Num, Num, Time, Text), pick(g, "=", "<>", "<", "<=", ">", ">=")
	return loose("(%s "+operator+" %s)", nullIfAny(func(v ...value) value {
		return strings.Contains(operator, []string{"<", "=", ">"}[order(v[0], v[1])+1])
	}), g.term(t, depth), g.term(t, depth))
}

func (g *generator) truth(depth int) term {
	switch g.IntN(9) {
	case 0, 1, 2:
		x, y, decisive := g.term(Bool, depth), g.term(Bool, depth), pick(g, true, false)
		both := term{source: fmt.Sprintf("(%s or %s)", x.source, y.source), eval: func(r *modelRow) value {
			first := x.eval(r)
			if first == decisive {
				return first
			}
			if second := y.eval(r); second != !decisive {
				return second
			}
			return first
		}}
		if !decisive {
			both.source, both.parts = fmt.Sprintf("(%s and %s)", x.source, y.source), []term{x, y}
		}
		return both
	case 3:
		return pick(g,
			strict("(not %s)", func(v ...value) value { return v[0] == false }, g.term(Bool, depth)),
			loose("(%s is null)", func(v ...value) value { return isMissing(v[0]) }, g.term(pick(g, Num, Text, Time), depth)))
	case 4:
		return strict("(%s in (1, -2, 0.50, 7))", func(v ...value) value {
			return slices.Contains([]string{"1", "-2", "1/2", "7"}, v[0].(exact).RatString())
		}, g.term(Num, depth))
	case 5:
		pattern := pick(g, "%a%", "a%", "%b", "_a%", "%a%b%", "%é_", "a", "%_ %a")
		re := regexp.MustCompile("^" + strings.NewReplacer("%", ".*", "_", ".").Replace(pattern) + "$")
		return strict("(%s like '"+strings.ReplaceAll(pattern, "%", "%%")+"')", func(v ...value) value { return re.MatchString(v[0].(string)) }, g.term(Text, depth))
	}
	return g.comparison(depth)
}

// passes stops at the first side of an and that is not true.
func (t term) passes(r *modelRow) bool {
	if t.parts == nil {
		return t.eval(r) == true
	}
	return t.parts[0].passes(r) && t.parts[1].passes(r)
}
