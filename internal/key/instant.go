package key

import (
	"bytes"
	"encoding/binary"
	"time"

	"github.com/xsort/xsort/internal/decimal"
)

// A TimeForm says how much of an instant was written.
type TimeForm uint8

// The forms.
const (
	NoTime    TimeForm = iota // a null
	DateOnly                  // midnight
	LocalTime                 // with no zone, which counts as UTC
	ZonedTime                 // taken to UTC
)

// A Time is a date or a time, for computing with.
type Time struct {
	Seconds int64 // since 1970 began in UTC
	Nanos   uint32
	Form    TimeForm
}

// FirstSecond and LastSecond bound the years 0 to 9999, which a key can hold and ISO 8601 writes in four digits.
const (
	FirstSecond = -62167219200
	LastSecond  = 253402300799
)

// Date returns that of a time in the years 0 to 9999. It is the algorithm of Neri and Schneider, whose years start in March.
func (t Time) Date() (year, month, day int) {
	const (
		eraDays    = 146097           // of 400 years
		fromMarch  = 719468 + eraDays // from 1 March of the year -400 to 1970
		januaryDay = 306
	)
	quarters := 4*uint32(uint64(t.Seconds+fromMarch*daySeconds)/daySeconds) + 3
	century, inCentury := quarters/eraDays, quarters%eraDays|3
	years, dayOfYear := inCentury/1461, inCentury%1461/4
	scaled := 2141*dayOfYear + 197913
	year, month, day = int(100*century+years)-400, int(scaled>>16), int(scaled&0xffff/2141)+1
	late := int((januaryDay - 1 - dayOfYear) >> 31) // 1 in January and February
	return year + late, month - 12*late, day
}

// AppendDate appends the date of such a time, as in 2024-01-31.
func AppendDate(dst []byte, t Time) []byte {
	year, month, day := t.Date()
	digits := decimal.SplitDigits(uint64(10000*year+100*month+day)) | decimal.EightZeros
	const dashes = '-'<<32 | '-'<<56
	dst = binary.LittleEndian.AppendUint64(dst, digits&0xffffffff|digits&0xffff00000000<<8|dashes)
	return binary.LittleEndian.AppendUint16(dst, uint16(digits>>48))
}

// CivilDay counts the days from 1970-01-01 to a date in the years 0 to 9999.
func CivilDay(year, month, day int) int64 { return civilDay(year, month, day) }

// DaysIn returns the length of a month.
func DaysIn(year, month int) int { return daysIn(year, month) }

// A TimeReader reads values as a key of type date does. It is safe for concurrent use.
type TimeReader struct{ part part }

// NewTimeReader returns a reader for a strftime format, or for ISO 8601 if that is empty.
func NewTimeReader(format string) (r *TimeReader, err error) {
	r = &TimeReader{}
	r.part.DateFormat = format
	if format != "" {
		r.part.dates, err = newDateFormat(format)
	}
	return r, err
}

// Read parses a value that is not null.
func (r *TimeReader) Read(value []byte) (Time, error) {
	if r.part.dates == nil {
		if t, ok := ParseISOTime(value); ok {
			return t, nil
		}
	}
	t, err := r.part.parseDate(value)
	if err != nil {
		return Time{}, err
	}
	zoned := r.part.dates.has&(1<<zoneOffset|1<<zoneName|1<<unixSecond) != 0
	return t.time(zoned), nil
}

// ReadDates reads the values up to the first that is not an ISO date like 2024-01-31, and returns their number.
func (r *TimeReader) ReadDates(values [][]byte, out []Time) int {
	if r.part.dates != nil {
		return 0
	}
	out = out[:len(values)]
	for i, value := range values {
		if len(value) != len(time.DateOnly) {
			return i
		}
		t, _, ok := parseISO(value)
		if !ok || t.days == 0 {
			return i
		}
		out[i] = Time{Seconds: t.seconds, Form: DateOnly}
	}
	return len(values)
}

// ParseISOTime parses an ISO 8601 date or time.
func ParseISOTime(value []byte) (Time, bool) {
	t, _, ok := parseISO(value)
	if !ok {
		return Time{}, false
	}
	return t.time(t.days == 0 && hasZone(value)), true
}

func (t instant) time(zoned bool) Time {
	switch {
	case t.days > 0 && t.seconds%daySeconds == 0:
		return Time{Seconds: t.seconds, Form: DateOnly}
	case zoned:
		return Time{t.seconds, t.nanos, ZonedTime}
	}
	return Time{t.seconds, t.nanos, LocalTime}
}

// hasZone reports whether a valid ISO time ends in a zone.
func hasZone(value []byte) bool {
	if value[len(value)-1] == 'Z' {
		return true
	}
	if len(value) == len(time.DateTime) && value[13] == ':' && value[16] == ':' && value[10] == 'T' {
		return false
	}
	value = decimal.TrimSpace(value)
	return bytes.ContainsAny(value[bytes.IndexAny(value, "Tt "):], "Zz+-UG")
}
