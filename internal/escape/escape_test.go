package escape

import (
	"bytes"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestString(t *testing.T) {
	for text, want := range map[string]string{
		"plain \\ \"é\" 日本":  "plain \\ \"é\" 日本",
		"a\tb\r\n\x00\x7f":   `a\tb\r\n\x00\x7f`,
		"\x1b[2J":            `\x1b[2J`,
		"\xe9 \u009b \u202e": `\xe9 \u009b \u202e`,
	} {
		if got := String(text); got != want {
			t.Errorf("String(%q) = %q, want %q", text, got, want)
		}
	}
}

func FuzzEscape(f *testing.F) {
	f.Add([]byte("a\x1bé日\xff\u2028"), uint8(3))
	f.Fuzz(func(t *testing.T, text []byte, n uint8) {
		got := string(Append(nil, text))
		if !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) || len(got) > MaxGrowth*len(text) {
			t.Errorf("Append(%q) = %q", text, got)
		}
		front := Cut(text, int(n))
		if len(front) > int(n) || !bytes.HasPrefix(text, front) || n >= utf8.UTFMax && utf8.Valid(text) && !utf8.Valid(front) {
			t.Errorf("Cut(%q, %d) = %q", text, n, front)
		}
	})
}

func TestPlainStopsAtTheFirstOtherByte(t *testing.T) {
	for c := range 256 {
		for at := range 20 {
			text, want := []byte(" ~ ~ ~ ~ ~ ~ ~ ~ ~ ~"), at
			if text[at] = byte(c); ' ' <= c && c <= '~' {
				want = len(text)
			}
			if got := Plain(text); got != want {
				t.Fatalf("%q is plain for %d bytes, not %d", text, want, got)
			}
		}
	}
}
