package sink

import (
	"errors"
	"slices"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/folder"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/parquet"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/row"
)

// withoutSplitColumns returns the columns of files that leave those of SplitBy to their path, as Parquet does:
// Spark refuses a column that is in both.
func (o Options) withoutSplitColumns(from text.Schema) (row.Selection, error) {
	resolver, split := row.NewResolver(from.Columns, o.naming(from)), o.Columns.SplitColumns()
	if len(o.Columns.Keep) == 0 {
		return row.Selection{Drop: slices.Concat(o.Columns.Drop, split)}, nil
	}
	inPath := func(pick row.Pick) bool {
		if pick.Name != "" {
			return slices.ContainsFunc(o.Columns.SplitBy, func(name string) bool { return o.Columns.Origin(name) == pick })
		}
		column, _ := resolver.Find(pick.Column) // choosing the columns reports a mistake
		return slices.ContainsFunc(o.Columns.SplitBy, func(name string) bool {
			other, _ := resolver.Find(name)
			return name == pick.Column || column != row.Unlisted && column == other
		})
	}
	kept := slices.DeleteFunc(slices.Clone(o.Columns.Keep), inPath)
	if len(kept) == 0 {
		return row.Selection{}, errOnlySplitColumns
	}
	return row.Selection{Keep: kept}, nil
}

var errOnlySplitColumns = errors.New("Parquet leaves the columns of --split-by to the path, and needs one more for its files") //nolint:staticcheck // a name

// A speller gives the values in the paths of Parquet files the text that they would have in the files: a declared date
// is ISO 8601, and a number has a decimal point. No reader would know their first form.
type speller struct {
	parsers        []*typed.Parser // for each split column, or nil if its values stay as they are
	field, printed []byte
}

func splitParsers(from text.Schema, values text.Projection) (parsers []*typed.Parser) {
	columns, resolver := slices.Clone(values.Columns), from.Resolver()
	for _, path := range values.Paths {
		column, _ := resolver.Find(path) // it has been found before
		columns = append(columns, column)
	}
	parsers = make([]*typed.Parser, len(columns))
	numbers := from.Numbers
	if from.Dialect.Format == text.JSONLines && numbers.Thousands == '.' { // the projector has made them plain
		numbers = decimal.Format{}
	}
	for i, column := range columns {
		if column == row.Unlisted {
			continue
		}
		t, err := typed.Of(from.Columns[column])
		if err != nil || t.Kind < typed.Bool || t.Kind == typed.Auto || t.IsNested() {
			continue
		}
		if from.Dialect.Format != text.Typed || !t.IsSettled() { // typed rows print the others in that form
			parsers[i] = new(typed.NewParser(t, from.Columns[column], numbers))
		}
	}
	return parsers
}

// spell returns a value of a split column, which lasts until the next call.
func (s *speller) spell(column int, value []byte) (_ []byte, err error) {
	if s.parsers == nil || s.parsers[column] == nil || len(value) > folder.LongestName {
		return value, nil
	}
	parser := s.parsers[column]
	if s.field, err = parser.Append(s.field[:0], value, key.Number); err != nil {
		return nil, err
	}
	field, _ := typed.At(s.field, 0)
	value, s.printed = parser.Type.Text(field, s.printed[:0])
	if parser.Type.Kind != typed.Num {
		return value, nil
	}
	n, err := decimal.Format{}.Parse(value)
	if err != nil || n.State != decimal.Small { // it is infinite, or too long to be a likely partition
		return value, nil //nolint:nilerr // the parser has taken it
	}
	for ; n.Scale > 0 && n.Coef%10 == 0; n.Scale-- {
		n.Coef /= 10
	}
	s.printed = decimal.Format{}.Append(s.printed[:0], n.Coef, int(n.Scale))
	return s.printed, nil
}

// A typeSurvey is a format.Writer that writes nothing. It sees the rows of all Parquet files as they are gathered,
// so that a column whose type follows from its values has the same one in each.
type typeSurvey struct {
	format.Writer // converts the rows, and passes them to the census
	file          *parquet.Writer
	census        *parquet.Census
}

// newTypeSurvey returns nil if the types are known. The projectors, which may be nil, make the rows of the file.
func newTypeSurvey(file *parquet.Writer, projectors *text.Projectors, columns int) *typeSurvey {
	if file.IsSettled() {
		return nil
	}
	s := &typeSurvey{file: file, census: file.NewCensus()}
	s.Writer = censusWriter{s, columns}
	if projectors != nil {
		s.Writer = text.NewProjectingWriter(s.Writer, projectors)
	}
	return s
}

type censusWriter struct {
	survey  *typeSurvey
	columns int
}

func (w censusWriter) Need() mem.Need {
	each := int64(w.columns) * parquet.CensusMemory
	return mem.Need{Least: each, PerWorker: each}
}

func (w censusWriter) Start(mem.Grant) error { return nil }
func (w censusWriter) Close() error          { return nil }

func (w censusWriter) NewEncoder(format.Outlet) format.Encoder {
	return censusEncoder{own: w.survey.file.NewCensus(), all: w.survey.census}
}

type censusEncoder struct{ own, all *parquet.Census }

func (e censusEncoder) Encode(_, rows [][]byte) error {
	e.own.Observe(rows)
	return nil
}

func (e censusEncoder) Flush() error {
	e.all.Add(e.own)
	return nil
}
