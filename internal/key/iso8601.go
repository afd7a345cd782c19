package key

import (
	"encoding/binary"
	"time"

	"github.com/xsort/xsort/internal/decimal"
)

const daySeconds = 24 * 60 * 60

// instant is a parsed date or time.
type instant struct {
	seconds int64 // since 1970 began in UTC
	nanos   uint32
	days    int32 // that a date with no time covers; else zero
}

// dayBias keeps the first byte of years 0 to 9999 away from those of a null.
const dayBias = 1 << 20

// appendInstant appends the day in three bytes, then a zero byte for midnight, or
// the second in three, whose last bit says that four of nanoseconds follow.
func appendInstant(dst []byte, t instant) []byte {
	seconds := uint64(t.seconds + dayBias*daySeconds)
	day, second := uint32(seconds/daySeconds), uint32(seconds%daySeconds)
	if second == 0 && t.nanos == 0 {
		return binary.BigEndian.AppendUint32(dst, day<<8)
	}
	clock := 1<<16 + second<<1 + min(t.nanos, 1)
	dst = append(dst, byte(day>>16), byte(day>>8), byte(day), byte(clock>>16), byte(clock>>8), byte(clock))
	if t.nanos != 0 {
		dst = binary.BigEndian.AppendUint32(dst, t.nanos)
	}
	return dst
}

func instantLen(key []byte, flip byte) int {
	if len(key) < 4 || key[3] == flip {
		return 4
	}
	if len(key) < 6 {
		return 6
	}
	return 6 + 4*int((key[5]^flip)&1)
}

// parseISO reads an ISO 8601 date with an optional time and zone, and also
// returns the zone's offset. As in RFC 3339 and SQL, a space may stand for the T.
func parseISO(text []byte) (t instant, offset int, ok bool) {
	if len(text) == len(time.DateOnly) && text[4] == '-' && text[7] == '-' {
		// The usual date, its eight digits gathered into a word.
		word := binary.LittleEndian.Uint64(text)
		word = word&0xffffffff | word>>8&0xffff00000000 | uint64(binary.LittleEndian.Uint16(text[8:]))<<48
		word ^= decimal.EightZeros
		pairs := decimal.PairDigits(word)
		year, month, day := int(byte(pairs))*100+int(byte(pairs>>16)), int(byte(pairs>>32)), int(pairs>>48)
		if decimal.NonDigits(word) != 0 || uint(month-1) >= 12 || uint(day-1) >= uint(monthDays[month]) && (day != 29 || daysIn(year, month) != 29) {
			return t, 0, false
		}
		return instant{seconds: civilDay(year, month, day) * daySeconds, days: 1}, 0, true
	}
	text = decimal.TrimSpace(text)
	day, days, rest := cutISODate(text)
	if days == 0 {
		return t, 0, false
	}
	t.seconds = day * daySeconds
	if len(rest) == 0 {
		t.days = days
		return t, 0, true
	}
	if rest[0]|0x20 != 't' && rest[0] != ' ' {
		return t, 0, false
	}
	clock, fields, rest := cutClock(rest[1:])
	if fields == 3 && len(rest) > 1 && (rest[0] == '.' || rest[0] == ',') && decimal.IsDigit(rest[1]) {
		nanos, n := decimal.LeadingDigits(rest[1:min(len(rest), 10)])
		t.nanos = uint32(nanos * decimal.Pow10[9-n])
		_, more := decimal.LeadingDigits(rest[1+n:])
		rest = rest[1+n+more:]
	}
	offset, ok = parseZone(rest)
	t.seconds += int64(clock - offset)
	return t, offset, ok && fields > 0
}

// twoDigits returns the number at text[at:at+2], or one that no field allows.
func twoDigits(text []byte, at int) int {
	if at+2 > len(text) || !decimal.IsDigit(text[at]) || !decimal.IsDigit(text[at+1]) {
		return 1000
	}
	return int(text[at]-'0')*10 + int(text[at+1]-'0')
}

// cutISODate reads 2024-02-29, 20240229, 2024-02, 2024-060 or 2024-W09-4. It
// returns the day since 1970, and how many days the date covers: none if it is bad.
func cutISODate(text []byte) (day int64, days int32, rest []byte) {
	century, year := twoDigits(text, 0), twoDigits(text, 2)
	if len(text) < 7 || century > 99 || year > 99 {
		return 0, 0, nil
	}
	year += 100 * century
	month := twoDigits(text, 5)
	var date int
	switch {
	case text[4] != '-':
		month, date, rest = twoDigits(text, 4), twoDigits(text, 6), text[min(8, len(text)):]
	case len(text) >= 10 && text[7] == '-':
		date, rest = twoDigits(text, 8), text[10:]
	case len(text) == 7 && 1 <= month && month <= 12:
		return civilDay(year, month, 1), int32(daysIn(year, month)), nil
	default:
		return cutCountedDate(year, text[5:])
	}
	if month < 1 || month > 12 || date < 1 || date > daysIn(year, month) {
		return 0, 0, nil
	}
	return civilDay(year, month, date), 1, rest
}

// cutCountedDate reads the 060 or W09-4 of a date.
func cutCountedDate(year int, text []byte) (day int64, days int32, rest []byte) {
	first, next := civilDay(year, 1, 1), civilDay(year+1, 1, 1)
	if n, digits := decimal.LeadingDigits(text); digits == 3 && n >= 1 && first+int64(n) <= next {
		return first + int64(n) - 1, 1, text[3:]
	}
	if len(text) < 5 || text[0] != 'W' || text[3] != '-' || text[4] < '1' || text[4] > '7' {
		return 0, 0, nil
	}
	thursday, ok := thursdayOfWeek(year, twoDigits(text, 1))
	if !ok {
		return 0, 0, nil
	}
	return thursday + int64(text[4]) - '4', 1, text[5:]
}

// cutClock reads hours, minutes and seconds, as many as there are, with or
// without colons. It finds no fields in a time that does not exist.
func cutClock(text []byte) (seconds, fields int, rest []byte) {
	var clock [3]int
	step := 2
	if len(text) > 2 && text[2] == ':' {
		step = 3
	}
	for ; fields < 3; fields++ {
		at := fields * step
		n := twoDigits(text, at)
		if n > 99 || step == 3 && fields > 0 && text[at-1] != ':' {
			break
		}
		clock[fields], rest = n, text[at+2:]
	}
	if clock[0] > 24 || clock[1] > 59 || clock[2] > 60 || clock[0] == 24 && clock[1]+clock[2] > 0 {
		return 0, 0, text
	}
	return clock[0]*3600 + clock[1]*60 + clock[2], fields, rest
}

func parseZone(text []byte) (offset int, ok bool) {
	if len(text) > 1 && text[0] == ' ' {
		text = text[1:]
	}
	switch string(text) {
	case "", "Z", "z", "UTC", "GMT":
		return 0, true
	}
	digits, negative := decimal.CutSign(text)
	offset, fields, rest := cutClock(digits)
	if negative {
		offset = -offset
	}
	// Go and some databases name the zone after its offset.
	if len(rest) > 1 && rest[0] == ' ' && string(rest[1:]) == "UTC" && offset == 0 {
		rest = nil
	}
	return offset, len(digits) < len(text) && fields > 0 && len(rest) == 0
}

func daysIn(year, month int) int {
	if month == 2 && year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		return 29
	}
	return int(monthDays[month])
}

var monthDays = [...]uint8{1: 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

// civilDay counts the days from 1970-01-01. Its years start in March, so that a
// leap day comes last, and 400 years early, so that they are never negative.
func civilDay(year, month, day int) int64 {
	early := uint32(month-3) >> 31 // 1 in January and February
	y, m := uint32(year+400)-early, uint32(month-3)+12*early
	const epoch = 719468 + 146097
	return int64(365*y+y/4-y/100+y/400+(153*m+2)/5) + int64(day) - 1 - epoch
}
