//go:build unix

package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/vfs/faultfs"
)

var settingsSeed = flag.Uint64("settings-seed", 1, "try other settings in TestSettingsChangeNothing")

var settingsJobs = []string{
	"xsort --by k,v:num:desc in.csv",
	"xsort --by v:num -u in.csv in.csv -o new.raw",
	"xsort --by day:date,v:num --limit 5000 --to jsonl in.csv",
	"xsort --by k,v:num --reject new.txt --max-rejects 3 in.csv",
	"xsort --lines -t, -k2,2R -k4,4n -s --random-source @rows.csv in.csv",
	"xagg --by k -a count,sum:v,mean:v,stddev:v,geomean:id,median:v,mode:day,first:note,argmax:v:id,list:id in.csv",
	"xagg --by note,day -a p90:v,distinct:k,corr:id:v,last:id --reject new.txt in.csv",
	"xagg --by k -a sum:v,median:v,set:day --partial in.csv -o new.raw",
	"xagg --by k --order-by v:num --tail 2 in.csv",
	"xagg --by k --order-by day -w rank,cumsum:v,lag:note:3,moving_mean:v:5,session:day:2d,median:v --reject new.txt in.csv",
	"xagg -w lead:id:3000,cummax:v,fill:day in.csv -o new.jsonl",
	"xagg --by v:num --repeated --keep-order in.csv",
	"xjoin --full --types v:num in.csv prices.csv" + onRanges,
	"xjoin --on k --asof day=from --unmatched new.csv --reject new.txt --types v:num in.csv prices.csv",
	"xjoin --on k --strict --between day=from..to in.csv prices.csv",
	"xjoin --on k --first prices.csv in.csv",
	"xdiff --on id --new-types v:num --new-null k=k1 --reject new.txt --old-ragged in.csv in.csv",
	"xdiff --ignore id,note --old-null k=k2 --types v:num in.csv in.csv",
	"rawcat --types v:num in.csv -o new.jsonl.gz",
}

// TestSettingsChangeNothing wants the same outputs, messages and first error at random settings, on input of many chunks.
func TestSettingsChangeNothing(t *testing.T) {
	t.Parallel()
	for i, line := range settingsJobs {
		t.Run(line[:min(len(line), 30)], func(t *testing.T) {
			t.Parallel()
			seed := *settingsSeed
			r := rand.New(rand.NewPCG(seed, uint64(i)))
			job, rows, tries := newTrial(t, line), 20_000, 3
			if testing.Short() {
				rows, tries = 3000, 1
			}
			inputs, keys := t.TempDir(), []int{3, 300, rows}[r.IntN(3)]
			job.line = strings.NewReplacer(" in.csv", " "+inputs+"/in.csv", " prices.csv", " "+inputs+"/prices.csv").Replace(line)
			job.check(os.WriteFile(filepath.Join(inputs, "prices.csv"), []byte(randomPrices(r, keys-1)), 0o600))
			good := randomRows(r, rows, keys)
			for _, text := range []string{good, spoil(r, good, rows)} {
				job.check(os.WriteFile(filepath.Join(inputs, "in.csv"), []byte(text), 0o600))
				want, wantFiles := job.runAt(" -S 256M --parallel 1")
				if want.status != 0 && text == good && !strings.Contains(line, "--strict") {
					t.Fatal(want.stderr)
				}
				for range tries {
					settings := randomSettings(r, line)
					got, files := job.runAt(settings)
					if want.status != 0 { // how much comes out before an error is not promised
						got.stdout = want.stdout
					}
					if got != want || len(files) != len(wantFiles) {
						t.Errorf("seed %d:%s: got %d bytes and %q, want %d and %q", seed, settings, len(got.stdout), got.stderr, len(want.stdout), want.stderr)
					}
					for name, content := range files {
						if !job.same(name, content, wantFiles[name]) {
							t.Errorf("seed %d:%s: %s differs", seed, settings, name)
						}
					}
				}
			}
		})
	}
}

func (t trial) runAt(settings string) (outcome, map[string]string) {
	t.Helper()
	t.reset()
	t.line += settings
	return t.run(faultfs.Plan{}), t.files()
}

func randomSettings(r *rand.Rand, line string) string {
	oneOf := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	settings := fmt.Sprintf(" -S %s --parallel %s --compress %s",
		oneOf("20K", "100K", "1M", "16M", "40M", "1G"), oneOf("1", "2", "3", "16"), oneOf("none", "snappy", "zstd"))
	if !strings.HasPrefix(line, "rawcat") {
		settings += oneOf("", " --batch-size 2", " --batch-size 5")
	}
	return settings
}

var rowStart = regexp.MustCompile(`(?m)^\d+,k\d+,[\d-]+,`)

// spoil gives six rows a field too many or a value that is no number.
func spoil(r *rand.Rand, text string, rows int) string {
	spoilt, row := map[int]string{}, 0
	for len(spoilt) < 6 {
		spoilt[200+r.IntN(rows-200)] = []string{",", "x"}[r.IntN(2)]
	}
	return rowStart.ReplaceAllStringFunc(text, func(start string) string { row++; return start + spoilt[row-1] })
}
