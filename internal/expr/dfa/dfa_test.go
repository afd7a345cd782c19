package dfa

import (
	"math/rand/v2"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"testing"
)

func compile(t testing.TB, source string) *DFA {
	t.Helper()
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		t.Fatal(err)
	}
	return New(tree)
}

func randomPattern(r *rand.Rand, depth int) string {
	atoms := []string{"a", "b", "ab", "abc", "é", "k", " ", ".", `\d`, `\w`, `\S`, "[^a]", "[a-cß]", `\pL`, "^", "$", `\b`, `\B`, "(?m:^)", "(?m:$)", "(?s:.)", `\x{FFFD}`, ""}
	if depth == 0 {
		return atoms[r.IntN(len(atoms))]
	}
	x, y := randomPattern(r, depth-1), randomPattern(r, r.IntN(depth))
	repeats := []string{"*", "+", "?", "*?", "+?", "??", "{2}", "{1,3}"}
	forms := []string{x + y, y + x, x + y + x, "(" + x + "|" + y + ")", "(" + x + ")" + y, "(?i:" + x + ")",
		"(?:" + x + ")" + repeats[r.IntN(len(repeats))] + y, y + "(" + x + ")" + repeats[r.IntN(len(repeats))]}
	return forms[r.IntN(len(forms))]
}

func TestAgreesWithRegexp(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "a", "b", "c", "abc", "A", " ", "\n", "7", "é", "É", "ß", "\u212a", "\xff", "\xc3", "世"}
	trail, compared := make([]uint16, 100), 0
	for range 1500 {
		source := randomPattern(r, r.IntN(4))
		d, model := compile(t, source), regexp.MustCompile(source)
		if d == nil {
			continue
		}
		compared++
		at := make([]int, 2*model.NumSubexp()+2)
		for range 30 {
			var text []byte
			for range r.IntN(9) {
				text = append(text, pieces[r.IntN(len(pieces))]...)
			}
			all := model.FindAllSubmatchIndex(text, 2)
			if got := d.Match(text); got != (all != nil) || d.Find(text, 0, trail, at) != got || got && !slices.Equal(at, all[0]) {
				t.Fatalf("%#q in %q: got %v at %v, want %v", source, text, got, at, all)
			}
			// The search for a second match knows what came before it.
			if len(all) == 2 && all[0][0] < all[0][1] && d.Find(text, all[0][1], trail, at) && at[1] > all[0][1] && !slices.Equal(at, all[1]) {
				t.Fatalf("%#q in %q: the second match is %v, want %v", source, text, at, all[1])
			}
		}
	}
	if compared < 1400 {
		t.Errorf("only %d patterns had a DFA", compared)
	}
}

func TestSize(t *testing.T) {
	for source, fits := range map[string]bool{
		`^(\S+) \S+ \S+ \[([^\]]+)\] "(\w+) (\S+) [^"]*" (\d{3}) (\d+|-)`: true,
		`(?i)[\pL\d._%+-]+@([\pL\d-]+\.)+\pL{2,}`:                         true,
		`(\d{1,3})\.(\d{1,3})\.(\d{1,3})\.(\d{1,3})`:                      true,
		`[ab]*a[ab]{20}`:          false,
		strings.Repeat("(a)", 16): false,
	} {
		if d := compile(t, source); (d != nil) != fits || fits && d.Memory() > 200<<10 {
			t.Errorf("%#q: has a DFA: %v, want %v", source, d != nil, fits)
		}
	}
}
