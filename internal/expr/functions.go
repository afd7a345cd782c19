package expr

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"unicode"

	"github.com/zeebo/xxh3"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/expr/syntax"
)

// A function is what a call's name stands for. Operators are functions too.
type function struct {
	least, most int // arguments
	bind        func(*Builder, *syntax.Node) *node
}

const many = math.MaxInt

// plain returns a function whose arguments have fixed types. Those after the first required ones may be left out.
func plain(result Type, run func(call), required int, args ...Type) function {
	return function{required, len(args), func(b *Builder, s *syntax.Node) *node {
		nodes := make([]*node, len(s.Args))
		for i, arg := range s.Args {
			nodes[i] = b.as(args[i], arg)
		}
		return b.apply(s, s.Text, result, run, nodes...)
	}}
}

// functions is built at its first use, so that a job with no expression pays nothing for it.
var functions func() map[string]function

func init() { functions = sync.OnceValue(listFunctions) }

func listFunctions() map[string]function {
	comparison := function{2, 2, (*Builder).comparison}
	all := map[string]function{
		"=": comparison, "<>": comparison, "<": comparison, "<=": comparison, ">": comparison, ">=": comparison,
		"between":          {3, 3, (*Builder).between},
		"in":               {2, many, (*Builder).in},
		"is distinct from": {2, 2, (*Builder).distinct},
		"is null":          {1, 1, (*Builder).isNull},
		"is true":          plain(Bool, mapTruths([3]truth{yes: yes}), 1, Bool),
		"is false":         plain(Bool, mapTruths([3]truth{no: yes}), 1, Bool),
		"not":              plain(Bool, mapTruths([3]truth{no: yes, unknown: unknown}), 1, Bool),
		"and":              {2, many, logic(no)},
		"or":               {2, many, logic(yes)},
		"case":             {3, many, (*Builder).caseOf},
		"if":               {3, 3, (*Builder).caseOf},
		"coalesce":         {1, many, (*Builder).coalesce},
		"ifnull":           {2, 2, (*Builder).coalesce},
		"nullif":           {2, 2, (*Builder).nullIf},
		"least":            {1, many, extreme(-1)},
		"greatest":         {1, many, extreme(1)},

		"+":     {2, 2, sum(1)},
		"-":     {2, 2, sum(-1)},
		"*":     plain(Num, multiply, 2, Num, Num),
		"/":     plain(Num, divide, 2, Num, Num),
		"%":     plain(Num, binaryOp(remainder).run, 2, Num, Num),
		"neg":   plain(Num, mapNumbers((*Evaluator).negate), 1, Num),
		"abs":   plain(Num, mapNumbers((*Evaluator).abs), 1, Num),
		"sign":  plain(Num, mapNumbers((*Evaluator).signOf), 1, Num),
		"round": plain(Num, rounder(halfAway), 1, Num, Num),
		"trunc": plain(Num, rounder(towardsZero), 1, Num, Num),
		"floor": plain(Num, rounder(down), 1, Num),
		"ceil":  plain(Num, rounder(up), 1, Num),

		"||":             plain(Text, concatenate(false), 2, Text, Text),
		"concat":         {1, many, (*Builder).concat},
		"length":         plain(Num, length, 1, Text),
		"lower":          plain(Text, lower, 1, Text),
		"upper":          plain(Text, upper, 1, Text),
		"trim":           plain(Text, trimmer(true, true), 1, Text, Text),
		"ltrim":          plain(Text, trimmer(true, false), 1, Text, Text),
		"rtrim":          plain(Text, trimmer(false, true), 1, Text, Text),
		"substr":         plain(Text, substr, 2, Text, Num, Num),
		"left":           plain(Text, cutter(left), 2, Text, Num),
		"right":          plain(Text, cutter(right), 2, Text, Num),
		"lpad":           plain(Text, padder(true), 3, Text, Num, Text),
		"rpad":           plain(Text, padder(false), 3, Text, Num, Text),
		"replace":        plain(Text, replace, 3, Text, Text, Text),
		"split_part":     plain(Text, splitPart, 3, Text, Text, Num),
		"strpos":         plain(Num, strpos, 2, Text, Text),
		"contains":       plain(Bool, textTest(bytes.Contains), 2, Text, Text),
		"starts_with":    plain(Bool, textTest(bytes.HasPrefix), 2, Text, Text),
		"ends_with":      plain(Bool, textTest(bytes.HasSuffix), 2, Text, Text),
		"like":           {2, 3, (*Builder).like},
		"ilike":          {2, 3, (*Builder).like},
		"regexp_matches": {2, 3, (*Builder).regexpMatches},
		"regexp_extract": {2, 4, (*Builder).regexpExtract},
		"regexp_replace": {3, 4, (*Builder).regexpReplace},

		"date_trunc":   {2, 2, (*Builder).dateTrunc},
		"date_diff":    {3, 3, (*Builder).dateDiff},
		"strftime":     {2, 2, (*Builder).strftime},
		"strptime":     {2, 2, (*Builder).strptime},
		"epoch":        plain(Num, epoch, 1, Time),
		"to_timestamp": plain(Time, toTimestamp, 1, Num),

		"filename": {0, 0, (*Builder).filename},
		"hash":     {1, many, (*Builder).hash},
	}
	for name, part := range dateParts() {
		all[name] = plain(Num, extractor(part), 1, Time)
	}
	for alias, name := range map[string]string{"ceiling": "ceil", "substring": "substr", "len": "length", "datediff": "date_diff"} {
		all[alias] = all[name]
	}
	return all
}

// Functions lists the names that a call may have, in order.
func Functions() []string {
	hasSyntax := []string{"and", "or", "not", "in", "between", "case", "like", "ilike", "neg"}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(functions())), func(name string) bool {
		return slices.Contains(hasSyntax, name) || !unicode.IsLetter(rune(name[0])) || bytes.ContainsRune([]byte(name), ' ')
	})
}

func (b *Builder) call(s *syntax.Node) *node {
	f, known := functions()[s.Text]
	switch given := len(s.Args); {
	case slices.Contains([]string{"sum", "count", "avg", "mean", "min", "max"}, s.Text):
		return b.failf(s, "%s is an aggregate, and an expression sees only one row; compute it with xagg -a, and name its result in --having, as in count or amount_sum", s.Text)
	case !known:
		return b.failf(s, "no function %q; %ssee the manual's page on expressions", s.Text, didYouMean(s.Text, Functions()))
	case given < f.least || given > f.most:
		return b.failf(s, "%s takes %s, and has %d", s.Text, f.describeArguments(), given)
	}
	return f.bind(b, s)
}

func (f function) describeArguments() string {
	switch {
	case f.most == many:
		return fmt.Sprintf("%d or more arguments", f.least)
	case f.most > f.least:
		return fmt.Sprintf("%d to %d arguments", f.least, f.most)
	case f.most == 1:
		return "1 argument"
	}
	return fmt.Sprintf("%d arguments", f.most)
}

func (b *Builder) filename(s *syntax.Node) *node {
	return b.add(s, s.Text, node{typ: Text, varies: true, run: func(c call) { fill(c.outTexts(), c.input.Filename) }})
}

// hash is XXH3 of the text, each argument's with the hash before it as the seed, less the five lowest bits: that makes it a Small number.
// Stored results depend on it, so it never changes. A null counts as an empty text, so that no row is left out of every bucket.
func (b *Builder) hash(s *syntax.Node) *node {
	var args []*node
	for _, o := range b.operands(s.Args...) {
		if o.typ == Num && o.written == nil { // the same whatever the file's decimal mark
			args = append(args, b.apply(s, "plain", Text, func(c call) { c.print(c.outTexts(), c.arg(0), decimal.Format{}) }, o.node))
		} else {
			args = append(args, b.convert(o.at, o.node, Text))
		}
	}
	return b.apply(s, s.Text, Num, func(c call) {
		out := c.outNumbers()
		clear(out)
		for arg := range c.node.args {
			for i, text := range c.texts(arg) {
				out[i] = integer(int64(xxh3.HashSeed(text, uint64(out[i].Coef)) >> 5))
			}
		}
	}, args...)
}
