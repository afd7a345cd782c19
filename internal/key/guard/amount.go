package guard

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/xsort/xsort/internal/decimal"
)

// groupings are the usual ways to write a number, the plainer first. A spelling's ruledOut has a bit for each.
var groupings = [...]decimal.Format{
	{Mark: '.'}, {Mark: ','},
	{Mark: '.', Thousands: ','}, {Mark: ',', Thousands: '.'},
	{Mark: '.', Thousands: ' '}, {Mark: ',', Thousands: ' '},
	{Mark: '.', Thousands: '\''}, {Mark: ',', Thousands: '\''},
	{Mark: '.', Thousands: '_'}, {Mark: ',', Thousands: '_'},
}

// failedGroupings returns a bit for each grouping in which text is no number, and whether there is another.
func failedGroupings(text []byte) (failed uint16, isNumber bool) {
	for i, format := range groupings {
		if format.IsNumber(text) {
			isNumber = true
		} else {
			failed |= 1 << i
		}
	}
	return failed, isNumber
}

// classifyAmount recognises a number that is written in another format, in other digits, or with a
// currency, a percent sign or an accountant's sign.
func classifyAmount(text []byte, format decimal.Format) (_ spelling, ok bool) {
	first, last := bytes.IndexFunc(text, unicode.IsDigit), bytes.LastIndexFunc(text, unicode.IsDigit)
	if first < 0 {
		return spelling{}, false
	}
	_, size := utf8.DecodeRune(text[last:])
	before, digits, after := text[:first], text[first:last+size], text[last+size:]
	balanced := bytes.Count(text, []byte("(")) == bytes.Count(text, []byte(")"))
	if !balanced || !isAffix(before) || !isAffix(after) {
		return spelling{}, false
	}
	if failed, isNumber := failedGroupings(text); isNumber {
		return spelling{class: amount, ruledOut: failed}, true
	}
	if !isASCII(digits) {
		digits = bytes.Map(asciiDigit, digits)
	}
	if _, isNumber := failedGroupings(digits); !isNumber && !format.IsNumber(digits) {
		return spelling{}, false
	}
	return spelling{class: amount, ruledOut: allRuledOut}, true
}

func isASCII(text []byte) bool {
	return !bytes.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

// asciiDigit maps the digits and marks of any script to ones that a number may have.
func asciiDigit(r rune) rune {
	switch {
	case unicode.IsDigit(r):
		return '1'
	case r == '٫' || r == '．':
		return '.'
	case r == '٬' || r == '，':
		return ','
	}
	return r
}

// isAffix reports whether text may stand before or after the digits of an amount.
func isAffix(text []byte) bool {
	isSign := func(r rune) bool {
		return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || strings.ContainsRune("+-−–().,", r)
	}
	isSymbol := func(r rune) bool { return unicode.Is(unicode.Sc, r) || strings.ContainsRune("%‰％", r) }
	unit := bytes.TrimFunc(text, isSign)
	name := bytes.TrimFunc(unit, func(r rune) bool { return isSymbol(r) || isSign(r) })
	switch {
	case len(name) == 0:
		return true
	case len(name) < len(unit): // a country before its sign, as in R$ and US$, or a code beside it
		return len(name) <= 3 && !bytes.ContainsFunc(name, func(r rune) bool { return !unicode.IsUpper(r) })
	case hasWord(currencyNames, string(name)):
		return true
	}
	return hasWord(currencyCodes, string(name)) && bytes.ContainsFunc(text, unicode.IsSpace)
}

const (
	// currencyNames may touch their number.
	currencyNames = "USD EUR GBP JPY CHF usd eur gbp Euro euro euros kr Kr zł Kč Ft lei лв руб грн Rs Rp Fr 円 元 원"
	// currencyCodes, of ISO 4217 and of credit and debit, need a space: TOP10 and PHP7 are no amounts.
	currencyCodes = "CR DR Cr Dr BTC ETH RMB RM AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTN BWP " +
		"BYN BZD CAD CDF CLP CNY COP CRC CUP CVE CZK DJF DKK DOP DZD EGP ERN ETB FJD FKP GEL GHS GIP GMD GNF GTQ GYD HKD HNL HRK " +
		"HTG HUF IDR ILS INR IQD IRR ISK JMD JOD KES KGS KHR KMF KPW KRW KWD KYD KZT LAK LBP LKR LRD LSL LYD MAD MDL MGA MKD MMK " +
		"MNT MOP MRU MUR MVR MWK MXN MYR MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN PYG QAR RON RSD RUB RWF SAR SBD " +
		"SCR SDG SEK SGD SHP SLE SOS SRD SSP STN SYP SZL THB TJS TMT TND TOP TRY TTD TWD TZS UAH UGX UYU UZS VES VND VUV WST XAF " +
		"XCD XOF XPF YER ZAR ZMW ZWG"
)
