package sink

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/tempspace"
	"github.com/xsort/xsort/internal/turn"
	"github.com/xsort/xsort/internal/vfs"
)

func newEnv(t testing.TB, workers int) (*job.Env, *bytes.Buffer) {
	stdout := new(bytes.Buffer)
	env := &job.Env{FS: vfs.OS{}, Stdout: stdout, Meter: new(job.Meter)}
	env.SetLimits(16<<20, workers)
	t.Cleanup(env.Memory.Close)
	var err error
	env.Temp, err = tempspace.New(tempspace.Options{Dirs: []string{t.TempDir()}})
	must(t, err)
	t.Cleanup(func() { env.Temp.Close() })
	return env, stdout
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// create opens an output, and starts it with no more than it has declared.
func create(env *job.Env, options Options, from text.Schema) (*Output, error) {
	options.BuildsRows = 1
	out, err := Open(env, options, from)
	if err != nil {
		return nil, err
	}
	least := out.Need().On(env.Workers, env.MaxRow())
	env.Memory.SetBudget(least)
	return out, out.Start(mem.Grant{Scope: env.Memory, Workers: env.Workers, MaxRow: env.MaxRow(), Memory: least})
}

func csvSchema(names ...string) text.Schema {
	schema := text.Schema{Dialect: text.CSV(), Header: []byte(strings.Join(names, ",") + "\n")}
	for _, name := range names {
		schema.Columns = append(schema.Columns, text.Column{Name: name})
	}
	return schema
}

// writeAll writes the rows in random stretches on all workers, by every way of adding them.
func writeAll(env *job.Env, out *Output, rows [][]byte, random *rand.Rand) error {
	var queue turn.Queue
	var mu sync.Mutex
	return queue.Run(env.Workers, func(int) error {
		for w := out.NewWriter(); queue.Err() == nil; {
			mu.Lock()
			n, way, place := min(len(rows), 1+random.IntN(1<<random.IntN(14))), random.IntN(3), queue.Take()
			stretch := rows[:n]
			rows = rows[n:]
			mu.Unlock()
			w.Begin(place)
			for _, row := range stretch {
				if way == 0 {
					w.Add(row, row)
				} else if way == 1 {
					w.Commit(row, append(w.Space(len(row)/2), row...))
				}
			}
			if way == 2 {
				w.AddAll(stretch, stretch)
			}
			if place.Done(w.End()); n == 0 {
				break
			}
		}
		return nil
	})
}

// randomValues returns ascending pairs, a few of them longer than any writer's buffer.
func randomValues(random *rand.Rand) (values [][]string) {
	for i := range 20000 {
		length := random.IntN(40)
		if random.IntN(4000) == 0 {
			length = random.IntN(100000)
		}
		values = append(values, []string{fmt.Sprintf("%06d", i), "v" + strings.Repeat([]string{"abc", "é,\"", "x\ny"}[i%3], length)})
	}
	return values
}

func decompress(t *testing.T, path string) []byte {
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	var r io.Reader = file
	switch filepath.Ext(path) {
	case ".gz":
		r, err = gzip.NewReader(file)
	case ".zst":
		r, err = zstd.NewReader(file, zstd.WithDecoderConcurrency(1))
	}
	must(t, err)
	data, err := io.ReadAll(r)
	must(t, err)
	return data
}

func readBack(t *testing.T, name string, data []byte) (values [][]string) {
	switch {
	case strings.Contains(name, ".jsonl"):
		for line := range bytes.Lines(data) {
			var row struct{ K, V string }
			must(t, json.Unmarshal(line, &row))
			values = append(values, []string{row.K, row.V})
		}
		return values
	case strings.Contains(name, ".raw"):
		r, err := rawfile.NewReader(bytes.NewReader(data))
		must(t, err)
		for data = r.Header().Text.Header; r.Next(); data = append(data, r.Payload()...) {
			if !bytes.Equal(r.Key(), r.Payload()) {
				t.Fatalf("the row %.20q has the key %.20q", r.Payload(), r.Key())
			}
		}
		must(t, r.Err())
	}
	values, err := csv.NewReader(bytes.NewReader(data)).ReadAll()
	must(t, err)
	return values[1:]
}

func TestEveryFormatKeepsRowsAndOrder(t *testing.T) {
	for seed, name := range []string{"o", "o.gz", "o.csv.zst", "o.jsonl", "o.jsonl.gz", "o.raw", "o.raw.zst"} {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			values := randomValues(random)
			var rows [][]byte
			var row bytes.Buffer
			for writer, i := csv.NewWriter(&row), 0; i < len(values); i++ {
				must(t, writer.WriteAll(values[i:i+1]))
				rows = append(rows, bytes.Clone(row.Next(row.Len())))
			}
			env, _ := newEnv(t, 4)
			path, schema := filepath.Join(t.TempDir(), name), csvSchema("k", "v")
			schema.Order = []rawfile.SortKey{{Spec: "k"}}
			out, err := create(env, Options{Path: path}, schema)
			must(t, err)
			must(t, writeAll(env, out, rows, random))
			must(t, out.Commit())
			if got := readBack(t, name, decompress(t, path)); !slices.EqualFunc(got, values, slices.Equal) {
				t.Errorf("the %d rows read back differ from the %d written", len(got), len(values))
			}
			if env.Meter.RowsOut.Load() != int64(len(rows)) || env.Memory.Left() != env.Memory.Budget() {
				t.Errorf("counted %d rows, and still holds %v", env.Meter.RowsOut.Load(), env.Memory.Uses())
			}
		})
	}
}

func TestLinesOfEveryLengthGetTheirEnd(t *testing.T) {
	env, stdout := newEnv(t, 2)
	out, err := create(env, Options{}, text.Schema{Dialect: text.Dialect{LineEnd: "\x00"}})
	must(t, err)
	limit, text := out.writers[0].limit, bytes.Repeat([]byte("0123456789"), 50000)
	var lines [][]byte
	for _, n := range []int{0, 1, limit - 3, 0, 0, limit - 1, limit, 0, limit + 1, 33, len(text), 0} {
		lines = append(lines, text[:n])
	}
	lines = slices.Repeat(lines, 8)
	must(t, writeAll(env, out, lines, rand.New(rand.NewPCG(1, 1))))
	must(t, out.Commit())
	if want := append(bytes.Join(lines, []byte{0}), 0); !bytes.Equal(stdout.Bytes(), want) {
		t.Errorf("got %d bytes, which differ from the %d wanted", stdout.Len(), len(want))
	}
}

func TestHeaderWaitsForARowOrTheEnd(t *testing.T) {
	for _, commit := range []bool{false, true} {
		env, stdout := newEnv(t, 1)
		out, err := create(env, Options{}, csvSchema("a", "b"))
		must(t, err)
		must(t, out.NewWriter().End())
		want := ""
		if commit {
			want = "a,b\n"
			must(t, out.Commit())
		}
		if out.Abort(); stdout.String() != want {
			t.Errorf("got %q, want %q", stdout, want)
		}
	}
}

type failedTurn struct{}

func (failedTurn) Wait() error { return io.ErrClosedPipe }

func TestNothingIsWrittenAfterAnEarlierError(t *testing.T) {
	for _, to := range Formats() {
		env, stdout := newEnv(t, 1)
		out, err := create(env, Options{To: to}, csvSchema("a"))
		must(t, err)
		w := out.NewWriter()
		w.Begin(failedTurn{})
		for range 200000 {
			w.Commit(nil, append(w.Space(8), "1234567\n"...))
		}
		if err := w.End(); !errors.Is(err, io.ErrClosedPipe) || stdout.Len() > 0 {
			t.Errorf("%s: End gave %v after %d bytes", to, err, stdout.Len())
		}
	}
}

// On one goroutine, a writer that waited for its turn would never return.
func TestALaterTurnDoesNotWait(t *testing.T) {
	for _, options := range []Options{{}, {To: format.JSONL}, {To: format.Table}, {To: format.Raw}} {
		env, stdout := newEnv(t, 2)
		out, err := create(env, options, csvSchema("k"))
		must(t, err)
		var queue turn.Queue
		first, w := queue.Take(), out.NewWriter()
		write := func(place *turn.Turn, rows ...[]byte) {
			w.Begin(place)
			w.AddAll(nil, rows)
			place.Done(w.End())
		}
		write(queue.Take(), []byte("second\n"))
		for range 10 { // more than there are buffers
			write(queue.Take())
		}
		if stdout.Len() > 0 {
			t.Errorf("%v: %q was written out of turn", options.To, stdout)
		}
		write(first, []byte("first\n"))
		must(t, cmp.Or(queue.Err(), out.Commit()))
		if at := strings.Index(stdout.String(), "first"); at < 0 || strings.Index(stdout.String(), "second") < at {
			t.Errorf("%v: got %q", options.To, stdout)
		}
	}
}

// A long row takes another path than a short one, and which it is depends on the cap.
func TestOutputIsTheSameAtAnyCap(t *testing.T) {
	var rows [][]byte
	for _, n := range []int{1, 5000, 30, 12000, 1, 40000, 7} {
		rows = append(rows, fmt.Appendf(nil, "%s,%d\r\n", strings.Repeat("é\"\x01", n), n))
	}
	for _, to := range []format.Format{format.CSV, format.TSV, format.JSONL, format.Table, format.Msgpack} {
		var outputs []string
		for _, surplus := range []int64{0, 64 << 20} {
			env, stdout := newEnv(t, 1)
			out, err := Open(env, Options{To: to}, csvSchema("text", "n"))
			must(t, err)
			env.Memory.SetBudget(out.Need().On(1, env.MaxRow()) + surplus)
			must(t, out.Start(mem.Grant{Workers: 1, MaxRow: env.MaxRow(), Memory: env.Memory.Budget(), Surplus: surplus}))
			w := out.NewWriter()
			w.AddAll(nil, rows)
			must(t, cmp.Or(w.End(), out.Commit()))
			outputs = append(outputs, stdout.String())
		}
		if outputs[0] != outputs[1] {
			t.Errorf("%v: the outputs differ, with %d and %d bytes", to, len(outputs[0]), len(outputs[1]))
		}
	}
}

func TestDialect(t *testing.T) {
	semicolons := text.Dialect{Format: text.Delimited, Sep: ';', Quoted: true, LineEnd: "\r\n"}
	commas, tabs := text.CSV(), text.TSV()
	commas.LineEnd, tabs.LineEnd = "\r\n", "\r\n"
	for _, c := range []struct {
		options  Options
		in, want text.Dialect
	}{
		{Options{Path: "a.CSV.gz"}, semicolons, semicolons},
		{Options{Path: "a.csv", To: format.CSV}, semicolons, commas},
		{Options{Path: "a.tsv"}, semicolons, tabs},
		{Options{Path: "a.csv"}, tabs, commas},
		{Options{Path: "a.ndjson"}, tabs, text.JSONL()},
		{Options{Path: "a.jsonl", To: format.Raw}, tabs, tabs},
		{Options{Path: "a.csv"}, text.Dialect{}, text.Dialect{}},
	} {
		if got := c.options.Dialect(c.in); got != c.want {
			t.Errorf("%+v of %+v: got %+v, want %+v", c.options, c.in, got, c.want)
		}
	}
}

func TestTableWidensAfterItsSample(t *testing.T) {
	const pastTheSample = 1 << 15
	env, stdout := newEnv(t, 2)
	out, err := create(env, Options{To: format.Table}, csvSchema("name", "n"))
	must(t, err)
	rows := slices.Repeat([][]byte{[]byte("日本,10\n")}, pastTheSample)
	rows = append(rows, []byte("\"longer\n\",7\n"), []byte("a,\n"), []byte(",1\n"))
	must(t, writeAll(env, out, rows, rand.New(rand.NewPCG(2, 2))))
	must(t, out.Commit())
	want := "name   n\n" + strings.Repeat("日本  10\n", pastTheSample) + "longer\\n   7\na\n           1\n"
	if got := stdout.String(); got != want {
		t.Errorf("got %q ... %q", got[:40], got[len(got)-60:])
	}
}

func TestEscaperKeepsOnlyLineEndsAndTabs(t *testing.T) {
	for _, c := range []struct{ lineEnd, rows, want string }{
		{"\n", "a\x1b[2J\tb\r\n", "a\\x1b[2J\tb\\r\n"},
		{"\r\n", "a\rb\r\nc\n", "a\\rb\nc\n"},
		{"\x00", "a\nb\x00", "a\\nb\n"},
		{"\n", strings.Repeat("日", 9000) + "\n", strings.Repeat("日", 9000) + "\n"},
	} {
		var got strings.Builder
		_, err := (&escaper{to: &got, lineEnd: c.lineEnd}).Write([]byte(c.rows))
		if must(t, err); got.String() != c.want {
			t.Errorf("got %.40q, want %.40q", got.String(), c.want)
		}
	}
}

func BenchmarkAdd(b *testing.B) {
	env, _ := newEnv(b, 1)
	env.Stdout = io.Discard
	out, err := create(env, Options{}, text.Schema{})
	must(b, err)
	w, row := out.NewWriter(), make([]byte, 13, 64)
	for b.Loop() {
		w.Add(nil, row)
	}
	must(b, w.End())
}
