package guard

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
)

// A Counter takes the census of one column. It serves one goroutine.
type Counter struct {
	// Trim says that the column's key ignores white space at either end.
	Trim bool

	census Census

	// Classifying a value takes about a hundred nanoseconds, and matching it against the pattern of an
	// earlier one about two. Only a column of a few words, or of dates in a few shapes, is counted to its end.
	patterns []pattern
	buckets  [256]uint8 // by bucketOf: 1 + the index of the latest pattern, or 0
}

const (
	patternWords = 5  // hold a time with nanoseconds and a zone
	maxPatterns  = 24 // textKinds words, or ten lengths of decimals, and the usual placeholders
)

// CounterMemory is the most heap that a Counter holds: its patterns, and its examples with their copies in sums.
const CounterMemory = 256 + maxPatterns*128 + 3<<10

// A pattern matches the values of one length that have the same bytes, or any digit where it allows that.
type pattern struct {
	want  [patternWords]uint64 // the bytes, with '0' for any digit
	slack [patternWords]uint64 // added to a byte's difference from want, overflows into its top bit if that is too large
	tops  [patternWords]uint64 // the top bit of each byte of the value
	size  uint8
	class class
	next  uint8 // in its bucket
}

// A Batch is some consecutive values of a column.
type Batch struct {
	Values [][]byte   // nil for null
	Kinds  []key.Kind // nil unless they are from JSON
	// Others has a bit for each value that may be null or no number. Nil stands for all.
	Others []uint64
	Format decimal.Format
}

// StartsWithNumber reports whether the first value that is not null is a number, or there is none.
func (b *Batch) StartsWithNumber() bool {
	row := slices.IndexFunc(b.Values, func(value []byte) bool { return value != nil })
	return row < 0 || b.isNumber(row)
}

func (b *Batch) isNumber(row int) bool {
	return b.Kinds != nil && b.Kinds[row] == key.Number || b.Format.IsNumber(b.Values[row])
}

// Add counts the values of a batch. It calls place, for rows in rising order, with the few that it keeps.
func (c *Counter) Add(b Batch, place func(row int) Place) {
	for start := 0; start < len(b.Values) && !c.IsText(); start += 64 {
		values := b.Values[start:min(start+64, len(b.Values))]
		rows := uint64(1)<<len(values) - 1
		if b.Others != nil {
			rows &= b.Others[start/64]
		}
		c.census.Counts[number] += int64(len(values) - bits.OnesCount64(rows))
		for rows = c.countKnown(values, rows); rows != 0; rows = c.countKnown(values, rows&(rows-1)) {
			row := start + bits.TrailingZeros64(rows)
			if b.isNumber(row) {
				c.census.Counts[number]++
			} else {
				c.countNew(b.Values[row], b.Format, row, place)
			}
		}
	}
}

// countKnown counts the given rows up to the first that is not null and matches no pattern. It returns the rows left.
func (c *Counter) countKnown(values [][]byte, rows uint64) uint64 {
	for ; rows != 0; rows &= rows - 1 {
		value := values[bits.TrailingZeros64(rows)]
		if value == nil {
			continue
		}
		if cap(value) < 8*patternWords {
			return rows
		}
		text := (*[8 * patternWords]byte)(value[:8*patternWords])
		next := c.buckets[bucketOf(binary.LittleEndian.Uint64(text[:]), len(value))]
		for {
			if next == 0 {
				return rows
			}
			p := &c.patterns[next-1]
			misfit := p.misfit(text, 0) | p.misfit(text, 1) | uint64(len(value)^int(p.size))
			if len(value) > 16 {
				misfit |= p.misfit(text, 2) | p.misfit(text, 3) | p.misfit(text, 4)
			}
			if misfit == 0 {
				c.census.Counts[p.class]++
				break
			}
			next = p.next
		}
	}
	return 0
}

// misfit is not zero if word i of text differs from the pattern.
func (p *pattern) misfit(text *[8 * patternWords]byte, i int) uint64 {
	difference := binary.LittleEndian.Uint64(text[8*i:]) ^ p.want[i]
	return (difference + p.slack[i] | difference) & p.tops[i]
}

// bucketOf hashes a value by its length and, unless that starts with a digit, its first word.
func bucketOf(first uint64, size int) uint8 {
	if decimal.IsDigit(byte(first)) {
		return uint8(size)
	}
	const goldenRatio = 0x9e3779b97f4a7c15
	first <<= uint(64-8*min(size, 8)) & 63
	return uint8((first ^ first>>32 + uint64(size)) * goldenRatio >> 56)
}

// countNew counts a value that is no number as it stands.
func (c *Counter) countNew(value []byte, format decimal.Format, row int, place func(int) Place) {
	text := value
	if c.Trim {
		text = bytes.TrimSpace(value)
		if len(text) == 0 {
			return
		}
	}
	s := classify(text, format)
	census := &c.census
	census.Counts[s.class]++
	census.RuledOut |= s.ruledOut
	if s.class == word || s.class == estimate || s.class == quantity {
		census.addWord(uint32(xxh3.Hash(text[s.unitAt:])))
	}
	if census.lacks(s.class, s.form) {
		example := bytes.Clone(text[:min(len(text), longestSpelling)])
		census.Examples = append(census.Examples, Example{example, place(row), s.class, s.form})
	}
	if len(text) < len(value) {
		s.anyDigits = 0
	}
	if s.class < monthName || s.anyDigits > 0 {
		c.remember(value, s)
	}
}

// remember adds the pattern of a value, if there is room.
func (c *Counter) remember(value []byte, s spelling) {
	if len(value) == 0 || len(value) > 8*patternWords || cap(value) < 8*patternWords || len(c.patterns) == maxPatterns {
		return
	}
	bucket := &c.buckets[bucketOf(binary.LittleEndian.Uint64(value[:8]), len(value))]
	p := pattern{size: uint8(len(value)), class: s.class, next: *bucket}
	for i, b := range value {
		slack := byte(0x7f)
		if i < s.anyDigits && decimal.IsDigit(b) {
			b, slack = '0', 0x7f-9
		}
		shift := 8 * (i % 8)
		p.want[i/8] |= uint64(b) << shift
		p.slack[i/8] |= uint64(slack) << shift
		p.tops[i/8] |= 0x80 << shift
	}
	c.patterns = append(c.patterns, p)
	*bucket = uint8(len(c.patterns))
}

// IsText is that of the census so far.
func (c *Counter) IsText() bool { return c.census.IsText() }

// Census returns the census so far.
func (c *Counter) Census() Census { return Census{}.Plus(c.census) }

// Reset starts a census of other rows.
func (c *Counter) Reset() {
	if len(c.patterns) > 0 {
		clear(c.buckets[:])
	}
	c.patterns = c.patterns[:0]
	c.census = Census{Words: c.census.Words[:0], Examples: c.census.Examples[:0]}
}
