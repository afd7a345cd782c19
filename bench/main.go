// Bench generates inputs, times the commands beside their peers, and tests their limits under load.
// See README.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/xsort/xsort/bench/internal/proc"
	"github.com/xsort/xsort/memlimit"
)

// A command defines its flags and returns what to do once they are parsed.
type command struct {
	name, args, summary string
	define              func(*pflag.FlagSet) action
}

type action func(ctx context.Context, args []string) error

var commands = []command{
	{"list", "[JOBS]", "show the suites and their jobs", listCommand},
	{"gen", "[JOBS]", "generate the inputs", genCommand},
	{"run", "[JOBS]", "time the jobs beside the peers, and check our output", runCommand},
	{"compare", "DIR [JOBS]", "time our commands beside another build of them", compareCommand},
	{"scaling", "[JOBS]", "measure CPU time planned for many threads, and its serial share", scalingCommand},
	{"report", "RESULTS.json [JOBS]", "print saved results as Markdown, and draw them", reportCommand},
	{"load", "[CASES]", "test output, memory, temp space and growth over sizes and caps", loadCommand},
}

// errBreach means that the measuring worked and our commands did not pass.
var errBreach = errors.New("a check failed")

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := dispatch(ctx, os.Args[1:])
	stop()
	if err == nil || errors.Is(err, pflag.ErrHelp) {
		return
	}
	fmt.Fprintln(os.Stderr, "bench:", err)
	if errors.Is(err, errBreach) {
		os.Exit(1)
	}
	os.Exit(2)
}

func dispatch(ctx context.Context, args []string) error {
	for _, c := range commands {
		if len(args) > 0 && args[0] == c.name {
			flags := pflag.NewFlagSet(c.name, pflag.ContinueOnError)
			flags.SortFlags = false
			flags.Usage = func() { fmt.Printf("Usage: bench %s [options] %s\n\n%s", c.name, c.args, flags.FlagUsages()) }
			do := c.define(flags)
			if err := flags.Parse(args[1:]); err != nil {
				return err
			}
			return do(ctx, flags.Args())
		}
	}
	fmt.Print("Usage: bench COMMAND [options]; COMMAND --help lists them\n\n")
	for _, c := range commands {
		fmt.Printf("  %-28s %s\n", c.name+" "+c.args, c.summary)
	}
	if len(args) == 0 || args[0] == "--help" || args[0] == "-h" {
		return nil
	}
	return fmt.Errorf("no command is called %q", args[0])
}

const defaultDir = "/var/tmp/xsort-bench"

// workshop is where a command keeps its files and finds the programs that it measures.
type workshop struct {
	dir, bin string
	noBuild  bool
}

func (w *workshop) define(flags *pflag.FlagSet) {
	flags.StringVar(&w.dir, "dir", defaultDir, "keep inputs, outputs and temp files in `DIR`, which should be on a disk")
	flags.StringVar(&w.bin, "bin", "", "build the commands into `DIR` (default bin under --dir)")
	flags.BoolVar(&w.noBuild, "no-build", false, "use the commands that are in --bin already")
}

// open builds the tools and makes a scratch directory, which the caller removes.
func (w *workshop) open(ctx context.Context) (tools proc.Tools, scratch string, err error) {
	if err = os.MkdirAll(w.dir, 0o777); err != nil {
		return "", "", err
	}
	if w.bin == "" {
		w.bin = filepath.Join(w.dir, "bin")
	}
	for _, path := range []*string{&w.dir, &w.bin} { // the commands run in other directories
		if *path, err = filepath.Abs(*path); err != nil {
			return "", "", err
		}
	}
	if tools = proc.Tools(w.bin); !w.noBuild {
		checkout, err := findCheckout(ctx)
		if err != nil {
			return "", "", err
		}
		if err := tools.Build(ctx, checkout); err != nil {
			return "", "", err
		}
	}
	if scratch, err = os.MkdirTemp(w.dir, "scratch-"); err == nil {
		scratch, err = filepath.EvalSymlinks(scratch) // as /proc will show it
	}
	return tools, scratch, err
}

func findCheckout(ctx context.Context) (string, error) {
	dir, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/xsort/xsort").Output()
	if err != nil {
		return "", fmt.Errorf("finding the checkout (run this inside it, with Go installed): %w", err)
	}
	return strings.TrimSpace(string(dir)), nil
}

// size is a flag that reads as -S does.
type size int64

func (s *size) Type() string   { return "SIZE" }
func (s *size) String() string { return memlimit.FormatSize(int64(*s)) }
func (s *size) Set(text string) error {
	n, err := memlimit.ParseSize(text)
	*s = size(n)
	return err
}
