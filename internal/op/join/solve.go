package join

import (
	"cmp"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/xsort/xsort/internal/turn"
)

// An answer is one item for a row with no match or one. For a row with several it is an item for each that counts,
// and then one that says none. An item is that count in a byte, and then the text of the match.
var answerHeads = [...][1]byte{{byte(none)}, {byte(one)}, {byte(several)}}

func (s *stream) answer(matches count, text []byte) { s.add(answerHeads[matches][:], text) }

// unsolved is what indexing the parts leaves to the sorts.
type unsolved struct {
	parts     []int    // that did not fit
	leftovers []stream // of the records that no row took, in any order
}

// A solver answers the questions of one part after another, on one goroutine.
type solver struct {
	*spiller
	prober
	room      *sharedRoom
	in, out   []byte // buffers
	leftovers *stream

	items, keys, points [probeWidth][]byte
}

// solverMemory is what a solver takes besides its index.
const solverMemory = 3*solverBuffer + 64<<10

const solverBuffer = 64 << 10

// solve indexes the parts, on as many workers as leaves room for the largest that can fit at all.
func (s *spiller) solve(keepLeftovers bool) (u unsolved, err error) {
	j, env := s.j, s.j.env
	held := holdings{arena: env.Memory}
	defer held.release()
	free, largest, total := env.Memory.Left(), int64(0), int64(0)
	for i := range s.parts {
		size := s.parts[i].file.Size()
		if need := j.indexSize(size, s.parts[i].items) + solverMemory; need <= free {
			largest = max(largest, need)
		}
		total += size
	}
	solvers := make([]solver, max(1, min(int64(env.Workers), free/max(largest, 2*solverMemory), int64(len(s.parts)))))
	if keepLeftovers {
		u.leftovers = newStreams(env, len(solvers))
	}
	room := &sharedRoom{buf: j.long}
	for i := range solvers {
		buffers, err := held.alloc("spilling", 3*solverBuffer)
		if err != nil {
			return u, err
		}
		mem, err := held.alloc("index", j.indexMemory(free/int64(len(solvers))-solverMemory))
		if err != nil {
			return u, err
		}
		v := &solvers[i]
		v.spiller, v.room, v.x, v.in, v.out = s, room, newIndex(j.rule, mem), buffers[:solverBuffer], buffers[solverBuffer:][:solverBuffer]
		if keepLeftovers {
			v.leftovers = &u.leftovers[i]
			v.leftovers.startWriting(buffers[2*solverBuffer:])
		}
	}

	env.Meter.Begin("match", total)
	var next atomic.Int64
	var mu sync.Mutex
	var workers turn.Queue
	err = workers.Run(len(solvers), func(worker int) error {
		v := &solvers[worker]
		for part := int(next.Add(1) - 1); part < len(s.parts) && workers.Err() == nil; part = int(next.Add(1) - 1) {
			env.Meter.Done.Add(s.parts[part].file.Size())
			if err := cmp.Or(env.Context.Err(), v.solve(part)); errors.Is(err, errNoRoom) {
				mu.Lock()
				u.parts = append(u.parts, part)
				mu.Unlock()
			} else if err != nil {
				return err
			}
		}
		if v.leftovers == nil {
			return nil
		}
		return v.leftovers.endWriting()
	})
	return u, err
}

var errNoRoom = errors.New("the index has no room")

func (v *solver) solve(part int) error {
	records := &v.parts[part]
	if records.items == 0 {
		return nil
	}
	v.x.reset()
	records.startPeeking(v.in)
	err := records.each(v.items[:], v.room, func(items [][]byte) error {
		for _, record := range items {
			if !v.x.add(record, 1) {
				return errNoRoom
			}
		}
		return nil
	})
	if err != nil || !v.x.build() {
		return cmp.Or(err, errNoRoom)
	}
	records.file.close()
	for _, f := range v.feeders {
		questions, answers := &f.questions[part], &f.answers[part]
		questions.startReading(v.in)
		answers.startWriting(v.out)
		err := questions.each(v.items[:], v.room, func(items [][]byte) error { return v.answer(items, answers) })
		if err = cmp.Or(err, answers.endWriting()); err != nil {
			return err
		}
		questions.file.close()
	}
	if v.leftovers == nil {
		return nil
	}
	return v.x.keepLeftovers(v.leftovers)
}

func (v *solver) answer(questions [][]byte, answers *stream) error {
	for i, question := range questions {
		v.points[i], v.keys[i] = cutField(question)
	}
	v.find(v.keys[:len(questions)], v.points[:len(questions)])
	for i := range questions {
		matches := v.count(i)
		switch {
		case matches == none:
			answers.answer(none, nil)
		case matches == several && v.x.rule.pick == pickAll:
			err := v.each(i, inTurn{}, func(text []byte) error {
				answers.answer(several, text)
				return answers.err
			})
			if answers.answer(none, nil); err != nil {
				return err
			}
		case matches == several && v.x.rule.pick == pickOnly:
			answers.answer(several, nil)
			answers.answer(none, nil)
		default:
			answers.answer(one, v.take(i))
		}
	}
	return answers.err
}
