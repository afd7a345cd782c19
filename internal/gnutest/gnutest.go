// Package gnutest makes random options and awkward lines, and runs GNU sort on
// them, for tests that compare xsort with it.
//
// XSORT_GNU_SORT names the program (default: sort), XSORT_GNU_CASES says how many
// cases a test tries, and XSORT_GNU_SEED which is the first.
package gnutest

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"
)

// Sort is an installed GNU sort.
type Sort struct {
	Path string

	// current is false where sort differs from coreutils 9.11 on x86, which xsort
	// follows. Cases then leave out what the two are known to disagree on.
	current bool
}

// Find returns GNU sort. Without one it skips the test, or fails it if CI is set.
func Find(t testing.TB) *Sort {
	t.Helper()
	s := &Sort{Path: cmp.Or(os.Getenv("XSORT_GNU_SORT"), "sort")}
	if version, err := exec.Command(s.Path, "--version").Output(); err != nil || !bytes.Contains(version, []byte("GNU coreutils")) {
		if os.Getenv("CI") != "" {
			t.Fatalf("%s is not GNU sort", s.Path)
		}
		t.Skipf("%s is not GNU sort", s.Path)
	}
	inOrder := func(option, lines string) bool {
		return Run(t, s.Path, []string{"-cu", option}, []byte(lines)).Status == 0
	}
	s.current = runtime.GOARCH == "amd64" && inOrder("-g", "-nan\nnan\n") &&
		inOrder("-V", ".1\n.a\n") && inOrder("-h", "1\x809\n5\n1Y\n1R\n")
	return s
}

// Seeds returns the first seed to try, and the one after the last.
func Seeds(t testing.TB, defaultCount uint64) (first, end uint64) {
	t.Helper()
	read := func(name string, otherwise uint64) uint64 {
		n, err := strconv.ParseUint(cmp.Or(os.Getenv(name), strconv.FormatUint(otherwise, 10)), 10, 64)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		return n
	}
	first = read("XSORT_GNU_SEED", 1)
	return first, first + read("XSORT_GNU_CASES", defaultCount)
}

// Result is what a command did.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Run runs a command under LC_ALL=C.
func Run(t testing.TB, path string, args []string, stdin []byte) Result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.Command(path, args...)
	cmd.Env = append(os.Environ(), "LC_ALL=C")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}
