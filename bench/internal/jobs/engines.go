package jobs

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/xsort/xsort/bench/internal/data"
	"github.com/xsort/xsort/bench/internal/proc"
)

var tableNames = []string{"t", "u", "v"}

// typeNames spells the types of columns for one engine.
type typeNames map[data.Type]string

func (names typeNames) columns(in *data.Input, layout string) string {
	list := make([]string, len(in.Columns))
	for i, c := range in.Columns {
		list[i] = fmt.Sprintf(layout, c.Name, names[c.Type])
	}
	return strings.Join(list, ", ")
}

// resultFormat is the format in which an engine writes the job's result: CSV where it lacks ours.
func resultFormat(j Job) string {
	switch format := data.Format("." + j.Extension()); format {
	case "txt", "tsv", "jsonl", parquetFormat:
		return format
	}
	return "csv"
}

func sqlString(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }

func duckPipeline(j Job, s Settings, sql string, keepOrder bool) proc.Pipeline {
	if sql == "" {
		return proc.Pipeline{}
	}
	types := typeNames{data.Text: "VARCHAR", data.Int: "BIGINT", data.Money: "DECIMAL(12,2)", data.Float: "DOUBLE", data.Date: "DATE"}
	dialects := map[string]string{
		"csv": `header=true, delim=',', quote='"', escape='"'`,
		"tsv": `header=true, delim='\t', quote='', escape=''`,
		"txt": `header=false, delim='\t', quote='', escape=''`,
	}
	script := fmt.Sprintf("SET threads=%d; SET temp_directory=%s; SET preserve_insertion_order=%t; SET autoinstall_known_extensions=false;\n",
		s.Threads, sqlString(s.Temp), keepOrder)
	if len(j.Inputs()) > 1 {
		// Without sniffing it takes every file for 42 rows, and would pick the joins that suit tiny tables.
		script += "SET asof_loop_join_threshold=0; SET merge_join_threshold=0; SET nested_loop_join_threshold=0;\n"
	}
	if s.Cap > 0 {
		script += fmt.Sprintf("SET memory_limit='%dKiB';\n", s.Cap>>10)
	}
	for i, in := range j.Inputs() {
		if in.From != nil {
			script += fmt.Sprintf("CREATE VIEW %s AS FROM read_parquet('%s');\n", tableNames[i], in.Name)
			continue
		}
		read := "read_json('%s', format='newline_delimited', auto_detect=false, columns={%s})"
		if dialect, ok := dialects[data.Format(in.Name)]; ok {
			if in.Separator != "" {
				dialect = strings.NewReplacer("','", sqlString(in.Separator), `'\t'`, sqlString(in.Separator)).Replace(dialect)
			}
			if in.Escaped {
				dialect = strings.Replace(dialect, `escape='"'`, `escape='\'`, 1)
			}
			read = "read_csv('%s', " + dialect + ", auto_detect=false, buffer_size=4000000, columns={%s})"
		}
		script += fmt.Sprintf("CREATE VIEW %s AS FROM "+read+";\n", tableNames[i], in.Name, types.columns(in, "'%s': '%s'"))
	}
	write, format := "FORMAT json", resultFormat(j)
	if format == parquetFormat && keepOrder && sql == j.Want { // a result is compared once it has been printed
		format = "csv"
	}
	if dialect, ok := dialects[format]; ok {
		write = "FORMAT csv, " + strings.ReplaceAll(dialect, "=", " ")
	} else if format == parquetFormat {
		write = "FORMAT parquet, COMPRESSION snappy"
	}
	if j.SplitBy != "" && sql != j.Want {
		write += ", PARTITION_BY (" + j.SplitBy + "), WRITE_PARTITION_COLUMNS true"
	}
	script += fmt.Sprintf("COPY (%s) TO %s (%s);", sql, sqlString(s.Output), write)
	return proc.Pipeline{Stages: [][]string{{"duckdb", "-c", script}}}
}

const clickHouseProgram = `
const session = new (require("chdb").Session)();
session.query("SELECT 1");
const start = performance.now();
session.query(process.argv[1]);
console.log((performance.now() - start) / 1000);
session.cleanup();`

func clickHousePipeline(j Job, s Settings) proc.Pipeline {
	sql := cmp.Or(j.ClickHouse, j.SQL)
	if sql == "" {
		return proc.Pipeline{}
	}
	types := typeNames{data.Text: "String", data.Int: "Int64", data.Money: "Float64", data.Float: "Float64", data.Date: "Date"}
	formats := map[string]string{"csv": "CSVWithNames", "tsv": "TSVRawWithNames", "txt": "TSVRaw", "jsonl": "JSONEachRow", parquetFormat: "Parquet"}
	var tables []string
	for i, in := range j.Inputs() {
		tables = append(tables, fmt.Sprintf("%s AS (SELECT * FROM file('%s', %s, '%s'))",
			tableNames[i], in.Name, formats[data.Format(in.Name)], types.columns(in, "%s %s")))
	}
	sql = fmt.Sprintf("WITH %s %s INTO OUTFILE %s FORMAT %s SETTINGS max_threads=%d, output_format_parquet_compression_method='snappy'",
		strings.Join(tables, ", "), sql, sqlString(s.Output), formats[resultFormat(j)], s.Threads)
	return proc.Pipeline{Stages: [][]string{{"node", "-e", clickHouseProgram, sql}}, Env: []string{"TMPDIR=" + s.Temp}}
}

func polarsPipeline(j Job, s Settings) proc.Pipeline {
	if j.Polars == "" && j.SQL == "" {
		return proc.Pipeline{}
	}
	types := typeNames{data.Text: "String", data.Int: "Int64", data.Money: "Float64", data.Float: "Float64", data.Date: "Date"}
	calls := map[string]struct{ scan, sink string }{
		"csv":   {`scan_csv(%q`, `sink_csv(sys.argv[1])`},
		"tsv":   {`scan_csv(%q, separator="\t", quote_char=None`, `sink_csv(sys.argv[1], separator="\t", quote_style="never")`},
		"txt":   {`scan_csv(%q, separator="\t", quote_char=None, has_header=False`, `sink_csv(sys.argv[1], separator="\t", quote_style="never", include_header=False)`},
		"jsonl": {`scan_ndjson(%q`, `sink_ndjson(sys.argv[1])`},

		parquetFormat: {`scan_parquet(%q`, `sink_parquet(sys.argv[1], compression="snappy")`},
	}
	program := "import sys, time, polars as pl\nstart = time.perf_counter()\n"
	for i, in := range j.Inputs() {
		program += fmt.Sprintf("%s = pl."+calls[data.Format(in.Name)].scan, tableNames[i], in.Name)
		if in.From == nil {
			program += ", schema={" + types.columns(in, "%q: pl.%s") + "}"
		}
		program += ")\n"
	}
	program += fmt.Sprintf("%s.%s\nprint(time.perf_counter() - start)", cmp.Or(j.Polars, fmt.Sprintf("pl.sql(%q)", j.SQL)), calls[resultFormat(j)].sink)
	return proc.Pipeline{Stages: [][]string{{"python3", "-c", program, s.Output}}, Env: []string{fmt.Sprint("POLARS_MAX_THREADS=", s.Threads)}}
}
