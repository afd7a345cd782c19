package textreader

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/row"
)

// checkHeader finds what is wrong with a header while the lines after it can still explain it.
func (h *head) checkHeader(schema text.Schema, top text.Head) error {
	if h.First != nil {
		return h.Match(schema)
	}
	resolver := schema.Resolver()
	if h.options.Union {
		return h.checkUnionHeader(resolver, top)
	}
	for _, name := range h.options.Columns {
		_, err := resolver.Find(name)
		_, isNumber := row.ColumnNumber(name)
		// The errors of expressions say more, unless it is the header that is wrong. A number may be that of a new column.
		if err != nil && (!h.options.HasExpressions || !isNumber && h.diagnose(top, err) != nil) {
			return err
		}
	}
	if len(h.options.Columns) == 0 && h.options.Header == HeaderIfNamed {
		return h.checkTitle(top)
	}
	return nil
}

// checkUnionHeader refuses a header that lacks a column only if the input is misread. Its title would become a column.
func (h *head) checkUnionHeader(resolver *row.Resolver, top text.Head) error {
	for _, name := range h.options.Columns {
		if _, err := resolver.Find(name); err != nil && h.diagnose(top, err) != nil {
			return err
		}
	}
	if h.options.Header == HeaderIfNamed {
		return h.checkTitle(top)
	}
	return nil
}

// checkTitle refuses a first line that a spreadsheet has filled up with separators, if a line soon
// after it has a word in most columns. No name is asked for that would show the mistake.
func (h *head) checkTitle(top text.Head) error {
	const linesAhead = 10 // titles and notes above a table are seldom more
	words := func(values []string) (n int) {
		for _, value := range values {
			if (decimal.Format{}).IsNumber([]byte(value)) {
				return 0
			} else if strings.TrimSpace(value) != "" {
				n++
			}
		}
		return n
	}
	half := len(top.Names) / 2
	blank := func(name string) bool { return strings.TrimSpace(name) == "" }
	if len(top.Names) < 3 || len(slices.DeleteFunc(slices.Clone(top.Names), blank)) > half {
		return nil
	}
	lines := h.peekRows(top.Skipped + linesAhead)
	for line := h.line + 1; len(lines) > 0; line++ {
		n := h.dialect.FirstRow(lines, true)
		if values, err := top.Dialect.Values(lines[:n]); err == nil && words(values) > half {
			return fmt.Errorf("it looks like a title, and line %d like the header; use %s %d, or %s if it is the header",
				line, h.options.flag("skip"), line-1, h.options.flag("header"))
		}
		lines = lines[n:]
	}
	return nil
}

func (h *head) whereIs(top text.Head) row.Where {
	where := h.here()
	where.Line += int64(top.Skipped + h.dialect.CountLines(h.pending[:top.Start]))
	return where
}

// headerError locates err, and adds the remedy if there is one.
func (h *head) headerError(top text.Head, err error) error {
	return cmp.Or(h.diagnose(top, err), h.whereIs(top).Wrap(err))
}

// diagnose returns err with its place and its remedy, if a later line is the header or the text is misread, and otherwise nil.
func (h *head) diagnose(top text.Head, err error) error {
	where := h.whereIs(top)
	wanted := slices.DeleteFunc(slices.Clone(h.options.Columns), func(name string) bool {
		_, isNumber := row.ColumnNumber(name)
		return isNumber
	})
	if h.First != nil {
		wanted = h.First.Names()
	}
	if line := h.findHeader(wanted); line > where.Line {
		cause, _, _ := strings.Cut(err.Error(), "; ")
		return where.Errorf("%s; line %d looks like the header: use %s %d", cause, line, h.options.flag("skip"), line-1)
	}
	if option := h.separatorAdvice(top.Header, wanted); option != "" && !hasAll(slices.Clone(top.Names), wanted) {
		cause, _, _ := strings.Cut(err.Error(), "; ")
		return where.Errorf("%s; it is among the columns under %s", cause, option)
	}
	if rest, found := bytes.CutPrefix(h.pending, []byte("[")); found && bytes.HasPrefix(bytes.TrimSpace(rest), []byte("{")) {
		return h.where().Errorf("it looks like a JSON array; make it JSON Lines, as jq -c '.[]' does")
	}
	if bytes.Count(h.pending, []byte{0}) > len(h.pending)/4 {
		return where.Errorf("the text is full of NUL bytes, like UTF-16 without a byte order mark; try %s utf-16le", h.options.flag("encoding"))
	}
	beyondASCII := func(name string) bool { return utf8.RuneCountInString(name) < len(name) }
	if !utf8.Valid(top.Header) && slices.ContainsFunc(wanted, beyondASCII) {
		return where.Errorf("%w; the header is not UTF-8: name its encoding, as in %s latin1", err, h.options.flag("encoding"))
	}
	if _, malformed := errors.AsType[*text.RowError](err); malformed && h.options.mayBeEscaped(top.Dialect, top.Header) {
		return where.Errorf("%w; %s", err, h.options.escapeAdvice())
	}
	return nil
}

// findHeader returns the number of the first line that has all the names, or 0.
func (h *head) findHeader(names []string) int64 {
	const headerRows = 100 // more than any title takes
	if h.input.Live {
		h.input.Hurry() // the job has failed already, and a better message is not worth a long wait
	}
	lines := h.peekRows(headerRows)
	for line := h.line + 1; len(lines) > 0 && len(names) > 0; line++ {
		n := h.dialect.FirstRow(lines, true)
		top, err := text.ReadHead(lines[:n], true, h.shape.syntax, h.shape.quoting)
		if err == nil && hasAll(top.Names, names) {
			return line
		}
		lines = lines[n:]
	}
	return 0
}

// hasAll reports whether some values have all the names, in any letter case.
func hasAll(values, names []string) bool {
	for i := range values {
		values[i] = row.FoldName(values[i])
	}
	slices.Sort(values)
	return !slices.ContainsFunc(names, func(name string) bool {
		_, found := slices.BinarySearch(values, row.FoldName(name))
		return !found
	})
}
