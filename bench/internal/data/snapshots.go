package data

import (
	"bytes"
	"math/rand/v2"
)

// OldSales is like Sales, and NewSales is a shuffled copy of it in which one key in a hundred is gone, one is new and
// two have another value. Both need the same number of rows.
var (
	OldSales = &Input{Name: "sales-old.csv", Rows: Sales.Rows, Columns: salesColumns, Row: func(g *Gen) { g.sale(g.I) }}
	NewSales = &Input{Name: "sales-new.csv", Rows: Sales.Rows, Columns: salesColumns, Row: changedSale}
)

// sale appends a row of Sales that depends only on its number and the seed.
func (g *Gen) sale(i int) {
	own := *g
	own.I, own.Rand = i, rand.New(rand.NewPCG(g.seed, uint64(i)*0x9e3779b97f4a7c15))
	Sales.Row(&own)
	g.row = own.row
}

func changedSale(g *Gen) {
	const prime = 2_654_435_761 // above any count of rows, so this visits each once
	i, start := g.I*prime%g.Rows, len(g.row)
	fate := i % 100
	if fate == 0 {
		i += g.Rows
	}
	g.sale(i)
	switch row := g.row[start:]; fate {
	case 1:
		row[bytes.IndexByte(row, ',')+1] = 'X' // the region
	case 2:
		row[len(row)-2] = 'X' // the note
	}
}
