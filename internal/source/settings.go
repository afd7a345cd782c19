package source

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/encoding"

	"github.com/xsort/xsort/internal/compute"
	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/format/text/textreader"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/row"
)

// settings are the options, checked and parsed.
type settings struct {
	Options
	syntax   text.Dialect      // its separator, escape and Blanks
	encoding encoding.Encoding // nil: bytes pass unchanged
	numbers  decimal.Format
	nulls    []string     // for every column
	declared []row.Column // from --types and --null COLUMN=TOKEN
	auto     bool         // the other columns get their types from their values
	named    []string     // every column that an option names
	names    []string     // from --names

	pathColumns     []string // that the names of folders give
	namesPathColumn bool     // an option does

	steps compute.Steps
	// mayBeLines says that the only column which the options name is that of lines.
	mayBeLines bool
}

func parseOptions(o Options) (*settings, error) {
	s := &settings{Options: o}
	for _, step := range []func() error{s.parseValues, s.parseSyntax, s.parseDeclarations, s.parseSteps, s.checkCombination, s.checkFormatFlags} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// flag spells an input flag for a message.
func (s *settings) flag(name string) string { return "--" + s.FlagPrefix + name }

func (s *settings) parseValues() (err error) {
	if s.encoding, err = textreader.ParseEncoding(s.Encoding); err != nil {
		return err
	}
	s.numbers.Mark, s.numbers.Accounting = s.DecimalMark, s.Accounting
	if s.Thousands != "" {
		if s.numbers.Thousands, err = decimal.ParseThousands(s.Thousands); err != nil {
			return err
		}
	}
	for rest, more := s.Names, s.Names != ""; more; {
		var name string
		name, rest, more = key.Cut(rest, ',')
		s.names = append(s.names, key.Unescape(name))
	}
	return nil
}

func (s *settings) checkCombination() error {
	pieces := 0
	for _, given := range []bool{s.Shard.N > 0, s.ByteRange.Given, s.Part.N > 0} {
		if given {
			pieces++
		}
	}
	switch {
	case pieces > 1:
		return errors.New("--shard, --byte-range and --part each choose a piece of the input; give one of them")
	case s.Skip < 0:
		return fmt.Errorf("%s takes a number of lines, 0 or more", s.flag("skip"))
	case s.Comment != nil && strings.ContainsAny(*s.Comment, "\r\n"):
		return fmt.Errorf("%s takes what a line starts with, which holds no line end", s.flag("comment"))
	case s.MaxRejects != nil && (*s.MaxRejects < 0 || s.Reject == ""):
		return fmt.Errorf("%s takes a count, 0 or more, and goes with %s FILE", s.flag("max-rejects"), s.flag("reject"))
	}
	return nil
}

func (s *settings) parseDeclarations() error {
	for _, list := range s.Types {
		for _, given := range splitDeclarations(list) {
			if given == autoType {
				s.auto = true
				continue
			}
			column, err := s.parseDeclaration(given)
			if err != nil {
				return fmt.Errorf("%s: %w", s.flag("types"), err)
			}
			s.declared = append(s.declared, column)
		}
	}
	for _, given := range s.Nulls {
		column, token, found := key.Cut(given, '=')
		if !found {
			column, token = "", strings.ReplaceAll(given, `\=`, "=")
		}
		if column == "" {
			s.nulls = append(s.nulls, token)
		} else {
			s.declared = append(s.declared, row.Column{Name: key.Unescape(column), Nulls: []string{token}})
		}
	}
	s.named = slices.Clone(s.Columns)
	for _, column := range s.declared {
		s.named = append(s.named, column.Name)
	}
	return nil
}

func (s *settings) checkFormatFlags() error {
	tabular := s.hasTableOptions() || isTabular(s.Format)
	switch {
	case s.Format == format.Lines && tabular:
		return fmt.Errorf("lines have no columns and no header; drop %s, or the options that are for tables", s.flag("lines"))
	case s.Zero && tabular:
		return errors.New("-z is for lines, which have no columns and no header; drop it, or the options that are for tables")
	case s.LineOrder && tabular:
		return errLineOrder
	}
	return nil
}

func (s *settings) parseSyntax() error {
	const longestSep = 32 // bounds what a rewritten row can grow by
	sep := strings.NewReplacer(`\t`, "\t", `\0`, "\x00").Replace(s.Sep)
	switch {
	case s.Whitespace && sep != "":
		return fmt.Errorf("%s and %s each say what separates the fields; give one of them", s.flag("whitespace"), s.flag("separator"))
	case len(sep) > longestSep:
		return fmt.Errorf("the separator %s is longer than %d bytes; give a shorter one", row.Quote(s.Sep), longestSep)
	case len(s.Escape) > 1 && s.Escape != `\\`:
		return fmt.Errorf(`%s takes one character, as in '\'`, s.flag("escape"))
	case s.Whitespace:
		s.syntax.Sep, s.syntax.Blanks = '\t', true
	case sep != "":
		s.syntax.SetSeparator(sep)
	}
	if s.Escape != "" {
		s.syntax.Escape = s.Escape[0]
	}
	return s.syntax.CheckSyntax()
}

var errLineOrder = errors.New("the ordering options of GNU sort are for lines; order a table with --by and a modifier, as in --by COLUMN:num")

// formatOf returns the format of text that the flags or else a file's name give, if any.
func (s *settings) formatOf(name string) format.Format {
	switch {
	case s.Format != format.Unknown:
		return s.Format
	case s.Zero || s.LineOrder:
		return format.Lines
	}
	// A .json file is as often one document, whose lines sort has always taken.
	content, _ := format.Extensions(name)
	if named := format.OfExtension(content); isTabular(named) && content != ".json" {
		return named
	}
	return format.Unknown
}

func isTabular(f format.Format) bool { return f == format.CSV || f == format.TSV || f == format.JSONL }

func (s *settings) hasTableOptions() bool {
	return len(s.named) > 0 && !s.mayBeLines || s.namesPathColumn || s.auto || len(s.names) > 0 || s.Header == WithHeader ||
		s.Quoting != text.QuotedUnlessTab || s.RepeatedHeader != text.RefuseRepeats ||
		s.syntax.Rare() || s.Union
}

// isTable reports whether an input is a table by its raw header or its name.
func (s *settings) isTable(i *input) bool {
	if i.parquet != nil {
		return true
	}
	if i.header != nil {
		return i.header.Text != nil && i.header.Text.Format != text.Lines.String()
	}
	return isTabular(s.formatOf(i.name))
}

// sniffs reports whether the magic bytes of an input count.
func (s *settings) sniffs(name string) bool {
	return s.Format != format.Lines || s.sniffsUnderLines(name)
}

// sniffsUnderLines reports whether they count even under --lines: if the input's name, or --part, expects them.
func (s *settings) sniffsUnderLines(name string) bool {
	_, compression := format.Extensions(name)
	return compression != "" || s.Part.N > 0
}

// textOptions returns how to read text. anyTable says that some input is known to be a table.
func (s *settings) textOptions(env *job.Env, severalInputs, anyTable bool) *textreader.Options {
	const namesShare = 3 // of the budget, which the names of the columns may take
	return &textreader.Options{
		Syntax: s.syntax, HasSep: s.Sep != "", Zero: s.Zero, Header: s.Header, Names: s.names, Quoting: s.Quoting,
		Skip: s.Skip, SkipFooter: s.SkipFooter, Comment: s.Comment, Repeats: s.RepeatedHeader, Encoding: s.encoding,
		Ragged: s.Ragged, KeepEmpty: s.KeepEmpty, Rejects: s.Reject != "", DecimalComma: s.DecimalMark == ',',
		Columns: s.named, HasExpressions: len(s.steps) > 0, LinesCheck: s.LinesCheck, AllValues: s.AllValues, ListFields: s.ListFields,
		ExpectsTable: (anyTable || len(s.steps) > 0) && !s.mayBeLines || s.hasTableOptions() || s.Header != HeaderIfNamed, SeveralInputs: severalInputs,
		Union:       s.Union && severalInputs,
		MostColumns: int(env.Memory.Budget() / namesShare / columnMemory), FlagPrefix: s.FlagPrefix, Notice: env.Notice,
	}
}
