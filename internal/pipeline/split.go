package pipeline

import (
	"slices"

	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/sink"
)

// A result that is split adds a stage beside the one that writes it, and a last phase. Operators know of neither.
const (
	splitStage = "split"
	filesStage = "files"
	splitPhase = "split"
)

// split returns that of the job's result, or nil.
func (j *Job) split() *sink.Split {
	if len(j.outputs) == 0 {
		return nil
	}
	return j.outputs[0].Split()
}

func (j *Job) declareSplit() {
	split := j.split()
	if split == nil {
		return
	}
	writes := false
	for i, phase := range j.phases {
		at := slices.IndexFunc(phase.Needs, func(n mem.Need) bool { return n.Stage == j.outputs[0].stage })
		if at < 0 {
			continue
		}
		if writes = writes || !phase.Needs[at].Idle || i == len(j.phases)-1; writes {
			j.phases[i].Needs = append(slices.Clip(phase.Needs), split.GatherNeed(splitStage))
		}
	}
	last := mem.Phase{Name: splitPhase, Needs: split.WriteNeeds(splitStage, filesStage)}
	for _, side := range j.outputs[1:] { // which are put in place only once the files are written
		need := side.Need()
		need.Idle = true
		last.Needs = append(last.Needs, need)
	}
	j.phases = append(j.phases, last)
}

// startSplit starts the sort of a split result in the first phase that has it.
func (j *Job) startSplit() (err error) {
	phase := j.plan.Phases[j.current]
	if _, found := phase.Grant(splitStage); !found || j.splitSorter != nil {
		return nil
	}
	config := j.SortConfig(j.Grant(phase.Name, splitStage), j.Grant(splitPhase, splitStage))
	j.splitSorter, err = j.split().Start(config, j.Grant(splitPhase, filesStage))
	return err
}

// writeSplit writes the files of a split result, with the memory that the operator has had.
func (j *Job) writeSplit() error {
	split := j.split()
	if split == nil {
		return nil
	}
	j.closeOperator()
	if err := j.Enter(splitPhase, 0); err != nil {
		return err
	}
	return split.Write(j.Grant(splitPhase, filesStage))
}

func (j *Job) describeSplit(stages []job.Stage) []job.Stage {
	split := j.split()
	if split == nil {
		return stages
	}
	files := job.Stage{Name: filesStage, Kind: job.Streaming, Detail: split.String()}
	if slices.ContainsFunc(stages, func(s job.Stage) bool { return s.Phase != "" }) {
		files.Phase = splitPhase
	}
	return append(stages, job.Stage{Name: splitStage, Kind: job.FullBlocking, Detail: "gather the rows of each file", Temp: -1}, files)
}
