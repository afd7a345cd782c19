// Launch runs one command and reports what it used, for package proc.
//
// A child's ru_maxrss starts at its parent's peak, so the parent must be a
// program as small as this one.
//
// Usage: launch [CGROUP.PROCS]... -- COMMAND [ARG]...
//
// It writes two lines to descriptor 3: the command's pid, then its start and
// end in Unix nanoseconds, its CPU nanoseconds, its peak KiB and its wait status.
package main

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"syscall"
	"time"
)

func main() {
	if err := launch(os.Args[1:], os.NewFile(3, "report")); err != nil {
		fmt.Fprintln(os.Stderr, "launch:", err)
		os.Exit(2)
	}
}

func launch(args []string, report *os.File) error {
	runtime.LockOSThread() // Pdeathsig follows the thread
	syscall.CloseOnExec(3)
	cut := slices.Index(args, "--")
	if cut < 0 || cut == len(args)-1 {
		return fmt.Errorf("no command in %q", args)
	}
	for _, procs := range args[:cut] {
		if err := os.WriteFile(procs, []byte("0"), 0); err != nil {
			return err
		}
	}
	argv := args[cut+1:]
	start := time.Now()
	pid, err := syscall.ForkExec(argv[0], argv, &syscall.ProcAttr{
		Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL},
	})
	if err != nil {
		return fmt.Errorf("%s: %w", argv[0], err)
	}
	// The neighbours in a pipe must see its ends close when the command closes them.
	os.Stdin.Close()
	os.Stdout.Close()
	fmt.Fprintln(report, pid)

	var status syscall.WaitStatus
	var used syscall.Rusage
	for err = syscall.EINTR; err == syscall.EINTR; {
		_, err = syscall.Wait4(pid, &status, 0, &used)
	}
	if err != nil {
		return err
	}
	end := start.UnixNano() + int64(time.Since(start))
	_, err = fmt.Fprintln(report, start.UnixNano(), end, used.Utime.Nano()+used.Stime.Nano(), used.Maxrss, uint32(status))
	return err
}
