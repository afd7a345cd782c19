package jobs

import (
	"fmt"
	"strings"
)

var (
	saleValues = []string{"region", "customer", "product", "day", "qty", "amount", "note"}

	salesDiff = query("diff", "xdiff --on id sales-old.csv sales-new.csv",
		"SELECT CASE WHEN t.id IS NULL THEN 'insert' WHEN u.id IS NULL THEN 'delete' ELSE 'update' END AS change, "+
			"CASE WHEN t.id = u.id THEN concat_ws(';', "+eachValue("CASE WHEN t.%[1]s IS DISTINCT FROM u.%[1]s THEN '%[1]s' END", ", ")+") END AS changed, "+
			"coalesce(u.id, t.id) AS id, "+eachValue("CASE WHEN u.id IS NULL THEN t.%[1]s ELSE u.%[1]s END AS %[1]s", ", ")+
			" FROM t FULL JOIN u ON t.id = u.id WHERE t.id IS DISTINCT FROM u.id OR "+eachValue("t.%[1]s IS DISTINCT FROM u.%[1]s", " OR "),
		"id").with(Job{
		Polars: `t.join(u, on="id", how="full", suffix="_u")` +
			`.with_columns(changed=pl.concat_str([` + eachValue(`pl.when(pl.col("%[1]s").ne_missing(pl.col("%[1]s_u"))).then(pl.lit("%[1]s"))`, ", ") +
			`], separator=";", ignore_nulls=True)).filter(pl.col("changed") != "")` +
			`.select(change=pl.when(pl.col("id").is_null()).then(pl.lit("insert")).when(pl.col("id_u").is_null()).then(pl.lit("delete")).otherwise(pl.lit("update")), ` +
			`changed=pl.when(pl.col("id") == pl.col("id_u")).then("changed"), id=pl.coalesce("id_u", "id"), ` +
			eachValue(`%[1]s=pl.when(pl.col("id_u").is_null()).then("%[1]s").otherwise("%[1]s_u")`, ", ") + `)`,
	})
)

// eachValue fills a pattern with each column of a sale but its id.
func eachValue(pattern, sep string) string {
	parts := make([]string, len(saleValues))
	for i, column := range saleValues {
		parts[i] = fmt.Sprintf(pattern, column)
	}
	return strings.Join(parts, sep)
}

var diffs = Suite{"diffs", "Two snapshots of the sales, with 4% of the keys changed", []string{"duckdb", "duckdb-free", "polars"}, []Job{salesDiff}}
