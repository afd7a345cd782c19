package join

import (
	"cmp"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/spool"
)

// writeRest follows the last row of ROWS, or its error. It writes the rows that were spooled, if any, and then
// the leftovers, if kept is not nil. writers is nil if the outputs have not been started.
func (op *operator) writeRest(spooled *rowSpool, kept *leftovers, writers []*writer, rowsErr error) (err error) {
	g := spooled.grace
	if rowsErr != nil {
		// An earlier row may still fail when it is written, and that error goes first.
		if !g.Started() || !op.outputs.mayFail() || op.isFatal(rowsErr) {
			return rowsErr
		}
		kept = nil
		for _, w := range writers {
			w.discard()
		}
	}
	if g.Started() {
		if err := op.matchSpooled(spooled, kept); err != nil {
			return err
		}
	} else if kept == nil {
		return nil
	}

	if err := op.job.Enter(writePhase, 0); err != nil {
		return err
	}
	grant := op.job.Grant(writePhase, matchStage)
	if writers == nil {
		if writers, err = op.outputs.newWriters(grant); err != nil {
			return err
		}
	}
	if g.Started() {
		err = spooled.replay(writers, op.job.Env.Meter)
	}
	if err != nil || kept == nil {
		return cmp.Or(err, rowsErr)
	}
	g.Close()
	return writers[0].end(kept.each(grant.Scope, writers[0].writeLeftover))
}

func (op *operator) matchSpooled(spooled *rowSpool, kept *leftovers) error {
	g := spooled.grace
	if err := g.EndRows(); err != nil {
		return err
	}
	if err := op.job.Enter(matchPhase, g.LookupSize()); err != nil {
		return err
	}
	if kept == nil {
		return g.Match(nil)
	}
	return g.Match(&kept.writer)
}

// leftovers are, under --full, the lookup rows that no row took and that no index holds any more, in lookup order.
type leftovers struct {
	spool  spool.Spool
	writer spool.Writer
	codec  *spool.Codec
	block  []byte
}

// newLeftovers returns nil unless the join is full.
func (op *operator) newLeftovers() *leftovers {
	if !op.Full {
		return nil
	}
	l := &leftovers{codec: spool.NewCodec(op.job.Env), block: make([]byte, spool.MaxBlock)}
	l.writer = l.spool.NewWriter(l.codec, l.block)
	op.job.OnClose(l.spool.Close)
	return l
}

// hold keeps as many in memory as the grant allows.
func (l *leftovers) hold(grant mem.Grant) error {
	buf, err := grant.Scope.Alloc("unmatched lookup rows", int(grant.Surplus)+spool.MaxBlock)
	l.spool.Hold(buf)
	return err
}

func (l *leftovers) each(scope *mem.Scope, use func(rec []byte) error) error {
	if err := l.writer.Flush(); err != nil {
		return err
	}
	long, err := scope.Alloc("long rows", l.spool.Longest())
	if err != nil {
		return err
	}
	r := l.spool.Drain(l.codec, l.block)
	return r.Each(long, use)
}
