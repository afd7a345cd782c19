package agg

import (
	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/source"
)

// A hashBypass decides whether a hash table pays. A table that holds some share of all keys finds about that share
// of the rows, so its first hits show whether all keys could ever fit. A key that repeats the one before
// counts for nothing, since that is found without a table. While the table does not pay, rows go past it, but for
// a trial now and then in case the input changes.
type hashBypass struct {
	// worthwhile is the most groups that the table should hold.
	worthwhile int
	// hasty lets a trial fail early. Set it only once the keys are known to be too many,
	// since a short trial misses those that come in a cycle.
	hasty bool

	bypassed, trusted int // rows until the next trial
	failures          int // since the table last paid for all the rows that it was trusted with
	trial             trial
}

// A trial counts some lookups in a table.
type trial struct {
	lookups, added int
	// sizes sums the size of the table that each lookup met. Other workers may grow a shared table at any moment.
	sizes float64
}

const (
	// trialRows give some hundreds of hits where there are half a million keys.
	trialRows = 16 << 10
	// Trials that fail take at most a 25th of the rows, and a table that no longer pays is noticed soon.
	bypassedRows = 24 * trialRows
	trustedRows  = 8 * trialRows
	// Each further failure doubles the pause, up to three million rows.
	mostDoublings = 3
	// A trial must reach this part of the hits that are expected of worthwhile groups, or else find enough of its rows.
	leastHits, enoughHits = 0.6, 0.4
	// Chance does not halve so many hits.
	tellingHits = 64
	// A group must take a few rows to repay the cache misses of a large table. A small one is cheap whatever it finds.
	usualRowsPerGroup = 8
	leastWorthwhile   = 4 * trialRows
)

// skips reports whether the next n rows should go past the table.
func (b *hashBypass) skips(n int) bool {
	if b.bypassed <= 0 {
		return false
	}
	b.bypassed -= n
	return true
}

func (b *hashBypass) start() {
	b.bypassed = bypassedRows << min(b.failures, mostDoublings)
	b.failures++
	b.trusted = 0
	b.trial = trial{}
}

// A fewKeysWatch notices that the input has changed to a few hundred keys. That should not wait for the next trial:
// all workers together may bypass a hundred million rows until then.
type fewKeysWatch struct {
	recent  [1 << 10]uint16 // a part of the last hash for each place
	batches int
}

// sees reports whether most of a batch's keys have been seen lately. It looks at few batches, and hashes them with the table.
func (w *fewKeysWatch) sees(table *slab.Table, keys [][]byte) bool {
	// A table that finds three rows in five is well clear of being bypassed again.
	const every, sampled, enough = 32, 128, 0.6
	if w.batches++; w.batches%every != 0 || len(keys) < sampled {
		return false
	}
	hits, hashes := 0, table.HashKeys(keys[:sampled])
	for i, hash := range hashes[1:] {
		recent, part := &w.recent[hash%uint64(len(w.recent))], uint16(hash>>32)
		if *recent == part && hash != hashes[i] {
			hits++
		}
		*recent = part
	}
	return float64(hits) >= enough*sampled
}

// stop ends a pause, and forgets the failures before it.
func (b *hashBypass) stop() { b.bypassed, b.failures = 0, 0 }

// observeStep looks at the groups of a step's rows, and at the table's size before and after.
func (b *hashBypass) observeStep(groups []uint32, before, after int) {
	changes := len(groups)
	if b.trusted <= 0 {
		changes = 0
		for i := 1; i < len(groups); i++ {
			changes += int(min(groups[i]^groups[i-1], 1))
		}
	}
	b.observe(changes, after-before, after)
}

// observe notes that of some lookups so many added a key, and left the table with size keys.
func (b *hashBypass) observe(lookups, added, size int) {
	if b.trusted > 0 {
		if b.trusted -= lookups; b.trusted <= 0 {
			b.failures = 0
		}
		return
	}
	t := &b.trial
	t.lookups += lookups
	t.added += added
	t.sizes += float64(lookups) * float64(max(size-added/2, size/2))
	expectedHits := t.sizes / float64(max(b.worthwhile, 1))
	hits, needed := float64(t.lookups-t.added), min(leastHits*expectedHits, enoughHits*float64(t.lookups))
	switch over := t.lookups >= trialRows; {
	case over && hits < needed, b.hasty && needed >= tellingHits && hits < needed/2:
		b.start()
	case over:
		b.trusted = trustedRows
		b.trial = trial{}
	}
}

// worthwhileGroups returns the most groups that a table should hold which gets one of so many parts of the input,
// if each must take so many rows.
func worthwhileGroups(in *source.Input, like *source.Batch, parts, rowsPerGroup int) int {
	const ofPipe = 1 << 20 // which is taken to be long
	if in.TextSize() == 0 {
		return ofPipe
	}
	return max(int(expectedRows(in, like))/(rowsPerGroup*parts), leastWorthwhile)
}

// expectedRows returns the rows of an input if they are like those of a batch, or 0 for a pipe.
func expectedRows(in *source.Input, like *source.Batch) float64 {
	size := 0
	for _, row := range like.Rows {
		size += len(row) + 1
	}
	if size == like.Len() && in.Rows() > 0 { // Parquet has not made the rows
		return float64(in.Rows())
	}
	return float64(in.TextSize()) / float64(size) * float64(like.Len())
}
