package source

import "github.com/xsort/xsort/internal/decimal"

// A keyMatch says how keys are made that have to equal those of another input.
type keyMatch struct {
	format decimal.Format
	kinds  bool
}

// MatchKeys makes Batch.Keys comparable with those of another input, and so never the stored ones. Numbers in them are
// read in the given format. Unless kinds is set, the JSON string "7" is like the number, except in a part of type num.
// Call it between Select and Start.
func (in *Input) MatchKeys(format decimal.Format, kinds bool) { in.match = &keyMatch{format, kinds} }
