// Package pipeline is the one life cycle of all commands, and the stages that their operators share.
//
// A job is opened, planned, perhaps explained, run, committed and closed:
//
//  1. [Operator.Open] opens the inputs and outputs through the [Job], reads no more than the head of each input,
//     and declares what its stages need in each phase.
//  2. [mem.NewPlan] turns that into workers and grants, or refuses the job.
//  3. [Operator.Run] enters each phase in turn, and moves the rows.
//  4. The job puts the outputs in place, the main one last.
//  5. Closing frees all that was opened through the job, and every stage's scope.
//
// A Job's methods are for the goroutine that runs it.
package pipeline

import (
	"fmt"
	"io"
	"slices"

	"github.com/xsort/xsort/internal/checkpoint"
	"github.com/xsort/xsort/internal/coverage"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/sink"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/tempspace"
)

// An Operator is the work of one command.
type Operator interface {
	// Open checks the options against the inputs, and returns the needs of each phase.
	Open(*Job) ([]mem.Phase, error)
	// Describe words the stages for --explain. It may enter the first phase and read some rows.
	Describe(*Job) []job.Stage
	// Run enters the phases, finishes each input, and leaves the outputs to be committed.
	Run(*Job) error
}

// A RowReader is an Operator that reads rows through package source, and so can have them cut into shards.
type RowReader interface {
	// Input returns what Open reads as its first input, with all that the operator's own options say of it.
	Input() (files []string, options source.Options, err error)
}

// The usual names of stages.
const (
	Read  = "read"
	Write = "write"
)

// A Job is an operator with its files and its plan.
type Job struct {
	Env *job.Env

	operator Operator
	phases   []mem.Phase
	plan     mem.Plan
	current  int // the phase, or -1 before the first

	scopes    map[string]*mem.Scope
	inputs    []*input
	outputs   []*output
	runs      *checkpoint.Runs
	ledger    *coverage.Ledger // may be nil
	inputSize int64
	onCommit  []func()
	onClose   []func()

	splitSorter *mergesort.Sorter
}

type input struct {
	*source.Input
	stage   string
	started bool
}

type output struct {
	*sink.Output
	stage   string
	started bool
}

// Open opens and plans a job. Close it afterwards.
func Open(env *job.Env, operator Operator) (*Job, error) {
	j := &Job{Env: env, operator: operator, current: -1, scopes: map[string]*mem.Scope{}}
	var err error
	if j.phases, err = operator.Open(j); err == nil {
		j.declareSplit()
		j.declareLastingHeap()
		j.plan, err = mem.NewPlan(env.Cap, j.usefulWorkers(), j.phases)
	}
	if err != nil {
		j.Close()
		return nil, err
	}
	return j, nil
}

// Tiny reports whether the inputs are so small that the job is done before further workers would have started.
// A RunLimit asks for the ways of a large job.
func (j *Job) Tiny() bool {
	const tinyInput = 128 << 10 // a usual chunk, which one worker has to itself anyway
	for _, in := range j.inputs {
		if size := in.TextSize(); size == 0 || size > tinyInput {
			return false
		}
	}
	return j.Env.TinyAlone && len(j.inputs) > 0 && j.Env.RunLimit == 0
}

func (j *Job) usefulWorkers() int {
	if j.Tiny() {
		return 1
	}
	return j.Env.Workers
}

// declareLastingHeap adds to each phase what outlives the inputs: the records of what they cover, and their lists of files.
func (j *Job) declareLastingHeap() {
	const negligible = 64 << 10 // within the margin for the heap
	for i := range j.phases {
		phase, memory := &j.phases[i], j.ledger.Memory()
		for _, in := range j.inputs {
			if !slices.ContainsFunc(phase.Needs, func(n mem.Need) bool { return n.Stage == in.stage }) {
				memory += in.ListMemory()
			}
		}
		if memory > negligible {
			phase.Needs = append(slices.Clip(phase.Needs), mem.Need{Stage: "files", Least: memory, Idle: true})
		}
	}
}

// Run opens, runs and closes a job.
func Run(env *job.Env, operator Operator) error {
	j, err := Open(env, operator)
	if err != nil {
		return err
	}
	defer j.Close()
	return j.Run()
}

// Scope returns the memory of a stage. Before the first phase only the cap limits it, and what the stage takes
// then belongs in its Need.Least.
func (j *Job) Scope(stage string) *mem.Scope {
	if j.scopes[stage] == nil {
		j.scopes[stage] = j.Env.Memory.Child(stage, j.Env.Memory.Budget())
	}
	return j.scopes[stage]
}

// unplanned returns the surroundings of a stage that is being opened.
func (j *Job) unplanned(stage string) *job.Env {
	return j.Env.ForStage(mem.Grant{Scope: j.Scope(stage), Workers: j.Env.Workers, MaxRow: j.Env.MaxRow()})
}

// OpenInput opens files as a stage. Enter starts the input in the first phase that has its Need, and closes it after the last.
func (j *Job) OpenInput(stage string, files []string, options source.Options) (*source.Input, error) {
	return j.openInput(j.unplanned(stage), files, options)
}

// OpenStream is OpenInput for bytes that the operator makes itself. They are read as stdin would be.
func (j *Job) OpenStream(stage string, stream io.Reader, options source.Options) (*source.Input, error) {
	env := j.unplanned(stage)
	env.Stdin = stream
	return j.openInput(env, nil, options)
}

func (j *Job) openInput(env *job.Env, files []string, options source.Options) (*source.Input, error) {
	in, err := source.Open(env, files, options)
	if len(j.inputs) == 0 && j.Env.ExpectNoHeader != nil && lacksHeader(in, options) {
		j.Env.ExpectNoHeader()
	}
	if err != nil {
		return nil, err
	}
	if options.Ledger != nil {
		j.ledger = options.Ledger
	}
	j.inputs = append(j.inputs, &input{Input: in, stage: env.Memory.Name()})
	return in, nil
}

// OpenOutput opens a destination as a stage. Enter starts it in the first phase that has its Need.
// The output that is opened first is the job's result, and is committed last.
func (j *Job) OpenOutput(stage string, open func(*job.Env) (*sink.Output, error)) (*sink.Output, error) {
	out, err := open(j.unplanned(stage))
	if err != nil {
		return nil, err
	}
	j.outputs = append(j.outputs, &output{Output: out, stage: stage})
	return out, nil
}

// OpenRuns prepares for --keep-runs and --checkpoint. Call it before OpenInput.
func (j *Job) OpenRuns(identity checkpoint.Job) (_ *checkpoint.Runs, err error) {
	j.runs, err = checkpoint.Open(j.Env, identity)
	return j.runs, err
}

// Kept returns where a sort keeps its runs, or nil.
func (j *Job) Kept() *tempspace.Kept {
	if j.runs == nil {
		return nil
	}
	return j.runs.Kept()
}

// OnCommit has do called once the outputs are in place.
func (j *Job) OnCommit(do func()) { j.onCommit = append(j.onCommit, do) }

// OnClose has do called when the job is closed, before its memory is freed. The last comes first.
func (j *Job) OnClose(do func()) { j.onClose = append(j.onClose, do) }

// Plan returns how the job spends its cap.
func (j *Job) Plan() mem.Plan { return j.plan }

// Grant returns what a stage has in a phase. To ask for one that was not declared is a bug.
func (j *Job) Grant(phase, stage string) mem.Grant {
	grant, found := j.plan.Phases[j.phaseIndex(phase)].Grant(stage)
	if !found {
		panic(fmt.Sprintf("the phase %q has no stage %q", phase, stage))
	}
	grant.Scope = j.Scope(stage)
	return grant
}

func (j *Job) phaseIndex(name string) int {
	i := slices.IndexFunc(j.phases, func(p mem.Phase) bool { return p.Name == name })
	if i < 0 {
		panic(fmt.Sprintf("there is no phase %q", name))
	}
	return i
}

// Enter begins a phase, which has total bytes to get through, or 0 if that is unknown. It closes the inputs and frees
// the scopes that the phase does not list, gives the others their grants, and starts its inputs and outputs.
// Phases may be skipped, but not entered out of order.
func (j *Job) Enter(phase string, total int64) error {
	j.current = j.phaseIndex(phase)
	planned := j.plan.Phases[j.current]
	for _, in := range j.inputs {
		if _, stays := planned.Grant(in.stage); !stays {
			if err := in.KeepRejects(); err != nil {
				return err
			}
			in.Close()
		}
	}
	for stage, scope := range j.scopes {
		grant, stays := planned.Grant(stage)
		if !stays {
			scope.Close()
		}
		scope.SetBudget(grant.Memory)
	}
	for _, grant := range planned.Grants {
		j.Scope(grant.Stage).SetBudget(grant.Memory)
	}
	j.Env.Meter.Begin(phase, total)
	if err := j.startSplit(); err != nil {
		return err
	}
	err := j.startStages()
	j.Env.Meter.Unread.Store(j.unread())
	return err
}

func (j *Job) startStages() error {
	phase := j.phases[j.current]
	works := func(stage string) bool {
		return slices.ContainsFunc(phase.Needs, func(n mem.Need) bool { return n.Stage == stage && !n.Idle })
	}
	for _, in := range j.inputs {
		if !in.started && works(in.stage) {
			in.started = true
			if err := in.Start(j.Grant(phase.Name, in.stage)); err != nil {
				return err
			}
		}
	}
	for _, out := range j.outputs {
		if !out.started && works(out.stage) {
			out.started = true
			if err := out.Start(j.Grant(phase.Name, out.stage)); err != nil {
				return err
			}
		}
	}
	return nil
}

// InputSize returns the bytes of the first input, or 0 if that is unknown.
func (j *Job) InputSize() int64 {
	if len(j.inputs) == 0 {
		return j.inputSize
	}
	return j.inputs[0].Size()
}

// SetInputSize is for an operator that reads its files without OpenInput.
func (j *Job) SetInputSize(size int64) { j.inputSize = size }

// Describe words the stages. The job cannot run afterwards.
func (j *Job) Describe() []job.Stage {
	notes := map[string]string{}
	for _, in := range j.inputs {
		notes[in.stage] = in.Steps().String()
	}
	for _, out := range j.outputs {
		notes[out.stage] = out.Describe()
	}
	stages := j.operator.Describe(j)
	for i, stage := range stages {
		if note := notes[stage.Name]; note != "" {
			stages[i].Detail += "; " + note
		}
	}
	return j.describeSplit(stages)
}

// Run does the work, and puts the outputs in place.
func (j *Job) Run() error {
	if j.runs != nil && j.runs.Committed() {
		return j.runs.Remove()
	}
	j.Env.Meter.Threads.Store(int64(j.plan.Workers()))
	if err := j.operator.Run(j); err != nil {
		return err
	}
	if err := j.checkEmptyPipes(); err != nil {
		return err
	}
	if err := j.writeSplit(); err != nil {
		return err
	}
	if err := j.commit(); err != nil {
		return err
	}
	for _, do := range j.onCommit {
		do()
	}
	return nil
}

func (j *Job) commit() error {
	for _, in := range j.inputs {
		if err := in.KeepRejects(); err != nil {
			return err
		}
		in.Close() // an output may take its place, and Windows replaces no open file
	}
	if len(j.outputs) == 0 {
		return nil
	}
	j.Env.Meter.Begin("commit", 0)
	for _, side := range j.outputs[1:] {
		if err := side.Commit(); err != nil {
			return err
		}
	}
	if j.runs == nil {
		return j.outputs[0].Commit()
	}
	return j.runs.Commit(j.outputs[0])
}

func (j *Job) closeOperator() {
	for _, do := range slices.Backward(j.onClose) {
		do()
	}
	j.onClose = nil
}

// Close frees the job. Unless Run succeeded, every output stays as it was.
func (j *Job) Close() {
	j.closeOperator()
	if j.splitSorter != nil {
		j.splitSorter.Close()
	}
	for _, out := range j.outputs {
		out.Abort()
	}
	for _, in := range j.inputs {
		in.Close()
	}
	j.runs.Close()
	for _, scope := range j.scopes {
		scope.Close()
	}
}
