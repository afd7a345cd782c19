package cli

import (
	"bytes"
	"io"
	"sync"

	"github.com/xsort/xsort/internal/escape"
)

// A console is stderr, shared by messages and the progress bar. It is safe for concurrent use.
type console struct {
	mu     sync.Mutex
	file   io.Writer
	barred bool // the cursor's line holds the bar
	closed bool // no more bars
}

const eraseLine = "\x1b[K"

// Write writes one message, as one line whatever the user's text in it holds.
func (c *console) Write(message []byte) (int, error) {
	const longest = 4000 // bytes: about a screenful
	text := bytes.TrimSuffix(message, []byte("\n"))
	line := escape.Append(nil, escape.Cut(text, longest))
	if len(text) > longest {
		line = append(line, "..."...)
	}
	return len(message), c.print(string(line) + "\n")
}

// print writes text as it is, in place of the bar.
func (c *console) print(text string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.barred {
		text, c.barred = eraseLine+text, false
	}
	_, err := io.WriteString(c.file, text)
	return err
}

// showBar draws the bar and leaves the cursor before it. It never moves up a line, where it would wipe out
// what another command of the pipeline has printed.
func (c *console) showBar(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		c.barred = true
		_, _ = io.WriteString(c.file, line+eraseLine+"\r")
	}
}

// closeBar removes the bar for good.
func (c *console) closeBar() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.barred {
		_, _ = io.WriteString(c.file, eraseLine)
	}
	c.barred, c.closed = false, true
}
