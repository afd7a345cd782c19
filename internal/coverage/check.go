package coverage

import (
	"fmt"
	"math/bits"
	"slices"
	"sort"
	"strings"

	"github.com/xsort/xsort/internal/escape"
)

const orAllowRepeat = "or give --allow-repeat to count them twice"

func (l *Ledger) name(input int) string { return escape.String(l.names[input]) }

// CheckRepeats refuses inputs that would bring some rows twice, as far as the Ledger knows by now.
// Equal files of rows are no repeat: only what has been stored is held against the other inputs.
func (l *Ledger) CheckRepeats() error {
	if !l.Combines || l.AllowRepeat || len(l.records) == 0 {
		return nil
	}
	u := l.union()
	for _, g := range u.cuts {
		if o := g.overlap; o != nil && g.Rows > 0 {
			return fmt.Errorf("%s: %s is given twice, here and in %s; give those rows once, %s",
				l.name(o.later), g.describe([]Span{o.Span}), l.name(o.earlier), orAllowRepeat)
		}
	}
	holdings := u.touched()
	stored := concat(holdings)
	slices.Sort(stored)
	for i := 1; i < len(stored); i++ {
		if stored[i] == stored[i-1] {
			return l.repeatedStates(holders(holdings, stored[i]))
		}
	}
	for input, digest := range l.rowDigests() {
		if whole, known := l.wholes[input]; known {
			digest = whole
		}
		if _, found := slices.BinarySearch(stored, digest); found {
			return fmt.Errorf("%s: the states in %s cover these rows already, or equal ones; leave it out if it is a repeat, or else give --allow-repeat",
				l.name(input), l.name(holders(holdings, digest)[0]))
		}
	}
	if l.digests == nil && l.readsStates && len(stored) > 0 {
		return fmt.Errorf("%s: its name hides that it holds states, so the rows before it were not compared with them; "+
			"decompress it, or give --allow-repeat to count all rows unchecked", l.name(holders(holdings, stored[0])[0]))
	}
	return nil
}

func (l *Ledger) repeatedStates(inputs []int) error {
	if inputs[0] == inputs[1] {
		return fmt.Errorf("%s: its states cover some rows twice; make them again from each input once, %s", l.name(inputs[0]), orAllowRepeat)
	}
	return fmt.Errorf("%s: it covers rows that %s covers too; combine only states of different rows, %s",
		l.name(inputs[1]), l.name(inputs[0]), orAllowRepeat)
}

// CheckMissing refuses a result that would lack a shard. Call it once the records of all inputs are there.
// A raw output may lack some, since it records which it has, but a part may not: its keys depend on all shards.
func (l *Ledger) CheckMissing(part bool) error {
	passesOn := l.WritesStates || l.WritesRaw && !l.readsStates
	if !l.Combines || l.AllowMissing || passesOn && !part {
		return nil
	}
	for _, g := range l.union().cuts {
		alone := len(l.names) == 1 && len(g.Spans) <= 1 && !part // a look at one shard
		if !g.whole && !g.ByKey && !alone {
			return fmt.Errorf("%s: its input was cut into shards, and %s is missing; give all shards, made from the same files, "+
				"or --allow-missing for a result without those rows", l.name(g.input), g.describe(g.gaps()))
		}
	}
	return nil
}

// Share returns where piece j of n ends: j/n of total, rounded down.
func Share(total int64, j, n int) int64 {
	hi, lo := bits.Mul64(uint64(total), uint64(j))
	quotient, _ := bits.Div64(hi, lo, uint64(n))
	return int64(quotient)
}

// describe names the pieces in some spans as the options do: "shard 2/3", or "the byte range 6-12".
func (d Division) describe(spans []Span) string {
	const mostNamed = 8 // the message stays one line
	var names []string
	for _, s := range spans {
		if d.Pieces == 0 {
			names = append(names, fmt.Sprintf("%d-%d", s.From, s.To))
			continue
		}
		for at := s.From; at < s.To && len(names) <= mostNamed; {
			j := sort.Search(d.Pieces, func(j int) bool { return Share(d.Size, j, d.Pieces) > at })
			names, at = append(names, fmt.Sprintf("%d/%d", j, d.Pieces)), Share(d.Size, j, d.Pieces)
		}
	}
	if len(names) > mostNamed {
		names = append(names[:mostNamed], "more")
	}
	kind := "shard "
	if d.ByKey {
		kind = "part "
	} else if d.Pieces == 0 {
		kind = "the byte range "
	}
	if len(names) > 1 {
		return kind + names[0] + " (with " + strings.Join(names[1:], ", ") + ")"
	}
	return kind + names[0]
}
