package cli

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/xsort/xsort/internal/source"
)

// sidePrefixes start the input options that are for one of two Sides.
var sidePrefixes = [...]string{"old-", "new-"}

// defineSides defines them. Their values are read by sideOptions.
func defineSides(flags *pflag.FlagSet) {
	for _, prefix := range sidePrefixes {
		defineInput(flags, new(source.Options), prefix)
	}
	Group(flags, sidesGroup)
}

// sideOptions returns the options of both Sides. It sets the input options anew for each, in the order given, so a side has
// every plain one unless it has its own of that name. Only --reject is the second side's alone, since it names a file.
func (s *settings) sideOptions(flags *pflag.FlagSet) (sides [2]source.Options) {
	for i, prefix := range sidePrefixes {
		own := pflag.NewFlagSet("", pflag.ContinueOnError)
		defineInput(own, &sides[i], "")
		for _, o := range s.given {
			name, isOwn := strings.CutPrefix(o.flag.Name, prefix)
			if own.Lookup(name) != nil && (isOwn || sideInherits(flags, i, name)) {
				_ = own.Set(name, o.value) // it has been parsed once
			}
		}
		sides[i].FlagPrefix, sides[i].Shard, sides[i].ByteRange, sides[i].Part = prefix, s.input.Shard, s.input.ByteRange, s.input.Part
	}
	return sides
}

func sideInherits(flags *pflag.FlagSet, side int, name string) bool {
	formats := []string{"lines", "csv", "tsv", "jsonl"}
	rivals := []string{name}
	switch name {
	case "where", "let", "types", "null":
		return true // they add up
	case "reject", "max-rejects":
		if side == 0 {
			return false
		}
	case "whitespace":
		rivals = append(formats, "whitespace", "field-separator", "separator")
	case "lines", "csv", "tsv", "jsonl":
		rivals = formats
	case "field-separator", "separator":
		rivals = append(formats, "field-separator", "separator", "whitespace")
	case "header", "no-header":
		rivals = []string{"header", "no-header"}
	case "quotes", "no-quotes":
		rivals = []string{"quotes", "no-quotes"}
	case "decimal-comma", "decimal-point":
		rivals = []string{"decimal-comma", "decimal-point"}
	}
	return !slices.ContainsFunc(rivals, func(rival string) bool { return flags.Changed(sidePrefixes[side] + rival) })
}
