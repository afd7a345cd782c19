package jobs

import (
	"github.com/xsort/xsort/bench/internal/data"
	"github.com/xsort/xsort/bench/internal/proc"
)

const parquetFormat = "parquet"

var (
	salesParquet = data.Sales.Exported("sales.parquet", "")
	salesByDay   = data.Sales.Exported("sales-by-day.parquet", "day, id")
)

const (
	salesTypes = "id:int,region:text,customer:text,product:int,day:date,qty:int,amount:decimal(12,2),note:text"
	oneWeek    = "day between date '2022-03-01' and date '2022-03-07'"
)

var parquetSort = sortTable("parquet-sort", "--by region,amount:desc sales.parquet", "region, amount DESC")

var parquet = Suite{"parquet", "Parquet with snappy, from DuckDB's files of the sales", engines[1:], []Job{
	groupBy("parquet-group", "sales.parquet", "region", "count,sum:amount,mean:qty", "count(*), sum(amount), avg(qty)").with(Job{Output: "csv"}),
	parquetSort,
	query("to-parquet", "rawcat --types "+salesTypes+" sales.csv", "SELECT * FROM t", "id").with(Job{Output: parquetFormat}),
	query("parquet-where", `rawcat --where "`+oneWeek+`" sales-by-day.parquet`, "SELECT * FROM t WHERE "+oneWeek, "day, id").with(Job{Output: "csv"}),
}}

// Export has DuckDB write an input that is Exported.
func Export(in *data.Input, s Settings) proc.Pipeline {
	sql := "SELECT * FROM t"
	if in.OrderBy != "" {
		sql += " ORDER BY " + in.OrderBy
	}
	return duckPipeline(Job{Ours: in.From.Name, Output: parquetFormat}, s, sql, true)
}

// Print has DuckDB write a Parquet file as CSV, so that a result is checked as another program reads it.
func Print(path, to string) proc.Pipeline {
	return proc.Pipeline{Stages: [][]string{{"duckdb", "-c", "COPY (FROM read_parquet(" + sqlString(path) + ")) TO " + sqlString(to) + " (FORMAT csv)"}}}
}
