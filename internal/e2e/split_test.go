//go:build unix

package e2e

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/xsort/xsort/internal/vfs/faultfs"
)

// TestSplitAgreesWithAModel groups rows in a map, and decodes the paths with net/url.
func TestSplitAgreesWithAModel(t *testing.T) {
	t.Parallel()
	odd := []string{"", ".", "..", "../..", "/", "a/b", "a\\b", "\x00", "%2F", "a b", "a=b", "é", "\xff", "\n", "\"", "NULL", "__HIVE_DEFAULT_PARTITION__"}
	for i, options := range []string{"-o out -S 16M --parallel 3", "-o out.gz -S 64K --parallel 2", "-o out -S 256M --parallel 8", "-o out.raw -S 16M --parallel 1"} {
		t.Run(options, func(t *testing.T) {
			t.Parallel()
			r, job := rand.New(rand.NewPCG(3, uint64(i))), newTrial(t, "")
			all, want := [][]string{{"id", "a", "b", "note"}}, map[[2]string][][]string{}
			for id := range 40_000 {
				values := [2]string{odd[r.IntN(1+r.IntN(len(odd)))], fmt.Sprint(r.IntN(1 + id%3*i*4))}
				note := strings.Repeat("x", r.IntN(100))
				if r.IntN(2000) == 0 {
					note = strings.Repeat("\"y", r.IntN(100_000))
				}
				all = append(all, []string{fmt.Sprint(id), values[0], values[1], note})
				want[values] = append(want[values], all[len(all)-1])
			}
			job.check(os.WriteFile(filepath.Join(job.dir, "in.csv"), []byte(asCSV(all)), 0o600))
			job.succeed("rawcat in.csv --split-by a,b " + options)
			files := job.files()
			delete(files, "in.csv")
			if len(files) != len(want) {
				t.Errorf("%d files, want %d", len(files), len(want))
			}
			for name, content := range files {
				if job.decode(name, content) != asCSV(slices.Concat(all[:1], want[valuesOf(t, name)])) {
					t.Fatalf("%s is wrong", name)
				}
			}
			folder := strings.Fields(options)[1]
			if job.succeed("xsort --by id:num "+folder).stdout != asCSV(all) {
				t.Error("the folder reads back as other rows")
			}
		})
	}
}

func asCSV(rows [][]string) string {
	var text bytes.Buffer
	_ = csv.NewWriter(&text).WriteAll(rows) // a buffer does not fail
	return text.String()
}

func valuesOf(t *testing.T, path string) (values [2]string) {
	parts := strings.Split(path, "/")
	if len(parts) != 4 {
		t.Fatalf("%q is no file of the folder", path)
	}
	for i, prefix := range []string{"a=", "b="} {
		value, err := url.PathUnescape(strings.TrimPrefix(parts[1+i], prefix))
		if err != nil {
			t.Fatal(err)
		}
		if parts[1+i] != prefix+"__HIVE_DEFAULT_PARTITION__" {
			values[i] = value
		}
	}
	return values
}

// A splitTrial writes the folder "lake". An update finds some of its files there, and one that it must leave.
type splitTrial struct {
	trial
	before, after map[string]string
}

func (t *splitTrial) reset() {
	t.trial.line, t.before = strings.Replace(t.line, "-o lake", "-o new", 1), map[string]string{}
	t.trial.reset()
	t.line = strings.Replace(t.line, "-o new", "-o lake", 1)
	if !strings.Contains(t.line, "--update") {
		return
	}
	for _, name := range []string{"lake/g=0/part.csv", "lake/g=2/part.csv", "lake/g=other/part.csv"} {
		t.before[name] = oldContent
		t.check(os.MkdirAll(filepath.Join(t.dir, filepath.Dir(name)), 0o700))
		t.check(os.WriteFile(filepath.Join(t.dir, name), []byte(oldContent), 0o600))
	}
}

// judge returns what is wrong with the directory, or "". A new folder is whole or absent, and so is each file of an update.
func (t *splitTrial) judge(status int) string {
	files, left := t.files(), ""
	t.check(filepath.WalkDir(t.dir, func(path string, _ fs.DirEntry, err error) error {
		if strings.Contains(path, "xsort-partial") {
			left = "it left " + path
		}
		return err
	}))
	maps.DeleteFunc(files, func(name, _ string) bool { return !strings.HasPrefix(name, "lake/g=") })
	for name, content := range files {
		isOld := content == t.before[name] && content != "" && status != 0
		if !isOld && (t.after[name] == "" || !t.same(name, content, t.after[name])) {
			return name + " is wrong"
		}
	}
	isWhole := len(files) == len(t.after)
	for name := range t.before {
		if files[name] == "" {
			return name + " is gone"
		}
	}
	if status == 0 && !isWhole || len(t.before) == 0 && len(files) > 0 && (!isWhole || status == 2) {
		return fmt.Sprintf("there are %d of %d files", len(files), len(t.after))
	}
	return left
}

// TestSplitSurvivesFaults fails, interrupts or kills a split at its Nth call of each kind.
func TestSplitSurvivesFaults(t *testing.T) {
	t.Parallel()
	plans := append(faultPlans(),
		faultfs.Plan{Op: faultfs.Change, Signal: syscall.SIGKILL, Stall: true},
		faultfs.Plan{Op: faultfs.Write, Signal: syscall.SIGTERM, Stall: true},
		faultfs.Plan{Op: faultfs.Create, Signal: syscall.SIGINT},
		faultfs.Plan{Op: faultfs.Rename, Signal: syscall.SIGHUP})
	for name, line := range map[string]string{
		"new":     "rawcat @rows.csv -S 4K",
		"raw":     "xsort --by k @rows.csv --to raw",
		"parquet": "rawcat @rows.csv --types v:num --to parquet",
		"update":  "xagg --by g,k -a count @rows.csv --update",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			job := &splitTrial{trial: newTrial(t, line+" --let g=id%4 --split-by g -o lake --parallel 2")}
			job.reset()
			job.succeed(job.line)
			job.after = job.files()
			for _, plan := range plans {
				eachCall(t, func(n int64) bool {
					plan.N = n
					job.reset()
					result := job.run(plan)
					wrong := job.judge(result.status)
					// What could not be removed is removed by the next run.
					if mayLeave := result.status == killed || plan.ForGood || result.status == 0 && !result.missed; mayLeave && strings.HasPrefix(wrong, "it left") {
						wrong = job.judge(job.succeed(job.line + " --update").status)
					}
					if wrong == "" && result.status == 2 && !clearError.MatchString(result.stderr) {
						wrong = "the message is unclear"
					}
					if wrong != "" {
						t.Errorf("%s: %+v: %s; status %d: %s", job.line, plan, wrong, result.status, result.stderr)
					}
					return result.missed
				})
			}
		})
	}
}
