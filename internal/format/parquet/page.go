package parquet

import (
	"fmt"
	"hash/crc32"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	// usualHeader holds the header of a page whose statistics are short.
	usualHeader = 512
	// longestHeader is far more than the two values in its statistics take with any known writer.
	longestHeader = 1 << 20
)

// A page is where one is stored, and what its header says.
type page struct {
	format.PageHeader
	body    int64 // its offset
	entries int
	encoded format.Encoding
}

// A pageReader reads the pages of any chunks, on one goroutine.
type pageReader struct {
	thrift thriftDecoder
	header []byte
	packed []byte // holds any compressed page
	decompressor
}

// nextPage reads the header of the chunk's next dictionary or page of data, and steps past the page.
func (r *pageReader) nextPage(f *File, c *chunk, p *page) error {
	for {
		if err := r.readHeader(f, c.offset, p); err != nil {
			return err
		}
		c.offset = p.body + int64(p.CompressedPageSize)
		valid := true
		switch p.Type {
		case format.DictionaryPage:
			h := &p.DictionaryPageHeader
			p.entries, p.encoded, valid = int(h.V.NumValues), h.V.Encoding, h.Valid
		case format.DataPage:
			h := &p.DataPageHeader
			p.entries, p.encoded, valid = int(h.V.NumValues), h.V.Encoding, h.Valid
		case format.DataPageV2:
			h := &p.DataPageHeaderV2
			p.entries, p.encoded, valid = int(h.V.NumValues), h.V.Encoding, h.Valid
		}
		if p.Type != format.DictionaryPage {
			c.entries -= int64(p.entries)
		}
		switch {
		case !valid || p.entries < 0 || c.entries < 0 || min(p.CompressedPageSize, p.UncompressedPageSize) < 0 || c.offset > f.dataEnd:
			return damaged("the page at byte %d claims sizes that cannot be", p.body)
		case p.Type == format.DictionaryPage || p.entries > 0:
			return nil
		}
	}
}

func (r *pageReader) readHeader(f *File, offset int64, p *page) error {
	for size := usualHeader; size <= longestHeader; size *= 8 {
		if cap(r.header) < size {
			r.header = make([]byte, size)
		}
		buf := r.header[:min(int64(size), f.dataEnd-offset)]
		if err := readAt(f.data, buf, offset); err != nil {
			return err
		}
		n := measure(buf, thrift.STRUCT, 0)
		*p = page{body: offset + int64(n)}
		if n > 0 && r.thrift.decode(buf[:n], &p.PageHeader) == nil {
			return nil
		}
		if n > 0 || len(buf) < size {
			break
		}
	}
	return damaged("the header of the page at byte %d cannot be decoded", offset)
}

// plainPart returns how many bytes at the front of a page are stored as they are.
func (p *page) plainPart(codec format.CompressionCodec) int {
	h := &p.DataPageHeaderV2.V
	switch {
	case codec == format.Uncompressed, p.Type == format.DataPageV2 && h.IsCompressed.Valid && !h.IsCompressed.V:
		return int(p.CompressedPageSize)
	case p.Type == format.DataPageV2:
		return int(h.RepetitionLevelsByteLength) + int(h.DefinitionLevelsByteLength)
	}
	return 0
}

// load reads a page into buf, and returns its content with pageSlack bytes of spare capacity.
func (r *pageReader) load(f *File, codec format.CompressionCodec, p *page, buf []byte) ([]byte, error) {
	size, storedSize, plain := int(p.UncompressedPageSize), int(p.CompressedPageSize), p.plainPart(codec)
	stored := r.packed
	if plain == storedSize {
		stored = buf
	}
	switch {
	case plain < 0 || plain > min(size, storedSize) || plain == storedSize && size != storedSize:
		return nil, damaged("the page at byte %d claims sizes that cannot be", p.body)
	case size+pageSlack > len(buf) || storedSize > len(stored):
		return nil, fmt.Errorf("the page at byte %d has changed while the file was read", p.body)
	}
	content, stored := buf[:size:size+pageSlack], stored[:storedSize]
	if err := readAt(f.data, stored, p.body); err != nil {
		return nil, err
	}
	if p.CRC != 0 && uint32(p.CRC) != crc32.ChecksumIEEE(stored) {
		return nil, damaged("the checksum of the page at byte %d is wrong", p.body)
	}
	if plain == storedSize {
		return content, nil
	}
	copy(content, stored[:plain])
	if err := r.decompress(codec, content[plain:], stored[plain:]); err != nil {
		return nil, damaged("the page at byte %d cannot be decompressed: %v", p.body, err)
	}
	return content, nil
}
