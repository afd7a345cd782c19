package mem

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"testing"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

func TestPlan(t *testing.T) {
	data := func(stage string, least, perWorker int64) Need {
		return Need{Stage: stage, Least: least, PerWorker: perWorker, More: Unbounded, Share: DataShare}
	}
	type result struct {
		maxRow  int
		workers []int
		memory  [][]int64
	}
	for name, test := range map[string]struct {
		limit  int64
		cores  int
		phases []Phase
		want   result
	}{
		"a stage that wants nothing more gets its least": {
			16 * mib, 2, []Phase{{Needs: []Need{{Least: mib, PerWorker: 100 * kib, LongRows: 2}}}},
			result{mib, []int{2}, [][]int64{{3*mib + 100*kib}}},
		},
		"data takes what buffers have no use for": {
			16 * mib, 1, []Phase{{Needs: []Need{{Stage: "write", More: 64 * kib}, data("sort", mib, 0)}}},
			result{mib, []int{1}, [][]int64{{64 * kib, Budget(16*mib, 1) - 64*kib}}},
		},
		"equal shares are equal": {
			16 * mib, 1, []Phase{{Needs: []Need{data("a", 0, 0), data("b", 0, 0)}}},
			result{mib, []int{1}, [][]int64{{Budget(16*mib, 1) / 2, Budget(16*mib, 1) / 2}}},
		},
		"threads are dropped before a job is refused": {
			16 * mib, 64, []Phase{{Needs: []Need{{Least: 8 * mib, PerWorker: mib}}}},
			result{mib, []int{1}, [][]int64{{8 * mib}}},
		},
		"each phase has its own workers": {
			16 * mib, 4, []Phase{{Needs: []Need{{Stage: "a", PerWorker: 4 * mib}}}, {Needs: []Need{{Stage: "b"}}}, {Needs: []Need{{Stage: "c", MaxWorkers: 3}}}},
			result{mib, []int{2, 4, 3}, [][]int64{{4 * mib}, {0}, {0}}},
		},
		"rows get shorter before a job is refused": {
			16 * mib, 8, []Phase{{Needs: []Need{{Least: Budget(16*mib, 1) - 2*mib - 1, LongRows: 4}}}},
			result{512 * kib, []int{1}, [][]int64{{Budget(16*mib, 1) - 1}}},
		},
		"spare rows come before all workers but the second": {
			16 * mib, 64, []Phase{{Needs: []Need{{Least: 3 * mib, PerWorker: mib, SpareRows: 2}}}},
			result{mib, []int{3}, [][]int64{{7 * mib}}},
		},
		"a stage gets no more than it can keep in the next phase": {
			16 * mib, 1, []Phase{{Needs: []Need{data("sort", mib, 0)}}, {Needs: []Need{data("sort", mib, 0), {Stage: "write", Least: 6*mib + 768*kib}}}},
			result{mib, []int{1, 1}, [][]int64{{2 * mib}, {2 * mib, 6*mib + 768*kib}}},
		},
	} {
		plan, err := NewPlan(test.limit, test.cores, test.phases)
		got := result{maxRow: plan.MaxRow}
		for _, phase := range plan.Phases {
			var memory []int64
			for _, grant := range phase.Grants {
				memory = append(memory, grant.Memory)
			}
			got.workers, got.memory = append(got.workers, phase.Workers), append(got.memory, memory)
		}
		if err != nil || !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, test.want)
		}
	}
}

func randomPhases(r *rand.Rand) []Phase {
	size := func() int64 { return r.Int64N(1 << (10 + r.IntN(15))) }
	phases := make([]Phase, 1+r.IntN(3))
	for i := range phases {
		for _, stage := range []string{"read", "lookup", "sort", "write"} {
			if r.IntN(3) > 0 {
				phases[i].Needs = append(phases[i].Needs, Need{
					Stage: stage, Least: size(), PerWorker: size(), LongRows: float64(r.IntN(16)) / 4, SpareRows: float64(r.IntN(3)),
					More: []int64{0, size(), Unbounded}[r.IntN(3)], Share: r.IntN(DataShare), MaxWorkers: r.IntN(2) * r.IntN(9),
				})
			}
		}
	}
	return phases
}

func TestPlansKeepTheCapAndCoresRefuseNothing(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	refused := 0
	for range 20_000 {
		phases, limit, cores := randomPhases(r), MinCap+r.Int64N(1<<(20+r.IntN(12))), 1+r.IntN(256)
		alone, err := NewPlan(limit, 1, phases)
		if capError, ok := errors.AsType[*CapError](err); ok {
			refused++
			if _, err := NewPlan(capError.Enough, cores, phases); err != nil {
				t.Fatalf("%+v: the advice after a cap of %d fails: %v", phases, limit, err)
			}
			continue
		}
		larger, largerErr := NewPlan(limit+r.Int64N(limit), cores, phases)
		plan, err := NewPlan(limit, cores, phases)
		if err != nil || largerErr != nil || plan.MaxRow != alone.MaxRow || larger.MaxRow < plan.MaxRow {
			t.Fatalf("%+v, cap %d, %d cores: rows of %d, %d and %d; %v, %v", phases, limit, cores, alone.MaxRow, plan.MaxRow, larger.MaxRow, err, largerErr)
		}
		for i, phase := range plan.Phases {
			total := int64(0)
			for k, grant := range phase.Grants {
				need := phases[i].Needs[k]
				total += grant.Memory
				spareRows := grant.RowMemory - int64(need.LongRows*float64(plan.MaxRow))
				if grant.RowMemory != alone.Phases[i].Grants[k].RowMemory || spareRows < 0 ||
					grant.Memory != need.On(phase.Workers, plan.MaxRow)+spareRows+grant.Surplus || grant.Surplus < 0 || grant.Surplus > need.More {
					t.Fatalf("%+v is granted %+v", need, grant)
				}
			}
			if total > Budget(limit, phase.Workers) || phase.Workers < 1 || phase.Workers > cores {
				t.Fatalf("%+v, cap %d, %d cores: %d bytes on %d workers", phases[i], limit, cores, total, phase.Workers)
			}
		}
	}
	if refused == 0 {
		t.Error("no job was too large, so refusals went untested")
	}
}

func TestChildrenAreChargedToTheirParent(t *testing.T) {
	root := NewRoot(4 * mib)
	a, b := root.Child("a", 3*mib), root.Child("b", 3*mib)
	inner := a.Child("inner", Unbounded)
	if _, err := inner.Alloc("rows", 2*mib); err != nil {
		t.Fatal(err)
	}
	release, err := inner.Charge("heap", mib)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := a.Charge("past its own budget", 1); !errors.Is(err, ErrBudget) {
		t.Error(err)
	}
	if _, err := b.Charge("past the root's", mib+1); !errors.Is(err, ErrBudget) || b.Left() != mib {
		t.Errorf("%v, with %d left", err, b.Left())
	}
	a.Close()
	release() // Close has ended the charge already
	if root.Used() != 0 || inner.Used() != 0 || len(root.children) != 0 {
		t.Errorf("after Close the root holds %v", root.Uses())
	}
}
