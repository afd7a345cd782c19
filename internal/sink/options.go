package sink

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/xsort/xsort/internal/atomicfile"
	"github.com/xsort/xsort/internal/coverage"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
)

// A Format is what --to names. The zero value leaves the choice to the file's extension and the input.
type Format string

// The formats.
const (
	CSV     Format = "csv"
	TSV     Format = "tsv"
	JSONL   Format = "jsonl"
	Table   Format = "table"
	Raw     Format = "raw"
	Msgpack Format = "msgpack"
)

// Formats lists the names that --to takes.
func Formats() []string {
	return []string{string(CSV), string(TSV), string(JSONL), string(Table), string(Raw), string(Msgpack)}
}

// Options says where rows go and in what form. The zero value is stdout, in the rows' own format.
type Options struct {
	Path string // "" and "-" are stdout
	To   Format

	// RowIsKey promises that every row is its own key, so that raw output stores it once.
	RowIsKey bool
	// Columns (of delimited text, from 0) or Paths (of JSON Lines) keep only these, in this order.
	Columns []int
	Paths   []string
	// Escape shows control characters escaped if the output is a terminal.
	Escape bool
	// Continues says that the rows follow those of another piece. Without a header, pieces are joined by cat,
	// so only the first has a byte order mark.
	Continues bool
	// Ledger, if set, gives raw output its record of what it was made from.
	Ledger *coverage.Ledger
	// BuildsRows is how many times the row limit a row from Writer.Space may take.
	BuildsRows int

	file *atomicfile.File
}

// Open opens the file ahead of Create, so that one that cannot be written is found before any input is read.
// Call abort in the end: it does nothing once the output is committed.
func (o *Options) Open(env *job.Env) (abort func(), err error) {
	if o.Path == "" || o.Path == "-" {
		return func() {}, nil
	}
	if o.file == nil {
		if o.file, err = atomicfile.Create(env.FS, o.Path); err != nil {
			return nil, err
		}
	}
	return o.file.Abort, nil
}

// extensions returns the path's extension and, apart from it, that of its compression.
func (o Options) extensions() (format, compression string) {
	path := strings.ToLower(o.Path)
	if ext := filepath.Ext(path); ext == gzipExtension || ext == zstdExtension {
		path, compression = strings.TrimSuffix(path, ext), ext
	}
	return filepath.Ext(path), compression
}

// format returns the format asked for, or "" if nothing asks for one.
func (o Options) format() Format {
	if o.To != "" {
		return o.To
	}
	switch ext, _ := o.extensions(); ext {
	case ".csv", ".tsv", ".jsonl", ".raw":
		return Format(ext[1:])
	case ".ndjson":
		return JSONL
	}
	return ""
}

// Raw reports whether the output is a raw file, the only kind that stores keys.
func (o Options) Raw() bool { return o.format() == Raw }

// NamesText reports whether a format other than raw is asked for.
func (o Options) NamesText() bool { return o.format() != "" && !o.Raw() }

// NeedsColumns reports whether the output has a fixed list of columns, which JSON Lines input must then supply.
func (o Options) NeedsColumns() bool { return slices.Contains([]Format{CSV, TSV, Table}, o.format()) }

// Dialect returns the dialect in which a job whose input is in should build rows, so that they need no conversion.
func (o Options) Dialect(in text.Dialect) text.Dialect {
	var want text.Dialect
	switch o.format() {
	case CSV:
		want = text.CSV()
	case TSV:
		want = text.TSV()
	case JSONL:
		want = text.JSONL()
	default:
		return in
	}
	if o.To == "" && fitsExtension(in, want) || in.Format == text.JSONLines && want.Format == text.JSONLines {
		return in
	}
	if in.Format == text.Delimited && want.Format == text.Delimited {
		want.LineEnd, want.BOM = in.LineEnd, in.BOM
	}
	return want
}

// fitsExtension reports whether rows may go unchanged to a file whose extension names the given dialect. People
// call files with any separator .csv, and sorting one in place must not rewrite it.
func fitsExtension(in, named text.Dialect) bool {
	switch {
	case in.Format == text.Lines:
		return true
	case in.Format != text.Delimited || named.Format != text.Delimited:
		return false
	case named.Quoted:
		return in.Quoted
	}
	return in.Sep == named.Sep
}

var errBinaryOnTerminal = errors.New("the output is binary and would go to a terminal; name a file with -o, or pipe it")
