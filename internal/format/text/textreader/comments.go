package textreader

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/mem"
)

// takePreamble consumes the comments above the header or the first row. Those of the first input stay on top of the output.
func (h *head) takePreamble() error {
	d, schema := h.dialect, &h.layout.Schema
	if d.Comment == "" {
		return nil
	}
	const mostBlanks = 100 // between two comments
	for at, blanks := 0, 0; blanks < mostBlanks; {
		line := h.peekAt(at)
		switch {
		case len(line) > 0 && d.Format != text.Lines && d.Blank(line):
			at += len(line)
			blanks++
			continue
		case !d.IsComment(line):
			return nil
		case h.First != nil:
			h.layout.Dropped.Comments++
		case len(schema.Preamble)+len(line) > h.maxRow():
			return h.here().Errorf("the comments above the first row take more than %s, the limit under this memory cap; raise -S",
				mem.FormatSize(int64(h.maxRow())))
		default:
			schema.Preamble = d.Terminate(append(schema.Preamble, line...))
		}
		h.consume(at + len(line))
		at, blanks = 0, 0
	}
	return nil
}

// checkHashLines refuses a first line of delimited text that starts with # and looks like a comment. It would decide
// the separator, and become the header or a row. A header may start so too, as in #chrom.
func (h *head) checkHashLines(hasHeader bool, top text.Head) error {
	if h.options.Comment != nil {
		return nil
	}
	// Most inputs are cleared by their first line, so that a pipe is not waited for.
	first := bytes.TrimLeft(h.pending[top.Start:], "\r\n")
	if !bytes.HasPrefix(first, []byte("#")) || hasHeader && h.isAskedFor(top.Names) {
		return nil
	}
	hashed, rest := h.splitHashLines(top.Start)
	if len(rest) > 0 && len(hashed) == 1 && h.fitsRows(hashed[0], rest, hasHeader) || len(rest) == 0 && h.areAlike(hashed) {
		return nil
	}
	flag := h.options.flag("comment")
	return h.here().Errorf("the line starts with # and looks like a comment; %s drops such lines, and %s '' reads them as the table",
		h.commentRemedy(hashed, rest), flag)
}

// isAskedFor reports whether an option names the first column, # and all.
func (h *head) isAskedFor(names []string) bool {
	if len(names) == 0 {
		return false
	}
	if h.First != nil {
		return slices.ContainsFunc(h.First.Names(), sameName(names[0]))
	}
	return slices.ContainsFunc(h.options.Columns, sameName(names[0]))
}

// splitHashLines returns the first lines, which start with #, and some of the other lines after them. None is blank.
func (h *head) splitHashLines(from int) (hashed, rest [][]byte) {
	for line := range h.lines(from, headLines) {
		switch {
		case h.dialect.Blank(line):
		case line[0] == '#' && len(rest) == 0:
			hashed = append(hashed, slices.Clone(line))
		case line[0] != '#':
			rest = append(rest, slices.Clone(line))
		}
		if len(rest) == lookRows {
			break
		}
	}
	return hashed, rest
}

// fitsRows reports whether a line that starts with # is better read as the header, or the first, of the rows after it.
func (h *head) fitsRows(line []byte, rows [][]byte, hasHeader bool) bool {
	own, err := text.ReadHead(line, true, h.shape.syntax, h.shape.quoting)
	if err != nil {
		return false
	}
	table := parseRows(own.Dialect, rows)
	if next, err := text.ReadHead(rows[0], true, h.shape.syntax, h.shape.quoting); len(table[0]) != len(own.Names) ||
		err == nil && len(next.Names) > len(own.Names) {
		return false
	}
	if !hasHeader {
		return slices.ContainsFunc(own.Names, isNumeric) && slices.EqualFunc(own.Names, table[0], func(a, b string) bool {
			return isNumeric(a) == isNumeric(b)
		})
	}
	if namesNumbers(table[0], table[1:]) {
		return false
	}
	isProse := startsLikeProse(line) || own.Dialect.Padded && !bytes.Contains(rows[0], []byte{own.Dialect.Sep, ' '})
	return !isProse || slices.ContainsFunc(table[0], isNumeric)
}

func startsLikeProse(line []byte) bool {
	return bytes.HasPrefix(line, []byte("# ")) || bytes.HasPrefix(line, []byte("##"))
}

// areAlike reports whether lines that all start with # make a table, as of colours or hashtags.
func (h *head) areAlike(lines [][]byte) bool {
	first, err := text.ReadHead(lines[0], true, h.shape.syntax, h.shape.quoting)
	return err == nil && !startsLikeProse(lines[0]) &&
		!slices.ContainsFunc(parseRows(first.Dialect, lines), func(row []string) bool { return len(row) != len(first.Names) })
}

// commentRemedy returns the option that drops the comments, and keeps a header that starts with # itself.
func (h *head) commentRemedy(hashed, rest [][]byte) string {
	flag, last := h.options.flag("comment"), len(hashed)-1
	if len(rest) == 0 && bytes.HasPrefix(hashed[0], []byte("##")) {
		return flag + " '##'"
	}
	if last == 0 || len(rest) == 0 || h.options.Header == NoHeader || !h.fitsRows(hashed[last], rest, true) {
		return flag + " '#'"
	}
	if header, _ := text.ReadHead(hashed[last], true, h.shape.syntax, h.shape.quoting); len(header.Names) > 1 {
		for _, prefix := range []string{"##", "# "} {
			lacks := func(line []byte) bool { return !bytes.HasPrefix(line, []byte(prefix)) }
			if slices.IndexFunc(hashed, lacks) == last {
				return fmt.Sprintf("%s '%s'", flag, prefix)
			}
		}
		above := h.line + int64(h.dialect.CountLines(h.pending[:max(0, bytes.Index(h.pending, hashed[last]))]))
		return fmt.Sprintf("%s %d, if line %d is the header, or else %s '#'", h.options.flag("skip"), above, above+1, flag)
	}
	return flag + " '#'"
}
