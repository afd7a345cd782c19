package textreader

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/row"
)

const (
	utf16LEBOM = "\xff\xfe"
	utf16BEBOM = "\xfe\xff"
)

// ParseEncoding returns the encoding that --encoding names, or nil if bytes pass unchanged.
func ParseEncoding(name string) (encoding.Encoding, error) {
	if name == "" {
		return nil, nil
	}
	found, err := htmlindex.Get(strings.ToLower(name))
	if err != nil { // the spellings of iconv and Python: latin-1, utf16, utf_8
		loose := strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(name))
		found, err = htmlindex.Get(strings.Replace(strings.TrimSuffix(loose, "sig"), "utf", "utf-", 1))
	}
	switch {
	case err != nil || found == encoding.Replacement:
		return nil, fmt.Errorf("unknown encoding %s; use a name such as utf-16le, latin1, windows-1251, shift_jis or gbk", row.Quote(name))
	case found == unicode.UTF8:
		return nil, nil // its decoder would replace the bytes that are not UTF-8
	}
	return found, nil
}

// decode has the cutter read UTF-8, and notes a table's byte order mark.
func (h *head) decode() {
	from, encoding, tabular := h.input.Stream, h.options.Encoding, h.shape.format != text.Lines
	hasMark := false
	switch {
	case encoding == nil && !tabular:
	case from.Skip(text.BOM):
		hasMark, encoding = true, nil
		h.jump(int64(len(text.BOM)))
	case from.Skip(utf16LEBOM):
		hasMark, encoding = true, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case from.Skip(utf16BEBOM):
		hasMark, encoding = true, unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	h.dialect.BOM = hasMark && tabular
	if encoding != nil {
		h.stream = transform.NewReader(from, newStrictDecoder(encoding, h.options.flag("encoding")))
	} else if h.input.File == nil {
		h.stream = from
	}
}

// A strictDecoder fails where its decoder would write U+FFFD for bytes that are no character, which makes different
// keys equal.
type strictDecoder struct {
	transform.Transformer
	replacement []byte // how the encoding itself writes U+FFFD, if it can. Those that can have no state.
	name, flag  string
}

func newStrictDecoder(e encoding.Encoding, flag string) *strictDecoder {
	d := &strictDecoder{Transformer: e.NewDecoder(), flag: flag}
	d.name, _ = htmlindex.Name(e) // it has a name for all that Get gives, and for UTF-16
	if own, err := e.NewEncoder().Bytes([]byte(string(utf8.RuneError))); err == nil {
		d.replacement = own
	}
	return d
}

func (d *strictDecoder) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	nDst, nSrc, err = d.Transformer.Transform(dst, src, atEOF)
	at := bytes.IndexRune(dst[:nDst], utf8.RuneError)
	if at < 0 {
		return nDst, nSrc, err
	}
	if d.replacement != nil {
		// Decoding only up to there shows which bytes it came from.
		_, nSrc, _ = d.Transformer.Transform(dst[:at], src, atEOF)
		if bytes.HasPrefix(src[nSrc:], d.replacement) {
			n := at + utf8.EncodeRune(dst[at:], utf8.RuneError)
			return n, nSrc + len(d.replacement), transform.ErrShortDst // which asks for another call
		}
	}
	cause := fmt.Errorf("the line has bytes that are no character of %s, or one that is cut short; "+
		"name the right encoding with %s, or repair the file", d.name, d.flag)
	return at, nSrc, lineError{cause}
}

// A lineError is a failure to read the line that follows the bytes so far.
type lineError struct{ error }
