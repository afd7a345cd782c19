package mergesort

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/swar"
)

const (
	// maxBuilder keeps lengths clear of an entry's flags.
	maxBuilder = 1 << 30
	// minBuilder holds a few batches of ordinary rows.
	minBuilder = 64 << 10
	// payloadRefSize is an offset and a length.
	payloadRefSize = 8
	// rowMemory is a row's entry and its place in the sort's scratch.
	rowMemory = 2 * entrySize
	// Under Config.RunLimit each run may hold this much more than the one before, so that a tiny
	// limit does not make a run of every row of a large input.
	runLimitGrowth = 16
	// batchRows is how many rows are fetched ahead of their use: more would leave the cache again.
	batchRows = 64
	// noStretch is the sequence of rows that came without Begin.
	noStretch = -1
)

// A Builder turns rows into runs. It serves one goroutine.
type Builder struct {
	sorter *Sorter
	work   *workspace // nil unless the builder is open

	// buf holds input that the caller read into it, then entries growing up, then copied keys and payloads growing down.
	buf          []byte
	input        []byte
	entries      []entry
	onlyWords    bool  // the entries hold words instead: see words.go
	copied       int   // where the copies start
	rowBytes     int64 // of keys and payloads
	payloadBytes int64
	rowLimit     int64 // what rowBytes may reach

	at     position // where the rows that it holds start in the input
	cutoff []byte   // under Config.Limit, no key from this one on is needed; nil if unknown
	// used is the memory that the rows of the current input took, and perInputByte what is expected of the next.
	used         int
	perInputByte float64

	keys, payloads [][]byte // a batch on its way in
	shortKeys      [batchRows*8 + swar.Slack]byte
}

// NewBuilder returns a builder, of which Plan.Workers may be open at once. Close all of them before merging.
func (s *Sorter) NewBuilder() *Builder {
	const firstGuess = 2 // enough for rows of 20 bytes
	return &Builder{sorter: s, at: position{stretch: noStretch}, perInputByte: firstGuess}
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
	const (
		margin     = 1.04 // a second run for the last few rows costs more than this
		leastShare = 0.1  // for entries, in case long rows are followed by short ones
	)
	size := int(float64(len(b.buf)) / (1 + max(b.perInputByte*margin, leastShare)))
	if b.sorter.config.RunLimit > 0 {
		size = int(min(int64(size), max(b.rowLimit*7/8, minBuilder))) // the eighth is for keys
	}
	b.input = b.buf[:size&^(entrySize-1)]
	b.clear()
	return b.input[:len(b.input):len(b.input)], nil
}

// Begin says that the rows until the next Flush are stretch number sequence of the input. Stretches
// count from 0 over all builders, with no gaps but those given to Skip. Equal keys then come out in order of
// stretch, and of adding. Without Begin, equal keys that went to different builders come out in any order.
func (b *Builder) Begin(sequence int64) {
	b.at = position{stretch: sequence}
	b.cutoff = b.sorter.cutoff()
}

// Skip says that no builder will begin the stretches from one number up to, but without, another.
func (s *Sorter) Skip(from, to int64) error {
	return s.list.add(&interval{from: position{stretch: from}, to: position{stretch: to}})
}

// Backlogged reports whether there are too many runs, some of which cannot be merged because earlier stretches are missing.
// A caller whose stretches may be far apart then has to let the earlier ones catch up.
func (s *Sorter) Backlogged() bool {
	settled, waiting := s.list.size()
	return waiting > s.plan.Workers && settled+waiting >= s.plan.maxRuns
}

// Add adds a row. It keeps neither slice, unless that lies in Input.
func (b *Builder) Add(key, payload []byte) error {
	size := len(key) + len(payload)
	if size > b.sorter.plan.MaxRow {
		return b.sorter.refuseRow(size)
	}
	if b.cutoff != nil && bytes.Compare(key, b.cutoff) >= 0 {
		return nil
	}
	if !b.holds(1, size) {
		if err := b.makeRoom(); err != nil {
			return err
		}
		if !b.fits(1, size) {
			return b.addAlone(key, payload)
		}
	}
	b.place([][]byte{key}, [][]byte{payload}, len(key), len(payload))
	return nil
}

func (s *Sorter) refuseRow(size int) error {
	err := fmt.Errorf("%w: %s with its key, where a sort in %s takes at most %s", rawfile.ErrTooLong,
		mem.FormatSize(int64(size)), mem.FormatSize(s.plan.mergeMemory), mem.FormatSize(int64(s.plan.MaxRow)))
	s.life.remember(&err)
	return err
}

// AddBatch adds rows, faster than Add would. payloads may be nil.
func (b *Builder) AddBatch(keys, payloads [][]byte) error {
	if len(payloads) > len(keys) {
		return errors.New("extsort: a batch has more payloads than keys")
	}
	if b.cutoff != nil {
		keys, payloads = b.beforeCutoff(keys, payloads)
	}
	keyBytes, payloadBytes := totalLength(keys), totalLength(payloads)
	if size := keyBytes + payloadBytes; size <= b.sorter.plan.MaxRow && b.holds(len(keys), size) {
		b.place(keys, payloads, keyBytes, payloadBytes)
		return nil
	}
	for i, key := range keys {
		if err := b.Add(key, element(payloads, i)); err != nil {
			return err
		}
	}
	return nil
}

func totalLength(list [][]byte) (sum int) {
	for _, b := range list {
		sum += len(b)
	}
	return sum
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
			keptKeys = append(keptKeys, key)
			keptPayloads = append(keptPayloads, element(payloads, i))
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
//
// Where workers share their runs, the rows may only be on their way into one. Those of a stretch are in
// Config.Keep once SequenceDone says so, and all others are when Flush returns.
func (b *Builder) Flush() error {
	s, loose := b.sorter, b.at.stretch == noStretch
	if err := b.endStretch(); err != nil {
		return err
	}
	if loose && s.config.Keep != nil && s.spiller != nil && b.work != nil {
		return s.spiller.drain(b.work)
	}
	return nil
}

func (b *Builder) endStretch() error {
	if err := b.endRun(true); err != nil {
		return err
	}
	if b.used > 0 && len(b.input) > 0 {
		b.perInputByte = min(float64(b.used)/float64(len(b.input)), rowMemory)
	}
	b.input, b.used = nil, 0
	b.at = position{stretch: noStretch}
	b.rowLimit = -1 // the next row finds no room, and so has the builder prepared anew
	b.clear()
	return b.betweenRuns()
}

// Close flushes the builder and gives back its memory. Once all builders are closed, Config.Keep holds all rows.
func (b *Builder) Close() error {
	err := b.endStretch()
	if last := b.release(); last && err == nil && b.sorter.config.Keep != nil {
		return b.sorter.spillBatches()
	}
	return err
}

// release gives back all memory, and reports whether the builder was the last that was open.
func (b *Builder) release() (last bool) {
	b.releaseBuffer()
	if b.work != nil {
		b.sorter.scope.Free(b.work.memory)
		b.work = nil
	}
	return b.sorter.life.unregister(b)
}

func (b *Builder) releaseBuffer() {
	b.sorter.scope.Free(b.buf)
	b.buf, b.input, b.entries, b.copied = nil, nil, nil, 0
}

// betweenRuns does the sort's chores with a builder that is empty.
func (b *Builder) betweenRuns() error {
	s := b.sorter
	if b.work == nil {
		return nil
	}
	if s.spiller != nil {
		if err := s.spiller.help(b.work); err != nil {
			return err
		}
	}
	return s.compactRuns(b)
}

// makeRoom empties a builder that is full or has no memory yet.
func (b *Builder) makeRoom() error {
	if err := b.endRun(false); err != nil {
		return err
	}
	if b.input != nil { // the memory must stay as it is
		b.rowLimit = b.sorter.runLimit()
		return nil
	}
	if err := b.betweenRuns(); err != nil {
		return err
	}
	if b.at.stretch == noStretch {
		b.cutoff = b.sorter.cutoff()
	}
	return b.prepare()
}

// prepare gives an empty builder the memory that suits the input seen so far.
func (b *Builder) prepare() (err error) {
	s := b.sorter
	if err := s.ctx.Err(); err != nil {
		return err
	}
	if b.work == nil {
		memory, err := s.allocate("codecs", s.plan.workspaceSize(), s.plan.workspaceSize())
		if err != nil {
			return err
		}
		b.work = s.plan.newWorkspace(memory)
		s.life.register(b)
	}
	if size := s.builderMemory(); size != len(b.buf) {
		b.releaseBuffer()
		if b.buf, err = s.allocate("sorting", minBuilder, size); err != nil {
			return err
		}
	}
	b.rowLimit = s.runLimit()
	b.clear()
	return nil
}

func (b *Builder) clear() {
	b.entries = mem.View[entry](b.buf[len(b.input):])[:0]
	b.copied = max(0, len(b.buf)-swar.Slack)
	b.rowBytes, b.payloadBytes, b.onlyWords = 0, 0, true
}
