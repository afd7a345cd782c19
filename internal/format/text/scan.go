package text

import (
	"bytes"
	"io"
	"slices"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/rawfile"
)

// ScanOptions say what a Scanner checks and picks.
type ScanOptions struct {
	Width   int           // delimited text: the number of fields that a row must have
	Columns []int         // delimited text: the wanted columns, from 0, in any order and perhaps repeated
	Types   []*typed.Type // typed rows: those of all columns, of which Columns has the wanted ones
	Paths   []string      // JSON Lines: the wanted fields; "a.b" is b within a, or the key "a.b"

	Ragged    bool // accept rows with fewer fields (the missing ones are null) or more
	KeepEmpty bool // keep rows of bare separators
	Raw       bool // the rows are those of a raw file: skip none

	Header  *HeaderMatcher // if set, rows that repeat the header follow the rule in Repeats
	Repeats RepeatRule
	// IsMargin, if set, tells a footer or a title, which between joined files stands before a repeated header.
	IsMargin   func(line []byte) bool
	QuoteGuard QuoteGuard
	HashGuard  bool // a row that starts with # must have the right number of fields, even if Ragged

	// Explain, if set, adds the remedy to what a decoder says of a bad row.
	Explain func(*RowError) error
	// Grow supplies n bytes of scratch for a row longer than BatchBytes whose wanted values have escapes, or that
	// lacks its line end. The batch being made has that row alone, and the scanner forgets the memory at its next
	// call. If Grow is nil the memory comes from the heap.
	Grow func(n int) ([]byte, error)
}

const (
	// maxCells bounds the values of a batch, so that many wanted columns mean fewer rows and not more memory.
	maxCells = 2048
	// valueSlack follows the values in scratch, for callers that load a word or a vector at a time.
	valueSlack  = 32
	scratchSize = BatchBytes + valueSlack
)

// A Scanner checks rows and picks their wanted columns.
type Scanner struct {
	dialect Dialect
	options ScanOptions
	maxRows int

	data        []byte
	at          int // the start of the next row
	stretchEnd  int // no comment starts between at and here
	dropped     format.Dropped
	afterMargin bool // the line before the data is one

	rows  [][]byte
	cols  [][][]byte // for each different wanted column
	kinds [][]key.Kind
	slots []int // for each wanted column, its place in cols
	// repeats lists the wanted columns that repeat an earlier one. They get copies, since the caller may change them.
	repeats []repeat
	batch   Batch // what is handed out

	scratch, small []byte // scratch is small, or what Grow gave
	lastRow        []byte // a copy of the last row, with the line end that it lacked
	lastRowAt      int

	marks     []uint16 // marks[0] is 0, the start of the first row
	delimited delimitedState
	odd       oddBytes
	json      *pathScanner
	typed     *typed.Picker

	// Set if more rows of a raw block follow data.
	block     *rawfile.Block
	blockRow  int
	blockRest []byte
}

type repeat struct {
	column int
	values [][]byte
	kinds  []key.Kind
}

// NewScanner returns a scanner for rows in the dialect.
func NewScanner(d Dialect, options ScanOptions) *Scanner {
	if options.Repeats == KeepRepeats {
		options.Header = nil
	}
	s := &Scanner{dialect: d, options: options}
	var width int
	switch d.Format {
	case Lines:
		s.marks = make([]uint16, 1+BatchRows+markSlack)
	case Delimited:
		s.options.Width = max(options.Width, 1)
		if options.Header != nil {
			s.delimited.oddStarts = options.Header.firstBytes
		}
		s.delimited.oddStarts[d.Sep], s.delimited.oddStarts[' '] = 1, 1
		s.delimited.columns = slices.Compact(slices.Sorted(slices.Values(options.Columns)))
		for _, c := range options.Columns {
			slot, _ := slices.BinarySearch(s.delimited.columns, c)
			s.slots = append(s.slots, slot)
		}
		width = len(s.delimited.columns)
	case JSONLines:
		s.json, s.slots = newPathScanner(options.Paths)
		width = len(s.json.values)
	case Typed:
		width = s.wantTyped()
	}
	s.maxRows = min(BatchRows, max(1, maxCells/max(1, len(s.slots))))
	s.rows = make([][]byte, s.maxRows+step) // the last step of marks may find more rows than a batch takes
	s.cols = grid[[]byte](width, s.maxRows)
	s.batch.Cols = make([][][]byte, len(s.slots))
	switch d.Format {
	case Delimited:
		s.marks = make([]uint16, 1+s.markLimit()+markSlack)
	case JSONLines:
		s.kinds = grid[key.Kind](width, s.maxRows)
		s.batch.Kinds = make([][]key.Kind, len(s.slots))
	}
	used := make([]bool, width)
	for c, slot := range s.slots {
		if used[slot] {
			s.repeats = append(s.repeats, repeat{c, make([][]byte, s.maxRows), make([]key.Kind, s.maxRows)})
		}
		used[slot] = true
	}
	return s
}

func grid[T any](columns, rows int) [][]T {
	return slices.Collect(slices.Chunk(make([]T, columns*rows), rows))
}

// Memory returns the most heap that the scanner holds, apart from the scratch of long rows.
func (s *Scanner) Memory() int {
	const slice = 24
	n := 2*len(s.marks) + (slice+1)*s.maxRows*(1+len(s.slots)) + slice*step + 4*slice*len(s.slots)
	if s.dialect.Format != Lines {
		n += scratchSize
	}
	if s.json != nil {
		n += s.json.memory()
	}
	if s.typed != nil {
		n += typed.PickerMemory
	}
	return n
}

// MaxRows returns the most rows of a batch, which falls with the number of wanted columns.
func (s *Scanner) MaxRows() int { return s.maxRows }

// Reset starts on data, which must be whole rows: see Dialect.Cut. The last one may lack its line end.
func (s *Scanner) Reset(data []byte) {
	s.data, s.at, s.dropped, s.lastRow = data, 0, format.Dropped{}, nil
	s.stretchEnd = len(data)
	if s.dialect.Comment != "" {
		s.stretchEnd = 0
	}
	s.delimited.base, s.delimited.next, s.delimited.end, s.odd, s.block = 0, 0, 0, oddBytes{}, nil
}

// ResetBlock starts on the rows of a raw block.
func (s *Scanner) ResetBlock(b *rawfile.Block) {
	if s.dialect.Format == Delimited && s.options.Width == 1 {
		s.nextStretch(b, 0, b.Payloads())
	} else {
		s.Reset(b.Payloads())
	}
}

// nextStretch starts on rest, the block's rows from the given one, and stops before a bare LF that follows a CR:
// scanned together, they would be one line end.
func (s *Scanner) nextStretch(b *rawfile.Block, row int, rest []byte) {
	for n := 0; row < b.Len(); row++ {
		if n > 0 && n < len(rest) && rest[n-1] == '\r' && rest[n] == '\n' {
			s.Reset(rest[:n])
			s.block, s.blockRow, s.blockRest = b, row, rest[n:]
			return
		}
		n += len(b.Payload(row))
	}
	s.Reset(rest)
}

// Next fills b with at least one row, or returns io.EOF after the last. A bad row is a *RowError, which comes
// in its place among the batches; the scanner can go on after it. Any other error is from Grow.
func (s *Scanner) Next(b *Batch) error {
	s.scratch, s.lastRow = s.small[:0], nil
	var n int
	var err error
	for n == 0 && err == nil {
		switch {
		case s.at == len(s.data) && s.block != nil:
			s.nextStretch(s.block, s.blockRow, s.blockRest)
		case s.at == len(s.data):
			err = io.EOF
		case s.at >= s.stretchEnd:
			s.passComments()
		case s.dialect.Format == Lines:
			n = s.scanLines()
		case s.dialect.Rare():
			n, err = s.scanRare()
		case s.dialect.Format == Delimited:
			n, err = s.scanDelimited()
		case s.dialect.Format == Typed:
			n, err = s.scanTyped()
		default:
			n, err = s.scanJSON()
		}
	}
	s.publish(b, n)
	return err
}

// publish lists the columns as they were asked for.
func (s *Scanner) publish(b *Batch, n int) {
	*b = Batch{Rows: s.rows[:n], Cols: s.batch.Cols, Kinds: s.batch.Kinds}
	for c, slot := range s.slots {
		b.Cols[c] = s.cols[slot][:n]
		if b.Kinds != nil {
			b.Kinds[c] = s.kinds[slot][:n]
		}
	}
	for _, r := range s.repeats {
		b.Cols[r.column] = append(r.values[:0], b.Cols[r.column]...)
		if b.Kinds != nil {
			b.Kinds[r.column] = append(r.kinds[:0], b.Kinds[r.column]...)
		}
	}
}

// Offset returns where in the data a row of the current batch starts.
func (s *Scanner) Offset(row []byte) int {
	if s.lastRow != nil && len(row) > 0 && &row[0] == &s.lastRow[0] {
		return s.lastRowAt
	}
	return cap(s.data) - cap(row)
}

// Dropped counts the lines that were passed over since Reset.
func (s *Scanner) Dropped() format.Dropped { return s.dropped }

// Seen reports for each wanted path whether any row so far had it, if only as null. Reset does not clear it.
func (s *Scanner) Seen() []bool {
	if s.json == nil {
		return nil
	}
	seen := make([]bool, len(s.slots))
	for c, slot := range s.slots {
		seen[c] = s.json.seen[slot]
	}
	return seen
}

// window returns the text for one batch, with a byte to look ahead.
func (s *Scanner) window() []byte { return s.data[s.at:min(s.stretchEnd, s.at+BatchBytes+1)] }

func (s *Scanner) scanLines() int {
	end := s.dialect.End()[0]
	if n := min(markLines(s.window(), s.marks[1:], BatchRows, end), BatchRows); n > 0 {
		sliceLines(s.rows[:n], s.data[s.at:], s.marks)
		s.at += int(s.marks[n])
		return n
	}
	// What is left is one long line, or less than a step.
	n := 0
	for start := s.at; s.at < s.stretchEnd && s.at-start < step; n++ {
		line := s.data[s.at:]
		if i := bytes.IndexByte(line, end); i >= 0 {
			line = line[:i]
		}
		s.rows[n], s.at = line, min(s.at+len(line)+1, len(s.data))
	}
	return n
}

// reserve makes room in scratch for n more bytes, which fit the small one unless the row is long and alone.
func (s *Scanner) reserve(n int) (err error) {
	switch {
	case n == 0 || len(s.scratch)+n+valueSlack <= cap(s.scratch):
	case n+valueSlack <= scratchSize:
		s.small = make([]byte, 0, scratchSize)
		s.scratch = s.small
	case s.options.Grow == nil:
		s.scratch = make([]byte, 0, n+valueSlack)
	default:
		s.scratch, err = s.options.Grow(n + valueSlack)
		s.scratch = s.scratch[:0]
	}
	return err
}

// takeRow makes the next length bytes row i of the batch, and reserves scratch for its escaped values. A row
// that lacks a line end must be alone in its batch.
func (s *Scanner) takeRow(i, length, escaped int) error {
	row := s.data[s.at : s.at+length]
	if s.dialect.Terminated(row) {
		s.rows[i], s.at = row, s.at+length
		return s.reserve(escaped)
	}
	if err := s.reserve(escaped + length + len(s.dialect.End())); err != nil {
		return err
	}
	s.scratch = s.dialect.Terminate(append(s.scratch, row...))
	s.rows[i], s.lastRow, s.lastRowAt = s.scratch, s.scratch, s.at
	s.at += length
	return nil
}

// reject steps over a bad row of the given length.
func (s *Scanner) reject(err *RowError, length int) error {
	err.Row, err.Offset = s.data[s.at:s.at+length], s.at
	s.at += length
	return err
}
