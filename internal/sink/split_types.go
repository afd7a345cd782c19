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
// and round the values of the others to fit.

// An oldType is that of a column in a file that stays.
type oldType struct {
	*typed.Type
	file string
}

// oldTypes returns those of the result's columns, by folded name. Each update checks itself, so one file speaks for all that have a column.
func (s *Split) oldTypes() map[string]oldType {
	var names []string
	for _, name := range s.parquet.Names() {
		names = append(names, row.FoldName(name))
	}
	found := map[string]oldType{}
	for file := range s.out.options.dest.folder.Staying() {
		types, lacking := s.typesIn(file), false
		for _, name := range names {
			if t := types[name]; t != nil && found[name].Type == nil {
				found[name] = oldType{t, file}
			}
			lacking = lacking || found[name].Type == nil
		}
		if !lacking || s.out.env.Context.Err() != nil {
			break
		}
	}
	return found
}

// settleTypes gives the files their types once their writer has started: those of the folder, if they hold the values.
func (s *Split) settleTypes() error {
	if s.survey == nil {
		return nil
	}
	old := s.oldTypes()
	return s.parquet.Settle(s.survey.census, func(name string) *typed.Type { return old[row.FoldName(name)].Type })
}

// checkOldTypes is for when the new files are written, and so it is known which of the old ones stay.
func (s *Split) checkOldTypes() error {
	if s.parquet == nil || s.written == 0 {
		return nil
	}
	old := s.oldTypes()
	for c, name := range s.parquet.Names() {
		if t, before := s.parquet.Type(c), old[row.FoldName(name)]; before.Type != nil && !before.Same(t) && t.Kind != typed.Nothing {
			return fmt.Errorf("the column %s would have the type %s, and has %s in %s; pipe the result to a rawcat that declares that with --types, "+
				"or write a new folder with a type that holds the values of both",
				row.Quote(name), row.Shorten([]byte(t.String()), 200), row.Shorten([]byte(before.String()), 200), escape.String(before.file))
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
			types[row.FoldName(column.Name)] = t
		}
	}
	return types
}
