package check

import (
	"bytes"
	"errors"
	"fmt"
)

// Windows wants the rows of the input in the stable order of a column, each followed by its row_number and the
// cumsum of its id in its group, and by the count of that group.
func Windows(key int) Model {
	const results = 3
	return func(inputs []string, output string) error {
		var got, want multiset
		var group []byte
		var number, sum, count int64
		err := inOrder(output, ByColumn(key), func(line []byte) error {
			row := line
			for range results {
				row = row[:max(bytes.LastIndexByte(row, ','), 0)]
			}
			if number == count {
				if number > 0 && bytes.Equal(Field(row, key), group) {
					return fmt.Errorf("%.80q is past the count of its group", line)
				}
				group = append(group[:0], Field(row, key)...)
				number, sum, count = 0, 0, Integer(Field(line[len(row):], results))
			}
			number++
			sum += Integer(Field(row, 0))
			if tail := fmt.Sprintf(",%d,%d,%d", number, sum, count); string(line[len(row):]) != tail || !bytes.Equal(Field(row, key), group) {
				return fmt.Errorf("%.80q is not of the group %.80q, or does not end in %q", line, group, tail)
			}
			return got.add(row)
		})
		if err = errors.Join(err, EachRow(inputs, want.add)); err == nil && (got != want || number != count) {
			return fmt.Errorf("the %d rows are not the input's %d, or the last group has not its count", got.rows, want.rows)
		}
		return err
	}
}
