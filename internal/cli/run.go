package cli

import (
	"bufio"
	"errors"
	"fmt"

	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/source"
)

// Run plans an operator's job, and then explains or runs it. Under --cuts it only cuts its input.
func (inv *Invocation) Run(operator pipeline.Operator) error {
	if inv.cuts > 0 {
		return inv.printCuts(operator)
	}
	j, err := pipeline.Open(inv.Env, operator)
	if err != nil {
		return err
	}
	defer j.Close()
	if inv.Env.Explain {
		return explain(j)
	}
	if !j.Tiny() { // a change stops the world, and a tiny job leaves its budget to the idle threads
		fitPlan(inv.Env.Cap, j.Plan())
	}
	return j.Run()
}

// printCuts asks the operator for its input, since its own options have a say in what a row is.
func (inv *Invocation) printCuts(operator pipeline.Operator) error {
	reader, ok := operator.(pipeline.RowReader)
	if !ok {
		return errors.New("--cuts is for a command that reads rows")
	}
	files, options, err := reader.Input()
	if err != nil {
		return err
	}
	ranges, err := source.Cuts(inv.Env, files, options, inv.cuts)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(inv.Env.Stdout)
	for _, r := range ranges {
		_, _ = fmt.Fprintln(out, r) // Flush reports errors
	}
	return out.Flush()
}
