package stream

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"runtime"
	"strings"
	"testing"
)

// unpackAll reads a pipe with an unpacker that has seen only its start.
func unpackAll(packed []byte) ([]byte, *Unpacker, error) {
	s, _ := newStream(bytes.NewReader(packed), nil, nil)
	p, window, err := s.Sniff("in.xz")
	if err != nil || !p.Compressed() {
		return nil, nil, fmt.Errorf("not compressed: %w", err)
	}
	u := NewUnpacker(16<<20, 16)
	u.Expect(p, window)
	r, _, err := u.Unpack(s, p)
	if err != nil {
		return nil, u, err
	}
	data, err := io.ReadAll(r)
	return data, u, err
}

func packWith(t *testing.T, command string, data []byte) []byte {
	t.Helper()
	words := strings.Fields(command)
	if _, err := exec.LookPath(words[0]); err != nil {
		t.Skip(err)
	}
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Stdin = bytes.NewReader(data)
	packed, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	return packed
}

func numberedLines(n int) (data []byte) {
	for i := range n {
		data = fmt.Appendf(data, "%d,%d\n", i, i*i%977)
	}
	return data
}

var packers = []string{"gzip", "xz", "xz -0 -T2", "xz --delta --lzma2=dict=64K", "bzip2", "lz4", "lz4 -B4 -BD --no-frame-crc", "zip -q"}

func TestCodecsRefuseEveryCut(t *testing.T) {
	data := numberedLines(40)
	for _, command := range packers {
		t.Run(command, func(t *testing.T) {
			packed := packWith(t, command, data)
			if got, _, err := unpackAll(packed); err != nil || !bytes.Equal(got, data) {
				t.Fatalf("got %q, %v", got, err)
			}
			const zipTail = 18 // of the last record, after its signature
			for n := range len(packed) {
				if got, _, err := unpackAll(packed[:n]); err == nil && (command != "zip -q" || n < len(packed)-zipTail || !bytes.Equal(got, data)) {
					t.Errorf("the first %d of %d bytes were read as whole", n, len(packed))
				}
			}
			got, _, err := unpackAll(bytes.Repeat(packed, 2))
			if whole := err == nil && bytes.Equal(got, bytes.Repeat(data, 2)); whole == (command == "zip -q") {
				t.Errorf("two joined: %d bytes, %v", len(got), err)
			}
		})
	}
}

func TestDecodersStayWithinTheirCharge(t *testing.T) {
	data := numberedLines(100_000)
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	for _, command := range []string{"xz -1", "bzip2", "lz4", "lz4 -B4 -BD", "zip -q"} {
		t.Run(command, func(t *testing.T) {
			packed := packWith(t, command, data)
			before := heap()
			s, _ := newStream(bytes.NewReader(packed), nil, nil)
			p, window, _ := s.Sniff("in")
			u := NewUnpacker(16<<20, 1<<20)
			u.Expect(p, window)
			r, _, err := u.Unpack(s, p)
			if err == nil {
				_, err = io.CopyN(io.Discard, r, int64(len(data)*3/4))
			}
			if held := heap() - before; err != nil || held > u.Memory() {
				t.Errorf("it holds %d, and is charged %d: %v", held, u.Memory(), err)
			}
			runtime.KeepAlive(r)
		})
	}
}

func TestLaterStreamsNeedNoMoreMemory(t *testing.T) {
	data := numberedLines(100_000)
	for small, large := range map[string]string{"xz -0": "xz --lzma2=preset=0,dict=8M", "lz4 -B4": "lz4 -B7"} {
		_, _, err := unpackAll(append(packWith(t, small, data), packWith(t, large, data)...))
		if err == nil || !strings.Contains(err.Error(), "use -S") {
			t.Errorf("%s after %s: %v", large, small, err)
		}
	}
}

func TestXzWithASmallerDictionary(t *testing.T) {
	noise := make([]byte, 200_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for _, c := range []struct {
		data []byte
		want string
	}{{noise, "<nil>"}, {bytes.Repeat(noise, 2), "dictionary of 8 MiB does not fit"}} {
		s, _ := newStream(bytes.NewReader(packWith(t, "xz", c.data)), nil, nil)
		u := NewUnpacker(16<<20, 1<<10)
		u.Expect(Xz, 128<<10)
		r, _, _ := u.Unpack(s, Xz)
		if got, err := io.ReadAll(r); !strings.Contains(fmt.Sprint(err), c.want) || err == nil && !bytes.Equal(got, c.data) {
			t.Errorf("%d bytes gave %d and %v", len(c.data), len(got), err)
		}
	}
}

func TestGzipWithTrailingZeros(t *testing.T) {
	padded := append(packWith(t, "gzip", []byte("a\n")), make([]byte, 70_000)...)
	if got, _, err := unpackAll(padded); err != nil || string(got) != "a\n" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, _, err := unpackAll(append(padded, 'x')); err == nil {
		t.Error("data after the zeros was dropped")
	}
}

func TestZipMembers(t *testing.T) {
	for names, want := range map[string]string{
		"d/ d/a.csv __MACOSX/d/._a.csv": "<nil>",
		"a.csv b.csv":                   "several files",
		"[Content_Types].xml xl/a.xml":  "workbook",
		"d/":                            "no file",
	} {
		var packed bytes.Buffer
		w := zip.NewWriter(&packed)
		for name := range strings.FieldsSeq(names) {
			entry, _ := w.Create(name)
			_, _ = io.WriteString(entry, name) // a folder takes none
		}
		_ = w.Close()
		got, u, err := unpackAll(packed.Bytes())
		if !strings.Contains(fmt.Sprint(err), want) || err == nil && (string(got) != "d/a.csv" || u.Member() != "d/a.csv") {
			t.Errorf("%s: got %q, %v", names, got, err)
		}
	}
}
