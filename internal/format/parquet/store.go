package parquet

import (
	"io"
	"sync"

	"github.com/xsort/xsort/internal/tempspace"
)

const blockSize = 64 << 10

// A blockStore holds encoded pages until their row group is complete: in memory while there is room, and else in
// temporary space. So the size of a row group does not depend on the cap. It is safe for concurrent use.
type blockStore struct {
	memory []byte
	temp   *tempspace.Space

	mu     sync.Mutex
	free   [2][]int32 // blocks in memory, and in the file
	blocks int32      // that have ever been used; those in memory come first
	file   *tempspace.File
	err    error
}

func (s *blockStore) inMemory(block int32) bool { return (int(block)+1)*blockSize <= len(s.memory) }

func (s *blockStore) take() int32 {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, free := range s.free {
		if last := len(free) - 1; last >= 0 {
			s.free[i] = free[:last]
			return free[last]
		}
	}
	s.blocks++
	return s.blocks - 1
}

func (s *blockStore) fileOffset(block int32) int64 {
	return int64(int(block)-len(s.memory)/blockSize) * blockSize
}

func (s *blockStore) write(block int32, at int, data []byte) {
	if s.inMemory(block) {
		copy(s.memory[int(block)*blockSize+at:], data)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil {
		s.file = s.temp.Create()
	}
	if s.err == nil {
		_, s.err = s.file.WriteAt(data, s.fileOffset(block)+int64(at))
	}
}

// read returns a part of a block, in buf if it has to be fetched.
func (s *blockStore) read(block int32, at, size int, buf []byte) ([]byte, error) {
	if s.inMemory(block) {
		return s.memory[int(block)*blockSize+at:][:size], nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		_, s.err = s.file.ReadAt(buf[:size], s.fileOffset(block)+int64(at))
	}
	return buf[:size], s.err
}

func (s *blockStore) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

func (s *blockStore) close() {
	if s.file != nil {
		_ = s.file.Close() // it never fails
		s.file = nil
	}
}

// A blob is bytes in a store. It serves one goroutine at a time.
type blob struct {
	store  *blockStore
	blocks []int32
	size   int
}

// append adds bytes. The store keeps any error.
func (b *blob) append(data []byte) {
	for len(data) > 0 {
		at := b.size % blockSize
		if at == 0 {
			b.blocks = append(b.blocks, b.store.take())
		}
		n := min(len(data), blockSize-at)
		b.store.write(b.blocks[len(b.blocks)-1], at, data[:n])
		data, b.size = data[n:], b.size+n
	}
}

// copyTo writes a range of the bytes, through a buffer that holds a block.
func (b *blob) copyTo(w io.Writer, from, to int, buf []byte) error {
	for from < to {
		at := from % blockSize
		data, err := b.store.read(b.blocks[from/blockSize], at, min(to-from, blockSize-at), buf)
		if err == nil {
			_, err = w.Write(data)
		}
		if err != nil {
			return err
		}
		from += len(data)
	}
	return nil
}

// release empties the blob.
func (b *blob) release() {
	s := b.store
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, block := range b.blocks {
		if s.inMemory(block) {
			s.free[0] = append(s.free[0], block)
		} else {
			s.free[1] = append(s.free[1], block)
		}
	}
	b.blocks, b.size = nil, 0
}
