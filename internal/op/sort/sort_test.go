package sort

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"math/big"
	"math/rand/v2"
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

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// run sorts input at random settings.
func run(t *testing.T, r *rand.Rand, options Options, input string) string {
	t.Helper()
	var stdout bytes.Buffer
	env := &job.Env{
		Context: t.Context(), FS: vfs.OS{}, Stdin: strings.NewReader(input), Stdout: &stdout, Stderr: io.Discard, Meter: new(job.Meter),
		Codec: pick(r, rawfile.Snappy, rawfile.None, rawfile.Zstd), FanIn: pick(r, 0, 2, 5),
	}
	env.SetLimits(pick[int64](r, 1, 3000, 100_000, 16<<20, 24<<20, 256<<20), pick(r, 1, 2, 3, 8))
	defer env.Memory.Close()
	var err error
	if env.Temp, err = tempspace.New(tempspace.Options{Dirs: []string{t.TempDir()}}); err != nil {
		t.Fatal(err)
	}
	defer env.Temp.Close()
	if err := pipeline.Run(env, New(options)); err != nil {
		t.Fatalf("cap %d, runs of %d, %d workers, %s: %v", env.Cap, env.RunLimit, env.Workers, env.Codec, err)
	}
	return stdout.String()
}

// A value is a field as the model sees it.
type value struct {
	text   string
	number *big.Rat
}

type modelRow struct {
	text   string
	values []value
}

func randomValue(r *rand.Rand, spread int, onlyNumbers bool) value {
	var text string
	switch n := r.IntN(spread) - spread/3; r.IntN(9) {
	case 0:
		return value{}
	case 1, 2:
		text = fmt.Sprint(n)
	case 3:
		text = fmt.Sprintf("%d.%02d", n, r.IntN(3)*10)
	case 4:
		text = fmt.Sprintf(pick(r, "%05d", "%de1", "%+d", "%d00000000000000000000001"), n)
	default:
		if text = fmt.Sprint(n * 7); !onlyNumbers {
			return value{text: pick(r, "x", "é", "a,b", `say "`, "two\nlines", "a long front that many values share ") + text}
		}
	}
	number, _ := new(big.Rat).SetString(text)
	return value{text, number}
}

func compareValues(spec key.Spec, a, b value) int {
	if a.text == "" || b.text == "" {
		order := cmp.Compare(min(len(b.text), 1), min(len(a.text), 1))
		if spec.NullsFirst {
			return -order
		}
		return order
	}
	order := strings.Compare(a.text, b.text)
	switch {
	case spec.Type == key.TypeText:
	case spec.Type == key.TypeNum:
		order = a.number.Cmp(b.number)
	case a.number != nil && b.number != nil:
		order = cmp.Or(a.number.Cmp(b.number), order)
	case a.number != nil:
		order = -1
	case b.number != nil:
		order = 1
	}
	if spec.Desc {
		return -order
	}
	return order
}

func naive[T any](rows []T, o Options, compare func(a, b T) int) []T {
	slices.SortStableFunc(rows, compare)
	if o.Order.Unique {
		rows = slices.CompactFunc(rows, func(a, b T) bool { return compare(a, b) == 0 })
	}
	if o.Limit != NoLimit {
		rows = rows[:min(int64(len(rows)), o.Limit)]
	}
	return rows
}

func randomOptions(r *rand.Rand) Options {
	return Options{
		Order: key.LineOrder{Unique: r.IntN(4) == 0, Reverse: r.IntN(4) == 0},
		Limit: pick[int64](r, NoLimit, NoLimit, NoLimit, 1, 50),
	}
}

func eachSeed(t *testing.T, test func(*testing.T, *rand.Rand)) {
	seeds := uint64(80)
	if testing.Short() {
		seeds = 20
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { test(t, rand.New(rand.NewPCG(seed, 2))) })
	}
}

func TestTablesAgreeWithStableSort(t *testing.T) {
	eachSeed(t, func(t *testing.T, r *rand.Rand) {
		o := randomOptions(r)
		o.Input.Format = format.CSV
		for i := range 1 + r.IntN(3) {
			o.By = append(o.By, key.Spec{
				Column: string(rune('a' + i)), Type: pick(r, key.Untyped, key.TypeText, key.TypeNum),
				Desc: r.IntN(2) == 0, NullsFirst: r.IntN(3) == 0,
			})
		}
		const header = "id,a,b,c\n"
		input, spread := strings.Builder{}, pick(r, 3, 100, 1<<40)
		input.WriteString(header)
		rows := make([]modelRow, r.IntN(pick(r, 5, 500, 8000)))
		for i := range rows {
			fields := []string{fmt.Sprint(i)}
			for column := range 3 {
				v := randomValue(r, spread, column < len(o.By) && o.By[column].Type == key.TypeNum)
				rows[i].values, fields = append(rows[i].values, v), append(fields, v.text)
			}
			var text strings.Builder
			if err := csv.NewWriter(&text).WriteAll([][]string{fields}); err != nil {
				t.Fatal(err)
			}
			rows[i].text = strings.TrimSuffix(text.String(), "\n") + pick(r, "\n", "\n", "\r\n")
			input.WriteString(rows[i].text)
		}
		want := []string{header}
		for _, row := range naive(rows, o, func(a, b modelRow) (order int) {
			for i, spec := range o.By {
				spec.Desc = spec.Desc != o.Order.Reverse
				order = cmp.Or(order, compareValues(spec, a.values[i], b.values[i]))
			}
			return order
		}) {
			want = append(want, row.text)
		}
		if got := run(t, r, o, input.String()); got != strings.Join(want, "") {
			t.Errorf("%+v: got\n%.300s\nwant\n%.300s", o, got, strings.Join(want, ""))
		}
	})
}

func TestLinesAgreeWithStableSort(t *testing.T) {
	eachSeed(t, func(t *testing.T, r *rand.Rand) {
		o := randomOptions(r)
		lines, longest := make([]string, r.IntN(pick(r, 5, 500, 20000))), pick(r, 3, 12, 90)
		for i := range lines {
			line := make([]byte, r.IntN(longest))
			for at := range line {
				line[at] = pick[byte](r, 0, '\r', '"', 'a', 'a', 'a', 0xff)
			}
			if lines[i] = string(line); r.IntN(3000) == 0 {
				lines[i] += strings.Repeat("long", r.IntN(100_000))
			}
		}
		text := func(lines []string) string { return strings.Join(append(lines, ""), "\n") }
		got := run(t, r, o, text(lines))
		want := text(naive(lines, o, func(a, b string) int {
			if o.Order.Reverse {
				a, b = b, a
			}
			return strings.Compare(a, b)
		}))
		if got != want {
			t.Errorf("%+v: got %d bytes, want %d:\n%.100q\n%.100q", o, len(got), len(want), got, want)
		}
	})
}

func TestDisplacedLinesDoNotEachRepeatALongKey(t *testing.T) {
	long := bytes.Repeat([]byte("z"), 1000)
	keys, _ := displace([][]byte{[]byte("b"), []byte("a"), long, []byte("c"), []byte("d")}, nil, long, '\n')
	if len(keys) != 3 {
		t.Errorf("%d rows, where one before the long line and one after it would do", len(keys))
	}
}
