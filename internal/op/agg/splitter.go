package agg

import (
	"encoding/binary"

	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/source"
)

// posSize is the bytes of a position at the front of a payload.
const posSize = 8

// A splitter takes apart the rows that one worker gets: into keys of groups, texts and positions.
type splitter struct {
	*rows
	group               *key.Encoder // only measures keys
	keys, texts, noKeys [slab.MaxStep][]byte
	pos                 []uint64
}

func (r *rows) newSplitter() *splitter {
	s := &splitter{rows: r, pos: make([]uint64, slab.MaxStep)}
	if len(r.orderBy) > 0 {
		s.group = key.NewEncoder(r.grouping.Specs, r.in.Schema().Numbers, 0)
	}
	return s
}

// sortKeysOf returns the keys of a batch whose input is not grouped.
func (s *splitter) sortKeysOf(b *source.Batch) [][]byte {
	if s.keyed || len(s.orderBy) > 0 {
		return b.Keys[0]
	}
	return s.noKeys[:b.Len()]
}

// groupKeys cuts such keys to those of the groups.
func (s *splitter) groupKeys(keys [][]byte) [][]byte {
	if len(s.orderBy) == 0 {
		return keys
	}
	for i, k := range keys {
		s.keys[i] = k[:s.group.Len(k)]
	}
	return s.keys[:len(keys)]
}

func (s *splitter) fromInput(from *source.Batch, b *rowBatch) {
	b.Rows = wholeRows{texts: from.Rows, pos: s.pos}
	switch {
	case !s.grouped:
		b.Keys = s.groupKeys(from.Keys[0])
	case s.keyed:
		b.Keys = from.Keys[0]
	default:
		b.Keys = s.noKeys[:from.Len()]
	}
	if s.sortsGroups() {
		b.Rows.orders = from.Keys[len(from.Keys)-1]
		size := 0
		for _, order := range b.Rows.orders {
			size += len(order)
		}
		b.Long = b.Long || size > text.BatchBytes // collation makes keys longer than their rows
	}
	if s.reorders {
		b.Rows.pos = positions(s.pos, from)
	}
}

func (s *splitter) fromSort(keys, payloads [][]byte, b *rowBatch) {
	b.Keys, b.Rows = s.groupKeys(keys), wholeRows{texts: payloads, pos: s.pos}
	if s.reorders {
		for i, payload := range payloads {
			s.pos[i], s.texts[i] = binary.LittleEndian.Uint64(payload), payload[posSize:]
		}
		b.Rows.texts = s.texts[:len(keys)]
	}
	if s.rowIsKey {
		b.Rows.texts = keys
	}
}
