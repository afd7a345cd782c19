package text

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

var testPaths = []string{"a", "b.c", "é", "b.d.e", "a", "a-key-that-is-longer-than-four-words"}

// modelValue finds a path with encoding/json.
func modelValue(text []byte, path string) string {
	for name := range strings.SplitSeq(path, ".") {
		var object map[string]json.RawMessage
		if json.Unmarshal(text, &object) != nil || object[name] == nil {
			return null
		}
		text = object[name]
	}
	switch text[0] {
	case '"':
		var s string
		_ = json.Unmarshal(text, &s)
		return "1" + s
	case 'n':
		return null
	case 't', 'f':
		return "3" + string(text)
	case '{', '[':
		return "4" + string(text)
	}
	return "2" + string(text)
}

func checkJSON(t *testing.T, paths []string, data []byte) (good int) {
	t.Helper()
	var want []event
	for _, row := range modelRows(JSONL(), data) {
		text := data[row.from:row.to]
		e := event{Row: string(text), Offset: row.from}
		switch body := bytes.Trim(text, " \t\r\n"); {
		case len(body) == 0:
			continue
		case !json.Valid(body) || body[0] != '{' && len(paths) > 0:
			e.Bad = true
		default:
			for _, path := range paths {
				e.Values = append(e.Values, modelValue(body, path))
			}
			// encoding/json replaces half a surrogate pair, and the tests have no U+FFFD of their own.
			if e.Bad = strings.ContainsRune(strings.Join(e.Values, ""), utf8.RuneError); e.Bad {
				e.Values = nil
				break
			}
			good++
			e.Row = string(JSONL().Terminate(bytes.Clone(text)))
		}
		want = append(want, e)
	}
	bothTwins(t, func(t *testing.T) {
		sameEvents(t, want, scanAll(t, NewScanner(JSONL(), ScanOptions{Paths: paths}), data), paths, string(data))
	})
	return good
}

// randomJSON takes its structure from one source and its values from another, so that rows can share a layout.
func randomJSON(b []byte, shape, r *rand.Rand, depth int) []byte {
	space := func() { b = append(b, pick(shape, "", "", "", " ", "\t ")...) }
	if depth > 0 && (depth > 3 || shape.IntN(3) > 0) {
		return append(b, pick(r, `0`, `-0`, `12`, `-1.50`, `0.001`, `1e9`, `2.5E-3`, `12345678901234567890.123456789012`, `7`, `42`,
			`""`, `"x"`, `"a longer string, with {braces}"`, `"größe"`, `"a\"b\\"`, `"\u00e9\n\/"`, `"\ud83d\ude00"`, `"\ud83dx"`,
			`"\ud83d\u0041"`, `true`, `false`, `null`, `[]`, `{}`, `[1, [2,{"a":"]"}], {}]`, `{"c":5}`)...)
	}
	b = append(b, '{')
	for i := range shape.IntN(6) {
		if i > 0 {
			b = append(b, ',')
		}
		space()
		b = append(b, pick(shape, `"a"`, `"b"`, `"b"`, `"c"`, `"d"`, `"e"`, `"é"`, `"\u00e9"`, `"\u0062"`, `""`,
			`"a key of some length"`, `"a-key-that-is-longer-than-four-words"`)...)
		space()
		b = append(b, ':')
		space()
		b = randomJSON(b, shape, r, depth+1)
		space()
	}
	return append(b, '}')
}

func randomJSONLines(r *rand.Rand, rows int) (data []byte) {
	layout, layouts, damage := r.Uint64(), pick(r, 1, 1, 2, 100), pick(r, 0, 10, 50)
	for range rows {
		row := randomJSON(nil, rand.New(rand.NewPCG(layout, uint64(r.IntN(layouts)))), r, 0)
		if at := r.IntN(len(row)); r.IntN(100) < damage && row[at] < utf8.RuneSelf {
			const noise = "{}[]\",:\\0-.eE+ \t\n\x00\x1fu"
			i := r.IntN(len(noise))
			row = slices.Replace(row, at, at+r.IntN(2), []byte(noise[i:i+r.IntN(2)])...)
		}
		data = append(append(data, row...), pick(r, "\n", "\n", "\n", "\n", "\r\n", " \n", "\r", "\n\t\n")...)
	}
	return data[:len(data)-r.IntN(2)]
}

func TestJSONAgreesWithEncodingJSON(t *testing.T) {
	good := 0
	for seed := range uint64(700) {
		r := rand.New(rand.NewPCG(seed, 6))
		good += checkJSON(t, pick(r, testPaths, testPaths, []string{"b", "b.c"}, nil), randomJSONLines(r, pick(r, 20, 20, 20, 300)))
	}
	if good < 10000 {
		t.Errorf("only %d rows were good", good)
	}
}

func TestJSONValuesInALearnedLayout(t *testing.T) {
	row := func(value string) string { return `{"x":1,"a":` + value + `,"y":2}` + "\n" }
	for _, value := range []string{
		"01", "-01", "1.", ".5", "-", "1.2.3", "1e", "1e+", "+1", "0x1", "1.e2", "00", "0.00", "123456789.123456789", "tru", "nul",
		`"\x"`, `"\u12"`, "\"\t\"", `"`, `"\`, "[1,]", "[,]", `{"a"}`, `{"a":1,}`, "[}", "{]", "1 ", "", "-0", "0", "10", "-10.01", "1.0e1", "-x",
		strings.Repeat("1", 31), strings.Repeat("1", 32), strings.Repeat("1", 31) + ".", strings.Repeat("1", 30) + ".25",
	} {
		data := []byte(strings.Repeat(row("1"), 3) + row(value) + strings.Repeat(row("1"), 5))
		for size := range len(data) {
			checkJSON(t, []string{"a"}, slices.Clip(data[:size]))
		}
	}
}

func FuzzJSONLines(f *testing.F) {
	for seed := range uint64(20) {
		f.Add(randomJSONLines(rand.New(rand.NewPCG(seed, 7)), 5))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		scanAll(t, NewScanner(JSONL(), ScanOptions{Paths: testPaths}), data)
		for _, options := range []Projection{{To: CSV()}, {To: JSONL(), Paths: testPaths}, {Msgpack: true}} {
			c, _ := NewProjector(schemaOf(JSONL(), JSONNames(data)...), options)
			_, _ = c.Append(nil, data) // a damaged raw file may hold anything
		}
		// The model replaces bytes that are not UTF-8, nests deeper, and knows no keys with dots.
		if utf8.Valid(data) && len(data) < maxDepth {
			checkJSON(t, []string{"a", "b", "é"}, data)
		}
	})
}

func TestJSONKeysWithDots(t *testing.T) {
	s := NewScanner(JSONL(), ScanOptions{Paths: []string{"a.b.c", "null", "absent"}})
	for row, want := range map[string]string{
		`{"a.b.c":1,"null":null}`:        "21",
		`{"a":{"b.c":2}}`:                "22",
		`{"a.b":{"c":3},"a":0}`:          "23",
		`{"a.b.c":4,"a":{},"a":{}}`:      "24",
		`{"a":{"b":{"c":5}},"a":{}}`:     null,
		`{"a":[{"b":{"c":6}}]}`:          null,
		`{"x":{"absent":1,"a.b.c":7}}`:   null,
		`{"a":{"b":{"c":8}},"a.b.c":""}`: "1",
	} {
		for _, e := range scanAll(t, s, []byte(strings.Repeat(row+"\n", 40))) {
			if e.Bad || e.Values[0] != want {
				t.Fatalf("%s: got %+v, want %q", row, e, want)
			}
		}
	}
	if seen := s.Seen(); !slices.Equal(seen, []bool{true, true, false}) {
		t.Errorf("seen: %v", seen)
	}
}

func TestJSONFaults(t *testing.T) {
	nested := func(depth int) string { return `{"a":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + "}" }
	checkJSON(t, []string{"a"}, []byte(nested(maxDepth)))
	for row, says := range map[string]string{
		"{\n":              "ends too early",
		"[1]\n":            "not an object",
		"{\"a\":x\x1b}\n":  `at byte 6, "x\x1b}"`,
		"{}{}\n":           "at byte 3",
		nested(10_000_000): "nested more than 1024 deep",
	} {
		s := NewScanner(JSONL(), ScanOptions{Paths: []string{"a"}})
		s.Reset([]byte(row))
		if err := s.Next(new(Batch)); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%.20q: got %v, want %q", row, err, says)
		}
	}
}

func TestJSONWithMoreFieldsThanALayoutHolds(t *testing.T) {
	for _, member := range []string{`"k":1,`, `"` + strings.Repeat("k", 50) + `":1,`} {
		for _, n := range []int{200, maxHoles - 2, maxHoles - 1, maxHoles, 3000} {
			checkJSON(t, []string{"a"}, []byte(strings.Repeat("{"+strings.Repeat(member, n)+"\"a\":2}\n", 3)))
		}
	}
}

func TestJSONNames(t *testing.T) {
	row := []byte(` { "b":{"x":1}, "\u0061":"}","b":2 } ` + "\r\n")
	if names := JSONNames(row); !slices.Equal(names, []string{"b", "a"}) {
		t.Errorf("names: %q", names)
	}
}
