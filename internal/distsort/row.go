package distsort

import (
	"encoding/binary"

	"github.com/xsort/xsort/internal/format/text"
)

// A partition is rows end to end, each a head, a key and a payload. The head can be read from either side:
//
//	| payload's length | key's length |                      if both are below wide
//	| wide | key's length (2) | payload's length (2) | wide |
const (
	wide      = 0xff
	shortHead = 2
	wideHead  = 6

	// MaxRow is the most that a key and its payload may take in a partition.
	MaxRow = text.BatchBytes
)

func appendHead(dst []byte, key, payload int) []byte {
	if max(key, payload) < wide {
		return append(dst, byte(payload), byte(key))
	}
	dst = binary.LittleEndian.AppendUint16(append(dst, wide), uint16(key))
	return append(binary.LittleEndian.AppendUint16(dst, uint16(payload)), wide)
}

// rowAt returns where the key, the payload and the next row start. rows must have the capacity for a wide head.
func rowAt(rows []byte, at int) (key, payload, next int) {
	head := rows[at : at+wideHead]
	if head[0] != wide {
		payload = at + shortHead + int(head[1])
		return at + shortHead, payload, payload + int(head[0])
	}
	payload = at + wideHead + int(head[1]) + int(head[2])<<8
	return at + wideHead, payload, payload + int(head[3]) + int(head[4])<<8
}

// payloadLength returns that of the row whose key starts at the given place.
func payloadLength(rows []byte, key int) int {
	if rows[key-1] != wide {
		return int(rows[key-shortHead])
	}
	return int(binary.LittleEndian.Uint16(rows[key-3:]))
}

// A RowFunc takes some keys with their payloads, which last until it returns.
type RowFunc func(keys, payloads [][]byte) error

// A rowBatch takes rows apart.
type rowBatch struct{ keys, payloads [text.BatchRows][]byte }

// each gives use the whole rows at the front, MaxRow bytes at most at a time, and returns where they end.
func (b *rowBatch) each(rows []byte, use RowFunc) (end int, err error) {
	for {
		n, limit := 0, min(len(rows), end+wideHead+MaxRow)
		for ; n < len(b.keys) && end < limit; n++ {
			key, payload, next := rowAt(rows, end)
			if next > limit { // also if the head is cut off, whatever lies past it
				break
			}
			b.keys[n], b.payloads[n] = rows[key:payload], rows[payload:next]
			end = next
		}
		if n == 0 {
			return end, nil
		}
		if err := use(b.keys[:n], b.payloads[:n]); err != nil {
			return end, err
		}
	}
}
