package key

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/xsort/xsort/internal/decimal"
)

// There are more rows than a branch predictor can learn.
const benchRows, benchBatch = 1 << 15, 256

var benchTexts = map[string]func(r textMaker) string{
	"word":    func(r textMaker) string { return r.pick("north", "south", "east", "west") },
	"code":    func(r textMaker) string { return fmt.Sprintf("C%08d", r.IntN(1e7)) },
	"amount":  func(r textMaker) string { return fmt.Sprintf("%d.%02d", r.IntN(2000), r.IntN(100)) },
	"integer": func(r textMaker) string { return fmt.Sprint(r.Int64N(2e12) - 1e12) },
	"day":     func(r textMaker) string { return fmt.Sprintf("202%d-%02d-%02d", r.IntN(5), 1+r.IntN(12), 1+r.IntN(28)) },
	"float":   func(r textMaker) string { return fmt.Sprintf("%.8e", r.NormFloat64()*1e-20) },
	"size": func(r textMaker) string {
		return fmt.Sprintf("%.1f%s\t/usr/share", r.Float64()*999, r.pick("K", "M", "G"))
	},
	"file": func(r textMaker) string {
		return fmt.Sprintf("libfoo-%d.%d.%d.tar.gz", r.IntN(9), r.IntN(30), r.IntN(200))
	},
	"fields": func(r textMaker) string {
		return fmt.Sprintf("%d,north,C%08d,%d,a note", r.IntN(1e7), r.IntN(1e7), r.IntN(9999))
	},
}

func benchColumn(name string) [][]byte {
	r := textMaker{rand.New(rand.NewPCG(1, 2))}
	column, data := make([][]byte, benchRows), make([]byte, 0, 64*benchRows)
	for i := range column {
		start := len(data)
		data = append(data, benchTexts[name](r)...)
		column[i] = data[start:]
	}
	return column
}

func benchBatches(b *testing.B, name string, batch func(from, to int) error) {
	b.Run(name, func(b *testing.B) {
		for from := 0; b.Loop(); from = (from + benchBatch) % benchRows {
			if err := batch(from, from+benchBatch); err != nil {
				b.Fatal(err)
			}
		}
		b.ReportMetric(float64(b.Elapsed())/float64(b.N*benchBatch), "ns/row")
	})
}

func BenchmarkEncode(b *testing.B) {
	for _, spec := range []string{"word", "code", "code:desc", "amount", "amount:desc", "integer", "day", "day:date", "day:date=%F", "word:nocase", "file:natural", "word:locale=de"} {
		e := mustEncoder(b, spec, decimal.Format{})
		cols, keys := [][][]byte{benchColumn(e.parts[0].Column)}, make([][]byte, benchRows)
		benchBatches(b, spec, func(from, to int) error {
			e.Reset()
			_, err := e.Encode(cols, nil, from, to, keys)
			return err
		})
	}
}

func BenchmarkLines(b *testing.B) {
	for _, c := range [][2]string{{"integer", "-n"}, {"integer", "-nr"}, {"size", "-n"}, {"float", "-g"}, {"size", "-h"}, {"file", "-V"}, {"file", "-f"}, {"file", "-r"}, {"fields", "-t, -k2,2 -k4,4n"}} {
		e := NewLineEncoder(mustOrder(b, c[1]), 1<<20)
		lines, keys := benchColumn(c[0]), make([][]byte, benchRows)
		benchBatches(b, c[0]+c[1], func(from, to int) error {
			e.Reset()
			_, err := e.Encode(lines, from, to, keys)
			return err
		})
		if _, err := e.Encode(lines, 0, benchRows, keys); err != nil {
			b.Fatal(err)
		}
		restored, buf := make([][]byte, benchBatch), make([]byte, 64<<10)
		benchBatches(b, c[0]+c[1]+"/back", func(from, to int) error {
			e.Lines(keys[from:to], restored, buf)
			return nil
		})
	}
}
