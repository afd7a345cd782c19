package key

import "github.com/xsort/xsort/extsort/sortkey"

// LineGrowth is the most by which a restored line is longer than its key: that of a plain number with all its trailing zeros.
const LineGrowth = 64

// Restores reports whether AppendLine can give back a line from its key.
func (e *LineEncoder) Restores() bool { return e.restores }

// AppendLine appends the line that key was made from, without a line end, and may
// scribble on dst's capacity up to len(key)+LineGrowth bytes on. It changes nothing
// in e, so goroutines may share an encoder for this. A damaged key gives some other line.
func (e *LineEncoder) AppendLine(dst, key []byte) []byte {
	if e.wholeFolded {
		return appendFoldedLine(dst, key, e.order.Reverse)
	}
	tail, body, how := e.cutLastResort(key)
	if tail == nil {
		return appendNumberLine(dst, body, how, e.parts[0].flip)
	}
	at := len(dst)
	dst = append(dst, tail...)
	if e.order.Reverse {
		sortkey.Descending(dst[at:])
		dst, _, _ = sortkey.CutBytes(dst[:at], dst[at:])
	}
	return dst
}

// Lines is AppendLine for many keys, and faster. It sets lines[:n], which lie in
// the keys or in buf, and stops early when buf is full: n is 0 only if buf is too
// small for the first line.
func (e *LineEncoder) Lines(keys, lines [][]byte, buf []byte) (n int) {
	var starts [groupRows]uint8
	for n < len(keys) {
		if e.wholeNumber {
			count := min(len(keys)-n, len(starts), len(buf)/integerStride)
			count = formatIntegers(keys[n:n+count], flipWord(e.parts[0].flip), buf, starts[:])
			for i, start := range starts[:count] {
				lines[n+i] = buf[start:integerStride]
				buf = buf[integerStride:]
			}
			n += count
			if count > 0 {
				continue
			}
		}
		var line []byte
		if !e.order.Reverse && !e.wholeFolded {
			line, _, _ = e.cutLastResort(keys[n])
		}
		if line == nil {
			if len(buf) < len(keys[n])+LineGrowth {
				break
			}
			line = e.AppendLine(buf[:0], keys[n])
			buf = buf[len(line):]
		}
		lines[n] = line
		n++
	}
	return n
}

// cutLastResort returns the end of key that holds the line, or if that is nil, the
// plain number that is the line.
func (e *LineEncoder) cutLastResort(key []byte) (tail, body []byte, how spelling) {
	if e.wholeNumber {
		n, how := cutNumber(key, e.parts[0].flip)
		if !how.textFollows() {
			return nil, key[:n], how
		}
		return key[n+1:], nil, 0
	}
	for i := range e.parts {
		key = key[min(e.partLen(&e.parts[i], key), len(key)):]
	}
	if key == nil {
		key = []byte{}
	}
	return key, nil, 0
}

func appendNumberLine(dst, body []byte, how spelling, flip byte) []byte {
	if flip != 0 {
		var ascending [maxPlainBody]byte
		body = ascending[:copy(ascending[:], body)]
		sortkey.Descending(ascending[:])
	}
	if len(body) == 0 || how > afterAll || !hasPlainSpelling(body) {
		return dst
	}
	return appendPlain(dst, body, how, '.')
}

// partLen may exceed the length of a damaged key.
func (e *LineEncoder) partLen(p *linePart, key []byte) int {
	switch p.order {
	case Numeric:
		n, _ := cutNumber(key, p.flip)
		return n + 1
	case Human:
		n, _ := cutNumber(key[min(1, len(key)):], p.flip)
		return n + 2
	case General:
		return floatKeyLen
	case Month:
		return 1
	case Version:
		return textEnd(key, 0, p.flip)
	case Random:
		if e.onlyHashed(p) {
			return 8
		}
		return textEnd(key, 8, p.flip)
	}
	if e.collator != nil {
		return tieBrokenLen(key, p.flip)
	}
	return textEnd(key, 0, p.flip)
}
