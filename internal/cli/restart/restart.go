// Package restart starts the process anew with settings that the Go runtime reads only before main.
//
// The runtime sets up every processor and touches its heap before any of the program runs, and gives neither back.
// On hundreds of processors that nearly fills the smallest cap, and the first collection would exceed it. So there
// this package restarts at once, from its init. It imports little, in order to run before the inits that allocate.
package restart

import (
	"runtime"
	"strconv"
	"syscall"
)

const (
	// FewProcessors cost too little to restart for.
	FewProcessors = 16
	// tooManyProcessors take most of the heap that Go allows before it first collects.
	tooManyProcessors = 128
	// processorsVariable carries the true number over a restart.
	processorsVariable = "XSORT_PROCESSORS"
)

// Processors is how many threads could run at once when the command was first started.
var Processors = runtime.GOMAXPROCS(0)

func init() {
	given, _ := syscall.Getenv(processorsVariable)
	if n, err := strconv.Atoi(given); err == nil && n > 0 {
		Processors = n
	} else if Processors > tooManyProcessors {
		Small()
	}
}

// Small replaces the process by the same command on few processors, and with no huge pages in its heap. The id and the
// descriptors stay, so nothing may have been read or written yet. It returns if it has been done already, or cannot be.
func Small() {
	if _, done := syscall.Getenv(processorsVariable); done {
		return
	}
	debugSettings, _ := syscall.Getenv("GODEBUG")
	// Setenv fails only for a bad name.
	_ = syscall.Setenv(processorsVariable, strconv.Itoa(Processors))
	_ = syscall.Setenv("GOMAXPROCS", strconv.Itoa(min(Processors, FewProcessors)))
	_ = syscall.Setenv("GODEBUG", "disablethp=1,"+debugSettings)
	exec()
}
