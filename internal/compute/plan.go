package compute

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/expr"
	"github.com/xsort/xsort/internal/expr/syntax"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/row"
)

// LineColumn is the name of the one column of lines.
const LineColumn = "line"

// A Plan is steps, fitted to a schema. Its methods that change it come before the first NewStage.
type Plan struct {
	// Inputs are the columns that the steps read. Lines have none, since their one column is the row.
	Inputs []Input
	// Outputs are the columns that are computed, in the order of the Schema.
	Outputs []Output
	// Filters says that some step may drop rows.
	Filters bool

	from    text.Schema
	program *expr.Program
	trees   int64 // the heap of the steps
	schema  text.Schema
	wanted  []expr.Want // for each column of the program
	editor  *text.Editor
}

// An Input is a column of the rows that come in.
type Input struct {
	Column int // may be row.Unlisted
	Name   string
}

// An Output is a computed column.
type Output struct {
	Column int // in the Schema
	// Replaces says that the rows which come in have that column, or in JSON Lines that they may.
	Replaces bool
	// IsNumber says that the column is computed as a number.
	IsNumber bool

	index int // among the columns of the program
}

// A binder resolves the names in the steps, as each one leaves the columns.
type binder struct {
	*Plan
	columns  []row.Column
	resolver *row.Resolver
	computed map[int]expr.Column // by their place in columns
	given    map[int]expr.Column // likewise, until a step replaces them
}

// Bind fits the steps to rows of a schema, whose columns are found as the naming says.
// The given columns are computed before all steps, and have the values of Stage.SetGiven unless a row has its own.
func (steps Steps) Bind(from text.Schema, naming row.Naming, given ...row.Column) (*Plan, error) {
	b := binder{Plan: &Plan{from: from}, columns: slices.Clone(from.Columns), computed: map[int]expr.Column{}, given: map[int]expr.Column{}}
	format := from.Dialect.Format
	if format == text.Lines {
		b.columns, naming = []row.Column{{Name: LineColumn}}, row.NameOrNumber
	}
	b.resolver = row.NewResolver(b.columns, naming)
	builder := expr.NewBuilder(expr.Options{
		EmptyIsNull: format == text.Delimited || format == text.Lines && steps.HasLets(),
		JSON:        format == text.JSONLines,
	})
	for i, column := range given {
		if err := b.give(builder, i, column); err != nil {
			return nil, err
		}
	}
	for _, step := range steps {
		var err error
		if step.name == "" {
			b.Filters = true
			err = builder.Where(step.expr, b.resolve)
		} else {
			err = b.let(builder, step)
		}
		if err != nil {
			return nil, step.blame(err)
		}
		b.trees += step.expr.Memory()
	}
	b.program = builder.Program()
	return b.Plan, b.finish()
}

func (b *binder) isJSON() bool { return b.from.Dialect.Format == text.JSONLines }

func (b *binder) resolve(n *syntax.Node) (expr.Column, error) {
	column, err := b.find(n)
	if err != nil {
		return expr.Column{}, err
	}
	if given, ok := b.given[column]; ok {
		return given, nil
	}
	if computed, ok := b.computed[column]; ok {
		return computed, nil
	}
	if b.from.Dialect.Format == text.Lines {
		return expr.Column{Label: "the line"}, nil
	}
	input, found := Input{column, n.Text}, expr.Column{Label: "column " + row.Quote(n.Text)}
	if column != row.Unlisted {
		c := b.columns[column]
		input.Name, found.Label = c.Name, "column "+row.Quote(c.Name)
		found.Type, found.DateFormat = typeOf(c)
	}
	if _, isNumber := row.ColumnNumber(input.Name); isNumber && b.from.Header == nil && !b.isJSON() {
		found.Label = "column " + input.Name
	}
	found.Index = slices.Index(b.Inputs, input)
	if found.Index < 0 {
		found.Index, b.Inputs = len(b.Inputs), append(b.Inputs, input)
	}
	return found, b.checkOverlap(input.Name)
}

var boolean = &typed.Type{Kind: typed.Bool}

// typeOf returns how an expression reads a column of a declared type.
func typeOf(c row.Column) (t expr.Type, dateFormat string) {
	if c.Storage == boolean.String() {
		return expr.Bool, ""
	}
	switch spec := (key.Spec{}).WithDefault(c.Type); spec.Type {
	case key.TypeNum:
		return expr.Num, ""
	case key.TypeDate:
		return expr.Time, spec.DateFormat
	case key.TypeText:
		return expr.Text, ""
	}
	return expr.Untyped, ""
}

func (b *binder) find(n *syntax.Node) (int, error) {
	if n.Kind == syntax.Position {
		return b.position(n.Text)
	}
	column, err := b.resolver.Find(n.Text)
	switch {
	case err != nil && b.from.Dialect.Format == text.Lines && len(b.columns) == 1:
		return 0, fmt.Errorf("no column %s; the input is lines, whose one column is line", row.Quote(n.Text))
	case err != nil && b.resolver.HasName(n.Text):
		return 0, fmt.Errorf("%w, after a $", err)
	case err != nil && b.resolver.Naming() == row.NumberOnly:
		return 0, fmt.Errorf("no column %s; the input has no header, so its columns are $1 to $%d", row.Quote(n.Text), len(b.columns))
	case err == nil && column != row.Unlisted && row.FoldName(b.columns[column].Name) != row.FoldName(n.Text):
		return 0, fmt.Errorf("no column is called %s; write $%d for the one at that place", row.Quote(n.Text), column+1)
	}
	return column, err
}

func (b *binder) position(digits string) (int, error) {
	n, _ := row.ColumnNumber(digits)
	switch {
	case b.resolver.Naming() == row.AnyField:
		return 0, errors.New("the fields of JSON Lines have no numbers; give the name")
	case n < 1 || n > len(b.columns):
		return 0, fmt.Errorf("no column $%.20s; they are $1 to $%d", digits, len(b.columns))
	}
	return n - 1, nil
}

// checkOverlap refuses a field of JSON that holds a computed one, or lies within one.
func (b *binder) checkOverlap(name string) error {
	if !b.isJSON() {
		return nil
	}
	for column, c := range b.columns {
		if _, isComputed := b.computed[column]; isComputed && overlap(name, c.Name) {
			return errOverlap(name, c.Name)
		}
	}
	return nil
}

func overlap(a, b string) bool { return a != b && (text.Within(a, b) || text.Within(b, a)) }

func errOverlap(name, computed string) error {
	return fmt.Errorf("the field %s overlaps %s, which is computed; give that another name, or use it in a second command", row.Quote(name), row.Quote(computed))
}

func (b *binder) let(builder *expr.Builder, step Step) error {
	computed, err := builder.Let(step.name, step.expr, b.resolve)
	if err == nil {
		_, err = b.put(step.name, computed)
	}
	return err
}

// give computes a column as the text that is given for it. Steps read that text as they would a column of the rows.
func (b *binder) give(builder *expr.Builder, index int, c row.Column) error {
	given := expr.Column{Label: "column " + row.Quote(c.Name), Given: true, Index: index}
	if own, err := b.resolver.Find(c.Name); err == nil && (b.isJSON() || row.FoldName(b.columns[own].Name) == row.FoldName(c.Name)) {
		return b.fill(builder, own, c, given)
	}
	reference, _ := syntax.Parse("given") // a bare name
	computed, err := builder.Let(c.Name, reference, func(*syntax.Node) (expr.Column, error) { return given, nil })
	if err != nil {
		return err
	}
	column, err := b.put(c.Name, computed)
	if err != nil {
		return err
	}
	given.Type, given.DateFormat = typeOf(c)
	b.columns[column], b.given[column] = c, given
	return nil
}

// fill gives a column of the rows the given text where it is null. Any row of JSON Lines may have such a field.
func (b *binder) fill(builder *expr.Builder, column int, c row.Column, given expr.Column) error {
	if !b.isJSON() {
		c = b.columns[column]
	}
	own := expr.Column{Label: given.Label, Index: len(b.Inputs)}
	b.Inputs = append(b.Inputs, Input{column, c.Name})
	either, _ := syntax.Parse("coalesce(own, given)") // a valid call
	computed, err := builder.Let(c.Name, either, func(n *syntax.Node) (expr.Column, error) {
		return map[string]expr.Column{"own": own, "given": given}[n.Text], nil
	})
	if err != nil {
		return err
	}
	if column, err = b.put(c.Name, computed); err != nil {
		return err
	}
	computed.Type, computed.DateFormat = typeOf(c)
	b.columns[column], b.given[column] = c, computed
	return nil
}

// put adds or replaces a column, and returns its place.
func (b *binder) put(name string, computed expr.Column) (int, error) {
	column, err := b.target(name)
	if err != nil {
		return 0, err
	}
	delete(b.given, column)
	if column == row.Unlisted {
		column, b.columns = len(b.columns), append(b.columns, row.Column{Name: name})
		b.resolver.Add(b.columns)
	}
	types := map[expr.Type]string{expr.Num: "num", expr.Time: "date", expr.Text: "text"}
	b.columns[column] = row.Column{Name: b.columns[column].Name, Type: types[computed.Type]}
	if computed.Type == expr.Bool {
		b.columns[column] = boolean.Column(b.columns[column].Name)
	}
	b.computed[column], b.wanted = computed, append(b.wanted, expr.Want{})
	return column, nil
}

// target returns the column that a --let of that name replaces, or row.Unlisted.
func (b *binder) target(name string) (int, error) {
	if digits, ok := positionOf(name); ok {
		return b.position(digits)
	}
	if !b.isJSON() && !b.resolver.HasName(name) {
		return row.Unlisted, nil
	}
	column, err := b.resolver.Find(name)
	return column, cmp.Or(err, b.checkOverlap(name))
}

func (b *binder) finish() (err error) {
	width := len(b.from.Columns)
	if b.from.Dialect.Format == text.Lines {
		width = 1
	}
	for _, column := range slices.Sorted(maps.Keys(b.computed)) {
		computed := b.computed[column]
		b.Outputs = append(b.Outputs, Output{column, column < width || b.isJSON(), computed.Type == expr.Num, computed.Index})
	}
	b.schema = b.from
	if len(b.Outputs) == 0 {
		return nil
	}
	if b.schema, err = b.from.WithColumns(b.columns); err != nil {
		return err
	}
	if b.numericNull() != "" && !b.isJSON() {
		b.scopeNulls()
	}
	return nil
}

// numericNull returns a null token of all columns that a computed number may equal, or "".
func (p *Plan) numericNull() string {
	for _, token := range p.schema.Nulls {
		if isNumber(token) && slices.ContainsFunc(p.Outputs, func(o Output) bool { return o.IsNumber }) {
			return token
		}
	}
	return ""
}

// scopeNulls gives the null tokens of all columns to each one, but for those of computed numbers.
func (b *binder) scopeNulls() {
	for column := range b.columns {
		if b.computed[column].Type != expr.Num {
			b.columns[column].Nulls = b.schema.NullsOf(column)
		}
	}
	b.schema.Nulls = nil
}

// Schema describes the rows with their computed columns.
func (p *Plan) Schema() text.Schema { return p.schema }

// Bounds returns comparisons of Inputs that every row which is kept passes.
func (p *Plan) Bounds() []expr.Bound { return p.program.Bounds() }

// Parsed returns the type that can stand in for the text of one of the Inputs, or expr.Untyped.
func (p *Plan) Parsed(input int) expr.Type { return p.program.Parsed(input) }

// Find returns the index in Outputs of a column of the Schema, or -1 if it is not computed. For JSON Lines it needs the name too.
func (p *Plan) Find(column int, name string) (int, error) {
	for i, o := range p.Outputs {
		if computed := p.schema.Columns[o.Column].Name; o.Column == column {
			return i, nil
		} else if p.from.Dialect.Format == text.JSONLines && overlap(name, computed) {
			return 0, errOverlap(name, computed)
		}
	}
	return -1, nil
}

// WantValues has stages give Values for an output.
func (p *Plan) WantValues(output int) { p.wanted[p.Outputs[output].index].Text = true }

// WantNumbers has stages give Numbers for an output that IsNumber.
func (p *Plan) WantNumbers(output int) { p.wanted[p.Outputs[output].index].Numbers = true }

// WantRows has stages rewrite the rows to fit the Schema.
func (p *Plan) WantRows() error {
	if token := p.numericNull(); token != "" {
		return fmt.Errorf("a computed number that is %s would count as null; say which fields have that token, as in --null FIELD=%[1]s", row.Shorten([]byte(token), 40))
	}
	if len(p.Outputs) == 0 {
		return nil
	}
	columns := make([]int, len(p.Outputs))
	for i, o := range p.Outputs {
		columns[i] = o.Column
		p.WantValues(i)
	}
	p.editor = text.NewEditor(p.from, p.schema, columns)
	return nil
}

// Rewrites reports whether stages rewrite the rows.
func (p *Plan) Rewrites() bool { return p.editor != nil }

// NumericInputs returns the Inputs whose values may be read as numbers: by the steps, or through one of the given outputs.
func (p *Plan) NumericInputs(outputs []int) []int {
	if p.from.Dialect.Format == text.Lines {
		return nil
	}
	var columns []int
	for _, output := range outputs {
		columns = append(columns, p.Outputs[output].index)
	}
	return p.program.NumericInputs(columns)
}

// isNumber reports whether a token is a number under either decimal mark, since that may not be settled yet.
func isNumber(token string) bool {
	return decimal.Format{}.IsNumber([]byte(strings.Replace(token, ",", ".", 1)))
}
