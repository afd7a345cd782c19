package rawfmt

import "github.com/xsort/xsort/internal/rawfile"

// The header's types are aliases, so that a header that is read and written again keeps all that the commands recorded in it.

// A Payload is a string that says what the payloads of a file's rows are.
type Payload = rawfile.Payload

// The kinds of payload.
const (
	PayloadBytes   = rawfile.PayloadBytes   // whatever a program stored
	PayloadText    = rawfile.PayloadText    // a row as it was read, described by Header.Text
	PayloadMsgpack = rawfile.PayloadMsgpack // one msgpack value
	PayloadStates  = rawfile.PayloadStates  // states of Header.Operations, which only the commands may write
)

// A Header describes the rows of a raw file. The zero value describes unsorted byte pairs. Its fields are:
//
//	Payload      Payload           // empty means PayloadBytes
//	RowIsKey     bool              // each row is stored as its key, with an empty payload
//	Columns      []Column          // of a table
//	Text         *Text             // the dialect, for PayloadText
//	Nulls        []string          // tokens that mean null in every column, besides the empty field
//	DecimalMark  string            // "." or ","; empty means "."
//	Thousands    string            // the thousands separator, if any
//	Accounting   bool              // numbers may have a currency, parentheses or a trailing minus
//	Order        []SortKey         // what the keys were made from; if set, they ascend as bytes
//	Unique       bool              // no two keys are equal; it needs Order
//	Operations   []string          // the aggregates, for PayloadStates
//	StateVersion int               // the encoding of their states
//	Meta         map[string]string // free for the writer's own use
//	Requires     []string          // features that a reader must know; this release knows none
//
// Any other field is the commands' own: leave it as it was read.
type Header = rawfile.Header

// A Column is one column of a table. Its fields are:
//
//	Name  string
//	Type  string   // the declared type, such as "num" or "date=%d/%m/%Y", or empty
//	Nulls []string // further tokens that mean null in this column
//
// The commands set its other fields, for the types of Parquet.
type Column = rawfile.Column

// Text is the dialect of text rows. Its fields are:
//
//	Format    string // "lines", "delimited" or "jsonl"; "typed" for rows of Parquet, which only the commands may write
//	Separator string // of delimited text
//	Blanks    bool   // runs of blanks separate the fields, and there is no Separator
//	Escape    string // protects the next character; Format is then "escaped"
//	Quoted    bool   // fields may be quoted as in RFC 4180
//	Padded    bool   // a space after a separator is no part of the value
//	Ragged    bool   // rows may have more or fewer fields than there are columns
//	LineEnd   string // empty means "\n"; lines are stored without it, other rows with it
//	BOM       bool   // the text began with a byte order mark
//	Header    []byte // the header line with its line end, or nil
//	Preamble  []byte // the comment lines above it, with their line ends
type Text = rawfile.Text

// A SortKey is one part of a file's order. Its fields are:
//
//	Spec    string // the key as the commands spell it, such as "amount:num:desc", or a program's own name for it
//	Version string // names the key's encoding; keys of different versions cannot be compared
type SortKey = rawfile.SortKey
