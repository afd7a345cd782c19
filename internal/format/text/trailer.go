package text

import "errors"

// FailureMark is the line with which a command that has failed ends its stream, in every format. A reader that
// meets it reports ErrUpstream. Other programs refuse it: its quote is never closed, and it is not JSON.
const FailureMark = "\"xsort: upstream failure\tthe command that wrote this stream has failed\n"

// ErrUpstream is wrapped by the error for an input that holds FailureMark.
var ErrUpstream = errors.New("the command upstream has failed, so its output is incomplete; see its own message")

// FailureTrailer returns what ends the stream of a command that has failed. Its blank line ends a row that was cut
// short, or stands in for a header that a loader would skip. Between tabs, no table is as wide as both that line
// and the mark.
//
// A torn stream may have stopped inside a quoted field, which the mark's quote would close. Two more rows of
// different widths follow it then.
func FailureTrailer(torn bool) []byte {
	trailer := "\n" + FailureMark
	if torn {
		trailer += "\n,;|\n"
	}
	return []byte(trailer)
}
