// Package format names the formats of rows, and says what the code of each must offer. That code is in the packages below.
package format

import (
	"path/filepath"
	"strings"
)

// A Format is a way to store rows, as an option or a file's name asks for it.
type Format uint8

// The formats.
const (
	Unknown Format = iota // nothing has named one
	Lines
	CSV
	TSV
	JSONL
	Table // aligned columns, for reading
	Raw
	Msgpack
	Parquet
)

var names = [...]string{Lines: "lines", CSV: "csv", TSV: "tsv", JSONL: "jsonl", Table: "table", Raw: "raw", Msgpack: "msgpack", Parquet: "parquet"}

// String returns the name that options use.
func (f Format) String() string { return names[f] }

// OfExtension returns the format that an extension from Extensions promises, or Unknown.
func OfExtension(extension string) Format {
	switch extension {
	case ".csv":
		return CSV
	case ".tsv":
		return TSV
	case ".jsonl", ".ndjson", ".json":
		return JSONL
	case ".raw":
		return Raw
	case ".msgpack":
		return Msgpack
	case ".parquet", ".parq", ".pq":
		return Parquet
	}
	return Unknown
}

// Extensions returns, in lower case, the extension of a file's content and that of its compression.
// Either may be empty: "a.CSV.gz" gives ".csv" and ".gz".
func Extensions(path string) (content, compression string) {
	path = strings.ToLower(path)
	switch last := filepath.Ext(path); last {
	case ".gz", ".zst", ".xz", ".bz2", ".lz4", ".zip":
		return filepath.Ext(strings.TrimSuffix(path, last)), last
	default:
		return last, ""
	}
}
