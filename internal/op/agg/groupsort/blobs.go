package groupsort

import (
	"encoding/binary"
	"errors"
	"hash/crc32"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/tempspace"
)

// A blobStore keeps long payloads out of a sort, which would need several times their size to merge them,
// and would copy them in each pass. The first few stay in memory, and the rest are written once to a temporary file.
type blobStore struct {
	config   Config
	held     [][]byte
	heldSize int
	file     *tempspace.File
	loaded   mem.Buffer
}

// A reference is the blob's place, its length and its checksum. The place is an offset in the file
// or, with inMemory set, an index of the held blobs.
const (
	blobRefSize = 8 + 4 + 4
	inMemory    = 1 << 63
)

var errDamagedBlob = errors.New("a temporary file is damaged: a long value is not as it was written")

func newBlobStore(config Config) blobStore {
	return blobStore{config: config, loaded: mem.Buffer{Scope: config.LongRows, Permit: config.Permit}}
}

// holds reports whether a blob of n bytes would stay in memory.
func (b *blobStore) holds(n int) bool { return b.heldSize+n+mem.PageSize <= b.config.Held }

// put stores head and rest as one blob, and appends its reference to dst.
func (b *blobStore) put(dst, head, rest []byte) (_ []byte, err error) {
	var place uint64
	var checksum uint32
	if b.holds(len(head) + len(rest)) {
		place, err = b.hold(head, rest)
	} else {
		place, err = b.write(head, rest)
		checksum = crc32.Update(crc32.ChecksumIEEE(head), crc32.IEEETable, rest)
	}
	dst = binary.LittleEndian.AppendUint64(dst, place)
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(head)+len(rest)))
	return binary.LittleEndian.AppendUint32(dst, checksum), err
}

func (b *blobStore) hold(head, rest []byte) (place uint64, err error) {
	if err := b.config.Permit(); err != nil {
		return 0, err
	}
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
	if b.file == nil {
		b.file = b.config.Env.Temp.Create()
	}
	place = uint64(b.file.Size())
	if _, err := b.file.Write(head); err != nil {
		return 0, err
	}
	_, err = b.file.Write(rest)
	size, meter := int64(len(head)+len(rest)), b.config.Env.Meter
	meter.SpilledBytes.Add(size)
	meter.SpilledRawBytes.Add(size)
	return place, err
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
	blob = blob[:length]
	if _, err := b.file.ReadAt(blob, int64(place)); err != nil {
		return nil, err
	}
	if crc32.ChecksumIEEE(blob) != binary.LittleEndian.Uint32(ref[12:]) {
		return nil, errDamagedBlob
	}
	return blob, nil
}

func (b *blobStore) reset() {
	for _, blob := range b.held {
		b.config.LongRows.Free(blob)
	}
	b.held, b.heldSize = b.held[:0], 0
	if b.file != nil {
		b.loaded.Reset()
		_ = b.file.Close() // it never fails
		b.file = nil
	}
}
