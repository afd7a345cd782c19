package source

import "github.com/xsort/xsort/internal/vfs"

// A pipe is an input whose writer may take any time.
type pipe struct {
	fd      int          // -1 if there is none to watch
	stopped func() error // reports that the job has ended for another reason
}

func newPipe(file vfs.File, fifo bool) *pipe {
	p := &pipe{fd: int(file.Fd())}
	if fifo {
		vfs.WidenPipe(int(file.Fd()))
	}
	return p
}

// wait returns once a read will not block, or the job has stopped: an error in rows that were read
// already must not wait for the writer's next row.
func (p *pipe) wait() error {
	const patienceMillis = 50
	for p.fd >= 0 && p.stopped != nil && !readable(p.fd, patienceMillis) {
		if err := p.stopped(); err != nil {
			return readError{err}
		}
	}
	return nil
}
