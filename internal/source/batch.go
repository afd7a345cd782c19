package source

import (
	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/row"
)

// A Batch is consecutive good rows, with what the Request asked for. It lives until the next call of Next.
type Batch struct {
	Rows       [][]byte   // in the dialect of the schema: lines without their line end, other rows with it
	Keys       [][][]byte // Keys[k][i]
	Values     [][][]byte // nil for null
	Kinds      [][]key.Kind
	Numbers    [][]decimal.Number
	NumberText [][][]byte
	Format     decimal.Format // of the numbers
	// Parsed has every column of the schema, or none.
	Parsed []row.ParsedColumn
	// LongValues says that the batch is one row whose computed values take more than the bytes of a usual batch.
	LongValues bool
	// Opaque is the header of a raw file that holds no text. Then Rows are its payloads, Keys[0] its keys, and there is nothing else.
	Opaque *rawfile.Header

	chunk *Chunk
	first int // its first row among those decoded
}

func newBatch(c *Chunk) Batch {
	values, numbers := len(c.in.selection.values), len(c.in.selection.numbers)
	return Batch{
		Values: make([][][]byte, values), Kinds: make([][]key.Kind, values),
		Numbers: make([][]decimal.Number, numbers), NumberText: make([][][]byte, numbers), chunk: c,
	}
}

// Len returns the number of rows.
func (b *Batch) Len() int { return len(b.Rows) }

// Input returns the number of the input that the rows are from.
func (b *Batch) Input() int { return b.chunk.input.index }

// Pos returns a number that grows in input order, by at least the length of each row as it was
// read, and that depends neither on the memory nor on the threads.
func (b *Batch) Pos(i int) uint64 { return b.chunk.end.Base + b.chunk.decoder.position(b.first+i) }

// Where returns the file and line of a row. It is cheap for rows in rising order.
func (b *Batch) Where(i int) Where { return b.chunk.decoder.where(b.first + i) }

// Codes returns for each row a number below row.MaxCodes, if the input has them. Rows with the same dictionary and code
// have the same Keys[0].
func (b *Batch) Codes() (dictionary uint64, codes []int32) {
	coded := &b.chunk.decoder.rows.Coded
	if coded.Codes == nil {
		return 0, nil
	}
	return coded.Dictionary, coded.Codes[b.first:][:b.Len()]
}

// Errorf returns an error about a row, with its place in front.
func (b *Batch) Errorf(i int, format string, args ...any) error {
	return b.Where(i).Errorf(format, args...)
}

// Reject diverts a row under --reject, and otherwise returns cause with the row's place. Call it for rows in rising order.
func (b *Batch) Reject(i int, cause error) error {
	if b.Opaque != nil {
		return b.Where(i).Wrap(cause)
	}
	return b.chunk.rejectOrdinal(b.chunk.decoder.rows.Ordinal(b.first+i), cause)
}
