package coverage

import (
	"fmt"
	"maps"
	"slices"

	"github.com/vmihailenco/msgpack/v5"
)

// AddCurrencies takes the currency of each column of amounts in the rows, for the output to record. It refuses stored
// states that have another. The Ledger may be nil.
func (l *Ledger) AddCurrencies(ofRows map[string]string) error {
	if l == nil {
		return nil
	}
	l.currencies = ofRows
	for _, r := range l.records {
		if !l.stateInputs[r.input] || r.record == nil {
			continue
		}
		for _, column := range slices.Sorted(maps.Keys(r.Currencies)) {
			theirs := r.Currencies[column]
			if ours, known := l.currencies[column]; known && ours != theirs {
				return fmt.Errorf("%s: column %.60q is in %.20q, and in %.20q in another input; combine the inputs of one currency",
					l.names[r.input], column, theirs, ours)
			}
			l.currencies[column] = theirs
		}
	}
	return nil
}

// currencies is a map that is always stored as the same bytes.
type currencies map[string]string

func (c currencies) EncodeMsgpack(e *msgpack.Encoder) error {
	return e.SetSortMapKeys(true).Encode(map[string]string(c))
}
