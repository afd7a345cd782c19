package inspect

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/rawcheck"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/sink"
)

// A lister adds at most the given number of rows about a block to w, and returns how many it added.
type lister func(w *sink.Writer, f *file, b *block, most int64) (int64, error)

// list writes rows about every block of the inputs, up to --head. Each worker calls newLister once.
func (o *operator) list(newLister func() lister) error {
	s, wanted := o.scanner, o.options.Head
	writers, listers := make([]*sink.Writer, len(s.buffers)), make([]lister, len(s.buffers))
	for i := range listers {
		writers[i], listers[i] = o.out.NewWriter(), newLister()
	}
	return eachFile(s.env, o.options.Files, func(f *file) error {
		_, err := s.scan(f, func(worker int, b *block) error {
			w, most := writers[worker], int64(b.Len())
			if wanted != All {
				most = min(most, wanted)
			}
			if most == 0 {
				return errEnough
			}
			w.Begin(b.Turn)
			added, err := listers[worker](w, f, b, most)
			if err == nil {
				err = w.End()
			}
			if err == nil && wanted != All {
				if wanted -= added; wanted == 0 {
					return errEnough
				}
			}
			return err
		})
		return err
	})
}

func blocksTable() (text.Schema, *text.RowWriter, error) {
	schema, writer, err := text.NewTable(text.CSV(), "file", "block", "offset", "rows", "codec", "stored_bytes", "plain_bytes", "first_key", "last_key")
	for i, column := range schema.Columns {
		if column.Name != "file" && column.Name != "codec" && !strings.HasSuffix(column.Name, "_key") {
			schema.Columns[i].Type = "num"
		}
	}
	return schema, writer, err
}

// listBlocks writes a table with a row for each block.
func (o *operator) listBlocks() error {
	return o.list(func() lister {
		var current *segment
		var show func(key []byte) string
		var row []byte
		return func(w *sink.Writer, f *file, b *block, _ int64) (_ int64, err error) {
			if b.segment != current {
				current, show = b.segment, orderOf(&b.segment.header).newShower()
			}
			number := func(n int64) []byte { return strconv.AppendInt(nil, n, 10) }
			row, err = o.blocks.AppendRow(row[:0], [][]byte{
				[]byte(escape.String(f.name)), number(b.number + 1), number(b.frame.Offset), number(int64(b.Len())),
				[]byte(b.frame.Codec.String()), number(int64(b.frame.Stored)), number(int64(b.frame.Plain)),
				[]byte(show(indexKey(b.Key(0)))), []byte(show(indexKey(b.Key(b.Len() - 1)))),
			}, nil)
			if err == nil {
				w.Add(nil, row)
			}
			return 1, err
		}
	})
}

// listKeys writes a line for each row: its stored key in hexadecimal, a tab, and the front of the row, escaped.
func (o *operator) listKeys() error {
	const shownRow = 200
	const rest = escape.MaxGrowth*shownRow + 32
	return o.list(func() lister {
		return func(w *sink.Writer, f *file, b *block, most int64) (int64, error) {
			header := &b.segment.header
			if len(header.Order) == 0 && header.Payload == rawfile.PayloadText && !header.RowIsKey {
				return 0, fmt.Errorf("%s: it is not sorted, and so stores no keys; sort it with xsort", f.name)
			}
			for i := range int(most) {
				line := append(hex.AppendEncode(w.Space(2*len(b.Key(i))+rest), b.Key(i)), '\t')
				row := rawcheck.Row(&b.Block, header, i)
				switch {
				case header.Payload != rawfile.PayloadText || header.Text == nil || header.Text.Format == text.Typed.String():
					w.Commit(nil, fmt.Appendf(line, "(%d bytes)", len(row)))
					continue
				case header.Text.Format != text.Lines.String():
					row = text.CSV().Body(row)
				}
				line = escape.Append(line, escape.Cut(row, shownRow))
				if len(row) > shownRow {
					line = append(line, "..."...)
				}
				w.Commit(nil, line)
			}
			return most, nil
		}
	})
}
