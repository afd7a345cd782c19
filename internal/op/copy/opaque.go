package copy

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/rawcheck"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/sink"
	"github.com/xsort/xsort/internal/source"
)

const showStage = "show"

// opaqueRows are those of raw files that hold no text: aggregate states, msgpack values or byte pairs.
// To a raw file they are copied as they are. To anything else they are shown as a table.
type opaqueRows struct {
	header rawfile.Header
	out    *sink.Output

	// For rows that are shown.
	view   *view
	shows  []showFunc // one for each worker
	maxRow int
	// startOutput is set if the output's columns are the fields of the first values, and started once they are known.
	startOutput func() error
	started     atomic.Bool

	// For rows that are copied, in turn.
	lastKey []byte
	hasLast bool
}

var errMixed = errors.New("it holds another kind of rows than the input before it; give each kind its own command")

func (c *Operator) openOpaque(headers []*rawfile.Header) (err error) {
	o, options := &opaqueRows{header: *headers[0]}, &c.options
	if len(options.Input.Steps) > 0 {
		return fmt.Errorf("%s: it holds no rows of text for --%s; pipe what rawcat shows of it into a second rawcat", c.in.Name(0), options.Input.Steps[0].Flag)
	}
	for i, header := range headers {
		if !o.fits(header) {
			return fmt.Errorf("%s: %w", c.in.Name(i), errMixed)
		}
	}
	if err := c.in.Select(source.Request{}); err != nil {
		return err
	}
	if options.Output.Raw() && options.Output.Columns.All() {
		// The order of states says what their groups are, so it is checked, and never dropped.
		if o.header.Payload != rawfile.PayloadStates && !c.keepsOrder() {
			o.header.Order, o.header.Unique = nil, false
		}
		c.out, err = c.job.OpenOutput(pipeline.Write, func(env *job.Env) (*sink.Output, error) { return sink.OpenRaw(env, options.Output, o.header) })
	} else {
		err = c.openView(o)
	}
	c.opaque, o.out = o, c.out
	return err
}

func (c *Operator) openView(o *opaqueRows) (err error) {
	options := &c.options
	if o.view, err = c.newView(o.header); err != nil {
		return fmt.Errorf("%s: %w", c.in.Name(0), err)
	}
	if o.view.schema.Dialect.Format == text.JSONLines && options.Output.NeedsColumns() && len(options.Output.Columns.Keep) == 0 {
		o.startOutput = func() error { return c.out.Start(c.job.Grant(copyPhase, pipeline.Write)) }
	}
	options.Output.BuildsRows = o.view.growth
	return c.openOutput(o.view.schema)
}

// fits reports whether rows with that header, which is nil for text, are of this kind. A nil o stands for text.
func (o *opaqueRows) fits(h *rawfile.Header) bool {
	if o == nil || h == nil {
		return o == nil && h == nil
	}
	first := &o.header
	return h.Payload == first.Payload && h.RowIsKey == first.RowIsKey && (h.Payload != rawfile.PayloadStates ||
		h.StateVersion == first.StateVersion && slices.Equal(h.Operations, first.Operations) && slices.Equal(h.Order, first.Order) &&
			h.Expressions == first.Expressions)
}

// needs declares showing and writing.
func (o *opaqueRows) needs() []mem.Need {
	show, write := mem.Need{LongRows: 1}, o.out.Need() // a copy keeps its last key
	if o.view != nil {
		show = o.view.need
	}
	show.Stage = showStage
	if o.startOutput != nil {
		write = write.Plus(text.UnknownColumnsNeed())
		write.Idle = true
	}
	return []mem.Need{show, write}
}

func (o *opaqueRows) start(grant mem.Grant) {
	o.maxRow = grant.MaxRow
	for i := 0; i < grant.Workers && o.view != nil; i++ {
		o.shows = append(o.shows, o.view.newShow(grant.MaxRow))
	}
}

// learnColumns starts an output that waits for its columns. The batch is the chunk's first; both are nil once
// there are no more rows. A nil o has nothing to learn.
func (o *opaqueRows) learnColumns(chunk *source.Chunk, batch *source.Batch) error {
	if o == nil || o.startOutput == nil || o.started.Load() {
		return nil
	}
	schema := o.view.schema
	if chunk != nil {
		if err := chunk.Wait(); err != nil || o.started.Load() {
			return err
		}
		schema.Columns = fieldsOf(o.shows[0], batch.Rows)
	}
	if err := o.out.SetSchema(schema); err != nil {
		return err
	}
	if err := o.startOutput(); err != nil {
		return err
	}
	o.started.Store(true)
	return nil
}

func (o *opaqueRows) add(worker int, w *sink.Writer, chunk *source.Chunk, batch *source.Batch, n int) error {
	keys, payloads := batch.Keys[0][:n], batch.Rows[:n]
	if o.view == nil {
		if err := o.checkOrder(chunk, batch, keys); err != nil {
			return err
		}
		w.AddAll(keys, payloads)
		return nil
	}
	if o.view.inTurn {
		if err := chunk.Wait(); err != nil {
			return err
		}
	}
	for i, payload := range payloads {
		const mostGrowth, punctuation = 6, 1024 // \u0000 in JSON; what a row has besides its values
		room := min(mostGrowth*(len(keys[i])+len(payload))+punctuation, o.view.growth*o.maxRow+punctuation)
		row, err := o.shows[worker](w.Space(room), keys[i], payload)
		if err != nil {
			return batch.Errorf(i, "%w", err)
		}
		w.Commit(nil, row)
	}
	return nil
}

// checkOrder is apart from source's check, whose error is about input that the user has called sorted, and is exit 1.
// Here each input may be in order, and only their rows end to end are not.
func (o *opaqueRows) checkOrder(chunk *source.Chunk, batch *source.Batch, keys [][]byte) error {
	if len(o.header.Order) == 0 {
		return nil
	}
	if err := chunk.Wait(); err != nil {
		return err
	}
	previous := o.lastKey
	for i, key := range keys {
		if o.hasLast && !rawcheck.Follows(&o.header, previous, key) {
			return batch.Errorf(i, "the keys are out of order here, so one raw file cannot hold them; combine states with xagg --partial")
		}
		previous, o.hasLast = key, true
	}
	o.lastKey = append(o.lastKey[:0], previous...)
	return nil
}
