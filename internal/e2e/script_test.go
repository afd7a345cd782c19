package e2e

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

const scriptDir = "internal/e2e/testdata/script"

var commands = []string{"xsort", "xagg", "xjoin", "xdiff", "rawcat"}

// buildDir holds the commands in plain/, and in spilling/ wrappers that run them with -S 1b.
var buildDir string

// With these the tests run here, and only the commands on an emulator, which needs no binfmt_misc.
var (
	goarch   = flag.String("goarch", runtime.GOARCH, "build the commands for this `architecture`")
	emulator = flag.String("emulator", "", "run the commands with this `program`, such as qemu-aarch64")
)

func TestMain(m *testing.M) {
	err := os.Chdir("../..") // the tests name the commands, the docs and the samples from the checkout's root
	if err != nil {
		panic(err)
	}
	if buildDir, err = os.MkdirTemp("", "xsort-test-"); err != nil {
		panic(err)
	}
	// Under nohup the commands would inherit ignored signals, and outlive the tests that send them. A caught one is not inherited.
	for _, s := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
	_ = os.Setenv("GORACE", "atexit_sleep_ms=0 "+os.Getenv("GORACE")) // or every command would wait a second as it ends
	status := m.Run()
	_ = os.RemoveAll(buildDir)
	os.Exit(status)
}

// TestScript runs each script in testdata/script twice: as it is, and with -S 1b before every command's own
// options, so that even its tiny inputs spill. A line "# once" opts out of the second run.
//
// Besides testscript's own commands and conditions, a script has:
//
//	xsort, xagg and so on        the commands; "! xsort" expects exit status 2 and one line on stderr
//	sh 'a | b'                   bash, with -euo pipefail
//	status N command ...         expects that exit status
//	[gnusort]                    sort on the PATH is GNU's; never false in CI
//	$TESTDATA                    the testdata directory
//
// A script fails if it leaves a file in $TMPDIR.
func TestScript(t *testing.T) {
	scripts, err := filepath.Glob(filepath.Join(scriptDir, "*.txtar"))
	if err != nil {
		t.Fatal(err)
	}
	once := regexp.MustCompile(`(?m)^# once\b`)
	var spilling []string
	for _, name := range scripts {
		if text, err := os.ReadFile(name); err != nil || !once.Match(text) {
			spilling = append(spilling, name)
		}
	}
	for mode, files := range map[string][]string{"plain": scripts, "spilling": spilling} {
		t.Run(mode, func(t *testing.T) {
			if mode == "spilling" && runtime.GOOS == "windows" {
				t.Skip("the wrappers need a shell")
			}
			t.Parallel()
			testscript.Run(t, scriptParams(t, mode, files))
		})
	}
}

func scriptParams(t *testing.T, mode string, files []string) testscript.Params {
	testdata, err := filepath.Abs("testdata")
	if err != nil {
		t.Fatal(err)
	}
	cmds := map[string]func(*testscript.TestScript, bool, []string){"status": expectStatus}
	for _, name := range append([]string{"sh"}, commands...) {
		cmds[name] = func(ts *testscript.TestScript, neg bool, args []string) { runCommand(ts, neg, name, args) }
	}
	return testscript.Params{
		Files: files,
		Cmds:  cmds,
		Condition: func(name string) (bool, error) {
			if name != "gnusort" {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return hasGNUSort() || os.Getenv("CI") != "", nil
		},
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", filepath.Join(buildDir, mode)+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("TESTDATA", testdata)
			env.Setenv("LC_ALL", "C")
			if cpu := os.Getenv("QEMU_CPU"); cpu != "" {
				env.Setenv("QEMU_CPU", cpu)
			}
			env.Setenv("GOTRACEBACK", "") // as users have it
			temp := env.Getenv("TMPDIR")
			env.Defer(func() {
				if left, _ := os.ReadDir(temp); len(left) > 0 {
					env.T().Fatal("left in $TMPDIR: ", left)
				}
			})
			name := strings.TrimPrefix(filepath.Base(env.WorkDir), "script-")
			script, err := os.ReadFile(filepath.Join(scriptDir, name+".txtar"))
			if err != nil {
				return err
			}
			return buildMentioned(string(script))
		},
	}
}

var hasGNUSort = sync.OnceValue(func() bool {
	version, _ := exec.Command("sort", "--version").Output()
	return strings.Contains(string(version), "GNU coreutils")
})

func exitStatus(ts *testscript.TestScript, name string, args []string) int {
	if name == "sh" {
		name, args = "bash", append([]string{"-euo", "pipefail", "-c"}, args...)
	}
	err := ts.Exec(name, args...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	ts.Check(err)
	return 0
}

func runCommand(ts *testscript.TestScript, neg bool, name string, args []string) {
	switch status := exitStatus(ts, name, args); {
	case neg == (status == 0), neg && name != "sh" && status != 2:
		ts.Fatalf("unexpected exit status %d", status)
	case neg && name != "sh":
		if message := ts.ReadFile("stderr"); !strings.HasPrefix(message, name+": ") || strings.Count(message, "\n") != 1 {
			ts.Fatalf("an error must be one line that starts with %q", name+": ")
		}
	}
}

func expectStatus(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) < 2 {
		ts.Fatalf("usage: status N command [argument...]")
	}
	if status := exitStatus(ts, args[1], args[2:]); strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

var builds sync.Map // of func() error, by command

// buildMentioned builds, once each, the commands that the text names.
func buildMentioned(text string) error {
	for _, name := range commands {
		if !strings.Contains(text, name) {
			continue
		}
		build, _ := builds.LoadOrStore(name, sync.OnceValue(func() error { return buildCommand(name) }))
		if err := build.(func() error)(); err != nil {
			return err
		}
	}
	return nil
}

func buildCommand(name string) error {
	dependOnSources()
	dir := "plain"
	if *emulator != "" {
		dir = "emulated"
	}
	args := []string{"build", "-buildvcs=false", "-o", filepath.Join(buildDir, dir) + string(os.PathSeparator)}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "-tags" || setting.Key == "-race" { // the commands are built as the test was
				args = append(args, setting.Key+"="+setting.Value)
			}
		}
	}
	build := exec.Command("go", append(args, "./cmd/"+name)...)
	build.Env = append(os.Environ(), "GOARCH="+*goarch)
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", name, err, output)
	}
	if *emulator != "" {
		if err := writeWrapper("plain", name, fmt.Sprintf(`'%s' "${0%%/*}/../emulated/%s"`, *emulator, name)); err != nil {
			return err
		}
	}
	return writeWrapper("spilling", name, fmt.Sprintf(`"${0%%/*}/../plain/%s" -S 1b`, name))
}

// writeWrapper writes a script that adds its arguments to a command line.
func writeWrapper(dir, name, line string) error {
	dir = filepath.Join(buildDir, dir)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	// A process forked while the wrapper is open for writing would make it "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\nexec "+line+" \"$@\"\n"), 0o777)
}

// dependOnSources looks at every file of the checkout, so that go test does not reuse a cached result once one has changed.
// The paths are absolute, since go test would take others to start at the package, which TestMain has left.
var dependOnSources = sync.OnceFunc(func() {
	root, _ := os.Getwd()
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		_, _ = os.Stat(path)
		return err
	})
})
