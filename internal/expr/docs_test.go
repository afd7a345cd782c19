package expr

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// TestManual computes the examples in the tables of the manual, which must name every function.
func TestManual(t *testing.T) {
	page, err := os.ReadFile("../../docs/expressions.md")
	if err != nil {
		t.Fatal(err)
	}
	_, reference, _ := strings.Cut(string(page), "\n## Operators")
	reference, _, _ = strings.Cut(reference, "\n## Limits")
	example := regexp.MustCompile("\\| `([^`]+)` \\| `([^`]+)` \\|\n")
	for line := range strings.Lines(reference) {
		if !strings.HasPrefix(line, "| ") || strings.Contains(line, "| Example |") {
			continue
		}
		cells := example.FindStringSubmatch(line)
		if cells == nil {
			t.Errorf("no example in %s", line)
			continue
		}
		if got, err := compute(strings.ReplaceAll(cells[1], `\|`, "|"), table{{"1"}}); err != nil || got[0] != cells[2] {
			t.Errorf("%s: got %q, %v; the manual has %s", cells[1], got, err, cells[2])
		}
	}
	for _, name := range Functions() {
		if !strings.Contains(reference, "`"+name+"(") {
			t.Errorf("the manual lacks %s", name)
		}
	}
}
