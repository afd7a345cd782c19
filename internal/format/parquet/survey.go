package parquet

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

// A Survey finds the memory that decoders need, from the headers of all the pages that they will read. So a file that
// is too much for the cap is known before the work begins. The zero value has seen no files.
type Survey struct {
	// Rows and Bytes count what will be read, the bytes once decompressed.
	Rows, Bytes int64

	buffers [][]leafBuffers // for each column, and each of its leaves
	packed  int
	codecs  map[format.CompressionCodec]int64 // their heap
	pages   pageReader
}

// leafBuffers are the sizes of those that a leaf is read with.
type leafBuffers struct {
	page, dictionary int
	// scratch is for values that are not stored in one piece.
	scratch int
}

func aligned(size int) int { return (size + pageSlack + 7) &^ 7 }

func (b leafBuffers) total() int { return aligned(b.page) + aligned(b.dictionary) + aligned(b.scratch) }

// Add looks at the pages of the pieces that Next would give, after Bind. The file can only be closed afterwards.
func (s *Survey) Add(ctx context.Context, f *File, from, to int64) error {
	if s.buffers == nil {
		s.buffers, s.codecs = make([][]leafBuffers, len(f.binding)), map[format.CompressionCodec]int64{}
	}
	for ctx.Err() == nil {
		piece, err := f.Next(from, to)
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		if err := s.addGroup(piece.group); err != nil {
			return err
		}
		from = piece.group.first + piece.group.rows
		s.Rows += from - piece.From
	}
	return ctx.Err()
}

func (s *Survey) addGroup(g *rowGroup) error {
	for column, source := range g.file.binding {
		// A struct may have other fields in each file, if it is declared to be text.
		more := max(len(source.leaves())-len(s.buffers[column]), 0)
		s.buffers[column] = append(s.buffers[column], make([]leafBuffers, more)...)
		for i, l := range source.leaves() {
			if err := s.addChunk(g.file, g.chunks[l.index], &l, &s.buffers[column][i]); err != nil {
				return source.field.blame(err)
			}
		}
	}
	return nil
}

func (s *Survey) addChunk(f *File, c chunk, l *leaf, buffers *leafBuffers) error {
	for p := new(page); c.entries > 0; {
		if err := s.pages.nextPage(f, &c, p); err != nil {
			return err
		}
		size := int(p.UncompressedPageSize)
		heap, err := decompressorMemory(c.codec, size)
		if err != nil {
			return err
		}
		s.Bytes, s.codecs[c.codec] = s.Bytes+int64(size), max(s.codecs[c.codec], heap)
		if c.codec != format.Uncompressed {
			s.packed = max(s.packed, int(p.CompressedPageSize))
		}
		if p.Type == format.DictionaryPage {
			room, err := dictionaryRoom(l, p)
			buffers.dictionary = max(buffers.dictionary, room)
			if err != nil {
				return err
			}
			continue
		}
		if !slices.Contains(encodingsOf(l.physical), p.encoded) {
			return fmt.Errorf("it has a page in the encoding %s, which is not read for %s", p.encoded, l.physical)
		}
		buffers.page = max(buffers.page, size)
		if p.encoded == format.DeltaByteArray || p.encoded == format.ByteStreamSplit && !l.holdsWords() {
			buffers.scratch = max(buffers.scratch, 2*size) // no value is longer than its page, and the last one is kept
		}
	}
	return nil
}

var (
	bitEncodings    = []format.Encoding{format.Plain, format.RLE}
	numberEncodings = []format.Encoding{format.Plain, oldDictionary, format.RLEDictionary, format.ByteStreamSplit, format.DeltaBinaryPacked}
	fixedEncodings  = []format.Encoding{format.Plain, oldDictionary, format.RLEDictionary, format.ByteStreamSplit, format.DeltaByteArray}
	arrayEncodings  = []format.Encoding{format.Plain, oldDictionary, format.RLEDictionary, format.DeltaLengthByteArray, format.DeltaByteArray}
)

func encodingsOf(physical format.Type) []format.Encoding {
	switch physical {
	case format.Boolean:
		return bitEncodings
	case format.ByteArray:
		return arrayEncodings
	case format.FixedLenByteArray, format.Int96:
		return fixedEncodings
	}
	return numberEncodings
}

// heap returns what one decoder's codecs and headers take.
func (s *Survey) heap() int64 {
	total := int64(cap(s.pages.header))
	for _, heap := range s.codecs {
		total += heap
	}
	return total
}

func (s *Survey) leaves() (count int) {
	for _, leaves := range s.buffers {
		count += len(leaves)
	}
	return count
}
