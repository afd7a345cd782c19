package source

import (
	"bytes"
	"errors"
	"slices"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/row"
)

// A keyRange is the keys of --part.
type keyRange format.KeyRange

// keep is the row.Filter of the range, for rows in the order of their stored keys.
func (r *keyRange) keep(b *row.Batch, kept []uint16) []uint16 {
	from, _ := slices.BinarySearchFunc(b.Keys, r.Low, bytes.Compare)
	to := b.Len()
	if r.Bounded {
		to, _ = slices.BinarySearchFunc(b.Keys, r.High, bytes.Compare)
	}
	for i := from; i < to; i++ {
		kept = append(kept, uint16(i))
	}
	return kept
}

// planPart chooses the keys of --part from the indexes alone, so that separate processes agree.
func (in *Input) planPart(groupParts int) error {
	part, s := in.settings.Part, in.selection
	if part.N == 0 {
		return nil
	}
	for _, i := range in.inputs {
		if i.segments == 0 || !i.isFile() || len(i.header.Order) == 0 {
			return i.where().Errorf("--part reads only raw files that record an order; make them with xsort -o FILE.raw or xagg --partial")
		}
	}
	var specs []key.Spec
	if len(s.keys) > 0 {
		specs = s.keys[0].specs
	}
	order := s.keyOrder
	if groupParts > 0 {
		specs, order = specs[:groupParts], order[:groupParts]
	}
	group := s.cutTo(specs, in.memory.maxRow)
	check := func(h *rawfile.Header) error { return in.table.checkPart(h, in.inputs[0], order) }
	samples, err := sampleIndexes(in.env, in.inputs, part.N, check)
	if err != nil {
		return err
	}
	keys := &format.KeyRange{Bounded: part.J < part.N}
	if part.J > 1 {
		keys.Low = group(quantile(samples, part.J-1, part.N))
	}
	if keys.Bounded {
		keys.High = group(quantile(samples, part.J, part.N))
	}
	s.part, in.tally.partial = (*keyRange)(keys), true
	// The bytes are only an estimate, for the meter.
	in.inputs.setSpans(func(i *input, _ int64) format.Span { return format.Span{To: max(1, i.size/int64(part.N)), Keys: keys} })
	return nil
}

// cutTo cuts a key to its first parts, where the files are sorted by further columns.
func (s *selection) cutTo(specs []key.Spec, maxRow int) func([]byte) []byte {
	if len(specs) == 0 {
		return func(stored []byte) []byte { return stored }
	}
	encoder := key.NewEncoder(specs, s.view.schema.Numbers, maxRow)
	return func(stored []byte) []byte {
		if n := encoder.Len(stored); n > 0 {
			return stored[:n]
		}
		return stored // the index has cut it inside the group
	}
}

// checkPart refuses a segment whose key ranges would not be those of the first input, or would split the job's groups.
func (t *table) checkPart(h *rawfile.Header, first *input, keyOrder []rawfile.SortKey) error {
	switch {
	case !slices.Equal(h.Order, first.header.Order):
		return errors.New("--part needs files in one order, and it has another than " + first.where().String())
	case h.Payload != rawfile.PayloadText: // the job knows what its states are keyed by
		return nil
	case len(keyOrder) > 0 && !startsWith(h.Order, keyOrder) || !t.meansTheSame(h):
		return errors.New("--part needs files in the order of the job's keys, and it records " + row.Quote(h.Order[0].Spec) +
			" first; give the keys, --null and number options that it was sorted with")
	}
	return nil
}

// SharePart makes --part read the range of keys that another input has chosen. Call it once both have selected the same keys.
func (in *Input) SharePart(other *Input) { *in.selection.part = *other.selection.part }
