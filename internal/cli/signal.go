package cli

import (
	"errors"
	"io/fs"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/xsort/xsort/internal/atomicfile"
	"github.com/xsort/xsort/internal/sink"
	"github.com/xsort/xsort/internal/vfs"
)

// newCleanUp returns what leaves no file and no bar behind a process that is about to die, and tells its pipes.
func newCleanUp(console *console, files *sink.Files) func(syscall.Signal) {
	var once sync.Once
	return func(cause syscall.Signal) {
		once.Do(func() {
			var work sync.WaitGroup
			work.Go(atomicfile.AbandonAll)
			work.Go(vfs.AbandonTemp)
			work.Go(console.closeBar)
			work.Go(func() { files.Interrupt(cause != syscall.SIGPIPE) })
			done := make(chan struct{})
			go func() { work.Wait(); close(done) }()
			select {
			case <-done:
			case <-time.After(time.Second): // a stopped terminal or a hung file server must not keep the process alive
			}
		})
	}
}

// markFailure tells the job's pipes that it has failed. One whose reader has gone must not change the exit status.
func markFailure(files *sink.Files, cause error) {
	signal.Ignore(syscall.SIGPIPE)
	files.Fail(cause)
}

// watchSignals has a signal end the process at once. Nothing waits for the job, which may be blocked on a read.
func watchSignals(cleanUp func(syscall.Signal)) {
	fatal := make(chan os.Signal, 1)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		if !signal.Ignored(s) && (s != syscall.SIGQUIT || !wantsTraces()) {
			signal.Notify(fatal, s)
		}
	}
	go func() {
		s := (<-fatal).(syscall.Signal)
		cleanUp(s)
		die(s)
	}()
	signal.Notify(brokenPipes, syscall.SIGPIPE)
}

// A watchingFS has signals watched before it creates a file, which a signal would otherwise leave behind.
type watchingFS struct {
	vfs.FS
	watch func()
}

func (w watchingFS) OpenFile(name string, flag int, perm fs.FileMode) (vfs.File, error) {
	if flag&os.O_CREATE != 0 {
		w.watch()
	}
	return w.FS.OpenFile(name, flag, perm)
}

// brokenPipes is never read. While it is subscribed, a write to a closed pipe fails where it would kill.
var brokenPipes = make(chan os.Signal, 1)

// stdout ends the process quietly when its reader has gone.
type stdout struct {
	file    *os.File
	watch   func() // has signals watched, if that matters and they are not yet
	cleanUp func(syscall.Signal)
}

func newStdout(watch func(), cleanUp func(syscall.Signal)) stdout {
	watchIfPipe := sync.OnceFunc(func() {
		if info, err := os.Stdout.Stat(); err != nil || info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0 {
			watch()
		}
	})
	return stdout{os.Stdout, watchIfPipe, cleanUp}
}

func (s stdout) Fd() uintptr { return s.file.Fd() }

func (s stdout) Write(p []byte) (int, error) {
	const tinyOutput = 4 << 10 // a pipe takes this much whole or not at all
	if len(p) > tinyOutput {
		s.watch()
	}
	n, err := s.file.Write(p)
	if errors.Is(err, errBrokenPipe) {
		s.cleanUp(syscall.SIGPIPE)
		dieOfBrokenPipe()
	}
	return n, err
}

// dieOfBrokenPipe writes to stdout once more, since only that makes the Go runtime die by SIGPIPE.
func dieOfBrokenPipe() {
	signal.Stop(brokenPipes)
	_, _ = os.Stdout.Write([]byte{'\n'})
	os.Exit(signalStatus + int(syscall.SIGPIPE))
}

// signalStatus plus a signal's number is the status that shells report for it.
const signalStatus = 128

func die(s syscall.Signal) {
	if s != syscall.SIGQUIT { // which Go would answer with a stack trace
		signal.Reset(s)
		if self, err := os.FindProcess(os.Getpid()); err == nil && self.Signal(s) == nil {
			time.Sleep(time.Second) // it may go to another thread
		}
	}
	os.Exit(signalStatus + int(s))
}
