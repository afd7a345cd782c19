// Command xdiff compares two snapshots of a table, or applies the changes to one, within a memory cap.
package main

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/xsort/xsort/internal/cli"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/op/diff"
	"github.com/xsort/xsort/internal/source"
)

func main() {
	var s settings
	cli.Main(cli.Command{
		Name:    "xdiff",
		Summary: "compare two snapshots of a table, or apply the changes",
		Usage:   "[OPTION]... OLD NEW\n--apply [OPTION]... OLD CHANGES",
		About: "Writes a row for each key that differs, in key order: change (insert, update or delete), changed (the columns " +
			"that an update changes), and then the columns of NEW, with the values of OLD for a delete. " +
			"Neither input needs to be sorted or to fit in memory, their formats may differ, and either may be - for stdin.\n\n" +
			"Columns are matched by name. Values are equal if their text is, however it is quoted, or by the type that " +
			"--types declares. Null equals null, also in a key. A key takes the modifiers of xsort --by, as in id:num.",
		Examples: []cli.Example{
			{Does: "What has changed since yesterday", Line: "xdiff --on id yesterday.csv today.csv -o changes.csv"},
			{Does: "Bring a copy up to date", Line: "xdiff --apply --on id copy.csv changes.csv -o copy.csv"},
			{Does: "Check an export, but for one column", Line: "xdiff --exit-code --on id --ignore loaded_at table.csv export.jsonl"},
			{Does: "The rows that only one file has", Line: "xdiff a.csv b.csv"},
		},
		Takes: cli.Spilling | cli.Sides,
		Flags: s.define,
		Run:   s.run,
	})
}

type settings struct {
	diff.Options
	exitCode bool
}

func (s *settings) define(flags *pflag.FlagSet) {
	flags.Func("on", "pair the rows whose `KEYS` are equal; each key may occur once in an input (default: compare whole rows)", func(list string) error {
		specs, err := key.ParseSpecs(list)
		s.On = append(s.On, specs...)
		return err
	})
	flags.Func("ignore", "leave `COLUMNS` out of the comparison; they may be in one input only", s.addIgnored)
	flags.BoolVar(&s.Sorted, "sorted", false, "both inputs are in key order: check that, and compare them as they come")
	cli.Group(flags, "Comparing")

	flags.BoolVar(&s.WithOld, "with-old", false, "write the row as it was before each update, as the change old")
	flags.BoolVar(&s.exitCode, "exit-code", false, "exit with 1 if anything differs; input out of order is then 2")
	flags.BoolVar(&s.Apply, "apply", false, "write the snapshot that CHANGES make of OLD")
	cli.Group(flags, "Result")
}

func (s *settings) addIgnored(list string) error {
	for _, name := range key.Split(list, ',') {
		if name == "" {
			return errors.New("a name is empty")
		}
		s.Ignore = append(s.Ignore, key.Unescape(name))
	}
	return nil
}

func (s *settings) run(inv *cli.Invocation) error {
	if len(inv.Args) != 2 {
		second := "NEW"
		if s.Apply {
			second = "CHANGES"
		}
		return fmt.Errorf("two inputs are needed, OLD and %s, and there are %d; write - for stdin", second, len(inv.Args))
	}
	if s.exitCode && s.Apply {
		return errors.New("--exit-code reports on a comparison, and --apply makes none; choose one")
	}
	s.Union = inv.Sides[0].Union || inv.Sides[1].Union
	s.Old, s.New = diff.Input{Name: inv.Args[0], Options: inv.Sides[0]}, diff.Input{Name: inv.Args[1], Options: inv.Sides[1]}
	for _, step := range []string{"where", "let"} {
		// Changes may have been made with the step already, and a delete may have no values for it.
		if s.Apply && inv.Flags.Changed(step) {
			return fmt.Errorf("under --apply, --%[1]s could mean either input; use --old-%[1]s for the snapshot, and --new-%[1]s for changes that were made without it", step)
		}
	}
	if s.Apply {
		readAsChanges(&s.New.Options, inv.Flags)
	}
	s.Output = inv.Output
	operator := diff.New(s.Options)
	err := inv.Run(operator)
	if s.exitCode && errors.Is(err, job.ErrDisorder) {
		return errors.New(err.Error()) // 1 is to mean that the result is whole
	}
	inv.Differs = s.exitCode && operator.Counts().Differs()
	return err
}

// readAsChanges takes back the plain input options that are true of a snapshot, but not of the changes that were made
// from it. So --apply can be given the options of the comparison: --skip-footer would otherwise drop a change.
func readAsChanges(o *source.Options, flags *pflag.FlagSet) {
	for name, takeBack := range map[string]func(){
		"skip":        func() { o.Skip = 0 },
		"skip-footer": func() { o.SkipFooter = nil },
		"encoding":    func() { o.Encoding = "" },
		"whitespace":  func() { o.Whitespace = false },
	} {
		if !flags.Changed("new-" + name) {
			takeBack()
		}
	}
	if o.Names != "" && !flags.Changed("new-names") {
		o.Names, o.Header = "", source.HeaderIfNamed
	}
	if o.Format == format.Lines {
		o.Format = format.Unknown
	}
	o.Zero = false
}
