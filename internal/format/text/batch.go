package text

import "github.com/xsort/xsort/internal/key"

// The limits of a batch. Only a batch of one long row has more bytes.
const (
	BatchRows  = 256
	BatchBytes = 32 << 10
)

// A Batch is some consecutive good rows with their wanted columns. It lives until the scanner's next call,
// and until then the caller may change its slices (but not the bytes that they point to).
// Each slice keeps the capacity of the buffer that it points into.
type Batch struct {
	// Rows are the rows as they were read: lines without their line end, the other formats with it.
	Rows [][]byte
	// Cols[c][i] is wanted column c of row i, unquoted and unescaped. Null is nil: an empty or missing field of
	// delimited text, and a missing field or null of JSON (whose empty string is empty, but not nil).
	Cols [][][]byte
	// Kinds[c][i] is the kind of a JSON value. For the other formats Kinds is nil.
	Kinds [][]key.Kind
}
