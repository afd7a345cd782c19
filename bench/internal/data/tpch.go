package data

import "time"

// These tables have the columns, the sizes at scale factor 1, and the spread of values that the TPC-H specification
// gives. Their bytes are not those of its dbgen, so neither are the answers.

const (
	tpchCustomers = 150_000
	tpchOrders    = 1_500_000
	tpchParts     = 200_000
	tpchSuppliers = 10_000
	orderDays     = 2406 // from 1992-01-01 to 151 days before the end of 1998
	currentDay    = 1263 // 1995-06-17
)

var tpchDays = func() []string {
	list := make([]string, orderDays+151)
	for i := range list {
		list[i] = time.Date(1992, 1, 1+i, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
	}
	return list
}()

// orderKey uses the first 8 of every 32 keys.
func orderKey(order int) int { return order/8*32 + order%8 + 1 }

// orderDay follows from the order's number, so that its lines agree with it.
func orderDay(order int) int { return int(uint64(order+1) * 0x9e3779b97f4a7c15 >> 32 % orderDays) }

// lineOf returns the order of a row of LineItems, and its number there. Seven orders in a row have 1 to 7 lines.
func lineOf(row int) (order, line int) {
	order, line = row/28*7, row%28
	for lines := 1; line >= lines; lines++ {
		order, line = order+1, line-lines
	}
	return order, line + 1
}

// The tables of the queries 1, 3 and 6.
var (
	LineItems = &Input{
		Name: "lineitem.csv", Rows: 4 * tpchOrders,
		Columns: []Column{
			{"l_orderkey", Int}, {"l_partkey", Int}, {"l_suppkey", Int}, {"l_linenumber", Int},
			{"l_quantity", Int}, {"l_extendedprice", Money}, {"l_discount", Money}, {"l_tax", Money},
			{"l_returnflag", Text}, {"l_linestatus", Text}, {"l_shipdate", Date}, {"l_commitdate", Date}, {"l_receiptdate", Date},
			{"l_shipinstruct", Text}, {"l_shipmode", Text}, {"l_comment", Text},
		},
		Row: func(g *Gen) {
			order, line := lineOf(g.I)
			part, quantity := 1+g.IntN(g.Scaled(tpchParts)), 1+g.IntN(50)
			price := 90_000 + part/10%20_001 + 100*(part%1000)
			shipped := orderDay(order) + 1 + g.IntN(121)
			received := shipped + 1 + g.IntN(30)
			g.Num(orderKey(order)).Byte(',').Num(part).Byte(',').Num(1 + g.IntN(g.Scaled(tpchSuppliers))).Byte(',').Num(line).Byte(',')
			g.Num(quantity).Byte(',').cents(quantity * price).Byte(',').cents(g.IntN(11)).Byte(',').cents(g.IntN(9)).Byte(',')
			switch {
			case received <= currentDay:
				g.oneOf("R,F,", "A,F,")
			case shipped <= currentDay:
				g.Text("N,F,")
			default:
				g.Text("N,O,")
			}
			g.Text(tpchDays[shipped]).Byte(',').Text(tpchDays[orderDay(order)+30+g.IntN(61)]).Byte(',').Text(tpchDays[received]).Byte(',')
			g.oneOf("DELIVER IN PERSON", "COLLECT COD", "NONE", "TAKE BACK RETURN").Byte(',')
			g.oneOf("REG AIR", "AIR", "RAIL", "SHIP", "TRUCK", "MAIL", "FOB").Byte(',').Words(2 + g.IntN(5))
		},
	}
	Orders = &Input{
		Name: "orders.csv", Rows: tpchOrders,
		Columns: []Column{
			{"o_orderkey", Int}, {"o_custkey", Int}, {"o_orderstatus", Text}, {"o_totalprice", Money}, {"o_orderdate", Date},
			{"o_orderpriority", Text}, {"o_clerk", Text}, {"o_shippriority", Int}, {"o_comment", Text},
		},
		Row: func(g *Gen) {
			customer := 3*g.IntN(g.Scaled(tpchCustomers/3)) + 1 + g.IntN(2) // every third has no orders
			g.Num(orderKey(g.I)).Byte(',').Num(customer).Byte(',').oneOf("F", "O", "P").Byte(',').cents(85_000 + g.IntN(50_000_000)).Byte(',')
			g.Text(tpchDays[orderDay(g.I)]).Byte(',').oneOf("1-URGENT", "2-HIGH", "3-MEDIUM", "4-NOT SPECIFIED", "5-LOW")
			g.Text(",Clerk#").Padded(1+g.IntN(1000), 9).Text(",0,").Words(3 + g.IntN(9))
		},
	}
	Buyers = &Input{
		Name: "customer.csv", Rows: tpchCustomers,
		Columns: []Column{
			{"c_custkey", Int}, {"c_name", Text}, {"c_address", Text}, {"c_nationkey", Int},
			{"c_phone", Text}, {"c_acctbal", Money}, {"c_mktsegment", Text}, {"c_comment", Text},
		},
		Row: func(g *Gen) {
			nation := g.IntN(25)
			g.Num(g.I+1).Text(",Customer#").Padded(g.I+1, 9).Byte(',').Random(10+g.IntN(31), 'a', 'z').Byte(',').Num(nation).Byte(',')
			g.Num(10+nation).Byte('-').Random(3, '1', '9').Byte('-').Random(3, '1', '9').Byte('-').Random(4, '1', '9').Byte(',').cents(g.IntN(1_000_000)).Byte(',')
			g.oneOf("AUTOMOBILE", "BUILDING", "FURNITURE", "MACHINERY", "HOUSEHOLD").Byte(',').Words(4 + g.IntN(13))
		},
	}
)
