package text

import "github.com/xsort/xsort/internal/row"

// The names of package row that most users of text need.
type (
	Batch  = row.Batch
	Column = row.Column
)

// The limits of a batch.
const (
	BatchRows  = row.BatchRows
	BatchBytes = row.BatchBytes
)
