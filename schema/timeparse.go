package schema

import (
	"strings"
	"time"
)

const secondsPerDay = 24 * 60 * 60

// moment is a date and time as it was written.
type moment struct {
	// wall is the wall clock, in seconds since it showed 1970-01-01 00:00:00.
	wall int64
	// fraction holds the digits after the seconds.
	fraction string
	// offset is in seconds east of UTC, if zoned.
	offset int64
	zoned  bool
}

// timeText is the unread rest of a time. After a mismatch, bad stays set and
// what the methods return means nothing.
type timeText struct {
	rest string
	bad  bool
}

// skip consumes b if that comes next.
func (t *timeText) skip(b byte) bool {
	if t.rest == "" || t.rest[0] != b {
		return false
	}
	t.rest = t.rest[1:]
	return true
}

func (t *timeText) expect(b byte) {
	if !t.skip(b) {
		t.bad = true
	}
}

// field reads a number of minWidth to maxWidth digits that is at most limit.
func (t *timeText) field(minWidth, maxWidth, limit int) int {
	n, width := 0, 0
	for width < maxWidth && width < len(t.rest) && isDigit(t.rest[width]) {
		n = n*10 + int(t.rest[width]-'0')
		width++
	}
	t.rest = t.rest[width:]
	if width < minWidth || n > limit {
		t.bad = true
	}
	return n
}

// afterHours reads ":MM", ":MM:SS" or ":MM:SS.fraction".
func (t *timeText) afterHours(hours int) (seconds int64, fraction string) {
	t.expect(':')
	seconds = int64(hours)*3600 + int64(t.field(2, 2, 59))*60
	if t.skip(':') {
		seconds += int64(t.field(2, 2, 59))
		if t.skip('.') {
			fraction, t.rest = cutDigits(t.rest)
			t.bad = t.bad || fraction == ""
		}
	}
	return seconds, fraction
}

// zone reads "Z", "+09", "+0900" or "+09:00", after at most one space.
func (t *timeText) zone() (offset int64) {
	t.skip(' ')
	if t.skip('Z') || t.skip('z') {
		return 0
	}
	west := t.skip('-')
	if !west {
		t.expect('+')
	}
	offset = int64(t.field(2, 2, 23)) * 3600
	if t.skip(':') || t.rest != "" {
		offset += int64(t.field(2, 2, 59)) * 60
	}
	if west {
		return -offset
	}
	return offset
}

// parseMoment reads a date, then perhaps a time of day, then perhaps a zone.
// time.Parse would need a try for each of those layouts, and allocates.
func parseMoment(s string) (m moment, err error) {
	t := timeText{rest: strings.Trim(s, " ")}
	year := t.field(4, 4, 9999)
	t.expect('-')
	month := t.field(1, 2, 99)
	t.expect('-')
	day := t.field(1, 2, 99)
	if t.skip('T') || t.skip(' ') || t.skip('t') {
		m.wall, m.fraction = t.afterHours(t.field(1, 2, 23))
		if m.zoned = t.rest != ""; m.zoned {
			m.offset = t.zone()
		}
	}
	if t.bad || t.rest != "" {
		return moment{}, errNotDate
	}
	date := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if year == 0 || month < 1 || month > 12 || day < 1 || day > 28 && date.Day() != day {
		return moment{}, errNoSuchDay
	}
	m.wall += date.Unix()
	return m, nil
}

// parseDuration reads what a TIME holds: "-100:30:00.5", or "4 04:30" with days.
func parseDuration(s string) (negative bool, seconds int64, fraction string, ok bool) {
	t := timeText{rest: strings.Trim(s, " ")}
	negative = t.skip('-')
	hours := t.field(1, 6, 999999)
	if t.skip(' ') {
		hours = hours*24 + t.field(1, 2, 23)
	}
	seconds, fraction = t.afterHours(hours)
	return negative, seconds, fraction, !t.bad && t.rest == ""
}
