package rawfile

import (
	"encoding/binary"
	"errors"
	"iter"
)

// A segment with several index frames has a B-tree over them, so that a block is found by reading a few frames.
// A tree frame is its height, and for each child the index entry of the child's first block and the child's offset.
// The children at height 1 are index frames. The root follows the keys; other frames stand wherever they filled up.
const treeFrame = 'T'

// maxTreeHeight is never reached, since a full frame has at least 14 children.
const maxTreeHeight = 16

// A treeBuilder holds the unfinished frame of each height, from 1.
type treeBuilder struct {
	open   [][]byte
	leaves int
}

// addToTree enters the frame at an offset, whose entries are given, in its parent.
func (w *Writer) addToTree(height int, entries []byte, offset int64) {
	if height > len(w.tree.open) {
		w.tree.open = append(w.tree.open, []byte{byte(height)})
	}
	if len(w.tree.open[height-1]) >= indexFrameSize {
		w.addTreeFrame(height)
	}
	parent := append(w.tree.open[height-1], firstEntry(entries)...)
	w.tree.open[height-1] = binary.AppendUvarint(parent, uint64(offset))
}

func (w *Writer) addTreeFrame(height int) {
	body, offset := w.tree.open[height-1], w.footer.size
	w.addFrame(treeFrame, body)
	w.addToTree(height+1, body[1:], offset)
	w.tree.open[height-1] = body[:1]
}

// finishTree adds all unfinished frames but the root, and returns that. A single index frame needs none.
func (w *Writer) finishTree() (root []byte) {
	if w.tree.leaves < 2 {
		return nil
	}
	for height := 1; height < len(w.tree.open); height++ {
		w.addTreeFrame(height)
	}
	return w.tree.open[len(w.tree.open)-1]
}

// firstEntry returns the first of some index entries that this package has encoded.
func firstEntry(entries []byte) []byte {
	rest := entries
	for range 3 {
		_, width := binary.Uvarint(rest)
		rest = rest[width:]
	}
	_, rest, _ = cutIndexKey(rest)
	return entries[:len(entries)-len(rest)]
}

// SparseIndex lists some of the segment's blocks in order, starting with the first. After an entry it may ask whether
// the blocks between that and the next are wanted, and otherwise skips that part of the index unread. At the segment's
// end, next has its size, rows, blocks and last key. A segment with no tree lists every block.
func (s Segment) SparseIndex(wanted func(entry, next IndexEntry) bool) iter.Seq2[IndexEntry, error] {
	return func(yield func(IndexEntry, error) bool) {
		walk := indexWalk{Segment: s, wanted: wanted, yield: yield}
		if err := walk.all(); err != nil && !errors.Is(err, errStopped) {
			yield(IndexEntry{}, err)
		}
	}
}

var errStopped = errors.New("the caller wants no more entries")

// An indexWalk is one pass over a segment's index.
type indexWalk struct {
	Segment
	wanted func(entry, next IndexEntry) bool
	yield  func(IndexEntry, error) bool
	listed int64 // the blocks up to and including the last that was listed
}

// A subtree is an entry of a tree frame.
type subtree struct {
	first  IndexEntry
	offset int64
}

func (w *indexWalk) all() error {
	r := frameReader(w.file, w.trailer, w.Start+w.Size)
	f, err := r.readHead()
	if err != nil {
		return err
	}
	if f.kind != treeFrame {
		return w.chain()
	}
	root, err := r.readChecked(f)
	if err != nil {
		return err
	}
	end := IndexEntry{Offset: w.Start + w.Size, Row: w.Rows, Block: w.Blocks, Key: w.LastKey}
	return w.tree(root, maxTreeHeight+1, end)
}

// chain lists the index frames by their links, which lead from the last to the first.
func (w *indexWalk) chain() (err error) {
	var frames []int64
	for at := w.lastIndex; at > 0; {
		frames = append(frames, at)
		if at, _, err = w.readIndexFrame(at); err != nil {
			return err
		}
	}
	for i := len(frames) - 1; i >= 0 && err == nil; i-- {
		err = w.leaf(frames[i], false)
	}
	return err
}

// tree lists what lies under a tree frame. The root has the greatest parentHeight.
func (w *indexWalk) tree(body []byte, parentHeight int, end IndexEntry) error {
	children, err := w.parseTree(body, parentHeight)
	if err != nil {
		return err
	}
	for i, child := range children {
		if err := w.list(child.first, i == 0 && parentHeight <= maxTreeHeight); err != nil {
			return err
		}
		next := end
		if i+1 < len(children) {
			next = children[i+1].first
		}
		if !w.wanted(child.first, next) {
			continue
		}
		if err := w.descend(child.offset, int(body[0]), next); err != nil {
			return err
		}
	}
	return nil
}

func (w *indexWalk) descend(offset int64, parentHeight int, end IndexEntry) error {
	if parentHeight == 1 {
		return w.leaf(offset, true)
	}
	body, err := readFrameAt(w.file, treeFrame, w.Start+offset, w.Start+w.Size)
	if err != nil {
		return err
	}
	return w.tree(body, parentHeight, end)
}

func (w *indexWalk) leaf(offset int64, hasParent bool) error {
	_, entries, err := w.readIndexFrame(offset)
	for repeats := hasParent; err == nil && len(entries) > 0; repeats = false {
		var entry IndexEntry
		if entry, entries, err = w.cutEntry(entries); err == nil {
			err = w.list(entry, repeats)
		}
	}
	return err
}

// list yields an entry, unless it repeats that of its parent frame. Since blocks must ascend, no frame is visited twice.
func (w *indexWalk) list(entry IndexEntry, repeats bool) error {
	switch {
	case repeats && entry.Block == w.listed-1:
		return nil
	case repeats || entry.Block < w.listed || w.listed == 0 && entry.Block > 0:
		return damaged("the index is out of order at block %d", entry.Block)
	case !w.yield(entry, nil):
		return errStopped
	}
	w.listed = entry.Block + 1
	return nil
}

func (s Segment) parseTree(body []byte, parentHeight int) (children []subtree, err error) {
	if len(body) < 2 || len(body) > 2*indexFrameSize || body[0] == 0 || int(body[0]) >= parentHeight {
		return nil, damaged("an impossible frame in the index")
	}
	for rest := body[1:]; len(rest) > 0; {
		var child subtree
		if child.first, rest, err = s.cutEntry(rest); err != nil {
			return nil, err
		}
		offset, width := binary.Uvarint(rest)
		if width <= 0 || offset >= uint64(s.Size) {
			return nil, damaged("an index entry points outside the file")
		}
		child.offset, rest = int64(offset), rest[width:]
		children = append(children, child)
	}
	return children, nil
}
