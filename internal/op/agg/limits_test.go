package agg

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/aggregate/state"
)

func TestMoreWorkersDoNotMakeAJobSpill(t *testing.T) {
	const keys, rows = 100_000, 3_500_000 // too many keys for private tables, and enough rows for each to repay shared ones
	r, counts := rand.New(rand.NewPCG(1, 1)), make([]int, keys)
	var input, counted, distinct []byte
	for range rows {
		k := r.IntN(keys)
		counts[k]++
		input = append(strconv.AppendInt(input, int64(keys+k), 10), '\n')
	}
	for k, count := range counts {
		if count > 0 {
			counted = fmt.Appendf(counted, "%d\t%d\n", count, keys+k)
			distinct = fmt.Appendf(distinct, "%d\n", keys+k)
		}
	}
	files := []string{writeFile(t, "in", string(input))}
	for want, options := range map[string]Options{string(counted): {Count: true, Files: files}, string(distinct): {Choice: Distinct, Files: files}} {
		for _, workers := range []int{2, 16} {
			got, meter, err := runJob(t, settings{memory: 64 << 20, workers: workers}, options)
			if err != nil || meter.SpilledBytes.Load() > 0 || meter.Threads.Load() < int64(min(workers, 8)) {
				t.Errorf("%d threads spilled %d bytes: %v", meter.Threads.Load(), meter.SpilledBytes.Load(), err)
			}
			sameText(t, "lines", got, want)
		}
	}
}

func randomLetters(r *rand.Rand, n int) string {
	letters := make([]byte, n)
	for i := range letters {
		letters[i] = byte('a' + r.IntN(26))
	}
	return string(letters)
}

func TestLongValuesAreNotSpilledForEachOperation(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	var rows []modelRow
	for id := range 60 {
		rows = append(rows, modelRow{"id": strconv.Itoa(id), "k": fmt.Sprint("k", id*7%30), "t": randomLetters(r, 200_000)})
	}
	by, ops, input := []string{"k"}, []string{"list:t", "set:t", "first:t", "last:t"}, tableOf(rows, []string{"id", "k", "t"})
	options := Options{By: specsOf(by), Ops: namedOps(ops), Files: []string{writeFile(t, "in.csv", input)}}
	got, meter, err := runJob(t, settings{memory: 16 << 20, workers: 2}, options)
	// Once in the runs, at most twice in further passes, and once for each of the two sets.
	if spilled := meter.SpilledRawBytes.Load(); err != nil || spilled > 5*int64(len(input)) {
		t.Errorf("%d bytes spilled for %d: %v", spilled, len(input), err)
	}
	sameText(t, "results", got, modelResults(rows, by, ops))

	// Kept runs have the stored format, in which each part holds its own copy.
	sameText(t, "with a checkpoint", mustRun(t, settings{memory: 32 << 20, workers: 2, checkpoint: t.TempDir()}, options), got)
}

func TestALargeGroupOfLongValuesFitsTheLeastCap(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	var rows []modelRow
	for id := range 50 {
		rows = append(rows, modelRow{"id": strconv.Itoa(id), "k": "k", "t": strings.Repeat("x", 400_000) + strconv.Itoa(r.IntN(9))})
	}
	columns := []string{"id", "k", "t"}
	options := Options{By: specsOf([]string{"k"}), Files: []string{writeFile(t, "in.csv", tableOf(rows, columns))}}
	for _, options.Sorted = range []bool{false, true} {
		results, ops := options, []string{"mode:t", "distinct:t"}
		results.Ops = namedOps(ops)
		sameText(t, "results", mustRun(t, settings{memory: 16 << 20, workers: 4}, results), modelResults(rows, []string{"k"}, ops))

		tail := options
		tail.Choice, tail.N = Tail, 30
		sameText(t, "rows", mustRun(t, settings{memory: 16 << 20, workers: 4}, tail), tableOf(rows[20:], columns))
	}
}

func TestDigitsAreLimitedByTheCap(t *testing.T) {
	long := "1" + strings.Repeat("0", 199_999)
	file := writeFile(t, "in.csv", "x\n1\n2\n"+long+"\n"+strings.Repeat("123456789012345678901234567890\n", 1000))
	run := func(memory int64, partial bool, ops, file string) (string, error) {
		out, _, err := runJob(t, settings{memory: memory, workers: 2}, Options{Ops: must(state.ParseOps(ops)), Partial: partial, Files: []string{file}})
		return out, err
	}
	sum, _ := new(big.Int).SetString(long, 10)
	rest, _ := new(big.Int).SetString("123456789012345678901234567890003", 10)
	got, err := run(16<<20, false, "sum:x,max:x,min:x", file)
	if want := fmt.Sprintf("x_sum,x_max,x_min\n%s,%s,1\n", sum.Add(sum, rest), long); err != nil || got != want {
		t.Errorf("the sum is %.60q: %v", got, err)
	}

	const refusal = `in.csv:4: column "x" has a number of 200000 digits, and these operations take at most 16384`
	if _, err := run(16<<20, false, "kurtosis:x", file); err == nil || !strings.Contains(err.Error(), refusal) {
		t.Errorf("kurtosis under the least cap: %v", err)
	}
	// One value far from the n-1 others has an excess kurtosis of n.
	if got, err := run(256<<20, false, "kurtosis:x", file); err != nil || got != "x_kurtosis\n1003\n" {
		t.Errorf("kurtosis under a larger cap is %q: %v", got, err)
	}
	states := writeFile(t, "states.raw", must(run(256<<20, true, "var:x", file)))
	if _, err := run(16<<20, false, "var:x", states); err == nil || !strings.Contains(err.Error(), "more digits than the memory cap allows; raise -S") {
		t.Errorf("its stored state under the least cap: %v", err)
	}
}

func TestEveryOperationIsDocumentedAndTested(t *testing.T) {
	manual, help := string(must(os.ReadFile("../../../docs/xagg.md"))), string(must(os.ReadFile("../../../cmd/xagg/main.go")))
	for _, name := range state.Functions() {
		if name == "p90" { // which stands for all percentiles
			name = "p100"
		}
		if !strings.Contains(manual, "`"+name) || !regexp.MustCompile(`[" ]`+name+`\b`).MatchString(help) {
			t.Errorf("%s is missing from docs/xagg.md or from the help", name)
		}
		if !strings.Contains(" "+strings.Join(modelOps, " "), " "+name) {
			t.Errorf("%s is missing from modelOps", name)
		}
	}
}
