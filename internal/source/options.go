package source

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/xsort/xsort/internal/compute"
	"github.com/xsort/xsort/internal/coverage"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/format/text/textreader"
)

// The rules for text, which package textreader describes.
type (
	HeaderRule = textreader.HeaderRule
	LinesCheck = textreader.LinesCheck
)

// The values of HeaderRule and LinesCheck.
const (
	HeaderIfNamed = textreader.HeaderIfNamed
	WithHeader    = textreader.WithHeader
	NoHeader      = textreader.NoHeader

	AnyLines          = textreader.AnyLines
	LinesUnlikeTable  = textreader.LinesUnlikeTable
	LinesWithoutWords = textreader.LinesWithoutWords
	NoLines           = textreader.NoLines
)

// Options says how to read the inputs. The zero value is the default.
type Options struct {
	// These hold flags as the user typed them. Open checks them.

	Format         format.Format
	Sep            string // -t, in which `\t` and `\0` stand for a tab and a NUL
	Whitespace     bool   `json:",omitempty"` // -W
	Escape         string `json:",omitempty"`
	Zero           bool   // -z
	Header         HeaderRule
	Names          string       // --names: A,B,C
	Quoting        text.Quoting // the zero value is no flag
	Skip           int
	SkipFooter     *int    // nil: no flag, so a last row of totals is refused
	Comment        *string // nil: no flag, so a first line that looks like a comment is refused
	RepeatedHeader text.RepeatRule
	Encoding       string
	Ragged         bool
	Union          bool `json:",omitempty"`
	KeepEmpty      bool
	Reject         string
	MaxRejects     *int64   // nil: no limit
	Nulls          []string // each [COLUMN=]TOKEN
	Types          []string // each COLUMN:TYPE[,COLUMN:TYPE]...
	DecimalMark    byte     // ',' or '.'; 0 leaves it to the input
	Thousands      string
	Accounting     bool `json:",omitempty"`
	Shard          Fraction
	ByteRange      ByteRange
	Part           Fraction
	Steps          []compute.Option `json:",omitempty"` // --where and --let

	// These are set by the job.

	// Columns lists every column, by name or number, that the job's own options
	// mention. Any makes the input a table, and a name implies a header.
	Columns []string
	// LineOrder is set if one of GNU sort's ordering options was given, which makes the input lines.
	LineOrder bool
	// LinesCheck says when input whose format nothing names may be read as lines.
	LinesCheck LinesCheck
	// AllValues says that the job needs the value of every field, not only of the columns that it selects.
	AllValues bool `json:"-"`
	// Written lists the columns that the output's options name. StoresTypes says that it is Parquet.
	Written     []string `json:"-"`
	StoresTypes bool     `json:",omitempty"`
	// PlainNumbers says that the output spells numbers with a point, also in columns with no type.
	PlainNumbers bool `json:"-"`
	// Opaque accepts raw files that hold no text rows: see Batch.Opaque.
	Opaque bool
	// ListFields gives JSON Lines the top-level fields of its first 100 rows as columns, even if
	// that means waiting for a pipe.
	ListFields bool
	// Workers is the most readers that the job will use; 0 means those of its Env.
	Workers int
	// Ledger, if set, is told what the inputs cover, and refuses repeated or missing pieces.
	Ledger *coverage.Ledger `json:"-"`
	// SideBySide says that the inputs will be read at the same time, as in a merge, so that every pipe may be opened at once.
	SideBySide bool
	// Lookup has the rows counted apart from those of the job's main input.
	Lookup bool `json:"-"`
	// FlagPrefix goes before the flags that messages name, as in --lookup-skip.
	FlagPrefix string
}

// Fraction is the J-th of N pieces, counted from 1. The zero value is the whole.
// It is a pflag.Value.
type Fraction struct{ J, N int }

// maxPieces keeps the arithmetic on pieces, and lists of them, small.
const maxPieces = 1_000_000

// Set parses J/N.
func (f *Fraction) Set(text string) error {
	j, n, ok := parsePair(text, "/")
	if !ok || j < 1 || j > n || n > maxPieces {
		return fmt.Errorf("want J/N, with J from 1 to N and N at most %d", maxPieces)
	}
	*f = Fraction{int(j), int(n)}
	return nil
}

func (f Fraction) String() string {
	if f.N == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", f.J, f.N)
}

// Type names the value in help.
func (Fraction) Type() string { return "J/N" }

// ByteRange is the bytes of a file from From up to, but without, To.
// The zero value is the whole file. It is a pflag.Value.
type ByteRange struct {
	From, To int64
	Given    bool
}

// Set parses FROM-TO.
func (r *ByteRange) Set(text string) error {
	from, to, ok := parsePair(text, "-")
	if !ok || from < 0 || to < from {
		return errors.New("want FROM-TO, two byte offsets in rising order")
	}
	*r = ByteRange{from, to, true}
	return nil
}

func (r ByteRange) String() string {
	if !r.Given {
		return ""
	}
	return fmt.Sprintf("%d-%d", r.From, r.To)
}

// Type names the value in help.
func (ByteRange) Type() string { return "FROM-TO" }

func parsePair(text, sep string) (a, b int64, ok bool) {
	left, right, _ := strings.Cut(text, sep)
	a, errA := strconv.ParseInt(left, 10, 64)
	b, errB := strconv.ParseInt(right, 10, 64)
	return a, b, errA == nil && errB == nil
}
