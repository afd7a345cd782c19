// Package coverage keeps rows from being counted twice, or not at all, when stored results are combined.
//
// A raw file may end with a record of what it was made from: the digest of each input that its states
// cover, and which shards of which input it holds. A job's Ledger gathers the records of its inputs,
// refuses repeats and gaps, and makes the record of the output. docs/raw-format.md has the layout.
package coverage

import (
	"fmt"
	"slices"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/zeebo/xxh3"

	"github.com/xsort/xsort/internal/rawfile"
)

// A record says what one segment of a raw file was made from.
type record struct {
	// Digests are those of the inputs that it covers whole, in rising order.
	Digests []uint64 `msgpack:"digests,omitempty"`
	// Cuts are the inputs of which it has some pieces.
	Cuts []cut `msgpack:"cuts,omitempty"`
	// Census describes the values of the columns with no type that its rows are ordered by. The input layer reads it.
	Census []byte `msgpack:"census,omitempty"`
	// Currencies has, by column, that of the amounts in stored states.
	Currencies currencies `msgpack:"currencies,omitempty"`
}

// A cut is the input of a job that was run in pieces, and those pieces that a file holds.
type cut struct {
	Division `msgpack:",inline"`
	Spans    []Span `msgpack:"spans"`
	// Rows is how many rows the pieces had.
	Rows int64 `msgpack:"rows"`
	// Digests has, for each file of the input, the digest of its rows in these pieces.
	Digests []uint64 `msgpack:"digests,omitempty"`
	// Inner is what the input's own files were made from.
	Inner *record `msgpack:"inner,omitempty"`
}

// A Division is the way in which an input is cut into pieces.
type Division struct {
	// ID is the same for all pieces of one input, wherever they are made.
	ID uint64 `msgpack:"id"`
	// Size is where the last piece ends: the bytes of the input or, with ByKey, the number of parts.
	Size int64 `msgpack:"size"`
	// Pieces is the N of J/N, or 0 for byte ranges.
	Pieces int `msgpack:"pieces,omitempty"`
	// ByKey says that the pieces are key ranges. Each has whole groups, so it is of use without the others.
	ByKey bool `msgpack:"by_key,omitempty"`
}

// A Span is one piece of a Division: From up to, but without, To.
type Span struct {
	From int64 `msgpack:"from"`
	To   int64 `msgpack:"to"`
}

// digestOf adds up the hashes of rows without their line ends. A sum depends neither on the order of the
// rows nor on how they were cut into chunks, and the digests of an input's shards add up to its own.
// No rows have the digest 0.
func (l *Ledger) digestOf(rows [][]byte) (digest uint64) {
	for _, row := range rows {
		n := len(row)
		for n > 0 && !l.TypedRows && (row[n-1] == '\n' || row[n-1] == '\r') {
			n--
		}
		digest += xxh3.Hash(row[:n])
	}
	return digest
}

// asSet sorts digests in place, and drops repeats and the digest of no rows.
func asSet(digests []uint64) []uint64 {
	slices.Sort(digests)
	digests = slices.Compact(digests)
	if len(digests) > 0 && digests[0] == 0 {
		return digests[1:]
	}
	return digests
}

func (r *record) empty() bool {
	return r == nil || len(r.Digests)+len(r.Cuts)+len(r.Census)+len(r.Currencies) == 0
}

// appendDigests appends the digests of all inputs of which the record covers any rows.
func (r *record) appendDigests(dst []uint64) []uint64 {
	if r == nil {
		return dst
	}
	dst = append(dst, r.Digests...)
	for i := range r.Cuts {
		dst = r.Cuts[i].appendDigests(dst)
	}
	return dst
}

func (c *cut) appendDigests(dst []uint64) []uint64 {
	if c.claimsID() {
		dst = append(dst, c.ID)
	}
	return c.Inner.appendDigests(dst)
}

// claimsID reports whether the cut's ID counts among the digests, so that one of its shards is known
// beside states that have them all.
func (c *cut) claimsID() bool { return !c.ByKey && c.Rows > 0 }

// depth returns how many times pieces have been cut from pieces.
func (r *record) depth() (depth int) {
	if r != nil {
		for _, c := range r.Cuts {
			depth = max(depth, 1+c.Inner.depth())
		}
	}
	return depth
}

// memory returns about how much heap the record takes.
func (r *record) memory() int64 {
	if r == nil {
		return 0
	}
	const digestSize, spanSize, cutSize, recordSize = 8, 16, 128, 48
	n := int64(recordSize + digestSize*len(r.Digests))
	for _, c := range r.Cuts {
		n += int64(cutSize+digestSize*cap(c.Digests)+spanSize*cap(c.Spans)) + c.Inner.memory()
	}
	return n
}

func parseRecord(body []byte) (*record, error) {
	r := new(record)
	err := rawfile.CheckMsgpack(body)
	if err == nil {
		err = msgpack.Unmarshal(body, r)
	}
	if err != nil || !r.valid() {
		return nil, fmt.Errorf("%w: the record of what it covers makes no sense", rawfile.ErrDamaged)
	}
	return r, nil
}

func (r *record) valid() bool {
	if r == nil {
		return true
	}
	for _, c := range r.Cuts {
		outside := func(s Span) bool { return s.From < 0 || s.To < s.From || s.To > c.Size }
		if c.Size < 0 || c.Pieces < 0 || slices.ContainsFunc(c.Spans, outside) || !c.Inner.valid() {
			return false
		}
	}
	return slices.IsSorted(r.Digests)
}
