package text

// A Survey is what a stretch of text shows of its rows by itself, though it starts in the middle of one. Workers
// survey their stretches side by side, and leave only the joins to be done in turn.
type Survey struct {
	end, lines int  // of the last row that ends in the stretch, and the line ends up to there; 0 if none was found
	certain    bool // that holds even if the stretch starts inside quotes
}

// Survey looks for the last row that ends in a stretch.
func (d Dialect) Survey(stretch []byte) (s Survey) {
	if d.Comment != "" && d.Quoted || d.hidesLineEnds() { // only the start of a line shows whether its quotes count
		return s
	}
	if d.Format != Lines {
		stretch = trimLast(stretch, '\r')
	}
	lines, quotes := d.census(stretch)
	if quotes {
		const context = 2 // a separator and its padding, which resync looks back at
		s.end, s.certain = d.lastEndAfterResync(stretch, context), true
	} else if lines > 0 {
		x, y := d.lineEnds()
		s.end = afterLast(stretch, x, y)
	}
	s.lines = lines - d.CountLines(stretch[s.end:])
	return s
}

// CutSurveyed is Cut for text that starts at a row and goes on, from the given offset, with a surveyed stretch.
// It mostly reads only up to that offset.
func (d Dialect) CutSurveyed(buf []byte, at int, s Survey) (n, lines int) {
	lines, quotes := d.census(buf[:at])
	if s.end > 0 && quotes && !s.certain {
		if _, state := d.followQuotes(buf[:at], 0, outside); state == inside {
			return d.Cut(buf, false)
		}
	}
	if s.end == 0 {
		return d.Cut(buf, false)
	}
	if d.Format != Lines && at > 0 && buf[at-1] == '\r' && buf[at] == '\n' {
		lines-- // both sides have counted it
	}
	return at + s.end, lines + s.lines
}
