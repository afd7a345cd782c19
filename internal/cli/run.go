package cli

import (
	"github.com/xsort/xsort/internal/pipeline"
)

// Run plans an operator's job, and then explains or runs it.
func (inv *Invocation) Run(operator pipeline.Operator) error {
	j, err := pipeline.Open(inv.Env, operator)
	if err != nil {
		return err
	}
	defer j.Close()
	if inv.Env.Explain {
		return explain(j)
	}
	useThreads(j.Plan().Workers())
	return j.Run()
}
