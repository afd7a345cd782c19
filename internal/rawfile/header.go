package rawfile

import (
	"errors"
	"fmt"

	"github.com/vmihailenco/msgpack/v5"
)

// A Payload says what the payloads of a file's rows are.
type Payload string

// The kinds of payload.
const (
	PayloadBytes   Payload = "bytes"   // whatever a program stored
	PayloadText    Payload = "text"    // a row as it was read, described by Header.Text
	PayloadMsgpack Payload = "msgpack" // one msgpack value
	PayloadStates  Payload = "states"  // states of Header.Operations
)

// A Header describes the rows of a raw file. The zero value describes unsorted byte pairs.
type Header struct {
	// Requires names features that a reader must know. This release knows none, and refuses a file that has any.
	Requires []string `msgpack:"requires,omitempty"`
	Payload  Payload  `msgpack:"payload"`
	// RowIsKey says that each row is stored as its key, with an empty payload.
	RowIsKey bool     `msgpack:"row_is_key,omitempty"`
	Columns  []Column `msgpack:"columns,omitempty"`
	Text     *Text    `msgpack:"text,omitempty"`
	// Nulls are the tokens that mean null in every column, besides the empty field.
	Nulls       []string `msgpack:"nulls,omitempty"`
	DecimalMark string   `msgpack:"decimal_mark,omitempty"`
	Thousands   string   `msgpack:"thousands,omitempty"`
	// Accounting says that numbers may have a currency, parentheses or a trailing minus.
	Accounting bool `msgpack:"accounting,omitempty"`
	// Order lists what the keys were made from. If it is not empty, the keys ascend as bytes, and
	// rows with equal keys are in their input order.
	Order []SortKey `msgpack:"order,omitempty"`
	// Unique says that no two keys are equal.
	Unique bool `msgpack:"unique,omitempty"`
	// Operations names the aggregates whose states the payloads are, and StateVersion their encoding.
	Operations   []string `msgpack:"operations,omitempty"`
	StateVersion int      `msgpack:"state_version,omitempty"`
	// Expressions are the --where and --let options that states were made with, as a JSON list.
	Expressions string `msgpack:"expressions,omitempty"`
	// Origin is set if the rows came from Parquet.
	Origin *Origin `msgpack:"origin,omitempty"`
	// Meta is free for the writer's own use.
	Meta map[string]string `msgpack:"meta,omitempty"`
}

// A Column is one column of a table.
type Column struct {
	Name string `msgpack:"name"`
	// Type is the declared type, such as "num" or "date=%d/%m/%Y", or empty.
	Type string `msgpack:"type,omitempty"`
	// Nulls are further tokens that mean null in this column.
	Nulls []string `msgpack:"nulls,omitempty"`
	// Storage is the type that typed rows and Parquet hold its values in, such as "int" or "decimal(9,2)", or empty.
	Storage string `msgpack:"storage,omitempty"`
	// Hidden says that the column repeats a field of a struct for the sake of a key, and is written only if it is named.
	Hidden bool `msgpack:"hidden,omitempty"`
	// HasWords says that the first rows show a column with no type to hold more than numbers. It is not stored.
	HasWords bool `msgpack:"-" json:"-"`
	// TopLevel says that the name is that of one field of JSON Lines, although it has a dot. It is not stored.
	TopLevel bool `msgpack:"-" json:"-"`
}

// An Origin is what a Parquet file says of its rows, besides the names and types of their columns.
type Origin struct {
	// Columns is a hash of those. The rest holds only for rows that still have them.
	Columns uint64 `msgpack:"columns"`
	// Required lists, in rising order, the columns that may not be null.
	Required []int  `msgpack:"required,omitempty"`
	Metadata []Pair `msgpack:"metadata,omitempty"`
}

// A Pair is an item of a Parquet file's metadata.
type Pair struct {
	Key   string `msgpack:"key"`
	Value string `msgpack:"value"`
}

// Text is the dialect of text rows.
type Text struct {
	// Format is "lines", "delimited", "escaped" (delimited, with an Escape), "jsonl" or "typed".
	// Delimited text and JSON Lines are stored with their line ends.
	Format    string `msgpack:"format"`
	Separator string `msgpack:"separator,omitempty"`
	// Blanks says that runs of spaces and tabs separate the fields. There is then no Separator.
	Blanks bool `msgpack:"blanks,omitempty"`
	// Escape is the character that takes its special meaning from the next.
	Escape string `msgpack:"escape,omitempty"`
	// Quoted says that fields may be quoted as in RFC 4180.
	Quoted bool `msgpack:"quoted,omitempty"`
	// Padded says that a space after a separator is no part of the value.
	Padded bool `msgpack:"padded,omitempty"`
	// Ragged says that rows may have more or fewer fields than there are columns.
	Ragged  bool   `msgpack:"ragged,omitempty"`
	LineEnd string `msgpack:"line_end"`
	// BOM says that the text began with a byte order mark.
	BOM bool `msgpack:"bom,omitempty"`
	// Header is the header line as it was read, or nil.
	Header []byte `msgpack:"header,omitempty"`
	// Preamble is the comment lines that stood above the header or the first row.
	Preamble []byte `msgpack:"preamble,omitempty"`
}

// A SortKey is one part of a file's order.
type SortKey struct {
	// Spec is the key as the commands spell it, such as "amount:num:desc".
	Spec string `msgpack:"spec"`
	// Version names the key's encoding. Keys of different versions cannot be compared.
	Version string `msgpack:"version"`
}

func (h Header) marshal() ([]byte, error) {
	if h.Payload == "" {
		h.Payload = PayloadBytes
	}
	body, err := msgpack.Marshal(&h)
	if err == nil && len(body) > maxHeaderSize {
		err = fmt.Errorf("the header of a raw file may take %d bytes, and this one takes %d; use fewer columns or shorter names", maxHeaderSize, len(body))
	}
	return body, err
}

func parseHeader(body []byte) (h Header, err error) {
	if err := CheckMsgpack(body); err != nil {
		return h, damaged("header: %v", err)
	}
	if err := msgpack.Unmarshal(body, &h); err != nil {
		return h, damaged("header: %v", err)
	}
	if len(h.Requires) > 0 {
		return h, fmt.Errorf("%w: it needs the feature %.40q", ErrVersion, h.Requires[0])
	}
	return h, nil
}

const maxMsgpackDepth = 100

var errMsgpack = errors.New("not one whole msgpack value")

// CheckMsgpack reports whether data is exactly one msgpack value, at most 100 levels deep, whose
// lengths are all true. Call it before decoding bytes from a file: decoders allocate what a length claims.
func CheckMsgpack(data []byte) error {
	var stack [maxMsgpackDepth]uint64
	pending := append(stack[:0], 1) // values still due at each level
	for len(pending) > 0 {
		top := len(pending) - 1
		if pending[top] == 0 {
			pending = pending[:top]
			continue
		}
		pending[top]--
		size, children, ok := measureMsgpack(data)
		if !ok || size > uint64(len(data)) || children > 0 && len(pending) == maxMsgpackDepth {
			return errMsgpack
		}
		data = data[size:]
		if children > 0 {
			pending = append(pending, children)
		}
	}
	if len(data) > 0 {
		return errMsgpack
	}
	return nil
}

// measureMsgpack returns the bytes that the first value takes, apart from the values nested in it, and their number.
func measureMsgpack(data []byte) (size, children uint64, ok bool) {
	if len(data) == 0 {
		return 0, 0, false
	}
	code := data[0]
	length := func(width uint64) (n uint64) {
		for _, b := range data[1:min(1+width, uint64(len(data)))] {
			n = n<<8 | uint64(b)
		}
		return n
	}
	switch {
	case code <= 0x7f, code >= 0xe0, code == 0xc0, code == 0xc2, code == 0xc3: // small integers, nil, booleans
		return 1, 0, true
	case code <= 0x8f: // short map
		return 1, 2 * uint64(code&0x0f), true
	case code <= 0x9f: // short array
		return 1, uint64(code & 0x0f), true
	case code <= 0xbf: // short string
		return 1 + uint64(code&0x1f), 0, true
	case code == 0xc1:
		return 0, 0, false
	case code <= 0xc6: // bytes
		width := uint64(1) << (code - 0xc4)
		return 1 + width + length(width), 0, true
	case code <= 0xc9: // extension
		width := uint64(1) << (code - 0xc7)
		return 2 + width + length(width), 0, true
	case code <= 0xd3: // floats and integers
		return 1 + 1<<(code&3), 0, true
	case code <= 0xd8: // short extension
		return 2 + 1<<(code-0xd4), 0, true
	case code <= 0xdb: // string
		width := uint64(1) << (code - 0xd9)
		return 1 + width + length(width), 0, true
	default: // array, or from 0xde map
		width := uint64(2) << (code & 1)
		return 1 + width, length(width) << (code >> 1 & 1), true
	}
}
