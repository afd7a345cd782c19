package decimal

import (
	"bytes"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// The currencies that are written in letters, with spaces between them.
const (
	// CurrencyNames may touch their number.
	CurrencyNames = "USD EUR GBP JPY CHF usd eur gbp Euro euro euros kr Kr zł Kč Ft lei лв руб грн Rs Rp Fr 円 元 원"
	// CurrencyCodes, mostly of ISO 4217, need a space: TOP10 and PHP7 are no amounts.
	CurrencyCodes = "BTC ETH RMB RM AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTN BWP " +
		"BYN BZD CAD CDF CLP CNY COP CRC CUP CVE CZK DJF DKK DOP DZD EGP ERN ETB FJD FKP GEL GHS GIP GMD GNF GTQ GYD HKD HNL HRK " +
		"HTG HUF IDR ILS INR IQD IRR ISK JMD JOD KES KGS KHR KMF KPW KRW KWD KYD KZT LAK LBP LKR LRD LSL LYD MAD MDL MGA MKD MMK " +
		"MNT MOP MRU MUR MVR MWK MXN MYR MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN PYG QAR RON RSD RUB RWF SAR SBD " +
		"SCR SDG SEK SGD SHP SLE SOS SRD SSP STN SYP SZL THB TJS TMT TND TOP TRY TTD TWD TZS UAH UGX UYU UZS VES VND VUV WST XAF " +
		"XCD XOF XPF YER ZAR ZMW ZWG"
)

// mayTouch has all those currencies, and says which are names.
var mayTouch = sync.OnceValue(func() map[string]bool {
	currencies := map[string]bool{}
	for code := range strings.FieldsSeq(CurrencyCodes) {
		currencies[code] = false
	}
	for name := range strings.FieldsSeq(CurrencyNames) {
		currencies[name] = true
	}
	return currencies
})

// An amount is a number as a ledger writes it, taken apart.
type amount struct {
	number, currency []byte
	negative         bool
	signs            int // minuses, pluses and pairs of parentheses
}

// cutAmount takes one currency and one sign off the ends of text, in any order: -$5, $-5, ($5), $(5), 5- EUR.
func cutAmount(text []byte) (a amount, ok bool) {
	a.number = text
	for {
		a.number = trimGaps(a.number)
		if len(a.number) == 0 {
			return cutZero(text)
		}
		if !a.cutSign() && (a.currency != nil || !a.cutCurrency()) {
			if a.currency == nil && a.signs == 1 && a.number[0] > '9' {
				return cutZero(text)
			}
			return a, a.signs <= 1
		}
	}
}

var zero = []byte("0")

// cutZero reads a dash beside a currency, which is how Excel's accounting format writes 0.
func cutZero(text []byte) (a amount, ok bool) {
	text = trimGaps(text)
	rest, found := bytes.CutSuffix(text, []byte("-"))
	if !found {
		rest, found = bytes.CutPrefix(text, []byte("-"))
	}
	a = amount{number: zero, currency: trimGaps(rest)}
	return a, found && a.keepCurrency(text, len(a.currency) < len(rest))
}

// BareAmount returns the number in a good amount, without its currency and its sign.
func BareAmount(text []byte) (number []byte, negative bool) {
	a, _ := cutAmount(text)
	return a.number, a.negative
}

const minusSign = "−"

func (a *amount) cutSign() bool {
	text, last := a.number, len(a.number)-1
	switch {
	case text[0] == '-' || text[0] == '+':
		a.number = text[1:]
	case text[last] == '-' || text[last] == '+':
		a.number = text[:last]
	case text[0] == '(' && text[last] == ')':
		a.number = text[1:last]
	case text[0] == minusSign[0] && bytes.HasPrefix(text, []byte(minusSign)):
		a.number = text[len(minusSign):]
	default:
		return false
	}
	a.negative = text[0] != '+' && text[last] != '+'
	a.signs++
	return true
}

func (a *amount) cutCurrency() bool {
	text := a.number
	if n := len(text) - len(bytes.TrimLeftFunc(text, inCurrency)); n > 0 {
		rest := text[n:]
		a.currency, a.number = text[:n], rest
		return a.keepCurrency(text, len(rest) > 0 && !IsDigit(rest[0]) && rest[0] != '-' && rest[0] != '.')
	}
	if n := len(bytes.TrimRightFunc(text, inCurrency)); n < len(text) {
		a.currency, a.number = text[n:], text[:n]
		return a.keepCurrency(text, !IsDigit(text[n-1]) && text[n-1] != '-')
	}
	return false
}

// keepCurrency reports whether what has been cut off text is a currency, and otherwise puts it back.
func (a *amount) keepCurrency(text []byte, apart bool) bool {
	const longestCountry = 3 // before a sign, as in R$ and US$
	sign, size := utf8.DecodeLastRune(a.currency)
	country := a.currency[:len(a.currency)-size]
	if isCurrencySign(sign) && len(country) <= longestCountry && !bytes.ContainsFunc(country, func(r rune) bool { return r < 'A' || r > 'Z' }) {
		return true
	}
	if isName, known := mayTouch()[string(a.currency)]; isName || known && apart {
		return true
	}
	a.currency, a.number = nil, text
	return false
}

func isCurrencySign(r rune) bool { return r == '$' || r >= utf8.RuneSelf && unicode.Is(unicode.Sc, r) }

func inCurrency(r rune) bool { return r > '9' && unicode.IsLetter(r) || isCurrencySign(r) }

// trimGaps is TrimSpace that also removes the no-break spaces which spreadsheets put beside a currency.
func trimGaps(text []byte) []byte {
	if text = TrimSpace(text); len(text) > 0 && text[0]|text[len(text)-1] >= utf8.RuneSelf {
		return bytes.Trim(text, " \t\u00a0\u202f")
	}
	return text
}

// Currency returns the currency of an amount, or nil if it has none or is no number in the format.
func (f Format) Currency(text []byte) []byte {
	if a, ok := cutAmount(text); ok && a.currency != nil && f.IsNumber(text) {
		return a.currency
	}
	return nil
}

// ClearOf reports whether text surely has no other currency than the given one, which may be empty. It is much quicker than Currency.
func ClearOf(text []byte, currency string) bool {
	for i := 0; i < len(text); i++ {
		if c := text[i]; c > '9' || c == '$' {
			if currency == "" || len(text)-i < len(currency) || string(text[i:i+len(currency)]) != currency {
				return false
			}
			i += len(currency) - 1
		}
	}
	return true
}

// InfinitySign returns 1 or -1 if text is inf or infinity, in any letter case and with any sign, and otherwise 0.
func InfinitySign(text []byte) int {
	text, negative := CutSign(TrimSpace(text))
	switch {
	case !bytes.EqualFold(text, []byte("inf")) && !bytes.EqualFold(text, []byte("infinity")):
		return 0
	case negative:
		return -1
	}
	return 1
}
