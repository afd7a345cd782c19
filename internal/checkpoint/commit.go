package checkpoint

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/xsort/xsort/internal/escape"
)

// This file ends a job. One whose output replaces an input must not be done twice, nor be taken for done when it
// is not. So the manifest gets the result's content before the rename, and a later process compares the file with it.

// An Output is a job's result, ready to be put in place.
type Output interface {
	// CommitAfter calls check with the finished content of a file, if it replaces one, and then puts it in place.
	CommitAfter(check func(content *io.SectionReader) error) error
}

// Commit puts the job's output in place, and then removes a checkpoint.
func (r *Runs) Commit(out Output) error {
	if r.lock == nil {
		return out.CommitAfter(nil)
	}
	if err := r.saver.stop(); err != nil {
		return err
	}
	var check func(*io.SectionReader) error
	if r.manifest.Inputs.InPlace {
		check = r.recordResult
	}
	if err := out.CommitAfter(check); err != nil {
		return err
	}
	return r.Remove()
}

func (r *Runs) recordResult(file *io.SectionReader) error {
	s := new(sampler)
	result, err := s.contentOf(file, false)
	if err == nil && result == r.manifest.Inputs.Replaced { // a sample cannot tell new from old
		result, err = s.contentOf(file, true)
	}
	if err != nil {
		return fileError(r.work.Output, err)
	}
	r.manifest.Result = &result
	return r.save(r.manifest)
}

// Committed reports whether an earlier process has replaced an input with the job's result.
// Doing the job again could count rows twice: only call Remove.
func (r *Runs) Committed() bool { return r.committed }

// Remove deletes the checkpoint's own files. Of a job that must not be done twice the manifest stays as
// a receipt, since a process may be killed after its last step, and its caller then sees only a failure.
func (r *Runs) Remove() error {
	if _, err := r.keep(0); err != nil {
		return err
	}
	if r.manifest.Result != nil && !r.work.repeatable() {
		r.manifest.Marks, r.manifest.Done = nil, true
		return r.save(r.manifest)
	}
	if err := r.env.FS.Remove(r.path(manifestName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return r.failure(err)
	}
	return nil
}

// resultIsInPlace reports whether the job of a manifest is the wanted one, and has replaced its input.
func (r *Runs) resultIsInPlace(found, wanted manifest) (bool, error) {
	before, now := found.Inputs, wanted.Inputs
	// After a job that ended, a file with a new time is a new delivery. After a crash it may have been fetched again.
	if found.Result == nil || !now.InPlace || before.Contents != now.Contents || found.Done && before.Times != now.Times {
		return false, nil
	}
	current, _, err := (&sampler{fsys: r.env.FS}).read(r.work.Output, found.Result.Whole)
	switch {
	case err != nil:
		return false, fileError(r.work.Output, err)
	case current == *found.Result:
		return true, nil
	case found.Done || now.Replaced == before.Replaced:
		return false, nil
	}
	return false, r.undecided()
}

func (r *Runs) undecided() error {
	return fmt.Errorf("%s: a job was killed while it replaced this file, and the checkpoint cannot tell whether it has the result; "+
		"look, remove %s, and run the job again only if it has not", escape.String(r.work.Output), escape.String(r.path(manifestName)))
}
