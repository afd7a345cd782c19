package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/pflag"
)

// A givenOption is one option of the command line.
type givenOption struct {
	flag  *pflag.Flag
	value string
}

// echoOptions lists the command line as it was understood, for a program that wraps the command and so need not
// know its options. Each entry is three fields that end in NUL: the full name, what the help calls the value, and the value.
// Operands come last, with an empty name.
func echoOptions(flags *pflag.FlagSet, given []givenOption) string {
	var text strings.Builder
	add := func(name, kind, value string) { text.WriteString(name + "\x00" + kind + "\x00" + value + "\x00") }
	for _, o := range given {
		original := flags.Lookup(cmp.Or(note(o.flag, aliasNote), o.flag.Name))
		kind, _ := pflag.UnquoteUsage(original)
		add(original.Name, kind, o.value)
	}
	for _, operand := range flags.Args() {
		add("", "FILE", operand)
	}
	return text.String()
}
