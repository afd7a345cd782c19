package sink

import (
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
)

// Create is Open and Start for a job that has no plan.
func Create(env *job.Env, options Options, from text.Schema) (*Output, error) {
	return startUnplanned(Open(env, options, from))
}

// CreateRaw is OpenRaw and Start for a job that has no plan.
func CreateRaw(env *job.Env, options Options, header rawfile.Header) (*Output, error) {
	return startUnplanned(OpenRaw(env, options, header))
}

func startUnplanned(o *Output, err error) (*Output, error) {
	if err != nil {
		return nil, err
	}
	env, need := o.env, o.Need()
	grant := mem.Grant{Scope: env.Memory, Workers: env.Workers, MaxRow: env.MaxRow(), Surplus: env.Memory.Budget() / 30 * int64(need.Share)}
	if need.On(env.Workers, grant.MaxRow) > env.Memory.Left()*3/4 {
		grant.MaxRow, grant.Surplus = grant.MaxRow/8, 0
	}
	grant.Memory = need.On(env.Workers, grant.MaxRow) + grant.Surplus
	if err := o.Start(grant); err != nil {
		o.Abort()
		return nil, err
	}
	return o, nil
}

// Memory returns what the output holds.
func (o *Output) Memory() int64 { return o.scope.Used() }

// roomInTurn returns the buffer for long rows, which grows to n bytes if the scope has that left.
func (o *Output) roomInTurn(n int) []byte {
	const step = 256 << 10
	if size := (n + step - 1) &^ (step - 1); n > len(o.built) && o.options.BuildsRows == 0 && int64(size-len(o.built)) <= o.scope.Left() {
		o.scope.Free(o.built)
		o.built, _ = o.scope.Alloc(purpose, size) // n is only a bound, and append finds room for the row itself
	}
	return o.built[:0]
}
