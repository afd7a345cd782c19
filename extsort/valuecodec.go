package extsort

import (
	"bytes"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/xsort/xsort/internal/owned"
	"github.com/xsort/xsort/internal/valuecodec"
)

// A ValueCodec says how values travel through a sort, for [NewValuesWithCodec].
// If Config.Keep is set, Config.Header.Payload should say what it writes.
type ValueCodec[T any] struct {
	// Append appends the encoding of value to dst.
	Append func(dst []byte, value T) ([]byte, error)
	// Decode returns the value that Append encoded, and may keep data.
	// The first Add tries it too, so that a codec that cannot decode fails at the start.
	Decode func(data []byte) (T, error)
}

// A payloadCodec turns values into the payloads of rows, and back.
type payloadCodec[T any] interface {
	Encode(dst []byte, value *T) ([]byte, error)
	// Decode sets a zero value from a borrowed payload.
	Decode(value *T, payload []byte) error
}

func needsCodec[T any](err error) error {
	return fmt.Errorf("extsort: a %v would not come back equal: %w; give it a codec with NewValuesWithCodec", reflect.TypeFor[T](), err)
}

// A copyCodec is the usual one.
type copyCodec[T any] struct {
	codec   *valuecodec.Codec
	decoder *valuecodec.Decoder
}

func newCopyCodec[T any]() (payloadCodec[T], error) {
	codec, err := valuecodec.New(reflect.TypeFor[T]())
	if err != nil {
		return nil, needsCodec[T](err)
	}
	return &copyCodec[T]{codec, codec.NewDecoder()}, nil
}

func (c *copyCodec[T]) Encode(dst []byte, value *T) ([]byte, error) {
	dst, err := c.codec.Append(dst, unsafe.Pointer(value))
	if err != nil {
		return dst, needsCodec[T](err)
	}
	return dst, nil
}

func (c *copyCodec[T]) Decode(value *T, payload []byte) error {
	c.decoder.Decode(unsafe.Pointer(value), payload)
	return nil
}

// A msgpackCodec serves runs that are kept, and so are read by other programs.
type msgpackCodec[T any] struct {
	encoded bytes.Buffer
	encoder *msgpack.Encoder
	payload bytes.Reader
	decoder *msgpack.Decoder
}

func newMsgpackCodec[T any]() (payloadCodec[T], error) {
	if err := valuecodec.CheckMsgpack(reflect.TypeFor[T]()); err != nil {
		return nil, needsCodec[T](fmt.Errorf("Config.Keep stores msgpack, and %w", err))
	}
	c := &msgpackCodec[T]{}
	c.encoder = msgpack.NewEncoder(&c.encoded)
	c.decoder = msgpack.NewDecoder(&c.payload)
	return c, nil
}

func (c *msgpackCodec[T]) Encode(dst []byte, value *T) ([]byte, error) {
	c.encoded.Reset()
	err := c.encoder.Encode(value)
	return append(dst, c.encoded.Bytes()...), err
}

func (c *msgpackCodec[T]) Decode(value *T, payload []byte) error {
	c.payload.Reset(payload)
	return c.decoder.Decode(value)
}

type userCodec[T any] struct {
	given  ValueCodec[T]
	tried  bool
	copier owned.Copier
}

func (c *userCodec[T]) Encode(dst []byte, value *T) ([]byte, error) {
	dst, err := c.given.Append(dst, *value)
	if err == nil && !c.tried {
		c.tried = true
		_, err = c.given.Decode(bytes.Clone(dst))
	}
	return dst, err
}

func (c *userCodec[T]) Decode(value *T, payload []byte) (err error) {
	*value, err = c.given.Decode(c.copier.Copy(payload))
	return err
}
