package inspect

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/op/copy"
	"github.com/xsort/xsort/internal/pipeline"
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

// runOn runs the operator that newOperator makes for a file with the given content.
func runOn(t *testing.T, file []byte, newOperator func(files []string) pipeline.Operator) (string, error) {
	var stdout strings.Builder
	env := &job.Env{Context: t.Context(), FS: vfs.OS{}, Stdout: &stdout, Stderr: os.Stderr, Meter: new(job.Meter)}
	env.SetLimits(16<<20, 2)
	path := filepath.Join(t.TempDir(), "f.raw")
	must(t, os.WriteFile(path, file, 0o600))
	err := pipeline.Run(env, newOperator([]string{path}))
	return stdout.String(), err
}

func run(t *testing.T, o Options, file []byte) (string, error) {
	return runOn(t, file, func(files []string) pipeline.Operator {
		o.Files, o.Head = files, All
		return New(o)
	})
}

func runCopy(t *testing.T, o copy.Options, file []byte) (string, error) {
	var operator *copy.Operator
	out, err := runOn(t, file, func(files []string) pipeline.Operator {
		o.Files, o.Head = files, copy.All
		operator = copy.New(o)
		return operator
	})
	if err == nil {
		err = operator.Damage()
	}
	return out, err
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
			out, err := runCopy(t, copy.Options{Salvage: true}, damaged)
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
	copied, err := runCopy(t, copy.Options{Output: sink.Options{To: format.Raw}}, file)
	must(t, err)
	for _, file := range [][]byte{file, []byte(copied)} {
		if out, err := run(t, Options{Mode: InfoJSON}, file); err != nil || !strings.Contains(out, `"sorted_by":[]`) {
			t.Errorf("got %s, %v", out, err)
		}
	}
}
