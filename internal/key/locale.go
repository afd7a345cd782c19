package key

const foldVersion, collationVersion = "", ""

// ParseLocale returns the canonical form of a language tag.
func ParseLocale(tag string) (string, error) { return tag, nil }
