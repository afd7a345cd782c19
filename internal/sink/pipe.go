package sink

import (
	"io"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/vfs"
)

// A markRule says when a pipe gets the trailer if its job fails.
type markRule uint8

const (
	markIfBegun markRule = iota // for output that no reader could take an empty stream for
	markAlways
	markNever
)

// notMsgpack is the one byte that starts no msgpack value. Text would be read as a run of small integers.
const notMsgpack = 0xc1

// A pipe is a FIFO or a socket that an output goes to. Its reader sees no exit status, so a job that fails says so
// in the stream. One goroutine writes at a time, and any may end it.
type pipe struct {
	file    vfs.File
	widened bool
	ending  atomic.Bool // no further write may start

	mu     sync.Mutex // held while writing
	rule   markRule
	prefix []byte // of the trailer
	begun  bool
	ended  bool // the output is whole, or has its trailer
}

const pipeModes = fs.ModeNamedPipe | fs.ModeSocket

func (p *pipe) setRule(rule markRule) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rule = rule
}

func (p *pipe) setPrefix(prefix []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.prefix = prefix
}

func (p *pipe) markWhole() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = true
}

// write passes data on in pieces, so that end never has to wait for the reader.
func (p *pipe) write(to io.Writer, data []byte) (written int, err error) {
	const narrowPipe = 64 << 10 // the default of Linux
	if !p.widened && len(data) >= narrowPipe/2 {
		vfs.WidenPipe(int(p.file.Fd()))
		p.widened = true
	}
	for piece := range slices.Chunk(data, vfs.PipePiece) {
		if p.ending.Load() {
			select {} // the process is about to die by a signal
		}
		p.mu.Lock()
		p.begun = true
		n, err := to.Write(piece)
		p.mu.Unlock()
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// end writes the trailer if the rule asks for it, or if the failure came from upstream and must travel on.
// Unless the job has stopped, the stream may be torn anywhere.
func (p *pipe) end(upstream, torn bool) {
	p.ending.Store(true)
	if torn {
		vfs.MakeRoomInPipe(int(p.file.Fd()))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.ended && (upstream || p.rule == markAlways || p.rule == markIfBegun && p.begun) {
		_, _ = p.file.Write(append(p.prefix, text.FailureTrailer(torn)...)) // the reader may be gone
	}
	p.ended = true
}
