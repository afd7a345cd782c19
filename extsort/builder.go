package extsort

import (
	"bytes"
	"errors"
	"slices"

	"github.com/xsort/xsort/internal/swar"
	"github.com/xsort/xsort/memlimit"
	"github.com/xsort/xsort/rawfmt"
)

const (
	// maxBuilder keeps lengths clear of an entry's flags.
	maxBuilder  = 1 << 30
	minBuilder  = 64 << 10
	builderPage = 16 << 10 // the largest page size in use
	// payloadRefSize is an offset and a length.
	payloadRefSize = 8
	// rowMemory is a row's entry and its place in the sort's scratch.
	rowMemory = 2 * entrySize
	// Under Config.RunLimit each run may hold this much more than the one before, so that a tiny
	// limit does not make a run of every row of a large input.
	runLimitGrowth = 16
	// batchRows is how many rows are fetched ahead of their use: more would leave the cache again.
	batchRows = 64

	unordered = -1
)

// A Builder turns rows into runs. It serves one goroutine.
type Builder struct {
	sorter *Sorter
	writer runWriter

	// buf holds input that the caller read into it, then entries growing up, then copied keys and payloads growing down.
	buf      []byte
	input    []byte
	entries  []entry
	copied   int   // where the copies start
	rowBytes int64 // of keys and payloads
	rowLimit int64 // what rowBytes may reach

	sequence int64
	cutoff   []byte // under Config.Limit, no key from this one on is needed; nil if unknown
	// used is the memory that the rows of the current input took, and perInputByte what is expected of the next.
	used         int
	perInputByte float64

	keys, payloads [][]byte // a batch on its way in or out
	shortKeys      [batchRows*8 + swar.Slack]byte
	counters       counters
}

// NewBuilder returns a builder, of which Plan.Workers may be open at once. Close all of them before merging.
func (s *Sorter) NewBuilder() *Builder {
	return &Builder{sorter: s, writer: runWriter{sorter: s}, sequence: unordered, perInputByte: 2}
}

// Input returns memory for the caller to read rows into, which lasts until Flush. Keys and payloads
// that are slices of it, with their capacity intact, are not copied. The builder must be empty.
func (b *Builder) Input() ([]byte, error) {
	if len(b.entries) > 0 {
		return nil, errors.New("extsort: Input needs an empty builder; call Flush first")
	}
	if err := b.prepare(); err != nil {
		return nil, err
	}
	const margin = 1.04 // a second run for the last few rows costs more than this
	size := int(float64(len(b.buf)) / (1 + max(b.perInputByte*margin, 0.1)))
	if b.sorter.config.RunLimit > 0 {
		size = int(min(int64(size), max(b.rowLimit*7/8, 64<<10)))
	}
	b.input = b.buf[:size&^(entrySize-1)]
	b.clear()
	return b.input[:len(b.input):len(b.input)], nil
}

// Begin says that the rows until the next Flush are stretch number sequence of the input. Stretches
// count from 0 over all builders, with no gaps. Equal keys then come out in order of stretch, and
// of adding. Without Begin, equal keys that went to different builders come out in any order.
func (b *Builder) Begin(sequence int64) {
	b.sequence, b.cutoff = sequence, b.sorter.currentCutoff()
}

// Add adds a row. It keeps neither slice, unless that lies in Input.
func (b *Builder) Add(key, payload []byte) error {
	if b.cutoff != nil && bytes.Compare(key, b.cutoff) >= 0 {
		return nil
	}
	size := len(key) + len(payload)
	if !b.holds(1, size) {
		if err := b.makeRoom(); err != nil {
			return err
		}
		if !b.fits(1, size) {
			return b.addAlone(key, payload)
		}
	}
	b.place([][]byte{key}, [][]byte{payload}, size)
	return nil
}

// AddBatch adds rows, faster than Add would. payloads may be nil.
func (b *Builder) AddBatch(keys, payloads [][]byte) error {
	if len(payloads) > len(keys) {
		return errors.New("extsort: a batch has more payloads than keys")
	}
	if b.cutoff != nil {
		keys, payloads = b.beforeCutoff(keys, payloads)
	}
	size := 0
	for _, key := range keys {
		size += len(key)
	}
	for _, payload := range payloads {
		size += len(payload)
	}
	if b.holds(len(keys), size) {
		b.place(keys, payloads, size)
		return nil
	}
	for i, key := range keys {
		if err := b.Add(key, element(payloads, i)); err != nil {
			return err
		}
	}
	return nil
}

func element(list [][]byte, i int) []byte {
	if i < len(list) {
		return list[i]
	}
	return nil
}

func (b *Builder) beforeCutoff(keys, payloads [][]byte) (keptKeys, keptPayloads [][]byte) {
	keptKeys, keptPayloads = b.keys[:0], b.payloads[:0]
	front := swar.Load(b.cutoff)
	for i, key := range keys {
		if swar.Load(key) <= front && bytes.Compare(key, b.cutoff) < 0 {
			keptKeys, keptPayloads = append(keptKeys, key), append(keptPayloads, element(payloads, i))
		}
	}
	b.keys, b.payloads = keptKeys, keptPayloads
	return keptKeys, keptPayloads
}

func (b *Builder) free() int { return b.copied - len(b.input) - len(b.entries)*rowMemory }

// fits reports whether there is memory for more rows even if all of them must be copied.
func (b *Builder) fits(rows, size int) bool {
	return rows*(rowMemory+payloadRefSize)+size <= b.free()
}

func (b *Builder) holds(rows, size int) bool {
	return b.fits(rows, size) && b.rowBytes+int64(size) <= b.rowLimit
}

// Flush makes a run of the rows added so far, and ends the stretch and the life of Input.
func (b *Builder) Flush() error {
	if err := b.makeRun(); err != nil {
		return err
	}
	if b.used > 0 && len(b.input) > 0 {
		b.perInputByte = min(float64(b.used)/float64(len(b.input)), rowMemory)
	}
	sequence := b.sequence
	b.input, b.used, b.sequence = nil, 0, unordered
	b.rowLimit = -1 // the next row finds no room, and so has the builder prepared anew
	b.clear()
	if sequence == unordered {
		return b.sorter.tidy(b)
	}
	if err := b.sorter.endSequence(sequence); err != nil {
		return err
	}
	return b.sorter.tidy(b)
}

// Close flushes the builder and gives back its memory.
func (b *Builder) Close() error {
	err := b.Flush()
	b.release()
	return err
}

func (b *Builder) release() {
	b.sorter.holders.Delete(b)
	b.sorter.arena.Free(b.buf)
	b.buf, b.input, b.entries, b.copied = nil, nil, nil, 0
}

// makeRoom empties a builder that is full or has no memory yet.
func (b *Builder) makeRoom() error {
	if err := b.makeRun(); err != nil {
		return err
	}
	if b.input != nil { // the memory must stay as it is
		b.rowLimit = b.sorter.runLimit()
		return nil
	}
	if err := b.sorter.tidy(b); err != nil {
		return err
	}
	if b.sequence == unordered {
		b.cutoff = b.sorter.currentCutoff()
	}
	return b.prepare()
}

// prepare gives an empty builder the memory that suits the input seen so far.
func (b *Builder) prepare() (err error) {
	s := b.sorter
	if err := s.ctx.Err(); err != nil {
		return err
	}
	if size := s.runMemory(); size != len(b.buf) {
		b.release()
		if b.buf, err = s.allocateBuilder(size); err != nil {
			return err
		}
		s.holders.Store(b, nil)
	}
	b.rowLimit = s.runLimit()
	b.clear()
	return nil
}

func (b *Builder) clear() {
	b.entries, b.copied, b.rowBytes = memlimit.View[entry](b.buf[len(b.input):])[:0], max(0, len(b.buf)-swar.Slack), 0
}

// addAlone makes a run of one row that is too long to be copied.
func (b *Builder) addAlone(key, payload []byte) error {
	b.sorter.seen.Add(int64(len(key) + len(payload)))
	r, err := b.writer.write(runSize{rows: 1, rowBytes: int64(len(key) + len(payload))}, func(e *rawfmt.Encoder) error {
		return e.Add(key, payload)
	})
	if err != nil {
		return err
	}
	return b.sorter.addRun(b.sequence, r)
}

func (b *Builder) makeRun() error {
	s, entries := b.sorter, b.entries
	if len(entries) == 0 {
		return nil
	}
	if err := s.ctx.Err(); err != nil {
		return err
	}
	b.used += len(b.buf) - len(b.input) - b.free()
	sortRun(b.buf, entries, entries[len(entries):2*len(entries)], &b.counters)
	size := runSize{rows: int64(len(entries)), rowBytes: b.rowBytes}
	s.seen.Add(b.rowBytes)
	var cutoff []byte
	if s.config.Keep == nil { // kept runs hold every row
		entries, cutoff = b.dropUnwanted(entries)
	}
	r, err := b.writer.write(size, func(e *rawfmt.Encoder) error { return b.gather(entries, e) })
	b.clear()
	if err != nil {
		return err
	}
	r.cutoff = cutoff
	return s.addRun(b.sequence, r)
}

// dropUnwanted applies Config.Unique and Config.Limit to sorted entries.
func (b *Builder) dropUnwanted(entries []entry) (wanted []entry, cutoff []byte) {
	config := &b.sorter.config
	if config.Unique {
		entries = slices.CompactFunc(entries, func(x, y entry) bool {
			return x.prefix == y.prefix && (x.length^y.length)&keyInPrefix == 0 &&
				(x.length&keyInPrefix != 0 || bytes.Equal(x.bytes(b.buf), y.bytes(b.buf)))
		})
	}
	if config.Limit > 0 && int64(len(entries)) >= config.Limit {
		entries = entries[:config.Limit]
		keys, _ := b.fetch(entries[len(entries)-1:], new(rowBatch))
		cutoff = cutoffAt(keys[0])
	}
	return entries, cutoff
}
