package row

import (
	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
)

// A Subset makes batches of some rows and some columns of others, which stay as they are.
type Subset struct {
	columns    []int
	rows, keys [][]byte
	values     [][][]byte
	kinds      [][]key.Kind
	ordinals   []uint16
	// Once a batch has had Numbers, these are those of the subset, and room for each of its columns.
	numbers, numberRoom [][]decimal.Number
}

// NewSubset returns one that takes the given columns from batches of at most so many rows.
func NewSubset(columns []int, rows int) Subset {
	s := Subset{columns: columns, rows: make([][]byte, BatchRows), keys: make([][]byte, BatchRows), ordinals: make([]uint16, BatchRows)}
	for range columns {
		s.values, s.kinds = append(s.values, make([][]byte, rows)), append(s.kinds, make([]key.Kind, rows))
	}
	return s
}

// SubsetMemory returns the heap of a Subset.
func SubsetMemory(columns, rows int) int {
	const slice, number = 24, 16
	return BatchRows*(2*slice+2) + columns*(6*slice+rows*(slice+1+number))
}

// Of returns the rows with the given rising indexes, which keep their ordinals. Its Cols and Kinds are the given lists,
// in which it sets its columns. They last until the next call.
func (s *Subset) Of(b *Batch, kept []int32, cols [][][]byte, kinds [][]key.Kind) Batch {
	subset := Batch{Rows: take(s.rows, b.Rows, kept), Keys: take(s.keys, b.Keys, kept), Cols: cols, Kinds: kinds, ordinals: b.ordinals}
	for i, column := range s.columns {
		if b.Numbers != nil && s.takeNumbers(&subset, b, i, kept) {
			cols[column] = s.values[i][:len(kept)]
			continue
		}
		cols[column] = take(s.values[i], b.Cols[column], kept)
		if kinds != nil {
			kinds[column] = take(s.kinds[i], b.Kinds[column], kept)
		}
	}
	if len(kept) < b.Len() {
		subset.ordinals = s.ordinals[:len(kept)]
		for i, from := range kept {
			subset.ordinals[i] = uint16(b.Ordinal(int(from)))
		}
	}
	return subset
}

// takeNumbers reports whether the i-th column comes as numbers, and then gives the subset those.
func (s *Subset) takeNumbers(subset, b *Batch, i int, kept []int32) bool {
	if s.numbers == nil {
		s.numbers, s.numberRoom = make([][]decimal.Number, len(b.Numbers)), make([][]decimal.Number, len(s.columns))
	}
	column := s.columns[i]
	if s.numberRoom[i] == nil && b.Numbers[column] != nil {
		s.numberRoom[i] = make([]decimal.Number, len(s.values[i]))
	}
	subset.Numbers, s.numbers[column] = s.numbers, take(s.numberRoom[i], b.Numbers[column], kept)
	return b.Numbers[column] != nil
}

// take returns some items of a vector, which it copies to room unless they follow each other.
func take[T any](room, vector []T, kept []int32) []T {
	if vector == nil || len(kept) == 0 {
		return nil
	}
	if first, end := kept[0], kept[len(kept)-1]+1; int(end-first) == len(kept) {
		return vector[first:end]
	}
	room = room[:len(kept)]
	for i, from := range kept {
		room[i] = vector[from]
	}
	return room
}
