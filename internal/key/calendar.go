package key

import (
	"errors"
	"time"
)

// A field is what one directive of a date's format reads.
type field uint8

const (
	fullYear field = iota
	shortYear
	century
	weekYear // of an ISO week
	shortWeekYear
	month
	monthDay
	yearDay
	isoWeek
	sundayWeek
	mondayWeek
	weekday // 1 is Monday
	hour
	halfDayHour
	afternoon
	minute
	second
	nanosecond
	unixSecond // without its sign
	zoneOffset
	zoneName // 1 unless it is UTC or GMT
	ordinalSuffix
	fieldCount
)

type fieldSet uint32

func (s *fieldSet) add(f field) { *s |= 1 << f }

func (s fieldSet) any(f field) bool { return s>>f&1 != 0 }

const (
	yearFields     fieldSet = 1<<fullYear | 1<<shortYear | 1<<century
	weekYearFields fieldSet = 1<<weekYear | 1<<shortWeekYear
	weekFields     fieldSet = 1<<isoWeek | 1<<sundayWeek | 1<<mondayWeek
	dayFields      fieldSet = 1<<monthDay | 1<<yearDay
	clockFields    fieldSet = 1<<hour | 1<<halfDayHour | 1<<afternoon | 1<<minute | 1<<second | 1<<nanosecond | 1<<unixSecond
	calendarFields          = yearFields | weekYearFields | weekFields | dayFields | 1<<month
)

// check refuses the formats with a field that could neither place a value nor be compared with the others.
func (s fieldSet) check() error {
	hasYear, hasHour := s&yearFields != 0, s.any(hour) || s.any(halfDayHour)
	knowsDay := hasYear && (s.any(yearDay) || s.any(month) && s.any(monthDay))
	switch {
	case s&(calendarFields|clockFields|1<<weekday) == 0:
		return unsupported("it has no directive for a date or a time; write it like date=%%d/%%m/%%Y")
	case s.any(unixSecond):
		return nil
	case s.any(halfDayHour) && !s.any(afternoon) && !s.any(hour):
		return unsupported("%%I counts the hours of half a day; add %%p, or use %%H")
	case s.any(nanosecond) && !s.any(second), s.any(second) && !s.any(minute) && s&(calendarFields|1<<hour) != 0, s.any(afternoon) && !hasHour:
		return unsupported("its time lacks a unit; it needs %%S for %%f, %%M for %%S, and %%I for %%p")
	case knowsDay:
		return nil
	case s.any(isoWeek) && s&weekYearFields == 0 && hasYear:
		return errors.New("the ISO week %V belongs to the year %G, not to %Y")
	case s&weekYearFields != 0 && !s.any(isoWeek) && s&calendarFields != s&weekYearFields:
		return unsupported("%%G is the year of the ISO week %%V; use %%Y")
	case s.any(monthDay) && hasYear && s&weekFields == 0:
		return unsupported("its day (%%d) lacks a month; add %%m, which is not the %%M of minutes")
	case s.any(weekday) && s&weekFields == 0 && s&dayFields == 0 && s&calendarFields != 0:
		return unsupported("a weekday (%%a) does not say which day of a month or year is meant; add %%d or a week")
	}
	return nil
}

// hasWeekdayAlone reports whether the only field of the date is its weekday.
func (s fieldSet) hasWeekdayAlone() bool {
	return s.any(weekday) && s&calendarFields == 0 && !s.any(unixSecond)
}

// dateFields are the fields of one value.
type dateFields struct {
	has        fieldSet
	values     [fieldCount]int64
	before1970 bool // the sign of unixSecond, which may be zero and still have decimals
}

// or returns a field, or a default if the value has none.
func (f *dateFields) or(field field, otherwise int) int {
	if f.has.any(field) {
		return int(f.values[field])
	}
	return otherwise
}

// differs reports whether the value has a field, and that is not want.
func (f *dateFields) differs(field field, want int) bool { return f.or(field, want) != want }

var (
	errNoSuchDay    = errors.New("that day does not exist")
	errNoSuchWeek   = errors.New("that week does not exist")
	errWrongWeekday = errors.New("that day is another weekday")
	errContradicts  = errors.New("its fields contradict each other")
	errYearRange    = errors.New("its year is not between 0 and 9999")
)

// A value with no year lies in one of these.
const (
	noYear     = 1900 // whose 1 January is a Monday
	noYearLeap = 1904 // if it has a month or a day, so that it may be 29 February
)

func (s fieldSet) needsLeapYear() bool {
	return s&(yearFields|weekYearFields|1<<unixSecond) == 0 && s&(dayFields|1<<month) != 0
}

// changedInVersion2 reports whether version 1 gave other keys to some values with these fields.
func (s fieldSet) changedInVersion2() bool {
	return s.needsLeapYear() || s.hasWeekdayAlone() || s.any(unixSecond) && s.any(nanosecond) || s&dayFields == dayFields && !s.any(month)
}

// yearOf joins the fields of a year. Two digits mean 1969 to 2068, as in POSIX.
func (f *dateFields) yearOf(full, short field) int {
	switch {
	case f.has.any(full):
		return int(f.values[full])
	case f.has.any(century):
		return int(100*f.values[century] + f.values[short])
	case f.has.any(short):
		return 1969 + int(f.values[short]+31)%100
	case f.has.needsLeapYear():
		return noYearLeap
	}
	return noYear
}

// instant returns the time that the fields name, if they all agree on it.
func (f *dateFields) instant() (t instant, err error) {
	if f.values[zoneName] != 0 && !f.has.any(zoneOffset) {
		return t, errZoneName
	}
	if f.has.any(unixSecond) {
		return f.unixInstant()
	}
	day, err := f.day()
	if err != nil {
		return t, err
	}
	hours := f.or(hour, int(f.values[halfDayHour]%12))
	if hours < 12 {
		hours += 12 * int(f.values[afternoon])
	}
	// With %p, an %H of 1 to 12 is an hour of half a day.
	if hours == 12 && f.has.any(afternoon) && f.values[afternoon] == 0 {
		hours = 0
	}
	if f.differs(afternoon, hours/12) || f.differs(halfDayHour, (hours+11)%12+1) {
		return t, errContradicts
	}
	t.seconds = day*daySeconds + int64(hours)*3600 + f.values[minute]*60 + f.values[second] - f.values[zoneOffset]
	t.nanos, t.days = uint32(f.values[nanosecond]), f.span()
	return t, nil
}

// unixInstant is instant for a value with %s, which says all: the other fields are only checked.
func (f *dateFields) unixInstant() (instant, error) {
	t := instant{seconds: f.values[unixSecond], nanos: uint32(f.values[nanosecond])}
	if f.before1970 {
		t = t.negated()
	}
	local := time.Unix(t.seconds+f.values[zoneOffset], 0).UTC()
	if local.Year() < 0 || local.Year() > 9999 {
		return t, errYearRange
	}
	if !f.agreesWithClock(local.Clock()) {
		return t, errContradicts
	}
	return t, f.checkDay(local)
}

func (t instant) negated() instant {
	if t.nanos == 0 {
		return instant{seconds: -t.seconds}
	}
	return instant{seconds: -t.seconds - 1, nanos: 1e9 - t.nanos}
}

func (f *dateFields) agreesWithClock(hours, minutes, seconds int) bool {
	return !f.differs(hour, hours) && !f.differs(halfDayHour, (hours+11)%12+1) && !f.differs(afternoon, hours/12) &&
		!f.differs(minute, minutes) && !f.differs(second, seconds)
}

// day returns the days since 1970, by the fields that say it most directly, and checks the others.
func (f *dateFields) day() (day int64, err error) {
	year := f.yearOf(fullYear, shortYear)
	first, next := civilDay(year, 1, 1), civilDay(year+1, 1, 1)
	inMonth := f.has.any(month) && f.has.any(monthDay)
	switch {
	case f.has.hasWeekdayAlone():
		return first + f.values[weekday] - 1, nil
	case f.has.any(yearDay) && !inMonth:
		day = first + f.values[yearDay] - 1
		if day >= next {
			return 0, errNoSuchDay
		}
	case f.has&weekYearFields != 0 && (f.has&yearFields == 0 || !inMonth), f.has.any(isoWeek) && !inMonth:
		day, err = f.dayOfISOWeek()
	case f.has&weekFields != 0 && !inMonth:
		day, err = f.dayOfWeek(first, next)
	default:
		m, d := f.or(month, 1), f.or(monthDay, 1)
		if d > daysIn(year, m) {
			return 0, errNoSuchDay
		}
		day = civilDay(year, m, d)
	}
	const sayEachOnce = 1<<fullYear | 1<<month | 1<<monthDay
	if err != nil || f.has&(calendarFields|1<<weekday)&^sayEachOnce == 0 {
		return day, err
	}
	return day, f.checkDay(time.Unix(day*daySeconds, 0).UTC())
}

// weekdayOf returns 1 for a Monday. Day 0 was a Thursday.
func weekdayOf(day int64) int64 { return (day%7+7+3)%7 + 1 }

func (f *dateFields) dayOfISOWeek() (int64, error) {
	year := f.yearOf(weekYear, shortWeekYear)
	if f.has&weekYearFields == 0 {
		const longYear = 1903 // has 53 weeks
		year = longYear
	}
	thursday, ok := thursdayOfWeek(year, f.or(isoWeek, 1))
	if !ok {
		return 0, errNoSuchWeek
	}
	return thursday + int64(f.or(weekday, 1)) - 4, nil
}

// thursdayOfWeek returns the day that gives an ISO week its year.
func thursdayOfWeek(year, week int) (day int64, ok bool) {
	first := civilDay(year, 1, 1)
	day = first + (4+7-weekdayOf(first))%7 + 7*int64(week-1)
	return day, day >= first && day < civilDay(year+1, 1, 1)
}

// dayOfWeek reads %U or %W, whose week 1 starts on the year's first Sunday or Monday. A week with no
// weekday is its first day, which for week 0 lies in the year before.
func (f *dateFields) dayOfWeek(first, next int64) (int64, error) {
	week, startsOn := f.values[mondayWeek], int64(1)
	if !f.has.any(mondayWeek) {
		week, startsOn = f.values[sundayWeek], 7
	}
	start := first + (startsOn+7-weekdayOf(first))%7 + 7*(week-1)
	day := start + (int64(f.or(weekday, int(startsOn)))+7-startsOn)%7
	switch {
	case f.has&yearFields == 0:
	case start+7 <= first || start >= next:
		return 0, errNoSuchWeek
	case f.has.any(weekday) && (day < first || day >= next):
		return 0, errNoSuchDay
	}
	return day, nil
}

// checkDay compares every field of the date with those of t. With no year, or no day, only the fields
// that do not depend on it can be compared.
func (f *dateFields) checkDay(t time.Time) error {
	knowsYear := f.has&(yearFields|weekYearFields|1<<unixSecond) != 0
	knowsDay := f.has&(1<<yearDay|1<<unixSecond) != 0 || f.has.any(month) && f.has.any(monthDay) || f.has&weekFields != 0 && f.has.any(weekday)
	if f.has.any(fullYear) && (f.differs(shortYear, f.or(fullYear, 0)%100) || f.differs(century, f.or(fullYear, 0)/100)) {
		return errContradicts
	}
	if !knowsDay {
		return f.checkWeekInMonth(t, knowsYear)
	}
	if !knowsYear {
		return f.checkYearDay(t)
	}
	dayOfWeek := (int(t.Weekday())+6)%7 + 1
	if f.differs(weekday, dayOfWeek) {
		return errWrongWeekday
	}
	year, week := t.ISOWeek()
	if f.differs(fullYear, t.Year()) || f.differs(shortYear, t.Year()%100) || f.differs(month, int(t.Month())) ||
		f.differs(monthDay, t.Day()) || f.differs(yearDay, t.YearDay()) ||
		f.differs(weekYear, year) || f.differs(shortWeekYear, year%100) || f.differs(isoWeek, week) ||
		f.differs(sundayWeek, (t.YearDay()+6-dayOfWeek%7)/7) || f.differs(mondayWeek, (t.YearDay()+7-dayOfWeek)/7) {
		return errContradicts
	}
	return nil
}

// checkWeekInMonth compares a month with a week that starts on t, and may end in the next month.
func (f *dateFields) checkWeekInMonth(t time.Time, knowsYear bool) error {
	if knowsYear && f.differs(month, int(t.Month())) && f.differs(month, int(t.AddDate(0, 0, 6).Month())) {
		return errContradicts
	}
	return nil
}

// checkYearDay compares %j with a day of no year, which t has in a leap year.
func (f *dateFields) checkYearDay(t time.Time) error {
	inCommonYear := t.YearDay()
	if t.Month() > time.February {
		inCommonYear--
	}
	if f.differs(yearDay, t.YearDay()) && f.differs(yearDay, inCommonYear) {
		return errContradicts
	}
	return nil
}

// span returns how many days a date covers, or zero if it has a time.
func (f *dateFields) span() int32 {
	switch {
	case f.has&clockFields != 0:
		return 0
	case f.has&(dayFields|1<<weekday) != 0:
		return 1
	case f.has&weekFields != 0:
		return 7
	case f.has.any(month):
		return int32(daysIn(f.yearOf(fullYear, shortYear), int(f.values[month])))
	case f.has&weekYearFields != 0:
		if _, isLong := thursdayOfWeek(f.yearOf(weekYear, shortWeekYear), 53); isLong {
			return 53 * 7
		}
		return 52 * 7
	}
	return int32(337 + daysIn(f.yearOf(fullYear, shortYear), 2))
}
