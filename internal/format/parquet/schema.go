package parquet

import (
	"errors"
	"fmt"
	"strings"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/row"
)

// A field is one of a file's columns.
type field struct {
	name    string
	typ     *typed.Type
	present int32 // the definition level from which a value is not null
	leaves  []leaf
}

// A leaf is a column as Parquet stores it: one with values of its own.
type leaf struct {
	index    int // among those of the file
	typ      *typed.Type
	physical format.Type
	width    int // of a value; 0 for a bit and for a byte array
	// The greatest levels, as the file counts them.
	maxRep, maxDef int32
}

func (f *field) blame(err error) error { return fmt.Errorf("column %s: %w", row.Quote(f.name), err) }

// newField returns a column, given the elements of its leaves.
func newField(name string, t *typed.Type, optional bool, elements []format.SchemaElement, firstLeaf int) field {
	f := field{name: name, typ: t}
	if optional {
		f.present = 1
	}
	for i, l := range t.Leaves() {
		e := &elements[i]
		width := map[format.Type]int{format.Int32: 4, format.Float: 4, format.Int64: 8, format.Double: 8, format.Int96: 12}[e.Type.V]
		if e.Type.V == format.FixedLenByteArray {
			width = int(e.TypeLength.V)
		}
		f.leaves = append(f.leaves, leaf{firstLeaf + i, l.Type, e.Type.V, width, int32(l.MaxRep), int32(l.MaxDef) + f.present})
	}
	return f
}

// holdsWords reports whether the leaf's values are stored as numbers.
func (l *leaf) holdsWords() bool {
	return l.physical != format.ByteArray && l.physical != format.FixedLenByteArray && l.physical != format.Int96
}

// A schemaParser turns the flat list of a file's elements into types.
type schemaParser struct {
	rest   []format.SchemaElement
	leaves []format.SchemaElement // of the column so far
}

func (f *File) parseSchema(list []byte) error {
	count, _, _ := listHead(list)
	p := schemaParser{rest: make([]format.SchemaElement, 0, count)}
	for item := range items(list) {
		p.rest = append(p.rest, format.SchemaElement{})
		if err := f.thrift.decode(item, &p.rest[len(p.rest)-1]); err != nil {
			return damaged("its schema cannot be decoded")
		}
	}
	if len(p.rest) < 2 {
		return errors.New("the Parquet file has no columns")
	}
	columns := int(p.rest[0].NumChildren.V)
	f.Schema.Origin = &rawfile.Origin{}
	for p.rest = p.rest[1:]; len(p.rest) > 0; p.leaves = p.leaves[:0] {
		column, err := p.parseField(0)
		if column.Repetition == typed.Repeated { // a list, as the oldest files have it
			column.Type = &typed.Type{Kind: typed.List, Fields: []typed.Field{{Name: "array", Repetition: typed.Repeated, Type: column.Type}}}
		}
		if err == nil {
			err = column.Type.Prepare()
		}
		if err != nil {
			return fmt.Errorf("column %s cannot be read: %w", row.Quote(column.Name), err)
		}
		if column.Repetition != typed.Optional {
			f.Schema.Origin.Required = append(f.Schema.Origin.Required, len(f.fields))
		}
		f.fields = append(f.fields, newField(column.Name, column.Type, column.Repetition == typed.Optional, p.leaves, f.leaves))
		f.Schema.Columns = append(f.Schema.Columns, column.Type.Column(column.Name))
		f.leaves += len(p.leaves)
	}
	if len(f.fields) != columns {
		return damaged("its schema has %d columns, and claims %d", len(f.fields), columns)
	}
	f.Schema.Origin.Columns = fingerprint(f.Schema.Columns)
	return nil
}

var repetitions = map[format.FieldRepetitionType]typed.Repetition{format.Required: typed.Required, format.Optional: typed.Optional, format.Repeated: typed.Repeated}

func (p *schemaParser) parseField(depth int) (f typed.Field, err error) {
	if len(p.rest) == 0 || depth > typed.MaxDepth {
		return f, damaged("its fields are cut short, or nested more than %d deep", typed.MaxDepth)
	}
	e := &p.rest[0]
	p.rest = p.rest[1:]
	f.Name, f.Repetition = strings.Clone(e.Name), repetitions[e.RepetitionType.V]
	if e.NumChildren.V <= 0 && e.Type.Valid {
		p.leaves = append(p.leaves, *e)
		f.Type, err = leafType(e)
		return f, err
	}
	f.Type = &typed.Type{Kind: groupKind(e)}
	for range e.NumChildren.V {
		child, err := p.parseField(depth + 1)
		if err != nil {
			return f, err
		}
		f.Type.Fields = append(f.Type.Fields, child)
	}
	return f, nil
}

func groupKind(e *format.SchemaElement) typed.Kind {
	switch e.LogicalType.Value.(type) {
	case *format.ListType:
		return typed.List
	case *format.VariantType:
		return typed.Variant
	}
	_, isMap := e.LogicalType.Value.(*format.MapType)
	switch converted, valid := e.ConvertedType.Get(); {
	case valid && converted == deprecated.List:
		return typed.List
	// Old files mark the entries of a map, or the map itself, with MapKeyValue.
	case valid && converted == deprecated.MapKeyValue:
		isMap = e.RepetitionType.V != format.Repeated
	case valid && converted == deprecated.Map:
		isMap = true
	}
	if isMap {
		return typed.Map
	}
	return typed.Struct
}

// convertedTypes are the annotations from before there were logical types.
var convertedTypes = [...]string{
	deprecated.UTF8: "text", deprecated.Enum: "enum", deprecated.Json: "json", deprecated.Bson: "bson", deprecated.Interval: "interval",
	deprecated.Date: "date", deprecated.TimeMillis: "time(ms,utc)", deprecated.TimeMicros: "time(us,utc)",
	deprecated.TimestampMillis: "timestamp(ms,utc)", deprecated.TimestampMicros: "timestamp(us,utc)",
	deprecated.Int8: "int8", deprecated.Int16: "int16", deprecated.Int32: "int32", deprecated.Int64: "int",
	deprecated.Uint8: "uint8", deprecated.Uint16: "uint16", deprecated.Uint32: "uint32", deprecated.Uint64: "uint",
}

var plainTypes = [...]typed.Type{
	format.Boolean: {Kind: typed.Bool}, format.Int32: {Kind: typed.Int, Size: 32}, format.Int64: {Kind: typed.Int, Size: 64},
	format.Int96: {Kind: typed.Int96}, format.Float: {Kind: typed.Float, Size: 32}, format.Double: {Kind: typed.Float, Size: 64},
	format.ByteArray: {Kind: typed.Binary}, format.FixedLenByteArray: {Kind: typed.Fixed},
}

// leafType returns the type of an element. An annotation that is unknown is ignored, as the format asks.
func leafType(e *format.SchemaElement) (*typed.Type, error) {
	physical := e.Type.V
	if physical < 0 || int(physical) >= len(plainTypes) || physical == format.FixedLenByteArray && e.TypeLength.V < 1 {
		return nil, damaged("it has no known type")
	}
	t := logicalType(e.LogicalType.Value)
	switch converted, valid := e.ConvertedType.Get(); {
	case t != nil || !valid:
	case converted == deprecated.Decimal:
		t = &typed.Type{Kind: typed.Decimal, Size: int(e.Precision.V), Scale: int(e.Scale.V)}
	case converted >= 0 && int(converted) < len(convertedTypes):
		t, _ = typed.Parse(convertedTypes[converted]) // those that are not listed are for groups
	}
	if t == nil {
		plain := plainTypes[physical]
		if plain.Kind == typed.Fixed {
			plain.Size = int(e.TypeLength.V)
		}
		return &plain, nil
	}
	want, width := physicalType(t)
	anyBytes := physical == format.ByteArray || physical == format.FixedLenByteArray
	switch {
	case t.Kind == typed.Nothing:
	case t.Kind == typed.Decimal && (anyBytes || physical == format.Int32 || physical == format.Int64):
	case physical != want || want == format.FixedLenByteArray && width != int(e.TypeLength.V):
		return nil, damaged("its type %s cannot be stored as %s", t, physical)
	}
	return t, nil
}

func logicalType(logical format.LogicalTypeValue) *typed.Type {
	switch l := logical.(type) {
	case nil:
		return nil
	case *format.DecimalType:
		return &typed.Type{Kind: typed.Decimal, Size: int(l.Precision), Scale: int(l.Scale)}
	case *format.TimeType:
		return timeType(typed.Time, l.Unit, l.IsAdjustedToUTC)
	case *format.TimestampType:
		return timeType(typed.Timestamp, l.Unit, l.IsAdjustedToUTC)
	case *format.IntType:
		name := fmt.Sprint("int", l.BitWidth)
		if !l.IsSigned {
			name = "u" + name
		}
		t, _ := typed.Parse(name) // another width is an unknown annotation
		return t
	case *format.GeometryType:
		return &typed.Type{Kind: typed.Geometry, CRS: strings.Clone(l.CRS)}
	case *format.GeographyType:
		return &typed.Type{Kind: typed.Geography, CRS: strings.Clone(l.CRS), Scale: max(int(l.Algorithm), 0)}
	}
	for kind, plain := range annotations() {
		if plain.FieldID() == logical.FieldID() {
			return &typed.Type{Kind: kind}
		}
	}
	return nil
}

// annotations returns those of leaves that have no arguments.
func annotations() map[typed.Kind]format.LogicalTypeValue {
	return map[typed.Kind]format.LogicalTypeValue{
		typed.Text: &format.StringType{}, typed.JSON: &format.JsonType{}, typed.Enum: &format.EnumType{}, typed.BSON: &format.BsonType{},
		typed.UUID: &format.UUIDType{}, typed.Float16: &format.Float16Type{}, typed.Date: &format.DateType{}, typed.Nothing: &format.NullType{},
	}
}

func timeType(kind typed.Kind, unit format.TimeUnit, utc bool) *typed.Type {
	if unit.Value == nil {
		return nil
	}
	return &typed.Type{Kind: kind, Scale: 3 * int(unit.Value.FieldID()), UTC: utc}
}

func timeUnit(t *typed.Type) format.TimeUnit {
	return format.TimeUnit{Value: [...]format.TimeUnitValue{3: &format.MilliSeconds{}, 6: &format.MicroSeconds{}, 9: &format.NanoSeconds{}}[t.Scale]}
}

// physicalType returns how a leaf is written, and the width of a FixedLenByteArray.
func physicalType(t *typed.Type) (_ format.Type, width int) {
	const int32Digits = 9
	switch {
	case t.Kind == typed.Bool:
		return format.Boolean, 0
	case t.Kind == typed.Int96:
		return format.Int96, 0
	case t.Kind == typed.Float && t.Size == 32:
		return format.Float, 0
	case t.Kind == typed.Float:
		return format.Double, 0
	case t.Kind == typed.Date, t.Kind == typed.Nothing, t.Kind == typed.Time && t.Scale == 3,
		t.Kind == typed.Decimal && t.Size <= int32Digits, (t.Kind == typed.Int || t.Kind == typed.Uint) && t.Size <= 32:
		return format.Int32, 0
	case t.IsWord():
		return format.Int64, 0
	case t.Kind == typed.Decimal:
		return format.FixedLenByteArray, typed.DecimalSize(t.Size)
	case t.FixedSize() > 0:
		return format.FixedLenByteArray, t.FixedSize()
	}
	return format.ByteArray, 0
}

// appendElements appends the elements that describe a field and those within it.
func appendElements(elements []format.SchemaElement, f typed.Field) []format.SchemaElement {
	e := format.SchemaElement{Name: f.Name}
	for repetition, own := range repetitions {
		if own == f.Repetition {
			e.RepetitionType = thrift.New(repetition)
		}
	}
	if f.Type.IsNested() {
		e.NumChildren = thrift.New(int32(len(f.Type.Fields)))
	} else {
		physical, width := physicalType(f.Type)
		e.Type, e.TypeLength = thrift.New(physical), thrift.Null[int32]{V: int32(width), Valid: width > 0}
	}
	annotate(&e, f.Type)
	elements = append(elements, e)
	for _, child := range f.Type.Fields {
		elements = appendElements(elements, child)
	}
	return elements
}

// annotate gives an element its logical type and, for older readers, its converted type.
func annotate(e *format.SchemaElement, t *typed.Type) {
	logical := annotations()[t.Kind]
	switch t.Kind {
	case typed.Int, typed.Uint:
		if t.Kind == typed.Int && t.Size >= 32 {
			return
		}
		logical = &format.IntType{BitWidth: int8(t.Size), IsSigned: t.Kind == typed.Int}
	case typed.Decimal:
		logical = &format.DecimalType{Scale: int32(t.Scale), Precision: int32(t.Size)}
		e.ConvertedType, e.Scale, e.Precision = thrift.New(deprecated.Decimal), thrift.New(int32(t.Scale)), thrift.New(int32(t.Size))
	case typed.Time:
		logical = &format.TimeType{IsAdjustedToUTC: t.UTC, Unit: timeUnit(t)}
	case typed.Timestamp:
		logical = &format.TimestampType{IsAdjustedToUTC: t.UTC, Unit: timeUnit(t)}
	case typed.Geometry:
		logical = &format.GeometryType{CRS: t.CRS}
	case typed.Geography:
		logical = &format.GeographyType{CRS: t.CRS, Algorithm: format.EdgeInterpolationAlgorithm(t.Scale)}
	case typed.List:
		logical, e.ConvertedType = &format.ListType{}, thrift.New(deprecated.List)
	case typed.Map:
		logical, e.ConvertedType = &format.MapType{}, thrift.New(deprecated.Map)
	case typed.Variant:
		logical = &format.VariantType{SpecificationVersion: 1}
	}
	e.LogicalType.Value = logical
	if t.IsNested() {
		return
	}
	own := t.String()
	for converted, name := range convertedTypes {
		if name == own {
			e.ConvertedType = thrift.New(deprecated.ConvertedType(converted))
		}
	}
}
