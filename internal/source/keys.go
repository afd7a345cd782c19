package source

import (
	"errors"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/row"
)

// A keyMaker makes the keys of one reader's rows, and checks their declared types.
type keyMaker struct {
	selection *selection
	format    decimal.Format // of the numbers
	encoders  []listEncoder  // for each list of keys
	checker   listEncoder
	parsers   []typed.Parser   // for each type check
	words     []parsedWords    // for each slot, if the columns go on as parsed
	lines     *key.LineEncoder // nil if a line is its own key
	coded     codedKeys
	lists     [][][]byte // lists[k][i] is key k of decoded row i
}

// parsedWords are what the type check has made of a column of the decoded rows, if they are whole.
type parsedWords struct {
	words []int64
	whole bool
}

// A listEncoder makes one list of keys from the columns of a batch. Its Encoder is nil for lines.
type listEncoder struct {
	*key.Encoder
	keyList
	cols       [][][]byte
	kinds      [][]key.Kind
	keys       [][]byte
	matched    bool // its format is another input's
	plainKinds bool // kinds count only in parts of type num
}

// A keyMatch says how keys are made that have to equal those of another input.
type keyMatch struct {
	format decimal.Format
	kinds  bool
}

// MatchKeys makes Batch.Keys comparable with those of another input, and so never the stored ones. Numbers in them are
// read in the given format. Unless kinds is set, the JSON string "7" is like the number, except in a part of type num.
// Call it between Select and Start.
func (in *Input) MatchKeys(format decimal.Format, kinds bool) {
	in.selection.match = &keyMatch{format, kinds}
}

func newKeyMaker(s *selection, schema text.Schema, maxRow int) *keyMaker {
	m := &keyMaker{selection: s, format: schema.Numbers, lists: make([][][]byte, max(1, len(s.keys)))}
	for _, list := range s.keys {
		m.encoders = append(m.encoders, newListEncoder(list, schema, s.match, maxRow))
	}
	if len(s.checks.specs) > 0 {
		m.checker = newListEncoder(s.checks, schema, nil, maxRow)
	}
	m.makeParsers()
	if s.parsed != nil {
		m.words = make([]parsedWords, len(s.slots))
		for _, slot := range s.typeSlots {
			m.words[slot].words = make([]int64, s.footprint.batchRows)
		}
	}
	if s.line != nil && !s.line.Identity() {
		m.lines = key.NewLineEncoder(*s.line, maxRow)
	}
	return m
}

func newListEncoder(list keyList, schema text.Schema, match *keyMatch, maxRow int) listEncoder {
	e := listEncoder{keyList: list, keys: make([][]byte, row.BatchRows)}
	if len(list.specs) == 0 {
		return e
	}
	numbers := schema.Numbers
	if match != nil {
		numbers, e.matched, e.plainKinds = match.format, true, !match.kinds
	}
	e.Encoder, e.cols = key.NewEncoder(list.specs, numbers, maxRow), make([][][]byte, len(list.slots))
	if schema.Dialect.Format == text.JSONLines {
		e.kinds = make([][]key.Kind, len(list.slots))
	}
	return e
}

// eachEncoder calls do with each encoder of columns. It leaves out those that match another input, unless all is set.
func (m *keyMaker) eachEncoder(all bool, do func(*key.Encoder)) {
	for i := range m.encoders {
		if e := &m.encoders[i]; e.Encoder != nil && (all || !e.matched) {
			do(e.Encoder)
		}
	}
	if m.checker.Encoder != nil {
		do(m.checker.Encoder)
	}
}

func (m *keyMaker) setFormat(format decimal.Format) {
	if format != m.format {
		m.format = format
		m.makeParsers()
		m.eachEncoder(false, func(e *key.Encoder) { e.SetFormat(format) })
	}
}

func (m *keyMaker) makeParsers() {
	m.parsers = m.parsers[:0]
	for _, check := range m.selection.typeChecks {
		m.parsers = append(m.parsers, typed.NewParser(check.typ, check.column, m.format))
	}
}

func (m *keyMaker) refuseOtherMark() { m.eachEncoder(false, (*key.Encoder).RefuseOtherMark) }

// reset lets go of the keys so far.
func (m *keyMaker) reset() {
	m.eachEncoder(true, (*key.Encoder).Reset)
	if m.lines != nil {
		m.lines.Reset()
	}
}

// make makes the keys of a batch from a row on, skipping the first list if that is stored. It returns the index of
// the first bad row and its fault, or else the batch's length.
func (m *keyMaker) make(b *row.Batch, d text.Dialect, firstIsStored bool, from int) (to int, fault error) {
	to = b.Len()
	note := func(good int, err error) {
		if err != nil {
			to, fault = good, err
		}
	}
	for k := range m.encoders {
		switch e := &m.encoders[k]; {
		case k == 0 && firstIsStored:
		case k == 0 && b.Coded.Codes != nil:
			m.lists[k] = e.keys
			m.coded.fill(e, &b.Coded)
		case e.Encoder != nil:
			m.lists[k] = e.keys
			note(m.encode(e, b, d, from, to))
		case m.lines != nil:
			m.lists[k] = e.keys
			note(m.lines.Encode(b.Rows, from, to, e.keys))
		default:
			m.lists[k] = b.Rows
		}
	}
	if m.checker.Encoder != nil {
		note(m.encode(&m.checker, b, d, from, to))
	}
	for i, slot := range m.selection.typeSlots {
		if m.words != nil {
			w := &m.words[slot]
			if w.whole = m.parsers[i].Words(b.Cols[slot][from:to], w.words[from:]); w.whole {
				continue
			}
		}
		if good, err := m.parsers[i].Check(b.Cols[slot][from:to]); err != nil {
			note(from+good, m.selection.columnError(slot, err))
		}
	}
	return to, fault
}

func (m *keyMaker) encode(e *listEncoder, b *row.Batch, d text.Dialect, from, to int) (int, error) {
	for part, slot := range e.slots {
		if slot == wholeRow {
			e.cols[part] = appendBodies(e.cols[part][:0], b.Rows, d)
			continue
		}
		e.cols[part] = b.Cols[slot]
		if b.Kinds != nil && (!e.plainKinds || e.specs[part].Type == key.TypeNum) {
			e.kinds[part] = b.Kinds[slot]
		}
	}
	n, err := e.Encode(e.cols, e.kinds, from, to, e.keys)
	bad, ok := errors.AsType[*key.ValueError](err)
	switch {
	case !ok:
		return n, err
	case e.slots[bad.Part] == wholeRow:
		return n, bad.Err
	}
	return n, m.selection.columnError(e.slots[bad.Part], bad.Err)
}

// codedKeys has the key of each value of a dictionary.
type codedKeys struct {
	dictionary uint64
	keys       [][]byte
	bytes      []byte
}

// codedKeysMemory allows for keys in which every byte is escaped, and for a number of the job's own for each code.
const codedKeysMemory = (24+4)*row.MaxCodes + 3*row.MaxCodedBytes

func (c *codedKeys) fill(e *listEncoder, coded *row.Coded) {
	if c.keys == nil {
		c.keys, c.bytes = make([][]byte, row.MaxCodes), make([]byte, 0, 3*row.MaxCodedBytes)
	}
	if c.dictionary != coded.Dictionary {
		c.dictionary, c.bytes = coded.Dictionary, c.bytes[:0]
		for code := range coded.Count {
			start := len(c.bytes)
			c.bytes, _ = e.AppendValue(c.bytes, 0, coded.Value(code), key.Text) // any short text has a key
			c.keys[code] = c.bytes[start:]
		}
	}
	known, keys := (*[row.MaxCodes][]byte)(c.keys), e.keys[:len(coded.Codes)]
	for i, code := range coded.Codes {
		keys[i] = known[uint32(code)%row.MaxCodes]
	}
}

// appendBodies appends rows without their line ends.
func appendBodies(dst, rows [][]byte, d text.Dialect) [][]byte {
	for _, r := range rows {
		dst = append(dst, d.Body(r))
	}
	return dst
}
