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
	keySlack   = 128
	blockSlack = keySlack + placeSize + 4
)

// BlockMemory returns the buffer that a block needs whose keys and payloads take rowBytes.
func BlockMemory(rows, rowBytes int) int { return rowBytes + rows*placeSize + blockSlack }

// SetBuffer empties the block and has it decode into buf whenever that holds Frame.Memory.
// The payloads then start at buf[0].
func (b *Block) SetBuffer(buf []byte) { b.buf, b.rows = buf, nil }

func (b *Block) reserve(n int) {
	if b.rows = nil; len(b.buf) < n {
		b.buf = make([]byte, max(n, min(2*len(b.buf), MaxBlockSize)))
	}
}

// Fill makes the block a copy of the given rows. payloads may be nil.
func (b *Block) Fill(keys, payloads [][]byte) {
	keyBytes, payloadBytes := 0, 0
	for i, key := range keys {
		keyBytes, payloadBytes = keyBytes+len(key), payloadBytes+len(element(payloads, i))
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
		at, previous = at+len(key), key
	}
	b.rows[len(keys)] = Place{Key: uint32(at), Payload: uint32(payloadBytes)}
}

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

// A Decoder turns stored blocks into rows. The zero value is ready; it serves one goroutine.
type Decoder struct {
	decompressor
	scratch []byte
}

// Read reads and decodes the block whose frame r.NextFrame has just returned.
func (d *Decoder) Read(r *Reader, f Frame, into *Block) error {
	into.reserve(f.Memory())
	buf := into.buf
	if f.Codec != None {
		buf = d.room()
	}
	body, err := r.ReadBody(buf)
	if err != nil {
		return err
	}
	return d.Decode(f, body, into)
}

// Decode checks and decodes a body from Reader.ReadBody. The body may be the start of the block's
// own buffer if f.Codec is None, and must not overlap it otherwise.
func (d *Decoder) Decode(f Frame, body []byte, into *Block) error {
	into.reserve(f.Memory())
	if err := f.verify(body); err != nil {
		return err
	}
	plain := into.buf[:f.Plain]
	if f.Codec != None {
		if err := d.decompress(f.Codec, plain[:len(plain):f.Memory()], body); err != nil {
			return damaged("the block at byte %d does not decompress: %v", f.Offset, err)
		}
	} else if &body[0] != &plain[0] {
		copy(plain, body)
	}
	if !d.expand(f, into) {
		into.rows = nil
		return damaged("the lengths in the block at byte %d do not add up", f.Offset)
	}
	return nil
}

func (d *Decoder) room() []byte {
	if d.scratch == nil {
		d.scratch = make([]byte, MaxBlockSize+keySlack)
	}
	return d.scratch
}

// expand turns the plain bytes at the front of the block's buffer into rows, in place.
func (d *Decoder) expand(f Frame, b *Block) bool {
	plain := b.buf[:f.Plain]
	t, ok := parseTrailer(plain, f.Rows)
	if !ok {
		return false
	}
	b.placeRows(f.Rows, f.RowBytes)
	if f.Rows == 1 { // it may be long, and it is in place already
		b.rows[0], b.rows[1] = Place{Key: uint32(t.payloadBytes)}, Place{Key: uint32(f.RowBytes), Payload: uint32(t.payloadBytes)}
		return t.payloadBytes+t.suffixBytes == f.RowBytes && t.columns == single(f.RowBytes-t.payloadBytes, t.payloadBytes)
	}
	t.stored = d.room()
	copy(t.stored, plain[t.payloadBytes:])
	if t.columns[sharedColumn] == (column{}) && t.columns[keyColumn] == (column{}) {
		return placePayloads(b.rows, &t) && t.payloadBytes == f.RowBytes && t.suffixBytes == 0
	}
	return expandKeys(b, &t, f.RowBytes)
}

// placePayloads fills the places of a block that has no keys, and reports whether the lengths add up.
func placePayloads(places []Place, t *trailer) bool {
	rows, keys := places[:len(places)-1], uint32(t.payloadBytes)
	lengths, stored, at := t.readers(len(rows))[payloadColumn], t.stored, 0
	if lengths.width == 1 { // as nearly always, and twice as fast
		for i, excess := range stored[lengths.at:][:len(rows)] {
			rows[i], at = Place{Key: keys, Payload: uint32(at)}, at+lengths.base+int(excess)
		}
	} else {
		for i := range rows {
			rows[i], at = Place{Key: keys, Payload: uint32(at)}, at+lengths.get(stored, i)
		}
	}
	places[len(rows)] = Place{Key: keys, Payload: keys}
	return at == t.payloadBytes
}
