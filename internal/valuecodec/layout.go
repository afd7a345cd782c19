// Package valuecodec turns Go values into bytes and back, so that they come back equal as
// reflect.DeepEqual has it, and floats bit for bit.
//
// It copies a value's memory, unexported fields too, and ignores a type's own marshalling methods, which may leave
// things out. The bytes refer to the tables of the [Codec] that made them, so they mean nothing to any other.
// A type that a copy cannot stand in for is refused.
package valuecodec

import (
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"
)

// A layout is the steps that copy a value of one type. The fields of nested structs are steps of the outermost.
type layout struct {
	typ   reflect.Type
	steps []step
	// plain types hold no pointer, and are copied as bytes. Leaves may hold strings too, and cannot be part of a cycle.
	plain, leaf bool
	hasStrings  bool // among its own steps
	// number is the type's place in Codec.dynamic, from 1, once it has been met in an interface.
	number int
	spare  reflect.Value // a zero value for borrow, unless it is in use
}

// borrow returns a zero value that has an address, which those in maps and interfaces lack.
func (l *layout) borrow() reflect.Value {
	value := l.spare
	if !value.IsValid() { // the first, or the type lies within itself
		return reflect.New(l.typ).Elem()
	}
	l.spare = reflect.Value{}
	return value
}

func (l *layout) giveBack(value reflect.Value) {
	value.SetZero()
	l.spare = value
}

func addressOf(value reflect.Value) unsafe.Pointer { return unsafe.Pointer(value.UnsafeAddr()) }

type stepKind uint8

const (
	plainStep stepKind = iota
	stringStep
	arrayStep
	pointerStep
	sliceStep
	mapStep
	interfaceStep
	zoneStep // a *time.Location
	addrStep // a netip.Addr, whose family is the address of a variable
)

type step struct {
	kind         stepKind
	offset, size uintptr
	typ          reflect.Type
	elem, key    *layout
}

var (
	errorType = reflect.TypeFor[error]()
	zoneType  = reflect.TypeFor[*time.Location]()
	addrType  = reflect.TypeFor[netip.Addr]()
)

// layouts holds one layout for each type, so that recursive types end.
type layouts map[reflect.Type]*layout

// of returns the layout of t. path names the place where t was met, for errors.
func (known layouts) of(t reflect.Type, path string) (*layout, error) {
	if l := known[t]; l != nil {
		return l, nil
	}
	l := &layout{typ: t}
	known[t] = l
	if err := known.addSteps(l, t, 0, path); err != nil {
		return nil, err
	}
	l.plain = t.Size() == 0 || len(l.steps) == 1 && l.steps[0].kind == plainStep && l.steps[0].size == t.Size()
	l.leaf = !slices.ContainsFunc(l.steps, func(s step) bool { return s.kind != plainStep && s.kind != stringStep })
	return l, nil
}

// addSteps adds the steps for a t that lies at offset.
func (known layouts) addSteps(l *layout, t reflect.Type, offset uintptr, path string) (err error) {
	if t.Size() == 0 {
		return nil
	}
	if why := whyRefused(t); why != "" {
		return fmt.Errorf("%s is of type %v, %s", path, t, why)
	}
	s := step{offset: offset, size: t.Size(), typ: t}
	switch kind := t.Kind(); {
	case isPlain(t):
		l.addPlain(s)
		return nil
	case kind == reflect.String:
		s.kind, l.hasStrings = stringStep, true
	case kind == reflect.Interface:
		s.kind = interfaceStep
	case isZone(t):
		s.kind = zoneStep
	case isAddr(t):
		s.kind = addrStep
	case kind == reflect.Struct:
		return known.addFields(l, t, offset, path)
	case kind == reflect.Pointer:
		s.kind = pointerStep
		s.elem, err = known.of(t.Elem(), path)
	case kind == reflect.Map:
		s.kind = mapStep
		if s.key, err = known.of(t.Key(), "a key of "+path); err == nil {
			s.elem, err = known.of(t.Elem(), path+"[]")
		}
	case kind == reflect.Slice:
		s.kind = sliceStep
		s.elem, err = known.of(t.Elem(), path+"[]")
	default:
		s.kind = arrayStep
		s.elem, err = known.of(t.Elem(), path+"[]")
	}
	l.steps = append(l.steps, s)
	return err
}

func (known layouts) addFields(l *layout, t reflect.Type, offset uintptr, path string) error {
	for field := range t.Fields() {
		if isLeftOut(field) {
			continue
		}
		if err := known.addSteps(l, field.Type, offset+field.Offset, path+"."+field.Name); err != nil {
			return err
		}
	}
	return nil
}

// addPlain joins neighbouring fields, so that they take one copy.
func (l *layout) addPlain(s step) {
	if n := len(l.steps); n > 0 {
		if last := &l.steps[n-1]; last.kind == plainStep && last.offset+last.size == s.offset {
			last.size += s.size
			return
		}
	}
	l.steps = append(l.steps, s)
}

func isLeftOut(field reflect.StructField) bool { return field.Tag.Get("extsort") == "-" }

func isZone(t reflect.Type) bool { return t.Kind() == reflect.Pointer && t.Elem() == zoneType.Elem() }

// isAddr also holds for a type that is defined as netip.Addr.
func isAddr(t reflect.Type) bool { return t.Kind() == reflect.Struct && t.ConvertibleTo(addrType) }

func isScalar(t reflect.Type) bool { return t.Kind() >= reflect.Bool && t.Kind() <= reflect.Complex128 }

func isPlain(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return isPlain(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if isLeftOut(field) || !isPlain(field.Type) {
				return false
			}
		}
		return true
	}
	return isScalar(t)
}

// comparesAddress reports whether == on t looks at a pointer, and so tells a copy from its original.
func comparesAddress(t reflect.Type) bool {
	switch {
	case t.Size() == 0, isZone(t), isAddr(t):
		return false
	case t.Kind() == reflect.Array:
		return comparesAddress(t.Elem())
	case t.Kind() == reflect.Struct:
		for field := range t.Fields() {
			if comparesAddress(field.Type) {
				return true
			}
		}
	}
	return t.Kind() == reflect.Pointer
}

// whyRefused says why a copy of a t would not do, if it would not. It does not look into t's parts.
func whyRefused(t reflect.Type) string {
	switch kind := t.Kind(); {
	case kind == reflect.Func, kind == reflect.Chan, kind == reflect.UnsafePointer:
		return "which cannot be copied"
	case kind == reflect.Pointer && strings.HasPrefix(t.Elem().Name(), "_Ctype_"):
		return "which points to C's memory"
	case kind == reflect.Interface && t.Implements(errorType):
		return "and errors.Is would not know a copy"
	case kind == reflect.Map && comparesAddress(t.Key()):
		return "whose keys are addresses, so a copy would have other keys"
	case kind == reflect.Struct && slices.ContainsFunc(slices.Collect(t.Fields()), belongsToAddress):
		return "which is known by its address, so a copy would be another"
	}
	return ""
}

// belongsToAddress knows the standard library's types that compare their own pointers: a unique.Handle, and
// a list, whose end is a pointer into itself. It goes by the field, which a type defined as one of them has too.
func belongsToAddress(field reflect.StructField) bool {
	return field.PkgPath == "unique" || field.PkgPath == "container/list"
}
