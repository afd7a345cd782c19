package expr

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// A modelStep is a filter or a computed column.
type modelStep struct {
	term
	filters bool
}

// naiveFate returns "bad", "dropped", or the row's computed values.
func naiveFate(steps []modelStep, fields []string) (fate string) {
	defer func() {
		if cause := recover(); cause == (badRow{}) {
			fate = "bad"
		} else if cause != nil {
			panic(cause)
		}
	}()
	row := &modelRow{fields: fields}
	for _, step := range steps {
		if !step.filters {
			row.computed = append(row.computed, step.eval(row))
			fate += show(row.computed[len(row.computed)-1]) + "|"
		} else if !step.passes(row) {
			return "dropped"
		}
	}
	return fate
}

// fates is naiveFate by the program, which is given the rows in batches.
func fates(t *testing.T, program *Program, rows table, batch int) []string {
	e, in := program.NewEvaluator(slices.Repeat([]Want{{Text: true}}, len(program.columns))), rows.input()
	fates := slices.Repeat([]string{"dropped"}, len(rows))
	for from := 0; from < len(rows); {
		result, err := e.Run(in, from, min(from+batch, len(rows)))
		if err != nil {
			t.Fatal(err)
		}
		for i, row := range result.Kept {
			fates[row] = ""
			for column := range program.columns {
				texts, _ := e.Texts(column)
				fates[row] += show(string(texts[i])) + "|"
			}
		}
		for _, failure := range result.Failed {
			fates[failure.Row] = "bad"
		}
		from = result.End
	}
	return fates
}

func TestAgreesWithNaiveEvaluator(t *testing.T) {
	counts := map[string]int{}
	for seed := range uint64(500) {
		g := &generator{Rand: rand.New(rand.NewPCG(seed, 15))}
		var steps []modelStep
		var sources []string
		for range 1 + g.IntN(4) {
			if g.IntN(4) == 0 {
				steps = append(steps, modelStep{g.term(Bool, 3), true})
				sources = append(sources, "where "+steps[len(steps)-1].source)
				continue
			}
			typ := pick(g, Num, Num, Text, Time, Bool)
			steps = append(steps, modelStep{g.term(typ, 3), false})
			sources, g.computed = append(sources, steps[len(steps)-1].source), append(g.computed, typ)
		}
		program, err := compile(Options{EmptyIsNull: true}, sources...)
		if err != nil && strings.Contains(err.Error(), "division by zero") { // of constants
			continue
		} else if err != nil {
			t.Fatalf("seed %d: %q: %v", seed, sources, err)
		}
		rows, want := make(table, pick(g, 20, 40, 40, 300)), []string(nil)
		for i := range rows {
			rows[i] = g.row(true)
			want = append(want, naiveFate(steps, rows[i]))
			counts[want[i]]++
		}
		for _, batch := range []int{1, 7, len(rows)} {
			for i, got := range fates(t, program, rows, batch) {
				if got != want[i] {
					t.Fatalf("seed %d, batches of %d: %q of %q:\ngot  %s\nwant %s", seed, batch, sources, rows[i], got, want[i])
				}
			}
		}
	}
	if counts["bad"] < 500 || counts["dropped"] < 500 || len(counts) < 5000 {
		t.Errorf("%d rows were bad, %d dropped, and the others had %d results", counts["bad"], counts["dropped"], len(counts))
	}
}

// FuzzExpression checks that no source breaks the parser, the binder or the evaluator, and that a row's fate does not depend on its batch.
func FuzzExpression(f *testing.F) {
	for _, source := range usualCalls {
		f.Add(source)
	}
	f.Add(`case a when 1 then "b" else $3 end not like 'x!%' escape '!' or cast(c as date) - interval '1 day' is distinct from null -- note`)
	g, rows := &generator{Rand: rand.New(rand.NewPCG(1, 1))}, usualRows(4)
	for range 8 {
		rows = append(rows, g.row(true))
	}
	for i := range rows {
		rows[i] = append(rows[i], "7")
	}
	f.Fuzz(func(t *testing.T, source string) {
		program, err := compile(Options{EmptyIsNull: true}, source)
		if err != nil {
			if strings.Contains(err.Error(), "\n") {
				t.Errorf("the message has several lines: %v", err)
			}
			return
		}
		if one, all := fates(t, program, rows, 1), fates(t, program, rows, len(rows)); !slices.Equal(one, all) {
			t.Errorf("one at a time gives %.200q, and all at once %.200q", one, all)
		}
	})
}
