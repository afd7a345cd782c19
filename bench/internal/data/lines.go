package data

import (
	"fmt"
	"strconv"
	"strings"
)

// Lines defines a file of plain lines.
func Lines(name string, rows int, row func(*Gen)) *Input {
	return &Input{Name: name, Rows: rows, Columns: []Column{{"line", Text}}, Row: row}
}

// Records are 100-byte lines: a random 10-byte key, the row's number and repetitive filler.
var Records = Lines("records.txt", 10e6, func(g *Gen) {
	g.Random(10, '!', '~').Text("  ").Padded(g.I, 32).Text("  ")
	for bits, i := g.Uint64(), 0; i < 13; bits, i = bits>>4, i+1 {
		g.Repeat("0123456789ABCDEF"[bits&15], 4)
	}
	g.Byte('.')
})

// URLs have skewed hosts and paths, and so long shared prefixes and some repeats.
var URLs = Lines("urls.txt", 12e6, func(g *Gen) {
	host := g.Skewed(len(words))
	g.Text("https://www.").Text(words[host]).Text(".example.com/en/")
	g.Text(words[(host+1+g.Skewed(12))%len(words)]).Byte('/').Text(words[g.Skewed(300)]).Byte('/')
	g.Text(words[g.Skewed(len(words))]).Text("?id=").Num(g.Skewed(1e8))
})

// Ints are signed integers of up to 12 digits.
var Ints = &Input{Name: "ints.txt", Rows: 30e6, Columns: []Column{{"line", Int}}, Row: func(g *Gen) {
	g.Num(g.IntN(2e12-1) - (1e12 - 1))
}}

// Codes are four letters each: 456,976 different ones.
var Codes = Lines("codes.txt", 20e6, func(g *Gen) { g.Random(4, 'A', 'Z') })

// The inputs of GNU sort's orders, 500 MB each.
var (
	Accounts = Lines("accounts.txt", 7.9e6, func(g *Gen) {
		g.word().Num(g.IntN(1000)).Text(":x:").Num(g.IntN(1e7)).Byte(':').Num(g.Skewed(1000)).Byte(':')
		g.Words(2).Text(":/home/").word().Text(":/usr/bin/").oneOf("bash", "zsh", "fish", "nologin")
	})
	Decimals = Lines("decimals.txt", 9.5e6, func(g *Gen) {
		g.oneOf("", "-").cents(g.IntN(1e9)).Byte(' ').Words(6)
	})
	Floats = Lines("floats.txt", 8e6, func(g *Gen) {
		g.row = strconv.AppendFloat(g.row, g.NormFloat64(), 'f', 6, 64)
		g.Byte('e').Num(g.IntN(61) - 30).Byte(' ').Words(7)
	})
	Sizes = Lines("sizes.txt", 10e6, func(g *Gen) {
		if n := g.Skewed(1023) + 1; n < 10 {
			g.Num(n).Byte('.').Num(g.IntN(10))
		} else {
			g.Num(n)
		}
		g.oneOf("K", "K", "K", "M", "M", "G").Text("\t/srv")
		for range 5 {
			g.Byte('/').word()
		}
		g.Text(".dat")
	})
	Versions = Lines("versions.txt", 11e6, func(g *Gen) {
		g.Text("lib").word().Byte('-').word().Byte('-').Num(g.Skewed(30)).Byte('.').Num(g.IntN(40)).Byte('.').Num(g.IntN(200))
		g.oneOf("", "", "~rc1", "+b2").Text("-linux-").oneOf("amd64", "arm64").Text(".tar.gz")
	})
	Log = Lines("log.txt", 7.4e6, func(g *Gen) {
		g.oneOf("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
		g.Byte(' ').Padded(1+g.IntN(28), 2).Byte(' ').clock().Text(" host").Num(g.IntN(50)).Text(" app[").Num(g.IntN(32768)).Text("]: ").Words(5)
	})
	Phrases = Lines("phrases.txt", 10.3e6, func(g *Gen) {
		for range 6 {
			g.mixedCase().Byte(' ')
		}
		g.word()
	})
	SomeURLs = URLs.As("urls-500m.txt", 8e6)
	Sorted   = Lines("sorted.txt", 9.4e6, ascending)
)

// SortedParts are n files, each in byte order, with 500 MB in all.
func SortedParts(n int) []*Input {
	parts := make([]*Input, n)
	for i := range parts {
		parts[i] = Sorted.As(fmt.Sprintf("sorted-%d-of-%d.txt", i+1, n), Sorted.Rows/n)
	}
	return parts
}

func ascending(g *Gen) { g.Padded(g.I*1000+g.IntN(1000), 11).Byte(' ').Words(6) }

func (g *Gen) mixedCase() *Gen {
	word := words[g.IntN(len(words))]
	switch g.IntN(4) {
	case 0:
		return g.Text(strings.ToUpper(word))
	case 1:
		return g.Byte(word[0] - 'a' + 'A').Text(word[1:])
	}
	return g.Text(word)
}
