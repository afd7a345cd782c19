// Package cli is what the commands share: their options, help, signals, reports and exit codes.
//
// A command describes itself in a Command and calls Main. This is the only package that changes process-wide settings.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"sync"

	"github.com/spf13/pflag"

	"github.com/xsort/xsort/internal/cli/restart"
	"github.com/xsort/xsort/internal/compute"
	"github.com/xsort/xsort/internal/coverage"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/sink"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/tempspace"
	"github.com/xsort/xsort/internal/vfs"
)

// A Command describes one program. Its help, manual page and completions all come from this.
type Command struct {
	Name     string
	Summary  string // a phrase, such as "sort lines and tables"
	Usage    string // what follows the name; one line for each form
	About    string // paragraphs, separated by blank lines
	Examples []Example
	Takes    Shared
	// Flags defines the command's own options. A word in backquotes in a usage text names the option's value;
	// FILE and DIR complete as such. See also Group, Choices and Prefer.
	Flags func(*pflag.FlagSet)
	// Prepare, if set, comes before any file is written. It registers the files that the command's own options name,
	// and may change the invocation.
	Prepare func(*Invocation) error
	Run     func(*Invocation) error
}

// An Example is a command line and what it does.
type Example struct{ Does, Line string }

// Shared is a set of the shared options that not every command has.
type Shared uint8

// The optional groups of shared options.
const (
	Spilling    Shared = 1 << iota // --batch-size, --keep-runs
	Checkpoints                    // --checkpoint
	Parts                          // --part, --allow-repeat, --allow-missing
	Lookup                         // the input options once more, as --lookup-skip and so on
	Having                         // --having
	Sides                          // the input options for each of two inputs, as --old-skip and --new-skip; and --part
)

// An Invocation is one run of a command.
type Invocation struct {
	Env    *job.Env
	Args   []string
	Input  source.Options
	Lookup source.Options
	Sides  [2]source.Options
	Output sink.Options
	Result sink.ResultUse
	Files  *sink.Files
	Flags  *pflag.FlagSet
	// Differs, if the command sets it, makes the exit status 1 although the job has succeeded.
	Differs bool

	cuts int // --cuts
}

// The exit statuses.
const (
	exitDisorder = 1
	exitDiffers  = 1
	exitError    = 2
)

type silentError struct{ error }

func (e silentError) Unwrap() error { return e.error }

// Silent makes err set the exit status without a message.
func Silent(err error) error { return silentError{err} }

// Main runs the command on the process's arguments, and exits.
func Main(c Command) {
	console, fsys := &console{file: os.Stderr}, fileSystem()
	files := sink.NewFiles(fsys, os.Stdin, os.Stdout)
	defer markFailure(files, errors.New("a panic that guard has let through"))
	inv := &Invocation{Files: files}
	err := guard(func() error { return c.run(os.Args[1:], console, fsys, inv) })
	if err == nil {
		err = closeStdout(os.Stdout)
	}
	if err == nil && inv.Differs {
		os.Exit(exitDiffers)
	} else if err == nil {
		os.Exit(0)
	}
	if _, silent := errors.AsType[silentError](err); !silent {
		_, _ = fmt.Fprintf(console, "%s: %v%s\n", c.Name, err, remedy(err))
	}
	markFailure(files, err)
	if errors.Is(err, job.ErrDisorder) {
		os.Exit(exitDisorder)
	}
	os.Exit(exitError)
}

// closeStdout matters on a network file system, where only closing may report a full disk or quota.
func closeStdout(stdout io.Closer) error {
	if err := stdout.Close(); err != nil {
		return fmt.Errorf("stdout: cannot write: %w", vfs.Cause(err))
	}
	return nil
}

// remedy names the option that helps with an error from the libraries, which know of no options.
func remedy(err error) string {
	_, inTemp := errors.AsType[*tempspace.Error](err)
	capError, overCap := errors.AsType[*mem.CapError](err)
	switch {
	case overCap:
		return fmt.Sprintf("; use -S %dM", capError.Enough>>20)
	case errors.Is(err, tempspace.ErrLimit):
		return "; raise --temp-limit or -S, or try --compress zstd"
	case errors.Is(err, mem.ErrBudget), errors.Is(err, rawfile.ErrTooLong):
		return "; raise -S"
	case inTemp:
		return "; name another directory with -T"
	}
	return ""
}

// wantsTraces reports whether the user asked Go for stack traces.
func wantsTraces() bool { return os.Getenv("GOTRACEBACK") != "" }

func guard(run func() error) (err error) {
	defer func() {
		if wantsTraces() {
			return
		}
		if value := recover(); value != nil {
			err = fmt.Errorf("internal error: %v; please report it, with what GOTRACEBACK=all adds", value)
		}
	}()
	return run()
}

func (c Command) run(args []string, console *console, fsys vfs.FS, inv *Invocation) error {
	if len(args) > 0 && args[0] == completeRequest {
		_, err := os.Stdout.WriteString(c.completeValue(args[1:], fsys))
		return err
	}
	var s settings
	files := inv.Files
	flags := c.defineFlags(&s)
	err := parse(c.Name, flags, args, &s)
	if err == nil {
		s.output.Having, err = compute.Parse(s.having)
	}
	if err == nil {
		err = s.checkSplit()
	}
	*inv = *c.newInvocation(&s, flags, files)
	if err != nil {
		inv.registerUnparsed(args)
		return err
	}
	if text := c.describe(flags, &s); text != "" {
		_, err := os.Stdout.WriteString(text)
		return err
	}
	cleanUp := newCleanUp(console, files)
	watch := sync.OnceFunc(func() { watchSignals(cleanUp) })
	if inv.Env, err = s.newEnv(c.Name, watchingFS{fsys, watch}); err == nil {
		defer audit(inv.Env)
		defer inv.Env.Temp.Close() // faster than the end of the process would be
		inv.Env.Stdout, inv.Env.Stderr, inv.Env.ExpectNoHeader = newStdout(watch, cleanUp), console, files.ExpectNoHeader
		if c.Prepare != nil {
			err = c.Prepare(inv)
		}
	}
	inv.registerShared(s.trace)
	if err != nil {
		return err
	}
	if err := files.Check(); err != nil {
		return err
	}
	// Until signals are watched they kill at once, as they do while the process starts. Watching takes three threads.
	nowOrSoon(files.WritesExisting() || s.checkpoint != "", watch)
	if s.cuts > 0 || s.explain {
		return c.Run(inv)
	}
	defer files.Close()
	if err := files.Open(inv.Env); err != nil {
		return err
	}
	return s.report(inv.Env, console, func() error { return c.Run(inv) })
}

func (c Command) newInvocation(s *settings, flags *pflag.FlagSet, files *sink.Files) *Invocation {
	inv := &Invocation{
		Args: flags.Args(), Input: s.inputOptions(), Lookup: s.lookupOptions(flags),
		Output: s.output, Result: sink.WhileReading, Files: files, Flags: flags, cuts: s.cuts,
	}
	inv.Output.SureOfMark = s.input.DecimalMark == ',' || s.lookup.DecimalMark == ','
	inv.Output.Continues = s.input.Shard.J > 1 || s.input.Part.J > 1 || s.input.ByteRange.From > 0
	if c.Takes&Sides != 0 {
		inv.Sides, inv.Input.Reject = s.sideOptions(flags), ""
		inv.Output.SureOfMark = inv.Sides[0].DecimalMark == ',' || inv.Sides[1].DecimalMark == ','
	}
	if c.Takes&(Lookup|Sides) == 0 { // the rows of a join or a diff are not those of its input
		s.coverage.Combines, s.coverage.WritesRaw = c.Takes&Parts != 0, s.output.Raw() && !s.output.Splits()
		inv.Input.Ledger = &coverage.Ledger{Policy: s.coverage}
		inv.Output.Ledger = inv.Input.Ledger
	}
	return inv
}

// describe returns what an option asks to have printed in place of a run, if any does.
func (c Command) describe(flags *pflag.FlagSet, s *settings) string {
	switch {
	case s.echo:
		return echoOptions(flags, s.given)
	case s.help:
		return c.help(flags)
	case s.version:
		return c.Name + " " + currentVersion() + "\n"
	case s.man:
		return c.manual(flags)
	case s.completion != "":
		return c.completion(flags, s.completion)
	}
	return ""
}

func (s *settings) newEnv(name string, fsys vfs.FS) (*job.Env, error) {
	env := &job.Env{
		Context: context.Background(), Name: name, FS: fsys, Stdin: os.Stdin, Meter: new(job.Meter),
		Codec: s.codec, ExactCodec: s.exactCodec, FanIn: s.fanIn, KeepRuns: s.keepRuns, Checkpoint: s.checkpoint, Explain: s.explain, TinyAlone: true,
	}
	memory, cpus, threads := s.memory, restart.Processors, s.threads
	if memory < 0 {
		memory = mem.DefaultCap()
	}
	if threads == 0 {
		threads = cpus
	}
	env.SetLimits(memory, threads)
	env.Meter.Threads.Store(int64(env.Workers))
	fitProcess(env)

	var err error
	env.Temp, err = tempspace.New(tempspace.Options{Dirs: s.tempDirs, Limit: s.tempLimit, FS: env.FS})
	return env, err
}

// version is set by the linker in release builds.
var version string

func currentVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
