package rawfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

// ErrOrder is returned by Writer.Add for a row that breaks the order that the header claims.
var ErrOrder = errors.New("a key is out of the order that the header records")

// A Writer writes one raw file. After an error every call returns it.
type Writer struct {
	out      io.Writer
	err      error
	pending  []byte // small frames, written with the next large one
	sequence uint32
	footer   footer // its size is the bytes so far
	index    []byte // entries since the last index frame
	tree     treeBuilder
	firstKey []byte
	lastKey  []byte
	coverage []byte
	noIndex  bool

	// For Add.
	encoder        *Encoder
	sorted, unique bool
	previous       []byte
}

// NewWriter returns a writer of a file with the given header. Nothing is written until there is a
// block, or until Close. The codec serves Add, and is recorded.
func NewWriter(out io.Writer, header Header, codec Codec) *Writer {
	w := &Writer{out: out, sorted: len(header.Order) > 0, unique: header.Unique}
	w.pending = le.AppendUint32([]byte(Magic), Version)
	w.footer = footer{codec: int64(codec), size: int64(preambleSize)}
	var body []byte
	body, w.err = header.marshal()
	if codec > Zstd {
		w.err = fmt.Errorf("there is no %v", codec)
	}
	w.addFrame(headerFrame, body)
	return w
}

// NewTempWriter returns a writer of a file that this process will read back from its start, and that therefore has no index.
// It takes blocks of any codec.
func NewTempWriter(out io.Writer) *Writer {
	w := NewWriter(out, Header{}, None)
	w.noIndex = true
	return w
}

// Add adds a row. It keeps neither slice. Do not mix it with WriteBlocks.
func (w *Writer) Add(key, payload []byte) error {
	if w.err != nil {
		return w.err
	}
	first := w.encoder == nil
	if first {
		w.encoder = NewEncoder(EncoderOptions{Codec: Codec(w.footer.codec)}, w.WriteBlocks)
	}
	if w.sorted {
		if order := bytes.Compare(w.previous, key); !first && (order > 0 || order == 0 && w.unique) {
			w.err = ErrOrder
			return w.err
		}
		w.previous = append(w.previous[:0], key...)
	}
	w.err = w.encoder.Add(key, payload)
	return w.err
}

// WriteBlocks adds what an Encoder hands on. The caller answers for the order of the rows.
func (w *Writer) WriteBlocks(b *Blocks) error {
	at, keys := 0, b.firstKeys
	for _, f := range b.frames {
		var key []byte
		key, keys, _ = cutIndexKey(keys)
		if w.footer.Blocks == 0 {
			w.firstKey = appendIndexKey(nil, key)
		}
		if !w.noIndex {
			w.index = IndexEntry{Offset: w.footer.size, Row: w.footer.Rows, Block: w.footer.Blocks, Key: key}.append(w.index)
		}
		w.footer.add(f)
		w.stamp(f, b.buf[at:])
		at += headSize + f.Stored
	}
	w.lastKey = append(w.lastKey[:0], b.lastKey...)
	w.write(b.buf, b.long[0], b.long[1], b.long[2])
	if len(w.index) >= indexFrameSize {
		w.addIndex()
	}
	return w.err
}

// Totals sums up the blocks written so far.
func (w *Writer) Totals() Totals { return w.footer.Totals }

// Close ends the file, which is not whole without it. It does not close the underlying writer.
func (w *Writer) Close() error {
	if w.err == nil && w.encoder != nil {
		w.err = w.encoder.Flush()
	}
	if len(w.index) > 0 {
		w.addIndex()
	}
	root := w.finishTree()
	w.footer.keys = w.footer.size
	w.addFrame(keysFrame, append(w.firstKey, w.lastKey...))
	if root != nil {
		w.addFrame(treeFrame, root)
	}
	w.addCoverage()
	last := w.footer
	last.size += headSize + footerSize
	w.addFrame(footerFrame, last.marshal())
	w.write()
	err := w.err
	if err == nil {
		w.err = errors.New("raw file writer is closed")
	}
	return err
}

func (w *Writer) addIndex() {
	body := append(le.AppendUint64(nil, uint64(w.footer.lastIndex)), w.index...)
	w.footer.lastIndex = w.footer.size
	w.addFrame(indexFrame, body)
	w.addToTree(1, w.index, w.footer.lastIndex)
	w.tree.leaves++
	w.index = w.index[:0]
}

func (w *Writer) addFrame(kind byte, body []byte) {
	var head [headSize]byte
	w.stamp(Frame{kind: kind, Codec: None, Stored: len(body), Plain: len(body), checksum: checksum(body)}, head[:])
	w.pending = append(append(w.pending, head[:]...), body...)
}

// stamp gives a frame its place in the file.
func (w *Writer) stamp(f Frame, head []byte) {
	f.sequence = w.sequence
	f.putHead(head)
	w.sequence++
	w.footer.size += int64(headSize + f.Stored)
}

func (w *Writer) write(parts ...[]byte) {
	w.writeOne(w.pending)
	w.pending = w.pending[:0]
	for _, part := range parts {
		w.writeOne(part)
	}
}

func (w *Writer) writeOne(p []byte) {
	if w.err == nil && len(p) > 0 {
		_, w.err = w.out.Write(p)
	}
}
