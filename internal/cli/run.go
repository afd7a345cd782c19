package cli

import (
	"runtime"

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
	// The plan allows for no more threads than it has workers.
	if workers := j.Plan().Workers(); workers < runtime.GOMAXPROCS(0) {
		runtime.GOMAXPROCS(workers)
	}
	return j.Run()
}
