package source

import (
	"fmt"

	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/row"
)

// Where is a place in the input.
type Where = row.Where

// A DisorderError is a row whose key is out of order. It is a job.ErrDisorder.
type DisorderError struct {
	Where Where
	Row   string // without its line end, and cut short if it is long
}

func (e *DisorderError) Error() string {
	return fmt.Sprintf("%s: disorder: %s", e.Where, escape.String(e.Row))
}

func (e *DisorderError) Unwrap() error { return job.ErrDisorder }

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
