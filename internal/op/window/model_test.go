package window

import (
	"cmp"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The model knows windows from their definitions alone. A row maps columns to values, and "" is null.

type modelRow map[string]string

func ratOf(text string) *big.Rat {
	x, _ := new(big.Rat).SetString(text)
	return x
}

func decimalsOf(text string) int {
	digits, exponent, _ := strings.Cut(text, "e")
	_, fraction, _ := strings.Cut(digits, ".")
	shift, _ := strconv.Atoi(exponent)
	return max(len(fraction)-shift, 0)
}

// compareValues orders the test's columns: nulls last, "x", "v" and "o" as numbers, and "at" as times.
func compareValues(column, a, b string) int {
	switch {
	case a == "" || b == "":
		return cmp.Compare(len(b), len(a))
	case column == "x" || column == "v" || column == "o":
		return ratOf(a).Cmp(ratOf(b))
	case column == "at":
		return timeOf(a).Compare(timeOf(b))
	}
	return strings.Compare(a, b)
}

func timeOf(text string) time.Time { return must(time.Parse(time.RFC3339, text)) }

func compareRows(keys []string, a, b modelRow) int {
	for _, k := range keys {
		column, desc := strings.CutSuffix(k, ":desc")
		column = strings.TrimSuffix(column, ":date")
		order := compareValues(column, a[column], b[column])
		if desc && a[column] != "" && b[column] != "" {
			order = -order
		}
		if order != 0 {
			return order
		}
	}
	return 0
}

func valuesOf(rows []modelRow, column string) (values []string) {
	for _, row := range rows {
		if row[column] != "" {
			values = append(values, row[column])
		}
	}
	return values
}

// A modelSum is the sum of some values, and their most decimals.
type modelSum struct {
	total           big.Rat
	count, decimals int
}

func (s *modelSum) add(values ...string) *modelSum {
	for _, v := range values {
		s.total.Add(&s.total, ratOf(v))
		s.count++
		s.decimals = max(s.decimals, decimalsOf(v))
	}
	return s
}

func (s *modelSum) result(mean bool) string {
	if s.count == 0 {
		return ""
	}
	if mean {
		f, _ := new(big.Rat).Quo(&s.total, big.NewRat(int64(s.count), 1)).Float64()
		return strconv.FormatFloat(f, 'f', -1, 64)
	}
	return s.total.FloatString(s.decimals)
}

// wholeResult returns an operation of -a.
func wholeResult(name, column string, rows []modelRow) string {
	values := valuesOf(rows, column)
	compare := func(a, b string) int { return compareValues(column, a, b) }
	switch {
	case name == "count":
		return strconv.Itoa(len(rows))
	case name == "distinct":
		return strconv.Itoa(len(slices.Compact(slices.Sorted(slices.Values(values)))))
	case len(values) == 0:
		return ""
	case name == "sum", name == "mean":
		return new(modelSum).add(values...).result(name == "mean")
	case name == "min":
		return slices.MinFunc(values, compare)
	case name == "max":
		return slices.MaxFunc(values, compare)
	case name == "first":
		return values[0]
	case name == "last":
		return values[len(values)-1]
	}
	slices.SortFunc(values, compare) // for the median
	sum := new(modelSum).add(values[(len(values)-1)/2], values[len(values)/2])
	half := sum.total.Quo(&sum.total, big.NewRat(2, 1)).FloatString(sum.decimals + 1)
	return strings.TrimSuffix(strings.TrimRight(half, "0"), ".")
}

func exceeds(value, before, gap string) bool {
	if duration, err := time.ParseDuration(gap); err == nil && gap != "0" {
		return timeOf(value).Sub(timeOf(before)) > duration
	}
	return new(big.Rat).Sub(ratOf(value), ratOf(before)).Cmp(ratOf(gap)) > 0
}

// windowResults returns an operation's result for each row of a group that is in order.
func windowResults(op string, orderBy []string, rows []modelRow) []string {
	words := append(strings.Split(op, ":"), "", "")
	name, column := words[0], words[1]
	if functionNamed(name) == wholeGroup {
		return slices.Repeat([]string{wholeResult(name, column, rows)}, len(rows))
	}
	n, _ := strconv.Atoi(cmp.Or(words[2], "1"))
	results := make([]string, len(rows))
	var sum modelSum
	count, held := 1, ""
	for i, row := range rows {
		value := row[column]
		differs := i > 0 && compareRows(orderBy, rows[i-1], row) != 0
		switch name {
		case "row_number", "rank", "dense_rank", "session":
			if name == "row_number" || name == "rank" && differs {
				count = i + 1
			} else if name == "dense_rank" && differs || name == "session" && value != "" && held != "" && exceeds(value, held, words[2]) {
				count++
			}
			results[i], held = strconv.Itoa(count), cmp.Or(value, held)
		case "lag", "lead":
			if at := i + map[string]int{"lag": -n, "lead": n}[name]; 0 <= at && at < len(rows) {
				results[i] = rows[at][column]
			}
		case "fill", "cummin", "cummax":
			order := compareValues(column, value, held)
			if value != "" && (held == "" || name == "fill" || name == "cummin" && order < 0 || name == "cummax" && order > 0) {
				held = value
			}
			results[i] = held
		case "cumsum":
			results[i] = sum.add(valuesOf(rows[i:i+1], column)...).result(false)
		default:
			results[i] = new(modelSum).add(valuesOf(rows[max(i+1-n, 0):i+1], column)...).result(name == "moving_mean")
		}
	}
	return results
}

// model returns the rows of the output, with the results in the columns r0, r1, and so on.
func (q question) model(input []modelRow) []modelRow {
	rows := make([]modelRow, len(input))
	for i, row := range input {
		rows[i] = modelRow{}
		for _, column := range testColumns {
			rows[i][column] = row[column]
		}
	}
	sorted := slices.Clone(rows)
	slices.SortStableFunc(sorted, func(a, b modelRow) int { return compareRows(slices.Concat(q.by, q.orderBy), a, b) })
	for rest := sorted; len(rest) > 0; {
		size := 1
		for size < len(rest) && compareRows(q.by, rest[0], rest[size]) == 0 {
			size++
		}
		for o, op := range q.ops {
			for i, result := range windowResults(op, q.orderBy, rest[:size]) {
				rest[i]["r"+strconv.Itoa(o)] = result
			}
		}
		rest = rest[size:]
	}
	if q.keepOrder {
		return rows
	}
	return sorted
}
