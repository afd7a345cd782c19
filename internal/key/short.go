package key

import (
	"encoding/binary"

	"github.com/xsort/xsort/extsort/sortkey"
)

// Most keys are a few short words and numbers. encodeShort builds those a column
// at a time, each row in a fixed stretch of scratch, so that its loops decide
// little and store whole words. It gives the same bytes as Encoder.put.
const (
	groupRows     = 64 // one bit each
	maxShortParts = 8
)

// group is the rows that encodeShort is working on.
type group struct {
	keys   []byte // stride bytes for each row, then room for a slot
	stride int
	sizes  [groupRows]uint8
	left   uint64 // rows that are not short
}

// encodeShort sets keys for the rows from that one on. It returns a bit for each
// row that it left out.
func (e *Encoder) encodeShort(cols [][][]byte, kinds [][]Kind, from int, keys [][]byte) (left uint64) {
	s := &e.out
	stride := 40 + 16*len(e.parts)
	// After an error the caller goes on from the next row, and doing the rest of a
	// group again for each bad row would be quadratic.
	if !e.short || e.failed || s.limit < stride {
		return 1<<len(keys) - 1
	}
	g := group{keys: s.take(stride*len(keys) + len(slot{})), stride: stride}
	for i := range e.parts {
		p, values := &e.parts[i], cols[i][from:from+len(keys)]
		var valueKinds []Kind
		if i < len(kinds) && kinds[i] != nil {
			valueKinds = kinds[i][from : from+len(keys)]
		}
		if p.Type == TypeDate {
			g.putDates(p, values)
		} else {
			g.putValues(p, values, valueKinds, e.format.DecimalMark())
		}
	}
	for row := range keys {
		keys[row] = g.keys[row*stride:][:g.sizes[row%groupRows]]
	}
	return g.left
}

func flipWord(flip byte) uint64 { return uint64(int8(flip)) }

// shortMargin is the most that a part's stores reach beyond its value's length.
const shortMargin = 16

func (g *group) putValues(p *part, values [][]byte, kinds []Kind, mark byte) {
	desc, zeroStep := flipWord(p.flip), perZero
	if p.Type == TypeNum {
		zeroStep = 0
	}
	for row, value := range values {
		size, n := int(g.sizes[row%groupRows]), len(value)
		out := (*slot)(g.keys[row*g.stride+size:])
		if uint(n-1) >= uint(len(slot{})-9) || size+n+shortMargin > g.stride || cap(value) < len(window{}) {
			g.putNull(p, row, value)
			continue
		}
		in, kind := (*window)(value[:len(window{})]), Text
		if row < len(kinds) {
			kind = kinds[row]
		}
		head := 0
		if !isOwnHead(in[0]) || p.Type == TypeNum {
			if p.Type != TypeText && (kind == Text || kind == Number && mark == '.') {
				if size := putPlain(out, in, uint(n), mark, zeroStep, desc); size > 0 {
					g.sizes[row%groupRows] += uint8(size)
					continue
				}
			}
			if p.Type != TypeText && (in[4] != '-' || in[3]-'0' > 9 || n < 5 || p.Type == TypeNum) {
				body, used, how := putUsual(out, in, n, mark, desc)
				if used == n && how != beforePlain && (kind != Number || mark == '.') {
					if p.Type == TypeNum {
						how = plain
					} else if kind == String {
						how += plainString - plain
					}
					out[body&31] = endByte(in[0], how) ^ byte(desc)
					g.sizes[row%groupRows] += uint8(body + 1)
					continue
				}
				// Of the rest, only what starts like an ISO date is surely text.
				if p.Type == TypeNum || used == 0 || used == n || in[used] != '-' {
					kind = Nested
				}
			}
			out[0], head = headLowText^byte(desc), 1
		}
		// As sortkey.AppendBytes, for text that needs no escapes.
		var low uint64
		i := 0
		for ; i+8 <= n; i += 8 {
			word := binary.LittleEndian.Uint64(in[i:])
			low |= (word - 0x0202020202020202) &^ word
			binary.LittleEndian.PutUint64(out[head+i:], word^desc)
		}
		word, mask := binary.LittleEndian.Uint64(in[i:]), lowBytes[n&7]
		low |= (word - 0x0202020202020202) &^ word & mask
		binary.LittleEndian.PutUint64(out[head+i:], word&mask^desc)
		g.sizes[row%groupRows] += uint8(head + n + 1)
		if low&0x8080808080808080 != 0 || kind > String || in[0] >= headHiText {
			g.left |= 1 << (row % groupRows)
		}
	}
}

// putNull appends a null, and leaves out a row with any other value.
func (g *group) putNull(p *part, row int, value []byte) {
	size := int(g.sizes[row%groupRows])
	if value != nil || size == g.stride {
		g.left |= 1 << (row % groupRows)
		return
	}
	g.keys[row*g.stride+size] = p.null
	g.sizes[row%groupRows]++
}

func (g *group) putDates(p *part, values [][]byte) {
	for row, value := range values {
		size := int(g.sizes[row%groupRows])
		t, _, ok := parseISO(value)
		if !ok || size+shortMargin > g.stride {
			g.putNull(p, row, value)
			continue
		}
		key := appendInstant(g.keys[row*g.stride+size:][:0], t)
		if p.Desc {
			sortkey.Descending(key)
		}
		g.sizes[row%groupRows] += uint8(len(key))
	}
}
