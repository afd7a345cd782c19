package guard

import (
	"strings"
	"sync"

	"github.com/xsort/xsort/internal/decimal"
)

// A vocabulary is a set of words. It is built at its first use, so a job that guards nothing pays nothing.
type vocabulary func() map[string]bool

// longestWord is no less than any word of a vocabulary.
const longestWord = 16

func newVocabulary(words string) vocabulary {
	return sync.OnceValue(func() map[string]bool {
		set := map[string]bool{}
		for word := range strings.FieldsSeq(words) {
			set[word] = true
		}
		return set
	})
}

func (v vocabulary) has(text []byte) bool { return v()[string(text)] }

// hasFolded is has for a vocabulary in lower case, and a text in either case of ASCII.
func (v vocabulary) hasFolded(text []byte) bool {
	if len(text) == 0 || len(text) > longestWord {
		return false
	}
	var buf [longestWord]byte
	for i, c := range text {
		buf[i] = lower(c)
	}
	return v.has(buf[:len(text)])
}

func lower(c byte) byte {
	if c-'A' < 26 {
		return c | 0x20
	}
	return c
}

var (
	// A placeholder is one of these words, or none, with any punctuation: N/A, n.a., (null), \N, #DIV/0!, --.
	placeholders = newVocabulary("na nan nat n null nil none undefined missing unknown unk empty blank void nodata novalue notset " +
		"notavailable notapplicable notknown notprovided notreported notspecified unavailable unspecified invalid " +
		"tbd tba tbc pending error err nd nr ns nm nv ka nc sd div0 value ref name num – — − … ∅")
	infinities = newVocabulary("inf infinity")

	currencyNames = newVocabulary(decimal.CurrencyNames)
	currencyCodes = newVocabulary("CR DR Cr Dr " + decimal.CurrencyCodes) // with those of credit and debit

	shortUnits = newVocabulary("ns us µs ms sec min kb mb gb tb kib mib gib tib mg kg lb lbs oz mm cm km ml px °c °f")

	// otherMonths are those of German, French, Spanish, Italian, Portuguese and Dutch. No format reads them.
	otherMonths = newVocabulary("januar jän februar märz mär mrz mai juni juli oktober okt dezember dez " +
		"janvier janv février févr mars avril avr juin juillet juil août septembre octobre novembre décembre déc " +
		"enero ene febrero marzo abril abr mayo junio julio agosto ago septiembre octubre noviembre diciembre dic " +
		"gennaio gen febbraio aprile maggio mag giugno giu luglio lug settembre set ottobre ott dicembre " +
		"janeiro fevereiro fev março maio junho julho setembro outubro out novembro dezembro " +
		"januari februari maart mrt mei augustus")
	ordinalSuffixes = newVocabulary("st nd rd th er")
	joiningWords    = newVocabulary("t at of de um")
	halvesOfDay     = newVocabulary("am pm a.m. p.m.")
)
