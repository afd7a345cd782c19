package join

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/turn"
)

// longRow is the length from which a row is worked on only in turn, since its scratch memory may be large.
const longRow = 16 << 10

// A scale is the type of points and bounds that no option gave one: that of the first bound in the lookup,
// a number or a date. It is a key.Type, and Untyped until then.
type scale struct{ atomic.Uint32 }

// A coder turns one side's values into keys, on one goroutine. They last until the next batch.
type coder struct {
	side   *side
	scale  *scale
	maxRow int
	turn   turn.Waiter

	batch   *source.Batch
	keyer   *key.Encoder
	bounder *key.Encoder // nil until the scale is known
	kinds   [][]key.Kind // of the keys
	encoded [text.BatchRows][]byte
	keys    [][]byte
	points  [text.BatchRows][]byte // nil for null
	ends    []byte                 // the bounds of one entry
}

// A badValue is the fault of a row that --reject may divert.
type badValue struct{ error }

func (j *joiner) newCoder(s *side) *coder {
	c := &coder{side: s, scale: &j.scale, maxRow: j.env.MaxRow(), kinds: make([][]key.Kind, len(s.keys))}
	c.keyer = key.NewEncoder(s.keys, s.keyFormat, c.maxRow)
	if len(s.bounds) > 0 && s.bounds[0].Typed() {
		c.bounder = key.NewEncoder(s.bounds, s.schema.Numbers, c.maxRow)
	}
	return c
}

// begin starts on a batch.
func (c *coder) begin(b *source.Batch, t turn.Waiter) error {
	c.release()
	c.batch, c.turn, c.keys = b, t, c.encoded[:b.Len()]
	if c.side.bareKey {
		c.keys = b.Values[0]
	}
	for part, spec := range c.side.keys {
		// A JSON number has a decimal point, whatever the options say, so its kind matters to num.
		if c.side.isJSON() && (c.side.keyKinds || spec.Type == key.TypeNum) {
			c.kinds[part] = b.Kinds[part]
		}
	}
	if len(b.Rows[0]) > text.BatchBytes { // such a row is a batch by itself
		return t.Wait()
	}
	return nil
}

// release frees the keys of the last batch.
func (c *coder) release() {
	c.keyer.Reset()
	if c.bounder != nil {
		c.bounder.Reset()
	}
	if c.encoded[0], c.points[0] = nil, nil; cap(c.ends) > longRow {
		c.ends = nil
	}
}

// encodeKeys sets c.keys[from:n]. If n is less than to, the error is about row n.
func (c *coder) encodeKeys(from, to int) (n int, err error) {
	if c.side.bareKey || len(c.side.keys) == 0 {
		return to, nil
	}
	n, err = c.keyer.Encode(c.batch.Values, c.kinds, from, to, c.keys)
	if fault, ok := errors.AsType[*key.ValueError](err); ok {
		err = c.inColumn(c.side.keys[fault.Part], fault.Err)
	}
	return n, err
}

// encodeRows sets c.keys[from:n] and c.points[from:n]. If n is less than the batch's length, the error is about row n.
func (c *coder) encodeRows(from int) (n int, err error) {
	n, err = c.encodeKeys(from, c.batch.Len())
	if len(c.side.bounds) > 0 {
		if good, pointErr := c.encodePoints(from, n); pointErr != nil {
			return good, pointErr
		}
	}
	if n == 1 && from == 0 && len(c.batch.Rows[0])+len(c.keys[0])+len(c.points[0]) > c.maxRow {
		return 0, tooLong("the row with its key", c.maxRow)
	}
	return n, err
}

func (c *coder) encodePoints(from, to int) (n int, err error) {
	column := len(c.side.keys)
	values := c.batch.Values[column:]
	var kinds [][]key.Kind
	if c.side.isJSON() && c.side.bounds[0].Type != key.TypeText {
		kinds = c.batch.Kinds[column:]
	}
	for n = from; n < to; n++ {
		if c.bounder != nil {
			n, _ = c.bounder.Encode(values, kinds, n, to, c.points[:])
		}
		if n < to { // the first value, a bad one, or an empty string
			if c.points[n], err = c.appendBound(nil, 0, n, false); err != nil {
				break
			}
		}
	}
	n = min(n, to)
	for i := from; i < n; i++ {
		if len(values[0][i]) == 0 || len(c.points[i]) == 0 || key.IsNull(c.points[i]) {
			c.points[i] = nil
		}
	}
	return n, err
}

// encodeEntry fills in what matching needs of row i of the lookup, whose key is encoded already.
func (c *coder) encodeEntry(e *entry, i int, halfOpen bool) (err error) {
	*e = entry{key: c.keys[i]}
	if c.side.bareKey {
		e.inert = len(e.key) == 0
	} else {
		e.inert = len(e.key) > 0 && c.keyer.HasNull(e.key)
	}
	if c.ends = c.ends[:0]; len(c.side.bounds) > 0 {
		if c.ends, err = c.appendBound(c.ends, 0, i, false); err != nil {
			return err
		}
	}
	split := len(c.ends)
	if len(c.side.bounds) > 1 {
		if c.ends, err = c.appendBound(c.ends, 1, i, !halfOpen); err != nil {
			return err
		}
	}
	if len(c.batch.Rows[i])+len(e.key)+len(c.ends) > c.maxRow {
		return tooLong("the row with its key", c.maxRow)
	}
	if e.from, e.limit = c.ends[:split], c.ends[split:]; len(e.limit) == 0 {
		e.limit = noLimit
	}
	switch order := bytes.Compare(e.from, e.limit); {
	case order == 0 && halfOpen:
		e.inert = true
	case order >= 0:
		values, bounds := c.batch.Values[len(c.side.keys):], c.side.bounds
		return badValue{fmt.Errorf("the range ends before it starts: column %.60q is %.40q, and %.60q is %.40q; correct it, or use --lookup-reject",
			bounds[0].Column, values[0][i], bounds[1].Column, values[1][i])}
	}
	return nil
}

// appendBound appends the key of a point or a bound, and nothing for an empty one.
func (c *coder) appendBound(dst []byte, part, i int, closedEnd bool) (_ []byte, err error) {
	spec, column := &c.side.bounds[part], len(c.side.keys)+part
	value, kind := c.batch.Values[column][i], key.Text
	if len(value) == 0 || spec.Trim && len(bytes.TrimSpace(value)) == 0 {
		return dst, nil
	}
	if c.side.isJSON() && spec.Type != key.TypeText {
		kind = c.batch.Kinds[column][i]
	}
	if c.bounder == nil {
		if err := c.settleScale(*spec, value, kind); err != nil {
			return dst, err
		}
	}
	if closedEnd {
		dst, err = c.bounder.AppendLimit(dst, part, value, kind)
	} else {
		dst, err = c.bounder.AppendValue(dst, part, value, kind)
	}
	if err != nil {
		err = c.explainBound(*spec, value, kind, err)
	}
	return dst, err
}

func (c *coder) settleScale(spec key.Spec, value []byte, kind key.Kind) error {
	if c.scale.Load() == uint32(key.Untyped) {
		if err := c.turn.Wait(); err != nil {
			return err
		}
		if found := key.TypeOf(value, kind, c.side.schema.Numbers); found != key.TypeText {
			c.scale.CompareAndSwap(uint32(key.Untyped), uint32(found))
		}
	}
	found := key.Type(c.scale.Load())
	if found == key.Untyped {
		return c.inColumn(spec, fmt.Errorf("%.40q is neither a number nor an ISO 8601 date; say how values compare, "+
			"with :text or :date=FORMAT on the column before the =, or use --null", value))
	}
	specs := slices.Clone(c.side.bounds)
	for i := range specs {
		specs[i].Type = found
	}
	c.bounder = key.NewEncoder(specs, c.side.schema.Numbers, c.maxRow)
	return nil
}

func (c *coder) explainBound(spec key.Spec, value []byte, kind key.Kind, err error) error {
	if !spec.Typed() && !errors.Is(err, key.ErrTooLong) {
		const advice = "say how values compare, with :num, :date or :text on the column before the ="
		switch key.TypeOf(value, kind, c.side.schema.Numbers) {
		case key.TypeNum:
			err = fmt.Errorf("%.40q is a number, but the ranges are of dates; %s", value, advice)
		case key.TypeDate:
			err = fmt.Errorf("%.40q is a date, but the ranges are of numbers; %s", value, advice)
		default:
		}
	}
	return c.inColumn(spec, err)
}

func (c *coder) inColumn(spec key.Spec, err error) error {
	if errors.Is(err, key.ErrTooLong) {
		return tooLong("the row with its key", c.maxRow)
	}
	return badValue{fmt.Errorf("column %.60q: %w", spec.Column, err)}
}

// A rowFault is an error about the row in hand that does not say yet where that is.
type rowFault struct{ error }

func tooLong(what string, limit int) error {
	return rowFault{fmt.Errorf("%s takes more than %s, the limit under this memory cap; raise -S", what, mem.FormatSize(int64(limit)))}
}

// settleFault deals with an error that may be about row i: it diverts the row and returns nil, or says where it is.
func settleFault(b *source.Batch, i int, err error) error {
	if bad, ok := errors.AsType[badValue](err); ok {
		return b.Reject(i, bad.error)
	}
	if _, ok := errors.AsType[rowFault](err); ok {
		return locate(b.Where(i), err)
	}
	return err
}

// locate puts a place before an error if it is a rowFault.
func locate(where source.Where, err error) error {
	if fault, ok := errors.AsType[rowFault](err); ok {
		return fmt.Errorf("%s: %w", where, fault.error)
	}
	return err
}
