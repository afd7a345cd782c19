package source

import (
	"bytes"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/row"
)

// A sample is the first rows of the first input, within limits that depend on no setting.
const (
	sampleRows  = 100
	sampleBytes = 1 << 20 // the longest row at the smallest cap
	sampleCells = 10_000  // bounds the memory for a wide table
	sampleValue = 80      // bytes of a value: no usual number is longer
)

// A peeker decodes the first rows of an input without taking them.
type peeker struct {
	decoder    format.Decoder
	piece      format.Piece
	end, limit int64 // offsets: of the rows so far, and of all that it may show
	left       int   // rows
}

func newPeeker(r *inputReader, decoder format.Decoder, rows int) peeker {
	start := r.Position().Offset
	return peeker{decoder: decoder, end: start, limit: start + sampleBytes, left: rows}
}

// peek calls visit with the next rows, if need be after waiting for them, and reports whether there may be more.
// It passes over bad rows, which the worker that gets them reports.
func (p *peeker) peek(r *inputReader, visit func(b *row.Batch, rows int)) (more bool) {
	if r.Peek(&p.piece, p.end, p.limit) != nil {
		return false
	}
	p.end = p.piece.End
	p.decoder.Reset(&p.piece)
	for p.left > 0 {
		var b row.Batch
		err := p.decoder.Next(&b)
		if _, isBad := errors.AsType[*format.BadRow](err); isBad {
			continue
		} else if err != nil {
			break
		}
		rows := min(p.left, b.Len())
		p.left -= rows
		visit(&b, rows)
	}
	return p.left > 0
}

// A markSample settles the decimal mark. Rows are handed out while those so far raise no doubt, so a stream flows. A
// doubt holds them up until the whole sample is there, so the verdict is the same for any pipe.
type markSample struct {
	peeker
	selection       *selection
	slots           []int // that show the mark
	format          decimal.Format
	settled         bool
	unclear         byte // the mark to take if there is none but unclear evidence; 0 makes that an error
	unseen, isEmpty bool // the file has no mark, or no rows at all

	values [][]byte // of the slots, row after row
	rows   []sampledRow
}

type sampledRow struct {
	where  Where
	offset int64
}

// settleMark judges as many of the first rows as Select has to, or can without waiting.
func (in *Input) settleMark(slots []int, late bool) error {
	if len(slots) == 0 {
		return nil
	}
	s := &markSample{selection: in.selection, slots: slots, format: in.table.schema.Numbers}
	s.unclear, s.format.Mark = s.format.Mark, 0
	in.queue.sample = s
	r := in.table.lead.reader
	if r == nil || r.layout.opaque {
		s.format, s.settled = s.numbers(), true
		return nil
	}
	decoder := in.opener.newDecoder(r.layout, in.selection.slots, decoding{columns: true}, nil)
	s.peeker, r.sample = newPeeker(r, decoder, min(sampleRows, max(2, sampleCells/len(slots)))), s
	if !late || !r.stream.IsPipe() {
		s.read(r, true)
	}
	in.table.schema.Numbers, in.view.schema.Numbers = s.numbers(), s.numbers()
	if in.tally.partial && r.refusal != nil { // its row may be another shard's
		return r.refusal.err
	}
	return nil
}

// numbers returns the format that holds for the rows so far.
func (s *markSample) numbers() decimal.Format {
	if s.settled {
		return s.format
	}
	format, _, _ := s.format.Settle(nil)
	return format
}

// read samples rows until the mark is settled or, unless wait is set, a pipe has some to hand out that raise no doubt.
func (s *markSample) read(r *inputReader, wait bool) {
	for more := true; more; more = s.peek(r, s.add) {
		if !r.stream.IsPipe() || s.end == r.Position().Offset {
			continue
		}
		if doubt := s.trySettle(); s.settled {
			break
		} else if !doubt && !wait {
			return
		}
	}
	isWhole := s.left > 0 && !s.settled && r.layout.header == nil && r.Peek(&s.piece, s.end, math.MaxInt64) == io.EOF
	s.unseen, s.isEmpty = isWhole && !slices.ContainsFunc(s.values, mayShowMark), len(s.rows) == 0
	r.sample, r.refusal = nil, s.conclude()
	s.peeker, s.values, s.rows = peeker{}, nil, nil
}

func mayShowMark(value []byte) bool {
	return len(value) == sampleValue || bytes.ContainsAny(value, ".,")
}

// MarkUnseen reports whether the decimal mark is only assumed, and no value of the job can depend on that:
// the sample has had all rows, and neither they nor any states have a mark. Call it after Select.
func (in *Input) MarkUnseen() bool {
	s := in.queue.sample
	if s == nil || !s.unseen || s.unclear != 0 || in.view.plan != nil && len(in.view.plan.Outputs) > 0 && !s.isEmpty {
		return false
	}
	return !slices.ContainsFunc(in.inputs, func(i *input) bool { return i != in.table.lead && (!i.opaque() || i.storedMark() != 0) })
}

func (s *markSample) add(b *row.Batch, rows int) {
	s.selection.applyNulls(b.Cols)
	for i := range rows {
		place := s.decoder.Locate(i)
		s.rows = append(s.rows, sampledRow{s.decoder.Where(place), s.decoder.Offset(place)})
		for _, slot := range s.slots {
			value := b.Cols[slot][i]
			s.values = append(s.values, bytes.Clone(value[:min(len(value), sampleValue)]))
		}
	}
}

// trySettle settles the decimal mark if no later value can overturn the evidence. Otherwise it reports whether
// the meaning of a value so far depends on the mark.
func (s *markSample) trySettle() (doubt bool) {
	format, _, err := s.format.Settle(s.values)
	withPoint, _, _ := s.format.Settle(append(slices.Clip(s.values), []byte("0.5")))
	if err == nil && format == withPoint {
		s.format, s.settled = format, true
		return false
	}
	return err != nil || slices.ContainsFunc(s.values, func(v []byte) bool { return format.IsNumber(v) != withPoint.IsNumber(v) })
}

// conclude settles the mark at the end of the sample, even on no evidence. It refuses a row that is unclear.
func (s *markSample) conclude() (unclear *refusal) {
	if s.settled {
		return nil
	}
	format, index, err := s.format.Settle(s.values)
	switch {
	case err == nil:
		s.format = format
	case s.unclear != 0:
		s.format.Mark = s.unclear
	default:
		s.format = s.numbers()
		at := s.rows[index/len(s.slots)]
		unclear = &refusal{at.offset, at.where.Wrap(s.selection.columnError(s.slots[index%len(s.slots)], err))}
	}
	s.settled = true
	return unclear
}

// firstFields returns the top-level fields in the first rows of JSON Lines, up to sampleCells of them.
func (o *opener) firstFields(r *inputReader) (names []string) {
	if r == nil || r.layout.opaque {
		return nil
	}
	known := map[string]bool{}
	note := func(name, _ []byte) {
		if len(names) < sampleCells && !known[string(name)] {
			names = append(names, string(name))
			known[names[len(names)-1]] = true
		}
	}
	p := newPeeker(r, o.newDecoder(r.layout, nil, decoding{}, nil), sampleRows)
	for more := true; more; {
		more = p.peek(r, func(b *row.Batch, rows int) {
			for _, line := range b.Rows[:rows] {
				text.EachJSONMember(line, note)
			}
		})
	}
	return names
}

// withFields returns the given fields of JSON Lines, and after them the other columns that its schema lists.
func withFields(schema text.Schema, fields []string) []row.Column {
	resolver, taken := schema.Resolver(), make([]bool, len(schema.Columns))
	columns := make([]row.Column, 0, len(fields))
	for i, name := range fields {
		columns = append(columns, row.Column{Name: name})
		if listed, _ := resolver.Find(name); listed != row.Unlisted { // any name is a field
			columns[i], taken[listed] = schema.Columns[listed], true
		}
	}
	for i, column := range schema.Columns {
		if !taken[i] {
			columns = append(columns, column)
		}
	}
	return columns
}
