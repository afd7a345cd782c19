package tempspace

import "github.com/xsort/xsort/internal/rundir"

// ErrHasRuns is wrapped by the error for a directory that holds runs already.
var ErrHasRuns = rundir.ErrHasRuns

// Kept is a directory of runs that outlive the process, for extsort's Config.Keep. They are raw files
// called run-000001.raw and so on, and a file with such a name is always whole. It is safe for concurrent use.
type Kept rundir.Dir

// Keep creates dir if need be, and refuses one that already has runs.
func Keep(dir string) (*Kept, error) {
	d, err := rundir.Open(dir, rundir.Options{})
	return (*Kept)(d), err
}

// Len returns the number of runs.
func (k *Kept) Len() int { return (*rundir.Dir)(k).Len() }

// Path returns the name of run n, counting from 1.
func (k *Kept) Path(n int) string { return (*rundir.Dir)(k).Path(n) }
