package textreader

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"

	"github.com/xsort/xsort/internal/format/text"
)

// separatorAdvice names the option under which a header has the wanted names, if one does.
func (h *head) separatorAdvice(header []byte, wanted []string) string {
	const longestHeader, mostTried = 64 << 10, 20 // the first gaps between names are enough
	if len(wanted) == 0 || len(header) > longestHeader || h.options.HasSep && h.First != nil {
		return ""
	}
	has := func(syntax text.Dialect) bool {
		syntax.Escape = h.shape.syntax.Escape
		top, err := text.ReadHead(header, true, syntax, h.shape.quoting)
		return err == nil && len(top.Names) > 1 && hasAll(top.Names, wanted)
	}
	isName := func(r rune) bool {
		return unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsSpace(r) || strings.ContainsRune(`_-.%()"'`, r)
	}
	gaps := bytes.FieldsFunc(header, isName)
	for _, gap := range gaps[:min(len(gaps), mostTried)] {
		var syntax text.Dialect
		syntax.SetSeparator(string(gap))
		if !bytes.ContainsFunc(gap, isUnprintable) && has(syntax) {
			return fmt.Sprintf("%s '%s'", h.options.shortFlag("t", "separator"), gap)
		}
	}
	if has(text.Dialect{Sep: '\t', Blanks: true}) {
		return h.options.shortFlag("W", "whitespace") + ", which reads fields between runs of blanks"
	}
	return ""
}

func isUnprintable(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }

// shortFlag is flag for an option that has a letter, which its other forms lack.
func (o *Options) shortFlag(letter, name string) string {
	if o.FlagPrefix == "" {
		return "-" + letter
	}
	return o.flag(name)
}

// mayBeEscaped reports whether a bad row has a backslash before a byte that would have a meaning without it.
func (o *Options) mayBeEscaped(d text.Dialect, line []byte) bool {
	if d.Format != text.Delimited || d.Escape != 0 {
		return false
	}
	for _, special := range []byte{'"', d.Sep, '\n', '\r'} {
		if bytes.Contains(line, []byte{'\\', special}) {
			return true
		}
	}
	return false
}

func (o *Options) escapeAdvice() string {
	return fmt.Sprintf(`if a backslash protects the next character, as in MySQL's files, use %s '\'`, o.flag("escape"))
}

// doubledSeparator returns the separator twice if that, in the header, explains its empty names.
func doubledSeparator(schema text.Schema) string {
	for i, column := range schema.Columns {
		if (column.Name == "") != (i%2 == 1) {
			return ""
		}
	}
	if len(schema.Columns) < 3 || schema.Dialect.Rare() || schema.Dialect.Sep == '\t' {
		return ""
	}
	return strings.Repeat(schema.Dialect.Separator(), 2)
}
