package source

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
)

// settings are the options, checked and parsed.
type settings struct {
	sep      byte
	encoding encoding.Encoding // nil: bytes pass unchanged
	numbers  decimal.Format
	nulls    []string      // for every column
	declared []text.Column // from --types and --null COLUMN=TOKEN
	named    []string      // every column that an option names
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
	case o.MaxRejects != nil && (*o.MaxRejects < 0 || o.Reject == ""):
		return fmt.Errorf("%s takes a count, 0 or more, and goes with %s FILE", in.flag("max-rejects"), in.flag("reject"))
	}
	return in.checkFormatFlags()
}

func parseEncoding(name string) (encoding.Encoding, error) {
	if name == "" {
		return nil, nil
	}
	found, err := htmlindex.Get(strings.ToLower(name))
	if err != nil { // the spellings of iconv and Python: latin-1, utf16, utf_8
		loose := strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(name))
		found, err = htmlindex.Get(strings.Replace(strings.TrimSuffix(loose, "sig"), "utf", "utf-", 1))
	}
	switch {
	case err != nil || found == encoding.Replacement:
		return nil, fmt.Errorf("unknown encoding %s; use a name such as utf-16le, latin1, windows-1251, shift_jis or gbk", quote(name))
	case found == unicode.UTF8:
		return nil, nil // its decoder would replace the bytes that are not UTF-8
	}
	return found, nil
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
				return fmt.Errorf("%s: %s needs a type and no direction, as in qty:num, day:date or zip:text", in.flag("types"), quote(spec.String()))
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
	tabular := len(in.named) > 0 || o.Format > Lines || o.Header == WithHeader
	switch {
	case o.Format == Lines && tabular:
		return fmt.Errorf("lines have no columns and no header; drop %s, or the options that are for tables", in.flag("lines"))
	case o.Zero && tabular:
		return errors.New("-z is for lines, which have no columns and no header; drop it, or the options that are for tables")
	case o.LineOrder && tabular:
		return errLineOrder
	}
	sep := strings.NewReplacer(`\t`, "\t", `\0`, "\x00").Replace(o.Sep)
	if len(sep) > 1 {
		return fmt.Errorf(`the separator %s is not one byte; give -t one, or \t for a tab`, quote(o.Sep))
	}
	if sep != "" {
		in.sep = sep[0]
	}
	return nil
}

var errLineOrder = errors.New("the ordering options of GNU sort are for lines; order a table with --by and a modifier, as in --by COLUMN:num")

// formatOf returns the format that the flags or else a file's name give, or Detect.
func (in *Input) formatOf(name string) Format {
	switch o := &in.options; {
	case o.Format != Detect:
		return o.Format
	case o.Zero || o.LineOrder:
		return Lines
	}
	name = strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(name), ".gz"), ".zst")
	switch filepath.Ext(name) {
	case ".csv":
		return CSV
	case ".tsv":
		return TSV
	case ".jsonl", ".ndjson":
		return JSONLines
	}
	return Detect
}

// A shape is what is known of an input's format before any of its text is read.
type shape struct {
	format  text.Format
	unsure  bool // a table, whose first byte says of which format
	known   bool // said to be CSV or TSV
	sep     byte
	quoting text.Quoting
}

// shapeOf applies the rules of docs/input.md. An input that says nothing of itself is like the others.
func (in *Input) shapeOf(name string) (shape, error) {
	s := shape{format: text.Delimited, sep: in.sep}
	switch in.formatOf(name) {
	case Lines:
		return shape{format: text.Lines}, nil
	case JSONLines:
		return shape{format: text.JSONLines}, nil
	case CSV:
		s.known, s.quoting = true, text.Quoted
	case TSV:
		s.known, s.quoting = true, text.Unquoted
		if s.sep == 0 {
			s.sep = '\t'
		}
	case Detect:
		switch {
		case in.described && in.schema.Dialect.Format == text.Lines:
			s.format = text.Lines
		case in.described || len(in.named) > 0 || in.options.Header != HeaderIfNamed || slices.ContainsFunc(in.inputs, in.isTable):
			s.unsure = true
		case in.options.NeedFormat:
			return s, fmt.Errorf("its first line may be a header or a row; say which with %s or %s", in.flag("csv"), in.flag("lines"))
		default:
			s.format = text.Lines
		}
	}
	return s, nil
}

// isTable reports whether an input is a table by its raw header or its name.
func (in *Input) isTable(i *input) bool {
	if i.header != nil {
		return i.header.Text != nil && i.header.Text.Format != text.Lines.String()
	}
	return in.formatOf(i.name) > Lines
}
