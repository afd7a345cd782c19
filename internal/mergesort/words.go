package mergesort

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
)

// A row that is only a key of up to 7 bytes, such as a number or a code, fits in one word: its prefixOf. Equal words are equal
// rows, so they need no entries, no stable sort and no tree. A builder or a range that has no other rows radix-sorts the words.

// mostWordDigitBits keeps the cache lines that a pass writes to within the second-level cache.
const mostWordDigitBits = 12

// wordDigitBits makes two digits tell about sixteen times as many values apart as there are words, so that few words tie.
func wordDigitBits(n int) int { return min((bits.Len(uint(n))+5)/2, mostWordDigitBits) }

// wordScratch is how many more words it takes to sort n: never over 3n.
func wordScratch(n int) int {
	if n <= fewEntries {
		return 0
	}
	return n + 1<<wordDigitBits(n)
}

// sortWords orders the words by the two highest digits of their range, and then those that tie there.
func sortWords(words, scratch []uint64) {
	if len(words) <= fewEntries {
		insertWords(words)
		return
	}
	low, high := words[0], words[0]
	for _, w := range words {
		low, high = min(low, w), max(high, w)
	}
	digitBits := uint(wordDigitBits(len(words)))
	shift := max(uint(bits.Len64(high-low)), 2*digitBits) - 2*digitBits
	sortByTwoDigits(words, scratch, low, shift, digitBits)
	digits := func(i int) uint64 { return (words[i] - low) >> (shift & 63) }
	for i := 1; i < len(words); i++ {
		if words[i] >= words[i-1] {
			continue
		}
		tie, from := digits(i), i-1
		for from > 0 && digits(from-1) == tie {
			from--
		}
		for i+1 < len(words) && digits(i+1) == tie {
			i++
		}
		sortWords(words[from:i+1], scratch)
	}
}

// sortByTwoDigits makes a pass for each, the lower first. The lower starts at bit shift of a word less low.
func sortByTwoDigits(words, scratch []uint64, low uint64, shift, digitBits uint) {
	other := scratch[:len(words)]
	counters := mem.View[uint32](mem.Bytes(scratch[len(words):][:1<<digitBits]))
	clear(counters)
	lower, upper := counters[:1<<digitBits], counters[1<<digitBits:]
	for _, w := range words {
		digits := (w - low) >> (shift & 63)
		lower[digits&uint64(len(lower)-1)]++
		upper[digits>>(digitBits&63)]++
	}
	scatterWords(other, words, lower, low, shift)
	scatterWords(words, other, upper, low, shift+digitBits)
}

// scatterWords copies src to dst in order of a digit, of which counts has the count for each value.
// Like distributePortable, it loads four words before it stores for any.
func scatterWords(dst, src []uint64, counts []uint32, low uint64, shift uint) {
	total := uint32(0)
	for i, count := range counts {
		counts[i] = total
		total += count
	}
	take := func(w uint64) uint32 {
		next := &counts[(w-low)>>(shift&63)&uint64(len(counts)-1)]
		*next++
		return *next - 1
	}
	for ; len(src) >= 4; src = src[4:] {
		a, b, c, d := src[0], src[1], src[2], src[3]
		i, j, k, l := take(a), take(b), take(c), take(d)
		dst[i], dst[j], dst[k], dst[l] = a, b, c, d
	}
	for _, w := range src {
		dst[take(w)] = w
	}
}

func insertWords(words []uint64) {
	for i, w := range words {
		j := i
		for ; j > 0 && words[j-1] > w; j-- {
			words[j] = words[j-1]
		}
		words[j] = w
	}
}

// wordKeys are words in big-endian order, so that each starts with its key and ends with the key's length.
type wordKeys []byte

// asKeys turns words into keys, in place.
func asKeys(words []uint64) wordKeys {
	keys := mem.Bytes(words[:cap(words)])
	for i, w := range words {
		binary.BigEndian.PutUint64(keys[8*i:], w)
	}
	return keys
}

func (k wordKeys) key(i int) []byte { return k[8*i:][:k[8*i+7]] }

// words returns the builder's rows while each is a word. They lie in the memory of the entries, which have their count.
func (b *Builder) words() []uint64 {
	return mem.View[uint64](b.buf[len(b.input):])[:len(b.entries)]
}

// placeWords adds keys that fit, if each is a word.
func (b *Builder) placeWords(keys [][]byte) bool {
	first := len(b.entries)
	words := b.words()[first : first+len(keys)]
	for i, key := range keys {
		if len(key) > prefixBytes {
			return false
		}
		words[i] = prefixOf(key)
	}
	b.entries = b.entries[:first+len(keys)]
	return true
}

// widenWords gives the rows their entries.
func (b *Builder) widenWords() {
	for i, w := range slices.Backward(b.words()) {
		b.entries[i] = entry{prefix: w, length: keyInPrefix}
	}
	b.onlyWords = false
}

// sortAsWords is sort for a builder that has only words.
func (b *Builder) sortAsWords() (rows sortedRows) {
	words, config := b.words(), &b.sorter.config
	if !slices.IsSorted(words) {
		sortWords(words, words[len(words):cap(words)])
	}
	if config.Unique && config.Keep == nil { // kept runs hold every row
		words = slices.Compact(words)
	}
	limited := b.sorter.prunes() && int64(len(words)) >= config.Limit
	if limited {
		words = words[:config.Limit]
	}
	sorted, count := asKeys(words), len(words)
	if limited {
		rows.cutoff = cutoffAt(sorted.key(count - 1))
	}
	rows.runSize = runSize{int64(count), min(b.rowBytes, int64(count)*prefixBytes)}
	rows.feed = func(add func(keys, payloads [][]byte) error) error {
		for from := 0; from < count; from += batchRows {
			keys := b.work.writer.batch.keys[:min(batchRows, count-from)]
			for i := range keys {
				keys[i] = sorted.key(from + i)
			}
			if err := add(keys, nil); err != nil {
				return err
			}
		}
		return nil
	}
	return rows
}

// mergeAsWords puts the range's rows in order if each is a word, and there is room to sort them.
func (r *Range) mergeAsWords() bool {
	rows := 0
	for i := range r.pieces {
		p := &r.pieces[i]
		first, end := p.places[p.from], p.places[p.to]
		if end.Payload != first.Payload || int(end.Key-first.Key) > (p.to-p.from)*prefixBytes {
			return false
		}
		rows += p.to - p.from
	}
	if rows+wordScratch(rows) > len(r.memory) {
		return false
	}
	words, at := r.memory[:rows], 0
	for i := range r.pieces {
		p := &r.pieces[i]
		if !loadWords(words[at:][:p.to-p.from], p.buf, p.places[p.from:p.to+1]) {
			return false
		}
		at += p.to - p.from
	}
	sortWords(words, r.memory[rows:])
	order, previous := r.order[:rows], ^words[0]
	for i, w := range words {
		order[i] = rowRef(i) | rowRef(lessMask(code(w^previous), 1))&repeatBit
		previous = w
	}
	r.order, r.words = order, asKeys(words)
	return true
}

// loadWords reads past the end of a key, where a block always has bytes to spare.
func loadWords(words []uint64, buf []byte, places []rawfile.Place) bool {
	start, lengths := places[0].Key, uint32(0)
	for i, next := range places[1:][:len(words)] {
		length := next.Key - start
		words[i] = binary.BigEndian.Uint64(buf[start:start+8])&^(^uint64(0)>>(length*8&63)) | uint64(length)
		start, lengths = next.Key, lengths|length
	}
	return lengths <= prefixBytes
}
