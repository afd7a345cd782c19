// Package syntax parses SQL expressions into trees. It knows no types, columns or functions.
package syntax

import (
	"fmt"
	"iter"
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/xsort/xsort/internal/escape"
)

// MaxDepth is how deeply an expression may nest. A chain such as a + b + c nests once for each operator, but for and and or.
const MaxDepth = 256

// MaxSize bounds the values and operators of a job's expressions, whose trees are built before its memory is planned.
const MaxSize = 20_000

// ErrTooLarge is the error for more than that.
var ErrTooLarge = fmt.Errorf("the expressions have more than %d values and operators; put a long list in a file, for xjoin --semi", MaxSize)

// A Kind says what a node is.
type Kind uint8

// The kinds of node, and what their Text and Args hold.
const (
	Column   Kind = iota // its name
	Position             // the digits of $3
	Number               // as written
	String               // its value
	Null
	Bool     // true or false
	Interval // the unit; the count
	Cast     // the type; the value
	Call     // the function in lower case, or the operator; the arguments
)

// A Node is a part of an expression.
//
// The calls that have syntax of their own are "case" (conditions and results in turn, and then the else), "in" (the value, and then the list),
// "between", "like" and "ilike" (with the escape last, if there is one), "is null", "is true", "is false", "is distinct from", "not" and "neg".
// Their negations are wrapped in "not".
type Node struct {
	Kind Kind
	Text string
	Args []*Node
	// Start and End are the node's bytes in the source.
	Start, End int

	depth int
}

// An Expr is a parsed expression.
type Expr struct {
	Source string
	Root   *Node
	Size   int // its nodes
}

// Memory returns the heap that the expression holds.
func (e *Expr) Memory() int64 {
	const perNode = int(unsafe.Sizeof(Node{})) + 2*8 // with its place in a list that has grown
	return int64(2*len(e.Source) + perNode*e.Size)
}

// Columns yields the columns and positions that the expression names, in the order written.
func (e *Expr) Columns() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		seen := map[*Node]bool{} // a simple case shares its operand
		var visit func(*Node) bool
		visit = func(n *Node) bool {
			if seen[n] {
				return true
			}
			if len(n.Args) > 0 {
				seen[n] = true
			}
			if (n.Kind == Column || n.Kind == Position) && !yield(n) {
				return false
			}
			for _, arg := range n.Args {
				if !visit(arg) {
					return false
				}
			}
			return true
		}
		visit(e.Root)
	}
}

// Snippet returns a node as it was written, cut short for a message.
func (e *Expr) Snippet(n *Node) string {
	const most = 60
	text := strings.Join(strings.Fields(e.Source[n.Start:n.End]), " ")
	if len(text) > most {
		return string(escape.Cut([]byte(text), most)) + "..."
	}
	return text
}

// Errorf returns a mistake at a node.
func (e *Expr) Errorf(n *Node, format string, args ...any) error {
	return &Error{e.Source, n.Start, fmt.Errorf(format, args...)}
}

// An Error is a mistake in an expression.
type Error struct {
	Source string
	Offset int // in bytes
	Err    error
}

// Error gives the place as a count of characters, and by the text that starts there.
func (e *Error) Error() string {
	const shown = 24
	rest := e.Source[e.Offset:]
	if rest == "" {
		return "at the end: " + e.Err.Error()
	}
	quoted := strconv.Quote(string(escape.Cut([]byte(rest), shown)))
	return fmt.Sprintf("at character %d, %s: %v", utf8.RuneCountInString(e.Source[:e.Offset])+1, quoted, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// Canonical returns a form that two expressions share if they differ only in spaces, comments, spare parentheses
// and the letter case of keywords.
func (e *Expr) Canonical() string {
	var form []byte
	numbers := map[*Node]int{} // a simple case shares its operand
	var visit func(*Node)
	visit = func(n *Node) {
		if number, seen := numbers[n]; seen {
			form = fmt.Appendf(form, "#%d ", number)
			return
		}
		if len(n.Args) > 0 {
			numbers[n] = len(numbers)
		}
		form = fmt.Appendf(form, "(%d%q", n.Kind, n.Text)
		for _, arg := range n.Args {
			visit(arg)
		}
		form = append(form, ')')
	}
	visit(e.Root)
	return string(form)
}
