package gnutest

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"regexp"
	"runtime"
	"strings"
)

// Case is an order and some lines. Sort may refuse the order. It is never random
// (-R), since no two programs agree on that.
type Case struct {
	Options string   // letters that apply to all keys, such as "nru"; z is among them
	Sep     string   // the argument of -t, if any
	Keys    []string // the arguments of -k
	Lines   []string
}

// Args returns the case's options as a command line.
func (c Case) Args() []string {
	var args []string
	for _, letter := range c.Options {
		args = append(args, "-"+string(letter))
	}
	if c.Sep != "" {
		args = append(args, "-t", c.Sep)
	}
	for _, key := range c.Keys {
		args = append(args, "-k", key)
	}
	return args
}

// LineEnd returns what ends a line.
func (c Case) LineEnd() string {
	if strings.Contains(c.Options, "z") {
		return "\x00"
	}
	return "\n"
}

// Join returns the lines, each with its end.
func (c Case) Join(lines []string) []byte {
	var text []byte
	for _, line := range lines {
		text = append(append(text, line...), c.LineEnd()...)
	}
	return text
}

// Case returns the case with that seed.
func (s *Sort) Case(seed uint64) Case {
	g := generator{rand.New(rand.NewPCG(seed, 0))}
	var c Case
	if g.one(2) {
		c.Options = g.letters()
	}
	for _, letter := range "rsuz" {
		if g.one(5) {
			c.Options += string(letter)
		}
	}
	if g.one(2) {
		c.Sep = g.pick(":", ",", " ", "\t", `\0`, ".", "-", "0", "a", "\xff")
	}
	for range g.IntN(4) * min(g.IntN(4), 1) {
		c.Keys = append(c.Keys, g.key())
	}
	letters := c.Options + strings.Join(c.Keys, "")
	c.Lines = g.lines(strings.ReplaceAll(c.Sep, `\0`, "\x00"), letters)
	for i, line := range c.Lines {
		c.Lines[i] = strings.ReplaceAll(line, c.LineEnd(), "")
		if !s.current {
			c.Lines[i] = avoidChanges(c.Lines[i], letters)
		}
	}
	return c
}

var (
	hiddenName = regexp.MustCompile(`\.([^0-9]|$)+`)
	longDigits = regexp.MustCompile(`([0-9a-f]{6})[0-9a-f]+|[eEpP][-+]?[0-9]{3,}`)
)

// avoidChanges removes what other releases, or other long doubles, order otherwise.
func avoidChanges(line, letters string) string {
	if strings.ContainsAny(letters, "nh") {
		line = strings.NewReplacer("\x80", "\x81", "R", "Y", "r", "y", "Q", "Z", "q", "z").Replace(line)
	}
	if strings.Contains(letters, "g") {
		line = strings.NewReplacer("a", "b", "A", "B").Replace(line) // no NaN
		if runtime.GOARCH != "amd64" {
			line = longDigits.ReplaceAllString(line, "$1")
		}
	}
	if strings.Contains(letters, "V") {
		line = hiddenName.ReplaceAllStringFunc(line, func(s string) string { return strings.ReplaceAll(s, ".", "-") })
	}
	return line
}

type generator struct{ *rand.Rand }

func (g generator) one(in int) bool { return g.IntN(in) == 0 }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) from(alphabet string, most int) string {
	text := make([]byte, g.IntN(most+1))
	for i := range text {
		text[i] = alphabet[g.IntN(len(alphabet))]
	}
	return string(text)
}

func (g generator) letters() string {
	letters := g.pick("", "", "n", "n", "g", "h", "M", "V", "d", "i", "di", "Vd", "iV") + g.pick("", "", "", "b", "f", "r", "bf")
	if g.one(40) {
		letters += g.from("bdfghiMnV", 2)
	}
	return letters
}

func (g generator) key() string {
	if g.one(100) {
		return g.pick("0", "1.0", "1,0", "x", "1.", "1,", "1x", "1,2,3", "-1", "+1", " 2", "1.+2", "", "1n.2",
			"99999999999999999999", "1.99999999999", "1,99999999999999999999")
	}
	field := 1 + g.IntN(3)
	key := fmt.Sprint(field) + g.pick("", "", "", "", ".1", ".2", ".3", ".9")
	if g.one(2) {
		key += g.letters()
	}
	if !g.one(4) {
		key += fmt.Sprint(",", max(1, field+g.IntN(2)-g.IntN(8)/7)) + g.pick("", "", "", "", ".0", ".1", ".2", ".5") +
			g.pick("", "", "", "", "b", "r", "f")
	}
	return key
}

// lines draws fields from a small pool, mostly of the kinds that the options
// read, so that many keys tie or nearly do.
func (g generator) lines(sep, letters string) []string {
	kinds := []func() string{g.text, g.number}
	for _, letter := range letters {
		if kind := map[rune]func() string{'n': g.number, 'g': g.float, 'h': g.size, 'M': g.month, 'V': g.version}[letter]; kind != nil {
			kinds = append(kinds, kind, kind, kind)
		}
	}
	var pool []string
	for range 1 + g.IntN(12) {
		field := kinds[g.IntN(len(kinds))]()
		pool = append(pool, field)
		for g.one(2) {
			at := g.IntN(len(field) + 1)
			extra := g.pick("0", "0", "00", ".", ".0", " ", "1", "-", g.text())
			pool = append(pool, g.pick(field+extra, extra+field, field[:at], field[:at]+extra+field[at:]))
		}
	}
	lines := make([]string, g.IntN(50))
	width := 1 + g.IntN(4)
	for i := range lines {
		for field := range max(width-g.IntN(6)/5, 0) {
			if field > 0 && sep != "" && !g.one(10) {
				lines[i] += sep
			} else if field > 0 || g.one(8) {
				lines[i] += g.pick(" ", " ", " ", "\t", "  ", " \t", "\n")
			}
			lines[i] += g.pick(pool...)
		}
	}
	return lines
}

func (g generator) text() string {
	return g.from(g.pick("abAB", "aA_ 0~.", "\x00\x01\x02a\xfe\xff", "az{`@[AZ\x7f\x80\xe9\t\r\v\x1f\"", "ab"), 1<<g.IntN(5))
}

func (g generator) digits() string {
	return g.from(g.pick("0123456789", "0123456789", "01", "09", "0", "9"), []int{1, 2, 3, 9, 20, 70}[g.IntN(6)])
}

func (g generator) number() string {
	return g.pick("", "", "", "", "-", "-", "-", "+", "--") + g.digits() + g.pick("", "", ".", "."+g.digits(), "."+g.digits())
}

func (g generator) size() string { return g.number() + g.from("kKMGTPEZYRQmgB i", 2) }

func (g generator) month() string {
	name := g.pick("jan", "FEB", "Mar", "april", "MAY", "jun", "July", "aUg", "sep", "oct", "nov", "dec", "ja", "j\x01n", "\x0aan")
	return g.pick("", "", " ") + name
}

func (g generator) version() string {
	var text string
	for range g.IntN(6) {
		text += g.pick(".", ".", "..", "-", "~", "a", "b", "Z", "_", "0", "00", "1", "2", "10", ".tar", ".gz", ".a1", ".~", "\xe9", g.digits())
	}
	return text
}

func (g generator) float() string {
	switch g.IntN(8) {
	case 0:
		return g.pick("", "-", "+") + g.pick("inf", "INFINITY", "in", "nan", "NaN(1)", "na", "\v1", "1e", "1e+", "e5", "0x", "0x.p1")
	case 1:
		return g.pick("0x", "-0X") + g.from("0018fF", 36) + g.pick("", "."+g.from("08a", 20)) +
			g.pick("", "p3", "P-4", "p-16440", "p-16450", "p16380", "p99999999999999999999")
	case 2:
		return g.number() + "e" + fmt.Sprint(g.pick("", "-"), 4920+g.IntN(40))
	case 3: // at or beside a point halfway between two long doubles
		n := new(big.Int).SetUint64(1<<63 + g.Uint64N(2))
		n.Add(n.Lsh(n, 2), big.NewInt(g.Int64N(5)))
		return new(big.Rat).SetFrac(n, big.NewInt(1<<(20*g.IntN(3)))).FloatString(40) + g.pick("", "", "1")
	case 4:
		return g.number() + g.pick("e", "E-", "e+") + g.from("0123", 3)
	}
	return g.number()
}
