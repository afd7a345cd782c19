package expr

import "github.com/xsort/xsort/internal/key"

// A TimeFormat writes times as strftime does. The zero value writes ISO 8601.
type TimeFormat struct{ directives []directive }

// NewTimeFormat returns the format, or ISO 8601 for "".
func NewTimeFormat(format string) (f TimeFormat, err error) {
	if format != "" {
		f.directives, err = parseFormat(format)
	}
	return f, err
}

// Append appends a time.
func (f TimeFormat) Append(dst []byte, t key.Time) []byte {
	if f.directives == nil {
		return appendISO(dst, t)
	}
	return appendFormatted(dst, t, f.directives)
}
