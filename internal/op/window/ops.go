package window

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/xsort/xsort/internal/aggregate/state"
	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/suggest"
)

// A function says how a result follows from the rows of a group.
type function uint8

const (
	wholeGroup function = iota // an operation of --agg
	rowNumber
	rank
	denseRank
	lag
	lead
	fill
	cumSum
	cumMin
	cumMax
	movingSum
	movingMean
	session
)

// usages says how each function is written. Its name is the first word.
var usages = [...]string{
	rowNumber: "row_number", rank: "rank", denseRank: "dense_rank",
	lag: "lag:COLUMN[:N]", lead: "lead:COLUMN[:N]", fill: "fill:COLUMN",
	cumSum: "cumsum:COLUMN", cumMin: "cummin:COLUMN", cumMax: "cummax:COLUMN",
	movingSum: "moving_sum:COLUMN:N", movingMean: "moving_mean:COLUMN:N", session: "session:COLUMN:GAP",
}

// synonyms are what other tools call the functions.
var synonyms = map[string]string{
	"rownum": "row_number", "counter": "row_number", "shift": "lag", "ffill": "fill", "fill_down": "fill", "rsum": "cumsum",
	"running_sum": "cumsum", "rolling_sum": "moving_sum", "rolling_mean": "moving_mean", "moving_avg": "moving_mean",
	"first_value": "first", "last_value": "last",
}

func (f function) String() string {
	name, _, _ := strings.Cut(usages[f], ":")
	return name
}

func functionNamed(name string) function {
	for f := rowNumber; int(f) < len(usages); f++ {
		if f.String() == name {
			return f
		}
	}
	return wholeGroup
}

// Functions lists the names of the operations that only a window has.
func Functions() (names []string) {
	for f := rowNumber; int(f) < len(usages); f++ {
		names = append(names, f.String())
	}
	return names
}

// An Op is one item of --window.
type Op struct {
	state.Op
	function function
	rows     int64 // how far a lag or a lead goes, or how many a moving sum has

	// A session's gap is one of these.
	gap      decimal.Number
	duration time.Duration
}

// ParseOps reads a list such as "n=row_number,lag:price:2,sum:amount".
func ParseOps(list string) (ops []Op, err error) {
	for _, text := range key.Split(list, ',') {
		op, err := parseOp(text)
		if err != nil {
			return nil, err
		}
		ops = append(ops, op)
	}
	return ops, nil
}

func parseOp(text string) (op Op, err error) {
	op.Op, err = state.ParseOpHead(text)
	op.function = functionNamed(op.Func)
	switch {
	case err != nil:
	case op.function != wholeGroup:
		err = op.parseArguments(key.Split(text, ':')[1:])
	case !state.IsFunction(op.Func) && nearest(op.Func) != "":
		err = fmt.Errorf("there is no such operation; did you mean %s?", nearest(op.Func))
	case !state.IsFunction(op.Func) && suggest.Nearest(op.Func, state.Functions()) == "":
		err = fmt.Errorf("there is no such operation; use one of %s, or an operation of -a", strings.Join(Functions(), ", "))
	default:
		ops, err := state.ParseOps(text)
		if err != nil {
			return op, err
		}
		op.Op = ops[0]
	}
	if err != nil {
		return op, fmt.Errorf("operation %.60q: %w", text, err)
	}
	return op, nil
}

func nearest(name string) string {
	if synonym := synonyms[name]; synonym != "" {
		return synonym
	}
	return suggest.Nearest(name, Functions())
}

// parseArguments reads what follows the function's name: a column, a number of rows or a gap, and the column's modifiers.
func (op *Op) parseArguments(words []string) (err error) {
	f := op.function
	misuse := fmt.Errorf("write it as %s", usages[f])
	if f <= denseRank {
		if len(words) > 0 {
			return fmt.Errorf("%s takes no column; give the order with --order-by", f)
		}
		return nil
	}
	if len(words) == 0 || words[0] == "" || len(words) == 1 && f >= movingSum {
		return misuse
	}
	modifiers := words[1:]
	switch {
	case len(words) == 1:
		op.rows = 1
	case f == lag, f == lead:
		op.rows, err = parseRows(words[1], 0)
		modifiers = words[2:]
	case f == movingSum, f == movingMean:
		op.rows, err = parseRows(words[1], 1)
		modifiers = words[2:]
	case f == session:
		err = op.parseGap(words[1])
		modifiers = words[2:]
	}
	if err != nil {
		return err
	}
	column, err := key.ParseSpec(strings.Join(slices.Concat(words[:1], modifiers), ":"))
	op.Columns = []key.Spec{column}
	if err == nil && len(modifiers) > 0 && !op.takes(column) {
		return misuse
	}
	return err
}

// takes reports whether the operation has a use for the modifiers of a column.
func (op *Op) takes(column key.Spec) bool {
	switch op.function {
	case cumMin, cumMax:
		return true
	case lag, lead, fill:
		return false
	}
	if op.measuresTime() {
		return column == key.Spec{Column: column.Column, Type: key.TypeDate, DateFormat: column.DateFormat}
	}
	return column.Modifiers() == "num"
}

func parseRows(text string, least int64) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < least {
		return 0, fmt.Errorf("%.40q is not a number of rows from %d", text, least)
	}
	return min(n, math.MaxInt64/2), nil // more than any group has, and safe to add to a row's number
}

var errGap = errors.New("a gap is a number, or a time such as 90s, 30m, 12h or 7d")

func (op *Op) parseGap(text string) (err error) {
	if op.gap, err = (decimal.Format{}).Parse([]byte(text)); err == nil {
		if op.gap.State != decimal.Small || op.gap.Coef < 0 {
			return errors.New("a gap cannot be negative, or have more than 18 digits")
		}
		return nil
	}
	const day = 24 // hours, the longest unit of time.ParseDuration
	factor := int64(1)
	if days, ok := strings.CutSuffix(text, "d"); ok && (decimal.Format{}).IsNumber([]byte(days)) {
		text, factor = days+"h", day
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 || int64(duration) >= math.MaxInt64/factor {
		return errGap
	}
	op.gap, op.duration = decimal.Number{}, time.Duration(int64(duration)*factor)
	return nil
}

func (op *Op) measuresTime() bool { return op.function == session && op.gap.State == decimal.Null }

// offset returns where the other row that the operation needs is, from the current one. 0 means none.
func (op *Op) offset() int64 {
	switch op.function {
	case lead:
		return op.rows
	case lag, movingSum, movingMean:
		return -op.rows
	}
	return 0
}

// String returns the canonical spelling, without the name.
func (op Op) String() string {
	if op.function == wholeGroup || len(op.Columns) == 0 {
		return op.Op.String()
	}
	words := []string{op.Func, key.Escape(op.Columns[0].Column)}
	switch {
	case op.measuresTime():
		words = append(words, op.duration.String())
	case op.function == session:
		words = append(words, string(decimal.Format{}.Append(nil, op.gap.Coef, int(op.gap.Scale))))
	case op.offset() != 0:
		words = append(words, strconv.FormatInt(op.rows, 10))
	}
	if modifiers := op.Columns[0].Modifiers(); modifiers != "" {
		words = append(words, modifiers)
	}
	return strings.Join(words, ":")
}

// likeAggregate returns the operation of --agg that reads and checks the same values.
func (op *Op) likeAggregate() state.Op {
	like := state.Op{Columns: op.Columns}
	switch op.function {
	case wholeGroup:
		return op.Op
	case rowNumber, rank, denseRank:
		like.Func = "count"
	case lag, lead, fill:
		like.Func = "first"
	case cumMin:
		like.Func = "min"
	case cumMax:
		like.Func = "max"
	default:
		like.Func = "sum"
	}
	if op.measuresTime() {
		like.Func = "distinct"
	}
	return like
}
