package text

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/mem"
)

func TestStrictCSV(t *testing.T) {
	table := schemaOf(CSV(), "a", "n:num")
	table.Header = []byte("sep=,\n\"a\",n\r\n")
	ragged, padded, tokens, german := table, table, table, table
	ragged.Ragged, padded.Dialect.Padded, tokens.Nulls = true, true, []string{"NA"}
	german.Dialect.Sep, german.Numbers.Mark, german.Numbers.Thousands = ';', ',', '.'
	germanText, assumed := german, german
	assumed.Columns, assumed.Numbers.Thousands = []Column{{Name: "a"}, {Name: "n"}}, 0
	germanText.Columns = []Column{{Name: "a", Type: "text"}, {Name: "n"}}
	for _, c := range []struct {
		from       Schema
		rows, want string
	}{
		{table, "5\" nail,1\r\n|b,2\r|\"c\",3\n", "\"5\"\" nail\",1\nb,2\n\"c\",3\n"},
		{table, "\"\",\"\"\n|,\n", "\"\",\n\"\",\n"},
		{ragged, "a\n|b,1,,\"\"\n", "a,\nb,1\n"},
		{padded, "a, 1\n", "a,1\n"},
		{tokens, "NA,1\n|\"a\",\"NA\"\n", ",1\n\"a\",\n"},
		{german, "1,5 l;-1.234,50\n|0,5;1\n|2.000;1\n|007;1\n|01.234;1\n|1,2,3;1\n", "\"1,5 l\",-1234.50\n0.5,1\n2000,1\n007,1\n01.234,1\n\"1,2,3\",1\n"},
		{assumed, "1,5;2\n", "\"1,5\",2\n"},
		{germanText, "1,5;1,5\n", "\"1,5\",1.5\n"},
	} {
		if got := convert(c.from, Projection{To: CSV(), Strict: true}, strings.Split(c.rows, "|")...); got != "a,n\n"+c.want {
			t.Errorf("%q became %q, want %q", c.rows, got, c.want)
		}
	}
	if got := convert(ragged, Projection{To: CSV(), Strict: true}, "a,1,x\n"); !strings.Contains(got, "field 3 has no column") {
		t.Errorf("a row that is too wide gave %q", got)
	}
	if got := convert(schemaOf(CSV(), "a"), Projection{To: CSV(), Strict: true}, "\\.\n"); got != "\"\\.\"\n" {
		t.Errorf("the end-of-data mark became %q", got)
	}
}

func TestFragments(t *testing.T) {
	table, objects := schemaOf(CSV(), "k", "a", "n:num"), schemaOf(JSONL(), "k", "a", "n")
	for _, c := range []struct {
		from                Schema
		to                  Dialect
		row                 string
		header, want, nulls string
	}{
		{table, CSV(), "1,\"x\",07\n", ",a_2,n", ",\"x\",07", ",,"},
		{table, JSONL(), "1,\"x\",07\n", "", `,"a_2":"x","n":7`, `,"a_2":null,"n":null`},
		{objects, TSV(), `{"n":1,"a":"x","k":2}` + "\n", "\ta_2\tn", "\tx\t1", "\t\t"},
	} {
		p, err := NewProjector(c.from, Projection{To: c.to, Columns: []int{1, 2}, Names: []string{"a_2", "n"}, Fragment: true})
		if err != nil {
			t.Fatal(err)
		}
		row, err := p.Append(nil, []byte(c.row))
		if got := []string{string(p.Schema().Header), string(row), string(p.AppendNulls(nil))}; err != nil || !slices.Equal(got, []string{c.header, c.want, c.nulls}) {
			t.Errorf("%q gave %q, %v", c.row, got, err)
		}
	}
}

func TestChosenColumnsGetDistinctNames(t *testing.T) {
	from := schemaOf(CSV(), "a", "a_2")
	from.Header = []byte("a,a_2\n")
	if got := convert(from, Projection{To: CSV(), Columns: []int{0, 0, 1}}, "1,2\n"); got != "a,a_3,a_2\n1,1,2\n" {
		t.Errorf("got %q", got)
	}
}

// checkWays holds the ways of projecting a row against each other, and returns the projection.
func checkWays(t *testing.T, from Schema, projection Projection, row []byte) []byte {
	t.Helper()
	scope := mem.NewRoot(1 << 20)
	defer scope.Close()
	ps, err := NewProjectors(from, projection, 1)
	if err == nil {
		err = ps.Start(mem.Grant{Scope: scope, MaxRow: 128 << 10})
	}
	if err != nil {
		t.Fatal(err)
	}
	p := ps.ForWorker()
	want, wantErr := p.Append(nil, row)
	var long bytes.Buffer
	if err := ps.WriteLong(&long, row); !bytes.Equal(long.Bytes(), want) || (err == nil) != (wantErr == nil) {
		t.Fatalf("%+v: %.80q gives %.80q, %v, and in pieces %.80q, %v", projection, row, want, wantErr, long.Bytes(), err)
	}
	if len(want) > ps.Bound(row) {
		t.Fatalf("%+v: %.80q gives %d bytes, more than its bound of %d", projection, row, len(want), ps.Bound(row))
	}
	if p.mayKeepRows() && p.isStrict(row) && !bytes.Equal(want, row) {
		t.Fatalf("%q passes for strict, and yet becomes %q", row, want)
	}
	return want
}

var projections = []Projection{{To: CSV()}, {To: CSV(), Strict: true}, {To: TSV()}, {To: JSONL()}, {Msgpack: true}}

func TestEveryWayGivesTheSameRow(t *testing.T) {
	for seed := range uint64(150) {
		r := rand.New(rand.NewPCG(seed, 11))
		d, o := settings(uint16(r.IntN(1 << 12)))
		from := schemaOf(d, strings.Split("abcd"[:o.Width], "")...)
		from.Ragged = o.Ragged
		for _, e := range scanAll(t, NewScanner(d, o), randomText(r, d, o.Width, 12)) {
			if e.Bad {
				continue
			}
			for _, projection := range projections {
				row := checkWays(t, from, projection, []byte(e.Row))
				if !projection.Strict || row == nil {
					continue
				}
				if records, err := csv.NewReader(bytes.NewReader(row)).ReadAll(); err != nil || len(records) != 1 || len(records[0]) != o.Width {
					t.Fatalf("%+v: %q became %q, which encoding/csv reads as %q, %v", d, e.Row, row, records, err)
				}
			}
		}
	}
}

func TestLongValuesAreWrittenInPieces(t *testing.T) {
	long := func(unit string) string { return strings.Repeat(unit, 20000/len(unit)) }
	for _, projection := range projections {
		for _, field := range []string{long("\x01é"), `"` + long(`日""`+"\n") + `"`, long(`a"`), long("a") + "\xff"} {
			checkWays(t, schemaOf(CSV(), "a", "n:num"), projection, fmt.Appendf(nil, "%s,+%s\n", field, long("1")))
		}
		for _, value := range []string{`"` + long(`\u0001\"`) + `"`, "[" + long(`0.1, "\n", `) + "{}]"} {
			checkWays(t, schemaOf(JSONL(), "a", "b"), projection, fmt.Appendf(nil, `{"a":%s,"b":%[1]s}`+"\n", value))
		}
	}
}
