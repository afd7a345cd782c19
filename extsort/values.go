package extsort

import (
	"bytes"
	"context"
	"encoding"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"unsafe"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/swar"
	"github.com/xsort/xsort/rawfmt"
)

// Values sorts values of any type that msgpack can carry: a struct keeps its exported fields, and a
// time its instant but not its zone. It serves one goroutine.
//
// Decoded values live on the heap, outside Config.Memory: one range of them for each worker.
type Values[T any] struct {
	sorter    *mergesort.Sorter
	appendKey func(dst []byte, value T) []byte
	key       []byte
	value     T // encoded through a pointer, which saves a copy on the heap
	payload   bytes.Buffer
	encoder   *msgpack.Encoder
	flat      flatStruct // nil if values travel as msgpack
	fields    []byte
	err       error
}

// NewValues starts a sort by the key that appendKey appends to dst, usually with package sortkey.
func NewValues[T any](ctx context.Context, config Config, appendKey func(dst []byte, value T) []byte) (*Values[T], error) {
	if t := reflect.TypeFor[T](); losesAll(t) {
		return nil, fmt.Errorf("extsort: %v has no exported field, so its values would come back empty", t)
	}
	config.Header.Payload = rawfmt.PayloadMsgpack
	s, err := mergesort.New(ctx, config.inner())
	if err != nil {
		return nil, err
	}
	v := &Values[T]{sorter: s, appendKey: appendKey}
	v.encoder = msgpack.NewEncoder(&v.payload)
	v.encoder.UseArrayEncodedStructs(config.Keep == nil) // field names are only for people who read kept runs
	if config.Keep == nil {
		v.flat = flatten(reflect.TypeFor[T]())
	}
	return v, nil
}

// losesAll reports whether t is a struct, or a pointer to one, of which msgpack would carry nothing.
func losesAll(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || t.NumField() == 0 || slices.ContainsFunc(reflect.VisibleFields(t), reflect.StructField.IsExported) {
		return false
	}
	switch reflect.New(t).Interface().(type) {
	case msgpack.CustomEncoder, msgpack.Marshaler, encoding.BinaryMarshaler, encoding.TextMarshaler:
		return false
	}
	return true
}

// Add adds a copy of value.
func (v *Values[T]) Add(value T) error {
	v.value, v.key = value, v.appendKey(v.key[:0], value)
	if v.flat != nil {
		v.fields = v.flat.append(v.fields[:0], unsafe.Pointer(&v.value))
		return v.sorter.Add(v.key, v.fields)
	}
	v.payload.Reset()
	if err := v.encoder.Encode(&v.value); err != nil {
		return err
	}
	return v.sorter.Add(v.key, v.payload.Bytes())
}

// All ends the input and yields the values in order. Check Err afterwards.
func (v *Values[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		s := v.sorter
		decoded := make([][]T, s.Plan().Workers)
		l := s.Relay(func(r *mergesort.Range) (err error) {
			decoded[r.Worker()], err = v.decodeAll(r, decoded[r.Worker()][:0])
			return err
		})
		defer l.Close()
		for {
			var r *mergesort.Range
			if r, v.err = l.Next(); r == nil {
				return
			}
			for _, value := range decoded[r.Worker()] {
				if !yield(value) {
					return
				}
			}
		}
	}
}

func (v *Values[T]) decodeAll(r *mergesort.Range, values []T) ([]T, error) {
	values = slices.Grow(values, r.Len())[:r.Len()]
	clear(values)
	const batchRows = 64
	var batch [batchRows][]byte
	var reader bytes.Reader
	decoder := msgpack.NewDecoder(&reader)
	for at := 0; at < len(values); at += batchRows {
		payloads := batch[:r.Rows(at, nil, batch[:])]
		if swar.Prefetch(payloads); v.flat != nil {
			fillFlat(v.flat, values[at:], payloads)
			continue
		}
		for i, payload := range payloads {
			reader.Reset(payload)
			if err := decoder.Decode(&values[at+i]); err != nil {
				return nil, err
			}
		}
	}
	return values, nil
}

// Err returns what ended All early, if anything but the caller did.
func (v *Values[T]) Err() error { return v.err }

// Close stops the sort and frees its goroutines, memory and temporary space.
func (v *Values[T]) Close() { v.sorter.Close() }
