package state

import (
	"bytes"
	"errors"
	"slices"

	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
)

// A Rekeyer makes the keys of stored states again. Only keys that lose their spelling ever change, and
// a group's first record has that spelling. It must see the records in their order.
type Rekeyer struct {
	// Scope has room for a long row.
	Scope *mem.Scope

	stored, remade []byte // the keys of the last group
}

var errNoSpelling = errors.New("its states have keys of another release, and a record too long to make them again; make the states again from the rows")

// Keys returns this release's keys for some records under a header.
func (r *Rekeyer) Keys(h *rawfile.Header, stored, records [][]byte, maxRow int) ([][]byte, error) {
	d, err := NewDescriber(*h, r.Scope, maxRow)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	keys := make([][]byte, len(stored))
	for i, k := range stored {
		if !bytes.Equal(k, r.stored) {
			if r.remade, err = d.remakeKey(k, records[i]); err != nil {
				return nil, err
			}
			r.stored = append(r.stored[:0], k...)
		}
		keys[i] = r.remade
	}
	return keys, nil
}

func (d *Describer) remakeKey(stored, record []byte) (remade []byte, err error) {
	values, kinds, err := d.load(stored, record)
	if err != nil {
		return nil, err
	}
	encoder := d.keys.decoder
	defer encoder.Reset()
	for part, value := range values {
		size := encoder.PartLen(part, stored)
		switch {
		case !slices.Contains(d.keys.spelled, part) || key.IsNull(stored):
			remade = append(remade, stored[:size]...)
		case value == nil:
			return nil, errNoSpelling
		default:
			if remade, err = encoder.AppendValue(remade, part, value, kinds[part]); err != nil {
				return nil, err
			}
		}
		stored = stored[size:]
	}
	return remade, nil
}
