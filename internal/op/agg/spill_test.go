package agg

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/pipeline"
)

// A spillCase is an input that takes one of the ways through the partitions.
type spillCase struct {
	name         string
	settings     settings
	rows, groups int
	ops          string
	change       func(id int, row modelRow) // may be nil

	sorted, abandoned bool // what becomes of the partitions
}

func TestEachWayThroughThePartitions(t *testing.T) {
	const usual = "count count:t sum:x mean:y max:x min:t first:t"
	small := settings{memory: 16 << 20, workers: 2}
	roomy := settings{memory: 64 << 20, workers: 2, runLimit: 400_000}
	shared := settings{memory: 128 << 20, workers: 5, runLimit: 400_000}
	for _, c := range []spillCase{
		{name: "sorted", settings: small, rows: 40_000, groups: 30_000, ops: usual, sorted: true},
		{name: "sorted values", settings: small, rows: 60_000, groups: 20_000, ops: "median:x distinct:t", sorted: true},
		{name: "unusual states", settings: roomy, rows: 30_000, groups: 30_000, ops: "argmax:x:t var:x list:t max:t:nocase", sorted: true},
		{name: "after shared tables", settings: shared, rows: 40_000, groups: 30_000, ops: usual, sorted: true},
		{name: "reduced", settings: roomy, rows: 60_000, groups: 5000, ops: usual},
		{name: "a long row", settings: small, rows: 40_000, groups: 30_000, ops: usual, abandoned: true, change: func(id int, row modelRow) {
			if id == 30_000 {
				row["t"] = strings.Repeat("long ", 20_000)
			}
		}},
		{name: "keys that move on", settings: small, rows: 90_000, groups: 1 << 30, ops: "count last:t", abandoned: true, change: func(id int, row modelRow) {
			row["k"] = fmt.Sprintf("%03d%s", id/2000, row["k"])
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			rows, ops := c.input(), strings.Fields(c.ops)
			by := []string{"k:text"}
			var out bytes.Buffer
			env := newEnv(t, c.settings, &out)
			defer env.Temp.Close()
			file := writeFile(t, "in.csv", tableOf(rows, []string{"k", "x", "y", "t"}))
			op := New(Options{By: specsOf(by), Ops: namedOps(ops), Files: []string{file}, ListSep: ";", Round: -1}).(*operator)
			if err := pipeline.Run(env, op); err != nil || len(env.Memory.Uses()) > 0 {
				t.Fatalf("still held: %v; %v", env.Memory.Uses(), err)
			}
			sameText(t, "results", out.String(), modelResults(rows, by, ops))
			spill := op.kind.(*results).hashed.spill
			if spill.partitions == nil {
				t.Fatal("the job had no partitions")
			}
			if abandoned := spill.partitions.Abandoned(); abandoned != c.abandoned || !abandoned && spill.sorts != c.sorted {
				t.Errorf("abandoned: %v, sorted: %v", abandoned, spill.sorts)
			}
		})
	}
}

func (c spillCase) input() (rows []modelRow) {
	r := rand.New(rand.NewPCG(7, 7))
	for id := range c.rows {
		row := modelRow{"k": "k" + strconv.Itoa(r.IntN(c.groups)), "x": anyNumber(r, 1), "y": anyNumber(r, 0), "t": "t" + strconv.Itoa(r.IntN(99))}
		if r.IntN(20) == 0 {
			row[oneOf(r, "x", "y", "t")] = ""
		}
		if r.IntN(3000) == 0 { // which keeps its step from being encoded straight from the rows
			row["x"], row["t"] = anyNumber(r, 5), "a value that is too long for a record"
		}
		if c.change != nil {
			c.change(id, row)
		}
		rows = append(rows, row)
	}
	return rows
}
