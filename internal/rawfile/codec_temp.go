package rawfile

import (
	"github.com/klauspost/compress/s2"

	"github.com/xsort/xsort/internal/lightcodec"
)

// Two more codecs serve temporary files only. Each tries package lightcodec and Snappy now and then, and keeps to one of them
// in between. A block of lightcodec's is marked Light, which only NewBlockReader and a Packer accept.
const (
	// Light takes Snappy, which costs ten times as much, only where that saves far more.
	Light = Zstd + 1 + iota
	// Tight takes whichever saves more.
	Tight
)

// TempCodec returns Tight if disk space or time is scarce, and else Light.
func TempCodec(scarce bool) Codec {
	if scarce {
		return Tight
	}
	return Light
}

// trialInterval keeps the trials under 2% of the blocks.
const trialInterval = 64

// A codecChooser makes the choice of Light and Tight.
type codecChooser struct {
	encoder    lightcodec.Encoder
	untilTrial int
	hurried    bool // see Packer.Hurry
	// The sizes of the block that was tried last.
	plain, light, snappy int
}

// choose returns Light or Snappy for a block. It may overwrite dst.
func (c *codecChooser) choose(asked Codec, dst, plain []byte) Codec {
	if len(plain) < lightcodec.MinBlock {
		return Snappy
	}
	if c.untilTrial == 0 {
		c.encoder.Train(plain)
		c.plain, c.light, c.snappy = len(plain), c.encoder.Encode(dst, plain), len(s2.EncodeSnappy(dst, plain))
		c.untilTrial = trialInterval
	}
	c.untilTrial--
	snappyPays := c.snappy < min(c.light, c.plain-c.plain/snappySaving)
	lightFails := c.light > c.plain-c.plain/8
	if snappyPays && (asked == Tight || lightFails && !c.hurried || c.snappy < c.light/2) {
		return Snappy
	}
	return Light
}
