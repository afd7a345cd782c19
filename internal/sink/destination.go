package sink

import (
	"fmt"
	"io"

	"golang.org/x/term"

	"github.com/xsort/xsort/internal/atomicfile"
	"github.com/xsort/xsort/internal/folder"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/pagecache"
	"github.com/xsort/xsort/internal/vfs"
)

// A destination is stdout, a file or a folder.
type destination struct {
	to       io.Writer
	file     *atomicfile.File // nil unless it is a file
	folder   *folder.Writer   // likewise
	terminal bool
	pipe     *pipe // set if Files found it to be one
}

func openDestination(env *job.Env, options Options) (d *destination, err error) {
	if options.Splits() {
		dir, err := folder.Create(env.FS, options.Path, options.Update)
		return &destination{to: dir, folder: dir}, err
	}
	d = &destination{to: &stdoutWriter{Writer: env.Stdout}}
	plain := env.Stdout
	if !options.toStdout() {
		if d.file, err = atomicfile.Create(env.FS, options.Path); err != nil {
			return nil, err
		}
		d.to, plain = d.file, d.file.Plain()
	}
	if file, ok := plain.(interface{ Fd() uintptr }); ok {
		d.terminal = term.IsTerminal(int(file.Fd()))
	}
	return d, nil
}

// stdoutWriter names stdout in its errors, as an atomicfile.File names itself.
type stdoutWriter struct {
	io.Writer
	behind pagecache.Appender
}

func (w *stdoutWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	if file, ok := w.Writer.(vfs.File); ok && err == nil {
		err = w.behind.Appended(file, n, false)
	}
	if err != nil {
		err = fmt.Errorf("stdout: cannot write: %w", vfs.Cause(err))
	}
	return n, err
}

func (d *destination) Write(p []byte) (int, error) {
	if d.pipe != nil {
		return d.pipe.write(d.to, p)
	}
	return d.to.Write(p)
}

func (d *destination) setMarkRule(rule markRule, holds format.Format) {
	if d.pipe != nil {
		d.pipe.setRule(rule)
		if holds == format.Msgpack {
			d.pipe.setPrefix([]byte{notMsgpack})
		}
	}
}

func (d *destination) makeDurable() {
	if d.file != nil {
		d.file.MakeDurable()
	} else if d.folder != nil {
		d.folder.MakeDurable()
	}
}

// commit first shows check, if it is set, the content of a file that is not in place yet.
func (d *destination) commit(check func(content *io.SectionReader) error) error {
	if d.pipe != nil {
		d.pipe.markWhole()
	}
	if d.folder != nil {
		return d.folder.Commit()
	}
	if d.file == nil {
		return nil
	}
	if check != nil && d.file.Plain() == nil {
		if err := check(d.file.Staged()); err != nil {
			return err
		}
	}
	return d.file.Commit()
}

// abort leaves a pipe open for its trailer.
func (d *destination) abort() {
	if d.folder != nil {
		d.folder.Abort()
	}
	if d.file != nil && d.pipe == nil {
		d.file.Abort()
	}
}
