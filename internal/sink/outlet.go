package sink

import (
	"sync"
	"sync/atomic"

	"github.com/xsort/xsort/internal/turn"
)

// An outlet is the format.Outlet of one writer. If it is not the writer's turn, it queues a full buffer for that turn
// and takes a spare one. It waits only if there is none, so the spares bound how far workers run ahead.
type outlet struct {
	stream *stream
	spares *bufferPool
	waiter turn.Waiter // nil while the caller holds the turn

	size   int
	buf    []byte
	member []byte // for buf, compressed
}

func (o *outlet) Buffer() []byte { return o.buf[:0:o.size] }

func (o *outlet) Send(filled []byte) error {
	if o.member == nil {
		return o.Queue(func() error {
			_, err := o.stream.Write(filled)
			return err
		})
	}
	member, last := o.stream.compressor.compress(o.member, filled), filled[len(filled)-1]
	return o.queue(&o.member, func() error { return o.stream.writeMember(member, last) })
}

func (o *outlet) Queue(write func() error) error { return o.queue(&o.buf, write) }

// queue has write called in turn. If that is still to come, it replaces *buf, which write reads.
func (o *outlet) queue(buf *[]byte, write func() error) error {
	var spare []byte
	deferrer, mayDefer := o.waiter.(turn.Deferrer)
	if mayDefer {
		spare = o.spares.take()
	}
	if spare == nil {
		if err := o.Wait(); err != nil {
			return err
		}
		return write()
	}
	// If the write ends before Defer returns, the worker keeps its own buffer, which is still in its cache, and puts
	// the spare back. Otherwise it takes the spare, and the write frees the full one. settled tells which came first.
	var settled atomic.Bool
	full := *buf
	err := deferrer.Defer(func() error {
		err := write()
		if settled.Swap(true) {
			o.spares.put(full)
		}
		return err
	})
	if settled.Swap(true) {
		o.spares.put(spare)
	} else {
		*buf = spare
	}
	return err
}

func (o *outlet) Wait() error {
	if o.waiter == nil {
		return nil
	}
	return o.waiter.Wait()
}

// A bufferPool holds the spare buffers of an output.
type bufferPool struct {
	mu   sync.Mutex
	free [][]byte
}

// take returns a buffer, or nil if there is none.
func (p *bufferPool) take() []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.free) - 1
	if last < 0 {
		return nil
	}
	buf := p.free[last]
	p.free = p.free[:last]
	return buf
}

func (p *bufferPool) put(buf []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free = append(p.free, buf)
}
