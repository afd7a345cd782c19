package agg

import "github.com/xsort/xsort/internal/mem"

// longRowSlack is what the few buffers of long rows take beyond the rows: their rounding to pages, and short fields.
const longRowSlack = 3*mem.PageSize + 2*mem.SmallBuffer

func wholePages(n int) int   { return wholePagesIn(n + mem.PageSize - 1) }
func wholePagesIn(n int) int { return n &^ (mem.PageSize - 1) }

// runNeed declares a sort while it takes rows.
func (q *query) runNeed(stage string) mem.Need {
	// Hash tables compete with the sort, and the smallest cap should still have two workers.
	const capShare = 16
	need := q.job.Env.SortConfig(0).RunNeed(stage)
	need.PerWorker = min(need.PerWorker, q.job.Env.Cap/capShare)
	return need
}

// mergeNeed declares a sort while it gives its result.
func (q *query) mergeNeed(stage string) mem.Need { return q.job.Env.SortConfig(0).MergeNeed(stage) }
