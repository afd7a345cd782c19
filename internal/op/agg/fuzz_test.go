package agg

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/aggregate/state"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
)

// FuzzStoredStates puts any record behind a valid checksum. It may be refused, but may not crash or hang a reader.
func FuzzStoredStates(f *testing.F) {
	rows := writeFile(f, "rows.csv", "k,x,y,t\na,1.5,2,p\na,7,1e30,q\na,7,,q\nb,123456789012345678901234.5,3,a longer text than fits in place\n")
	type job struct {
		options Options
		header  rawfile.Header
		key     []byte
	}
	var jobs []job
	for i, ops := range []string{
		"count,sum:x,range:y,mean:y", "var:x,skew:x,corr:x:y", "geomean:x,harmmean:y", "min:x,max:t,first:t,last:y,argmax:x:t",
		"median:x,mad:y,iqr:x", "mode:t,distinct:x:num,set:t", "list:t,count:y",
	} {
		options := Options{By: specsOf([]string{[]string{"k", "k:nocase"}[i%2]}), Ops: must(state.ParseOps(ops)), Files: []string{rows}, Partial: true}
		r := must(rawfile.NewReader(strings.NewReader(mustRun(f, settings{memory: 16 << 20, workers: 1}, options))))
		j := job{options: options}
		for r.Next() {
			j.header, j.key = r.Header(), slices.Clone(r.Key())
			f.Add(uint8(i), slices.Clone(r.Payload()), uint8(len(r.Payload())))
		}
		jobs = append(jobs, j)
	}
	f.Add(uint8(0), []byte("\x00\x000000\x02000"), uint8(0))  // a mean with very many zeros
	f.Add(uint8(0), []byte("\x0007002000\xea200"), uint8(13)) // counts whose sum does not fit a record
	f.Fuzz(func(t *testing.T, which uint8, record []byte, how uint8) {
		j := jobs[int(which)%len(jobs)]
		d := must(state.NewDescriber(j.header, mem.NewRoot(4<<20), 1<<20))
		_, _ = d.Describe(j.key, record)
		d.Close()

		var file bytes.Buffer
		w := rawfile.NewWriter(&file, j.header, rawfile.None)
		if err := cmp.Or(w.Add(j.key, record), w.Add(j.key, record), w.Close()); err != nil {
			t.Fatal(err)
		}
		j.options.Files, j.options.Partial = []string{writeFile(t, "states.raw", file.String())}, how&1 != 0
		if how&2 != 0 { // beside rows they are hashed, and alone they stream
			j.options.Files = append(j.options.Files, rows)
		}
		_, _, _ = runJob(t, settings{memory: 16 << 20 >> (how & 4 * 6), workers: 1}, j.options)
	})
}
