package rawfile

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
)

// blockPerRow returns a file of n blocks whose keys are as long as the index keeps them, which makes its tree tall.
func blockPerRow(t testing.TB, n int) []byte {
	var file bytes.Buffer
	w := NewWriter(&file, Header{}, Snappy)
	e := NewEncoder(EncoderOptions{Codec: Snappy}, w.WriteBlocks)
	for i := range n {
		must(t, e.Add(fmt.Appendf(nil, "%06d%s", i, strings.Repeat("k", MaxIndexKey)), nil))
		must(t, e.Flush())
	}
	must(t, w.Close())
	return file.Bytes()
}

type countingReader struct {
	*bytes.Reader
	read int
}

func (r *countingReader) ReadAt(p []byte, offset int64) (int, error) {
	r.read += len(p)
	return r.Reader.ReadAt(p, offset)
}

func onlySegment(t testing.TB, file []byte) (Segment, *countingReader) {
	r := &countingReader{Reader: bytes.NewReader(file)}
	segments, err := ReadSegments(r, r.Size())
	must(t, err)
	r.read = 0
	return segments[0], r
}

func listAll(s Segment, walk func(*indexWalk) error) (entries []IndexEntry, err error) {
	err = walk(&indexWalk{
		Segment: s, wanted: func(_, _ IndexEntry) bool { return true },
		yield: func(e IndexEntry, _ error) bool { entries = append(entries, e); return true },
	})
	return entries, err
}

// checkIndex holds the tree against the links, which readers that know no tree follow, and against the blocks.
func checkIndex(t *testing.T, file []byte) {
	t.Helper()
	s, _ := onlySegment(t, file)
	byTree, err := listAll(s, (*indexWalk).all)
	must(t, err)
	byLinks, err := listAll(s, (*indexWalk).chain)
	must(t, err)
	frames := dataFrames(t, file)
	if !reflect.DeepEqual(byTree, byLinks) || len(byTree) != len(frames) {
		t.Fatalf("%d blocks: the tree has %d entries and the links %d, or other ones", len(frames), len(byTree), len(byLinks))
	}
	for i, f := range frames {
		if byTree[i].Offset != f.Offset {
			t.Fatalf("%d blocks: entry %d is %+v", len(frames), i, byTree[i])
		}
	}
}

func TestTreeListsEveryBlock(t *testing.T) {
	for _, n := range []int{0, 1, 16, 17, 32, 33, 255, 256, 257, 272, 273, 4096, 4097, 4400} { // a frame has 16 entries
		checkIndex(t, blockPerRow(t, n))
	}
}

func TestFindingABlockReadsOneFrameOfEachHeight(t *testing.T) {
	const blocks, frames = 5000, 4
	s, r := onlySegment(t, blockPerRow(t, blocks))
	for want := int64(0); want < blocks; want += 37 {
		r.read = 0
		found := false
		for entry, err := range s.SparseIndex(func(entry, next IndexEntry) bool { return entry.Block < want && want < next.Block }) {
			must(t, err)
			found = found || entry.Block == want
		}
		if !found || r.read > frames*(indexFrameSize+2*MaxIndexKey) {
			t.Fatalf("block %d: found is %v after %d bytes", want, found, r.read)
		}
	}
}

func TestGoldenTreeOpens(t *testing.T) {
	const name, blocks = "testdata/v1-tree.raw", 260
	if _, err := os.Stat(name); *writeGolden && err != nil {
		must(t, os.WriteFile(name, blockPerRow(t, blocks), 0o644))
	}
	file, err := os.ReadFile(name)
	must(t, err)
	checkIndex(t, file)
	s, _ := onlySegment(t, file)
	var top []int64
	for entry, err := range s.SparseIndex(func(_, _ IndexEntry) bool { return false }) {
		must(t, err)
		top = append(top, entry.Block)
	}
	if s.Blocks != blocks || !reflect.DeepEqual(top, []int64{0, 256}) {
		t.Errorf("%d blocks, and the root has %v", s.Blocks, top)
	}
}

func TestTreeThatLiesEnds(t *testing.T) {
	file := blockPerRow(t, 260)
	s, _ := onlySegment(t, file)
	refused := 0
	for at := s.trailer + headSize; at < s.Size-headSize-footerSize; at++ {
		for _, lie := range []byte{0, 1, 0x7f, 0xff} {
			was := file[at]
			file[at] = lie
			reseal(file, s.trailer)
			entries, err := listAll(s, (*indexWalk).all)
			if len(entries) > int(s.Blocks) || err != nil && !isFileError(err) {
				t.Fatalf("%#x at byte %d: %d entries, %v", lie, at, len(entries), err)
			}
			if errors.Is(err, ErrDamaged) {
				refused++
			}
			file[at] = was
		}
	}
	if refused == 0 {
		t.Error("no lie was noticed")
	}
}
