//go:build !purego

package parquet

import (
	"encoding/binary"
	"sync"

	"github.com/klauspost/compress/s2"
	"golang.org/x/sys/cpu"
)

// Pages of numbers and short strings compress to elements of a few bytes, on which the library's decoder mispredicts
// most branches. This one takes the same steps for a literal and for a copy, and leaves rare elements to Go.

// snappyMove is how many bytes are moved for a short element, whatever its length.
const snappyMove = 32

// A snappyTag is what the first byte of an element says. The offset of a copy is high, plus the next two bytes under mask.
type snappyTag struct{ length, high, mask, _ uint16 }

// The kinds of element, in the lowest bits of a tag. A number is the bytes of an offset.
const (
	snappyLiteral = iota
	snappyCopy1
	snappyCopy2
	snappyCopy4
)

var snappyTags = sync.OnceValue(func() (tags *[256]snappyTag) {
	tags = new([256]snappyTag)
	for tag := range uint16(len(tags)) {
		tags[tag] = [...]snappyTag{
			snappyLiteral: {length: tag>>2 + 1, high: snappyMove}, // an offset that passes the checks
			snappyCopy1:   {length: tag>>2&7 + 4, high: tag >> 5 << 8, mask: 0xff},
			snappyCopy2:   {length: tag>>2 + 1, mask: 0xffff},
			snappyCopy4:   {length: tag>>2 + 1}, // and one that does not
		}[tag&3]
	}
	return tags
})

// decodeShortAVX decodes src from s into dst from d, up to the end of either or to an element that is longer than
// snappyMove, overlaps its source or has an offset outside dst. It may write snappyMove bytes past dst, read
// packedSlack past src, and return places beyond their ends.
//
//go:noescape
func decodeShortAVX(dst, src []byte, d, s int, tags *[256]snappyTag) (nextD, nextS int)

// unsnappy decodes a block that claims the length of dst. It may use the spare capacity of both.
func unsnappy(dst, block []byte) (err error) {
	hasSlack := cap(dst)-len(dst) >= snappyMove && cap(block)-len(block) >= packedSlack
	if !cpu.X86.HasAVX || !hasSlack || !decodeSnappy(dst, block) {
		_, err = s2.Decode(dst, block)
	}
	return err
}

func decodeSnappy(dst, block []byte) bool {
	_, s := binary.Uvarint(block)
	d, tags := 0, snappyTags()
	for ok := s > 0; ok; d, s, ok = decodeElement(dst, block, d, s, tags) {
		if d, s = decodeShortAVX(dst, block, d, s, tags); d >= len(dst) || s >= len(block) {
			return d == len(dst) && s == len(block)
		}
	}
	return false
}

// decodeElement decodes any one element.
func decodeElement(dst, src []byte, d, s int, tags *[256]snappyTag) (nextD, nextS int, ok bool) {
	const longestInTag = 60 // beyond that, the tag of a literal says how many bytes its length takes
	tag, kind, next := tags[src[s]], int(src[s]&3), int(binary.LittleEndian.Uint32(src[s+1:s+5]))
	length, offset := int(tag.length), int(tag.high)|next&int(tag.mask)
	s += 1 + kind
	switch kind {
	case snappyLiteral:
		if size := length - longestInTag; size > 0 {
			length, s = next&(1<<(8*size)-1)+1, s+size
		}
		if length > min(len(dst)-d, len(src)-s) {
			return 0, 0, false
		}
		return d + copy(dst[d:], src[s:s+length]), s + length, true
	case snappyCopy4:
		offset, s = next, s+1
	}
	end := d + length
	if offset == 0 || offset > d || end > len(dst) {
		return 0, 0, false
	}
	for from := d - offset; d < end; { // what repeats doubles with each step
		d += copy(dst[d:end], dst[from:d])
	}
	return d, s, true
}
