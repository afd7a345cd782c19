// Package textkey builds keys for text that does not order by its bytes: decimal numbers, and words in the
// alphabet of a language. The orders are those of the commands' modifiers num, locale, nocase and natural.
//
// Its Append functions work like those of package sortkey, so they can share a key with them, and
// go inside sortkey.Desc, NullsFirst and NullsLast. None can fail: bad input is refused when it is parsed.
package textkey

import (
	"math"
	"sync"
	"unsafe"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
)

// A sharedEncoder makes the commands' keys of one spec, for any number of goroutines.
type sharedEncoder struct{ pool sync.Pool }

func newSharedEncoder(spec key.Spec) *sharedEncoder {
	return &sharedEncoder{sync.Pool{New: func() any { return key.NewEncoder([]key.Spec{spec}, decimal.Format{}, math.MaxInt) }}}
}

// append takes only text that the spec's type can read.
func (e *sharedEncoder) append(dst []byte, text string) []byte {
	encoder := e.pool.Get().(*key.Encoder)
	dst, err := encoder.AppendValue(dst, 0, bytesOf(text), key.Text)
	if err != nil { // keys have no limit here, so the system has refused the memory for a long one
		panic("textkey: out of memory")
	}
	encoder.Reset()
	e.pool.Put(encoder)
	return dst
}

// bytesOf is for functions that only read. The result is never nil, which they would take for a null.
func bytesOf(text string) []byte {
	if text == "" {
		return []byte{}
	}
	return unsafe.Slice(unsafe.StringData(text), len(text))
}
