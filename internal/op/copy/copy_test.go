package copy

import (
	"bytes"
	"encoding/json"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/sink"
	"github.com/xsort/xsort/internal/vfs"
)

type pair struct{ key, payload string }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func rawFile(t *testing.T, header rawfile.Header, pairs ...pair) []byte {
	var file bytes.Buffer
	w := rawfile.NewWriter(&file, header, rawfile.Snappy)
	for _, p := range pairs {
		must(t, w.Add([]byte(p.key), []byte(p.payload)))
	}
	must(t, w.Close())
	return file.Bytes()
}

func run(t *testing.T, o Options, stdin []byte) (string, error) {
	var stdout strings.Builder
	env := &job.Env{Context: t.Context(), FS: vfs.OS{}, Stdin: bytes.NewReader(stdin), Stdout: &stdout, Stderr: os.Stderr, Meter: new(job.Meter)}
	env.SetLimits(16<<20, 2)
	o.Head = All
	err := pipeline.Run(env, New(o))
	return stdout.String(), err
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
		packed(t, event{"a", time.Unix(86400, 5e8), []byte{1, 2}, map[int]any{7: []any{1.5, nil, true, math.Inf(1)}}}),
		packed(t, uint64(math.MaxUint64)))
	pairs := rawFile(t, rawfile.Header{}, pair{"a\x00\xff", "tab\there"})
	for _, c := range []struct {
		file    []byte
		options Options
		want    string
	}{
		{values, Options{}, `{"Name":"a","At":"1970-01-02T00:00:00.5Z","Data":"AQI=","Tags":{"7":[1.5,null,true,"+Inf"]}}` + "\n" +
			`{"value":18446744073709551615}` + "\n"},
		{values, Options{Output: sink.Options{To: format.CSV, Columns: row.Selection{Keep: []row.Pick{{Column: "Data"}, {Column: "value"}}}}}, "Data,value\nAQI=,\n,18446744073709551615\n"},
		{values, Options{Output: sink.Options{To: format.TSV}},
			"Name\tAt\tData\tTags\tvalue\na\t1970-01-02T00:00:00.5Z\tAQI=\t" + `{"7":[1.5,null,true,"+Inf"]}` + "\t\n\t\t\t\t18446744073709551615\n"},
		{rawFile(t, rawfile.Header{Payload: rawfile.PayloadMsgpack}), Options{Output: sink.Options{To: format.CSV}}, ""},
		{values, Options{Output: sink.Options{To: format.Raw}}, string(values)},
		{pairs, Options{}, "key\tpayload\n" + `a\x00\xff` + "\t" + `tab\there` + "\n"},
		{pairs, Options{Output: sink.Options{Columns: row.Selection{Drop: []string{"key"}}}}, "payload\n" + `tab\there` + "\n"},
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
