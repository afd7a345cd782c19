package rawcheck

import (
	"strings"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/rawfile"
)

// An Order is what a header says about its keys. This release can make them again only if Line or Specs is set.
type Order struct {
	Names  []string
	Stale  bool // another release made them, differently
	Schema text.Schema
	Line   *key.LineOrder
	Specs  []key.Spec
}

// OrderOf reads the order that a header records.
func OrderOf(h *rawfile.Header) Order {
	var o Order
	for _, part := range h.Order {
		o.Names = append(o.Names, part.Spec)
	}
	var err error
	if o.Schema, err = text.SchemaOf(*h); err != nil || len(h.Order) == 0 {
		return o // a program's own keys
	}
	if o.Schema.Dialect.Format == text.Lines && h.Order[0].Version != "" {
		o.Names[0] = strings.TrimSpace("line " + o.Names[0])
		line, err := key.ParseLineOrder(h.Order[0].Spec)
		o.Stale = err == nil && line.Version() != h.Order[0].Version
		if err == nil && !o.Stale {
			o.Line = &line
		}
		return o
	}
	for _, part := range h.Order {
		if part.Version == "" { // no column, but a part of a job's own
			continue
		}
		spec, err := key.ParseSpec(part.Spec)
		o.Stale = err == nil && spec.Version() != part.Version
		if err != nil || o.Stale {
			o.Specs = nil
			return o
		}
		o.Specs = append(o.Specs, spec)
	}
	return o
}
