package main

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/xsort/xsort/bench/internal/jobs"
)

// TestDocumentedCommandsAreValid checks the options and jobs of each command that the pages give. To run them takes hours.
func TestDocumentedCommandsAreValid(t *testing.T) {
	commandLine := regexp.MustCompile("go run \\. ([a-z]+)([^#>`\n]*)")
	for _, page := range []string{"README.md", "results.md", "../docs/performance.md"} {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		lines := commandLine.FindAllStringSubmatch(string(text), -1)
		if len(lines) == 0 {
			t.Errorf("%s gives no command", page)
		}
		for _, line := range lines {
			if err := checkCommand(line[1], strings.Fields(strings.ReplaceAll(line[2], "'", ""))); err != nil {
				t.Errorf("%s: %s: %v", page, line[0], err)
			}
		}
	}
}

func checkCommand(name string, args []string) error {
	i := slices.IndexFunc(commands, func(c command) bool { return c.name == name })
	if i < 0 {
		return os.ErrNotExist
	}
	flags := pflag.NewFlagSet(name, pflag.ContinueOnError)
	commands[i].define(flags)
	if err := flags.Parse(args); err != nil {
		return err
	}
	first := slices.Index(strings.Fields(commands[i].args), "[JOBS]")
	if first < 0 || first >= flags.NArg() {
		return nil
	}
	_, err := jobs.Select(flags.Args()[first:])
	return err
}
