package state

import (
	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
)

// This file says how much memory a layout and its users take. The figures for the heap are measured:
// TestHeapStaysWithinTheDeclaredNeed fails if they are too low.

// Heap returns what the layout itself takes.
func (l *Layout) Heap() int64 {
	const perOp, perPart = 600, 400
	return int64(len(l.results)*perOp + len(l.parts)*perPart)
}

// StoreHeap returns what each Store or Finisher takes.
func (l *Layout) StoreHeap() int64 {
	// An encoder takes one value at a time. The input has declared the tables of a locale, since it makes the same keys.
	const perAccumulator, perEncoder, usualValue = 160, 5 << 10, 1 << 10
	collators := 0
	for _, spec := range l.keys.items {
		if spec.Locale != "" {
			collators++
		}
	}
	collation := key.CollationMemory(collators, usualValue) - key.CollationMemory(0, 0)
	return int64(len(l.parts)*perAccumulator+len(l.keys.items)*perEncoder) + collation
}

// RowsHeap returns what each Rows takes.
func (l *Layout) RowsHeap() int64 {
	numbers := min(len(l.classes)*slab.MaxStep, text.BatchBytes) // every value takes a byte of its batch
	return int64(numbers * slab.SizeOf[decimal.Number]())
}

// Copies returns how many times a state may hold the same value of a row.
func (l *Layout) Copies() (most int) {
	values, numbers := map[int]int{}, map[int]int{}
	for _, p := range l.parts {
		for _, column := range p.columns {
			switch {
			case p.ranking == byKey:
				values[column] += 2
			case p.holdsText():
				values[column]++
			case p.kind == numberSet:
				numbers[column]++
			}
			most = max(most, values[column], numbers[column])
		}
	}
	return most
}

// StepMemory returns how much one step of short rows may add to a slab, besides its records and keys.
func (l *Layout) StepMemory() int {
	const (
		// mostCopies keeps hundreds of operations on one column from being refused: they overflow into annexes.
		mostCopies = 8
		// A value set may start a chunk for each row, and a sum a wide term.
		perGroup = chunkHead + minChunk + 16
	)
	growing := len(l.valueSets)
	for _, p := range l.parts {
		if p.kind.isSum() {
			growing++
		}
	}
	return min(l.Copies(), mostCopies)*text.BatchBytes + growing*slab.StepOf(l.width)*perGroup
}

// ExternalSorts returns how many sorts finishing a large group takes at once, for results or for storing.
func (l *Layout) ExternalSorts(stored bool) int {
	sorts := 0
	for _, p := range l.valueSets {
		sorts = max(sorts, 1)
		if !stored && p.queries.has(queryMAD) || stored && p.kind == tallySet && p.positional() {
			sorts = 2
		}
	}
	return sorts
}
