package join

import (
	"cmp"
	"encoding/binary"
	"sync"

	"github.com/xsort/xsort/extsort"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/table"
	"github.com/xsort/xsort/internal/turn"
	"github.com/xsort/xsort/rawfmt"
)

// A spiller joins with a lookup that does not fit. The rows of ROWS go to a spool as they are, and only their keys
// are sorted, together with the lookup. A sweep of that sort gives the matches, a second sort puts those in the order
// of ROWS, and they are written beside the spool.
//
//	key sort     key, start, lookupTag  ->  place, limit, tickets of the text and the key values
//	             key, point, rowTag     ->  place
//	result sort  place of the row, and of the match if there are several  ->  ticket of the text
//	             lastPlace, place of a lookup row that no row took        ->  both tickets
//	spool        place, and the line if an error may need it              ->  row
type spiller struct {
	j         *joiner
	keys      *sorter
	feeders   []*feeder // one for each worker
	rows      *spool
	stash     stash
	where     source.Where // of ROWS, but for the line
	noteWhere sync.Once
	held      holdings // while the inputs are read
}

const (
	lookupTag = iota // below any point, so that an open start comes first
	rowTag
	inertTag // a lookup row that is only there to be left over
)

// A place orders the rows of one input. Seven bytes are what extsort keeps in its entries.
const (
	placeSize = 7
	lastPlace = 1<<(8*placeSize) - 1
)

func appendPlace(dst []byte, place uint64) []byte {
	return binary.BigEndian.AppendUint64(dst, place<<8)[:len(dst)+placeSize]
}

func putPlace(dst []byte, place uint64) {
	binary.BigEndian.PutUint32(dst[3:], uint32(place))
	binary.BigEndian.PutUint32(dst, uint32(place>>24))
}

func placeOf(b []byte) uint64 {
	return uint64(binary.BigEndian.Uint32(b))<<24 | uint64(binary.BigEndian.Uint32(b[3:]))
}

// A sorter is a sort whose memory is charged to the arena.
type sorter struct {
	*extsort.Sorter
	held holdings
}

func (j *joiner) sortConfig(memory int64) extsort.Config {
	config := j.env.SortConfig(memory)
	// A guess, which only shapes the plan: the lookup, and a key and a place for each row of a usual length.
	config.InputSize = j.lookup.in.Size() + j.rows.in.Size()/4
	return config
}

func (j *joiner) newSorter(memory int64) (s *sorter, err error) {
	s, memory = &sorter{held: holdings{arena: j.env.Arena}}, max(memory, extsort.MinMemory)
	if err = s.held.charge("sorting", memory); err != nil {
		return nil, err
	}
	if s.Sorter, err = extsort.New(j.env.Context, j.sortConfig(memory)); err != nil {
		s.held.release()
		return nil, err
	}
	return s, nil
}

func (s *sorter) grant(memory int64) {
	if memory > 0 && s.held.charge("sorting", memory) == nil {
		s.Grant(memory)
	}
}

func (s *sorter) close() {
	s.Close()
	s.held.release()
}

// A feeder takes one worker's rows to the key sort and the spool.
type feeder struct {
	builder *extsort.Builder
	spooler *rawfmt.Encoder
	turn    turn.Waiter

	scratch        []byte
	keys, payloads [table.BatchRows][]byte
	places         [table.BatchRows][]byte
}

// feederScratch is enough for a batch's keys, or for one lookup row that is not long.
const feederScratch = 4 * longRow

// feederMemory returns what the feeders of all workers take.
func (j *joiner) feederMemory() int64 {
	return int64(j.env.Workers) * (spoolerMemory(j.env) + int64(j.chunkBuffer()) + feederScratch)
}

// keySortMemory returns the key sort's share of what is free, which must leave the result sort a share of its own.
func (j *joiner) keySortMemory(free int64) int64 {
	later := free + j.rows.in.Memory() + j.workerMemory()
	return min(free-j.feederMemory(), later*9/16)
}

func (j *joiner) newSpiller() (_ *spiller, err error) {
	env := j.env
	s := &spiller{j: j, rows: newSpool(env, nil), stash: stash{file: newTempFile(env)}, held: holdings{arena: env.Arena}}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	if s.keys, err = j.newSorter(j.keySortMemory(j.env.Arena.Left())); err != nil {
		return nil, err
	}
	for range env.Workers {
		f := &feeder{builder: s.keys.NewBuilder()}
		buffer, err := s.held.alloc("spilling", j.chunkBuffer())
		if err = cmp.Or(err, s.held.charge("spilling", spoolerMemory(env)+feederScratch)); err != nil {
			return nil, err
		}
		f.spooler = s.rows.newEncoder(buffer, func() error { return f.turn.Wait() })
		s.feeders = append(s.feeders, f)
	}
	return s, nil
}

func (s *spiller) close() {
	if s.keys != nil {
		s.keys.close()
	}
	s.rows.file.close()
	s.stash.file.close()
	s.held.release()
}

// addLookup adds records that follow each other in the lookup, the first at the given place.
func (s *spiller) addLookup(worker int, records []byte, place uint64) (err error) {
	f := s.feeders[worker]
	defer f.trim()
	var e entry
	for ; len(records) > 0; place++ {
		records = records[e.decode(records):]
		tag := byte(lookupTag)
		if e.inert {
			tag, e.key, e.from = inertTag, nil, nil
		}
		buf := append(append(appendField(f.scratch[:0], e.key), e.from...), tag)
		split := len(buf)
		buf = appendField(appendPlace(buf, place), e.limit)
		if buf, err = s.stash.appendTicket(buf, e.text); err == nil {
			buf, err = s.stash.appendTicket(buf, e.keyValues)
		}
		if f.scratch = buf; err == nil {
			err = f.builder.Add(buf[:split], buf[split:])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *feeder) trim() {
	if cap(f.scratch) > feederScratch {
		f.scratch, f.keys[0] = nil, nil
	}
}

// addRows adds rows from to to-1 of a coder's batch.
func (s *spiller) addRows(worker int, c *coder, from, to int) error {
	f, b, n := s.feeders[worker], c.batch, 0
	defer f.trim()
	f.turn = c.turn
	// When buf grows, the slices made of it so far stay good.
	buf, ranges := f.scratch[:0], s.j.ranges != noRanges
	for i := from; i < to; i++ {
		start := len(buf)
		if buf = appendPlace(buf, b.Pos(i)); s.j.outputMayFail {
			buf = binary.AppendUvarint(buf, uint64(b.Where(i).Line))
		}
		if f.places[i] = buf[start:]; ranges && c.points[i] == nil {
			continue
		}
		start = len(buf)
		buf = append(append(appendField(buf, c.keys[i]), c.points[i]...), rowTag)
		f.keys[n], f.payloads[n] = buf[start:], f.places[i][:placeSize]
		n++
	}
	f.scratch = buf
	if s.j.outputMayFail && from < to {
		s.noteWhere.Do(func() { s.where = b.Where(to - 1) })
	}
	if err := f.builder.AddBatch(f.keys[:n], f.payloads[:n]); err != nil {
		return err
	}
	return f.spooler.AddBatch(f.places[from:to], b.Rows[from:to])
}

// endChunk spools what a worker holds of its chunk.
func (s *spiller) endChunk(worker int) error { return s.feeders[worker].spooler.Flush() }

// finish writes the join of all that was added. It takes what memory the arena has left.
func (s *spiller) finish(leftovers func() error) error {
	var closing turn.Queue
	err := closing.Run(len(s.feeders), func(worker int) error { return s.feeders[worker].builder.Close() })
	if err != nil {
		return err
	}
	s.feeders = nil
	s.held.release()
	results, err := s.findMatches()
	if results != nil {
		defer results.close()
	}
	if err != nil {
		return err
	}
	s.keys.close()
	s.keys = nil
	return s.writeAll(results, leftovers)
}
