package dfa

import (
	"encoding/binary"
	"math"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// These limits keep a DFA under 200 KiB, and the time to build one to milliseconds.
const (
	maxTransitions = stateMask + 1
	maxLinks       = 16 << 10
	maxSteps       = 1 << 20 // instructions visited
	maxPositions   = 32      // the bits of link.positions
)

// A context is what ^, $ and \b need to know of the character before.
type context uint8

const (
	atStart context = iota
	afterLineEnd
	afterWord
	afterOther
	contexts
)

// example returns a character that leads to the context.
func (c context) example() rune { return [...]rune{-1, '\n', 'a', ' '}[c] }

func contextAfter(r rune) context {
	switch {
	case r == '\n':
		return afterLineEnd
	case syntax.IsWordChar(r):
		return afterWord
	}
	return afterOther
}

// An alphabet has the classes of characters that the expression does not tell apart.
type alphabet struct {
	ascii [utf8.RuneSelf]uint8
	// The characters from bounds[i] up to the next bound have classes[i].
	bounds  []rune
	classes []uint8
	end     uint16 // the class of the end of the text, which is the last
}

func reads(inst *syntax.Inst) bool { return inst.Op >= syntax.InstRune }

func accepts(inst *syntax.Inst, r rune) bool {
	return inst.Op == syntax.InstRuneAny || inst.Op == syntax.InstRuneAnyNotNL && r != '\n' || inst.Op <= syntax.InstRune1 && inst.MatchRune(r)
}

// newAlphabet also returns a character of each class. That is nil if there are too many.
func newAlphabet(program *syntax.Prog) (a alphabet, examples []rune) {
	var readers []*syntax.Inst
	for r := range rune(utf8.RuneSelf + 1) {
		a.bounds = append(a.bounds, r)
	}
	for i := range program.Inst {
		inst := &program.Inst[i]
		isSame := func(other *syntax.Inst) bool { return other.Arg == inst.Arg && slices.Equal(other.Rune, inst.Rune) }
		if reads(inst) && !slices.ContainsFunc(readers, isSame) {
			readers, a.bounds = append(readers, inst), appendBounds(a.bounds, inst.Rune)
		}
	}
	slices.Sort(a.bounds)
	a.bounds = slices.Clone(slices.Compact(a.bounds))
	if len(a.bounds)*len(readers) > maxSteps {
		return a, nil
	}
	known := map[string]uint8{}
	var signature []byte
	for _, r := range a.bounds {
		signature = append(signature[:0], byte(contextAfter(r)))
		for i, inst := range readers {
			if accepts(inst, r) {
				signature = binary.AppendUvarint(signature, uint64(i))
			}
		}
		if _, ok := known[string(signature)]; !ok {
			if len(examples) == math.MaxUint8 {
				return a, nil
			}
			known[string(signature)], examples = uint8(len(examples)), append(examples, r)
		}
		a.classes = append(a.classes, known[string(signature)])
	}
	copy(a.ascii[:], a.classes)
	a.bounds, a.classes, a.end = a.bounds[utf8.RuneSelf:], a.classes[utf8.RuneSelf:], uint16(len(examples))
	return a, append(examples, -1)
}

// appendBounds appends the characters at which an instruction's verdict may change.
func appendBounds(bounds, ranges []rune) []rune {
	if len(ranges) != 1 {
		for i, r := range ranges {
			bounds = append(bounds, r+rune(i%2))
		}
		return bounds
	}
	for r := unicode.SimpleFold(ranges[0]); ; r = unicode.SimpleFold(r) {
		bounds = append(bounds, r, r+1)
		if r == ranges[0] {
			return bounds
		}
	}
}

// A state is the threads that have read the text so far, the preferred one first.
type state struct {
	threads []uint32 // the instruction that each is at
	context context
	starts  bool // a match may still start
}

type builder struct {
	*DFA
	program  *syntax.Prog
	examples []rune
	anchored bool // a match starts only at the start of the text
	asserts  bool // contexts matter

	states    []state
	stateIDs  map[string]uint16
	linkLists map[string]uint16
	id        []byte
	steps     int

	// For the transition at hand.
	visited  []int // the transition in which each instruction was last visited
	char     rune
	holds    syntax.EmptyOp
	target   []uint32
	newLinks []link
	matches  bool
}

// New returns the DFA of an expression, or nil if that would be too large.
func New(tree *syntax.Regexp) *DFA {
	program, err := syntax.Compile(tree.Simplify())
	if err != nil || program.NumCap > maxPositions {
		return nil
	}
	b := builder{DFA: &DFA{}, program: program, stateIDs: map[string]uint16{}, linkLists: map[string]uint16{}}
	if b.alphabet, b.examples = newAlphabet(program); b.examples == nil {
		return nil
	}
	b.anchored = program.StartCond()&syntax.EmptyBeginText != 0
	b.asserts = slices.ContainsFunc(program.Inst, func(inst syntax.Inst) bool { return inst.Op == syntax.InstEmptyWidth })
	b.visited = slices.Repeat([]int{-1}, len(program.Inst))
	for c := range contexts {
		b.starts[c] = b.stateID(state{context: c, starts: true})
	}
	for i := 0; i < len(b.states); i++ {
		for _, char := range b.examples {
			b.addTransition(b.states[i], char)
		}
		if len(b.states)*len(b.examples) > maxTransitions || len(b.links) > maxLinks || b.steps > maxSteps {
			return nil
		}
	}
	b.findLiterals(tree)
	return b.DFA
}

func (b *builder) stateID(s state) uint16 {
	if !b.asserts {
		s.context = afterOther
	}
	b.id = append(b.id[:0], byte(s.context))
	if s.starts {
		b.id[0] += byte(contexts)
	}
	for _, pc := range s.threads {
		b.id = binary.AppendUvarint(b.id, uint64(pc))
	}
	id, known := b.stateIDs[string(b.id)]
	if !known {
		id, s.threads = uint16(len(b.states)*len(b.examples)), slices.Clone(s.threads)
		b.stateIDs[string(b.id)], b.states = id, append(b.states, s)
	}
	return id
}

func (b *builder) addTransition(from state, char rune) {
	b.char, b.holds, b.matches = char, syntax.EmptyOpContext(from.context.example(), char), false
	b.target, b.newLinks = b.target[:0], append(b.newLinks[:0], link{})
	for i, pc := range from.threads {
		b.follow(pc, link{parent: int32(i)})
	}
	if from.starts {
		b.follow(uint32(b.program.Start), link{parent: -1})
	}
	to := state{b.target, contextAfter(char), from.starts && !b.matches && !b.anchored}
	next := uint16(dead)
	if char >= 0 && (len(to.threads) > 0 || to.starts) {
		next = b.stateID(to)
	}
	if b.matches {
		next |= matched
	}
	b.next, b.first = append(b.next, next), append(b.first, b.placeLinks())
}

// follow takes a thread through the instructions that read nothing, in the order of preference. A match cuts off the rest.
func (b *builder) follow(pc uint32, l link) {
	if b.matches || b.visited[pc] == len(b.next) {
		return
	}
	b.visited[pc] = len(b.next)
	b.steps++
	switch inst := &b.program.Inst[pc]; inst.Op {
	case syntax.InstFail:
	case syntax.InstMatch:
		b.matches, b.newLinks[0] = true, l
	case syntax.InstAlt, syntax.InstAltMatch:
		b.follow(inst.Out, l)
		b.follow(inst.Arg, l)
	case syntax.InstCapture:
		b.follow(inst.Out, link{l.positions | 1<<inst.Arg, l.parent})
	case syntax.InstNop:
		b.follow(inst.Out, l)
	case syntax.InstEmptyWidth:
		if syntax.EmptyOp(inst.Arg)&^b.holds == 0 {
			b.follow(inst.Out, l)
		}
	default:
		if b.char >= 0 && accepts(inst, b.char) {
			b.target, b.newLinks = append(b.target, inst.Out), append(b.newLinks, l)
		}
	}
}

// placeLinks returns where the transition's links are. Most transitions have the same as another.
func (b *builder) placeLinks() uint16 {
	b.id = b.id[:0]
	for _, l := range b.newLinks {
		b.id = binary.AppendVarint(binary.AppendUvarint(b.id, uint64(l.positions)), int64(l.parent))
	}
	first, known := b.linkLists[string(b.id)]
	if !known && len(b.links) <= maxLinks {
		first = uint16(len(b.links))
		b.linkLists[string(b.id)], b.links = first, append(b.links, b.newLinks...)
	}
	return first
}

// findLiterals picks texts to search for ahead of the table, which vector instructions do many times faster.
func (b *builder) findLiterals(tree *syntax.Regexp) {
	// A shorter text than this is in most lines anyway.
	const leastRequired = 3
	prefix, _ := b.program.Prefix()
	b.prefix = []byte(prefix)
	if required := longestRequired(tree); len(required) >= leastRequired && len(required) > len(prefix) && !b.anchored {
		b.required = []byte(required)
	}
}

// longestRequired returns a text that every match contains.
func longestRequired(tree *syntax.Regexp) (longest string) {
	switch tree.Op {
	case syntax.OpLiteral:
		if tree.Flags&syntax.FoldCase == 0 && !slices.Contains(tree.Rune, utf8.RuneError) { // which stands for any bad byte
			return string(tree.Rune)
		}
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, sub := range tree.Sub {
			if text := longestRequired(sub); len(text) > len(longest) {
				longest = text
			}
		}
	}
	return longest
}
