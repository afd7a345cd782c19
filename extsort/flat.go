package extsort

import (
	"encoding"
	"encoding/binary"
	"math"
	"reflect"

	"github.com/vmihailenco/msgpack/v5"
)

// A flatStruct lists the fields of a struct that holds only strings, numbers and booleans, and leaves
// msgpack nothing to decide. Runs that only this process reads carry such a struct as its fields
// back to back, which gives the same values much faster.
type flatStruct []flatField

type flatField struct {
	index int
	kind  reflect.Kind // String, Int64, Uint64, Float64 or Bool, for all of their sizes
}

// flatten returns nil unless t is such a struct.
func flatten(t reflect.Type) (flat flatStruct) {
	if t.Kind() != reflect.Struct || encodesItself(t) {
		return nil
	}
	for i := range t.NumField() {
		field := t.Field(i)
		kind := field.Type.Kind()
		switch value := reflect.Zero(field.Type); {
		case field.Anonymous, field.Tag.Get("msgpack") != "", encodesItself(field.Type):
			return nil
		case !field.IsExported():
			continue
		case value.CanInt():
			kind = reflect.Int64
		case value.CanUint():
			kind = reflect.Uint64
		case value.CanFloat():
			kind = reflect.Float64
		case kind != reflect.String && kind != reflect.Bool:
			return nil
		}
		flat = append(flat, flatField{i, kind})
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

func (flat flatStruct) append(dst []byte, value reflect.Value) []byte {
	for _, f := range flat {
		switch field := value.Field(f.index); f.kind {
		case reflect.String:
			text := field.String()
			dst = append(binary.AppendUvarint(dst, uint64(len(text))), text...)
		case reflect.Int64:
			dst = binary.AppendVarint(dst, field.Int())
		case reflect.Uint64:
			dst = binary.AppendUvarint(dst, field.Uint())
		case reflect.Float64:
			dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(field.Float()))
		default:
			if dst = append(dst, 0); field.Bool() {
				dst[len(dst)-1] = 1
			}
		}
	}
	return dst
}

// fill sets value from what append made. Its strings share one allocation.
func (flat flatStruct) fill(value reflect.Value, data []byte) {
	var text string
	for _, f := range flat {
		width := 1
		switch field := value.Field(f.index); f.kind {
		case reflect.String:
			if text == "" {
				text = string(data)
			}
			length, start := binary.Uvarint(data)
			width = start + int(length)
			field.SetString(text[len(text)-len(data):][start:width])
		case reflect.Int64:
			var n int64
			n, width = binary.Varint(data)
			field.SetInt(n)
		case reflect.Uint64:
			var n uint64
			n, width = binary.Uvarint(data)
			field.SetUint(n)
		case reflect.Float64:
			field.SetFloat(math.Float64frombits(binary.LittleEndian.Uint64(data)))
			width = 8
		default:
			field.SetBool(data[0] == 1)
		}
		data = data[width:]
	}
}
