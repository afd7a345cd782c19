package diff

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
)

const (
	// nameSeparator joins the names of the columns that have changed.
	nameSeparator = ';'
	// longestTyped is the longest key by which a value is compared. Longer values go by their text.
	longestTyped = 32 << 10
	// mostExtraNames is how many bytes the names of changed fields that are no columns may take.
	mostExtraNames = 32 << 10
)

// A comparer finds the columns in which two rows differ. It serves one goroutine.
type comparer struct {
	*table
	cells   [2]*cellReader
	values  [2]*valueEncoder
	changed []byte
	differs bool
}

func newComparer(t *table, scratch mem.Buffer, maxRow int) *comparer {
	c := &comparer{table: t}
	for i, s := range t.sides {
		c.cells[i], c.values[i] = newCellReader(s, scratch, maxRow), &valueEncoder{side: s}
	}
	return c
}

// sameBytes reports whether two rows are equal for being written alike, which needs no parsing.
func (t *table) sameBytes(old, now []byte) bool {
	return t.sameLayout && (bytes.Equal(old, now) || bytes.Equal(t.sides[oldSide].schema.Dialect.Body(old), t.sides[newSide].schema.Dialect.Body(now)))
}

// compare reports whether the rows of a key differ. Then c.changed has the names of the columns.
func (c *comparer) compare(pair [2]record) (differs bool, err error) {
	defer c.cells[oldSide].release()
	defer c.cells[newSide].release()
	var extras [2][]extra
	for i, r := range pair {
		if err = c.cells[i].read(r.row()); err == nil {
			extras[i], err = c.cells[i].comparedExtras()
		}
		if err != nil {
			return false, blame(r, err)
		}
	}
	c.changed, c.differs = c.changed[:0], false
	if err := c.compareColumns(pair); err != nil {
		return false, err
	}
	if len(extras[oldSide])+len(extras[newSide]) > 0 {
		err = blame(pair[newSide], c.compareExtras(extras[oldSide], extras[newSide]))
	}
	return c.differs, err
}

func (c *comparer) compareColumns(pair [2]record) error {
	old, now := c.cells[oldSide], c.cells[newSide]
	numbersAlike := old.writesNumbersAs(now.side)
	for i := range c.columns {
		column, a, b := &c.columns[i], old.values[i], now.values[i]
		if !column.compared || column.isKey {
			continue
		}
		same := sameText(a, b, old.kinds[i], now.kinds[i])
		if (!same || !numbersAlike) && column.byValue() {
			var err error
			if same, err = c.sameValue(pair, i, same); err != nil {
				return err
			}
		}
		if !same {
			c.note(column.name)
		}
	}
	return nil
}

func sameText(a, b []byte, kindA, kindB key.Kind) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return bytes.Equal(a, b) || kindA == key.Nested && kindB == key.Nested && text.SameJSON(a, b)
}

// sameValue compares a column by its type.
func (c *comparer) sameValue(pair [2]record, column int, sameText bool) (bool, error) {
	var keys [2][]byte
	for i, r := range pair {
		var err error
		if keys[i], err = c.values[i].encode(column, c.cells[i].values[column]); errors.Is(err, key.ErrTooLong) {
			return sameText, nil
		} else if err != nil {
			return false, blame(r, err)
		}
	}
	return bytes.Equal(keys[oldSide], keys[newSide]), nil
}

// compareExtras walks two lists that are in order of name.
func (c *comparer) compareExtras(old, now []extra) error {
	limit := len(c.changed) + mostExtraNames
	for len(old)+len(now) > 0 {
		var name []byte
		switch {
		case len(now) == 0 || len(old) > 0 && bytes.Compare(old[0].name, now[0].name) < 0:
			name, old = old[0].name, old[1:]
		case len(old) == 0 || !bytes.Equal(old[0].name, now[0].name):
			name, now = now[0].name, now[1:]
		default:
			a, b := old[0], now[0]
			name, old, now = b.name, old[1:], now[1:]
			if sameText(a.value, b.value, a.kind, b.kind) {
				continue
			}
		}
		if len(c.changed)+len(name) > limit {
			return rowFault{errors.New("the names of the fields that have changed, and that the first rows lack, take more than " + mem.FormatSize(mostExtraNames))}
		}
		c.note(string(name))
	}
	return nil
}

func (c *comparer) note(name string) {
	if c.differs {
		c.changed = append(c.changed, nameSeparator)
	}
	c.changed, c.differs = append(c.changed, name...), true
}

// A valueEncoder reads the values of one side by their columns' types.
type valueEncoder struct {
	*side
	encoder *key.Encoder // made on first use
	key     []byte
}

// encode returns a key that equal values share. It lasts until the next call.
func (v *valueEncoder) encode(column int, value []byte) (_ []byte, err error) {
	if v.encoder == nil {
		specs := make([]key.Spec, len(v.columns))
		for i, c := range v.columns {
			specs[i] = c.spec
		}
		v.encoder = key.NewEncoder(specs, v.schema.Numbers, longestTyped)
	}
	if len(value) > longestTyped {
		return nil, key.ErrTooLong
	}
	if v.key, err = v.encoder.AppendValue(v.key[:0], column, value, key.Text); err != nil {
		err = fmt.Errorf("%w, as %s declares it; use %s to name a missing value", err, v.peer().name, v.flag("null"))
		return nil, badValue{columnError(v.columns[column].name, err)}
	}
	return v.key, nil
}

func (t *table) hasValueTypes() bool {
	return slices.ContainsFunc(t.columns, func(c column) bool { return c.byValue() })
}
