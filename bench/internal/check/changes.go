package check

import (
	"bytes"
	"errors"
	"fmt"
)

// Changes wants what xdiff --with-old makes of two snapshots, in the order of their ids. Taking the old and deleted rows from the
// first snapshot and adding the others must give the second, and no id may be there without need.
func Changes(inputs []string, output string) error {
	var before, after multiset
	var lastKind string
	var last []byte
	err := errors.Join(EachRow(inputs[:1], before.add), EachRow(inputs[len(inputs)-1:], after.add), EachRow([]string{output}, func(line []byte) error {
		kind := string(Field(line, 0))
		row := line[len(kind)+len(Field(line, 1))+len(",,"):]
		switch order := ByID(last, row); {
		case (kind == "update") != (lastKind == "old"), kind == "update" && (order != 0 || bytes.Equal(last, row)):
			return fmt.Errorf("%.80q does not go with the row before", line)
		case kind != "update" && order >= 0:
			return fmt.Errorf("%.80q is out of order", line)
		}
		lastKind, last = kind, append(last[:0], row...)
		if kind == "old" || kind == "delete" {
			return after.add(row)
		}
		return before.add(row)
	}))
	if err == nil && before != after {
		return errors.New("the changes do not lead from the first snapshot to the second")
	}
	return err
}
