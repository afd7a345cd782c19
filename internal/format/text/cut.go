package text

import "bytes"

// Cut returns the length of the whole rows at the front of buf, which starts at a row, and the number of
// physical lines in them. A CR at the very end is no row's end yet, since an LF may follow. If atEOF, all of
// buf counts, and it is the scanner that reports an unclosed quote.
func (d Dialect) Cut(buf []byte, atEOF bool) (n, lines int) {
	c := Cutter{Dialect: d}
	return c.Cut(buf, atEOF)
}

// A Cutter cuts a buffer that grows. Where it finds no whole row it remembers what it has seen, so the next call
// must pass the same bytes, with more after them. Once it has found a row it starts afresh.
type Cutter struct {
	Dialect Dialect

	seen, lines int
	state       quoteState
	rare        rareCut
}

type quoteState uint8

const (
	outside    quoteState = iota
	inside                // a quoted field
	justClosed            // the last byte closed a quoted field, unless another quote follows
)

// Cut is like Dialect.Cut, and looks only at what is new in buf.
func (c *Cutter) Cut(buf []byte, atEOF bool) (n, lines int) {
	d := c.Dialect
	if !atEOF && d.Format != Lines && len(buf) > c.seen && buf[len(buf)-1] == '\r' {
		buf = buf[:len(buf)-1]
	}
	lines, quotes := d.census(buf[c.seen:])
	switch {
	case atEOF:
		n = len(buf)
		if !d.Terminated(buf) {
			lines++
		}
	case d.hidesLineEnds():
		n = c.lastRareRowEnd(buf)
	case d.Comment != "" && d.Quoted:
		n = c.lastRowEndAmongComments(buf)
	case quotes || c.state != outside:
		n = c.lastQuotedRowEnd(buf)
	case lines > 0:
		x, y := d.lineEnds()
		n = afterLast(buf, x, y)
	}
	lines += c.lines
	if n == 0 {
		c.seen, c.lines = len(buf), lines
		return 0, 0
	}
	*c = Cutter{Dialect: d}
	return n, lines - d.CountLines(buf[n:])
}

// lastQuotedRowEnd reads from the start of what is new only where its end does not reveal the state of quoting.
func (c *Cutter) lastQuotedRowEnd(buf []byte) int {
	const leastNew = 256 // for fewer bytes, following every quote is as quick
	if len(buf)-c.seen > leastNew {
		if n := c.Dialect.lastEndAfterResync(buf, max(1, c.seen)); n > 0 {
			return n
		}
	}
	var n int
	n, c.state = c.Dialect.followQuotes(buf, c.seen, c.state)
	return n
}

// lastEndAfterResync returns the end of the last row in buf, or 0 if the bytes from least on do not show it. Most
// quoted fields reveal the state of quoting: see resync. So it tries ever longer tails.
func (d Dialect) lastEndAfterResync(buf []byte, least int) int {
	const firstTail, growth = 256, 8 // a few usual rows; few tries
	for tail, from := firstTail, len(buf); from > least; tail *= growth {
		from = max(least, len(buf)-tail)
		if at := d.resync(buf, from); at > 0 {
			if n, _ := d.followQuotes(buf, at, outside); n > 0 {
				return n
			}
		}
	}
	return 0
}

// lastRowEndAmongComments follows quotes from the start, since those in a comment count for nothing.
func (c *Cutter) lastRowEndAmongComments(buf []byte) (end int) {
	d := c.Dialect
	at := c.seen
	if at < len(d.Comment) { // too little was seen to tell
		at, c.state = 0, outside
	}
	for at < len(buf) {
		if d.IsComment(buf[end:]) {
			if at = fieldEnd(buf, at, '\n'); at == len(buf) {
				break
			}
			end = afterLineEnd(buf, at)
			at = end
			continue
		}
		next := d.findComment(buf, at)
		var n int
		n, c.state = d.followQuotes(buf[:next], at, c.state)
		end, at = max(end, n), next
	}
	return end
}

// resync returns a position after from that is certainly outside quotes, or 0. An odd number of quotes in the middle
// of a field shows one: they either close a quoted field or are ordinary bytes of an unquoted one.
func (d Dialect) resync(buf []byte, from int) int {
	for {
		first := nextQuote(buf, from)
		for from = first; from < len(buf) && buf[from] == '"'; {
			from++
		}
		if from == len(buf) {
			return 0
		}
		if (from-first)%2 == 1 && buf[first-1] != '"' && !d.startsField(buf, first) {
			return from
		}
	}
}

// followQuotes returns the end of the last row that ends in buf[at:], or 0, and the state at the end of buf.
func (d Dialect) followQuotes(buf []byte, at int, state quoteState) (end int, _ quoteState) {
	for at < len(buf) {
		q := nextQuote(buf, at)
		if state != inside && q > at {
			state = outside
			if n := afterLast(buf[at:q], '\n', '\r'); n > 0 {
				end = at + n
			}
		}
		switch {
		case q == len(buf):
		case state == inside:
			state = justClosed
		case state == justClosed || d.startsField(buf, q):
			state = inside
		}
		at = q + 1
	}
	return end, state
}

// nextQuote returns the index of the first quote from at on, or len(buf).
func nextQuote(buf []byte, at int) int {
	if i := bytes.IndexByte(buf[at:], '"'); i >= 0 {
		return at + i
	}
	return len(buf)
}

// startsField reports whether a field's text starts at i, given that i is outside quotes.
func (d Dialect) startsField(buf []byte, i int) bool {
	if i == 0 {
		return true
	}
	c := buf[i-1]
	return c == d.Sep || isLineEnd(c) || d.Padded && c == ' ' && i > 1 && buf[i-2] == d.Sep
}

// census counts the line ends in buf, and reports whether it has a quote that may matter.
func (d Dialect) census(buf []byte) (lines int, quotes bool) {
	if d.Format == Lines {
		return bytes.Count(buf, []byte{d.End()[0]}), false
	}
	lines, quotes = countLineEnds(buf)
	return lines, quotes && d.Format == Delimited && d.Quoted
}

// CountLines returns the number of line ends in data, quoted ones too. The byte at an offset of a chunk
// lies CountLines(chunk[:offset]) lines after the chunk's first.
func (d Dialect) CountLines(data []byte) int {
	lines, _ := d.census(data)
	return lines
}

// FirstRow returns the length of the first row of buf with its line end, or 0 if buf holds no whole row.
func (d Dialect) FirstRow(buf []byte, atEOF bool) int {
	var end int
	switch {
	case d.Format == Lines:
		if i := bytes.IndexByte(buf, d.End()[0]); i >= 0 {
			return i + 1
		}
		end = len(buf)
	case d.Format == Delimited && !d.IsComment(buf):
		for more, at := true, d.firstField(buf); more; end = at {
			end, _ = d.field(buf, at)
			at, more = d.nextField(buf, end)
		}
	default:
		end = fieldEnd(buf, 0, '\n')
	}
	if !atEOF && (end == len(buf) || end == len(buf)-1 && buf[end] == '\r') {
		return 0
	}
	return afterLineEnd(buf, end)
}

// LastLine returns the last physical line of buf, with its line end if it has one.
func (d Dialect) LastLine(buf []byte) []byte {
	x, y := d.lineEnds()
	body := trimLast(trimLast(buf, x), y)
	if x == y {
		body = trimLast(buf, x)
	}
	return buf[afterLast(body, x, y):]
}

// lineEnds returns the two bytes, perhaps the same, with which a row may end.
func (d Dialect) lineEnds() (x, y byte) {
	if d.Format == Lines {
		return d.End()[0], d.End()[0]
	}
	return '\n', '\r'
}

// Terminated reports whether buf is empty or ends in a line end.
func (d Dialect) Terminated(buf []byte) bool {
	x, y := d.lineEnds()
	return len(buf) == 0 || buf[len(buf)-1] == x || buf[len(buf)-1] == y
}

// Terminate appends a line end to the last bytes of an input, unless they have one or are empty.
func (d Dialect) Terminate(buf []byte) []byte {
	if d.Terminated(buf) {
		return buf
	}
	return append(buf, d.End()...)
}

// Body returns a row of a Batch without its line end.
func (d Dialect) Body(row []byte) []byte {
	if d.Format == Lines || d.Format == Typed {
		return row
	}
	return trimLast(trimLast(row, '\n'), '\r')
}

func trimLast(b []byte, c byte) []byte {
	if len(b) > 0 && b[len(b)-1] == c {
		return b[:len(b)-1]
	}
	return b
}

// Blank reports whether a row has nothing but spaces and separators before its line end.
func (d Dialect) Blank(row []byte) bool {
	if d.SepTail != "" {
		return d.rareBlank(row)
	}
	sep := d.Sep
	if d.Format != Delimited {
		sep = '\t'
	}
	for _, c := range row {
		if c != ' ' && c != sep {
			return isLineEnd(c)
		}
	}
	return true
}
