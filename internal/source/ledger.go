package source

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/xsort/xsort/internal/coverage"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
)

// This file tells a job's coverage.Ledger of its inputs.

var errRecordsTooLarge = fmt.Errorf("%w for the record of the inputs that its states cover", mem.ErrBudget)

// beginLedger takes the ledger out of the options, so that an Input which is opened from them later stays out of it.
func (in *Input) beginLedger(names []string) {
	if in.ledger, in.options.Ledger = in.options.Ledger, nil; in.ledger != nil {
		in.ledger.Begin(names)
	}
}

// enterSegments enters the records of a raw file whose ends can be read ahead.
func (in *Input) enterSegments(i *input, segments []rawfile.Segment) error {
	if in.ledger == nil {
		return nil
	}
	for _, segment := range segments {
		record, err := segment.Coverage(in.env.MaxRow())
		if err != nil {
			return err
		}
		if err := in.ledger.AddRecord(i.index, segment.Header.Payload == rawfile.PayloadStates, record); err != nil {
			return err
		}
		if in.ledger.Memory() > in.env.Memory.Budget() { // the plan would refuse it, but too late for the cap
			return errRecordsTooLarge
		}
	}
	return nil
}

// watchSegments enters the records of any other raw input as they pass.
func (in *Input) watchSegments(i *input, reader *rawfile.Reader) {
	if in.ledger == nil || i.segments > 0 {
		return
	}
	reader.OnCoverage = func(h *rawfile.Header, record []byte) error {
		// No plan has seen this record. With its copies it has to fit the room that a long row would take.
		const rowShare = 8
		if len(record) > in.env.MaxRow()/rowShare {
			return errRecordsTooLarge
		}
		return in.ledger.AddRecord(i.index, h.Payload == rawfile.PayloadStates, record)
	}
}

// mayHoldStates reports whether an input holds states, or is not open yet and may. Of a compressed one
// only the name tells: the ledger refuses states that come by surprise.
func (i *input) mayHoldStates() bool {
	return i.opaque() || i.hidesRecords() && i.header == nil
}

// hidesRecords reports whether an input may be a raw file whose records are known only once it has been read.
func (i *input) hidesRecords() bool {
	switch {
	case i.segments > 0:
		return false
	case i.feed != nil:
		return i.feed.raw != nil
	case i.compressed():
		return i.header != nil || i.size < 0 || strings.Contains(strings.ToLower(i.name), ".raw")
	}
	return i.packing != plain
}

// checkStored refuses, before any row is read, what the records of the raw files show to be wrong.
func (in *Input) checkStored() error {
	if in.ledger == nil {
		return nil
	}
	in.ledger.KeepDigests(in.options.Opaque && slices.ContainsFunc(in.inputs, (*input).mayHoldStates))
	if err := in.enterWholes(); err != nil {
		return err
	}
	if err := in.ledger.CheckRepeats(); err != nil {
		return err
	}
	if !slices.ContainsFunc(in.inputs, (*input).hidesRecords) {
		if err := in.ledger.CheckMissing(in.options.Part.N > 0); err != nil {
			return err
		}
	}
	return in.enterPiece()
}

// enterWholes reads all rows that --part combines with states, since one key range does not show whether they cover them.
func (in *Input) enterWholes() error {
	if in.options.Part.N == 0 || !in.ledger.ChecksRows() {
		return nil
	}
	for _, i := range in.inputs {
		if i.segments > 0 && !i.opaque() && i.name != stdinName {
			if err := in.enterWhole(i); err != nil {
				return i.where().Wrap(err)
			}
		}
	}
	return nil
}

func (in *Input) enterWhole(i *input) error {
	s, err := openStream(in.env, i.name)
	if err != nil {
		return err
	}
	defer s.close()
	reader, err := rawfile.NewReader(s.skipper())
	if err != nil {
		return err
	}
	reader.MaxRow = in.env.MaxRow()
	for reader.Next() {
		row := reader.Payload()
		if i.header.RowIsKey {
			row = reader.Key()
		}
		in.ledger.AddToWhole(i.index, row)
	}
	return reader.Err()
}

// checkRead makes the checks again, now that the rows and the ends of pipes are known.
func (in *Input) checkRead(rows int64, stopped bool) error {
	if in.ledger == nil {
		return nil
	}
	if in.ledger.SetRows(rows); stopped {
		return nil
	}
	if err := in.ledger.CheckRepeats(); err != nil {
		return err
	}
	return in.ledger.CheckMissing(in.options.Part.N > 0)
}

// enterPiece tells the ledger which shard or part the job reads, if its output will record that.
func (in *Input) enterPiece() error {
	o := &in.options
	if !in.ledger.WritesRaw && !in.ledger.WritesStates || o.Shard.N == 0 && o.Part.N == 0 && !o.ByteRange.Given {
		return nil
	}
	total, err := in.shardableSize()
	if err != nil && o.Part.N > 0 {
		return nil // planPart says why
	} else if err != nil {
		return err
	}
	id, err := in.fingerprint(total)
	if o.Part.N > 0 {
		division := coverage.Division{ID: id + uint64(o.Part.N), Size: int64(o.Part.N), Pieces: o.Part.N, ByKey: true}
		in.ledger.SetPiece(division, coverage.Span{From: int64(o.Part.J - 1), To: int64(o.Part.J)})
	} else {
		in.ledger.SetPiece(coverage.Division{ID: id, Size: total, Pieces: o.Shard.N}, o.shardOf(total))
	}
	return err
}

// fingerprint identifies the inputs by their sizes and a sample of their bytes. Shards are made on
// different machines, where names and times differ, and none of them reads all the input.
func (in *Input) fingerprint(total int64) (uint64, error) {
	const stretches, stretchSize = 64, 4 << 10 // all of an input of up to 256 KiB
	hash := xxh3.New()
	var start int64
	for _, i := range in.inputs {
		_, _ = hash.Write(binary.LittleEndian.AppendUint64(nil, uint64(i.size))) // a hash does not fail
		var sample []coverage.Span
		for k := range stretches {
			from := coverage.Share(max(0, total-stretchSize), k, stretches-1) - start
			if s := (coverage.Span{From: max(from, 0), To: min(from+stretchSize, i.size)}); s.From < s.To {
				sample = append(sample, s)
			}
		}
		if err := in.copySpans(hash, i, sample); err != nil {
			return 0, i.where().Wrap(err)
		}
		start += i.size
	}
	return hash.Sum64(), nil
}

func (in *Input) copySpans(to io.Writer, i *input, spans []coverage.Span) error {
	if len(spans) == 0 {
		return nil
	}
	s, err := openStream(in.env, i.name)
	if err != nil {
		return err
	}
	defer s.close()
	buf := make([]byte, 4<<10)
	for _, span := range spans {
		if _, err := io.CopyBuffer(to, io.NewSectionReader(s.random, span.From, span.To-span.From), buf); err != nil {
			return cannotRead(err)
		}
	}
	return nil
}

// ledgerNeedsAll reports whether the ledger would miss something if some of the input were skipped.
func (in *Input) ledgerNeedsAll() bool {
	return in.ledger.NeedsRows() || in.ledger != nil && slices.ContainsFunc(in.inputs, (*input).hidesRecords)
}
