package check

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
)

// JoinFolder writes the CSV files of a split result as one, in order of their paths, with a last column for the name of each row's folder.
func JoinFolder(dir, joined string) error {
	paths, err := filepath.Glob(filepath.Join(dir, "*", "*"))
	if err != nil {
		return err
	}
	file, err := os.Create(joined)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	for i := 0; i < len(paths) && err == nil; i++ {
		folder, isHeader := filepath.Base(filepath.Dir(paths[i])), true
		err = EachLine(paths[i], func(line []byte) (err error) {
			if !isHeader {
				_, err = fmt.Fprintf(out, "%s,%s\n", line, folder)
			} else if i == 0 {
				_, err = fmt.Fprintf(out, "%s,folder\n", line)
			}
			isHeader = false
			return err
		})
	}
	return cmp.Or(err, out.Flush(), file.Close())
}
