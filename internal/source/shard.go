package source

import (
	"errors"
	"fmt"
	"slices"

	"github.com/xsort/xsort/internal/coverage"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/rawfile"
)

// A span is the rows of an input that start within some of its bytes.
type span struct {
	from, to int64
	base     uint64 // the position of the input's first byte
	exact    bool   // from is the start of a row, even in quoted text
}

// unknownExtent is the positions set aside for an input whose end cannot be known ahead: 16 TiB.
const unknownExtent = 1 << 44

func (i *input) compressed() bool { return i.packing == gzipped || i.packing == zstdPacked }

// shardOf returns the bytes that --shard or --byte-range asks for, of inputs with the given total.
func (o *Options) shardOf(total int64) coverage.Span {
	if j, n := o.Shard.J, o.Shard.N; n > 0 {
		return coverage.Span{From: coverage.Share(total, j-1, n), To: coverage.Share(total, j, n)}
	}
	return coverage.Span{From: o.ByteRange.From, To: o.ByteRange.To}
}

// planShard gives each input its span. The inputs count as one, so that the shards in turn are the rows in turn.
func (in *Input) planShard() error {
	o := &in.options
	if o.Shard.N == 0 && !o.ByteRange.Given {
		return nil
	}
	total, err := in.shardableSize()
	if err != nil {
		return err
	}
	shard := o.shardOf(total)
	from, to := shard.From, shard.To
	if to > total {
		return fmt.Errorf("--byte-range ends at byte %d, and the input at %d; find the cuts again", to, total)
	}
	in.partial = from > 0 || to < total
	in.eachSpan(func(i *input, start int64) {
		within := func(offset int64) int64 { return min(max(offset-start, 0), i.size) }
		i.span.from, i.span.to, i.span.exact = within(from), within(to), o.ByteRange.Given
	})
	return nil
}

// eachSpan gives each input a span with its base, and calls set with the bytes of the inputs before it.
func (in *Input) eachSpan(set func(i *input, start int64)) {
	start, base := int64(0), uint64(0)
	for _, i := range in.inputs {
		i.span = &span{base: base}
		set(i, start)
		const mostGrowth = 3 // of text that is decoded to UTF-8
		start, base = start+i.size, base+rawPos(mostGrowth*i.size+lineEndRoom, i.totals.Blocks)
		if i.compressed() {
			base += unknownExtent
		}
	}
}

func (in *Input) shardableSize() (total int64, err error) {
	for _, i := range in.inputs {
		if i.size < 0 || i.name == stdinName || in.options.Shard.N > 0 && i.compressed() {
			return 0, i.where().Wrap(errNoShards)
		}
		total += i.size
	}
	return total, nil
}

var errNoShards = errors.New("only a plain or raw file can be cut into shards, not stdin, a pipe, or compressed or decoded text; " +
	"stage it with rawcat -o FILE.raw")

// narrow has a feed, which is at its first row, read only a span.
func (f *feed) narrow(s *span) error {
	if s.from == 0 && s.to == f.input.size && f.in.part == nil {
		return nil
	}
	if !f.seekable() {
		return f.input.where().Wrap(errNoShards)
	}
	if f.stream.fetched = 0; s.from > 0 {
		f.dropped, f.hadRow = Counts{}, s.from > f.offset
	}
	if f.raw != nil {
		return f.narrowRaw(s)
	}
	if err := f.advance(s.from, s.exact); err != nil {
		return err
	}
	if s.to < f.input.size {
		f.stop = s.to
	}
	return nil
}

// advance moves to the first row that starts at an offset or after it. Only a scan can tell the
// line ends of quoted text from those in its fields, unless the offset is known to be exact.
func (f *feed) advance(offset int64, exact bool) error {
	quoted := f.dialect().Quoted
	if offset <= f.offset {
		return nil
	}
	if quoted && !exact {
		return f.skipTo(offset)
	}
	f.jump(offset - 1)
	if err := f.skipTo(offset); err != nil {
		return err
	}
	if quoted && f.offset != offset && offset < f.input.size {
		return f.input.where().Errorf("no row starts at byte %d, and quoted text cannot be cut by a guess; use --shard, or the ranges from rawcat --cuts", offset)
	}
	f.line, f.origin, f.totals = 0, f.offset, Totals{}
	return nil
}

func (f *feed) narrowRaw(s *span) error {
	segments, err := rawfile.ReadSegments(f.stream.random, f.stream.size)
	var spans []rawSpan
	var rows, blocks int64
	for _, segment := range segments {
		span, found := rawSpan{segment: segment, stop: s.to, rows: rows, blocks: blocks}, false
		rows, blocks = rows+segment.Rows, blocks+segment.Blocks
		if f.in.part != nil {
			span.first, span.stop, found, err = f.in.part.frames(segment)
		} else if segment.Start < s.to && s.from < segment.Start+segment.Size {
			span.first, found, err = firstFrame(segment, s.from)
		}
		if err != nil {
			break
		}
		if found && span.first.Offset < span.stop {
			spans = append(spans, span)
		}
	}
	if err != nil {
		return f.input.where().Wrap(err)
	}
	f.follow(spans)
	return nil
}

func firstFrame(segment rawfile.Segment, offset int64) (entry rawfile.IndexEntry, found bool, err error) {
	for entry, err = range segment.Index() {
		if err != nil || entry.Offset >= offset {
			return entry, err == nil, err
		}
	}
	return entry, false, nil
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
	total, err := in.shardableSize()
	if err != nil {
		return nil, err
	}
	cuts, start, l := []int64{0}, int64(0), in.main
	for _, i := range in.inputs {
		if err := l.openNext(); err != nil {
			return nil, err
		}
		for f := l.feed; len(cuts) < n && coverage.Share(total, len(cuts), n) < start+i.size; {
			offset := coverage.Share(total, len(cuts), n) - start
			if offset > 0 && !f.seekable() {
				offset = i.size
			} else if offset > 0 && f.raw == nil {
				if err := f.advance(offset, false); err != nil {
					return nil, err
				}
				offset = f.offset
			}
			cuts = append(cuts, start+offset)
		}
		l.closeFeed()
		start += i.size
	}
	for len(cuts) <= n {
		cuts = append(cuts, total)
	}
	cuts = append(cuts[:1], slices.Compact(cuts[1:])...)
	if len(cuts) > 2 && cuts[1] == 0 {
		cuts = cuts[1:]
	}
	ranges := make([]ByteRange, len(cuts)-1)
	for j := range ranges {
		ranges[j] = ByteRange{cuts[j], cuts[j+1], true}
	}
	return ranges, nil
}
