//go:build unix

package e2e

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/xsort/xsort/internal/vfs/faultfs"
)

const killed = 128 + int(syscall.SIGKILL)

var spillingJobs = map[string]string{
	"xsort":  "xsort --by k @bad.csv --reject rejects -o out.csv" + spills,
	"xagg":   "xagg @rows.csv -o out.csv -S 8K --batch-size 2" + someOps,
	"xjoin":  "xjoin @rows.csv @prices.csv --unmatched new.csv -o out.csv -S 4K" + onRanges,
	"xdiff":  "xdiff --on id @rows.csv @later.csv -o out.csv -S 4K --batch-size 2",
	"rawcat": "rawcat @rows.csv @rows.csv.gz --to table -o new.txt",
}

// TestSignalInEveryPhase stops a job for good at its Nth read or write, of input, run or output, and signals it there.
func TestSignalInEveryPhase(t *testing.T) {
	t.Parallel()
	signals := []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP}
	for name, line := range spillingJobs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			job := newTrial(t, line)
			want := job.expect()
			for _, op := range []faultfs.Op{faultfs.Read, faultfs.Write, faultfs.Sync, faultfs.Create, faultfs.Rename} {
				eachCall(t, func(n int64) bool {
					// The clean-up waits for a call that gives a name, so there the job runs on, and may get to its end.
					stall := op != faultfs.Create && op != faultfs.Rename
					plan := faultfs.Plan{Op: op, N: n, Signal: signals[n%3], Stall: stall, NoUnnamed: n%2 == 0 || op == faultfs.Rename}
					job.reset()
					result := job.run(plan)
					usual := result.status == 128+int(plan.Signal) || result.status == 0 && (result.missed || !stall)
					if wrong := job.judge(want, result); wrong != "" || !usual {
						t.Errorf("%s: %+v: %s; status %d: %s", line, plan, wrong, result.status, result.stderr)
					}
					return result.missed
				})
			}
		})
	}
}

// TestKillAtEveryChange allows only what is promised: a recognisable file, which the next run removes.
func TestKillAtEveryChange(t *testing.T) {
	t.Parallel()
	for name, line := range spillingJobs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			job := newTrial(t, line)
			want := job.expect()
			for _, noUnnamed := range []bool{false, true} {
				eachCall(t, func(n int64) bool {
					plan := faultfs.Plan{Op: faultfs.Change, N: n, Signal: syscall.SIGKILL, Stall: true, NoUnnamed: noUnnamed}
					job.reset()
					result := job.run(plan)
					if result.status != killed && !result.missed {
						t.Fatalf("%+v: status %d: %s", plan, result.status, result.stderr)
					}
					wrong := job.judge(want, result)
					if strings.Contains(wrong, ".xsort-partial-") || noUnnamed && strings.Contains(wrong, "xsort-temp-") {
						wrong = job.judge(want, job.run(faultfs.Plan{NoUnnamed: noUnnamed}))
					}
					if wrong != "" {
						t.Errorf("%s: %+v: %s", line, plan, wrong)
					}
					return result.missed
				})
			}
		})
	}
}

// TestCheckpointSurvivesKills kills a job at every change that it makes, kills the next try too, and lets the third finish.
func TestCheckpointSurvivesKills(t *testing.T) {
	t.Parallel()
	for name, line := range map[string]string{
		"xsort plain":      "xsort --by k @bad.csv --reject rejects -o out.csv -S 3K --batch-size 2",
		"xsort mixed":      "xsort --by k,day:desc -u @rows.csv.gz @rows.raw @rows.csv.zst -o new.raw -S 8K",
		"xsort onto input": "xsort --lines @rows.csv own.csv @bad.csv -o own.csv -S 12K",
		"xagg mixed":       "xagg @rows.csv.gz @rows.raw @rows.csv -a first:id,list:id -o out.csv -S 32K" + someOps,
		"xagg onto input":  "xagg --partial --allow-repeat own.states.raw @rows.csv -o own.states.raw -S 16K" + someOps,
		"xagg window":      "xagg --by k --order-by day -w rank,cumsum:v,lag:id,max:v --keep-order @rows.csv -o out.csv -S 16K",
		"xagg rows":        "xagg --by k --tail 2 --keep-order @rows.csv @bad.csv --reject rejects -o out.csv -S 16K",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			job := newTrial(t, line+" --checkpoint cp --parallel 2")
			want, resumed := job.expect(), 0
			eachCall(t, func(n int64) bool {
				job.reset()
				var results []outcome
				for _, at := range []int64{n, 1 + n*7%40, 0} {
					plan := faultfs.Plan{Op: faultfs.Change, N: at, Signal: syscall.SIGKILL, Stall: true, NoUnnamed: n%3 == 0}
					result := job.run(plan)
					results = append(results, result)
					resumed += strings.Count(result.stderr, "going on from")
					if result.status != killed {
						break
					}
				}
				job.judgeResumed(want, n, results)
				return results[0].missed
			})
			if resumed == 0 && *everyCall {
				t.Error("no run went on from a checkpoint")
			}
		})
	}
}

// TestCheckpointInPlace kills a job that adds rows to its own output at every change, touches the files, and runs it again.
func TestCheckpointInPlace(t *testing.T) {
	t.Parallel()
	job := newTrial(t, "xsort --lines own.csv @bad.csv -o own.csv --checkpoint cp")
	want, seen := job.expect(), map[string]bool{}
	for n, missed := int64(1), false; !missed; n++ {
		job.reset()
		first := job.run(faultfs.Plan{Op: faultfs.Change, N: n, Signal: syscall.SIGKILL, Stall: true, NoUnnamed: true})
		missed = first.missed // and then a job that has ended is run again
		job.check(os.Chtimes(filepath.Join(job.dir, "own.csv"), time.Time{}, time.Now().Add(time.Hour)))
		second := job.run(faultfs.Plan{NoUnnamed: true})
		job.judgeResumed(want, n, []outcome{first, second})
		seen[second.stderr] = true
	}
	for _, notice := range []string{"the output is in place already", "the input has changed since the checkpoint; starting afresh"} {
		if !seen["xsort: cp: "+notice+"\n"] {
			t.Errorf("no second try said %q: %v", notice, seen)
		}
	}
}

func (t trial) judgeResumed(want expectation, n int64, results []outcome) {
	t.Helper()
	last := results[len(results)-1]
	wrong := t.judge(want, last)
	for name := range t.files() {
		isReceipt := name == "cp/checkpoint.json" && strings.HasPrefix(t.valueOf("-o"), "own")
		if strings.Contains(name, "/") && !isReceipt {
			wrong += " it left " + name
		}
	}
	if wrong != "" || last.status != 0 {
		t.Errorf("%s: killed at change %d: %s: %+v", t.line, n, wrong, results)
	}
}

// TestClosedPipe closes stdout before the first row, and after it.
func TestClosedPipe(t *testing.T) {
	t.Parallel()
	for _, line := range []string{
		"xsort --by k --reject new.txt -S 1M",
		"xagg --by k --head 1000000 --reject new.txt -S 1M",
		"xjoin --on id=price --left --reject new.txt - @prices.csv",
		"rawcat --csv --reject new.txt",
	} {
		job := newTrial(t, line)
		rows, err := os.ReadFile(filepath.Join(faultyDir(), "rows.csv"))
		job.check(err)
		_, body, _ := strings.Cut(string(rows), "\n")
		input := string(rows) + strings.Repeat(body, 3<<20/len(body)) // more than a pipe holds
		for _, early := range []bool{true, false} {
			r, w, err := os.Pipe()
			job.check(err)
			if early {
				job.check(r.Close())
			} else {
				go func() { _, _ = bufio.NewReader(r).ReadString('\n'); _ = r.Close() }()
			}
			job.reset()
			result := job.run(faultfs.Plan{NoUnnamed: true}, func(cmd *exec.Cmd) { cmd.Stdin, cmd.Stdout = strings.NewReader(input), w })
			job.check(w.Close())
			files := job.files()
			delete(files, "new.txt") // whole, if the input was read to its end
			if result.status != 128+int(syscall.SIGPIPE) || result.stderr != "" || len(files) > 0 {
				t.Errorf("%s: status %d, %d files left: %s", line, result.status, len(files), result.stderr)
			}
		}
	}
}
