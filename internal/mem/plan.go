package mem

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

// PageSize is the largest usual page size. A need allows for it on each allocation, which is charged in whole pages.
// Where pages are larger still, the rest of an allocation's last page comes out of the margin that [Budget] leaves.
const PageSize = 16 << 10

// Unbounded is the Need.More of a stage that has a use for any amount.
const Unbounded = math.MaxInt64 >> 8 // leaves room to multiply by a share

// The usual values of Need.Share.
const (
	BufferShare = 1  // larger buffers help a little
	DataShare   = 20 // more data in memory saves spilling
)

const (
	// A row may take a sixteenth of the cap, so that a dozen stages can each hold one.
	rowShare = 16
	// longestRow is the most that a raw file can store.
	longestRow = 1 << 30
	// leastMaxRow is as far as a plan lowers the row limit before it refuses a job: twice a batch of ordinary rows.
	leastMaxRow = 128 << 10
	// Further workers may take three quarters of what one worker would leave. The rest stays for data.
	workerQuarters = 3
	// Go takes up to 32 KiB for each processor as it starts, busy or not. With one for each 4 MiB of the cap,
	// that is the 128th which Budget sets aside.
	capPerWorker = 4 << 20
)

// MaxRow returns the most that a row may take with its key under a cap, unless a plan has to lower it.
func MaxRow(limit int64) int { return int(min(limit/rowShare, longestRow)) }

// MostWorkers returns a number of workers that no plan for the cap and the cores exceeds.
func MostWorkers(limit int64, cores int) int {
	return int(max(1, min(int64(cores), limit/capPerWorker)))
}

// A Need is what one stage declares for one phase. It must cover all that the stage holds, heap included, and
// must not depend on the number of workers. Least and LongRows must be enough for any input: only speed may
// depend on the rest.
type Need struct {
	Stage string
	// Least is what the stage takes on one worker, apart from LongRows.
	Least int64
	// PerWorker is what each further worker adds.
	PerWorker int64
	// LongRows is how many times the stage holds a row at the row limit. A plan lowers that limit only until one
	// worker fits, so under a small cap each of these rows competes with a second worker.
	LongRows float64
	// SpareRows is how many more such rows it could use. Unlike More, what it gets of them does not depend on the
	// cores, so a limit of the stage's own may follow from it.
	SpareRows float64
	// More is the most that the stage could use beyond all that. Share is its weight against the others that want more.
	More  int64
	Share int
	// MaxWorkers, if not 0, is the most workers that the phase has a use for.
	MaxWorkers int
	// Cause, if set, says what makes the need large, for a job that is refused.
	Cause string
	// Idle says that the stage only keeps what it has, and is not started in this phase.
	Idle bool
}

// Plus returns the need of a stage that also does what other declares.
func (n Need) Plus(other Need) Need {
	n.Least += other.Least
	n.PerWorker += other.PerWorker
	n.LongRows += other.LongRows
	n.SpareRows += other.SpareRows
	n.More = min(n.More+other.More, Unbounded)
	n.Share = max(n.Share, other.Share)
	n.MaxWorkers = lowerLimit(n.MaxWorkers, other.MaxWorkers)
	return n
}

// lowerLimit returns the lower of two limits, where 0 is none.
func lowerLimit(a, b int) int {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// On returns the least that the stage takes on so many workers, with that row limit.
func (n Need) On(workers, maxRow int) int64 {
	return n.Least + int64(workers-1)*n.PerWorker + int64(math.Ceil(n.LongRows*float64(maxRow)))
}

// A Phase is the stages that hold memory at the same time. A stage that is in the next phase too is taken to
// keep its data, and so gets no surplus that it would have to give back there.
type Phase struct {
	Name  string
	Needs []Need
}

// A Grant is what one stage may use in one phase.
type Grant struct {
	Stage   string
	Workers int
	MaxRow  int
	// Memory is all of it, and Surplus the part that goes towards Need.More.
	Memory, Surplus int64
	// RowMemory is the part that goes towards Need.LongRows and Need.SpareRows.
	RowMemory int64
	// Scope is where to take it. A plan leaves it nil, and whoever runs the plan sets it.
	Scope *Scope
}

// A Plan says how a job spends its cap.
type Plan struct {
	// MaxRow is the row limit. It does not depend on the cores.
	MaxRow int
	Phases []PlannedPhase
}

// A PlannedPhase has a grant for each need of its Phase, in the same order.
type PlannedPhase struct {
	Name    string
	Workers int
	Grants  []Grant
}

// Grant returns the grant of a stage, if it is in the phase.
func (p PlannedPhase) Grant(stage string) (grant Grant, found bool) {
	i := slices.IndexFunc(p.Grants, func(g Grant) bool { return g.Stage == stage })
	if i < 0 {
		return grant, false
	}
	return p.Grants[i], true
}

// Workers returns the most workers of any phase.
func (p Plan) Workers() (most int) {
	for _, phase := range p.Phases {
		most = max(most, phase.Workers)
	}
	return most
}

// FewestWorkers returns the fewest workers of any phase.
func (p Plan) FewestWorkers() int {
	fewest := p.Workers()
	for _, phase := range p.Phases {
		fewest = min(fewest, phase.Workers)
	}
	return max(fewest, 1)
}

// NewPlan divides a cap among the stages of each phase. It depends on nothing but its arguments.
//
// Whether a job fits, and its row limit, are settled for one worker. So a job is never refused for having
// more cores, nor for a larger cap. Further workers come out of what is left, and the stages share the rest.
func NewPlan(limit int64, cores int, phases []Phase) (Plan, error) {
	limit = min(limit, Unbounded)
	plan := Plan{MaxRow: MaxRow(limit), Phases: make([]PlannedPhase, len(phases))}
	for _, phase := range phases {
		total := phase.total()
		if total.On(1, leastMaxRow) > Budget(limit, 1) {
			return Plan{}, refusal(limit, phases)
		}
		if total.LongRows > 0 {
			forRows := Budget(limit, 1) - total.Least - int64(len(phase.Needs)) // each need rounds up
			plan.MaxRow = int(min(float64(plan.MaxRow), float64(forRows)/total.LongRows))
		}
	}
	var next PlannedPhase
	for i, phase := range slices.Backward(phases) {
		next = phase.plan(limit, cores, plan.MaxRow, next)
		plan.Phases[i] = next
	}
	return plan, nil
}

func (p Phase) total() (total Need) {
	for _, need := range p.Needs {
		total = total.Plus(need)
	}
	return total
}

func (p Phase) plan(limit int64, cores, maxRow int, next PlannedPhase) PlannedPhase {
	total := p.total()
	spare := Budget(limit, 1) - total.On(1, maxRow)
	spareRows := p.spareRows(limit, spare, maxRow)
	for _, memory := range spareRows {
		spare -= memory
	}
	further := spare / 4 * workerQuarters / (total.PerWorker + furtherThread(limit))
	workers := int(min(1+further, int64(MostWorkers(limit, cores))))
	workers = lowerLimit(workers, total.MaxWorkers)

	planned := PlannedPhase{Name: p.Name, Workers: workers}
	surplus := Budget(limit, workers)
	wants := slices.Clone(p.Needs)
	for i, need := range p.Needs {
		least := need.On(workers, maxRow) + spareRows[i]
		surplus -= least
		rowMemory := int64(need.LongRows*float64(maxRow)) + spareRows[i]
		planned.Grants = append(planned.Grants, Grant{Stage: need.Stage, Workers: workers, MaxRow: maxRow, Memory: least, RowMemory: rowMemory})
		if later, stays := next.Grant(need.Stage); stays {
			wants[i].More = min(need.More, max(later.Memory-least, 0))
		}
	}
	for i, more := range divide(max(surplus, 0), wants) {
		planned.Grants[i].Memory += more
		planned.Grants[i].Surplus = more
	}
	return planned
}

// spareRows returns what each need gets for its SpareRows, given what one worker leaves. A second worker comes
// first, whether or not there is a core for it, and they take at most half of the rest.
func (p Phase) spareRows(limit, spare int64, maxRow int) []int64 {
	second := (p.total().PerWorker+furtherThread(limit))/workerQuarters*4 + PageSize // rounded up
	wants := make([]Need, len(p.Needs))
	for i, need := range p.Needs {
		wants[i].More = int64(need.SpareRows * float64(maxRow))
	}
	return divide(max(spare-second, 0)/2, wants)
}

// divide shares out a surplus by weight. What one need has no use for goes to the others.
func divide(surplus int64, needs []Need) []int64 {
	weight := func(i int) int64 { return int64(max(needs[i].Share, 1)) }
	order, weights := make([]int, len(needs)), int64(0)
	for i := range needs {
		order[i] = i
		weights += weight(i)
	}
	// Those that are soonest content come first, so that their leftovers reach the rest.
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(needs[a].More/weight(a), needs[b].More/weight(b)) })
	shares := make([]int64, len(needs))
	for _, i := range order {
		shares[i] = min(needs[i].More, surplus*weight(i)/weights)
		surplus -= shares[i]
		weights -= weight(i)
	}
	return shares
}

// A CapError says that a job does not fit its cap even on one worker. It is an ErrBudget.
type CapError struct {
	Cap int64
	// Enough is a cap that would hold the needs as they were declared.
	Enough int64
	// Phase is the one that needs the most.
	Phase Phase
}

func refusal(limit int64, phases []Phase) *CapError {
	least := func(p Phase) int64 { return p.total().On(1, leastMaxRow) }
	e := &CapError{Cap: limit, Enough: limit, Phase: slices.MaxFunc(phases, func(a, b Phase) int { return cmp.Compare(least(a), least(b)) })}
	// Some buffers grow with the cap, so the advice has a quarter to spare.
	const step = 4 << 20
	for Budget(e.Enough, 1) < least(e.Phase)/4*5 {
		e.Enough = (e.Enough + e.Enough/8 + step) / step * step
	}
	return e
}

func (e *CapError) Error() string {
	var parts []string
	for _, need := range e.Phase.Needs {
		part := need.Stage + " " + FormatSize(need.On(1, leastMaxRow))
		if need.Cause != "" {
			part += " (" + need.Cause + ")"
		}
		parts = append(parts, part)
	}
	return fmt.Sprintf("the memory cap of %s leaves %s for data, and the job needs more: %s",
		FormatSize(e.Cap), FormatSize(Budget(e.Cap, 1)), strings.Join(parts, ", "))
}

func (e *CapError) Unwrap() error { return ErrBudget }
