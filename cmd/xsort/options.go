package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/xsort/xsort/internal/cli"
	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/op/sort"
	"github.com/xsort/xsort/internal/sink"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/vfs"
)

// prepare checks the flags against each other, and reads the files that they name.
func (f *flags) prepare(inv *cli.Invocation) (err error) {
	o := &f.Options
	inv.Input.LineOrder = len(o.Order.Keys) > 0 || o.Order.Options != 0
	inv.Output.BareLines = true
	switch {
	case f.check:
		inv.Result = sink.NoResult
	case !f.merge && len(o.By) == 0: // GNU sort allows sort a >> a
		inv.Result = sink.AfterReading
	}
	o.Input, o.Output = inv.Input, inv.Output
	if err := refuseLineOrderOnTable(*o); err != nil {
		return err
	}
	if o.Input.Sep != "" && o.Input.LineOrder {
		if o.Order.Sep, err = key.ParseLineSep(o.Input.Sep); err != nil {
			return err
		}
	}
	if err := o.Order.Check(); err != nil {
		return err
	}
	if err := f.readFiles(inv); err != nil {
		return err
	}
	o.Files = inv.Args
	o.Mode, err = f.mode(inv.Env, *o)
	return err
}

func (f *flags) readFiles(inv *cli.Invocation) (err error) {
	if f.fileList != "" {
		inv.Files.AddRead("--files0-from", f.fileList)
		if inv.Args, err = readFileList(inv.Env, f.fileList, inv.Args); err != nil {
			return err
		}
	}
	if f.randomSource != "" && !slices.Contains(inv.Args, f.randomSource) {
		inv.Files.AddRead("--random-source", f.randomSource)
	}
	switch isRandom := f.Order.IsRandom() || slices.ContainsFunc(f.By, key.Spec.NeedsSeed); {
	case f.Salted && f.randomSource != "":
		return errors.New("--seed and --random-source each choose the order; give one of them")
	case f.Salted && !isRandom:
		return errors.New("--seed is for a random order; add -R for lines, or :random to a key of --by")
	case f.randomSource != "" && isRandom:
		f.Salted = true
		f.Order.Salt, err = readSalt(inv.Env, f.randomSource)
	}
	return err
}

func (f *flags) mode(env *job.Env, o sort.Options) (sort.Mode, error) {
	switch {
	case (f.check || f.merge) && (env.KeepRuns != "" || env.Checkpoint != ""):
		return 0, errors.New("-c and -m make no runs for --keep-runs or --checkpoint")
	case f.check && len(o.Files) > 1:
		return 0, errors.New("-c checks one input at a time")
	case f.check && (o.Output.Path != "" || o.Limit != sort.NoLimit):
		return 0, errors.New("-c writes no rows, so -o and --limit do not go with it")
	case f.check:
		return sort.Check, nil
	case f.merge:
		return sort.Merge, nil
	}
	return sort.Sort, nil
}

func refuseLineOrderOnTable(o sort.Options) error {
	isTable := len(o.By) > 0 || o.Input.Format != format.Unknown && o.Input.Format != format.Lines || o.Input.Header == source.WithHeader
	if !isTable || !o.Input.LineOrder {
		return nil
	}
	all := orderings()
	i := slices.IndexFunc(all, func(known ordering) bool { return o.Order.Options&known.option != 0 })
	switch {
	case i < 0:
		return errors.New("-k orders lines, not tables; name the column with --by, as in --by 2:num")
	case all[i].forTables == "":
		return fmt.Errorf("-%s orders lines, not tables; sort with -t and -k, or see the modifiers of --by in xsort --help", all[i].letter)
	}
	return fmt.Errorf("-%s orders lines, not tables; write --by COLUMN:%s", all[i].letter, all[i].forTables)
}

// readStart returns at most limit bytes of a file, or of stdin for "-".
func readStart(env *job.Env, name string, limit int64) (data []byte, err error) {
	in := env.Stdin
	if name != "-" {
		var f vfs.File
		if f, err = vfs.Open(env.FS, name); err == nil {
			defer f.Close() // it was only read
			in = f
		}
	}
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(in, limit))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", escape.String(name), vfs.Cause(err))
	}
	return data, nil
}

func readFileList(env *job.Env, list string, args []string) ([]string, error) {
	if len(args) > 0 {
		return nil, errors.New("--files0-from names the inputs, so no others may be given")
	}
	limit := int64(env.MaxRow())
	data, err := readStart(env, list, limit+1)
	if err != nil {
		return nil, err
	}
	where := escape.String(list)
	if len(data) == 0 {
		return nil, fmt.Errorf("%s: it names no input", where)
	} else if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s: the names take more than a sixteenth of the memory cap; raise -S", where)
	}
	names := strings.Split(strings.TrimSuffix(string(data), "\x00"), "\x00")
	if i := slices.IndexFunc(names, func(name string) bool { return name == "" || name == "-" && list == "-" }); i >= 0 {
		return nil, fmt.Errorf("%s:%d: %q cannot name an input here", where, i+1, names[i])
	}
	_, err = env.Memory.Charge("names of inputs", int64(len(data)))
	return names, err
}

func readSalt(env *job.Env, name string) (uint64, error) {
	const wanted = 16 // as many as GNU sort asks for
	data, err := readStart(env, name, wanted)
	if err == nil && len(data) < wanted {
		err = fmt.Errorf("%s: --random-source needs at least %d bytes", escape.String(name), wanted)
	}
	return xxh3.Hash(data), err
}
