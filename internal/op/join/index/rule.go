package index

// A Rule says which rows of the lookup match a row, and which of those count.
type Rule struct {
	Keyed    bool // rows must have equal keys; otherwise all keys are empty
	Ranges   Ranges
	HalfOpen bool
	Pick     Pick
	Full     bool // the lookup rows that were never taken are wanted too
}

// Ranges says how a row's point must lie to the bounds of a lookup row.
type Ranges uint8

// The kinds of range.
const (
	NoRanges Ranges = iota
	Between         // from <= point < limit
	AsOf            // the greatest from <= point; among equals, the last in the lookup
)

// A Pick says which of a row's matches count.
type Pick uint8

// The picks.
const (
	PickAll   Pick = iota
	PickFirst      // the earliest in the lookup
	PickOnly       // a second is an error
	PickAny        // all that matters is whether there is one
)

// A Count is how many matches a row has, as far as the rules care.
type Count uint8

// The counts.
const (
	None Count = iota
	One
	Several
)
