package stream

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
)

// A Packing is what the first bytes of an input say about it.
type Packing uint8

// The packings.
const (
	Unseen Packing = iota // a pipe that is not open yet
	Plain
	Raw
	Parquet
	Gzip
	Zip
	Zstd
	Xz
	Bzip2
	Lz4
)

// Compressed reports whether an Unpacker is needed.
func (p Packing) Compressed() bool { return p >= Gzip }

const packedBuffer = 32 << 10

// Sniff returns the packing of the stream and the window that its first frame asks for. It refuses a format that is
// not read, and a file that is too short for what its name promises.
func (s *Stream) Sniff(name string) (p Packing, window int64, err error) {
	p, err = packingOf(s.Lookahead)
	if failed, ok := errors.AsType[readError](s.Err()); ok && len(s.Peek(1)) == 0 {
		return p, 0, failed
	}
	switch {
	case p == Plain && err == nil:
		err = checkStub(name, s.Lookahead)
	case p == Zip && !s.IsPipe():
		err = checkZip(s)
	}
	return p, windowOf(p, s.Lookahead), err
}

// An Unpacker decompresses one input after another in the same memory.
type Unpacker struct {
	cap     int64
	share   int64 // a window may be the cap over this, where it cannot be seen ahead
	gzips   bool
	largest int64 // the memory of the costliest other decoder, with its window

	packing Packing
	packed  *bufio.Reader
	gzip    *gzipMembers
	large   io.Reader // the last decoder of any other kind
	current io.Reader
	member  string
	err     error
}

// NewUnpacker returns an unpacker that is ready for no packing. Where a window cannot be seen ahead, it will allow
// for one of the cap over share.
func NewUnpacker(limit, share int64) *Unpacker { return &Unpacker{cap: limit, share: share} }

// Expect makes the unpacker ready for an input, of which Sniff has told.
func (u *Unpacker) Expect(p Packing, window int64) {
	switch p {
	case Unseen:
		u.Expect(Gzip, 0)
		u.Expect(Zstd, 0)
	case Plain, Raw:
	case Gzip:
		u.gzips = true
	case Zip, Bzip2:
		u.largest = max(u.largest, codecs[p].memory+window)
	default:
		u.largest = max(u.largest, codecs[p].memory+max(window, u.cap/u.share))
	}
}

// Memory returns the most heap that the inputs so far make it take.
func (u *Unpacker) Memory() (memory int64) {
	if u.gzips {
		memory += codecs[Gzip].memory
	}
	if memory += u.largest; memory > 0 {
		memory += packedBuffer
	}
	return memory
}

// Member returns the name that the current input has inside its archive, if it is one.
func (u *Unpacker) Member() string { return u.member }

// Unpack returns the decompressed bytes of a stream, and whether they are a raw file.
func (u *Unpacker) Unpack(s *Stream, p Packing) (_ *format.Lookahead, isRaw bool, err error) {
	u.reset(s, p)
	unpacked := format.NewLookahead(u)
	inner, err := packingOf(unpacked)
	switch {
	case err != nil:
		return nil, false, fmt.Errorf("once decompressed, %w", err)
	case inner == Parquet:
		return nil, false, errors.New("once decompressed, it is a Parquet file, which cannot be read in sequence; decompress it first, or pipe it")
	case inner.Compressed():
		return nil, false, errors.New("it is compressed twice; decompress it once first")
	}
	return unpacked, inner == Raw, nil
}

// FitWindow returns the window to allow for, and refuses one that would take more than half of the budget.
// xz declares its dictionary whatever the size of the data, so it is tried with a smaller one.
func FitWindow(env *job.Env, p Packing, window int64) (int64, error) {
	fits := func(budget int64) bool { return packedBuffer+codecs[p].memory+window <= budget/2 }
	if window == 0 || fits(env.Memory.Budget()) {
		return window, nil
	}
	if p == Xz {
		const capShare = 8 // a power of two, as dictionaries are, that leaves most of the budget
		return min(window, env.Cap/capShare), nil
	}
	const step = 16 << 20 // so that the advice is a round number
	size := 2 * window / step * step
	for size <= env.Cap || !fits(mem.Budget(size, max(env.Workers, int(size/step)))) {
		size += max(step, size/8/step*step)
	}
	return 0, windowError(p, env.Cap, window, size)
}

func windowError(p Packing, limit, window, enough int64) error {
	return fmt.Errorf("its %s %s of %s does not fit the memory cap of %s; use -S %dM",
		codecs[p].name, codecs[p].windowName, mem.FormatSize(window), mem.FormatSize(limit), (enough+1<<20-1)>>20)
}

// A windowRefused is the size of a window that a decoder has met, and has no memory for.
type windowRefused int64

func (windowRefused) Error() string { return "the window is too large" }

func (u *Unpacker) reset(s *Stream, p Packing) {
	if u.packed == nil {
		u.packed = bufio.NewReaderSize(nil, packedBuffer)
	}
	u.packing, u.member = p, ""
	window := windowOf(p, s.Lookahead)
	if p == Xz && window > u.allowedWindow() {
		shrinkDictionary(s.Lookahead, u.allowedWindow())
	} else if p != Zstd && window > u.allowedWindow() {
		u.err = u.explain(windowRefused(window))
		return
	}
	u.packed.Reset(s)
	var err error
	u.current, err = u.open(u.allowedWindow(), window)
	u.err = u.explain(err)
}

func (u *Unpacker) allowedWindow() int64 { return max(0, u.largest-codecs[u.packing].memory) }

// dropLarge returns the memory of the last decoder to the system, since only one is charged.
func (u *Unpacker) dropLarge() {
	_, isSmall := u.large.(*zipReader)
	if held := u.large != nil && !isSmall; held {
		u.large, u.current = nil, nil
		runtime.GC() // a sync.Pool takes two collections to empty
		debug.FreeOSMemory()
	}
}

func (u *Unpacker) Read(p []byte) (n int, err error) {
	if u.err == nil {
		n, err = u.current.Read(p)
		u.err = u.explain(err)
	}
	return n, u.err
}

func (u *Unpacker) explain(err error) error {
	if err == nil || err == io.EOF {
		return err
	}
	if cause, ok := errors.AsType[readError](err); ok {
		return cause
	}
	if _, ok := errors.AsType[refusal](err); ok {
		return err
	}
	if refused, ok := errors.AsType[windowRefused](err); ok {
		window := max(int64(refused), u.allowedWindow()+1)
		return windowError(u.packing, u.cap, window, window*u.share)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the %s stream is cut short; get a whole copy", codecs[u.packing].name)
	}
	return fmt.Errorf("the %s stream is damaged (%s); get an intact copy", codecs[u.packing].name, err.Error())
}
