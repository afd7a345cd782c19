package agg

import (
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
)

// loan is the part of the output's memory, untouched until the first row, that a job which sorts
// uses while it reads.
func (j *Job) loan() int64 { return min(j.in.Memory(), j.out.Memory()) }

// readAll calls read with the loan added to the budget, and then closes the input.
func (j *Job) readAll(phase string, read func() error) error {
	loan := j.loan()
	j.env.Memory.Grant(loan)
	defer j.env.Memory.Grant(-loan)
	defer j.in.Close()
	j.env.Meter.Begin(phase, j.in.Size())
	if err := j.runs.Resume(j.in); err != nil {
		return err
	}
	if err := read(); err != nil {
		return err
	}
	return j.in.Finish()
}

// A budgetedSort is a sorter whose memory is charged to the job.
type budgetedSort struct {
	*mergesort.Sorter
	arena   *mem.Scope
	charges []func()
}

func (j *Job) newSort(config mergesort.Config) (_ *budgetedSort, err error) {
	s := &budgetedSort{arena: j.env.Memory}
	if err = s.charge(config.Memory); err != nil {
		return nil, err
	}
	if s.Sorter, err = mergesort.New(j.env.Context, config); err != nil {
		s.charges[0]()
		return nil, err
	}
	return s, nil
}

func (s *budgetedSort) charge(n int64) error {
	release, err := s.arena.Charge("sort", n)
	if err == nil {
		s.charges = append(s.charges, release)
	}
	return err
}

// grantAllBut gives the merge what is left of the budget, but for n bytes.
func (s *budgetedSort) grantAllBut(n int64) error {
	more := max(s.arena.Left()-n, 0)
	s.Grant(more)
	return s.charge(more)
}

// close may be called again.
func (s *budgetedSort) close() {
	s.Close()
	for _, release := range s.charges {
		release()
	}
}
