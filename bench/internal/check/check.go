// Package check judges a command's output, using none of the product's code.
//
// It reads a row as one line, which holds for every generated input.
package check

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/zeebo/xxh3"
)

// Digest stands for the bytes of a file, once decompressed.
type Digest struct {
	Hash  uint64
	Lines int64
}

// Sum reads a file's digest.
func Sum(path string) (d Digest, err error) {
	err = read(path, func(r io.Reader) error {
		hash, buf := xxh3.New(), make([]byte, 256<<10)
		for {
			n, err := r.Read(buf)
			_, _ = hash.Write(buf[:n]) // it cannot fail
			d.Lines += int64(bytes.Count(buf[:n], []byte{'\n'}))
			if err == io.EOF {
				d.Hash = hash.Sum64()
				return nil
			} else if err != nil {
				return err
			}
		}
	})
	return d, err
}

// EachLine calls visit with each line of a file, without its line feed. The slice is borrowed.
func EachLine(path string, visit func(line []byte) error) error {
	return read(path, func(r io.Reader) error {
		lines := scanLines(r)
		for n := 1; lines.Scan(); n++ {
			if err := visit(lines.Bytes()); err != nil {
				return fmt.Errorf("%s:%d: %w", filepath.Base(path), n, err)
			}
		}
		return lines.Err()
	})
}

func scanLines(r io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 256<<10), 1<<30)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) { // bufio.ScanLines would hide a CR
		if i := bytes.IndexByte(data, '\n'); i >= 0 {
			return i + 1, data[:i], nil
		} else if atEOF && len(data) > 0 {
			return len(data), data, nil
		}
		return 0, nil, nil
	})
	return lines
}

// read hands use the file's content, decompressed as its extension says.
func read(path string, use func(io.Reader) error) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	switch filepath.Ext(path) {
	case ".gz":
		z, err := gzip.NewReader(f)
		if err != nil {
			return err
		}
		return errors.Join(use(z), z.Close())
	case ".zst":
		z, err := zstd.NewReader(f)
		if err != nil {
			return err
		}
		defer z.Close()
		return use(z)
	}
	return use(f)
}
