package rawfile

import "github.com/xsort/xsort/internal/swar"

// The loops that take the shared front off each key of a block, and put it back. Each has a twin in assembly.

// shortenKeysPortable appends to suffixes what each key does not share with the one before, notes
// both lengths, and returns the bytes appended. suffixes has keySlack bytes to spare.
func shortenKeysPortable(suffixes []byte, shareds, lengths []uint16, previous []byte, keys [][]byte) (at int) {
	shareds, lengths = shareds[:len(keys)], lengths[:len(keys)]
	for i, key := range keys {
		shared := swar.CommonPrefix(previous, key)
		swar.Copy(suffixes[at:], key[shared:])
		at += len(key) - shared
		shareds[i], lengths[i] = uint16(shared), uint16(len(key))
		previous = key
	}
	return at
}

// expandKeysPortable makes each key of b whole and fills b.rows, and reports whether the lengths add up.
func expandKeysPortable(b *Block, t *trailer, rowBytes int) bool {
	buf, rows, stored := b.buf, b.rows[:len(b.rows)-1], t.stored
	columns := t.readers(len(rows))
	at, previous, payload, taken := t.payloadBytes, t.payloadBytes, 0, 0
	var front, next uint64 // of the key before: loading them back would wait for two stores
	for i := range rows {
		shared, length := columns[sharedColumn].get(stored, i), columns[keyColumn].get(stored, i)
		if shared > length || shared > at-previous || length > rowBytes-at || length-shared > t.suffixBytes-taken {
			return false
		}
		rows[i] = Place{Key: uint32(at), Payload: uint32(payload), Shared: uint32(shared)}
		from, to := stored[taken-shared:], buf[at:]
		if length <= 16 {
			keepFront, keepNext := uint64(1)<<uint(8*shared)-1, ^uint64(0)>>uint(128-8*shared)
			front = front&keepFront | le.Uint64(from)&^keepFront
			next = next&keepNext | le.Uint64(from[8:])&^keepNext
			le.PutUint64(to, front)
			le.PutUint64(to[8:], next)
		} else {
			swar.Copy(to, buf[previous:previous+shared])
			swar.Copy(to[shared:], from[shared:length])
			front, next = le.Uint64(to), le.Uint64(to[8:])
		}
		previous = at
		at += length
		taken += length - shared
		payload += columns[payloadColumn].get(stored, i)
	}
	b.rows[len(rows)] = Place{Key: uint32(at), Payload: uint32(payload)}
	return at == rowBytes && taken == t.suffixBytes && payload == t.payloadBytes
}

func boundsPortable(lengths []uint16) (low, high uint16) {
	low, high = lengths[0], lengths[0]
	for _, n := range lengths {
		low, high = min(low, n), max(high, n)
	}
	return low, high
}
