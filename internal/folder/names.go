// Package folder reads and writes folders of data files, whose subfolders may hold the values of columns in their
// names, as in month=2024-01/region=east/part.csv. That is the layout of Hive, Spark, DuckDB and pyarrow.
package folder

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/xsort/xsort/internal/format"
)

// nullMarker stands for null in a name.
const nullMarker = "__HIVE_DEFAULT_PARTITION__"

// LongestName is the most bytes that the usual file systems allow in a name.
const LongestName = 255

// A Field is a column with its value, as the name of one folder gives them.
type Field struct {
	Column, Value string
	Null          bool
}

// Name returns the name of the field's folder. No other field has the same, and every system can store it.
func (f Field) Name() string {
	hidden := strings.HasPrefix(f.Column, ".") || strings.HasPrefix(f.Column, "_")
	name := append(appendEscaped(nil, f.Column, hidden), '=')
	if f.Null {
		return string(name) + nullMarker
	}
	readsAsNull := f.Value == nullMarker || strings.EqualFold(f.Value, "null") // the latter in DuckDB
	return string(appendEscaped(name, f.Value, readsAsNull))
}

// appendEscaped percent-encodes text, and if asked its first character whatever that is. Printable characters
// beyond ASCII stay, since Spark would decode each of their bytes as a character.
func appendEscaped(dst []byte, text string, first bool) []byte {
	const hex = "0123456789ABCDEF"
	for at := 0; at < len(text); {
		r, size := utf8.DecodeRuneInString(text[at:])
		char := text[at : at+size]
		isLastDot := r == '.' && at == len(text)-1 // which Windows would drop
		if isPlain(r) && !isLastDot && (at > 0 || !first) {
			dst = append(dst, char...)
		} else {
			for _, b := range []byte(char) {
				dst = append(dst, '%', hex[b>>4], hex[b&15])
			}
		}
		at += size
	}
	return dst
}

func isPlain(r rune) bool {
	if r >= utf8.RuneSelf {
		return r != utf8.RuneError && unicode.IsPrint(r)
	}
	return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("-._~", r)
}

// ParseName returns the field that a folder's name gives, if it gives one.
func ParseName(name string) (f Field, ok bool) {
	column, value, found := strings.Cut(name, "=")
	switch {
	case !found || column == "":
		return f, false
	case value == nullMarker:
		return Field{Column: unescape(column), Null: true}, true
	}
	return Field{Column: unescape(column), Value: unescape(value)}, true
}

// unescape decodes %XX. Unlike url.PathUnescape it leaves any other % alone, as in a folder that was named by hand.
func unescape(text string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	var plain []byte
	for at := 0; at < len(text); at++ {
		c := text[at]
		if c == '%' && at+2 < len(text) {
			if b, err := strconv.ParseUint(text[at+1:at+3], 16, 8); err == nil {
				c = byte(b)
				at += 2
			}
		}
		plain = append(plain, c)
	}
	return string(plain)
}

// isHidden reports whether readers pass over an entry. Spark writes and reads a column _id as _id=7.
func isHidden(name string, isDir bool) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && !(isDir && strings.Contains(name, "="))
}

// isData reports whether a file that is not hidden holds rows. Any does, unless it is known to be a note, a checksum,
// or a desktop's own: to pass over rows would be worse than to refuse a file that has none.
func isData(name string) bool {
	name = strings.ToLower(name)
	content, _ := format.Extensions(name)
	switch stem, _, _ := strings.Cut(name, "."); {
	case slices.Contains([]string{"readme", "license", "licence"}, stem):
		return format.OfExtension(content) != format.Unknown
	case name == "thumbs.db", name == "desktop.ini", strings.HasPrefix(name, "~$"), strings.HasSuffix(name, "_$folder$"):
		return false
	}
	return !slices.Contains([]string{".md", ".crc", ".md5", ".sha1", ".sha256"}, content)
}
