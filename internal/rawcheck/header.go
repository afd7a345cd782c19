package rawcheck

import (
	"errors"
	"fmt"
	"slices"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/rawfile"
)

// CheckHeader returns an error for a header, made by another program, that the commands would misread or refuse.
func CheckHeader(h *rawfile.Header) error {
	switch {
	case len(h.Requires) > 0:
		return fmt.Errorf("it requires %.40q, and no reader knows any feature yet", h.Requires[0])
	case h.Unique && len(h.Order) == 0:
		return errors.New("it sets Unique with no Order, so nothing could check it")
	}
	switch h.Payload {
	case rawfile.PayloadText:
		return checkText(h)
	case rawfile.PayloadStates:
		return errors.New("only the commands may write states, with the record of what they cover; rawcat copies them")
	case "", rawfile.PayloadBytes, rawfile.PayloadMsgpack:
	default:
		return fmt.Errorf("there is no payload %.20q; use bytes, text or msgpack", h.Payload)
	}
	switch {
	case h.Text != nil:
		return errors.New("it has Text, but its Payload is not PayloadText")
	case h.RowIsKey && h.Payload == rawfile.PayloadMsgpack:
		return errRowIsKey
	}
	return nil
}

var errRowIsKey = errors.New("it sets RowIsKey, which is only for lines and bytes")

func checkText(h *rawfile.Header) error {
	if h.Text == nil {
		return errors.New("its Payload is PayloadText, but it has no Text")
	}
	schema, err := text.SchemaOf(*h)
	if err != nil {
		return err
	}
	if schema.Numbers.Mark != 0 && rune(schema.Numbers.Mark) == schema.Numbers.Thousands {
		return errors.New("its decimal mark is also its thousands separator")
	}
	for _, column := range schema.Columns {
		if _, err := key.ParseModifiers(column.Type); err != nil {
			return fmt.Errorf("the type of column %.40q: %w", column.Name, err)
		}
	}
	switch format := schema.Dialect.Format; {
	case h.RowIsKey && format != text.Lines:
		return errRowIsKey
	case format == text.Delimited && len(schema.Columns) == 0:
		return errors.New("it describes delimited text, but has no Columns")
	case len(schema.Header) == 0:
		return nil
	case format != text.Delimited:
		return errors.New("it has a header line, which only delimited text can have")
	}
	return checkHeaderLine(schema)
}

// checkHeaderLine holds the last row of the header line against the columns. A `sep=` line or comments may come before it.
func checkHeaderLine(schema text.Schema) error {
	d, line := schema.Dialect, schema.Header
	for n := d.FirstRow(line, true); 0 < n && n < len(line); n = d.FirstRow(line, true) {
		line = line[n:]
	}
	if len(d.Body(line)) == len(line) {
		return errors.New("its header line has no line end")
	}
	names, err := d.Values(line)
	if err != nil {
		return fmt.Errorf("its header line: %w", err)
	}
	if !slices.Equal(names, schema.Names()) {
		return fmt.Errorf("its header line %.100q does not have the names of its Columns", line)
	}
	return nil
}
