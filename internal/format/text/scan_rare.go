package text

// scanRare makes a batch of a rare dialect, a row at a time. It is empty if it met only blank rows.
func (s *Scanner) scanRare() (n int, err error) {
	escaped := 0
	var marked [BatchRows]bool // and so free of escapes
	for start := s.at; n < s.maxRows && s.at < s.stretchEnd; {
		text := s.data[s.at:]
		var fields, end int
		var bad *RowError
		if fields, end, marked[n] = s.splitMarked(n); !marked[n] {
			fields, end, bad = s.splitRare(text, n)
		}
		row := text[:afterLineEnd(text, end)]
		alone := end == len(text) || s.at+len(row)-start > BatchBytes
		drop := false
		if bad == nil && (!alone || n == 0) {
			drop, bad = s.screen(row, fields)
		}
		if (alone || bad != nil) && n > 0 {
			s.delimited.next = s.delimited.end // the row's marks are spent
			break
		}
		if bad != nil {
			return 0, s.reject(bad, len(row))
		}
		if drop {
			s.at += len(row)
			continue
		}
		n++
		if alone {
			if err := s.takeRow(0, len(row), s.escapedBytes()); err != nil {
				return 0, err
			}
			break
		}
		s.rows[n-1], s.at, escaped = row, s.at+len(row), escaped+len(row)
	}
	_ = s.reserve(escaped) // the small scratch
	d := &s.dialect
	for _, values := range s.cols {
		for i, raw := range values[:n] {
			if len(raw) == 0 {
				values[i] = nil
			} else if d.Escape != 0 && (!marked[i] || raw[0] == '"') {
				values[i], s.scratch = d.rareValue(raw, s.scratch)
			} else if raw[0] == '"' {
				values[i], s.scratch = d.value(raw, s.scratch)
			}
		}
	}
	return n, nil
}

// splitRare is Dialect.split that keeps the wanted fields, as they are written, for row i of the batch.
func (s *Scanner) splitRare(text []byte, i int) (fields, end int, bad *RowError) {
	d, columns, found := &s.dialect, s.delimited.columns, 0
	for at, more := d.firstField(text), true; more; at, more = d.nextField(text, end) {
		// The usual field has no quote and no escape, and ends at the first stop.
		end = d.nextStop(text, at)
		if c := byteAt(text, end); byteAt(text, at) == '"' || !(c == '\n' || c == d.Sep && d.sepAt(text, end) || c == ' ' && d.Blanks) {
			var fault quoteFault
			if end, fault = d.rareField(text, at); fault != wellQuoted {
				bad = fault.graver(bad, fields+1)
			}
		}
		if found < len(columns) && columns[found] == fields {
			s.cols[found][i] = text[at:end]
			found++
		}
		fields++
	}
	for ; found < len(columns); found++ {
		s.cols[found][i] = nil
	}
	end, _ = d.nextField(text, end)
	return fields, end, bad
}

// escapedBytes returns how much scratch the values of the batch's first row need.
func (s *Scanner) escapedBytes() (n int) {
	for _, values := range s.cols {
		if s.dialect.escaped(values[0]) {
			n += len(values[0])
		}
	}
	return n
}
