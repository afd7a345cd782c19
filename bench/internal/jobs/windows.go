package jobs

const runningTotals = "SELECT *, row_number() OVER w AS row_number, sum(amount) OVER w AS amount_cumsum FROM t " +
	"WINDOW w AS (PARTITION BY product ORDER BY day, id ROWS UNBOUNDED PRECEDING)"

// The peers need the id to break ties as we do, and may give the rows in any order.
var salesWindow = query("window", "xagg --by product --order-by day -w row_number,cumsum:amount sales.csv", runningTotals, "product, day, id").
	with(Job{
		Polars: `t.sort("product", "day", "id").with_columns(row_number=pl.col("id").cum_count().over("product"), ` +
			`amount_cumsum=pl.col("amount").cum_sum().over("product").round(2))`,
	})

var windows = Suite{"windows", "Row numbers and running totals of each product's sales", []string{"duckdb", "duckdb-free", "polars"}, []Job{salesWindow}}
