package check

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func file(t *testing.T, name, lines string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(strings.ReplaceAll(lines, " ", "\n")+"\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

// Each model must pass the right output, and fail every wrong one.
func TestModels(t *testing.T) {
	const input = "1,b,5 2,a,7 3,b,5 4,b,6"
	doubled := Joined(func(string) (func([]byte) string, error) {
		return func(row []byte) string { return strings.Repeat(string(Field(row, 1)), 2) }, nil
	})
	for name, c := range map[string]struct {
		model Model
		right string
		wrong []string
	}{
		"lines": {Sorted(bytes.Compare, 0), input, []string{"2,a,7 1,b,5 3,b,5 4,b,6", input + "\r", input + " 4,b,6"}},
		"stable": {Sorted(ByColumn(1), 0), "2,a,7 1,b,5 3,b,5 4,b,6",
			[]string{"2,a,7 3,b,5 1,b,5 4,b,6", "2,a,7 1,b,5 3,b,5", "2,a,7 1,b,5 3,b,5 4,b,7"}},
		"limit":  {Sorted(ByColumn(1), 2), "2,a,7 1,b,5", []string{"2,a,7 3,b,5", "2,a,7", "1,b,5 3,b,5"}},
		"totals": {Totals(1, 2), "a,1,7 b,3,16", []string{"b,3,16 a,1,7", "a,1,8 b,3,15", "a,2,7 b,2,16", "a,1,7 b,1,6 b,2,10", "b,3,16"}},
		"groups": {Groups, "a,1,2,1,7 b,3,3,2,6", []string{"a,1,2,1,7", "a,1,2,1,7 b,3,3,3,6", "a,1,2,1,7 b,3,2.5,2,6", "a,1,2,1,7 b,3,3,2,6 c,1,1,1,1"}},
		"joined": {doubled, "1,b,5,bb 2,a,7,aa 3,b,5,bb 4,b,6,bb",
			[]string{"1,b,5,bb 2,a,7,aa 3,b,5,bb", "1,b,5,bb 2,a,7,bb 3,b,5,bb 4,b,6,bb", "1,b,5,bb 2,a,7,aa 3,b,5,bb 4,b,6,bb 4,b,6,bb"}},
	} {
		inputs := []string{file(t, "in.csv", "id,k,v "+input)}
		if err := c.model(inputs, file(t, "out.csv", "header "+c.right)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		for _, wrong := range c.wrong {
			if c.model(inputs, file(t, "out.csv", "header "+wrong)) == nil {
				t.Errorf("%s passed %q", name, wrong)
			}
		}
	}
}

func TestMaximaBesideTotals(t *testing.T) {
	model, inputs := All(Totals(1, 2), Maxima(1, 2, 3)), []string{file(t, "in.csv", "id,k,v 1,C2,5 2,C1,7 3,C2,6")}
	for output, right := range map[string]bool{"C1,1,7,7 C2,2,11,6": true, "C1,1,7,7 C2,2,11,5": false, "C1,1,7,7 C2,2,12,6": false} {
		if err := model(inputs, file(t, "out.csv", "header "+output)); (err == nil) != right {
			t.Errorf("%q: %v", output, err)
		}
	}
}

func TestSameRows(t *testing.T) {
	for _, c := range []struct {
		format, ours, theirs string
		same                 bool
	}{
		{"txt", "a b", "a b", true},
		{"txt", "x b", "a b", false},
		{"txt", "a 1.0", "a 1", false},
		{"txt", "a", "a b", false},
		{"txt", "a b", "a", false},
		{"csv", `n "a",0.30`, "count a,0.30000000000000004", true},
		{"csv", "n a,351234567.89", "n a,351234567.88", false},
		{"csv", "n 007", "n 7", false},
		{"csv", `n "a`, `n "b`, false},
		{"jsonl", `{"a":1.50}`, `{"a":1.5}`, true},
		{"jsonl", `{"a":1}`, `{"b":1}`, false},
	} {
		if err := SameRows(file(t, "ours", c.ours), file(t, "theirs", c.theirs), c.format); (err == nil) != c.same {
			t.Errorf("%s: %q against %q: %v", c.format, c.ours, c.theirs, err)
		}
	}
}
