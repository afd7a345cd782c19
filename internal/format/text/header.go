package text

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Quoting says whether the fields of an input may be quoted.
type Quoting uint8

// The choices of quoting.
const (
	QuotedUnlessTab Quoting = iota // between tabs, only if the first row has a quoted field
	Quoted
	Unquoted
)

func (q Quoting) with(sep byte) bool { return q == Quoted || q == QuotedUnlessTab && sep != '\t' }

// A Head is the start of delimited text.
type Head struct {
	// Dialect has all but the BOM. If the first row is no header, its Padded means nothing: clear it.
	Dialect Dialect
	Names   []string // the values of the first row that is not blank
	Header  []byte   // that row for Schema.Header: a copy, with a line end and after any `sep=` line
	Start   int      // where the rows start if there is no header: 0, or after the `sep=` line
	End     int      // where they start if there is one
	Skipped int      // blank lines before the header
}

// The errors of ReadHead, besides a *RowError and an unclear separator.
var (
	ErrShort  = errors.New("the first row is not whole yet")
	ErrNoRows = errors.New("there is no header line")
)

const separators = ",;\t|"

// ReadHead reads the first row of delimited text, which buf starts with (after any byte order mark). given has the
// separator, the escape and Blanks. If its Sep is 0, Excel's `sep=` line or else the row itself shows the separator.
// It returns ErrShort if it needs more of the input, and ErrNoRows if the input has only blank lines.
func ReadHead(buf []byte, atEOF bool, given Dialect, quoting Quoting) (Head, error) {
	var h Head
	if n := JSONL().FirstRow(buf, atEOF); n > 0 {
		if declared, ok := sepLine(JSONL().Body(buf[:n])); ok && (given.Sep == 0 || given.Sep == declared) {
			h.Start, given.Sep = n, declared
		}
	}
	for at := h.Start; ; at = h.End {
		rest := buf[at:]
		if atEOF && len(rest) == 0 {
			return h, ErrNoRows
		}
		d, n, err := firstRowDialect(rest, atEOF, given, quoting)
		if err != nil {
			return h, err
		}
		h.End = at + n
		if d.Blank(rest[:n]) {
			h.Skipped++
			continue
		}
		h.Dialect, h.Header = d, d.Terminate(slices.Concat(buf[:h.Start], rest[:n]))
		h.Names, err = d.Values(rest[:n])
		if bad := (*RowError)(nil); errors.As(err, &bad) {
			bad.Offset = at
		}
		return h, err
	}
}

// sepLine recognises Excel's `sep=;`, which Excel itself may have saved in quotes or filled up with separators.
func sepLine(line []byte) (sep byte, ok bool) {
	if len(line) == len(`"sep=;"`) && line[0] == '"' && line[6] == '"' {
		line = line[1:6]
	}
	if len(line) < 5 || !bytes.EqualFold(line[:4], []byte("sep=")) || line[4] == '"' {
		return 0, false
	}
	return line[4], bytes.Count(line[4:], line[4:5]) == len(line)-4
}

// firstRowDialect returns the dialect and the length of the first row of buf.
func firstRowDialect(buf []byte, atEOF bool, given Dialect, quoting Quoting) (d Dialect, n int, err error) {
	sep := given.Sep
	if sep == 0 {
		if sep, err = sniff(buf, atEOF, quoting); err != nil {
			return d, 0, err
		}
	}
	d = Dialect{Format: Delimited, Sep: sep, Quoted: quoting.with(sep), SepTail: given.SepTail, Escape: given.Escape, Blanks: given.Blanks}
	d.Padded = sep != ' ' && d.SepTail == "" && !d.Blanks
	if quoting == QuotedUnlessTab && !d.Quoted {
		d.Quoted = d.quotesAName(buf)
	}
	d.Padded = d.Padded && d.padsEveryField(buf)
	if n = d.FirstRow(buf, atEOF); n == 0 {
		return d, 0, ErrShort
	}
	d.LineEnd = string(buf[len(d.Body(buf[:n])):n])
	d.LineEnd = d.End()
	return d, n, nil
}

// quotesAName reports whether a field in the first line of unquoted text is wholly in quotes, as no name is by itself.
func (d Dialect) quotesAName(buf []byte) (found bool) {
	_, _, _ = d.split(buf, func(_ int, raw []byte) { found = found || isQuoted(raw, 0) })
	return found
}

func (d Dialect) padsEveryField(row []byte) bool {
	for at := 0; ; {
		end, _ := d.field(row, at)
		if end == len(row) || row[end] != d.Sep {
			return at > 0
		}
		if at, _ = d.nextField(row, end); at == end+1 {
			return false
		}
	}
}

// sniff picks the separator of the first row of buf: the only candidate outside quotes, or one that is at least
// twice as frequent as any other. Beside another candidate, one with a space after it is likelier to be the
// punctuation of a name, as in `id;Price, net`.
func sniff(buf []byte, atEOF bool, quoting Quoting) (byte, error) {
	line := buf[:fieldEnd(buf, 0, '\n')]
	quoted := quoting.with(',')
	if !quoting.with('\t') && bytes.IndexByte(line, '\t') >= 0 && !bytes.ContainsAny(line, ",;|") {
		quoted = false
	}
	all, bare, whole := countSeparators(buf, quoted)
	if !whole && !atEOF {
		return 0, ErrShort
	}
	if slices.Max(bare[:]) > 0 && slices.Max(bare[:])*2 >= slices.Max(all[:]) {
		all = bare
	}
	best := slices.Index(all[:], slices.Max(all[:]))
	for i, n := range all {
		if i != best && n*2 > all[best] {
			return 0, fmt.Errorf("the separator is unclear, since the header has both %q and %q; name it with -t",
				separators[best], separators[i])
		}
	}
	return separators[best], nil
}

// countSeparators counts each candidate outside quotes in the first row: all of them, and those with no space after.
func countSeparators(buf []byte, quoted bool) (all, bare [len(separators)]int, whole bool) {
	mayOpen := quoted
	for i := 0; i < len(buf); i++ {
		c := buf[i]
		switch k := strings.IndexByte(separators, c); {
		case isLineEnd(c):
			return all, bare, true
		case k >= 0:
			all[k]++
			if i+1 == len(buf) || buf[i+1] != ' ' {
				bare[k]++
			} else {
				i++
			}
			mayOpen = quoted
		case c == '"' && mayOpen:
			i = nextQuote(buf, i+1)
		default:
			mayOpen = false
		}
	}
	return all, bare, false
}
