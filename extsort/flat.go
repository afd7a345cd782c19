package extsort

import (
	"encoding"
	"encoding/binary"
	"reflect"
	"slices"
	"unsafe"

	"github.com/vmihailenco/msgpack/v5"
)

// A flatStruct lists the fields of a struct that holds only strings, numbers and booleans, and leaves
// msgpack nothing to decide. Runs that only this process reads carry such a struct as its fields
// back to back, which gives the same values much faster.
type flatStruct []flatField

// A flatField is a string, or else size bytes that hold no pointer.
type flatField struct {
	offset, size uintptr
	isString     bool
}

// flatten returns nil unless t is such a struct.
func flatten(t reflect.Type) (flat flatStruct) {
	if t.Kind() != reflect.Struct || encodesItself(t) {
		return nil
	}
	for field := range t.Fields() {
		kind := field.Type.Kind()
		switch value := reflect.Zero(field.Type); {
		case field.Anonymous, field.Tag.Get("msgpack") != "", encodesItself(field.Type):
			return nil
		case !field.IsExported():
		case kind == reflect.String, kind == reflect.Bool, value.CanInt(), value.CanUint(), value.CanFloat():
			flat = append(flat, flatField{field.Offset, field.Type.Size(), kind == reflect.String})
		default:
			return nil
		}
	}
	return flat
}

func encodesItself(t reflect.Type) bool {
	switch reflect.New(t).Interface().(type) {
	case msgpack.CustomEncoder, msgpack.Marshaler, encoding.BinaryMarshaler, encoding.TextMarshaler:
		return true
	}
	return false
}

// append appends the struct that value points to.
func (flat flatStruct) append(dst []byte, value unsafe.Pointer) []byte {
	for _, f := range flat {
		switch field := unsafe.Add(value, f.offset); {
		case f.isString:
			text := *(*string)(field)
			dst = append(binary.AppendUvarint(dst, uint64(len(text))), text...)
		case f.size == 8:
			dst = binary.NativeEndian.AppendUint64(dst, binary.NativeEndian.Uint64((*[8]byte)(field)[:]))
		default:
			dst = append(dst, unsafe.Slice((*byte)(field), f.size)...)
		}
	}
	return dst
}

// fill sets the struct that value points to from what append made. Its strings are parts of data.
func (flat flatStruct) fill(value unsafe.Pointer, data string) {
	for _, f := range flat {
		size := int(f.size)
		switch field := unsafe.Add(value, f.offset); {
		case f.isString:
			length, start := binary.Uvarint(unsafe.Slice(unsafe.StringData(data), len(data)))
			size = start + int(length)
			*(*string)(field) = data[start:size]
		case size == 8:
			copy((*[8]byte)(field)[:], data[:8])
		default:
			copy(unsafe.Slice((*byte)(field), size), data)
		}
		data = data[size:]
	}
}

// sharedText is the most that neighbouring values share in one allocation: keeping one of them keeps that much.
const sharedText = 512

// fillFlat sets values from their payloads.
func fillFlat[T any](flat flatStruct, values []T, payloads [][]byte) {
	hasStrings := slices.ContainsFunc(flat, func(f flatField) bool { return f.isString })
	var free []byte
	for i, payload := range payloads {
		if hasStrings {
			if len(payload) > len(free) {
				free = make([]byte, max(len(payload), sharedText))
			}
			n := copy(free, payload)
			payload, free = free[:n], free[n:]
		}
		flat.fill(unsafe.Pointer(&values[i]), unsafe.String(unsafe.SliceData(payload), len(payload)))
	}
}
