package parquet

import (
	"sync/atomic"

	"github.com/parquet-go/parquet-go/format"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/row"
)

// A dictionary is the values of a dictionary page, where they lie.
type dictionary struct {
	entries int
	content []byte
	longest int      // of its byte arrays
	number  uint64   // tells it apart from all others
	starts  []uint32 // of each byte array's length, and the end of the last
}

// dictionaries counts those that have been loaded.
var dictionaries atomic.Uint64

var errDictionary = damaged("a dictionary does not fit its page")

// dictionaryRoom returns the buffer that a dictionary page needs.
func dictionaryRoom(l *leaf, p *page) (int, error) {
	size := int(p.UncompressedPageSize)
	switch {
	case p.encoded != format.Plain && p.encoded != oldDictionary, l.physical == format.Boolean:
	case l.width > 0 && p.entries <= size/l.width:
		return size, nil
	case l.width == 0 && p.entries <= size/4:
		return aligned(size) + 4*(p.entries+1), nil
	}
	return 0, errDictionary
}

// load takes the content of a page at the front of buf.
func (d *dictionary) load(l *leaf, p *page, content, buf []byte) error {
	room, err := dictionaryRoom(l, p)
	if err != nil || room > len(buf) {
		return errDictionary
	}
	*d = dictionary{entries: p.entries, content: content, number: dictionaries.Add(1)}
	if l.width > 0 {
		return nil
	}
	d.starts = mem.View[uint32](buf[aligned(len(content)):room])
	d.starts[0] = 0
	for i, rest := 1, content; i <= d.entries; i++ {
		value, after, ok := cutSized(rest)
		if !ok {
			return errDictionary
		}
		rest, d.longest = after, max(d.longest, len(value))
		d.starts[i] = uint32(len(content) - len(rest))
	}
	return nil
}

// isSmall reports whether its byte arrays may be given as codes. One more code stands for null.
func (d *dictionary) isSmall() bool {
	return d.starts != nil && d.entries < row.MaxCodes && len(d.content) <= row.MaxCodedBytes && d.longest <= row.BatchBytes/row.BatchRows
}

// value returns the byte array with a code.
func (d *dictionary) value(code int32) []byte {
	if int(code) == d.entries {
		return nil
	}
	return d.content[d.starts[code]+4 : d.starts[code+1]]
}

// A valueReader decodes the values of a page, in any encoding.
type valueReader struct {
	dictionary dictionary
	scratch    []byte  // for values that are not stored in one piece
	indexes    []int32 // scratch, like the next
	lengths    []int64

	encoding format.Encoding
	size     int // of a value; 0 for a bit and for a byte array
	data     []byte
	at       int // the values so far, where that is not known from data
	runs     runDecoder
	deltas   *[2]deltaDecoder // the integers or lengths, and the lengths of prefixes
	previous []byte
}

var errValues = damaged("a page's values cannot be decoded")

func (v *valueReader) reset(l *leaf, encoding format.Encoding, data []byte) (err error) {
	v.encoding, v.size, v.data, v.at, v.previous = encoding, l.width, data, 0, nil
	if encoding == oldDictionary {
		v.encoding = format.RLEDictionary
	}
	if len(data) == 0 && v.encoding != format.RLEDictionary { // every entry is null
		v.encoding = format.Plain
	}
	switch v.encoding {
	case format.RLEDictionary:
		v.runs.reset(nil, 0)
		if len(data) > 0 {
			v.runs.reset(data[1:], int(data[0]))
		}
	case format.RLE:
		runs, _, _ := cutSized(data) // reading from none fails
		v.runs.reset(runs, 1)
	case format.DeltaBinaryPacked, format.DeltaLengthByteArray, format.DeltaByteArray:
		return v.resetDeltas()
	}
	return nil
}

func (v *valueReader) resetDeltas() (err error) {
	if v.deltas == nil {
		v.deltas = new([2]deltaDecoder)
	}
	if v.encoding == format.DeltaByteArray {
		if err = v.deltas[1].reset(v.data); err == nil {
			v.data, err = v.deltas[1].rest()
		}
	}
	if err == nil {
		err = v.deltas[0].reset(v.data)
	}
	if err == nil && v.encoding != format.DeltaBinaryPacked {
		v.data, err = v.deltas[0].rest()
	}
	return err
}

// available returns how many of the next n values the scratch is sure to hold: at least one.
func (v *valueReader) available(n int) int {
	if v.encoding != format.DeltaByteArray {
		return n
	}
	ahead, room := *v.deltas, int64(len(v.scratch)-pageSlack-len(v.previous))
	for i := range n {
		var suffix, prefix [1]int64
		if ahead[0].read(suffix[:]) != nil || ahead[1].read(prefix[:]) != nil {
			break // the rest is null, or reading reports it
		}
		if room -= int64(int32(suffix[0])) + int64(int32(prefix[0])); room < 0 {
			return max(i, 1)
		}
	}
	return n
}

// take cuts n bytes off the data.
func (v *valueReader) take(n int) (part []byte, ok bool) {
	if uint(n) > uint(len(v.data)) {
		return nil, false
	}
	part, v.data = v.data[:n], v.data[n:]
	return part, true
}

// readWords takes the processor's byte order to be Parquet's, as it is on all that this is built for.
func (v *valueReader) readWords(words []int64) error {
	switch {
	case v.encoding == format.RLEDictionary && v.size == 4:
		return gatherWords(v, words, mem.View[int32](v.dictionary.content))
	case v.encoding == format.RLEDictionary:
		return gatherWords(v, words, mem.View[int64](v.dictionary.content))
	case v.encoding == format.RLE:
		return gatherBits(v, words)
	case v.encoding == format.Plain && v.size == 0:
		return v.readBits(words)
	case v.encoding == format.Plain:
		return v.readPlainWords(words)
	}
	err := errValues
	if v.encoding == format.DeltaBinaryPacked {
		err = v.deltas[0].read(words)
	} else if v.encoding == format.ByteStreamSplit {
		err = v.joinWords(words)
	}
	for i := 0; i < len(words) && v.size == 4; i++ {
		words[i] = int64(int32(words[i]))
	}
	return err
}

var errIndex = damaged("a page refers to a value that its dictionary lacks")

func gatherWords[T int32 | int64](v *valueReader, words []int64, dictionary []T) error {
	indexes := v.indexes[:len(words)]
	if err := v.runs.read(indexes); err != nil {
		return err
	}
	dictionary = dictionary[:v.dictionary.entries]
	for i, index := range indexes {
		if uint(index) >= uint(len(dictionary)) {
			return errIndex
		}
		words[i] = int64(dictionary[index])
	}
	return nil
}

func gatherBits(v *valueReader, words []int64) error {
	err := v.runs.read(v.indexes[:len(words)])
	for i := range words {
		words[i] = int64(v.indexes[i] & 1)
	}
	return err
}

func (v *valueReader) readBits(words []int64) error {
	if v.at+len(words) > 8*len(v.data) {
		return errValues
	}
	for i := range words {
		words[i] = int64(v.data[v.at/8] >> (v.at % 8) & 1)
		v.at++
	}
	return nil
}

func (v *valueReader) readPlainWords(words []int64) error {
	data, ok := v.take(len(words) * v.size)
	switch {
	case !ok:
		return errValues
	case v.size == 8:
		copy(words, mem.View[int64](data))
	default:
		for i, word := range mem.View[int32](data)[:len(words)] {
			words[i] = int64(word)
		}
	}
	return nil
}

// streams returns how many values a page of BYTE_STREAM_SPLIT has, if n more are among them.
func (v *valueReader) streams(n int) (count int, ok bool) {
	count = len(v.data) / max(v.size, 1)
	return count, v.at+n <= count && count*v.size == len(v.data)
}

func (v *valueReader) joinWords(words []int64) error {
	count, ok := v.streams(len(words))
	if !ok {
		return errValues
	}
	clear(words)
	for b := range v.size {
		for i, part := range v.data[b*count+v.at:][:len(words)] {
			words[i] |= int64(part) << (8 * b)
		}
	}
	v.at += len(words)
	return nil
}

func (v *valueReader) readBytes(values [][]byte) error {
	switch v.encoding {
	case format.RLEDictionary:
		return v.gatherBytes(values)
	case format.DeltaLengthByteArray, format.DeltaByteArray:
		return v.readDeltaBytes(values)
	case format.ByteStreamSplit:
		return v.joinBytes(values)
	}
	data, ok := v.data, v.encoding == format.Plain
	for i := 0; i < len(values) && ok; i++ {
		if v.size == 0 {
			values[i], data, ok = cutSized(data)
		} else if ok = v.size <= len(data); ok {
			values[i], data = data[:v.size], data[v.size:]
		}
	}
	v.data = data
	if !ok {
		return errValues
	}
	return nil
}

func (v *valueReader) gatherBytes(values [][]byte) error {
	indexes, content, starts := v.indexes[:len(values)], v.dictionary.content, v.dictionary.starts
	if err := v.runs.read(indexes); err != nil {
		return err
	}
	entries, size := uint(v.dictionary.entries), v.size
	for i, index := range indexes {
		switch {
		case uint(index) >= entries:
			return errIndex
		case size == 0:
			values[i] = content[starts[index]+4 : starts[index+1]]
		default:
			values[i] = content[int(index)*size:][:size]
		}
	}
	return nil
}

func (v *valueReader) joinBytes(values [][]byte) error {
	count, ok := v.streams(len(values))
	if !ok || len(values)*v.size+pageSlack > len(v.scratch) {
		return errValues
	}
	for i := range values {
		values[i] = v.scratch[i*v.size:][:v.size]
		for b := range values[i] {
			values[i][b] = v.data[b*count+v.at+i]
		}
	}
	v.at += len(values)
	return nil
}

func (v *valueReader) readDeltaBytes(values [][]byte) error {
	lengths := v.lengths[:len(values)]
	if err := v.deltas[0].read(lengths); err != nil {
		return err
	}
	for i, length := range lengths {
		var ok bool
		if values[i], ok = v.take(int(int32(length))); !ok {
			return errValues
		}
	}
	if v.encoding == format.DeltaByteArray {
		return v.prependPrefixes(values)
	}
	return nil
}

// prependPrefixes turns suffixes into whole values, in the scratch.
func (v *valueReader) prependPrefixes(values [][]byte) error {
	prefixes := v.lengths[:len(values)]
	if err := v.deltas[1].read(prefixes); err != nil {
		return err
	}
	used := copy(v.scratch, v.previous)
	previous := v.scratch[:used]
	for i, suffix := range values {
		prefix := int(int32(prefixes[i]))
		size := prefix + len(suffix)
		if uint(prefix) > uint(len(previous)) || used+size+pageSlack > len(v.scratch) || v.size > 0 && size != v.size {
			return errValues
		}
		previous = append(append(v.scratch[used:used], previous[:prefix]...), suffix...)
		values[i], used = previous, used+size
	}
	v.previous = previous
	return nil
}

// oldDictionary is what version 1 of the format calls both a dictionary and the pages of its codes.
const oldDictionary = format.PlainDictionary //nolint:staticcheck // Spark still writes it
