//go:build unix

package e2e

// This file runs the real commands, built with the tag "faults", in a directory whose every file is accounted for.

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/vfs/faultfs"
)

const oldContent = "what the file held before\n"

// deriveInputs makes the other inputs from rows.csv and prices.csv.
const deriveInputs = `
rawcat rows.csv -o rows.csv.gz; rawcat rows.csv -o rows.csv.zst; rawcat rows.csv -o rows.jsonl; rawcat rows.csv -o rows.raw
rawcat rows.csv -o rows.parquet; rawcat --head 3 rows.csv -o first.csv
sed '20s/,/,,/; 150s/,/,,/' rows.csv > bad.csv
xsort --by k rows.csv -o sorted.csv; xsort --by k prices.csv -o sorted-prices.csv
for j in 1 2 3; do xsort --by k --shard $j/3 rows.csv -o part$j.csv; xsort --by k part$j.csv -o part$j.raw; done
sed '2~9d; 3~7s/,k/,x/' sorted.csv > later.csv; xdiff --on id rows.csv later.csv -o changes.csv
xagg --by k -a count,sum:v,median:v --partial rows.csv -o states.raw
`

func faultyDir() string { return filepath.Join(buildDir, "faulty") }

// prepareTrials builds the commands, and puts their inputs beside them.
var prepareTrials = sync.OnceValue(func() error {
	dependOnSources()
	args, tags := []string{"build", "-buildvcs=false", "-ldflags=-w", "-o", faultyDir() + "/"}, "-tags=faults"
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			switch setting.Key {
			case "-tags":
				tags += "," + setting.Value
			case "-race":
				args = append(args, "-race")
			}
		}
	}
	if output, err := exec.Command("go", append(args, tags, "./cmd/...")...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	r := rand.New(rand.NewPCG(7, 7))
	for name, text := range map[string]string{"rows.csv": randomRows(r, 200, 60), "prices.csv": randomPrices(r, 50)} {
		if err := os.WriteFile(filepath.Join(faultyDir(), name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	shell := exec.Command("bash", "-ec", deriveInputs)
	shell.Dir, shell.Env = faultyDir(), trialEnvironment(faultyDir())
	if output, err := shell.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
})

func randomRows(r *rand.Rand, rows, keys int) string {
	var text strings.Builder
	text.WriteString("id,k,day,v,note\n")
	for i := range rows {
		note := []string{"", "plain", `"a, ""b"""`, "\"two\nlines\""}[r.IntN(4)]
		if rows <= 200 { // sed edits these by line
			note = strings.ReplaceAll(note, "\n", " ")
		}
		fmt.Fprintf(&text, "%d,k%d,2024-01-%02d,%d.%02d,%s\n", i, r.IntN(keys), 1+r.IntN(28), r.IntN(500), r.IntN(100), note)
	}
	return text.String()
}

func randomPrices(r *rand.Rand, keys int) string {
	var text strings.Builder
	text.WriteString("k,from,to,price\n")
	for _, i := range r.Perm(2 * keys) {
		fmt.Fprintf(&text, "k%d,2024-01-%02d,2024-01-%02d,%d\n", i/2, 1+i%2*12, 14+i%2*12, r.IntN(1000))
	}
	return text.String()
}

func trialEnvironment(temp string) []string {
	return []string{"PATH=" + faultyDir() + ":" + os.Getenv("PATH"), "TMPDIR=" + temp, "GORACE=atexit_sleep_ms=0"}
}

// A trial is a command line, in which @NAME is an input, and the directory that it runs in, which is also its $TMPDIR.
type trial struct {
	*testing.T
	line string
	dir  string
}

func newTrial(t *testing.T, line string) trial {
	t.Helper()
	if err := prepareTrials(); err != nil {
		t.Fatal(err)
	}
	dir, err := os.MkdirTemp("/dev/shm", "xsort-test-") // where thousands of syncs cost nothing
	if err != nil {
		return trial{t, line, t.TempDir()}
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return trial{t, line, dir}
}

// An outcome is how a process ended. The status is as a shell gives it.
type outcome struct {
	status         int
	stdout, stderr string
	missed         bool // the plan's call never came
}

func (t trial) command(ctx context.Context, plan faultfs.Plan) *exec.Cmd {
	words := strings.Fields(strings.ReplaceAll(t.line, "@", faultyDir()+"/"))
	cmd := exec.CommandContext(ctx, filepath.Join(faultyDir(), words[0]), words[1:]...)
	cmd.Dir, cmd.Env = t.dir, append(trialEnvironment(t.dir), plan.Environment())
	return cmd
}

// run fails the test if the command hangs or leaks.
func (t trial) run(plan faultfs.Plan, adjust ...func(*exec.Cmd)) outcome {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := t.command(ctx, plan)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	for _, change := range adjust {
		change(cmd)
	}
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); ctx.Err() != nil || err != nil && !exited {
		t.Fatalf("%s: %+v: it hangs or cannot start: %v: %s", t.line, plan, err, &stderr)
	}
	result := outcome{status: cmd.ProcessState.ExitCode(), stdout: stdout.String()}
	if wait := cmd.ProcessState.Sys().(syscall.WaitStatus); wait.Signaled() {
		result.status = 128 + int(wait.Signal())
	}
	before, after, missed := strings.Cut(stderr.String(), faultfs.Missed)
	result.stderr, result.missed = before+after, missed
	if strings.Contains(result.stderr, faultfs.Leak) || strings.Contains(result.stderr, "DATA RACE") {
		t.Fatalf("%s: %+v: %s", t.line, plan, result.stderr)
	}
	return result
}

// succeed runs another command line in the same directory, with no fault.
func (t trial) succeed(line string) outcome {
	t.Helper()
	t.line = line
	result := t.run(faultfs.Plan{})
	if result.status != 0 {
		t.Fatalf("%s: status %d: %s", line, result.status, result.stderr)
	}
	return result
}

// valueOf returns the word after an option, or "".
func (t trial) valueOf(option string) string {
	words := strings.Fields(t.line)
	if i := slices.Index(words, option); i >= 0 {
		return words[i+1]
	}
	return ""
}

// reset leaves only the files that the command is to replace, and returns those. An output
// whose name starts with "new" is not there yet, and one called own.EXT is a copy of rows.EXT.
func (t trial) reset() map[string]string {
	t.Helper()
	entries, err := os.ReadDir(t.dir)
	t.check(err)
	for _, entry := range entries {
		t.check(os.RemoveAll(filepath.Join(t.dir, entry.Name())))
	}
	files := map[string]string{}
	for _, option := range []string{"-o", "--reject", "--unmatched"} {
		name, content := t.valueOf(option), []byte(oldContent)
		if ext, own := strings.CutPrefix(name, "own"); own {
			content, err = os.ReadFile(filepath.Join(faultyDir(), strings.Replace("rows"+ext, "rows.states", "states", 1)))
			t.check(err)
		}
		if name != "" && !strings.HasPrefix(name, "new") {
			files[name] = string(content)
			t.check(os.WriteFile(filepath.Join(t.dir, name), content, 0o600))
		}
	}
	return files
}

// files returns every file under the directory, by its path from there.
func (t trial) files() map[string]string {
	t.Helper()
	files := map[string]string{}
	t.check(fs.WalkDir(os.DirFS(t.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var content []byte
			content, err = os.ReadFile(filepath.Join(t.dir, name))
			files[name] = string(content)
		}
		return err
	}))
	return files
}

// decode returns the rows of a compressed or raw file, whose bytes may vary with the threads' timing.
func (t trial) decode(name, content string) string {
	t.Helper()
	if !slices.Contains([]string{".raw", ".gz", ".zst"}, filepath.Ext(name)) {
		return content
	}
	t.line = "rawcat"
	result := t.run(faultfs.Plan{}, func(cmd *exec.Cmd) { cmd.Stdin = strings.NewReader(content) })
	if result.status != 0 {
		t.Fatalf("%s cannot be read: %s", name, result.stderr)
	}
	return result.stdout
}

func (t trial) same(name, a, b string) bool { return a == b || t.decode(name, a) == t.decode(name, b) }

func (t trial) check(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// An expectation is what a directory holds before a job and after its success.
type expectation struct {
	before, after map[string]string
	stdout        string
}

// expect runs the job with no fault, no spill and one thread.
func (t trial) expect() expectation {
	t.Helper()
	want := expectation{before: t.reset()}
	want.stdout = t.succeed(t.line + " -S 64M --parallel 1").stdout
	want.after = t.files()
	return want
}

// judge returns what is wrong with the directory after a job, or "". After success every output is new.
// After an error -o is old, and after a signal it may be either. Kept runs and checkpoints are not its concern.
func (t trial) judge(want expectation, result outcome) string {
	t.Helper()
	files := t.files()
	for name, content := range files {
		old, existed := want.before[name]
		isOld := existed && content == old
		switch _, wanted := want.after[name]; {
		case strings.Contains(name, "/"):
		case !wanted:
			return "it left " + name
		case isOld && result.status != 0:
		case name == t.valueOf("-o") && result.status == 2:
			return "it failed, yet changed " + name
		case name != t.valueOf("--trace") && (isOld || !t.same(name, content, want.after[name])):
			return fmt.Sprintf("%s is wrong: %.200q", name, content)
		}
	}
	for name := range want.after {
		_, exists := files[name]
		if _, existed := want.before[name]; !exists && !strings.Contains(name, "/") && (existed || result.status == 0) {
			return name + " is missing"
		}
	}
	rows, _, marked := strings.Cut(result.stdout, "\n"+text.FailureMark)
	if cut := rows != "" && rows != want.stdout; cut && !marked && result.status == 2 && strings.Contains(rows, ",") {
		return fmt.Sprintf("a table ends with no trailer: %q", rows[max(len(rows)-200, 0):])
	}
	if !strings.HasPrefix(want.stdout, rows) || result.status == 0 && result.stdout != want.stdout {
		return fmt.Sprintf("stdout is wrong: %.200q", result.stdout)
	}
	return ""
}

var everyCall = flag.Bool("every", false, "inject a fault at every call, not at every fifth")

// eachCall runs try for rising N from a start that the test's name decides, until it reports that there was no Nth call.
func eachCall(t *testing.T, try func(n int64) (missed bool)) {
	stride := int64(5) // shares no factor with the cycles of signals and of systems
	if *everyCall {
		stride = 1
	} else if testing.Short() {
		stride = 25
	}
	for n := 1 + int64(crc32.ChecksumIEEE([]byte(t.Name())))%stride; !try(n); {
		n += stride
	}
}
