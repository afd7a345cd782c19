package join

import (
	"fmt"
	"strings"

	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/op/join/index"
	"github.com/xsort/xsort/internal/op/join/record"
	"github.com/xsort/xsort/internal/pipeline"
)

// Describe has seen only the heads of the inputs, so whether the lookup will fit is an estimate from its size.
func (op *operator) Describe(*pipeline.Job) []job.Stage {
	picks := [...]string{index.PickAll: ", every match", index.PickFirst: ", the first match", index.PickOnly: ", at most one match", index.PickAny: ""}
	stages := []job.Stage{
		{Name: readLookupStage, Kind: job.Streaming, Detail: op.lookup.name},
		{Name: encodeStage, Kind: job.Streaming, Detail: "keep its keys, bounds and taken columns"},
		{Name: readRowsStage, Kind: job.Streaming, Detail: op.rows.name},
		{Name: leftoverStage, Kind: job.FullBlocking, Detail: "the lookup rows that no row took"},
		{Name: pipeline.Write, Kind: job.Streaming, Detail: op.options.Mode.String() + " join" + picks[op.Pick]},
		{Name: unmatchedStage, Kind: job.Streaming, Detail: "the rows that have no match"},
	}
	match := func(phase string, kind job.Blocking, detail string) job.Stage {
		return job.Stage{Name: matchStage, Phase: phase, Kind: kind, Detail: detail}
	}
	condition := op.describeCondition()
	probe := match(matchPhase, job.FullBlocking, condition+"; through an index of each partition")
	replay := match(writePhase, job.Streaming, "give the rows their matches, in their first order")
	if op.sorted {
		merge := match(joinPhase, job.SemiBlocking, condition+"; holds the lookup rows of a few keys, and checks both orders")
		return append(stages, merge)
	}

	room, size := int64(index.Fit(op.tableMemory(), op.job.Env.RunLimit)), op.lookup.in.TextSize()
	if op.expectedIndexSize() <= room && (size > 0 || op.job.Env.RunLimit == 0) {
		index := match(lookupPhase, job.FullBlocking, "index the lookup; it is expected to fit")
		if size == 0 {
			index.Detail, index.Temp = "index the lookup, whose size is unknown; if it does not fit, both inputs go to temporary space", -1
		}
		return append(stages, index, match(joinPhase, job.Streaming, condition))
	}

	plan := op.gracePlan(op.tableMemory())
	partitions := plan.Partitions(op.job.Env.ForStage(op.job.Grant(lookupPhase, matchStage)), op.Rule, op.expectedIndexSize()*min(size, 1))
	cut := match(lookupPhase, job.FullBlocking, fmt.Sprintf("the lookup is not expected to fit an index of %s: about %s, by key",
		mem.FormatSize(room), job.Plural(int64(partitions), "partition")))
	cut.Temp = -1
	rows := op.rows.in.TextSize()
	probeBytes := rows / 4 // keys and points are a few of a row's columns
	copied, copying := rows, "copy the rows to temporary space, and their keys to the partitions"
	if op.rereadsRows() {
		copied, copying = 0, "copy the keys of the rows to the partitions; the rows will be read again"
	}
	if rows > 0 && size > 0 {
		cut.Temp = copied + probeBytes + size
	}
	if op.expectedIndexSize()/int64(partitions) > int64(index.Fit(plan.Probing, op.job.Env.RunLimit)) {
		config := op.job.Env.SortConfig(plan.Probing / 2) // about the key sort's share
		config.Workers, config.InputSize = plan.Workers, size+probeBytes
		probe.Detail = condition + "; by sorting, since a partition is not expected to fit an index"
		probe.Sort = new(mergesort.NewPlan(config))
	}
	spool := match(partitionPhase, job.FullBlocking, copying)
	return append(stages, cut, spool, probe, replay)
}

// expectedIndexSize guesses from the lookup's size, for columns of a usual width.
func (op *operator) expectedIndexSize() int64 {
	const bytesPerColumn = 9
	columns, kept := max(len(op.lookup.schema.Columns), 1), len(op.lookup.keys)+len(op.lookup.bounds)
	if s := op.outputs.shape; s != nil {
		kept += len(s.taking.Names)
	}
	rows := op.lookup.in.TextSize()/int64(columns*bytesPerColumn) + 1
	keys := rows
	if op.Ranges != index.NoRanges { // a key has many
		keys = 1
	}
	return op.IndexSize(rows*int64(2*record.HeadSize+kept*bytesPerColumn), rows, keys)
}

func (op *operator) describeCondition() string {
	var parts []string
	for i, spec := range op.rowKeys {
		parts = append(parts, spec.String()+" = "+key.Escape(op.lookupKeys[i].Column))
	}
	switch {
	case op.lines:
		return "equal lines"
	case op.Ranges == index.AsOf:
		parts = append(parts, fmt.Sprintf("the greatest %s <= %s", op.bounds[0], op.point))
	case op.Ranges == index.Between && op.HalfOpen:
		parts = append(parts, fmt.Sprintf("%s <= %s < %s", op.bounds[0], op.point, op.bounds[1]))
	case op.Ranges == index.Between:
		parts = append(parts, fmt.Sprintf("%s <= %s <= %s", op.bounds[0], op.point, op.bounds[1]))
	}
	return strings.Join(parts, " and ")
}
