package parquet

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/row"
)

// fingerprint identifies the names and types of some columns.
func fingerprint(columns []row.Column) uint64 {
	hash := xxh3.New()
	for _, column := range columns {
		_, _ = hash.WriteString(column.Name + "\x00" + column.Storage + "\x00") // it never fails
	}
	return hash.Sum64()
}

// arrowSchema is the key under which Arrow keeps what Parquet's types cannot say, such as the name of a time zone.
const arrowSchema = "ARROW:schema"

// CommonOrigin returns what holds for the rows of two inputs together. Either may be nil.
func CommonOrigin(a, b *rawfile.Origin) *rawfile.Origin {
	if a == nil || b == nil || a.Columns != b.Columns {
		return nil
	}
	return &rawfile.Origin{
		Columns: a.Columns,
		Required: slices.DeleteFunc(slices.Clone(a.Required), func(column int) bool {
			_, found := slices.BinarySearch(b.Required, column)
			return !found
		}),
		// Arrow's schemas of files with the same columns differ in what pandas notes there of each file's index.
		Metadata: slices.DeleteFunc(slices.Clone(a.Metadata), func(pair rawfile.Pair) bool {
			return pair.Key != arrowSchema && !slices.Contains(b.Metadata, pair)
		}),
	}
}

// AllowingNulls returns an origin that requires no values. It may be nil.
func AllowingNulls(origin *rawfile.Origin) *rawfile.Origin {
	if origin == nil {
		return nil
	}
	return &rawfile.Origin{Columns: origin.Columns, Metadata: origin.Metadata}
}
