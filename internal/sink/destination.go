package sink

import (
	"bytes"
	"fmt"
	"io"

	"golang.org/x/term"

	"github.com/xsort/xsort/internal/atomicfile"
	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/vfs"
)

// A destination is stdout or a file.
type destination struct {
	stdout   io.Writer
	file     *atomicfile.File // nil for stdout
	terminal bool
	narrow   descriptor // may be a pipe that has not been widened
}

type descriptor interface{ Fd() uintptr }

func openDestination(env *job.Env, options Options) (*destination, error) {
	if _, err := options.Open(env); err != nil {
		return nil, err
	}
	d := &destination{stdout: env.Stdout, file: options.file}
	plain := env.Stdout
	if d.file != nil {
		plain = d.file.Plain()
	}
	if fd, ok := plain.(descriptor); ok {
		d.narrow, d.terminal = fd, term.IsTerminal(int(fd.Fd()))
	}
	return d, nil
}

func (d *destination) refuseTerminal() error {
	if d.terminal {
		return errBinaryOnTerminal
	}
	return nil
}

func (d *destination) Write(p []byte) (int, error) {
	const plainPipe = 64 << 10
	if d.narrow != nil && len(p) >= plainPipe/2 {
		vfs.WidenPipe(int(d.narrow.Fd()))
		d.narrow = nil
	}
	if d.file != nil {
		return d.file.Write(p)
	}
	n, err := d.stdout.Write(p)
	if err != nil {
		err = fmt.Errorf("stdout: cannot write: %w", vfs.Cause(err))
	}
	return n, err
}

func (d *destination) commit() error {
	if d.file == nil {
		return nil
	}
	return d.file.Commit()
}

func (d *destination) abort() {
	if d.file != nil {
		d.file.Abort()
	}
}

// An escaper shows rows on a terminal, where only their line ends and tabs may act as control characters.
type escaper struct {
	to      io.Writer
	lineEnd string
	buf     []byte
}

func (e *escaper) Write(rows []byte) (int, error) {
	const piece = 8 << 10
	stops := "\t\n" + e.lineEnd
	for rest := rows; len(rest) > 0; {
		text := escape.Cut(rest, piece)
		stop := bytes.IndexAny(text, stops)
		if stop < 0 {
			e.buf, rest = escape.Append(e.buf, text), rest[len(text):]
		} else {
			e.buf = escape.Append(e.buf, text[:stop])
			e.buf, rest = e.appendStop(e.buf, rest[stop:])
		}
		if len(e.buf) >= piece || len(rest) == 0 {
			if _, err := e.to.Write(e.buf); err != nil {
				return 0, err
			}
			e.buf = e.buf[:0]
		}
	}
	return len(rows), nil
}

func (e *escaper) appendStop(dst, text []byte) (out, rest []byte) {
	switch {
	case bytes.HasPrefix(text, []byte(e.lineEnd)):
		return append(dst, '\n'), text[len(e.lineEnd):]
	case text[0] == '\t' || text[0] == '\n' && e.lineEnd != "\x00":
		return append(dst, text[0]), text[1:]
	}
	return escape.Append(dst, text[:1]), text[1:]
}
