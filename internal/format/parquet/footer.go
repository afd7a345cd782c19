package parquet

import (
	"bufio"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/rawfile"
)

// createdBy has the form that readers parse. Its number is that of this writer, and changes if they must tell it apart.
const createdBy = "xsort version 1"

// An assembler gathers the pages of stripes into row groups, and writes the file. The stripes use it in their order.
type assembler struct {
	fields   []field
	codec    format.CompressionCodec
	sorting  []format.SortingColumn
	metadata []rawfile.Pair

	out    *bufio.Writer
	buffer []byte // holds a block
	thrift *thriftEncoder
	offset int64

	// Of the row group so far.
	stripes []storedStripe
	chunks  []part
	rows    int64

	groups    blob // their metadata
	numGroups int
	numRows   int64
}

// A storedStripe has, for each leaf, where its pages end and where its dictionary does.
type storedStripe struct {
	blob
	ends [][2]uint32
}

func (a *assembler) addStripe(e *stripeEncoder) error {
	stored := storedStripe{e.blob, make([][2]uint32, len(e.parts))}
	for _, f := range a.fields {
		for i := range f.leaves {
			l := &f.leaves[i]
			p, c := &e.parts[l.index], &a.chunks[l.index]
			stored.ends[l.index] = [2]uint32{uint32(p.end), uint32(p.dictionaryEnd)}
			c.entries, c.nulls, c.plainSize = c.entries+p.entries, c.nulls+p.nulls, c.plainSize+p.plainSize
			c.indexed, c.plain = c.indexed || p.indexed, c.plain || p.plain
			c.merge(l, &p.extremes)
		}
	}
	a.stripes, a.rows = append(a.stripes, stored), a.rows+int64(len(e.stripe.cursors))
	if !e.stripe.endsGroup {
		return nil
	}
	return a.writeGroup()
}

func (a *assembler) begin() {
	if a.offset == 0 {
		_, _ = a.out.WriteString(Magic) // Flush reports it
		a.offset = int64(len(Magic))
	}
}

// keepThrift moves what has been encoded to the metadata of the row groups.
func (a *assembler) keepThrift() {
	a.groups.append(a.thrift.Bytes())
	a.thrift.Reset()
}

func (a *assembler) writeGroup() error {
	a.begin()
	start, plainSize := a.offset, int64(0)
	a.thrift.list(1, len(a.chunks))
	for _, f := range a.fields {
		for i, place := range f.typ.Leaves() {
			l := &f.leaves[i]
			meta, err := a.writeChunk(l)
			if err != nil {
				return err
			}
			meta.PathInSchema, plainSize = append([]string{f.name}, place.Path...), plainSize+meta.TotalUncompressedSize
			a.thrift.value(&format.ColumnChunk{MetaData: meta})
			a.keepThrift()
		}
	}
	a.thrift.number(1, thrift.I64, plainSize)
	a.thrift.number(1, thrift.I64, a.rows)
	step := int16(2)
	if len(a.sorting) > 0 {
		a.thrift.list(1, len(a.sorting))
		for i := range a.sorting {
			a.thrift.value(&a.sorting[i])
		}
		step = 1
	}
	a.thrift.number(step, thrift.I64, start)
	a.thrift.number(1, thrift.I64, a.offset-start)
	a.thrift.endStruct()
	a.keepThrift()
	for i := range a.stripes {
		a.stripes[i].release()
	}
	a.stripes, a.numGroups, a.numRows, a.rows = a.stripes[:0], a.numGroups+1, a.numRows+a.rows, 0
	return nil
}

func (a *assembler) copy(from *storedStripe, start, end uint32) error {
	a.offset += int64(end - start)
	return from.copyTo(a.out, int(start), int(end), a.buffer)
}

func (a *assembler) writeChunk(l *leaf) (meta format.ColumnMetaData, err error) {
	c, start := &a.chunks[l.index], a.offset
	meta = format.ColumnMetaData{
		Type: l.physical, Encoding: []format.Encoding{format.Plain, format.RLE}, Codec: a.codec,
		NumValues: c.entries, TotalUncompressedSize: c.plainSize, Statistics: c.statistics(l, c.nulls),
	}
	if last := &a.stripes[len(a.stripes)-1]; c.indexed {
		meta.DictionaryPageOffset, meta.Encoding = start, append(meta.Encoding, format.RLEDictionary)
		err = a.copy(last, last.ends[l.index][0], last.ends[l.index][1])
	}
	meta.DataPageOffset = a.offset
	for i := 0; i < len(a.stripes) && err == nil; i++ {
		s, from := &a.stripes[i], uint32(0)
		if l.index > 0 {
			from = s.ends[l.index-1][1]
		}
		err = a.copy(s, from, s.ends[l.index][0])
	}
	meta.TotalCompressedSize = a.offset - start
	*c = part{extremes: extremes{least: c.least, greatest: c.greatest}}
	return meta, err
}

// writeThrift writes what has been encoded, and returns its size.
func (a *assembler) writeThrift() int {
	size, _ := a.thrift.WriteTo(a.out) // Flush reports it
	return int(size)
}

// writeFooter ends the file, and leaves the assembler ready for another.
func (a *assembler) writeFooter() error {
	a.begin()
	elements := []format.SchemaElement{{Name: "schema", NumChildren: thrift.New(int32(len(a.fields)))}}
	for _, f := range a.fields {
		column := typed.Field{Name: f.name, Repetition: typed.Required, Type: f.typ}
		if f.present > 0 {
			column.Repetition = typed.Optional
		}
		elements = appendElements(elements, column)
	}
	a.thrift.number(1, thrift.I32, 1)
	a.thrift.list(1, len(elements))
	for i := range elements {
		a.thrift.value(&elements[i])
	}
	a.thrift.number(1, thrift.I64, a.numRows)
	a.thrift.list(1, a.numGroups)
	size := a.writeThrift() + a.groups.size
	if err := a.groups.copyTo(a.out, 0, a.groups.size, a.buffer); err != nil {
		return err
	}
	a.encodeFooterEnd()
	size += a.writeThrift()
	_, _ = a.out.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(size)), Magic...))
	a.groups.release()
	a.offset, a.numGroups, a.numRows = 0, 0, 0
	return a.out.Flush()
}

func (a *assembler) encodeFooterEnd() {
	step := int16(2)
	if len(a.metadata) > 0 {
		a.thrift.list(1, len(a.metadata))
		for _, pair := range a.metadata {
			a.thrift.value(&format.KeyValue{Key: pair.Key, Value: pair.Value})
		}
		step = 1
	}
	a.thrift.field(step, thrift.BINARY)
	_ = a.thrift.writer.WriteString(createdBy) // to a buffer
	a.thrift.list(1, len(a.chunks))
	for range a.chunks {
		a.thrift.value(&format.ColumnOrder{Value: &format.TypeDefinedOrder{}})
	}
	a.thrift.endStruct()
}

// sortingColumns returns as much of an order as Parquet can say.
func sortingColumns(fields []field, order []rawfile.SortKey) (sorting []format.SortingColumn) {
	for _, part := range order {
		spec, err := key.ParseSpec(part.Spec)
		i := slices.IndexFunc(fields, func(f field) bool { return f.name == spec.Column })
		if err != nil || i < 0 || fields[i].typ.IsNested() || !fields[i].leaves[0].hasOrder() {
			break
		}
		column := format.SortingColumn{ColumnIdx: int32(fields[i].leaves[0].index), Descending: spec.Desc, NullsFirst: spec.NullsFirst}
		spec.Desc, spec.NullsFirst = false, false
		if ordering, _, _ := strings.Cut(spec.Modifiers(), "="); ordering != fields[i].typ.Ordering() {
			break
		}
		sorting = append(sorting, column)
	}
	return sorting
}
