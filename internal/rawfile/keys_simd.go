//go:build (amd64 || arm64) && !purego

package rawfile

import (
	"runtime"

	"golang.org/x/sys/cpu"
)

const vectorSize = 32

var vector = runtime.GOARCH == "arm64" || cpu.X86.HasAVX2 && cpu.X86.HasBMI1

func shortenKeys(suffixes []byte, shareds, lengths []uint16, previous []byte, keys [][]byte) (at int) {
	if !vector {
		return shortenKeysPortable(suffixes, shareds, lengths, previous, keys)
	}
	shareds, lengths = shareds[:len(keys)], lengths[:len(keys)]
	for i := 0; i < len(keys); previous = keys[i-1] {
		done, size := 0, 0
		if cap(previous)-len(previous) >= vectorSize {
			done, size = shortenKeysSIMD(&suffixes[at], &shareds[i], &lengths[i], previous, keys[i:])
		}
		if done == 0 {
			done = 1
			size = shortenKeysPortable(suffixes[at:], shareds[i:], lengths[i:], previous, keys[i:i+1])
		}
		i += done
		at += size
	}
	return at
}

// shortenKeysSIMD stops before the first key that has no vector of capacity to spare.
//
//go:noescape
func shortenKeysSIMD(suffixes *byte, shareds, lengths *uint16, previous []byte, keys [][]byte) (done, size int)

// An expansion is the arguments of expandKeysSIMD. It leaves the totals in the last three.
type expansion struct {
	buf, stored           *byte
	rows, rowsEnd         *Place
	columns               [columnCount]lengthReader
	rowBytes, suffixBytes int
	at, taken, payload    int
}

func expandKeys(b *Block, t *trailer, rowBytes int) bool {
	if !vector {
		return expandKeysPortable(b, t, rowBytes)
	}
	x := expansion{
		buf: &b.buf[0], stored: &t.stored[0], rows: &b.rows[0], rowsEnd: &b.rows[b.Len()], columns: t.readers(b.Len()),
		rowBytes: rowBytes, suffixBytes: t.suffixBytes, at: t.payloadBytes,
	}
	ok := expandKeysSIMD(&x)
	*x.rowsEnd = Place{Key: uint32(x.at), Payload: uint32(x.payload)}
	return ok && x.at == rowBytes && x.taken == t.suffixBytes && x.payload == t.payloadBytes
}

//go:noescape
func expandKeysSIMD(x *expansion) bool

func bounds(lengths []uint16) (low, high uint16) {
	if !vector || len(lengths) < vectorSize/2 {
		return boundsPortable(lengths)
	}
	return boundsSIMD(lengths)
}

//go:noescape
func boundsSIMD(lengths []uint16) (low, high uint16)
