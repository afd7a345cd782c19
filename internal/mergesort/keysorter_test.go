package mergesort

import (
	"bytes"
	"fmt"
	"testing"
)

func TestKeySorterNeedsNoRoomAfterItsKeys(t *testing.T) {
	const count, size = 100, 12
	var buf []byte
	for i := range count {
		buf = fmt.Appendf(buf, "same front%02d", i*37%count)
	}
	var s KeySorter
	s.Reset(buf[:len(buf):len(buf)], make([]byte, count*KeyMemory), 0)
	for i := range count {
		s.Add(i*size, (i+1)*size)
	}
	s.Sort()
	for i := range count {
		if start, end := s.At(i); !bytes.Equal(buf[start:end], fmt.Appendf(nil, "same front%02d", i)) {
			t.Fatalf("key %d is %q", i, buf[start:end])
		}
	}
}
