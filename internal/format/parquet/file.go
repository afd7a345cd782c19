// Package parquet reads and writes Parquet files within a memory cap. Rows come and go in the form of package typed.
//
// Reading has three steps. Open reads a file's footer. A Survey looks at the headers of the pages in use, and so
// knows the memory that they take. Then a File is cut into Pieces, which any number of Decoders read at once.
//
// A Writer cuts rows into stripes, which it encodes at once on several goroutines, and gathers their pages into row groups.
//
// Thrift, bit packing and the codecs come from libraries. The decoders of runs and deltas are here because those
// of the libraries expand a whole page at once, to whatever size it claims.
package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/row"
)

const (
	// Magic starts and ends a file.
	Magic = "PAR1"
	// EncryptedMagic does if the footer is encrypted.
	EncryptedMagic = "PARE"
	// tailSize is that of the footer's length and the magic bytes.
	tailSize = 8

	// elementMemory is the heap that one field of the schema was measured to take, rounded up.
	elementMemory = 512
	// mostMetadata bounds the keys and values that are kept, so that they fit the header of a raw file.
	mostMetadata = 256 << 10
	// pieceRows is the most rows of a piece. Usual row groups stay whole, and the pieces of a huge one span a page or more.
	pieceRows = 256 << 10
)

var errEncrypted = errors.New("the Parquet file is encrypted, which is not read; save it without encryption")

// A File is an open Parquet file. Its methods are for one goroutine at a time.
type File struct {
	// Schema has the file's columns and, as Origin, what else it says of them.
	Schema row.Schema
	Rows   int64

	data    io.ReaderAt
	dataEnd int64 // where the footer starts
	fields  []field
	leaves  int
	ordered bool // its statistics follow the order of each type

	footer mem.Sparse
	memory int64
	thrift thriftDecoder

	binding []source // for each column of the reader
	bounds  []bound

	groups     []byte // the metadata of the row groups that are still to come
	groupsLeft uint64
	group      *rowGroup // that is being cut
	next       int64     // the first row that has not been handed out
}

// A FooterError says that a footer takes more than the limit.
type FooterError struct{ Memory int64 }

func (e *FooterError) Error() string { return "its footer takes " + mem.FormatSize(e.Memory) }

// Open reads the footer of a file, and holds it until Close. The caller accounts for its Memory, which is at most limit.
func Open(data io.ReaderAt, size, limit int64) (_ *File, err error) {
	length, err := footerLength(data, size)
	if err != nil {
		return nil, err
	}
	f := &File{data: data, dataEnd: size - tailSize - length, memory: length + mem.PageSize}
	if f.memory > limit {
		return nil, &FooterError{f.memory}
	}
	footer, err := f.footer.Map(int(length))
	if err == nil {
		err = readAt(data, footer, f.dataEnd)
	}
	if err == nil {
		err = f.parseFooter(footer, limit)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func footerLength(data io.ReaderAt, size int64) (int64, error) {
	var tail [tailSize]byte
	if size >= int64(len(Magic)+tailSize) {
		if err := readAt(data, tail[:], size-tailSize); err != nil {
			return 0, err
		}
	}
	length := int64(binary.LittleEndian.Uint32(tail[:]))
	switch {
	case string(tail[4:]) == EncryptedMagic:
		return 0, errEncrypted
	case string(tail[4:]) != Magic:
		return 0, errors.New("the Parquet file is cut short: it has no footer; get a whole copy")
	case length > size-tailSize-int64(len(Magic)):
		return 0, damaged("its footer claims more bytes than the file has")
	}
	return length, nil
}

func readAt(data io.ReaderAt, buf []byte, offset int64) error {
	switch n, err := data.ReadAt(buf, offset); {
	case n == len(buf):
		return nil
	case err == io.EOF:
		return errors.New("it has shrunk while it was read")
	default:
		return err
	}
}

// Close gives back the footer. Pieces stay good for as long as the file's data is open.
func (f *File) Close() {
	f.groups, f.groupsLeft = nil, 0
	f.footer.Free()
}

// Memory returns what the file holds.
func (f *File) Memory() int64 { return f.memory }

// SchemaMemory returns the heap that its Schema keeps.
func (f *File) SchemaMemory() (heap int64) {
	const perItem = 128
	for _, column := range f.Schema.Columns {
		heap += int64(perItem + 2*len(column.Name) + len(column.Storage))
	}
	for _, pair := range f.Schema.Origin.Metadata {
		heap += int64(perItem + len(pair.Key) + len(pair.Value))
	}
	return heap
}

// The numbers of the fields of FileMetaData, and of RowGroup.
const (
	schemaField     = 2
	groupsField     = 4
	metadataField   = 5
	ordersField     = 7
	encryptionField = 8

	chunksField    = 1
	groupRowsField = 3
)

func (f *File) parseFooter(footer []byte, limit int64) error {
	var lists [encryptionField + 1][]byte
	size := walkStruct(footer, 0, func(id int, typ thrift.Type, value []byte) {
		if id > 0 && id < len(lists) && (typ == thrift.LIST || id == encryptionField) {
			lists[id] = value
		}
	})
	switch {
	case size < 0 || lists[schemaField] == nil || lists[groupsField] == nil:
		return damaged("its footer cannot be decoded")
	case lists[encryptionField] != nil:
		return errEncrypted
	}
	count, _, _ := listHead(lists[schemaField])
	heap := int64(count)*elementMemory + int64(4*len(lists[schemaField])+min(len(lists[metadataField]), mostMetadata))
	if f.memory += heap; f.memory > limit {
		return &FooterError{f.memory}
	}
	if err := f.parseSchema(lists[schemaField]); err != nil {
		return err
	}
	f.ordered = lists[ordersField] != nil
	f.keepMetadata(lists[metadataField])
	return f.countRows(lists[groupsField])
}

func (f *File) keepMetadata(list []byte) {
	room := mostMetadata
	for item := range items(list) {
		var pair format.KeyValue
		const perPair = 64
		if f.thrift.decode(item, &pair) == nil && len(item)+perPair <= room {
			room -= len(item) + perPair
			f.Schema.Origin.Metadata = append(f.Schema.Origin.Metadata, rawfile.Pair{Key: strings.Clone(pair.Key), Value: strings.Clone(pair.Value)})
		}
	}
}

// maxRows keeps sums of claimed counts from overflowing.
const maxRows = 1 << 50

// countRows adds up the row groups. Some writers give the file's own count wrongly.
func (f *File) countRows(list []byte) error {
	var lastChunks []byte
	for item := range items(list) {
		rows, chunks, _ := parseGroup(item)
		count, _, _ := listHead(chunks)
		if f.Rows += rows; rows < 0 || rows > maxRows || f.Rows > maxRows || count != uint64(f.leaves) {
			return damaged("a row group does not fit the schema")
		}
		lastChunks = chunks
	}
	if err := f.checkNotJoined(lastChunks); err != nil {
		return err
	}
	var at int
	f.groupsLeft, _, at = listHead(list)
	f.groups = list[at:]
	return nil
}

// parseGroup returns the rows and the list of column chunks of the row group at the front of data, and its size.
func parseGroup(data []byte) (rows int64, chunks []byte, size int) {
	size = walkStruct(data, 0, func(id int, typ thrift.Type, value []byte) {
		if id == chunksField && typ == thrift.LIST {
			chunks = value
		} else if id == groupRowsField && typ == thrift.I64 {
			rows, _ = binary.Varint(value)
		}
	})
	return rows, chunks, size
}

// A rowGroup is what decoders need of one.
type rowGroup struct {
	file        *File
	first, rows int64
	chunks      []chunk // for each leaf of the file; only those in use are filled in
}

// A chunk is where the pages of one leaf of one row group are.
type chunk struct {
	offset  int64
	entries int64
	codec   format.CompressionCodec
}

// chunkMetadata is the part of format.ColumnChunk that is needed.
type chunkMetadata struct {
	Path string `thrift:"1,optional"`
	Meta struct {
		Codec      format.CompressionCodec `thrift:"4,required"`
		Entries    int64                   `thrift:"5,required"`
		Data       int64                   `thrift:"9,required"`
		Dictionary int64                   `thrift:"11,optional"`
		Statistics statistics              `thrift:"12,optional"`
	} `thrift:"3,required"`
}

// A Piece is some consecutive rows of one row group.
type Piece struct {
	From, To int64 // among the rows of the file
	group    *rowGroup
}

// Next returns the next piece, or io.EOF. It leaves out the rows before from, and the row groups that start at to
// or later, or whose statistics rule out the bounds. Where pieces end depends on nothing but the file.
func (f *File) Next(from, to int64) (Piece, error) {
	for f.group == nil || max(f.next, from) >= f.group.first+f.group.rows {
		if f.group != nil {
			f.next, f.group = f.group.first+f.group.rows, nil
		}
		if f.groupsLeft == 0 || f.next >= to {
			return Piece{}, io.EOF
		}
		if err := f.nextGroup(from); err != nil {
			return Piece{}, err
		}
	}
	g := f.group
	pieces := (g.rows + pieceRows - 1) / pieceRows
	step := (g.rows + pieces - 1) / pieces
	start := max(f.next, from)
	f.next = g.first + min(g.rows, ((start-g.first)/step+1)*step)
	return Piece{start, f.next, g}, nil
}

// GroupAt returns the first row of the first row group that starts at that row or later, or else the number of rows.
// Call it before Next.
func (f *File) GroupAt(row int64) (first int64) {
	for groups, left := f.groups, f.groupsLeft; left > 0 && first < row; left-- {
		rows, _, size := parseGroup(groups)
		groups, first = groups[size:], first+rows
	}
	return first
}

// nextGroup steps past a row group, and makes it the one that is being cut unless it is of no use.
func (f *File) nextGroup(from int64) error {
	rows, list, size := parseGroup(f.groups)
	f.groups, f.groupsLeft = f.groups[size:], f.groupsLeft-1
	if rows == 0 || f.next+rows <= from {
		f.next += rows
		return nil
	}
	chunks := make([][]byte, 0, f.leaves)
	for item := range items(list) {
		chunks = append(chunks, item)
	}
	if f.rulesOut(chunks, rows) {
		f.next += rows
		return nil
	}
	g := &rowGroup{file: f, first: f.next, rows: rows, chunks: make([]chunk, f.leaves)}
	for _, source := range f.binding {
		for i := range source.leaves() {
			var err error
			if l := &source.field.leaves[i]; g.chunks[l.index].entries == 0 {
				g.chunks[l.index], err = f.parseChunk(chunks[l.index], l, rows)
			}
			if err != nil {
				return source.field.blame(err)
			}
		}
	}
	f.group = g
	return nil
}

func (f *File) parseChunk(data []byte, l *leaf, rows int64) (chunk, error) {
	var c chunkMetadata
	if err := f.thrift.decode(data, &c); err != nil {
		return chunk{}, damaged("its metadata cannot be decoded")
	}
	offset := c.Meta.Data
	if c.Meta.Dictionary > 0 && (c.Meta.Dictionary < offset || offset == 0) {
		offset = c.Meta.Dictionary
	}
	switch {
	case c.Path != "":
		return chunk{}, fmt.Errorf("its values are in another file, %s; name the files of data themselves", row.Quote(c.Path))
	case offset < int64(len(Magic)) || offset >= f.dataEnd:
		return chunk{}, damaged("its pages lie outside the file")
	case c.Meta.Entries < rows || l.maxRep == 0 && c.Meta.Entries != rows:
		return chunk{}, damaged("it has %d values in a row group of %d rows", c.Meta.Entries, rows)
	}
	return chunk{offset, c.Meta.Entries, c.Meta.Codec}, nil
}

// A source is where the values of one of a reader's columns come from.
type source struct {
	field    *field // nil if every row has the constant
	constant []byte
}

func (s source) leaves() []leaf {
	if s.field == nil {
		return nil
	}
	return s.field.leaves
}

// A Place is where a file has a column of the rows that are to be made.
type Place struct {
	// Column is an index in its Schema. If it is row.Unlisted, every row has the field in Constant, or else null.
	Column   int
	Member   *typed.Member // if set, only this part of the column is meant
	Constant []byte
}

// Bind gives the place of each column of the rows. Call it before Next.
func (f *File) Bind(places []Place) {
	f.binding = make([]source, len(places))
	for i, place := range places {
		f.binding[i].constant = place.Constant
		if place.Column == row.Unlisted {
			continue
		}
		column := &f.fields[place.Column]
		if m := place.Member; m != nil {
			column = &field{name: column.name, typ: m.Type, present: column.present + int32(m.Def), leaves: column.leaves[m.First:m.End]}
		}
		f.binding[i].field = column
	}
}
