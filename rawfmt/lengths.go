package rawfmt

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
	suffixBytes  int // not stored: what is left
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
	low, high := lengths[0], lengths[0]
	for _, n := range lengths {
		low, high = min(low, n), max(high, n)
	}
	c := column{base: int(low)}
	switch {
	case high-low > 0xff:
		c.width = 2
		for _, n := range lengths {
			dst = le.AppendUint16(dst, n-low)
		}
	case high > low:
		c.width = 1
		narrow := dst[len(dst):][:len(lengths)]
		for i, n := range lengths {
			narrow[i] = byte(n - low)
		}
		dst = dst[:len(dst)+len(lengths)]
	}
	return dst, c
}

// readLengths fills rows with lengths in place of offsets.
func (t trailer) readLengths(stored []byte, rows []place) {
	shared, key, payload := t.columns[sharedColumn], t.columns[keyColumn], t.columns[payloadColumn]
	keys := stored[shared.width*len(rows):]
	payloads := keys[key.width*len(rows):]
	for i := range rows {
		rows[i] = place{shared: shared.at(stored, i), key: key.at(keys, i), payload: payload.at(payloads, i)}
	}
}

func (c column) at(stored []byte, i int) uint32 {
	switch c.width {
	case 0:
		return uint32(c.base)
	case 1:
		return uint32(c.base) + uint32(stored[i])
	}
	return uint32(c.base) + uint32(le.Uint16(stored[2*i:]))
}
