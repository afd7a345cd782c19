package state

import (
	"errors"
	"fmt"
	"math/big"
	"strings"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/suggest"
)

// An Op is one item of --agg.
type Op struct {
	Name    string // of the result's column, if the user gave one
	Func    string
	Columns []key.Spec // only the first has modifiers
	Text    string     // of const
}

// synonyms are what other tools call the operations.
var synonyms = map[string]string{
	"avg": "mean", "average": "mean", "std": "stddev", "sd": "stddev", "stdev": "stddev", "sstdev": "stddev",
	"pstdev": "pstddev", "variance": "var", "svar": "var", "skewness": "skew", "countunique": "distinct",
	"nunique": "distinct", "distinct_count": "distinct", "unique": "set", "uniq": "set", "collapse": "list",
	"q1": "p25", "q3": "p75", "perc": "p95", "madraw": "mad", "total": "sum", "n": "count",
}

// percentile reads a name from p0 to p100 as a fraction of 1.
func percentile(name string) (*exact, bool) {
	const mostDigits = 40 // more than any count of rows can tell apart
	digits, ok := strings.CutPrefix(name, "p")
	if !ok || len(digits) > mostDigits || strings.Trim(digits, "0123456789.") != "" {
		return nil, false
	}
	p := new(exact)
	scale, err := decimal.Format{}.ParseBig([]byte(digits), &p.coef)
	p.scale = int(scale) + 2
	return p, err == nil && p.coef.Cmp(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(p.scale)), nil)) <= 0
}

// ParseOps reads a list such as "count,total=sum:amount,max:day:date".
func ParseOps(list string) ([]Op, error) {
	var ops []Op
	for _, text := range key.Split(list, ',') {
		op, err := parseOp(text)
		if err != nil {
			return nil, fmt.Errorf("operation %.60q: %w", text, err)
		}
		ops = append(ops, op)
	}
	return ops, nil
}

// ParseOpHead reads the name and the function of an operation, whether or not there is such a function.
func ParseOpHead(text string) (op Op, err error) {
	head, _, _ := key.Cut(text, ':')
	if name, after, named := key.Cut(head, '='); named {
		if name == "" {
			return op, errors.New("the name before = is empty")
		}
		op.Name, head = key.Unescape(name), after
	}
	op.Func = strings.ToLower(strings.TrimSpace(head))
	return op, nil
}

// IsFunction reports whether there is an operation of that name, or a usual name for one.
func IsFunction(name string) bool {
	_, known := functionNamed(name)
	return known || synonyms[name] != ""
}

func parseOp(text string) (op Op, err error) {
	if op, err = ParseOpHead(text); err != nil {
		return op, err
	}
	_, rest, hasRest := key.Cut(text, ':')
	f, known := functionNamed(op.Func)
	switch {
	case !known:
		return op, unknownFunction(op.Func)
	case f.name == "const" && hasRest:
		op.Text = key.Unescape(rest)
		return op, nil
	case f.name == "count" && !hasRest:
		return op, nil
	case rest == "":
		return op, fmt.Errorf("write it as %s", f.usage())
	}
	op.Columns, err = f.parseColumns(rest)
	return op, err
}

func unknownFunction(name string) error {
	nearest := synonyms[name]
	if nearest == "" {
		nearest = suggest.Nearest(name, Functions())
	}
	switch {
	case len(name) > 1 && name[0] == 'p' && decimal.IsDigit(name[1]):
		return errors.New("a percentile lies between p0 and p100")
	case nearest != "":
		return fmt.Errorf("there is no such operation; did you mean %s?", nearest)
	}
	return fmt.Errorf("there is no such operation; use OP:COLUMN with one of %s", strings.Join(Functions(), ", "))
}

func (f function) usage() string {
	switch {
	case f.columns == 0:
		return f.name + ":TEXT"
	case f.columns == 1:
		return f.name + ":COLUMN"
	case f.use == asKey:
		return f.name + ":BY:COLUMN"
	}
	return f.name + ":A:B"
}

// parseColumns reads COLUMN[:MODIFIER]... or, for two columns, A:B[:MODIFIER]..., whose modifiers are those of A.
func (f function) parseColumns(text string) ([]key.Spec, error) {
	var second []key.Spec
	if f.columns == 2 {
		a, rest, _ := key.Cut(text, ':')
		b, modifiers, hasModifiers := key.Cut(rest, ':')
		if a == "" || b == "" {
			return nil, fmt.Errorf("write it as %s", f.usage())
		}
		if misplaced, err := key.ParseModifiers(b); hasModifiers && err == nil && misplaced.Modifiers() != "" && !isModifierList(modifiers) {
			return nil, fmt.Errorf("the modifiers of %s go last; write %s:%s:%s:%s", a, f.name, a, modifiers, b)
		}
		second, text = []key.Spec{{Column: key.Unescape(b)}}, a
		if hasModifiers {
			text += ":" + modifiers
		}
	}
	spec, err := key.ParseSpec(text)
	if err != nil && !errors.Is(err, key.ErrUnsupported) {
		return nil, err
	}
	if f.use == asNumber && spec.Modifiers() == "num" {
		spec.Type = key.Untyped
	}
	if f.use != asKey && spec.Modifiers() != "" {
		return nil, fmt.Errorf("%s takes no modifier", f.name)
	}
	return append([]key.Spec{spec}, second...), err
}

func isModifierList(text string) bool {
	_, err := key.ParseModifiers(text)
	return err == nil || errors.Is(err, key.ErrUnsupported)
}

// String returns the canonical spelling, without the name.
func (op Op) String() string {
	words := []string{op.Func}
	if op.Func == "const" {
		words = append(words, key.Escape(op.Text))
	}
	for _, c := range op.Columns {
		words = append(words, key.Escape(c.Column))
	}
	if len(op.Columns) > 0 && op.Columns[0].Modifiers() != "" {
		words = append(words, op.Columns[0].Modifiers())
	}
	return strings.Join(words, ":")
}

// Compares reports whether the operation treats its first column as a key, so that its type matters.
func (op Op) Compares() bool { return op.function().use == asKey }

// ResultName returns the name of the result's column.
func (op Op) ResultName() string {
	switch {
	case op.Name != "":
		return op.Name
	case len(op.Columns) == 0:
		return op.Func
	case len(op.Columns) == 2 && !op.Compares():
		return op.Columns[0].Column + "_" + op.Columns[1].Column + "_" + op.Func
	}
	return op.Columns[len(op.Columns)-1].Column + "_" + op.Func
}

// Gives says what the result is: a number that was computed, or else values of the given column, if any.
func (op Op) Gives() (computed bool, column *key.Spec) {
	gives := op.function().gives
	if gives == aValue {
		return false, &op.Columns[len(op.Columns)-1]
	}
	return gives <= aFloat, nil
}

// function returns the definition of an operation that has been parsed.
func (op Op) function() function {
	f, _ := functionNamed(op.Func)
	return f
}

func (op Op) column() string { return op.Columns[0].Column }
