package row

import (
	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
)

// The limits of a batch. Only a batch of one long row has more bytes.
const (
	BatchRows  = 256
	BatchBytes = 32 << 10
)

// A Batch is some good rows in input order, with a vector for each wanted column. It lives until the next call of
// whatever filled it, and until then the caller may change its slices, but not the bytes that they point to.
// Each value keeps the capacity of the buffer that it points into.
type Batch struct {
	// Rows are the rows as they were read: lines without their line end, other text with it.
	Rows [][]byte
	// MakeRows, unless nil, says that Rows are empty until it is called with their indexes. It makes as many of those as
	// a batch holds, one at least, and returns how many. They last until its next call.
	MakeRows func(indexes []int32) int
	// Cols[c][i] is wanted column c of row i, unquoted and unescaped. Null is nil: an empty or missing field of
	// delimited text, and a missing field or null of JSON (whose empty string is empty, but not nil).
	Cols [][][]byte
	// Kinds[c][i] is the type of that value, in a format whose values have one. Otherwise Kinds is nil.
	Kinds [][]key.Kind
	// Numbers[c], unless it or Numbers is nil, has the values of wanted column c, whose Cols are then not filled in.
	Numbers [][]decimal.Number
	// Times are the same for a column that only expressions read.
	Times [][]key.Time
	// Coded, if it has Codes, stands in for the Cols of the one wanted column that may come so.
	Coded Coded
	// Keys are the keys that were stored with the rows, if there are any and they are wanted.
	Keys [][]byte

	ordinals []uint16 // nil until a row has been dropped
}

// A ParsedColumn is what reading has found out about one column of some rows, and writing need not find out again.
type ParsedColumn struct {
	Values [][]byte
	// Words, unless nil, are the values as package typed holds those of the column's type.
	Words []int64
}

// MaxCodes bounds those of a dictionary, and MaxCodedBytes all its values together.
const (
	MaxCodes      = 2048
	MaxCodedBytes = BatchBytes
)

// Coded values are numbers in a small dictionary, so that work on a value need be done only once for all its rows.
type Coded struct {
	Codes []int32 // for each row
	Count int32   // all codes are below it
	// Dictionary tells one apart from all others of the input. It is never 0.
	Dictionary uint64
	Value      func(code int32) []byte
}

// Len returns the number of rows.
func (b *Batch) Len() int { return len(b.Rows) }

// Ordinal returns the index that row i had before any were dropped. Its decoder knows its place in the input by that.
func (b *Batch) Ordinal(i int) int {
	if b.ordinals == nil {
		return i
	}
	return int(b.ordinals[i])
}

// Keep drops all rows but those with the given rising indexes. The batch then owns that list.
func (b *Batch) Keep(kept []uint16) {
	if len(kept) == b.Len() {
		return
	}
	b.Rows = gather(b.Rows, kept)
	for c := range b.Cols {
		b.Cols[c] = gather(b.Cols[c], kept)
	}
	for c := range b.Kinds {
		b.Kinds[c] = gather(b.Kinds[c], kept)
	}
	if b.Keys != nil {
		b.Keys = gather(b.Keys, kept)
	}
	for i, from := range kept {
		kept[i] = uint16(b.Ordinal(int(from)))
	}
	b.ordinals = kept
}

func gather[T any](vector []T, kept []uint16) []T {
	for i, from := range kept {
		vector[i] = vector[from]
	}
	return vector[:len(kept)]
}

// A Filter chooses the rows of a batch that go on. It appends their indexes to kept, in rising order.
type Filter func(b *Batch, kept []uint16) []uint16
