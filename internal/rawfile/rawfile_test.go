package rawfile

import (
	"bytes"
	"encoding/hex"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"github.com/vmihailenco/msgpack/v5"
)

type pair struct{ Key, Payload string }

var codecs = []Codec{Snappy, None, Zstd}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func encode(t testing.TB, header Header, codec Codec, blockSize int, pairs []pair) []byte {
	var file bytes.Buffer
	w := NewWriter(&file, header, codec)
	e := NewEncoder(EncoderOptions{Codec: codec, BlockSize: blockSize}, w.WriteBlocks)
	for _, p := range pairs {
		must(t, e.Add([]byte(p.Key), []byte(p.Payload)))
	}
	must(t, e.Flush())
	must(t, w.Close())
	return file.Bytes()
}

func decode(in io.Reader) (pairs []pair, err error) {
	r, err := NewReader(in)
	if err != nil {
		return nil, err
	}
	for r.Next() {
		pairs = append(pairs, pair{string(r.Key()), string(r.Payload())})
	}
	return pairs, r.Err()
}

func numbered(n int) (pairs []pair) {
	for i := range n {
		pairs = append(pairs, pair{fmt.Sprintf("key%05d", i), fmt.Sprintf("%d,%s\n", i, strings.Repeat("word ", i%7))})
	}
	return pairs
}

func TestRoundTrip(t *testing.T) {
	for seed := range uint64(150) {
		r := rand.New(rand.NewPCG(seed, 0))
		longest := []int{1, 10, 40, 300, 5000, 200_000}
		keyLimit, payloadLimit := longest[r.IntN(6)], longest[r.IntN(6)]
		var pairs []pair
		var keys, payloads [][]byte
		var key []byte
		for range r.IntN(3 + 300_000/(40+keyLimit+payloadLimit)) {
			length := r.IntN(keyLimit)
			key = slices.Grow(bytes.Clone(key[:r.IntN(min(len(key), length)+1)]), length+r.IntN(100))
			for len(key) < length {
				key = append(key, byte(r.IntN(3)))
			}
			payload := bytes.Repeat([]byte{byte(r.IntN(256))}, r.IntN(payloadLimit))
			pairs, keys, payloads = append(pairs, pair{string(key), string(payload)}), append(keys, key), append(payloads, payload)
		}
		var file bytes.Buffer
		w := NewWriter(&file, Header{}, codecs[seed%3])
		e := NewEncoder(EncoderOptions{Codec: codecs[seed%3], BlockSize: []int{0, 256, 5000}[r.IntN(3)]}, w.WriteBlocks)
		var n int
		for ; len(keys) > 0; keys, payloads = keys[n:], payloads[n:] {
			n = min(len(keys), 1+r.IntN(400))
			must(t, e.AddBatch(keys[:n], payloads[:n]))
		}
		must(t, errors.Join(e.Flush(), w.Close()))
		got, err := decode(iotest.HalfReader(&file))
		if err != nil || !slices.Equal(got, pairs) {
			t.Fatalf("seed %d: read %d rows of %d, or other ones: %v", seed, len(got), len(pairs), err)
		}
	}
}

func TestBlockIsAsDocumented(t *testing.T) {
	file := encode(t, Header{}, None, 0, []pair{{"ant", "1"}, {"ants", "22"}})
	want, err := hex.DecodeString("313232" + "616e7473" + "0003" + "0001" + "0001" + "0000000001" + "0300000001" + "0100000001" + "03000000")
	must(t, err)
	if !bytes.Contains(file, want) {
		t.Errorf("the file lacks the block in docs/raw-format.md:\n%s", hex.Dump(file))
	}
}

var writeGolden = flag.Bool("write-golden", false, "write the golden files of the current version where they are missing")

// A golden file is never rewritten: it stands for what users have stored.
func TestGoldenFilesOpen(t *testing.T) {
	header := Header{
		Payload: PayloadText,
		Columns: []Column{{Name: "id", Type: "num"}, {Name: "note", Nulls: []string{"-"}}},
		Text:    &Text{Format: "delimited", Separator: ",", Quoted: true, LineEnd: "\n", Header: []byte("id,note\n")},
		Nulls:   []string{"NA"}, DecimalMark: ".", Order: []SortKey{{Spec: "id:num", Version: "golden"}}, Unique: true,
	}
	pairs := append(numbered(150), pair{"last", "150," + strings.Repeat("long ", 300) + "\n"})
	for _, codec := range codecs {
		name := fmt.Sprintf("testdata/v1-%s.raw", codec)
		if _, err := os.Stat(name); *writeGolden && err != nil {
			must(t, os.WriteFile(name, encode(t, header, codec, 1024, pairs), 0o644))
		}
		file, err := os.ReadFile(name)
		must(t, err)
		got, err := decode(bytes.NewReader(file))
		must(t, err)
		segments, err := ReadSegments(bytes.NewReader(file), int64(len(file)))
		must(t, err)
		if diff := cmp.Diff(pairs, got) + cmp.Diff(header, segments[0].Header); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func isFileError(err error) bool {
	return errors.Is(err, ErrDamaged) || errors.Is(err, ErrTruncated) || errors.Is(err, ErrNotRaw) || errors.Is(err, ErrVersion)
}

func TestEveryCutAndFlipIsFound(t *testing.T) {
	for _, codec := range codecs {
		file := encode(t, Header{}, codec, 512, append(numbered(30), pair{"z", strings.Repeat("x", 600)}))
		for at := range file {
			if _, err := decode(bytes.NewReader(file[:at])); !errors.Is(err, ErrTruncated) {
				t.Fatalf("%s, cut at %d: %v", codec, at, err)
			}
			if _, err := ReadSegments(bytes.NewReader(file), int64(at)); !errors.Is(err, ErrTruncated) {
				t.Fatalf("%s, the ends of a file cut at %d: %v", codec, at, err)
			}
			flipped := bytes.Clone(file)
			flipped[at] ^= 1 << (at % 8)
			if _, err := decode(bytes.NewReader(flipped)); !isFileError(err) {
				t.Fatalf("%s, flip at %d: %v", codec, at, err)
			}
		}
	}
}

func dataFrames(t testing.TB, file []byte) (frames []Frame) {
	r, err := NewReader(bytes.NewReader(file))
	must(t, err)
	for f, err := r.NextFrame(); !errors.Is(err, io.EOF); f, err = r.NextFrame() {
		must(t, err)
		frames = append(frames, f)
	}
	return frames
}

func TestMovedBlocksAreFound(t *testing.T) {
	file := encode(t, Header{}, None, 256, numbered(30))
	frames := dataFrames(t, file)
	a, b, c := frames[0].Offset, frames[1].Offset, frames[2].Offset
	for name, changed := range map[string][]byte{
		"swapped":  slices.Concat(file[:a], file[b:c], file[a:b], file[c:]),
		"missing":  slices.Concat(file[:a], file[b:]),
		"repeated": slices.Concat(file[:b], file[a:]),
		"trailing": slices.Concat(file, []byte("more")),
	} {
		if _, err := decode(bytes.NewReader(changed)); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// reseal makes the checksums of the frame at offset right again.
func reseal(file []byte, offset int64) {
	head := file[offset:]
	if stored := int(le.Uint32(head[12:])); stored <= len(head)-headSize {
		le.PutUint32(head[28:], checksum(head[headSize:][:stored]))
	}
	le.PutUint32(head[32:], checksum(head[:32]))
}

func TestLiesBehindValidChecksumsTakeNoMemory(t *testing.T) {
	for _, codec := range codecs {
		file := encode(t, Header{Nulls: []string{"NA"}}, codec, 0, numbered(20))
		data := dataFrames(t, file)[0]
		var before, after runtime.MemStats
		for at := int64(preambleSize); at < data.Offset+int64(headSize+data.Stored)-4; at++ {
			frame := int64(preambleSize)
			if at >= data.Offset {
				frame = data.Offset
			}
			for _, lie := range []string{"\xff\xff\xff\x3f", "\xdd\x3f\xff\xff", "\x00\x00\x01\x00"} {
				lying := bytes.Clone(file)
				copy(lying[at:], lie)
				reseal(lying, frame)
				runtime.ReadMemStats(&before)
				_, err := decode(bytes.NewReader(lying))
				runtime.ReadMemStats(&after)
				if taken := after.TotalAlloc - before.TotalAlloc; taken > 2<<20 || err != nil && !isFileError(err) {
					t.Fatalf("%s, %q at %d: %d bytes taken, %v", codec, lie, at, taken, err)
				}
			}
		}
	}
}

func TestLongRowIsRefusedBeforeItIsRead(t *testing.T) {
	r, err := NewReader(bytes.NewReader(encode(t, Header{}, None, 0, []pair{{"k", strings.Repeat("x", 100_000)}})))
	must(t, err)
	if r.MaxRow = 100_000; r.Next() || !errors.Is(r.Err(), ErrTooLong) || r.Offset() > 200 {
		t.Errorf("%v after %d bytes", r.Err(), r.Offset())
	}
}

func TestUnknownRequirementIsRefused(t *testing.T) {
	_, err := decode(bytes.NewReader(encode(t, Header{Requires: []string{"future"}}, None, 0, nil)))
	if !errors.Is(err, ErrVersion) || !strings.Contains(err.Error(), "future") {
		t.Error(err)
	}
}

func TestWriterKeepsToTheOrderItClaims(t *testing.T) {
	for _, second := range []string{"a", "b"} {
		w := NewWriter(io.Discard, Header{Order: []SortKey{{Spec: "k"}}, Unique: true}, Snappy)
		must(t, w.Add([]byte("b"), nil))
		if err := w.Add([]byte(second), nil); !errors.Is(err, ErrOrder) || !errors.Is(w.Close(), ErrOrder) {
			t.Errorf("%q after \"b\": %v", second, err)
		}
	}
}

func TestIndexLeadsToEveryBlockOfEverySegment(t *testing.T) {
	parts := [][]pair{numbered(3000), nil, numbered(5)}
	var file []byte
	for _, pairs := range parts {
		file = append(file, encode(t, Header{}, Snappy, 256, pairs)...)
	}
	if all, err := decode(bytes.NewReader(file)); err != nil || !slices.Equal(all, slices.Concat(parts...)) {
		t.Fatalf("read %d rows: %v", len(all), err)
	}
	segments, err := ReadSegments(bytes.NewReader(file), int64(len(file)))
	must(t, err)
	if len(segments) != len(parts) || string(segments[0].FirstKey) != "key00000" || string(segments[0].LastKey) != "key02999" {
		t.Fatalf("segments: %+v", segments)
	}
	for i, s := range segments {
		blocks := int64(0)
		for entry, err := range s.Index() {
			must(t, err)
			r, row := s.ReaderFrom(entry), entry.Row
			if entry.Block != blocks || string(entry.Key) != parts[i][row].Key {
				t.Fatalf("entry %d is %+v", blocks, entry)
			}
			for ; blocks%50 == 0 && r.Next(); row++ {
				if string(r.Payload()) != parts[i][row].Payload {
					t.Fatalf("from block %d, row %d is %q", blocks, row, r.Payload())
				}
			}
			if must(t, r.Err()); blocks%50 == 0 && row != s.Rows {
				t.Fatalf("from block %d, the rows end at %d", blocks, row)
			}
			blocks++
		}
		if blocks != s.Blocks {
			t.Errorf("segment %d: %d entries for %d blocks", i, blocks, s.Blocks)
		}
	}
}

func TestSalvageLosesOnlyTheDamagedBlock(t *testing.T) {
	pairs := append(numbered(200), pair{"long", strings.Repeat("x", 3*MaxBlockSize)}, pair{"z", ""})
	file := encode(t, Header{Payload: PayloadText}, Snappy, 1024, pairs)
	frames := dataFrames(t, file)
	hit := frames[1].Offset
	want := slices.Concat(pairs[:frames[0].Rows], pairs[frames[0].Rows+frames[1].Rows:])
	for name, broken := range map[string][]byte{
		"head":         slices.Concat(file[:hit+9], []byte("?"), file[hit+10:]),
		"missing part": slices.Concat(file[:hit+50], file[hit+90:len(file)-5]),
	} {
		var got []pair
		must(t, Salvage(bytes.NewReader(broken), defaultMaxRow, func(h Header, b *Block) error {
			for i := 0; i < b.Len() && h.Payload == PayloadText; i++ {
				got = append(got, pair{string(b.Key(i)), string(b.Payload(i))})
			}
			return nil
		}))
		if !slices.Equal(got, want) {
			t.Errorf("%s: %d rows, want %d", name, len(got), len(want))
		}
	}
}

func TestCheckMsgpackTakesWholeValuesOnly(t *testing.T) {
	big := strings.Repeat("x", 70_000)
	for _, value := range []any{
		nil, true, -1, 200, -200, 70_000, uint64(1) << 40, float32(1.5), 1.5, "", big[:40], big[:300], big, []byte(big[:9]), []byte(big),
		make([]int, 20), make([]bool, 70_000), map[string]any{"a": []any{1, map[string]int{"b": 2}}},
	} {
		data, err := msgpack.Marshal(value)
		must(t, err)
		if CheckMsgpack(data) != nil || CheckMsgpack(data[:len(data)-1]) == nil || CheckMsgpack(append(data, 0)) == nil {
			t.Errorf("wrong verdict around %.40v", value)
		}
	}
	if CheckMsgpack(append(bytes.Repeat([]byte{0x91}, 1000), 0)) == nil {
		t.Error("a thousand levels were accepted")
	}
}

// FuzzReader mends the checksums of what it is given, or no change would get past them.
func FuzzReader(f *testing.F) {
	for _, codec := range codecs {
		f.Add(encode(f, Header{Columns: []Column{{Name: "a"}}}, codec, 512, numbered(25)))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		file = bytes.Clone(file)
		for at := preambleSize; at+headSize <= len(file); at += headSize + int(le.Uint32(file[at+12:])) {
			reseal(file, int64(at))
		}
		pairs, err := decode(bytes.NewReader(file))
		if err != nil && !isFileError(err) && !errors.Is(err, ErrTooLong) {
			t.Fatal(err)
		}
		salvaged := 0
		salvageErr := Salvage(bytes.NewReader(file), 1<<20, func(_ Header, b *Block) error { salvaged += b.Len(); return nil })
		if err == nil && (salvageErr != nil || salvaged != len(pairs)) {
			t.Fatalf("salvaged %d rows of %d: %v", salvaged, len(pairs), salvageErr)
		}
		segments, _ := ReadSegments(bytes.NewReader(file), int64(len(file)))
		for _, s := range segments {
			for entry, err := range s.Index() {
				if err == nil {
					s.ReaderFrom(entry).Next()
				}
			}
		}
	})
}
