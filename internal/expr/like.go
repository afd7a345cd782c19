package expr

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/xsort/xsort/internal/expr/syntax"
)

// MaxPattern is the most bytes in a pattern of like or in a regular expression. Matching takes up to the product of that and the text's length.
const MaxPattern = 1000

var (
	errLongPattern = fmt.Errorf("a pattern may have at most %d bytes", MaxPattern)
	errOpenEscape  = errors.New("the pattern ends in its escape character")
)

func (b *Builder) like(s *syntax.Node) *node {
	if s.Args[1].Kind == syntax.Column {
		b.checkCompared(s.Args[:2]...)
	}
	text, pattern, escape := b.as(Text, s.Args[0]), b.as(Text, s.Args[1]), ""
	if len(s.Args) == 3 {
		escape = b.constantText(s.Args[2], "the escape")
	}
	if len(escape) > 1 || s.Text == "ilike" && strings.ToLower(escape) != strings.ToUpper(escape) {
		return b.failf(s.Args[2], "the escape must be one character of ASCII, and for ilike no letter")
	}
	if s.Text == "ilike" {
		text = b.apply(s, "lower", Text, lower, text)
		pattern = b.apply(s, "lower", Text, lower, pattern)
	}
	name := "like " + escape
	if pattern.constant == nil || pattern.constant.texts[0] == nil {
		return b.apply(s, name, Bool, likeEach(escape), text, pattern)
	}
	fixed := pattern.constant.texts[0]
	if err := checkLike(fixed, escape); err != nil {
		return b.failf(s.Args[1], "%w", err)
	}
	matches := func(text, _ []byte) bool { return matchLike(text, fixed, escape) }
	if !bytes.ContainsAny(fixed, "_"+escape) {
		matches = piecesInOrder(bytes.Split(fixed, []byte("%")))
	}
	return b.apply(s, name, Bool, textTest(matches), text, pattern)
}

// likeEach matches each text with the pattern of its own row.
func likeEach(escape string) func(call) {
	return func(c call) {
		texts, patterns, out := c.texts(0), c.texts(1), c.outTruths()
		for i, text := range texts {
			out[i] = unknown
			if text == nil || patterns[i] == nil {
				continue
			}
			if err := checkLike(patterns[i], escape); err != nil {
				c.fail(i, err)
				continue
			}
			out[i] = truthOf(matchLike(text, patterns[i], escape))
		}
	}
}

func checkLike(pattern []byte, escape string) error {
	if len(pattern) > MaxPattern {
		return errLongPattern
	}
	if (len(pattern)-len(bytes.TrimRight(pattern, escape)))%2 == 1 {
		return errOpenEscape
	}
	return nil
}

// piecesInOrder matches a pattern whose only wildcard is %, given the pieces between those.
func piecesInOrder(pieces [][]byte) func(text, _ []byte) bool {
	first, last := pieces[0], pieces[len(pieces)-1]
	switch {
	case len(pieces) == 1:
		return bytes.Equal
	case len(pieces) == 3 && len(first)+len(last) == 0:
		return func(text, _ []byte) bool { return bytes.Contains(text, pieces[1]) }
	}
	return func(text, _ []byte) bool {
		text, ok := bytes.CutPrefix(text, first)
		for i := 1; ok && i < len(pieces)-1; i++ {
			_, text, ok = bytes.Cut(text, pieces[i])
		}
		return ok && bytes.HasSuffix(text, last)
	}
}

// matchLike goes back only to the last %, since a later one can take up whatever an earlier one would.
func matchLike(text, pattern []byte, escape string) bool {
	t, p := 0, 0
	retryText, retryPattern := 0, -1
	for t < len(text) {
		if p < len(pattern) {
			c, width := pattern[p], 1
			escaped := escape != "" && c == escape[0]
			if escaped {
				c, width = pattern[p+1], 2
			}
			switch {
			case c == '%' && !escaped:
				p++
				retryText, retryPattern = t, p
				continue
			case c == '_' && !escaped:
				_, size := utf8.DecodeRune(text[t:])
				t, p = t+size, p+1
				continue
			case c == text[t]:
				t, p = t+1, p+width
				continue
			}
		}
		if retryPattern < 0 {
			return false
		}
		_, size := utf8.DecodeRune(text[retryText:])
		retryText += size
		t, p = retryText, retryPattern
	}
	rest := pattern[p:]
	return len(rest) == 0 || escape != "%" && len(bytes.TrimLeft(rest, "%")) == 0
}
