package rawcheck

import (
	"bytes"

	"github.com/xsort/xsort/internal/rawfile"
)

// Follows reports whether the key next may come after previous in a file with the given header.
func Follows(header *rawfile.Header, previous, next []byte) bool {
	order := bytes.Compare(previous, next)
	return len(header.Order) == 0 || order < 0 || order == 0 && !header.Unique
}
