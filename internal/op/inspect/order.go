package inspect

import (
	"encoding/hex"
	"strings"

	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/rawcheck"
	"github.com/xsort/xsort/internal/rawfile"
)

// An order shows the keys of a raw file.
type order struct{ rawcheck.Order }

func orderOf(h *rawfile.Header) order { return order{rawcheck.OrderOf(h)} }

// newShower returns what makes keys readable, for one goroutine. A key may be cut as the index cuts it.
func (o order) newShower() func(key []byte) string {
	switch {
	case len(o.Specs) > 0:
		encoder := key.NewEncoder(o.Specs, o.Schema.Numbers, rawfile.MaxIndexKey)
		return func(k []byte) string { return o.showParts(encoder, k) }
	case o.Line == nil || o.Line.Identity():
		return func(k []byte) string { return string(escape.Append(nil, k)) }
	}
	encoder := key.NewLineEncoder(*o.Line, rawfile.MaxIndexKey)
	return func(k []byte) string {
		if !o.Line.Restores() || len(k) >= rawfile.MaxIndexKey {
			return showBytes(k)
		}
		return string(escape.Append(nil, encoder.AppendLine(nil, k)))
	}
}

func showBytes(k []byte) string {
	const most = 24
	if len(k) > most {
		return "0x" + hex.EncodeToString(k[:most]) + "..."
	}
	return "0x" + hex.EncodeToString(k)
}

func (o order) showParts(encoder *key.Encoder, k []byte) string {
	var parts []string
	for i := 0; i < len(o.Specs) && len(k) > 0; i++ {
		n := encoder.PartLen(i, k)
		switch value := encoder.Describe(i, k); {
		case n == 0: // the index has cut it short
			parts, n = append(parts, showBytes(k)), len(k)
		case key.IsNull(k):
			parts = append(parts, "null")
		case value == nil:
			parts = append(parts, showBytes(k[:n]))
		default:
			parts = append(parts, string(escape.Append(nil, value)))
		}
		k = k[n:]
	}
	return strings.Join(parts, ", ")
}
