package diff

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/tempspace"
	"github.com/xsort/xsort/internal/vfs"
)

var seeds = flag.Int("seeds", 36, "how many random cases each property test draws")

func seedCount() int {
	if testing.Short() {
		return *seeds / 6
	}
	return *seeds
}

// A setting is a way to run a job that must not change its result.
type setting struct {
	memory  int64
	threads int
	fanIn   int
	codec   rawfile.Codec
}

var inMemory = setting{memory: 256 << 20, threads: 1}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomSetting(r *rand.Rand) setting {
	return setting{
		memory: oneOf[int64](r, 2<<10, 64<<10, 16<<20, 24<<20, 128<<20), threads: oneOf(r, 1, 2, 3, 8, 16),
		fanIn: oneOf(r, 0, 0, 3), codec: oneOf(r, rawfile.Snappy, rawfile.Snappy, rawfile.None, rawfile.Zstd),
	}
}

func newEnv(t testing.TB, s setting) *job.Env {
	t.Helper()
	temp, err := tempspace.New(tempspace.Options{Dirs: []string{t.TempDir()}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { temp.Close() })
	env := &job.Env{
		Context: context.Background(), Name: "xdiff", FS: vfs.OS{}, Stdout: io.Discard, Stderr: io.Discard,
		Temp: temp, Codec: s.codec, FanIn: s.fanIn, Meter: new(job.Meter),
	}
	env.SetLimits(s.memory, s.threads)
	return env
}

func run(t *testing.T, o Options, s setting) (string, Counts, error) {
	t.Helper()
	var stdout bytes.Buffer
	env, op := newEnv(t, s), New(o)
	env.Stdout = &stdout
	err := pipeline.Run(env, op)
	if uses := env.Memory.Uses(); len(uses) > 0 || env.Temp.Used() > 0 {
		t.Errorf("the job still holds %v, and %d bytes of temporary space", uses, env.Temp.Used())
	}
	return stdout.String(), op.Counts(), err
}

func mustRun(t *testing.T, o Options, s setting) (string, Counts) {
	t.Helper()
	out, counts, err := run(t, o, s)
	if err != nil {
		t.Fatalf("at %+v: %v", s, err)
	}
	return out, counts
}

func writeInput(t testing.TB, name, text string) Input {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Input{Name: path}
}

// A trial is two random snapshots in files, and a job on them.
type trial struct {
	*rand.Rand
	model
	old, now snapshot
	options  Options
}

func eachTrial(t *testing.T, test func(*testing.T, trial)) {
	for seed := range seedCount() {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			test(t, newTrial(t, rand.New(rand.NewPCG(uint64(seed), uint64(len(t.Name()))))))
		})
	}
}

func newTrial(t *testing.T, r *rand.Rand) trial {
	m := model{on: oneOf(r, nil, []string{"id"}, []string{"id"}, []string{"part", "id"}), ignored: oneOf(r, "", "seen"), typed: r.IntN(3) == 0}
	m.withOld = m.on != nil && r.IntN(3) == 0
	oldForm, newForm := oneOf(r, forms...), oneOf(r, forms...)
	if r.IntN(3) == 0 {
		newForm = oldForm
	}
	c := trial{Rand: r, model: m, options: Options{WithOld: m.withOld, Sorted: r.IntN(4) == 0}}
	c.old, c.now = randomSnapshots(r, m, oneOf(r, 20, 300, 3000, 12000), oldForm == ".tsv" || newForm == ".tsv")
	o := &c.options
	if o.Sorted {
		c.old, c.now = c.old.sorted(m.order(c.now.columns)), c.now.sorted(m.order(c.now.columns))
	}
	o.Old, o.New = writeInput(t, "old"+oldForm, c.old.text(oldForm)), writeInput(t, "new"+newForm, c.now.text(newForm))
	for _, column := range m.on {
		o.On = append(o.On, key.Spec{Column: column})
	}
	if m.ignored != "" {
		o.Ignore = []string{m.ignored}
	}
	if m.typed { // on one side is enough
		oneOf(r, &o.Old, &o.New).Options.Types = []string{"n:num"}
	}
	o.Output.To = oneOf(r, format.CSV, format.JSONL)
	t.Logf("%+v of %s and %s, sorted: %v, to %v", m, oldForm, newForm, o.Sorted, o.Output.To)
	return c
}

func TestDiffAgreesWithModel(t *testing.T) {
	eachTrial(t, func(t *testing.T, c trial) {
		want, wantCounts := c.diff(c.old, c.now)
		out, counts := mustRun(t, c.options, inMemory)
		checkRows(t, "changes", parseRows(t, out), want)
		if counts != wantCounts {
			t.Errorf("counted %v, want %v", counts, wantCounts)
		}
		s := randomSetting(c.Rand)
		if again, againCounts := mustRun(t, c.options, s); again != out || againCounts != counts {
			t.Errorf("the result is another at %+v", s)
		}
	})
}

func TestApplyingADiffGivesTheNewSnapshot(t *testing.T) {
	eachTrial(t, func(t *testing.T, c trial) {
		// Only a diff that overlooks nothing gives every byte back.
		c.ignored, c.typed = "", false
		o := c.options
		o.Ignore, o.Old.Options.Types, o.New.Options.Types = nil, nil, nil
		o.Sorted = o.Sorted && c.on != nil
		changes := o
		changes.Output.To, changes.Output.Path = format.Unknown, filepath.Join(t.TempDir(), "changes"+oneOf(c.Rand, ".csv", ".jsonl", ".raw", ".csv.gz", ".parquet"))
		randomSetting := func(r *rand.Rand) setting {
			s := randomSetting(r)
			if changes.Output.Parquet() {
				s.memory = max(s.memory, 64<<20)
			}
			return s
		}
		mustRun(t, changes, randomSetting(c.Rand))

		o.Apply, o.WithOld, o.New = true, false, Input{Name: changes.Output.Path}
		out, _ := mustRun(t, o, randomSetting(c.Rand))
		checkRows(t, "snapshot", parseRows(t, out), c.now.sorted(c.order(c.old.columns)).rows)
		if c.on == nil {
			return
		}
		o.Old = writeInput(t, "applied."+o.Output.To.String(), out)
		again, _ := mustRun(t, o, randomSetting(c.Rand))
		checkRows(t, "snapshot after a second time", parseRows(t, again), parseRows(t, out))
	})
}

// TestFirstDuplicateIsReported puts several repeated keys in the inputs, and wants the one whose second row comes first.
func TestFirstDuplicateIsReported(t *testing.T) {
	for seed := range uint64(seedCount() / 3) {
		r := rand.New(rand.NewPCG(seed, 0))
		var inputs [2]Input
		var want string
		for side, name := range []string{"old.csv", "new.csv"} {
			ids := r.Perm(oneOf(r, 10, 20_000))
			for range r.IntN(3) + side {
				id := ids[r.IntN(len(ids))]
				for range oneOf(r, 1, 1, 2, 3000) {
					ids = slices.Insert(ids, r.IntN(len(ids)), id)
				}
			}
			var text strings.Builder
			text.WriteString("id,v\n")
			for _, id := range ids {
				fmt.Fprintf(&text, "%d,\"two\nlines%d\"\n", id, r.IntN(20))
			}
			inputs[side] = writeInput(t, name, text.String())
			first := map[int]int{}
			for i, id := range ids {
				if at, seen := first[id]; seen && want == "" {
					want = fmt.Sprintf("%s:%d: duplicate key: %[1]s:%[3]d has", inputs[side].Name, 2+2*i, 2+2*at)
				}
				first[id] = i
			}
		}
		s := randomSetting(r)
		_, _, err := run(t, Options{Old: inputs[0], New: inputs[1], On: []key.Spec{{Column: "id"}}}, s)
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("seed %d at %+v: got %v, want %s", seed, s, err, want)
		}
	}
}

// TestSortedInputFailsAtOnePlace spoils a row of each input, and wants the same error and output however far the merge reads ahead.
func TestSortedInputFailsAtOnePlace(t *testing.T) {
	const rows = 40_000
	for seed := range uint64(seedCount() / 6) {
		r := rand.New(rand.NewPCG(seed, 1))
		var inputs [2]Input
		bad := [2]int{2 * r.IntN(rows/2), 2*r.IntN(rows/2) + 1}
		for side, name := range []string{"old.csv", "new.csv"} {
			var text strings.Builder
			text.WriteString("id,v\n")
			for id := range rows {
				if fmt.Fprintf(&text, "%d,%d\n", id, side*(id%7)); id == bad[side] {
					text.WriteString(oneOf(r, "-1,early\n", "too,many,fields\n", fmt.Sprintf("%d,again\n", id)))
				}
			}
			inputs[side] = writeInput(t, name, text.String())
		}
		side := slices.Index(bad[:], min(bad[0], bad[1]))
		want := fmt.Sprintf("%s:%d: ", inputs[side].Name, bad[side]+3)
		s := randomSetting(r)
		_, _, err := run(t, Options{Old: inputs[0], New: inputs[1], On: []key.Spec{{Column: "id"}}, Sorted: true}, s)
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("seed %d at %+v: got %v, want %s", seed, s, err, want)
		}
	}
}

// TestRepeatsBeyondMemory has one row far more often than a reducer can hold it.
func TestRepeatsBeyondMemory(t *testing.T) {
	rows := func(from, to int, prefix string) string {
		var text strings.Builder
		for i := from; i < to; i++ {
			fmt.Fprintf(&text, "%ssame,%d\n", prefix, i)
		}
		return text.String()
	}
	o := Options{Old: writeInput(t, "old.csv", "v,i\n"+rows(0, 200_000, "")), New: writeInput(t, "new.csv", "v,i\n"+rows(0, 120_000, "")), Ignore: []string{"i"}}
	if out, _ := mustRun(t, o, setting{memory: 16 << 20, threads: 4}); out != "change,changed,v,i\n"+rows(120_000, 200_000, "delete,,") {
		t.Errorf("got %.80q, of %d bytes", out, len(out))
	}
}
