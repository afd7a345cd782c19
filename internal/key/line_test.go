package key

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/gnutest"
)

func mustOrder(t testing.TB, text string) LineOrder {
	t.Helper()
	order, err := ParseLineOrder(text)
	if err != nil {
		t.Fatal(err)
	}
	return order
}

// values gives every other text spare capacity full of digits, for a word load
// to trip over, and the rest none.
func values(texts ...string) [][]byte {
	out := make([][]byte, len(texts))
	for i, text := range texts {
		if out[i] = []byte(text + strings.Repeat("1.1111,111 :1111111"[len(text)%3:], 4))[:len(text)]; i%2 == 1 {
			out[i] = slices.Clip(out[i])
		}
	}
	return out
}

// sortByKeys sorts texts stably by their keys, and maybe drops repeats.
func sortByKeys(texts []string, keys [][]byte, unique bool) []string {
	order := make([]int, len(texts))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return bytes.Compare(keys[a], keys[b]) })
	var sorted []string
	for n, i := range order {
		if !unique || n == 0 || !bytes.Equal(keys[i], keys[order[n-1]]) {
			sorted = append(sorted, texts[i])
		}
	}
	return sorted
}

// sortLines also checks that keys give their lines back.
func sortLines(t testing.TB, order LineOrder, lines []string) []string {
	t.Helper()
	e := NewLineEncoder(order, 1<<24)
	keys := make([][]byte, len(lines))
	if n, err := e.Encode(values(lines...), 0, len(lines), keys); n != len(lines) || err != nil {
		t.Fatalf("%s: stopped at line %d: %v", order, n, err)
	}
	for i, key := range keys {
		if !e.Restores() {
			break
		}
		if got := e.AppendLine(append(make([]byte, 0, 1+i%24), '>'), key[:len(key):min(len(key)+i%9, cap(key))]); string(got) != ">"+lines[i] || len(lines[i]) > len(key)+LineGrowth {
			t.Fatalf("%s: key %x of %q gives back %q", order, key, lines[i], got[1:])
		}
	}
	restored, buf := make([][]byte, len(keys)), make([]byte, 2000)
	for at := 0; at < len(keys) && e.Restores(); {
		n := e.Lines(keys[at:], restored, buf)
		if n == 0 {
			buf = make([]byte, len(keys[at])+LineGrowth)
		}
		for _, got := range restored[:n] {
			if string(got) != lines[at] {
				t.Fatalf("%s: key %x of %q gives back %q in a batch", order, keys[at], lines[at], got)
			}
			at++
		}
	}
	return sortByKeys(lines, keys, order.Unique)
}

func orderOf(c gnutest.Case) (order LineOrder, err error) {
	for _, letter := range strings.ReplaceAll(c.Options, "z", "") {
		err = errors.Join(err, order.apply("-"+string(letter)))
	}
	for _, key := range c.Keys {
		err = errors.Join(err, order.apply("-k"+key))
	}
	if c.Sep != "" && err == nil {
		order.Sep, err = ParseLineSep(c.Sep)
	}
	return order, errors.Join(err, order.Check())
}

func TestLinesAgreeWithGNUSort(t *testing.T) {
	sort := gnutest.Find(t)
	for seed, end := gnutest.Seeds(t, 1000); seed < end; seed++ {
		c := sort.Case(seed)
		want := gnutest.Run(t, sort.Path, c.Args(), c.Join(c.Lines))
		order, err := orderOf(c)
		if (err != nil) != (want.Status != 0) {
			t.Fatalf("seed %d, %q: got error %v; sort said %q", seed, c.Args(), err, want.Stderr)
		}
		if err != nil {
			continue
		}
		got := sortLines(t, mustOrder(t, order.String()), c.Lines)
		if string(c.Join(got)) != want.Stdout {
			wanted := strings.Split(want.Stdout, c.LineEnd())
			for len(got) > 0 && got[0] == wanted[0] {
				got, wanted = got[1:], wanted[1:]
			}
			t.Fatalf("seed %d, %q:\n got %q\nwant %q", seed, c.Args(), got[:min(3, len(got))], wanted[:min(3, len(wanted))])
		}
	}
}

// These hold whichever sort is installed, or none.
func TestLineOrders(t *testing.T) {
	long := strings.Repeat("9", 300)
	for order, lines := range map[string][]string{
		"-n":                {"-" + long, "-2", "-1.5", "", "+3", "-0", "0", "0.0", "x", ".5", "07", "7", "7 a", "7.", "7.0", "7.0 ", "7.00", "7a", long},
		"-f":                {"", "A", "a", "A\x00B", "a\x00B", "a\x00b", "ABCDEFGHI", "ABCDEFGHi", "ABCDEFGhI", "AbCDEFGHI", "abcdefghi", "b", "_", "\xe1"},
		"-fr":               {"abcdefgh", "abcdefgH", "ab", "aB", "Ab", "a", ""},
		"-n -u":             {"1\x809", "5"},
		"-g -u":             {"x", "-nan", "nan", "-inf", "-1e4932", "0", "4e-4951", "0x1p-16382", "1", "1.0000000000000000001", "0x10", "1e4932", "inf"},
		"-h -u":             {"-1G", "-2k", "-3", "0Q", "900", "1K", "1500M", "1G", "1Y", "1R", "1Q"},
		"-V -u":             {"", ".", "..", ".~", ".1", ".a", "~", "1~", "1", "1.2", "1.10", long, "1" + long, "a", "a0.txt", "a.txt", "a1", "a-1"},
		"-M -u":             {"x", "JAN", " feb", "March", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"},
		"--locale=de":       {"apfel", "Apfel", "Äpfel", "b", "Zebra"},
		"--locale=sv -r":    {"öl", "ärta", "zebra", "apa"},
		"--locale=de -u":    {"a\x01b", "ab", "\xe4", "\xf6"},
		"--locale=de -df":   {"Ä-a", "äb", "b"},
		"--locale=de -k1n":  {"1 ä", "1 B", "2 a"},
		"--locale=de -k2,2": {"z ä", "a B"},
	} {
		shuffled := slices.Clone(lines)
		slices.Reverse(shuffled)
		if got := sortLines(t, mustOrder(t, order), shuffled); !slices.Equal(got, lines) {
			t.Errorf("%s:\n got %q\nwant %q", order, got, lines)
		}
	}
}

func TestIntegersOfEveryLength(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	numbers := []int64{1e16 - 1, 1e16, 1e8 - 1, 1e8, 1e4, 9999}
	for range 20000 {
		numbers = append(numbers, int64(r.Uint64())>>r.IntN(64))
	}
	texts := func() []string { return strings.Fields(strings.Trim(fmt.Sprint(numbers), "[]")) }
	ascending, descending := sortLines(t, mustOrder(t, "-n"), texts()), sortLines(t, mustOrder(t, "-nr"), texts())
	slices.Sort(numbers)
	slices.Reverse(descending)
	if !slices.Equal(ascending, texts()) || !slices.Equal(descending, texts()) {
		t.Error("not in order")
	}
}

func TestRandomOrderKeepsEqualKeysTogether(t *testing.T) {
	var lines []string
	for i := range 300 {
		lines = append(lines, fmt.Sprintf("%c%d %d", "kK"[i%2], i%31, i))
	}
	for _, options := range []string{"-k1,1Rf", "-k1,1RfV -s", "-fR -k1,1 -r"} {
		first := sortLines(t, mustOrder(t, options+" --salt=1"), lines)
		if slices.Equal(first, sortLines(t, mustOrder(t, options+" --salt=2"), lines)) {
			t.Errorf("%s: the salt changes nothing", options)
		}
		groups := slices.CompactFunc(first, func(a, b string) bool { return strings.EqualFold(strings.Fields(a)[0], strings.Fields(b)[0]) })
		if len(groups) != 31 {
			t.Errorf("%s: %d groups, want 31", options, len(groups))
		}
	}
	if got := sortLines(t, mustOrder(t, "-R"), lines); slices.IsSorted(got) || slices.Equal(got, lines) {
		t.Error("-R does not shuffle")
	}
}

func TestGeneralNumbersRoundAsBigFloat(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var p floatParser
	for range 30000 {
		n := new(big.Int).SetUint64(r.Uint64()>>r.IntN(64) | 1)
		exponent := r.IntN(700) - 350
		if r.IntN(2) == 0 { // a point halfway between two floats, maybe cut short or nudged
			n.SetBit(n.Lsh(n.SetBit(n, 63, 1), 1), 0, 1)
			fives := r.IntN(60)
			n.Mul(n, new(big.Int).Exp(big.NewInt(5), big.NewInt(int64(fives)), nil))
			n.Add(n, big.NewInt(r.Int64N(3)-1))
			exponent = -fives
		}
		text := fmt.Sprintf("%se%d", n, exponent)
		exact, _ := new(big.Rat).SetString(text)
		rounded := new(big.Float).SetPrec(64).SetRat(exact)
		power := rounded.MantExp(rounded)
		mantissa, _ := rounded.SetMantExp(rounded, 64).Uint64()
		want := appendFloatKey(nil, 1<<15|uint16(power-1+exponentBias), mantissa)
		if got := p.appendKey(nil, []byte(text)); !bytes.Equal(got, want) {
			t.Fatalf("%s: got %x, want %x", text, got, want)
		}
	}
}

func TestADigitFarAwayBreaksAFloatTie(t *testing.T) {
	var p floatParser
	tie := "18446744073709551617." + strings.Repeat("0", 2*decidingDigits) // 2^64 + 1
	for text, same := range map[string]string{tie: "18446744073709551616", tie + "1": "18446744073709551618"} {
		if !bytes.Equal(p.appendKey(nil, []byte(text)), p.appendKey(nil, []byte(same))) {
			t.Errorf("%d digits do not round to %s", len(text), same)
		}
	}
}

func TestVersionCodes(t *testing.T) {
	letter, other := byte(versionLetters), byte(versionOthers)
	for c := range byte(128) {
		var want byte
		switch {
		case c == '~':
			want = versionTilde
		case isLetter(c):
			want, letter = letter, letter+1
		case c < '0' || c > '9':
			want, other = other, other+1
		}
		if versionCodes[c] != want {
			t.Errorf("code of %q is %#x, want %#x", c, versionCodes[c], want)
		}
	}
}

var everyLineOrder = []string{
	"-r", "-n", "-nr", "-n -u", "-g", "-h", "-V", "-M", "-f", "-fr", "-d", "-R", "-R -k1,1",
	"-t, -k2,2 -k3,3nr", "-k2b,2 -r", "-Vf -s", "--locale=de", "--locale=de -f -u",
}

func TestLongLinesAreRefusedBeforeScratchGrows(t *testing.T) {
	const limit = 1 << 16
	for _, options := range everyLineOrder {
		for _, unit := range []string{"a", "7", "\x00", "1.", "ﷺ"} {
			e := NewLineEncoder(mustOrder(t, options), limit)
			lines := values("b", strings.Repeat(unit, 8*limit), "a")
			keys := make([][]byte, 3)
			n, err := e.Encode(lines, 0, 3, keys)
			if err == nil && len(keys[1]) > limit || err != nil && (n != 1 || !errors.Is(err, ErrTooLong)) {
				t.Fatalf("%s on %q: line %d, %v", options, unit, n, err)
			}
			if size := max(cap(e.out.buf), cap(e.kept.buf), cap(e.folded.buf)); size > 2*limit {
				t.Errorf("%s on %q: scratch grew to %d", options, unit, size)
			}
			if _, err := e.Encode(lines, 2, 3, keys); err != nil || e.Restores() && string(e.AppendLine(nil, keys[2])) != "a" {
				t.Errorf("%s on %q: cannot go on: %v", options, unit, err)
			}
		}
	}
}

// As garbage, the keys of long lines would break a small cap.
func TestLongLinesLeaveTheHeapAlone(t *testing.T) {
	lines, keys := values(strings.Repeat("7", 1<<20)), make([][]byte, 1)
	for _, options := range everyLineOrder {
		e := NewLineEncoder(mustOrder(t, options), 16<<20)
		_, err := e.Encode(lines, 0, 1, keys)
		if err != nil || e.Restores() && !bytes.Equal(e.AppendLine(nil, keys[0]), lines[0]) {
			t.Fatalf("%s: %v", options, err)
		}
		for _, s := range []*scratch{&e.out, &e.kept, &e.folded} {
			if s.long == nil && cap(s.buf) > keptScratch {
				t.Errorf("%s: %d bytes on the heap", options, cap(s.buf))
			}
			if s.reset(); cap(s.buf) > keptScratch {
				t.Errorf("%s: %d bytes after a reset", options, cap(s.buf))
			}
		}
	}
}

func TestLinesDoNotAllocate(t *testing.T) {
	lines := values("-123456789012", "  12 Straße,b,3.50", "1.5e-30", "3.14159265358979323846264", "2.5G", "foo-1.10.tar.gz", "Mar 3", "")
	keys := make([][]byte, len(lines))
	line := make([]byte, 0, 256)
	for _, options := range everyLineOrder {
		e := NewLineEncoder(mustOrder(t, options), 1<<20)
		if n := testing.AllocsPerRun(10, func() {
			e.Reset()
			if _, err := e.Encode(lines, 0, len(lines), keys); err != nil {
				t.Fatal(err)
			}
			for _, key := range keys {
				if e.Restores() {
					e.AppendLine(line, key)
				}
			}
		}); n != 0 {
			t.Errorf("%s: %v allocations", options, n)
		}
		if options == "-n" && len(keys[0]) != 7 {
			t.Errorf("a 12-digit integer takes %d bytes", len(keys[0]))
		}
	}
}

func FuzzLineKey(f *testing.F) {
	for _, spec := range []string{"1", "2.3,4nr", "1b,1.2b", "1V", "3,2.0gr", "1.99999999999999999999", "1dfR"} {
		f.Add(spec, "a 1.50\t-2e3 x.tar", "\x00\x01 b")
	}
	f.Fuzz(func(t *testing.T, spec, a, b string) {
		k, err := ParseLineKey(spec)
		if err != nil {
			return
		}
		order := LineOrder{Keys: []LineKey{k}, Reverse: len(a)%2 == 1, Sep: b[:min(len(b), len(a)%3, 1)]}
		if order.Check() != nil {
			return
		}
		if again := mustOrder(t, order.String()); !reflect.DeepEqual(again, order) {
			t.Fatalf("%#v reads back as %#v", order, again)
		}
		if !slices.Equal(sortLines(t, order, []string{a, b}), sortLines(t, order, []string{b, a})) {
			t.Fatal("the last resort leaves a tie")
		}
		NewLineEncoder(order, 1<<20).AppendLine(nil, []byte(a)) // a damaged key must not panic
	})
}
