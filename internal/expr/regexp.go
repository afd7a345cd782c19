package expr

import (
	"fmt"
	"iter"
	"regexp"
	regexpsyntax "regexp/syntax"
	"strings"
	"unicode/utf8"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/expr/dfa"
	"github.com/xsort/xsort/internal/expr/syntax"
)

const (
	// maxInstructions bounds what repeats such as a{1000} may make of all patterns together.
	maxInstructions = 8 * MaxPattern
	// instructionSize is the heap of one, with its share of the matcher's queues. A large class of characters counts as several.
	instructionSize = 256
	// maxTables is the memory past which further patterns get no table.
	maxTables = 1 << 20
	// maxGroups bounds the positions that each thread of the matcher carries.
	maxGroups = 32
	// MaxPatterns bounds the different regular expressions of a program, each of which has a table.
	MaxPatterns = 100
	// backtrackerMemory is the bitmap that package regexp keeps for each goroutine.
	backtrackerMemory = 32 << 10
	// trailSize is the length from which package regexp finds the groups in a text, since the table needs a trail as long.
	trailSize = 8 << 10
)

// A pattern is a regular expression with its options.
type pattern struct {
	*regexp.Regexp
	table  *dfa.DFA // nil if it would be too large
	name   string   // tells it from all others
	global bool
}

// pattern compiles a call's second argument, with the options in the one at the given place if there is one.
func (b *Builder) pattern(s *syntax.Node, optionsAt int) (p pattern, ok bool) {
	source, options, flags := b.constantText(s.Args[1], "a regular expression"), "", ""
	if optionsAt < len(s.Args) {
		options = b.constantText(s.Args[optionsAt], "the options")
	}
	if len(source) > MaxPattern {
		b.failf(s.Args[1], "%w", errLongPattern)
	}
	for _, option := range options {
		switch {
		case option == 'i', option == 's':
			flags += "(?" + string(option) + ")"
		case option == 'c':
			flags += "(?-i)"
		case option == 'l':
			source = regexp.QuoteMeta(source)
		case option == 'g' && s.Text == "regexp_replace":
			p.global = true
		default:
			b.failf(s.Args[optionsAt], "no option %q; they are i, c, s, l and, for regexp_replace, g", option)
		}
	}
	if b.err != nil {
		return p, false
	}
	p.name = fmt.Sprintf("%s %q %q", s.Text, options, source)
	if err := b.compile(&p, flags+source); err != nil {
		b.failf(s.Args[1], "%w", err)
	}
	return p, b.err == nil
}

func (b *Builder) compile(p *pattern, source string) error {
	if known, ok := b.patterns[source]; ok {
		p.Regexp, p.table = known.Regexp, known.table
		return nil
	}
	tree, err := regexpsyntax.Parse(source, regexpsyntax.Perl)
	if err != nil {
		return err
	}
	size := instructions(tree)
	b.instructions += size + rangesSize(tree)/instructionSize
	if b.instructions > maxInstructions || tree.MaxCap() > maxGroups {
		return fmt.Errorf("a regular expression may have %d groups, and all together %d steps once their repeats are written out", maxGroups, maxInstructions)
	}
	if len(b.patterns) == MaxPatterns {
		return fmt.Errorf("the expressions may have %d regular expressions; join some with |", MaxPatterns)
	}
	if len(b.patterns) == 0 {
		b.program.perUser += backtrackerMemory + 2*trailSize
	}
	// The matcher has two queues, each with a thread and its positions for every instruction.
	const perPosition = 2 * 2 * 8
	b.program.memory += int64(size*instructionSize + rangesSize(tree))
	b.program.perUser += int64(size * (instructionSize + perPosition*tree.MaxCap()))
	if b.tables < maxTables {
		p.table = dfa.New(tree)
	}
	if p.table != nil {
		b.tables += p.table.Memory()
		b.program.memory += int64(p.table.Memory())
	}
	p.Regexp, err = regexp.Compile(source)
	b.patterns[source] = *p
	return err
}

// rangesSize returns the heap of an expression's classes of characters, of which \pL alone has 600 ranges.
func rangesSize(tree *regexpsyntax.Regexp) int {
	size := 4 * cap(tree.Rune)
	for _, sub := range tree.Sub {
		size += rangesSize(sub)
	}
	return size
}

// instructions estimates the size of a compiled expression, without compiling it.
func instructions(tree *regexpsyntax.Regexp) int {
	size := 1
	if tree.Op == regexpsyntax.OpLiteral {
		size = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		size += instructions(sub)
	}
	if tree.Op == regexpsyntax.OpRepeat {
		size *= max(tree.Min, tree.Max, 1) // the parser refuses nested repeats of more than 1,000 in all
	}
	return size
}

func (b *Builder) regexpMatches(s *syntax.Node) *node {
	text := b.as(Text, s.Args[0])
	p, _ := b.pattern(s, 2)
	return b.apply(s, p.name, Bool, func(c call) {
		out := c.outTruths()
		for i, text := range c.texts(0) {
			switch {
			case text == nil:
				out[i] = unknown
			case p.table != nil:
				out[i] = truthOf(p.table.Match(text))
			default:
				out[i] = truthOf(p.Match(text))
			}
		}
	}, text)
}

// regexpExtract gives an empty text where there is no match.
func (b *Builder) regexpExtract(s *syntax.Node) *node {
	text, group := b.as(Text, s.Args[0]), 0
	p, ok := b.pattern(s, 3)
	if ok && len(s.Args) > 2 {
		n, isLiteral := smallLiteral(s.Args[2])
		if !isLiteral || n != (decimal.Number{Coef: n.Coef, State: decimal.Small}) || n.Coef < 0 || n.Coef > int64(p.NumSubexp()) {
			return b.failf(s.Args[2], "the group must be a number from 0 to %d, the groups of the pattern", p.NumSubexp())
		}
		group = int(n.Coef)
	}
	return b.apply(s, fmt.Sprint(p.name, group), Text, func(c call) {
		out := c.outTexts()
		for i, text := range c.texts(0) {
			out[i] = nil
			if text == nil {
				continue
			}
			out[i] = empty
			for at := range c.matches(p, text, false) {
				if at[2*group] >= 0 {
					out[i] = text[at[2*group]:at[2*group+1]]
				}
			}
		}
	}, text)
}

// matches yields the places of the groups of the first match, or of all, as regexp.FindAllSubmatchIndex lists them.
func (e *Evaluator) matches(p pattern, text []byte, all bool) iter.Seq[[]int] {
	return func(yield func([]int) bool) { e.eachMatch(p, text, all, yield) }
}

func (e *Evaluator) eachMatch(p pattern, text []byte, all bool, yield func([]int) bool) {
	if p.table == nil || len(text) >= trailSize {
		for _, at := range e.listMatches(p, text, all) {
			if !yield(at) {
				return
			}
		}
		return
	}
	if e.trail == nil {
		e.trail = make([]uint16, trailSize)
	}
	at := e.groups[:2*p.NumSubexp()+2]
	for from, lastEnd := 0, -1; from <= len(text) && p.table.Find(text, from, e.trail, at); lastEnd = at[1] {
		// An empty match right after another is none.
		if at[1] != lastEnd && (!yield(at) || !all) {
			return
		}
		from = at[1]
		if at[0] == at[1] {
			_, size := utf8.DecodeRune(text[from:])
			from += max(size, 1)
		}
	}
}

// listMatches has package regexp find the matches. Their list is on the heap, and must fit what is left of the scratch.
func (e *Evaluator) listMatches(p pattern, text []byte, all bool) [][]int {
	most, perMatch := 1, 2*24+16*(p.NumSubexp()+1)
	if all {
		most = (cap(e.scratch)-e.used())/perMatch + 1
	}
	matches := p.FindAllSubmatchIndex(text, most)
	e.room(len(matches) * perMatch)
	return matches
}

// A templatePiece is some text of a replacement, and then a group of the match unless that is -1.
type templatePiece struct {
	text  string
	group int
}

// parseTemplate reads a replacement, in which \1 is a group and \\ a backslash.
func parseTemplate(replacement string, groups int) (pieces []templatePiece, err error) {
	for {
		text, rest, found := strings.Cut(replacement, `\`)
		switch {
		case !found:
			return append(pieces, templatePiece{text, -1}), nil
		case strings.HasPrefix(rest, `\`):
			pieces = append(pieces, templatePiece{text + `\`, -1})
		case rest != "" && decimal.IsDigit(rest[0]) && int(rest[0]-'0') <= groups:
			pieces = append(pieces, templatePiece{text, int(rest[0] - '0')})
		default:
			return nil, fmt.Errorf(`a backslash takes a group from 0 to %d, or another backslash`, min(groups, 9))
		}
		replacement = rest[1:]
	}
}

func (b *Builder) regexpReplace(s *syntax.Node) *node {
	text, replacement := b.as(Text, s.Args[0]), b.constantText(s.Args[2], "the replacement")
	p, ok := b.pattern(s, 3)
	if !ok {
		return text
	}
	template, err := parseTemplate(replacement, p.NumSubexp())
	if err != nil {
		return b.failf(s.Args[2], "%w", err)
	}
	return b.apply(s, p.name+replacement, Text, func(c call) {
		out := c.outTexts()
		for i, text := range c.texts(0) {
			out[i] = nil
			if text != nil {
				out[i] = c.replaceMatches(text, p, template)
			}
		}
	}, text)
}

func (e *Evaluator) replaceMatches(text []byte, p pattern, template []templatePiece) []byte {
	result, end, found := e.room(0), 0, false
	for at := range e.matches(p, text, p.global) {
		result = append(e.extend(result, at[0]-end), text[end:at[0]]...)
		for _, piece := range template {
			result = append(e.extend(result, len(piece.text)), piece.text...)
			if g := piece.group; g >= 0 && at[2*g] >= 0 {
				group := text[at[2*g]:at[2*g+1]]
				result = append(e.extend(result, len(group)), group...)
			}
		}
		end, found = at[1], true
	}
	if !found {
		return text
	}
	return e.keep(append(e.extend(result, len(text)-end), text[end:]...))
}
