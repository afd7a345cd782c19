package join

import (
	"cmp"
	"encoding/binary"

	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/turn"
	"github.com/xsort/xsort/rawfmt"
)

// A recordSpool keeps records in order. It serves one goroutine at a time.
type recordSpool struct {
	*spool
	encoder *rawfmt.Encoder
	held    holdings // for the encoder
	count   uint64
}

func recordSpoolMemory(env *job.Env) int64 { return spoolerMemory(env) + 4*spoolBlock }

func (j *joiner) newRecordSpool(head []byte) (*recordSpool, error) {
	s := &recordSpool{spool: newSpool(j.env, head), held: holdings{arena: j.env.Arena}}
	j.held.onRelease(func() { s.held.release(); s.file.close() })
	buffer, err := s.held.alloc("spilling", 3*spoolBlock)
	if err = cmp.Or(err, s.held.charge("spilling", spoolerMemory(j.env))); err != nil {
		return nil, err
	}
	s.encoder = s.newEncoder(buffer, nil)
	return s, nil
}

// add adds records that lie back to back, in pieces under the number of their first.
func (s *recordSpool) add(records []byte) error {
	var e entry
	for len(records) > 0 {
		var number [8]byte
		binary.BigEndian.PutUint64(number[:], s.count)
		size := 0
		for ; size < min(len(records), pageSize); s.count++ {
			next := e.decode(records[size:])
			if size > 0 && next > pageSize {
				break
			}
			size += next
		}
		if err := s.encoder.Add(number[:], records[:size]); err != nil {
			return err
		}
		records = records[size:]
	}
	return nil
}

// end ends the adding, and gives back the memory for it.
func (s *recordSpool) end() error {
	defer s.held.release()
	if encoder := s.encoder; encoder != nil {
		s.encoder = nil
		return encoder.Flush()
	}
	return nil
}

// parkIndex moves the index's rows to a spool, to free its memory for the key sort.
func (j *joiner) parkIndex() (err error) {
	defer j.freeIndex()
	if j.parked, err = j.newRecordSpool(nil); err != nil {
		return err
	}
	return j.parked.add(j.index.records())
}

func (j *joiner) startSpilling() error {
	if err := j.parked.end(); err != nil {
		return err
	}
	s, err := j.newSpiller()
	if err == nil {
		j.spiller.Store(s)
	}
	return err
}

// unpark moves the parked rows to the key sort. Nothing else may be feeding that.
func (j *joiner) unpark() error {
	if j.spiller.Load() == nil {
		if err := j.startSpilling(); err != nil {
			return err
		}
	}
	defer j.parked.file.close()
	return j.parked.each(j.env.Workers, j.long, func(worker int, b *rawfmt.Block, _ turn.Waiter) error {
		for i := range b.Len() {
			if err := j.spiller.Load().addLookup(worker, b.Payload(i), binary.BigEndian.Uint64(b.Key(i))); err != nil {
				return err
			}
		}
		return nil
	})
}
