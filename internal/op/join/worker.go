package join

import (
	"cmp"

	"github.com/xsort/xsort/internal/source"
)

// A worker joins chunks of ROWS.
type worker struct {
	j      *joiner
	number int
	coder  *coder
	writer *writer
	prober prober
	chunk  *source.Chunk
}

func (w *worker) join(c *source.Chunk) error {
	w.chunk = c
	if w.j.merger != nil {
		if err := c.Wait(); err != nil {
			return err
		}
	}
	// A writer that has nothing to write is left alone: the error of an earlier chunk would stick to it.
	writes := w.j.spiller == nil
	if writes {
		w.writer.begin(c)
	}
	err := w.joinBatches(c)
	w.coder.release()
	if s := w.j.spiller; s != nil {
		err = cmp.Or(s.endChunk(w), err)
	}
	if writes {
		err = w.writer.end(err)
	}
	return err
}

func (w *worker) joinBatches(c *source.Chunk) error {
	return c.Each(func(b *source.Batch) error {
		err := cmp.Or(w.writer.out.Err(), w.coder.begin(b, c))
		for from := 0; from < b.Len() && err == nil; {
			to, fault := w.coder.encodeRows(from)
			if w.j.merger != nil {
				err = w.j.merger.join(w, from, to)
			} else {
				err = w.match(from, to)
			}
			if err == nil && fault != nil {
				err = settleFault(b, to, fault)
			}
			from = to + 1
		}
		return err
	})
}

// match joins rows from to to-1 of the batch with the index, or hands them to the spiller.
func (w *worker) match(from, to int) error {
	c, p := w.coder, &w.prober
	if p.x = w.j.index; p.x == nil {
		return w.j.spiller.addRows(w, from, to)
	}
	for ; from < to; from += probeWidth {
		end := min(from+probeWidth, to)
		p.find(c.keys[from:end], c.points[from:end])
		for i, row := range c.batch.Rows[from:end] {
			if err := w.write(i, row); err != nil {
				return settleFault(c.batch, from+i, err)
			}
		}
	}
	return nil
}

// write writes row i of the prober's last find.
func (w *worker) write(i int, row []byte) error {
	matches := w.prober.count(i)
	wanted, err := w.writer.row(row, matches)
	switch {
	case !wanted:
		return err
	case matches == several && w.j.pick == pickAll:
		return w.prober.each(i, w.chunk, func(text []byte) error { return w.writer.match(row, text) })
	}
	return w.writer.match(row, w.prober.take(i))
}
