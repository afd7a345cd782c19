package copy

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/rawfile"
)

// A jsonMaker shows msgpack values as JSON, keeping the order of their fields. Bytes, and strings that are not
// UTF-8, become base64; times become RFC 3339 in UTC.
type jsonMaker struct {
	limit   int // on the length of the result
	payload []byte
	reader  bytes.Reader
	decoder *msgpack.Decoder
}

var errShownTooLong = fmt.Errorf("%w once it is written as text", rawfile.ErrTooLong)

func newJSONMaker(limit int) *jsonMaker {
	m := &jsonMaker{limit: limit}
	m.decoder = msgpack.NewDecoder(&m.reader) // which does not read ahead of a bytes.Reader
	return m
}

// appendRow appends a row of JSON Lines. A value that is no map becomes the field "value".
func (m *jsonMaker) appendRow(dst, payload []byte) ([]byte, error) {
	if err := rawfile.CheckMsgpack(payload); err != nil {
		return dst, err
	}
	m.payload = payload
	m.reader.Reset(payload)
	end := "\n"
	if !isMap(payload[0]) {
		dst, end = append(dst, `{"value":`...), "}\n"
	}
	dst, err := m.appendValue(dst)
	return append(dst, end...), err
}

func isMap(code byte) bool {
	return msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32
}

func isArray(code byte) bool {
	return msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32
}

func (m *jsonMaker) offset() int { return len(m.payload) - m.reader.Len() }

// take returns the next n bytes without a copy. CheckMsgpack has made sure that they are there.
func (m *jsonMaker) take(n int) []byte {
	data := m.payload[m.offset():][:n]
	_, _ = m.reader.Seek(int64(n), io.SeekCurrent)
	return data
}

func (m *jsonMaker) appendValue(dst []byte) ([]byte, error) {
	if len(dst) > m.limit {
		return dst, errShownTooLong
	}
	switch code := m.payload[m.offset()]; {
	case isMap(code):
		n, _ := m.decoder.DecodeMapLen()
		return m.appendItems(dst, n, "{}", m.appendMember)
	case isArray(code):
		n, _ := m.decoder.DecodeArrayLen()
		return m.appendItems(dst, n, "[]", m.appendValue)
	case msgpcode.IsString(code), msgpcode.IsBin(code):
		n, _ := m.decoder.DecodeBytesLen()
		raw := m.take(n)
		if msgpcode.IsBin(code) || !utf8.Valid(raw) {
			return appendBase64(dst, raw), nil
		}
		return text.JSONL().AppendField(dst, raw, key.String)
	case msgpcode.IsExt(code):
		return m.appendExtension(dst)
	}
	value, err := m.decoder.DecodeInterface()
	switch number := value.(type) {
	case nil:
		return append(dst, "null"...), err
	case float32:
		return appendFloat(dst, float64(number), 32), err
	case float64:
		return appendFloat(dst, number, 64), err
	}
	return fmt.Append(dst, value), err
}

func (m *jsonMaker) appendItems(dst []byte, n int, brackets string, appendItem func([]byte) ([]byte, error)) (_ []byte, err error) {
	dst = append(dst, brackets[0])
	for i := 0; i < n && err == nil; i++ {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst, err = appendItem(dst)
	}
	return append(dst, brackets[1]), err
}

// appendMember appends a map's next key and value. A key in JSON must be a string.
func (m *jsonMaker) appendMember(dst []byte) (_ []byte, err error) {
	from, start := m.offset(), len(dst)
	if code := m.payload[from]; isMap(code) || isArray(code) {
		err = m.decoder.Skip()
		dst = appendBase64(dst, m.payload[from:m.offset()])
	} else if dst, err = m.appendValue(dst); err == nil && dst[start] != '"' {
		dst, err = text.JSONL().AppendField(dst[:start], bytes.Clone(dst[start:]), key.String)
	}
	if err != nil {
		return dst, err
	}
	return m.appendValue(append(dst, ':'))
}

func (m *jsonMaker) appendExtension(dst []byte) ([]byte, error) {
	const timestamp = -1
	from := m.offset()
	kind, n, err := m.decoder.DecodeExtHeader()
	if err != nil {
		return dst, err
	}
	data := m.take(n)
	var instant time.Time
	if kind == timestamp && msgpack.Unmarshal(m.payload[from:m.offset()], &instant) == nil {
		return append(instant.UTC().AppendFormat(append(dst, '"'), time.RFC3339Nano), '"'), nil
	}
	return append(appendBase64(fmt.Appendf(dst, `{"ext":%d,"data":`, kind), data), '}'), nil
}

func appendBase64(dst, data []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), data), '"')
}

func appendFloat(dst []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f) || math.IsInf(f, 0): // JSON has no such numbers
		return strconv.AppendQuote(dst, strconv.FormatFloat(f, 'g', -1, bits))
	case size >= 1e-6 && size < 1e21:
		return strconv.AppendFloat(dst, f, 'f', -1, bits)
	}
	return strconv.AppendFloat(dst, f, 'g', -1, bits)
}
