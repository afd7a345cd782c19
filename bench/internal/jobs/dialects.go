package jobs

func sumsIn(name, args string) Job {
	return groupBy(name, args, "product", "count,sum:amount", "count(*) AS count, sum(amount) AS amount_sum")
}

// DuckDB knows no runs of blanks, so it is told that the separator is three spaces.
var dialects = Suite{"dialects", "Rare dialects of delimited text: sums by product of 4M sales", duckdb, []Job{
	sumsIn("usual", "sales-4m.csv"),
	sumsIn("escape", `--escape \ sales-4m.escaped.csv`),
	sumsIn("long-separator", "-t || --to csv sales-4m.bars.csv"),
	sumsIn("blanks", "-W sales-4m.blanks.tsv"),
}}
