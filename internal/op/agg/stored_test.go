package agg

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/aggregate/state"
	"github.com/xsort/xsort/internal/source"
)

var update = flag.Bool("update", false, "write the golden file of states again; only for a new version of the format")

func namedOps(ops []string) (parsed []state.Op) {
	for i, op := range ops {
		parsed = append(parsed, must(state.ParseOps(fmt.Sprintf("r%d=%s", i, op)))...)
	}
	return parsed
}

func goldenRows() (rows []modelRow) {
	for id, line := range []string{
		"a 7 1.50 2 3 nut", "A 7.0 -2 1e3 0.25 Nut", "b 3 123456789012345678901234567890.5 4 8 \x01", "a 7 1.5 _ 1e-300 nut",
		"_ 2 _ 5 _ _", "b 07 0 -7.125 2 a-value-too-long-for-a-record", "A 1 4 4 12 bolt", "a 2 9 1 5 _",
	} {
		row := modelRow{"id": fmt.Sprint(id)}
		for i, value := range strings.Fields(line) {
			row[testColumns[1+i]] = strings.Trim(value, "_")
		}
		rows = append(rows, row)
	}
	return rows
}

// What one release has stored, every later one must read. The operations are those that the file was written with.
func TestGoldenStates(t *testing.T) {
	const golden = "testdata/states-v1.raw"
	s, rows, by := settings{memory: 64 << 20, workers: 1}, goldenRows(), []string{"k:desc", "j:num"}
	options := Options{By: specsOf(by), Ops: namedOps(goldenOps), Partial: true}
	options.Files = []string{writeFile(t, "in.csv", tableOf(rows, testColumns))}
	written := mustRun(t, s, options)
	if *update {
		if err := os.WriteFile(golden, []byte(written), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	sameText(t, "records", recordsOf(t, written), recordsOf(t, string(must(os.ReadFile(golden)))))
	options.Partial, options.Files = false, append([]string{golden}, options.Files...)
	sameText(t, "results", mustRun(t, s, options), modelResults(append(goldenRows(), rows...), by, goldenOps))
}

func manyRows(r *rand.Rand, n, keys int) string {
	var text strings.Builder
	text.WriteString("k,x,t\n")
	for range n {
		fmt.Fprintf(&text, "key%d,%d.%d,t%d\n", r.IntN(keys), r.IntN(1000), r.IntN(10), r.IntN(50))
	}
	return text.String()
}

func TestPartsAreTheWhole(t *testing.T) {
	r, s := rand.New(rand.NewPCG(1, 2)), settings{memory: 16 << 20, workers: 2}
	options := Options{By: specsOf([]string{"k"}), Ops: namedOps([]string{"count", "median:x", "list:t", "last:x"})}
	options.Files = []string{writeFile(t, "in.csv", manyRows(r, 40_000, 9000))}
	want := mustRun(t, s, options)

	var shards []string
	for j := range 3 {
		shard := options
		shard.Partial, shard.Input.Shard = true, source.Fraction{J: j + 1, N: 3}
		shards = append(shards, writeFile(t, "shard.raw", mustRun(t, s, shard)))
	}
	got, _, _ := strings.Cut(want, "\n")
	for j := range 4 {
		options.Files, options.Input.Part = shards, source.Fraction{J: j + 1, N: 4}
		_, rows, _ := strings.Cut(mustRun(t, s, options), "\n")
		if got += "\n" + strings.TrimSuffix(rows, "\n"); len(rows) < len(want)/10 {
			t.Errorf("part %d has %d bytes of %d", j+1, len(rows), len(want))
		}
	}
	sameText(t, "parts", got+"\n", want)
}

type brokenWriter struct{}

func (brokenWriter) Write([]byte) (int, error) { return 0, errors.New("broken") }

func TestCheckpointResumes(t *testing.T) {
	file := writeFile(t, "in.csv", manyRows(rand.New(rand.NewPCG(3, 4)), 50_000, 700))
	for name, options := range map[string]Options{
		"results": {Ops: namedOps([]string{"sum:x", "max:x", "first:t", "mode:t", "median:x"})},
		"rows":    {Choice: Head, N: 2, OrderBy: specsOf([]string{"x"}), KeepOrder: true},
	} {
		options.By, options.Files = specsOf([]string{"k"}), []string{file}
		want := mustRun(t, settings{memory: 64 << 20, workers: 1}, options)
		dir := t.TempDir()
		if _, _, err := runJob(t, settings{memory: 100_000, workers: 2, checkpoint: dir, stdout: brokenWriter{}}, options); err == nil {
			t.Fatalf("%s: the first try did not fail", name)
		}
		got, meter, err := runJob(t, settings{memory: 32 << 20, workers: 3, checkpoint: dir}, options)
		if err != nil || meter.ResumedRuns.Load() < 2 || meter.Runs.Load() != 0 {
			t.Fatalf("%s: resumed %d runs and made %d: %v", name, meter.ResumedRuns.Load(), meter.Runs.Load(), err)
		}
		sameText(t, name, got, want)
		if left := must(os.ReadDir(dir)); len(left) > 0 {
			t.Errorf("%s: %v is left", name, left)
		}
	}
}

// The parts of a state are in the order of their names, which a change of case may change.
func TestStoredStatesMaySpellTheirColumnsInAnotherCase(t *testing.T) {
	s, rows := settings{memory: 64 << 20, workers: 1}, goldenRows()
	by, ops := []string{"k:nocase", "j"}, []string{"sum:x", "sum:y", "corr:x:y", "min:x", "max:y", "list:t", "list:p", "median:y", "median:x"}
	options := Options{By: specsOf(by), Ops: namedOps(ops)}
	headed := func(header string) string {
		_, body, _ := strings.Cut(tableOf(rows, testColumns), "\n")
		return writeFile(t, "in.csv", header+"\n"+body)
	}
	stored := func(header string) string {
		partial := options
		partial.Partial, partial.Files = true, []string{headed(header)}
		return writeFile(t, "states.raw", mustRun(t, s, partial))
	}
	options.Files = []string{headed("id,k,j,x,y,p,t,pad"), stored("id,K,j,x,Y,p,T,pad"), stored("ID,k, J,X,y,P,t,pad")}
	sameText(t, "results", mustRun(t, s, options), modelResults(slices.Concat(rows, rows, rows), by, ops))
}
