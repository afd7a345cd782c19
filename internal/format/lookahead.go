package format

import (
	"io"
	"slices"
)

// A Lookahead is a reader whose first bytes can be inspected. It repeats its first error.
type Lookahead struct {
	from  io.Reader
	ahead []byte
	err   error // due once ahead is used up
}

// NewLookahead returns a Lookahead that reads from r.
func NewLookahead(r io.Reader) *Lookahead { return &Lookahead{from: r} }

func (l *Lookahead) Read(p []byte) (n int, err error) {
	switch {
	case len(l.ahead) > 0:
		n = copy(p, l.ahead)
		l.ahead = l.ahead[n:]
		return n, nil
	case l.err == nil:
		n, l.err = l.from.Read(p)
	}
	return n, l.err
}

// Err returns the error that reading has met, which may lie beyond the bytes that were peeked.
func (l *Lookahead) Err() error { return l.err }

// Peek returns the first n bytes, or fewer before the end or an error.
func (l *Lookahead) Peek(n int) []byte {
	const leastRead = 512 // any magic number, in one system call
	for len(l.ahead) < n && l.err == nil {
		end := max(n, leastRead)
		l.ahead = slices.Grow(l.ahead, end-len(l.ahead))
		var got int
		got, l.err = l.from.Read(l.ahead[len(l.ahead):end])
		l.ahead = l.ahead[:len(l.ahead)+got]
	}
	return l.ahead[:min(n, len(l.ahead))]
}

// StartsWith reports whether the first bytes are those of a pattern, in which ? stands for any byte but a line end.
// It waits for no byte after the first that differs, so that a short line on a pipe is not held up.
func (l *Lookahead) StartsWith(pattern string) bool {
	for i := range len(pattern) {
		start := l.Peek(i + 1)
		if len(start) <= i || start[i] != pattern[i] && (pattern[i] != '?' || start[i] == '\n' || start[i] == '\r') {
			return false
		}
	}
	return true
}

// Skip drops a prefix, and reports whether it was there.
func (l *Lookahead) Skip(prefix string) bool {
	found := l.StartsWith(prefix)
	if found {
		l.ahead = l.ahead[len(prefix):]
	}
	return found
}
