package inspect

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/turn"
	"github.com/xsort/xsort/internal/vfs"
)

// A file is an open input.
type file struct {
	io.Reader
	name   string
	random io.ReaderAt // nil unless it is a regular file
	size   int64
}

// eachFile opens the inputs one after another, until do fails or has had enough.
func eachFile(env *job.Env, names []string, do func(*file) error) error {
	for _, name := range names {
		err := withFile(env, name, do)
		if errors.Is(err, errEnough) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// errEnough ends the work early, once --head has its rows.
var errEnough = errors.New("enough rows")

func withFile(env *job.Env, name string, do func(*file) error) error {
	if name == "-" {
		return do(&file{Reader: env.Stdin, name: "stdin"})
	}
	f := &file{name: name}
	opened, err := vfs.Open(env.FS, name)
	if err != nil {
		return fmt.Errorf("%s: cannot read: %w", name, vfs.Cause(err))
	}
	defer opened.Close()
	if info, err := opened.Stat(); err == nil && info.Mode().IsRegular() {
		f.random, f.size = opened, info.Size()
	}
	f.Reader = opened
	return do(f)
}

// blame returns err, which may be nil, as an error about the file.
func (f *file) blame(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, rawfile.ErrNotRaw):
		return fmt.Errorf("%s: %w; make one with rawcat FILE -o FILE.raw, or decompress it first", f.name, err)
	case errors.Is(err, rawfile.ErrDamaged), errors.Is(err, rawfile.ErrTruncated):
		return fmt.Errorf("%s: %w; rawcat --salvage prints its intact blocks", f.name, err)
	}
	return fmt.Errorf("%s: %w", f.name, vfs.Cause(err))
}

// A segment is the part of a file that one header describes.
type segment struct {
	number int
	header rawfile.Header
}

// A block is a decoded block with its place in the file and its turn. If it is one long row, the turn has come.
type block struct {
	rawfile.Block
	*turn.Turn
	frame   rawfile.Frame
	segment *segment
	number  int64 // from 0, in the file
	row     int64 // rows before it in the file
}

// A scanner decodes the blocks of raw files in parallel.
type scanner struct {
	env     *job.Env
	buffers [][]byte // each worker's: a decoded block, then a stored one
	long    []byte   // for the holder of the turn
}

// storedRoom holds a block that compression has made larger.
const storedRoom = 2 * rawfile.MaxBlockSize

func scannerNeed() mem.Need {
	each := int64(rawfile.DecoderMemory(rawfile.Zstd) + rawfile.MaxBlockSize + storedRoom)
	return mem.Need{Stage: pipeline.Read, Least: each + readerMemory + rawfile.MaxBlockSize + mem.PageSize, PerWorker: each, LongRows: 1}
}

// readerMemory covers a rawfile.Reader with the header of a table of some thousand columns.
const readerMemory = 512 << 10

// newScanner takes the memory of scannerNeed from the stage's scope.
func newScanner(env *job.Env) (_ *scanner, err error) {
	s := &scanner{env: env, buffers: make([][]byte, env.Workers)}
	for i := range s.buffers {
		if s.buffers[i], err = env.Memory.Alloc("blocks", rawfile.MaxBlockSize+storedRoom); err != nil {
			return nil, err
		}
	}
	s.long, err = env.Memory.Alloc("a long row", env.MaxRow()+rawfile.MaxBlockSize)
	return s, err
}

// A pass is one reading of a file. Its lock guards the reader and what follows.
type pass struct {
	*scanner
	file  *file
	first *segment
	queue turn.Queue

	mu           sync.Mutex
	reader       *rawfile.Reader
	segment      *segment
	blocks, rows int64
	counted      int64 // the bytes that the meter knows of
	ended        bool
}

// scan calls each with every block of the file, on all workers, and checks every checksum and count on the way.
func (s *scanner) scan(f *file, each func(worker int, b *block) error) (*pass, error) {
	reader, err := rawfile.NewReader(f)
	if err != nil {
		return nil, f.blame(err)
	}
	reader.MaxRow = s.env.MaxRow()
	p := &pass{scanner: s, file: f, reader: reader, first: &segment{header: reader.Header()}}
	p.segment = p.first
	return p, p.queue.Run(len(s.buffers), func(worker int) error {
		var decoder rawfile.Decoder
		for b := new(block); ; {
			body, err := p.next(b, s.buffers[worker])
			if err == io.EOF {
				return nil
			}
			if err == nil {
				err = f.blame(decoder.Decode(b.frame, body, &b.Block))
			}
			if err == nil {
				err = each(worker, b)
			}
			b.Done(err)
		}
	})
}

// next reads the next block's body, and gives b its turn unless it returns io.EOF.
func (p *pass) next(b *block, buf []byte) (body []byte, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended || p.queue.Err() != nil {
		return nil, io.EOF
	}
	defer func() { p.ended = err != nil }()
	if b.frame, err = p.reader.NextFrame(); err == io.EOF {
		return nil, err
	}
	b.Turn = p.queue.Take()
	if err != nil {
		return nil, p.file.blame(err)
	}
	if p.reader.Segment() != p.segment.number {
		p.segment = &segment{p.reader.Segment(), p.reader.Header()}
	}
	b.segment, b.number, b.row = p.segment, p.blocks, p.rows
	p.blocks, p.rows = p.blocks+1, p.rows+int64(b.frame.Rows)
	decoded, stored := buf[:rawfile.MaxBlockSize:rawfile.MaxBlockSize], buf[rawfile.MaxBlockSize:]
	if b.frame.Memory() > len(decoded) {
		if err := b.Wait(); err != nil {
			return nil, err
		}
		decoded = p.long
		if b.frame.Codec == rawfile.None {
			stored = decoded
		}
	}
	b.SetBuffer(decoded)
	body, err = p.reader.ReadBody(stored)
	p.env.Meter.Done.Add(p.reader.Offset() - p.counted)
	p.counted = p.reader.Offset()
	return body, p.file.blame(err)
}
