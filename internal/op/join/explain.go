package join

import (
	"fmt"
	"strings"

	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
)

// Explain returns the stages of a join, and the size of its inputs or 0 if that is unknown. It reads only their heads,
// so whether the lookup will fit is an estimate from its size.
func Explain(env *job.Env, options Options) (stages []job.Stage, inputSize int64, err error) {
	j := newJoiner(env, options)
	defer j.close()
	if err := j.open(); err != nil {
		return nil, 0, err
	}
	rows, lookup := j.rows.in, j.lookup.in
	if rows.Size() > 0 && lookup.Size() > 0 {
		inputSize = rows.Size() + lookup.Size()
	}
	output := j.outputMemory() + int64(len(j.long))
	stages = []job.Stage{
		{Name: "read lookup", Kind: job.Streaming, Detail: j.lookup.name, Memory: lookup.Memory()},
		{Name: "read rows", Kind: job.Streaming, Detail: j.rows.name, Memory: rows.Memory()},
	}
	stages = append(stages, j.matchingStages()...)
	return append(stages, job.Stage{Name: "write", Kind: job.Streaming, Detail: j.describeRule(), Memory: output}), inputSize, nil
}

func (j *joiner) matchingStages() []job.Stage {
	free := j.env.Memory.Left()
	room, size, condition := int64(j.indexMemory(free)), j.lookup.in.TextSize(), j.describeCondition()
	switch {
	case j.options.Sorted:
		return []job.Stage{{Name: "merge", Kind: job.SemiBlocking, Memory: room, Detail: condition + "; holds the lookup rows of a few keys, and checks both orders"}}
	case j.expectedIndexSize() <= room && (size > 0 || j.env.RunLimit == 0):
		detail := "the lookup; it is expected to fit"
		if size == 0 {
			detail = "the lookup, whose size is unknown; if it does not fit, both inputs go to temporary space"
		}
		return []job.Stage{
			{Name: "index", Kind: job.FullBlocking, Memory: room, Detail: detail, Temp: min(size, 1) - 1},
			{Name: "match", Kind: job.Streaming, Memory: j.workerMemory(), Detail: condition},
		}
	}
	parts, later := j.partsFor(j.expectedIndexSize()*min(size, 1), free+j.idleOutputs()), free+j.rows.in.Memory()+j.idleOutputs()
	temp := int64(-1)
	if rows := j.rows.in.TextSize(); rows > 0 && size > 0 {
		temp = rows + rows/4 + size
	}
	stages := []job.Stage{
		{Name: "partition", Kind: job.FullBlocking, Memory: free, Detail: fmt.Sprintf(
			"the lookup is not expected to fit an index of %s: about %d runs, by key, and the rows go to temporary space",
			mem.FormatSize(room), parts), Temp: temp},
		{Name: "match", Kind: job.FullBlocking, Memory: later, Detail: condition + "; through an index of each run"},
	}
	if j.expectedIndexSize()/int64(parts) > int64(j.indexMemory(later)) {
		config := j.env.SortConfig(later * 9 / 16)
		config.InputSize = j.lookup.in.TextSize() + j.rows.in.TextSize()/4
		plan := mergesort.NewPlan(config)
		stages[1].Detail, stages[1].Sort = condition+"; by sorting, since one run is not expected to fit an index", &plan
	}
	return stages
}

// expectedIndexSize guesses from the lookup's size, for columns of a usual width.
func (j *joiner) expectedIndexSize() int64 {
	const bytesPerColumn, bytesPerRow, bytesPerRange = 9, 40, 16
	columns, kept := max(len(j.lookup.schema.Columns), 1), len(j.lookup.keys)+len(j.lookup.bounds)
	if j.shape != nil {
		kept += len(j.shape.cells)
	}
	rows := j.lookup.in.TextSize()/int64(columns*bytesPerColumn) + 1
	return rows * int64(kept*bytesPerColumn+bytesPerRow+min(len(j.lookup.bounds), 1)*bytesPerRange)
}

func (j *joiner) describeCondition() string {
	var parts []string
	for i, spec := range j.rowKeys {
		parts = append(parts, spec.String()+" = "+key.Escape(j.lookupKeys[i].Column))
	}
	switch {
	case j.ranges == asOf:
		parts = append(parts, fmt.Sprintf("the greatest %s <= %s", j.bounds[0], j.point))
	case j.ranges == between && j.options.HalfOpen:
		parts = append(parts, fmt.Sprintf("%s <= %s < %s", j.bounds[0], j.point, j.bounds[1]))
	case j.ranges == between:
		parts = append(parts, fmt.Sprintf("%s <= %s <= %s", j.bounds[0], j.point, j.bounds[1]))
	}
	return strings.Join(parts, " and ")
}

func (j *joiner) describeRule() string {
	picks := [...]string{pickAll: ", every match", pickFirst: ", the first match", pickOnly: ", at most one match", pickAny: ""}
	return j.options.Mode.String() + " join" + picks[j.pick]
}
