package inspect

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/rawcheck"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/sink"
)

// A lister adds at most the given number of rows about a block to w, and returns how many it added.
type lister func(w *sink.Writer, f *file, b *block, most int64) (int64, error)

// list writes rows about every block of the inputs, up to --head. Each worker calls newLister once.
func list(env *job.Env, o Options, schema text.Schema, newLister func() lister) error {
	workers, wanted := env.Workers, o.Head
	if o.Head != All {
		workers = 1
	}
	s, err := newScanner(env, workers)
	if err != nil {
		return err
	}
	defer s.close()
	out, err := sink.Create(env, o.Output, schema)
	if err != nil {
		return err
	}
	defer out.Abort()
	writers, listers := newWriters(out, workers), make([]lister, workers)
	for i := range listers {
		listers[i] = newLister()
	}
	err = eachFile(env, o.Files, func(f *file) error {
		_, err := s.scan(f, func(worker int, b *block) error {
			w, most := writers[worker], int64(b.Len())
			if wanted != All {
				most = min(most, wanted)
			}
			if most == 0 {
				return errEnough
			}
			w.Begin(b)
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
	if err != nil {
		return err
	}
	return out.Commit()
}

// listBlocks writes a table with a row for each block.
func listBlocks(env *job.Env, o Options) error {
	var columns []text.Column
	for _, column := range strings.Fields("file block:num offset:num rows:num codec stored_bytes:num plain_bytes:num first_key last_key") {
		name, declared, _ := strings.Cut(column, ":")
		columns = append(columns, text.Column{Name: name, Type: declared})
	}
	schema, writer, err := tableOf(text.CSV(), columns)
	if err != nil {
		return err
	}
	if o.Output.To == format.Unknown && o.Output.Path == "" {
		o.Output.To = format.Table
	}
	return list(env, o, schema, func() lister {
		var current *segment
		var show func(key []byte) string
		var row []byte
		return func(w *sink.Writer, f *file, b *block, _ int64) (_ int64, err error) {
			if b.segment != current {
				current, show = b.segment, orderOf(&b.segment.header).newShower()
			}
			number := func(n int64) []byte { return strconv.AppendInt(nil, n, 10) }
			row, err = writer.AppendRow(row[:0], [][]byte{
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
func listKeys(env *job.Env, o Options) error {
	const shownRow = 200
	const rest = escape.MaxGrowth*shownRow + 32
	return list(env, o, text.Schema{}, func() lister {
		return func(w *sink.Writer, f *file, b *block, most int64) (int64, error) {
			header := &b.segment.header
			if len(header.Order) == 0 && header.Payload == rawfile.PayloadText && !header.RowIsKey {
				return 0, fmt.Errorf("%s: it is not sorted, and so stores no keys; sort it with xsort", f.name)
			}
			for i := range int(most) {
				line := append(hex.AppendEncode(w.Space(2*len(b.Key(i))+rest), b.Key(i)), '\t')
				row := rawcheck.Row(&b.Block, header, i)
				switch {
				case header.Payload != rawfile.PayloadText || header.Text == nil:
					w.Commit(nil, fmt.Appendf(line, "(%d bytes)", len(row)))
					continue
				case header.Text.Format != text.Lines.String():
					row = text.CSV().Body(row)
				}
				if line = escape.Append(line, escape.Cut(row, shownRow)); len(row) > shownRow {
					line = append(line, "..."...)
				}
				w.Commit(nil, line)
			}
			return most, nil
		}
	})
}
