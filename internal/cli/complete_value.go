package cli

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/vfs"
)

// completeRequest is the first argument with which the completion scripts call a command. The long name of an option
// follows, then the start of its value, then the words of the command line.
const completeRequest = "__complete"

// namesColumns reports whether the option's value has columns in it, which only the command can complete.
func (o option) namesColumns() bool {
	return slices.Contains([]string{"KEYS", "COLUMNS", "TYPES", "OPERATIONS", "C=FROM", "C=FROM..TO"}, o.value)
}

// completeValue returns the values that start as the request's does, one a line.
func (c Command) completeValue(request []string, fsys vfs.FS) string {
	var s settings
	flags := c.defineFlags(&s)
	options := allOptions(flags)
	i := slices.IndexFunc(options, func(o option) bool { return len(request) >= 2 && o.long == request[0] })
	if i < 0 {
		return ""
	}
	o, value, words := options[i], request[1], request[2:]
	// The line is unfinished, so only the options that say how to read its files are taken from it.
	for i := range words {
		name, _, _ := strings.Cut(strings.TrimPrefix(words[i], "--"), "=")
		if f := flags.Lookup(name); strings.HasPrefix(words[i], "-t") || words[i] == "-W" || f != nil && words[i][0] == '-' && note(f, groupNote) == "Input" {
			_ = flags.Parse(words[i:min(i+2, len(words))]) // a bad one changes nothing
		}
	}
	item := value[strings.LastIndexByte(value, ',')+1:]
	done := strings.LastIndexAny(value, ",:=") + 1
	if dots := strings.LastIndex(value, ".."); dots >= done {
		done = dots + len("..")
	}
	var b strings.Builder
	for _, next := range o.candidates(strings.Count(item, ":"), func() []string { return columnsOf(words, s.input, fsys) }) {
		if strings.HasPrefix(next, value[done:]) && escape.String(next) == next {
			b.WriteString(value[:done] + next + "\n")
		}
	}
	return b.String()
}

// candidates returns what may follow so many colons in one item of the option's list.
func (o option) candidates(colons int, columns func() []string) []string {
	isOperation := o.value == "OPERATIONS"
	switch {
	case isOperation && colons == 0:
		return o.choices
	case isOperation && colons == 2: // some take two columns
		return append(columns(), key.ModifierNames()...)
	case colons == 0, isOperation && colons == 1:
		return columns()
	case o.value == "COLUMNS":
		return nil
	}
	return key.ModifierNames()
}

// columnsOf lists the columns of the regular files among some words. It never opens a pipe, whose bytes would be lost.
func columnsOf(words []string, given source.Options, fsys vfs.FS) (names []string) {
	const mostFiles, enoughMemory = 4, 256 << 20 // a wildcard's files are alike; any usual window or footer fits
	given.Reject, given.MaxRejects, given.Steps, given.Types, given.Nulls = "", nil, nil, nil, nil
	given.ListFields = true
	if given.Header == source.HeaderIfNamed && given.Names == "" {
		given.Header = source.WithHeader
	}
	files := 0
	for _, word := range words {
		if info, err := fsys.Stat(word); err != nil || !info.Mode().IsRegular() || word == "-" || files == mostFiles {
			continue
		}
		files++
		env := &job.Env{Context: context.Background(), FS: fsys, Stderr: io.Discard, Meter: new(job.Meter), Explain: true}
		env.SetLimits(enoughMemory, 1)
		in, err := source.Open(env, []string{word}, given)
		if err != nil {
			continue
		}
		for _, name := range in.Schema().Names() {
			names = append(names, key.Escape(name))
		}
		in.Close()
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool { return name == "" })
}
