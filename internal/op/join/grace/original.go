package grace

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/xsort/xsort/internal/spool"
)

// Rows that lie in a file as they are need no copy. Their spool has one item for a stretch of them, whose number is
// the stretch's offset in the file. A checksum of the stretch follows, and then 16 bits each of every row's tag and length.
const (
	checksumSize = 4
	entrySize    = tagSize + 2
)

// ErrChanged is the error for rows that are no longer in their file when they are read again.
var ErrChanged = errors.New("the file has changed while it was read; run the command again once nothing writes to it")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// UseOriginal names the file that the rows may lie in. It must stay open until the replays have ended.
// Each worker then takes another spool.MaxBlock while it adds rows, and while it replays them.
func (j *Join) UseOriginal(file io.ReaderAt) { j.original = file }

// matchOriginal returns how many of some rows follow one another in the file from an offset on, and their bytes.
// It looks, so that it need not know what reading does to a file.
func (w *worker) matchOriginal(file io.ReaderAt, rows [][]byte, offset int64) (n int, stretch []byte, err error) {
	size := 0
	for ; n < len(rows) && size+len(rows[n]) <= spool.MaxBlock; n++ {
		size += len(rows[n])
	}
	if w.stretch == nil {
		w.stretch = make([]byte, spool.MaxBlock)
	}
	read, err := file.ReadAt(w.stretch[:size], offset)
	if err != nil && err != io.EOF {
		return 0, nil, err
	}
	rest := w.stretch[:read]
	for i, row := range rows[:n] {
		if !bytes.HasPrefix(rest, row) {
			n = i
			break
		}
		rest = rest[len(row):]
	}
	return n, w.stretch[:read-len(rest)], nil
}

// addOriginal spools the place of those of some rows that lie in the file from an offset on, and returns the others.
func (w *worker) addOriginal(file io.ReaderAt, rows [][]byte, tags []uint16, offset int64) (rest [][]byte, err error) {
	// Rows that are filtered or rewritten do not match for long, and a look at the file is then seldom worth its cost.
	const leastShare, pausedBatches = 2, 64
	if w.pause > 0 {
		w.pause--
		return rows, nil
	}
	for rest = rows; len(rest) > 0; {
		n, stretch, err := w.matchOriginal(file, rest, offset)
		if err != nil {
			return nil, err
		}
		if n == 0 {
			break
		}
		list := binary.LittleEndian.AppendUint32(w.list[:0], crc32.Checksum(stretch, castagnoli))
		for i, row := range rest[:n] {
			list = binary.LittleEndian.AppendUint32(list, uint32(tags[i])|uint32(len(row))<<16)
		}
		w.addRow(inOriginal, offset, list)
		w.list = list
		w.originalBytes += int64(len(stretch))
		rest, tags, offset = rest[n:], tags[n:], offset+int64(len(stretch))
	}
	if len(rest) > len(rows)/leastShare {
		w.pause = pausedBatches
	}
	return rest, nil
}

// An originalReader yields the rows of one stretch of the file after another.
type originalReader struct {
	file          io.ReaderAt
	buf           []byte
	list, stretch []byte // what is left of them
}

// begin reads the stretch that an item describes. The item must last until all its rows are taken.
func (r *originalReader) begin(offset int64, item []byte) error {
	list, size := item[checksumSize:], 0
	for at := 0; at < len(list); at += entrySize {
		size += int(binary.LittleEndian.Uint16(list[at+tagSize:]))
	}
	if r.buf == nil {
		r.buf = make([]byte, spool.MaxBlock)
	}
	n, err := r.file.ReadAt(r.buf[:size], offset)
	if err != nil && err != io.EOF {
		return err
	}
	if n < size || crc32.Checksum(r.buf[:size], castagnoli) != binary.LittleEndian.Uint32(item) {
		return ErrChanged
	}
	r.list, r.stretch = list, r.buf[:size]
	return nil
}

func (r *originalReader) next() (row []byte, tag uint16) {
	entry := binary.LittleEndian.Uint32(r.list)
	row = r.stretch[:entry>>16]
	r.list, r.stretch = r.list[entrySize:], r.stretch[len(row):]
	return row, uint16(entry)
}
