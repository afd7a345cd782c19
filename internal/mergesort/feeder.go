package mergesort

import (
	"cmp"

	"github.com/xsort/xsort/internal/mem"
)

// Add adds a row, and keeps neither slice. Call it from one goroutine, and do not mix it with
// builders: it uses them itself, to sort and spill in the background.
func (s *Sorter) Add(key, payload []byte) error {
	if s.feeder == nil {
		first, err := s.list.nextStretch()
		if err := cmp.Or(s.life.refusal(), err); err != nil {
			return err
		}
		s.feeder = newFeeder(s, first)
	}
	f := s.feeder
	if len(f.current.entries) > 0 && !f.current.holds(1, len(key)+len(payload)) {
		if err := f.rotate(); err != nil {
			return err
		}
	}
	return f.current.Add(key, payload)
}

// A feeder fills one builder while the others are flushed. It takes them in rotation, so that none
// runs far ahead of one that is slow.
type feeder struct {
	sorter          *Sorter
	current         *Builder
	first, sequence int64 // its first stretch, and how many came since
	builders        []*Builder
	flushed         []chan error // each builder's last flush, unless it is current
}

func newFeeder(s *Sorter, first int64) *feeder {
	f := &feeder{sorter: s, first: first}
	for i := range mem.Apart(s.plan.Workers) {
		f.builders = append(f.builders, s.NewBuilder())
		f.flushed = append(f.flushed, make(chan error, 1))
		if i > 0 {
			f.flushed[i] <- nil
		}
	}
	f.current = f.builders[0]
	f.current.Begin(f.first)
	return f
}

func (f *feeder) index() int { return int(f.sequence % int64(len(f.builders))) }

func (f *feeder) flush(b *Builder) (err error) {
	defer f.sorter.life.remember(&err)
	return guard(b.Flush)
}

func (f *feeder) rotate() error {
	full, flushed := f.current, f.flushed[f.index()]
	f.sorter.background.Go(func() { flushed <- f.flush(full) })
	f.sequence++
	err := <-f.flushed[f.index()]
	f.current = f.builders[f.index()]
	f.current.Begin(f.first + f.sequence)
	return err
}

// finish closes all builders. A nil feeder has none.
func (f *feeder) finish() error {
	if f == nil {
		return nil
	}
	err := f.flush(f.current)
	for i, b := range f.builders {
		if b != f.current {
			err = cmp.Or(<-f.flushed[i], err)
		}
		b.release()
	}
	f.sorter.feeder = nil
	return err
}
