//go:build linux && !race

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// TestExpressionsOnManyRows mixes kept, dropped, bad and long rows, so that batches are cut in every way.
func TestExpressionsOnManyRows(t *testing.T) {
	const header = "id,a,b,width\n"
	const steps = ` --where 'a % 3 > 0' --let "pad=lpad('', width, '\"')" --let 'a=a / b * b' --where 'a <> 8' --reject rejects`
	r, dir := rand.New(rand.NewPCG(7, 7)), t.TempDir()
	input, kept, rejected := []string{header}, []string{}, []string{header}
	sum, longest := 0, 0
	for id := range 20_000 {
		a, b, width := r.IntN(10), min(r.IntN(50), 2), []int{0, 1, 300}[r.IntN(3)]
		if r.IntN(700) == 0 {
			width = 20_000 + r.IntN(200_000)
		}
		line := fmt.Sprintf("%d,%d,%d,%d\n", id, 2*a, b, width)
		input = append(input, line)
		switch {
		case 2*a%3 == 0:
		case b == 0:
			rejected = append(rejected, line)
		case 2*a != 8:
			pad := strings.Repeat(`"`, 2*width+2*min(width, 1))
			kept = append(kept, strings.TrimSuffix(line, "\n")+","+pad+"\n")
			sum, longest = sum+2*a, max(longest, width)
		}
	}
	if err := os.WriteFile(filepath.Join(dir, "in.csv"), []byte(strings.Join(input, "")), 0o600); err != nil {
		t.Fatal(err)
	}
	reversed := slices.Clone(kept)
	slices.Reverse(reversed)
	for _, settings := range []string{" -S 16M --parallel 1", " -S 32M --parallel 4"} {
		for command, want := range map[string]string{
			"rawcat":                           "id,a,b,width,pad\n" + strings.Join(kept, ""),
			"xsort --by id:desc":               "id,a,b,width,pad\n" + strings.Join(reversed, ""),
			"xagg -a count,sum:a,max:pad:text": fmt.Sprintf("count,a_sum,pad_max\n%d,%d,%s\n", len(kept), sum, strings.Repeat(`"`, 2*longest+2)),
		} {
			command += steps + settings + " --stats=json in.csv 2> >(grep '^{' >&2)"
			got, _ := runWithinCap(t, dir, command)
			rejects, err := os.ReadFile(filepath.Join(dir, "rejects"))
			if got != want || string(rejects) != strings.Join(rejected, "") {
				t.Errorf("%s: %d bytes for %d, and %d rejected: %.200q, %v", command, len(got), len(want), len(rejects), got, err)
			}
		}
	}
}
