//go:build linux && !race

package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
)

var (
	mixCount = flag.Int("mixes", 40, "how many mixes TestRandomMixes draws")
	mixSeed  = flag.Uint64("mix-seed", 1, "draw other mixes")
	mixMatch = flag.String("mix-match", "", "draw only mixes whose command line matches this regular expression")
)

// TestRandomMixes draws commands, formats, codecs, threads and caps. Every run must keep its cap and give the
// same output. A job that fits on one thread must fit on more, and one that fits a cap must fit a larger one.
// Mix 17 of some seed runs alone with -run 'TestRandomMixes/^17$' and the same flags.
func TestRandomMixes(t *testing.T) {
	count := *mixCount
	if testing.Short() {
		count = min(count, 5)
	}
	wanted := regexp.MustCompile(*mixMatch)
	var refused atomic.Int64
	t.Cleanup(func() {
		// Refusing everything would keep all the rules.
		n := int(refused.Load())
		if t.Logf("%d of %d mixes were refused at their cap", n, count); n > 1+count/10 {
			t.Error("that is too many")
		}
	})
	for i := range count {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			d := drawer{rand.New(rand.NewPCG(*mixSeed, uint64(i))), t}
			job := d.job()
			for !wanted.MatchString(job.line) {
				job = d.job()
			}
			if !d.check(job) {
				refused.Add(1)
			}
		})
	}
}

// A drawer makes the random choices of one mix.
type drawer struct {
	*rand.Rand
	t *testing.T
}

func oneOf[T any](d drawer, choices ...T) T { return choices[d.IntN(len(choices))] }

// sometimes returns the text once in n times.
func (d drawer) sometimes(n int, text string) string {
	if d.IntN(n) > 0 {
		return ""
	}
	return text
}

// check runs a job at a few settings, and reports whether it fits the first.
func (d drawer) check(job measuredJob) bool {
	t := d.t
	tight := setting{capMiB: oneOf(d, 16, 16, 16, 16, 17, 18, 20, 24, 32, 48, 64), options: " --compress " + oneOf(d, "snappy", "snappy", "zstd", "none")}
	tight.threads, tight.cpus = d.threads()
	first := job.run(t, tight)
	if first.refusal != "" {
		t.Logf("refused: %s\n\t%s", first.refusal, tight.apply(job.line))
		single := tight
		if single.threads, single.cpus = 1, 1; job.run(t, single).refusal == "" {
			t.Errorf("REFUSED ONLY ON MORE THREADS: %s\n\t%s", first.refusal, tight.apply(job.line))
		}
	}
	reference := job.run(t, inMemory)
	if reference.refusal != "" {
		t.Fatalf("REFUSED: %s\n\t%s", reference.refusal, inMemory.apply(job.line))
	}
	if first.refusal == "" && first != reference {
		t.Errorf("WRONG OUTPUT:\n\t%s", tight.apply(job.line))
	}

	larger := tight
	larger.capMiB += oneOf(d, 1, 2, 4, 8, 16, 40, 240)
	larger.threads, larger.cpus = d.threads()
	switch second := job.run(t, larger); {
	case second.refusal != "" && first.refusal == "":
		t.Errorf("REFUSED ONLY ABOVE %dM: %s\n\t%s", tight.capMiB, second.refusal, larger.apply(job.line))
	case second.refusal == "" && second != reference:
		t.Errorf("WRONG OUTPUT:\n\t%s", larger.apply(job.line))
	}
	return first.refusal == ""
}

// threads returns --parallel and GOMAXPROCS, which mostly agree.
func (d drawer) threads() (threads, cpus int) {
	counts := []int{1, 2, 2, 3, 4, 8, 16, 64, 256}
	threads = oneOf(d, counts...)
	return threads, oneOf(d, threads, threads, threads, oneOf(d, counts...))
}

// A mix is the parts of a command line.
type mix struct {
	command string // with its own options
	inputs  string
	feed    string // the file that is piped in
	output  string
	show    string // prints the output, if it is not rawcat's to print
	sides   []string
	splits  bool // by day, which its result has
}

func (d drawer) job() measuredJob {
	m := oneOf(d, d.sortTable, d.sortTable, d.sortLines, d.merge, d.results, d.results, d.chooseRows, d.window, d.window, d.join, d.join, d.join, d.diff, d.diff, d.copy, d.split)()
	m.command += d.sometimes(4, d.expressions(m.command))
	if m.output == "" {
		m.output = "out" + oneOf(d, "", "", ".csv", ".tsv", ".jsonl", ".raw", ".csv.gz", ".csv.zst", ".jsonl.gz")
	}
	if m.splits {
		m.command, m.output = m.command+" --split-by day", "folder"+strings.TrimPrefix(m.output, "out")
		m.show = "! find . -name 'part.*' | sort | grep . || rawcat -S 64M --comment '#' " + m.output // no rows leave no file to read
	}
	job := measuredJob{line: "CPUS " + m.command + " OPTIONS " + m.inputs + d.sometimes(10, " --trace trace.json")}
	if m.feed != "" {
		job.line = "cat " + m.feed + " | " + job.line
	}
	if m.output == "out" {
		job.line += " > out"
	} else {
		job.line += " -o " + m.output
	}
	switch {
	case m.show != "":
		job.show = m.show
	case strings.HasSuffix(m.output, ".raw"), strings.HasSuffix(m.output, ".zst"):
		job.show = "rawcat --comment '#' " + m.output // comments above a header stay there
	case strings.HasSuffix(m.output, ".gz"):
		job.show = "gzip -dc " + m.output
	default:
		job.show = "cat " + m.output
	}
	for _, side := range m.sides {
		job.show += "; cat " + side
	}
	return job
}

// expressions returns filters and computed columns for a command.
func (d drawer) expressions(command string) string {
	if strings.HasPrefix(command, "xsort") && !strings.Contains(command, "--by") {
		return ` --lines --where "line not ilike '%K1%'"`
	}
	if strings.Contains(command, "--apply") { // which refuses an option that could mean either input
		return " --old-let 'note=upper(note)'"
	}
	options := oneOf(d, " --where 'v > 100'", ` --where "regexp_matches(note, '(a|b)\d+$') or id % 3 > 0"`, "") +
		oneOf(d, " --let 'v=v * 1.5'", " --let 'note=upper(note)'", ` --let "note=regexp_replace(note, '^(.)', '\1\1')" --let 'day=day + interval 1 month'`,
			" --let 'big=v * 1e30 + id' --let 'v=big % 1000'", ` --let "note=case when id % 999 = 0 then lpad(k, 300000, '.') else note end"`)
	switch {
	case strings.Contains(command, " -a ") || strings.Contains(command, "--count"):
		return options
	case strings.HasPrefix(command, "xagg"):
		options += d.sometimes(2, " --having 'length(lower(note)) > 30'")
	case strings.Contains(command, "--select"):
		return options
	}
	return options + d.sometimes(2, " --let 'x=id + 1' --drop "+oneOf(d, "x", "id,day"))
}

func (d drawer) table() string {
	return oneOf(d, "many", "many", "many", "many", "few", "few", "few", "long", "long", "wide", "wide", "huge")
}

func (d drawer) form() string {
	return oneOf(d, ".csv", ".csv", ".csv", ".tsv", ".jsonl", ".csv.gz", ".csv.zst", ".jsonl.gz", ".raw", ".zstd.raw", ".utf16.csv")
}

// reading returns a mix of a command and some table, in one file, many files or a pipe.
func (d drawer) reading(command string) mix {
	m, table := mix{command: command}, d.table()
	switch d.IntN(12) {
	case 0:
		m.inputs, m.sides = "--reject rejects "+poolFile(d.t, table+".bad.csv"), []string{"rejects"}
	case 1:
		m.inputs, m.feed = "-", poolFile(d.t, table+oneOf(d, ".csv", ".csv.gz", ".csv.zst", ".raw"))
	case 2:
		m.inputs = poolFile(d.t, table+".pieces") + "/*"
	case 3:
		m.inputs = poolFile(d.t, table+oneOf(d, ".csv.gz", ".csv.zst", ".tsv")) + " " + poolFile(d.t, table+oneOf(d, ".csv", ".zstd.raw"))
	case 4:
		m.inputs = "--comment '#' --skip-footer 1 --repeated-header skip " + poolFile(d.t, table+".noisy.csv")
	case 5:
		m.inputs = "--shard 2/2 " + poolFile(d.t, table+oneOf(d, ".csv", ".jsonl"))
	case 6, 7:
		m.inputs = poolFile(d.t, table+".packed")
	default:
		m.inputs = poolFile(d.t, table+d.form())
	}
	return m
}

// spilling adds to a mix the options of a command that makes runs.
func (d drawer) spilling(m mix) mix {
	m.command += d.sometimes(8, " --batch-size "+oneOf(d, "2", "5"))
	if m.feed == "" {
		m.command += d.sometimes(6, oneOf(d, " --checkpoint runs", " --keep-runs runs"))
	}
	return m
}

func (d drawer) key() string {
	modifiers := map[string][]string{
		"k":    {"", "", "", ":text", ":nocase", ":trim", ":natural", ":locale=de"},
		"v":    {"", ":num", ":num:nulls-first"},
		"day":  {"", ":date", ":date=%Y-%m-%d"},
		"note": {":text", ":text", ":nocase"},
	}
	column := oneOf(d, "k", "k", "v", "day", "note")
	return column + d.sometimes(4, ":desc") + oneOf(d, modifiers[column]...)
}

func (d drawer) keys() string { return d.key() + d.sometimes(3, ",id:num") }

func (d drawer) sortTable() mix {
	return d.spilling(d.reading("xsort --by " + d.keys() + d.sometimes(6, " -u") + d.sometimes(8, " --limit "+oneOf(d, "10", "100000"))))
}

func (d drawer) sortLines() mix {
	order := oneOf(d, "", " -r", " -n", " -f", " -V", " -t, -k2,2 -k4,4n", " -t, -k4,4g -s", " -t, -k2,2 -u", " -R --random-source /dev/zero")
	m := mix{command: "xsort" + order, inputs: poolFile(d.t, d.table()+oneOf(d, ".csv", ".csv", ".csv.gz", ".csv.zst"))}
	m.output = "out" + oneOf(d, "", ".txt", ".raw", ".gz", ".zst")
	return d.spilling(m)
}

func (d drawer) merge() mix {
	table := d.table()
	inputs := poolFile(d.t, table+".pieces") + "/*"
	if d.IntN(2) == 0 {
		inputs = poolFile(d.t, table+".sorted.raw") + " " + poolFile(d.t, table+oneOf(d, ".sorted.raw", ".sorted.csv"))
	}
	if d.IntN(6) == 0 {
		inputs = "--part 1/1 " + poolFile(d.t, table+".sorted.raw") + " " + poolFile(d.t, table+".sorted.raw")
	}
	return mix{command: "xsort -m --by k:text" + d.sometimes(4, " -u"), inputs: inputs}
}

// grouping returns a mix of xagg with a key, which may be the one that the input is sorted by.
func (d drawer) grouping(options string) mix {
	if d.IntN(6) == 0 {
		return mix{command: "xagg --by k:text" + options, inputs: "--sorted " + poolFile(d.t, d.table()+oneOf(d, ".sorted.csv", ".sorted.raw"))}
	}
	return d.reading("xagg --by " + d.keys() + options)
}

func (d drawer) results() mix {
	// Lists are of short values: a result is a row, and so has a row's limit.
	ops := []string{"count", "sum:v", "mean:v", "stddev:v", "kurtosis:v", "geomean:v", "corr:id:v", "min:v", "max:note:text", "first:note", "last:day",
		"argmax:v:note", "median:v", "p90:id", "mad:v", "mode:day", "distinct:id", "distinct:note", "set:day", "list:v"}
	d.Shuffle(len(ops), func(i, j int) { ops[i], ops[j] = ops[j], ops[i] })
	m := d.grouping(" -a " + strings.Join(ops[:1+d.IntN(4)], ","))
	if d.IntN(8) == 0 {
		m = d.reading("xagg --count")
	}
	if d.IntN(6) == 0 {
		m.show, m.output = m.command+" out.raw", "out.raw"
		m.command += " --partial"
	}
	if strings.HasPrefix(m.inputs, "--sorted") {
		return m
	}
	return d.spilling(m)
}

func (d drawer) window() mix {
	ops := []string{"row_number", "rank", "dense_rank", "lag:note", "lag:id:50000", "lead:v", "lead:day:3000", "fill:note", "cumsum:v", "cummin:v",
		"cummax:day:date", "moving_sum:v:10000", "moving_mean:v:3", "session:day:2d", "count", "sum:v", "stddev:v", "first:day", "median:v", "distinct:note"}
	d.Shuffle(len(ops), func(i, j int) { ops[i], ops[j] = ops[j], ops[i] })
	options := " -w " + strings.Join(ops[:1+d.IntN(4)], ",") + d.sometimes(2, " --order-by "+oneOf(d, "v:num", "day,id")) + d.sometimes(4, " --keep-order")
	m := d.grouping(options)
	if d.IntN(6) == 0 {
		m = d.reading("xagg" + options)
	}
	if m.feed != "" { // the operations may name no column, and then nothing shows the header
		m.command += " --csv"
	}
	if strings.HasPrefix(m.inputs, "--sorted") {
		return m
	}
	return d.spilling(m)
}

func (d drawer) chooseRows() mix {
	choice := oneOf(d, " --distinct", " --repeated", " --unique", " --head 2", " --tail 3", " --head 1000")
	m := d.grouping(choice + d.sometimes(3, " --order-by v:num") + d.sometimes(3, " --keep-order"))
	if d.IntN(8) == 0 {
		m = d.reading("xagg --distinct" + d.sometimes(2, " --keep-order"))
	}
	if strings.HasPrefix(m.inputs, "--sorted") {
		return m
	}
	return d.spilling(m)
}

func (d drawer) join() mix {
	table, lookup := d.table(), oneOf(d, "small", "large", "large")
	on := " --on k" + oneOf(d, "", "", "", ":nocase", ":trim") + oneOf(d, "", " --first", " --between day=from..to", " --asof day=from")
	m := mix{inputs: poolFile(d.t, table+d.form()) + " " + poolFile(d.t, lookup+d.form())}
	switch d.IntN(8) {
	case 0:
		on = " --sorted --on k:text"
		m.inputs = poolFile(d.t, table+".sorted.csv") + " " + poolFile(d.t, lookup+oneOf(d, ".sorted.csv", ".sorted.raw"))
	case 1: // a lookup of long or wide rows
		on = " --on id"
		m.inputs = poolFile(d.t, table+d.form()) + " " + poolFile(d.t, table+d.form())
	case 2:
		m.inputs, m.feed = "--csv - "+poolFile(d.t, lookup+".csv"), poolFile(d.t, table+".csv")
	case 3:
		m.inputs, m.sides = "--reject rejects "+poolFile(d.t, table+".bad.csv")+" "+poolFile(d.t, lookup+d.form()), []string{"rejects"}
	}
	mode := oneOf(d, "", "", " --left", " --full", " --semi", " --anti")
	if mode == "" && d.IntN(2) == 0 {
		mode, m.sides = " --unmatched unmatched", append(m.sides, "unmatched")
	}
	m.command = "xjoin" + on + mode
	return m
}

func (d drawer) diff() mix {
	table := d.table()
	m := mix{command: "xdiff --on id" + oneOf(d, "", "", ":num", ",day:date")}
	old, second := poolFile(d.t, table+d.form()), poolFile(d.t, table+".later.csv")
	switch d.IntN(8) {
	case 0, 1:
		m.command, second = m.command+" --apply", poolFile(d.t, table+".changes.csv")
	case 2:
		m.command += " --with-old --types v:num"
	case 3:
		old, second = second, old
	case 4:
		old, m.feed = "-", poolFile(d.t, table+oneOf(d, ".csv", ".csv.zst"))
	}
	if m.command += d.sometimes(4, " --sorted"); table != "huge" && d.IntN(5) == 0 && !strings.Contains(m.command, "--apply") {
		m.command = "xdiff" + oneOf(d, "", " --ignore id,day,v,note") // a row is in its key too, so a huge one would not fit
	}
	m.inputs = old + " " + second
	return m
}

func (d drawer) copy() mix {
	m := d.reading("rawcat" + oneOf(d, "", "", " --select note,k", " --types v:num,day:date"))
	if m.feed != "" {
		m.command += " --csv"
	}
	return m
}

func (d drawer) split() mix {
	m := d.reading(oneOf(d, "rawcat", "rawcat", "xsort --by "+d.keys(), "xagg --by k,day -a count,max:note:text", "xagg --by k --head 2"))
	if d.IntN(4) == 0 {
		m = d.join()
	}
	m.splits = true
	return m
}
