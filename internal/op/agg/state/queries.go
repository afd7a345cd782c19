package state

import (
	"bytes"
	"slices"

	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/op/agg/slab"
)

// What a value set can be asked.
type queryKind uint8

const (
	queryPercentile queryKind = iota
	queryIQR
	queryMAD
	queryDistinct
	queryMode
	querySet
	queryList
)

type query struct {
	name      string
	queryKind queryKind
	fraction  *exact // of a percentile
}

// setQueries are the different things that one value set is asked.
type setQueries struct {
	list  []query
	kinds uint8 // a bit for each
}

func (a *setQueries) has(q queryKind) bool { return a.kinds>>q&1 == 1 }

// ask returns the place of an operation's answer.
func (a *setQueries) query(name string) int {
	if name == "median" {
		name = "p50"
	}
	if i := slices.IndexFunc(a.list, func(known query) bool { return known.name == name }); i >= 0 {
		return i
	}
	q := query{name: name}
	if q.fraction, _ = percentile(name); q.fraction == nil {
		q.queryKind = queryKind(slices.Index([]string{"", "iqr", "mad", "distinct", "mode", "set", "list"}, name))
	}
	a.list, a.kinds = append(a.list, q), a.kinds|1<<q.queryKind
	return len(a.list) - 1
}

func (f *Finisher) queryValueSets(s *Store, group uint32) error {
	f.text = f.texts.Start()
	return f.eachValueSet(s, group, func(b *valueSet) error {
		answers := f.answers[f.layout.setIndex(b.part)]
		if clear(answers); b.kind == numberSet {
			return f.answerNumbers(b, group, answers)
		}
		if !f.drained && b.onlyCounts() {
			if n, ok, err := f.countDistinct(b, group); ok || err != nil {
				answers[0].number = f.calc.int(int64(n))
				return err
			}
		}
		return f.answerValues(b, group, answers)
	})
}

// countDistinct counts a value set's different items, and reports whether the table could hold them.
func (f *Finisher) countDistinct(b *valueSet, group uint32) (n int, ok bool, err error) {
	const fewItems = 8
	if err := f.needTable(); err != nil {
		return 0, false, err
	}
	items, records, size := &f.step.items, &f.step.records, 0
	started := false
	step := func() bool {
		if !started {
			f.table.Reset(min(b.size(group)/8, 1<<14))
			started = true
		}
		f.table.Lookup(items[:n], records[:n])
		n, size = 0, 0
		return !f.table.Full()
	}
	for chunk := range b.chunks(group) {
		for len(chunk) > 0 {
			if (n == slab.MaxStep || size > recordSize) && !step() {
				return 0, false, nil
			}
			taken, used := shortItems(items[n:], chunk)
			if taken == 0 {
				r := reader{data: chunk}
				if items[n] = r.entry(false).item; len(items[n]) > longTallied {
					return 0, false, nil
				}
				taken, used = 1, r.at
			}
			n, size, chunk = n+taken, size+used, chunk[used:]
		}
	}
	if started || n > fewItems {
		step()
		return f.table.Len(), true, f.table.Err()
	}
	different := 0
	for i, item := range items[:n] {
		if !slices.ContainsFunc(items[:i], func(earlier []byte) bool { return bytes.Equal(earlier, item) }) {
			different++
		}
	}
	return different, true, nil
}

// answerValues answers distinct, mode and set, or list, in one walk.
func (f *Finisher) answerValues(b *valueSet, group uint32, answers []answer) error {
	if _, err := f.load(b, group); err != nil {
		return err
	}
	var mode entry
	n, start := 0, len(f.text)
	lists := b.queries.has(querySet) || b.queries.has(queryList)
	err := f.walk(b, 0, func(e entry) (err error) {
		if b.queries.has(queryMode) && (e.count > mode.count || e.count == mode.count && e.pos < mode.pos) {
			// The row is not begun yet, so its buffer is free.
			if mode.item, err = f.row.Room(f.row.Start(), len(e.item)); err != nil {
				return err
			}
			mode = entry{append(mode.item, e.item...), e.count, e.pos}
		}
		if n++; lists {
			err = f.appendItem(b, n-1, e.item)
		}
		return err
	})
	if err != nil {
		return err
	}
	var list answer
	if lists && n > 0 {
		f.text, list.kind = f.writer.EndList(f.text)
		list.start, list.end, list.isText = start, len(f.text), true
		if f.text == nil { // a list of one empty string
			f.text, list = f.texts.Start(), answer{}
		}
	}
	for i, q := range b.queries.list {
		switch {
		case q.queryKind == queryDistinct:
			answers[i].number = f.calc.int(int64(n))
		case q.queryKind != queryMode:
			answers[i] = list
		case n > 0:
			value, kind := valueOf(mode.item)
			if err := f.textRoom(len(value) + 1); err != nil {
				return err
			}
			answers[i] = answer{start: len(f.text), end: len(f.text) + len(value), kind: kind, isText: true}
			f.text = append(f.text, value...)
		}
	}
	return nil
}

func (f *Finisher) textRoom(n int) (err error) {
	if len(f.text)+n > f.maxRow {
		return f.tooLong()
	}
	f.text, err = f.texts.Room(f.text, n)
	return err
}

func (f *Finisher) appendItem(b *valueSet, i int, item []byte) (err error) {
	value, kind := valueOf(item)
	if kind == key.Text && (b.spec.Type == key.TypeNum || b.kind == listSet && slices.Contains(f.style.NumericLists, b.spec.Column)) {
		kind = key.Number
	}
	if err = f.textRoom(len(value) + len(value)/16 + len(f.style.ListSep) + 8); err == nil {
		f.text, err = f.writer.AppendItem(f.text, i, value, kind, f.style.ListSep)
	}
	return err
}
