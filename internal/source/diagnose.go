package source

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/xsort/xsort/internal/table"
)

// checkHeader finds what is wrong with a header while the lines after it can still explain it.
func (f *feed) checkHeader(head table.Head) error {
	in, schema := f.in, f.layout.schema
	schema.Dialect = head.Dialect
	if in.described {
		_, err := in.matchColumns(schema)
		return err
	}
	for _, name := range in.named {
		if _, err := findColumn(schema, name); err != nil {
			return err
		}
	}
	// A spreadsheet fills a title's line up with separators.
	const leastFilled = 3
	if len(in.named) == 0 && in.options.Header == HeaderIfNamed && len(head.Names) >= leastFilled &&
		strings.TrimSpace(strings.Join(head.Names[1:], "")) == "" {
		return fmt.Errorf("%s looks like a title, not a header; drop the lines above the header with %s N, or insist with %s",
			quote(head.Names[0]), in.flag("skip"), in.flag("header"))
	}
	return nil
}

// headerError locates err, and adds the remedy if a later line is the header.
func (f *feed) headerError(head table.Head, shape shape, err error) error {
	where := f.here()
	where.Line += int64(head.Skipped + f.dialect().CountLines(f.pending[:head.Start]))
	wanted := slices.DeleteFunc(slices.Clone(f.in.named), func(name string) bool {
		_, isNumber := columnNumber(name)
		return isNumber
	})
	if f.in.described {
		wanted = f.in.schema.Names()
	}
	if line := f.findHeader(wanted, shape); line > where.Line {
		cause, _, _ := strings.Cut(err.Error(), "; ")
		return where.errorf("%s; line %d looks like the header: use %s %d", cause, line, f.in.flag("skip"), line-1)
	}
	if what := foreignFormat(f.pending); what != "" {
		return f.input.where().errorf("it looks like %s", what)
	}
	if bytes.Count(f.pending, []byte{0}) > len(f.pending)/4 {
		return where.errorf("the text is full of NUL bytes, like UTF-16 without a byte order mark; try %s utf-16le", f.in.flag("encoding"))
	}
	return where.wrap(err)
}

// foreignFormat names what text that has failed as a table starts like, with the remedy.
func foreignFormat(text []byte) string {
	for magic, what := range map[string]string{
		"PK\x03\x04":       "a zip file or an Excel workbook; unpack it, or save it as CSV",
		"\xd0\xcf\x11\xe0": "an Excel workbook; save it as CSV",
		"PAR1\x15":         "a Parquet file; export it as CSV",
		"\xfd7zXZ":         "an xz file; pipe it through xz -dc",
		"BZh9":             "a bzip2 file; pipe it through bzip2 -dc",
	} {
		if bytes.HasPrefix(text, []byte(magic)) {
			return what
		}
	}
	if rest, found := bytes.CutPrefix(text, []byte("[")); found && bytes.HasPrefix(bytes.TrimSpace(rest), []byte("{")) {
		return "a JSON array; make it JSON Lines, as jq -c '.[]' does"
	}
	return ""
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
		head, err := table.ReadHead(lines[:n], true, shape.sep, shape.quoting)
		lacks := func(name string) bool { return !slices.ContainsFunc(head.Names, sameName(name)) }
		if err == nil && !slices.ContainsFunc(names, lacks) {
			return line
		}
		lines = lines[n:]
	}
	return 0
}
