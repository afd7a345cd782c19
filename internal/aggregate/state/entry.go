package state

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"math/bits"
	"strconv"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
)

// An entry of a value set is an item that occurs count times, first at pos. It is written as
//
//	uvarint(length<<1 | repeated)  item  [count, if repeated]  [position, if the set is positional]
//
// The item of a value is its kind and then its bytes. The kind is left out for text whose first byte
// could not be taken for one. The item of a number is its scale, then its coefficient, zigzagged and
// little-endian; or longItem, then its digits and exponent as text.
type entry struct {
	item       []byte
	count, pos uint64
}

const (
	// entrySlack covers an entry's numbers, and the bytes that writing whole words spoils.
	entrySlack = 40
	longItem   = 0xff
	// shortNumberRoom is what writing the entry of a short number touches: its length, its scale and a whole word.
	shortNumberRoom = 2 + 8
	// shortCoef bounds the coefficient of a short number.
	shortCoef = 1e18
)

func appendEntry(dst []byte, e entry, positional bool) []byte {
	head := uint64(len(e.item)) << 1
	if e.count > 1 {
		head |= 1
	}
	dst = append(binary.AppendUvarint(dst, head), e.item...)
	if e.count > 1 {
		dst = appendUint(dst, e.count)
	}
	if positional {
		dst = appendUint(dst, e.pos)
	}
	return dst
}

// appendValueHead appends what comes before the bytes of a value in its entry, if it occurs once.
func appendValueHead(dst, value []byte, kind key.Kind) []byte {
	if kind == key.Text && len(value) > 0 && key.Kind(value[0]) > key.Nested {
		return binary.AppendUvarint(dst, uint64(len(value))<<1)
	}
	return append(binary.AppendUvarint(dst, uint64(len(value)+1)<<1), byte(kind))
}

// entry reads an entry, whose item is empty only if the reader has failed.
func (r *reader) entry(positional bool) entry {
	head, n := uint64(r.data[r.at]), 1
	if head >= 0x80 {
		head, n = binary.Uvarint(r.data[r.at:])
		if n <= 0 {
			r.fail()
			return entry{}
		}
	}
	r.at += n
	e := entry{item: r.bytes(head >> 1), count: 1}
	if head&1 == 1 {
		e.count = r.uint()
	}
	if positional {
		e.pos = r.position()
	}
	return e
}

// isShort reports whether an entry has one byte before its item, and no count after it.
func isShort(head byte) bool { return head&0x81 == 0 }

// shortItems lists the items of the short entries at the front of a chunk without positions, and returns their number and size.
func shortItems(items [][]byte, chunk []byte) (n, used int) {
	for ; n < len(items) && used < len(chunk) && isShort(chunk[used]); n++ {
		end := used + 1 + int(chunk[used]>>1)
		items[n] = chunk[used+1 : end]
		used = end
	}
	return n, used
}

// shortNumbers appends the numbers of the short entries at the front of a chunk, while they have one
// scale and numbers has room, and returns their size.
func shortNumbers(numbers []int64, chunk []byte, scale int) (_ []int64, used int) {
	n, all, whole := len(numbers), numbers[:cap(numbers)], chunk[:cap(chunk)]
	for ; n < len(all) && used < len(chunk) && used+shortNumberRoom <= len(whole); n++ {
		entry := whole[used : used+shortNumberRoom]
		if !isShort(entry[0]) || int(entry[1]) != scale {
			break
		}
		length := uint(entry[0] >> 1)
		all[n] = unzigzag(binary.LittleEndian.Uint64(entry[2:]) & (1<<(8*length-8) - 1))
		used += 1 + int(length)
	}
	return all[:n], used
}

// valueOf returns the value that an item stands for.
func valueOf(item []byte) ([]byte, key.Kind) {
	if kind := key.Kind(item[0]); kind <= key.Nested {
		return item[1:], kind
	}
	return item, key.Text
}

// appendDigestItem appends the item that stands for a value by its SHA-256. No value's own item starts with these two bytes.
func appendDigestItem(dst, value []byte, kind key.Kind) []byte {
	digest := sha256.Sum256(value)
	dst = append(dst, byte(key.Text), byte(key.Nested+1+kind))
	return append(dst, digest[:]...)
}

// shortItemSize returns the length of the item of a zigzagged coefficient.
func shortItemSize(zigzagged uint64) int { return 1 + (bits.Len64(zigzagged)+7)>>3 }

// numberOf returns the number that an item stands for, unless it is long.
func numberOf(item []byte) (coef int64, scale int) {
	var w uint64
	if digits := item[1:]; cap(digits) >= 8 {
		w = binary.LittleEndian.Uint64(digits[:8]) & (1<<(8*uint(len(digits))) - 1)
	} else {
		var padded [8]byte
		copy(padded[:], digits)
		w = binary.LittleEndian.Uint64(padded[:])
	}
	return unzigzag(w), int(item[0])
}

func isShortNumber(coef int64, scale int) bool {
	return -shortCoef < coef && coef < shortCoef && scale < longItem
}

func appendLongItem(dst, text []byte, format decimal.Format) []byte {
	var p decimal.Parts
	format.Scan(text, &p)
	dst = append(dst, longItem)
	if p.Negative {
		dst = append(dst, '-')
	}
	dst = append(p.AppendDigits(dst), 'e')
	return strconv.AppendInt(dst, p.Exponent-int64(len(p.Fraction)), 10)
}

// longParts takes a long item apart, and reports whether it is digits and an exponent.
func longParts(item []byte) (p decimal.Parts, ok bool) {
	ok = decimal.Format{}.Scan(item[1:], &p)
	return p, ok && len(p.Fraction) == 0
}

// exactOf returns the number that an item stands for.
func (c *calculator) exactOf(item []byte) *exact {
	if item[0] != longItem {
		return c.number(numberOf(item))
	}
	p, _ := longParts(item)
	x := c.next(-int(p.Exponent))
	decimal.SetDigits(&x.coef, p.Whole)
	if p.Negative {
		x.coef.Neg(&x.coef)
	}
	return c.scaled(x, 0)
}

// appendShortItem appends the item of coef / 10^scale, with no trailing zero in its fraction.
func appendShortItem(dst []byte, coef int64, scale int) []byte {
	for ; scale > 0 && coef%10 == 0; scale-- {
		coef /= 10
	}
	end := len(dst) + shortItemSize(zigzag(coef))
	return binary.LittleEndian.AppendUint64(append(dst, byte(scale)), zigzag(coef))[:end]
}

// appendItemOf appends the one item that all spellings of a number have when they are stored.
func appendItemOf(dst []byte, x *exact) []byte {
	if x.coef.Sign() == 0 {
		return appendShortItem(dst, 0, 0)
	}
	if x.coef.IsInt64() && isShortNumber(x.coef.Int64(), x.scale) {
		return appendShortItem(dst, x.coef.Int64(), x.scale)
	}
	digits := x.coef.Append(nil, 10)
	zeros := min(len(digits)-len(bytes.TrimRight(digits, "0")), x.scale)
	digits = digits[:len(digits)-zeros]
	scale := x.scale - zeros
	if len(digits) <= len("-")+decimal.SmallDigits {
		if coef, err := strconv.ParseInt(string(digits), 10, 64); err == nil && isShortNumber(coef, scale) {
			return appendShortItem(dst, coef, scale)
		}
	}
	dst = append(dst, longItem)
	dst = append(dst, digits...)
	return strconv.AppendInt(append(dst, 'e'), int64(-scale), 10)
}
