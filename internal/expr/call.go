package expr

import (
	"fmt"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
)

// This file has what a function works with: its arguments, its result, and scratch for the text that it makes.

// used returns how much of the scratch is taken. Long numbers count as if they lay in it.
func (e *Evaluator) used() int { return len(e.scratch) + e.bigBytes }

// textSlack is what printing and copying a word at a time may touch past the end of a text.
const textSlack = 32

// room returns an empty slice to append a text of at most n bytes to, and then pass to keep.
func (e *Evaluator) room(n int) []byte {
	if n > cap(e.scratch)-e.used()-textSlack {
		panic(errFull)
	}
	return e.scratch[len(e.scratch):]
}

// extend makes sure that n more bytes can be appended to a text from room.
func (e *Evaluator) extend(text []byte, n int) []byte {
	e.room(len(text) + n)
	return text
}

// keep takes a text that was built in room, and returns it.
func (e *Evaluator) keep(text []byte) []byte {
	e.scratch = e.scratch[:len(e.scratch)+len(text)]
	return text
}

// A call is one evaluation of a node.
type call struct {
	*Evaluator
	node  *node
	state *nodeState
	s     selection
}

func (c call) len() int { return len(c.s.rows) }

func (c call) arg(i int) *vector              { return c.eval(c.node.args[i], c.s) }
func (c call) texts(i int) [][]byte           { return c.arg(i).texts[:c.len()] }
func (c call) numbers(i int) []decimal.Number { return c.arg(i).numbers[:c.len()] }
func (c call) times(i int) []key.Time         { return c.arg(i).times[:c.len()] }
func (c call) truths(i int) []truth           { return c.arg(i).truths[:c.len()] }

func (c call) outTexts() [][]byte           { return c.state.texts[:c.len()] }
func (c call) outNumbers() []decimal.Number { return c.state.numbers[:c.len()] }
func (c call) outTimes() []key.Time         { return c.state.times[:c.len()] }
func (c call) outTruths() []truth           { return c.state.truths[:c.len()] }

// fail makes the row of the i-th value a bad one. The caller sets the value to null, and goes on.
func (c call) fail(i int, err error) {
	if row := c.s.rows[i]; !c.failed[row] {
		c.failed[row] = true
		c.failures = append(c.failures, Failure{row, fmt.Errorf("%s: %w", c.node.label, err)})
	}
}
