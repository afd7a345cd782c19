package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
)

func TestFormatsAndHeaders(t *testing.T) {
	for _, c := range []struct {
		name, text, column string
		options            Options
		want               string // the column's values, or the rows, or after "!" a part of the error
	}{
		{"f", "k,v\na,1\n", "", Options{}, "k,v|a,1"},
		{"f.CSV", "k,v\na,1", "", Options{}, "a,1\n"},
		{"f.csv", "k,v\na,1\n", "", Options{LineOrder: true}, "k,v|a,1"},
		{"f.csv.gz", gzipOf("k;v\na;1\n"), "", Options{}, "a;1\n"},
		{"f", gzipOf("")[:3], "", Options{Format: format.Lines}, "\x1f\x8b\x08"},
		{"f", "k,v\n", "", Options{LinesCheck: NoLines}, "!--tsv or --lines"},
		{"f", "k,v\n", "k", Options{LineOrder: true}, "!:num"},
		{"f", "\n {\"k\":{\"j\":1}}\n", "k.j", Options{}, "1"},
		{"f.ndjson", "{\"key\":1}\n", "kye", Options{}, `!no row has the field "kye"; did you mean "key"?`},
		{"f.jsonl", "", "k", Options{}, ""},
		{"f", "k\tv\n\"a\tb\"\n", "k", Options{}, `"a`},
		{"f", "k\tv\n\"a\tb\"\t1\n", "k", Options{Format: format.CSV}, "a\tb"},
		{"f", "sep=|\nk|a,b\n1|2\n", "a,b", Options{}, "2"},
		{"f", "k, v\na, b\n", "v", Options{}, "b"},
		{"f", "a,b;c\n", "a", Options{}, "!-t"},
		{"f", "a,1\nb,2\n", "1", Options{}, "a|b"},
		{"f", "1,x\n2,y\n", "1", Options{}, "1|2"},
		{"f.csv", "a,1\n", "1", Options{}, "!--header or --no-header"},
		{"f.csv", "k,2024\na,7\n", "2024", Options{}, "7"},
		{"f.csv", "k,1\na,7\n", "1", Options{Header: WithHeader}, "7"},
		{"f", "", "2", Options{}, ""},
		{"f", "", "k", Options{}, "!f: the input is empty"},
		{"f", strings.Repeat("\n", 2<<20), "k", Options{}, "!only blank lines"},
		{"f", strings.Repeat(" \n", 1<<20) + "a,b", "2", Options{}, "b"},
		{"f", "[\n {\"k\": 1}]", "k", Options{}, "!JSON array"},
		{"f.csv", "\xd0\xcf\x11\xe0\xa1\xb1", "k", Options{}, "!Excel"},
		{"f", strings.Repeat(",", 900_000) + "k\n", "k", Options{}, "!columns or more; raise -S"},
		{"f", "\xe9,v\n", "é", Options{}, "!--encoding latin1"},
		{"f", "K ,k\n1,2\n", "k", Options{}, "2"},
		{"f", "k,k\n1,2\n", "k", Options{}, "!columns 1 and 2"},
		{"f", "region,amount\n", "regoin", Options{}, `!f:1: no column "regoin"; did you mean "region"? the columns are region, amount`},
		{"f", "Sales; 2024, all\n\nk,v\n", "k", Options{}, "!--skip 2"},
		{"f", "a\nb\nk,v\n", "k", Options{Skip: 1, FlagPrefix: "lookup-"}, "!--lookup-skip 2"},
		{"f.csv", "Sales,,\nk,v,w\n", "", Options{}, "!--skip 1"},
		{"f.csv", "Who,,What,\na,b,c,d\n", "", Options{}, "!--skip 1"},
		{"f.csv", ",,n\na,b,1\n", "", Options{}, "a,b,1\n"},
		{"f.csv", "k,,\na,,\n", "", Options{}, "a,,\n"},
		{"f.jsonl", "[\n{}\n]\n", "", Options{}, "!jq -c '.[]'"},
		{"f", "title\rk,v\ra,1\r", "k", Options{Skip: 1}, "a"},
		{"f", "k\n\xe9\n", "k", Options{Encoding: "latin-1"}, "é"},
		{"f", "k\n\xe9\n", "k", Options{Encoding: "utf8"}, "\xe9"},
		{"f", utf16Of("k,v\n")[2:], "k", Options{}, "!--encoding utf-16le"},
		{"f", "k,v\n1\n2,3,4\n", "v", Options{Ragged: true}, "|3"},
		{"f", "k,v\n,\n \na,1\n", "k", Options{KeepEmpty: true}, "|a"},
		{"f", "k,v\nNA,1\n-,2\n?,3\n", "k", Options{Nulls: []string{"NA", "k=-", "v=?"}}, "||?"},
		{"f", "k,v\na,1\nb,x\n", "k", Options{Types: []string{"v:num"}}, `!f:3: column "v": "x"`},
		{"f", "k,v\na,1\nb,\"x\n", "k", Options{Reject: "bad"}, "!f:3"},
		{"f", "k,v\na\nb\n", "k", Options{Reject: "bad"}, "!no row is good"},
		{"f", "k,v\na\nb,1\nc\n", "k", Options{Reject: "bad", MaxRejects: new(int64(1))}, "!f:4: more bad rows than --max-rejects 1"},
		{"f", "k,v\na\nb,1\nc\n", "k", Options{Reject: "bad", MaxRejects: new(int64(2))}, "b"},
	} {
		t.Run(fmt.Sprintf("%.20q", c.text), func(t *testing.T) {
			r := reading{names: files(t, c.name, c.text), options: c.options}
			if c.column != "" {
				r.request.Values = []string{c.column}
			}
			if part, isError := strings.CutPrefix(c.want, "!"); isError {
				r.fails(t, part)
				if _, err := os.Stat("bad"); err == nil {
					t.Error("a failed job left its rejected rows")
				}
				return
			}
			var got []string
			for _, row := range r.good(t) {
				got = append(got, append(row.Values, row.Row)[0])
			}
			if strings.Join(got, "|") != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestInputsMustAgree(t *testing.T) {
	files(t, "a.csv", "k,v\n1,2\n", "less.csv", "k\n1\n", "more.csv", "k,v,w\n", "j.jsonl", "{}\n", "empty.csv", "",
		"null.raw", staged(t, "k,v\n1,NA\n", "", Options{Nulls: []string{"NA"}}), "plain.raw", staged(t, "k,v\n1,NA\n", "", Options{}),
		"tab.csv", "k,v\n\"\t\",1\n", "t.tsv", "k\tv\n")
	for names, want := range map[string]string{
		"a.csv less.csv": `less.csv:1: it lacks the column "v"`, "a.csv more.csv": `column "w"`, "a.csv j.jsonl": "JSON Lines",
		"a.csv empty.csv": "empty.csv: the input is empty", "a.csv null.raw": `null token "NA"`,
		"null.raw plain.raw": `without the null token "NA"`, "t.tsv tab.csv": "tab.csv:2",
	} {
		reading{names: strings.Fields(names)}.fails(t, want)
	}
	reading{names: append([]string{"a.csv"}, files(t, "b.csv", "v,k\n1\n1,2,3\n")...), options: Options{Ragged: true}}.fails(t, "b.csv:3", "more fields")
	for name, want := range map[string]string{"absent": "absent: cannot read", t.TempDir(): "no data files"} {
		_, err := Open(newEnv(1), []string{"a.csv", name}, Options{})
		wantError(t, err, want)
	}
}

func TestTheVerdictIsTheSameOnAnyPipe(t *testing.T) {
	plain := numberedRows(98, "a;%d\n")
	for text, want := range map[string]string{
		"a;7\nb;7,50\n":                    ",",
		"a;1,234\n" + plain + "b;7.50\n":   "-:2: column \"v\": \"1,234\"",
		"a;1.234\n" + plain + "b;7.50\n":   ".",
		"a;1.234\n" + plain + "a;1\nb;7.5": "-:2: column \"v\": the point",
		plain + "a;1\na;1\nb;7.50\n":       "-:102: column \"v\": \"7.50\"",
	} {
		for _, late := range []bool{false, true} {
			for _, piece := range []int{1, 7, 1 << 20} {
				var mark byte
				r := reading{env: piped("k;v\n"+text, piece), request: Request{Keys: by(t, "v"), OrderedKey: true, LateMark: late}}
				r.way = func(in *Input) ([]record, error) {
					for c := in.Cursor(); ; {
						b, err := c.Next()
						if b == nil {
							return nil, err
						}
						mark = b.Format.Mark
					}
				}
				if _, err := r.run(t); len(want) > 1 {
					wantError(t, err, want)
				} else if err != nil || mark != want[0] {
					t.Errorf("%.20q in pieces of %d: mark %q and %v, want %q", text, piece, mark, err, want)
				}
			}
		}
	}
}

func TestOnlySemicolonsMakeTheMarkAComma(t *testing.T) {
	r := reading{names: files(t, "f.csv", "k,v\na,10\nb,-2.5\n"), request: Request{Keys: by(t, "v"), OrderedKey: true}}
	if got := r.good(t); got[0].Key < got[1].Key {
		t.Error("-2.5 is not below 10")
	}
}

func TestTheSampleGoesOnInTheNextInput(t *testing.T) {
	names := files(t, "a.csv", "k;v\n", "b.csv", "k;v\na;9\nb;1.234\n")
	reading{names: names, request: Request{Keys: by(t, "v"), OrderedKey: true}}.fails(t, "b.csv:3", "--decimal-point")
}

// The pipe stays open, so each job can only end if it waits for no further row.
func TestAStreamIsNotHeldUp(t *testing.T) {
	for text, want := range map[string]string{
		"k,v\na,1\nb,2\n": "", "k;v\na;1\nb;2\n": "", "k;v\na;1\nb;2.5\n": "", "{\"k\":1,\"v\":1}\n{\"k\":2}\n": "",
		"k,v\nb,1\na,2\n": "-:3: disorder", "x,y\n": "no column",
	} {
		read, write, err := os.Pipe()
		must(t, err)
		_, err = io.WriteString(write, text)
		must(t, err)
		r := reading{env: newEnv(2), request: Request{Keys: by(t, "k,v"), OrderedKey: true, LateMark: true, Check: Ascending}}
		r.env.Stdin, r.way = read, func(in *Input) (all []record, err error) {
			err = in.Each(func(_ int, c *Chunk) error {
				if err := collect(c, &all); err != nil || len(all) < 2 {
					return err
				}
				return ErrStop
			})
			return all, err
		}
		if want != "" {
			r.way = byEach
			r.fails(t, want)
		} else if got := r.good(t); len(got) != 2 {
			t.Errorf("%q gave %v", text, got)
		}
		must(t, errors.Join(read.Close(), write.Close()))
	}
}

func TestCutStreamsAreErrors(t *testing.T) {
	text := numberedRows(40, "%d\n")
	for _, member := range []string{gzipOf(text), zstdOf(text, 1<<10), staged(t, text, "", Options{})} {
		whole := member + member
		for n := len(rawfile.Magic); n < len(whole); n++ {
			if _, err := (&reading{env: piped(whole[:n], 64), way: byCursor}).run(t); (err == nil) != (n == len(member)) {
				t.Fatalf("%.4q cut at %d of %d: %v", member, n, len(whole), err)
			}
		}
	}
}

func TestAWideWindowNamesTheCapThatHoldsIt(t *testing.T) {
	wide := zstdOf("a\n", 8<<20)
	for _, text := range []string{wide, zstdOf("b\n", 1<<10) + wide} {
		r := reading{names: files(t, "plain", "c\n", "z", text)}
		_, err := r.run(t)
		wantError(t, err, "z: its zstd window of 8")
		var size int64
		_, err = fmt.Sscanf(err.Error()[strings.LastIndex(err.Error(), "-S"):], "-S %dM", &size)
		must(t, err)
		r.env.SetLimits(size<<20, 2)
		if got := rowsOf(r.good(t)); got[len(got)-1] != "a" {
			t.Errorf("got %q", got)
		}
	}
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func TestTheLongestRow(t *testing.T) {
	longest := strings.Repeat("x", newEnv(1).MaxRow())
	for _, way := range []way{byEach, byInputs, byReaders(64 << 10), byReaders(8 << 20)} {
		r := reading{env: newEnv(3), names: files(t, "f", "a\n"+longest+"\n"+longest+"\nb\n"+longest), way: way}
		if got := rowsOf(r.good(t)); !slices.Equal(got, []string{"a", longest, longest, "b", longest}) {
			t.Errorf("got %d rows", len(got))
		}
		r.names = files(t, "f", "a\n"+longest+"x\n")
		r.fails(t, "f:2", "-S")
		r.names, r.env.Stdin = nil, zeros{}
		r.fails(t, "-:1", "-S")
	}
}

func TestTheInputsOfAMergeShareTheRoomForLongRows(t *testing.T) {
	var text strings.Builder
	for i := range 30 {
		fmt.Fprintf(&text, "%d,%s\n", i, strings.Repeat("x", []int{500_000, 10, 100_000, 70_000}[i%4]))
	}
	names := files(t, "f.csv", "k,v\n"+text.String())
	for _, release := range []bool{true, false} {
		r := reading{names: slices.Repeat(names, 3), request: Request{Keys: by(t, "k"), OrderedKey: true}}
		r.way = func(in *Input) (all []record, err error) {
			giveBack, err := in.env.Memory.Charge("merge", in.env.Memory.Left())
			must(t, err)
			defer giveBack()
			var open []*Cursor
			for i := range in.Inputs() {
				c, err := in.OpenInput(i, mem.NewRoot(in.CursorMemory()))
				must(t, err)
				defer c.Close()
				open = append(open, c)
			}
			for ; len(open) > 0; open = open[1:] {
				if b, err := open[0].Next(); err != nil {
					return nil, err
				} else if b != nil {
					all, open = append(all, records(b)...), append(open, open[0])
				}
				if release {
					open[0].Release()
				}
			}
			return all, nil
		}
		if !release {
			r.fails(t, "several inputs have long rows at once")
		} else if got := r.good(t); len(got) != 90 {
			t.Errorf("got %d rows", len(got))
		}
	}
}

func TestThousandsOfNumbersInARow(t *testing.T) {
	const width = 3000
	header := numberedRows(width, "c%d,") + "k\n"
	r := reading{names: files(t, "f.csv", header+strings.Repeat(numberedRows(width, "%d,")+"\n", 5))}
	r.request.Numbers = strings.Split(header, ",")[:width]
	var sum int64
	r.way = func(in *Input) ([]record, error) {
		for c := in.Cursor(); ; {
			b, err := c.Next()
			if b == nil {
				return nil, err
			}
			for _, number := range slices.Concat(b.Numbers...) {
				sum += number.Coef
			}
		}
	}
	if r.good(t); sum != 5*width*(width-1)/2 {
		t.Errorf("the sum is %d", sum)
	}
}

func TestRawOrderIsClaimedOnlyWhereItHolds(t *testing.T) {
	raw := staged(t, "k,v\nb,1\na,NA\n", "k,v", Options{})
	files(t, "one", raw, "two", raw+raw)
	sorted := func(r reading, keys string) (claimed bool, err error) {
		r.request.Keys, r.way = by(t, keys), func(in *Input) ([]record, error) {
			if claimed = in.RecordsOrder(by(t, keys)[0]); claimed {
				in.RelyOnOrder()
			}
			return byEach(in)
		}
		_, err = r.run(t)
		return claimed, err
	}
	one := []string{"one"}
	for i, c := range []struct {
		reading
		keys string
		want bool
	}{
		{reading{names: one}, "K", true}, {reading{names: one}, "1,2", true}, {reading{env: piped(raw, 9)}, "k", true},
		{reading{names: one}, "v", false}, {reading{names: one}, "k:desc", false},
		{reading{names: one, options: Options{Nulls: []string{"NA"}}}, "k,v", false},
		{reading{names: []string{"two"}}, "k", false}, {reading{names: []string{"one", "one"}}, "k", false},
	} {
		if got, err := sorted(c.reading, c.keys); got != c.want || err != nil {
			t.Errorf("case %d: got %v, %v", i, got, err)
		}
	}
	_, err := sorted(reading{env: piped(raw+raw, 9)}, "k")
	wantError(t, err, "several raw files joined")
	if got := (reading{env: piped(raw+raw, 9), request: Request{Keys: by(t, "k,v")}}).good(t); len(got) != 4 || got[0].Key >= got[1].Key {
		t.Errorf("got %v", got)
	}
}

func TestStoredKeysOfAnotherVersionAreMadeAgain(t *testing.T) {
	r := reading{names: files(t, "f.csv", "k\na\n"), request: Request{Keys: by(t, "k")}}
	want, err := r.run(t)
	must(t, err)
	for version, key := range map[string]string{"0": want[0].Key, key.Spec{}.Version(): "stored"} {
		r.schema.Order = []rawfile.SortKey{{Spec: "k", Version: version}}
		r.names = files(t, "r", rawOf(t, r.schema.RawHeader(), []record{{Key: "stored", Row: "a\n"}}))
		if got := r.good(t); got[0].Key != key {
			t.Errorf("version %s: key %q, want %q", version, got[0].Key, key)
		}
	}
}

func TestStatesGoOnlyToAJobThatAsks(t *testing.T) {
	r := reading{names: files(t, "f.csv", "k,v\na,1\n"), request: Request{Keys: by(t, "k"), Values: []string{"v"}}}
	_, err := r.run(t)
	must(t, err)
	header := r.schema.RawHeader()
	header.Payload = rawfile.PayloadStates
	states := rawOf(t, header, []record{{Key: "key", Row: "state"}})
	files(t, "s", states, "s.gz", gzipOf(states))
	for names, want := range map[string]string{
		"s": "state", "s f.csv": "state|a,1\n", "f.csv s": "a,1\n|state", "- s.gz f.csv s": "state|state|a,1\n|state", "f.csv -": "a,1\n|state",
	} {
		r.names, r.options.Opaque, r.env = strings.Fields(names), true, piped(states, 9)
		if got := strings.Join(rowsOf(r.good(t)), "|"); got != want {
			t.Errorf("%s: got %q, want %q", names, got, want)
		}
		r.options.Opaque, r.env = false, piped(states, 9)
		r.fails(t, "states of aggregates")
	}
}

func TestAShardMayLackAField(t *testing.T) {
	r := reading{names: files(t, "f.jsonl", numberedRows(500, "{\"a\":%d}\n")+"{\"rare\":1}\n"), options: Options{Shard: Fraction{1, 2}}}
	r.request.Values = []string{"rare"}
	if got := r.good(t); len(got) == 0 || len(got) == 501 {
		t.Errorf("got %d rows", len(got))
	}
	r.request.Values = []string{"absent"}
	r.fails(t, `no row has the field "absent"`)
}

func TestCancelling(t *testing.T) {
	r := reading{env: newEnv(2), names: files(t, "f", "a\n")}
	var cancel func()
	r.env.Context, cancel = context.WithCancel(t.Context())
	cancel()
	if _, err := r.run(t); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
