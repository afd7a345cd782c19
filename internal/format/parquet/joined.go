package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
)

// chunkExtent is the part of format.ColumnChunk that says where its pages end.
type chunkExtent struct {
	Meta struct {
		Size       int64 `thrift:"7,required"`
		Data       int64 `thrift:"9,required"`
		Dictionary int64 `thrift:"11,optional"`
	} `thrift:"3,required"`
}

// pagesEnd returns where a list of column chunks claims to end.
func (f *File) pagesEnd(chunks []byte) (end int64) {
	for item := range items(chunks) {
		var c chunkExtent
		if f.thrift.decode(item, &c) != nil {
			continue // it is reported if the column is read
		}
		start := c.Meta.Data
		if c.Meta.Dictionary > 0 {
			start = min(start, c.Meta.Dictionary)
		}
		end = max(end, start+c.Meta.Size)
	}
	return end
}

// checkNotJoined refuses files that were joined by cat, where the last footer would describe the first file's bytes.
// What stands in front of the last file is no longer than the room between the claimed end of the pages and the footer.
// In a sound file that is little, so the search is short.
func (f *File) checkNotJoined(lastChunks []byte) error {
	const (
		seam     = Magic + Magic
		lookBack = 5 // the byte that ends a footer, and its length
		overlap  = lookBack + len(seam) - 1
		step     = 16 << 10
	)
	end := min(f.dataEnd, f.dataEnd-f.pagesEnd(lastChunks)+int64(len(seam)))
	buf := make([]byte, max(0, min(end, step)))
	for at := int64(0); at+int64(overlap) < end; at += int64(step - overlap) {
		window := buf[:min(step, end-at)]
		if err := readAt(f.data, window, at); err != nil {
			return err
		}
		i := bytes.Index(window[lookBack:], []byte(seam))
		if i >= 0 && window[i] == 0 && int64(binary.LittleEndian.Uint32(window[i+1:])) < at+int64(i) {
			return errors.New("it is several Parquet files joined, as by cat, which cannot be read as one; name each file, or their folder")
		}
	}
	return nil
}
