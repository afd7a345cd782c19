package jobs

const (
	byLine = "SELECT line FROM t ORDER BY line"

	priceOptions = "--on product --between day=valid_from..valid_until --take price "
	priceJoin    = "t.product = u.product AND t.day BETWEEN u.valid_from AND u.valid_until"
	priceAsOf    = "SELECT t.*, price FROM t ASOF JOIN u ON t.product = u.product AND t.day >= u.valid_from"
)

var (
	records = sortLines("records", "records.txt").with(Job{SQL: byLine, Miller: "sort -f 1"})
	urls    = sortLines("urls", "urls.txt").with(Job{SQL: byLine, Miller: "sort -f 1"})
	ints    = sortLines("ints", "-n ints.txt").with(Job{SQL: byLine, Miller: "sort -nf 1"})
	table   = sortTable("table", "--by region,amount:desc sales.csv", "region, amount DESC").
		with(Job{GNU: "sort -s -t, -k2,2 -k7,7nr sales.csv", Miller: "sort -f region -nr amount"})
	jsonl = sortTable("jsonl", "--by customer,day sales.jsonl", "customer, day").with(Job{Miller: "sort -f customer,day"})
	top   = Job{
		Name: "top", Ours: "xsort --by amount:desc --limit 100 sales.csv",
		SQL: "SELECT * FROM t ORDER BY amount DESC LIMIT 100", Want: "SELECT * FROM t ORDER BY amount DESC, id LIMIT 100",
		Miller: "top -n 100 -f amount -a",
	}
	count = query("count", "xagg --count codes.txt", "SELECT count(*), line FROM t GROUP BY line", "line").
		with(Job{GNU: "sort codes.txt | uniq -c", Miller: "count-distinct -f 1"})
	fewGroups = groupBy("few-groups", "sales.csv", "region", "count,sum:amount,mean:qty", "count(*), sum(amount), avg(qty)").
			with(Job{Miller: "stats1 -g region -a count,sum,mean -f amount,qty"})
	manyGroups = groupBy("many-groups", "sales.csv", "customer", "count,sum:amount,max:qty", "count(*), sum(amount), max(qty)").
			with(Job{Miller: "stats1 -g customer -a count,sum,max -f amount,qty"})
	median = groupBy("median", "sales.csv", "product", "median:amount,distinct:customer", "median(amount::DOUBLE), count(DISTINCT customer)").
		with(Job{
			ClickHouse: "SELECT product, quantileExactInclusive(0.5)(amount), uniqExact(customer) FROM t GROUP BY product",
			Polars:     `t.group_by("product").agg(pl.col("amount").median(), pl.col("customer").n_unique())`,
			Miller:     "stats1 -g product -i -a median,distinct_count -f amount,customer",
		})
	priceRange = query("range", "xjoin "+priceOptions+"sales.csv prices.csv", "SELECT t.*, price FROM t JOIN u ON "+priceJoin, "id").
			with(Job{
			ClickHouse: priceAsOf,
			Polars: `t.sort("day").join_asof(u.sort("valid_from"), left_on="day", right_on="valid_from", by="product", check_sortedness=False)` +
				`.drop("valid_from", "valid_until")`,
		})
	pipe = Job{
		Name: "pipe", Ours: "xsort --by customer sales.csv | xagg --sorted --by customer -a count,sum:amount,max:qty",
		// In reverse order the header stays on top.
		GNU: "sort -s -t, -k3,3r sales.csv | datamash -t, --header-in -g3 count 1 sum 7 max 6", Want: manyGroups.Want,
	}
)

var (
	engines = []string{"gnu", "duckdb", "duckdb-free", "clickhouse", "polars"}
	duckdb  = []string{"duckdb"}
)

var core = Suite{"core", "The twelve jobs", engines, []Job{
	records, urls, ints, table, jsonl, top, count, fewGroups, manyGroups, median, priceRange, pipe,
}}

var orders = Suite{"orders", "GNU sort's orders, on 500 MB", []string{"gnu"}, []Job{
	sortLines("fields", "-t: -k4,4n -k1,1 accounts.txt"),
	sortLines("numeric", "-n decimals.txt"),
	sortLines("general", "-g floats.txt"),
	sortLines("human", "-h sizes.txt"),
	sortLines("version", "-V versions.txt"),
	sortLines("month", "-M log.txt"),
	sortLines("fold", "-f phrases.txt"),
	sortLines("unique", "-u urls-500m.txt"),
	sortLines("merge", "-m sorted-1-of-4.txt sorted-2-of-4.txt sorted-3-of-4.txt sorted-4-of-4.txt"),
	sortLines("check", "-c sorted.txt"),
}}

var h2o = Suite{"h2o", "The group-by questions of the H2O db-benchmark, from CSV, on 10M rows", duckdb, []Job{
	groupBy("q1", "h2o.csv", "id1", "sum:v1", "sum(v1)"),
	groupBy("q2", "h2o.csv", "id1,id2", "sum:v1", "sum(v1)"),
	groupBy("q3", "h2o.csv", "id3", "sum:v1,mean:v3", "sum(v1), avg(v3)"),
	groupBy("q4", "h2o.csv", "id4", "mean:v1,mean:v2,mean:v3", "avg(v1), avg(v2), avg(v3)"),
	groupBy("q5", "h2o.csv", "id6", "sum:v1,sum:v2,sum:v3", "sum(v1), sum(v2), sum(v3)"),
	groupBy("q6", "h2o.csv", "id4,id5", "median:v3,stddev:v3", "median(v3), stddev_samp(v3) AS sd").
		with(Job{Polars: `t.group_by("id4", "id5").agg(pl.col("v3").median(), sd=pl.col("v3").std())`}),
	// The question asks for max(v1) - min(v2); expressions see rows and not results, so both sides give the two terms.
	groupBy("q7", "h2o.csv", "id3", "max:v1,min:v2", "max(v1), min(v2)"),
	{
		Name: "q8", Ours: "xagg --by id6 --order-by v3:desc --head 2 h2o.csv",
		SQL:        "SELECT * FROM t QUALIFY row_number() OVER (PARTITION BY id6 ORDER BY v3 DESC) <= 2",
		ClickHouse: "SELECT * FROM t ORDER BY v3 DESC LIMIT 2 BY id6",
		Polars:     `t.sort("v3", descending=True).group_by("id6").head(2)`,
		Want: "SELECT * EXCLUDE n FROM (SELECT *, row_number() OVER () AS n FROM t) " +
			"QUALIFY row_number() OVER (PARTITION BY id6 ORDER BY v3 DESC, n) <= 2 ORDER BY id6, v3 DESC, n",
	},
	// The question asks for the square of this.
	groupBy("q9", "h2o.csv", "id2,id4", "corr:v1:v2", "corr(v1, v2)").
		with(Job{Want: "SELECT id2, id4, nullif(corr(v1, v2), 'nan') FROM t GROUP BY ALL ORDER BY ALL"}),
	groupBy("q10", "h2o.csv", "id1,id2,id3,id4,id5,id6", "sum:v3,count", "sum(v3), count(*)"),
}}

const (
	salesPrices   = "sales-4m.csv prices.csv"
	salesProducts = "SELECT t.*, title, weight FROM t JOIN u USING (product)"
	customerJoin  = " JOIN u USING (customer)"
)

var joins = Suite{"joins", "Joins", []string{"duckdb", "duckdb-free"}, []Job{
	query("bands", "xjoin --between value=low..high --take band readings.csv bands.csv",
		"SELECT t.*, band FROM t JOIN u ON value BETWEEN low AND high", "id"),
	query("equality", "xjoin --on product sales-4m.csv products.csv", salesProducts, "id"),
	query("large-lookup", "xjoin -S 64M --on customer sales-4m.csv customers.csv", "SELECT t.*, name, address FROM t"+customerJoin, "id"),
	query("as-of", "xjoin --on product --asof day=valid_from --take price "+salesPrices, priceAsOf, "id"),
	query("left", "xjoin --left "+priceOptions+salesPrices, "SELECT t.*, price FROM t LEFT JOIN u ON "+priceJoin, "id"),
	query("full", "xjoin --full --on value=product readings.csv products.csv",
		"SELECT id, coalesce(value, product) AS value, title, weight FROM t FULL JOIN u ON value = product", "id, value"),
	query("semi", "xjoin --semi --on customer sales-4m.csv customers.csv", "SELECT * FROM t SEMI"+customerJoin, "id"),
	query("anti", "xjoin --anti --on amount=price "+salesPrices, "SELECT * FROM t ANTI JOIN u ON amount = price", "id"),
	query("sorted", "xjoin --sorted --on product sales-4m-by-product.csv products.csv", salesProducts, "product, id"),
}}
