package state

import (
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/spool"
)

func FuzzParseOps(f *testing.F) {
	for _, seed := range []string{"count", `a\=b=sum:c\:d,p99.9:x`, "argmax:day:v:date=%d/%m", "const:", "cov:a:b", "set:t:nocase:desc"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		ops, err := ParseOps(list)
		if err != nil {
			return
		}
		NewLayout(Options{Ops: ops, MaxRow: 1 << 10})
		for _, op := range ops {
			again, err := ParseOps(op.String())
			if err != nil || len(again) != 1 || again[0].String() != op.String() || !slices.Equal(again[0].Columns, op.Columns) {
				t.Errorf("%q gives %q, which reads back as %v, %v", list, op, again, err)
			}
		}
	})
}

// A bench is one group with every kind of part.
type bench struct {
	layout   *Layout
	slab     *slab.Slab
	store    *Store
	finisher *Finisher
}

func noWait() error { return nil }

func newBench(t testing.TB) *bench {
	env := &job.Env{Context: t.Context(), Stderr: io.Discard, Meter: new(job.Meter)}
	env.SetLimits(16<<20, 1)
	t.Cleanup(env.Memory.Close)
	ops, err := ParseOps("count,nulls:x,range:x,geomean:x,harmmean:x,kurtosis:x,corr:x:x,max:x,min:x:nocase,argmin:x:x,last:x," +
		"p25:x,mad:x,mode:x,set:x,distinct:x:num,list:x")
	if err != nil {
		t.Fatal(err)
	}
	b := &bench{layout: NewLayout(Options{Ops: ops, MaxRow: 1 << 10})}
	if b.slab, err = slab.New(env.Memory, "test", 128<<10, b.layout.Width()); err != nil {
		t.Fatal(err)
	}
	b.slab.Extend(1)
	b.store = b.layout.NewStore(b.slab, 0, b.slab)
	style := Style{Schema: text.Schema{Dialect: text.CSV(), Schema: row.Schema{Columns: make([]text.Column, len(ops))}}, Round: -1, Numeric: make([]bool, len(ops))}
	b.finisher = b.layout.NewFinisher(style, Room{Env: env, Scratch: MinScratch, GroupSort: 64 << 10, LongRows: env.Memory, Codec: spool.NewCodec(env), Permit: noWait})
	t.Cleanup(b.finisher.Close)
	return b
}

func (b *bench) add(t testing.TB, texts ...string) {
	var values [][]byte
	rows := Rows{Pos: make([]uint64, len(texts))}
	for i, text := range texts {
		values, rows.Pos[i] = append(values, []byte(text)), uint64(i)
	}
	numbers := make([]decimal.Number, len(values))
	if _, err := rows.Format.ParseAll(values, numbers); err != nil {
		t.Fatal(err)
	}
	rows.Values, rows.Numbers, rows.NumberText = [][][]byte{values}, [][]decimal.Number{numbers}, [][][]byte{values}
	for _, spec := range b.layout.Columns().Keys {
		keys := make([][]byte, len(values))
		if _, err := key.NewEncoder([]key.Spec{spec}, rows.Format, 1<<10).Encode(rows.Values, nil, 0, len(values), keys); err != nil {
			t.Fatal(err)
		}
		rows.Keys = append(rows.Keys, keys)
	}
	if _, err := b.layout.Check(&rows, len(values), noWait); err != nil {
		t.Fatal(err)
	}
	b.store.Add(&rows, 0, make([]uint32, len(values)))
}

func (b *bench) records() (records [][]byte, err error) {
	err = b.finisher.Records(b.store, 0, func(record []byte) error {
		records = append(records, slices.Clone(record))
		return nil
	})
	return records, err
}

// Whatever a record holds, it is refused or gives a state that can be shown, finished and stored.
func FuzzStoredRecord(f *testing.F) {
	for _, values := range []string{"", "1 2.5 2.5 7", "-3 0 1e40 1e-300 123456789012345678901234.5"} {
		b := newBench(f)
		b.add(f, strings.Fields(values)...)
		records, err := b.records()
		if err != nil {
			f.Fatal(err)
		}
		f.Add([]byte{}, records[0])
	}
	f.Fuzz(func(t *testing.T, k, record []byte) {
		b := newBench(t)
		g := Grouping{Specs: []key.Spec{{Column: "k"}}}
		d, err := NewDescriber(b.layout.Header(text.Schema{Dialect: text.CSV()}, g, false), mem.NewRoot(4<<20), 1<<10)
		if err != nil {
			t.Fatal(err)
		}
		defer d.Close()
		if cells, err := d.Describe(k, record); err == nil && len(cells) != len(d.Columns()) {
			t.Errorf("%d cells for %d columns", len(cells), len(d.Columns()))
		}
		if b.store.MergeStored(record, 0, Origin{Wait: noWait}) != nil {
			return
		}
		want, err := b.finisher.Row(b.store, 0, nil, nil)
		if want = slices.Clone(want); err != nil {
			return
		}
		records, err := b.records()
		if err != nil {
			t.Fatal(err)
		}
		again := newBench(t)
		for i, record := range records {
			if again.store.MergeStored(record, 0, Origin{Pos: uint64(i) << 20, Wait: noWait}) != nil {
				return // its counts have added up to more than any input has
			}
		}
		got, err := again.finisher.Row(again.store, 0, nil, nil)
		// Ties between equal positions, which no true record has, may go either way.
		if fixed := 7; err != nil || !slices.Equal(strings.Split(string(got), ",")[:fixed], strings.Split(string(want), ",")[:fixed]) {
			t.Errorf("stored again, %q becomes %q, %v", want, got, err)
		}
	})
}

func TestSelectRank(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		numbers, variety := make([]int64, 1+r.IntN(300)), 1+r.Int64N(1<<r.IntN(60))
		for i := range numbers {
			numbers[i] = r.Int64N(variety) - variety/2
		}
		sorted, k := slices.Sorted(slices.Values(numbers)), r.IntN(len(numbers))
		selectRank(numbers, k)
		if numbers[k] != sorted[k] || slices.Max(numbers[:k+1]) != sorted[k] || slices.Min(numbers[k:]) != sorted[k] {
			t.Fatalf("rank %d of %v is not in place", k, numbers)
		}
	}
}
