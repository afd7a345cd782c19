package rawfile

// A Decoder turns stored blocks into rows. The zero value is ready; it serves one goroutine.
type Decoder struct {
	decompressor
	scratch []byte
}

// DecoderScratch is the memory in which a [Decoder] holds a stored block.
const DecoderScratch = MaxBlockSize + keySlack

// SetScratch gives the decoder DecoderScratch bytes, which would otherwise come from the heap.
func (d *Decoder) SetScratch(scratch []byte) { d.scratch = scratch[:DecoderScratch:DecoderScratch] }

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
		d.scratch = make([]byte, DecoderScratch)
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
			rows[i] = Place{Key: keys, Payload: uint32(at)}
			at += lengths.base + int(excess)
		}
	} else {
		for i := range rows {
			rows[i] = Place{Key: keys, Payload: uint32(at)}
			at += lengths.get(stored, i)
		}
	}
	places[len(rows)] = Place{Key: keys, Payload: keys}
	return at == t.payloadBytes
}
