package cli

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/vfs"
)

// explain prints the plan of a job.
func explain(j *pipeline.Job) error {
	var b strings.Builder
	t := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	row := func(cells ...string) { _, _ = io.WriteString(t, strings.Join(cells, "\t")+"\n") }
	env, plan, inputSize, stages := j.Env, j.Plan(), j.InputSize(), j.Describe()

	row("stage", "kind", "phase", "threads", "budget", "expected use", "work")
	for _, phase := range expectedPhases(plan, stages) {
		for _, grant := range phase.Grants {
			stage := job.Stage{Kind: job.Streaming}
			if i := slices.IndexFunc(stages, func(s job.Stage) bool { return s.Name == grant.Stage && cmp.Or(s.Phase, phase.Name) == phase.Name }); i >= 0 {
				stage = stages[i]
			}
			row(grant.Stage, string(stage.Kind), phase.Name, strconv.Itoa(phase.Workers), mem.FormatSize(grant.Memory),
				describeUse(j.ExpectedUse(phase, grant)), escape.String(stage.Detail))
		}
	}
	row()

	row("cap:", describeCap(env, plan.Workers()))
	row("longest row:", mem.FormatSize(int64(plan.MaxRow))+", with its key")
	row("threads:", strconv.Itoa(plan.Workers()))
	if inputSize > 0 {
		row("input:", mem.FormatSize(inputSize))
	} else {
		row("input:", "size unknown")
	}
	for _, r := range j.Readings() {
		row(strings.TrimSpace("format"+strings.TrimPrefix(r.Stage, pipeline.Read))+":", escape.String(r.Format))
	}
	temp, saved, unknown := int64(0), int64(0), false
	for _, stage := range stages {
		temp += max(stage.Temp, 0)
		unknown = unknown || stage.Temp < 0 || stage.Sort != nil && inputSize == 0
		if stage.Ranges > 0 && stage.Sort == nil {
			row(stage.Name+":", fmt.Sprintf("about %d runs and 0 merge passes; each has one range of keys, and is sorted alone", stage.Ranges))
		}
		if stage.Sort != nil {
			plan := *stage.Sort
			plan.Runs += int64(stage.Ranges)
			row(stage.Name+":", describeSort(plan, inputSize > 0))
			temp += stage.Sort.TempBytes
			saved += stage.Sort.RawTempBytes - stage.Sort.TempBytes
		}
	}
	row("temp:", describeTemp(env, temp, saved, unknown))
	_ = t.Flush()
	_, err := io.WriteString(env.Stdout, b.String())
	return err
}

// expectedPhases returns the phases that the stages name, or all if they name none.
func expectedPhases(plan mem.Plan, stages []job.Stage) []mem.PlannedPhase {
	named := slices.DeleteFunc(slices.Clone(plan.Phases), func(p mem.PlannedPhase) bool {
		return !slices.ContainsFunc(stages, func(s job.Stage) bool { return s.Phase == p.Name })
	})
	if len(named) == 0 {
		return plan.Phases
	}
	return named
}

func describeUse(least, most int64) string {
	from, to := mem.FormatSize(least), mem.FormatSize(most)
	if from == to {
		return from
	}
	return from + " to " + to
}

func describeCap(env *job.Env, threads int) string {
	budget := mem.Budget(env.Cap, threads)
	text := fmt.Sprintf("%s = %s for the program + %s for data",
		mem.FormatSize(env.Cap), mem.FormatSize(env.Cap-budget), mem.FormatSize(budget))
	if env.RunLimit > 0 {
		text += "; runs shrink to " + mem.FormatSize(env.RunLimit)
	}
	return text
}

func describeSort(plan mergesort.Plan, sizeKnown bool) string {
	shape := fmt.Sprintf("each thread sorts in %s, and up to %d runs merge at once", mem.FormatSize(plan.RunMemory), plan.FanIn)
	if plan.SharedRun > 0 {
		shape = fmt.Sprintf("the threads write runs of %s together, and up to %d runs merge at once", mem.FormatSize(plan.SharedRun), plan.FanIn)
	}
	switch {
	case plan.Runs > 0:
		return fmt.Sprintf("about %s and %s; %s", job.Plural(plan.Runs, "run"), job.Plural(int64(plan.Passes), "merge pass"), shape)
	case sizeKnown:
		return "0 runs and 0 merge passes: it should fit in memory"
	}
	return "runs and merge passes depend on the input; " + shape
}

// describeTemp is given the space expected, and what compression is known to save beyond it.
func describeTemp(env *job.Env, expected, saved int64, unknown bool) string {
	text, codec := "none expected", "the default codec"
	if env.ExactCodec {
		codec = env.Codec.String()
	}
	switch {
	case unknown:
		text = "up to about the input's size"
	case saved > expected/10:
		text = fmt.Sprintf("about %s with %s, or %s before compression", mem.FormatSize(expected), codec, mem.FormatSize(expected+saved))
	case expected > 0:
		text = fmt.Sprintf("about %s before compression (%s)", mem.FormatSize(expected), codec)
	}
	dirs := env.Temp.Dirs()
	for _, kept := range []string{env.KeepRuns, env.Checkpoint} {
		if kept != "" {
			dirs = []string{kept}
		}
	}
	var total int64
	for _, dir := range dirs {
		free, known := freeSpace(dir)
		if !known {
			return text
		}
		total += free
		text += fmt.Sprintf("; %s free in %s", mem.FormatSize(free), escape.String(dir))
		if vfs.InMemory(dir) {
			text += ", which is held in RAM"
		}
	}
	if expected > total {
		text += "; that may be too little"
	}
	return text
}

// freeSpace looks at the nearest directory that exists, since a job creates the one for its kept runs.
func freeSpace(dir string) (free int64, known bool) {
	for {
		free, err := vfs.FreeSpace(dir)
		parent := filepath.Dir(dir)
		if err == nil || parent == dir {
			return free, err == nil
		}
		dir = parent
	}
}
