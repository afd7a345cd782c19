package key

import "strings"

// ModifierNames lists the modifiers as they are typed, each up to any value.
func ModifierNames() (names []string) {
	for modifier := range strings.SplitSeq(modifierList, ", ") {
		names = append(names, strings.TrimRight(modifier, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
	}
	return names
}
