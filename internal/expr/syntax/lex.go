package syntax

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endToken tokenKind = iota
	wordToken
	nameToken // quoted or dotted, and so never a keyword
	positionToken
	numberToken
	stringToken
	symbolToken
)

type token struct {
	kind       tokenKind
	text       string // without its quotes
	start, end int
}

// Longer symbols come before their prefixes.
var symbols = [...]string{"<>", "!=", "<=", ">=", "==", "||", "::", "=", "<", ">", "+", "-", "*", "/", "%", "(", ")", ","}

// foreignSymbols are what other languages write, with what SQL does.
var foreignSymbols = [...][2]string{{"&&", "and"}, {"&", "and"}, {"|", "or"}, {"!", "not"}, {"~", "regexp_matches"}, {"`", `double quotes around a column's name`},
	{"‘", "straight quotes"}, {"’", "straight quotes"}, {"“", "straight quotes"}, {"”", "straight quotes"}}

type lexer struct {
	source string
	at     int
}

func (l *lexer) rest() string { return l.source[l.at:] }

func (l *lexer) next() (token, error) {
	if err := l.skipBlanks(); err != nil {
		return token{}, &Error{l.source, l.at, err}
	}
	t := token{start: l.at}
	var err error
	if t.kind, t.text, err = l.scan(); err != nil {
		return token{}, &Error{l.source, t.start, err}
	}
	t.end = l.at
	return t, nil
}

func (l *lexer) skipBlanks() error {
	for {
		l.take(unicode.IsSpace)
		switch {
		case strings.HasPrefix(l.rest(), "--"):
			l.take(func(r rune) bool { return r != '\n' })
		case strings.HasPrefix(l.rest(), "/*"):
			end := strings.Index(l.rest()[2:], "*/")
			if end < 0 {
				return errors.New("the comment is not closed")
			}
			l.at += end + len("/**/")
		default:
			return nil
		}
	}
}

// take consumes and returns the characters that match.
func (l *lexer) take(match func(rune) bool) string {
	rest := l.rest()
	n := len(rest) - len(strings.TrimLeftFunc(rest, match))
	l.at += n
	return rest[:n]
}

func (l *lexer) accept(prefix string) bool {
	found := strings.HasPrefix(l.rest(), prefix)
	if found {
		l.at += len(prefix)
	}
	return found
}

func isDigit(r rune) bool    { return '0' <= r && r <= '9' }
func startsWord(r rune) bool { return r == '_' || unicode.IsLetter(r) }
func inWord(r rune) bool     { return startsWord(r) || unicode.IsDigit(r) || unicode.IsMark(r) }

func (l *lexer) scan() (tokenKind, string, error) {
	rest := l.rest()
	first, _ := utf8.DecodeRuneInString(rest)
	switch {
	case rest == "":
		return endToken, "", nil
	case first == '\'':
		text, err := l.quoted("'")
		return stringToken, text, err
	case first == '"' || startsWord(first):
		return l.name()
	case isDigit(first) || first == '.' && len(rest) > 1 && isDigit(rune(rest[1])):
		return l.number()
	case l.accept("$"):
		if digits := l.take(isDigit); digits != "" {
			return positionToken, digits, nil
		}
		return 0, "", errors.New("$ takes a column's number, as in $3; write a name without it")
	}
	for _, symbol := range symbols {
		if l.accept(symbol) {
			return symbolToken, symbol, nil
		}
	}
	for _, foreign := range foreignSymbols {
		if l.accept(foreign[0]) {
			return 0, "", fmt.Errorf("%s is no operator here; use %s", foreign[0], foreign[1])
		}
	}
	return 0, "", fmt.Errorf("%q has no meaning here; put a column's name in double quotes, and a string in single ones", first)
}

// quoted reads text between two quotes, in which a doubled one stands for itself.
func (l *lexer) quoted(quote string) (string, error) {
	var text strings.Builder
	for l.accept(quote) {
		part, _, closed := strings.Cut(l.rest(), quote)
		if !closed {
			return "", fmt.Errorf("the quote %s is not closed", quote)
		}
		l.at += len(part) + len(quote)
		text.WriteString(part)
		if strings.HasPrefix(l.rest(), quote) {
			text.WriteString(quote)
		}
	}
	return text.String(), nil
}

// name reads a word, or a path of words and quoted names with dots between them.
func (l *lexer) name() (tokenKind, string, error) {
	kind := wordToken
	var parts []string
	for more := true; more; more = l.accept(".") {
		part := l.take(inWord)
		if part == "" {
			if !strings.HasPrefix(l.rest(), `"`) {
				return 0, "", errors.New("expected a field's name after the dot")
			}
			var err error
			if part, err = l.quoted(`"`); err != nil {
				return 0, "", err
			}
			kind = nameToken
		}
		parts = append(parts, part)
	}
	if len(parts) > 1 {
		kind = nameToken
	}
	return kind, strings.Join(parts, "."), nil
}

func (l *lexer) number() (tokenKind, string, error) {
	start := l.at
	l.take(isDigit)
	if l.accept(".") {
		l.take(isDigit)
	}
	if mantissa := l.at; l.accept("e") || l.accept("E") {
		_ = l.accept("+") || l.accept("-")
		if l.take(isDigit) == "" {
			l.at = mantissa
		}
	}
	if l.take(inWord) != "" || l.accept(".") {
		return 0, "", errors.New("this is not a number; put a column's name in double quotes, and a string in single ones")
	}
	if isBareDate(l.source[start:]) {
		return 0, "", errors.New("this would subtract numbers; put a date in single quotes, or write spaces around the minus signs")
	}
	return numberToken, l.source[start:l.at], nil
}

// isBareDate reports whether text starts like 2024-01-31.
func isBareDate(text string) bool {
	const shape = "0000-00-00"
	return len(text) >= len(shape) && shape == strings.Map(func(r rune) rune {
		if isDigit(r) {
			return '0'
		}
		return r
	}, text[:len(shape)])
}
