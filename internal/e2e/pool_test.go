//go:build linux && !race

package e2e

// This file makes the inputs that the tests of memory share, and runs commands on them.

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

var poolFlag = flag.String("pool", "", "keep the inputs of the memory tests in this absolute directory, to run a failed command by hand")

func poolDir() string { return cmp.Or(*poolFlag, filepath.Join(buildDir, "pool")) }

// The tables all have the columns id, k, day, v and note, and about 10 MB: more than a cap of 16M leaves for data.
var tables = map[string]func(*rand.Rand) string{
	"many": func(r *rand.Rand) string { return poolTable(r, 120_000, 100_000, 0, 40, 0) },
	"few":  func(r *rand.Rand) string { return poolTable(r, 120_000, 7, 0, 40, 0) },
	"long": func(r *rand.Rand) string { return poolTable(r, 6000, 2000, 0, 200_000, 150) },
	"huge": func(r *rand.Rand) string { return poolTable(r, 3000, 2000, 0, 900_000, 250) }, // near the row limit of 16M
	"wide": func(r *rand.Rand) string { return poolTable(r, 2000, 1000, 1500, 10, 0) },
	// Lookups have k, from, to and price.
	"small": func(r *rand.Rand) string { return randomPrices(r, 500) },
	"large": func(r *rand.Rand) string { return randomPrices(r, 80_000) },
}

// poolTable returns rows with the given number of keys and of further columns. Notes have up to noteSize
// bytes: all of them, or one in every rarely.
func poolTable(r *rand.Rand, rows, keys, further, noteSize, rarely int) string {
	var text strings.Builder
	text.WriteString("id,k,day,v,note")
	for c := range further {
		fmt.Fprintf(&text, ",c%d", c)
	}
	for i := range rows {
		size := noteSize/2 + r.IntN(noteSize/2)
		if rarely > 0 && i%rarely != rarely-1 {
			size = 500
		}
		fmt.Fprintf(&text, "\n%d,k%d,2024-01-%02d,%d.%02d,\"Über, ", i, r.IntN(keys), 1+r.IntN(28), 1+r.IntN(500), r.IntN(100))
		for range size / 8 {
			fmt.Fprintf(&text, "%08x", r.Uint32())
		}
		text.WriteString(`"`)
		for range further {
			fmt.Fprintf(&text, ",%d", r.IntN(100))
		}
	}
	return text.String() + "\n"
}

// forms make, from the table $T.csv, the file $OUT that has the form's name after the table's.
var forms = map[string]string{
	".tsv":         "rawcat $T.csv -o $OUT",
	".jsonl":       "rawcat $T.csv -o $OUT",
	".csv.gz":      "rawcat $T.csv -o $OUT",
	".csv.zst":     "rawcat -S 16M $T.csv -o $OUT",
	".jsonl.gz":    "rawcat $T.csv -o $OUT",
	".raw":         "rawcat $T.csv -o $OUT",
	".zstd.raw":    "rawcat --compress zstd $T.csv -o $OUT",
	".utf16.csv":   `{ printf '\xff\xfe'; iconv -f UTF-8 -t UTF-16LE $T.csv; } > $OUT`,
	".bad.csv":     "sed '0~300s/,/,,/' $T.csv > $OUT",
	".noisy.csv":   `{ echo "# exported"; cat $T.csv; head -n 1 $T.csv; echo "# end"; echo Total; } > $OUT`,
	".later.csv":   "sed '2~9d; 3~7s/,k/,x/; 1~5s/Über/\"\"/' $T.csv > $OUT", // in the order of id still
	".changes.csv": "sed '2~3d; 1s/^/change,/; 3~6s/^/delete,/; 4~6s/^/update,/; 6~6s/^/insert,/; 7~6s/^/old,/' $T.csv > $OUT",
	".sorted.csv":  "xsort --by k:text $T.csv -o $OUT",
	".sorted.raw":  "xsort --by k:text $T.csv -o $OUT",
	".packed": `mkdir $OUT; for i in 1 2 3 4 5; do rawcat -S 16M --shard $i/5 $T.csv -o $OUT/$i.csv.gz; done
		rawcat -S 16M $OUT/4.csv.gz -o $OUT/4.csv.zst; rm $OUT/4.csv.gz`,
	".pieces": `mkdir $OUT; xsort --by k:text $T.csv | tail -n +2 | split -n r/100 -d - $OUT/rows
		for f in $OUT/rows*; do { head -n 1 $T.csv; cat $f; } > $f.csv; rm $f; done`,
}

var pooled sync.Map // of func() error, by file name

// poolFile returns the path of a table in some form, such as many.csv.gz, which it makes when first asked.
func poolFile(t *testing.T, name string) string {
	t.Helper()
	if err := makeOnce(name); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(poolDir(), name)
}

func makeOnce(name string) error {
	once, _ := pooled.LoadOrStore(name, sync.OnceValue(func() error { return makePoolFile(name) }))
	return once.(func() error)()
}

func makePoolFile(name string) error {
	table, _, _ := strings.Cut(name, ".")
	path := filepath.Join(poolDir(), name)
	if err := errors.Join(os.MkdirAll(poolDir(), 0o777), os.RemoveAll(path), buildMentioned("rawcat xsort")); err != nil {
		return err
	}
	if name == table+".csv" {
		return os.WriteFile(path, []byte(tables[table](rand.New(rand.NewPCG(1, 1)))), 0o600)
	}
	if err := makeOnce(table + ".csv"); err != nil {
		return err
	}
	shell := bash(context.Background(), poolDir(), forms[name[len(table):]])
	shell.Env = append(shell.Env, "T="+table, "OUT="+name)
	if output, err := shell.CombinedOutput(); err != nil {
		return fmt.Errorf("making %s: %w: %s", name, err, output)
	}
	return nil
}

// bash returns a shell that has the commands on its PATH, and ends with all that it started.
func bash(ctx context.Context, dir, line string) *exec.Cmd {
	shell := exec.CommandContext(ctx, "bash", "-eo", "pipefail", "-c", line)
	shell.Dir, shell.SysProcAttr = dir, &syscall.SysProcAttr{Setpgid: true}
	shell.Env = append(os.Environ(), "PATH="+filepath.Join(buildDir, "plain")+":"+os.Getenv("PATH"))
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	return shell
}

// A setting is all that must not change a job's output.
type setting struct {
	capMiB        int
	threads, cpus int
	options       string
}

// apply puts the setting in the places of CPUS and OPTIONS in a command line.
func (s setting) apply(line string) string {
	return strings.NewReplacer("CPUS", fmt.Sprint("GOMAXPROCS=", s.cpus),
		"OPTIONS", fmt.Sprintf("-S %dM --parallel %d --stats=json%s", s.capMiB, s.threads, s.options)).Replace(line)
}

// A measured run has either been refused for lack of memory, or has an output.
type measured struct {
	refusal string
	output  string // a checksum of all that it wrote
}

// A measuredJob is a command line with the words CPUS and OPTIONS, and a script that prints what that has written.
type measuredJob struct{ line, show string }

// run fails the test if the job passes its cap, or fails for any other cause than memory.
func (j measuredJob) run(t *testing.T, s setting) measured {
	t.Helper()
	line := s.apply(j.line)
	if err := buildMentioned(line + j.show); err != nil {
		t.Fatal(err)
	}
	dir, err := os.MkdirTemp(buildDir, "job")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir) // the run of the tests removes what stays
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var stderr bytes.Buffer
	shell := bash(ctx, dir, line)
	shell.Stderr = &stderr
	err = shell.Run()
	messages, report, _ := strings.Cut("\n"+stderr.String(), "\n{")
	if err != nil && shell.ProcessState.ExitCode() == 2 && strings.Contains(stderr.String(), " -S") {
		return measured{refusal: strings.TrimSpace(stderr.String())}
	}
	var stats struct {
		Peak int `json:"peak_rss_bytes"` // as the kernel counts it
	}
	if err := errors.Join(err, json.NewDecoder(strings.NewReader("{"+report)).Decode(&stats)); err != nil {
		t.Fatalf("FAILED: %v\n\t%s\n\t%.500s", err, line, messages)
	}
	if stats.Peak == 0 || stats.Peak > s.capMiB<<20 {
		t.Errorf("OVER THE CAP: %.1f MiB\n\t%s", float64(stats.Peak)/(1<<20), line)
	}
	sum, err := bash(ctx, dir, "{ "+j.show+"; } 2>&1 | cksum").Output()
	if err != nil {
		t.Fatalf("UNREADABLE: %s: %v\n\t%s", j.show, err, line)
	}
	return measured{output: string(sum)}
}

// inMemory is the setting with the least to go wrong: one thread, and nothing spilled.
var inMemory = setting{capMiB: 1024, threads: 1, cpus: 1}
