// Package probe is built into a copy of the commands, where it adds up the CPU time of the sections in which only one
// worker can run. Package serial puts its calls there.
//
// A goroutine is tied to its thread while it is in a section, so the thread's CPU clock gives exactly what the section
// took, the kernel's work included, however many threads share a core. Time goes to the innermost section.
package probe

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// A Kind is a kind of section.
type Kind string

// The kinds. All but the last two are serial.
const (
	Phase   Kind = "phase"   // on a goroutine that is not one of several workers
	Lock    Kind = "lock"    // holding a mutex
	Turn    Kind = "turn"    // holding the turn
	Striped Kind = "striped" // holding one of many mutexes that divide the data between them
	Output  Kind = "output"  // in the kernel's write of the output
)

// ReportPrefix starts the line of stderr that has the Report as JSON.
const ReportPrefix = "probe: "

// A Report is what one process measured.
type Report struct {
	CPU   time.Duration // of the whole process, until the report
	Probe time.Duration // the part of that which measuring took
	Sites []Site
}

// A Site is the sections that start at one place in the code.
type Site struct {
	Kind  Kind
	Place string
	CPU   time.Duration
}

// A stack is enough callers to get out of this package, sync and turn.
type stack [12]uintptr

type site struct {
	kind  Kind
	stack stack
}

type section struct {
	site
	owner any // by which it is ended
}

// A thread has sections only while a goroutine is tied to it.
type thread struct {
	sections []section
	since    time.Duration
}

var (
	threads sync.Map // by id

	mu    sync.Mutex
	spent = map[site]time.Duration{}
)

// reading is the least that a reading of the clock takes. That is more than many a section, and each would include one.
var reading = func() time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	least := time.Millisecond
	for range 100 {
		before := threadCPU()
		least = min(least, threadCPU()-before)
	}
	return least
}()

// overhead is the nanoseconds that the probe itself has taken.
var overhead atomic.Int64

// The main goroutine is alone from the start of the process, which is where its thread's clock starts.
func init() {
	update(func(t *thread) {
		t.sections = []section{{site: site{kind: Phase}}}
		spent[site{kind: Phase}] = threadCPU()
	})
}

func threadCPU() time.Duration { return clock(unix.CLOCK_THREAD_CPUTIME_ID) }

func clock(id int32) time.Duration {
	var now unix.Timespec
	if err := unix.ClockGettime(id, &now); err != nil {
		panic(err)
	}
	return time.Duration(now.Nano())
}

// update charges the innermost section, and lets change edit this goroutine's sections off the clock.
func update(change func(*thread)) {
	runtime.LockOSThread()
	now, id := threadCPU(), unix.Gettid()
	stored, found := threads.Load(id)
	if !found {
		stored = new(thread)
		threads.Store(id, stored)
	}
	t := stored.(*thread)
	if n := len(t.sections); n > 0 {
		mu.Lock()
		spent[t.sections[n-1].site] += max(now-t.since-reading, 0)
		mu.Unlock()
		runtime.UnlockOSThread() // the sections' own tie
	}
	overhead.Add(int64(reading))
	change(t)
	if len(t.sections) > 0 {
		t.since = threadCPU()
		overhead.Add(int64(t.since - now))
	} else {
		runtime.UnlockOSThread()
	}
}

func here() (s stack) {
	runtime.Callers(2, s[:])
	return s
}

func (t *thread) find(owner any) int {
	return slices.IndexFunc(t.sections, func(s section) bool { return s.owner == owner })
}

// begin starts a section, unless its owner has one open.
func begin(owner any, where func(*thread) site) {
	update(func(t *thread) {
		if t.find(owner) < 0 {
			t.sections = append(t.sections, section{where(t), owner})
		}
	})
}

func beginHere(owner any, kind Kind) {
	begin(owner, func(t *thread) site {
		if n := len(t.sections); kind == Striped && n > 0 { // it cannot make a serial section parallel
			return t.sections[n-1].site
		}
		return site{kind, here()}
	})
}

func end(owner any) {
	update(func(t *thread) {
		if i := t.find(owner); i >= 0 {
			t.sections = slices.Delete(t.sections, i, i+1)
		}
	})
}

// Exit writes the report and ends the process.
func Exit(status int) {
	update(func(*thread) {})
	report := Report{CPU: clock(unix.CLOCK_PROCESS_CPUTIME_ID), Probe: time.Duration(overhead.Load())}
	mu.Lock()
	for s, cpu := range spent {
		report.Sites = append(report.Sites, Site{s.kind, s.stack.place(), cpu})
	}
	text, _ := json.Marshal(report) // it holds only strings and numbers
	fmt.Fprintf(os.Stderr, "%s%s\n", ReportPrefix, text)
	os.Exit(status)
}

// place names the first caller that is not part of the machinery.
func (s stack) place() string {
	frames := runtime.CallersFrames(slices.DeleteFunc(s[:], func(pc uintptr) bool { return pc == 0 }))
	for frame, _ := frames.Next(); frame.PC != 0; frame, _ = frames.Next() {
		name := frame.Function[strings.LastIndex(frame.Function, "/")+1:]
		if pkg, _, _ := strings.Cut(name, "."); !slices.Contains([]string{"probe", "turn", "sync", "runtime", "reflect"}, pkg) {
			return fmt.Sprintf("%s:%d", name, frame.Line)
		}
	}
	return "main"
}
