package jobs

import "fmt"

const runningTotals = "SELECT *, row_number() OVER w AS row_number, sum(amount) OVER w AS amount_cumsum FROM t " +
	"WINDOW w AS (PARTITION BY product ORDER BY day, id ROWS UNBOUNDED PRECEDING)"

// The peers need the id to break ties as we do, and may give the rows in any order.
var salesWindow = query("window", "xagg --by product --order-by day -w row_number,cumsum:amount sales.csv", runningTotals, "product, day, id").
	with(Job{
		Polars: `t.sort("product", "day", "id").with_columns(row_number=pl.col("id").cum_count().over("product"), ` +
			`amount_cumsum=pl.col("amount").cum_sum().over("product").round(2))`,
	})

var windows = Suite{"windows", "Row numbers and running totals of each product's sales", []string{"duckdb", "duckdb-free", "polars"}, []Job{salesWindow}}

// windowOp adds one column to the sales, by groups and in the order of their days.
func windowOp(name, by, operation, column string) Job {
	ours, partition, order := "", "", "day, id"
	if by != "" {
		ours, partition, order = "--by "+by+" ", "PARTITION BY "+by, by+", day, id"
	}
	sql := fmt.Sprintf("SELECT *, %s AS x FROM t WINDOW g AS (%s), days AS (%[2]s ORDER BY day), w AS (%[2]s ORDER BY day, id)", column, partition)
	return query(name, fmt.Sprintf("xagg %s--order-by day -w x=%s sales-4m.csv", ours, operation), sql, order)
}

const (
	soFar    = " OVER (w ROWS UNBOUNDED PRECEDING)"
	lastWeek = " OVER (w ROWS 6 PRECEDING)"
	sessions = "SELECT * EXCLUDE starts, 1 + sum(starts) OVER (PARTITION BY product ORDER BY day, id ROWS UNBOUNDED PRECEDING) AS x FROM " +
		"(SELECT *, coalesce(day - lag(day) OVER (PARTITION BY product ORDER BY day, id) > 30, false)::int AS starts FROM t)"
)

var windowOps = Suite{"window-ops", "Each operation of --window, on 4M sales", []string{"duckdb"}, []Job{
	windowOp("row_number", "product", "row_number", "row_number() OVER w"),
	windowOp("rank", "product", "rank", "rank() OVER days"),
	windowOp("dense_rank", "product", "dense_rank", "dense_rank() OVER days"),
	windowOp("lag", "product", "lag:amount", "lag(amount) OVER w"),
	windowOp("lead", "product", "lead:note:3", "lead(note, 3) OVER w"),
	windowOp("fill", "product", "fill:note", "last_value(note IGNORE NULLS)"+soFar),
	windowOp("cumsum", "product", "cumsum:amount", "sum(amount)"+soFar),
	windowOp("cummin", "product", "cummin:amount", "min(amount)"+soFar),
	windowOp("cummax", "product", "cummax:customer", "max(customer)"+soFar),
	windowOp("moving_sum", "product", "moving_sum:amount:7", "sum(amount)"+lastWeek),
	windowOp("moving_mean", "product", "moving_mean:amount:7", "avg(amount)"+lastWeek),
	query("session", "xagg --by product --order-by day -w x=session:day:30d sales-4m.csv", sessions, "product, day, id"),
	windowOp("group-sum", "product", "sum:amount", "sum(amount) OVER g"),
	windowOp("group-median", "product", "median:qty", "median(qty) OVER g"),
	windowOp("tiny-groups", "customer", "sum:amount", "sum(amount) OVER g"),
	windowOp("large-groups", "region", "cumsum:amount", "sum(amount)"+soFar),
	windowOp("one-group", "", "cumsum:amount", "sum(amount)"+soFar),
	query("keep-order", "xagg --by product --order-by day -w x=row_number --keep-order sales-4m.csv",
		"SELECT *, row_number() OVER (PARTITION BY product ORDER BY day, id) AS x FROM t ORDER BY id", "id"),
}}
