package load

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/xsort/xsort/bench/internal/check"
	"github.com/xsort/xsort/bench/internal/data"
)

// Subject is a kind of input, which is made at each size, and the commands that are tried on it.
type Subject struct {
	Name   string
	Shape  bool // it is meant to break a cap, and is tried at the shapes' sizes
	PerCap bool // its input depends on the cap
	Make   func(size, limit int64) (inputs []*data.Input, tries []Try)
}

// Try is a command line. IN stands for all the inputs.
type Try struct {
	Name, Command string
	Model         check.Model
	MaxTemp       float64 // times the input; 0 for generousTemp
	MayRefuse     bool    // exit 2 with a message that names -S passes too
}

const (
	sortTemp     = 1.2 // what a plain sort may hold in temp files, times its input
	generousTemp = 4   // a join spills two inputs, and an exact median its values beside its keys
)

func sized(in *data.Input, size int64) *data.Input { return in.As(in.Name, in.RowsIn(size)) }

func lines(name string, in *data.Input) Subject {
	return Subject{Name: name, Make: func(size, _ int64) ([]*data.Input, []Try) {
		return []*data.Input{sized(in, size)}, []Try{{Name: "xsort", Command: "xsort IN", Model: check.Sorted(bytes.Compare, 0), MaxTemp: sortTemp}}
	}}
}

// Subjects are the ladder's ordinary inputs, and then the shapes.
var Subjects = []Subject{
	lines("records", data.Records),
	lines("urls", data.URLs),
	{Name: "sales", Make: func(size, _ int64) ([]*data.Input, []Try) {
		return []*data.Input{sized(data.Sales, size)}, []Try{
			{Name: "xsort", Command: "xsort --by region,amount:desc IN", Model: check.Sorted(byRegionAndAmount, 0), MaxTemp: sortTemp},
			{Name: "xagg", Command: "xagg --by customer -a count,sum:amount IN", Model: check.Totals(2, 6)},
			{Name: "window", Command: "xagg --by region -w row_number,cumsum:id,count IN", Model: check.Windows(1)},
			{Name: "pipe", Command: "xsort --by region IN | xagg --sorted --by region -a count,sum:amount", Model: check.Totals(1, 6), MaxTemp: sortTemp},
			{Name: "rawcat", Command: roundTrip, Model: unchanged},
		}
	}},
	{Name: "prices", Make: func(size, _ int64) ([]*data.Input, []Try) {
		return []*data.Input{sized(data.Sales, size), data.Prices}, []Try{
			{Name: "xjoin", Command: "xjoin --on product --between day=valid_from..valid_until --take price IN", Model: check.Joined(priceOfDay)},
		}
	}},
	{Name: "snapshots", Make: func(size, _ int64) ([]*data.Input, []Try) {
		old := sized(data.OldSales, size/2)
		return []*data.Input{old, data.NewSales.As(data.NewSales.Name, old.Rows)}, []Try{
			{Name: "xdiff", Command: "xdiff --on id --with-old IN", Model: check.Changes, MaxTemp: sortTemp},
		}
	}},

	{Name: "empty-lines", Shape: true, Make: func(size, _ int64) ([]*data.Input, []Try) {
		rows := size / 4 // each row costs more than its one byte
		return []*data.Input{data.Lines("empty.txt", int(rows), func(*data.Gen) {})}, []Try{
			{Name: "xsort", Command: "xsort IN", Model: check.Sorted(bytes.Compare, 0)},
			{Name: "xagg", Command: "xagg --count IN", Model: exactly(fmt.Sprint(rows, "\t\n"))},
			{Name: "xjoin", Command: "xjoin --anti --csv --no-header --on 1 IN IN", Model: check.Sorted(bytes.Compare, 0)},
			{Name: "xdiff", Command: "xdiff --lines IN IN", Model: noChanges, MaxTemp: 20}, // a row's tag and key are 16 bytes
			{Name: "rawcat", Command: roundTrip, Model: check.Sorted(bytes.Compare, 0)},
		}
	}},
	{Name: "longest-rows", Shape: true, PerCap: true, Make: longestRows},
	shape("shared-prefixes", "", func(g *data.Gen) { g.Repeat('p', 1000).Random(4, 'a', 'z').Byte(',').Words(1) }),
	shape("one-key", "", func(g *data.Gen) { g.Text("same,").Words(1) }),
	shape("one-huge-group", "", func(g *data.Gen) { g.Byte('k').Num(g.IntN(100)/99*g.IntN(1000)).Byte(',').Random(12, 'a', 'z') }),
	shape("wide-groups", "", func(g *data.Gen) { g.Random(12, 'a', 'z').Byte(',').Random(4000, 'a', 'z') }),
	shape("64-threads", "--parallel 64", ordinary),
	{Name: "large-limit", Shape: true, Make: func(size, _ int64) ([]*data.Input, []Try) {
		in := sized(keyed("limit.csv", ordinary), size)
		limit := uint64(in.Rows) * 3 / 4
		return []*data.Input{in}, []Try{
			{Name: "xsort", Command: fmt.Sprint("xsort --by k:text IN --limit ", limit), Model: check.Sorted(check.ByColumn(1), limit)},
			{Name: "xagg", Command: fmt.Sprint("xagg --order-by k:text IN --head ", limit), Model: check.Sorted(check.ByColumn(1), limit)},
			{Name: "rawcat", Command: fmt.Sprint("rawcat IN --head ", limit), Model: check.Sorted(check.ByID, limit)},
		}
	}},
	{Name: "5000-columns", Shape: true, Make: func(size, _ int64) ([]*data.Input, []Try) {
		in := data.ManyColumns(5000, 0)
		in.Columns[1].Name, in.Columns[2].Name = "k", "v"
		return []*data.Input{sized(in, size)}, everyCommand("")
	}},
	{Name: "3000-files", Shape: true, Make: manyFiles},
	{Name: "zstd-window", Shape: true, Make: func(size, _ int64) ([]*data.Input, []Try) {
		in := sized(keyed("window.csv.zst", ordinary), size)
		in.Window = 64 << 20
		tries := everyCommand("")
		for i := range tries {
			tries[i].MayRefuse, tries[i].MaxTemp = true, 3*generousTemp // of the compressed size
		}
		return []*data.Input{in}, tries
	}},
}

const roundTrip = "rawcat --to raw IN | rawcat"

var unchanged = check.Sorted(check.ByID, 0)

// keyed is a table of id, k and v, in which the function writes the last two.
func keyed(name string, kv func(*data.Gen)) *data.Input {
	return &data.Input{
		Name: name, Columns: []data.Column{{Name: "id"}, {Name: "k"}, {Name: "v"}},
		Row: func(g *data.Gen) { kv(g.Num(g.I + 1).Byte(',')) },
	}
}

func ordinary(g *data.Gen) { g.Random(4, 'a', 'z').Byte(',').Words(5) }

func shape(name, options string, kv func(*data.Gen)) Subject {
	return Subject{Name: name, Shape: true, Make: func(size, _ int64) ([]*data.Input, []Try) {
		return []*data.Input{sized(keyed(name+".csv", kv), size)}, everyCommand(options)
	}}
}

func everyCommand(options string) []Try {
	return []Try{
		{Name: "xsort", Command: "xsort --by k:text IN " + options, Model: check.Sorted(check.ByColumn(1), 0)},
		{Name: "xagg", Command: "xagg --by k:text -a count,median:id,distinct:v,max:v:text IN " + options, Model: check.Groups},
		{Name: "window", Command: "xagg --by k:text -w row_number,cumsum:id,count IN " + options, Model: check.Windows(1)},
		{Name: "xjoin", Command: "xjoin --on k:text --first --take id IN IN " + options, Model: check.Joined(firstWithKey)},
		{Name: "xdiff", Command: "xdiff --on id IN IN " + options, Model: noChanges},
		{Name: "rawcat", Command: "rawcat --to raw IN " + options + " | rawcat " + options, Model: unchanged},
	}
}

// longestRows puts a row of nearly a sixteenth of the cap after each sixteenth of short ones.
func longestRows(size, limit int64) ([]*data.Input, []Try) {
	const shortRow, roomForKey = 50, 256
	long := int(limit / 16)
	every := long / shortRow
	in := keyed("longest.csv", func(g *data.Gen) {
		if g.I%every == every-1 {
			g.Random(4, 'a', 'z').Byte(',').Random(long-roomForKey, 'a', 'z')
		} else {
			ordinary(g)
		}
	})
	in.Rows = every * max(1, int(size)/(2*long))
	return []*data.Input{in}, everyCommand("")
}

// manyFiles are each in key order, so that they can also be merged.
func manyFiles(size, _ int64) (inputs []*data.Input, tries []Try) {
	const files, rowBytes = 3000, 50
	rows := max(1, int(size)/files/rowBytes)
	for n := range files {
		in := keyed(fmt.Sprintf("file-%d.csv", n), nil)
		in.Rows, in.Row = rows, func(g *data.Gen) {
			g.Num(n*rows+g.I+1).Text(",k").Padded(g.I*100+g.IntN(100), 9).Byte(',').Words(5)
		}
		inputs = append(inputs, in)
	}
	tries = slices.DeleteFunc(everyCommand(""), func(t Try) bool { return t.Name == "xjoin" || t.Name == "xdiff" })
	return inputs, append(tries, Try{Name: "merge", Command: "xsort -m --by k:text IN", Model: check.Sorted(check.ByColumn(1), 0)})
}

func byRegionAndAmount(a, b []byte) int {
	if order := bytes.Compare(check.Field(a, 1), check.Field(b, 1)); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(check.Integer(check.Field(b, 6)), check.Integer(check.Field(a, 6))), check.ByID(a, b))
}

func priceOfDay(prices string) (func(sale []byte) string, error) {
	type period struct{ from, until, price string }
	periods := map[string][]period{}
	err := check.EachRow([]string{prices}, func(row []byte) error {
		field := func(n int) string { return string(check.Field(row, n)) }
		periods[field(0)] = append(periods[field(0)], period{field(1), field(2), field(3)})
		return nil
	})
	return func(sale []byte) string {
		day := string(check.Field(sale, 4))
		for _, p := range periods[string(check.Field(sale, 3))] {
			if p.from <= day && day <= p.until {
				return p.price
			}
		}
		return ""
	}, err
}

func firstWithKey(lookup string) (func(row []byte) string, error) {
	first := map[xxh3.Uint128]string{}
	err := check.EachRow([]string{lookup}, func(row []byte) error {
		if key := xxh3.Hash128(check.Field(row, 1)); first[key] == "" {
			first[key] = string(check.Field(row, 0))
		}
		return nil
	})
	return func(row []byte) string { return first[xxh3.Hash128(check.Field(row, 1))] }, err
}

// noChanges wants a header alone.
func noChanges(_ []string, output string) error {
	sum, err := check.Sum(output)
	if err == nil && sum.Lines != 1 {
		return fmt.Errorf("%d lines, where the inputs are equal", sum.Lines)
	}
	return err
}

func exactly(want string) check.Model {
	return func(_ []string, output string) error {
		got, err := os.ReadFile(output)
		if err == nil && string(got) != want {
			return fmt.Errorf("%.80q, not %q", got, want)
		}
		return err
	}
}
