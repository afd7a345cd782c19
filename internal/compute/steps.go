// Package compute applies --where, --let and --having to tables. Package expr knows the language; this one knows
// schemas and rows.
//
// [Parse] checks the options' syntax before any file is open. [Steps.Bind] then fits them to a schema, and gives a
// [Plan]: the columns to read, and the schema of what comes out. Each worker passes its batches through a [Stage].
package compute

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/xsort/xsort/internal/expr/syntax"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/row"
)

// An Option is a filter or a computed column, as the user typed it.
type Option struct {
	Flag string `json:"flag"` // without its dashes
	Text string `json:"text"`
}

// Steps are options in the order given, parsed.
type Steps []Step

// A Step is one option.
type Step struct {
	Option
	name   string // of the column that it computes; empty for a filter
	folded string // that name, for comparing
	expr   *syntax.Expr
}

// Parse parses options. Those whose flag ends in "let" compute a column, and the others filter.
func Parse(options []Option) (steps Steps, err error) {
	size := 0
	for _, option := range options {
		step, source := Step{Option: option}, option.Text
		if strings.HasSuffix(option.Flag, "let") {
			step.name, source, err = cutName(option.Text)
		}
		if err == nil {
			step.expr, err = syntax.Parse(source)
		}
		if err != nil {
			return nil, step.blame(err)
		}
		size += step.expr.Size
		if size > syntax.MaxSize {
			return nil, step.blame(syntax.ErrTooLarge)
		}
		step.folded = row.FoldName(step.name)
		steps = append(steps, step)
	}
	return steps, nil
}

var errNoName = errors.New("want NAME=EXPR, as in total=qty*price")

// cutName splits NAME=EXPR. The name may be in double quotes, or have backslashes as in other options.
func cutName(text string) (name, source string, err error) {
	for i := 0; strings.HasPrefix(text, `"`) && i < len(text); i++ {
		if text[i] != '=' || strings.Count(text[:i], `"`)%2 == 1 {
			continue
		}
		if quoted, err := syntax.Parse(text[:i]); err == nil && quoted.Root.Kind == syntax.Column && quoted.Root.Text != "" {
			return quoted.Root.Text, text[i+1:], nil
		}
		return "", "", errNoName
	}
	name, source, found := key.Cut(text, '=')
	name = strings.TrimSpace(name)
	if !found || name == "" || strings.ContainsAny(name[len(name)-1:], "<>!") { // a comparison with no name before it
		return "", "", errNoName
	}
	return key.Unescape(name), source, nil
}

// blame puts the option in front of an error.
func (s Step) blame(err error) error {
	if s.name != "" {
		return fmt.Errorf("--%s %s: %w", s.Flag, row.Quote(s.name), err)
	}
	return fmt.Errorf("--%s: %w", s.Flag, err)
}

// Computes reports whether a step computes a column that a name may stand for.
func (steps Steps) Computes(name string) bool {
	folded := row.FoldName(name)
	return folded != "" && slices.ContainsFunc(steps, func(s Step) bool { return s.folded == folded })
}

// HasLets reports whether any step computes a column.
func (steps Steps) HasLets() bool {
	return slices.ContainsFunc(steps, func(s Step) bool { return s.name != "" })
}

// Columns returns the names and numbers by which the steps refer to columns that no earlier one computes.
func (steps Steps) Columns() (names []string) {
	for i, step := range steps {
		if digits, ok := positionOf(step.name); ok {
			names = append(names, digits)
		}
		for column := range step.expr.Columns() {
			if !steps[:i].Computes(column.Text) {
				names = append(names, column.Text)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// Equal reports whether two lists differ at most in spaces, comments, spare parentheses and the letter case of keywords.
func (steps Steps) Equal(other Steps) bool {
	return slices.EqualFunc(steps, other, func(a, b Step) bool { return a.name == b.name && a.expr.Canonical() == b.expr.Canonical() })
}

// String words the steps for a plan or a message, on one line.
func (steps Steps) String() string {
	const longest = 200
	words := make([]string, len(steps))
	for i, step := range steps {
		text := row.Shorten([]byte(strings.Join(strings.Fields(step.Text), " ")), longest)
		words[i] = fmt.Sprintf("--%s %q", step.Flag, text)
	}
	return strings.Join(words, " ")
}

// Encode returns the steps as a stored file records them.
func (steps Steps) Encode() string {
	options := make([]Option, len(steps))
	for i, step := range steps {
		options[i] = step.Option
	}
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(options) // strings cannot fail
	return strings.TrimSpace(encoded.String())
}

// Decode reads what Encode wrote. An empty text is no steps.
func Decode(encoded string) (Steps, error) {
	if encoded == "" {
		return nil, nil
	}
	var options []Option
	if err := json.Unmarshal([]byte(encoded), &options); err != nil {
		return nil, err
	}
	return Parse(options)
}

// positionOf returns the digits of a name like $3.
func positionOf(name string) (digits string, ok bool) {
	digits, ok = strings.CutPrefix(name, "$")
	return digits, ok && digits != "" && strings.Trim(digits, "0123456789") == ""
}
