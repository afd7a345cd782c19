package sink

import (
	"bytes"
	"io"

	"github.com/xsort/xsort/internal/escape"
)

const (
	// escaperPiece is how much is escaped at a time. A terminal is too slow for more to matter.
	escaperPiece = 8 << 10
	// escaperMemory holds one piece, the escapes of another, and what growing leaves.
	escaperMemory = 2 * (1 + escape.MaxGrowth) * escaperPiece
)

// An escaper shows rows on a terminal, where only their line ends and tabs may act as control characters.
type escaper struct {
	to      io.Writer
	lineEnd string
	buf     []byte
}

func (e *escaper) Write(rows []byte) (int, error) {
	stops := "\t\n" + e.lineEnd
	for rest := rows; len(rest) > 0; {
		text := escape.Cut(rest, escaperPiece)
		stop := bytes.IndexAny(text, stops)
		if stop < 0 {
			e.buf, rest = escape.Append(e.buf, text), rest[len(text):]
		} else {
			e.buf = escape.Append(e.buf, text[:stop])
			e.buf, rest = e.appendStop(e.buf, rest[stop:])
		}
		if len(e.buf) >= escaperPiece || len(rest) == 0 {
			if _, err := e.to.Write(e.buf); err != nil {
				return 0, err
			}
			e.buf = e.buf[:0]
		}
	}
	return len(rows), nil
}

func (e *escaper) appendStop(dst, text []byte) (out, rest []byte) {
	switch {
	case bytes.HasPrefix(text, []byte(e.lineEnd)):
		return append(dst, '\n'), text[len(e.lineEnd):]
	case text[0] == '\t' || text[0] == '\n' && e.lineEnd != "\x00":
		return append(dst, text[0]), text[1:]
	}
	return escape.Append(dst, text[:1]), text[1:]
}
