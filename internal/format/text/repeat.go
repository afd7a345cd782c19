package text

import (
	"bytes"
	"slices"
	"strings"

	"github.com/xsort/xsort/internal/row"
)

// BOM is the byte order mark of UTF-8.
const BOM = "\xef\xbb\xbf"

// A RepeatRule says what a Scanner does with a row that equals the header.
type RepeatRule uint8

// The choices of --repeated-header.
const (
	RefuseRepeats RepeatRule = iota
	SkipRepeats
	KeepRepeats
)

// A prefixFilter is a set of three-byte prefixes. It knows only the low five bits of each byte, which also folds case.
type prefixFilter [1 << 10]uint32

func filterIndex(w uint32) uint32 { return w&0x1f | w>>3&0x3e0 }

// mayHave tests the first three bytes of a little-endian word.
func (f *prefixFilter) mayHave(w uint32) bool { return f[filterIndex(w)]&(1<<(w>>16&0x1f)) != 0 }

// add adds a prefix of two bytes or more.
func (f *prefixFilter) add(prefix string) {
	third := ^uint32(0)
	if len(prefix) > 2 {
		third = 1 << (prefix[2] & 0x1f)
	}
	f[filterIndex(uint32(prefix[0])|uint32(prefix[1])<<8)] |= third
}

// A HeaderMatcher recognises a header among the rows, where joining files with cat leaves it. It may have a byte order
// mark, and other quoting or line ends than the first. Scanners on any goroutines may share one.
type HeaderMatcher struct {
	names []string // folded, if loose
	// loose also matches names in another letter case, and finds them in another order. With one column, or names of
	// one letter, data could look like that.
	loose  bool
	sorted []string
	least  int // bytes of a row that matches
	// starts has how a field of such a row may start. Only a row whose first and last fields both do is parsed.
	starts prefixFilter
	// firstBytes has the first byte of each of those, in either letter case. Rows that start with a digit mostly stop here.
	firstBytes byteSet
}

// mostReordered bounds the names that a row's first field is compared with. A wider header is found only in its own order.
const mostReordered = 256

// NewHeaderMatcher returns a matcher for the names of a header in the dialect. It takes over the list.
func NewHeaderMatcher(d Dialect, names []string) *HeaderMatcher {
	m := &HeaderMatcher{names: names}
	for _, name := range names {
		m.least += len(strings.TrimSpace(name))
	}
	m.loose = len(names) > 1 && m.least > len(names)
	m.addStart(BOM)
	for i, name := range names {
		m.addStarts(d, name)
		if m.loose {
			m.addStarts(d, strings.TrimSpace(name))
			m.names[i] = row.FoldName(name)
		}
	}
	if m.loose && len(names) <= mostReordered {
		m.sorted = slices.Sorted(slices.Values(m.names))
	}
	return m
}

func (m *HeaderMatcher) addStarts(d Dialect, name string) {
	name = name[:min(len(name), 3)]
	spellings := []string{name, `"` + strings.ReplaceAll(name, `"`, `""`) + `"`}
	if d.Escape != 0 {
		spellings = append(spellings, string(d.appendEscaped(nil, []byte(name), true)), string(d.appendEscaped(nil, []byte(name), false)))
	}
	ends := []string{d.Separator(), "\n", "\r"}
	if d.Blanks {
		ends = append(ends, " ")
	}
	if d.Padded {
		spellings = append(spellings, " "+spellings[0], " "+spellings[1])
	}
	for _, start := range spellings {
		for _, end := range ends {
			if start != "" {
				m.addStart(start + end)
				continue
			}
			for next := range byte(1 << 5) {
				m.addStart(end + string([]byte{next}))
			}
		}
	}
}

func (m *HeaderMatcher) addStart(prefix string) {
	m.starts.add(prefix)
	first := prefix[0]
	m.firstBytes[first] = 1
	if first|0x20-'a' < 26 {
		m.firstBytes[first^0x20] = 1
	}
}

// mayStart reports whether a field of a header may start as text does.
func (m *HeaderMatcher) mayStart(text []byte) bool {
	return len(text) < 3 || m.starts.mayHave(uint32(text[0])|uint32(text[1])<<8|uint32(text[2])<<16)
}

type headerMatch uint8

const (
	noHeader headerMatch = iota
	sameHeader
	reorderedHeader
)

func (m *HeaderMatcher) match(d Dialect, line []byte) headerMatch {
	if line = line[d.firstField(line):]; len(line) < m.least || m.firstBytes[line[0]] == 0 || !m.mayStart(line) {
		return noHeader
	}
	if !m.mayStart(lastField(d, line)) { // as in the vector path, so that the verdict is the same on either
		return noHeader
	}
	// A header between tabs may be quoted where the first was not.
	line, d.Quoted = bytes.TrimPrefix(line, []byte(BOM)), d.Quoted || d.Sep == '\t'
	if !m.isFirstName(d, line) {
		return noHeader
	}
	values, err := d.Values(line)
	if err != nil || len(values) != len(m.names) {
		return noHeader
	}
	if m.loose {
		for i := range values {
			values[i] = row.FoldName(values[i])
		}
	}
	if slices.Equal(values, m.names) {
		return sameHeader
	}
	slices.Sort(values)
	if slices.Equal(values, m.sorted) {
		return reorderedHeader
	}
	return noHeader
}

// lastField returns a row from the start of its last field, with any padding.
func lastField(d Dialect, line []byte) []byte {
	for at := 0; ; {
		end, _ := d.field(line, at)
		next, more := d.nextField(line, end)
		if !more && d.Padded && at > 0 && line[at-1] == ' ' {
			return line[at-1:]
		}
		if !more {
			return line[at:]
		}
		at = next
	}
}

// isFirstName rules out most rows by their first field, without allocating.
func (m *HeaderMatcher) isFirstName(d Dialect, line []byte) bool {
	end, _ := d.field(line, 0)
	if d.escaped(line[:end]) {
		return true
	}
	value, _ := d.value(line[:end], nil)
	if !m.loose {
		return string(value) == m.names[0]
	}
	value = bytes.TrimSpace(value)
	candidates := m.sorted
	if candidates == nil {
		candidates = m.names[:1]
	}
	return slices.ContainsFunc(candidates, func(name string) bool {
		return len(name) == len(value) && strings.EqualFold(name, string(value))
	})
}
