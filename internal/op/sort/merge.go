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

// mergeReserve is what a merge leaves in the job's arena for long rows that are read side by side.
func (j *Job) mergeReserve() int64 {
	if j.options.Mode != Merge {
		return 0
	}
	return min(int64(j.env.Workers)*int64(j.env.MaxRow()), j.env.Memory.Left()/4)
}

func (j *Job) merge(s *mergesort.Sorter) error {
	for i := range j.in.Inputs() {
		open := func() (mergesort.Source, error) { return j.openInput(i) }
		if err := s.AddSorted(mergesort.Sorted{Memory: j.in.CursorMemory(), Files: 1, Open: open}); err != nil {
			return err
		}
	}
	out := &mergeOutput{job: j, writers: j.newWriters()}
	err := s.Merge(out.write)
	if errors.Is(err, mem.ErrBudget) && j.canStartOver() {
		s.Close()
		err = j.sortInstead(out)
	}
	if err != nil && !errors.Is(err, errLimit) {
		return j.firstError(err)
	}
	return j.in.Finish()
}

func (j *Job) isFile(i int) bool {
	info, err := j.env.FS.Stat(j.in.Name(i))
	return err == nil && info.Mode().IsRegular() && j.in.Name(i) != "-"
}

func (j *Job) canStartOver() bool {
	for i := range j.in.Inputs() {
		if !j.isFile(i) {
			return false
		}
	}
	return j.options.Input.Reject == ""
}

// sortInstead finishes a merge in which too many long rows met. A stable sort gives the same rows
// and can hold any number of long ones, so it only has to skip those that are written.
func (j *Job) sortInstead(out *mergeOutput) error {
	config := j.config
	config.Memory, config.MergeMemory = config.Memory-j.in.CursorMemory(), config.Memory+j.env.Memory.Left()/2
	s, err := mergesort.New(j.env.Context, config)
	if err != nil {
		return err
	}
	defer s.Close()
	j.env.Meter.RowsIn.Store(0)
	j.env.Meter.Begin("read and sort", j.in.Size())
	for i := range j.in.Inputs() {
		if err := j.eachRow(i, s.Add); err != nil {
			return err
		}
	}
	s.Grant(config.MergeMemory - config.Memory)
	out.skip, out.writers = out.delivered, j.newWriters() // the old ones may hold part of a range
	return s.Merge(out.writeRest)
}

// eachRow reads one input as the merge does.
func (j *Job) eachRow(i int, do func(key, payload []byte) error) error {
	in, err := j.openInput(i)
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
func (j *Job) firstError(err error) error {
	met, _ := errors.AsType[inputError](err)
	for i := range met.input {
		if !j.isFile(i) {
			continue
		}
		if earlier := j.eachRow(i, func(_, _ []byte) error { return nil }); earlier != nil {
			return earlier
		}
	}
	return err
}

func (j *Job) lineEnd() byte { return j.in.Schema().Dialect.End()[0] }

// A mergeInput feeds one input to the engine.
type mergeInput struct {
	*source.Cursor
	job   *Job
	index int
}

func (j *Job) openInput(i int) (*mergeInput, error) {
	cursor, err := j.in.OpenInput(i)
	return &mergeInput{Cursor: cursor, job: j, index: i}, err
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
	keys, payloads = batch.Keys[0], m.job.layout.payloads(batch)
	if m.job.mergesDisorder() && (bytes.Compare(keys[0], previous) < 0 || !slices.IsSortedFunc(keys, bytes.Compare)) {
		keys, payloads = displace(keys, payloads, bytes.Clone(previous), m.job.lineEnd())
	}
	return keys, payloads, nil
}

// displace returns a copy of a batch in which no key is below greatest, or below the one before it.
// Displaced lines that follow each other share a row if its key is long, since each row repeats it.
func displace(keys, payloads [][]byte, greatest []byte, lineEnd byte) (newKeys, newPayloads [][]byte) {
	const longKey = 256
	shared := false // the last row takes further lines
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
