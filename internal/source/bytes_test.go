package source

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
)

func TestBytesThatAreNotText(t *testing.T) {
	skippable := "\x5a\x2a\x4d\x18\x03\x00\x00\x00abc"
	for _, c := range []struct {
		name, text string
		options    Options
		want       string // the lines, or after "!" a part of the error
	}{
		{"f", "\xfd7zXZ\x00\x00", Options{}, "!xz stream is cut short"},
		{"f", "BZh11AY&SY", Options{LineOrder: true}, "!bzip2 stream is cut short"},
		{"f", "\x04\x22\x4d\x18\x64", Options{}, "!lz4 stream is cut short"},
		{"f", "PK\x03\x04", Options{}, "!zip stream is cut short"},
		{"f", gzipOf("PAR1\x15\x04"), Options{}, "!once decompressed, it is a Parquet file"},
		{"f", gzipOf(gzipOf("a\n")), Options{}, "!compressed twice"},
		{"f", gzipOf("a.csv" + strings.Repeat("\x00", 252) + "ustar\x0000"), Options{}, "!tar -xO"},
		{"f", utf16Of("a\nb\n"), Options{}, "!--encoding utf-16le"},
		{"f", "\xfe\xff\x00a\x00\n", Options{}, "!it is UTF-16"},
		{"f", "BZh9\nPAR1\n", Options{}, "BZh9|PAR1"},
		{"f", "PAR1,PK\n", Options{}, "PAR1,PK"},
		{"f", "PK\x03\x04", Options{Format: format.Lines}, "PK\x03\x04"},
		{"f.gz", gzipOf("a\n"), Options{Format: format.Lines}, "a"},
		{"f", skippable + skippable + zstdOf("a\n", 2<<20), Options{}, "a"},
		{"f.jsonl.gz", "", Options{}, "!f.jsonl.gz: it is empty"},
		{"f.ZST", "\x28\xb5", Options{}, "!cut short"},
		{"f.raw", "", Options{}, "!it is empty"},
		{"f.gz", "a\n", Options{}, "a"},
		{"f", "a\nb\na\x82\n", Options{Encoding: "shift_jis"}, "!f:3: the line has bytes that are no character of shift_jis"},
		{"f", utf16Of("a\nb\n")[:7], Options{Encoding: "utf-16le"}, "!f:2:"},
		{"f", "a\x00\n\x00\x3d\xd8b\x00", Options{Encoding: "utf-16le"}, "!f:2:"},
		{"f", utf16Of("\ufffda\ufffd\n😀\ufffd"), Options{Encoding: "utf-16le"}, "\ufffda\ufffd|😀\ufffd"},
		{"f", "\x84\x31\xa4\x37\n", Options{Encoding: "gb18030"}, "\ufffd"},
	} {
		t.Run(fmt.Sprintf("%.20q", c.text), func(t *testing.T) {
			r := reading{names: files(t, c.name, c.text), options: c.options}
			if part, isError := strings.CutPrefix(c.want, "!"); isError {
				r.fails(t, part)
			} else if got := strings.Join(rowsOf(r.good(t)), "|"); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
	lone := reading{names: files(t, "f.jsonl", `{"k":"\ud83d\ude00","x":"\ud800"}`+"\n"+`{"k":"\ud800"}`), request: Request{Values: []string{"k"}}}
	lone.fails(t, `f.jsonl:2: the escape \ud800`)
}

func TestAFileThatShrinksIsAnError(t *testing.T) {
	rows := "k,v\n" + numberedRows(40_000, "%d,1234567\n")
	for seed := range uint64(16) {
		random := rand.New(rand.NewPCG(seed, 8))
		content, want := rows, "shrunk"
		if seed%4 == 0 {
			content, want = staged(t, rows, "", Options{}), "f.csv: "
		}
		r := reading{env: newEnv(1 + random.IntN(3)), names: files(t, "a.csv", "k,v\n", "f.csv", content)[random.IntN(2):]}
		r.options.Shard = []Fraction{{}, {2, 2}}[random.IntN(2)]
		read := anyWay(random)
		r.way = func(in *Input) ([]record, error) {
			must(t, os.Truncate("f.csv", int64(len(content)*3/4+random.IntN(100))))
			return read(in)
		}
		got, err := r.run(t)
		wantError(t, err, want)
		if len(got) > 0 && !strings.HasSuffix(got[len(got)-1].Row, ",1234567\n") {
			t.Errorf("seed %d: a torn row %q was handed out", seed, got[len(got)-1].Row)
		}
	}
}

func TestAFailureUpstreamIsReportedInEveryFormat(t *testing.T) {
	csv := "k,v\n" + numberedRows(400, "%d,\"a\nb\"\n")
	raw := staged(t, csv, "", Options{})
	for _, start := range []string{"", csv, csv[:len(csv)-3], "k\tv\na\t1\n", `{"k":1}` + "\n", raw, raw[:len(raw)/2], gzipOf(csv)[:200]} {
		for _, options := range []Options{
			{}, {Header: WithHeader, Reject: "bad"}, {Header: WithHeader, Ragged: true}, {SkipFooter: new(3), Skip: 1}, {Comment: new(`"`)},
		} {
			for _, torn := range []bool{false, true} {
				stream := start + string(text.FailureTrailer(torn))
				for _, r := range []reading{{env: piped(stream+"more\n", 50)}, {env: piped(stream, 1<<20)}, {names: files(t, "saved", stream)}} {
					r.options = options
					if _, err := r.run(t); !errors.Is(err, text.ErrUpstream) {
						t.Fatalf("%.20q under %+v: got %v", start, options, err)
					}
				}
			}
		}
	}
}

// A cluttered table has comments, repeated headers and a footer among its rows.
func clutter(random *rand.Rand, rows int) (content string, want []string, footerLines int) {
	end := []string{"\n", "\r\n", "\r"}[random.IntN(3)]
	lines := []string{`## a,"title`, "name,note"}
	for i := range rows {
		switch random.IntN(25) {
		case 0:
			lines = append(lines, []string{"##", `## 5","nail`, "##,x"}[random.IntN(3)])
		case 1:
			lines = append(lines, []string{"name,note", text.BOM + `"name","note"`, "NAME,Note"}[random.IntN(3)])
		}
		row := []string{"name%d,note", "#%d,##", "%d,\"a" + end + "## b" + end + "Total,3\"", "%d," + strings.Repeat("x", random.IntN(200))}[random.IntN(4)]
		lines = append(lines, fmt.Sprintf(row, i))
		want = append(want, lines[len(lines)-1]+end)
	}
	footerLines = random.IntN(4)
	for range footerLines {
		lines = append(lines, []string{"Total,3", `made by "us`}[random.IntN(2)], []string{"", ",", "## end"}[random.IntN(3)])
	}
	return strings.Join(lines, end) + end, want, footerLines
}

func TestLinesThatAreNoRowsAreDroppedAtAnySetting(t *testing.T) {
	files(t)
	for seed := range uint64(80) {
		random := rand.New(rand.NewPCG(seed, 9))
		content, want, footerLines := clutter(random, 1+random.IntN(1<<random.IntN(13)))
		options := Options{Comment: new("##"), RepeatedHeader: text.SkipRepeats}
		if footerLines > 0 {
			options.SkipFooter = &footerLines
		}
		r := reading{env: newEnv(1 + random.IntN(4)), names: files(t, "f.csv", content), options: options}
		shards := 1
		switch random.IntN(3) {
		case 0:
			r.env, r.names = piped(pack(random, content), 1<<(2+random.IntN(14))), nil
		case 1:
			shards = 2 + random.IntN(5)
		}
		var got []string
		for j := range shards {
			if r.way = anyWay(random); shards > 1 {
				r.options.Shard = Fraction{j + 1, shards}
			}
			all, err := r.run(t)
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			got = append(got, rowsOf(all)...)
		}
		if !slices.Equal(got, want) || !strings.HasPrefix(string(r.schema.Preamble), `## a,"title`) {
			t.Fatalf("seed %d: got %d rows under %q, want %d", seed, len(got), r.schema.Preamble, len(want))
		}
	}
}

func TestTotalsAreRefusedAtAnySetting(t *testing.T) {
	files(t)
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 10))
		rows := 1 + random.IntN(1<<random.IntN(12))
		content := "k,v\n" + numberedRows(rows, "a,%d\n") + "Subtotal,1\n\nGrand Total,2\n" + strings.Repeat(",\n", random.IntN(300))
		r := reading{env: piped(pack(random, content), 1<<random.IntN(16)), options: Options{Format: format.CSV}, way: anyWay(random)}
		if seed%2 == 0 {
			r.names = files(t, "f", content)
		}
		r.fails(t, fmt.Sprintf(":%d: the input ends in a row labelled \"Subtotal\"", rows+2), "--skip-footer 2 ")
	}
}

func TestAFooterHasALimit(t *testing.T) {
	long := strings.Repeat("x", 128<<10) + "\n"
	options := Options{SkipFooter: new(1)}
	for _, r := range []reading{{env: piped("a\n"+long, 999), options: options}, {names: files(t, "f", "a\n"+long), options: options}} {
		r.fails(t, "head -n -1")
	}
	if got := rowsOf(reading{env: piped(long+long+long+"end\n", 9999), options: options}.good(t)); len(got) != 3 || got[2]+"\n" != long {
		t.Errorf("got %d long rows before a short footer, want 3", len(got))
	}
}
