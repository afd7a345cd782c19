package mergesort

import "github.com/xsort/xsort/internal/rawfile"

// zstdPerWorker is the memory that a builder needs so that zstd's encoder takes at most a third of it.
func zstdPerWorker() int64 { return 3 * int64(rawfile.EncoderMemory(rawfile.Zstd, minBlockSize)) }

func (p *Plan) planCodecs(c Config) {
	p.Codec = c.Codec
	if c.Codec > rawfile.Zstd || c.Codec == rawfile.Zstd && p.share() < zstdPerWorker() {
		p.Codec = rawfile.Snappy
	}
	p.strongest = p.Codec
	p.adapts = c.Codec == rawfile.Snappy && !c.ExactCodec && c.Keep == nil
	// Most sorts never turn to zstd, so it gets memory only where that is a twentieth of a worker's, and cannot shorten the longest row.
	const ample = 16 << 20
	if p.adapts && p.share() >= ample && p.mergeMemory >= ample*int64(max(2, p.MergeWorkers)) {
		p.strongest = rawfile.Zstd
	}
}

// nextCodec returns the codec for a writer's next blocks. Its last ones took size bytes.
func (f *runFile) nextCodec(size int) rawfile.Codec {
	s := f.sorter
	if !s.plan.adapts || f.strongest == rawfile.None {
		return f.strongest
	}
	slow := s.config.Temp.Slow(size)
	if slow && f.strongest == rawfile.Zstd {
		return rawfile.Zstd
	}
	return rawfile.TempCodec(slow || s.config.Temp.Scarce())
}
