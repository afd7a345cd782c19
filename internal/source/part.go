package source

import (
	"bytes"
	"errors"
	"slices"

	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/row"
)

// A keyRange is the stored keys from low up to, but without, high.
type keyRange struct {
	low, high []byte
	bounded   bool // there is a high
}

// planPart chooses the keys of --part from the indexes alone, so that separate processes agree.
func (in *Input) planPart(group func([]byte) []byte) error {
	part := in.options.Part
	if part.N == 0 {
		return nil
	}
	var rows int64
	for _, i := range in.inputs {
		if i.segments == 0 || i.name == stdinName || len(i.header.Order) == 0 {
			return i.where().Errorf("--part reads only raw files that record an order; make them with xsort -o FILE.raw or xagg --partial")
		}
		rows += i.totals.Rows
	}
	if group == nil {
		group = in.groupOfKeys()
	}
	samples, err := in.sampleIndexes(rows, part.N)
	if err != nil {
		return err
	}
	in.partial, in.part = true, &keyRange{bounded: part.J < part.N}
	if part.J > 1 {
		in.part.low = group(quantile(samples, part.J-1, part.N))
	}
	if in.part.bounded {
		in.part.high = group(quantile(samples, part.J, part.N))
	}
	in.eachSpan(func(i *input, _ int64) { i.span.to = max(1, i.size/int64(part.N)) })
	return nil
}

// groupOfKeys cuts a key to Keys[0], where the files are sorted by further columns.
func (in *Input) groupOfKeys() func([]byte) []byte {
	if len(in.keys) == 0 || len(in.keys[0].specs) == 0 {
		return func(stored []byte) []byte { return stored }
	}
	encoder := key.NewEncoder(in.keys[0].specs, in.schema.Numbers, in.env.MaxRow())
	return func(stored []byte) []byte {
		if n := encoder.Len(stored); n > 0 {
			return stored[:n]
		}
		return stored // the index has cut it inside the group
	}
}

// checkPart refuses a segment whose key ranges would not be those of the others, or would split the job's groups.
func (in *Input) checkPart(h *rawfile.Header) error {
	first := in.inputs[0].header
	switch {
	case !slices.Equal(h.Order, first.Order):
		return errors.New("--part needs files in one order, and it has another than " + in.inputs[0].where().String())
	case h.Payload != rawfile.PayloadText: // the job knows what its states are keyed by
		return nil
	case len(in.keyOrder) > 0 && !startsWith(h.Order, in.keyOrder) || !in.meansTheSame(h):
		return errors.New("--part needs files in the order of the job's keys, and it records " + row.Quote(h.Order[0].Spec) +
			" first; give the keys, --null and number options that it was sorted with")
	}
	return nil
}

// frames returns the first frame of a segment that may hold keys of the range, and the offset where the last ends.
func (r *keyRange) frames(segment rawfile.Segment) (first rawfile.IndexEntry, stop int64, found bool, err error) {
	for entry, err := range segment.Index() {
		if err != nil {
			return first, 0, false, err
		}
		if r.bounded && bytes.Compare(entry.Key, r.high) >= 0 {
			return first, entry.Offset, found, nil
		}
		if !found || bytes.Compare(entry.Key, r.low) < 0 {
			first, found = entry, true
		}
	}
	return first, noStop, found, nil
}
