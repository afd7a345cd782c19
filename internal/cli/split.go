package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/xsort/xsort/internal/folder"
	"github.com/xsort/xsort/internal/sink"
)

func (s *settings) defineSplit(flags *pflag.FlagSet) {
	flags.Func("split-by", "write a file for each value of `COLUMNS` into the folder that -o names, as in DIR/month=2024-01/part.csv",
		s.output.Columns.AddSplit)
	flags.BoolVar(&s.output.Update, "update", false, "with --split-by, replace the files of the values that occur, and leave all else in the folder")
	flags.Func("max-files", fmt.Sprintf("with --split-by, allow `N` files (default: %d)", sink.DefaultMaxFiles),
		Count(1, func(n int64) { s.output.MaxFiles = n }))
}

func (s *settings) checkSplit() error {
	o, in := &s.output, &s.input
	switch {
	case !o.Splits() && (o.Update || o.MaxFiles > 0):
		return errors.New("--update and --max-files go with --split-by COLUMNS")
	case !o.Splits():
		return nil
	case o.Path == "" || o.Path == "-":
		return errors.New("--split-by writes a folder; name it with -o")
	case o.Update && (in.Shard.N > 1 || in.Part.N > 1 || in.ByteRange.Given):
		return errors.New("with --update, each piece of the input would replace the files of the others; " +
			"give each a folder of its own, such as DIR/1 and DIR/2, and read DIR")
	}
	o.Path = folder.TrimSeparators(o.Path)
	return nil
}
