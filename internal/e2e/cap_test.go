//go:build linux && !race

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// runWithinCap runs a pipeline whose commands all have --stats=json, checks the peak memory that
// the kernel reports for each, and returns its output and the number of runs that spilled.
func runWithinCap(t *testing.T, dir, pipeline string) (output string, runs int64) {
	t.Helper()
	if err := buildMentioned(pipeline); err != nil {
		t.Fatal(err)
	}
	var stderr bytes.Buffer
	shell := exec.Command("bash", "-o", "pipefail", "-c", pipeline)
	shell.Dir, shell.Stderr = dir, &stderr
	shell.Env = append(os.Environ(), "PATH="+filepath.Join(buildDir, "plain")+":"+os.Getenv("PATH"))
	stdout, err := shell.Output()
	if err != nil {
		t.Fatalf("%s: %v: %s", pipeline, err, &stderr)
	}
	reports := json.NewDecoder(&stderr)
	for range strings.Count(pipeline, "--stats=json") {
		var stats struct {
			Peak int64 `json:"peak_rss_bytes"`
			Cap  int64 `json:"memory_limit_bytes"`
			Runs int64 `json:"runs"`
		}
		if err := reports.Decode(&stats); err != nil || stats.Peak == 0 || stats.Peak > stats.Cap {
			t.Errorf("%s: a peak of %d under a cap of %d: %v", pipeline, stats.Peak, stats.Cap, err)
		}
		runs += stats.Runs
	}
	return string(stdout), runs
}

func TestMainJobStaysWithinTheCap(t *testing.T) {
	const header, customers = "customer,amount,note\n", 200_000
	type sale struct {
		customer, cents int
		row             string
	}
	r := rand.New(rand.NewPCG(1, 1))
	sales, counts, sums := make([]sale, 1_000_000), make([]int, customers), make([]int, customers)
	for i := range sales {
		s := sale{customer: r.IntN(customers), cents: r.IntN(100_000)}
		s.row = fmt.Sprintf("C%07d,%d.%02d,\"note, %060d\"\n", s.customer, s.cents/100, s.cents%100, r.Uint64())
		sales[i], counts[s.customer], sums[s.customer] = s, counts[s.customer]+1, sums[s.customer]+s.cents
	}
	rows := func() (list []string) {
		for _, s := range sales {
			list = append(list, s.row)
		}
		return list
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "in"), []byte(header+strings.Join(rows(), "")), 0o600); err != nil {
		t.Fatal(err)
	}

	lines := strings.Join(slices.Sorted(slices.Values(append(rows(), header))), "")
	slices.SortStableFunc(sales, func(a, b sale) int { return (a.customer-b.customer)*100_000 + b.cents - a.cents })
	table := header + strings.Join(rows(), "")
	groups := []string{"customer,count,amount_sum\n"}
	for customer, count := range counts {
		if count > 0 {
			groups = append(groups, fmt.Sprintf("C%07d,%d,%d.%02d\n", customer, count, sums[customer]/100, sums[customer]%100))
		}
	}

	for _, limit := range []string{"16M", "64M"} {
		for pipeline, want := range map[string]string{
			"xsort CAP in": lines,
			"xsort CAP --parallel 64 --compress zstd --by customer,amount:desc in":               table,
			"xsort CAP --by customer < in | xagg CAP --sorted --by customer -a count,sum:amount": strings.Join(groups, ""),
		} {
			pipeline = strings.ReplaceAll(pipeline, "CAP", "--stats=json -S "+limit)
			if got, runs := runWithinCap(t, dir, pipeline); got != want || runs == 0 {
				t.Errorf("%s: %d runs, and %d bytes of output for %d: %.200q", pipeline, runs, len(got), len(want), got)
			}
		}
	}
}

func TestExplainExpectsTheRunsThatAreMade(t *testing.T) {
	r, dir := rand.New(rand.NewPCG(2, 2)), t.TempDir()
	var addresses, numbers, sales bytes.Buffer
	sales.WriteString("customer,amount\n")
	for range 600_000 {
		fmt.Fprintf(&addresses, "https://example.org/a/path/that/every/row/shares/until/here/%d\n", r.IntN(1e6))
		fmt.Fprintf(&numbers, "%d\n%d\n%d\n", r.IntN(1e9), r.IntN(1e9), r.IntN(1e9))
		fmt.Fprintf(&sales, "customer-%d,%d\n", r.IntN(1e9), r.IntN(1e9))
	}
	for name, text := range map[string]bytes.Buffer{"addresses": addresses, "numbers": numbers, "sales.csv": sales} {
		if err := os.WriteFile(filepath.Join(dir, name), text.Bytes(), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, command := range []string{
		"xsort -S 16M addresses", "xsort -S 40M addresses", "xsort -S 16M -n numbers", "xsort -S 16M --by amount sales.csv",
		"xagg -S 16M --by customer -a sum:amount sales.csv",
	} {
		plan, _ := runWithinCap(t, dir, command+" --parallel 2 --explain")
		_, made := runWithinCap(t, dir, command+" --parallel 2 --stats=json -o out")
		expected, _ := strconv.ParseInt(regexp.MustCompile(`(\d+) runs? and`).FindStringSubmatch(plan)[1], 10, 64)
		if made > 2*expected || expected > 2*made {
			t.Errorf("%s made %d runs, and had expected:\n%s", command, made, plan)
		}
	}
}
