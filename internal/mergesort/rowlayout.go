package mergesort

import (
	"encoding/binary"
	"slices"

	"github.com/xsort/xsort/internal/swar"
)

// How rows lie in a builder's memory, on their way in and out. What an entry points to depends on the row:
//
//	a key of up to 7 bytes    is in the entry, which points to the payload
//	a key with no payload     is what the entry points to
//	any other key             is copied, behind the place of its payload, and the entry points to it
//
// Bytes that lie in the builder's Input stay there; the rest are copied.

// elsewhere is the offset of bytes that have yet to be copied.
const elsewhere = 1<<32 - 1

// place adds rows that fit.
func (b *Builder) place(keys, payloads [][]byte, keyBytes, payloadBytes int) {
	b.rowBytes += int64(keyBytes + payloadBytes)
	b.payloadBytes += int64(payloadBytes)
	if b.onlyWords {
		if payloadBytes == 0 && b.placeWords(keys) {
			return
		}
		b.widenWords()
	}
	buf, input, first := b.buf, b.input, len(b.entries)
	b.entries = b.entries[:first+len(keys)]
	entries, copies := b.entries[first:], 0
	for i, key := range keys {
		payload := element(payloads, i)
		e, data := entry{prefix: prefixOf(key), length: uint32(len(key))}, payload
		switch {
		case len(key) <= prefixBytes:
			e.length = uint32(len(payload)) | keyInPrefix
		case len(payload) == 0:
			data = key
		default:
			e.length |= hasPayload
			copies += payloadRefSize + len(key)
		}
		if len(data) > 0 {
			at := uint(len(input) - cap(data)) // where it starts, if it is a slice of the input
			e.offset = uint32(at)
			if at >= uint(len(input)) || &input[at] != &data[0] {
				e.offset = elsewhere
				copies += len(data)
			}
		}
		entries[i] = e
	}
	if copies == 0 {
		return
	}
	// A copy may write past its end, where the next one will go. Past the last lie older copies, so those bytes are saved and restored.
	spoiled := (*[swar.Slack]byte)(buf[b.copied:])
	saved := *spoiled
	b.copied -= copies
	copyRows(buf, b.copied, entries, keys, payloads)
	*spoiled = saved
}

// copyRows copies to buf, from at on, the keys that have payloads, and whatever entries say is elsewhere.
func copyRows(buf []byte, at int, entries []entry, keys, payloads [][]byte) {
	for i, key := range keys[:len(entries)] {
		e := &entries[i]
		if e.offset == elsewhere {
			data := key
			if e.length&(keyInPrefix|hasPayload) != 0 {
				data = payloads[i]
			}
			swar.Copy(buf[at:], data)
			e.offset = uint32(at)
			at += len(data)
		}
		if e.length&hasPayload != 0 {
			binary.LittleEndian.PutUint64(buf[at:], uint64(e.offset)|uint64(len(payloads[i]))<<32)
			at += payloadRefSize
			swar.Copy(buf[at:], key)
			e.offset = uint32(at)
			at += len(key)
		}
	}
}

type rowBatch struct{ keys, payloads [batchRows][]byte }

// A rowFeed gives sorted rows to add, some at a time.
type rowFeed func(add func(keys, payloads [][]byte) error) error

func (b *Builder) feed(entries []entry) rowFeed {
	return func(add func(keys, payloads [][]byte) error) error {
		for some := range slices.Chunk(entries, batchRows) {
			if err := add(b.fetch(some, &b.work.writer.batch)); err != nil {
				return err
			}
		}
		return nil
	}
}

// fetch returns the rows of at most batchRows entries, with their keys on the way into the cache. payloads is nil if all are empty.
func (b *Builder) fetch(entries []entry, batch *rowBatch) (keys, payloads [][]byte) {
	keys, payloads = batch.keys[:len(entries)], batch.payloads[:len(entries)]
	const anyLength = hasPayload | lengthMask
	buf, long, payloadBits := b.buf, false, uint32(0)
	for i, e := range entries {
		if e.length&keyInPrefix != 0 {
			binary.BigEndian.PutUint64(b.shortKeys[8*i:], e.prefix)
			keys[i] = b.shortKeys[8*i:][:byte(e.prefix)]
			payloadBits |= e.length & anyLength
		} else {
			keys[i] = e.bytes(buf)
			payloadBits |= e.length & hasPayload
			long = true
		}
	}
	if long {
		swar.Prefetch(keys)
	}
	if payloadBits == 0 {
		return keys, nil
	}
	for i, e := range entries {
		switch {
		case e.length&keyInPrefix != 0:
			payloads[i] = e.bytes(buf)
		case e.length&hasPayload != 0:
			ref := binary.LittleEndian.Uint64(buf[e.offset-payloadRefSize:])
			payloads[i] = buf[uint32(ref):][:ref>>32]
		default:
			payloads[i] = nil
		}
	}
	return keys, payloads
}
