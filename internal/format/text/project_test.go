package text

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/vmihailenco/msgpack/v5"
)

// convert returns the header and the rows, and then any error.
func convert(from Schema, options Projection, rows ...string) string {
	c, err := NewProjector(from, options)
	if err != nil {
		return err.Error()
	}
	out := bytes.Clone(c.Schema().Header)
	for _, row := range rows {
		if out, err = c.Append(out, []byte(row)); err != nil {
			return string(out) + err.Error()
		}
	}
	return string(out)
}

func TestConvert(t *testing.T) {
	withHeader := func(s Schema, header string) Schema {
		s.Header = []byte(header)
		return s
	}
	sales := withHeader(schemaOf(CSV(), "zip", "n:num"), "\"zip\",n\n")
	sales.Nulls, sales.Columns[1].Nulls = []string{"NA"}, []string{"-"}
	excel := withHeader(schemaOf(Dialect{Format: Delimited, Sep: ';', Quoted: true, LineEnd: "\r\n"}, "a", "n:num"), "sep=;\r\na;n\r\n")
	excel.Numbers.Mark = ','
	objects := schemaOf(JSONL(), "a", "b")
	for _, c := range []struct {
		from    Schema
		options Projection
		rows    []string
		want    string
	}{
		{sales, Projection{To: JSONL()}, []string{"00501,+07\n", "NA,-\r\n", "\"a\"\"\",\"\"\n", "-,NA\n"},
			`{"zip":"00501","n":7}` + "\n" + `{"zip":null,"n":null}` + "\n" + `{"zip":"a\"","n":null}` + "\n" + `{"zip":"-","n":null}` + "\n"},
		{sales, Projection{To: JSONL()}, []string{"a\n", "a,1,x\n"}, `{"zip":"a","n":null}` + "\n" + `{"zip":"a","n":1,"3":"x"}` + "\n"},
		{sales, Projection{To: JSONL()}, []string{"\xe9,1\n"}, `column "zip": "\xe9" is not UTF-8...`},
		{sales, Projection{To: TSV()}, []string{"\"a,\"\"\",NA\r\n", "a\tb,1\n"}, "zip\tn\na,\"\tNA\n" + `column "zip": "a\tb" has a tab...`},
		{sales, Projection{To: CSV(), Columns: []int{1, 0}}, []string{"5\" x,\"1\"\r\n", "a\n"}, "n,\"zip\"\n\"1\",5\" x\n,a\n"},
		{sales, Projection{To: CSV(), Columns: []int{1}}, []string{"a,\n"}, "n\n\"\"\n"},
		{sales, Projection{To: CSV(), Columns: []int{2}}, nil, "there is no column 3"},
		{excel, Projection{To: excel.Dialect, Columns: []int{1, 0}}, []string{"x;7,50\r\n"}, "sep=;\r\nn;a\r\n7,50;x\r\n"},
		{excel, Projection{To: CSV()}, []string{"x;7,50\r\n"}, "a,n\nx,\"7,50\"\n"},
		{excel, Projection{To: JSONL()}, []string{"x;7,50\r\n"}, `{"a":"x","n":7.50}` + "\n"},
		{schemaOf(TSV(), "1", "2"), Projection{To: CSV()}, []string{"\"a\"\tb,\n"}, `"""a""","b,"` + "\n"},
		{schemaOf(CSV(), "a", "a", "a_2", "a"), Projection{To: JSONL()}, []string{"1,2,3,4\n"}, `{"a":"1","a_3":"2","a_2":"3","a_4":"4"}` + "\n"},
		{Schema{}, Projection{To: CSV()}, []string{"a,b\r", ""}, "line\n\"a,b\r\"\n\"\"\n"},
		{Schema{}, Projection{To: JSONL()}, []string{"a"}, `{"line":"a"}` + "\n"},
		{objects, Projection{To: CSV()}, []string{`{"b":{"x": [1]},"a":"\u0041,"}` + "\n", `{"a":true}` + "\n", `{"a":1,"\u0063":2}` + "\n"},
			"a,b\n\"A,\",\"{\"\"x\"\": [1]}\"\ntrue,\n" + `a row has the field "c"...`},
		{objects, Projection{To: CSV(), Paths: []string{"b.x"}}, []string{`{"c":1,"b":{"x":2}}` + "\n"}, "b.x\n2\n"},
		{objects, Projection{To: JSONL(), Paths: []string{"b", "a"}}, []string{`{"c":1,"b":[ 1, "a b" ]}` + "\n"}, `{"b":[1,"a b"],"a":null}` + "\n"},
		{objects, Projection{Msgpack: true}, []string{`{"c":["\ud800"]}` + "\n"}, `the escape \ud800 is half...`},
		{objects, Projection{Msgpack: true, Paths: []string{"a"}}, []string{`{"a":["\udc00"]}` + "\n"}, `column "a": the escape \udc00...`},
		{objects, Projection{To: JSONL()}, []string{`{ "c": 1 }` + "\r\n"}, `{ "c": 1 }` + "\n"},
	} {
		got := convert(c.from, c.options, c.rows...)
		if start, cut := strings.CutSuffix(c.want, "..."); got != c.want && !(cut && strings.HasPrefix(got, start)) {
			t.Errorf("%q:\n got %q\nwant %q", c.rows, got, c.want)
		}
	}
}

func TestMsgpackNumbersAreExact(t *testing.T) {
	for text, want := range map[string]string{
		"7": "int8 7", "-007": "int8 -7", "18446744073709551615": "uint64 18446744073709551615", "": "<nil> <nil>",
		"18446744073709551616": "string 18446744073709551616", "1196.460": "float64 1196.46", "1e3": "float64 1000", "0.0": "float64 0",
		"0.12345678901234567890": "string 0.12345678901234567890", "1e999": "string 1e999", "1e-999": "string 1e-999",
		"9007199254740993.0": "string 9007199254740993.0",
	} {
		var row map[string]any
		packed := convert(schemaOf(CSV(), "n:num", "s"), Projection{Msgpack: true}, text+",\xff\n")
		err := msgpack.Unmarshal([]byte(packed), &row)
		if got := fmt.Sprintf("%T %[1]v", row["n"]); err != nil || got != want || !reflect.DeepEqual(row["s"], []byte{0xff}) {
			t.Errorf("%q: got %s in %v, %v; want %s", text, got, row, err, want)
		}
	}
}

func TestMsgpackOfJSONHasDeclaredTypes(t *testing.T) {
	from := schemaOf(JSONL(), "n:num", "s")
	from.Nulls = []string{"NA", "-99"}
	packed := convert(from, Projection{Msgpack: true}, `{"s":"7","n":"\u00307","x":"NA","y":-99,"z":["NA"]}`+"\n")
	var got map[string]any
	want := map[string]any{"s": "7", "n": int8(7), "x": nil, "y": nil, "z": []any{"NA"}}
	if err := msgpack.Unmarshal([]byte(packed), &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestMsgpackOfJSON(t *testing.T) {
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 9))
		row := bytes.ReplaceAll(randomJSON(nil, r, r, 0), []byte("12345678901234567890."), []byte("1."))
		if loneSurrogate(row) != nil {
			continue
		}
		var unpacked, got, want any
		if err := msgpack.Unmarshal([]byte(convert(Schema{Dialect: JSONL()}, Projection{Msgpack: true}, string(row)+"\n")), &unpacked); err != nil {
			t.Fatalf("%s: %v", row, err)
		}
		again, _ := json.Marshal(unpacked)
		if json.Unmarshal(again, &got) != nil || json.Unmarshal(row, &want) != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s came back as %s", row, again)
		}
	}
}

func TestConvertedRowsKeepTheirValues(t *testing.T) {
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 10))
		d, o := settings(uint16(r.IntN(1 << 12)))
		o.Columns, o.Ragged = []int{o.Width - 1, 0}, false
		from := schemaOf(d, strings.Split("abcd"[:o.Width], "")...)
		to := pick(r, d, Dialect{Format: Delimited, Sep: '|', Quoted: true}, JSONL())
		c, err := NewProjector(from, Projection{To: to, Columns: o.Columns})
		if err != nil {
			t.Fatal(err)
		}
		names := NewRowWriter(c.Schema()).names
		back := NewScanner(to, ScanOptions{Width: 2, Columns: []int{0, 1}, Paths: names, Raw: true})
		for _, e := range scanAll(t, NewScanner(d, o), randomText(r, d, o.Width, 20)) {
			if e.Bad || strings.ToValidUTF8(e.Row, "") != e.Row {
				continue
			}
			row, err := c.Append(nil, []byte(e.Row))
			for i, v := range e.Values {
				if to.Format == JSONLines && v != null {
					e.Values[i] = "1" + v
				}
			}
			if got := scanAll(t, back, row); err != nil || len(got) != 1 || !reflect.DeepEqual(got[0].Values, e.Values) {
				t.Fatalf("%+v to %+v: %q became %q, %v", d, to, e.Row, row, err)
			}
		}
	}
}
