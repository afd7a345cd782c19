package spool

import (
	"io"

	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/tempspace"
)

// A file is temporary space that --stats counts. It is created by its first write.
type file struct {
	env  *job.Env
	temp *tempspace.File
}

func (f *file) size() int64 {
	if f.temp == nil {
		return 0
	}
	return f.temp.Size()
}

func (f *file) Write(p []byte) (int, error) { return f.WriteAt(p, f.size()) }

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	if f.temp == nil {
		f.temp = f.env.Temp.Create()
	}
	n, err := f.temp.WriteAt(p, offset)
	f.env.Meter.SpilledBytes.Add(int64(n))
	return n, err
}

// from returns a reader of all that follows an offset.
func (f *file) from(offset int64) io.Reader {
	return io.NewSectionReader(f.temp, offset, f.size()-offset)
}

func (f *file) close() {
	if f.temp != nil {
		_ = f.temp.Close() // it never fails
		f.temp = nil
	}
}
