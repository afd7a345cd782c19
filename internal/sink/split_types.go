package sink

import (
	"fmt"

	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/format/parquet"
	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/vfs"
)

// This file keeps the types of a Parquet folder alike when it is updated. Some readers take them from one file,
// and round the values of the others to fit. Each update checks itself, so two of the old files speak for all:
// the first by name, and the last, which has any column that came later.

// settleTypes gives the files their types once their writer has started: those of the folder, if they hold the values.
func (s *Split) settleTypes() error {
	if s.survey == nil {
		return nil
	}
	preferred := map[string]*typed.Type{}
	for _, name := range s.out.options.dest.folder.Staying() {
		for column, t := range s.typesIn(name) {
			preferred[column] = t
		}
	}
	return s.parquet.Settle(s.survey.census, preferred)
}

// checkOldTypes is for when the new files are written, and so it is known which of the old ones stay.
func (s *Split) checkOldTypes() error {
	if s.parquet == nil || s.written == 0 {
		return nil
	}
	for _, name := range s.out.options.dest.folder.Staying() {
		old := s.typesIn(name)
		for column, t := range s.parquet.Types() {
			if before := old[column]; before != nil && !before.Same(t) && t.Kind != typed.Nothing {
				return fmt.Errorf("the column %s would have the type %s, and has %s in %s; declare that with --types, "+
					"or write a new folder with a type that holds the values of both",
					row.Quote(column), row.Shorten([]byte(t.String()), 200), row.Shorten([]byte(before.String()), 200), escape.String(name))
			}
		}
	}
	return nil
}

// typesIn returns the types of the columns that have values in a file. One that cannot be read has none: it is not the job's input.
func (s *Split) typesIn(name string) map[string]*typed.Type {
	data, err := vfs.Open(s.out.env.FS, name)
	if err != nil {
		return nil
	}
	defer data.Close()
	info, err := data.Stat()
	if err != nil {
		return nil
	}
	file, err := parquet.Open(data, info.Size(), int64(s.out.env.MaxRow())) // no long row is at hand
	if err != nil {
		return nil
	}
	defer file.Close()
	types := map[string]*typed.Type{}
	for _, column := range file.Schema.Columns {
		if t, err := typed.Of(column); err == nil && t.Kind != typed.Nothing {
			types[column.Name] = t
		}
	}
	return types
}
