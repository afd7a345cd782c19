// Package lightcodec is a lightweight compression for temporary blocks. It searches for no matches, so it saves less than
// Snappy on most text, but it costs less than writing and reading back the bytes that it saves. Nothing stored uses it.
//
// A block is:
//
//	alphabet  64 bytes: for each low nibble, the four commonest bytes that have it
//	front     the first 1 to 128 bytes as they are, which leaves whole groups of 128
//	segments  for each 1,024 bytes of the rest, or what is left: a mode, and then the bytes in that mode
//	padding   16 bytes, so that whole vectors can be loaded
//
// The modes are:
//
//	plain       the bytes
//	run-length  a bit for each byte, set if it is the first or differs from the one before; then those bytes
//	six-bit     96 bytes for each group (see packPortable); then a count, and an exception for each byte that is not in the
//	            alphabet: 12 bits of position and its high nibble. Count and exceptions are little-endian words of 16 bits
package lightcodec

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"
)

const (
	groupSize   = 128
	packedGroup = groupSize * 6 / 8
	// segmentSize is small enough for a block's rows, keys and lengths to get a mode each, and large enough to repay the calls.
	segmentSize = 1024
	padding     = 16
)

const (
	plainMode = iota
	runLengthMode
	sixBitMode
)

// MinBlock is the least that Encode takes. A smaller block would hardly repay its alphabet.
const MinBlock = 1 << 10

// MaxEncoded returns the room that Encode needs for n bytes.
func MaxEncoded(n int) int { return len(alphabet{}) + n + n/segmentSize + 1 + padding }

// An Encoder keeps an alphabet from block to block. It serves one goroutine, and must be trained before its first use.
type Encoder struct {
	alphabet alphabet
	codes    codeTable
	// A bit for each byte of the segment at hand.
	changes, misses [segmentSize / 8]byte
}

// Train fits the alphabet to a block. Any alphabet encodes any block, so it need only be called now and then.
func (e *Encoder) Train(block []byte) {
	// Stretches, since single bytes at a stride could all fall in one column of the rows.
	const stretches, stretchSize = 32, 128
	var counts [256]int
	for part := range slices.Chunk(block, len(block)/stretches+1) {
		for _, b := range part[:min(len(part), stretchSize)] {
			counts[b]++
		}
	}
	e.alphabet = commonest(&counts)
	e.codes = e.alphabet.codes()
}

// Encode stores block in dst, which has MaxEncoded bytes, and returns how many it took.
func (e *Encoder) Encode(dst, block []byte) int {
	front := frontSize(len(block))
	at := copy(dst, e.alphabet[:])
	at += copy(dst[at:], block[:front])
	for from := front; from < len(block); from += segmentSize {
		mode, size := e.encodeSegment(dst[at+1:], block[from-1:min(from+segmentSize, len(block))])
		dst[at] = mode
		at += 1 + size
	}
	clear(dst[at : at+padding])
	return at + padding
}

func frontSize(blockSize int) int { return (blockSize-1)%groupSize + 1 }

// encodeSegment picks the mode that is shortest. src starts one byte before the segment.
func (e *Encoder) encodeSegment(dst, src []byte) (mode byte, size int) {
	segment := src[1:]
	changes, misses := e.changes[:len(segment)/8], e.misses[:len(segment)/8]
	markChanges(changes, src)
	changes[0] |= 1
	asRuns := len(changes) + countBits(changes)
	if packed := len(segment) / groupSize * packedGroup; packed < asRuns {
		pack(dst[:packed], misses, segment, &e.alphabet, &e.codes)
		count := countBits(misses)
		if size := packed + 2 + 2*count; size < min(asRuns, len(segment)) {
			putExceptions(dst[packed:], misses, count, segment)
			return sixBitMode, size
		}
	}
	if asRuns < len(segment) {
		dropRepeats(dst[copy(dst, changes):asRuns+padding], changes, segment)
		return runLengthMode, asRuns
	}
	return plainMode, copy(dst, segment)
}

var le = binary.LittleEndian

// countBits takes whole words.
func countBits(marks []byte) (count int) {
	for ; len(marks) >= 8; marks = marks[8:] {
		count += bits.OnesCount64(le.Uint64(marks))
	}
	return count
}

func putExceptions(dst, misses []byte, count int, segment []byte) {
	le.PutUint16(dst, uint16(count))
	for first := 0; count > 0; first += 64 {
		for word := le.Uint64(misses[first/8:]); word != 0; word &= word - 1 {
			at := first + bits.TrailingZeros64(word)
			dst = dst[2:]
			le.PutUint16(dst, uint16(at)<<4|uint16(segment[at]>>4))
			count--
		}
	}
}

var errDamaged = errors.New("its segments do not add up")

// Decode fills exactly dst from an encoded block.
func Decode(dst, src []byte) error {
	front := frontSize(len(dst))
	if len(dst) < MinBlock || len(src) < len(alphabet{})+front+padding {
		return errDamaged
	}
	letters := (*alphabet)(src)
	src = src[len(letters):]
	src = src[copy(dst[:front], src):]
	for segment := range slices.Chunk(dst[front:], segmentSize) {
		size, ok := decodeSegment(segment, src[0], src[1:], letters)
		if !ok {
			return errDamaged
		}
		src = src[1+size:]
	}
	if len(src) != padding {
		return errDamaged
	}
	return nil
}

// decodeSegment returns how much of src it took, which leaves at least the padding.
func decodeSegment(segment []byte, mode byte, src []byte, letters *alphabet) (size int, ok bool) {
	left := len(src) - padding
	marks, packed := len(segment)/8, len(segment)/groupSize*packedGroup
	switch {
	case mode == plainMode && len(segment) <= left:
		return copy(segment, src), true
	case mode == runLengthMode && marks <= left:
		if size = marks + countBits(src[:marks]); size > left {
			return 0, false
		}
		restoreRepeats(segment, src[:marks], src[marks-1:size+padding])
		return size, true
	case mode == sixBitMode && packed+2 <= left:
		if size = packed + 2 + 2*int(le.Uint16(src[packed:])); size > left {
			return 0, false
		}
		unpack(segment, src[:packed], letters)
		return size, applyExceptions(segment, src[packed+2:size])
	}
	return 0, false
}

func applyExceptions(segment, exceptions []byte) (ok bool) {
	for ; len(exceptions) >= 2; exceptions = exceptions[2:] {
		exception := le.Uint16(exceptions)
		at := int(exception >> 4)
		if at >= len(segment) {
			return false
		}
		segment[at] = byte(exception)<<4 | segment[at]&0xf
	}
	return true
}
