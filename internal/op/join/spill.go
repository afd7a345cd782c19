package join

import (
	"cmp"
	"encoding/binary"
	"hash/maphash"
	"slices"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/source"
)

// A spiller joins with a lookup that does not fit.
//
//  1. The lookup is cut into parts by the hash of its key.
//  2. Each worker spools its rows of ROWS as they are, with the number of their part, and writes only the key and
//     the point of each to a stream of questions for that part.
//  3. Each part is indexed, and a stream of answers is written for each of its streams of questions (solve.go).
//     Parts that still do not fit, as when one key has too many rows, are sorted and swept instead (oversize.go).
//  4. Each worker reads its spool again, and takes each row's answer from the front of its part's stream (zip.go).
//
// So rows keep their order without being sorted, and are written to disk once.
type spiller struct {
	j            *joiner
	seed         maphash.Seed
	parts        []stream // of records, those of one key in lookup order
	feeders      []*feeder
	buffers      holdings // of the streams that are being written
	repayOutputs func()

	// Set in turn.
	firstSeq, afterSeq int64 // the chunks that count: any later ones come after an error
}

// A feeder has one worker's files.
type feeder struct {
	questions, answers []stream // for each part
	spool              tempFile
	writer             *rawfile.Writer
	encoder            *rawfile.Encoder

	seq     int64 // of the last chunk begun
	where   source.Where
	scratch []byte
	keys    [text.BatchRows][]byte
}

// A key in a spool starts with the row's part, or with one of these.
const (
	noPart     = 0xFFFE // the row cannot have a match
	chunkStart = 0xFFFF // not a row: the number of a chunk follows
)

const (
	// spoolBlock is small so that the encoders and decoders of all workers fit the smallest cap.
	spoolBlock  = 32 << 10
	spoolBuffer = 3 * spoolBlock

	mostParts = 4096
	// A stream's buffer is the size of its reads and writes.
	leastStreamBuffer, goodStreamBuffer, mostStreamBuffer = 4 << 10, 32 << 10, 128 << 10
)

// partsFor returns the number of parts for a lookup whose index would take the given size, or 0 if that is
// unknown, and with so much memory free.
func (j *joiner) partsFor(indexSize, free int64) int {
	const cached = 4 << 20 // the size up to which an index is faster for being small
	workers := int64(j.env.Workers)
	affordable := func(buffer int64) int64 { return (free - j.feederMemory()) / (workers * (buffer + 2*streamOverhead)) }
	parts := min(affordable(goodStreamBuffer/2), 256)
	switch {
	case len(j.rowKeys) == 0:
		parts = 1
	case j.env.RunLimit > 0 && indexSize < cached:
		parts = 3
	case indexSize > 0:
		needed := 2*indexSize*workers/max(free, 1) + 2
		parts = max(needed, min(indexSize/cached, affordable(goodStreamBuffer)))
	}
	return int(max(1, min(parts, affordable(leastStreamBuffer), mostParts)))
}

// partOf spreads keys by another hash than the index of a part will use.
func (s *spiller) partOf(key []byte) int {
	return int(maphash.Bytes(s.seed, key) >> 32 * uint64(len(s.parts)) >> 32)
}

// spill moves the index to the parts of a new spiller, and frees it. read is how much of the lookup's text it holds,
// or 0 if that is unknown.
func (j *joiner) spill(read int64) (err error) {
	x := j.index
	defer j.freeIndex()
	var expected int64
	if size := j.lookup.in.TextSize(); size > 0 && read == 0 {
		expected = 2 * size
	} else if size > 0 {
		expected = int64(float64(j.indexSize(int64(x.used), int64(x.rows))) * max(1, float64(size)/float64(read)))
	}
	s := &spiller{j: j, seed: maphash.MakeSeed(), buffers: holdings{arena: j.env.Memory}}
	s.parts = newStreams(j.env, j.partsFor(expected, j.env.Memory.Left()+int64(len(x.mem))+j.idleOutputs()))
	j.held.onRelease(s.close)

	current := &s.parts[0]
	current.startWriting(make([]byte, goodStreamBuffer))
	for part, record := range x.byPart(s.partOf) {
		if next := &s.parts[part]; next != current {
			if current.flush(); current.err != nil {
				break
			}
			next.buf, current = current.buf, next
		}
		current.add(record, nil)
	}
	if current.flush(); current.err != nil {
		return current.err
	}
	j.freeIndex()
	j.spiller = s
	if err := j.held.charge("spilling", int64(len(s.parts)*(1+2*j.env.Workers)*streamOverhead)); err != nil {
		return err
	}
	buffers, err := s.streamBuffers(&s.buffers, len(s.parts))
	for i := 0; i < len(s.parts) && err == nil; i++ {
		s.parts[i].startWriting(buffers[i])
	}
	return err
}

// streamBuffers divides what the arena has left, or as much as is useful.
func (s *spiller) streamBuffers(held *holdings, n int) ([][]byte, error) {
	const page, leastUsable = 16 << 10, 256
	size := int(min(max((s.j.env.Memory.Left()-page)/int64(n), leastUsable), mostStreamBuffer))
	// An odd number of cache lines keeps the buffers' ends from meeting in the same sets of the cache.
	size = (size-64)&^127 | 64
	all, err := held.alloc("spilling", n*size)
	return slices.Collect(slices.Chunk(all, size)), err
}

func (s *spiller) close() {
	s.buffers.release()
	closeStreams(s.parts)
	for _, f := range s.feeders {
		closeStreams(f.questions)
		closeStreams(f.answers)
		f.spool.close()
	}
}

// addLookup adds the lookup's next records.
func (s *spiller) addLookup(records []byte) error {
	for len(records) > 0 {
		key, _, size := skim(records)
		part := &s.parts[s.partOf(key)]
		if part.add(records[:size], nil); part.err != nil {
			return part.err
		}
		records = records[size:]
	}
	return nil
}

// feederMemory returns what all workers take to write or read their spools.
func (j *joiner) feederMemory() int64 {
	return int64(j.env.Workers) * (spoolerMemory(j.env) + spoolBuffer)
}

// endLookup gets ready for ROWS.
func (s *spiller) endLookup() error {
	env := s.j.env
	for i := range s.parts {
		if err := s.parts[i].endWriting(); err != nil {
			return err
		}
		env.Meter.Runs.Add(min(s.parts[i].items, 1))
	}
	s.buffers.release()
	s.repayOutputs = s.j.lend(s.j.idleOutputs())
	if err := s.buffers.charge("spilling", s.j.feederMemory()); err != nil {
		return err
	}
	buffers, err := s.streamBuffers(&s.buffers, len(s.parts)*env.Workers)
	if err != nil {
		return err
	}
	for buffers := range slices.Chunk(buffers, len(s.parts)) {
		f := &feeder{questions: newStreams(env, len(s.parts)), answers: newStreams(env, len(s.parts)), spool: newTempFile(env), seq: -1}
		for i := range f.questions {
			f.questions[i].startWriting(buffers[i])
		}
		f.writer = rawfile.NewWriter(f.spool, rawfile.Header{}, env.Codec)
		options := rawfile.EncoderOptions{Codec: env.Codec, BlockSize: spoolBlock, Buffer: make([]byte, spoolBuffer)}
		f.encoder = rawfile.NewEncoder(options, f.writer.WriteBlocks)
		s.feeders = append(s.feeders, f)
	}
	return nil
}

func (f *feeder) beginChunk(seq int64) error {
	if f.seq == seq {
		return nil
	}
	f.seq = seq
	return f.encoder.Add(binary.AppendUvarint(binary.BigEndian.AppendUint16(f.scratch[:0], chunkStart), uint64(seq)), nil)
}

// addRows adds rows from to to-1 of a worker's batch.
func (s *spiller) addRows(w *worker, from, to int) error {
	f, c := s.feeders[w.number], w.coder
	if err := f.beginChunk(w.chunk.Seq); err != nil {
		return err
	}
	// When buf grows, the slices made of it so far stay good.
	buf, ranges := f.scratch[:0], s.j.ranges != noRanges
	var head [64]byte
	for i := from; i < to; i++ {
		start, part := len(buf), s.partOf(c.keys[i])
		if questions := &f.questions[part]; s.parts[part].items == 0 || ranges && c.points[i] == nil {
			part = noPart
		} else if questions.add(appendField(head[:0], c.points[i]), c.keys[i]); questions.err != nil {
			return questions.err
		}
		if buf = binary.BigEndian.AppendUint16(buf, uint16(part)); s.j.outputMayFail {
			f.where = c.batch.Where(i)
			buf = binary.AppendUvarint(buf, uint64(f.where.Line))
		}
		f.keys[i] = buf[start:]
	}
	f.scratch = buf
	return f.encoder.AddBatch(f.keys[from:to], c.batch.Rows[from:to])
}

// endChunk makes a worker's chunk count, unless an earlier one has failed.
func (s *spiller) endChunk(w *worker) error {
	if err := cmp.Or(w.chunk.Wait(), s.feeders[w.number].beginChunk(w.chunk.Seq)); err != nil {
		return err
	}
	if s.afterSeq == 0 {
		s.firstSeq = w.chunk.Seq
	}
	s.afterSeq = w.chunk.Seq + 1
	return nil
}

// finish writes the join of all that was added, with the memory that the arena has left.
// If leftovers is not nil, it gets the lookup rows that no row took.
func (s *spiller) finish(leftovers *stream) error {
	for _, f := range s.feeders {
		err := cmp.Or(f.encoder.Flush(), f.writer.Close())
		for i := range f.questions {
			err = cmp.Or(err, f.questions[i].endWriting())
		}
		if err != nil {
			return err
		}
		totals := f.writer.Totals()
		s.j.env.Meter.SpilledRawBytes.Add(totals.PlainBytes - totals.StoredBytes)
		f.encoder, f.writer = nil, nil
	}
	s.buffers.release()
	unsolved, err := s.solve(leftovers != nil)
	defer closeStreams(unsolved.leftovers)
	if err == nil && (len(unsolved.parts) > 0 || leftovers != nil) {
		err = s.sortAndSweep(unsolved, leftovers)
	}
	if err != nil {
		return err
	}
	s.repayOutputs()
	return s.zip()
}
