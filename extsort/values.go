package extsort

import (
	"context"
	"errors"
	"iter"

	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/rawfmt"
)

// Values sorts Go values. It serves one goroutine.
//
// Decoded values live on the heap, outside Config.Memory, so they are decoded one at a time, as the caller takes them. Only those
// that hold nothing but strings, numbers and booleans are decoded ahead on other cores, up to a 128th of Config.Memory.
type Values[T any] struct {
	sorter    *mergesort.Sorter
	appendKey func(dst []byte, value T) []byte
	codec     payloadCodec[T]

	value        T // encoded through a pointer, which saves a copy on the heap
	key, payload []byte

	refusal error // of the codec, which fails the result too
	err     error // of the result
}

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
	return newValues(ctx, config, appendKey, &userCodec[T]{given: codec})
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
	return func(yield func(T) bool) { v.read(nil, func(c *cursor[T]) { c.all(yield) }) }
}

// Groups ends the input and yields each group of values in order: its first value, and a sequence of all
// its values. Check Err afterwards, since a failure also cuts the last group short.
//
// If by is nil, a group is the values that have the same key. Otherwise by appends a value's group key to dst. That is
// usually the leading part of the sort key, whose rest then orders the values within a group. Values with equal sort
// keys are always in one group. Group keys that do not ascend are an error, so no group is ever yielded in two pieces.
//
// Values stream from the merge, so a group may be far larger than memory. Its sequence can be ranged over only once, and only
// before the loop moves to the next group; any other use panics. Values that the caller does not take are skipped.
func (v *Values[T]) Groups(by func(dst []byte, value T) []byte) iter.Seq2[T, iter.Seq[T]] {
	return func(yield func(T, iter.Seq[T]) bool) { v.read(by, func(c *cursor[T]) { c.groups(yield) }) }
}

// Distinct ends the input and yields the first value of each group, as [Values.Groups] forms them. Check Err afterwards.
// If by is nil, Config.Unique gives the same result faster, since it drops repeats before they spill.
func (v *Values[T]) Distinct(by func(dst []byte, value T) []byte) iter.Seq[T] {
	return func(yield func(T) bool) { v.read(by, func(c *cursor[T]) { c.distinct(yield) }) }
}

func (v *Values[T]) read(by func([]byte, T) []byte, consume func(*cursor[T])) {
	if v.err = v.refusal; v.err != nil {
		return
	}
	ahead := newDecodeAhead(v.codec, v.sorter.Plan())
	rows := v.sorter.IterPrepared(ahead.decode)
	defer rows.Close()
	var value, zero T
	c := cursor[T]{rows: rows, by: by, decode: func() (*T, error) {
		if worker, row, ok := rows.Prepared(); ok {
			return &ahead.workers[worker].values[row], nil
		}
		value = zero
		return &value, v.codec.Decode(&value, rows.Payload())
	}}
	consume(&c)
	v.err = c.err
}

// Err returns what ended All, Groups or Distinct early, if anything but the caller did.
func (v *Values[T]) Err() error { return v.err }

// Close stops the sort and frees its goroutines, memory and temporary space.
func (v *Values[T]) Close() { v.sorter.Close() }
