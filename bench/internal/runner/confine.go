package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/xsort/xsort/bench/internal/data"
	"github.com/xsort/xsort/bench/internal/jobs"
	"github.com/xsort/xsort/bench/internal/proc"
	"github.com/xsort/xsort/memlimit"
)

// confine gives p twice its cap, for itself and the page cache.
func confine(p *proc.Pipeline, limit int64) (remove func() error, err error) {
	group, err := proc.LimitMemory(2 * limit)
	if err != nil {
		return nil, fmt.Errorf("%w: no cgroup to limit the memory: %w", ErrNotJudged, err)
	}
	p.Cgroups = append(p.Cgroups, group)
	return group.Remove, nil
}

// measureWithRoom is measure, but a peer that runs out of memory in a confined job gets twice as much, and then four times.
// That leaves a time to compare with, and one that errs on the peer's side.
func (t *trial) measureWithRoom(ctx context.Context, peer jobs.Peer) (proc.Usage, error) {
	const mostDoublings = 2
	for {
		if err := t.clean(); err != nil {
			return proc.Usage{}, err
		}
		usage, err := t.measure(ctx, peer)
		if err == nil || !t.job.Confined || peer.Own || t.doublings[peer.Name] == mostDoublings || !outOfMemory.MatchString(err.Error()) {
			return usage, err
		}
		t.doublings[peer.Name]++
		t.result.Notes = append(t.result.Notes,
			fmt.Sprintf("%s ran out of memory, and was given a cap of %s", peer.Title, memlimit.FormatSize(t.settings(peer).Cap)))
	}
}

var outOfMemory = regexp.MustCompile(`(?i)killed|out of memory`)

// sources returns the generated files that the job's inputs are, or were exported from.
func (t *trial) sources() (paths []string) {
	for _, in := range t.job.Inputs() {
		paths = append(paths, filepath.Join(t.Store.Dir(), cmp.Or(in.From, in).Name))
	}
	return paths
}

// Release deletes the transient inputs of a job that none of the later jobs needs.
func (r *Runner) Release(done jobs.Job, later []jobs.Job) (err error) {
	needed := withSources(later...)
	for _, in := range withSources(done) {
		if in.Transient && !slices.Contains(needed, in) {
			err = errors.Join(err, os.Remove(filepath.Join(r.Store.Dir(), in.Name)))
		}
	}
	return err
}

func withSources(list ...jobs.Job) (inputs []*data.Input) {
	for _, job := range list {
		for _, in := range job.Inputs() {
			for ; in != nil; in = in.From {
				inputs = append(inputs, in)
			}
		}
	}
	return inputs
}
