package coverage

import (
	"slices"
	"sort"
)

// A union is the records of several inputs, put together. Once all pieces of a cut are there, it counts
// as the input that was cut.
type union struct {
	holdings []holding
	cuts     []*gatheredCut // in order of first appearance
	byID     map[uint64]*gatheredCut
}

// A holding is a sorted set of digests, and the input that brought it.
type holding struct {
	input   int
	digests []uint64
}

// A gatheredCut is a cut with the pieces of all inputs.
type gatheredCut struct {
	cut
	input   int   // the first to have a piece
	owners  []int // for each of the spans, which are in order, its input
	covered int64
	whole   bool
	overlap *overlap // the first
}

// An overlap is a span that two inputs have.
type overlap struct {
	Span
	earlier, later int
}

func (u *union) add(input int, r *record) {
	if r == nil {
		return
	}
	u.holdings = append(u.holdings, holding{input, r.Digests})
	for i := range r.Cuts {
		u.addCut(input, &r.Cuts[i])
	}
}

func (u *union) addCut(input int, c *cut) {
	g := u.byID[c.ID]
	if g == nil {
		g = &gatheredCut{cut: cut{Division: c.Division, Inner: c.Inner}, input: input}
		u.byID[c.ID], u.cuts = g, append(u.cuts, g)
	}
	g.add(input, c)
	if g.whole || g.covered < g.Size {
		return
	}
	g.whole = true
	digests := slices.Clone(g.Digests)
	if g.claimsID() {
		digests = append(digests, g.ID)
	}
	u.holdings = append(u.holdings, holding{g.input, asSet(digests)})
	u.add(g.input, g.Inner)
}

func (g *gatheredCut) add(input int, c *cut) {
	if c.Pieces != g.Pieces {
		g.Pieces = 0
	}
	g.Rows += c.Rows
	before := g.covered
	for _, span := range c.Spans {
		g.addSpan(input, span)
	}
	if g.covered == before { // a repeat, whose rows are in the digests already
		return
	}
	for file, digest := range c.Digests {
		if file == len(g.Digests) {
			g.Digests = append(g.Digests, 0)
		}
		g.Digests[file] += digest
	}
}

// addSpan adds what is new of a span, and notes the first overlap.
func (g *gatheredCut) addSpan(input int, s Span) {
	for i := sort.Search(len(g.Spans), func(i int) bool { return g.Spans[i].To > s.From }); s.From < s.To; i++ {
		end := s.To
		switch {
		case i < len(g.Spans) && g.Spans[i].From <= s.From:
			end = min(end, g.Spans[i].To)
			if g.overlap == nil {
				g.overlap = &overlap{Span{s.From, end}, g.owners[i], input}
			}
			s.From = end
			continue
		case i < len(g.Spans):
			end = min(end, g.Spans[i].From)
		}
		g.Spans = slices.Insert(g.Spans, i, Span{s.From, end})
		g.owners = slices.Insert(g.owners, i, input)
		g.covered += end - s.From
		s.From = end
	}
}

// gaps returns the spans that no input has.
func (g *gatheredCut) gaps() (gaps []Span) {
	var end int64
	for _, s := range append(slices.Clip(g.Spans), Span{g.Size, g.Size}) {
		if end < s.From {
			gaps = append(gaps, Span{end, s.From})
		}
		end = s.To
	}
	return gaps
}

// record returns the union as one record.
func (u *union) record() *record {
	r := &record{Digests: asSet(concat(u.holdings))}
	for _, g := range u.cuts {
		if !g.whole {
			r.Cuts = append(r.Cuts, g.cut)
		}
	}
	return r
}

// touched returns the holdings, and one more for each cut that lacks pieces: some rows of its inputs are there.
func (u *union) touched() []holding {
	holdings := slices.Clone(u.holdings)
	for _, g := range u.cuts {
		if !g.whole {
			holdings = append(holdings, holding{g.input, asSet(g.appendDigests(nil))})
		}
	}
	slices.SortStableFunc(holdings, func(a, b holding) int { return a.input - b.input })
	return holdings
}

func concat(holdings []holding) []uint64 {
	var n int
	for _, h := range holdings {
		n += len(h.digests)
	}
	all := make([]uint64, 0, n)
	for _, h := range holdings {
		all = append(all, h.digests...)
	}
	return all
}

// holders returns the inputs that hold a digest, in order.
func holders(holdings []holding, digest uint64) (inputs []int) {
	for _, h := range holdings {
		if _, found := slices.BinarySearch(h.digests, digest); found {
			inputs = append(inputs, h.input)
		}
	}
	return inputs
}
