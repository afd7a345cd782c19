package agg

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func someOf(r *rand.Rand, items []string, most int) []string {
	items = slices.Clone(items)
	r.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items[:r.IntN(min(most, len(items))+1)]
}

// dependsOnOrder reports whether a key's spelling, or an operation's result, can depend on the order of the rows.
func dependsOnOrder(text string) bool {
	name, _, _ := strings.Cut(text, ":")
	loose := strings.HasSuffix(text, ":num") || strings.HasSuffix(text, ":nocase")
	return slices.Contains([]string{"min", "max", "argmin", "argmax", "first", "last", "mode", "list"}, name) || loose && name != "distinct"
}

// States that are read by some of their keys and operations give what their rows would, or are refused for want of an order.
func TestSubsetsOfStoredStates(t *testing.T) {
	forSeeds(t, func(t *testing.T, r *rand.Rand) {
		rows, later := randomRows(r), oneOf(r, nil, goldenRows())
		keys := oneOf(r, []string{"k", "j", "t"}, []string{"k:desc", "j"}, []string{"j:num", "k:nocase"})
		ops := append(someOf(r, modelOps, 30), "count", "mode:t", "distinct:t")
		// These two may be a float off the model's.
		ops = slices.DeleteFunc(ops, func(op string) bool { return strings.HasPrefix(op, "geomean") || strings.HasPrefix(op, "harmmean") })
		stored := Options{By: specsOf(keys), Ops: namedOps(ops), Partial: true, Files: []string{writeFile(t, "in.csv", tableOf(rows, testColumns))}}
		files := []string{writeFile(t, "states.raw", mustRun(t, settings{memory: 256 << 20, workers: 1}, stored))}
		if later != nil {
			files = append(files, writeFile(t, "later.csv", tableOf(later, testColumns)))
		}
		for range 4 {
			by, wanted := someOf(r, keys, 3), append(someOf(r, ops, 3), oneOf(r, "count", "distinct:t"))
			options := Options{By: specsOf(by), Ops: namedOps(wanted), Files: files}
			got, _, err := runJob(t, randomSettings(r), options)
			if err == nil {
				sameText(t, strings.Join(slices.Concat(keys, by, wanted), " "), got, modelResults(slices.Concat(rows, later), by, wanted))
				continue
			}
			if len(by) == len(keys) || !slices.ContainsFunc(slices.Concat(by, wanted), dependsOnOrder) || !strings.Contains(err.Error(), "order of rows") {
				t.Fatalf("%v by %v, stored by %v: %v", wanted, by, keys, err)
			}
			if _, _, again := runJob(t, randomSettings(r), options); again == nil || again.Error() != err.Error() {
				t.Fatalf("the error is %v, and then %v", err, again)
			}
		}
	})
}
