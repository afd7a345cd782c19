package state

import (
	"slices"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
)

// A Reading says how a job takes the states of a file, which may have more keys and operations than the job.
// It serves one goroutine.
type Reading struct {
	// OtherRelease says that the keys are those of another release. They need a Rekeyer, and are then in no order.
	OtherRelease bool

	file  Grouping
	parts []storedPart
	// keyParts has, for each part of the job's key, its place in the file's.
	keyParts   []int
	keyChanges bool

	measurer *key.Encoder
	ends     []int
	keys     [][]byte
	bytes    []byte
}

// A storedPart is a part of a file's records, and the job's own part that it goes into, if any.
type storedPart struct {
	*part
	own *part
}

// findKeys reports whether all parts of the job's key are among those of the file's.
func (r *Reading) findKeys(own, file []string) bool {
	r.keyChanges = !slices.Equal(own, file)
	if own[0] == orderOfTotal {
		return true
	}
	for i, spec := range own {
		if i >= len(file) || file[i] != spec {
			i = slices.Index(file, spec)
		}
		r.keyParts = append(r.keyParts, i)
	}
	return !slices.Contains(r.keyParts, -1)
}

// MergesGroups reports whether several groups of the file may become one of the job's.
func (r *Reading) MergesGroups() bool {
	return r.keyChanges && (r.file.RowIsKey || len(slices.Compact(slices.Sorted(slices.Values(r.keyParts)))) < len(r.file.Specs))
}

// KeepsOrder reports whether the job's keys come in order, because they are the front of the file's.
func (r *Reading) KeepsOrder() bool {
	for i, place := range r.keyParts {
		if place != i {
			return false
		}
	}
	return true
}

// Keys returns the job's keys for some of the file's, which have passed any Rekeyer. They last until the next call.
func (r *Reading) Keys(stored [][]byte) ([][]byte, error) {
	if !r.keyChanges {
		return stored, nil
	}
	if r.measurer == nil {
		r.measurer, r.ends = key.NewEncoder(r.file.Specs, decimal.Format{}, 0), make([]int, len(r.file.Specs)+1)
	}
	if cap(r.bytes) > recordSize {
		r.bytes = nil // only the holder of the turn has room for a long key
	}
	r.keys, r.bytes = r.keys[:0], r.bytes[:0]
	for _, k := range stored {
		for part := range r.file.Specs {
			size := r.measurer.PartLen(part, k[r.ends[part]:])
			if size == 0 {
				return nil, ErrDamaged
			}
			r.ends[part+1] = r.ends[part] + size
		}
		r.keys = append(r.keys, r.cut(k))
	}
	return r.keys, nil
}

// cut returns the job's parts of a key that has been measured.
func (r *Reading) cut(k []byte) []byte {
	if r.KeepsOrder() {
		return k[:r.ends[len(r.keyParts)]]
	}
	if len(r.keyParts) == 1 {
		return k[r.ends[r.keyParts[0]]:r.ends[r.keyParts[0]+1]]
	}
	start := len(r.bytes)
	for _, part := range r.keyParts {
		r.bytes = append(r.bytes, k[r.ends[part]:r.ends[part+1]]...)
	}
	return r.bytes[start:]
}

// skip moves a reader past the part.
func (p *part) skip(r *reader) {
	switch {
	case p.kind.isCounter():
		r.uint()
	case p.kind.isSum():
		if head := r.uint(); head != 0 {
			r.bytes(head & 1 * r.uint() >> 1)
		}
	case p.kind.isValueSet():
		r.bytes(r.uint())
	default:
		if by, _ := r.value(); by == nil {
			return
		}
		r.position()
		if len(p.columns) == 2 {
			r.value()
		}
	}
}
