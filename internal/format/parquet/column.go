package parquet

import (
	"encoding/binary"
	"math/bits"

	"github.com/parquet-go/parquet-go/format"

	"github.com/xsort/xsort/internal/format/typed"
)

// A leafReader decodes the entries of one leaf, a vector at a time.
type leafReader struct {
	*leaf
	pages *pageReader
	file  *File
	chunk chunk // what is left of it

	pageBuffer, dictionaryBuffer []byte
	page                         page
	left                         int // entries of the page
	repRuns, defRuns             runDecoder
	valueReader

	// The vector. Either words or values has its entries, as isWord says, and they last until the next page is loaded.
	isWord     bool
	words      []int64
	values     [][]byte // nil for a null
	reps, defs []int32
	hasNulls   bool // if not, defs is not filled in
	// Codes is set if they may stand in for the values. They do if isCoded.
	codes   []int32
	isCoded bool
	// Of a nested column, those from next to count have not been used.
	next, count int
}

// begin starts on a chunk.
func (r *leafReader) begin(f *File, l *leaf, c chunk) {
	r.leaf, r.file, r.chunk, r.isWord = l, f, c, l.typ.IsWord() || l.holdsWords()
	r.left, r.next, r.count = 0, 0, 0
	r.dictionary = dictionary{}
}

// loadPage goes on to the next page of data, passing over whole pages of up to so many entries. It returns the
// rest of that number.
func (r *leafReader) loadPage(skip int64) (int64, error) {
	for p := &r.page; r.chunk.entries > 0; {
		if err := r.pages.nextPage(r.file, &r.chunk, p); err != nil {
			return 0, err
		}
		switch {
		case p.Type == format.DictionaryPage:
			if err := r.loadDictionary(); err != nil {
				return 0, err
			}
		case int64(p.entries) <= skip:
			skip -= int64(p.entries)
		default:
			content, err := r.pages.load(r.file, r.chunk.codec, p, r.pageBuffer)
			if err == nil {
				err = r.enterPage(content)
			}
			return skip, err
		}
	}
	return 0, damaged("it has fewer values than its row group has rows")
}

func (r *leafReader) loadDictionary() error {
	content, err := r.pages.load(r.file, r.chunk.codec, &r.page, r.dictionaryBuffer)
	if err != nil {
		return err
	}
	return r.dictionary.load(r.leaf, &r.page, content, r.dictionaryBuffer)
}

func (r *leafReader) enterPage(content []byte) (err error) {
	p := &r.page
	r.left = p.entries
	if h := &p.DataPageHeaderV2.V; p.Type == format.DataPageV2 {
		reps, defs := int(h.RepetitionLevelsByteLength), int(h.DefinitionLevelsByteLength)
		if min(reps, defs) < 0 || reps+defs > len(content) {
			return errLevels
		}
		r.repRuns.reset(content[:reps], bits.Len32(uint32(r.maxRep)))
		r.defRuns.reset(content[reps:reps+defs], bits.Len32(uint32(r.maxDef)))
		return r.valueReader.reset(r.leaf, p.encoded, content[reps+defs:])
	}
	h := &p.DataPageHeader.V
	if content, err = r.repRuns.cutLevels(content, h.RepetitionLevelEncoding, r.maxRep, r.left); err != nil {
		return err
	}
	if content, err = r.defRuns.cutLevels(content, h.DefinitionLevelEncoding, r.maxDef, r.left); err != nil {
		return err
	}
	return r.valueReader.reset(r.leaf, p.encoded, content)
}

var errLevels = damaged("a page's levels cannot be decoded")

// cutLevels starts on those at the front of a page of version 1, and returns the rest of it.
func (r *runDecoder) cutLevels(content []byte, encoding format.Encoding, greatest int32, entries int) ([]byte, error) {
	width := bits.Len32(uint32(greatest))
	if size := (entries*width + 7) / 8; greatest == 0 || encoding == format.BitPacked && size <= len(content) {
		*r = runDecoder{width: uint(width), left: entries, packed: content[:size], reversed: true}
		return content[size:], nil
	}
	runs, rest, ok := cutSized(content)
	if !ok || encoding != format.RLE {
		return nil, errLevels
	}
	r.reset(runs, width)
	return rest, nil
}

// cutSized cuts off the bytes that follow their number.
func cutSized(data []byte) (part, rest []byte, ok bool) {
	if len(data) < 4 || int64(binary.LittleEndian.Uint32(data)) > int64(len(data)-4) {
		return nil, nil, false
	}
	end := 4 + int(binary.LittleEndian.Uint32(data))
	return data[4:end], data[end:], true
}

// available returns how many of the next n entries one vector can have: at least one.
func (r *leafReader) available(n int) (int, error) {
	if r.left == 0 {
		if _, err := r.loadPage(0); err != nil {
			return 0, err
		}
	}
	return r.valueReader.available(min(n, r.left)), nil
}

// read fills the vector with n entries, which must be available.
func (r *leafReader) read(n int) error {
	r.left -= n
	present, err := r.readLevels(n)
	if err != nil {
		return err
	}
	r.hasNulls = present < n
	if r.isCoded = r.codes != nil && r.encoding == format.RLEDictionary && r.typ.IsText() && r.dictionary.isSmall(); r.isCoded {
		return r.readCodes(n, present)
	}
	if present > 0 {
		if err := r.readValues(present); err != nil {
			return err
		}
	}
	switch {
	case !r.hasNulls:
	case r.isWord:
		spread(r.words[:n], r.defs, r.maxDef, present, 0)
	default:
		spread(r.values[:n], r.defs, r.maxDef, present, nil)
	}
	return nil
}

func (r *leafReader) readCodes(n, present int) error {
	if err := r.runs.read(r.codes[:present]); err != nil {
		return err
	}
	null := int32(r.dictionary.entries)
	for _, code := range r.codes[:present] {
		if uint32(code) >= uint32(null) {
			return errIndex
		}
	}
	spread(r.codes[:n], r.defs, r.maxDef, present, null)
	return nil
}

// decode fills in the values of a vector that has only codes.
func (r *leafReader) decode(n int) {
	for i := 0; i < n && r.isCoded; i++ {
		r.values[i] = r.dictionary.value(r.codes[i])
	}
	r.isCoded = false
}

// readLevels returns how many of n entries have a value.
func (r *leafReader) readLevels(n int) (present int, err error) {
	if r.maxRep > 0 {
		if err := r.repRuns.read(r.reps[:n]); err != nil {
			return 0, err
		}
	}
	if r.maxDef == 0 || r.defRuns.skipEqual(n, r.maxDef) {
		return n, nil
	}
	if err := r.defRuns.read(r.defs[:n]); err != nil {
		return 0, err
	}
	for _, def := range r.defs[:n] {
		if def == r.maxDef {
			present++
		} else if uint32(def) > uint32(r.maxDef) {
			return 0, errLevels
		}
	}
	return present, nil
}

// spread moves the values at the front of a vector to their entries, and sets the others to null.
func spread[T any](vector []T, defs []int32, maxDef int32, present int, null T) {
	for i := len(vector) - 1; i >= present; i-- {
		vector[i] = null
		if defs[i] == maxDef {
			present--
			vector[i] = vector[present]
		}
	}
}

var errDecimal = damaged("a decimal has more digits than its type")

func (r *leafReader) readValues(n int) error {
	switch {
	case r.typ.Kind == typed.Nothing:
		return damaged("it has a value, and its type has none")
	case r.holdsWords():
		return r.readWords(r.words[:n])
	}
	if err := r.readBytes(r.values[:n]); err != nil || r.typ.Kind != typed.Decimal {
		return err
	}
	size := max(typed.DecimalSize(r.typ.Size), 8)
	for i, value := range r.values[:n] {
		for ; len(value) > size; value = value[1:] {
			if int8(value[0]) != int8(value[1])>>7 {
				return errDecimal
			}
		}
		r.values[i] = value
		if r.isWord {
			r.words[i] = bigEndianWord(value)
		}
	}
	return nil
}

// bigEndianWord reads up to eight bytes that have pageSlack behind them.
func bigEndianWord(value []byte) int64 {
	if len(value) == 0 {
		return 0
	}
	return int64(binary.BigEndian.Uint64(value[:8])) >> (64 - 8*len(value))
}

// isNull reports whether an entry of the vector has no value.
func (r *leafReader) isNull(i int) bool { return r.hasNulls && r.defs[i] != r.maxDef }

// appendField appends the field of an entry of the vector.
func (r *leafReader) appendField(dst []byte, i int) []byte {
	switch {
	case r.isNull(i):
		return append(dst, typed.Null)
	case r.isWord:
		return typed.AppendWord(dst, r.words[i])
	case r.typ.Kind == typed.Decimal:
		return typed.AppendBigEndian(dst, r.values[i])
	}
	return typed.Append(dst, r.values[i])
}

// fieldRoom returns the room that appendField needs.
func (r *leafReader) fieldRoom(i int) int {
	if r.isWord {
		return typed.WordRoom
	}
	return typed.WordRoom + len(r.values[i])
}

// skipEntries passes over some entries of a leaf that has one for each row.
func (r *leafReader) skipEntries(n int64, step int) (err error) {
	if n >= int64(r.left) && n > 0 {
		if n, err = r.loadPage(n - int64(r.left)); err != nil {
			return err
		}
	}
	for n > 0 {
		count := r.valueReader.available(int(min(n, int64(step))))
		if err := r.read(count); err != nil {
			return err
		}
		n -= int64(count)
	}
	return nil
}

// peek makes sure of a next entry in the vector of a nested column, and reports whether the chunk has one.
func (r *leafReader) peek() (found bool, err error) {
	if r.next < r.count || r.left == 0 && r.chunk.entries == 0 {
		return r.next < r.count, nil
	}
	r.next = 0
	if r.count, err = r.available(len(r.defs)); err == nil {
		err = r.read(r.count)
	}
	return true, err
}

// levels returns those of the next entry.
func (r *leafReader) levels() (rep, def int32) {
	def = r.maxDef
	if r.hasNulls {
		def = r.defs[r.next]
	}
	if r.maxRep > 0 {
		rep = r.reps[r.next]
	}
	return rep, def
}
