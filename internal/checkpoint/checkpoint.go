// Package checkpoint looks after the runs that outlive a job: those of --keep-runs, and those of
// --checkpoint with the record of which input they cover.
//
// A job opens its Runs before its input, gives Kept to its sort, calls Resume before it reads, tells
// of its progress with Mark (or Note and Watch), and ends with Commit. Without either option all of
// that does nothing, so a job need not ask.
package checkpoint

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/folder"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/rundir"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/tempspace"
	"github.com/xsort/xsort/internal/vfs"
)

const (
	manifestName = "checkpoint.json"
	lockName     = "checkpoint.lock"
)

// A Job says what a checkpoint is good for. Memory, threads and codec are no part of it.
type Job struct {
	Files []string
	Input source.Options
	// Work is all else that decides what the runs hold: keys with their versions, operations.
	Work   []string
	Output string
	// Sorts says that the job only puts rows in order.
	Sorts bool
}

// repeatable reports whether the job does no harm when its input is its own result.
func (j Job) repeatable() bool {
	in := &j.Input
	dropsRows := in.Skip > 0 || in.SkipFooter != nil || in.Reject != "" || in.Shard.N > 0 || in.ByteRange.Given || in.Part.N > 0
	addsHeader := in.Names != ""
	return j.Sorts && len(j.Files) == 1 && !dropsRows && !addsHeader && len(in.Steps) == 0
}

// Runs are the kept runs of one job. Note, Mark and the function from Watch are safe for concurrent use.
type Runs struct {
	env       *job.Env
	work      Job
	kept      *rundir.Dir
	lock      vfs.File // set under --checkpoint
	committed bool

	saver *saver // set under --checkpoint

	mu       sync.Mutex
	manifest manifest
	ends     map[int64]source.Position // of stretches of input that are not in kept runs yet
}

// Open prepares the directory of env.KeepRuns or env.Checkpoint, and finds what a checkpoint has to offer.
func Open(env *job.Env, work Job) (_ *Runs, err error) {
	r := &Runs{env: env, work: work, ends: map[int64]source.Position{}}
	switch {
	case env.KeepRuns != "" && env.Checkpoint != "":
		return nil, errors.New("--checkpoint removes the runs that --keep-runs would leave; give one of them")
	case env.KeepRuns == "" && env.Checkpoint == "":
	case env.Explain: // a plan asks only whether runs are kept
		r.kept = new(rundir.Dir)
	case env.KeepRuns != "":
		r.kept, err = rundir.Open(env.KeepRuns, rundir.Options{FS: env.FS})
	default:
		if err = r.openCheckpoint(); err != nil {
			r.Close()
		}
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Runs) path(name string) string { return filepath.Join(r.env.Checkpoint, name) }

func (r *Runs) failure(err error) error {
	return fmt.Errorf("%s: cannot keep a checkpoint: %w", escape.String(r.env.Checkpoint), vfs.Cause(err))
}

func (r *Runs) openCheckpoint() (err error) {
	if r.work.Files, err = folder.Names(r.env.FS, r.work.Files, r.env.Cap); err != nil {
		return err
	}
	wanted, err := describe(r.env.FS, r.work)
	if err != nil {
		return err
	}
	if err := r.takeLock(); err != nil {
		return err
	}
	if r.manifest, err = r.inherit(wanted); err != nil || r.committed {
		return err
	}
	// The manifest never lists a run that is gone, and is there before the first run.
	if err := r.save(r.manifest); err != nil {
		return err
	}
	r.kept, err = r.keep(r.manifest.last().Runs)
	return err
}

func (r *Runs) keep(runs int) (*rundir.Dir, error) {
	return rundir.Open(r.env.Checkpoint, rundir.Options{Durable: true, Resume: runs, FS: r.env.FS})
}

func (r *Runs) takeLock() error {
	fsys := r.env.FS
	if err := fsys.MkdirAll(r.env.Checkpoint, 0o777); err != nil {
		return r.failure(err)
	}
	f, err := fsys.OpenFile(r.path(lockName), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return r.failure(err)
	}
	locked, err := vfs.TryLock(f)
	if locked { // the last holder may have removed the file meanwhile
		opened, openedErr := f.Stat()
		named, namedErr := fsys.Stat(r.path(lockName))
		locked = openedErr == nil && namedErr == nil && os.SameFile(opened, named)
	}
	if locked {
		r.lock, r.saver = f, startSaver(r.saveMarks)
		return nil
	}
	_ = f.Close() // nothing was written
	if err != nil {
		return r.failure(err)
	}
	return fmt.Errorf("%s: another process is using this checkpoint; wait for it, or name another directory", escape.String(r.env.Checkpoint))
}

// Kept returns where the sort keeps its runs, or nil.
func (r *Runs) Kept() *tempspace.Kept { return (*tempspace.Kept)(r.kept) }

// Salt returns the random number that the job had the first time, which is fresh if this is the first.
func (r *Runs) Salt(fresh uint64) uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.manifest.Marks) == 0 {
		r.manifest.Salt = fresh
	}
	return r.manifest.Salt
}

// Resume skips the input that the kept runs cover.
func (r *Runs) Resume(in *source.Input) error {
	last := r.manifest.last()
	if len(r.manifest.Marks) == 0 {
		return nil
	}
	r.env.Meter.ResumedRuns.Store(int64(last.Runs))
	r.notice("going on from %d finished runs", last.Runs)
	return in.Seek(last.Position)
}

func (r *Runs) notice(format string, args ...any) {
	r.env.Notice("%s: %s", escape.String(r.env.Checkpoint), fmt.Sprintf(format, args...))
}

// Close gives up the directory. The runs stay. Runs may be nil.
func (r *Runs) Close() {
	if r == nil || r.lock == nil {
		return
	}
	_ = r.saver.stop() // the job has failed, or Commit has reported it
	// Unix removes the file while it is locked, and Windows only once it is closed. One that stays does no harm.
	err := r.env.FS.Remove(r.path(lockName))
	_ = r.lock.Close()
	if err != nil {
		_ = r.env.FS.Remove(r.path(lockName))
	}
	r.lock = nil
}
