package e2e

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/gnutest"
)

// TestAgreesWithGNUSort runs both commands on random options and awkward lines, to sort, merge and check them.
// Package gnutest says how to try more cases, or another sort.
func TestAgreesWithGNUSort(t *testing.T) {
	t.Parallel()
	sort := gnutest.Find(t)
	if err := buildMentioned("xsort"); err != nil {
		t.Fatal(err)
	}
	xsort, dir := filepath.Join(buildDir, "plain", "xsort"), t.TempDir()
	failures := 0
	for seed, end := gnutest.Seeds(t, 300); seed < end && failures < 5; seed++ {
		args, stdin := gnuInvocation(t, sort, seed, dir)
		want := gnutest.Run(t, sort.Path, args, stdin)
		for _, memory := range [][]string{nil, {"-S", "1b"}} {
			args := slices.Concat(memory, args)
			got := gnutest.Run(t, xsort, args, stdin)
			_, gotMessage, _ := strings.Cut(got.Stderr, ": ")
			_, wantMessage, _ := strings.Cut(want.Stderr, ": ")
			// xsort words its own errors, and escapes the line that is out of order.
			gotMessage, _, _ = strings.Cut(gotMessage, "disorder: ")
			wantMessage, _, _ = strings.Cut(wantMessage, "disorder: ")
			if got.Status != want.Status || got.Stdout != want.Stdout || want.Status != 2 && gotMessage != wantMessage {
				t.Errorf("seed %d, %q:\n got %s\nwant %s", seed, args, firstDifference(got, want), firstDifference(want, got))
				failures++
				break
			}
		}
	}
}

// gnuInvocation writes a case's lines to stdin and to files in dir, ready for one of the three modes.
func gnuInvocation(t *testing.T, sort *gnutest.Sort, seed uint64, dir string) (args []string, stdin []byte) {
	c, r := sort.Case(seed), rand.New(rand.NewPCG(seed, 1))
	mode := []string{"", "", "", "-m", "-m", "-c", "-C"}[r.IntN(7)]
	inputs := 1 + r.IntN(4)
	if mode == "-c" || mode == "-C" {
		inputs = 1
	}
	args = c.Args()
	for i := range inputs {
		text := c.Join(c.Lines[i*len(c.Lines)/inputs : (i+1)*len(c.Lines)/inputs])
		if mode != "" && r.IntN(10) > 0 {
			// Sometimes without -u, to leave repeats, and sometimes with a stray line at the end.
			options := slices.DeleteFunc(c.Args(), func(arg string) bool { return arg == "-u" && r.IntN(2) == 0 })
			text = []byte(gnutest.Run(t, sort.Path, options, text).Stdout)
			if len(c.Lines) > 0 && r.IntN(8) == 0 {
				text = append(text, c.Join(c.Lines[:1])...)
			}
		}
		if r.IntN(5) == 0 {
			text = bytes.TrimSuffix(text, []byte(c.LineEnd()))
		}
		name := filepath.Join(dir, fmt.Sprint(i))
		if i == 0 && r.IntN(2) == 0 {
			name, stdin = "-", text
		} else if err := os.WriteFile(name, text, 0o600); err != nil {
			t.Fatal(err)
		}
		args = append(args, name)
	}
	if mode != "" {
		args = append([]string{mode}, args...)
	}
	return args, stdin
}

func firstDifference(a, b gnutest.Result) string {
	at := 0
	for at < min(len(a.Stdout), len(b.Stdout)) && a.Stdout[at] == b.Stdout[at] {
		at++
	}
	return fmt.Sprintf("status %d, stderr %.200q, stdout near byte %d %.120q", a.Status, a.Stderr, at, a.Stdout[max(at-20, 0):])
}
