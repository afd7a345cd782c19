package source

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/xsort/xsort/internal/coverage"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/rawfile"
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
			return i.where().errorf("--part reads only raw files that record an order; make them with xsort -o FILE.raw or xagg --partial")
		}
		rows += i.totals.Rows
	}
	if group == nil {
		group = in.groupOfKeys()
	}
	marks, err := in.sampleIndexes(rows, part.N)
	if err != nil {
		return err
	}
	in.partial, in.part = true, &keyRange{bounded: part.J < part.N}
	if part.J > 1 {
		in.part.low = group(quantile(marks, part.J-1, part.N))
	}
	if in.part.bounded {
		in.part.high = group(quantile(marks, part.J, part.N))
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
		return errors.New("--part needs files in the order of the job's keys, and it records " + quote(h.Order[0].Spec) +
			" first; give the keys, --null and number options that it was sorted with")
	}
	return nil
}

// A mark is a key of an index, and how many of the sampled rows lie nearest to it.
type mark struct {
	key    []byte
	weight int64
}

// sampleIndexes picks rows evenly from all files, and returns their nearest index keys in order.
func (in *Input) sampleIndexes(rows int64, parts int) ([]mark, error) {
	// 256 samples a part put its size within about a tenth of the mean, however the keys are spread.
	samples := int64(min(max(256*parts, 4096), 1<<16))
	step := max(1, rows/samples)
	// A fixed stride could meet every file at the same few places.
	jitter := rand.New(rand.NewPCG(1, 2))
	stratum, next := int64(0), jitter.Int64N(step)
	var marks []mark
	var releases []func()
	defer func() {
		for _, release := range releases {
			release()
		}
	}()
	add := func(key []byte, below int64) error {
		m := mark{}
		for ; next < below; next = stratum*step + jitter.Int64N(step) {
			m.weight, stratum = m.weight+1, stratum+1
		}
		if m.weight == 0 {
			return nil
		}
		const batch = 256
		if len(marks)%batch == 0 {
			release, err := in.env.Memory.Charge(purpose, int64(batch*(len(key)+64)))
			if err != nil {
				return err
			}
			releases = append(releases, release)
		}
		m.key = bytes.Clone(key)
		marks = append(marks, m)
		return nil
	}
	var before int64
	for _, i := range in.inputs {
		if err := in.eachIndexKey(i, &before, add); err != nil {
			return nil, i.where().wrap(err)
		}
	}
	slices.SortFunc(marks, func(a, b mark) int { return bytes.Compare(a.key, b.key) })
	return marks, nil
}

// eachIndexKey calls add with each key of a file's index, and the row from which the next key is nearer.
func (in *Input) eachIndexKey(i *input, before *int64, add func(key []byte, below int64) error) error {
	s, err := openStream(in.env, i.name)
	if err != nil {
		return err
	}
	defer s.close()
	segments, err := rawfile.ReadSegments(s.random, s.size)
	if err != nil {
		return err
	}
	for _, segment := range segments {
		if err := in.checkPart(&segment.Header); err != nil {
			return err
		}
		var last rawfile.IndexEntry
		for entry, err := range segment.Index() {
			if err == nil && entry.Row > 0 {
				err = add(last.Key, *before+(last.Row+entry.Row+1)/2)
			}
			if last = entry; err != nil {
				return err
			}
		}
		err := errors.Join(add(last.Key, *before+(last.Row+segment.Rows+1)/2), add(segment.LastKey, *before+segment.Rows))
		if *before += segment.Rows; err != nil {
			return err
		}
	}
	return nil
}

// quantile returns the key that has about j/n of the rows below it.
func quantile(marks []mark, j, n int) []byte {
	var total int64
	for _, m := range marks {
		total += m.weight
	}
	left := coverage.Share(total, j, n)
	for _, m := range marks {
		if left -= m.weight; left < 0 {
			return m.key
		}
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
