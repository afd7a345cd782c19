package row

import (
	"fmt"
	"strconv"

	"github.com/xsort/xsort/internal/escape"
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

// Wrap puts the place in front of an error.
func (w Where) Wrap(err error) error { return fmt.Errorf("%s: %w", w, err) }

// Errorf returns an error with the place in front.
func (w Where) Errorf(format string, args ...any) error { return w.Wrap(fmt.Errorf(format, args...)) }
