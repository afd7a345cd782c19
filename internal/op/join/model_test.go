package join

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"flag"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/rawfile"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of the property test")
	seeds     = flag.Uint64("seeds", 120, "how many seeds it tries")
)

// A grid is a table of text under its header. An empty cell is null.
type grid [][]string

// A domain makes points and bounds, and says what they mean without the product's help.
type domain struct {
	modifier string
	value    func(r *rand.Rand, n int) string
	compare  func(a, b string) int
	wholeDay bool
}

func domains() []domain {
	number := func(a, b string) int {
		x, _ := new(big.Rat).SetString(a)
		y, _ := new(big.Rat).SetString(b)
		return x.Cmp(y)
	}
	day := time.Date(2024, 2, 20, 0, 0, 0, 0, time.UTC)
	return []domain{
		{"", func(r *rand.Rand, n int) string { return fmt.Sprint(n-10, oneOf(r, "", "", ".0", ".5", "e0")) }, number, false},
		{":num", func(_ *rand.Rand, n int) string { return fmt.Sprintf("1234567890123456789012%04d", n) }, number, false},
		{":text", func(_ *rand.Rand, n int) string { return fmt.Sprint("a long shared prefix ", n) }, strings.Compare, false},
		{":text", func(_ *rand.Rand, n int) string { return fmt.Sprintf("%s%d", "abcdefg"[:4+n%3], n) }, strings.Compare, false},
		{"", func(r *rand.Rand, n int) string {
			return day.AddDate(0, 0, n).Format(time.DateOnly) +
				oneOf(r, "", "", "T00:00:00Z", "T12:00:00Z", "T23:59:59.999999999Z", "T01:00:00+02:00")
		}, func(a, b string) int { return instant(a).Compare(instant(b)) }, true},
	}
}

func instant(text string) time.Time {
	if len(text) == len(time.DateOnly) {
		text += "T00:00:00Z"
	}
	t, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		panic(err)
	}
	return t
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// A problem is a random join. ROWS has the columns k, j, at, note, and LOOKUP has k, j, from, to, note.
type problem struct {
	Options
	domain
	keys         int  // how many of k and j it is on
	foldCase     bool // k:nocase
	rows, lookup grid
}

func newProblem(r *rand.Rand) *problem {
	p := &problem{domain: oneOf(r, domains()...), keys: r.IntN(3), foldCase: r.IntN(4) == 0}
	p.Mode, p.Output.To = Mode(r.IntN(5)), oneOf(r, format.Unknown, format.Unknown, format.CSV, format.JSONL)
	switch kind := r.IntN(5); {
	case kind < 3:
		p.Between, p.HalfOpen = "at"+p.modifier+"=from..to", r.IntN(2) == 0
	case kind == 3 || p.keys == 0:
		p.AsOf = "at" + p.modifier + "=from"
	}
	if p.On = []string{"k", "j"}[:p.keys]; p.keys > 0 && p.foldCase {
		p.On[0] = "k=k:nocase"
	}
	p.First, p.Unmatched.Path = r.IntN(3) == 0, oneOf(r, "", "rest")
	p.Strict = !p.First && r.IntN(6) == 0
	if p.Mode.joins() && r.IntN(2) == 0 {
		p.Take = []string{oneOf(r, "note", "to,note", "note,k")}
	}

	sizes := oneOf(r, [2]int{3, 3}, [2]int{40, 6}, [2]int{8, 60}, [2]int{60, 60}, [2]int{300, 150})
	keys, points, width, padding := 1+r.IntN(20), 5+r.IntN(300), oneOf(r, 1, 3, 30, 300), 0
	if sizes[0] == 60 && r.IntN(3) == 0 { // several chunks, and rows that count as long
		padding, width, keys, p.keys, p.On = 40<<10, 1, 20, 2, []string{"k", "j"}
		p.foldCase = false
	}
	orNull := func(text string) string {
		if r.IntN(12) == 0 {
			return ""
		}
		return text
	}
	row := func(i int, values ...string) []string {
		k := orNull(fmt.Sprint(oneOf(r, "k", "k", "K"), r.IntN(keys)))
		note := fmt.Sprint("n", i, oneOf(r, "", ", and", `; "so"`), strings.Repeat("x", r.IntN(padding+1)))
		return slices.Concat([]string{k, orNull(oneOf(r, "9", "10", "9"))}, values, []string{note})
	}
	p.rows, p.lookup = grid{{"k", "j", "at", "note"}}, grid{{"k", "j", "from", "to", "note"}}
	for i := range 1 + r.IntN(sizes[0]) {
		p.rows = append(p.rows, row(i, orNull(p.value(r, r.IntN(points)))))
	}
	for i := range 1 + r.IntN(sizes[1]) {
		start := r.IntN(points)
		ends := []string{p.value(r, start), p.value(r, start+r.IntN(width+1))}
		slices.SortFunc(ends, p.compare)
		p.lookup = append(p.lookup, row(i, orNull(ends[0]), orNull(ends[1])))
	}
	return p
}

func (p *problem) keyOf(row []string) []string {
	key := slices.Clone(row[:p.keys])
	if p.keys > 0 && p.foldCase {
		key[0] = strings.ToLower(key[0])
	}
	return key
}

// sort puts both inputs in key order: nulls last, and the numbers of j by value.
func (p *problem) sort() {
	for _, g := range []grid{p.rows, p.lookup} {
		slices.SortStableFunc(g[1:], func(a, b []string) int {
			rank := func(row []string) []string {
				key := p.keyOf(row)
				for i := range key {
					key[i] = strings.Replace(cmp.Or(key[i], "~"), "9", []string{"9", "09"}[i], 1)
				}
				return key
			}
			return slices.Compare(rank(a), rank(b))
		})
	}
}

// matches returns the lookup rows that a row matches, by nested loops.
func (p *problem) matches(row []string) (found []int) {
	at := row[2]
	for i := 1; i < len(p.lookup); i++ {
		from, to := p.lookup[i][2], p.lookup[i][3]
		switch key := p.keyOf(row); {
		case slices.Contains(key, "") || !slices.Equal(key, p.keyOf(p.lookup[i])):
		case p.Between == "" && p.AsOf == "":
			found = append(found, i)
		case at == "" || from != "" && p.compare(at, from) < 0:
		case p.AsOf != "":
			if len(found) == 0 || p.lookup[found[0]][2] == "" || from != "" && p.compare(from, p.lookup[found[0]][2]) >= 0 {
				found = []int{i}
			}
		case to == "", p.compare(at, to) < 0, !p.HalfOpen && p.compare(at, to) == 0,
			!p.HalfOpen && p.wholeDay && len(to) == len(time.DateOnly) && instant(at).UTC().Format(time.DateOnly) == to:
			found = append(found, i)
		}
	}
	return found
}

// An answer is what the model expects. If strictRow is not 0, that row is an error.
type answer struct {
	out, unmatched grid
	multiplied     int
	strictRow      int
}

func (p *problem) solve() (a answer) {
	names := p.lookup[0][p.keys:]
	if p.Take != nil {
		names = strings.Split(p.Take[0], ",")
	}
	taken := func(row []string) (cells []string) {
		for _, name := range names {
			cells = append(cells, row[slices.Index(p.lookup[0], name)])
		}
		return cells
	}
	header := slices.Clone(p.rows[0])
	for _, name := range names {
		if slices.Contains(p.rows[0], name) {
			name += "_2"
		}
		if p.Mode.joins() {
			header = append(header, name)
		}
	}
	a.out, a.unmatched = grid{header}, p.rows[:1:1]
	written := map[int]bool{}
	for i, row := range p.rows[1:] {
		found := p.matches(row)
		if len(found) > 1 && p.Strict {
			return answer{strictRow: i + 1}
		}
		if p.First && len(found) > 1 {
			found = found[:1]
		}
		if len(found) == 0 {
			a.unmatched = append(a.unmatched, row)
		}
		switch {
		case p.Mode == Semi && len(found) > 0, p.Mode == Anti && len(found) == 0:
			a.out = append(a.out, row)
		case len(found) == 0 && (p.Mode == Left || p.Mode == Full):
			a.out = append(a.out, slices.Concat(row, make([]string, len(names))))
		case p.Mode.joins():
			for _, match := range found {
				a.out, written[match] = append(a.out, slices.Concat(row, taken(p.lookup[match]))), true
			}
			if len(found) > 1 && p.Between != "" {
				a.multiplied++
			}
		}
	}
	for i := 1; i < len(p.lookup) && p.Mode == Full; i++ {
		if row := p.lookup[i]; !written[i] {
			a.out = append(a.out, slices.Concat(row[:p.keys], make([]string, len(p.rows[0])-p.keys), taken(row)))
		}
	}
	return a
}

// A spelling is a file format, with a writer that owes nothing to the product.
type spelling struct {
	extension string
	sep       rune // 0 for JSON Lines
	crlf      bool
}

func (s spelling) write(g grid) string {
	var b strings.Builder
	switch s.sep {
	case '\t':
		for _, row := range g {
			b.WriteString(strings.Join(row, "\t") + "\n")
		}
	case 0:
		for _, row := range g[1:] {
			var members []string
			for c, cell := range row {
				value, _ := json.Marshal(cell)
				if cell == "" {
					value = []byte("null")
				}
				members = append(members, fmt.Sprintf("%q:%s", g[0][c], value))
			}
			b.WriteString("{" + strings.Join(members, ",") + "}\n")
		}
	default:
		w := csv.NewWriter(&b)
		w.Comma, w.UseCRLF = s.sep, s.crlf
		if err := w.WriteAll(g); err != nil {
			panic(err)
		}
	}
	return b.String()
}

func (s spelling) as(to format.Format) spelling {
	switch to {
	case format.CSV:
		return spelling{sep: ',', crlf: s.crlf}
	case format.JSONL:
		return spelling{}
	default:
		return s
	}
}

func TestAgainstNestedLoops(t *testing.T) {
	spellings := []spelling{{".csv", ',', false}, {".csv", ',', true}, {".csv", ';', false}, {".tsv", '\t', false}, {".jsonl", 0, false}}
	dir := t.TempDir()
	for seed := *firstSeed; seed < *firstSeed+*seeds && !t.Failed(); seed++ {
		r := rand.New(rand.NewPCG(seed, 0))
		p := newProblem(r)
		settings := []setting{{memory: 64 << 20}, {memory: 1}, {memory: 1 << r.IntN(17)}}
		if r.IntN(2) == 0 {
			p.sort()
			settings = append(settings, setting{memory: oneOf[int64](r, 1, 500, 64<<20), sorted: true},
				setting{memory: oneOf[int64](r, 1, 32<<20), sorted: true, indexLimit: 1 << (6 + r.IntN(8))})
		}
		left, right := oneOf(r, spellings...), oneOf(r, spellings...)
		p.Rows, p.Lookup = writeFile(t, dir, "rows"+left.extension, left.write(p.rows)), writeFile(t, dir, "lookup"+right.extension, right.write(p.lookup))
		p.Rows.Options.DecimalMark, p.Lookup.Options.DecimalMark = '.', '.'
		want := p.solve()
		var first outcome
		for i, s := range settings {
			s.threads, s.fanIn, s.codec = 1+r.IntN(4), oneOf(r, 0, 2, 5), oneOf(r, rawfile.Snappy, rawfile.Snappy, rawfile.None, rawfile.Zstd)
			got, spilled := run(t, dir, p.Options, s)
			if i == 0 {
				first = got
				p.check(t, got, want, left)
			} else if got != first {
				t.Errorf("the result differs from the indexed one:\n%.2000s\n%.2000s", fmt.Sprint(got), fmt.Sprint(first))
			}
			mustFit := i == 0 || i == 3 && p.keys > 0 && (p.Mode != Full || s.memory > 16<<20)
			mustSpill := i == 1 && len(want.unmatched) < len(p.rows) // some lookup row can match, so it has a record
			if spilled > 0 && mustFit || spilled == 0 && mustSpill {
				t.Errorf("%d bytes were spilled", spilled)
			}
			if t.Failed() {
				t.Fatalf("-seed %d, with %+v", seed, s)
			}
		}
	}
}

func (p *problem) check(t *testing.T, got outcome, want answer, left spelling) {
	t.Helper()
	if want.strictRow > 0 {
		place := fmt.Sprintf("%s:%d: ", p.Rows.Name, want.strictRow+int(min(left.sep, 1)))
		if !strings.HasPrefix(got.err, place) || !strings.Contains(got.err, "--strict") {
			t.Errorf("the error is %q, want one of --strict at %s", got.err, place)
		}
		return
	}
	if text := left.as(p.Output.To).write(want.out); got.out != text || got.err != "" {
		t.Errorf("got %s\n%.2000s\nwant\n%.2000s", got.err, got.out, text)
	}
	if text := left.write(want.unmatched); p.Unmatched.Path != "" && got.unmatched != text {
		t.Errorf("the unmatched rows are\n%.2000s\nwant\n%.2000s", got.unmatched, text)
	}
	missed := len(want.unmatched) - 1
	if got.rowsUnmatched != int64(missed) {
		t.Errorf("rows_unmatched is %d, want %d", got.rowsUnmatched, missed)
	}
	if p.Mode != Inner {
		missed = 0
	}
	for phrase, n := range map[string]int{"had no match": missed, "matched several": want.multiplied} {
		counted := fmt.Sprintf(" %s of %s %s", job.Plural(int64(n), "row"), p.Rows.Name, phrase)
		if n > 0 && !strings.Contains(got.notices, counted) || n == 0 && strings.Contains(got.notices, phrase) {
			t.Errorf("the notices are %q, and %d rows %s", got.notices, n, phrase)
		}
	}
}
