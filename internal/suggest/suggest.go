// Package suggest finds the name that a user most likely meant by a mistyped one.
package suggest

import (
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// longest bounds the names compared, since the distance takes quadratic time.
const longest = 200

// Nearest returns the name that is closest to word, ignoring case, or "" if
// none is close. Of equally close names the first wins.
func Nearest(word string, names []string) string {
	if word == "" || len(word) > longest {
		return ""
	}
	word = strings.ToLower(word)
	length := utf8.RuneCountInString(word)
	// Two edits cover swapped letters, but would turn any very short word into any other.
	allowed := min(max(2, length/3), (length+1)/2, length-1)
	best, least := "", allowed+2
	for _, name := range names {
		if len(name) > longest {
			continue
		}
		lower := strings.ToLower(name)
		distance := levenshtein.ComputeDistance(word, lower)
		if distance > allowed {
			if length < 3 || !strings.HasPrefix(lower, word) {
				continue
			}
			distance = allowed + 1 // an abbreviation ranks below any near miss
		}
		if distance < least {
			best, least = name, distance
		}
	}
	return best
}
