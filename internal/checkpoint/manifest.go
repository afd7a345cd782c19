package checkpoint

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"slices"

	"github.com/xsort/xsort/internal/atomicfile"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/rundir"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/vfs"
)

// manifestVersion changes with the manifest's meaning, and with the layout of any job's runs.
const manifestVersion = 2

type manifest struct {
	Version int
	Options string
	Inputs  inputs
	Salt    uint64
	// Marks are the points to go on from, earliest first. The earlier ones serve when a run is damaged.
	Marks []mark
	// Result is the content that replaces an input. It is set from just before that happens.
	Result *content `json:",omitempty"`
	// Done makes the manifest a receipt of a job that has ended.
	Done bool `json:",omitempty"`
	// Committing is what version 1 has in the place of Result.
	Committing bool `json:",omitempty"`
}

// A mark says that the first Runs runs hold exactly the input before Position.
type mark struct {
	Runs     int
	Position source.Position
}

func (m *manifest) last() (last mark) {
	if len(m.Marks) > 0 {
		last = m.Marks[len(m.Marks)-1]
	}
	return last
}

// add keeps the list short by dropping every other mark. It leaves the old list as it is, since that may be being saved.
func (m *manifest) add(next mark) {
	const mostMarks = 64 // the manifest is rewritten at every save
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
	m.Inputs, err = describeInputs(fsys, work)
	return m, err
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
func (r *Runs) inherit(wanted manifest) (manifest, error) {
	text, err := vfs.ReadFile(r.env.FS, r.path(manifestName))
	if errors.Is(err, fs.ErrNotExist) {
		return wanted, r.refuseForeignRuns()
	} else if err != nil {
		return wanted, r.failure(err)
	}
	var found manifest
	err = json.Unmarshal(text, &found) // it fills in what it can of another version
	sameOptions := err == nil && found.Version == wanted.Version && found.Options == wanted.Options
	if sameOptions {
		if r.committed, err = r.resultIsInPlace(found, wanted); err != nil {
			return wanted, err
		}
	}
	switch {
	case r.committed:
		r.notice("the output is in place already")
		return found, nil
	case found.Done:
		return wanted, r.refuseForeignRuns()
	case found.Committing && wanted.Inputs.InPlace:
		return wanted, r.undecided()
	case found.Version == 0 || found.Version == wanted.Version && err != nil:
		r.notice("the checkpoint is damaged; starting afresh")
	case found.Version != wanted.Version:
		r.notice("the checkpoint is of another release; starting afresh")
	case !sameOptions:
		r.notice("the options have changed since the checkpoint; starting afresh")
	case found.Inputs != wanted.Inputs:
		r.notice("the input has changed since the checkpoint; starting afresh")
	default:
		found.Result = nil
		return r.dropDamaged(found)
	}
	return wanted, nil
}

// refuseForeignRuns fails if the directory has runs, which no manifest accounts for.
func (r *Runs) refuseForeignRuns() error {
	_, err := rundir.Open(r.env.Checkpoint, rundir.Options{FS: r.env.FS})
	return err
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
	const readSize = 128 << 10 // each read of a run opens it anew
	return rawfile.CheckSums(bufio.NewReaderSize(io.NewSectionReader(file, 0, size), readSize))
}
