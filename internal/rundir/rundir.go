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
	dir     string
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
	mostOpen := max(1, vfs.MaxOpenFiles()/16)
	k := &Dir{dir: dir, options: options, reading: make(chan struct{}, mostOpen), writing: make(chan struct{}, mostOpen)}
	if err := options.FS.MkdirAll(dir, 0o777); err != nil {
		return nil, failure(dir, "create", err)
	}
	if options.Durable {
		k.count = options.Resume
		return k, k.removeAfter(k.count)
	}
	has, err := hasRuns(options.FS, dir)
	if err != nil {
		return nil, err
	}
	if has {
		return nil, fmt.Errorf("%s: %w; remove them or name another", escape.String(dir), ErrHasRuns)
	}
	return k, nil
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
func (k *Dir) Len() int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.count
}

// Path returns the name of run n, counting from 1.
func (k *Dir) Path(n int) string { return filepath.Join(k.dir, runName(n, runSuffix)) }

// removeAfter removes every unfinished run, and every run but the first n.
func (k *Dir) removeAfter(n int) error {
	entries, err := k.options.FS.ReadDir(k.dir)
	if err != nil {
		return failure(k.dir, "read", err)
	}
	for _, entry := range entries {
		number, finished := runNumber(entry.Name(), runSuffix)
		if _, pending := runNumber(entry.Name(), pendingSuffix); pending || finished && number > n {
			if err := k.options.FS.Remove(filepath.Join(k.dir, entry.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return failure(k.dir, "remove", err)
			}
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.count = min(k.count, n)
	return nil
}

// Open returns a reader of run n and its size. It holds no descriptor between reads, so any number may be open.
func (k *Dir) Open(n int) (io.ReaderAt, int64, error) {
	info, err := k.options.FS.Stat(k.Path(n))
	if err != nil {
		return nil, 0, failure(k.dir, "read", err)
	}
	return keptReader{k, n}, info.Size(), nil
}

type keptReader struct {
	kept   *Dir
	number int
}

func (r keptReader) ReadAt(p []byte, offset int64) (int, error) {
	r.kept.reading <- struct{}{}
	defer func() { <-r.kept.reading }()
	f, err := vfs.Open(r.kept.options.FS, r.kept.Path(r.number))
	if err != nil {
		return 0, failure(r.kept.dir, "read", err)
	}
	defer f.Close() // it was only read
	n, err := f.ReadAt(p, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		err = failure(r.kept.dir, "read", err)
	}
	return n, err
}

// A Pending is a run that has no number yet, since runs are written side by side and numbered in order.
type Pending struct {
	kept *Dir
	path string
	file vfs.File
}

// Create starts a run. Under a low limit on open files it waits until another is closed.
func (k *Dir) Create() (*Pending, error) {
	k.mu.Lock()
	k.started++
	path := filepath.Join(k.dir, runName(k.started, pendingSuffix))
	k.mu.Unlock()
	k.writing <- struct{}{}
	f, err := k.options.FS.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		<-k.writing
		return nil, failure(k.dir, "create", err)
	}
	return &Pending{k, path, f}, nil
}

func (p *Pending) Write(data []byte) (int, error) {
	n, err := p.file.Write(data)
	return n, p.failure(err)
}

// Close ends the writing.
func (p *Pending) Close() error {
	var err error
	if p.kept.options.Durable {
		err = p.file.Sync()
	}
	return p.failure(cmp.Or(err, p.closeFile()))
}

func (p *Pending) closeFile() error {
	err := p.file.Close()
	p.file = nil
	<-p.kept.writing
	return err
}

// Publish makes a closed run the next in the directory, and returns its number.
func (p *Pending) Publish() (int, error) {
	k := p.kept
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.options.FS.Rename(p.path, k.Path(k.count+1)); err != nil {
		return 0, p.failure(err)
	}
	k.count++
	return k.count, nil
}

// Abort removes a run that was not published.
func (p *Pending) Abort() {
	if p.file != nil {
		_ = p.closeFile() // nothing in it is wanted
	}
	_ = p.kept.options.FS.Remove(p.path) // its name says what it is if it stays
}

func (p *Pending) failure(err error) error {
	if err == nil {
		return nil
	}
	return failure(p.kept.dir, "write", err)
}
