package extsort

import (
	"bytes"
	"context"
	"iter"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/xsort/xsort/rawfmt"
)

// Values sorts values of any type that msgpack can carry: a struct keeps its exported fields, and a
// time its instant but not its zone. It serves one goroutine.
//
// Decoded values live on the heap, outside Config.Memory: one range of them for each worker.
type Values[T any] struct {
	sorter    *Sorter
	appendKey func(dst []byte, value T) []byte
	key       []byte
	value     T // encoded through a pointer, which saves a copy on the heap
	payload   bytes.Buffer
	encoder   *msgpack.Encoder
}

// NewValues starts a sort by the key that appendKey appends to dst, usually with package sortkey.
func NewValues[T any](ctx context.Context, config Config, appendKey func(dst []byte, value T) []byte) (*Values[T], error) {
	config.Header.Payload = rawfmt.PayloadMsgpack
	s, err := New(ctx, config)
	if err != nil {
		return nil, err
	}
	v := &Values[T]{sorter: s, appendKey: appendKey}
	v.encoder = msgpack.NewEncoder(&v.payload)
	v.encoder.UseArrayEncodedStructs(config.Keep == nil) // field names are only for people who read kept runs
	return v, nil
}

// Add adds a copy of value.
func (v *Values[T]) Add(value T) error {
	v.payload.Reset()
	v.value = value
	if err := v.encoder.Encode(&v.value); err != nil {
		return err
	}
	v.key = v.appendKey(v.key[:0], value)
	return v.sorter.Add(v.key, v.payload.Bytes())
}

// All ends the input and yields the values in order. Check Err afterwards.
func (v *Values[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		s := v.sorter
		decoded := make([][]T, s.plan.Workers)
		l := s.relay(func(r *Range) (err error) {
			decoded[r.Worker()], err = decodeAll(r, decoded[r.Worker()][:0])
			return err
		})
		defer l.close()
		for {
			var r *Range
			if r, s.err = l.next(); r == nil {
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

func decodeAll[T any](r *Range, values []T) ([]T, error) {
	var payload bytes.Reader
	decoder := msgpack.NewDecoder(&payload)
	for i := range r.Len() {
		var zero T
		values = append(values, zero)
		payload.Reset(r.Payload(i))
		if err := decoder.Decode(&values[i]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// Err returns what ended All early, if anything but the caller did.
func (v *Values[T]) Err() error { return v.sorter.Err() }

// Close stops the sort and frees its goroutines, memory and temporary space.
func (v *Values[T]) Close() { v.sorter.Close() }
