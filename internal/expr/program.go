// Package expr evaluates SQL expressions exactly, a batch of rows at a time. docs/expressions.md has the language.
//
// A [Builder] binds parsed expressions to columns, checks their types, and gives a [Program]: filters and computed
// columns in the order given. Each worker runs it in an [Evaluator] of its own.
//
// A program is a graph of nodes, each with one vector. A node is evaluated for a selection of rows, and leaves its
// values packed at the front of its vector, so a function is a plain loop over its arguments. Only columns and
// conditions know which rows those are. A filter or a branch narrows the selection, and what follows it never
// sees the other rows. Equal subexpressions under the same selection are one node.
package expr

import (
	"math/big"
	"slices"
	"unsafe"

	"github.com/xsort/xsort/internal/decimal"
)

// A Type is what the values of a column or an expression are.
type Type uint8

// The types.
const (
	Untyped Type = iota // a column's text, which is read as whatever its use calls for
	Text
	Num
	Time // a date, or a date with a time
	Bool
	interval // a count, whose unit is the node's
	nullType // the literal, which takes the type of its use
)

func (t Type) String() string {
	return [...]string{"a value with no type", "text", "a number", "a date", "true or false", "an interval", "null"}[t]
}

// The limits of an expression.
const (
	// MaxNodes bounds the operations of a program. The constants of an in list count as one.
	MaxNodes = 4000
	// MaxDigits bounds the digits and the decimals of a number in arithmetic. It has room for the product of any two exponents.
	MaxDigits = 2*decimal.MaxExponent + 2
	// maxFolded bounds the bytes of all constants that are computed.
	maxFolded = 1 << 20
)

const (
	// maxRows is the most rows of one step. Their vectors stay in the first-level cache.
	maxRows = 256
	// vectorsSize is what all vectors of an evaluator take, unless that leaves them fewer than leastRows.
	vectorsSize = 192 << 10
	leastRows   = 8
	// scratchSize holds the text that is computed from a batch of ordinary rows a few times over.
	scratchSize = 96 << 10
	// bigsSize is the heap of long numbers. They count against the scratch by their length, and may have more capacity.
	bigsSize = 2 * scratchSize
	// valueSize is the most that one value takes in a vector: a slice, its kind, and three row numbers for a branch.
	valueSize = int(unsafe.Sizeof([]byte{})) + 1 + 3*4
)

// A node is one operation.
type node struct {
	id   int
	typ  Type
	args []*node
	run  func(c call)
	// label names the node in the error of a row.
	label string

	// constant holds the one value of a node that is the same for all rows. Such a node is never run.
	constant *vector
	// varies is set if the node depends on more than its arguments: on a column, the file or its decimal mark.
	varies bool
	// declared is set for text that was said to be text, and so is not read as anything else without a cast.
	declared bool
	// written is the text that a declared column was read from.
	written *node
	unit    unit // of an interval

	// source is set for a node that reads an input or a computed column.
	source *Column
	// readsNumbers is set if the node may take its arguments' text for numbers.
	readsNumbers bool
	// parses is set if the node only reads its argument's text as its own type.
	parses   bool
	lastStep int // that reads it
	// bounds hold for the rows where a condition is true.
	bounds []Bound
}

// A step is a filter, or a column that is computed.
type step struct {
	node   *node
	column int // among the computed ones; -1 for a filter
	// carried are columns that have been parsed by then, and that a later step reads too.
	carried []*node
}

// A Program is filters and computed columns, ready to run. It is safe for concurrent use.
type Program struct {
	options Options
	nodes   []*node
	steps   []step
	columns []*node    // that are computed
	bigs    []*big.Int // of constants
	memory  int64      // of constants and patterns, which all evaluators share
	perUser int64      // of patterns, for each evaluator
}

// Options describe the input to a Builder.
type Options struct {
	// EmptyIsNull says that the rows are delimited text, which cannot tell an empty string from a null.
	EmptyIsNull bool
	// JSON says that values have kinds, and that a number has a decimal point whatever Input.Format says.
	JSON bool
}

// rows returns how many rows the program takes at a time.
func (p *Program) rows() int {
	return min(max(vectorsSize/(valueSize*(len(p.nodes)+3*len(p.columns)+1)), leastRows), maxRows)
}

// Memory returns the heap that the program holds, and what each evaluator adds. The scratch for a long row is the caller's.
func (p *Program) Memory() (shared, each int64) {
	const perNode = int64(unsafe.Sizeof(node{})+unsafe.Sizeof(vector{})) + 128 // with its label and its closure
	vectors := int64(p.rows() * valueSize * (len(p.nodes) + 3*len(p.columns) + 1))
	nodes := perNode * int64(len(p.nodes))
	each = vectors + nodes + scratchSize + p.perUser
	if slices.ContainsFunc(p.nodes, func(n *node) bool { return n.typ == Num || n.readsNumbers }) {
		each += bigsSize
	}
	return p.memory + nodes, each
}
