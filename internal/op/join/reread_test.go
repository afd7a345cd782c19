package join

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/op/join/grace"
	"github.com/xsort/xsort/internal/pipeline"
)

// wideRows returns rows with their join, and a lookup that outgrows a small index. between follows every hundredth row.
func wideRows(between string) (rows, lookup, want string) {
	var r, l, w strings.Builder
	for i := range 6000 {
		row := fmt.Sprintf("%d,%d%s", i*7%1000, i, strings.Repeat("-", 300))
		r.WriteString(row + "\n")
		if i%100 == 99 {
			r.WriteString(between)
		}
		fmt.Fprintf(&w, "%s,t%d\n", row, i*7%1000)
	}
	for k := range 1000 {
		fmt.Fprintf(&l, "%d,t%d\n", k, k)
	}
	return "k,v\n" + r.String(), "k,tag\n" + l.String(), "k,v,tag\n" + w.String()
}

var partitioned = setting{memory: 30 << 10, threads: 2}

func TestRowsStayInTheirFile(t *testing.T) {
	for name, between := range map[string]string{"adjacent": "", "with gaps": "\n"} {
		dir := t.TempDir()
		rows, lookup, want := wideRows(between)
		rows = strings.TrimRight(rows, "\n") // so that the last row differs from the file
		o := Options{On: []string{"k"}, Rows: writeFile(t, dir, "rows.csv", rows), Lookup: writeFile(t, dir, "lookup.csv", lookup)}
		got, spilled := run(t, dir, o, partitioned)
		if got.out != want || got.err != "" {
			t.Errorf("%s: got %d bytes for %d: %s", name, len(got.out), len(want), got.err)
		}
		if between == "" && (spilled == 0 || spilled > int64(len(rows)/10)) {
			t.Errorf("%s: spilled %d bytes for %d of rows", name, spilled, len(rows))
		}
	}
}

func TestAFileThatChangesBeforeItIsReadAgain(t *testing.T) {
	rows, lookup, _ := wideRows("")
	for name, changed := range map[string]string{"rewritten": strings.ReplaceAll(rows, "-\n", "+\n"), "cut": rows[:len(rows)/2]} {
		dir := t.TempDir()
		o := Options{On: []string{"k"}, Rows: writeFile(t, dir, "rows.csv", rows), Lookup: writeFile(t, dir, "lookup.csv", lookup)}
		env := newEnv(t, dir, partitioned)
		phases := 0
		env.Meter.OnPhase = func() {
			phases++
			if phases == 3 { // the lookup and the rows have been read
				if err := os.WriteFile(filepath.Join(dir, "rows.csv"), []byte(changed), 0o600); err != nil {
					t.Error(err)
				}
			}
		}
		err := pipeline.Run(env, New(o.under(dir, partitioned)))
		if err == nil || !strings.Contains(err.Error(), "rows.csv: the file has") || errors.Is(err, grace.ErrChanged) != (name == "rewritten") {
			t.Errorf("%s: got %v", name, err)
		}
		env.Temp.Close()
	}
}
