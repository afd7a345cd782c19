package guard

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
)

// column returns values with room behind them, as those of a chunk have. An empty one is null.
func column(texts ...string) [][]byte {
	values := make([][]byte, len(texts))
	for i, text := range texts {
		if text != "" {
			values[i] = []byte(text + strings.Repeat("9", 8*patternWords))[:len(text)]
		}
	}
	return values
}

func censusOf(values [][]byte, firstLine int) Census {
	var c Counter
	c.Add(Batch{Values: values}, func(row int) Place { return Place{Line: int64(firstLine + row)} })
	return c.Census()
}

func verdict(texts []string, spec key.Spec, use Use) string {
	census := censusOf(column(texts...), 1)
	if r := census.Judge(spec, use, decimal.Format{}); r != nil {
		return r.Error()
	}
	return ""
}

func TestSpellingsThatSortWronglyAreRefused(t *testing.T) {
	const rewrite = "rewrite the column"
	for values, want := range map[string]string{
		"5|1,234.50": "add --thousands ',',", "7,50|3": "add --decimal-comma,", "1 234|7": "add --thousands ' ',",
		"8,000|11,500": "--decimal-comma or --thousands ','", "8,000|1,500,000": "add --thousands ',',", "8,000|7,5": "add --decimal-comma,",
		"1.234,50|7,5": "add --decimal-comma --thousands '.',", "1'234.50|7": `--thousands "'"`, "12,34,567|5": "--thousands ','",
		"8,000.00|-|11,500.00": "--null '-'", "5\u00a0|7": "add :trim", "1,200|$5": "--accounting",
		"$5|$10": "--accounting", "5 €||10 €": "--accounting", "5%|10%": rewrite, "(1,200)|7": "--accounting", "−5|7": "--accounting", "70.00-|8.00": "--accounting",
		"10.00 EUR|9.00 EUR": "--accounting", "SEK 10|SEK 9": "--accounting", "R$ 5,00|R$ 10,00": "--accounting", "-$5|$(7)": "--accounting", "12,- kr|9,- kr": "--accounting",
		"100.00 CR|9.00 DR": rewrite, "Rs. 100|Rs. 9": rewrite, "１０|９": rewrite, "-inf|5": "add :num", "$.50|$10": "--accounting",
		"12 kg|9 kg": rewrite, "1 day|2 days|10 days": rewrite, "16GB|8GB": rewrite, "5|about 7|10": rewrite, "5|<0.1|10": rewrite, "5|7 kg|10": rewrite,
		"01/03/2024|28/02/2021":                     "add ':date=%d/%m/%Y', or :text",
		"01/03/2024|02/03/2024":                     "':date=%d/%m/%Y' or ':date=%m/%d/%Y'",
		"28/02/2024|02/28/2024":                     rewrite,
		"3 Jan 2024|2024-01-05":                     `"2024-01-05" is written in another way`,
		"3 März 2024":                               rewrite,
		"31-Dec-24|02-Jan-25":                       "':date=%d-%b-%y' or ':date=%y-%b-%d'",
		"Sep 30 20:19:24|Oct  1 01:00:00":           "':date=%b %d %H:%M:%S' if all are in one year",
		"2024-01-05 10:00 EST|2024-07-05 10:00 EDT": rewrite,
		"Jan|Feb|Mar|N/A":                           "':date=%b', with --null 'N/A'",
		"9:15:00|110:40:00":                         "add :natural",
		"9:15:00|110:40:00|110:40:00.5":             rewrite,
		"9.1.0.4|10.0.0.1":                          "add :ip", "fe80::1|::1": "add :ip", "10.0.0.0/8|9.0.0.0/8": "add :ip",
		"2024-01-01T00:30:00Z|2024-01-01T01:00:00+02:00":          "add :date",
		"2024-01-01T00:30:00+01:00|2024-01-01T01:00:00+02:00":     "add :date",
		"2024-01-01|2024-01-01T08:00:00Z|2024-01-01T08:00:00.5Z":  "add :date",
		"2024-01-01 11:00:00|2024-01-01T10:00:00":                 "add :date",
		"2024-01-02| 2024-01-03":                                  "add :date",
		"$5|$10|free":                                             "--accounting",
		"03/02/2025|27/11/2024" + strings.Repeat("|on hold", 500): ":date=",
		strings.Repeat("N/A|-|NULL|#N/A|?|", 5000) + "03/02/2025": ":date=",
	} {
		if got := verdict(strings.Split(values, "|"), key.Spec{}, Sorts); !strings.Contains(got, want) || !strings.Contains(got, ":text") {
			t.Errorf("%.80q: got %q, want %q", values, got, want)
		}
	}
}

func TestWhatSortsRightlyOrIsTextPasses(t *testing.T) {
	for _, values := range []string{
		"", "1|2.5|-3e2|inf", "2024-01-05|2023-12-31T10:00Z|2024-02", "2024/01/05|2023/12/31 10:00", "09:15|10:40:07", "0000-00-00|2024-01-05|N/A|-",
		"2024-01-01 08:00:00|2024-01-01 08:00:00.25", "2024-01-01 08:00:00.5+02|2024-01-01 08:00:00.25+02", "2024-01-05 10:00:00,123|2024-01-05 10:00:01,004",
		"$5|free", "28/02/2021|soon", "1.2.3|1.2.10", "192.168.1.10|192.168.1.20", "555-1234|(555) 123-4567", "C02325644|TOP10|PHP7", "May|May",
		"April|May|June|Zoe|Ann", "Mon|Tue", "Zulu|$9.99|3:10 to Yuma|Alien|300|Heat|11:14|Brazil", "12-34-56|40-47-84|20-00-00", "1/2|3/4",
		"Room 9|Room 10|7", "1 low|2 high|1 low|2 high", "12 Monkeys|101 Dalmatians", "12A|7|9",
		"00:1a:2b:3c:4d:5e|00:11:22:33:44:55", "1000-001|4200-135|2024-01", "12 Main St|7 May Rd", "5G|4G", "123-45-6789|987-65-4321", "1st|2nd|10th",
		strings.Repeat("$5|$10|", 200) + strings.Repeat("open|shut|", 500),
	} {
		if got := verdict(strings.Split(values, "|"), key.Spec{}, Sorts); got != "" {
			t.Errorf("%.80q: %s", values, got)
		}
	}
}

func TestAMissingValueDoesNotWin(t *testing.T) {
	asc, desc := key.Spec{}, key.Spec{Desc: true}
	for _, c := range []struct {
		values string
		spec   key.Spec
		use    Use
		want   string
	}{
		{"5|NA|10", asc, Sorts, ""}, {"5|NA|10", asc, TakesFirst, ""}, {"5|NA|10", desc, TakesLast, ""},
		{"5|NA|10", desc, Sorts, "--null 'NA',"}, {"5|-|10", desc, TakesFirst, "--null '-',"}, {"5|#DIV/0!|10", desc, Sorts, "--null '#DIV/0!'"},
		{"5|NA|10", asc, TakesLast, "--null 'NA' and :nulls-first"}, {"5|NaN", desc, Sorts, "--null"}, {"5| |7", desc, Sorts, "--null ' '"},
		{"5|won't say|10", desc, TakesFirst, `--null 'won'\''t say'`}, {"5|x|10", desc, Sorts, ""}, {strings.Repeat("5|", 10) + "x", desc, Sorts, "--null 'x'"},
		{"US|NA|DE|7", desc, TakesFirst, ""}, {"1|2|3|4|X|Y|MT", desc, TakesFirst, ""},
		{"2024-01-05|N/A", desc, TakesLeast, "--null 'N/A'"}, {"2024-01-05|N/A", asc, TakesLeast, ""},
		{"2024-01-05|-", asc, TakesLeast, "--null '-'"}, {"2024-01-05|-", desc, TakesLeast, ""}, {"2024-01-05|-", asc, Sorts, ""},
	} {
		got := verdict(strings.Split(c.values, "|"), c.spec, c.use)
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

// Package time writes rising instants in each layout. The guard must pass them only if their bytes rise, and
// otherwise advise one modifier, under which their keys do.
func TestAdviceGivesTheOrderOfTime(t *testing.T) {
	advice := regexp.MustCompile(`add '?:(date[^']*?)'?(, or| if all)`)
	r := rand.New(rand.NewPCG(1, 1))
	for _, layout := range []string{
		time.ANSIC, time.UnixDate, time.RubyDate, time.RFC822Z, time.RFC850, time.RFC1123, time.RFC1123Z, time.RFC3339, time.RFC3339Nano,
		time.Kitchen, time.Stamp, time.StampMicro, time.DateTime, time.DateOnly, time.TimeOnly, "3:04:05 pm", "3 PM", "15:04:05.999",
		"02/01/2006", "1/2/2006 3:04:05 PM", "1/2/06", "02.01.06", "2.1.2006 15:04", "2006/1/2", "2006/01/02 15:04:05.999", "2006-1-2", "01/2006",
		"Jan 2, 2006", "January 2, 2006 at 3:04\u202fPM", "Monday, 2 January 2006", "Jan 2006", "Jan-06", "02Jan2006:15:04:05", "2006-Jan-02",
		"Jan _2 2006  3:04PM", "[02/Jan/2006:15:04:05 -0700]", "02-Jan-06 03.04.05.000000 PM", "2006年1月2日", "2006-01-02 15:04:05,000", "January",
		"2006-01-02 15:04:05.999999999 -0700 MST", "Mon Jan 02 2006 15:04:05 GMT-0700 (Coordinated Universal Time)", "2006-01-02 3:04 PM",
		"20060102T150405Z", "02/01/2006 15:04:05,000", "2006-01-02T15:04:05.999", "2. 1. 2006",
	} {
		var times []time.Time
		for range 300 {
			at := time.Unix(r.Int64N(2e9), r.Int64N(10)*1e8).UTC()
			read, err := time.Parse(layout, at.Format(layout))
			if err != nil {
				t.Fatal(err)
			}
			times = append(times, read, read.Truncate(time.Second))
		}
		slices.SortFunc(times, time.Time.Compare)
		var texts []string
		for _, at := range times {
			texts = append(texts, at.Format(layout))
		}
		message, spec := verdict(texts, key.Spec{}, Sorts), key.Spec{}
		if match := advice.FindStringSubmatch(message); match != nil {
			spec, _ = key.ParseModifiers(match[1])
		} else if message != "" {
			t.Errorf("%s: %s", layout, message)
			continue
		}
		keys := make([][]byte, len(texts))
		_, err := key.NewEncoder([]key.Spec{spec}, decimal.Format{}, 1<<10).Encode([][][]byte{column(texts...)}, nil, 0, len(texts), keys)
		for i := 1; i < len(keys) && err == nil; i++ {
			if bytes.Compare(keys[i-1], keys[i]) != times[i-1].Compare(times[i]) {
				err = fmt.Errorf("%q and %q are out of order", texts[i-1], texts[i])
			}
		}
		if err != nil {
			t.Errorf("%s, after %q: %v", layout, message, err)
		}
	}
}

var pool = strings.Split("7|-2.5|1e3||NA|-|north|south|a|b|c|d|e|f|g|May|June|$5|1,200|7,5|01/02/2024|28/02/2024|2024-01-05|2024-01-0:|2024-01|"+
	"2024-01-05T10:00:00Z|2024-01-05T10:00:00.5Z|2024-01-05T10:00:00+01:00|2024-01-05T10:00:00+02:00|2024/01/05|9:15|10:15|10.0.0.1|9.0.0.1|12 kg|9 kg|about 7|1234-5-6", "|")

// The model counts each value alone, so it uses no pattern.
func TestACensusDoesNotDependOnHowRowsAreDivided(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		kinds, texts := r.Perm(len(pool))[:1+r.IntN(12)], make([]string, 1+r.IntN(150))
		for i := range texts {
			texts[i] = pool[kinds[r.IntN(len(kinds))]]
			if at := r.IntN(30); at < len(texts[i]) && decimal.IsDigit(texts[i][at]) {
				texts[i] = texts[i][:at] + fmt.Sprint(r.IntN(10)) + texts[i][at+1:]
			}
		}
		values := column(texts...)
		var want Census
		for i := range values {
			want = want.Plus(censusOf(values[i:i+1], 1+i))
		}
		var pieces []Census
		for from := 0; from < len(values); {
			to := from + 1 + r.IntN(len(values)-from)
			pieces = append(pieces, censusOf(values[from:to], 1+from))
			from = to
		}
		var got, stored Census
		for _, i := range r.Perm(len(pieces)) {
			got = got.Plus(pieces[i])
		}
		body, err := json.Marshal(got)
		if err != nil || json.Unmarshal(body, &stored) != nil || !reflect.DeepEqual(stored, want) {
			t.Fatalf("seed %d: got\n%+v, want\n%+v", seed, stored, want)
		}
	}
}

func TestCountingStopsOnlyForText(t *testing.T) {
	for kinds, want := range map[int]bool{textKinds - 1: false, textKinds: true} {
		texts := make([]string, 3*textWords)
		for i := range texts {
			if texts[i] = fmt.Sprint("word", i%kinds); i >= textWords {
				texts[i] = "$5"
			}
		}
		if got := verdict(texts, key.Spec{}, Sorts) == ""; got != want {
			t.Errorf("%d kinds of words: text is %v", kinds, got)
		}
	}
}

func FuzzClassify(f *testing.F) {
	for _, text := range pool {
		f.Add(text, "Mon Jan 02 2006 15:04:05 GMT-0700 (UTC)")
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		verdict([]string{a, b}, key.Spec{Desc: true}, TakesFirst)
		// A pattern promises that the digits which it leaves open do not matter.
		want, other := classify([]byte(a), decimal.Format{}), []byte(a)
		for i := range want.anyDigits {
			if decimal.IsDigit(other[i]) {
				other[i] = '0' + (other[i]+byte(len(b)+i))%10
			}
		}
		if got := classify(other, decimal.Format{}); got != want {
			t.Errorf("%q is %+v, but %q is %+v", a, want, other, got)
		}
	})
}

func BenchmarkClassify(b *testing.B) {
	for _, text := range []string{"C02325644", "Maria Lopez", "12 Main St", "550e8400-e29b-41d4-a716-446655440000", "αβγδε", "28/02/2024", "10.0.0.1"} {
		b.Run(text, func(b *testing.B) {
			b.ReportAllocs()
			for value := []byte(text); b.Loop(); {
				classify(value, decimal.Format{})
			}
		})
	}
}

func BenchmarkCounter(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 1))
	for name, next := range map[string]func() string{
		"few-words": func() string { return []string{"north", "south", "east", "west", "central"}[r.IntN(5)] },
		"dates":     func() string { return time.Unix(r.Int64N(2e9), 0).UTC().Format(time.DateOnly) },
		"times":     func() string { return time.Unix(r.Int64N(2e9), 0).UTC().Format(time.RFC3339) },
	} {
		texts := make([]string, 4096)
		for i := range texts {
			texts[i] = next()
		}
		b.Run(name, func(b *testing.B) {
			var c Counter
			for batch := (Batch{Values: column(texts...)}); b.Loop(); {
				c.Add(batch, func(int) Place { return Place{} })
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(texts)), "ns/value")
		})
	}
}
