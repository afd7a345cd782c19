package key

import (
	"bytes"
	"encoding/base64"
	"fmt"

	"github.com/xsort/xsort/internal/decimal"
)

// Floats and binary values of Parquet reach a key as text, and these give them the order of their types.

// beyondNumbers returns a number that stands for an infinity or, among floats, NaN, beyond any that arithmetic takes, or else nil.
func beyondNumbers(value []byte, floats bool) []byte {
	switch sign := decimal.InfinitySign(value); {
	case sign < 0:
		return []byte("-1e99999")
	case sign > 0:
		return []byte("1e99999")
	case floats && bytes.EqualFold(bytes.TrimPrefix(value, []byte("+")), []byte("nan")):
		return []byte("2e99999")
	}
	return nil
}

func (e *Encoder) decodeBase64(value []byte) ([]byte, error) {
	if len(value) == 0 {
		return value, nil
	}
	e.folded.restart()
	if !e.folded.room(len(value)) {
		return nil, ErrTooLong
	}
	decoded, err := base64.StdEncoding.AppendDecode(e.folded.buf, value)
	if err != nil {
		return nil, fmt.Errorf("%.40q is not base64; use text, --null or --reject", value)
	}
	return decoded, nil
}
