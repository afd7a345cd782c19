//go:build unix

package e2e

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/vfs/faultfs"
)

const (
	spills   = " -S 2K --batch-size 2" // a handful of runs, merged in several passes
	someOps  = " --by k -a count,sum:v,median:v"
	onRanges = " --on k --between day=from..to"
)

var faultJobs = map[string]string{
	"xsort in memory":   "xsort @rows.csv --lines -o new.txt",
	"xsort spilling":    "xsort --by k @rows.csv -o out.csv -T ." + spills,
	"xsort compressed":  "xsort --by v:num @rows.csv.gz @rows.csv.zst -o out.jsonl.zst",
	"xsort raw":         "xsort --by k @rows.raw -o out.raw --compress zstd -S 4K",
	"xsort onto input":  "xsort --by k own.csv @rows.csv -o own.csv",
	"xsort merge":       "xsort -m --by k @part1.csv @part2.raw @part3.csv -o out.csv.gz --batch-size 2",
	"xsort part":        "xsort -m --by k --part 1/1 @part1.raw @part2.raw",
	"xsort keep-runs":   "xsort --by k @rows.csv --keep-runs runs -o out.csv -S 6K",
	"xsort checkpoint":  "xsort --by k @rows.csv --checkpoint cp -o out.csv -S 6K",
	"xsort reject":      "xsort --by k --limit 50 @bad.csv --reject rejects -o out.csv",
	"xagg in memory":    "xagg @rows.jsonl -o new.csv" + someOps,
	"xagg spilling":     "xagg @rows.csv -o out.csv -S 8K --batch-size 2" + someOps,
	"xagg sorted":       "xagg --sorted @sorted.csv" + someOps,
	"xagg states":       "xagg --partial @states.raw @bad.csv --reject rejects -o out.raw" + someOps,
	"xagg rows":         "xagg --by k --head 2 --keep-order @rows.csv.gz -o out.csv -S 8K",
	"xagg window":       "xagg --by k --order-by v:num -w rank,lag:id,cumsum:v --keep-order @rows.csv.gz -o out.csv -S 8K",
	"xagg one window":   "xagg -w lead:k:100,median:v @bad.csv --reject rejects -o out.jsonl -S 4K",
	"xagg subset":       "xagg -a sum:v @states.raw -o out.csv",
	"xagg checkpoint":   "xagg @rows.csv --checkpoint cp -o out.csv -S 16K" + someOps,
	"xjoin in memory":   "xjoin @bad.csv @prices.csv --reject rejects --unmatched lost.csv -o out.csv" + onRanges,
	"xjoin spilling":    "xjoin --full @rows.raw @prices.csv -o out.csv -S 4K --batch-size 2" + onRanges,
	"xjoin sorted":      "xjoin --sorted --on k @sorted.csv @sorted-prices.csv --unmatched new.csv -o out.csv.gz",
	"xdiff spilling":    "xdiff --on id @rows.raw @later.csv -o out.csv -S 4K --batch-size 2",
	"xdiff sorted":      "xdiff --sorted --on id @bad.csv @rows.jsonl --old-reject rejects --with-old",
	"xdiff apply":       "xdiff --apply --on id @rows.csv.gz @changes.csv -o out.csv -S 8K",
	"xdiff rows":        "xdiff --ignore id @later.csv @rows.csv -o out.raw -S 16K",
	"rawcat stage":      "rawcat @rows.csv.zst @bad.csv --reject rejects -o out.raw",
	"rawcat table":      "rawcat @rows.raw --to table -o out.txt",
	"rawcat shard":      "rawcat @rows.csv --shard 2/3",
	"rawcat raw shard":  "rawcat @rows.raw --shard 1/1",
	"rawcat info":       "rawcat --info @rows.raw -o out.txt",
	"rawcat verify":     "rawcat --verify @part1.raw",
	"rawcat states":     "rawcat @states.raw -o new.csv",
	"rawcat from a mix": "rawcat @rows.raw @rows.csv.gz -o out.tsv",
}

// TestEveryCallMayFail fails the Nth call of each kind.
func TestEveryCallMayFail(t *testing.T) {
	t.Parallel()
	for name, line := range faultJobs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			job := newTrial(t, line+" --parallel 2")
			want, failures := job.expect(), 0
			for _, plan := range faultPlans() {
				eachCall(t, func(n int64) bool {
					plan.N = n
					result := job.tryFault(want, plan)
					if result.status != 0 {
						failures++
					}
					return result.missed
				})
			}
			if failures == 0 && *everyCall {
				t.Error("no fault made it fail")
			}
		})
	}
}

func faultPlans() (plans []faultfs.Plan) {
	for _, op := range faultfs.Ops() {
		plans = append(plans, faultfs.Plan{Op: op}, faultfs.Plan{Op: op, ForGood: true, NoUnnamed: true})
		if op == faultfs.Create || op == faultfs.Rename { // which take other paths without unnamed files
			plans = append(plans, faultfs.Plan{Op: op, ForGood: true}, faultfs.Plan{Op: op, NoUnnamed: true}, faultfs.Plan{Op: op, Windows: true})
		}
	}
	if testing.Short() {
		rand.Shuffle(len(plans), func(i, j int) { plans[i], plans[j] = plans[j], plans[i] })
		plans = plans[:3]
	}
	return plans
}

// clearError is one line that names a place and the system's cause, after any notices.
var clearError = regexp.MustCompile(`(?m)^(xsort|xagg|xjoin|xdiff|rawcat): \S+: .*(input/output error|no space left on device).*\n\z`)

func (t trial) tryFault(want expectation, plan faultfs.Plan) outcome {
	t.Helper()
	t.reset()
	result := t.run(plan)
	wrong := t.judge(want, result)
	switch {
	case wrong != "":
	case result.status != 0 && (result.status != 2 || result.missed):
		wrong = "the status is wrong"
	case result.status == 0 && !result.missed && plan.Op == faultfs.Write:
		wrong = "it ignored a failed write"
	case result.status == 2 && (!clearError.MatchString(result.stderr) || strings.Contains(result.stderr, "damaged")):
		wrong = "the message is unclear"
	default:
		wrong = t.judgeKept(want, result)
	}
	if wrong != "" {
		t.Errorf("%s: %+v: %s; status %d: %s", t.line, plan, wrong, result.status, result.stderr)
	}
	return result
}

// judgeKept wants kept runs to be whole, and a checkpoint either to be gone or to lead to the right output.
func (t trial) judgeKept(want expectation, result outcome) string {
	if t.valueOf("--checkpoint") != "" && result.status != 0 {
		if wrong := t.judge(want, t.succeed(t.line)); wrong != "" {
			return "run again, " + wrong
		}
	}
	var runs []string
	for name := range t.files() {
		switch {
		case strings.HasPrefix(name, "runs/") && strings.HasSuffix(name, ".raw"):
			runs = append(runs, name)
		case strings.Contains(name, "/"):
			return "it left " + name
		}
	}
	if len(runs) > 0 {
		rows := strings.Count(t.succeed("rawcat "+strings.Join(runs, " ")).stdout, "\n")
		if all := strings.Count(want.after[t.valueOf("-o")], "\n"); rows > all || result.status == 0 && rows != all {
			return fmt.Sprintf("its runs hold %d of %d lines", rows, all)
		}
	}
	return ""
}
