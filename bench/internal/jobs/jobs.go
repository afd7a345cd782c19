// Package jobs lists what the benchmarks run, and how each peer is asked to do the same.
package jobs

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/xsort/xsort/bench/internal/check"
	"github.com/xsort/xsort/bench/internal/data"
)

// Job is one task, spelled for each program that can do it.
//
// Command lines name their inputs, and get the cap, threads, temp directory and output from
// the runner; an -S or --parallel of their own wins. TMP stands for an empty directory.
// In SQL and Python the inputs are t, u and v. A word may be in double quotes.
type Job struct {
	Name   string
	Ours   string
	Output string // extension of the result, if not the first input's format
	// SplitBy is set if the result is a folder with a file for each value of this column. Want then gives each row its folder's name.
	SplitBy string

	Baseline   string // our commands at other settings, to compare with
	GNU        string
	SQL        string // DuckDB's, and that of the next two where they are empty
	ClickHouse string
	Polars     string // an expression that gives a LazyFrame
	Miller     string // its verbs
	Lanrat     string

	// Want is a DuckDB query that gives our rows in our order. Without it we must write GNU's bytes.
	Want string
	// Model, if set, checks our output in place of either.
	Model check.Model

	Repeat   int     // runs in each round, for a job too short to time once
	KillAt   float64 // share of the input after which an untimed first try is killed
	DiskRate int64   // bytes a second to which the disk is slowed
	Cold     bool    // the input is not in the page cache
	Confined bool    // each program has a memory cgroup of twice the cap
	Explain  bool    // compare --explain with --stats
}

// Suite is a group of jobs, and the peers that they run against unless others are asked for.
type Suite struct {
	Name, Title string
	Peers       []string
	Jobs        []Job
}

// Suites is every suite, in the order of a report.
var Suites = []Suite{core, orders, h2o, joins, windows, windowOps, diffs, expressions, functions, parquet, keys, aggregates, formats, dialects, staging, splits, shapes, library, small, caps, threads, paging, explain, slowDisk, disk}

// Select returns the suites with only those jobs that a pattern names: by suite, by job, or as suite/job.
func Select(patterns []string) (selected []Suite, err error) {
	used := map[string]bool{}
	for _, suite := range Suites {
		suite.Jobs = slices.DeleteFunc(slices.Clone(suite.Jobs), func(job Job) bool {
			wanted := false
			for _, pattern := range patterns {
				if matches(pattern, suite.Name, job.Name) {
					wanted, used[pattern] = true, true
				}
			}
			return !wanted
		})
		if len(suite.Jobs) > 0 {
			selected = append(selected, suite)
		}
	}
	for _, pattern := range patterns {
		if !used[pattern] {
			return nil, fmt.Errorf("no suite or job is called %q; the command list shows them", pattern)
		}
	}
	return selected, nil
}

func matches(pattern, suite, job string) bool {
	glob, _ := path.Match(pattern, suite+"/"+job)
	return glob || pattern == "all" || pattern == suite || pattern == job && suite == core.Name
}

// Inputs are the generated files that the job's command line names or that its Staged files come from.
func (j Job) Inputs() (found []*data.Input) {
	for _, word := range strings.Fields(j.Ours) {
		if recipe, ok := Staged[word]; ok {
			found = append(found, Job{Ours: recipe}.Inputs()...)
		} else if i := slices.IndexFunc(inputs, func(in *data.Input) bool { return in.Name == word }); i >= 0 {
			found = append(found, inputs[i])
		}
	}
	return found
}

// Extension is that of the job's result.
func (j Job) Extension() string { return cmp.Or(j.Output, data.Format(j.Inputs()[0].Name)) }

// Staged are inputs that our own commands make, each with its command line.
var Staged = map[string]string{
	"sales-4m.raw":            "rawcat sales-4m.csv --types qty:num,amount:num",
	"sales-4m.zstd.raw":       "rawcat sales-4m.csv --types qty:num,amount:num --compress zstd",
	"h2o.raw":                 "rawcat h2o.csv",
	"sales-4m-by-product.csv": "xsort --by product sales-4m.csv",
	"sales-4m-by-product.raw": "xsort --by product sales-4m.csv",
}

const mediumRows = 4e6 // about 300 MB: enough to spill at the default cap

var inputs = append(data.SortedParts(4),
	data.Records, data.URLs, data.Ints, data.Codes, data.Sales, data.SalesJSON, data.Prices,
	data.Accounts, data.Decimals, data.Floats, data.Sizes, data.Versions, data.Log, data.Phrases, data.SomeURLs, data.Sorted,
	data.H2O, data.Products, data.Customers, data.Readings, data.Bands, data.Keys, data.LongRows, data.ManyColumns(200, 300_000),
	data.LineItems, data.Orders, data.Buyers, data.OldSales, data.NewSales,
	data.SalesEscaped, data.SalesLongSeparator, data.SalesBlanks,
	salesParquet, salesByDay, largeRecords, largeSales, largeParquet,
	data.Sales.As("sales-4m.csv", mediumRows),
	data.Sales.As("sales-4m.csv.gz", mediumRows),
	data.Sales.As("monday.csv.gz", mediumRows/2),
	data.Sales.As("tuesday.csv.gz", mediumRows/2),
	data.Sales.As("sales-4m.csv.zst", mediumRows),
	data.SalesTSV.As("sales-4m.tsv", mediumRows),
	data.SalesQuoted.As("sales-4m.quoted.csv", mediumRows),
	data.SalesJSON.As("sales-2m.jsonl", mediumRows/2),
	data.Records.As("records-4m.txt", mediumRows),
	data.Records.Exactly("records-1k.txt", 1000),
	data.Sales.Exactly("sales-1k.csv", 1000),
	data.Records.Exactly("records-10mb.txt", 100_000),
	data.Sales.Exactly("sales-10mb.csv", 135_000),
)

// sortLines sorts files of lines with options that GNU sort shares.
func sortLines(name, args string) Job {
	return Job{Name: name, Ours: "xsort " + args, GNU: "sort " + args}
}

// sortTable sorts a table that has an id in input order. The peers need not be stable.
func sortTable(name, args, orderBy string) Job {
	sql := "SELECT * FROM t ORDER BY " + orderBy
	return Job{Name: name, Ours: "xsort " + args, SQL: sql, Want: sql + ", id"}
}

// groupBy aggregates a table. The peers may give the groups in any order.
func groupBy(name, input, by, operations, columns string) Job {
	sql := fmt.Sprintf("SELECT %s, %s FROM t GROUP BY %[1]s", by, columns)
	return Job{Name: name, Ours: fmt.Sprintf("xagg --by %s -a %s %s", by, operations, input), SQL: sql, Want: sql + " ORDER BY " + by}
}

// query is any other job in SQL. The peers may give the rows in any order.
func query(name, ours, sql, orderBy string) Job {
	return Job{Name: name, Ours: ours, SQL: sql, Want: fmt.Sprintf("SELECT * FROM (%s) ORDER BY %s", sql, orderBy)}
}

// with returns j with each field that is set in more.
func (j Job) with(more Job) Job {
	if more.Model != nil {
		j.Model = more.Model
	}
	return Job{
		Model: j.Model, Confined: more.Confined || j.Confined,
		Name: cmp.Or(more.Name, j.Name), Ours: cmp.Or(more.Ours, j.Ours), Output: cmp.Or(more.Output, j.Output),
		SplitBy:  cmp.Or(more.SplitBy, j.SplitBy),
		Baseline: cmp.Or(more.Baseline, j.Baseline), GNU: cmp.Or(more.GNU, j.GNU), SQL: cmp.Or(more.SQL, j.SQL),
		ClickHouse: cmp.Or(more.ClickHouse, j.ClickHouse), Polars: cmp.Or(more.Polars, j.Polars),
		Miller: cmp.Or(more.Miller, j.Miller), Lanrat: cmp.Or(more.Lanrat, j.Lanrat), Want: cmp.Or(more.Want, j.Want),
		Repeat: cmp.Or(more.Repeat, j.Repeat), KillAt: cmp.Or(more.KillAt, j.KillAt),
		DiskRate: cmp.Or(more.DiskRate, j.DiskRate), Cold: more.Cold || j.Cold, Explain: more.Explain || j.Explain,
	}
}

// vary is j with more options, beside j as it was.
func (j Job) vary(suffix, options string) Job {
	return j.with(Job{Name: j.Name + suffix, Ours: j.Ours + " " + options, Baseline: j.Ours})
}

func each(jobs []Job, change func(Job) Job) (changed []Job) {
	for _, j := range jobs {
		changed = append(changed, change(j))
	}
	return changed
}
