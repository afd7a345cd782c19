// Package spool keeps unsorted data in temporary space, in the checksummed blocks that a sort's runs have.
//
// A [Spool] is items that are written once and read in order, [Blobs] are long values that are fetched by their offset,
// and an [Array] is bytes that change in place. The caller supplies all buffers, so that a job can afford thousands of
// spools. Their zero values are empty, and touch the disk only when they have to. Nothing here is safe for concurrent use.
package spool

import (
	"errors"
	"fmt"
	"io"

	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/rawfile"
)

// MaxBlock is the largest block. Larger ones neither compress nor transfer noticeably faster.
const MaxBlock = 32 << 10

// A Codec writes and reads blocks for one goroutine, in any number of files. It counts them for --stats.
type Codec struct {
	env    *job.Env
	packer *rawfile.Packer
}

// NewCodec returns a codec that compresses as the job's --compress says.
func NewCodec(env *job.Env) *Codec { return &Codec{env, rawfile.NewPacker(env.Codec)} }

// CodecMemory returns the heap that a codec takes.
func CodecMemory(env *job.Env) int64 { return int64(rawfile.PackerMemory(env.Codec, MaxBlock)) }

// write stores data in as many blocks as it needs.
func (c *Codec) write(w io.Writer, data []byte) error {
	if env := c.env; env.Codec == rawfile.Snappy && !env.ExactCodec {
		c.packer.SetCodec(rawfile.TempCodec(env.Temp.Scarce() || env.Temp.Slow(len(data))))
	}
	for len(data) > 0 {
		size := min(len(data), MaxBlock)
		if _, err := c.packer.Write(w, data[:size]); err != nil {
			return err
		}
		c.env.Meter.SpilledRawBytes.Add(int64(size))
		data = data[size:]
	}
	return c.env.Context.Err()
}

// next returns the next block, until the codec's next call, or io.EOF.
func (c *Codec) next(r io.Reader) ([]byte, error) {
	if err := c.env.Context.Err(); err != nil {
		return nil, err
	}
	block, err := c.packer.Next(r)
	return block, explain(err)
}

// readFull fills data with whole blocks.
func (c *Codec) readFull(r io.Reader, data []byte) error { return explain(c.packer.ReadFull(r, data)) }

// explain keeps the user from looking for the damage in a raw file of theirs.
func explain(err error) error {
	if errors.Is(err, rawfile.ErrDamaged) || errors.Is(err, rawfile.ErrTruncated) {
		return fmt.Errorf("%w; check the disk of the temporary directory", ErrDamaged)
	}
	return err
}

// ErrDamaged is wrapped by the error for a block that does not read back as it was written.
var ErrDamaged = errors.New("temporary data is damaged")
