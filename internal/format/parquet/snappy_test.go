package parquet

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klauspost/compress/s2"
)

// randomSnappy returns a block with elements of every form, and what it holds.
func randomSnappy(random *rand.Rand) (block, plain []byte) {
	le := binary.LittleEndian
	for range random.IntN(60) {
		kind, length := byte(random.IntN(4)), 1+random.IntN(1<<random.IntN(7))
		if kind == 0 || len(plain) == 0 {
			if size := random.IntN(20) - 15; size > 0 {
				length = 1 + random.IntN(256)
				block = le.AppendUint32(append(block, byte(59+size)<<2), uint32(length-1))[:len(block)+1+size]
			} else {
				length = min(length, 60)
				block = append(block, byte(length-1)<<2)
			}
			for range length {
				plain = append(plain, byte(random.Uint32()))
			}
			block = append(block, plain[len(plain)-length:]...)
			continue
		}
		offset := 1 + random.IntN(min(len(plain), 1<<random.IntN(12), 2047))
		switch kind {
		case 1:
			length = 4 + length%8
			block = append(block, byte(offset>>8<<5|(length-4)<<2|1), byte(offset))
		case 2:
			block = le.AppendUint16(append(block, byte(length-1)<<2|2), uint16(offset))
		default:
			block = le.AppendUint32(append(block, byte(length-1)<<2|3), uint32(offset))
		}
		for range length {
			plain = append(plain, plain[len(plain)-offset])
		}
	}
	return append(binary.AppendUvarint(nil, uint64(len(plain))), block...), plain
}

func TestSnappyIsDecodedAsByTheLibrary(t *testing.T) {
	random, guard := rand.New(rand.NewPCG(1, 2)), bytes.Repeat([]byte{'#'}, 2*pageSlack)
	for round := range 20000 {
		block, want := randomSnappy(random)
		var wantErr error
		size := len(want)
		if head := len(binary.AppendUvarint(nil, uint64(size))); round%2 == 1 && size > 0 {
			block[head+random.IntN(len(block)-head)] = byte(random.Uint32())
			block = block[:len(block)-random.IntN(4)/3]
			want, wantErr = s2.Decode(nil, block)
		}
		buf := slices.Concat(guard, make([]byte, size+pageSlack), guard)
		got := buf[len(guard):][: size : size+pageSlack]
		err := unsnappy(got, slices.Grow(block, packedSlack))
		if (err == nil) != (wantErr == nil) || err == nil && !bytes.Equal(got, want) {
			t.Fatalf("%x: got %x and %v, want %x and %v", block, got, err, want, wantErr)
		}
		if !bytes.HasPrefix(buf, guard) || !bytes.HasSuffix(buf, guard) {
			t.Fatalf("%x: it wrote outside its buffer", block)
		}
	}
}
