package key

import "slices"

// This file has what the users of an encoder must declare for it. A long key itself is part of its row's limit.

// CollationMemory returns what a locale adds to the memory of that many encoders, each of which takes
// batches of that size.
func CollationMemory(encoders, batchBytes int) int64 {
	const (
		tables  = 3 << 19  // the pages of collate's tables, which have 1.2 MiB, and of those for normal forms and language tags
		library = 96 << 10 // a collator, and its buffers for a piece full of ligatures
	)
	// With their escapes and tie-breaks, and the buffers that they have outgrown, keys take up to twice their weights.
	return tables + int64(encoders)*int64(library+2*mostWeights*batchBytes)
}

func isNumeric(locale string) bool {
	if locale == "" {
		return false
	}
	t, _ := tailoringOf(locale) // ParseLocale has checked it
	return t.numeric
}

// LongCopies returns how many copies of a long value an Encoder of those specs may hold beside the key.
func LongCopies(specs []Spec) (copies int) {
	if slices.ContainsFunc(specs, func(s Spec) bool { return s.NoCase }) {
		copies++
	}
	if slices.ContainsFunc(specs, func(s Spec) bool { return s.Locale != "" && (s.Natural || isNumeric(s.Locale)) }) {
		copies++
	}
	return copies
}

// LongCopies returns how many copies of a long line a LineEncoder may hold beside the key.
func (o LineOrder) LongCopies() (copies int) {
	e := NewLineEncoder(o, 0)
	var filters, folds bool
	for _, p := range e.parts {
		filtered := p.Options&(Dictionary|Printable) != 0
		filters = filters || filtered
		folds = folds || p.Options&Fold != 0 && !e.wholeFolded && (!filtered || o.Locale != "")
	}
	for _, holds := range [...]bool{filters, folds, isNumeric(o.Locale)} {
		if holds {
			copies++
		}
	}
	return copies
}
