package text

import (
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func rareDialects() (all []Dialect) {
	for _, sep := range []string{",", "||", "|,|", "¦", " | ", ""} {
		for variant := range 8 {
			d := Dialect{Format: Delimited, Sep: '\t', Blanks: sep == "", Quoted: variant&1 != 0, LineEnd: "\n"}
			if sep != "" {
				d.SetSeparator(sep)
			}
			if variant&2 != 0 {
				d.Escape = '\\'
			}
			if variant&4 != 0 {
				d.Comment, d.Padded = "#", sep == ","
			}
			if d.Rare() {
				all = append(all, d)
			}
		}
	}
	return all
}

type plainRow struct {
	end          int
	values       []string
	bad, comment bool
}

// plainRareRows reads text a byte at a time.
func plainRareRows(d Dialect, text string) (rows []plainRow) {
	rest := text
	take := func(options ...string) (found string) {
		for _, option := range options {
			if strings.HasPrefix(rest, option) {
				rest = rest[len(option):]
				return option
			}
		}
		return ""
	}
	for rest != "" {
		r := plainRow{comment: d.Comment != "" && strings.HasPrefix(rest, d.Comment)}
		var value string
		fresh, inQuotes, closed := true, false, false
		keptEscape := false
		endField := func() {
			if value == `\N` && keptEscape {
				value = ""
			}
			r.values, value, keptEscape = append(r.values, value), "", false
		}
		for ended := false; !ended; {
			if d.Blanks && fresh {
				rest = strings.TrimLeft(rest, " \t")
			}
			switch {
			case rest == "" || !inQuotes && take("\r\n", "\n", "\r") != "":
				ended, r.bad = true, r.bad || inQuotes
				if !d.Blanks || !fresh || r.values == nil {
					endField()
				}
				continue
			case r.comment:
				rest = rest[1:]
			case !inQuotes && (take(d.Separator()) != "" || d.Blanks && take(" ") != ""):
				endField()
				fresh, closed = true, false
				if d.Padded {
					take(" ")
				}
				continue
			case d.Escape != 0 && take(`\`) != "":
				next := take("\r\n", rest[:min(1, len(rest))])
				r.bad = r.bad || closed || rest == "" && strings.Trim(next, "\r\n") == ""
				if control, ok := map[string]string{"n": "\n", "r": "\r", "t": "\t", "0": "\x00", "b": "\b", "f": "\f", "v": "\v"}[next]; ok {
					next = control
				} else if next != "" && isAlphanumeric(next[0]) {
					next, keptEscape = `\`+next, true
				}
				value += next
			case inQuotes && take(`""`) != "":
				value += `"`
			case (inQuotes || fresh && d.Quoted) && take(`"`) != "":
				inQuotes, closed = !inQuotes, inQuotes
			default:
				value, rest, r.bad = value+rest[:1], rest[1:], r.bad || closed
			}
			fresh = false
		}
		r.end = len(text) - len(rest)
		rows = append(rows, r)
	}
	return rows
}

func checkRareCuts(t *testing.T, d Dialect, text string, rows []plainRow) {
	t.Helper()
	// The rows that are whole in a prefix are those that a byte more would not change.
	whole := func(size int) (end int) {
		for _, r := range plainRareRows(d, text[:size]+"x") {
			if r.end < size || r.end == size && text[size-1] != '\r' {
				end = r.end
			}
		}
		return end
	}
	growing, done := Cutter{Dialect: d}, 0
	for size := 1; size <= len(text); size++ {
		buf, want := []byte(text[:size]), whole(size)
		n, _ := d.Cut(buf, false)
		more, _ := growing.Cut(buf[done:], false)
		done += more
		surveyed, _ := d.CutSurveyed(buf, size/2, d.Survey(buf[size/2:]))
		if n != want || done != want || surveyed != want {
			t.Fatalf("%+v cuts %q at %d, %d and %d, not %d", d, buf, n, done, surveyed, want)
		}
	}
	at := 0
	for _, r := range rows {
		if at += d.FirstRow([]byte(text[at:]), true); at != r.end {
			t.Fatalf("%+v: a row of %q ends at %d, not %d", d, text, at, r.end)
		}
	}
}

func checkRareScan(t *testing.T, d Dialect, text string, rows []plainRow) {
	t.Helper()
	s := NewScanner(d, ScanOptions{Width: 3, Columns: []int{0, 1, 2}, Ragged: true, Raw: true})
	s.Reset([]byte(text))
	var got, want [][]string
	for {
		var b Batch
		err := s.Next(&b)
		if err == io.EOF {
			break
		}
		if _, bad := errors.AsType[*RowError](err); bad {
			got = append(got, nil)
		}
		for i := range b.Rows {
			got = append(got, []string{string(b.Cols[0][i]), string(b.Cols[1][i]), string(b.Cols[2][i])})
		}
	}
	for _, r := range rows {
		if r.bad {
			want = append(want, nil)
		} else if !r.comment {
			want = append(want, append(slices.Clone(r.values), "", "")[:3])
		}
	}
	if !slices.EqualFunc(got, want, slices.Equal) {
		t.Fatalf("%+v reads %q as %q, not %q", d, text, got, want)
	}
}

// checkRareWrite writes the text as two values, and has the model read them back.
func checkRareWrite(t *testing.T, d Dialect, text string) {
	t.Helper()
	d.Comment, d.Padded = "", false
	values := []string{"x" + text[:len(text)/2], text[len(text)/2:], "y"}
	_, w, _ := NewTable(d, "a", "b", "c")
	line, err := w.AppendRow(make([]byte, 0, 256), [][]byte{[]byte(values[0]), []byte(values[1]), []byte(values[2])}, nil)
	if err != nil && !d.Quoted && (d.Escape == 0 || d.Blanks && values[1] == "") {
		return
	}
	if rows := plainRareRows(d, string(line)); len(rows) != 1 || rows[0].bad || !slices.Equal(rows[0].values, values) {
		t.Fatalf("%+v writes %q as %q: %v", d, values, line, err)
	}
}

func checkRare(t *testing.T, d Dialect, text string) {
	t.Helper()
	rows := plainRareRows(d, text)
	checkRareCuts(t, d, text, rows)
	checkRareScan(t, d, text, rows)
	checkRareWrite(t, d, text)
}

func TestRareDialectsAgainstModel(t *testing.T) {
	random := rand.New(rand.NewPCG(18, 1))
	for _, d := range rareDialects() {
		pieces := []string{d.Separator(), d.Separator(), "|", ",", " ", `"`, `"`, `\`, "\n", "\r", "\r\n", "#", "n", "N", "abcdefghi", "£", "\x00"}
		for range 400 {
			var text strings.Builder
			for range random.IntN(24) {
				text.WriteString(pieces[random.IntN(len(pieces))])
			}
			checkRare(t, d, text.String())
		}
	}
}

// Marks are used only in long texts, and for rows with few of the odd bytes.
func TestMostlyPlainRareRowsAgainstModel(t *testing.T) {
	random := rand.New(rand.NewPCG(19, 1))
	for _, d := range rareDialects() {
		sep := d.Separator()
		for range 60 {
			blank := []string{" ", "\t", "   "}[random.IntN(3)]
			if d.Blanks {
				sep = blank
			}
			usual := []string{sep, sep, sep, "a", "bcdefghijk", []string{"\n", "\r\n"}[random.IntN(2)]}
			odd := []string{sep + `"x` + sep + "\n" + `""y"` + sep, sep[:1], " ", "\t", `"`, `\`, `\"`, "\r", "#", "\x00"}
			var text strings.Builder
			for range random.IntN(1 << random.IntN(14)) {
				pieces := usual
				if random.IntN(25) == 0 {
					pieces = odd
				}
				text.WriteString(pieces[random.IntN(len(pieces))])
			}
			checkRareScan(t, d, text.String(), plainRareRows(d, text.String()))
		}
	}
}

func TestRareRowsAroundTheBatchLimit(t *testing.T) {
	d := Dialect{Format: Delimited, Sep: '|', SepTail: "|", Quoted: true, Escape: '\\'}
	for _, size := range []int{BatchBytes/4 - 8, BatchBytes/2 - 6, BatchBytes} {
		text := strings.Repeat("a||\""+strings.Repeat(`\"`, size)+"\"||\\,\n", 3) + "last||\\,"
		s := NewScanner(d, ScanOptions{Width: 3, Columns: []int{1}, Ragged: true})
		s.Reset([]byte(text))
		var got []string
		for b := new(Batch); s.Next(b) == nil; {
			for _, value := range b.Cols[0] {
				got = append(got, string(value))
			}
		}
		if want := append(slices.Repeat([]string{strings.Repeat(`"`, size)}, 3), ","); !slices.Equal(got, want) {
			t.Errorf("rows of %d escapes are misread", size)
		}
	}
}

func FuzzRareDialects(f *testing.F) {
	dialects := rareDialects()
	f.Add(uint8(3), "a,\"b\\\"\",c\\\n\n#\"\n")
	f.Add(uint8(9), "a|||\"b\"||\"c\r\n\"\r")
	f.Fuzz(func(t *testing.T, choice uint8, text string) {
		const longest = 100 // the check is quadratic
		checkRare(t, dialects[int(choice)%len(dialects)], text[:min(len(text), longest)])
	})
}
