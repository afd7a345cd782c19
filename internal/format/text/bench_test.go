package text

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/key"
)

// benchSize is the size of a reader's chunk, which is still in the cache when it is scanned.
const benchSize = 256 << 10

type shape struct {
	name    string
	dialect Dialect
	options ScanOptions
	row     func(r *rand.Rand) string
}

func sale(r *rand.Rand) []any {
	words := func(n int) string { return "international"[:2+r.IntN(n)] }
	return []any{
		r.IntN(14e6), words(8), r.IntN(6e6), r.IntN(25e3), 1 + r.IntN(12), 1 + r.IntN(28), r.IntN(50),
		r.Float64() * 2000, words(10) + " " + words(10) + " " + words(10),
	}
}

func salesRow(r *rand.Rand) string {
	if r.IntN(20) == 0 {
		return fmt.Sprintf("%d,%s,C%08d,%d,2022-%02d-%02d,%d,%.2f,\"%s, \"\"x\"\"\"\n", sale(r)...)
	}
	return fmt.Sprintf("%d,%s,C%08d,%d,2022-%02d-%02d,%d,%.2f,%s\n", sale(r)...)
}

func shapes() []shape {
	three := ScanOptions{Width: 8, Columns: []int{1, 5, 6}}
	two := ScanOptions{Paths: []string{"customer", "day"}}
	printed := func(format string) func(*rand.Rand) string {
		return func(r *rand.Rand) string { return fmt.Sprintf(format, sale(r)...) }
	}
	fixed := func(row string) func(*rand.Rand) string { return func(*rand.Rand) string { return row } }
	object := printed(`{"id":%d,"region":"%s","customer":"C%08d","product":%d,"day":"2022-%02d-%02d","qty":%d,"amount":%.2f,"note":"%s"}` + "\n")
	return []shape{
		{"codes", Dialect{}, ScanOptions{}, fixed("abcd\n")},
		{"empty-lines", Dialect{}, ScanOptions{}, fixed("\n")},
		{"lines", Dialect{}, ScanOptions{}, salesRow},
		{"sales", CSV(), three, salesRow},
		{"crlf", CSV(), ScanOptions{Width: 8, Columns: []int{1, 5, 7}}, printed("%d,%s,C%08d,%d,2022-%02d-%02d,%d,%.2f,%s\r\n")},
		{"quoted", CSV(), three, printed(`"%d","%s","C%08d","%d","2022-%02d-%02d","%d","%.2f","%s"` + "\n")},
		{"stray", CSV(), three, printed("%d,%s,C%08d,%d,2022-%02d-%02d,%d,%.2f,%s 5\" größe\n")},
		{"double-spaced", CSV(), three, func(r *rand.Rand) string { return salesRow(r) + "\n" }},
		{"wide", CSV(), ScanOptions{Width: 200, Columns: []int{3, 150}}, fixed(strings.Repeat("12.5,", 199) + "x\n")},
		{"long", CSV(), ScanOptions{Width: 3, Columns: []int{0}}, fixed("1,2," + strings.Repeat("word ", 2000) + "\n")},
		{"jsonl", JSONL(), two, object},
		{"jsonl-varied", JSONL(), two, func(r *rand.Rand) string { return fmt.Sprintf(`{"k%d":[1],`, r.IntN(9)) + object(r)[1:] }},
	}
}

func (s shape) generate() (data []byte, rows int) {
	for r := rand.New(rand.NewPCG(1, 2)); len(data) < benchSize; rows++ {
		data = append(data, s.row(r)...)
	}
	return data, rows
}

func benchShapes(b *testing.B, prepare func(s shape, data []byte) func()) {
	for _, s := range shapes() {
		b.Run(s.name, func(b *testing.B) {
			data, rows := s.generate()
			run := prepare(s, data)
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				run()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
		})
	}
}

func BenchmarkCut(b *testing.B) {
	benchShapes(b, func(s shape, data []byte) func() {
		return func() { s.dialect.Cut(data[:len(data)-3], false) }
	})
}

func BenchmarkScan(b *testing.B) {
	benchShapes(b, func(s shape, data []byte) func() {
		scanner := NewScanner(s.dialect, s.options)
		var batch Batch
		return func() {
			scanner.Reset(data)
			for err := error(nil); err != io.EOF; {
				if err = scanner.Next(&batch); err != nil && err != io.EOF {
					b.Fatal(err)
				}
			}
		}
	})
}

func BenchmarkWrite(b *testing.B) {
	values := bytes.Split([]byte("C02325644 3 1196.46 38"), []byte(" "))
	for c, v := range values {
		values[c] = append(make([]byte, 0, 16), v...)
	}
	kinds := []key.Kind{key.Text, key.Number, key.Number, key.Number}
	for _, d := range []Dialect{CSV(), JSONL()} {
		b.Run(d.Format.String(), func(b *testing.B) {
			w := NewRowWriter(schemaOf(d, "customer", "count", "amount_sum", "qty_max"))
			row := make([]byte, 0, 1024)
			for b.Loop() {
				row, _ = w.AppendRow(row[:0], values, kinds)
			}
		})
	}
}

func BenchmarkConvert(b *testing.B) {
	from := schemaOf(CSV(), "id", "region", "customer", "product", "day", "qty:num", "amount:num", "note")
	data, _ := shape{row: salesRow}.generate()
	var rows [][]byte
	for len(data) > 0 {
		n := CSV().FirstRow(data, true)
		rows, data = append(rows, data[:n]), data[n:]
	}
	for name, options := range map[string]Projection{
		"tsv": {To: TSV()}, "jsonl": {To: JSONL()}, "msgpack": {Msgpack: true}, "select": {To: CSV(), Columns: []int{6, 1}},
	} {
		b.Run(name, func(b *testing.B) {
			c, _ := NewProjector(from, options)
			out := make([]byte, 0, 1024)
			for i := 0; b.Loop(); i++ {
				out, _ = c.Append(out[:0], rows[i%len(rows)])
			}
		})
	}
}
