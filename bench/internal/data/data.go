// Package data generates the inputs of the benchmarks and load tests.
//
// An input's bytes follow from its definition, the seed and the scale alone.
// A Store writes each file once, atomically, and finds it again by its name.
package data

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/zeebo/xxh3"
)

// Type is a column's type, as the peers are told it.
type Type int

// The types of generated columns.
const (
	Text Type = iota
	Int
	Money // two decimals
	Float
	Date
)

// Column is a named, typed field of a table.
type Column struct {
	Name string
	Type Type
}

// Input defines a generated file. The extension of Name gives its format and compression.
type Input struct {
	Name      string
	Rows      int      // at scale 1
	Fixed     bool     // Rows does not follow the scale
	Transient bool     // too large to keep after the last job that reads it
	Columns   []Column // a file of lines has one
	Window    int      // of zstd, where it matters
	Row       func(g *Gen)
	Separator string // where it is not that of the format
	Escaped   bool   // backslashes protect its quotes

	// From is set for a file that a peer writes, with the rows of that input in the order of OrderBy.
	From    *Input
	OrderBy string
}

// Format is the extension that lies under any compression: "csv", "tsv", "jsonl" or "txt".
func Format(name string) string {
	name = strings.TrimSuffix(strings.TrimSuffix(name, ".gz"), ".zst")
	return strings.TrimPrefix(filepath.Ext(name), ".")
}

// As is the same kind of rows under another name and count.
func (in Input) As(name string, rows int) *Input {
	in.Name, in.Rows = name, rows
	return &in
}

// Exported is the same rows in a file that a peer writes.
func (in *Input) Exported(name, orderBy string) *Input {
	exported := in.As(name, in.Rows)
	exported.From, exported.OrderBy = in, orderBy
	return exported
}

// Exactly is As with a count that ignores the scale.
func (in Input) Exactly(name string, rows int) *Input {
	in.Fixed = true
	return in.As(name, rows)
}

// Transiently is the same input, deleted after its use.
func (in Input) Transiently() *Input {
	in.Transient = true
	return &in
}

// RowsIn estimates how many rows make a file of the given size, before compression.
func (in Input) RowsIn(size int64) int {
	const sample = 1 << 20
	rows := 1
	for range 2 { // the second round knows how long the row numbers grow
		g := newGen(1, in.Name, rows, 1)
		n := 0
		for ; len(g.row) < sample; n++ {
			g.I = g.IntN(rows)
			in.Row(g)
			g.Byte('\n')
		}
		rows = max(1, int(size*int64(n)/int64(len(g.row))))
	}
	return rows
}

// Store is a directory of generated inputs.
type Store struct {
	Root  string
	Seed  uint64
	Scale float64
}

// Dir holds the files of this seed and scale.
func (s Store) Dir() string {
	if s.Seed == 1 && s.Scale == 1 {
		return s.Root
	}
	return filepath.Join(s.Root, fmt.Sprintf("seed-%d-scale-%g", s.Seed, s.Scale))
}

// Path returns the input's file, which it generates if it is not there yet. Of an Exported one it only generates the source.
func (s Store) Path(in *Input) (string, error) {
	path := filepath.Join(s.Dir(), in.Name)
	if in.From != nil {
		_, err := s.Path(in.From)
		return path, err
	}
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if err := os.MkdirAll(s.Dir(), 0o777); err != nil {
		return "", err
	}
	f, err := os.CreateTemp(s.Dir(), ".generating-*")
	if err != nil {
		return "", err
	}
	defer os.Remove(f.Name())
	if err := errors.Join(s.compress(f, in), f.Chmod(0o644), f.Close()); err != nil {
		return "", fmt.Errorf("generating %s: %w", path, err)
	}
	return path, os.Rename(f.Name(), path)
}

func (s Store) compress(w io.Writer, in *Input) error {
	switch filepath.Ext(in.Name) {
	case ".gz":
		z := gzip.NewWriter(w)
		return errors.Join(s.write(z, in), z.Close())
	case ".zst":
		const toolWindow = 2 << 20 // what the zstd command uses by default
		z, err := zstd.NewWriter(w, zstd.WithWindowSize(max(in.Window, toolWindow)))
		if err != nil {
			return err
		}
		return errors.Join(s.write(z, in), z.Close())
	}
	return s.write(w, in)
}

func (s Store) write(w io.Writer, in *Input) error {
	out := bufio.NewWriterSize(w, 1<<20)
	if sep, ok := map[string]string{"csv": ",", "tsv": "\t"}[Format(in.Name)]; ok {
		names := make([]string, len(in.Columns))
		for i, c := range in.Columns {
			names[i] = c.Name
		}
		fmt.Fprintln(out, strings.Join(names, cmp.Or(in.Separator, sep)))
	}
	g := newGen(s.Seed, in.Name, in.Rows, s.Scale)
	if !in.Fixed {
		g.Rows = g.Scaled(in.Rows)
	}
	for g.I = 0; g.I < g.Rows; g.I++ {
		g.row = g.row[:0]
		in.Row(g)
		if _, err := out.Write(g.Byte('\n').row); err != nil {
			return err
		}
	}
	return out.Flush()
}

// newGen seeds by the name's stem, so that one table has the same rows in every format.
func newGen(seed uint64, name string, rows int, scale float64) *Gen {
	stem, _, _ := strings.Cut(name, ".")
	return &Gen{Rand: rand.New(rand.NewPCG(seed, xxh3.HashString(stem))), Rows: rows, scale: scale, seed: seed}
}
