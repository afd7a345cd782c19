package stream

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path"
	"strings"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zip"

	"github.com/xsort/xsort/internal/row"
)

// A zip file is read from its front, by the local headers of PKWARE's APPNOTE 4.3, so that it can come down a pipe.

const (
	zipEntry      = "PK\x03\x04"
	zipDirectory  = "PK\x01\x02"
	zipEnd        = "PK\x05\x06"
	zipDescriptor = "PK\x07\x08"

	zipEncrypted     = 1 << 0
	zipHasDescriptor = 1 << 3 // the checksum and the sizes follow the data
	zip64Extra       = 1
)

// A refusal is a stream that is whole, but is not read.
type refusal struct{ error }

// isLitter reports whether an entry is a folder, or what macOS adds to each file.
func isLitter(name string) bool {
	return strings.HasSuffix(name, "/") || strings.HasPrefix(name, "__MACOSX/") || path.Base(name) == ".DS_Store"
}

// checkMember refuses an entry that is part of a workbook, or that follows another.
func checkMember(name, earlier string) error {
	folder, _, _ := strings.Cut(name, "/")
	switch {
	case name == "[Content_Types].xml", name == "mimetype", strings.HasSuffix(name, ".rels"),
		(folder == "xl" || folder == "docProps") && strings.HasSuffix(name, ".xml"):
		return refusal{errors.New("it is an Excel workbook or another office document, which is not read directly; save it as CSV")}
	case earlier != "":
		return refusal{fmt.Errorf("it is a zip of several files, such as %s and %s; unpack it, or pipe one through unzip -p ZIP FILE",
			row.Quote(earlier), row.Quote(name))}
	}
	return nil
}

// checkZip refuses at once a regular file whose directory shows that reading it would fail in the end.
func checkZip(s *Stream) error {
	const mostDirectory = 128 << 10 // a larger one would take memory, and is left to the reading
	archive, err := zip.NewReader(&meteredFile{s, mostDirectory}, s.Size())
	if err != nil {
		return nil //nolint:nilerr // reading says what is wrong
	}
	var earlier string
	for _, entry := range archive.File {
		if isLitter(entry.Name) {
			continue
		}
		if err := checkMember(entry.Name, earlier); err != nil {
			return err
		}
		earlier = entry.Name
	}
	return nil
}

// A meteredFile ends once so many bytes have been read.
type meteredFile struct {
	io.ReaderAt
	left int
}

func (f *meteredFile) ReadAt(p []byte, offset int64) (int, error) {
	if f.left -= len(p); f.left < 0 {
		return 0, io.ErrUnexpectedEOF
	}
	return f.ReaderAt.ReadAt(p, offset)
}

// A zipHeader is the fixed part of a local header, after its signature.
type zipHeader struct {
	Version, Flags, Method, Time, Date uint16
	Checksum, PackedSize, Size         uint32
	NameSize, ExtraSize                uint16
}

// A zipReader reads the one file of an archive.
type zipReader struct {
	packed *bufio.Reader
	name   string // of that file

	// Of the current entry.
	header   zipHeader
	data     io.Reader
	checksum uint32

	inflater io.ReadCloser
}

func openZip(packed *bufio.Reader) (*zipReader, error) {
	z := &zipReader{packed: packed}
	err := z.findFile()
	if err == io.EOF {
		err = refusal{errors.New("it is a zip with no file in it; get a whole copy")}
	}
	return z, err
}

func (z *zipReader) Read(p []byte) (int, error) {
	n, err := z.readEntry(p)
	if err == io.EOF {
		err = z.findFile()
	}
	return n, err
}

// findFile opens the next entry that is no litter, or returns io.EOF at the directory.
func (z *zipReader) findFile() error {
	for {
		name, err := z.openEntry()
		if err != nil {
			return err
		}
		if !isLitter(name) {
			err := checkMember(name, z.name)
			z.name = name
			return err
		}
		if _, err := io.Copy(io.Discard, readerFunc(z.readEntry)); err != nil {
			return err
		}
	}
}

func (z *zipReader) openEntry() (name string, err error) {
	signature, err := z.take(len(zipEntry))
	switch {
	case err != nil:
		return "", err
	case string(signature) == zipDirectory:
		return "", z.passDirectory()
	case string(signature) != zipEntry:
		return "", errors.New("an entry has no header")
	}
	h := &z.header
	fixed, err := z.take(binary.Size(h))
	if err != nil {
		return "", err
	}
	_, _ = binary.Decode(fixed, binary.LittleEndian, h) // it has the size
	rest, err := z.take(int(h.NameSize) + int(h.ExtraSize))
	if err != nil {
		return "", err
	}
	name = string(rest[:h.NameSize])
	return name, z.openData(name, rest[h.NameSize:])
}

func (z *zipReader) openData(name string, extra []byte) error {
	h := &z.header
	size := storedSize(h, extra)
	z.checksum = 0
	switch unsized := size == 0 && h.Flags&zipHasDescriptor != 0 && !strings.HasSuffix(name, "/"); {
	case h.Flags&zipEncrypted != 0:
		return refusal{errors.New("it is a zip with a password; pipe it through unzip -p")}
	case h.Method == zip.Store && !unsized:
		z.data = io.LimitReader(z.packed, size) // the checksum or the directory shows one that is cut short
	case h.Method != zip.Deflate:
		return refusal{errors.New("it is a zip that is packed in a rare way; pipe it through unzip -p")}
	case z.inflater == nil:
		z.inflater = flate.NewReader(z.packed)
		z.data = z.inflater
	default:
		z.data = z.inflater
		return z.inflater.(flate.Resetter).Reset(z.packed, nil)
	}
	return nil
}

// storedSize returns the size of an entry, which from 4 GiB on is the first value of an extra field.
func storedSize(h *zipHeader, extra []byte) int64 {
	const head, value = 4, 8
	for h.Size == 1<<32-1 && len(extra) >= head+value {
		if binary.LittleEndian.Uint16(extra) == zip64Extra {
			return int64(binary.LittleEndian.Uint64(extra[head:]))
		}
		extra = extra[min(len(extra), head+int(binary.LittleEndian.Uint16(extra[2:]))):]
	}
	return int64(h.Size)
}

func (z *zipReader) readEntry(p []byte) (int, error) {
	n, err := z.data.Read(p)
	z.checksum = crc32.Update(z.checksum, crc32.IEEETable, p[:n])
	if err == io.EOF {
		err = z.closeEntry()
	}
	return n, err
}

// closeEntry returns io.EOF if the entry's checksum is right.
func (z *zipReader) closeEntry() error {
	const narrow, wide = 12, 20 // a checksum and two sizes
	next, err := z.packed.Peek(len(zipDescriptor) + wide)
	if err != nil { // even a directory is longer
		return unexpected(err)
	}
	if z.header.Flags&zipHasDescriptor != 0 {
		start := 0
		if string(next[:len(zipDescriptor)]) == zipDescriptor {
			start = len(zipDescriptor)
		}
		z.header.Checksum = binary.LittleEndian.Uint32(next[start:])
		// Writers differ on when the sizes are wide, so what follows them has to tell.
		end := start + narrow
		if after := string(next[end:][:len(zipEntry)]); after != zipEntry && after != zipDirectory {
			end = start + wide
		}
		_, _ = z.packed.Discard(end)
	}
	if z.checksum != z.header.Checksum {
		return zip.ErrChecksum
	}
	return io.EOF
}

// passDirectory reads to the end, where a second archive would be lost.
func (z *zipReader) passDirectory() error {
	for ended := false; ; {
		next, err := z.packed.Peek(len(zipEntry))
		switch {
		case err == io.EOF && ended:
			return io.EOF
		case err != nil:
			return unexpected(err)
		case ended && string(next) == zipEntry:
			return refusal{errors.New("it is several zip files joined; name them as separate inputs")}
		}
		ended = ended || string(next) == zipEnd
		_, _ = z.packed.Discard(1)
	}
}

func (z *zipReader) take(n int) ([]byte, error) {
	taken := make([]byte, n)
	_, err := io.ReadFull(z.packed, taken)
	return taken, unexpected(err)
}

func unexpected(err error) error {
	if err == io.EOF {
		return io.ErrUnexpectedEOF
	}
	return err
}
