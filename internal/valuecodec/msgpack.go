package valuecodec

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/vmihailenco/msgpack/v5"
)

// CheckMsgpack returns an error that names a part of t, unless msgpack brings every value of t back equal.
func CheckMsgpack(t reflect.Type) error { return checkMsgpack(t, "value", nil) }

// within lists the types that t lies in.
func checkMsgpack(t reflect.Type, path string, within []reflect.Type) error {
	if why := whyMsgpackLoses(t, within); why != "" {
		return fmt.Errorf("%s is of type %v, %s", path, t, why)
	}
	within = append(within, t)
	switch t.Kind() {
	case reflect.Pointer:
		return checkMsgpack(t.Elem(), path, within)
	case reflect.Map:
		if err := checkMsgpack(t.Key(), "a key of "+path, within); err != nil {
			return err
		}
		fallthrough
	case reflect.Slice, reflect.Array:
		return checkMsgpack(t.Elem(), path+"[]", within)
	case reflect.Struct:
		return checkMsgpackFields(t, path, within)
	}
	return nil
}

func checkMsgpackFields(t reflect.Type, path string, within []reflect.Type) error {
	names := map[string]bool{}
	for field := range t.Fields() {
		name, path := field.Tag.Get("msgpack"), path+"."+field.Name
		if name == "" {
			name = field.Name
		}
		if !field.IsExported() || field.Anonymous || name == "-" || strings.ContainsAny(name, ",:' ") || names[name] || isLeftOut(field) {
			return fmt.Errorf("%s is not an exported field with a name of its own and no options", path)
		}
		names[name] = true
		if err := checkMsgpack(field.Type, path, within); err != nil {
			return err
		}
	}
	return nil
}

func whyMsgpackLoses(t reflect.Type, within []reflect.Type) string {
	switch reflect.New(t).Interface().(type) {
	case msgpack.CustomEncoder, msgpack.CustomDecoder, msgpack.Marshaler, msgpack.Unmarshaler,
		encoding.BinaryMarshaler, encoding.BinaryUnmarshaler, encoding.TextMarshaler, encoding.TextUnmarshaler:
		return "which has an encoding of its own that may leave things out"
	}
	if slices.Contains(within, t) {
		return "which may hold itself"
	}
	switch t.Kind() {
	case reflect.Interface, reflect.Complex64, reflect.Complex128, reflect.Uintptr:
		return "which msgpack does not keep"
	case reflect.Pointer:
		if k := t.Elem().Kind(); k == reflect.Pointer || k == reflect.Slice || k == reflect.Map {
			return "which can be nil in two ways"
		}
	}
	return whyRefused(t)
}
