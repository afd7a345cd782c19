package cli

import "sync/atomic"

// programCode keeps the program's own pages out of a small cap, as far as they are not in use.
//
// Linux answers a fault in a mapped file by mapping all the cached pages around it, so that soon
// the whole of a program and its libraries count as resident, which is half of the smallest cap. It
// stops at the end of a mapping. So the mappings are cut into small ones, and then the pages that
// are no longer needed are dropped. Elsewhere there are no mappings to cut.
type programCode struct {
	mappings []mapping
	fine     atomic.Bool // they are in pieces of finePiece
}

type mapping struct {
	start, end uintptr
	// clean says that no page has been written to, as relocations do. Dropping it would undo the write.
	clean bool
}

// Each piece costs a system call, and a fault when it is used. mem.Budget allows for the fine ones.
const coarsePiece, finePiece = 64 << 10, 8 << 10

func findProgramCode() *programCode { return &programCode{mappings: fileMappings()} }

// trim cuts the mappings into pieces of a size, and drops their pages. It does nothing to nil.
func (c *programCode) trim(piece uintptr) {
	if c == nil {
		return
	}
	for _, m := range c.mappings {
		m.cut(piece)
	}
	c.fine.Store(piece == finePiece)
	c.drop()
}

// dropIfFine drops the code that an earlier phase has left behind, unless the job is still too small to need that.
func (c *programCode) dropIfFine() {
	if c.fine.Load() {
		c.drop()
	}
}

func (c *programCode) drop() {
	for _, m := range c.mappings {
		if m.clean {
			m.drop()
		}
	}
}
