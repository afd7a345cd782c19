package window

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/tempspace"
	"github.com/xsort/xsort/internal/vfs"
)

var (
	seeds     = flag.Int("seeds", 40, "how many random jobs the property test tries")
	firstSeed = flag.Int("seed", 0, "the first of them")
)

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// settings are what may change how a job runs, but never its result.
type settings struct {
	memory, runLimit int64
	workers          int
	codec            rawfile.Codec
}

func (s settings) env(t testing.TB, stdout io.Writer) *job.Env {
	env := &job.Env{Context: t.Context(), Name: "xagg", FS: vfs.OS{}, Stdout: stdout, Stderr: io.Discard, Meter: new(job.Meter), Codec: s.codec}
	env.SetLimits(s.memory, s.workers)
	env.RunLimit = s.runLimit
	env.Temp = must(tempspace.New(tempspace.Options{Dirs: []string{t.TempDir()}}))
	t.Cleanup(func() { env.Temp.Close() })
	return env
}

// A question is the options that decide a result.
type question struct {
	by, orderBy, ops  []string
	sorted, keepOrder bool
}

func (q question) options(file string) Options {
	o := Options{Sorted: q.sorted, KeepOrder: q.keepOrder, ListSep: ";", Round: -1, Files: []string{file}}
	for _, k := range q.by {
		o.By = append(o.By, must(key.ParseSpec(k)))
	}
	for _, k := range q.orderBy {
		o.OrderBy = append(o.OrderBy, must(key.ParseSpec(k)))
	}
	for i, op := range q.ops {
		o.Ops = append(o.Ops, must(ParseOps(fmt.Sprintf("r%d=%s", i, op)))...)
	}
	return o
}

func randomQuestion(r *rand.Rand) question {
	q := question{
		by:      oneOf(r, nil, []string{"g"}, []string{"g"}, []string{"g", "h"}),
		orderBy: oneOf(r, nil, []string{"o"}, []string{"o:desc", "h"}, []string{"at:date"}),
		sorted:  r.IntN(3) == 0, keepOrder: r.IntN(3) == 0,
	}
	distance := func() string { return oneOf(r, "", ":0", ":2", ":300", ":2500") }
	for range 1 + r.IntN(5) {
		number, value := oneOf(r, "x", "v"), oneOf(r, "x", "v", "t", "t")
		q.ops = append(q.ops, oneOf(r,
			"row_number", "rank", "dense_rank", "lag:"+value+distance(), "lead:"+value+distance(), "fill:"+value,
			"cumsum:"+number, "cummin:"+value, "cummax:"+value, "cummax:at:date",
			"moving_sum:"+number+oneOf(r, ":1", ":2", ":7"), "moving_mean:"+number+oneOf(r, ":1", ":3", ":12"),
			"session:"+number+oneOf(r, ":0", ":2", ":0.25"), "session:at:"+oneOf(r, "90s", "30m"),
			oneOf(r, "count", "sum:"+number, "mean:"+number, "median:"+number, "distinct:"+value),
			oneOf(r, "min:", "max:", "first:", "last:")+value))
	}
	return q
}

var testColumns = []string{"id", "g", "h", "o", "at", "x", "v", "t"}

// randomNumber spells a number as JSON may, in one of some styles that have paths of their own.
func randomNumber(r *rand.Rand, style int) string {
	switch style {
	case 0:
		return strconv.Itoa(r.IntN(12) - 2)
	case 1:
		return fmt.Sprintf("%d.%02d", r.IntN(2000)-500, r.IntN(100))
	case 2:
		return oneOf(r, "7", "7.0", "7.000", "0.7e1", "0", "2.5", "25e-1", "-3", "1e-25")
	case 3:
		return oneOf(r, "", "", "-") + strconv.FormatInt(999_999_999_999_999_000+r.Int64N(1000), 10)
	case 4:
		return fmt.Sprintf("%s%d%018d.%d", oneOf(r, "", "-"), 1+r.IntN(1e6), r.Int64N(1e18), r.IntN(50))
	}
	if r.IntN(500) == 0 {
		return "1." + strings.Repeat("3", 1600)
	}
	return randomNumber(r, r.IntN(5))
}

func randomRows(r *rand.Rand) []modelRow {
	rows := make([]modelRow, oneOf(r, 1, 40, 3000, 9000))
	groups, ties, nulls := oneOf(r, 1, 3, 40, 5000), oneOf(r, 5, 100_000), oneOf(r, 2, 20, 1<<30)
	styles, longText := [2]int{r.IntN(6), r.IntN(6)}, oneOf(r, 10, 10, 3000, 14_000)
	for i := range rows {
		at := time.Unix(1_700_000_000+int64(r.IntN(ties))*60, 0).In(time.FixedZone("", r.IntN(3)*3600))
		row := modelRow{
			"g": "g" + strconv.Itoa(min(r.IntN(groups), r.IntN(groups))), "h": oneOf(r, "a", "b"), "o": strconv.Itoa(r.IntN(ties)),
			"at": at.Format(time.RFC3339), "x": randomNumber(r, styles[0]), "v": randomNumber(r, styles[1]),
			"t": oneOf(r, "ant", "bee", `b,"c`, "line\nbreak", "a text that is too long to be copied, ") + oneOf(r, "a", "b", "c", "d", "e", "f", "g"),
		}
		// A long value is neither the least nor the greatest, nor the first or the last, since that would be in every row.
		if r.IntN(400) == 0 && len(rows) > 100*groups && 100 < i && i < len(rows)-100 {
			row["t"] = oneOf(r, "bz", `bz"`) + strings.Repeat("long ", r.IntN(longText))
		}
		maps.DeleteFunc(row, func(string, string) bool { return r.IntN(nulls) == 0 })
		row["id"] = strconv.Itoa(i)
		rows[i] = row
	}
	return rows
}

func writeCSV(rows []modelRow, sep rune) []byte {
	var out bytes.Buffer
	w := csv.NewWriter(&out)
	w.Comma = sep
	_ = w.Write(testColumns)
	for _, row := range rows {
		var fields []string
		for _, column := range testColumns {
			fields = append(fields, row[column])
		}
		_ = w.Write(fields)
	}
	w.Flush()
	return out.Bytes()
}

func writeJSON(rows []modelRow) (out []byte) {
	for _, row := range rows {
		object := map[string]any{}
		for _, column := range testColumns {
			switch object[column] = row[column]; {
			case row[column] == "":
				object[column] = nil
			case column == "x" || column == "v" || column == "o":
				object[column] = json.Number(row[column])
			}
		}
		out = append(append(out, must(json.Marshal(object))...), '\n')
	}
	return out
}

func readCSV(text []byte, sep rune) (rows []modelRow) {
	r := csv.NewReader(bytes.NewReader(text))
	r.Comma = sep
	all := must(r.ReadAll())
	for _, fields := range all[1:] {
		row := modelRow{}
		for i, field := range fields {
			row[all[0][i]] = field
		}
		rows = append(rows, row)
	}
	return rows
}

func readJSON(text []byte) (rows []modelRow) {
	for line := range bytes.Lines(text) {
		var object map[string]json.RawMessage
		if err := json.Unmarshal(line, &object); err != nil {
			panic(err)
		}
		row := modelRow{}
		for name, raw := range object {
			var value string
			if json.Unmarshal(raw, &value) != nil {
				value = string(raw)
			}
			row[name] = value
		}
		rows = append(rows, row)
	}
	return rows
}

// A trial is a file, and how to read what a job makes of it.
type trial struct {
	Options
	read func([]byte) []modelRow
}

func randomTrial(t *testing.T, r *rand.Rand, q question, rows []modelRow) trial {
	sep, name := oneOf(r, ',', ',', '|'), "in.csv"
	data, read := writeCSV(rows, sep), func(text []byte) []modelRow { return readCSV(text, sep) }
	if r.IntN(3) == 0 {
		data, read, name = writeJSON(rows), readJSON, "in.jsonl"
	}
	file := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(file, data, 0o600); err != nil {
		t.Fatal(err)
	}
	o := q.options(file)
	switch o.Output.To = oneOf(r, format.Unknown, format.Unknown, format.CSV, format.JSONL); o.Output.To {
	case format.CSV:
		o.Input.ListFields, read = true, func(text []byte) []modelRow { return readCSV(text, ',') }
	case format.JSONL:
		read = readJSON
	}
	return trial{o, read}
}

func run(t *testing.T, s settings, o Options) ([]byte, *job.Meter) {
	t.Helper()
	var out bytes.Buffer
	env := s.env(t, &out)
	if err := pipeline.Run(env, New(o)); err != nil {
		t.Fatalf("%+v: %v", s, err)
	}
	if uses := env.Memory.Uses(); len(uses) > 0 {
		t.Errorf("the job still holds %v", uses)
	}
	return out.Bytes(), env.Meter
}

func TestWindowsAgainstTheModel(t *testing.T) {
	count := *seeds
	if testing.Short() {
		count = min(count, 8)
	}
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(uint64(seed), 17))
			q, rows := randomQuestion(r), randomRows(r)
			if q.sorted {
				slices.SortStableFunc(rows, func(a, b modelRow) int { return compareRows(q.by, a, b) })
			}
			trial := randomTrial(t, r, q, rows)
			t.Logf("%+v on %d rows of %s, to %v", q, len(rows), filepath.Base(trial.Files[0]), trial.Output.To)
			roomy, _ := run(t, settings{memory: 1 << 30, workers: oneOf(r, 1, 2, 6)}, trial.Options)
			got, want := trial.read(roomy), q.model(rows)
			if len(got) != len(want) {
				t.Fatalf("%d rows, want %d", len(got), len(want))
			}
			for i := range want {
				if !maps.Equal(got[i], want[i]) {
					t.Fatalf("row %d is\n%.80q, want\n%.80q", i, got[i], want[i])
				}
			}
			tight := settings{
				memory: oneOf[int64](r, 16<<20, 24<<20, 128<<20), runLimit: oneOf[int64](r, 0, 1, 3000, 100_000),
				workers: oneOf(r, 1, 2, 3, 8), codec: oneOf(r, rawfile.None, rawfile.Snappy),
			}
			if out, _ := run(t, tight, trial.Options); !bytes.Equal(out, roomy) {
				t.Errorf("the output differs under %+v", tight)
			}
		})
	}
}

func TestOnlyRowsThatAreStillNeededGoToDisk(t *testing.T) {
	if testing.Short() {
		t.Skip("it reads millions of rows")
	}
	const rows = 400_000
	file := filepath.Join(t.TempDir(), "in.csv")
	data := []byte("v\n")
	for i := range rows {
		data = fmt.Appendf(data, "%d\n", i)
	}
	if err := os.WriteFile(file, data, 0o600); err != nil {
		t.Fatal(err)
	}
	for op, want := range map[string]struct {
		last   string
		spills bool
	}{
		"cumsum:v": {"79999800000", false}, "lag:v:1000": {"398999", false}, "lead:v:1000": {"", false},
		"lag:v:300000": {"99999", true}, "moving_sum:v:300000": {"74999850000", true}, "median:v": {"199999.5", true},
	} {
		out, meter := run(t, settings{memory: 16 << 20, workers: 2}, question{ops: []string{op}}.options(file))
		if spilled := meter.SpilledBytes.Load(); !bytes.HasSuffix(out, []byte("\n399999,"+want.last+"\n")) || (spilled > 0) != want.spills {
			t.Errorf("%s ends in %q and spilled %d bytes", op, out[len(out)-30:], spilled)
		}
	}
}

func TestOperationsHaveOneSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"n=ROW_NUMBER": "", "lag:v": "lag:v:1", "lead:a\\:b:3": "", "cummax:day:date:desc": "", "moving_mean:v:07": "moving_mean:v:7",
		"session:at:1.5d": "session:at:36h0m0s", "session:x:2.50": "", "session:at:90s:date=%s": "session:at:1m30s:date=%s", "p99:v": "",
	} {
		want = cmp.Or(want, strings.TrimPrefix(strings.ToLower(text), "n="))
		if got := must(ParseOps(text))[0].String(); got != want {
			t.Errorf("%s is spelled %s, want %s", text, got, want)
		}
	}
}
