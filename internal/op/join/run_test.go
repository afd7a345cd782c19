package join

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/tempspace"
	"github.com/xsort/xsort/internal/vfs"
)

// A setting is a way to run a join that must not change its result.
type setting struct {
	memory     int64
	threads    int
	fanIn      int
	codec      rawfile.Codec
	sorted     bool
	indexLimit int64
}

// An outcome is all that a user sees of a join.
type outcome struct {
	out, unmatched, notices, err string
	rowsUnmatched                int64
}

// run joins files in dir, and also returns the bytes that it spilled.
func run(t *testing.T, dir string, o Options, s setting) (outcome, int64) {
	t.Helper()
	temp, err := tempspace.New(tempspace.Options{Dirs: []string{dir}})
	if err != nil {
		t.Fatal(err)
	}
	defer temp.Close()
	var stdout, stderr bytes.Buffer
	env := &job.Env{
		Context: context.Background(), Name: "xjoin", FS: vfs.OS{}, Stdout: &stdout, Stderr: &stderr,
		Temp: temp, Codec: s.codec, FanIn: s.fanIn, Meter: new(job.Meter),
	}
	env.SetLimits(s.memory, s.threads)
	defer env.Memory.Close()
	o.Rows.Name, o.Lookup.Name = filepath.Join(dir, o.Rows.Name), filepath.Join(dir, o.Lookup.Name)
	if o.Sorted, o.indexLimit = s.sorted, s.indexLimit; o.Unmatched.Path != "" {
		o.Unmatched.Path = filepath.Join(dir, o.Unmatched.Path)
	}
	var result outcome
	plain := strings.NewReplacer(dir+string(filepath.Separator), "").Replace
	if err := pipeline.Run(env, New(o)); err != nil {
		return outcome{err: plain(err.Error())}, env.Meter.SpilledBytes.Load()
	}
	if o.Unmatched.Path != "" {
		data, err := os.ReadFile(o.Unmatched.Path)
		if err != nil {
			t.Fatal(err)
		}
		result.unmatched = string(data)
	}
	if uses := env.Memory.Uses(); len(uses) > 0 || temp.Used() > 0 {
		t.Errorf("the join still holds %v, and %d bytes of temporary space", uses, temp.Used())
	}
	result.out, result.notices, result.rowsUnmatched = stdout.String(), plain(stderr.String()), env.Meter.RowsUnmatched.Load()
	return result, env.Meter.SpilledBytes.Load()
}

func writeFile(t *testing.T, dir, name, text string) Input {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Input{Name: name}
}
