package rawfile

import (
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/swar"
)

// A Block is decoded rows. What its methods return is valid until it is decoded into again.
// The zero value is an empty block that takes its memory from the heap.
type Block struct {
	buf  []byte  // payloads, then keys, then rows
	rows []Place // one more than there are rows
}

// A Place is where a row's key and payload start in a block's memory, and so where those of the row before end.
type Place struct {
	Key, Payload uint32
	// Shared is how many leading bytes the key shares with the one before it in the block.
	Shared uint32
}

const (
	placeSize = 12
	// keySlack follows the keys, so that they can be written and read in whole vectors.
	keySlack = 128
	// blockSlack adds the place that marks the end, and the padding that aligns the places.
	blockSlack = keySlack + placeSize + 4
)

// BlockMemory returns the buffer that a block needs whose keys and payloads take rowBytes.
func BlockMemory(rows, rowBytes int) int { return rowBytes + rows*placeSize + blockSlack }

// SetBuffer empties the block and has it decode into buf whenever that holds Frame.Memory.
// The payloads then start at buf[0].
func (b *Block) SetBuffer(buf []byte) { b.buf, b.rows = buf, nil }

func (b *Block) reserve(n int) {
	b.rows = nil
	if len(b.buf) < n {
		b.buf = make([]byte, max(n, min(2*len(b.buf), MaxBlockSize)))
	}
}

// Fill makes the block a copy of the given rows. payloads may be nil.
func (b *Block) Fill(keys, payloads [][]byte) {
	keyBytes, payloadBytes := 0, 0
	for i, key := range keys {
		keyBytes += len(key)
		payloadBytes += len(element(payloads, i))
	}
	b.reserve(BlockMemory(len(keys), keyBytes+payloadBytes))
	b.placeRows(len(keys), keyBytes+payloadBytes)
	at := 0
	for i := range keys {
		payload := element(payloads, i)
		b.rows[i].Payload = uint32(at)
		swar.Copy(b.buf[at:], payload)
		at += len(payload)
	}
	var previous []byte
	for i, key := range keys {
		b.rows[i].Key, b.rows[i].Shared = uint32(at), uint32(swar.CommonPrefix(previous, key))
		swar.Copy(b.buf[at:], key)
		at += len(key)
		previous = key
	}
	b.rows[len(keys)] = Place{Key: uint32(at), Payload: uint32(payloadBytes)}
}

// payloadSlack follows the payloads of a block that is appended to: swar.Join stops before its limit, and writes past it.
const payloadSlack = 1 + swar.Slack

// AppendMemory returns the buffer that Start needs.
func AppendMemory(rows, rowBytes int) int { return BlockMemory(rows, rowBytes+payloadSlack) }

// Start empties the block, and lays out buf for Append to add at most so many rows and bytes. Such a block may have any size.
func (b *Block) Start(buf []byte, rows, keyBytes, payloadBytes int) {
	firstKey := payloadBytes + payloadSlack
	b.buf = buf
	b.placeRows(rows, firstKey+keyBytes)
	b.rows = b.rows[:1]
	b.rows[0] = Place{Key: uint32(firstKey)}
}

// Append copies rows to the end of a block that was started. payloads may be nil.
func (b *Block) Append(keys, payloads [][]byte) {
	var previous []byte
	if b.Len() > 0 {
		previous = b.Key(b.Len() - 1)
	}
	first := b.Len()
	b.rows = b.rows[:first+len(keys)+1]
	places := b.rows[first:]
	end := places[0]
	if payloads != nil {
		free := b.buf[end.Payload:b.rows[0].Key]
		swar.Join(free, payloads, swar.Joint{Limit: len(free) - swar.Slack, StopLen: -1})
	}
	for i, key := range keys {
		end.Shared = uint32(swar.CommonPrefix(previous, key))
		places[i] = end
		swar.Copy(b.buf[end.Key:], key)
		end.Key += uint32(len(key))
		end.Payload += uint32(len(element(payloads, i)))
		previous = key
	}
	places[len(keys)] = end
}

// Slice returns rows from to to-1 as a block that shares b's memory.
func (b *Block) Slice(from, to int) Block { return Block{b.buf, b.rows[from : to+1]} }

func (b *Block) placeRows(rows, rowBytes int) {
	start := (rowBytes + keySlack + 3) &^ 3
	b.rows = mem.View[Place](b.buf[start : start+(rows+1)*placeSize])
}

// Len returns the number of rows.
func (b *Block) Len() int { return max(0, len(b.rows)-1) }

// Key returns the key of row i.
func (b *Block) Key(i int) []byte { return b.buf[b.rows[i].Key:b.rows[i+1].Key] }

// Payload returns the payload of row i.
func (b *Block) Payload(i int) []byte { return b.buf[b.rows[i].Payload:b.rows[i+1].Payload] }

// Layout returns the block's memory and a place for each row and one for the end, for loops that
// cannot afford the checks of Key and Payload. At least 128 bytes of the memory follow the last key.
func (b *Block) Layout() ([]byte, []Place) { return b.buf, b.rows }

// Size returns the share of the block's memory that rows from to to-1 take.
func (b *Block) Size(from, to int) int {
	first, end := b.rows[from], b.rows[to]
	return int(end.Key-first.Key+end.Payload-first.Payload) + (to-from)*placeSize
}

// Payloads returns all payloads, back to back.
func (b *Block) Payloads() []byte {
	if len(b.rows) == 0 {
		return nil
	}
	return b.buf[:b.rows[0].Key]
}
