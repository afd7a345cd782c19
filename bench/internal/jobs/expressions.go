package jobs

import (
	"fmt"
	"strings"
)

const (
	discounted = "l_extendedprice*(1-l_discount)"
	q1Rows     = "l_shipdate <= date '1998-12-01' - interval 90 day"
	q6Rows     = "l_shipdate >= date '1994-01-01' and l_shipdate < date '1995-01-01' and l_discount between 0.05 and 0.07 and l_quantity < 24"
	q3Query    = "SELECT l_orderkey, o_orderdate, o_shippriority, sum(" + discounted + ") AS revenue FROM v JOIN (" +
		"SELECT o_orderkey, o_orderdate, o_shippriority FROM t JOIN (SELECT c_custkey FROM u WHERE c_mktsegment = 'BUILDING') AS c ON o_custkey = c_custkey " +
		"WHERE o_orderdate < date '1995-03-15') AS o ON l_orderkey = o_orderkey WHERE l_shipdate > date '1995-03-15' " +
		"GROUP BY l_orderkey, o_orderdate, o_shippriority ORDER BY revenue DESC, o_orderdate, l_orderkey LIMIT 10"

	revenueRows = "day >= date '2020-03-01' and qty > 5"
	filterRows  = "amount > 900 and note like '%ab%'"
)

var q1 = query("q1",
	fmt.Sprintf(`xagg --where %q --let disc_price=%s --let charge=disc_price*(1+l_tax) --by l_returnflag,l_linestatus `, q1Rows, discounted)+
		"-a sum:l_quantity,sum:l_extendedprice,sum:disc_price,sum:charge,mean:l_quantity,mean:l_extendedprice,mean:l_discount,count lineitem.csv",
	"SELECT l_returnflag, l_linestatus, sum(l_quantity) AS qty, sum(l_extendedprice) AS price, sum("+discounted+") AS disc_price, "+
		"sum("+discounted+"*(1+l_tax)) AS charge, avg(l_quantity) AS avg_qty, avg(l_extendedprice) AS avg_price, avg(l_discount) AS avg_disc, "+
		"count(*) AS n FROM t WHERE "+q1Rows+" GROUP BY l_returnflag, l_linestatus",
	"l_returnflag, l_linestatus")

var expressions = Suite{"expressions", "Filters and computed columns: the sales, and TPC-H at scale factor 1", engines[1:], []Job{
	query("revenue",
		fmt.Sprintf(`xagg --where %q --let "month=strftime(day, '%%Y-%%m')" --let revenue=qty*amount --by month,region -a sum:revenue sales.csv`, revenueRows),
		"SELECT strftime(day, '%Y-%m') AS month, region, sum(qty*amount) AS revenue FROM t WHERE "+revenueRows+" GROUP BY month, region", "month, region").
		with(Job{
			ClickHouse: "SELECT formatDateTime(day, '%Y-%m') AS month, region, sum(qty*amount) FROM t WHERE " + revenueRows + " GROUP BY month, region",
			Polars: `t.filter(pl.col("day") >= pl.date(2020, 3, 1), pl.col("qty") > 5).group_by(pl.col("day").dt.truncate("1mo"), "region")` +
				`.agg((pl.col("qty") * pl.col("amount")).sum())`,
		}),
	query("filter", fmt.Sprintf("rawcat --where %q sales.csv", filterRows), "SELECT * FROM t WHERE "+filterRows, "id"),
	q1.with(Job{Polars: fmt.Sprintf("pl.sql(%q)", strings.Replace(q1.SQL, "date '1998-12-01' - interval 90 day", "date '1998-09-02'", 1))}),
	{
		Name: "q3", SQL: q3Query, Want: q3Query,
		Ours: `xjoin --semi --on o_custkey=c_custkey --where "o_orderdate < '1995-03-15'" --lookup-where "c_mktsegment = 'BUILDING'" ` +
			"--select o_orderkey,o_orderdate,o_shippriority orders.csv customer.csv | " +
			`xjoin --on l_orderkey=o_orderkey --where "l_shipdate > '1995-03-15'" lineitem.csv - | ` +
			"xagg --let revenue=" + discounted + " --by l_orderkey,o_orderdate,o_shippriority -a sum:revenue | " +
			"xsort --by revenue_sum:desc,o_orderdate --limit 10",
	},
	query("q6", fmt.Sprintf("xagg --where %q --let revenue=l_extendedprice*l_discount -a sum:revenue lineitem.csv", q6Rows),
		"SELECT sum(l_extendedprice*l_discount) AS revenue FROM t WHERE "+q6Rows, "revenue"),
}}

// reduced is the job that computes an expression for every row, and gives one result of them all.
func reduced(operation, name, expression string) Job {
	sql := fmt.Sprintf("SELECT %s(%s) FROM t", operation, expression)
	return Job{Name: name, Ours: fmt.Sprintf(`xagg --let "x=%s" -a %s:x sales-4m.csv`, expression, operation), SQL: sql, Want: sql}
}

func number(name, expression string) Job { return reduced("sum", name, expression) }
func text(name, expression string) Job   { return reduced("max", name, "("+expression+")::text") }
func date(name, expression string) Job   { return reduced("max", name, "("+expression+")::date") }

func condition(name, expression string) Job {
	sql := "SELECT count(*) FROM t WHERE " + expression
	return Job{Name: name, Ours: fmt.Sprintf(`xagg --where "%s" -a count sales-4m.csv`, expression), SQL: sql, Want: sql}
}

const moment = "(day + interval (id) second)"

var functions = Suite{"functions", "Each operator and function, on 4M sales", duckdb, []Job{
	number("none", "qty"),
	number("add", "amount + qty"), number("subtract", "amount - qty"), number("multiply", "amount * qty"),
	reduced("max", "divide", "amount / qty"), number("remainder", "id % qty"),
	number("abs", "abs(qty - 25)"), number("sign", "sign(qty - 25)"), number("round", "round(amount, 1)"),
	number("trunc", "trunc(amount)"), number("floor", "floor(amount)"), number("ceil", "ceil(amount)"), number("cast", "amount::int"),
	number("least", "least(qty, 7)"), number("greatest", "greatest(amount, 7)"), number("coalesce", "coalesce(qty, 0)"), number("nullif", "nullif(qty, 7)"),
	number("case", "case when qty > 25 then amount when qty > 10 then 1 else 0 end"),

	condition("less", "amount < 900"), condition("less-columns", "qty < amount"), condition("equal", "region = 'north'"),
	condition("less-date", "day < '2022-01-01'"), condition("between", "amount between 100 and 2000.5"),
	condition("in-texts", "region in ('north', 'eastbay', 'far')"), condition("in-numbers", "qty in (1, 2, 17)"),
	condition("and", "qty > 25 and amount > 2500"), condition("or", "qty > 25 or amount > 2500"),
	condition("is-null", "note is not null"), condition("is-distinct", "qty is distinct from 7"),
	condition("like", "note like '%ab%'"), condition("like-any", "note like '%a_e%i'"), condition("ilike", "note ilike '%AB%'"),
	condition("contains", "contains(note, 'ab')"), condition("starts_with", "starts_with(note, 'ab')"), condition("ends_with", "ends_with(note, 'ab')"),
	condition("regexp_matches", `regexp_matches(note, '[aeiou]b[a-f]\w* \w+$')`),

	text("concatenate", "region || note"), text("concat", "concat(region, '-', customer)"), number("length", "length(note)"),
	text("lower", "lower(note)"), text("upper", "upper(note)"), text("trim", "trim(note)"), text("ltrim", "ltrim(customer, 'C0')"), text("rtrim", "rtrim(note)"),
	text("substr", "substr(note, 3, 5)"), text("left", "left(note, 4)"), text("right", "right(note, 4)"),
	text("lpad", "lpad(region, 12, '.')"), text("rpad", "rpad(region, 12, '.')"), text("replace", "replace(note, ' ', '_')"),
	text("split_part", "split_part(note, ' ', 2)"), number("strpos", "strpos(note, 'ab')"),
	text("regexp_extract", `regexp_extract(note, ' (\w+) ', 1)`), text("regexp_replace", "regexp_replace(note, '[aeiou]+', '', 'g')"),

	number("year", "year(day)"), number("quarter", "quarter(day)"), number("month", "month(day)"), number("week", "week(day)"), number("day", "day(day)"),
	number("isoyear", "isoyear(day)"), number("isodow", "isodow(day)"), number("dayofweek", "dayofweek(day)"), number("dayofyear", "dayofyear(day)"),
	number("hour", "hour"+moment), number("minute", "minute"+moment), number("second", "second"+moment),
	date("date_trunc", "date_trunc('month', day)"), number("date_diff", "date_diff('month', date '2000-01-01', day)"),
	date("interval", "day + interval 1 month"), text("strftime", "strftime(day, '%Y-%m')"),
	date("strptime", "strptime(day::text, '%Y-%m-%d')"), reduced("max", "epoch", "epoch(day)"), reduced("max", "to_timestamp", "epoch(to_timestamp(id))"),
	reduced("max", "hash", "hash(customer) % 1000"), // the hashes differ, but not their greatest remainder
}}
