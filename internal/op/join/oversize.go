package join

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"sort"
	"sync/atomic"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/turn"
)

// An oversize answers the questions of the parts that do not fit an index. It sorts their lookup rows together with
// the questions, sweeps that for the matches, and sorts those back. The second sort also puts the lookup rows that no
// row took, from all parts, in their order.
//
//	key sort     key, start, lookupTag  ->  place, limit, ticket
//	             key, point, rowTag     ->  place
//	result sort  place of the question, and of the match if there are several  ->  ticket
//	             lastPlace, place of a lookup row that no row took             ->  ticket
//
// A ticket stands for a lookup row's text, or under --full for its whole record.
type oversize struct {
	*spiller
	unsolved
	keys, results *mergesort.Sorter
	stash         stash
	room          sharedRoom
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

// loaderMemory is what a worker takes to read a stream into a sort.
const loaderMemory = solverBuffer + 4*longRow

func (s *spiller) sortAndSweep(u unsolved, leftovers *stream) (err error) {
	env := s.j.env
	o := &oversize{spiller: s, unsolved: u, stash: stash{file: newTempFile(env)}, room: sharedRoom{buf: s.j.long}}
	defer o.stash.file.close()
	held := holdings{arena: env.Memory}
	defer held.release()
	total := env.Memory.Left()
	if err := held.charge("sorting", total); err != nil {
		return err
	}
	total -= int64(env.Workers) * loaderMemory
	results, sweeping := total, total/16
	if len(u.parts) > 0 {
		results = total * 3 / 8
	}
	var size int64
	for _, part := range u.parts {
		size += s.parts[part].file.Size()
		for _, f := range s.feeders {
			size += f.questions[part].file.Size() + f.questions[part].items*placeSize
		}
	}
	if o.results, err = o.newSorter(results, size); err != nil {
		return err
	}
	defer o.results.Close()
	if len(u.parts) > 0 {
		if err := o.findMatches(total-results-sweeping, sweeping, size); err != nil {
			return err
		}
	}
	if err := o.addLeftovers(); err != nil {
		return err
	}
	o.results.Grant(total - results)
	return o.writeAnswers(leftovers)
}

func (o *oversize) newSorter(memory, inputSize int64) (*mergesort.Sorter, error) {
	config := o.j.env.SortConfig(max(memory, mergesort.MinMemory))
	config.InputSize = inputSize
	return mergesort.New(o.j.env.Context, config)
}

// A load is a stream on its way into a sort. Its items have the places from first on.
type load struct {
	*stream
	first uint64
	pair  func(dst, item []byte, place uint64) (pair []byte, keySize int, err error)
}

// feed adds streams to a sort, on all workers.
func (o *oversize) feed(sorter *mergesort.Sorter, loads []load) error {
	var next atomic.Int64
	var workers turn.Queue
	return workers.Run(o.j.env.Workers, func(int) error {
		builder, buf := sorter.NewBuilder(), make([]byte, solverBuffer)
		var batch [probeWidth][]byte
		var pair []byte
		for i := next.Add(1) - 1; int(i) < len(loads); i = next.Add(1) - 1 {
			l := loads[i]
			l.startReading(buf)
			err := l.each(batch[:], &o.room, func(items [][]byte) (err error) {
				for _, item := range items {
					var keySize int
					if pair, keySize, err = l.pair(pair[:0], item, l.first); err == nil {
						err = builder.Add(pair[:keySize], pair[keySize:])
					}
					if l.first++; err != nil {
						return err
					}
				}
				if cap(pair) > 4*longRow {
					pair = nil
				}
				return workers.Err()
			})
			if l.file.close(); err != nil {
				return err
			}
		}
		return builder.Close()
	})
}

func (o *oversize) lookupPair(dst, record []byte, place uint64) (_ []byte, keySize int, err error) {
	var e entry
	e.decode(record)
	cargo := e.text
	if o.j.full {
		cargo, place = record, placeOf(e.keyValues)
	}
	tag := byte(lookupTag)
	if e.inert {
		tag = inertTag
	}
	dst = append(append(appendField(dst, e.key), e.from...), tag)
	keySize = len(dst)
	dst, err = o.stash.appendTicket(appendField(appendPlace(dst, place), e.limit), cargo)
	return dst, keySize, err
}

func questionPair(dst, question []byte, place uint64) (_ []byte, keySize int, err error) {
	point, key := cutField(question)
	dst = append(append(appendField(dst, key), point...), rowTag)
	return appendPlace(dst, place), len(dst), nil
}

func (o *oversize) addLeftovers() error {
	var loads []load
	for i := range o.leftovers {
		loads = append(loads, load{stream: &o.leftovers[i], pair: func(dst, record []byte, _ uint64) ([]byte, int, error) {
			var e entry
			e.decode(record)
			dst, err := o.stash.appendTicket(appendPlace(appendPlace(dst, lastPlace), placeOf(e.keyValues)), record)
			return dst, 2 * placeSize, err
		}})
	}
	return o.feed(o.results, loads)
}

// findMatches fills the key sort, and sweeps it into the result sort.
//
// A worker sweeps the keys that lie wholly inside its range by itself. The first and the last may go on in other
// ranges, so they go to a shared sweeper, in turn.
func (o *oversize) findMatches(sorting, sweeping, inputSize int64) (err error) {
	env := o.j.env
	if o.keys, err = o.newSorter(sorting, inputSize); err != nil {
		return err
	}
	defer o.keys.Close()
	var loads []load
	var questions uint64
	for _, part := range o.unsolved.parts {
		loads = append(loads, load{&o.spiller.parts[part], 0, o.lookupPair})
		for _, f := range o.feeders {
			loads = append(loads, load{&f.questions[part], questions, questionPair})
			questions += uint64(f.questions[part].items)
		}
	}
	env.Meter.Begin("sort", 0)
	if err := o.feed(o.keys, loads); err != nil {
		return err
	}

	// This memory is charged already: a worker's sweeper takes the place of its loader.
	arena := mem.NewRoot(math.MaxInt64)
	defer arena.Close()
	sweepers := make([]*sweeper, env.Workers+1)
	for i := range sweepers {
		size := int64(solverBuffer)
		if i == env.Workers {
			size = max(size, sweeping)
		}
		mem, err := arena.Alloc("open ranges", int(size))
		if err != nil {
			return err
		}
		sweepers[i] = newSweeper(env, o.j.rule, mem)
		defer sweepers[i].close()
	}
	shared := sweepers[env.Workers]
	shared.buf = o.j.long
	for _, own := range sweepers[:env.Workers] {
		own.results = o.results.NewBuilder()
	}
	if err := o.keys.Merge(func(r *mergesort.Range) error { return sweepRange(r, sweepers[r.Worker()], shared) }); err != nil {
		return err
	}
	shared.results = sweepers[0].results
	if shared.endKey(); shared.failure() != nil {
		return shared.failure()
	}
	var closing turn.Queue
	return closing.Run(env.Workers, func(worker int) error { return sweepers[worker].results.Close() })
}

func sweepRange(r *mergesort.Range, own, shared *sweeper) error {
	keyAt := func(i int) []byte {
		key, _ := cutField(r.Key(i))
		return key
	}
	first, last := keyAt(0), keyAt(r.Len()-1)
	inner := sort.Search(r.Len(), func(i int) bool { return !bytes.Equal(keyAt(i), first) })
	tail := max(inner, sort.Search(r.Len(), func(i int) bool { return bytes.Equal(keyAt(i), last) }))
	own.sweep(r, inner, tail)
	own.endKey()
	if err := cmp.Or(own.failure(), r.Wait()); err != nil {
		return err
	}
	shared.results = own.results
	if before, ok := r.Prev(); ok {
		if key, _ := cutField(before); !bytes.Equal(key, first) {
			shared.endKey()
		}
	}
	if shared.sweep(r, 0, inner); tail < r.Len() {
		shared.endKey()
		shared.sweep(r, tail, r.Len())
	}
	return shared.failure()
}

// A resultReader stands on one pair of the result sort.
type resultReader struct {
	*mergesort.Iterator
	place uint64 // the first of its key, or one past lastPlace at the end
}

func (r *resultReader) advance() {
	if r.place = lastPlace + 1; r.Next() {
		r.place = placeOf(r.Key())
	}
}

// writeAnswers turns the result sort into streams.
func (o *oversize) writeAnswers(leftovers *stream) error {
	r := &resultReader{Iterator: o.results.Iter()}
	defer r.Close()
	r.advance()
	buf := make([]byte, solverBuffer)
	var place uint64
	for _, part := range o.unsolved.parts {
		for _, f := range o.feeders {
			answers := &f.answers[part]
			answers.startWriting(buf)
			for end := place + uint64(f.questions[part].items); place < end; place++ {
				if err := o.writeAnswer(answers, r, place); err != nil {
					return err
				}
			}
			if err := answers.endWriting(); err != nil {
				return err
			}
		}
	}
	for ; r.place == lastPlace && leftovers != nil; r.advance() {
		record, err := o.stash.redeem(r.Payload(), o.j.long)
		if leftovers.add(record, nil); err != nil || leftovers.err != nil {
			return cmp.Or(err, leftovers.err)
		}
	}
	return r.Err()
}

func (o *oversize) writeAnswer(answers *stream, r *resultReader, place uint64) error {
	matches := none
	for ; r.place == place && answers.err == nil; r.advance() {
		text, err := o.stash.redeem(r.Payload(), o.j.long)
		if err != nil {
			return err
		}
		if o.j.full {
			text, _ = cutField(text)
		}
		matches = count(len(r.Key()) / placeSize)
		answers.answer(matches, text)
	}
	if matches != one {
		answers.answer(none, nil)
	}
	return answers.err
}
