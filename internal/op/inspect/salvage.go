package inspect

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"reflect"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/vfs"
)

// salvage mends the inputs into one sound raw stream, and copies that like any other. The output is
// committed even if blocks were lost, and the loss is then the error.
func salvage(env *job.Env, o Options) error {
	const buffers = 1 << 20 // of the encoder, the decoders and the reader
	release, err := env.Memory.Charge("salvage", int64(env.MaxRow()+buffers))
	if err != nil {
		return err
	}
	defer release()
	stream, pipe := io.Pipe()
	defer stream.Close()
	m, names := &mender{env: env, pipe: pipe}, o.Files
	ended := make(chan error, 1)
	go func() {
		err := m.mendAll(names)
		ended <- err // before the copy can see the end
		_ = pipe.CloseWithError(err)
	}()

	piped := *env
	piped.Stdin, o.Files = stream, []string{"-"}
	if err := copyRows(&piped, o); err != nil {
		select {
		case cause := <-ended:
			return cmp.Or(cause, err)
		default:
			return err
		}
	}
	_, _ = io.Copy(io.Discard, stream) // what --head left: the status is about the whole input
	if err := <-ended; err != nil {
		return err
	}
	return m.damage
}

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
	if err := eachFile(m.env, names, m.mend); err != nil {
		return err
	}
	if m.writer == nil {
		return m.damage
	}
	return m.endSegment()
}

func (m *mender) mend(f *file) error {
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
	err := rawfile.Salvage(io.TeeReader(f, tee), m.env.MaxRow(), m.add)
	_ = tee.Close()
	v := <-checked
	if err != nil {
		return fmt.Errorf("%s: %w", f.name, vfs.Cause(err))
	}
	if v.err != nil && m.damage == nil {
		m.damage = fmt.Errorf("%s: %w; salvaged %s", f.name, v.err, job.Plural(m.rows-before, "row"))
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
