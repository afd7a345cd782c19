package textreader

import (
	"cmp"

	"golang.org/x/text/encoding"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
)

// HeaderRule says whether delimited text starts with a header.
type HeaderRule uint8

// The choices of --header and --no-header.
const (
	HeaderIfNamed HeaderRule = iota // no flag
	WithHeader
	NoHeader
)

// A LinesCheck guards against a header that would be taken for a line. Each refuses more than the one before.
type LinesCheck uint8

// The checks.
const (
	AnyLines          LinesCheck = iota
	LinesUnlikeTable             // the first lines must not look like a header and its rows
	LinesWithoutWords            // nor may the first have only words, since the output is to be a table
	NoLines                      // for a result that a header would put off by one
)

// Options say how to read all the text inputs of a job. Most hold the flag of their name.
type Options struct {
	Syntax     text.Dialect // its separator, escape and Blanks
	HasSep     bool         // otherwise the first row shows it
	Zero       bool
	Header     HeaderRule
	Names      []string
	Quoting    text.Quoting
	Skip       int
	SkipFooter *int
	Comment    *string
	Repeats    text.RepeatRule
	Encoding   encoding.Encoding // nil: bytes pass unchanged

	Ragged, KeepEmpty, Rejects, DecimalComma bool

	// Columns are those that the job's options mention, by name or number.
	Columns        []string
	HasExpressions bool
	LinesCheck     LinesCheck
	// AllValues says that the job needs the value of every field, not only of the columns that it selects.
	AllValues bool
	// ListFields says that it needs the names of the fields, as for a header.
	ListFields bool
	// ExpectsTable says that an input whose format nothing names is a table.
	ExpectsTable  bool
	SeveralInputs bool
	Union         bool // an input may lack any of the Columns
	MostColumns   int
	FlagPrefix    string
	Notice        func(format string, args ...any)
}

// flag spells an option for a message.
func (o *Options) flag(name string) string { return "--" + o.FlagPrefix + name }

// An Expectation is what is known of one input before it is read.
type Expectation struct {
	// Format is what a flag or the input's name says, if anything.
	Format format.Format
	// Packed says that --lines would leave the input compressed.
	Packed bool
	// First is the schema of the job's first input, unless this is it. Match refuses columns that do not fit it.
	First *text.Schema
	Match func(text.Schema) error
}

// A shape is what is known of an input's format before any of its text is read.
type shape struct {
	format  text.Format
	unsure  bool         // nothing names the format: a table's first byte says which it is, and lines may be a table
	known   bool         // said to be CSV or TSV
	syntax  text.Dialect // as in the options, with the separator that the format implies
	quoting text.Quoting
}

// shapeOf applies the rules of docs/input.md. An input that says nothing of itself is like the first.
func (o *Options) shapeOf(e Expectation) shape {
	s := shape{format: text.Delimited, syntax: o.Syntax, quoting: o.Quoting}
	switch e.Format {
	case format.Lines:
		return shape{format: text.Lines}
	case format.JSONL:
		return shape{format: text.JSONLines}
	case format.CSV:
		s.known, s.quoting = true, cmp.Or(s.quoting, text.Quoted)
	case format.TSV:
		s.known, s.syntax.Sep = true, cmp.Or(s.syntax.Sep, '\t')
		if s.syntax.Sep != '\t' {
			s.quoting = cmp.Or(s.quoting, text.Unquoted)
		}
	default:
		s.unsure = true
		if e.First == nil && !o.ExpectsTable || e.First != nil && e.First.Dialect.Format == text.Lines {
			s.format = text.Lines
		}
	}
	return s
}
