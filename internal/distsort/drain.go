package distsort

import (
	"github.com/xsort/xsort/internal/spool"
	"github.com/xsort/xsort/internal/swar"
)

// drainBuffer holds a block behind the start of a row.
const drainBuffer = spool.MaxBlock + wideHead + MaxRow + swar.Slack

// Drain reads partitions that no other call has taken, in the order of their ranges. It gives their rows to use,
// unsorted, and calls end after each partition. All writers are closed, and each call takes the memory of one.
func (ps *Partitions) Drain(use RowFunc, end func() error) error {
	release, err := ps.env.Memory.Charge(purpose, writerHeap+spool.CodecMemory(ps.env))
	if err != nil {
		return err
	}
	defer release()
	buffer, err := ps.env.Memory.Alloc(purpose, drainBuffer)
	if err != nil {
		return err
	}
	defer ps.env.Memory.Free(buffer)
	codec, batch := spool.NewCodec(ps.env), new(rowBatch)
	for i := ps.drained.Add(1) - 1; i < int64(len(ps.list)); i = ps.drained.Add(1) - 1 {
		rows := buffer[:0]
		err := ps.list[i].drain(&ps.blocks, codec, func(block []byte) error {
			rows = append(rows, block...)
			used, err := batch.each(rows, use)
			rows = append(rows[:0], rows[used:]...)
			return err
		})
		if err != nil {
			return err
		}
		if len(rows) > 0 {
			return spool.ErrDamaged
		}
		if err := end(); err != nil {
			return err
		}
	}
	return nil
}
