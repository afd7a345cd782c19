package text

import (
	"encoding/binary"
	"unsafe"
)

// The second pass of a scan turns marks into slices. In a stretch whose rows all have the same number of fields,
// a column's marks are at a fixed stride.
//
// These loops run for every value, and bounds checks and write barriers would double their cost. Marks are
// within the text by construction, and the collector need not see the stores, since the scanner holds the text.

// A sliceHeader is the layout of a []byte.
type sliceHeader struct{ data, len, cap uintptr }

func headers(list [][]byte) []sliceHeader {
	return unsafe.Slice((*sliceHeader)(unsafe.Pointer(unsafe.SliceData(list))), len(list))
}

func markAt(marks unsafe.Pointer, i int) uintptr { return uintptr(*(*uint16)(unsafe.Add(marks, 2*i))) }

func textAt(text unsafe.Pointer, i uintptr) byte { return *(*byte)(unsafe.Add(text, i)) }

func wordAt(text unsafe.Pointer, i int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(text, i))[:])
}

func putWord(text unsafe.Pointer, i int, w uint64) {
	binary.LittleEndian.PutUint64((*[8]byte)(unsafe.Add(text, i))[:], w)
}

// sliceLines sets lines[i] to the text from marks[i] to one byte before the next mark.
func sliceLines(lines [][]byte, text []byte, marks []uint16) {
	base, room, from := uintptr(unsafe.Pointer(&text[0])), uintptr(cap(text)), uintptr(marks[0])
	out := headers(lines)
	for i, mark := range marks[1:][:len(out)] {
		out[i] = sliceHeader{base + from, uintptr(mark) - from - 1, room - from}
		from = uintptr(mark)
	}
}

// wordSlack is the capacity that findOddRow needs past its last row.
const wordSlack = 4

var noPrefixes prefixFilter

func prefixAt(text unsafe.Pointer, i uintptr) uint32 {
	return binary.LittleEndian.Uint32((*[4]byte)(unsafe.Add(text, i))[:])
}

// A byteSet has 1 for each of its members.
type byteSet [256]uint8

// sliceRows sets rows[i] to the text from marks[i*stride] to marks[(i+1)*stride]. It reports whether all of them end in
// a line end and not in sep, and if so whether any starts with one of some bytes.
//
//go:noinline
func sliceRows(rows [][]byte, text []byte, marks []uint16, stride int, sep byte, starts *byteSet) (even, anyStarts bool) {
	_, _ = marks[len(rows)*stride], starts[0]
	base, room, mark := unsafe.Pointer(&text[0]), uintptr(cap(text)), unsafe.Pointer(&marks[0])
	from, out := markAt(mark, 0), headers(rows)
	var found uint8
	for i := range out {
		mark = unsafe.Add(mark, 2*stride)
		to := markAt(mark, 0)
		out[i] = sliceHeader{uintptr(base) + from, to - from, room - from}
		if textAt(base, to-1) == sep {
			return false, false
		}
		found |= starts[textAt(base, from)]
		from = to
	}
	return true, found != 0
}

// findOddRow returns the first of n rows that starts as a blank row would, or whose first and last fields start as
// those of a header may, or n.
//
//go:noinline
func findOddRow(n int, text []byte, marks []uint16, stride int, sep byte, header *prefixFilter) int {
	_, _ = marks[n*stride], header[0]
	base, mark := unsafe.Pointer(&text[0]), unsafe.Pointer(&marks[0])
	for i := range n {
		start := prefixAt(base, markAt(mark, 0))
		mark = unsafe.Add(mark, 2*stride)
		if first := byte(start); first == sep || first == ' ' {
			return i
		}
		if header.mayHave(start) && header.mayHave(prefixAt(base, markAt(mark, -1))) {
			return i
		}
	}
	return n
}

// slicePlainFieldsPortable sets fields[i] to the text from marks[i*stride] to one byte before the mark after it. It stops at
// a field that is empty or starts with a quote, and returns its index, or len(fields).
//
//go:noinline
func slicePlainFieldsPortable(fields [][]byte, text []byte, marks []uint16, stride int) int {
	_ = marks[(len(fields)-1)*stride+1]
	base, room, mark := unsafe.Pointer(&text[0]), uintptr(cap(text)), unsafe.Pointer(&marks[0])
	out, at := headers(fields), 0
	for i := range out {
		from := markAt(mark, at)
		size := markAt(mark, at+1) - from - 1
		if size == 0 || textAt(base, from) == '"' {
			return i
		}
		out[i] = sliceHeader{uintptr(base) + from, size, room - from}
		at += stride
	}
	return len(fields)
}

// sliceFields is slicePlainFields for fields that may be empty, which makes them nil, or have padding before them,
// a CR after them, or quotes around them. It reports whether any had quotes; doubled ones stay doubled.
//
//go:noinline
func sliceFields(fields [][]byte, text []byte, marks []uint16, stride int, padded, quoted bool) (quotes bool) {
	_ = marks[(len(fields)-1)*stride+1]
	base, room, mark := unsafe.Pointer(&text[0]), uintptr(cap(text)), unsafe.Pointer(&marks[0])
	out, at := headers(fields), 0
	for i := range out {
		from, to := markAt(mark, at), markAt(mark, at+1)-1
		if padded && textAt(base, from) == ' ' {
			from++
		}
		if to > from && textAt(base, to-1) == '\r' {
			to--
		}
		if textAt(base, from) == '"' && quoted {
			from, to, quotes = from+1, to-1, true
		}
		some := uintptr(int(from-to) >> 63)
		out[i] = sliceHeader{(uintptr(base) + from) & some, to - from, (room - from) & some}
		at += stride
	}
	return quotes
}
