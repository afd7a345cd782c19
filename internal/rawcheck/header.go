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
	case len(schema.Dialect.Terminate(slices.Clone(schema.Preamble))) > len(schema.Preamble):
		return errors.New("its preamble has no line end")
	case h.RowIsKey && format != text.Lines:
		return errRowIsKey
	case format == text.Typed:
		return errors.New("only the commands may write typed rows")
	case format == text.Delimited && len(schema.Columns) == 0:
		return errors.New("it describes delimited text, but has no Columns")
	case len(schema.Header) == 0:
		return nil
	case format != text.Delimited:
		return errors.New("it has a header line, which only delimited text can have")
	}
	return checkHeaderLine(schema)
}

// checkHeaderLine holds the header line, after any `sep=` line, against the columns.
func checkHeaderLine(schema text.Schema) error {
	d, line := schema.Dialect, schema.Header
	if head, err := text.ReadHead(line, true, d, text.Unquoted); err == nil {
		line = line[head.Start:]
	}
	if d.FirstRow(line, true) != len(line) || len(d.Body(line)) == len(line) {
		return errors.New("its header line is not one row with its line end")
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
