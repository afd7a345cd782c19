//go:build unix

package e2e

// Windows neither renames, replaces nor removes an open file. These tests run the commands under that rule.

import (
	"maps"
	"testing"

	"github.com/xsort/xsort/internal/vfs/faultfs"
)

var windows = faultfs.Plan{Windows: true}

// jobsOntoInput read a file by each path that there is, and then replace it. Some stop reading early.
var jobsOntoInput = map[string]string{
	"xsort in place, spilling":   "xsort --by k own.csv -o own.csv" + spills,
	"xsort in place, merge":      "xsort -m --by id:num own.csv @rows.csv -o own.csv",
	"xsort in place, merge head": "xsort -m --by id:num --limit 1 own.csv @rows.csv -o own.csv",
	"xsort in place, limit":      "xsort --by k --limit 0 own.csv.gz -o own.csv.gz",
	"xsort in place, Parquet":    "xsort --by k own.parquet -o own.parquet",
	"xsort in place, shard":      "xsort --by k --shard 1/2 own.raw -o own.raw",
	"xsort in place, checkpoint": "xsort --by k own.csv -o own.csv --checkpoint cp -S 6K",
	"xagg in place":              "xagg own.csv -o own.csv" + someOps,
	"xagg in place, sorted":      "xagg --sorted --by id:num -a count own.csv -o own.csv",
	"xagg in place, states":      "xagg --partial --allow-repeat own.states.raw @rows.csv -o own.states.raw" + someOps,
	"xagg in place, window":      "xagg --by k -w row_number own.csv -o own.csv",
	"xjoin onto rows":            "xjoin own.csv @prices.csv -o own.csv" + onRanges,
	"xjoin onto lookup":          "xjoin --on id --take v @later.csv own.csv -o own.csv",
	"xjoin onto a longer lookup": "xjoin --sorted --on id:num --take v @first.csv own.csv -o own.csv",
	"xdiff onto old":             "xdiff --apply --on id own.csv @changes.csv -o own.csv",
	"xdiff onto new, sorted":     "xdiff --sorted --on id:num @first.csv own.csv -o own.csv",
	"rawcat in place":            "rawcat own.csv @rows.csv -o own.csv",
	"rawcat in place, head":      "rawcat --head 1 own.csv @rows.csv -o own.csv",
	"rawcat in place, raw":       "rawcat --head 1 own.raw -o own.raw",
	"rawcat in place, Parquet":   "rawcat --head 1 own.parquet -o own.parquet",
	"rawcat in place, salvage":   "rawcat --salvage own.raw -o own.raw --compress zstd",
}

func TestFilesAreClosedBeforeTheyAreReplaced(t *testing.T) {
	t.Parallel()
	jobs := maps.Clone(faultJobs)
	maps.Copy(jobs, jobsOntoInput)
	for name, line := range jobs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			job := newTrial(t, line+" --parallel 2")
			want := job.expect()
			job.reset()
			result := job.run(windows)
			if wrong := job.judge(want, result) + job.judgeKept(want, result); wrong != "" || result.status != 0 {
				t.Errorf("%s: %s; status %d: %s", line, wrong, result.status, result.stderr)
			}
		})
	}
}

func TestAFolderIsClosedBeforeItIsUpdated(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"csv", "raw", "parquet"} {
		job := newTrial(t, "rawcat @rows.csv --let g=id%4 --split-by g -o lake --to "+format)
		first := job.run(windows)
		job.line = "rawcat lake --head 1 --split-by g --update -o lake --to " + format
		if second := job.run(windows); first.status != 0 || second.status != 0 {
			t.Errorf("%s: %s%s", format, first.stderr, second.stderr)
		}
	}
}
