package jobs

import (
	"slices"
	"strings"
)

var keys = Suite{"keys", "Types of key, on 3M rows", duckdb, []Job{
	sortTable("untyped", "--by name keys.csv", "name"),
	sortTable("text", "--by file:text keys.csv", "file"),
	sortTable("num", "--by skewed:num:desc keys.csv", "skewed DESC"),
	sortTable("date", "--by stamp:date keys.csv", "stamp::TIMESTAMPTZ"),
	sortTable("date-format", "--by eu_day:date=%d/%m/%Y keys.csv", "strptime(eu_day, '%d/%m/%Y')"),
	sortTable("nocase", "--by name:nocase keys.csv", "lower(name)"),
	sortTable("trim", "--by padded:trim keys.csv", "trim(padded)"),
	sortTable("natural", "--by file:natural keys.csv", "file[4:-5]::BIGINT"),
	sortTable("locale", "--by greek:locale=el keys.csv", "greek COLLATE el"),
}}

func byProduct(name, operations, columns string) Job {
	return groupBy(name, "sales-4m.csv", "product", operations, columns)
}

func rowsPerCustomer(name, options, qualify, orderBy string) Job {
	return query(name, "xagg --by customer "+options+" sales-4m.csv", "SELECT * FROM t QUALIFY "+qualify, orderBy)
}

var (
	sums     = byProduct("sums", "count,sum:amount", "count(*), sum(amount)")
	firstRow = "row_number() OVER (PARTITION BY customer ORDER BY id) = 1"
)

var aggregates = Suite{"aggregates", "Operations, on 4M sales", duckdb, []Job{
	query("totals", "xagg -a count,sum:amount,range:qty sales-4m.csv", "SELECT count(*), sum(amount), max(qty) - min(qty) FROM t", "1"),
	byProduct("moments", "var:amount,pstddev:amount,cov:qty:amount", "var_samp(amount), stddev_pop(amount), covar_samp(qty, amount)").
		with(Job{Want: "SELECT product, var_samp(amount), stddev_pop(amount), " +
			"(count(*) * sum(qty * amount) - sum(qty) * sum(amount)) / (count(*) * (count(*) - 1)) FROM t GROUP BY ALL ORDER BY ALL"}),
	byProduct("means", "geomean:amount,harmmean:amount", "geomean(amount), count(*) / sum(1 / amount)"),
	byProduct("extremes", "min:note,max:day,first:customer,last:customer", "min(note), max(day), arg_min(customer, id), arg_max(customer, id)"),
	byProduct("argmax", "argmax:id:note,argmin:id:day", "arg_max(note, id), arg_min(day, id)"),
	byProduct("quantiles", "p90:amount,iqr:qty", "quantile_cont(amount::DOUBLE, 0.9), quantile_cont(qty, 0.75) - quantile_cont(qty, 0.25)"),
	byProduct("mad", "mad:qty", "mad(qty::DOUBLE)"),
	byProduct("mode", "mode:qty", "mode(qty)").
		with(Job{Want: "SELECT product, first(qty ORDER BY n DESC, id) FROM (SELECT product, qty, count(*) AS n, min(id) AS id FROM t GROUP BY ALL) GROUP BY ALL ORDER BY ALL"}),
	byProduct("list", "list:qty", "string_agg(qty, ';' ORDER BY id)"),
	byProduct("set", "set:region", "string_agg(DISTINCT region, ';' ORDER BY region)"),
	rowsPerCustomer("distinct", "--distinct", firstRow, "customer"),
	rowsPerCustomer("keep-order", "--distinct --keep-order", firstRow, "id"),
	rowsPerCustomer("latest", "--order-by day:desc --head 1", "row_number() OVER (PARTITION BY customer ORDER BY day DESC, id) = 1", "customer"),
	rowsPerCustomer("repeated", "--repeated", "count(*) OVER (PARTITION BY customer) > 1", "customer, id"),
	sums.with(Job{Name: "sorted", Ours: "xagg --sorted --by product -a count,sum:amount sales-4m-by-product.csv"}),
}}

func byCustomer(name, args string) Job { return sortTable(name, "--by customer "+args, "customer") }

func convert(name, args, output string) Job {
	return query(name, "rawcat "+args, "SELECT * FROM t", "id").with(Job{Output: output})
}

var (
	csvSort = byCustomer("csv", "sales-4m.csv")
	csvJoin = query("join", "xjoin --on product sales-4m.csv products.csv", salesProducts, "id")
)

var formats = Suite{"formats", "Formats, compression and pipes, on 4M sales; the baseline reads a CSV file", []string{"baseline", "duckdb"}, []Job{
	csvSort,
	byCustomer("tsv", "sales-4m.tsv"),
	byCustomer("gzip-in", "sales-4m.csv.gz"),
	query("gzip-files", "xagg --by product -a count,sum:amount monday.csv.gz tuesday.csv.gz",
		"SELECT product, count(*), sum(amount) FROM (FROM t UNION ALL FROM u) GROUP BY product", "product"),
	byCustomer("zstd-in", "sales-4m.csv.zst"),
	csvSort.with(Job{Name: "gzip-out", Output: "csv.gz"}),
	csvSort.with(Job{Name: "zstd-out", Output: "csv.zst"}),
	csvSort.with(Job{Name: "pipes", Ours: "cat sales-4m.csv | xsort --by customer | cat", Baseline: csvSort.Ours}),
	sums.with(Job{Name: "pipes-group", Ours: "cat sales-4m.csv | xagg --by product -a count,sum:amount", Baseline: sums.Ours}),
	groupBy("jsonl-group", "sales-2m.jsonl", "product", "count,sum:amount", "count(*) AS count, sum(amount) AS amount_sum"),
	convert("to-tsv", "sales-4m.csv", "tsv"),
	convert("to-jsonl", "--types id:num,product:num,qty:num,amount:num sales-4m.csv", "jsonl"),
	convert("to-msgpack", "--to msgpack sales-4m.csv", "msgpack"),
	convert("to-table", "--to table sales-4m.csv", "table"),
	convert("to-raw", "sales-4m.csv", "raw"),
	convert("from-jsonl", "sales-2m.jsonl", "csv"),
}}

// staged is a job on the raw file that its first input was stored as, beside the job as it was.
func staged(j Job, name, raw string) Job {
	return j.with(Job{Name: name, Ours: strings.Replace(j.Ours, j.Inputs()[0].Name, raw, 1), Baseline: j.Ours})
}

func fromDisk(j Job) Job {
	return j.with(Job{Name: j.Name + "-from-disk", Cold: true, DiskRate: 200e6})
}

var rawJobs = []Job{
	staged(csvSort, "sort", "sales-4m.raw"),
	staged(sums, "group", "sales-4m.raw"),
	staged(csvJoin, "join", "sales-4m.raw"),
	staged(h2o.Jobs[0], "snappy-group", "h2o.raw"),
	staged(csvSort, "zstd-sort", "sales-4m.zstd.raw"),
	staged(sums, "zstd-group", "sales-4m.zstd.raw"),
	staged(csvJoin, "zstd-join", "sales-4m.zstd.raw"),
}

var staging = Suite{"staging", "Raw input, in the page cache and from a disk of 200 MB/s; the baseline reads the CSV file", baseline,
	slices.Concat(rawJobs, each(rawJobs, fromDisk))}

var shapes = Suite{"shapes", "Shapes of input, about 300 MB each", duckdb, []Job{
	sortTable("sorted", "--by id keys.csv", "id"),
	sortTable("reversed", "--by id:desc keys.csv", "id DESC"),
	sortTable("all-equal", "--by same keys.csv", "same"),
	sortTable("skewed", "--by skewed keys.csv", "skewed"),
	groupBy("skewed-group", "keys.csv", "skewed", "count,max:id", "count(*), max(id)"),
	sortTable("non-ascii", "--by greek keys.csv", "greek"),
	byCustomer("all-quoted", "sales-4m.quoted.csv"),
	groupBy("all-quoted-group", "sales-4m.quoted.csv", "product", "count,sum:amount", "count(*), sum(amount)"),
	sortTable("200-columns", "--by c150 columns-200.csv", "c150"),
	groupBy("200-columns-group", "columns-200.csv", "c150", "sum:c200", "sum(c200)"),
	sortTable("10kb-rows", "--by k long-rows.csv", "k"),
}}

var library = Suite{"library", "The Go API, on 4M records", []string{"lanrat"}, []Job{
	{Name: "bytes", Ours: "gosort records-4m.txt", Lanrat: "gosort --lanrat records-4m.txt", GNU: "sort records-4m.txt"},
	{Name: "structs", Ours: "gosort --structs records-4m.txt", Lanrat: "gosort --lanrat --structs records-4m.txt", GNU: "sort records-4m.txt"},
	{Name: "groups", Ours: "gosort --groups records-4m.txt", Lanrat: "gosort --lanrat --groups records-4m.txt", GNU: "cut -c1-3 records-4m.txt | sort | uniq -c"},
}}

func smallJobs(size string, repeat int) []Job {
	lines, sales := "records-"+size+".txt", "sales-"+size+".csv"
	return each([]Job{
		records.with(sortLines("lines", lines)),
		table.with(Job{Ours: "xsort --by region,amount:desc " + sales, GNU: "sort -s -t, -k2,2 -k7,7nr " + sales}),
		fewGroups.with(Job{Ours: "xagg --by region -a count,sum:amount,mean:qty " + sales}),
	}, func(j Job) Job { return j.with(Job{Name: j.Name + "-" + size, Repeat: repeat}) })
}

var small = Suite{"small", "Small inputs: 1,000 rows and 10 MB", slices.Concat(engines, []string{"miller"}),
	slices.Concat(smallJobs("1k", 30), smallJobs("10mb", 5))}

var (
	baseline = []string{"baseline"}
	spilling = []Job{records, urls, table, manyGroups, median, priceRange}
)

func varied(jobs []Job, suffix, options string) []Job {
	return each(jobs, func(j Job) Job { return j.vary(suffix, options) })
}

var caps = Suite{"caps", "Other caps; the baseline has the default", baseline, slices.Concat(
	varied(slices.Concat(spilling, []Job{count}), "-16m", "-S 16M"), varied(spilling, "-64m", "-S 64M"), varied(spilling, "-4g", "-S 4G"))}

var threads = Suite{"threads", "One thread; the baseline has them all", baseline,
	varied([]Job{records, urls, ints, table, jsonl, top, count, fewGroups, manyGroups, median, priceRange}, "", "--parallel 1")}

const observe = "--progress --stats --trace TMP/trace.json"

// resumed goes on from a kill, beside the same command from its start.
func resumed(j Job) Job {
	j = j.vary("-resumed-at-90%", "--checkpoint TMP/checkpoint")
	return j.with(Job{KillAt: 0.9, Baseline: j.Ours})
}

var paging = Suite{"paging", "Checkpoints and reporting; the baseline has neither, or for a resumed job starts again", baseline, []Job{
	records.vary("-checkpoint", "--checkpoint TMP/checkpoint"),
	manyGroups.vary("-checkpoint", "--checkpoint TMP/checkpoint"),
	resumed(records),
	resumed(table),
	resumed(manyGroups),
	records.vary("-observed", observe).with(Job{Repeat: 3}),
	fewGroups.vary("-observed", observe).with(Job{Repeat: 10}),
}}

var explain = Suite{"explain", "--explain beside --stats", nil, each(
	slices.Concat(spilling, []Job{ints, jsonl, top, count, fewGroups}, varied([]Job{records, urls, ints, table, manyGroups, median}, "-16m", "-S 16M")),
	func(j Job) Job { return j.with(Job{Explain: true}) })}

func codecs(j Job, rate int64, suffix string) (jobs []Job) {
	for _, codec := range []string{"none", "snappy", "zstd"} {
		jobs = append(jobs, j.with(Job{Name: j.Name + "-" + codec + suffix, Ours: j.Ours + " -S 64M --stats=json --compress " + codec, DiskRate: rate}))
	}
	return jobs
}

var someRecords = sortLines("records", "records-4m.txt")

var slowDisk = Suite{"codecs", "Codecs at -S 64M, on the disk as it is and slowed to 50 MB/s", nil, slices.Concat(
	codecs(someRecords, 0, ""), codecs(csvSort, 0, ""), codecs(someRecords, 50e6, "-slow"), codecs(csvSort, 50e6, "-slow"))}
