package inspect

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/sink"
	"github.com/xsort/xsort/internal/vfs"
)

type pair struct{ key, payload string }

// rawFile writes the pairs, two to a block, without any check of what the header claims.
func rawFile(t *testing.T, header rawfile.Header, pairs ...pair) []byte {
	var file bytes.Buffer
	w := rawfile.NewWriter(&file, header, rawfile.Snappy)
	encoder := rawfile.NewEncoder(rawfile.EncoderOptions{}, w.WriteBlocks)
	for i, p := range pairs {
		must(t, encoder.Add([]byte(p.key), []byte(p.payload)))
		if i%2 == 1 {
			must(t, encoder.Flush())
		}
	}
	must(t, encoder.Flush())
	must(t, w.Close())
	return file.Bytes()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, o Options, file []byte) (string, error) {
	var stdout strings.Builder
	env := &job.Env{Context: t.Context(), FS: vfs.OS{}, Stdout: &stdout, Stderr: os.Stderr, Meter: new(job.Meter)}
	env.SetLimits(16<<20, 2)
	defer env.Memory.Close()
	o.Files, o.Head = []string{filepath.Join(t.TempDir(), "f.raw")}, All
	must(t, os.WriteFile(o.Files[0], file, 0o600))
	err := Run(env, o)
	return stdout.String(), err
}

var byK = key.Spec{Column: "k"}

func sortedHeader() rawfile.Header {
	return text.Schema{Dialect: text.CSV(), Header: []byte("k,n\n"), Schema: row.Schema{Columns: []text.Column{{Name: "k"}, {Name: "n", Type: "num"}}, Order: []rawfile.SortKey{{Spec: byK.String(), Version: byK.Version()}}}}.RawHeader()
}

// keyed gives a row the key of the given value.
func keyed(value, row string) pair {
	k, _ := key.NewEncoder([]key.Spec{byK}, decimal.Format{}, 1<<20).AppendValue(nil, 0, []byte(value), key.Text)
	return pair{string(k), row}
}

func TestVerifyFindsLiesBehindGoodChecksums(t *testing.T) {
	a, b, c := keyed("a", "a,1\n"), keyed("b", "b,1\n"), keyed("c", "c,1\n")
	long := strings.Repeat("b", 300<<10)
	unique := sortedHeader()
	unique.Unique = true
	numeric := key.LineOrder{Options: key.Numeric}
	lines := text.Schema{Schema: row.Schema{Order: []rawfile.SortKey{{Spec: numeric.String(), Version: numeric.Version()}}}}.RawHeader()
	for want, file := range map[string][]byte{
		": ok, 5 rows":                  rawFile(t, sortedHeader(), a, b, b, keyed(long, long+",1\n"), c),
		":2: a key is out of the order": rawFile(t, sortedHeader(), b, a),
		":3: a key is out of the order": rawFile(t, sortedHeader(), a, c, b),
		":4: a key is out of the order": rawFile(t, unique, a, b, c, c),
		":2: the stored key is not":     rawFile(t, sortedHeader(), a, keyed("b", "z,1\n"), c),
		":1: the stored key is not":     rawFile(t, lines, pair{"1", "1"}),
		":1: the stored row is not":     rawFile(t, sortedHeader(), keyed("a", "a,1\na,2\n")),
		"is not a number":               rawFile(t, sortedHeader(), a, keyed("b", "b,x\n")),
		":1: not one whole msgpack":     rawFile(t, rawfile.Header{Payload: rawfile.PayloadMsgpack}, pair{"", "\xdd\xff\xff\xff\xff"}),
	} {
		out, err := run(t, Options{Mode: Verify}, file)
		if got := fmt.Sprint(out, err); !strings.Contains(got, want) || (err == nil) != strings.Contains(want, "ok") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEveryFlipAndCutIsFoundAndSalvaged(t *testing.T) {
	blocks := []string{"a,1\nb,2\n", "c,3\nd,4\n"}
	file := rawFile(t, sortedHeader(), keyed("a", "a,1\n"), keyed("b", "b,2\n"), keyed("c", "c,3\n"), keyed("d", "d,4\n"))
	for at := range file {
		flipped := bytes.Clone(file)
		flipped[at] ^= 4
		for i, damaged := range [][]byte{flipped, file[:at]} {
			if _, err := run(t, Options{Mode: Verify}, damaged); err == nil {
				t.Errorf("damage %d at byte %d passed --verify", i, at)
			}
			out, err := run(t, Options{Mode: Salvage}, damaged)
			rows := strings.TrimPrefix(out, "k,n\n")
			sound := rows == blocks[0]+blocks[1] || rows == blocks[0] || i == 0 && rows == blocks[1] || i == 1 && rows == ""
			if err == nil || !sound {
				t.Errorf("damage %d at byte %d: salvaged %q, %v", i, at, out, err)
			}
		}
	}
}

func TestAnOrderFromAnotherReleaseIsNotClaimed(t *testing.T) {
	header := sortedHeader()
	header.Order[0].Version = "0"
	file := rawFile(t, header, pair{"1", "b,1\n"}, pair{"2", "a,1\n"})
	copied, err := run(t, Options{Output: sink.Options{To: format.Raw}}, file)
	must(t, err)
	for _, file := range [][]byte{file, []byte(copied)} {
		if out, err := run(t, Options{Mode: InfoJSON}, file); err != nil || !strings.Contains(out, `"sorted_by":[]`) {
			t.Errorf("got %s, %v", out, err)
		}
	}
}

func packed(t *testing.T, value any) pair {
	payload, err := msgpack.Marshal(value)
	must(t, err)
	return pair{"k", string(payload)}
}

func TestAProgramsRunsAreShown(t *testing.T) {
	type event struct {
		Name string
		At   time.Time
		Data []byte
		Tags map[int]any
	}
	values := rawFile(t, rawfile.Header{Payload: rawfile.PayloadMsgpack},
		packed(t, event{"a\n", time.Unix(86400, 5e8), []byte{1, 2}, map[int]any{7: []any{1.5, nil, true, math.Inf(1)}}}),
		packed(t, uint64(math.MaxUint64)))
	pairs := rawFile(t, rawfile.Header{}, pair{"a\x00\xff", "tab\there"})
	for _, c := range []struct {
		file    []byte
		options Options
		want    string
	}{
		{values, Options{}, `{"Name":"a\n","At":"1970-01-02T00:00:00.5Z","Data":"AQI=","Tags":{"7":[1.5,null,true,"+Inf"]}}` + "\n" +
			`{"value":18446744073709551615}` + "\n"},
		{values, Options{Select: []string{"Data", "value"}, Output: sink.Options{To: format.CSV}}, "Data,value\nAQI=,\n,18446744073709551615\n"},
		{values, Options{Output: sink.Options{To: format.Raw}}, string(values)},
		{pairs, Options{}, "key\tpayload\n" + `a\x00\xff` + "\t" + `tab\there` + "\n"},
		{pairs, Options{Select: []string{"payload"}}, "payload\n" + `tab\there` + "\n"},
		{rawFile(t, rawfile.Header{}), Options{}, "key\tpayload\n"},
	} {
		if got, err := run(t, c.options, c.file); got != c.want || err != nil {
			t.Errorf("got %q, %v\nwant %q", got, err, c.want)
		}
	}
}

func FuzzMsgpackAsJSON(f *testing.F) {
	for _, seed := range []string{"\x82\xa1a\x01\x91\x02\xc0", "\xd6\xff\x00\x00\x00\x01", "\xc7\x01\xff\x00", "\xcb\x7f\xf8\x00\x00\x00\x00\x00\x01", "\x81\xd4\x01\x00\xa1\xff"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		row, err := newJSONMaker(1<<30).appendRow(nil, payload)
		if (err == nil) != (rawfile.CheckMsgpack(payload) == nil) || err == nil && (!json.Valid(row) || row[0] != '{') {
			t.Errorf("%q gave %q, %v", payload, row, err)
		}
	})
}
