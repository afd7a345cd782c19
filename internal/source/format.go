package source

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/encoding"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/row"
)

// settings are the options, checked and parsed.
type settings struct {
	sep      byte
	encoding encoding.Encoding // nil: bytes pass unchanged
	numbers  decimal.Format
	nulls    []string      // for every column
	declared []text.Column // from --types and --null COLUMN=TOKEN
	named    []string      // every column that an option names
	names    []string      // from --names
	comment  string
}

func (in *Input) parseOptions() (err error) {
	o, s := &in.options, &in.settings
	if s.encoding, err = parseEncoding(o.Encoding); err != nil {
		return err
	}
	s.numbers.Mark = o.DecimalMark
	if o.Thousands != "" {
		if s.numbers.Thousands, err = decimal.ParseThousands(o.Thousands); err != nil {
			return err
		}
	}
	if err := in.parseDeclarations(); err != nil {
		return err
	}
	for rest, more := o.Names, o.Names != ""; more; {
		var name string
		name, rest, more = key.Cut(rest, ',')
		s.names = append(s.names, key.Unescape(name))
	}
	if o.Comment != nil {
		s.comment = *o.Comment
	}
	s.named = slices.Clone(o.Columns)
	for _, column := range s.declared {
		if !o.OptionalColumns {
			s.named = append(s.named, column.Name)
		}
	}
	pieces := 0
	for _, given := range []bool{o.Shard.N > 0, o.ByteRange.Given, o.Part.N > 0} {
		if given {
			pieces++
		}
	}
	switch {
	case pieces > 1:
		return errors.New("--shard, --byte-range and --part each choose a piece of the input; give one of them")
	case o.Skip < 0:
		return fmt.Errorf("%s takes a number of lines, 0 or more", in.flag("skip"))
	case strings.ContainsAny(s.comment, "\r\n"):
		return fmt.Errorf("%s takes what a line starts with, which holds no line end", in.flag("comment"))
	case o.MaxRejects != nil && (*o.MaxRejects < 0 || o.Reject == ""):
		return fmt.Errorf("%s takes a count, 0 or more, and goes with %s FILE", in.flag("max-rejects"), in.flag("reject"))
	}
	return in.checkFormatFlags()
}

func (in *Input) parseDeclarations() error {
	s := &in.settings
	for _, list := range in.options.Types {
		specs, err := key.ParseSpecs(list)
		if err != nil {
			return fmt.Errorf("%s: %w", in.flag("types"), err)
		}
		for _, spec := range specs {
			if !spec.Typed() || spec.Desc || spec.NullsFirst {
				return fmt.Errorf("%s: %s needs a type and no direction, as in qty:num, day:date or zip:text", in.flag("types"), row.Quote(spec.String()))
			}
			s.declared = append(s.declared, text.Column{Name: spec.Column, Type: spec.Modifiers()})
		}
	}
	for _, given := range in.options.Nulls {
		column, token, found := key.Cut(given, '=')
		if !found {
			column, token = "", strings.ReplaceAll(given, `\=`, "=")
		}
		if column == "" {
			s.nulls = append(s.nulls, token)
		} else {
			s.declared = append(s.declared, text.Column{Name: key.Unescape(column), Nulls: []string{token}})
		}
	}
	return nil
}

func (in *Input) checkFormatFlags() error {
	o := &in.options
	tabular := in.hasTableOptions() || isTabular(o.Format)
	switch {
	case o.Format == format.Lines && tabular:
		return fmt.Errorf("lines have no columns and no header; drop %s, or the options that are for tables", in.flag("lines"))
	case o.Zero && tabular:
		return errors.New("-z is for lines, which have no columns and no header; drop it, or the options that are for tables")
	case o.LineOrder && tabular:
		return errLineOrder
	}
	sep := strings.NewReplacer(`\t`, "\t", `\0`, "\x00").Replace(o.Sep)
	if len(sep) > 1 {
		return fmt.Errorf(`the separator %s is not one byte; give -t one, or \t for a tab`, row.Quote(o.Sep))
	}
	if sep != "" {
		in.sep = sep[0]
	}
	return nil
}

var errLineOrder = errors.New("the ordering options of GNU sort are for lines; order a table with --by and a modifier, as in --by COLUMN:num")

// formatOf returns the format of text that the flags or else a file's name give, if any.
func (in *Input) formatOf(name string) format.Format {
	switch o := &in.options; {
	case o.Format != format.Unknown:
		return o.Format
	case o.Zero || o.LineOrder:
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

// A shape is what is known of an input's format before any of its text is read.
type shape struct {
	format  text.Format
	unsure  bool // nothing names the format: a table's first byte says which it is, and lines may be a table
	known   bool // said to be CSV or TSV
	sep     byte
	quoting text.Quoting
}

// shapeOf applies the rules of docs/input.md. An input that says nothing of itself is like the others.
func (in *Input) shapeOf(name string) shape {
	s := shape{format: text.Delimited, sep: in.sep, quoting: in.options.Quoting}
	switch in.formatOf(name) {
	case format.Lines:
		return shape{format: text.Lines}
	case format.JSONL:
		return shape{format: text.JSONLines}
	case format.CSV:
		s.known, s.quoting = true, cmp.Or(s.quoting, text.Quoted)
	case format.TSV:
		s.known, s.sep = true, cmp.Or(s.sep, '\t')
		if s.sep != '\t' {
			s.quoting = cmp.Or(s.quoting, text.Unquoted)
		}
	default:
		s.unsure = true
		if in.described && in.schema.Dialect.Format == text.Lines || !in.described && !in.expectsTable() {
			s.format = text.Lines
		}
	}
	return s
}

func (in *Input) expectsTable() bool {
	return in.hasTableOptions() || in.options.Header != HeaderIfNamed || slices.ContainsFunc(in.inputs, in.isTable)
}

func (in *Input) hasTableOptions() bool {
	o := &in.options
	return len(in.named)+len(in.names) > 0 || o.Header == WithHeader || o.Quoting != text.QuotedUnlessTab || o.RepeatedHeader != text.RefuseRepeats
}

// isTable reports whether an input is a table by its raw header or its name.
func (in *Input) isTable(i *input) bool {
	if i.header != nil {
		return i.header.Text != nil && i.header.Text.Format != text.Lines.String()
	}
	return isTabular(in.formatOf(i.name))
}
