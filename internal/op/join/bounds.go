package join

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/turn"
)

// A rangeType is the type of points and bounds that no option gave one: that of the first bound in the lookup,
// a number or a date. It holds a key.Type, which is Untyped until then. Both sides share it.
type rangeType struct{ atomic.Uint32 }

// isTyped reports whether the type of the side's points or bounds is known, if it has any.
func (s *side) isTyped() bool {
	return len(s.bounds) == 0 || s.bounds[0].Typed() || key.Type(s.rangeType.Load()) != key.Untyped
}

// A boundEncoder makes the keys of one side's points or bounds, on one goroutine.
//
// The input makes the keys of --on. It cannot make these, because their type may show at any row of the other input,
// and because a closed end needs the key that follows its value.
type boundEncoder struct {
	side    *side
	maxRow  int
	encoder *key.Encoder // nil until the type is known
	batch   *source.Batch
	turn    turn.Waiter
}

func newBoundEncoder(s *side, maxRow int) *boundEncoder {
	e := &boundEncoder{side: s, maxRow: maxRow}
	if len(s.bounds) > 0 && s.bounds[0].Typed() {
		e.encoder = key.NewEncoder(s.bounds, s.schema.Numbers, maxRow)
	}
	return e
}

// begin starts on a batch. A long row is a batch by itself, and waits for the turn since its keys may be long too.
func (e *boundEncoder) begin(b *source.Batch, t turn.Waiter) error {
	e.batch, e.turn = b, t
	if len(e.side.bounds) > 0 && len(b.Rows[0]) > text.BatchBytes {
		return t.Wait()
	}
	return nil
}

// end frees the keys of the batch.
func (e *boundEncoder) end() {
	if e.encoder != nil {
		e.encoder.Reset()
	}
}

// values returns the columns of the points or bounds, and their kinds if those count.
func (e *boundEncoder) values() (values [][][]byte, kinds [][]key.Kind) {
	first := len(e.side.keys)
	if e.side.isJSON() && e.side.bounds[0].Type != key.TypeText {
		kinds = e.batch.Kinds[first:]
	}
	return e.batch.Values[first:], kinds
}

// encodePoints sets points[from:n], to nil for a null. If n is less than the batch's length, the error is about row n.
func (e *boundEncoder) encodePoints(points [][]byte, from int) (n int, err error) {
	values, kinds := e.values()
	to := e.batch.Len()
	for n = from; n < to; n++ {
		if e.encoder != nil {
			n, _ = e.encoder.Encode(values, kinds, n, to, points) // appendBound words the error
		}
		if n == to {
			break
		}
		// This is the first value, an empty string or a bad one.
		if points[n], err = e.appendBound(nil, 0, n, false); err != nil {
			break
		}
	}
	for i := from; i < n; i++ {
		if len(values[0][i]) == 0 || len(points[i]) == 0 || key.IsNull(points[i]) {
			points[i] = nil
		}
	}
	return n, err
}

// appendRange appends the start and the limit of row i, and returns where the limit begins. An open end adds nothing.
func (e *boundEncoder) appendRange(dst []byte, i int, halfOpen bool) (_ []byte, split int, err error) {
	dst, err = e.appendBound(dst, 0, i, false)
	split = len(dst)
	if err == nil && len(e.side.bounds) > 1 {
		dst, err = e.appendBound(dst, 1, i, !halfOpen)
	}
	return dst, split, err
}

// backwards returns the error for a row whose range ends before it starts.
func (e *boundEncoder) backwards(i int) error {
	values, _ := e.values()
	bounds := e.side.bounds
	return badValue{fmt.Errorf("the range ends before it starts: column %.60q is %.40q, and %.60q is %.40q; correct it, or use --lookup-reject",
		bounds[0].Column, values[0][i], bounds[1].Column, values[1][i])}
}

// appendBound appends the key of a point or a bound, and nothing for an empty one.
func (e *boundEncoder) appendBound(dst []byte, part, i int, closedEnd bool) (_ []byte, err error) {
	values, kinds := e.values()
	spec, value, kind := &e.side.bounds[part], values[part][i], key.Text
	if len(value) == 0 || spec.Trim && len(bytes.TrimSpace(value)) == 0 {
		return dst, nil
	}
	if kinds != nil {
		kind = kinds[part][i]
	}
	if e.encoder == nil {
		if err := e.settleType(spec, value, kind); err != nil {
			return dst, err
		}
	}
	if closedEnd {
		dst, err = e.encoder.AppendLimit(dst, part, value, kind)
	} else {
		dst, err = e.encoder.AppendValue(dst, part, value, kind)
	}
	if err != nil {
		return dst, e.explain(spec, value, kind, err)
	}
	return dst, nil
}

// settleType makes the encoder. If no earlier value has shown the type, this one does.
func (e *boundEncoder) settleType(spec *key.Spec, value []byte, kind key.Kind) error {
	shared, numbers := e.side.rangeType, e.side.schema.Numbers
	if key.Type(shared.Load()) == key.Untyped {
		if err := e.turn.Wait(); err != nil {
			return err
		}
		if found := key.TypeOf(value, kind, numbers); found != key.TypeText {
			shared.CompareAndSwap(uint32(key.Untyped), uint32(found))
		}
	}
	found := key.Type(shared.Load())
	if found == key.Untyped {
		return badValue{fmt.Errorf("column %.60q: %.40q is neither a number nor an ISO 8601 date; say how values compare, "+
			"with :text or :date=FORMAT on the column before the =, or use --null", spec.Column, value)}
	}
	specs := slices.Clone(e.side.bounds)
	for i := range specs {
		specs[i].Type = found
	}
	e.encoder = key.NewEncoder(specs, numbers, e.maxRow)
	return nil
}

// explain words the error for a value that has no key.
func (e *boundEncoder) explain(spec *key.Spec, value []byte, kind key.Kind, err error) error {
	if errors.Is(err, key.ErrTooLong) {
		return tooLong("the row with its key", e.maxRow)
	}
	const advice = "say how values compare, with :num, :date or :text on the column before the ="
	switch found := key.TypeOf(value, kind, e.side.schema.Numbers); {
	case spec.Typed():
	case found == key.TypeNum:
		err = fmt.Errorf("%.40q is a number, but the ranges are of dates; %s", value, advice)
	case found == key.TypeDate:
		err = fmt.Errorf("%.40q is a date, but the ranges are of numbers; %s", value, advice)
	}
	return badValue{fmt.Errorf("column %.60q: %w", spec.Column, err)}
}
