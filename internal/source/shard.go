package source

import (
	"fmt"
	"slices"

	"github.com/xsort/xsort/internal/coverage"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/job"
)

// A span is the rows that are read of one input.
type span struct {
	format.Span
	base uint64 // the position of the input's first byte
}

// unknownExtent is the positions set aside for an input whose end cannot be known ahead: 16 TiB.
const unknownExtent = 1 << 44

// shardOf returns the bytes that --shard or --byte-range asks for, of inputs with the given total.
func (o *Options) shardOf(total int64) coverage.Span {
	if j, n := o.Shard.J, o.Shard.N; n > 0 {
		return coverage.Span{From: coverage.Share(total, j-1, n), To: coverage.Share(total, j, n)}
	}
	return coverage.Span{From: o.ByteRange.From, To: o.ByteRange.To}
}

// planShard gives each input its span, and reports whether that leaves out any bytes. The inputs count as one, so that
// the shards end to end have all rows in input order.
func (l inputList) planShard(o *Options) (partial bool, err error) {
	if o.Shard.N == 0 && !o.ByteRange.Given {
		return false, nil
	}
	total, err := l.shardableSize(o)
	if err != nil {
		return false, err
	}
	shard := o.shardOf(total)
	if shard.To > total {
		return false, fmt.Errorf("--byte-range ends at byte %d, and the input at %d; find the cuts again", shard.To, total)
	}
	l.setSpans(func(i *input, start int64) format.Span {
		within := func(offset int64) int64 { return min(max(offset-start, 0), i.size) }
		return format.Span{From: within(shard.From), To: within(shard.To), Exact: o.ByteRange.Given}
	})
	return shard.From > 0 || shard.To < total, nil
}

// setSpans gives each input the span that choose returns, which is told the bytes of the inputs before it.
func (l inputList) setSpans(choose func(i *input, start int64) format.Span) {
	start, base := int64(0), uint64(0)
	for _, i := range l {
		i.span = &span{choose(i, start), base}
		start += i.size
		base += positionsOf(i)
	}
}

func (l inputList) shardableSize(o *Options) (total int64, err error) {
	for _, i := range l {
		if !i.isFile() || o.Shard.N > 0 && i.packing.Compressed() {
			return 0, i.where().Wrap(format.ErrNoShards)
		}
		total += i.size
	}
	return total, nil
}

// narrow has the reader, which is at its first row, read only a span.
func (r *inputReader) narrow(s format.Span) error {
	switch {
	case s.From == 0 && s.To == r.input.size && s.Keys == nil:
		return nil
	case r.input.packing.Compressed():
		return r.input.where().Wrap(format.ErrNoShards)
	case s.From > 0:
		r.dropped = Counts{}
	}
	return r.Narrow(s)
}

// Cuts returns the byte ranges of the n shards of some files, without the empty ones. It reads quoted
// text once, where each --shard would read it up to its own start. A compressed or decoded file stays whole.
func Cuts(env *job.Env, names []string, options Options, n int) ([]ByteRange, error) {
	if n < 1 || n > maxPieces {
		return nil, fmt.Errorf("the number of shards must be from 1 to %d", maxPieces)
	}
	options.Shard, options.ByteRange, options.Part = Fraction{}, ByteRange{}, Fraction{}
	options.Reject, options.MaxRejects, options.Opaque, options.Ledger = "", nil, true, nil
	in, err := Open(env, names, options)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	total, err := in.inputs.shardableSize(&options)
	if err != nil {
		return nil, err
	}
	ends, err := in.queue.shardEnds(total, n)
	if err != nil {
		return nil, err
	}
	var ranges []ByteRange
	from := int64(0)
	for _, end := range slices.Compact(append(ends, total)) {
		if end > 0 || total == 0 {
			ranges = append(ranges, ByteRange{from, end, true})
		}
		from = end
	}
	return ranges, nil
}

// shardEnds returns where all but the last of n shards end, among inputs of the given total size.
func (q *chunkQueue) shardEnds(total int64, n int) (ends []int64, err error) {
	for start := int64(0); len(q.inputs) > 0; q.closeCurrent() {
		if err := q.openNext(); err != nil {
			return nil, err
		}
		i := q.current.input
		for len(ends) < n-1 {
			offset := coverage.Share(total, len(ends)+1, n) - start
			if offset >= i.size {
				break
			}
			if offset > 0 && i.packing.Compressed() {
				offset = i.size
			} else if offset > 0 {
				offset, err = q.current.Align(offset)
			}
			if err != nil {
				return nil, err
			}
			ends = append(ends, start+offset)
		}
		start += i.size
	}
	return ends, nil
}
