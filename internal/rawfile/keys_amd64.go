//go:build !purego

package rawfile

import "golang.org/x/sys/cpu"

const vectorSize = 32

var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasBMI1

func shortenKeys(suffixes []byte, shareds, lengths []uint16, previous []byte, keys [][]byte) (at int) {
	if !hasAVX2 {
		return shortenKeysPortable(suffixes, shareds, lengths, previous, keys)
	}
	shareds, lengths = shareds[:len(keys)], lengths[:len(keys)]
	for i := 0; i < len(keys); previous = keys[i-1] {
		done, size := 0, 0
		if cap(previous)-len(previous) >= vectorSize {
			done, size = shortenKeysAVX2(&suffixes[at], &shareds[i], &lengths[i], previous, keys[i:])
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

// shortenKeysAVX2 stops before the first key that has no vector of capacity to spare.
//
//go:noescape
func shortenKeysAVX2(suffixes *byte, shareds, lengths *uint16, previous []byte, keys [][]byte) (done, size int)

// An expansion is the arguments of expandKeysAVX2. It leaves the totals in the last three.
type expansion struct {
	buf, stored           *byte
	rows, rowsEnd         *Place
	columns               [columnCount]lengthReader
	rowBytes, suffixBytes int
	at, taken, payload    int
}

func expandKeys(b *Block, t *trailer, rowBytes int) bool {
	if !hasAVX2 {
		return expandKeysPortable(b, t, rowBytes)
	}
	x := expansion{
		buf: &b.buf[0], stored: &t.stored[0], rows: &b.rows[0], rowsEnd: &b.rows[b.Len()], columns: t.readers(b.Len()),
		rowBytes: rowBytes, suffixBytes: t.suffixBytes, at: t.payloadBytes,
	}
	ok := expandKeysAVX2(&x)
	*x.rowsEnd = Place{Key: uint32(x.at), Payload: uint32(x.payload)}
	return ok && x.at == rowBytes && x.taken == t.suffixBytes && x.payload == t.payloadBytes
}

//go:noescape
func expandKeysAVX2(x *expansion) bool

func bounds(lengths []uint16) (low, high uint16) {
	if !hasAVX2 || len(lengths) < vectorSize/2 {
		return boundsPortable(lengths)
	}
	return boundsAVX2(lengths)
}

//go:noescape
func boundsAVX2(lengths []uint16) (low, high uint16)
