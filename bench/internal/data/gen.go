package data

import (
	"math"
	"math/rand/v2"
	"strconv"
	"time"
)

// Gen builds one row at a time. Its methods append to the row, and chain.
type Gen struct {
	*rand.Rand
	I, Rows int // this row's number from 0, and how many there are
	scale   float64
	seed    uint64
	row     []byte
}

// Scaled is n at the store's scale, and at least 1.
func (g *Gen) Scaled(n int) int { return max(1, int(math.Round(float64(n)*g.scale))) }

// Skewed draws from [0, n), with a chance that falls off about as 1/k.
func (g *Gen) Skewed(n int) int { return int(math.Pow(float64(n+1), g.Float64())) - 1 }

// Byte appends c.
func (g *Gen) Byte(c byte) *Gen {
	g.row = append(g.row, c)
	return g
}

// Text appends s.
func (g *Gen) Text(s string) *Gen {
	g.row = append(g.row, s...)
	return g
}

// Num appends n.
func (g *Gen) Num(n int) *Gen {
	g.row = strconv.AppendInt(g.row, int64(n), 10)
	return g
}

// Padded appends the last digits of n, with leading zeros.
func (g *Gen) Padded(n, width int) *Gen {
	g.Repeat('0', width)
	for i := len(g.row) - 1; n > 0 && i >= len(g.row)-width; i, n = i-1, n/10 {
		g.row[i] += byte(n % 10)
	}
	return g
}

// Repeat appends c n times.
func (g *Gen) Repeat(c byte, n int) *Gen {
	for range n {
		g.row = append(g.row, c)
	}
	return g
}

// Random appends n bytes drawn from first to last.
func (g *Gen) Random(n int, first, last byte) *Gen {
	for range n {
		g.row = append(g.row, first+byte(g.IntN(int(last-first)+1)))
	}
	return g
}

// Words appends n words with spaces between them.
func (g *Gen) Words(n int) *Gen {
	for range n - 1 {
		g.word().Byte(' ')
	}
	return g.word()
}

func (g *Gen) word() *Gen { return g.Text(words[g.IntN(len(words))]) }

func (g *Gen) oneOf(choices ...string) *Gen { return g.Text(choices[g.IntN(len(choices))]) }

func (g *Gen) cents(n int) *Gen { return g.Num(n/100).Byte('.').Padded(n%100, 2) }

func (g *Gen) clock() *Gen {
	return g.Padded(g.IntN(24), 2).Byte(':').Padded(g.IntN(60), 2).Byte(':').Padded(g.IntN(60), 2)
}

var words = func() []string {
	const consonants, vowels = "bcdfghklmnprstvwz", "aeiou"
	r := rand.New(rand.NewPCG(0, 0))
	list := make([]string, 4096)
	for i := range list {
		word := make([]byte, 3+r.IntN(7))
		for j := range word {
			letters := [2]string{consonants, vowels}[(i+j)%2]
			word[j] = letters[r.IntN(len(letters))]
		}
		list[i] = string(word)
	}
	return list
}()

var days = func() []string {
	list := make([]string, periods*periodDays)
	for i := range list {
		list[i] = time.Date(2020, 1, 1+i, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
	}
	return list
}()
