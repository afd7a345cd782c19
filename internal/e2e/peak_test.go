//go:build linux && !race

package e2e

import (
	"regexp"
	"testing"
)

// TestEveryCommandKeepsTheCap runs each command's heavy paths at the least cap, on few and on very many cores.
// None of them may be refused there.
func TestEveryCommandKeepsTheCap(t *testing.T) {
	input := regexp.MustCompile(`@\S+`)
	for name, command := range map[string]string{
		"xsort table":     "xsort --by k,v:num:desc @many.csv.gz",
		"xsort folder":    "xsort --by day @many.packed",
		"xagg folder":     "xagg --by day -a first:id,last:note @huge.packed",
		"xsort long":      "xsort --by note:text @long.csv",
		"xagg groups":     "xagg --by k -a count,sum:v,median:v @many.csv",
		"xagg one group":  "xagg -a distinct:note,p90:v @few.jsonl",
		"xagg rows":       "xagg --by k --order-by v:num --tail 2 --keep-order @many.raw",
		"xagg windows":    "xagg --by k --order-by day -w rank,cumsum:v,lag:note,sum:v --keep-order @many.csv",
		"xagg one window": "xagg -w lead:note:50000,moving_sum:v:50000,median:v @few.jsonl",
		"xjoin in memory": "xjoin --on k --left @many.csv @small.csv",
		"xjoin spilling":  "xjoin --on k --full --between day=from..to @many.csv @large.csv",
		"xdiff":           "xdiff --on id @many.csv @many.later.csv",
		"xdiff long":      "xdiff --on id --with-old @huge.csv @huge.later.csv",
		"xdiff rows":      "xdiff @long.jsonl @long.later.csv",
		"rawcat wide":     "rawcat --to jsonl @wide.csv.zst",
		"rawcat long":     "rawcat --to tsv @long.zstd.raw",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			line := input.ReplaceAllStringFunc(command, func(name string) string { return poolFile(t, name[1:]) })
			job := measuredJob{line: "CPUS " + line + " OPTIONS > out", show: "cat out"}
			want := job.run(t, inMemory)
			for _, s := range []setting{{capMiB: 16, threads: 2, cpus: 2}, {capMiB: 16, threads: 256, cpus: 256}, {capMiB: 64, threads: 64, cpus: 64}} {
				if got := job.run(t, s); got != want || got.refusal != "" {
					t.Errorf("%s: got %+v, want %+v", s.apply(job.line), got, want)
				}
			}
		})
	}
}

func TestThousandsOfValuesKeepTheCap(t *testing.T) {
	t.Parallel()
	job := measuredJob{
		line: `awk 'BEGIN { print "k,v"; for (i = 0; i < 500000; i++) print i % 3000 "," i }' > in.csv; ulimit -n 16; ` +
			"CPUS rawcat OPTIONS --split-by k in.csv -o out",
		show: `test $(ls out | wc -l) = 3000 && xsort -S 16M --by v out | cmp - in.csv`,
	}
	if got := job.run(t, setting{capMiB: 16, threads: 4, cpus: 4}); got.refusal != "" {
		t.Error(got.refusal)
	}
}

// Neither the checkpoint nor the list of inputs may take much for each file.
func TestThousandsOfFilesKeepTheCap(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write := `awk 'BEGIN { for (i = 0; i < 8000; i++) { f = sprintf("part-%05d-4f9c2b1e-7a3d-4c8e-9b21-0d5e6f7a8b9c.csv", i); print "k,x\n" i ",1" > f; close(f) } }'`
	if output, err := bash(t.Context(), dir, write).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for _, command := range []string{"xagg --by k -a x=sum:x", "xsort --by k"} {
		job := measuredJob{line: "here=$PWD; cd " + dir + "; CPUS " + command + " OPTIONS --checkpoint $here/runs *.csv > $here/out"}
		job.show = `seq 0 7999 | sed 's/$/,1/; 1i k,x' | cmp - out`
		if got := job.run(t, setting{capMiB: 16, threads: 2, cpus: 2}); got.refusal != "" {
			t.Errorf("%s: %s", command, got.refusal)
		}
		// Whether the merge touches all its memory varies from run to run, but the plan must leave room for the list.
		plan, err := bash(t.Context(), dir, command+" -S 16M --explain *.csv").CombinedOutput()
		if err != nil || !regexp.MustCompile(`(?m)^files .* merge .* [34]\.\d MiB`).Match(plan) {
			t.Errorf("%s: %v: the merge has no room for the list of files:\n%s", command, err, plan)
		}
	}
}
