// Package owned turns borrowed bytes into copies that a caller may keep, without an allocation for each.
package owned

// sharedSize is the most that neighbouring copies share in one allocation: keeping one of them keeps that much.
const sharedSize = 512

// A Copier makes the copies. The zero value is ready; it serves one goroutine.
type Copier struct{ free []byte }

// Copy returns a copy of b on the heap, nil only if b is. It has no spare capacity, so appending to it touches no other.
func (c *Copier) Copy(b []byte) []byte {
	switch {
	case b == nil:
		return nil
	case len(b) == 0:
		return []byte{}
	case len(b) > sharedSize/2: // it would leave little to share
		alone := make([]byte, len(b))
		copy(alone, b)
		return alone
	case len(b) > len(c.free):
		c.free = make([]byte, sharedSize)
	}
	kept := c.free[:len(b):len(b)]
	c.free = c.free[len(b):]
	copy(kept, b)
	return kept
}
