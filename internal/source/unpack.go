package source

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
)

// A packing is what the first bytes of an input say about it.
type packing uint8

const (
	unseen packing = iota // a pipe that is not open yet
	plain
	gzipped
	zstdPacked
	rawFile
)

const (
	packedBuffer = 32 << 10
	gzipMemory   = packedBuffer + 96<<10
	zstdMemory   = packedBuffer + 1<<20 // besides the window: two more blocks, literals, sequences and tables
	// windowShare is the part of the cap that is set aside for a zstd window that cannot be seen ahead.
	windowShare = 16
)

// sniff returns the packing of a stream and, for zstd, the window of its first frame.
func sniff(s *stream, name string) (p packing, window int64, err error) {
	p, err = packingOf(&s.lookahead)
	if failed, ok := errors.AsType[readError](s.err); ok && len(s.ahead) == 0 {
		return p, 0, failed
	}
	switch {
	case p == plain && err == nil:
		err = checkStub(name, &s.lookahead)
	case p == zstdPacked:
		window = firstWindow(&s.lookahead)
	}
	return p, window, err
}

// firstWindow returns the window of the first zstd frame that has data, or 0 if that lies too far ahead.
func firstWindow(r *lookahead) int64 {
	const skippableHead, farthest = 8, 64 << 10
	for at := 0; at < farthest; {
		head := r.peek(at + zstd.HeaderMaxSize)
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

// unpackerFor returns an unpacker for the inputs, and the memory that it may take. Where a zstd
// window cannot be seen ahead, it allows for one of the cap over share.
func unpackerFor(env *job.Env, inputs []*input, share int64) (u unpacker, memory int64) {
	u = unpacker{env: env, share: share}
	var gzips bool
	for _, i := range inputs {
		gzips = gzips || i.packing == gzipped || i.packing == unseen
		if i.packing == zstdPacked || i.packing == unseen {
			u.window = max(u.window, i.window, env.Cap/share, zstd.MinWindowSize)
		}
	}
	if gzips {
		memory += gzipMemory
	}
	if u.window > 0 {
		memory += zstdMemory + u.window
	}
	return u, memory
}

// checkWindow refuses a zstd window that would take more than half of the budget.
func checkWindow(env *job.Env, window int64) error {
	fits := func(budget int64) bool { return zstdMemory+window <= budget/2 }
	if fits(env.Memory.Budget()) {
		return nil
	}
	const step = 16 << 20
	size := 2 * window / step * step
	for size <= env.Cap || !fits(mem.Budget(size, max(env.Workers, int(size/step)))) {
		size += max(step, size/8/step*step)
	}
	return windowError(env, window, size)
}

func windowError(env *job.Env, window, enough int64) error {
	return fmt.Errorf("its zstd window of %s does not fit the memory cap of %s; use -S %dM",
		mem.FormatSize(window), mem.FormatSize(env.Cap), (enough+1<<20-1)>>20)
}

// An unpacker decompresses one input after another in the same memory.
type unpacker struct {
	env    *job.Env
	window int64 // the largest that has been charged
	share  int64 // the window is at least the cap over this

	packing packing
	packed  *bufio.Reader
	recent  recentBytes
	gzip    gzip.Reader
	zstd    *zstd.Decoder
	err     error
}

func (u *unpacker) reset(s *stream, p packing) {
	if u.packed == nil {
		u.packed = bufio.NewReaderSize(nil, packedBuffer)
	}
	u.packing = p
	u.packed.Reset(s)
	if p == gzipped {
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

func (u *unpacker) Read(p []byte) (n int, err error) {
	switch {
	case u.err != nil:
		return 0, u.err
	case u.packing == gzipped:
		n, err = u.gzip.Read(p)
	default:
		n, err = u.zstd.Read(p)
	}
	u.err = u.explain(err)
	return n, u.err
}

func (u *unpacker) explain(err error) error {
	name := "gzip"
	if u.packing == zstdPacked {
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
		return windowError(u.env, window, window*u.share)
	}
	return fmt.Errorf("the %s stream is damaged (%s); get an intact copy", name, err.Error())
}

// refusedWindow reads again the header of the frame that the decoder has just refused.
func (u *unpacker) refusedWindow() int64 {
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
