package source

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/xsort/xsort/internal/coverage"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/source/stream"
)

var errRecordsTooLarge = fmt.Errorf("%w for the record of the inputs that its states cover", mem.ErrBudget)

// A ledgerLink tells a job's coverage.Ledger of its inputs.
type ledgerLink struct {
	ledger  *coverage.Ledger // may be nil
	env     *job.Env
	options *Options
	inputs  inputList
}

func newLedgerLink(env *job.Env, s *settings, inputs inputList) *ledgerLink {
	if s.Ledger != nil {
		names := make([]string, len(inputs))
		for index, i := range inputs {
			names[index] = i.name
		}
		s.Ledger.Begin(names)
	}
	return &ledgerLink{s.Ledger, env, &s.Options, inputs}
}

// addRows shows the ledger some rows as they were read, if it wants them.
func (l *ledgerLink) addRows(i *input, rows [][]byte) {
	if l.ledger.NeedsRows() {
		l.ledger.AddRows(i.index, rows)
	}
}

// enterSegments enters the records of a raw file whose ends can be read ahead.
func (l *ledgerLink) enterSegments(i *input, segments []rawfile.Segment) error {
	if l.ledger == nil {
		return nil
	}
	for _, segment := range segments {
		record, err := segment.Coverage(l.env.MaxRow())
		if err != nil {
			return err
		}
		if err := l.ledger.AddRecord(i.index, segment.Header.Payload == rawfile.PayloadStates, record); err != nil {
			return err
		}
		if l.ledger.Memory() > l.env.Memory.Budget() { // the plan would refuse it, but too late for the cap
			return errRecordsTooLarge
		}
	}
	return nil
}

// watcher returns what enters the records of any other raw input as they pass, or nil.
func (l *ledgerLink) watcher(i *input) func(*rawfile.Header, []byte) error {
	if l.ledger == nil || i.segments > 0 {
		return nil
	}
	return func(h *rawfile.Header, record []byte) error {
		// No plan has seen this record. With its copies it has to fit the room that a long row would take.
		const rowShare = 8
		if len(record) > l.env.MaxRow()/rowShare {
			return errRecordsTooLarge
		}
		return l.ledger.AddRecord(i.index, h.Payload == rawfile.PayloadStates, record)
	}
}

// mayHoldStates reports whether an input holds states, or is not open yet and may. Of a compressed one
// only the name tells: the ledger refuses states that come by surprise.
func (i *input) mayHoldStates() bool {
	return i.opaque() || i.hidesRecords() && i.header == nil
}

func (i *input) holdsTypedRows() bool {
	return i.parquet != nil || i.header != nil && i.header.Text != nil && i.header.Text.Format == text.Typed.String()
}

// hidesRecords reports whether an input may be a raw file whose records are known only once it has been read.
func (i *input) hidesRecords() bool {
	switch {
	case i.segments > 0:
		return false
	case i.reader != nil:
		return i.reader.layout.header != nil
	case i.packing.Compressed():
		return i.header != nil || i.size < 0 || strings.Contains(strings.ToLower(i.name), ".raw")
	}
	return i.packing != stream.Plain && i.packing != stream.Parquet
}

// checkStored refuses, before any row is read, what the records of the raw files show to be wrong.
func (l *ledgerLink) checkStored() error {
	if l.ledger == nil {
		return nil
	}
	l.ledger.TypedRows = slices.ContainsFunc(l.inputs, (*input).holdsTypedRows)
	l.ledger.KeepDigests(l.options.Opaque && slices.ContainsFunc(l.inputs, (*input).mayHoldStates))
	if err := l.enterWholes(); err != nil {
		return err
	}
	if err := l.ledger.CheckRepeats(); err != nil {
		return err
	}
	if !slices.ContainsFunc(l.inputs, (*input).hidesRecords) {
		if err := l.ledger.CheckMissing(l.options.Part.N > 0); err != nil {
			return err
		}
	}
	return l.enterPiece()
}

// enterWholes reads all rows that --part combines with states, since one key range does not show whether they cover them.
func (l *ledgerLink) enterWholes() error {
	if l.options.Part.N == 0 || !l.ledger.ChecksRows() {
		return nil
	}
	for _, i := range l.inputs {
		if i.segments > 0 && !i.opaque() && i.isFile() {
			if err := l.enterWhole(i); err != nil {
				return i.where().Wrap(err)
			}
		}
	}
	return nil
}

func (l *ledgerLink) enterWhole(i *input) error {
	s, err := stream.Open(l.env, i.name)
	if err != nil {
		return err
	}
	defer s.Close()
	reader, err := rawfile.NewReader(io.NewSectionReader(s, 0, s.Size()))
	if err != nil {
		return err
	}
	reader.MaxRow = l.env.MaxRow()
	for reader.Next() {
		row := reader.Payload()
		if i.header.RowIsKey {
			row = reader.Key()
		}
		l.ledger.AddToWhole(i.index, row)
	}
	return reader.Err()
}

// checkRead makes the checks again, now that the rows and the ends of pipes are known.
func (l *ledgerLink) checkRead(rows int64, stopped bool) error {
	if l.ledger == nil {
		return nil
	}
	l.ledger.SetRows(rows)
	if stopped {
		return nil
	}
	if err := l.ledger.CheckRepeats(); err != nil {
		return err
	}
	return l.ledger.CheckMissing(l.options.Part.N > 0)
}

// enterPiece tells the ledger which shard or part the job reads, if its output will record that.
func (l *ledgerLink) enterPiece() error {
	o := l.options
	if !l.ledger.WritesRaw && !l.ledger.WritesStates || o.Shard.N == 0 && o.Part.N == 0 && !o.ByteRange.Given {
		return nil
	}
	total, err := l.inputs.shardableSize(o)
	if err != nil && o.Part.N > 0 {
		return nil // planPart says why
	} else if err != nil {
		return err
	}
	id, err := l.fingerprint(total)
	if o.Part.N > 0 {
		division := coverage.Division{ID: id + uint64(o.Part.N), Size: int64(o.Part.N), Pieces: o.Part.N, ByKey: true}
		l.ledger.SetPiece(division, coverage.Span{From: int64(o.Part.J - 1), To: int64(o.Part.J)})
	} else {
		l.ledger.SetPiece(coverage.Division{ID: id, Size: total, Pieces: o.Shard.N}, o.shardOf(total))
	}
	return err
}

// fingerprint identifies the inputs by their sizes and a sample of their bytes. Shards are made on
// different machines, where names and times differ, and none of them reads all the input.
func (l *ledgerLink) fingerprint(total int64) (uint64, error) {
	const stretches, stretchSize = 64, 4 << 10 // all of an input of up to 256 KiB
	hash := xxh3.New()
	var start int64
	for _, i := range l.inputs {
		_, _ = hash.Write(binary.LittleEndian.AppendUint64(nil, uint64(i.size))) // a hash does not fail
		var sample []coverage.Span
		for k := range stretches {
			from := coverage.Share(max(0, total-stretchSize), k, stretches-1) - start
			if s := (coverage.Span{From: max(from, 0), To: min(from+stretchSize, i.size)}); s.From < s.To {
				sample = append(sample, s)
			}
		}
		if err := l.copySpans(hash, i, sample); err != nil {
			return 0, i.where().Wrap(err)
		}
		start += i.size
	}
	return hash.Sum64(), nil
}

func (l *ledgerLink) copySpans(to io.Writer, i *input, spans []coverage.Span) error {
	if len(spans) == 0 {
		return nil
	}
	s, err := stream.Open(l.env, i.name)
	if err != nil {
		return err
	}
	defer s.Close()
	buf := make([]byte, 4<<10)
	for _, span := range spans {
		if _, err := io.CopyBuffer(to, io.NewSectionReader(s, span.From, span.To-span.From), buf); err != nil {
			return err
		}
	}
	return nil
}

// needsAll reports whether the ledger would miss something if some of the input were skipped.
func (l *ledgerLink) needsAll() bool {
	return l.ledger.NeedsRows() || l.ledger != nil && slices.ContainsFunc(l.inputs, (*input).hidesRecords)
}
