package copy

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"reflect"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/vfs"
)

const salvageStage = "salvage"

// A salvage mends the inputs into one sound raw stream, which is copied like any other.
// A nil *salvage is that of a plain copy, and has nothing to say.
type salvage struct {
	stream *io.PipeReader
	mender *mender
	ended  chan struct{}
	err    error // the mender's, once it has ended
}

func startSalvage(env *job.Env, names []string) *salvage {
	stream, pipe := io.Pipe()
	s := &salvage{stream: stream, mender: &mender{env: env, pipe: pipe}, ended: make(chan struct{})}
	go func() {
		s.err = s.mender.mendAll(names)
		close(s.ended) // before the copy can see the end
		_ = pipe.CloseWithError(s.err)
	}()
	return s
}

// need allows for a long row in each of two readers. They start before the plan, and so go by the usual row limit.
func (s *salvage) need() mem.Need {
	const buffers = 1 << 20 // of the encoder, the decoders and the readers
	return mem.Need{Stage: salvageStage, Least: int64(2*s.mender.env.MaxRow() + buffers)}
}

// blame returns the mender's error, if it has one, in the place of what that did to the copy.
func (s *salvage) blame(err error) error {
	if s == nil {
		return err
	}
	select {
	case <-s.ended:
		return cmp.Or(s.err, err)
	default:
		return err
	}
}

// finish reads what Head has left, since the damage is about the whole input.
func (s *salvage) finish() error {
	if s == nil {
		return nil
	}
	_, _ = io.Copy(io.Discard, s.stream) // its error is the mender's
	<-s.ended
	return s.err
}

func (s *salvage) damage() error {
	if s == nil {
		return nil
	}
	return s.mender.damage
}

func (s *salvage) stop() { _ = s.stream.Close() }

// A mender writes intact blocks to a pipe.
type mender struct {
	env    *job.Env
	pipe   io.Writer
	damage error // about the first input that has any

	header  rawfile.Header
	writer  *rawfile.Writer
	encoder *rawfile.Encoder
	rows    int64
}

func (m *mender) mendAll(names []string) error {
	m.encoder = rawfile.NewEncoder(rawfile.EncoderOptions{Codec: rawfile.None}, func(b *rawfile.Blocks) error { return m.writer.WriteBlocks(b) })
	for _, name := range names {
		if err := m.mendFile(name); err != nil {
			return err
		}
	}
	if m.writer == nil {
		return m.damage
	}
	return m.endSegment()
}

func (m *mender) mendFile(name string) error {
	if name == "-" {
		return m.mend(m.env.Stdin, "stdin")
	}
	file, err := vfs.Open(m.env.FS, name)
	if err != nil {
		return fmt.Errorf("%s: cannot read: %w", name, vfs.Cause(err))
	}
	defer file.Close() // it was only read
	return m.mend(file, name)
}

func (m *mender) mend(file io.Reader, name string) error {
	// A strict reader sees the same bytes, since only it can tell whether anything is missing.
	seen, tee := io.Pipe()
	type verdict struct {
		header *rawfile.Header
		err    error
	}
	checked := make(chan verdict, 1)
	go func() {
		header, err := check(seen, m.env.MaxRow())
		checked <- verdict{header, err}
		_, _ = io.Copy(io.Discard, seen)
	}()
	before := m.rows
	err := rawfile.Salvage(io.TeeReader(file, tee), m.env.MaxRow(), m.add)
	_ = tee.Close()
	v := <-checked
	if err != nil {
		return fmt.Errorf("%s: %w", name, vfs.Cause(err))
	}
	if v.err != nil && m.damage == nil {
		m.damage = fmt.Errorf("%s: %w; salvaged %s", name, v.err, job.Plural(m.rows-before, "row"))
	}
	if m.writer == nil && v.header != nil { // it has columns, if no rows
		return m.beginSegment(*v.header)
	}
	return nil
}

// check reads a raw file to its end or its first fault, and returns its first header if that is intact.
func check(in io.Reader, maxRow int) (*rawfile.Header, error) {
	r, err := rawfile.NewReader(in)
	if err != nil {
		return nil, err
	}
	header := r.Header()
	for r.MaxRow = maxRow; r.Next(); {
	}
	return &header, r.Err()
}

func (m *mender) add(header rawfile.Header, b *rawfile.Block) error {
	lost := header.Payload == ""
	if lost { // the rows can only be taken for lines
		header = text.Schema{}.RawHeader()
	}
	if header.Payload == rawfile.PayloadText {
		header.Order, header.Unique = nil, false
	}
	if m.writer == nil || !reflect.DeepEqual(header, m.header) {
		if err := m.beginSegment(header); err != nil {
			return err
		}
	}
	keysOnly := len(b.Payloads()) == 0
	for i := range b.Len() {
		key, payload := b.Key(i), b.Payload(i)
		switch {
		case lost && keysOnly:
			key, payload = nil, key
		case lost:
			key, payload = nil, bytes.TrimSuffix(payload, []byte("\n"))
		}
		if err := m.encoder.Add(key, payload); err != nil {
			return err
		}
	}
	m.rows += int64(b.Len())
	return nil
}

func (m *mender) beginSegment(header rawfile.Header) (err error) {
	if m.writer != nil {
		err = m.endSegment()
	}
	m.header, m.writer = header, rawfile.NewWriter(m.pipe, header, rawfile.None)
	return err
}

func (m *mender) endSegment() error { return cmp.Or(m.encoder.Flush(), m.writer.Close()) }
