package source

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/row"
)

// checkHeader finds what is wrong with a header while the lines after it can still explain it.
func (f *feed) checkHeader(schema text.Schema, head text.Head) error {
	in := f.in
	if in.described {
		_, err := in.matchColumns(schema)
		return err
	}
	resolver := schema.Resolver()
	for _, name := range in.named {
		if _, err := resolver.Find(name); err != nil {
			return err
		}
	}
	if len(in.named) == 0 && in.options.Header == HeaderIfNamed {
		return f.checkTitle(head)
	}
	return nil
}

// checkTitle refuses a first line that a spreadsheet has filled up with separators, if a line soon
// after it has a word in most columns. No name is asked for that would show the mistake.
func (f *feed) checkTitle(head text.Head) error {
	const linesAhead = 10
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
	half := len(head.Names) / 2
	blank := func(name string) bool { return strings.TrimSpace(name) == "" }
	if len(head.Names) < 3 || len(slices.DeleteFunc(slices.Clone(head.Names), blank)) > half {
		return nil
	}
	lines := f.peekRows(head.Skipped + linesAhead)
	for line := f.line + 1; len(lines) > 0; line++ {
		n := f.dialect().FirstRow(lines, true)
		if values, err := head.Dialect.Values(lines[:n]); err == nil && words(values) > half {
			return fmt.Errorf("it looks like a title, and line %d like the header; use %s %d, or %s if it is the header",
				line, f.in.flag("skip"), line-1, f.in.flag("header"))
		}
		lines = lines[n:]
	}
	return nil
}

// headerError locates err, and adds the remedy if a later line is the header.
func (f *feed) headerError(head text.Head, shape shape, err error) error {
	where := f.here()
	where.Line += int64(head.Skipped + f.dialect().CountLines(f.pending[:head.Start]))
	wanted := slices.DeleteFunc(slices.Clone(f.in.named), func(name string) bool {
		_, isNumber := row.ColumnNumber(name)
		return isNumber
	})
	if f.in.described {
		wanted = f.in.schema.Names()
	}
	if line := f.findHeader(wanted, shape); line > where.Line {
		cause, _, _ := strings.Cut(err.Error(), "; ")
		return where.Errorf("%s; line %d looks like the header: use %s %d", cause, line, f.in.flag("skip"), line-1)
	}
	if rest, found := bytes.CutPrefix(f.pending, []byte("[")); found && bytes.HasPrefix(bytes.TrimSpace(rest), []byte("{")) {
		return f.input.where().Errorf("it looks like a JSON array; make it JSON Lines, as jq -c '.[]' does")
	}
	if bytes.Count(f.pending, []byte{0}) > len(f.pending)/4 {
		return where.Errorf("the text is full of NUL bytes, like UTF-16 without a byte order mark; try %s utf-16le", f.in.flag("encoding"))
	}
	beyondASCII := func(name string) bool { return utf8.RuneCountInString(name) < len(name) }
	if !utf8.Valid(head.Header) && slices.ContainsFunc(wanted, beyondASCII) {
		return where.Errorf("%w; the header is not UTF-8: name its encoding, as in %s latin1", err, f.in.flag("encoding"))
	}
	return where.Wrap(err)
}

// findHeader returns the number of the first line that has all the names, or 0.
func (f *feed) findHeader(names []string, shape shape) int64 {
	if p := f.stream.pipe; p != nil { // the job has failed already, and a better message is not worth a long wait
		deadline := time.Now().Add(time.Second / 2)
		p.stopped = func() error {
			if time.Now().After(deadline) {
				return io.ErrNoProgress
			}
			return nil
		}
	}
	lines := f.peekRows(sampleRows)
	for line := f.line + 1; len(lines) > 0 && len(names) > 0; line++ {
		n := f.dialect().FirstRow(lines, true)
		head, err := text.ReadHead(lines[:n], true, shape.sep, shape.quoting)
		lacks := func(name string) bool { return !slices.ContainsFunc(head.Names, sameName(name)) }
		if err == nil && !slices.ContainsFunc(names, lacks) {
			return line
		}
		lines = lines[n:]
	}
	return 0
}
