package source

import (
	"errors"
	"fmt"
	"math/bits"
	"reflect"
	"slices"
	"sync"

	"github.com/xsort/xsort/internal/expr"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/parquet"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/source/stream"
)

// A Parquet file is opened three times: for its schema when it is probed, for the sizes of its pages once the
// columns in use are known, and to be read. Its offsets and positions are numbers of rows.

// A parquetInput is what probing has found in one.
type parquetInput struct {
	schema *text.Schema // shared with the input before, if that has the same
	rows   int64
}

// parquetReading is what all Parquet inputs of a job share.
type parquetReading struct {
	last   *text.Schema
	footer int64 // the memory of the largest

	used       []bool // the columns of the table that are read
	conditions []parquet.Condition
	options    parquet.DecoderOptions
	coded      bool   // the first key may come as codes
	largest    *input // whose pages have added the most memory

	mu      sync.Mutex
	idle    []*parquet.Decoder
	buffers mem.Sparse // of the decoders, as their readers' footprint declares
}

func (o *opener) probeParquet(i *input, s *stream.Stream) error {
	if s.IsPipe() {
		if err := s.Spool(o.env); err != nil {
			return err
		}
		i.size, i.spooled = s.Size(), true
	}
	if i.spooled || !i.isFile() {
		i.kept = s.Retain()
	}
	if o.parquet == nil {
		o.parquet = new(parquetReading)
	}
	p := o.parquet
	file, err := parquet.Open(s, s.Size(), p.footer+o.memory.scope.Left()/2)
	if tooLarge, ok := errors.AsType[*parquet.FooterError](err); ok {
		return fmt.Errorf("%w, which the memory cap of %s does not leave; use -S %s", err, mem.FormatSize(o.env.Cap), capFor(tooLarge.Memory))
	} else if err != nil {
		return err
	}
	defer file.Close()
	if p.last == nil || !reflect.DeepEqual(p.last.Schema, file.Schema) {
		p.last = new(text.TypedSchema(file.Schema))
		err = o.memory.charge(file.SchemaMemory())
	}
	i.parquet = &parquetInput{p.last, file.Rows}
	i.totals.Rows, i.totals.RowBytes = file.Rows, i.size
	if more := file.Memory() - p.footer; more > 0 && err == nil {
		p.footer, err = file.Memory(), o.memory.charge(more)
	}
	return err
}

// capFor returns a cap under which a footer of that size is opened, even if it turns out to be all schema.
func capFor(footer int64) string {
	const ordinary, step = 64 << 20, 16 << 20
	return fmt.Sprintf("%dM", (ordinary+3*footer+step-1)/step*step>>20)
}

// parquetLayout returns the layout of the rows that are made of a file, which have the columns of the table in its
// order, and where the file has each.
func (t *table) parquetLayout(p *parquetInput) (l *layout, places []parquet.Place, err error) {
	l = &layout{schema: *p.schema, parquet: true}
	if !t.described() {
		return l, nil, nil
	}
	if err := t.fit(l); err != nil {
		return nil, nil, err
	}
	columns := make([]row.Column, len(t.schema.Columns))
	for c := range columns {
		place := parquet.Place{Column: l.place(c), Member: l.members[c]}
		columns[c] = t.schema.Columns[c]
		if place.Column != row.Unlisted && place.Member == nil {
			columns[c] = l.schema.Columns[place.Column]
		}
		places = append(places, place)
	}
	l.schema.Columns, l.columns, l.members, l.converted = columns, nil, nil, l.recast
	return l, places, nil
}

// fitParquet checks a probed file against the table, and sets its layout if it is open.
func (t *table) fitParquet(i *input) error {
	l, _, err := t.parquetLayout(i.parquet)
	if err != nil {
		return err
	}
	t.recasts = t.recasts || l.recast
	if i.reader != nil {
		i.reader.layout = l
	}
	return nil
}

func (o *opener) openParquet(r *inputReader) (err error) {
	r.Reader = &parquetReader{opener: o, input: r.input, stream: r.stream, to: r.input.parquet.rows}
	if r.layout, _, err = o.table.parquetLayout(r.input.parquet); err != nil {
		return r.input.where().Wrap(err)
	}
	return nil
}

// openFooter opens a file for the columns in use.
func (o *opener) openFooter(i *input, s *stream.Stream) (*parquet.File, error) {
	p := o.parquet
	_, places, err := o.table.parquetLayout(i.parquet)
	if err != nil {
		return nil, err
	}
	file, err := parquet.Open(s, s.Size(), p.footer)
	if err != nil {
		return nil, err
	}
	if file.Rows != i.parquet.rows || !reflect.DeepEqual(file.Schema.Columns, i.parquet.schema.Columns) {
		file.Close()
		return nil, errors.New("it has changed while it was read; run the command again once nothing writes to it")
	}
	for c, used := range p.used {
		if !used {
			places[c] = parquet.Place{Column: row.Unlisted}
		}
	}
	file.Bind(places)
	file.Require(p.conditions)
	return file, nil
}

// rowsOf returns the rows of the row groups that belong to some bytes of a file. Shards share rows out evenly.
func (i *input) rowsOf(file *parquet.File, s format.Span) (from, to int64) {
	groupAt := func(offset int64) int64 {
		high, low := bits.Mul64(uint64(offset), uint64(file.Rows))
		share, _ := bits.Div64(high, low, uint64(i.size))
		return file.GroupAt(int64(share))
	}
	return groupAt(s.From), groupAt(s.To)
}

// planParquet settles which columns and row groups are read, and finds the memory that this takes.
func (in *Input) planParquet(r Request) error {
	p, s := in.opener.parquet, in.selection
	if p == nil {
		return nil
	}
	wholeRows := in.rejects.diverts() || in.ledger.ledger.NeedsRows() || r.storesRows
	p.used = s.usedColumns(in.table, r.NoRows, wholeRows)
	if !in.ledger.ledger.NeedsRows() {
		p.conditions = s.conditions()
	}
	p.options = parquet.DecoderOptions{Env: in.env, Survey: new(parquet.Survey)}
	plan, unseen := s.view.plan, !wholeRows && r.Check == Unchecked && !in.table.recasts // no row is looked at on its way to the job
	p.options.NoRows = r.NoRows && unseen && (plan == nil || !plan.Rewrites())
	p.options.LateRows = unseen && plan != nil && plan.Filters
	p.options.Wants = s.wants(in.table)
	if slot, ok := s.codedSlot(in.table); ok && p.options.NoRows {
		p.options.Wants[slot].MayBeCoded, p.coded = true, true
	}
	for _, i := range in.inputs {
		if i.parquet == nil || i.extent() == 0 {
			continue
		}
		before := p.options.Memory()
		if err := in.opener.survey(i); err != nil {
			return i.where().Wrap(err)
		}
		if p.largest == nil || p.options.Memory() > before+before/4 {
			p.largest = i
		}
	}
	return nil
}

func (o *opener) survey(i *input) error {
	s := i.kept
	if s == nil {
		var err error
		if s, err = stream.Open(o.env, i.name); err != nil {
			return err
		}
		defer s.Close()
	}
	file, err := o.openFooter(i, s)
	if err != nil {
		return err
	}
	defer file.Close()
	from, to := int64(0), file.Rows
	if i.span != nil {
		from, to = i.rowsOf(file, i.span.Span)
	}
	survey := o.parquet.options.Survey
	rows, bytes := survey.Rows, survey.Bytes
	err = survey.Add(o.env.Context, file, from, to)
	// Rows are larger than their pages by the heads of their fields, and by what dictionaries have saved.
	const perField = 3
	scale := float64(i.size) / float64(i.extent())
	rows, bytes = survey.Rows-rows, survey.Bytes-bytes
	i.totals.Rows, i.totals.RowBytes = int64(scale*float64(rows)), int64(scale*float64(bytes+rows*perField*int64(len(o.parquet.used))))
	return err
}

// usedColumns returns those of the table that the job looks at or writes.
func (s *selection) usedColumns(t *table, noRows, wholeRows bool) []bool {
	written := s.written
	used := slices.Repeat([]bool{wholeRows || !noRows && len(written.Keep) == 0}, len(t.schema.Columns))
	for _, name := range written.Chosen() {
		if c, err := s.view.resolver.Find(name); err == nil && c >= 0 && c < len(used) && !wholeRows {
			used[c] = len(written.Keep) > 0
		}
	}
	for _, name := range written.SplitColumns() {
		if c, err := s.view.resolver.Find(name); err == nil && c >= 0 && c < len(used) {
			used[c] = true
		}
	}
	for _, slot := range s.slots {
		used[slot.column] = true
	}
	return used
}

// wants returns what the decoders give for each slot.
func (s *selection) wants(t *table) []parquet.Want {
	asText := slices.Concat(s.values, s.checks.slots, s.typeSlots, s.nullSlots)
	for _, list := range s.keys {
		asText = append(asText, list.slots...)
	}
	wants := make([]parquet.Want, len(s.slots))
	for i, slot := range s.slots {
		wants[i].Ref = typed.Ref{Column: slot.column, Type: t.types[slot.column]}
		isNumber := slices.Contains(s.numbers, i)
		switch plan := s.view.plan; {
		case slices.Contains(asText, i):
		case plan != nil && i < len(plan.Inputs):
			wants[i].NumberOnly = plan.Parsed(i) == expr.Num && (isNumber || !slot.passed)
			wants[i].TimeOnly = plan.Parsed(i) == expr.Time && !slot.passed
		default:
			wants[i].NumberOnly = isNumber
		}
	}
	return wants
}

// codedSlot returns the slot that is all of the first key, if nothing else is made of it.
func (s *selection) codedSlot(t *table) (slot int, ok bool) {
	if s.view.plan != nil || len(s.keys) == 0 || len(s.keys[0].slots) != 1 {
		return 0, false
	}
	slot, spec := s.keys[0].slots[0], s.keys[0].specs[0]
	others := slices.Concat(s.values, s.numbers, s.checks.slots, s.typeSlots, s.nullSlots)
	for _, list := range s.keys[1:] {
		others = append(others, list.slots...)
	}
	return slot, spec.Type == key.TypeText && spec.Restores() && t.types[s.slots[slot].column].IsText() && !slices.Contains(others, slot)
}

// conditions returns what --where asks of the table's columns. The first slots are the inputs of the steps.
func (s *selection) conditions() (conditions []parquet.Condition) {
	if s.view.plan == nil {
		return nil
	}
	types := map[expr.Type]key.Type{expr.Text: key.TypeText, expr.Num: key.TypeNum, expr.Time: key.TypeDate}
	for _, b := range s.view.plan.Bounds() {
		conditions = append(conditions, parquet.Condition{
			Column: s.view.plan.Inputs[b.Input].Column, Less: b.Less, Equal: b.Equal, Greater: b.Greater, Type: types[b.Type], Values: b.Values,
		})
	}
	return conditions
}

// readerMemory returns what each reader takes beyond one of text.
func (p *parquetReading) readerMemory() int {
	if p.coded {
		return int(p.options.Memory()) + codedKeysMemory
	}
	return int(p.options.Memory())
}
