package spool

// Blobs holds long values, so that a sort need carry only their offsets.
type Blobs struct{ file file }

// Put stores a value, and returns its offset.
func (b *Blobs) Put(codec *Codec, value []byte) (offset int64, err error) {
	b.file.env = codec.env
	offset = b.file.size()
	return offset, codec.write(&b.file, value)
}

// Get fills value, which has the length of the one that was put at the offset.
func (b *Blobs) Get(codec *Codec, offset int64, value []byte) error {
	return codec.readFull(b.file.from(offset), value)
}

// Close gives the space back.
func (b *Blobs) Close() { b.file.close() }
