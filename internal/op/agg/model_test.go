package agg

import (
	"cmp"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The model holds all rows as strings, and computes each result from its definition with math/big.

type modelRow map[string]string

var numberPattern = regexp.MustCompile(`^[+-]?\d+(?:\.(\d+))?(?:e([+-]?\d+))?$`)

func ratOf(text string) *big.Rat {
	if !numberPattern.MatchString(text) {
		return nil
	}
	x, _ := new(big.Rat).SetString(text)
	return x
}

func decimalsOf(text string) int {
	m := numberPattern.FindStringSubmatch(text)
	exponent, _ := strconv.Atoi(m[2])
	return max(len(m[1])-exponent, 0)
}

// compareValues orders two values under some modifiers, with nulls last.
func compareValues(a, b, modifiers string) int {
	if a == "" || b == "" {
		return cmp.Compare(min(len(b), 1), min(len(a), 1))
	}
	if modifiers == "nocase" {
		a, b, modifiers = strings.ToLower(a), strings.ToLower(b), ""
	}
	order := strings.Compare(a, b)
	switch x, y := ratOf(a), ratOf(b); strings.TrimSuffix(strings.TrimSuffix(modifiers, "desc"), ":") {
	case "num":
		order = x.Cmp(y)
	case "":
		switch {
		case x != nil && y != nil:
			order = cmp.Or(x.Cmp(y), order)
		case x != nil:
			order = -1
		case y != nil:
			order = 1
		}
	}
	if strings.HasSuffix(modifiers, "desc") {
		return -order
	}
	return order
}

func compareRows(keys []string) func(a, b modelRow) int {
	return func(a, b modelRow) int {
		for _, k := range keys {
			column, modifiers, _ := strings.Cut(k, ":")
			if a[column] != b[column] {
				if order := compareValues(a[column], b[column], modifiers); order != 0 {
					return order
				}
			}
		}
		return 0
	}
}

func modelGroups(rows []modelRow, keys []string) (groups [][]modelRow) {
	rows, compare := slices.Clone(rows), compareRows(keys)
	slices.SortStableFunc(rows, compare)
	for i, row := range rows {
		if i == 0 || compare(rows[i-1], row) != 0 {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], row)
	}
	return groups
}

func withValues(rows []modelRow, columns ...string) []modelRow {
	return slices.DeleteFunc(slices.Clone(rows), func(r modelRow) bool {
		return slices.ContainsFunc(columns, func(c string) bool { return r[c] == "" })
	})
}

func numbersOf(rows []modelRow, column string) (numbers []*big.Rat) {
	for _, r := range rows {
		numbers = append(numbers, ratOf(r[column]))
	}
	return numbers
}

func rat(n int) *big.Rat           { return big.NewRat(int64(n), 1) }
func plus(a, b *big.Rat) *big.Rat  { return new(big.Rat).Add(a, b) }
func minus(a, b *big.Rat) *big.Rat { return new(big.Rat).Sub(a, b) }
func times(a, b *big.Rat) *big.Rat { return new(big.Rat).Mul(a, b) }
func over(a, b *big.Rat) *big.Rat  { return new(big.Rat).Quo(a, b) }

func sumOf(numbers []*big.Rat) *big.Rat {
	sum := new(big.Rat)
	for _, x := range numbers {
		sum.Add(sum, x)
	}
	return sum
}

// centralSum is the sum, over the rows, of the product of each list's distance from its mean.
func centralSum(lists ...[]*big.Rat) *big.Rat {
	terms := slices.Repeat([]*big.Rat{rat(1)}, len(lists[0]))
	for _, list := range lists {
		mean := over(sumOf(list), rat(len(list)))
		for i, x := range list {
			terms[i] = times(terms[i], minus(x, mean))
		}
	}
	return sumOf(terms)
}

func shortest(x *big.Rat) string {
	f, _ := x.Float64()
	return strconv.FormatFloat(f+0, 'f', -1, 64)
}

func rootOf(x *big.Rat) *big.Rat {
	f := new(big.Float).SetPrec(400).SetRat(x)
	root, _ := f.Sqrt(f).Rat(nil)
	return root
}

func trimmed(x *big.Rat) string {
	digits, _ := x.FloatPrec()
	return x.FloatString(digits)
}

func quantileOf(numbers []*big.Rat, percent string) *big.Rat {
	numbers = slices.SortedFunc(slices.Values(numbers), (*big.Rat).Cmp)
	place := times(rat(len(numbers)-1), over(ratOf(percent), rat(100)))
	below := int(new(big.Int).Quo(place.Num(), place.Denom()).Int64())
	above := min(below+1, len(numbers)-1)
	return plus(numbers[below], times(minus(place, rat(below)), minus(numbers[above], numbers[below])))
}

// modelResult computes an operation for one group.
func modelResult(op string, group []modelRow) string {
	words := append(strings.Split(op, ":"), "", "", "")
	name, column := words[0], words[1]
	rows := withValues(group, column)
	switch name {
	case "const":
		return column
	case "count":
		if column == "" {
			rows = group
		}
		return strconv.Itoa(len(rows))
	case "nulls":
		return strconv.Itoa(len(group) - len(rows))
	case "distinct":
		return strconv.Itoa(len(modelGroups(rows, []string{column + ":" + words[2]})))
	case "cov", "pcov", "corr":
		rows = withValues(rows, words[2])
	}
	if len(rows) == 0 {
		return ""
	}
	switch name {
	case "first":
		return rows[0][column]
	case "last":
		return rows[len(rows)-1][column]
	case "min", "max":
		return extremeOf(rows, column, words[2], name == "max")[column]
	case "argmin", "argmax":
		return extremeOf(rows, column, words[3], name == "argmax")[words[2]]
	case "list", "set", "mode":
		return modelValues(name, rows, column, words[2])
	case "cov", "pcov", "corr":
		return modelPairs(name, numbersOf(rows, column), numbersOf(rows, words[2]))
	}
	decimals := 0
	for _, r := range rows {
		decimals = max(decimals, decimalsOf(r[column]))
	}
	return modelNumbers(name, numbersOf(rows, column), decimals)
}

func extremeOf(rows []modelRow, column, modifiers string, greatest bool) modelRow {
	if (modifiers == "" || modifiers == "desc") && ratOf(rows[0][column]) != nil {
		modifiers = strings.TrimSuffix("num:"+modifiers, ":")
	}
	compare := compareRows([]string{column + ":" + modifiers})
	if greatest {
		return slices.MaxFunc(rows, compare)
	}
	return slices.MinFunc(rows, compare)
}

func modelValues(name string, rows []modelRow, column, modifiers string) string {
	groups := modelGroups(rows, []string{column + ":" + modifiers})
	if name == "mode" {
		return slices.MaxFunc(groups, func(a, b []modelRow) int {
			return cmp.Or(cmp.Compare(len(a), len(b)), compareValues(b[0]["id"], a[0]["id"], "num"))
		})[0][column]
	}
	if name == "set" {
		rows = nil
		for _, g := range groups {
			rows = append(rows, g[0])
		}
	}
	var values []string
	for _, r := range rows {
		values = append(values, r[column])
	}
	return strings.Join(values, ";")
}

func modelPairs(name string, a, b []*big.Rat) string {
	n, spread := len(a), times(centralSum(a, a), centralSum(b, b))
	switch {
	case name == "pcov":
		return shortest(over(centralSum(a, b), rat(n)))
	case name == "cov" && n > 1:
		return shortest(over(centralSum(a, b), rat(n-1)))
	case name == "corr" && spread.Sign() != 0:
		return shortest(over(centralSum(a, b), rootOf(spread)))
	}
	return ""
}

func modelNumbers(name string, x []*big.Rat, decimals int) string {
	switch least := slices.MinFunc(x, (*big.Rat).Cmp); name {
	case "sum":
		return sumOf(x).FloatString(decimals)
	case "range":
		return minus(slices.MaxFunc(x, (*big.Rat).Cmp), least).FloatString(decimals)
	case "mean":
		return shortest(over(sumOf(x), rat(len(x))))
	case "geomean", "harmmean":
		if least.Sign() <= 0 {
			return "0"[:least.Sign()+1]
		}
		return modelMean(name, x)
	case "median":
		return trimmed(quantileOf(x, "50"))
	case "iqr":
		return trimmed(minus(quantileOf(x, "75"), quantileOf(x, "25")))
	case "mad":
		median := quantileOf(x, "50")
		var distances []*big.Rat
		for _, v := range x {
			distances = append(distances, new(big.Rat).Abs(minus(v, median)))
		}
		return trimmed(quantileOf(distances, "50"))
	}
	if percent := name[1:]; ratOf(percent) != nil {
		return trimmed(quantileOf(x, percent))
	}
	return modelMoment(name, x)
}

func modelMean(name string, x []*big.Rat) string {
	float := func(v *big.Rat) *big.Float { return new(big.Float).SetPrec(300).SetRat(v) }
	n, total := float(rat(len(x))), float(rat(0))
	if name == "harmmean" {
		for _, v := range x {
			total.Add(total, float(over(rat(1), v)))
		}
		mean, _ := total.Quo(n, total).Rat(nil)
		return shortest(mean)
	}
	// Newton's method for the n-th root of the product.
	product, logs := float(rat(1)), 0.0
	for _, v := range x {
		f, _ := v.Float64()
		product, logs = product.Mul(product, float(v)), logs+math.Log(f)
	}
	root := float(rat(0)).SetFloat64(math.Exp(logs / float64(len(x))))
	for range 3 {
		ratio := float(rat(0)).Set(product)
		for range x {
			ratio.Quo(ratio, root)
		}
		root.Mul(root, ratio.Quo(ratio.Add(ratio, float(rat(len(x)-1))), n))
	}
	mean, _ := root.Rat(nil)
	return shortest(mean)
}

func modelMoment(name string, x []*big.Rat) string {
	n := len(x)
	m2 := over(centralSum(x, x), rat(n))
	switch {
	case name == "pvar":
		return shortest(m2)
	case name == "pstddev":
		return shortest(rootOf(m2))
	case name == "var" && n > 1:
		return shortest(over(centralSum(x, x), rat(n-1)))
	case name == "stddev" && n > 1:
		return shortest(rootOf(over(centralSum(x, x), rat(n-1))))
	case m2.Sign() == 0:
		return ""
	}
	if strings.HasSuffix(name, "skew") {
		skew := over(over(centralSum(x, x, x), rat(n)), times(m2, rootOf(m2)))
		if name == "pskew" {
			return shortest(skew)
		} else if n > 2 {
			return shortest(over(times(skew, rootOf(rat(n*(n-1)))), rat(n-2)))
		}
		return ""
	}
	excess := minus(over(over(centralSum(x, x, x, x), rat(n)), times(m2, m2)), rat(3))
	if name == "pkurtosis" {
		return shortest(excess)
	} else if n > 3 {
		return shortest(times(big.NewRat(int64(n-1), int64((n-2)*(n-3))), plus(times(rat(n+1), excess), rat(6))))
	}
	return ""
}

// modelChoice returns the rows that a job on whole rows writes.
func modelChoice(rows []modelRow, by, orderBy []string, o Options) (chosen []modelRow) {
	for _, group := range modelGroups(rows, by) {
		slices.SortStableFunc(group, compareRows(orderBy))
		n := min(int(o.N), len(group))
		switch {
		case o.Choice == Distinct:
			group = group[:1]
		case o.Choice == Head:
			group = group[:n]
		case o.Choice == Tail:
			group = group[len(group)-n:]
		case (o.Choice == Repeated) != (len(group) > 1):
			continue
		}
		chosen = append(chosen, group...)
	}
	if o.KeepOrder {
		slices.SortFunc(chosen, func(a, b modelRow) int {
			return cmp.Or(cmp.Compare(len(a["id"]), len(b["id"])), strings.Compare(a["id"], b["id"]))
		})
	}
	return chosen
}
