package row

import "github.com/xsort/xsort/internal/key"

// A Subset makes batches of some rows and some columns of others, which stay as they are.
type Subset struct {
	columns    []int
	rows, keys [][]byte
	values     [][][]byte
	kinds      [][]key.Kind
	ordinals   []uint16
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
	const slice = 24
	return BatchRows*(2*slice+2) + columns*(4*slice+rows*(slice+1))
}

// Of returns the rows with the given rising indexes, which keep their ordinals. Its Cols and Kinds are the given lists,
// in which it sets its columns. They last until the next call.
func (s *Subset) Of(b *Batch, kept []int32, cols [][][]byte, kinds [][]key.Kind) Batch {
	subset := Batch{Rows: take(s.rows, b.Rows, kept), Keys: take(s.keys, b.Keys, kept), Cols: cols, Kinds: kinds, ordinals: b.ordinals}
	for i, column := range s.columns {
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
