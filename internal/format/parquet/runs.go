package parquet

import (
	"encoding/binary"

	"github.com/parquet-go/bitpack"
)

// pageSlack follows a page in its buffer, for code that loads a vector at a time.
const pageSlack = 64

// A runDecoder reads the hybrid of repeated and bit-packed runs that holds levels and dictionary indexes.
// Its data must have pageSlack bytes of spare capacity.
type runDecoder struct {
	data  []byte // after the current run
	width uint

	left   int // values of the current run
	value  int32
	packed []byte // nil if the run repeats value
	at     int    // the next value in packed
	// reversed says that bits are packed from the highest down, as levels were in the oldest files.
	reversed bool
}

var errRuns = damaged("a page has fewer values than it claims")

func (r *runDecoder) reset(data []byte, width int) { *r = runDecoder{data: data, width: uint(width)} }

func (r *runDecoder) nextRun() bool {
	head, n := binary.Uvarint(r.data)
	if n <= 0 || head > 1<<32 || r.width > 32 {
		return false
	}
	data, count := r.data[n:], int(head>>1)
	r.left, r.value, r.packed, r.at = count, 0, nil, 0
	size := int(r.width+7) / 8
	switch {
	case head&1 == 1 && r.width == 0:
		r.left = 8 * count
	case head&1 == 1: // some writers leave off the padding of the last run
		size = min(count*int(r.width), len(data))
		r.packed, r.left = data[:size], size*8/int(r.width)
	case size > len(data):
		return false
	default:
		var value [4]byte
		copy(value[:], data[:size])
		r.value = int32(binary.LittleEndian.Uint32(value[:]))
	}
	r.data = data[size:]
	return true
}

// skipEqual passes over the next n values if they are known at once to be the given one.
func (r *runDecoder) skipEqual(n int, value int32) bool {
	if r.left == 0 && !r.nextRun() || r.packed != nil || r.value != value || r.left < n {
		return false
	}
	r.left -= n
	return true
}

func (r *runDecoder) read(dst []int32) error {
	for len(dst) > 0 {
		if r.left == 0 && !r.nextRun() {
			return errRuns
		}
		part := dst[:min(len(dst), r.left)]
		if r.packed != nil {
			r.unpack(part)
		} else {
			for i := range part {
				part[i] = r.value
			}
		}
		dst, r.left = dst[len(part):], r.left-len(part)
	}
	return nil
}

func (r *runDecoder) unpack(dst []int32) {
	packed := r.packed[:len(r.packed)+pageSlack]
	for ; len(dst) > 0 && (r.at%8 != 0 || r.reversed); dst, r.at = dst[1:], r.at+1 {
		bit := uint(r.at) * r.width
		if r.reversed {
			dst[0] = int32(binary.BigEndian.Uint64(packed[bit/8:]) << (bit % 8) >> (64 - r.width))
		} else {
			dst[0] = int32(binary.LittleEndian.Uint64(packed[bit/8:]) >> (bit % 8) & (1<<r.width - 1))
		}
	}
	if len(dst) > 0 {
		bitpack.Unpack(dst, packed[r.at/8*int(r.width):], r.width)
		r.at += len(dst)
	}
}

// deltaStep is how many deltas are unpacked at a time: the fewest that a miniblock may have.
const deltaStep = 32

// A deltaDecoder reads DELTA_BINARY_PACKED integers. Its data must have pageSlack bytes of spare capacity.
// A copy of it goes on from the same place.
type deltaDecoder struct {
	data               []byte
	miniblocks, stride int // the miniblocks of a block, and the values of each
	left               int // values that are still packed
	last, least        int64
	widths             []byte // of the block's miniblocks, from the current one
	inMiniblock        int    // values left in that

	values   [deltaStep]int64
	from, to int // those that have not been read
}

var errDeltas = damaged("a page's deltas cannot be decoded")

func (d *deltaDecoder) reset(data []byte) error {
	var head [3]uint64
	for i := range head {
		var n int
		if head[i], n = binary.Uvarint(data); n <= 0 || head[i] > 1<<31 {
			return errDeltas
		}
		data = data[n:]
	}
	first, n := binary.Varint(data)
	if n <= 0 || head[1] == 0 || head[0] < head[1]*deltaStep || head[0]%(head[1]*deltaStep) != 0 {
		return errDeltas
	}
	*d = deltaDecoder{data: data[n:], miniblocks: int(head[1]), stride: int(head[0] / head[1]), last: first}
	if head[2] > 0 {
		d.values[0], d.to, d.left = first, 1, int(head[2])-1
	}
	return nil
}

func (d *deltaDecoder) nextMiniblock() bool {
	d.inMiniblock = d.stride
	if len(d.widths) > 1 {
		d.widths = d.widths[1:]
		return d.widths[0] <= 64
	}
	least, n := binary.Varint(d.data)
	if n <= 0 || d.miniblocks > len(d.data)-n {
		return false
	}
	d.least, d.widths, d.data = least, d.data[n:n+d.miniblocks], d.data[n+d.miniblocks:]
	return d.widths[0] <= 64
}

func (d *deltaDecoder) unpack() bool {
	if d.left == 0 || d.inMiniblock == 0 && !d.nextMiniblock() {
		return false
	}
	values, width := d.values[:min(d.left, deltaStep)], int(d.widths[0])
	if len(values)*width > 8*len(d.data) {
		return false
	}
	clear(values)
	if width > 0 {
		bitpack.Unpack(values, d.data[:len(d.data)+pageSlack], uint(width))
	}
	for i, delta := range values {
		d.last += d.least + delta
		values[i] = d.last
	}
	d.data = d.data[min(len(d.data), deltaStep/8*width):]
	d.from, d.to, d.left, d.inMiniblock = 0, len(values), d.left-len(values), d.inMiniblock-deltaStep
	return true
}

func (d *deltaDecoder) read(dst []int64) error {
	for len(dst) > 0 {
		if d.from == d.to && !d.unpack() {
			return errDeltas
		}
		n := copy(dst, d.values[d.from:d.to])
		dst, d.from = dst[n:], d.from+n
	}
	return nil
}

// rest returns the data that follows the integers. Call it right after reset.
func (d *deltaDecoder) rest() ([]byte, error) {
	ahead := *d
	for ; ahead.left > 0; ahead.left -= ahead.stride {
		if !ahead.nextMiniblock() {
			return nil, errDeltas
		}
		ahead.data = ahead.data[min(len(ahead.data), ahead.stride/8*int(ahead.widths[0])):]
	}
	return ahead.data, nil
}
