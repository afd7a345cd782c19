package inspect

import (
	"errors"
	"fmt"
	"slices"

	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/op/agg/state"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/sink"
	"github.com/xsort/xsort/internal/source"
)

// opaque is the part of a copier for raw files that hold no text: aggregate states, msgpack values or byte pairs.
// To a raw file they are copied as they are. To anything else they are shown as a table.
type opaque struct {
	*copier
	header   rawfile.Header
	verbatim bool
	shows    []show // one for each worker
	room     int    // the most that a shown row may take

	describer *state.Describer
	release   func() // its memory

	lastKey []byte // of a verbatim copy, in turn
	hasLast bool
}

// A show appends a pair as a row of text.
type show func(dst, key, payload []byte) ([]byte, error)

var errMixed = errors.New("it holds another kind of rows than the input before it; give each kind its own command")

// newOpaque returns nil if the first input holds text rows.
func newOpaque(c *copier) (*opaque, error) {
	headers := c.in.Opaque()
	if len(headers) == 0 || headers[0] == nil {
		return nil, nil
	}
	o := &opaque{copier: c, header: *headers[0], room: 2 * c.env.MaxRow()}
	for i, header := range headers {
		if !o.fits(header) {
			return nil, fmt.Errorf("%s: %w", c.in.Name(i), errMixed)
		}
	}
	o.verbatim = c.options.Output.Raw() && len(c.options.Select) == 0
	return o, nil
}

func (o *opaque) fits(h *rawfile.Header) bool {
	first := &o.header
	return h != nil && h.Payload == first.Payload && h.RowIsKey == first.RowIsKey && (h.Payload != rawfile.PayloadStates ||
		h.StateVersion == first.StateVersion && slices.Equal(h.Operations, first.Operations) && slices.Equal(h.Order, first.Order))
}

// createOutput starts the output of rows that are not text, given their first batch if there is one.
func (c *copier) createOutput(first *source.Batch) error {
	o := c.opaque
	if o.verbatim {
		// The order of states says what their groups are, so it is checked, and never dropped.
		files := c.options.Files
		if o.header.Payload != rawfile.PayloadStates && (len(files) != 1 || !isOneSegment(c.env, files[0])) {
			o.header.Order, o.header.Unique = nil, false
		}
		return c.start(sink.CreateRaw(c.env, c.options.Output, o.header))
	}
	var schema text.Schema
	for range c.workers {
		var show show
		var err error
		if schema, show, err = o.newShow(first); err != nil {
			return fmt.Errorf("%s: %w", c.in.Name(0), err)
		}
		o.shows = append(o.shows, show)
	}
	if err := c.choose(schema, schema.Resolver().Find); err != nil {
		return err
	}
	return c.start(sink.Create(c.env, c.options.Output, schema))
}

func (o *opaque) newShow(first *source.Batch) (text.Schema, show, error) {
	switch o.header.Payload {
	case rawfile.PayloadStates:
		return o.showStates()
	case rawfile.PayloadMsgpack:
		return o.showMsgpack(first)
	}
	schema, _, err := tableOf(text.TSV(), []text.Column{{Name: "key"}, {Name: "payload"}})
	return schema, func(dst, key, payload []byte) ([]byte, error) {
		return append(escape.Append(append(escape.Append(dst, key), '\t'), payload), '\n'), nil
	}, err
}

// showStates gives all workers one describer, whose memory is too much to have twice. They use it in turn.
func (o *opaque) showStates() (text.Schema, show, error) {
	if o.describer == nil {
		release, err := o.env.Memory.Charge("states", int64(3*o.env.MaxRow()))
		if err != nil {
			return text.Schema{}, nil, err
		}
		if o.describer, err = state.NewDescriber(o.header, o.env.MaxRow()); err != nil {
			release()
			return text.Schema{}, nil, err
		}
		o.release = release
	}
	var columns []text.Column
	for _, name := range o.describer.Columns() {
		columns = append(columns, text.Column{Name: name})
	}
	schema, writer, err := tableOf(text.CSV(), columns)
	return schema, func(dst, key, payload []byte) ([]byte, error) {
		cells, err := o.describer.Describe(key, payload)
		if err != nil {
			return dst, err
		}
		return writer.AppendRow(dst, cells, nil)
	}, err
}

func (o *opaque) close() {
	if o.describer != nil {
		o.describer.Close()
		o.release()
	}
}

// showMsgpack shows values as JSON Lines, whose columns are the fields of the first values.
func (o *opaque) showMsgpack(first *source.Batch) (text.Schema, show, error) {
	maker, schema := newJSONMaker(o.room), text.Schema{Dialect: text.JSONL()}
	if first != nil && o.options.Output.NeedsColumns() {
		const sampleRows = 100
		seen := map[string]bool{}
		for _, payload := range first.Rows[:min(first.Len(), sampleRows)] {
			row, err := maker.appendRow(nil, payload)
			if err != nil {
				break // it is reported in its place
			}
			for _, name := range text.JSONNames(row) {
				if !seen[name] {
					seen[name], schema.Columns = true, append(schema.Columns, text.Column{Name: name})
				}
			}
		}
	}
	return schema, func(dst, _, payload []byte) ([]byte, error) { return maker.appendRow(dst, payload) }, nil
}

func (o *opaque) add(worker int, w *sink.Writer, chunk *source.Chunk, batch *source.Batch, n int) error {
	if !o.fits(batch.Opaque) {
		return fmt.Errorf("%s: %w", o.in.Name(batch.Input()), errMixed)
	}
	keys, payloads := batch.Keys[0][:n], batch.Rows[:n]
	if o.verbatim {
		if err := o.checkOrder(chunk, batch, keys); err != nil {
			return err
		}
		if o.header.RowIsKey {
			payloads = keys
		}
		w.AddAll(keys, payloads)
		return nil
	}
	if o.describer != nil {
		if err := chunk.Wait(); err != nil {
			return err
		}
	}
	for i, payload := range payloads {
		const growth, slack = 6, 1024
		row, err := o.shows[worker](w.Space(min(growth*(len(keys[i])+len(payload))+slack, o.room)), keys[i], payload)
		if err != nil {
			return batch.Errorf(i, "%w", err)
		}
		w.Commit(nil, row)
	}
	return nil
}

func (o *opaque) checkOrder(chunk *source.Chunk, batch *source.Batch, keys [][]byte) error {
	if len(o.header.Order) == 0 {
		return nil
	}
	if err := chunk.Wait(); err != nil {
		return err
	}
	previous := o.lastKey
	for i, key := range keys {
		if o.hasLast && !follows(&o.header, previous, key) {
			return batch.Errorf(i, "the keys are out of order here, so one raw file cannot hold them; combine states with xagg --partial")
		}
		previous, o.hasLast = key, true
	}
	o.lastKey = append(o.lastKey[:0], previous...)
	return nil
}
