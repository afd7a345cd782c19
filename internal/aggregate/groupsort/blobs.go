package groupsort

import (
	"encoding/binary"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/spool"
)

// A blobStore keeps long payloads out of a sort, which would need several times their size to merge them,
// and would copy them in each pass. The first few stay in memory, and the rest are written once to a temporary file.
type blobStore struct {
	config   Config
	held     [][]byte
	heldSize int
	file     spool.Blobs
	loaded   mem.Buffer
}

// A reference is the blob's place and its length. The place is an offset in the file
// or, with inMemory set, an index of the held blobs.
const (
	blobRefSize = 8 + 4
	inMemory    = 1 << 63
)

func newBlobStore(config Config) blobStore {
	return blobStore{config: config, loaded: mem.Buffer{Scope: config.LongRows, Permit: config.Permit}}
}

// holds reports whether a blob of n bytes would stay in memory.
func (b *blobStore) holds(n int) bool { return b.heldSize+n+mem.PageSize <= b.config.Held }

// put stores head and rest as one blob, and appends its reference to dst.
func (b *blobStore) put(dst, head, rest []byte) (_ []byte, err error) {
	if err := b.config.Permit(); err != nil {
		return nil, err
	}
	var place uint64
	if b.holds(len(head) + len(rest)) {
		place, err = b.hold(head, rest)
	} else {
		place, err = b.write(head, rest)
	}
	dst = binary.LittleEndian.AppendUint64(dst, place)
	return binary.LittleEndian.AppendUint32(dst, uint32(len(head)+len(rest))), err
}

func (b *blobStore) hold(head, rest []byte) (place uint64, err error) {
	blob, err := b.config.LongRows.Alloc("a long row", len(head)+len(rest))
	if err != nil {
		return 0, err
	}
	copy(blob, head)
	copy(blob[len(head):], rest)
	b.held = append(b.held, blob)
	b.heldSize += len(blob) + mem.PageSize
	return inMemory | uint64(len(b.held)-1), nil
}

func (b *blobStore) write(head, rest []byte) (place uint64, err error) {
	offset, err := b.file.Put(b.config.Codec, head)
	if err == nil {
		_, err = b.file.Put(b.config.Codec, rest)
	}
	return uint64(offset), err
}

// get returns the blob of a reference. It is valid until the next call.
func (b *blobStore) get(ref []byte) ([]byte, error) {
	place, length := binary.LittleEndian.Uint64(ref), int(binary.LittleEndian.Uint32(ref[8:]))
	if place&inMemory != 0 {
		return b.held[place&^inMemory], nil
	}
	blob, err := b.loaded.Grow(b.loaded.Reset(), length)
	if err != nil {
		return nil, err
	}
	return blob[:length], b.file.Get(b.config.Codec, int64(place), blob[:length])
}

func (b *blobStore) reset() {
	for _, blob := range b.held {
		b.config.LongRows.Free(blob)
	}
	b.held, b.heldSize = b.held[:0], 0
	b.loaded.Reset()
	b.file.Close()
}
