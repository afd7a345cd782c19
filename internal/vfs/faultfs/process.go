package faultfs

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/xsort/xsort/internal/mapped"
	"github.com/xsort/xsort/internal/mem"
)

const variable = "XSORT_FAULT"

// The lines that Audit writes.
const (
	Missed = "faultfs: there was no such call\n"
	Leak   = "faultfs: leak: " // starts a line
)

// A Plan tells a command that was built with the tag "faults" what is to befall it. The fields are those of FS.
type Plan struct {
	Op                          Op
	N                           int64
	ForGood, NoUnnamed, Windows bool
	// Signal, if set, is sent to the process in place of failing. The call never returns if Stall is set.
	Signal syscall.Signal
	Stall  bool
}

// Environment returns the setting that hands the plan to a process.
func (p Plan) Environment() string {
	text, _ := json.Marshal(p) // it has only plain fields
	return variable + "=" + string(text)
}

// FromEnvironment returns the file system that this process's Plan asks for.
func FromEnvironment() *FS {
	var p Plan
	if text := os.Getenv(variable); text != "" {
		if err := json.Unmarshal([]byte(text), &p); err != nil {
			panic(err)
		}
	}
	f := &FS{Op: p.Op, N: p.N, ForGood: p.ForGood, NoUnnamed: p.NoUnnamed, Windows: p.Windows}
	if p.Signal != 0 {
		f.Instead = func() {
			if self, err := os.FindProcess(os.Getpid()); err != nil || self.Signal(p.Signal) != nil {
				panic("cannot signal this process")
			}
			if p.Stall {
				time.Sleep(time.Hour)
			}
		}
	}
	return f
}

// Audit reports what a job that has ended still holds, and whether the fault missed it.
func (f *FS) Audit(w io.Writer, scope *mem.Scope) {
	var report strings.Builder
	if stack := strayGoroutine(); stack != "" {
		fmt.Fprintf(&report, "%s%s\n", Leak, stack)
	}
	if n := f.OpenFiles(); n != 0 {
		fmt.Fprintf(&report, "%s%d open files\n", Leak, n)
	}
	if n := mapped.Count.Load(); n != 0 {
		fmt.Fprintf(&report, "%s%d allocations; the job's scope holds %v\n", Leak, n, scope.Uses())
	}
	if !f.Struck() {
		report.WriteString(Missed)
	}
	if report.Len() > 0 {
		_, _ = io.WriteString(w, report.String()) // nowhere left to report to
	}
}

// strayGoroutine returns the stack of a goroutine that a job started and that does not end, if there is one.
func strayGoroutine() (stray string) {
	const patience = 5 * time.Second // one that was waited for may still be on its way out
	buf := make([]byte, 256<<10)
	for start := time.Now(); time.Since(start) < patience; time.Sleep(time.Millisecond) {
		stray = ""
		for _, stack := range strings.Split(string(buf[:runtime.Stack(buf, true)]), "\n\n")[1:] {
			if !strings.Contains(stack, "os/signal.") && !strings.Contains(stack, "/internal/cli.") {
				stray = stack
			}
		}
		if stray == "" {
			break
		}
	}
	return stray
}
