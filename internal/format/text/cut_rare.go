package text

import (
	"bytes"
	"strings"
)

// hidesLineEnds reports whether a rare dialect has line ends that end no row, so that only rareCut can cut it.
func (d *Dialect) hidesLineEnds() bool { return d.Rare() && (d.Quoted || d.Escape != 0) }

// A rareCut is how far a Cutter has followed the quotes and escapes of a rare dialect.
type rareCut struct {
	at    int
	plain int // the bytes from here up to at are neither quoted nor escaped
}

// lastRareRowEnd goes from one quote or escape to the next. It stops before an escape that it cannot see the end of.
func (c *Cutter) lastRareRowEnd(buf []byte) (end int) {
	d, r := &c.Dialect, &c.rare
	if r.at < len(d.Comment) { // too little was seen to tell
		*r, c.state = rareCut{}, outside
	}
	for r.at < len(buf) {
		next := d.quoteOrEscape(buf, r.at)
		if c.state != inside && next > r.at {
			c.state = outside
			if n := afterLast(buf[r.at:next], '\n', '\r'); n > 0 {
				end, r.plain = r.at+n, r.at+n
			}
		}
		r.at = next
		switch {
		case next == len(buf):
		case d.Comment != "" && d.IsComment(buf[end:]):
			r.at = fieldEnd(buf, next, '\n')
		case buf[next] != '"':
			if next+1 == len(buf) || next+2 == len(buf) && buf[next+1] == '\r' {
				return end
			}
			r.at = afterEscape(buf, next)
			r.plain = r.at
			if c.state == justClosed {
				c.state = outside
			}
		default:
			if c.state == inside {
				c.state = justClosed
			} else if c.state == justClosed || d.endsBeforeField(buf[r.plain:next], r.plain == end) {
				c.state = inside
			}
			r.at, r.plain = next+1, next+1
		}
	}
	return end
}

// endsBeforeField reports whether a field starts after some text that has no quote, escape or line end.
func (d *Dialect) endsBeforeField(text []byte, startsRow bool) bool {
	switch n := len(text); {
	case n == 0:
		return startsRow
	case d.Blanks:
		return text[n-1] == ' ' || text[n-1] == '\t'
	case d.SepTail == "":
		return text[n-1] == d.Sep || d.Padded && bytes.HasSuffix(text, []byte{d.Sep, ' '})
	}
	// Separators such as || overlap, so they are counted from a byte that none has.
	at := len(text)
	for at > 0 && (text[at-1] == d.Sep || strings.IndexByte(d.SepTail, text[at-1]) >= 0) {
		at--
	}
	for ; at < len(text); at++ {
		if text[at] == d.Sep && d.sepAt(text, at) {
			if at += len(d.SepTail); at+1 == len(text) {
				return true
			}
		}
	}
	return false
}
