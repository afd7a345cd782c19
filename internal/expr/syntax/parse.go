package syntax

import (
	"fmt"
	"slices"
	"strings"
)

// How tightly the operators bind, as in PostgreSQL and DuckDB.
const (
	orLevel = iota + 1
	andLevel
	notLevel
	isLevel
	comparisonLevel
	predicateLevel // between, in, like
	concatLevel
	sumLevel
	productLevel
	signLevel
	castLevel
)

func levelOf(operator string) int {
	switch operator {
	case "or":
		return orLevel
	case "and":
		return andLevel
	case "is":
		return isLevel
	case "=", "==", "<>", "!=", "<", "<=", ">", ">=":
		return comparisonLevel
	case "not", "between", "in", "like", "ilike":
		return predicateLevel
	case "||":
		return concatLevel
	case "+", "-":
		return sumLevel
	case "*", "/", "%":
		return productLevel
	case "::":
		return castLevel
	}
	return 0
}

// reserved are the words that cannot name a column without quotes. Others, such as date, end and from, can.
var reserved = []string{"and", "or", "not", "is", "in", "between", "like", "ilike", "when", "then", "else"}

// A parser stops at its first mistake: from there on it sees only the end of the source.
type parser struct {
	lexer   lexer
	token   token
	lastEnd int // of the token before
	nesting int
	nodes   int
	err     error
}

// Parse parses one expression. Its error is an *Error.
func Parse(source string) (*Expr, error) {
	p := &parser{lexer: lexer{source: source}}
	p.advance()
	root := p.expression(orLevel)
	if p.token.kind != endToken {
		p.failf("expected an operator; put a name with spaces in double quotes")
	}
	if p.err != nil {
		return nil, p.err
	}
	return &Expr{source, root, p.nodes}, nil
}

func (p *parser) advance() token {
	current := p.token
	p.lastEnd = current.end
	if p.err == nil {
		p.token, p.err = p.lexer.next()
	}
	return current
}

func (p *parser) failf(format string, args ...any) {
	if p.err == nil {
		p.err = &Error{p.lexer.source, p.token.start, fmt.Errorf(format, args...)}
	}
	p.token = token{}
}

// peek returns the next token if it may be a keyword or an operator, in lower case.
func (p *parser) peek() string {
	if p.token.kind != wordToken && p.token.kind != symbolToken {
		return ""
	}
	return strings.ToLower(p.token.text)
}

func (p *parser) accept(text string) bool {
	found := p.peek() == text
	if found {
		p.advance()
	}
	return found
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.failf("expected %q", text)
	}
}

// node returns a node that reaches from start to the last token read.
func (p *parser) node(kind Kind, text string, start int, args ...*Node) *Node {
	n := &Node{Kind: kind, Text: text, Args: args, Start: start, End: max(start, p.lastEnd)}
	for _, arg := range args {
		n.depth = max(n.depth, arg.depth+1)
	}
	if n.depth > MaxDepth {
		p.failTooDeep()
	}
	p.nodes++
	if p.nodes > MaxSize {
		p.failf("%w", ErrTooLarge)
	}
	return n
}

func (p *parser) failTooDeep() {
	p.failf("the expression nests more than %d deep; compute a part of it with --let", MaxDepth)
}

// expression parses an operand, and the operators after it that bind at least as tightly as level.
func (p *parser) expression(level int) *Node {
	p.nesting++
	defer func() { p.nesting-- }()
	if p.nesting > MaxDepth {
		p.failTooDeep()
		return &Node{}
	}
	start := p.token.start
	left := p.operand()
	for levelOf(p.peek()) >= level {
		left = p.operation(start, left)
	}
	return left
}

func (p *parser) operation(start int, left *Node) *Node {
	operator := p.peek()
	level := levelOf(operator)
	if level == predicateLevel {
		return p.predicate(start, left)
	}
	p.advance()
	switch level {
	case castLevel:
		name := p.word("a type")
		return p.node(Cast, name, start, left)
	case isLevel:
		return p.test(start, left)
	}
	args := []*Node{left, p.expression(level + 1)}
	for level <= andLevel && p.accept(operator) {
		args = append(args, p.expression(level+1))
	}
	if level == comparisonLevel && levelOf(p.peek()) == comparisonLevel {
		p.failf("comparisons do not chain; use between, or and")
	}
	switch operator {
	case "==":
		operator = "="
	case "!=":
		operator = "<>"
	}
	return p.node(Call, operator, start, args...)
}

func (p *parser) word(what string) string {
	if p.token.kind != wordToken {
		p.failf("expected %s", what)
	}
	return strings.ToLower(p.advance().text)
}

func (p *parser) negatedIf(negated bool, n *Node) *Node {
	if negated {
		return p.node(Call, "not", n.Start, n)
	}
	return n
}

// test parses what follows "is".
func (p *parser) test(start int, left *Node) *Node {
	negated := p.accept("not")
	switch word := p.peek(); word {
	case "null", "true", "false":
		p.advance()
		return p.negatedIf(negated, p.node(Call, "is "+word, start, left))
	case "distinct":
		p.advance()
		p.expect("from")
		right := p.expression(isLevel + 1)
		return p.negatedIf(negated, p.node(Call, "is distinct from", start, left, right))
	}
	p.failf("expected null, true, false or distinct from; compare values with =")
	return left
}

func (p *parser) predicate(start int, left *Node) *Node {
	negated := p.accept("not")
	operator, args := p.peek(), []*Node{left}
	switch {
	case p.accept("in"):
		p.expect("(")
		args = append(args, p.list()...)
	case p.accept("between"):
		args = append(args, p.expression(concatLevel))
		p.expect("and")
		args = append(args, p.expression(concatLevel))
	case p.accept("like"), p.accept("ilike"):
		args = append(args, p.expression(concatLevel))
		if p.accept("escape") {
			args = append(args, p.expression(concatLevel))
		}
	default:
		p.failf("expected in, between, like or ilike after not")
	}
	return p.negatedIf(negated, p.node(Call, operator, start, args...))
}

// list parses expressions with commas between them, and the parenthesis that ends them.
func (p *parser) list() (items []*Node) {
	for more := true; more; more = p.accept(",") {
		items = append(items, p.expression(orLevel))
	}
	p.expect(")")
	return items
}

func (p *parser) operand() *Node {
	start := p.token.start
	switch {
	case p.accept("not"):
		return p.node(Call, "not", start, p.expression(notLevel))
	case p.accept("-"):
		return p.node(Call, "neg", start, p.expression(signLevel))
	case p.accept("+"):
		return p.node(Cast, "num", start, p.expression(signLevel))
	case p.accept("("):
		inner := p.expression(orLevel)
		p.expect(")")
		return inner
	case slices.Contains(reserved, p.peek()):
		p.failf("expected a value; put a column of this name in double quotes")
	case p.token.kind == symbolToken, p.token.kind == endToken:
		p.failf("expected a value")
	}
	t := p.advance()
	if t.kind == wordToken {
		return p.wordOperand(t)
	}
	return p.node([...]Kind{nameToken: Column, positionToken: Position, numberToken: Number, stringToken: String}[t.kind], t.text, start)
}

// wordOperand parses what starts with a word, which is a column unless the next token shows otherwise.
func (p *parser) wordOperand(t token) *Node {
	word, next := strings.ToLower(t.text), p.token.kind
	switch {
	case word == "null":
		return p.node(Null, word, t.start)
	case word == "true", word == "false":
		return p.node(Bool, word, t.start)
	case word == "case":
		return p.caseOf(t.start)
	case (word == "date" || word == "timestamp") && next == stringToken:
		return p.node(Cast, word, t.start, p.operand())
	case word == "interval" && (next == stringToken || next == numberToken || p.peek() == "("):
		return p.interval(t.start)
	case p.accept("("):
		return p.call(word, t.start)
	}
	return p.node(Column, t.text, t.start)
}

func (p *parser) call(function string, start int) *Node {
	switch {
	case function == "cast":
		value := p.expression(orLevel)
		p.expect("as")
		name := p.word("a type")
		p.expect(")")
		return p.node(Cast, name, start, value)
	case function == "extract":
		part := p.word("a part of a date")
		p.expect("from")
		return p.node(Call, part, start, p.list()...)
	case function == "count" && p.accept("*"): // so that the error is the one for any aggregate
		p.expect(")")
		return p.node(Call, function, start)
	case p.accept(")"):
		return p.node(Call, function, start)
	}
	return p.node(Call, function, start, p.list()...)
}

// interval parses 90 day, (n) day, '90' day or '90 days'.
func (p *parser) interval(start int) *Node {
	count := p.operand()
	if count.Kind == String {
		fields := strings.Fields(count.Text)
		if len(fields) != 1 && len(fields) != 2 {
			p.token.start = count.Start
			p.failf("an interval is one count and one unit, as in interval 90 day; add several in turn")
			return count
		}
		count.Kind, count.Text = Number, fields[0]
		if len(fields) == 2 {
			return p.node(Interval, strings.ToLower(fields[1]), start, count)
		}
	}
	unit := p.word("a unit such as day")
	return p.node(Interval, unit, start, count)
}

func (p *parser) caseOf(start int) *Node {
	var subject *Node
	if p.peek() != "when" {
		subject = p.expression(orLevel)
	}
	var args []*Node
	p.expect("when")
	for more := true; more; more = p.accept("when") {
		condition := p.expression(orLevel)
		if subject != nil {
			condition = p.node(Call, "=", condition.Start, subject, condition)
		}
		p.expect("then")
		args = append(args, condition, p.expression(orLevel))
	}
	otherwise := p.node(Null, "null", start)
	if p.accept("else") {
		otherwise = p.expression(orLevel)
	}
	p.expect("end")
	return p.node(Call, "case", start, append(args, otherwise)...)
}
