package source

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/row"
)

// A tally is what all chunks have found.
type tally struct {
	mu sync.Mutex
	Counts
	seen    []bool   // for each slot of JSON Lines, whether a row had it
	fields  []string // of the first row, for a message
	stopped bool
}

func (in *Input) count(c Counts) {
	meter := in.env.Meter
	meter.RowsIn.Add(c.Rows)
	meter.RowsSkipped.Add(c.Skipped + c.Comments + c.Headers)
	meter.RowsRejected.Add(c.Rejected)
	in.tally.mu.Lock()
	defer in.tally.mu.Unlock()
	in.tally.Counts = in.tally.plus(c)
}

// see notes the fields that a scanner has met. Rows that needed none were checked when their keys were made.
func (t *tally) see(scanner *text.Scanner, slots int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.seen == nil {
		t.seen = make([]bool, slots)
	}
	seen := slices.Repeat([]bool{true}, slots)
	if scanner != nil {
		seen = scanner.Seen()
	}
	for slot := range seen {
		t.seen[slot] = t.seen[slot] || seen[slot]
	}
}

// Finish follows the last row, and comes before the output is kept. It makes the checks that need all
// rows, keeps the file of rejected rows, and gives the notices.
func (in *Input) Finish() error {
	t := &in.tally
	whole := !t.stopped && !in.partial
	if whole && t.Rejected > 0 && t.Rejected == t.Rows {
		return fmt.Errorf("%w (no row is good, so %s does not help)", in.rejects.first, in.flag("reject"))
	}
	if !t.stopped {
		if err := in.checkFields(); err != nil {
			return err
		}
	}
	if err := in.finishCensus(t.Census); err != nil {
		return err
	}
	if err := in.checkRead(t.Rows, t.stopped); err != nil {
		return err
	}
	if in.rejects.file != nil {
		if err := in.rejects.file.Commit(); err != nil {
			return err
		}
	}
	if skipped := t.describeSkipped(); skipped != "" {
		name := ""
		if len(in.inputs) == 1 && in.lead.name != stdinName {
			name = " in " + in.lead.where().String()
		}
		in.env.Notice("skipped %s%s", skipped, name)
	}
	if t.Rejected > 0 {
		in.env.Notice("rejected %s to %s; the first was %v", job.Plural(t.Rejected, "row"), escape.String(in.options.Reject), in.rejects.first)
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

// checkFields refuses a field of JSON Lines that no row has, which is a mistake in its name.
func (in *Input) checkFields() error {
	missing := slices.Index(in.tally.seen, false)
	// Stored states stand for rows that may have had the field.
	if missing < 0 || in.tally.Rows == 0 || slices.ContainsFunc(in.inputs, (*input).opaque) {
		return nil
	}
	if in.partial {
		err := in.searchFields()
		if missing = slices.Index(in.tally.seen, false); missing < 0 || err != nil {
			return err
		}
	}
	name, names := in.slots[missing].name, in.tally.fields
	if len(names) == 0 {
		return in.lead.where().Errorf("no row has the field %s; check its name", row.Quote(name))
	}
	return in.lead.where().Errorf("no row has the field %s; %sone row has %s", row.Quote(name), row.DidYouMean(name, names), row.ListNames(names))
}

// searchFields looks in the whole input for the fields that the piece which was read lacks.
func (in *Input) searchFields() error {
	env := *in.env
	env.Meter, env.Memory = new(job.Meter), mem.NewRoot(in.env.Memory.Budget()) // this Input's buffers are idle now
	defer env.Memory.Close()
	options := in.options
	options.Shard, options.ByteRange, options.Part = Fraction{}, ByteRange{}, Fraction{}
	options.Reject, options.MaxRejects, options.Workers = "", nil, 1
	var files []string
	for _, i := range in.inputs {
		files = append(files, i.name)
	}
	all, err := Open(&env, files, options)
	if err != nil {
		return err
	}
	defer all.Close()
	all.selection = selection{selected: true, slots: in.slots}
	if err := all.reserveReaders(); err != nil {
		return err
	}
	return all.scanFor(&in.tally)
}

// scanFor reads until the tally has seen every field. It passes over bad rows: they are another piece's to report.
func (in *Input) scanFor(t *tally) error {
	scanner := in.newScanner(&layout{schema: in.schema}, nil)
	for r := in.NewReader(); slices.Contains(t.seen, false); {
		c, err := r.Read(in.buffers[0])
		if err != nil {
			if err == io.EOF {
				return nil
			}
			return err
		}
		scan := func(rows []byte) {
			for scanner.Reset(rows); scanner.Next(&c.scanned) != io.EOF; {
				continue
			}
		}
		for scan(c.data); !c.layout.opaque && c.decodeNext() == nil; {
			scan(c.block.Payloads())
		}
		t.see(scanner, len(in.slots))
		if err := c.Done(nil); err != nil {
			return err
		}
	}
	return nil
}

// noteFields keeps the names in one row of JSON Lines.
func (t *tally) noteFields(row []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.fields == nil && len(row) <= text.BatchBytes {
		t.fields = text.JSONNames(row)
	}
}
