package join

import (
	"bytes"
	"context"
	"io"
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

// newEnv returns the surroundings of a join under a setting, with temporary space in dir.
func newEnv(t testing.TB, dir string, s setting) *job.Env {
	t.Helper()
	temp, err := tempspace.New(tempspace.Options{Dirs: []string{dir}})
	if err != nil {
		t.Fatal(err)
	}
	env := &job.Env{
		Context: context.Background(), Name: "xjoin", FS: vfs.OS{}, Stdout: io.Discard, Stderr: io.Discard,
		Temp: temp, Codec: s.codec, FanIn: s.fanIn, Meter: new(job.Meter),
	}
	env.SetLimits(s.memory, s.threads)
	return env
}

// under returns the options for files in dir, under a setting.
func (o Options) under(dir string, s setting) Options {
	o.Rows.Name, o.Lookup.Name = filepath.Join(dir, o.Rows.Name), filepath.Join(dir, o.Lookup.Name)
	o.Sorted, o.indexLimit = s.sorted, s.indexLimit
	if o.Unmatched.Path != "" {
		o.Unmatched.Path = filepath.Join(dir, o.Unmatched.Path)
	}
	return o
}

// run joins files in dir, and also returns the bytes that it spilled.
func run(t *testing.T, dir string, o Options, s setting) (outcome, int64) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	env := newEnv(t, dir, s)
	env.Stdout, env.Stderr = &stdout, &stderr
	defer func() {
		if uses := env.Memory.Uses(); len(uses) > 0 || env.Temp.Used() > 0 {
			t.Errorf("the join still holds %v, and %d bytes of temporary space", uses, env.Temp.Used())
		}
		env.Temp.Close()
	}()
	o = o.under(dir, s)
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
	result.out, result.notices, result.rowsUnmatched = stdout.String(), plain(stderr.String()), env.Meter.RowsUnmatched.Load()
	return result, env.Meter.SpilledBytes.Load()
}

func writeFile(t testing.TB, dir, name, text string) Input {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Input{Name: name}
}
