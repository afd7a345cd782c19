package distsort

import (
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/spool"
	"github.com/xsort/xsort/internal/swar"
)

const (
	// A slot repays its partition's lock with a few rows, and a larger one only takes cache.
	leastSlot, largestSlot = 128 + swar.Slack, 1024 + swar.Slack
	// writerHeap covers a Writer's lists.
	writerHeap = 16<<10 + 4*mostPartitions
)

// LeastWriterMemory returns the least Config.WriterMemory.
func LeastWriterMemory(env *job.Env) int64 {
	return drainBuffer + mem.PageSize + writerHeap + spool.CodecMemory(env)
}

func (c Config) slotMemory(env *job.Env) int {
	return int(c.WriterMemory-writerHeap-spool.CodecMemory(env)) &^ (mem.PageSize - 1)
}

// A Writer is one worker's access to the partitions. It gathers rows in a slot for each.
type Writer struct {
	partitions *Partitions
	codec      *spool.Codec
	overflow   RowFunc
	release    func() // of the heap

	slots    []byte
	slotSize int
	fills    []fill
	bypasses bool     // the slots are empty for good
	waiting  []uint16 // rows of a batch
	search   search
	ends     [warmedRows]uint32
	batch    rowBatch
}

// A fill is how much of a slot is in use.
type fill struct{ size, rows uint16 }

// NewWriter returns a writer that gives overflow the rows which abandoned partitions do not take.
func (ps *Partitions) NewWriter(overflow RowFunc) (_ *Writer, err error) {
	env, n := ps.env, len(ps.list)
	w := &Writer{partitions: ps, codec: spool.NewCodec(env), overflow: overflow, fills: make([]fill, n)}
	w.slotSize = min((ps.config.slotMemory(env)-shortRow)/n, largestSlot)
	if w.release, err = env.Memory.Charge(purpose, writerHeap+spool.CodecMemory(env)); err != nil {
		return nil, err
	}
	if w.slots, err = env.Memory.Alloc(purpose, n*w.slotSize+shortRow); err != nil {
		w.release()
		return nil, err
	}
	return w, nil
}

// Add adds a batch of rows.
func (w *Writer) Add(keys, payloads [][]byte) error {
	if !w.bypasses && w.partitions.abandoned.Load() {
		w.bypasses = true
		if err := w.Flush(); err != nil {
			return err
		}
	}
	if w.bypasses {
		return w.overflow(keys, payloads)
	}
	ranges := w.search.run(w.partitions.splitters, keys)
	if err := w.addFitting(ranges, keys, payloads); err != nil {
		return err
	}
	return w.addWaiting(ranges, keys, payloads)
}

// Slots, locks and blocks are mostly too many to stay in cache. So each is asked for a little before it is used:
// the slots of warmedRows rows, and what warmedFlushes full slots will need.
const warmedRows, warmedFlushes = 32, 4

// addFitting adds the rows whose slots have room, and lists the others as waiting.
func (w *Writer) addFitting(ranges []uint16, keys, payloads [][]byte) error {
	w.waiting = w.waiting[:0]
	w.warmSlots(ranges)
	for at := 0; at < len(ranges); at += warmedRows {
		end := min(at+warmedRows, len(ranges))
		w.warmSlots(ranges[end:])
		for i := w.addShort(at, ranges[:end], keys, payloads); i < end; i = w.addShort(i+1, ranges[:end], keys, payloads) {
			if to := ranges[i]; !w.hasRoom(to, shortHead+len(keys[i])+len(payloads[i])) {
				swar.PrefetchToWrite(&w.partitions.list[to].mu)
				w.waiting = append(w.waiting, uint16(i))
			} else if err := w.addRow(to, keys[i:i+1], payloads[i:i+1]); err != nil {
				return err
			}
		}
	}
	return nil
}

// warmSlots starts to load the ends of the slots for the first of some rows.
func (w *Writer) warmSlots(ranges []uint16) {
	const touched = shortHead + swar.Slack*3/2 // by a short key and a payload
	const cached = 256 << 10
	if len(w.slots) <= cached {
		return
	}
	ends := w.ends[:min(len(ranges), warmedRows)]
	for i := range ends {
		ends[i] = uint32(int(ranges[i])*w.slotSize + int(w.fills[ranges[i]].size))
	}
	swar.PrefetchRecordsToWrite(w.slots, 1, touched, ends)
}

func (w *Writer) hasRoom(slot uint16, size int) bool {
	return int(w.fills[slot].size)+size+swar.Slack <= w.slotSize
}

// addWaiting adds the rows whose slots were full.
func (w *Writer) addWaiting(ranges []uint16, keys, payloads [][]byte) error {
	warmed := 0
	for n, i := range w.waiting {
		for ; warmed < min(n+1+warmedFlushes, len(w.waiting)); warmed++ {
			to := ranges[w.waiting[warmed]]
			rows := w.rowsIn(to)
			swar.PrefetchSpanToWrite(rows)
			w.partitions.warmEnd(to, len(rows))
		}
		if err := w.addRow(ranges[i], keys[i:i+1], payloads[i:i+1]); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) rowsIn(slot uint16) []byte {
	return w.slots[int(slot)*w.slotSize:][:w.fills[slot].size]
}

// shortRow is the most that copying a head, and a key and a payload that are both short, touches.
const shortRow = shortHead + 2*swar.Slack

// addShort puts rows in their slots from row i on, and returns the first that is not short or does not fit.
// It makes no call, so all stays in registers.
func (w *Writer) addShort(i int, ranges []uint16, keys, payloads [][]byte) int {
	slots, fills, slotSize := w.slots, w.fills, w.slotSize
	keys, payloads = keys[:len(ranges)], payloads[:len(ranges)]
	for ; uint(i) < uint(len(ranges)); i++ {
		key, payload, f := keys[i], payloads[i], &fills[ranges[i]]
		size := int(f.size) + shortHead + len(key) + len(payload)
		if size+swar.Slack > slotSize || !swar.IsShort(key) || !swar.IsShort(payload) {
			break
		}
		at := int(ranges[i])*slotSize + int(f.size)
		row := (*[shortRow]byte)(slots[at : at+shortRow])
		row[0], row[1] = byte(len(payload)), byte(len(key))
		swar.CopyShort(row[shortHead:], key)
		swar.CopyShort(row[shortHead+len(key):], payload)
		*f = fill{uint16(size), f.rows + 1}
	}
	return i
}

// addRow adds one row of any size, to its slot if an empty one could hold it.
func (w *Writer) addRow(to uint16, keys, payloads [][]byte) error {
	key, payload, f := keys[0], payloads[0], &w.fills[to]
	size := shortHead + len(key) + len(payload)
	if size+swar.Slack > w.slotSize || max(len(key), len(payload)) >= wide {
		return w.addAlone(to, keys, payloads)
	}
	if !w.hasRoom(to, size) {
		if err := w.flushSlot(to); err != nil {
			return err
		}
	}
	row := w.slots[int(to)*w.slotSize+int(f.size):]
	row[0], row[1] = byte(len(payload)), byte(len(key))
	swar.Copy(row[shortHead:], key)
	swar.Copy(row[shortHead+len(key):], payload)
	*f = fill{f.size + uint16(size), f.rows + 1}
	return nil
}

// addAlone adds one row without a slot.
func (w *Writer) addAlone(to uint16, keys, payloads [][]byte) (err error) {
	key, payload, taken := keys[0], payloads[0], false
	if len(key)+len(payload) > MaxRow {
		err = w.partitions.abandon(w.codec)
	} else {
		var head [wideHead]byte
		taken, err = w.partitions.add(w.codec, to, 1, appendHead(head[:0], len(key), len(payload)), key, payload)
	}
	if taken || err != nil {
		return err
	}
	return w.overflow(keys, payloads)
}

func (w *Writer) flushSlot(of uint16) error {
	f, rows := w.fills[of], w.rowsIn(of)
	w.fills[of] = fill{}
	taken, err := w.partitions.add(w.codec, of, int(f.rows), rows)
	if !taken && err == nil {
		_, err = w.batch.each(rows, w.overflow)
	}
	return err
}

// Flush empties the slots.
func (w *Writer) Flush() error {
	for i, f := range w.fills {
		if f.rows > 0 {
			if err := w.flushSlot(uint16(i)); err != nil {
				return err
			}
		}
	}
	return nil
}

// Close gives the memory back. It does nothing to a nil writer.
func (w *Writer) Close() {
	if w != nil && w.slots != nil {
		w.partitions.env.Memory.Free(w.slots)
		w.release()
		w.slots, w.codec = nil, nil
	}
}
