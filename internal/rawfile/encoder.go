package rawfile

import (
	"fmt"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/swar"
)

// minBlockSize leaves room for a few short rows beside blockSlack.
const minBlockSize = 256

func blockSizeOr(size int) int {
	if size == 0 {
		return MaxBlockSize
	}
	return min(max(size, minBlockSize), MaxBlockSize)
}

// EncoderOptions configure an [Encoder]. The zero value is a good choice.
type EncoderOptions struct {
	Codec Codec
	// BlockSize is the most memory that a decoded block may take; 0 means MaxBlockSize.
	BlockSize int
	// Buffer holds finished blocks until it is full. One too small for a block is replaced.
	Buffer []byte
	// Scratch holds the open block. Unless it has EncoderScratch bytes, they come from the heap.
	Scratch []byte
}

// EncoderScratch returns the memory in which an [Encoder] builds blocks of that size. 0 is the largest.
func EncoderScratch(blockSize int) int {
	const blocks = 4 // the payloads, the suffixes of the keys, the last key, and the columns of lengths
	return blocks * blockSizeOr(blockSize)
}

// An Encoder packs rows into blocks, and hands them on a buffer at a time. It serves one goroutine.
type Encoder struct {
	compressor
	blockSize int
	emit      func(*Blocks) error
	done      Blocks

	// The open block.
	plain    []byte // payloads, and at the end all of it
	suffixes []byte
	lengths  [columnCount][]uint16
	rowBytes int
	lastKey  []byte
}

// Blocks are encoded blocks on their way from an [Encoder] to a [Writer].
type Blocks struct {
	buf       []byte
	frames    []Frame
	firstKeys []byte // one for each frame, as the index stores them
	lastKey   []byte // cut for the index
	// long is the body of the last frame if that is one long row for which buf has no room.
	long [3][]byte
}

// Size returns the bytes that the blocks take, but for a long row.
func (b *Blocks) Size() int { return len(b.buf) }

// NewEncoder returns an encoder that calls emit, which must pass the blocks to Writer.WriteBlocks,
// when its buffer is full and from Flush.
func NewEncoder(options EncoderOptions, emit func(*Blocks) error) *Encoder {
	size := blockSizeOr(options.BlockSize)
	scratch := options.Scratch
	if len(scratch) < EncoderScratch(size) {
		scratch = make([]byte, EncoderScratch(size))
	}
	take := func(n int) []byte {
		part := scratch[:n:n]
		scratch = scratch[n:]
		return part
	}
	e := &Encoder{compressor: compressor{codec: options.Codec}, blockSize: size, emit: emit}
	for i := range e.lengths {
		e.lengths[i] = mem.View[uint16](take(size / placeSize * 2))[:0]
	}
	e.plain, e.suffixes, e.lastKey = take(size)[:0], take(size)[:0], take(size)[:0]
	e.done.buf = options.Buffer[:0:len(options.Buffer)]
	if len(options.Buffer) < e.frameRoom() {
		e.done.buf = make([]byte, 0, e.frameRoom())
	}
	return e
}

func (e *Encoder) frameRoom() int { return headSize + maxCompressed(e.blockSize) }

// Add adds a row. It keeps neither slice.
func (e *Encoder) Add(key, payload []byte) error {
	return e.AddBatch([][]byte{key}, [][]byte{payload})
}

// AddBatch adds rows, faster than Add would. Either list may be nil, for rows that lack that part.
func (e *Encoder) AddBatch(keys, payloads [][]byte) error {
	if keys != nil && payloads != nil && len(keys) != len(payloads) {
		return fmt.Errorf("a batch has %d keys and %d payloads", len(keys), len(payloads))
	}
	for i, n := 0, max(len(keys), len(payloads)); ; {
		i = e.fill(keys, payloads, i, n)
		if i == n {
			return nil
		}
		if len(e.lengths[keyColumn]) > 0 {
			if err := e.endBlock(); err != nil {
				return err
			}
			continue
		}
		if err := e.addLong(element(keys, i), element(payloads, i)); err != nil {
			return err
		}
		i++
	}
}

func element(list [][]byte, i int) []byte {
	if i < len(list) {
		return list[i]
	}
	return nil
}

// mostAtOnce is the longest batch that is worth measuring whole, in the hope that it fits.
const mostAtOnce = 256

func totalLength(list [][]byte, from, to int) (total int) {
	if list != nil {
		for _, b := range list[from:to] {
			total += len(b)
		}
	}
	return total
}

// fill adds the rows from i on that fit the open block, and returns the first that does not.
func (e *Encoder) fill(keys, payloads [][]byte, i, n int) int {
	rows := len(e.lengths[keyColumn])
	room := e.blockSize - BlockMemory(rows, e.rowBytes)
	end, size := n, 0
	if n-i <= mostAtOnce {
		size = totalLength(keys, i, n) + totalLength(payloads, i, n)
	}
	if n-i > mostAtOnce || size+(n-i)*placeSize > room {
		for end, size = i, 0; end < n; end++ {
			more := len(element(keys, end)) + len(element(payloads, end))
			room -= more + placeSize
			if room < 0 {
				break
			}
			size += more
		}
	}
	e.rowBytes += size
	if end == i {
		return i
	}
	for c := range e.lengths {
		e.lengths[c] = e.lengths[c][:rows+end-i]
		clear(e.lengths[c][rows:])
	}
	if keys != nil {
		e.addKeys(keys[i:end], e.lengths[sharedColumn][rows:], e.lengths[keyColumn][rows:])
	} else {
		e.lastKey = e.lastKey[:0]
	}
	if payloads != nil {
		e.addPayloads(payloads[i:end], e.lengths[payloadColumn][rows:])
	}
	return end
}

func (e *Encoder) addKeys(keys [][]byte, shareds, lengths []uint16) {
	suffixes := e.suffixes[len(e.suffixes):cap(e.suffixes)]
	e.suffixes = e.suffixes[:len(e.suffixes)+shortenKeys(suffixes, shareds, lengths, e.lastKey, keys)]
	e.lastKey = append(e.lastKey[:0], keys[len(keys)-1]...)
}

func (e *Encoder) addPayloads(payloads [][]byte, lengths []uint16) {
	free := e.plain[len(e.plain):cap(e.plain)]
	_, size := swar.Join(free, payloads, swar.Joint{Limit: len(free) - swar.Slack, StopLen: -1})
	e.plain = e.plain[:len(e.plain)+size]
	lengths = lengths[:len(payloads)]
	for i, payload := range payloads {
		lengths[i] = uint16(len(payload))
	}
}

func (e *Encoder) endBlock() error {
	t := trailer{payloadBytes: len(e.plain)}
	f := Frame{kind: dataFrame, Rows: len(e.lengths[keyColumn]), RowBytes: e.rowBytes}
	firstKey := e.suffixes[:e.lengths[keyColumn][0]]
	plain := append(e.plain, e.suffixes...)
	for i, lengths := range e.lengths {
		plain, t.columns[i] = appendColumn(plain, lengths)
		e.lengths[i] = lengths[:0]
	}
	plain = t.append(plain)

	done := &e.done
	start := len(done.buf) + headSize
	body := done.buf[start:cap(done.buf)]
	f.Codec, f.Stored = e.compress(body, plain)
	f.Plain, f.checksum = len(plain), checksum(body[:f.Stored])
	done.buf = done.buf[:start+f.Stored]
	done.note(f, firstKey, e.lastKey)
	e.plain, e.suffixes, e.lastKey, e.rowBytes = e.plain[:0], e.suffixes[:0], e.lastKey[:0], 0
	return e.handOnIfFull()
}

func (e *Encoder) handOnIfFull() error {
	const mostFrames = 256 // bounds the heap that the notes take
	if done := &e.done; cap(done.buf)-len(done.buf) < e.frameRoom() || len(done.frames) == mostFrames {
		return e.handOn()
	}
	return nil
}

func (e *Encoder) addLong(key, payload []byte) error {
	size := len(key) + len(payload)
	if size > MaxRowSize {
		return fmt.Errorf("%w: a raw file holds at most %d bytes in a row, and this one has %d", ErrTooLong, MaxRowSize, size)
	}
	done := &e.done
	parts := [...][]byte{payload, key, trailer{columns: single(len(key), len(payload)), payloadBytes: len(payload)}.append(e.plain)}
	done.buf = done.buf[:len(done.buf)+headSize]
	done.note(Frame{
		kind: dataFrame, Codec: None, Stored: size + trailerSize, Plain: size + trailerSize, Rows: 1, RowBytes: size,
		checksum: checksum(parts[:]...),
	}, key, key)
	if len(done.buf)+size+trailerSize > cap(done.buf) {
		done.long = parts
		return e.handOn()
	}
	done.buf = append(append(append(done.buf, parts[0]...), parts[1]...), parts[2]...) // cheaper than three more writes
	return e.handOnIfFull()
}

// Flush ends the open block, and hands on all that the encoder holds.
func (e *Encoder) Flush() error {
	if len(e.lengths[keyColumn]) > 0 {
		if err := e.endBlock(); err != nil {
			return err
		}
	}
	if len(e.done.frames) == 0 {
		return nil
	}
	return e.handOn()
}

func (e *Encoder) handOn() error {
	done := &e.done
	err := e.emit(done)
	*done = Blocks{buf: done.buf[:0], frames: done.frames[:0], firstKeys: done.firstKeys[:0], lastKey: done.lastKey}
	return err
}

func (b *Blocks) note(f Frame, firstKey, lastKey []byte) {
	b.frames = append(b.frames, f)
	b.firstKeys = appendIndexKey(b.firstKeys, firstKey)
	b.lastKey = appendIndexKey(b.lastKey[:0], lastKey)
}
