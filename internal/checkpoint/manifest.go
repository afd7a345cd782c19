package checkpoint

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/xsort/xsort/internal/atomicfile"
	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/rundir"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/vfs"
)

// manifestVersion changes with the manifest's meaning, and with the layout of any job's runs.
const manifestVersion = 1

type manifest struct {
	Version int
	Options string
	Inputs  []input
	Salt    uint64
	// Marks are the points to go on from, earliest first. The earlier ones serve when a run is damaged.
	Marks []mark
	// Committing is set from just before the output is put in place.
	Committing bool
}

// A mark says that the first Runs runs hold exactly the input before Position.
type mark struct {
	Runs     int
	Position source.Position
}

type input struct {
	Path     string
	Size     int64
	Modified int64
	// Sample is a hash of both ends and of stretches between them, since a copy can keep a file's time.
	Sample uint64
}

func (m *manifest) last() (last mark) {
	if len(m.Marks) > 0 {
		last = m.Marks[len(m.Marks)-1]
	}
	return last
}

// add keeps the list short by dropping every other mark. It leaves the old list as it is, since that may be being saved.
func (m *manifest) add(next mark) {
	const mostMarks = 64
	if len(m.Marks) >= mostMarks {
		thinned := make([]mark, 0, mostMarks)
		for i := 0; i < len(m.Marks); i += 2 {
			thinned = append(thinned, m.Marks[i])
		}
		m.Marks = thinned
	}
	m.Marks = append(m.Marks, next)
}

// describe returns the manifest of a job that has not begun.
func describe(fsys vfs.FS, work Job) (manifest, error) {
	work.Input.Workers = 0
	options, err := json.Marshal([]any{work.Input, work.Work})
	if err != nil {
		return manifest{}, err
	}
	m := manifest{Version: manifestVersion, Options: string(options)}
	if len(work.Files) == 0 || slices.Contains(work.Files, "-") {
		return m, errors.New("--checkpoint cannot go back to a place in stdin; name the input files")
	}
	for _, name := range work.Files {
		in, err := describeInput(fsys, name)
		if err != nil {
			return m, fmt.Errorf("%s: %w", escape.String(name), vfs.Cause(err))
		}
		m.Inputs = append(m.Inputs, in)
	}
	return m, nil
}

func describeInput(fsys vfs.FS, name string) (in input, err error) {
	info, err := fsys.Stat(name)
	if err != nil {
		return in, err
	}
	if !info.Mode().IsRegular() {
		return in, errors.New("--checkpoint cannot go back to a place in a pipe or a device; name a file")
	}
	in = input{Size: info.Size(), Modified: info.ModTime().UnixNano()}
	if in.Path, err = filepath.Abs(name); err != nil {
		return in, err
	}
	f, err := vfs.Open(fsys, name)
	if err != nil {
		return in, err
	}
	defer f.Close() // it was only read
	const samples, sampleSize = 16, 16 << 10
	hash := xxh3.New()
	for i := range int64(samples) {
		start := max(0, in.Size-sampleSize) * i / (samples - 1)
		if _, err := io.Copy(hash, io.NewSectionReader(f, start, sampleSize)); err != nil {
			return in, err
		}
	}
	in.Sample = hash.Sum64()
	return in, nil
}

func (r *Runs) save(m manifest) error {
	text, err := json.Marshal(m)
	if err != nil {
		return err
	}
	// The runs' names must be durable before a manifest lists them.
	if err := vfs.SyncDir(r.env.FS, r.env.Checkpoint); err != nil {
		return r.failure(err)
	}
	f, err := atomicfile.Create(r.env.FS, r.path(manifestName))
	if err != nil {
		return err
	}
	defer f.Abort()
	if _, err := f.Write(append(text, '\n')); err != nil {
		return err
	}
	return f.Commit()
}

// inherit returns what of the directory's manifest is good for the wanted job, and tells the user what is not.
func (r *Runs) inherit(wanted manifest, output string) (manifest, error) {
	text, err := vfs.ReadFile(r.env.FS, r.path(manifestName))
	if errors.Is(err, fs.ErrNotExist) {
		// Runs with no manifest are somebody else's, and this refuses them.
		_, err = rundir.Open(r.env.Checkpoint, rundir.Options{FS: r.env.FS})
		return wanted, err
	} else if err != nil {
		return wanted, r.failure(err)
	}
	var found manifest
	switch {
	case json.Unmarshal(text, &found) != nil:
		r.notice("the checkpoint is damaged; starting afresh")
	case found.Version != wanted.Version || found.Options != wanted.Options:
		r.notice("the options have changed since the checkpoint; starting afresh")
	case slices.Equal(found.Inputs, wanted.Inputs):
		found.Committing = false
		return r.dropDamaged(found)
	case found.Committing && r.onlyOutputChanged(found.Inputs, wanted.Inputs, output):
		r.notice("the output is in place already")
		r.committed = true
	default:
		r.notice("the input has changed since the checkpoint; starting afresh")
	}
	return wanted, nil
}

func (r *Runs) onlyOutputChanged(before, now []input, output string) bool {
	written, err := r.env.FS.Stat(output)
	return err == nil && slices.EqualFunc(before, now, func(a, b input) bool {
		info, err := r.env.FS.Stat(b.Path)
		return a == b || a.Path == b.Path && err == nil && os.SameFile(info, written)
	})
}

// dropDamaged goes back to the last mark before the first run that is missing or damaged.
func (r *Runs) dropDamaged(m manifest) (manifest, error) {
	kept, err := r.keep(m.last().Runs)
	if err != nil {
		return m, err
	}
	r.env.Meter.Begin("check runs", 0)
	for n := 1; n <= m.last().Runs; n++ {
		if err := verify(kept, n); err != nil {
			r.notice("run %d is unusable (%v); redoing it and those after it", n, vfs.Cause(err))
			m.Marks = slices.DeleteFunc(m.Marks, func(later mark) bool { return later.Runs >= n })
		}
	}
	return m, nil
}

func verify(kept *rundir.Dir, n int) error {
	file, size, err := kept.Open(n)
	if err != nil {
		return err
	}
	return rawfile.CheckSums(bufio.NewReaderSize(io.NewSectionReader(file, 0, size), 128<<10))
}
