package expr

import (
	"github.com/xsort/xsort/internal/expr/syntax"
)

// These operations evaluate an argument only for the rows that need it. A node under such a selection is bound in a
// branch of its own: shared with the rest, its vector would be overwritten while they still read it.

// A pending is the values of a call that are not decided yet.
type pending struct {
	call
	places []int32 // among the call's values
	spare  []int32
}

func (c call) allPending() pending {
	if c.state.places[0] == nil {
		size := len(c.every)
		both := make([]int32, 3*size)
		c.state.places = [2][]int32{both[:size], both[size:]}
	}
	places := c.state.places[0][:c.len()]
	copy(places, c.every)
	return pending{c, places, c.state.places[1]}
}

// evalAt evaluates an argument for some of the call's values.
func (p *pending) evalAt(arg int, places []int32) *vector {
	if len(places) == p.len() {
		return p.arg(arg)
	}
	rows := p.spare[:len(places)]
	gather(rows, p.s.rows, places)
	return p.eval(p.node.args[arg], p.selectRows(rows))
}

// retain keeps the places for which the i-th value of the last argument leaves the result open.
func (p *pending) retain(open func(i int) bool) {
	n := 0
	for i, place := range p.places {
		p.places[n] = place
		n += int(truthOf(open(i)) / yes) // with no branch to mispredict
	}
	p.places = p.places[:n]
}

// branches binds each expression in a branch of its own, but for the first, which all rows need.
func (b *Builder) branches(list []*syntax.Node, bind func(*syntax.Node) *node) (operands []operand, ids []int) {
	outer := b.branch
	for i, s := range list {
		if i > 0 {
			b.lastBranch++
			b.branch = b.lastBranch
		}
		operands, ids = append(operands, operand{bind(s), s}), append(ids, b.branch)
	}
	b.branch = outer
	return operands, ids
}

// coerceIn converts a value within the branch that it was bound in.
func (b *Builder) coerceIn(branch int, o operand, t Type) *node {
	outer := b.branch
	b.branch = branch
	n := b.coerce(o.at, o.node, t)
	b.branch = outer
	return n
}

// logic binds and, whose result a no decides, or or, whose result a yes does.
func logic(decisive truth) func(*Builder, *syntax.Node) *node {
	return func(b *Builder, s *syntax.Node) *node {
		operands, _ := b.branches(s.Args, func(s *syntax.Node) *node { return b.as(Bool, s) })
		combined := [3][3]truth{{no, no, no}, {no, unknown, unknown}, {no, unknown, yes}}
		if decisive == yes {
			combined = [3][3]truth{{no, unknown, yes}, {unknown, unknown, yes}, {yes, yes, yes}}
		}
		return b.apply(s, s.Text, Bool, func(c call) {
			out, p := c.outTruths(), c.allPending()
			fill(out, yes-decisive)
			for arg := range c.node.args {
				truths := p.evalAt(arg, p.places).truths
				for i, place := range p.places {
					out[place] = combined[out[place]][truths[i]]
				}
				p.retain(func(i int) bool { return truths[i] != decisive })
			}
		}, nodesOf(operands)...)
	}
}

func nodesOf(operands []operand) []*node {
	nodes := make([]*node, len(operands))
	for i, o := range operands {
		nodes[i] = o.node
	}
	return nodes
}

// choice returns a node that takes each value from one of the results, all of which it converts to one type.
func (b *Builder) choice(s *syntax.Node, operands []operand, branches []int, isResult func(int) bool, run func(call)) *node {
	var results []operand
	for i, o := range operands {
		if isResult(i) {
			results = append(results, o)
		}
	}
	n := node{typ: commonType(results, false), run: run}
	hasColumn := false
	for _, o := range results {
		hasColumn = hasColumn || o.typ == Untyped
		n.declared = n.declared || o.declared
	}
	if n.typ == Text && hasColumn && !n.declared { // as in coalesce(day, '2024-01-01'), whose use still gives it a type
		n.typ = Untyped
	}
	for i, o := range operands {
		t := Bool
		if isResult(i) {
			t = n.typ
		}
		n.args = append(n.args, b.coerceIn(branches[i], o, t))
	}
	return b.add(s, s.Text, n)
}

// caseOf binds conditions and results in turn, and then the result for the other rows.
func (b *Builder) caseOf(s *syntax.Node) *node {
	operands, branches := b.branches(s.Args, b.value)
	last := len(operands) - 1
	return b.choice(s, operands, branches, func(i int) bool { return i%2 == 1 || i == last }, func(c call) {
		p := c.allPending()
		for arg := 0; arg < last && len(p.places) > 0; arg += 2 {
			truths := p.evalAt(arg, p.places).truths
			chosen, n := p.spare[len(c.every):], 0
			for i, place := range p.places {
				chosen[n] = place
				n += int(truths[i] / yes)
			}
			chosen = chosen[:n]
			p.retain(func(i int) bool { return truths[i] != yes })
			c.state.scatter(p.evalAt(arg+1, chosen), chosen)
		}
		c.state.scatter(p.evalAt(last, p.places), p.places)
	})
}

func (b *Builder) coalesce(s *syntax.Node) *node {
	operands, branches := b.branches(s.Args, b.value)
	return b.choice(s, operands, branches, func(int) bool { return true }, func(c call) {
		p := c.allPending()
		for arg := 0; arg < len(c.node.args) && len(p.places) > 0; arg++ {
			values := p.evalAt(arg, p.places)
			c.state.scatter(values, p.places)
			p.retain(func(i int) bool { return c.isMissing(values, i) })
		}
	})
}

// isMissing reports whether the i-th value is null, or a text that the file could only hold as a null.
func (e *Evaluator) isMissing(v *vector, i int) bool {
	if v.texts != nil {
		return e.isEmptyNull(v.texts[i])
	}
	return v.isNull(i)
}

// nullIf keeps the first value as it is, whatever type the comparison reads it as.
func (b *Builder) nullIf(s *syntax.Node) *node {
	value, equal := b.value(s.Args[0]), b.compare(s, "=", s.Args[0], s.Args[1])
	return b.add(s, s.Text, node{typ: value.typ, declared: value.declared, args: []*node{value, equal, b.null(value.typ)}, run: func(c call) {
		c.state.gather(c.arg(0), c.every[:c.len()])
		null := c.arg(2)
		for i, t := range c.truths(1) {
			if t == yes {
				c.state.set(i, null)
			}
		}
	}})
}

func (b *Builder) isNull(s *syntax.Node) *node {
	value := b.value(s.Args[0])
	if value.written != nil {
		value = value.written
	}
	return b.apply(s, s.Text, Bool, func(c call) {
		values, out := c.arg(0), c.outTruths()
		for i := range out {
			out[i] = truthOf(c.isMissing(values, i))
		}
	}, value)
}

// mapTruths returns the operation that turns each truth into the one at its place in table.
func mapTruths(table [3]truth) func(call) {
	return func(c call) {
		out := c.outTruths()
		for i, t := range c.truths(0) {
			out[i] = table[t]
		}
	}
}
