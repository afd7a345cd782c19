package sort

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/source"
)

// GNU sort also merges lines that are out of order, by always taking the least of the inputs' next
// lines. That is the same as merging by the greatest key of each input so far. So such a line is
// "displaced": it travels under that key, with its own key and payload in the payload. That starts
// with the line end, which no line holds.

// mergeNeeds declares the read stage and the engine. The engine's part holds the open inputs.
func (s *operator) mergeNeeds(engine mergesort.Config) []mem.Need {
	// The inputs take turns with one buffer for long rows. The surplus lets each worker read such a row.
	read := s.in.Need()
	read.More, read.Share = int64(s.job.Env.Workers)*int64(s.job.Env.MaxRow()), mem.DataShare/3
	merge := engine.MergeNeed(mergeStage).Plus(writerNeed)
	merge.Least += 2 * s.in.CursorMemory()
	return []mem.Need{read, merge}
}

func (s *operator) merge() error {
	if err := s.job.Enter(mergePhase, 0); err != nil {
		return err
	}
	grant := s.job.Grant(mergePhase, mergeStage)
	config := s.config(grant, grant)
	sorter, err := s.job.NewSorter(config)
	if err != nil {
		return err
	}
	for i := range s.in.Inputs() {
		open := func(scope *mem.Scope) (mergesort.Source, error) { return s.openInput(i, scope) }
		if err := sorter.AddSorted(mergesort.Sorted{Memory: s.in.CursorMemory(), Files: 1, Open: open}); err != nil {
			return err
		}
	}
	out := &mergeOutput{op: s, writers: s.newWriters(grant.Workers)}
	err = sorter.Merge(out.write)
	if errors.Is(err, mem.ErrBudget) && s.canStartOver() {
		sorter.Close()
		err = s.sortInstead(config, out)
	}
	if err != nil && !errors.Is(err, errLimit) {
		sorter.Close() // its memory serves to read the inputs again
		return s.firstError(err)
	}
	return s.in.Finish()
}

func (s *operator) isFile(i int) bool {
	info, err := s.job.Env.FS.Stat(s.in.Name(i))
	return err == nil && info.Mode().IsRegular() && s.in.Name(i) != "-"
}

func (s *operator) canStartOver() bool {
	for i := range s.in.Inputs() {
		if !s.isFile(i) {
			return false
		}
	}
	return s.options.Input.Reject == ""
}

// sortInstead finishes a merge in which too many long rows met. A stable sort gives the same rows
// and can hold any number of long ones, so it only has to skip those that are written.
func (s *operator) sortInstead(config mergesort.Config, out *mergeOutput) error {
	config.Memory -= s.in.CursorMemory()
	sorter, err := s.job.NewSorter(config)
	if err != nil {
		return err
	}
	meter := s.job.Env.Meter
	meter.RowsIn.Store(0)
	meter.RowsFiltered.Store(0)
	meter.Begin(sortPhase, s.in.Size())
	for i := range s.in.Inputs() {
		if err := s.eachRow(i, sorter.Add); err != nil {
			return err
		}
	}
	out.skip = out.delivered
	for i := range out.writers {
		out.writers[i].Discard() // it may hold part of a range
	}
	return sorter.Merge(out.writeRest)
}

// eachRow reads one input as the merge does.
func (s *operator) eachRow(i int, do func(key, payload []byte) error) error {
	in, err := s.openInput(i, s.job.Scope(mergeStage))
	if err != nil {
		return err
	}
	defer in.Close()
	for previous := []byte(nil); ; {
		keys, payloads, err := in.Next(previous)
		for row := 0; row < len(keys) && err == nil; row++ {
			var payload []byte
			if payloads != nil {
				payload = payloads[row]
			}
			err = do(keys[row], payload)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		previous = append(previous[:0], keys[len(keys)-1]...)
	}
}

type inputError struct {
	error
	input int
}

func (e inputError) Unwrap() error { return e.error }

// firstError returns the error that comes first in the input. Which one a merge meets first depends
// on its settings, so this reads the earlier inputs again, if they are files.
func (s *operator) firstError(err error) error {
	met, _ := errors.AsType[inputError](err)
	for i := range met.input {
		if !s.isFile(i) {
			continue
		}
		if earlier := s.eachRow(i, func(_, _ []byte) error { return nil }); earlier != nil {
			return earlier
		}
	}
	return err
}

func (s *operator) lineEnd() byte { return s.in.Schema().Dialect.End()[0] }

// A mergeInput feeds one input to the engine.
type mergeInput struct {
	*source.Cursor
	op    *operator
	index int
}

func (s *operator) openInput(i int, scope *mem.Scope) (*mergeInput, error) {
	cursor, err := s.in.OpenInput(i, scope)
	return &mergeInput{Cursor: cursor, op: s, index: i}, err
}

func (m *mergeInput) Next(previous []byte) (keys, payloads [][]byte, err error) {
	m.Recall(previous)
	batch, err := m.Cursor.Next()
	if err != nil {
		return nil, nil, inputError{err, m.index}
	} else if batch == nil {
		return nil, nil, io.EOF
	}
	m.Forget()
	keys, payloads = batch.Keys[0], m.op.payload.of(batch)
	if m.op.mergesDisorder() && (bytes.Compare(keys[0], previous) < 0 || !slices.IsSortedFunc(keys, bytes.Compare)) {
		keys, payloads = displace(keys, payloads, bytes.Clone(previous), m.op.lineEnd())
	}
	return keys, payloads, nil
}

// displace returns a copy of a batch in which no key is below greatest, or below the one before it.
// Displaced lines that follow each other share a row if its key is long, since each row repeats it.
func displace(keys, payloads [][]byte, greatest []byte, lineEnd byte) (newKeys, newPayloads [][]byte) {
	const longKey = 256 // repeating a shorter one adds at most 64 KiB to a batch
	shared := false     // the last row takes further lines
	for i, k := range keys {
		var payload []byte
		if payloads != nil {
			payload = payloads[i]
		}
		if bytes.Compare(k, greatest) >= 0 {
			newKeys, newPayloads, greatest, shared = append(newKeys, k), append(newPayloads, payload), k, false
			continue
		}
		if !shared {
			newKeys, newPayloads, shared = append(newKeys, greatest), append(newPayloads, []byte{lineEnd}), len(greatest) > longKey
		}
		last := &newPayloads[len(newPayloads)-1]
		*last = appendPart(appendPart(*last, k), payload)
	}
	return newKeys, newPayloads
}

func appendPart(dst, part []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(part))), part...)
}

func cutPart(data []byte) (part, rest []byte) {
	length, width := binary.Uvarint(data)
	return data[width:][:length], data[width:][length:]
}
