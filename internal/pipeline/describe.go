package pipeline

import (
	"slices"

	"github.com/xsort/xsort/internal/mem"
)

// A Reading says how the input of one stage is read.
type Reading struct{ Stage, Format string }

// Readings words the format of each input.
func (j *Job) Readings() (readings []Reading) {
	for _, in := range j.inputs {
		readings = append(readings, Reading{in.stage, in.DescribeFormat()})
	}
	return readings
}

// ExpectedUse returns what a stage is expected to take of its grant on rows of a usual length: at least, and at most.
// Between the two it depends on the data.
func (j *Job) ExpectedUse(phase mem.PlannedPhase, grant mem.Grant) (least, most int64) {
	needs := j.phases[j.phaseIndex(phase.Name)].Needs
	i := slices.IndexFunc(needs, func(n mem.Need) bool { return n.Stage == grant.Stage })
	if i < 0 {
		return grant.Memory, grant.Memory
	}
	need := needs[i]
	least = min(grant.Memory, need.Least+int64(max(0, grant.Workers-1))*need.PerWorker)
	more := need.More
	if size := j.textSize(); size > 0 {
		const mostGrowth = 16 // a key, an entry and a state for a row of a few bytes
		more = min(more, mostGrowth*size)
	}
	return least, min(grant.Memory, least+more)
}

// textSize estimates the rows of all inputs, or returns 0 if those of any are unknown.
func (j *Job) textSize() (total int64) {
	for _, in := range j.inputs {
		if in.TextSize() == 0 {
			return 0
		}
		total += in.TextSize()
	}
	return total
}

// unread returns the bytes of the inputs that later phases will read.
func (j *Job) unread() (total int64) {
	for _, in := range j.inputs {
		if !in.started {
			total += in.Size()
		}
	}
	return total
}
