package stream

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/rawfile"
)

const (
	gzipMagic      = "\x1f\x8b\x08"
	zstdMagic      = "\x28\xb5\x2f\xfd"
	xzMagic        = "\xfd7zXZ\x00"
	lz4Magic       = "\x04\x22\x4d\x18"
	lz4LegacyMagic = "\x02\x21\x4c\x18"
	// A bzip2 stream has its level, and then a block or its end.
	bzip2Magic, emptyBzip2Magic = "BZh?1AY&SY", "BZh?\x17rE8P\x90"
	// skippableMagic follows a byte from 0x50 to 0x5f at the start of a skippable zstd frame, as pzstd writes them.
	skippableMagic = "\x2a\x4d\x18"
)

// parquetMagics have the byte that starts a page or a footer, or the length of an encrypted one, since text may start with PAR1.
var parquetMagics = []string{"PAR1\x15", "PAR1\x19", "PAR1\x00\x00", "PAR1???\x00", "PARE???\x00", "PARE\x15", "PARE\x1c"}

// A foreignFormat is one that is not read, and must not be taken for lines.
type foreignFormat struct {
	what, remedy string
	// Each magic has a byte that text lacks, or is too long to occur by chance. A ? stands for any byte.
	magics []string
}

// tarName stands for the fields of a tar header that come before its magic.
var tarName = strings.Repeat("?", 257)

var foreignFormats = []foreignFormat{
	{"an lzip file", "pipe it through lzip -dc", []string{"LZIP\x01"}},
	{"an lzma file", "pipe it through xz -dc -F lzma", []string{"\x5d\x00\x00??\xff\xff\xff\xff\xff\xff\xff\xff"}},
	{"a compress (.Z) file", "pipe it through gzip -dc", []string{"\x1f\x9d\x90"}},
	{"a Snappy or S2 stream", "decompress it first", []string{"\xff\x06\x00\x00sNaPpY", "\xff\x06\x00\x00S2sTwO"}},
	{"an empty zip, or one in several parts", "unpack it first", []string{zipEnd, zipDescriptor}},
	{"a 7z or RAR archive", "unpack it first", []string{"7z\xbc\xaf\x27\x1c", "Rar!\x1a\x07"}},
	{"an Excel workbook", "save it as CSV", []string{"\xd0\xcf\x11\xe0\xa1\xb1"}},
	{"an Arrow or Avro file", "export it as CSV or JSON Lines", []string{"ARROW1\x00\x00", "Obj\x01"}},
	{"a tar archive", "pipe the file in it through tar -xO", []string{tarName + "ustar\x00", tarName + "ustar  \x00"}},
	{"an SQLite database", "export a table as CSV", []string{"SQLite format 3\x00"}},
}

// packingOf tells from its first bytes how a stream is packed, and refuses a format that is not read.
func packingOf(r *format.Lookahead) (Packing, error) {
	switch {
	case r.StartsWith(rawfile.Magic):
		return Raw, nil
	case slices.ContainsFunc(parquetMagics, r.StartsWith):
		return Parquet, nil
	case r.StartsWith(gzipMagic):
		return Gzip, nil
	case r.StartsWith(zstdMagic), startsWithSkippableFrame(r):
		return Zstd, nil
	case r.StartsWith(xzMagic):
		return Xz, nil
	case r.StartsWith(bzip2Magic), r.StartsWith(emptyBzip2Magic):
		return Bzip2, nil
	case r.StartsWith(lz4Magic), r.StartsWith(lz4LegacyMagic):
		return Lz4, nil
	case r.StartsWith(zipEntry):
		return Zip, nil
	}
	for _, foreign := range foreignFormats {
		for _, magic := range foreign.magics {
			if r.StartsWith(magic) {
				return Plain, fmt.Errorf("it is %s, which is not read directly; %s", foreign.what, foreign.remedy)
			}
		}
	}
	return Plain, nil
}

func startsWithSkippableFrame(r *format.Lookahead) bool {
	first := r.Peek(1)
	return len(first) == 1 && first[0]&0xf0 == 0x50 && r.StartsWith("?"+skippableMagic)
}

// checkStub refuses a file that ends before the magic bytes that its name promises: a failed copy, not an empty table.
func checkStub(name string, r *format.Lookahead) error {
	content, compression := format.Extensions(name)
	if compression == "" && content != ".raw" && content != ".parquet" {
		return nil
	}
	start := string(r.Peek(len(rawfile.Magic)))
	isCut := func(magic string) bool { return len(start) < len(magic) && strings.HasPrefix(magic, start) }
	switch {
	case start == "":
		return errors.New("it is empty, as no whole file of its kind is; get a whole copy")
	case isCut(gzipMagic), isCut(zstdMagic), isCut(xzMagic), isCut(lz4Magic), isCut(zipEntry), isCut(rawfile.Magic), isCut(parquetMagics[0]),
		compression == ".bz2" && strings.HasPrefix("BZh", start[:min(len(start), 3)]) && len(r.Peek(len(bzip2Magic))) < len(bzip2Magic):
		return errors.New("it is cut short; get a whole copy")
	}
	return nil
}
