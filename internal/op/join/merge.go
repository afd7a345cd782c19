package join

import (
	"cmp"
	"sort"

	"github.com/xsort/xsort/internal/source"
)

// A merger joins one worker's chunks of ROWS under --sorted, each row with the window that covers its key.
type merger struct {
	reader  *probeReader
	matcher *matcher
	spooler *rowSpooler
	queue   *windowQueue
	window  *window // the last that the chunk has needed, or nil
}

func (m *merger) joinChunk(c *source.Chunk) error {
	m.matcher.begin(c)
	err := m.matcher.end(m.reader.each(c, m.join))
	last := m.window
	m.releaseWindow()

	// The check of the order needs the turn now in any case.
	if earlier := c.Wait(); earlier != nil {
		return earlier
	}
	if last != nil && last.index == nil || m.spooler.grace.hasChunks() {
		err = cmp.Or(m.spooler.endChunk(c), err)
	}
	if err != nil || last == nil {
		return err
	}
	return m.queue.retireBefore(last)
}

func (m *merger) join(p probes) (err error) {
	for p.from < p.to {
		if m.window == nil || !m.window.covers(p.keys[p.from]) {
			m.releaseWindow()
			if m.window, err = m.queue.acquire(p.keys[p.from], p.chunk); err != nil {
				return err
			}
		}
		if m.window.index == nil {
			return m.spooler.add(p)
		}
		covered := p
		covered.to = p.from + sort.Search(p.to-p.from, func(i int) bool { return !m.window.covers(p.keys[p.from+i]) })
		m.window.ready()
		if err := m.matcher.join(m.window.index, covered); err != nil {
			return err
		}
		p.from = covered.to
	}
	return nil
}

func (m *merger) releaseWindow() {
	if m.window != nil {
		m.queue.release(m.window)
		m.window = nil
	}
}
