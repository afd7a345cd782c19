package check

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"
)

// Model judges an output by its inputs. The models of tables read CSV whose first column is an id that
// grows from row to row, and whose columns in use come before any quoted one.
type Model func(inputs []string, output string) error

// Field is column n, from 0, of a row.
func Field(row []byte, n int) []byte {
	for ; n > 0; n-- {
		row = row[bytes.IndexByte(row, ',')+1:]
	}
	if end := bytes.IndexByte(row, ','); end >= 0 {
		return row[:end]
	}
	return row
}

// Integer reads the digits of a field, ignoring a decimal point.
func Integer(field []byte) (n int64) {
	for _, c := range field {
		if c != '.' {
			n = n*10 + int64(c-'0')
		}
	}
	return n
}

// EachRow visits the lines of the files, but for the header of each CSV file.
func EachRow(paths []string, visit func(row []byte) error) error {
	for _, path := range paths {
		header := strings.Contains(filepath.Base(path), ".csv")
		err := EachLine(path, func(line []byte) error {
			if header {
				header = false
				return nil
			}
			return visit(line)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Order compares two rows.
type Order func(a, b []byte) int

// ByColumn is the stable order of a column's bytes.
func ByColumn(n int) Order {
	return func(a, b []byte) int { return cmp.Or(bytes.Compare(Field(a, n), Field(b, n)), ByID(a, b)) }
}

// ByID is the order of the input.
func ByID(a, b []byte) int { return cmp.Compare(Integer(Field(a, 0)), Integer(Field(b, 0))) }

// multiset stands for some rows in any order.
type multiset struct{ rows, hash uint64 }

func (m *multiset) add(row []byte) error {
	m.rows, m.hash = m.rows+1, m.hash+xxh3.Hash(row)
	return nil
}

// inOrder visits the rows of the output, which must not fall under order.
func inOrder(output string, order Order, visit func(row []byte) error) error {
	var last []byte
	started := false
	return EachRow([]string{output}, func(row []byte) error {
		if started && order(last, row) > 0 {
			return fmt.Errorf("%.80q comes after %.80q", row, last)
		}
		last, started = append(last[:0], row...), true
		return visit(row)
	})
}

// Sorted wants the rows of the input, in order. With a limit above 0 it wants only that many of the first,
// and the order must have no ties.
func Sorted(order Order, limit uint64) Model {
	return func(inputs []string, output string) error {
		var got, want multiset
		var last []byte
		err := inOrder(output, order, func(row []byte) error {
			last = append(last[:0], row...)
			return got.add(row)
		})
		if err != nil {
			return err
		}
		if limit > 0 && got.rows != limit {
			return fmt.Errorf("%d rows, not %d", got.rows, limit)
		}
		err = EachRow(inputs, func(row []byte) error {
			if limit > 0 && order(row, last) > 0 {
				return nil
			}
			return want.add(row)
		})
		if err == nil && got != want {
			return fmt.Errorf("the %d rows are not the input's %d", got.rows, want.rows)
		}
		return err
	}
}

// byKey is the order of groups, in which no key comes twice.
func byKey(a, b []byte) int { return cmp.Or(bytes.Compare(Field(a, 0), Field(b, 0)), 1) }

// Totals wants the rows key,count,sum in key order. It needs no memory for the groups: each side
// weighs its counts and sums by a hash of their key, and the totals must agree.
func Totals(key, value int) Model {
	return func(inputs []string, output string) error {
		var counts, sums uint64
		add := func(key []byte, count, sum int64) error {
			weight := xxh3.Hash(key) | 1
			counts, sums = counts+weight*uint64(count), sums+weight*uint64(sum)
			return nil
		}
		err := errors.Join(
			EachRow(inputs, func(row []byte) error { return add(Field(row, key), 1, Integer(Field(row, value))) }),
			inOrder(output, byKey, func(row []byte) error { return add(Field(row, 0), -Integer(Field(row, 1)), -Integer(Field(row, 2))) }),
		)
		if err == nil && (counts != 0 || sums != 0) {
			return errors.New("the counts or sums are not those of the input")
		}
		return err
	}
}

// Maxima wants, in a column of each key's row, the greatest value. Keys are a letter and a number, and values are below 256.
func Maxima(key, value, column int) Model {
	return func(inputs []string, output string) error {
		var greatest []byte // by the key's number
		of := func(key []byte) *byte {
			n := int(Integer(key[min(1, len(key)):]))
			greatest = append(greatest, make([]byte, max(0, n+1-len(greatest)))...)
			return &greatest[n]
		}
		err := EachRow(inputs, func(row []byte) error {
			most := of(Field(row, key))
			*most = max(*most, byte(Integer(Field(row, value))))
			return nil
		})
		return errors.Join(err, EachRow([]string{output}, func(row []byte) error {
			if want := *of(Field(row, 0)); Integer(Field(row, column)) != int64(want) {
				return fmt.Errorf("%.80q, where the greatest is %d", row, want)
			}
			return nil
		}))
	}
}

// All wants what each of the models wants, and stops at the first that objects.
func All(models ...Model) Model {
	return func(inputs []string, output string) error {
		for _, model := range models {
			if err := model(inputs, output); err != nil {
				return err
			}
		}
		return nil
	}
}

// Groups wants, for input of id,k,v, the rows k,count,median of id,distinct v,greatest v in key order.
func Groups(inputs []string, output string) error {
	type group struct {
		ids      []int64
		values   []uint64
		greatest string
	}
	groups := map[xxh3.Uint128]*group{}
	err := EachRow(inputs, func(row []byte) error {
		key, value := xxh3.Hash128(Field(row, 1)), Field(row, 2)
		g := groups[key]
		if g == nil {
			g = new(group)
			groups[key] = g
		}
		g.ids, g.values = append(g.ids, Integer(Field(row, 0))), append(g.values, xxh3.Hash(value))
		if string(value) > g.greatest {
			g.greatest = string(value)
		}
		return nil
	})
	err = errors.Join(err, inOrder(output, byKey, func(row []byte) error {
		key := xxh3.Hash128(Field(row, 0))
		g := groups[key]
		if g == nil {
			return fmt.Errorf("the input has no key %.80q", Field(row, 0))
		}
		delete(groups, key)
		n := len(g.ids)
		slices.Sort(g.values)
		median := strconv.FormatFloat(float64(g.ids[(n-1)/2]+g.ids[n/2])/2, 'f', -1, 64)
		want := fmt.Sprintf("%s,%d,%s,%d,%s", Field(row, 0), n, median, len(slices.Compact(g.values)), g.greatest)
		if string(row) != want {
			return fmt.Errorf("%.80q, not %.80q", row, want)
		}
		return nil
	}))
	if err == nil && len(groups) > 0 {
		return fmt.Errorf("%d groups are missing", len(groups))
	}
	return err
}

// Joined wants each row of the first input, in turn, and after it the field that its match gives.
// The function newMatch reads the second input.
func Joined(newMatch func(lookup string) (func(row []byte) string, error)) Model {
	return func(inputs []string, output string) error {
		match, err := newMatch(inputs[len(inputs)-1])
		if err != nil {
			return err
		}
		return read(output, func(r io.Reader) error {
			ours := scanLines(r)
			ours.Scan() // the header
			var want []byte
			err := EachRow(inputs[:1], func(row []byte) error {
				want = append(append(append(want[:0], row...), ','), match(row)...)
				if !ours.Scan() || !bytes.Equal(ours.Bytes(), want) {
					return fmt.Errorf("joined as %.80q, not %.80q", ours.Bytes(), want)
				}
				return nil
			})
			if err == nil && ours.Scan() {
				return fmt.Errorf("a row too many: %.80q", ours.Bytes())
			}
			return errors.Join(err, ours.Err())
		})
	}
}
