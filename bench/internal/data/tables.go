package data

import (
	"fmt"
	"strings"
)

const (
	products   = 25_000
	periods    = 20 // of each product's price
	periodDays = 73
)

var (
	compass = []string{"north", "south", "east", "west", "central", "upper", "lower", "inner", "outer", "far"}
	terrain = []string{"", "bay", "hill", "lake", "vale", "port", "wood", "land", "field", "coast"}

	salesColumns = []Column{
		{"id", Int}, {"region", Text}, {"customer", Text}, {"product", Int},
		{"day", Date}, {"qty", Int}, {"amount", Money}, {"note", Text},
	}
)

// sales writes the fields of a sale between the nine given pieces of text.
// One note in twenty holds a comma, and stands between the quotes given.
func sales(name string, rows int, around []string, quote string) *Input {
	return &Input{Name: name, Rows: rows, Columns: salesColumns, Row: func(g *Gen) {
		g.Text(around[0]).Num(g.I + 1)
		g.Text(around[1]).oneOf(compass...).oneOf(terrain...)
		g.Text(around[2]).customer(g.IntN(max(1, g.Rows/2)))
		g.Text(around[3]).Num(1 + g.IntN(g.Scaled(products)))
		g.Text(around[4]).oneOf(days...)
		g.Text(around[5]).Num(1 + g.IntN(50))
		g.Text(around[6]).cents(1 + g.IntN(500_000))
		g.Text(around[7])
		if g.IntN(20) == 0 {
			g.Text(quote).word().Text(", ").Words(2).Text(quote)
		} else {
			g.Words(3)
		}
		g.Text(around[8])
	}}
}

func (g *Gen) customer(n int) *Gen { return g.Byte('C').Padded(n, 8) }

func pieces(row string) []string { return strings.Split(row, "_") }

// Sales has 100 regions, 25,000 products, and about three customers to seven rows.
var (
	Sales       = sales("sales.csv", 14e6, pieces("_,_,_,_,_,_,_,_"), `"`)
	SalesTSV    = sales("sales.tsv", 14e6, pieces("_\t_\t_\t_\t_\t_\t_\t_"), "")
	SalesQuoted = sales("sales.quoted.csv", 14e6, pieces(`"_","_","_","_","_","_","_","_"`), "")
	SalesJSON   = sales("sales.jsonl", 5e6,
		pieces(`{"id":_,"region":"_","customer":"_","product":_,"day":"_","qty":_,"amount":_,"note":"_"}`), "")
)

// Prices gives each product 20 periods that cover every day of Sales without overlap.
var Prices = &Input{
	Name: "prices.csv", Rows: products * periods,
	Columns: []Column{{"product", Int}, {"valid_from", Date}, {"valid_until", Date}, {"price", Money}},
	Row: func(g *Gen) {
		product, period := g.I/periods+1, g.I%periods
		start := func(period int) int {
			if period%periods == 0 {
				return period * periodDays
			}
			return period*periodDays + (product*31+period*period*17)%60
		}
		g.Num(product).Byte(',').Text(days[start(period)]).Byte(',').Text(days[start(period+1)-1]).Byte(',').cents(100 + g.IntN(20_000))
	},
}

// Products has one row for each product of Sales.
var Products = &Input{
	Name: "products.csv", Rows: products,
	Columns: []Column{{"product", Int}, {"title", Text}, {"weight", Int}},
	Row:     func(g *Gen) { g.Num(g.I + 1).Byte(',').Words(2).Byte(',').Num(1 + g.IntN(5000)) },
}

// Customers has one row for each customer of Sales, in no order.
var Customers = &Input{
	Name: "customers.csv", Rows: 7e6,
	Columns: []Column{{"customer", Text}, {"name", Text}, {"address", Text}},
	Row: func(g *Gen) {
		const prime = 2_654_435_761 // above any count of rows, so this visits each once
		g.customer(g.I * prime % g.Rows).Byte(',').Words(2).Byte(',').Num(1 + g.IntN(999)).Byte(' ').Words(10)
	},
}

// Readings fall into Bands, which are 5,000 ranges under no key.
var (
	Readings = &Input{
		Name: "readings.csv", Rows: 1e6, Columns: []Column{{"id", Int}, {"value", Int}},
		Row: func(g *Gen) { g.Num(g.I + 1).Byte(',').Num(g.IntN(5000 * 1000)) },
	}
	Bands = &Input{
		Name: "bands.csv", Rows: 5000, Fixed: true, Columns: []Column{{"low", Int}, {"high", Int}, {"band", Text}},
		Row: func(g *Gen) { g.Num(g.I * 1000).Byte(',').Num(g.I*1000 + 999).Byte(',').word() },
	}
)

// H2O is the group-by table of the H2O db-benchmark.
var H2O = &Input{
	Name: "h2o.csv", Rows: 10e6,
	Columns: []Column{
		{"id1", Text}, {"id2", Text}, {"id3", Text}, {"id4", Int}, {"id5", Int}, {"id6", Int},
		{"v1", Int}, {"v2", Int}, {"v3", Float},
	},
	Row: func(g *Gen) {
		many := g.Scaled(100_000)
		g.Text("id").Padded(1+g.IntN(100), 3).Text(",id").Padded(1+g.IntN(100), 3).Text(",id").Padded(1+g.IntN(many), 10)
		for _, n := range [...]int{100, 100, many, 5, 15} {
			g.Byte(',').Num(1 + g.IntN(n))
		}
		g.Byte(',').Num(g.IntN(100)).Byte('.').Padded(g.IntN(1e6), 6)
	},
}

// Keys has a column for each type of key and each awkward spread of values.
var Keys = &Input{
	Name: "keys.csv", Rows: 3e6,
	Columns: []Column{
		{"id", Int}, {"name", Text}, {"file", Text}, {"stamp", Text}, {"eu_day", Text},
		{"padded", Text}, {"greek", Text}, {"same", Text}, {"skewed", Int},
	},
	Row: func(g *Gen) {
		g.Num(g.I + 1).Byte(',').mixedCase().Byte(' ').mixedCase().Text(",img").Num(g.Skewed(1e7)).Text(".png,")
		g.oneOf(days...).Byte('T').clock().oneOf("Z", "+02:00", "-05:00").Byte(',')
		g.Padded(1+g.IntN(28), 2).Byte('/').Padded(1+g.IntN(12), 2).Byte('/').Num(1950 + g.IntN(80)).Byte(',')
		g.Repeat(' ', g.IntN(3)).word().Repeat(' ', g.IntN(3)).Byte(',')
		for range 4 + g.IntN(6) {
			g.oneOf("α", "β", "γ", "δ", "ε", "ζ", "η", "θ", "ι", "κ", "λ", "μ", "ν", "ξ", "ο", "π")
		}
		g.Text(",same,").Num(g.Skewed(1 + g.Skewed(1e6)))
	},
}

// LongRows are about 10 KB each.
var LongRows = &Input{
	Name: "long-rows.csv", Rows: 30_000, Columns: []Column{{"id", Int}, {"k", Int}, {"body", Text}},
	Row: func(g *Gen) { g.Num(g.I + 1).Byte(',').Num(g.IntN(1e9)).Byte(',').Words(1430) },
}

// ManyColumns has an id and then the integer columns c2, c3 and so on.
func ManyColumns(width, rows int) *Input {
	columns := []Column{{"id", Int}}
	for len(columns) < width {
		columns = append(columns, Column{fmt.Sprint("c", len(columns)+1), Int})
	}
	return &Input{Name: fmt.Sprintf("columns-%d.csv", width), Rows: rows, Columns: columns, Row: func(g *Gen) {
		g.Num(g.I + 1)
		for range width - 1 {
			g.Byte(',').Num(g.IntN(10_000))
		}
	}}
}
