package rawfile

// A block ends with three columns of lengths (shared with the previous key, key, payload) and a
// trailer. A column stores each row's excess over a base in 0, 1 or 2 bytes, so equal lengths are free.
const (
	sharedColumn = iota
	keyColumn
	payloadColumn
	columnCount

	trailerSize = 5*columnCount + 4
)

type column struct{ base, width int }

type trailer struct {
	columns      [columnCount]column
	payloadBytes int
	suffixBytes  int    // not stored: what is left
	stored       []byte // a copy of the suffixes and the columns, while they are expanded
}

// single returns the columns of a block of one row.
func single(key, payload int) [columnCount]column {
	return [...]column{keyColumn: {base: key}, payloadColumn: {base: payload}}
}

func (t trailer) append(dst []byte) []byte {
	for _, c := range t.columns {
		dst = append(le.AppendUint32(dst, uint32(c.base)), byte(c.width))
	}
	return le.AppendUint32(dst, uint32(t.payloadBytes))
}

func parseTrailer(plain []byte, rows int) (t trailer, ok bool) {
	stored := plain[len(plain)-trailerSize:]
	t.payloadBytes = int(le.Uint32(stored[5*columnCount:]))
	t.suffixBytes = len(plain) - trailerSize - t.payloadBytes
	for i := range t.columns {
		c := column{base: int(le.Uint32(stored[5*i:])), width: int(stored[5*i+4])}
		if c.width > 2 || c.base > MaxRowSize {
			return t, false
		}
		t.columns[i] = c
		t.suffixBytes -= c.width * rows
	}
	return t, t.suffixBytes >= 0
}

// appendColumn stores lengths, which must not be empty.
func appendColumn(dst []byte, lengths []uint16) ([]byte, column) {
	low, high := bounds(lengths)
	c := column{base: int(low)}
	switch {
	case high-low > 0xff:
		c.width = 2
		for _, n := range lengths {
			dst = le.AppendUint16(dst, n-low)
		}
	case high > low:
		c.width = 1
		narrow(dst[len(dst):][:len(lengths)], lengths, low)
		dst = dst[:len(dst)+len(lengths)]
	}
	return dst, c
}

// narrow stores each length's excess over base, which fits a byte, four at a time.
func narrow(dst []byte, lengths []uint16, base uint16) {
	bases := uint64(base) * 0x0001_0001_0001_0001
	for ; len(lengths) >= 4 && len(dst) >= 4; dst, lengths = dst[4:], lengths[4:] {
		four := (uint64(lengths[0]) | uint64(lengths[1])<<16 | uint64(lengths[2])<<32 | uint64(lengths[3])<<48) - bases
		four |= four >> 8
		le.PutUint32(dst, uint32(four)&0xffff|uint32(four>>32)<<16)
	}
	for i, n := range lengths {
		dst[i] = byte(n - base)
	}
}

// A lengthReader reads a column without a branch on its width.
type lengthReader struct{ at, width, mask, base int }

func (t *trailer) readers(rows int) (readers [columnCount]lengthReader) {
	at := t.suffixBytes
	for i, c := range t.columns {
		readers[i] = lengthReader{at, c.width, 1<<(8*c.width) - 1, c.base}
		at += c.width * rows
	}
	return readers
}

func (r *lengthReader) get(stored []byte, row int) int {
	return r.base + int(le.Uint16(stored[r.at+row*r.width:]))&r.mask
}
