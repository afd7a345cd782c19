package checkpoint

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/vfs"
)

// inputs identify a job's files. They are hashes, so a manifest is as small for thousands of files as for one.
type inputs struct {
	// Contents covers the paths of all, and the contents of those that the output does not replace.
	Contents uint64
	// Times covers when the latter were modified.
	Times uint64

	// InPlace says that the output replaces an input, which the rest describes.
	InPlace      bool
	Replaced     content
	ReplacedTime int64
}

// A content identifies the bytes of a file.
type content struct {
	Size int64
	// Hash is of both ends and of stretches between them, since a copy can keep a file's time.
	Hash uint64
	// Whole says that Hash is of all bytes instead.
	Whole bool
}

// Sixteen stretches are a quarter of a MiB for each file, and all of a small one.
const stretches, stretchSize = 16, 16 << 10

// A sampler takes the contents of files, one at a time.
type sampler struct {
	fsys vfs.FS
	hash xxh3.Hasher
	buf  [stretchSize]byte
}

func (s *sampler) contentOf(file *io.SectionReader, whole bool) (c content, err error) {
	c = content{Size: file.Size(), Whole: whole}
	s.hash.Reset()
	if whole || c.Size <= stretches*stretchSize {
		err = s.add(file, 0, c.Size)
	} else {
		for i := int64(0); i < stretches && err == nil; i++ {
			err = s.add(file, (c.Size-stretchSize)*i/(stretches-1), stretchSize)
		}
	}
	c.Hash = s.hash.Sum64()
	return c, err
}

func (s *sampler) add(file io.ReaderAt, offset, n int64) error {
	_, err := io.CopyBuffer(&s.hash, io.NewSectionReader(file, offset, n), s.buf[:])
	return err
}

// read returns the content of a named file.
func (s *sampler) read(name string, whole bool) (content, fs.FileInfo, error) {
	info, err := s.fsys.Stat(name) // opening a FIFO would wait for its writer
	if err != nil {
		return content{}, nil, err
	}
	if !info.Mode().IsRegular() {
		return content{}, nil, errors.New("--checkpoint cannot go back to a place in a pipe or a device; name a file")
	}
	f, err := vfs.Open(s.fsys, name)
	if err != nil {
		return content{}, nil, err
	}
	defer f.Close() // it was only read
	c, err := s.contentOf(io.NewSectionReader(f, 0, info.Size()), whole)
	return c, info, err
}

func fileError(name string, err error) error {
	return fmt.Errorf("%s: %w", escape.String(name), vfs.Cause(err))
}

func describeInputs(fsys vfs.FS, work Job) (in inputs, err error) {
	if len(work.Files) == 0 || slices.Contains(work.Files, "-") {
		return in, errors.New("--checkpoint cannot go back to a place in stdin; name the input files")
	}
	here, err := filepath.Abs(".")
	if err != nil {
		return in, err
	}
	output, outputErr := fsys.Stat(work.Output) // one that is not there replaces no input
	s, contents, times := &sampler{fsys: fsys}, xxh3.New(), xxh3.New()
	for _, name := range work.Files {
		c, info, err := s.read(name, false)
		if err != nil {
			return in, fileError(name, err)
		}
		if !filepath.IsAbs(name) {
			name = filepath.Join(here, name)
		}
		_, _ = fmt.Fprintf(contents, "%q", name) // a hash does not fail
		if outputErr == nil && os.SameFile(info, output) {
			in.InPlace, in.Replaced, in.ReplacedTime = true, c, info.ModTime().UnixNano()
			continue
		}
		_, _ = fmt.Fprintln(contents, c.Size, c.Hash)
		_, _ = fmt.Fprintln(times, info.ModTime().UnixNano())
	}
	in.Contents, in.Times = contents.Sum64(), times.Sum64()
	return in, nil
}
