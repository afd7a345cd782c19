package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/xsort/xsort/bench/internal/check"
	"github.com/xsort/xsort/bench/internal/data"
	"github.com/xsort/xsort/bench/internal/proc"
)

// Own tries the commands on the first sixteenth, the first quarter and the whole of the user's file:
// as a table where there is a key, else as lines.
func (t *Test) Own(ctx context.Context, file, key string) error {
	t.key = key
	dir := filepath.Join(t.Work, "in")
	if err := os.Mkdir(dir, 0o777); err != nil {
		return err
	}
	// A copy by rawcat is decompressed and has no blank rows, so that its lines are the rows to expect.
	extension, format := "txt", []string{"--lines"}
	if key != "" {
		extension, format = data.Format(file), nil
		if !slices.Contains([]string{"tsv", "jsonl", "ndjson"}, extension) {
			extension, format = "csv", []string{"--csv"}
		}
	}
	whole := filepath.Join(dir, "whole."+extension)
	copyRows := func(to string, args ...string) error {
		_, err := t.Tools.Run(ctx, proc.Pipeline{Stages: [][]string{slices.Concat([]string{"rawcat"}, format, args)}, Stdout: to})
		return err
	}
	if err := copyRows(whole, "--", file); err != nil {
		return err
	}
	for _, share := range []int{16, 4, 1} {
		part := whole
		if share > 1 {
			part = filepath.Join(dir, "part."+extension)
			if err := copyRows(part, "--shard", fmt.Sprint("1/", share), whole); err != nil {
				return err
			}
		}
		if err := t.tryAll(ctx, Subject{Name: "file"}, []string{part}, t.ownTries(ctx), t.Caps); err != nil {
			return err
		}
	}
	return nil
}

// ownTries has no model of the user's keys, so it holds the commands against one another.
func (t *Test) ownTries(ctx context.Context) []Try {
	by, count := "", " --count"
	if t.key != "" {
		by, count = " --by KEY", " --by KEY -a count"
	}
	sameLines := check.Sorted(func(_, _ []byte) int { return 0 }, 0)
	run := func(command string, paths []string) (output string, err error) {
		p, output := t.pipeline(command, paths, slices.Max(t.Caps))
		p.Stdout = "" // xsort -c has no -o, and must not empty the file that it checks
		_, err = t.Tools.Run(ctx, p)
		return output, err
	}
	tries := []Try{
		{Name: "xsort", Command: "xsort IN" + by, Model: func(inputs []string, output string) error {
			_, err := run("xsort -c IN"+by, []string{output})
			return cmp.Or(err, sameLines(inputs, output))
		}},
		{Name: "xagg", Command: "xagg IN" + count, Model: func(inputs []string, output string) error {
			hashed, errHashed := check.Sum(output)
			output, errRun := run("xsort --to raw IN"+by+" | xagg --sorted"+count, inputs)
			sorted, errSorted := check.Sum(output)
			if err := errors.Join(errHashed, errRun, errSorted); err != nil || hashed == sorted {
				return err
			}
			return errors.New("it differs from that of xsort | xagg --sorted")
		}},
		{Name: "rawcat", Command: roundTrip, Model: sameLines},
	}
	if t.key != "" {
		tries = append(tries, Try{Name: "xjoin", Command: "xjoin --semi --on KEY IN IN"})
	}
	return tries
}
