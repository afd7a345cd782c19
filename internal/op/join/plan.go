package join

import (
	"math"
	"slices"

	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/op/join/grace"
	"github.com/xsort/xsort/internal/op/join/index"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/spool"
)

// The stages, besides pipeline.Write.
const (
	readLookupStage = "read lookup"
	readRowsStage   = "read rows"
	encodeStage     = "encode lookup"
	matchStage      = "match"
	leftoverStage   = "keep leftovers"
	unmatchedStage  = "write unmatched"
)

// The phases. A hash join has the first two or, if the lookup does not fit, the first and the last three.
// Under --sorted both inputs are read in joinPhase, and the last two follow only if the lookup rows of a key do not fit.
const (
	lookupPhase    = "lookup"
	joinPhase      = "join"
	partitionPhase = "partition"
	matchPhase     = "match"
	writePhase     = "write"
)

// The heap for each column, rounded up. A test holds it against tables of 1,500 columns.
const (
	shapeColumnMemory     = 192 // of either input: its name and type in the output's schemas
	projectorColumnMemory = 320 // of a projector's input: its rule, its opening, and its field in the row in hand
	fieldColumnMemory     = 48  // of a row that is only split: a slice, as append leaves them
)

const (
	// A loader's buffer holds the records of a whole chunk if it can, so that it needs the turn only at the end.
	leastPending, mostPending = 128 << 10, 1 << 20
	// boundsMemory is the heap for the keys of a batch's points or bounds.
	boundsMemory = 2 * row.BatchBytes
	// keyRoomMemory is a slice for each key of a batch.
	keyRoomMemory = 24 * row.BatchRows
	// proberMemory is the arrays of a prober, of a reader's keys and points, and of a JSON renamer.
	proberMemory = 48 << 10

	// The pool is what the match stage has for an index, for windows or for the blocks of spools.
	// The least holds the windows of one worker, and each further worker brings small blocks for 200 partitions.
	leastPool, poolPerWorker = 4 * leastWindow, 1 << 20
	// A window's index is large enough that handing it over costs little, and stays in a core's cache.
	leastWindow, mostWindow = 128 << 10, 1 << 20
	// pageSlack is the rest of a page for each allocation that is held at once.
	pageSlack = 6 * mem.PageSize
)

// phases declares the memory of a join.
func (op *operator) phases() []mem.Phase {
	rows, lookup := op.rows.in, op.lookup.in
	writing := []mem.Need{op.outputs.main.Need()}
	if op.outputs.unmatched != nil {
		writing = append(writing, op.outputs.unmatched.Need())
	}
	var leftovers []mem.Need
	if op.Full {
		leftovers = append(leftovers, op.leftoverNeed())
	}
	phase := func(name string, needs []mem.Need, others ...[]mem.Need) mem.Phase {
		return mem.Phase{Name: name, Needs: slices.Concat(needs, []mem.Need{op.matchNeed(name)}, slices.Concat(others...))}
	}
	write := phase(writePhase, nil, leftovers, writing)
	if op.sorted {
		idle := slices.Clone(writing)
		for i := range idle {
			idle[i].Idle = true
		}
		return []mem.Phase{
			phase(joinPhase, []mem.Need{lookup.Need(), op.encodeNeed(), rows.Need()}, leftovers, writing),
			phase(matchPhase, nil, leftovers, idle),
			write,
		}
	}
	return []mem.Phase{
		phase(lookupPhase, []mem.Need{lookup.Need(), op.encodeNeed(), rows.IdleNeed()}),
		phase(joinPhase, []mem.Need{rows.Need()}, writing),
		phase(partitionPhase, []mem.Need{rows.Need()}),
		phase(matchPhase, nil, leftovers),
		write,
	}
}

// takesLittle reports whether the join leaves memory that it could have. A command that takes most of
// a small cap must first trim its code, which takes longer than a tiny join.
func (op *operator) takesLittle() bool {
	isPlain := op.lookup.in.TextSize() == op.lookup.in.Size() // the size of any other lookup's rows is a guess
	return op.job.Tiny() && isPlain && op.job.Env.Cap < mem.RoomyCap
}

// encodeNeed declares the loaders.
func (op *operator) encodeNeed() mem.Need {
	each := leastPending + mem.PageSize + keyRoomMemory + encoderMemory(op.lookup)
	need := mem.Need{Stage: encodeStage, Least: each + pageSlack, PerWorker: each, LongRows: op.recordRows()}
	if !op.takesLittle() {
		need.More, need.Share = int64(op.job.Env.Workers)*(mostPending-leastPending), mem.BufferShare
	}
	need.LongRows += op.boundRows() + float64(key.LongCopies(op.lookup.bounds))
	if s := op.outputs.shape; s != nil {
		need = need.Plus(projectorNeed(op.lookup, !s.verbatim))
	}
	return need
}

// boundRows returns the most that the keys of a range take, in terms of the row limit, which is for the row with them.
func (op *operator) boundRows() float64 {
	switch {
	case op.Ranges == index.NoRanges:
		return 0
	case !op.rows.bounds[0].Typed() || op.rows.bounds[0].Type.Parses():
		return 2.0 / 3 // the key of a long number is no longer than its text, and one column may be both ends
	}
	return 1
}

// recordRows returns the buffer for a long record in terms of the row limit. A text that is rewritten may double before it is refused.
func (op *operator) recordRows() float64 {
	if s := op.outputs.shape; s != nil && !s.verbatim {
		return 2
	}
	return 1
}

func projectorNeed(from *side, needsScratch bool) mem.Need {
	each := projectorColumnMemory * int64(len(from.schema.Columns))
	if !needsScratch {
		return mem.Need{Least: each, PerWorker: each}
	}
	each += 2 * row.BatchBytes
	return mem.Need{Least: each, PerWorker: 2 * each, LongRows: 1} // a second worker brings the one for long rows
}

// encoderMemory returns the heap of a side's boundEncoder.
func encoderMemory(s *side) int64 {
	if len(s.bounds) == 0 {
		return 0
	}
	if collates(s.bounds) {
		return boundsMemory + key.CollationMemory(1, row.BatchBytes) - collationTables()
	}
	return boundsMemory
}

func collates(specs []key.Spec) bool {
	return slices.ContainsFunc(specs, func(s key.Spec) bool { return s.Locale != "" })
}

// collationTables returns the memory that all collators share. It stays resident after the last has gone.
func collationTables() int64 { return key.CollationMemory(0, row.BatchBytes) }

func (op *operator) leftoverNeed() mem.Need {
	need := mem.Need{Stage: leftoverStage, Least: spool.CodecMemory(op.job.Env) + 2*spool.MaxBlock + mem.PageSize}
	if op.sorted { // which should need no file
		need.More, need.Share = mem.Unbounded, mem.DataShare/3
	}
	return need
}

// shapeMemory returns the heap that describes a joined row.
func (op *operator) shapeMemory() int64 {
	if !op.options.Mode.joins() {
		return 0
	}
	return shapeColumnMemory * int64(len(op.rows.schema.Columns)+len(op.lookup.schema.Columns))
}

// checkWidth refuses tables so wide that making the shape would break the cap, before there is a plan to refuse them.
func (op *operator) checkWidth() error {
	size := op.shapeMemory()
	if size > 0 {
		size += projectorNeed(op.lookup, false).Least
	}
	release, err := op.job.Scope(matchStage).Charge("the columns of the join", size)
	if err == nil {
		release()
	}
	return err
}

// fixedNeed declares what the match stage holds in a phase besides its pool.
func (op *operator) fixedNeed(phase string) mem.Need {
	each := spool.CodecMemory(op.job.Env) + spool.MaxBlock // the block is for the spooled rows
	if phase != lookupPhase && phase != matchPhase {
		each += proberMemory + encoderMemory(op.rows)
	}
	if !op.sorted && (phase == partitionPhase || phase == writePhase) {
		each += spool.MaxBlock // for rows in their file
	}
	if phase == writePhase {
		each += 2 * spool.MaxBlock // for a row and a text that outgrow their blocks
	}
	need := mem.Need{Stage: matchStage, Least: op.shapeMemory() + each + pageSlack, PerWorker: each}
	inputsClosed := phase == matchPhase || phase == writePhase
	if collates(op.rows.bounds) || collates(op.rows.keys) && inputsClosed {
		need.Least += collationTables()
	}
	if phase == joinPhase || phase == partitionPhase {
		need.LongRows += float64(key.LongCopies(op.rows.bounds))
	}
	if phase == writePhase {
		need.LongRows += 2 // a spooled row, and the text of its match
	}
	if s := op.outputs.shape; s != nil && (op.sorted || phase == joinPhase || phase == writePhase) {
		need = need.Plus(renderNeed(s))
	}
	return need
}

func renderNeed(s *shape) mem.Need {
	fields := fieldColumnMemory * int64(len(s.left.Columns))
	need := mem.Need{Least: fields, PerWorker: fields}
	if s.converts {
		need = need.Plus(projectorNeed(s.rows, true))
	}
	if s.json != nil {
		need.LongRows += renamerRows
	}
	return need
}

func (op *operator) matchNeed(phase string) mem.Need {
	pool := mem.Need{Least: leastPool, PerWorker: poolPerWorker}
	if phase == matchPhase {
		pool = grace.MatchNeed(op.job.Env, op.boundRows())
	}
	pool.More, pool.Share = mem.Unbounded, mem.DataShare
	if op.takesLittle() {
		const margin = 8 // for a lookup that is denser than expected
		pool.More = margin * op.expectedIndexSize()
	}
	return op.fixedNeed(phase).Plus(pool)
}

// pool returns what the match stage has for data in a phase.
func (op *operator) pool(phase string) int64 {
	grant := op.job.Grant(phase, matchStage)
	return grant.Memory - op.fixedNeed(phase).On(grant.Workers, grant.MaxRow)
}

// tableMemory returns the size of a hash join's index, which lasts through two phases.
func (op *operator) tableMemory() int64 { return min(op.pool(lookupPhase), op.pool(joinPhase)) }

// gracePlan returns the plan for a grace join that inherits so much memory from an index.
// Its workers own their spools from the first phase to the last, so they are those of the phase that has the fewest.
func (op *operator) gracePlan(inherited int64) grace.Plan {
	phases := []string{joinPhase, matchPhase, writePhase}
	plan := grace.Plan{Workers: math.MaxInt, Index: inherited, Buffers: min(inherited, op.pool(writePhase)), Probing: op.pool(matchPhase)}
	plan.BoundRows = op.boundRows()
	if !op.sorted {
		phases = []string{lookupPhase, partitionPhase, matchPhase, writePhase}
		plan.Buffers = min(plan.Buffers, op.pool(partitionPhase))
	}
	for _, phase := range phases {
		plan.Workers = min(plan.Workers, op.job.Grant(phase, matchStage).Workers)
	}
	return plan
}

func (op *operator) newGraceJoin(phase string, inherited int64) *grace.Join {
	g := grace.New(op.job.Env.ForStage(op.job.Grant(phase, matchStage)), op.Rule, op.gracePlan(inherited))
	op.job.OnClose(g.Close)
	return g
}
