package inspect

import (
	"encoding/hex"
	"strings"

	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/rawfile"
)

// An order is what a header says about its keys. This release can make them again only if line or specs is set.
type order struct {
	names  []string
	stale  bool // another release made them, differently
	schema text.Schema
	line   *key.LineOrder
	specs  []key.Spec
}

func orderOf(h *rawfile.Header) order {
	var o order
	for _, part := range h.Order {
		o.names = append(o.names, part.Spec)
	}
	var err error
	if o.schema, err = text.SchemaOf(*h); err != nil || len(h.Order) == 0 {
		return o // a program's own keys
	}
	if o.schema.Dialect.Format == text.Lines && h.Order[0].Version != "" {
		o.names[0] = strings.TrimSpace("line " + o.names[0])
		line, err := key.ParseLineOrder(h.Order[0].Spec)
		if o.stale = err == nil && line.Version() != h.Order[0].Version; err == nil && !o.stale {
			o.line = &line
		}
		return o
	}
	for _, part := range h.Order {
		if part.Version == "" { // no column, but a part of a job's own
			continue
		}
		spec, err := key.ParseSpec(part.Spec)
		if o.stale = err == nil && spec.Version() != part.Version; err != nil || o.stale {
			o.specs = nil
			return o
		}
		o.specs = append(o.specs, spec)
	}
	return o
}

// newShower returns what makes keys readable, for one goroutine. A key may be cut as the index cuts it.
func (o order) newShower() func(key []byte) string {
	switch {
	case len(o.specs) > 0:
		encoder := key.NewEncoder(o.specs, o.schema.Numbers, rawfile.MaxIndexKey)
		return func(k []byte) string { return o.showParts(encoder, k) }
	case o.line == nil || o.line.Identity():
		return func(k []byte) string { return string(escape.Append(nil, k)) }
	}
	encoder := key.NewLineEncoder(*o.line, rawfile.MaxIndexKey)
	return func(k []byte) string {
		if !o.line.Restores() || len(k) >= rawfile.MaxIndexKey {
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
	for i := 0; i < len(o.specs) && len(k) > 0; i++ {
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
