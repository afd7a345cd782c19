package join

import (
	"encoding/binary"
	"sync"
)

// A stash keeps long rows out of the sorts, which would need room for several at once. What goes through
// them is a ticket: a short one itself, or the place of a long one.
type stash struct {
	mu   sync.Mutex
	file tempFile
}

// appendTicket is safe for concurrent use.
func (s *stash) appendTicket(dst, cargo []byte) ([]byte, error) {
	if len(cargo) <= longRow {
		return append(binary.AppendUvarint(dst, uint64(len(cargo))<<1), cargo...), nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	at := s.file.Size()
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(len(cargo))<<1|1), uint64(at))
	return dst, s.file.writeAt(cargo, at)
}

// redeem returns what a ticket stands for. If that is long it is read into buf.
func (s *stash) redeem(ticket, buf []byte) ([]byte, error) {
	head, n := binary.Uvarint(ticket)
	if head&1 == 0 {
		return ticket[n:], nil
	}
	at, _ := binary.Uvarint(ticket[n:])
	_, err := s.file.ReadAt(buf[:head>>1], int64(at))
	return buf[:head>>1], err
}
