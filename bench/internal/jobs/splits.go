package jobs

import "fmt"

var splits = Suite{"splits", "A file for each value, on 4M sales", []string{"duckdb", "duckdb-free"}, []Job{
	splitBy("100-files", "region", "", "SELECT * FROM t"),
	splitBy("10000-files", "bucket", "--let bucket=product%10000 ", "SELECT *, product % 10000 AS bucket FROM t"),
}}

// splitBy writes a folder. The peers need not keep the order of the rows.
func splitBy(name, column, options, sql string) Job {
	return Job{
		Name: name, Ours: fmt.Sprintf("rawcat -T TMP/. %s--split-by %s sales-4m.csv", options, column), SplitBy: column, SQL: sql,
		Want: fmt.Sprintf("SELECT *, '%[1]s=' || %[1]s AS folder FROM (%s) ORDER BY folder, id", column, sql),
	}
}
