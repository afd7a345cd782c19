package source

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/source/stream"
)

// A tally is what all chunks have found.
type tally struct {
	meter  *job.Meter
	lookup bool
	fields fieldTally
	// Why some rows were not read.
	stopped, partial bool

	mu sync.Mutex
	Counts
}

func (t *tally) add(c Counts) {
	if t.lookup {
		t.meter.LookupRows.Add(c.Rows)
	} else {
		t.meter.RowsIn.Add(c.Rows)
	}
	t.meter.RowsSkipped.Add(c.Skipped + c.Comments + c.Headers)
	t.meter.RowsFiltered.Add(c.Filtered)
	t.meter.RowsRejected.Add(c.Rejected)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.Counts = t.plus(c)
}

// Finish follows the last row, and comes before the output is kept. It makes the checks that need all
// rows, keeps the file of rejected rows, and gives the notices.
func (in *Input) Finish() error {
	t := in.tally
	if !t.stopped && !t.partial && t.Rejected > 0 && t.Rejected == t.Rows {
		return fmt.Errorf("%w (no row is good, so %s does not help)", in.rejects.first, in.settings.flag("reject"))
	}
	if err := in.checkFields(); err != nil {
		return err
	}
	if err := in.selection.guard.finish(t.Census, in.ledger.ledger); err != nil {
		return err
	}
	if err := in.ledger.ledger.AddCurrencies(in.currencies()); err != nil {
		return err
	}
	if err := in.ledger.checkRead(t.Rows, t.stopped); err != nil {
		return err
	}
	if err := in.KeepRejects(); err != nil {
		return err
	}
	if skipped := t.describeSkipped(); skipped != "" {
		name := ""
		if lead := in.table.lead; len(in.inputs) == 1 && lead.name != stream.Stdin {
			name = " in " + lead.where().String()
		}
		in.env.Notice("skipped %s%s", skipped, name)
	}
	if t.Rejected > 0 {
		in.env.Notice("rejected %s to %s; the first was %v", job.Plural(t.Rejected, "row"), escape.String(in.settings.Reject), in.rejects.first)
	}
	return nil
}

func (c Counts) describeSkipped() string {
	var kinds []string
	for _, kind := range []struct {
		n    int64
		noun string
	}{{c.Skipped, "empty row"}, {c.Comments, "comment line"}, {c.Headers, "repeated header"}} {
		if kind.n > 0 {
			kinds = append(kinds, job.Plural(kind.n, kind.noun))
		}
	}
	return strings.Join(kinds, " and ")
}

// A fieldTally notes which of the wanted fields of JSON Lines any row has had.
type fieldTally struct {
	lacking atomic.Bool // some have not been seen

	mu    sync.Mutex
	seen  []bool   // for each slot
	names []string // of the first row, for a message
}

// expect takes a field that is declared for seen, since the user has vouched for its name, and so one that the path gives.
func (t *fieldTally) expect(slots []slot, declared, fromPath []row.Column) {
	typed := map[string]bool{}
	for _, column := range declared {
		typed[column.Name] = typed[column.Name] || column.Type != ""
	}
	for _, column := range fromPath {
		typed[column.Name] = true
	}
	t.seen = make([]bool, len(slots))
	for i, slot := range slots {
		t.seen[i] = typed[slot.name]
	}
	t.lacking.Store(slices.Contains(t.seen, false))
}

// see notes the fields that a decoder has met. Rows that it had no need to look into were checked when their keys were made.
func (t *fieldTally) see(d format.Decoder) {
	if !t.lacking.Load() {
		return
	}
	seen := d.Seen()
	t.mu.Lock()
	defer t.mu.Unlock()
	for slot := range t.seen {
		t.seen[slot] = t.seen[slot] || seen == nil || seen[slot]
	}
	t.lacking.Store(slices.Contains(t.seen, false))
}

func (t *fieldTally) noteFirst(line []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.names == nil && len(line) <= row.BatchBytes {
		t.names = text.JSONNames(line)
	}
}

// checkFields refuses a field of JSON Lines that no row has, which is a mistake in its name.
func (in *Input) checkFields() error {
	t, fields := in.tally, &in.tally.fields
	// Stored states stand for rows that may have had the field.
	if !fields.lacking.Load() || t.stopped || t.Rows == 0 || slices.ContainsFunc(in.inputs, (*input).opaque) {
		return nil
	}
	if t.partial { // look in the rest of the input
		in.queue.closeCurrent()
		for _, i := range in.inputs {
			if err := in.searchFields(i); err != nil || !fields.lacking.Load() {
				return err
			}
		}
	}
	slot := slices.Index(fields.seen, false)
	return in.selection.adviseQuotes(slot, fields.missing(in.selection.slots[slot].name, in.table.lead.where(), in.settings.flag("types")))
}

// missing returns the error for a field that no row has.
func (t *fieldTally) missing(name string, where Where, typesFlag string) error {
	if len(t.names) == 0 {
		return where.Errorf("no row has the field %s; check its name, or declare it in %s if it may be absent", row.Quote(name), typesFlag)
	}
	return where.Errorf("no row has the field %s; %sone row has %s; if it may be absent, declare it in %s",
		row.Quote(name), row.DidYouMean(name, t.names), row.ListNames(t.names), typesFlag)
}

// searchFields reads all of an input, in buffers that are idle by now, until every field has been seen. It passes over
// bad rows: they are another piece's to report.
func (in *Input) searchFields(i *input) error {
	if !i.isFile() {
		return nil
	}
	i.close()
	o, fields := in.opener.withoutLedger(), &in.tally.fields
	r, err := o.open(i, &readBuffers{memory: in.memory, small: in.opener.first.small, unpacker: in.opener.first.unpacker})
	if err != nil {
		return err
	}
	defer r.close()
	var piece format.Piece
	var decoder format.Decoder
	for fitted := (*layout)(nil); fields.lacking.Load(); fields.see(decoder) {
		if err := r.Next(&piece, in.memory.chunks[0], true, format.NoLimit); err == io.EOF || r.layout.opaque {
			return nil
		} else if err != nil {
			return err
		}
		if fitted != r.layout {
			fitted, decoder = r.layout, o.newDecoder(r.layout, in.selection.slots, decoding{columns: true}, nil)
		}
		if err := errors.Join(skim(decoder, &piece), in.env.Context.Err()); err != nil {
			return err
		}
	}
	return nil
}

// skim decodes a piece for nothing but what the decoder notes on the way.
func skim(d format.Decoder, p *format.Piece) error {
	d.Reset(p)
	for {
		err := d.Next(new(row.Batch))
		if _, isBad := errors.AsType[*format.BadRow](err); err == io.EOF {
			return nil
		} else if err != nil && !isBad {
			return err
		}
	}
}
