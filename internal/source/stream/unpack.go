package stream

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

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
	Gzip
	Zstd
	Raw
)

// Compressed reports whether an Unpacker is needed.
func (p Packing) Compressed() bool { return p == Gzip || p == Zstd }

const (
	packedBuffer = 32 << 10
	gzipMemory   = packedBuffer + 96<<10
	zstdMemory   = packedBuffer + 1<<20 // besides the window: two more blocks, literals, sequences and tables
)

// Sniff returns the packing of the stream and, for zstd, the window of its first frame. It refuses a format that is
// not read, and a file that is too short for what its name promises.
func (s *Stream) Sniff(name string) (p Packing, window int64, err error) {
	p, err = packingOf(s.Lookahead)
	if failed, ok := errors.AsType[readError](s.Err()); ok && len(s.Peek(1)) == 0 {
		return p, 0, failed
	}
	switch {
	case p == Plain && err == nil:
		err = checkStub(name, s.Lookahead)
	case p == Zstd:
		window = firstWindow(s.Lookahead)
	}
	return p, window, err
}

// firstWindow returns the window of the first zstd frame that has data, or 0 if that lies too far ahead.
func firstWindow(r *format.Lookahead) int64 {
	const skippableHead, farthest = 8, 64 << 10
	for at := 0; at < farthest; {
		head := r.Peek(at + zstd.HeaderMaxSize)
		if head = head[min(at, len(head)):]; len(head) < skippableHead || string(head[1:4]) != skippableMagic {
			return frameWindow(head)
		}
		at += skippableHead + int(min(binary.LittleEndian.Uint32(head[4:]), farthest))
	}
	return 0
}

// frameWindow returns the window that a zstd frame asks for, or 0 if its header cannot be read.
func frameWindow(head []byte) int64 {
	var h zstd.Header
	if h.Decode(head) != nil {
		return 0
	}
	window := h.WindowSize
	if h.SingleSegment {
		window = h.FrameContentSize
	}
	return int64(min(window, 1<<40))
}

// NewUnpacker returns an unpacker that is ready for no packing. Where a zstd window cannot be seen ahead, it will allow
// for one of the cap over share.
func NewUnpacker(limit, share int64) *Unpacker { return &Unpacker{cap: limit, share: share} }

// Expect makes the unpacker ready for an input, of which Sniff has told.
func (u *Unpacker) Expect(p Packing, window int64) {
	u.gzips = u.gzips || p == Gzip || p == Unseen
	if p == Zstd || p == Unseen {
		u.window = max(u.window, window, u.cap/u.share, zstd.MinWindowSize)
	}
}

// Memory returns the most heap that the inputs so far make it take.
func (u *Unpacker) Memory() (memory int64) {
	if u.gzips {
		memory += gzipMemory
	}
	if u.window > 0 {
		memory += zstdMemory + u.window
	}
	return memory
}

// Unpack returns the decompressed bytes of a stream, and whether they are a raw file.
func (u *Unpacker) Unpack(s *Stream, p Packing) (_ *format.Lookahead, isRaw bool, err error) {
	u.reset(s, p)
	unpacked := format.NewLookahead(u)
	inner, err := packingOf(unpacked)
	switch {
	case err != nil:
		return nil, false, fmt.Errorf("once decompressed, %w", err)
	case inner.Compressed():
		return nil, false, errors.New("it is compressed twice; decompress it once first")
	}
	return unpacked, inner == Raw, nil
}

// CheckWindow refuses a zstd window that would take more than half of the budget.
func CheckWindow(env *job.Env, window int64) error {
	fits := func(budget int64) bool { return zstdMemory+window <= budget/2 }
	if fits(env.Memory.Budget()) {
		return nil
	}
	const step = 16 << 20
	size := 2 * window / step * step
	for size <= env.Cap || !fits(mem.Budget(size, max(env.Workers, int(size/step)))) {
		size += max(step, size/8/step*step)
	}
	return windowError(env.Cap, window, size)
}

func windowError(limit, window, enough int64) error {
	return fmt.Errorf("its zstd window of %s does not fit the memory cap of %s; use -S %dM",
		mem.FormatSize(window), mem.FormatSize(limit), (enough+1<<20-1)>>20)
}

// An Unpacker decompresses one input after another in the same memory.
type Unpacker struct {
	cap    int64
	gzips  bool
	window int64 // the largest that has been charged
	share  int64 // the window is at least the cap over this

	packing Packing
	packed  *bufio.Reader
	recent  recentBytes
	gzip    *gzip.Reader
	zstd    *zstd.Decoder
	err     error
}

func (u *Unpacker) reset(s *Stream, p Packing) {
	if u.packed == nil {
		u.packed = bufio.NewReaderSize(nil, packedBuffer)
	}
	u.packing = p
	u.packed.Reset(s)
	if p == Gzip {
		if u.gzip == nil {
			u.gzip = new(gzip.Reader)
		}
		u.err = u.explain(u.gzip.Reset(u.packed))
		return
	}
	u.recent = recentBytes{r: u.packed}
	if u.zstd == nil {
		// It fails only for invalid options.
		u.zstd, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true),
			zstd.WithDecoderMaxWindow(uint64(max(u.window, zstd.MinWindowSize))))
	}
	u.err = u.explain(u.zstd.Reset(&u.recent))
}

func (u *Unpacker) Read(p []byte) (n int, err error) {
	switch {
	case u.err != nil:
		return 0, u.err
	case u.packing == Gzip:
		n, err = u.gzip.Read(p)
	default:
		n, err = u.zstd.Read(p)
	}
	u.err = u.explain(err)
	return n, u.err
}

func (u *Unpacker) explain(err error) error {
	name := "gzip"
	if u.packing == Zstd {
		name = "zstd"
	}
	if cause, ok := errors.AsType[readError](err); ok {
		return cause
	}
	switch {
	case err == nil, err == io.EOF:
		return err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the %s stream is cut short; get a whole copy", name)
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		window := u.refusedWindow()
		return windowError(u.cap, window, window*u.share)
	}
	return fmt.Errorf("the %s stream is damaged (%s); get an intact copy", name, err.Error())
}

// refusedWindow reads again the header of the frame that the decoder has just refused.
func (u *Unpacker) refusedWindow() int64 {
	seen := u.recent.last[:]
	rest, _ := u.packed.Peek(min(u.packed.Buffered(), zstd.HeaderMaxSize))
	head := seen[max(0, bytes.LastIndex(seen, []byte(zstdMagic))):]
	return max(frameWindow(append(bytes.Clone(head), rest...)), u.window+1)
}

// recentBytes remembers the last bytes that were read through it.
type recentBytes struct {
	r    io.Reader
	last [zstd.HeaderMaxSize + 4]byte
}

func (t *recentBytes) Read(p []byte) (int, error) {
	n, err := t.r.Read(p)
	fresh := min(n, len(t.last))
	kept := copy(t.last[:], t.last[fresh:])
	copy(t.last[kept:], p[n-fresh:n])
	return n, err
}
