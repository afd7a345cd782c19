package key

import (
	"errors"

	"github.com/xsort/xsort/extsort/sortkey"
	"github.com/xsort/xsort/internal/mem"
)

// ErrTooLong says that a key would be longer than the encoder's maxKey.
var ErrTooLong = errors.New("the key is too long for the memory cap; raise -S")

const (
	// slack is the spare room that scratch.room leaves. It holds any piece of
	// fixed size, and lets word stores overshoot.
	slack = 96

	// firstScratch is small, since a job may have thousands of encoders that make one key at a time.
	firstScratch = 4 << 10

	// keptScratch is the most that the heap holds: enough for a usual batch of collation
	// keys, the longest kind. Further keys go where long ones do.
	keptScratch = 256 << 10

	// A key longer than this is built off the heap, in memory that Reset returns to
	// the system at once. As garbage, a few such keys would break a small cap.
	longKey = 64 << 10
)

// scratch is where keys are built, one after another.
type scratch struct {
	buf     []byte
	start   int  // of the key being built
	limit   int  // on one key's length
	tooLong bool // room refused; the key being built is incomplete

	long  *mem.Sparse // nil until there is a long key
	short []byte      // buf before that
}

func (s *scratch) begin() { s.start, s.tooLong = len(s.buf), false }

// size and key describe the key being built. Growth moves it, so a place in it
// is kept as an offset from its start.
func (s *scratch) size() int   { return len(s.buf) - s.start }
func (s *scratch) key() []byte { return s.buf[s.start:] }

func (s *scratch) failed() bool { return s.tooLong || s.size() > s.limit }
func (s *scratch) discard()     { s.buf = s.buf[:s.start] }

// restart drops all that was built, for use as a temporary buffer.
func (s *scratch) restart() { s.buf, s.start, s.tooLong = s.buf[:0], 0, false }

func (s *scratch) reset() {
	if s.long != nil {
		s.long.Free()
		s.buf, s.long, s.short = s.short, nil, nil
	}
	s.restart()
}

// room makes space for n bytes and slack, unless the key would be too long.
func (s *scratch) room(n int) bool {
	return cap(s.buf)-len(s.buf) >= n+slack || s.grow(n)
}

// grow moves only the key being built: finished keys stay where they are.
func (s *scratch) grow(n int) bool {
	need := s.size() + n
	if need > s.limit {
		s.tooLong = true
		return false
	}
	var buf []byte
	if need <= longKey && cap(s.buf) < keptScratch {
		buf = make([]byte, 0, max(s.nextSize(), need+2*slack))
	} else if buf = s.allocLong(need); buf == nil {
		s.tooLong = true
		return false
	}
	s.buf = append(buf, s.key()...)
	s.start = 0
	return true
}

// allocLong returns nil if the system has no memory.
func (s *scratch) allocLong(need int) []byte {
	// Only the pages that are touched take memory. So steep a growth leaves little behind in earlier buffers.
	const growth = 64
	if s.long == nil {
		s.long, s.short = new(mem.Sparse), s.buf
	}
	buf, _ := s.long.Map(max(min(growth*need, s.limit), keptScratch) + 2*slack)
	return buf[:0]
}

// putByte relies on the slack that an earlier call of room left.
func (s *scratch) putByte(c byte) { s.buf = append(s.buf, c) }

func (s *scratch) putRaw(b []byte) {
	if s.room(len(b)) {
		s.buf = append(s.buf, b...)
	}
}

// putText appends b and a zero byte, with no other zero byte before it.
func (s *scratch) putText(b []byte) {
	if cap(s.buf)-len(s.buf) >= 2*len(b)+slack || s.room(sortkey.BytesLen(b)) {
		s.buf = s.buf[:len(sortkey.AppendBytes(s.buf, b))]
	}
}

// descend reverses the order of the key being built from that offset on.
func (s *scratch) descend(offset int) { sortkey.Descending(s.key()[offset:]) }

// take returns n bytes for keys that the caller builds, each within the limit.
func (s *scratch) take(n int) []byte {
	if cap(s.buf)-len(s.buf) < n {
		s.buf = make([]byte, 0, max(s.nextSize(), n))
	}
	at := len(s.buf)
	s.buf, s.start = s.buf[:at+n], at+n
	return s.buf[at:]
}

// nextSize doubles up to longKey. Only collation needs more, and then needs all.
func (s *scratch) nextSize() int {
	if cap(s.buf) >= longKey && s.limit >= keptScratch {
		return keptScratch
	}
	return max(min(2*cap(s.buf), keptScratch), firstScratch)
}
