package source

import (
	"fmt"
	"strconv"

	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
)

// Where is a place in the input.
type Where struct {
	Name string
	// Line counts from 1, and is 0 for the input as a whole. In a raw file it is the number of the row.
	Line int64
	// Origin is the byte from which Line counts: not 0 for a shard that was found without reading up to it.
	Origin int64
}

func (w Where) String() string {
	name := escape.String(w.Name)
	switch {
	case w.Line == 0:
		return name
	case w.Origin > 0:
		return fmt.Sprintf("%s (from byte %d):%d", name, w.Origin, w.Line)
	}
	return name + ":" + strconv.FormatInt(w.Line, 10)
}

func (w Where) wrap(err error) error { return fmt.Errorf("%s: %w", w, err) }

func (w Where) errorf(format string, args ...any) error { return w.wrap(fmt.Errorf(format, args...)) }

// A DisorderError is a row whose key is out of order. It is a job.ErrDisorder.
type DisorderError struct {
	Where Where
	Row   string // without its line end, and cut short if it is long
}

func (e *DisorderError) Error() string {
	return fmt.Sprintf("%s: disorder: %s", e.Where, escape.String(e.Row))
}

func (e *DisorderError) Unwrap() error { return job.ErrDisorder }

// shorten cuts a user's text to about n bytes for a message.
func shorten(text []byte, n int) string {
	if len(text) <= n {
		return string(text)
	}
	return string(escape.Cut(text, n)) + "..."
}

// quote shows a name in a message.
func quote(name string) string { return strconv.Quote(shorten([]byte(name), 60)) }

func (in *Input) tooLong(maybeOpenQuote bool) error {
	cause := "the row"
	if maybeOpenQuote {
		cause = "a quote is not closed, or the row"
	}
	return fmt.Errorf("%s with its key takes more than %s, the limit under this memory cap; raise -S",
		cause, mem.FormatSize(int64(in.env.MaxRow())))
}

func tooWide(columns int) error {
	return fmt.Errorf("the memory cap does not hold %d columns or more; raise -S", columns)
}

// flag spells an input flag for a message.
func (in *Input) flag(name string) string { return "--" + in.options.FlagPrefix + name }
