package agg

import (
	"cmp"
	"fmt"

	"github.com/xsort/xsort/internal/compute"
)

// expressions returns what the job's states record of --where and --let. A job that has none, and reads only
// states, takes theirs.
func (q *query) expressions() string {
	if steps := q.in.Steps(); len(steps) > 0 {
		return steps.Encode()
	}
	if stored := q.firstStates(); stored != nil && !q.in.HasRows() {
		return stored.Expressions
	}
	return ""
}

// sameExpressions refuses states that other expressions have made.
func sameExpressions(own, stored string) error {
	if own == stored {
		return nil
	}
	ours, ourErr := compute.Decode(own)
	theirs, theirErr := compute.Decode(stored)
	switch err := cmp.Or(theirErr, ourErr); {
	case err != nil:
		return fmt.Errorf("its states record expressions that this release cannot read: %w", err)
	case ours.Equal(theirs):
		return nil
	case len(theirs) == 0:
		return fmt.Errorf("its states were made with no --where or --let, and the others with %s; make them again from the rows", ours)
	}
	return fmt.Errorf("its states were made with %s, and the other rows are read with %s; give the same, or make the states again",
		theirs, cmp.Or(ours.String(), "no --where or --let"))
}
