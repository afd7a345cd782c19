package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

// The library that decodes Thrift allocates what a list claims, and recurses as deep as the bytes ask. So bytes are
// measured here before it sees them, and it is given no struct that has a list: those are walked an item at a time.

// ErrDamaged is wrapped by the error for a file that breaks the format.
var ErrDamaged = errors.New("the Parquet file is damaged")

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// maxThriftDepth is twice that of Parquet's own structs.
const maxThriftDepth = 16

// measure returns the size of the value at the front of data, or -1 if that is cut short or malformed.
func measure(data []byte, typ thrift.Type, depth int) int {
	size := -1
	switch typ {
	case thrift.TRUE, thrift.FALSE, thrift.I8:
		size = 1
	case thrift.DOUBLE:
		size = 8
	case thrift.UUID:
		size = 16
	case thrift.I16, thrift.I32, thrift.I64:
		if _, n := binary.Uvarint(data); n > 0 {
			size = n
		}
	case thrift.BINARY:
		if length, n := binary.Uvarint(data); n > 0 && length <= uint64(len(data)) {
			size = n + int(length)
		}
	case thrift.LIST, thrift.SET:
		size = walkList(data, depth, func([]byte) bool { return true })
	case thrift.STRUCT:
		size = walkStruct(data, depth, func(int, thrift.Type, []byte) {})
	}
	if size > len(data) {
		return -1
	}
	return size
}

// listHead returns how many items a list claims, their type, and where the first starts, which is 0 after a fault.
func listHead(data []byte) (count uint64, typ thrift.Type, at int) {
	const longForm = 15
	if len(data) == 0 {
		return 0, 0, 0
	}
	if count, typ = uint64(data[0]>>4), thrift.Type(data[0]&15); count < longForm {
		return count, typ, 1
	}
	count, n := binary.Uvarint(data[1:])
	if n <= 0 {
		return 0, 0, 0
	}
	return count, typ, 1 + n
}

func walkList(data []byte, depth int, visit func(item []byte) bool) int {
	count, typ, at := listHead(data)
	if at == 0 || depth > maxThriftDepth {
		return -1
	}
	for range count {
		size := measure(data[at:], typ, depth+1)
		if size < 0 || !visit(data[at:at+size]) {
			return -1
		}
		at += size
	}
	return at
}

func walkStruct(data []byte, depth int, visit func(id int, typ thrift.Type, value []byte)) int {
	for at, id := 0, 0; at < len(data) && depth <= maxThriftDepth; {
		head := data[at]
		at++
		if head == 0 {
			return at
		}
		id += int(head >> 4)
		if head>>4 == 0 {
			given, n := binary.Varint(data[at:])
			if n <= 0 {
				return -1
			}
			id, at = int(given), at+n
		}
		typ, size := thrift.Type(head&15), 0
		if typ != thrift.TRUE && typ != thrift.FALSE { // which are the value too
			if size = measure(data[at:], typ, depth+1); size < 0 {
				return -1
			}
		}
		visit(id, typ, data[at:at+size])
		at += size
	}
	return -1
}

// items yields those of a list that has been measured.
func items(list []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) { walkList(list, 0, yield) }
}

// A thriftDecoder decodes structs that have been measured. Their strings point into the bytes.
type thriftDecoder struct {
	reader  thrift.BytesReader
	decoder *thrift.Decoder
}

func (d *thriftDecoder) decode(data []byte, into any) error {
	if d.reader == nil {
		d.reader = new(thrift.CompactProtocol).NewReaderFromBytes(nil)
		d.decoder = thrift.NewDecoder(d.reader)
	}
	d.reader.ResetBytes(data)
	return d.decoder.Decode(into)
}

// A thriftEncoder gathers encoded structs, and the pieces of those that are too large to build whole.
type thriftEncoder struct {
	bytes.Buffer
	writer  thrift.Writer
	encoder *thrift.Encoder
}

func newThriftEncoder() *thriftEncoder {
	e := &thriftEncoder{}
	e.writer = new(thrift.CompactProtocol).NewWriter(&e.Buffer)
	e.encoder = thrift.NewEncoder(e.writer)
	return e
}

// Writing to a buffer does not fail, and neither does encoding Parquet's own structs.

func (e *thriftEncoder) value(v any) { _ = e.encoder.Encode(v) }

// field starts the field whose number is so much above that of the last.
func (e *thriftEncoder) field(step int16, typ thrift.Type) {
	_ = e.writer.WriteField(thrift.Field{ID: step, Type: typ, Delta: true})
}

func (e *thriftEncoder) number(step int16, typ thrift.Type, n int64) {
	e.field(step, typ)
	_ = e.writer.WriteInt64(n)
}

// list starts a field that is a list of so many structs.
func (e *thriftEncoder) list(step int16, count int) {
	e.field(step, thrift.LIST)
	_ = e.writer.WriteList(thrift.List{Size: int32(count), Type: thrift.STRUCT})
}

func (e *thriftEncoder) endStruct() { _ = e.writer.WriteField(thrift.Field{Type: thrift.STOP}) }
