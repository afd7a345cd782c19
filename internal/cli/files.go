package cli

import (
	"slices"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/sink"
	"github.com/xsort/xsort/internal/source"
)

// registerShared registers the files that the operands and the shared options name.
func (inv *Invocation) registerShared(trace string) {
	inputs := inv.Args
	if len(inputs) == 0 {
		inputs = []string{"-"}
	}
	inv.Files.AddInputs(inputs)
	inv.registerResult(inputs[:1])
	inv.Files.AddWritten("--reject", inv.Input.Reject)
	inv.Files.AddWritten("--"+lookupPrefix+"reject", inv.Lookup.Reject)
	for i, prefix := range sidePrefixes {
		inv.Files.AddWritten("--"+prefix+"reject", inv.Sides[i].Reject)
	}
	inv.Files.AddWritten("--trace", trace)
}

// registerResult is given the words that may name the first input. They tell what the result would be if the job
// fails before it has read any.
func (inv *Invocation) registerResult(words []string) {
	if inv.Result != sink.NoResult {
		inv.Files.AddOutput("-o", &inv.Output, inv.Result)
	}
	namesJSON := func(word string) bool {
		content, _ := format.Extensions(word)
		return format.OfExtension(content) == format.JSONL
	}
	switch in := inv.Input; {
	case in.LineOrder:
	case in.Format == format.JSONL, in.Header == source.NoHeader, in.Format == format.Unknown && slices.ContainsFunc(words, namesJSON):
		inv.Files.ExpectNoHeader()
	}
}

// registerUnparsed is registerResult for a command line that was understood only up to a mistake.
func (inv *Invocation) registerUnparsed(words []string) {
	inv.registerResult(words)
	if slices.Contains(words, "--jsonl") || slices.Contains(words, "--to") {
		inv.Files.ExpectNoHeader()
	}
}
