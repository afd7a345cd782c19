package agg

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/aggregate/state"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/tempspace"
	"github.com/xsort/xsort/internal/vfs"
)

var (
	seeds     = flag.Int("seeds", 30, "how many random jobs each property test tries")
	firstSeed = flag.Int("seed", 0, "the first of them")
)

// settings are what may change how a job runs, but never its result.
type settings struct {
	memory         int64
	runLimit       int64 // for a cap that is large enough for many workers
	workers, fanIn int
	codec          rawfile.Codec
	checkpoint     string
	stdout         io.Writer
}

func randomSettings(r *rand.Rand) settings {
	if r.IntN(3) == 0 { // small tables on enough workers to share them
		return settings{memory: 128 << 20, runLimit: oneOf[int64](r, 1, 5000, 100_000), workers: oneOf(r, 3, 8), codec: rawfile.Snappy}
	}
	return settings{
		memory:  oneOf[int64](r, 1, 300, 5000, 100_000, 16<<20, 64<<20, 1<<30),
		workers: oneOf(r, 1, 2, 2, 5), fanIn: oneOf(r, 0, 0, 3, 8), codec: oneOf(r, rawfile.None, rawfile.Snappy),
	}
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newEnv(t testing.TB, s settings, stdout io.Writer) *job.Env {
	env := &job.Env{
		Context: t.Context(), Name: "xagg", FS: vfs.OS{}, Stdout: cmp.Or(s.stdout, stdout), Stderr: io.Discard, Meter: new(job.Meter),
		Codec: s.codec, FanIn: s.fanIn, Checkpoint: s.checkpoint,
	}
	env.SetLimits(s.memory, s.workers)
	env.RunLimit = cmp.Or(s.runLimit, env.RunLimit)
	env.Temp = must(tempspace.New(tempspace.Options{Dirs: []string{os.TempDir()}}))
	return env
}

// runJob returns what a job writes, and checks that it gives back all its memory.
func runJob(t testing.TB, s settings, options Options) (string, *job.Meter, error) {
	t.Helper()
	var out bytes.Buffer
	env := newEnv(t, s, &out)
	defer env.Temp.Close()
	options.ListSep, options.Round = ";", -1
	err := pipeline.Run(env, New(options))
	if uses := env.Memory.Uses(); len(uses) > 0 {
		t.Errorf("the job still holds %v", uses)
	}
	return out.String(), env.Meter, err
}

func mustRun(t testing.TB, s settings, options Options) string {
	t.Helper()
	out, _, err := runJob(t, s, options)
	if err != nil {
		t.Fatalf("%+v: %v", s, err)
	}
	return out
}

func specsOf(keys []string) (specs []key.Spec) {
	for _, k := range keys {
		specs = append(specs, must(key.ParseSpec(k)))
	}
	return specs
}

var testColumns = []string{"id", "k", "j", "x", "y", "p", "t", "pad"}

// randomNumber avoids those that lie halfway between two floats, where geomean and harmmean may round either way.
func randomNumber(r *rand.Rand, style int) string {
	for {
		text := anyNumber(r, style)
		if x := ratOf(text); !x.IsInt() || x.Num().BitLen()-int(x.Num().TrailingZeroBits()) != 54 {
			return text
		}
	}
}

func anyNumber(r *rand.Rand, style int) string {
	switch style {
	case 0:
		return strconv.Itoa(r.IntN(12) - 2)
	case 1:
		return fmt.Sprintf("%d.%02d", r.IntN(2000)-500, r.IntN(100))
	case 2:
		return oneOf(r, "7", "7.0", "07", "7.00", "+7", "0.7e1", "-0", "0", "2.5", "25e-1")
	case 3:
		return strconv.FormatInt(999_999_999_999_999_000+r.Int64N(1000), 10)
	case 4:
		return fmt.Sprintf("%d.%de%d", r.IntN(19)-9, r.Int64N(1e15), r.IntN(60)-30)
	case 5:
		return fmt.Sprintf("%s%d%018d.%d", oneOf(r, "", "-"), r.IntN(1e6), r.Int64N(1e18), r.IntN(50))
	}
	if r.IntN(40) == 0 { // in several size classes, and past the length at which a worker takes the turn
		return fmt.Sprintf("%d.%s%d", r.IntN(3), strings.Repeat("3", oneOf(r, 70, 400, 1600)), r.IntN(10))
	}
	return randomNumber(r, r.IntN(6))
}

func randomText(r *rand.Rand, variety int) string {
	text := oneOf(r, "a", "A", "bb", "b,\"b", "\x01x", "customer-", "Customer-", "a rather long value, ") + strconv.Itoa(r.IntN(variety))
	switch long := oneOf(r, 300, 300, 5000, 8000); r.IntN(300) {
	case 0:
		text += strings.Repeat("long ", long)
	case 1, 2: // so that only their ends order them
		text = strings.Repeat("long ", long) + text
	}
	return text
}

// randomRows are padded, so that a few hundred of them fill several chunks.
func randomRows(r *rand.Rand) (rows []modelRow) {
	n, keys, variety := oneOf(r, 0, 1, 7, 60, 300, 700), oneOf(r, 1, 3, 40, 1000), oneOf(r, 2, 500)
	xStyle, yStyle, keyStyle, pad := r.IntN(7), r.IntN(7), r.IntN(3), oneOf(r, 0, 0, 900, 2500)
	for id := range n {
		row := modelRow{
			"id": strconv.Itoa(id), "k": randomText(r, keys), "j": randomNumber(r, oneOf(r, 0, 2)), "t": randomText(r, variety),
			"x": randomNumber(r, xStyle), "y": randomNumber(r, yStyle), "p": strings.Trim(randomNumber(r, xStyle), "-"),
		}
		row["pad"] = strings.Repeat("-", pad)
		if keyStyle == 0 || keyStyle == 1 && r.IntN(2) == 0 {
			row["k"] = strconv.Itoa(r.IntN(keys))
		}
		if r.IntN(300) == 0 {
			row["pad"] = strings.Repeat("=", 90_000)
		}
		for _, column := range testColumns[1:] {
			if r.IntN(15) == 0 {
				row[column] = ""
			}
		}
		rows = append(rows, row)
	}
	return rows
}

func csvOf(records [][]string) string {
	var text strings.Builder
	_ = csv.NewWriter(&text).WriteAll(records) // a builder cannot fail
	return text.String()
}

func tableOf(rows []modelRow, columns []string) string {
	records := [][]string{columns}
	for _, row := range rows {
		var record []string
		for _, column := range columns {
			record = append(record, row[column])
		}
		records = append(records, record)
	}
	return csvOf(records)
}

func writeFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func forSeeds(t *testing.T, test func(t *testing.T, r *rand.Rand)) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(strconv.Itoa(seed), func(t *testing.T) { test(t, rand.New(rand.NewPCG(uint64(seed), 1))) })
	}
}

func sameText(t *testing.T, what, got, want string) {
	t.Helper()
	if got == want {
		return
	}
	a, b := strings.Split(got, "\n"), strings.Split(want, "\n")
	line := 0
	for line < min(len(a), len(b))-1 && a[line] == b[line] {
		line++
	}
	t.Fatalf("%s: %d lines, want %d; line %d is\n%.700q, want\n%.700q", what, len(a), len(b), line+1, a[line], b[line])
}

// goldenOps are those that the golden file of states was written with. A new operation goes in modelOps.
var goldenOps = strings.Fields(`count count:t nulls:x sum:x sum:y range:x mean:x geomean:p harmmean:p geomean:x harmmean:y
	var:x stddev:x pvar:y pstddev:y skew:x pskew:y kurtosis:x pkurtosis:y cov:x:y pcov:y:x corr:x:y corr:x:x
	min:x max:x max:y:num min:t max:t max:t:nocase min:x:text max:j min:j:desc first:t last:t last:x argmin:x:t argmax:j:id argmax:t:x:nocase
	median:x p0:x p100:y p25:x p99.9:y p33.33333333333:x iqr:x mad:x mad:y median:j mode:t mode:j mode:j:num mode:t:nocase
	distinct:t distinct:x distinct:j:num distinct:t:nocase list:t list:x set:t set:j set:j:num set:t:nocase const:c`)

var modelOps = slices.Clone(goldenOps)

func randomKeys(r *rand.Rand) []string {
	return oneOf(r, nil, []string{"k"}, []string{"k"}, []string{"k:nocase"}, []string{"k:desc"}, []string{"j:num"}, []string{"j", "k:text"})
}

func modelResults(rows []modelRow, by, ops []string) string {
	var header []string
	for _, k := range by {
		header = append(header, strings.Split(k, ":")[0])
	}
	records, groups := [][]string{nil}, modelGroups(rows, by)
	if len(by) == 0 {
		groups = [][]modelRow{rows}
	}
	for _, group := range groups {
		var record []string
		for _, column := range header {
			record = append(record, group[0][column])
		}
		for _, op := range ops {
			record = append(record, modelResult(op, group))
		}
		records = append(records, record)
	}
	for i := range ops {
		header = append(header, fmt.Sprint("r", i))
	}
	records[0] = header
	return csvOf(records)
}

func TestResultsMatchTheModel(t *testing.T) {
	forSeeds(t, func(t *testing.T, r *rand.Rand) {
		rows, by, ops := randomRows(r), randomKeys(r), []string{"count"}
		for _, i := range r.Perm(len(modelOps))[:oneOf(r, 1, 4, 12)] {
			ops = append(ops, modelOps[i])
		}
		options := Options{By: specsOf(by), Ops: namedOps(ops)}
		run := func(sorted, partial bool, files ...string) string {
			s, o := randomSettings(r), options
			t.Logf("by %v: %v; %d rows, sorted %v, partial %v, %+v", by, ops, len(rows), sorted, partial, s)
			o.Sorted, o.Partial, o.Files = sorted, partial, files
			return mustRun(t, s, o)
		}
		write := func(rows []modelRow) string { return writeFile(t, "in.csv", tableOf(rows, testColumns)) }

		want, whole := modelResults(rows, by, ops), write(rows)
		sorted := write(slices.Concat(modelGroups(rows, by)...))
		sameText(t, "unsorted", run(false, false, whole), want)
		sameText(t, "sorted", run(true, false, sorted), want)

		a := r.IntN(len(rows) + 1)
		b := a + r.IntN(len(rows)-a+1)
		middle := writeFile(t, "middle.raw", run(false, true, write(rows[a:b])))
		front := writeFile(t, "front.raw", run(false, true, write(rows[:a]), middle))
		sameText(t, "states, then rows", run(false, false, front, write(rows[b:])), want)
		states := run(false, true, front, write(rows[b:]))
		sameText(t, "states alone", run(false, false, writeFile(t, "all.raw", states)), want)
		sameText(t, "stored states", recordsOf(t, states), recordsOf(t, run(true, true, sorted)))
	})
}

// recordsOf decodes a raw file, one row to a line.
func recordsOf(t testing.TB, file string) string {
	t.Helper()
	var text strings.Builder
	r := must(rawfile.NewReader(strings.NewReader(file)))
	for r.Next() {
		fmt.Fprintf(&text, "%q %q\n", r.Key(), r.Payload())
	}
	if err := r.Err(); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func randomChoice(r *rand.Rand) Options {
	return Options{Choice: oneOf(r, Distinct, Head, Head, Tail, Tail, Repeated, Unique), N: oneOf[int64](r, 0, 1, 2, 5, 40, 400), KeepOrder: r.IntN(3) == 0}
}

func TestWholeRowsMatchTheModel(t *testing.T) {
	forSeeds(t, func(t *testing.T, r *rand.Rand) {
		rows, by, options, columns := randomRows(r), randomKeys(r), randomChoice(r), testColumns
		orderBy := oneOf(r, nil, nil, []string{"x"}, []string{"j:num:desc"}, []string{"t", "j"})
		options.By = specsOf(by)
		if options.rowIsKey() {
			by, columns, orderBy = []string{"k", "j"}, []string{"k", "j"}, nil
			options.Input.KeepEmpty = true
		}
		options.OrderBy = specsOf(orderBy)
		for _, options.Sorted = range []bool{false, true} {
			if options.Sorted {
				rows = slices.Concat(modelGroups(rows, by)...)
				for i, row := range rows {
					row["id"] = strconv.Itoa(i)
				}
			}
			s := randomSettings(r)
			t.Logf("%d rows, %q, sorted %v, %+v", len(rows), options.identity().Work, options.Sorted, s)
			options.Files = []string{writeFile(t, "in.csv", tableOf(rows, columns))}
			sameText(t, "rows", mustRun(t, s, options), tableOf(modelChoice(rows, by, orderBy, options), columns))
		}
	})
}

// Many short lines take the paths that a few wide rows cannot: tables that grow, and step aside.
func TestLinesMatchTheModel(t *testing.T) {
	forSeeds(t, func(t *testing.T, r *rand.Rand) {
		lines, variety := make([]string, oneOf(r, 5, 3000, 3000, 90_000)), oneOf(r, 3, 2000, 40_000, 1<<30)
		counts, front := map[string]int{}, oneOf(r, "", "", "\x00\x01 ten-", "a front that is too long for a record")
		for i := range lines {
			if r.IntN(100) > 0 {
				lines[i] = front + strconv.Itoa(r.IntN(variety))
			}
			counts[lines[i]]++
		}
		options := Options{Choice: oneOf(r, NoRows, Distinct, Repeated, Unique), Sorted: r.IntN(4) == 0}
		options.Count = options.Choice == NoRows || options.Choice != Distinct && r.IntN(3) == 0
		options.KeepOrder = !options.Count && r.IntN(2) == 0
		if options.Sorted {
			slices.Sort(lines)
		}
		options.Files = []string{writeFile(t, "in", strings.Join(lines, "\n")+"\n")}
		if !options.KeepOrder {
			slices.Sort(lines)
		}
		var want strings.Builder
		seen := map[string]bool{}
		for _, line := range lines {
			skip := seen[line] && (options.Count || options.Choice == Distinct) ||
				options.Choice == Repeated && counts[line] == 1 || options.Choice == Unique && counts[line] > 1
			seen[line] = true
			if skip {
				continue
			}
			if options.Count {
				want.WriteString(strconv.Itoa(counts[line]) + "\t")
			}
			want.WriteString(line + "\n")
		}
		s := randomSettings(r)
		t.Logf("%d lines, %q, sorted %v, %+v", len(lines), options.identity().Work, options.Sorted, s)
		sameText(t, "lines", mustRun(t, s, options), want.String())
	})
}

func TestTheFirstErrorInTheInputWins(t *testing.T) {
	rows := "k,v\n" + strings.Repeat("a,1\n", 100_000)
	for _, c := range []struct {
		rest, ops, want string
		sorted          bool
	}{
		{"a,n/a\n" + strings.Repeat("a,x\n", 100_000), "max:v", `:100002: column "v" mixes the text "n/a"`, false},
		{"0,1\n" + strings.Repeat("a,x\n", 100_000), "sum:v", ":100002: disorder", true},
		{"a,x\n0,1\n", "max:v", ":100002: column", true},
	} {
		options := Options{By: specsOf([]string{"k"}), Ops: must(state.ParseOps(c.ops)), Sorted: c.sorted}
		options.Files = []string{writeFile(t, "in.csv", rows+c.rest)}
		_, _, err := runJob(t, settings{memory: 64 << 20, workers: 4}, options)
		if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, job.ErrDisorder) != strings.Contains(c.want, "disorder") {
			t.Errorf("%s: got %v, want %s", c.ops, err, c.want)
		}
	}
}

func TestRowsAtTheLimitAmongShortOnes(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	var rows []modelRow
	for id := range 40_000 {
		row := modelRow{"id": strconv.Itoa(id), "k": fmt.Sprint("k", r.IntN(9000)), "t": "short"}
		if id%5000 == 4999 {
			row["t"] = fmt.Sprint("x", id, strings.Repeat("y", 1<<20-300))
		}
		rows = append(rows, row)
	}
	by, ops := []string{"k:text"}, []string{"count", "median:id", "distinct:t", "max:t:text"}
	options := Options{By: specsOf(by), Ops: namedOps(ops), Files: []string{writeFile(t, "in.csv", tableOf(rows, []string{"id", "k", "t"}))}}
	sameText(t, "results", mustRun(t, settings{memory: 16 << 20, workers: 2}, options), modelResults(rows, by, ops))
}
