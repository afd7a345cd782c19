package source

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/parquet"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/row"
)

// This file has the types in which values are stored: as --types declares them, and as typed rows come with them.

const (
	autoType   = "auto"
	usualTypes = "text, num, int, float, decimal(P,S), bool, date, date=FORMAT, timestamp, auto"
)

// splitDeclarations cuts a list of --types at the commas that are not within a type, as in decimal(9,2).
func splitDeclarations(list string) (declarations []string) {
	open := false
	for _, piece := range key.Split(list, ',') {
		if open {
			declarations[len(declarations)-1] += "," + piece
		} else {
			declarations = append(declarations, piece)
		}
		_, name, _ := key.Cut(piece, ':')
		open = !strings.Contains(name, "=") && strings.Contains(name, "(") && !strings.Contains(name, ")")
	}
	return declarations
}

// parseDeclaration reads COLUMN:TYPE, where the type is one that values are stored in, or else modifiers of a key.
func (s *settings) parseDeclaration(given string) (row.Column, error) {
	column, name, _ := key.Cut(given, ':')
	name, dateFormat, hasFormat := strings.Cut(name, "=")
	t, err := typed.Parse(name)
	switch {
	case err != nil && strings.Contains(name, "("):
		return row.Column{}, err
	case err != nil || t.IsNested() || column == "" || t.Kind == typed.Text || t.Kind == typed.Num || t.Kind == typed.Date && !s.StoresTypes:
	case hasFormat && t.Ordering() != "date":
		return row.Column{}, fmt.Errorf("%s takes no format", name)
	case hasFormat:
		spec, err := key.ParseModifiers("date=" + dateFormat)
		return row.Column{Name: key.Unescape(column), Type: spec.Modifiers(), Storage: t.String()}, err
	default:
		return t.Column(key.Unescape(column)), nil
	}
	spec, err := key.ParseSpec(given)
	if unknown, ok := errors.AsType[key.UnknownModifierError](err); ok {
		err = fmt.Errorf("%s: unknown type %s; use %s, or a modifier of keys such as nocase", row.Quote(given), row.Quote(string(unknown)), usualTypes)
	}
	if err == nil && (!spec.Typed() || spec.Desc || spec.NullsFirst || spec.Type == key.TypeRandom) {
		err = fmt.Errorf("%s needs a type and no direction, as in qty:num, day:date or zip:text", row.Quote(spec.String()))
	}
	return row.Column{Name: spec.Column, Type: spec.Modifiers()}, err
}

// declareType gives a column the type in a declaration, if that has one. A column of typed rows keeps the way that
// it is stored if that suits the type.
func declareType(column *row.Column, declared row.Column, inTypedRows bool) error {
	class := func(c row.Column) key.Type { return key.Spec{}.WithDefault(c.Type).Type }
	switch {
	case declared.Type == "" && declared.Storage == "":
	case inTypedRows && strings.Contains(declared.Type, "date="):
		return fmt.Errorf("a date's format cannot be declared for a column of Parquet; read %s with --let and strptime", row.Quote(column.Name))
	case inTypedRows && declared.Storage == "" && class(declared) == class(*column) && class(declared).Parses():
	case inTypedRows:
		t, _ := typed.Of(declared) // it has been parsed
		column.Type, column.Storage = declared.Type, t.String()
	default:
		column.Type, column.Storage = declared.Type, declared.Storage
	}
	return nil
}

// storedAlike reports whether all Parquet inputs that have a column hold it in one type.
func (inputs inputList) storedAlike(column row.Column) bool {
	differs := func(c row.Column) bool {
		return row.FoldName(c.Name) == row.FoldName(column.Name) && c.Storage != column.Storage
	}
	for schema := range inputs.parquetSchemas() {
		if slices.ContainsFunc(schema.Columns, differs) {
			return false
		}
	}
	return true
}

var nothing = (&typed.Type{Kind: typed.Nothing}).String()

// withValueTypes returns the columns with the type of the first Parquet input that has values, where the lead has only nulls.
func (inputs inputList) withValueTypes(columns []row.Column) []row.Column {
	columns = slices.Clone(columns)
	for c := range columns {
		own := &columns[c]
		hasValues := func(other row.Column) bool {
			return other.Storage != nothing && row.FoldName(other.Name) == row.FoldName(own.Name)
		}
		for schema := range inputs.parquetSchemas() {
			if own.Storage != nothing {
				break
			}
			if at := slices.IndexFunc(schema.Columns, hasValues); at >= 0 {
				own.Type, own.Storage = schema.Columns[at].Type, schema.Columns[at].Storage
			}
		}
	}
	return columns
}

// parquetSchemas yields those of the Parquet inputs, but for one that the input before has too.
func (inputs inputList) parquetSchemas() iter.Seq[*text.Schema] {
	return func(yield func(*text.Schema) bool) {
		var last *text.Schema
		for _, i := range inputs {
			if i.parquet == nil || i.parquet.schema == last {
				continue
			}
			if last = i.parquet.schema; !yield(last) {
				return
			}
		}
	}
}

// describeTypes completes the schema of a table with what concerns the types of its columns.
func (t *table) describeTypes(schema *text.Schema, inputs inputList) (err error) {
	if schema.Dialect.Format != text.Typed {
		if t.settings.auto {
			schema.Columns = slices.Clone(schema.Columns)
		}
		for c := 0; c < len(schema.Columns) && t.settings.auto; c++ {
			if column := &schema.Columns[c]; column.Type == "" && column.Storage == "" {
				column.Storage = autoType
			}
		}
		return nil
	}
	schema.Numbers, schema.Columns = decimal.Format{}, inputs.withValueTypes(schema.Columns)
	for _, i := range inputs {
		switch {
		case i.parquet != nil:
			schema.Origin = parquet.CommonOrigin(schema.Origin, i.parquet.schema.Origin)
		case i.header != nil && i.segments <= 1:
			schema.Origin = parquet.CommonOrigin(schema.Origin, i.header.Origin)
		default:
			schema.Origin = nil
		}
	}
	if len(t.settings.nulls)+len(t.settings.declared) > 0 { // a token may make any value null
		schema.Origin = parquet.AllowingNulls(schema.Origin)
	}
	*schema = text.TypedSchema(schema.Schema)
	t.types, err = typed.OfAll(schema.Columns)
	return err
}

// withMembers returns the columns of typed rows, and a hidden one for each field of a struct that an option names.
func (t *table) withMembers(schema text.Schema) []row.Column {
	columns := slices.Clip(schema.Columns)
	for _, name := range slices.Concat(t.settings.named, t.settings.Written) {
		if schema.Dialect.Format != text.Typed || slices.ContainsFunc(columns, func(c row.Column) bool { return c.Name == name }) {
			continue
		}
		if _, member, found := typed.FindMember(schema.Columns, name); found {
			column := member.Type.Column(name)
			column.Hidden = true
			columns = append(columns, column)
		}
	}
	return columns
}

// fitTyped checks a layout of typed rows against the table. Only a column that --types declares, or that has only nulls, may differ in type.
func (t *table) fitTyped(l *layout) error {
	isHidden := func(c row.Column) bool { return c.Hidden }
	visible := *t
	if !slices.ContainsFunc(l.schema.Columns, isHidden) {
		visible.schema.Columns = slices.DeleteFunc(slices.Clone(t.schema.Columns), isHidden)
	}
	places, err := visible.matchColumns(l.schema)
	if err != nil {
		return err
	}
	l.columns, l.members = nil, map[int]*typed.Member{}
	for c, column := range t.schema.Columns {
		place, theirs := c-len(l.members), ""
		switch {
		case column.Hidden && len(visible.schema.Columns) < len(t.schema.Columns):
			if !l.parquet {
				return fmt.Errorf("%s is a field of a struct, which can be named only in Parquet; save the rows with rawcat -o FILE.parquet", row.Quote(column.Name))
			}
			found, member, ok := typed.FindMember(l.schema.Columns, column.Name)
			if !ok {
				return fmt.Errorf("it lacks the field %s of %s", row.Quote(column.Name), t.lead.where())
			}
			place, theirs, l.members[c] = found, member.Type.String(), &member
		case places != nil:
			place = places[place]
		}
		l.columns = append(l.columns, place)
		if l.members[c] == nil && place != row.Unlisted {
			theirs = l.schema.Columns[place].Storage
		}
		if place != row.Unlisted && theirs != column.Storage {
			if err := t.checkType(l, c, theirs); err != nil {
				return err
			}
		}
	}
	if places == nil && len(l.members) == 0 {
		l.columns = nil
	}
	l.converted = l.columns != nil || l.recast
	return nil
}

// checkType is for a column whose type has another name in a layout than in the table.
func (t *table) checkType(l *layout, c int, name string) error {
	column := t.schema.Columns[c]
	theirs, err := typed.Of(row.Column{Storage: name})
	isIt := func(declared row.Column) bool {
		found, err := t.resolver.Find(declared.Name)
		return err == nil && found == c && (declared.Type != "" || declared.Storage != "")
	}
	switch {
	case err != nil:
		return err
	case theirs.Same(t.types[c]):
		return nil
	case theirs.Kind != typed.Nothing && !slices.ContainsFunc(t.settings.declared, isIt) || l.members[c] != nil:
		return fmt.Errorf("its column %s has the type %s, and that of %s has %s; give inputs that agree, or declare one type with %s",
			row.Quote(column.Name), row.Shorten([]byte(name), 200), t.lead.where(), row.Shorten([]byte(column.Storage), 200), t.settings.flag("types"))
	}
	l.recast = true
	return nil
}

// A typeCheck sees that the values of a slot fit the type that they are to be stored in.
type typeCheck struct {
	column row.Column
	typ    *typed.Type
}

// storedType returns that of a column whose values have to be checked against it, or nil.
func storedType(c row.Column) *typed.Type {
	if c.Storage == "" {
		return nil
	}
	if t, err := typed.Of(c); err == nil && t.IsSettled() && !t.IsText() && !t.IsNested() {
		return t
	}
	return nil
}

// isDeclared reports whether an option gives a column of the view its type.
func (s *selector) isDeclared(column int) bool {
	return slices.ContainsFunc(s.in.settings.declared, func(declared row.Column) bool {
		found, err := s.view.resolver.Find(declared.Name)
		return err == nil && found == column && (declared.Type != "" || declared.Storage != "")
	})
}
