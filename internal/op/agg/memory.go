package agg

import (
	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/mem"
)

// longRowSlack is what the few buffers of long rows take beyond the rows: their rounding to pages, and short fields.
const longRowSlack = 3*mem.PageSize + 2*mem.SmallBuffer

func wholePages(n int) int   { return wholePagesIn(n + mem.PageSize - 1) }
func wholePagesIn(n int) int { return n &^ (mem.PageSize - 1) }

// runNeed declares a sort while it takes rows.
func (q *query) runNeed(stage string) mem.Need {
	// Hash tables compete with the sort, so it gets less than usual. The smallest cap should still have two workers.
	const capShare = 16
	need := q.job.Env.SortConfig(0).RunNeed(stage)
	need.PerWorker = min(need.PerWorker/4*3, q.job.Env.Cap/capShare)
	return need
}

// mergeNeed declares a sort while it gives its result.
func (q *query) mergeNeed(stage string) mem.Need { return q.job.Env.SortConfig(0).MergeNeed(stage) }

// keyReserve is what the keys of one step add to a table: a batch's bytes, each key padded to a word.
const keyReserve = text.BatchBytes + slab.MaxStep*8

// leastTable returns the size of a table that is not full after one step.
func leastTable(reserve, stateWidth int) int {
	return wholePages(slab.MinTableSize(stateWidth) + reserve + text.BatchBytes)
}

// tablesPerWorker is the least that a worker's private table and its share of the shared ones take together,
// given the least table.
func (q *query) tablesPerWorker(least int) int64 {
	// Workers are planned before any surplus, so this keeps tables for half a million keys on 64 of them at 256 MiB.
	const capShare, most = 320, 1 << 20
	return max(2*int64(least), min(q.job.Env.Cap/capShare, most))
}

// tableMemory is the size of each worker's private table, and the number and size of the shared ones.
type tableMemory struct{ private, partitions, shared int }

// Beside shared tables, a private one is only for few or frequent keys, and gets this part of a worker's memory.
// Values fill any table, and the more of them a shared one gathers for a group, the fewer records go to the sort.
const usualPrivateShare, valuePrivateShare = 3, 8

// divideTables sizes the tables of a stage that has declared tablesPerWorker, and gives them its surplus.
func (q *query) divideTables(grant mem.Grant, least, privateShare, mostPartitions int) tableMemory {
	// Sharing takes a second step for each row, and could at most double the room of two workers.
	const mostUnshared = 2
	each := int(min(q.tablesPerWorker(least)+grant.Surplus/int64(grant.Workers), slab.MaxSize))
	if grant.Workers <= mostUnshared {
		return tableMemory{private: wholePagesIn(each)}
	}
	private := max(wholePagesIn(each/privateShare), least)
	partitions := min(grant.Workers, mostPartitions)
	shared := min(int64(each-private)*int64(grant.Workers)/int64(partitions), slab.MaxSize)
	return tableMemory{private: private, partitions: partitions, shared: wholePagesIn(int(shared))}
}
