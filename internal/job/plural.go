package job

import (
	"strconv"
	"strings"
)

// Plural writes a count for a message, as in "1 row" or "2 merge passes".
func Plural(n int64, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "s"):
		noun += "es"
	default:
		noun += "s"
	}
	return strconv.FormatInt(n, 10) + " " + noun
}
