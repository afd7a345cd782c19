package format

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// The compressions that are written.
const (
	Gzip = ".gz"
	Zstd = ".zst"
)

// Extensions of what is never written. Lines that are sorted or copied may be the text of any markup, but a table is not.
const (
	foreignCompressions = ".7z .bgz .br .bz .bz2 .gzip .lz .lz4 .lzma .lzo .rar .snappy .sz .tar .tbz2 .tgz .txz .xz .z .zip .zstd"
	foreignBinaries     = ".accdb .arrow .avro .bam .bson .cbor .dbf .doc .docx .dta .duckdb .feather .h5 .hdf5 .mdb .npy .npz .numbers .ods " +
		".orc .pdf .pickle .pkl .rdata .rds .sas7bdat .sav .sqlite .sqlite3 .xls .xlsb .xlsm .xlsx"
	foreignMarkups = ".geojson .htm .html .sql .toml .xml .yaml .yml"
)

// CheckName refuses a name that promises something else than a file of the given format, which may be Unknown so far.
// It takes the file to be compressed if the name ends in Gzip or Zstd.
func CheckName(path string, holds Format) error {
	content, compression := Extensions(path)
	isIn := func(list string, extension string) bool { return slices.Contains(strings.Fields(list), extension) }
	named := OfExtension(content)
	switch {
	case isIn(foreignCompressions, compression) || isIn(foreignCompressions, content):
		return fmt.Errorf("%s: the name promises a compression or an archive that is not written; end it in %s or %s, or leave that part off",
			path, Gzip, Zstd)
	case isIn(foreignBinaries, content), isIn(foreignMarkups, content) && holds != Unknown && holds != Lines:
		return fmt.Errorf("%s: %s files are not written; name a .csv, .tsv, .jsonl, .parquet or .raw file", path, content)
	case (holds == Parquet || named == Parquet) && compression != "":
		return fmt.Errorf("%s: Parquet is compressed inside, by --compress; leave off the %s", path, compression)
	case named == Unknown, holds == Unknown, holds == named, holds == Lines && !named.Binary():
		return nil
	}
	return fmt.Errorf("%s: the name promises %s, and the file would hold %s; give it another name", path, named, holds)
}

// CheckPlainName is CheckName for a file that is never compressed.
func CheckPlainName(path string, holds Format) error {
	if _, compression := Extensions(path); compression != "" {
		return fmt.Errorf("%s: it is written as plain text; name a file that does not end in %s", path, filepath.Ext(path))
	}
	return CheckName(path, holds)
}

// Binary reports whether the format is no text.
func (f Format) Binary() bool { return f == Raw || f == Msgpack || f == Parquet }
