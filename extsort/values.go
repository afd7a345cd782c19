package extsort

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/swar"
	"github.com/xsort/xsort/rawfmt"
)

// Values sorts Go values. It serves one goroutine.
//
// Decoded values live on the heap, outside Config.Memory: one range of them for each worker.
type Values[T any] struct {
	sorter    *mergesort.Sorter
	appendKey func(dst []byte, value T) []byte
	codec     payloadCodec[T]

	value        T // encoded through a pointer, which saves a copy on the heap
	key, payload []byte

	refusal error // of the codec, which fails the result too
	ended   bool  // decoders may be reading the codec
	err     error // of All
}

var errEnded = errors.New("extsort: the result was taken already")

// NewValues starts a sort by the key that appendKey appends to dst, usually with package sortkey.
//
// Each value comes back as a deep copy that is equal by reflect.DeepEqual, with its unexported fields, the types in its
// interfaces, the zones of its times, and floats bit for bit. A type's own marshalling methods play no part. A field tagged
// `extsort:"-"` comes back as zero. Short strings of neighbouring values share an allocation of 512 bytes.
//
// NewValues refuses a type that has a part for which no copy will do: a func, a channel, an unsafe.Pointer, an error,
// a unique.Handle, a list.List, or a map whose keys hold pointers. If an interface holds one, it is Add that fails.
// Runs in Config.Keep hold msgpack, which rawcat can show, so there it also refuses what msgpack would change: interfaces,
// unexported or embedded fields, and types that encode themselves, such as times. Any type can be sorted with [NewValuesWithCodec].
func NewValues[T any](ctx context.Context, config Config, appendKey func(dst []byte, value T) []byte) (*Values[T], error) {
	newCodec := newCopyCodec[T]
	if config.Keep != nil {
		newCodec = newMsgpackCodec[T]
		config.Header.Payload = rawfmt.PayloadMsgpack
	}
	codec, err := newCodec()
	if err != nil {
		return nil, err
	}
	return newValues(ctx, config, appendKey, codec)
}

// NewValuesWithCodec is NewValues for values that travel as codec writes them.
func NewValuesWithCodec[T any](ctx context.Context, config Config, appendKey func(dst []byte, value T) []byte, codec ValueCodec[T]) (*Values[T], error) {
	if codec.Append == nil || codec.Decode == nil {
		return nil, errors.New("extsort: a ValueCodec needs both Append and Decode")
	}
	return newValues(ctx, config, appendKey, &userCodec[T]{ValueCodec: codec})
}

func newValues[T any](ctx context.Context, config Config, appendKey func([]byte, T) []byte, codec payloadCodec[T]) (*Values[T], error) {
	if appendKey == nil {
		return nil, errors.New("extsort: appendKey is nil")
	}
	s, err := New(ctx, config)
	if err != nil {
		return nil, err
	}
	return &Values[T]{sorter: s.sorter, appendKey: appendKey, codec: codec}, nil
}

// Add adds a copy of value. Once it has failed, so does the result.
func (v *Values[T]) Add(value T) error {
	if v.ended {
		return errEnded
	}
	if v.refusal != nil {
		return v.refusal
	}
	v.value = value
	v.key = v.appendKey(v.key[:0], value)
	v.payload, v.refusal = v.codec.Encode(v.payload[:0], &v.value)
	if v.refusal != nil {
		return v.refusal
	}
	return v.sorter.Add(v.key, v.payload)
}

// All ends the input and yields the values in order, which are the caller's to keep. Check Err afterwards.
func (v *Values[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		if v.err = v.refusal; v.err != nil {
			return
		}
		v.ended = true
		workers := make([]rangeDecoder[T], v.sorter.Plan().Workers)
		ranges := v.sorter.Relay(func(r *mergesort.Range) error { return workers[r.Worker()].decode(v.codec, r) })
		defer ranges.Close()
		for {
			var r *mergesort.Range
			if r, v.err = ranges.Next(); r == nil {
				return
			}
			for _, value := range workers[r.Worker()].values {
				if !yield(value) {
					return
				}
			}
		}
	}
}

// A rangeDecoder holds the values of one worker's range.
type rangeDecoder[T any] struct {
	decodeBatch batchDecoder[T]
	values      []T
}

func (d *rangeDecoder[T]) decode(codec payloadCodec[T], r *mergesort.Range) error {
	if d.decodeBatch == nil {
		d.decodeBatch = codec.NewDecoder()
	}
	d.values = slices.Grow(d.values[:0], r.Len())[:r.Len()]
	clear(d.values)
	const batchRows = 64 // more would leave the cache again before their use
	var batch [batchRows][]byte
	for at := 0; at < r.Len(); at += batchRows {
		payloads := batch[:r.Rows(at, nil, batch[:])]
		swar.Prefetch(payloads)
		if err := d.decodeBatch(d.values[at:], payloads); err != nil {
			return err
		}
	}
	return nil
}

// Err returns what ended All early, if anything but the caller did.
func (v *Values[T]) Err() error { return v.err }

// Close stops the sort and frees its goroutines, memory and temporary space.
func (v *Values[T]) Close() { v.sorter.Close() }
