package key

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

func parseDate(t *testing.T, layout, text string) (string, error) {
	t.Helper()
	f, err := newDateFormat(layout)
	if err != nil {
		t.Fatalf("%s: %v", layout, err)
	}
	at, err := f.parse([]byte(text))
	return time.Unix(at.seconds, int64(at.nanos)).UTC().Format("2006-01-02 15:04:05.999999999"), err
}

func TestEveryFieldOfADateCounts(t *testing.T) {
	for _, c := range [][3]string{
		{"%a", "Mon", "1900-01-01 00:00:00"}, {"%A %H:%M", "sunday 9:05", "1900-01-07 09:05:00"}, {"%w", "0", "1900-01-07 00:00:00"},
		{"%b %d", "Feb 29", "1904-02-29 00:00:00"}, {"%b %e", "March  1", "1904-03-01 00:00:00"}, {"%j", "366", "1904-12-31 00:00:00"},
		{"%s.%f", "-1.25", "1969-12-31 23:59:58.75"}, {"%s.%f", "-0.5", "1969-12-31 23:59:59.5"}, {"%s", "1.5", "1970-01-01 00:00:01.5"},
		{"%s %z", "3600 +0100", "1970-01-01 01:00:00"}, {"%T.%f", "10:00:00.123456789", "1900-01-01 10:00:00.123456789"},
		{"%G-W%V", "2020-W53", "2020-12-28 00:00:00"}, {"%Y %U", "2024 0", "2023-12-31 00:00:00"}, {"%C%y", "1905", "1905-01-01 00:00:00"},
		{"%H:%M %p", "12:30 AM", "1900-01-01 00:30:00"}, {"%H:%M %p", "15:30 PM", "1900-01-01 15:30:00"}, {"%I%p", "12pm", "1900-01-01 12:00:00"},
		{"%B %d%o, %Y", "Sept 2nd, 2024", "2024-09-02 00:00:00"}, {"%F %R %z %Z", "2024-01-05 10:00 +05:30 IST", "2024-01-05 04:30:00"},
		{"%y", "68", "2068-01-01 00:00:00"}, {"%y", "69", "1969-01-01 00:00:00"}, {"%Y%m%d", "00240105", "0024-01-05 00:00:00"},
	} {
		if got, err := parseDate(t, c[0], c[1]); got != c[2] || err != nil {
			t.Errorf("%q: got %s, %v", c, got, err)
		}
	}
	for _, c := range [][3]string{
		{"%a %F", "Tue 2024-01-01", "another weekday"}, {"%G-W%V", "2021-W53", "week does not"}, {"%Y %W", "2023 53", "week does not"},
		{"%Y %W", "2024 0", "week does not"}, {"%Y %U %w", "2024 0 0", "day does not"}, {"%Y %j", "2023 366", "day does not"},
		{"%b %d", "Feb 30", "day does not"}, {"%F %j", "2024-01-05 006", "contradict"}, {"%F W%V", "2024-01-05 W02", "contradict"},
		{"%m/%d %j", "01/05 006", "contradict"}, {"%Y-%m W%W", "2024-09 W02", "contradict"}, {"%H %p", "15 AM", "contradict"},
		{"%Y %y", "2024 23", "contradict"}, {"%s %Y", "0 1971", "contradict"}, {"%s %H", "0 01", "contradict"}, {"%m %b", "01 Feb", "twice"},
		{"%d/%m/%Y", "01/02/24", "%y"}, {"%R %Z", "10:00 EST", "zone"}, {"%s", "999999999999", "year"}, {"%F", "2024-01-05x", "left over"},
	} {
		if got, err := parseDate(t, c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q: got %s, %v", c, got, err)
		}
	}
}

func TestFormatsThatWouldDropAFieldAreRefused(t *testing.T) {
	for _, layout := range []string{"%I:%M", "%Y-%m %a", "%G-%m", "%z", "%Y %d", "%F %S", "%F %H.%f", "%F %p"} {
		if spec, err := ParseSpec("k:date=" + layout); !errors.Is(err, ErrUnsupported) || spec.DateFormat != layout {
			t.Errorf("%s: got %+v, %v", layout, spec, err)
		}
	}
}

// Weeks are counted here a day at a time, apart from those that package time gives.
func TestWeeksAgreeWithTheCalendar(t *testing.T) {
	var sundays, mondays int
	for day := time.Date(1999, 1, 1, 0, 0, 0, 0, time.UTC); day.Year() < 2029; day = day.AddDate(0, 0, 1) {
		if day.YearDay() == 1 {
			sundays, mondays = 0, 0
		}
		switch day.Weekday() {
		case time.Sunday:
			sundays++
		case time.Monday:
			mondays++
		default:
		}
		year, week := day.ISOWeek()
		for layout, text := range map[string]string{
			"%G %V %a":                fmt.Sprint(year, week, " ", day.Weekday()),
			"%Y %U %w":                fmt.Sprint(day.Year(), sundays, int(day.Weekday())),
			"%Y %W %a":                fmt.Sprint(day.Year(), mondays, " ", day.Weekday()),
			"%a %F %j %G %V %U %W %s": fmt.Sprint(day.Format("Mon 2006-01-02 002 "), year, week, sundays, mondays, day.Unix()),
		} {
			if got, err := parseDate(t, layout, text); got != day.Format(time.DateTime) || err != nil {
				t.Fatalf("%q as %s: got %s, %v", text, layout, got, err)
			}
		}
	}
}

func TestOnlyChangedKeysHaveANewVersion(t *testing.T) {
	for modifiers, changed := range map[string]bool{
		"date=%d/%m/%Y": false, "date=%T": false, "date=%s": false, "date=%a %F": false, "locale=de:nocase": false, "locale=nn": false, "locale=tr": false,
		"date=%b %d": true, "date=%a": true, "date=%s.%f": true, "locale=nb": true, "locale=sr-Latn": true, "locale=tr:nocase": true, "locale=en-u-kn": true,
	} {
		spec, err := ParseModifiers(modifiers)
		if v := spec.Version(); err != nil || changed != (v == "2" || strings.HasSuffix(v, "tailoring-2")) {
			t.Errorf("%s: version %q, %v", modifiers, v, err)
		}
	}
}
