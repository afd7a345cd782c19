package table

// The second pass of a scan turns marks into slices. In a stretch whose rows all have the same number of fields,
// a column's marks are at a fixed stride.

// sliceRows sets rows[i] to the text from marks[i*stride] to trim bytes before marks[(i+1)*stride].
func sliceRows(rows [][]byte, text []byte, marks []uint16, stride, trim int) {
	from, at := int(marks[0]), 0
	for i := range rows {
		at += stride
		to := int(marks[at])
		rows[i] = text[from : to-trim]
		from = to
	}
}

// sliceFields sets fields[i] to the text from marks[i*stride] to one byte before the mark after it, or to nil if that
// is empty. It reports whether any of them starts with a quote.
func sliceFields(fields [][]byte, text []byte, marks []uint16, stride int) (quotes bool) {
	at := 0
	for i := range fields {
		field := text[marks[at] : marks[at+1]-1]
		if len(field) == 0 {
			field = nil
		} else if field[0] == '"' {
			quotes = true
		}
		fields[i] = field
		at += stride
	}
	return quotes
}

// evenRows returns how many of the first rows end in a line end at their stride, and start with neither
// a space nor sep, as a blank row would.
func evenRows(text []byte, marks []uint16, rows, stride int, sep byte) int {
	from, at := marks[0], 0
	for i := range rows {
		at += stride
		to := marks[at]
		if first := text[from]; text[to-1] == sep || first == sep || first == ' ' {
			return i
		}
		from = to
	}
	return rows
}
