package compute

import (
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/row"
)

// bufferSize holds a batch of rewritten rows, with room for what the last one might have needed.
const bufferSize = 2 * row.BatchBytes

// A rewriter puts computed values into their rows.
type rewriter struct {
	editor  *text.Editor
	buffer  []byte
	rows    [][]byte
	long    []byte // holds a long row
	convert func([]byte) ([]byte, error)

	// Of the row at hand.
	values [][]byte
	kinds  []key.Kind
}

// rewrite cuts a run to the rows that fit a batch once they are rewritten, and rewrites them.
func (r *rewriter) rewrite(run *Run) error {
	if r.buffer == nil {
		r.buffer, r.rows = make([]byte, 0, bufferSize), make([][]byte, row.BatchRows)
	}
	buffer, n := r.buffer, 0
	for ; n < len(run.Kept); n++ {
		line, err := r.load(run, n)
		start := len(buffer)
		if err != nil || r.editor.Bound(line, r.values) > bufferSize-start {
			break
		}
		if buffer, err = r.editor.Append(buffer, line, r.values, r.kinds); err != nil || len(buffer) > row.BatchBytes {
			break
		}
		r.rows[n] = buffer[start:]
	}
	if n == 0 {
		return r.rewriteAlone(run)
	}
	run.Kept, run.Rows = run.Kept[:n], r.rows[:n]
	return nil
}

// load gets the values of a run's i-th row, and returns the row.
func (r *rewriter) load(run *Run, i int) ([]byte, error) {
	s := run.stage
	for output := range r.values {
		r.values[output], r.kinds[output] = s.texts[output][run.first+i], s.kinds[output][run.first+i]
	}
	if r.convert != nil {
		return r.convert(s.rows[run.Kept[i]])
	}
	return s.rows[run.Kept[i]], nil
}

// rewriteAlone cuts a run to its first row, which may be long or bad.
func (r *rewriter) rewriteAlone(run *Run) (err error) {
	run.Kept, run.Rows = run.Kept[:1], r.rows[:1]
	line, bad := r.load(run, 0)
	size, buffer := r.editor.TightBound(line, r.values), r.buffer
	if bad == nil && size > run.stage.long.Limit {
		bad = ErrTooLong
	}
	if bad != nil {
		run.Bad = bad
		return nil
	}
	if size > bufferSize {
		if r.long, err = run.stage.long.alloc(size); err != nil {
			return err
		}
		buffer = r.long
	}
	r.rows[0], run.Bad = r.editor.Append(buffer[:0], line, r.values, r.kinds)
	run.Long = len(r.rows[0]) > row.BatchBytes
	return nil
}
