// Package rundir numbers, writes and reads the files of a directory of kept runs.
package rundir

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/vfs"
)

// ErrHasRuns is wrapped by the error for a directory that holds runs already.
var ErrHasRuns = errors.New("the directory already has runs")

// Options configure a [Dir].
type Options struct {
	// Durable syncs each run before it gets its name.
	Durable bool
	// Resume adopts this many runs from an earlier process, and removes any other runs.
	// It is ignored unless Durable is set.
	Resume int
	// FS is nil for the real file system.
	FS vfs.FS
}

// A Dir is a directory of runs that outlive the process: run-000001.raw and so on. A file with
// such a name is always whole. It is safe for concurrent use.
type Dir struct {
	path    string
	options Options
	// These hold a token for each open file, so that many threads cannot use up a low limit.
	reading, writing chan struct{}

	mu      sync.Mutex
	count   int
	started int
}

const (
	runPrefix     = "run-"
	runSuffix     = ".raw"
	pendingSuffix = ".unfinished"
)

// Open creates dir if need be. Unless options.Durable is set, it refuses one that already has runs.
func Open(dir string, options Options) (*Dir, error) {
	if options.FS == nil {
		options.FS = vfs.OS{}
	}
	const fileShare = 16 // of the limit on open files, which inputs and temporary space need too
	mostOpen := max(1, vfs.MaxOpenFiles()/fileShare)
	d := &Dir{path: dir, options: options, reading: make(chan struct{}, mostOpen), writing: make(chan struct{}, mostOpen)}
	if err := options.FS.MkdirAll(dir, 0o777); err != nil {
		return nil, failure(dir, "create", err)
	}
	if options.Durable {
		d.count = options.Resume
		return d, d.removeAfter(d.count)
	}
	has, err := hasRuns(options.FS, dir)
	if err != nil {
		return nil, err
	}
	if has {
		return nil, fmt.Errorf("%s: %w; remove them or name another", escape.String(dir), ErrHasRuns)
	}
	return d, nil
}

func hasRuns(fsys vfs.FS, dir string) (bool, error) {
	entries, err := fsys.ReadDir(dir)
	if err != nil {
		return false, failure(dir, "read", err)
	}
	for _, entry := range entries {
		if _, is := runNumber(entry.Name(), runSuffix); is {
			return true, nil
		}
	}
	return false, nil
}

func failure(dir, op string, err error) error {
	return fmt.Errorf("%s: cannot %s a kept run: %w", escape.String(dir), op, vfs.Cause(err))
}

func runNumber(name, suffix string) (int, bool) {
	n, err := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(name, runPrefix), suffix))
	return n, err == nil && n > 0 && name == runName(n, suffix)
}

func runName(n int, suffix string) string { return fmt.Sprintf("%s%06d%s", runPrefix, n, suffix) }

// Len returns the number of runs.
func (d *Dir) Len() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.count
}

// Path returns the name of run n, counting from 1.
func (d *Dir) Path(n int) string { return filepath.Join(d.path, runName(n, runSuffix)) }

// removeAfter removes every unfinished run, and every run but the first n.
func (d *Dir) removeAfter(n int) error {
	entries, err := d.options.FS.ReadDir(d.path)
	if err != nil {
		return failure(d.path, "read", err)
	}
	for _, entry := range entries {
		number, finished := runNumber(entry.Name(), runSuffix)
		if _, pending := runNumber(entry.Name(), pendingSuffix); pending || finished && number > n {
			if err := d.options.FS.Remove(filepath.Join(d.path, entry.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return failure(d.path, "remove", err)
			}
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.count = min(d.count, n)
	return nil
}

// Open returns a reader of run n and its size. It holds no descriptor between reads, so any number may be open.
func (d *Dir) Open(n int) (io.ReaderAt, int64, error) {
	info, err := d.options.FS.Stat(d.Path(n))
	if err != nil {
		return nil, 0, failure(d.path, "read", err)
	}
	return runReader{d, n}, info.Size(), nil
}

type runReader struct {
	dir    *Dir
	number int
}

func (r runReader) ReadAt(p []byte, offset int64) (int, error) {
	r.dir.reading <- struct{}{}
	defer func() { <-r.dir.reading }()
	f, err := vfs.Open(r.dir.options.FS, r.dir.Path(r.number))
	if err != nil {
		return 0, failure(r.dir.path, "read", err)
	}
	defer f.Close() // it was only read
	n, err := f.ReadAt(p, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		err = failure(r.dir.path, "read", err)
	}
	return n, err
}

// A Pending is a run that has no number yet, since runs are written side by side and numbered in order.
type Pending struct {
	dir  *Dir
	path string
	file vfs.File
}

// Create starts a run. Under a low limit on open files it waits until another is closed.
func (d *Dir) Create() (*Pending, error) {
	d.mu.Lock()
	d.started++
	path := filepath.Join(d.path, runName(d.started, pendingSuffix))
	d.mu.Unlock()
	d.writing <- struct{}{}
	f, err := d.options.FS.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		<-d.writing
		return nil, failure(d.path, "create", err)
	}
	return &Pending{d, path, f}, nil
}

func (p *Pending) Write(data []byte) (int, error) {
	n, err := p.file.Write(data)
	return n, p.failure(err)
}

// Close ends the writing.
func (p *Pending) Close() error {
	var err error
	if p.dir.options.Durable {
		err = p.file.Sync()
	}
	return p.failure(cmp.Or(err, p.closeFile()))
}

func (p *Pending) closeFile() error {
	err := p.file.Close()
	p.file = nil
	<-p.dir.writing
	return err
}

// Publish makes a closed run the next in the directory, and returns its number.
func (p *Pending) Publish() (int, error) {
	d := p.dir
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.options.FS.Rename(p.path, d.Path(d.count+1)); err != nil {
		return 0, p.failure(err)
	}
	d.count++
	return d.count, nil
}

// Abort removes a run that was not published.
func (p *Pending) Abort() {
	if p.file != nil {
		_ = p.closeFile() // nothing in it is wanted
	}
	_ = p.dir.options.FS.Remove(p.path) // its name says what it is if it stays
}

func (p *Pending) failure(err error) error {
	if err == nil {
		return nil
	}
	return failure(p.dir.path, "write", err)
}
