package sink

import (
	"slices"

	"github.com/xsort/xsort/internal/compute"
	"github.com/xsort/xsort/internal/coverage"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/row"
)

// Formats lists those that --to takes.
func Formats() []format.Format {
	return []format.Format{format.CSV, format.TSV, format.JSONL, format.Table, format.Raw, format.Msgpack, format.Parquet}
}

// Options says where rows go and in what form. The zero value is stdout, in the rows' own format.
type Options struct {
	Path string        // "" and "-" are stdout
	To   format.Format // Unknown leaves the choice to the file's extension and the input

	// Under Columns.SplitBy, Path is a folder, and its extensions are those of its files.
	Update   bool  // the folder may hold files already
	MaxFiles int64 // 0 is DefaultMaxFiles
	// Supersedes names an input of which the result is a whole new version. See folder.Writer.Supersede.
	Supersedes string

	// AllowEmpty lets the result of an empty pipe replace a file that has data.
	AllowEmpty bool

	// RowIsKey promises that every row is its own key, so that raw output stores it once.
	RowIsKey bool
	// Having keeps only the rows that pass it, and Columns only some of their columns.
	Having  compute.Steps
	Columns row.Selection
	// FixedColumns says that rows of JSON Lines have the columns of their schema, and no other fields.
	FixedColumns bool
	// CountedLines says that lines are a count, a tab and a line, which Having knows as count and line.
	CountedLines bool
	// Escape shows control characters escaped if the output is a terminal.
	Escape bool
	// Continues says that the rows follow those of another piece. Without a header, pieces are joined by cat,
	// so only the first has a byte order mark.
	Continues bool
	// SureOfMark is as in text.Projection.
	SureOfMark bool
	// BareLines leaves plain lines without a trailer when the job fails, as GNU sort does.
	BareLines bool
	// Ledger, if set, gives raw output its record of what it was made from.
	Ledger *coverage.Ledger
	// BuildsRows is how many times the row limit a row from Writer.Space may take.
	BuildsRows int

	dest *destination // set if Files has opened it ahead
}

func (o Options) toStdout() bool { return o.Path == "" || o.Path == "-" }

// Format returns the format asked for, or Unknown if nothing asks for one.
func (o Options) Format() format.Format {
	if o.To != format.Unknown {
		return o.To
	}
	content, _ := format.Extensions(o.Path)
	return format.OfExtension(content)
}

// Raw reports whether the output is a raw file, the only kind that stores keys.
func (o Options) Raw() bool { return o.Format() == format.Raw }

// Parquet reports whether the output is a Parquet file.
func (o Options) Parquet() bool { return o.Format() == format.Parquet }

// NamesText reports whether a format other than raw is asked for.
func (o Options) NamesText() bool { return o.Format() != format.Unknown && !o.Raw() }

// NeedsColumns reports whether the output has a fixed list of columns, which JSON Lines input must then supply.
func (o Options) NeedsColumns() bool {
	return slices.Contains([]format.Format{format.CSV, format.TSV, format.Table, format.Parquet}, o.Format())
}

// Dialect returns the dialect in which a job whose input is in should build rows, so that they need no conversion.
// Typed rows stay so until they are written.
func (o Options) Dialect(in text.Dialect) text.Dialect {
	if in.Format == text.Typed {
		return in
	}
	return o.writtenDialect(in.ForResults())
}

func (o Options) writtenDialect(in text.Dialect) text.Dialect {
	var want text.Dialect
	switch o.Format() {
	case format.CSV:
		want = text.CSV()
	case format.TSV:
		want = text.TSV()
	case format.JSONL:
		want = text.JSONL()
	default:
		if in.Format == text.Typed && !o.Raw() {
			return text.CSV()
		}
		return in
	}
	if o.To == format.Unknown && fitsExtension(in, want) || in.Format == text.JSONLines && want.Format == text.JSONLines {
		return in
	}
	if in.Format != text.Delimited || want.Format != text.Delimited {
		return want
	}
	if o.To != format.CSV {
		want.LineEnd, want.BOM = in.LineEnd, in.BOM
	} else if in.LineEnd == "\r\n" { // loaders take neither a bare CR nor a byte order mark
		want.LineEnd = in.LineEnd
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
	return in.Separator() == named.Separator() && !in.Blanks
}

// projection returns what must be made of rows of the given dialect, but for the choice of columns, and whether
// they need more than to be copied.
func (o Options) projection(from text.Dialect) (p text.Projection, needed bool) {
	p = text.Projection{To: o.writtenDialect(from.ForResults()), Msgpack: o.Format() == format.Msgpack, Strict: o.To == format.CSV, SureOfMark: o.SureOfMark}
	if o.Parquet() {
		p.To = text.TypedRows()
		return p, from != p.To || !o.Columns.All()
	}
	if o.Columns.All() && o.writtenDialect(from) == from {
		p.To = from
	}
	if o.Format() == format.Table { // which only takes cells, in a dialect that can hold any
		p.To = text.CSV()
		return p, true
	}
	// Rows are filtered on their way to an encoder, which text has only with a projection.
	filters := len(o.Having) > 0 && !o.Raw()
	return p, p.Msgpack || p.Strict || filters || !o.Columns.All() || !writtenAlike(p.To, from)
}

func writtenAlike(a, b text.Dialect) bool {
	return a.Format == b.Format && a.FieldsAlike(b) && a.Padded == b.Padded && a.End() == b.End()
}
