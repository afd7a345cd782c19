// Package source turns files and pipes into batches of checked rows, with the keys and values that a
// job asks for. It is the one input layer of all commands; docs/input.md has its rules.
//
// A job calls Open, Select, Start, one way of reading, Finish and Close. There are three ways: Each streams
// chunks to all workers; a Reader fills the caller's own buffer; a Cursor pulls batches on one
// goroutine. A chunk is a contiguous stretch of one input and a turn (see package turn): only reading
// it and finding its last whole row happen under a lock. Batches are borrowed until the next call.
//
// Open and Select take only what reading the head needs. Need declares the rest, and Start takes it.
package source

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"unique"

	"github.com/xsort/xsort/internal/coverage"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/row"
)

const (
	purpose   = "input"
	smallSize = 64 << 10

	// The heap that a wide table keeps.
	columnMemory  = 96  // for each column
	slotMemory    = 224 // for each that is picked
	keyPartMemory = 160 // for each part of a key, on each worker
)

// An Input is the rows of some files or pipes, in turn, under one schema.
type Input struct {
	env     *job.Env
	options Options
	settings
	inputs  []*input
	lead    *input // gave the schema
	workers int
	planned bool // the job calls Start itself

	schema    text.Schema
	resolver  *row.Resolver
	described bool
	matcher   func() *text.HeaderMatcher // of its header
	unused    []string                   // declared columns that are absent
	order     []rawfile.SortKey          // that the lead claims, if it is the only input
	relied    bool                       // the job counts on that order
	selection
	part   *keyRange
	ledger *coverage.Ledger // may be nil

	main    *lane
	long    longBuffer
	buffers [][]byte // for Each
	rejects rejects
	tally   tally
	garbage atomic.Int64 // heap that zstd windows and long rows have left
	partial bool         // some rows were not read

	// For OpenInput.
	merging, measureCursor    sync.Once
	cursorBuffer, cursorSmall int
	cursorMemory              int64

	mu       sync.Mutex
	memory   int64
	releases []func()
}

// An input is one file or pipe.
type input struct {
	index     int
	name      string
	size      int64 // -1 unless it is a regular file
	packing   packing
	window    int64                 // of its first zstd frame
	firstLine unique.Handle[string] // of a plain file among several, if it is short

	// Of a raw file. Only a regular one has more than its header.
	header   *rawfile.Header
	segments int
	totals   rawfile.Totals
	codec    rawfile.Codec

	// What has been opened ahead, and is not opened again.
	stream *stream
	feed   *feed

	census *Census // that it records, in the place of a count of its rows

	span *span // set if only some of it is read
}

func (i *input) where() Where { return Where{Name: i.name} }

func (i *input) opaque() bool { return i.header != nil && i.header.Payload != rawfile.PayloadText }

func (i *input) storesPoint() bool {
	if !i.opaque() || i.header.Text == nil {
		return false
	}
	stored, err := text.SchemaOf(*i.header)
	return err == nil && stored.Numbers.Mark == '.'
}

func (i *input) open(env *job.Env) (*stream, error) {
	if s := i.stream; s != nil {
		i.stream = nil
		return s, nil
	}
	s, err := openStream(env, i.name)
	if err != nil {
		return nil, i.where().Wrap(err)
	}
	if s.size < i.size && i.name != stdinName {
		s.close()
		return nil, i.where().Wrap(errShrunk)
	}
	return s, nil
}

// Open checks that the inputs can be read, decides their format and reads the first header.
// No names, or the name "-", mean stdin.
func Open(env *job.Env, names []string, options Options) (*Input, error) {
	if instead := options.Instead; instead != nil {
		options.Instead = nil
		return nil, instead(names, options)
	}
	if len(names) == 0 {
		names = []string{stdinName}
	}
	in := &Input{env: env, options: options, workers: max(1, env.Workers)}
	if options.Workers > 0 {
		in.workers = min(in.workers, options.Workers)
	}
	// What is known of each input stays to the end, so this is never given back.
	const perInput, uncharged = 448, 64
	if _, err := env.Memory.Charge("the list of inputs", int64(max(0, len(names)-uncharged))*perInput); err != nil {
		return nil, err
	}
	in.long.size = in.longSize()
	in.long.scope = env.Memory
	for index, name := range names {
		in.inputs = append(in.inputs, &input{index: index, name: name, size: -1})
	}
	in.beginLedger(names)
	in.main = &lane{in: in, inputs: in.inputs, main: true}
	for _, step := range []func() error{in.parseOptions, in.probeAll, in.findSchema, in.planShard, in.checkStored, in.createRejects} {
		if err := step(); err != nil {
			in.Close()
			return nil, err
		}
	}
	return in, nil
}

// findSchema opens inputs until one has rows to learn the columns from.
func (in *Input) findSchema() error {
	var fallback text.Schema
	for _, i := range in.inputs {
		if !i.opaque() {
			if err := in.openAhead(i); err != nil {
				return err
			}
			if l := i.feed.layout; !l.opaque && !l.empty {
				in.lead, fallback = i, l.schema
				break
			}
		}
		if in.lead == nil {
			var err error
			if fallback, err = i.schemaWithoutRows(); err != nil {
				return i.where().Wrap(err)
			}
			in.lead = i
		}
		if i.feed != nil && i.size >= 0 && i.name != stdinName { // it can be opened again
			in.main.gear = i.feed.gear
			i.feed.close()
			i.feed = nil
		}
	}
	if in.inputs[0].feed == nil { // a feed that is open passes its gear on to the inputs after it
		ahead := slices.IndexFunc(in.inputs, func(i *input) bool { return i.feed != nil })
		if ahead < 0 {
			ahead = len(in.inputs)
		}
		var err error
		if in.main.gear, err = in.newGear(in.inputs[:ahead]); err != nil {
			return err
		}
	}
	if len(in.inputs) == 1 && in.lead.segments <= 1 {
		in.order = fallback.Order
	}
	if err := in.describe(in.withFields(fallback)); err != nil {
		return in.lead.where().Wrap(err)
	}
	if err := in.charge(int64(columnMemory*len(in.schema.Columns) + 2*len(in.schema.Header) + 2*len(in.schema.Preamble))); err != nil {
		return in.lead.where().Wrap(tooWide(len(in.schema.Columns)))
	}
	return in.fitKnown()
}

func (in *Input) openAhead(i *input) (err error) {
	g := in.main.gear
	if in.main.gear = nil; g == nil {
		if g, err = in.newGear(in.inputs[i.index:]); err != nil {
			return err
		}
	}
	if i.feed, err = in.openFeed(i, g); err != nil {
		return err
	}
	if f := i.feed; f.raw != nil {
		i.header = f.layout.header
	} else if f.dialect().Format == text.JSONLines {
		f.layout.empty = f.eof && len(f.pending) == 0
	}
	return nil
}

func (i *input) schemaWithoutRows() (text.Schema, error) {
	switch {
	case i.header == nil:
		return i.feed.layout.schema, nil
	case i.header.Text == nil:
		return text.Schema{Schema: row.Schema{Columns: i.header.Columns, Order: i.header.Order, Unique: i.header.Unique}}, nil
	}
	return text.SchemaOf(*i.header)
}

// fitKnown checks against the schema what was opened before there was one, and the headers of raw files.
func (in *Input) fitKnown() error {
	for _, i := range in.inputs {
		var err error
		switch {
		case i.feed != nil && i.feed.layout.empty:
			i.feed.layout.schema = in.schema
		case i.feed != nil:
			err = in.fit(i.feed.layout)
		case i.header != nil:
			_, err = in.rawLayout(i.header)
		}
		if err != nil {
			return i.where().Wrap(err)
		}
	}
	return nil
}

// newGear returns the memory to read the given inputs, one after another.
func (in *Input) newGear(inputs []*input) (*gear, error) {
	u, memory := unpackerFor(in.env, inputs, windowShare)
	if err := in.charge(memory + in.footerMemory()); err != nil {
		return nil, err
	}
	small, err := in.allocate(smallSize)
	return &gear{small, u}, err
}

func (in *Input) charge(n int64) error {
	release, err := in.env.Memory.Charge(purpose, n)
	if err == nil {
		in.hold(n, release)
	}
	return err
}

func (in *Input) allocate(n int) ([]byte, error) {
	buf, err := in.env.Memory.Alloc(purpose, n)
	if err == nil {
		in.hold(int64(n), func() { in.env.Memory.Free(buf) })
	}
	return buf, err
}

func (in *Input) hold(n int64, release func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.memory, in.releases = in.memory+n, append(in.releases, release)
}

// A longBuffer is the one buffer for rows that fit no other. It is allocated when the first of them comes.
type longBuffer struct {
	scope *mem.Scope
	size  int

	mu    sync.Mutex
	buf   []byte
	taken bool
}

func (in *Input) longSize() int { return in.env.MaxRow() + readStep + lineEndRoom }

// take returns the buffer or, while another cursor holds it, one from what is left of the scope.
func (l *longBuffer) take() (buf []byte, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.taken {
		if buf, err = l.scope.Alloc(purpose, l.size); err != nil {
			return nil, fmt.Errorf("several inputs have long rows at once: %w", err)
		}
		return buf, nil
	}
	if l.buf == nil {
		l.buf, err = l.scope.Alloc(purpose, l.size)
	}
	l.taken = err == nil
	return l.buf, err
}

func (l *longBuffer) put(buf []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if &buf[0] == &l.buf[0] {
		l.taken = false
	} else {
		l.scope.Free(buf)
	}
}

// Schema describes the rows of every batch. Select settles its Numbers, and sets its Order if the
// request has Stored.
func (in *Input) Schema() text.Schema { return in.schema }

// LimitWorkers lowers the number of readers. Call it before Select.
func (in *Input) LimitWorkers(n int) { in.workers = max(1, min(in.workers, n)) }

// Inputs returns the number of files and pipes.
func (in *Input) Inputs() int { return len(in.inputs) }

// Name returns the name of an input, which is "-" for stdin.
func (in *Input) Name(i int) string { return in.inputs[i].name }

// Opaque returns the header of each input that holds no text rows, and nil for the others. Pipes and
// compressed files after the first input of rows are not open yet, and count among the others.
func (in *Input) Opaque() []*rawfile.Header {
	headers := make([]*rawfile.Header, len(in.inputs))
	for index, i := range in.inputs {
		if i.opaque() {
			headers[index] = i.header
		}
	}
	return headers
}

// Size returns the bytes that will be read, which the meter counts towards, or 0 if that is unknown.
func (in *Input) Size() int64 {
	return in.sum(func(*input) float64 { return 1 })
}

// TextSize estimates the bytes of the rows once decompressed, or returns 0 if that is unknown.
func (in *Input) TextSize() int64 {
	return in.sum(func(i *input) float64 {
		const usualRatio = 4
		switch i.packing {
		case rawFile:
			return float64(i.totals.RowBytes) / float64(max(1, i.size))
		case gzipped, zstdPacked:
			return usualRatio
		}
		return 1
	})
}

// Rows estimates the number of rows from a look into the first input, or returns 0 if that is unknown or they are few.
func (in *Input) Rows() int64 {
	const worthALook, look = 8 << 20, 16 << 10
	lead, rowsPerByte := in.lead, 0.0
	switch f := lead.feed; {
	case lead.totals.Rows > 0:
		rowsPerByte = float64(lead.totals.Rows) / float64(max(lead.totals.RowBytes, lead.totals.Rows))
	case f != nil && f.raw == nil && f.seekable() && lead.size >= worthALook:
		middle := make([]byte, look)
		n, _ := f.stream.random.ReadAt(middle, lead.size/2) // reading the rows reports it
		rowsPerByte = float64(f.dialect().CountLines(middle[:n])) / look
	}
	return int64(rowsPerByte * float64(in.TextSize()))
}

func (in *Input) sum(factor func(*input) float64) (total int64) {
	for _, i := range in.inputs {
		size := i.size
		if size < 0 {
			return 0
		}
		if i.span != nil {
			size = i.span.to - i.span.from
		}
		total += int64(float64(size) * factor(i))
	}
	return total
}

// Memory returns what the Input has charged to the arena.
func (in *Input) Memory() int64 {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.memory + int64(len(in.long.buf))
}

// Close closes the inputs, gives their memory back and, unless Finish has kept it, drops the file of
// rejected rows. No reader may be at work. Closing again does nothing.
func (in *Input) Close() {
	in.main.closeFeed()
	for _, i := range in.inputs {
		if i.feed != nil {
			i.feed.stream.rewind()
			i.feed.close()
		}
		if i.stream != nil {
			i.stream.rewind()
			i.stream.close()
		}
		i.feed, i.stream = nil, nil
	}
	in.rejects.abort()
	in.main.gear = nil
	in.sweep() // the job may spend the memory again at once
	for _, release := range in.releases {
		release()
	}
	in.long.scope.Free(in.long.buf)
	in.releases, in.memory, in.long.buf = nil, 0, nil
	in.main.err = errors.New("the input is closed")
}
