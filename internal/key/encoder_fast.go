package key

import (
	"encoding/binary"
	"math/bits"

	"github.com/xsort/xsort/extsort/sortkey"
)

// Most keys are a few short words and numbers. Those are built a column at a time,
// each row in a fixed stretch of scratch, so that the loops decide little and store
// whole words. The bytes are the same as on the general path.
const (
	groupRows     = 64 // one bit each
	maxShortParts = 8  // keep the size of a key within a byte
)

// group is the rows whose short keys are being built.
type group struct {
	keys   []byte // stride bytes for each row, then room for a slot
	stride int
	sizes  [groupRows]uint8
	left   uint64 // rows that are not short
}

// column says how a group takes the values of one part.
type column struct {
	desc     uint64 // all ones if descending
	mark     byte
	zeroStep spelling // perZero, or 0 where a number's spelling plays no part
	numbers  bool
	texts    bool
	textRows uint64 // those that were taken for text
}

func flipWord(flip byte) uint64 { return uint64(int8(flip)) }

// allRows has a bit for each of n rows.
func allRows(n int) uint64 { return 1<<n - 1 }

// begin reports false if so many parts could make a key too long for s.
func (g *group) begin(s *scratch, rows, parts int) bool {
	const forAll, forEach = 40, 16 // bytes: one value of the longest short kind, and a usual one for each part
	g.stride = forAll + forEach*parts
	if s.limit < g.stride {
		return false
	}
	g.keys = s.take(g.stride*rows + len(slot{}))
	return true
}

func (g *group) finish(keys [][]byte) (left uint64) {
	rest, stride := g.keys, g.stride
	for row := range keys {
		keys[row] = rest[:g.sizes[row%groupRows]]
		rest = rest[stride:]
	}
	return g.left
}

// encodeShort sets keys for the rows from that one on. It returns a bit for each
// row that it left out.
func (e *Encoder) encodeShort(cols [][][]byte, kinds [][]Kind, from int, keys [][]byte) (left uint64) {
	// After an error the caller goes on from the next row, and doing the rest of a
	// group again for each bad row would be quadratic.
	var g group
	if !e.short || e.format.Accounting || e.failed || !g.begin(&e.out, len(keys), len(e.parts)) {
		return allRows(len(keys))
	}
	for i := range e.parts {
		p, values := &e.parts[i], cols[i][from:from+len(keys)]
		valueKinds := allText[:len(keys)]
		if i < len(kinds) && kinds[i] != nil {
			valueKinds = kinds[i][from : from+len(keys)]
		}
		c := column{desc: flipWord(p.flip), mark: e.format.DecimalMark(), numbers: p.Type != TypeText, texts: p.Type != TypeNum}
		if p.Type == Untyped {
			c.zeroStep = perZero
		}
		var rest uint64
		if p.Type == TypeDate {
			rest = g.putDates(values, p.Desc)
		} else {
			rest = g.putColumn(&c, values, valueKinds)
		}
		g.putNulls(rest, values, p.null)
		p.others = append(p.others[:e.groups], rest|c.textRows)
	}
	e.groups++
	return g.finish(keys)
}

var allText [groupRows]Kind

// shortMargin is the most that putValues stores beyond a value's length.
const shortMargin = 16

// putValues appends the values of those rows, and returns the ones it could not.
func (g *group) putValues(rows uint64, c *column, values [][]byte, kinds []Kind) (left uint64) {
	for ; rows != 0; rows &= rows - 1 {
		row := bits.TrailingZeros64(rows) % groupRows
		value, kind, size := values[row], kinds[row], int(g.sizes[row])
		n, added := len(value), 0
		if uint(n-1) < uint(len(slot{})-9) && size+n+shortMargin <= g.stride && cap(value) >= len(window{}) {
			out, in := (*slot)(g.keys[row*g.stride+size:]), (*window)(value[:len(window{})])
			// A digit and a hyphen, as in an ISO date, rule out a number.
			isText := !c.numbers || in[0] > '9' || n > 4 && in[4] == '-' && in[3]-'0' < 10
			if !isText && (kind != Number || c.mark == '.') {
				added = c.writeNumber(out, in, n, kind)
			} else if isText && c.texts && kind <= String {
				added = writeShortText(out, in, n, c.desc)
				c.textRows |= 1 << row
			}
		}
		g.sizes[row] += uint8(added)
		if added == 0 {
			left |= 1 << row
		}
	}
	return left
}

// writeNumber writes the key of a plain number and returns its length, or 0.
func (c *column) writeNumber(out *slot, in *window, n int, kind Kind) int {
	quoted := kind == String && c.zeroStep != 0
	if !quoted {
		if size := writeShortNumber(out, in, uint(n), c.mark, c.zeroStep, c.desc); size > 0 {
			return size
		}
	}
	body, used, how := writeCommonNumber(out, in, n, c.mark, c.desc)
	switch {
	case used != n || how == beforePlain:
		return 0
	case quoted:
		how += plainString - plain
	case c.zeroStep == 0:
		how = plain
	}
	out[body&31] = endByte(in[0], how) ^ byte(c.desc)
	return body + 1
}

// writeShortText writes what part.putText would and returns its length, or 0 for
// text that needs an escape.
func writeShortText(out *slot, in *window, n int, desc uint64) int {
	head := 0
	if in[0] <= headLowText {
		out[0], head = headLowText^byte(desc), 1
	}
	var low uint64
	i := 0
	for ; i+8 <= n; i += 8 {
		word := binary.LittleEndian.Uint64(in[i&31:])
		low |= belowTwo(word)
		binary.LittleEndian.PutUint64(out[head+i&31:], word^desc)
	}
	word, mask := binary.LittleEndian.Uint64(in[i:]), lowBytes[n&7]
	binary.LittleEndian.PutUint64(out[head+i:], word&mask^desc)
	if low|belowTwo(word)&mask != 0 || in[0] >= headHiText {
		return 0
	}
	return head + n + 1
}

// putNulls appends the nulls among those rows, and leaves the others out.
func (g *group) putNulls(rows uint64, values [][]byte, null byte) {
	for ; rows != 0; rows &= rows - 1 {
		row := bits.TrailingZeros64(rows) % groupRows
		if size := int(g.sizes[row]); values[row] == nil && size < g.stride {
			g.keys[row*g.stride+size] = null
			g.sizes[row]++
		} else {
			g.left |= 1 << row
		}
	}
}

func (g *group) putDates(values [][]byte, desc bool) (left uint64) {
	for row, value := range values {
		size := int(g.sizes[row%groupRows])
		t, _, ok := parseISO(value)
		if !ok || size+shortMargin > g.stride {
			left |= 1 << row
			continue
		}
		key := appendInstant(g.keys[row*g.stride+size:][:0], t)
		if desc {
			sortkey.Descending(key)
		}
		g.sizes[row%groupRows] += uint8(len(key))
	}
	return left
}
