package agg

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/op/agg/slab"
	"github.com/xsort/xsort/internal/source"
)

// A hashBypass decides whether hashing pays. A table that holds a share s of all keys finds about that share
// of the rows, so its hits show early whether all keys could ever fit. A key that repeats the one before
// counts for nothing, since that is found without a table. While hashing does not pay, only a window of
// rows now and then is hashed, in case the input changes.
type hashBypass struct {
	// worthwhile is the most groups that a table should hold.
	worthwhile int

	aside, trusted int // rows until the next window
	changes, added int // in this window
}

const (
	bypassWindow = 16 << 10
	asideRows    = 24 * bypassWindow
	trustedRows  = 8 * bypassWindow
)

// skips reports whether n rows should go past the table.
func (g *hashBypass) skips(n int) bool {
	if g.aside <= 0 {
		return false
	}
	g.aside -= n
	return true
}

// note looks at one step: the groups of its rows, and the table's size before and after.
func (g *hashBypass) note(groups []uint32, before, after int) {
	if g.trusted > 0 {
		g.trusted -= len(groups)
		return
	}
	for i := 1; i < len(groups); i++ {
		g.changes += int(min(groups[i]^groups[i-1], 1))
	}
	if g.added += after - before; g.changes < bypassWindow {
		return
	}
	share := min(float64(after)/float64(max(g.worthwhile, 1)), 1)
	if float64(g.changes-g.added) < 0.4*share*float64(g.changes) {
		g.aside = asideRows
	} else {
		g.trusted = trustedRows
	}
	g.changes, g.added = 0, 0
}

// differ returns 1 if two keys differ, and else 0. Keys of up to 16 bytes take no branch that depends on them.
func differ(a, b []byte) int {
	n := uint(len(a))
	if n > 16 || cap(a) < 16 || cap(b) < 16 {
		if bytes.Equal(a, b) {
			return 0
		}
		return 1
	}
	a16, b16 := a[:16], b[:16]
	lo := (binary.LittleEndian.Uint64(a16) ^ binary.LittleEndian.Uint64(b16)) & (1<<(8*n) - 1)
	hi := (binary.LittleEndian.Uint64(a16[8:]) ^ binary.LittleEndian.Uint64(b16[8:])) & (1<<(8*(max(n, 8)-8)) - 1)
	return int(min(lo|hi|uint64(len(a)^len(b)), 1))
}

func newHashBypass(j *Job, t *slab.Table, first *source.Batch) hashBypass {
	// A group must take a few rows to repay the cache misses of a large table.
	const rowsForGroup, unknownSize = 8, 1 << 20
	size := 0
	for _, row := range first.Rows {
		size += len(row) + 1
	}
	worthwhile := int64(unknownSize)
	if total := j.in.TextSize(); total > 0 {
		worthwhile = max(total/int64(size)*int64(first.Len())/int64(rowsForGroup*j.env.Workers), 4*bypassWindow)
	}
	return hashBypass{worthwhile: int(min(worthwhile, int64(t.Capacity())))}
}

// newTable returns a hash table that suits keys like the given ones.
func newTable(env *job.Env, size int, keys [][]byte, stateWidth int) (*slab.Table, error) {
	keyWidth := slab.Narrow
	if slices.ContainsFunc(keys, func(k []byte) bool { return slab.Narrow <= len(k) && len(k) < slab.Wide }) {
		keyWidth = slab.Wide
	}
	t, err := slab.NewTable(env.Memory, "a hash table", size, keyWidth, stateWidth)
	if err != nil {
		return nil, err
	}
	// Stopping short of its end leaves room for the text of the last step.
	if t.SetLimit(max(t.Size()-2*text.BatchBytes, t.Size()*3/4)); env.RunLimit > 0 {
		t.SetLimit(int(env.RunLimit))
	}
	return t, nil
}
