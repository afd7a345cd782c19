package pagecache

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

const testMemory = 6 << 20 // overflows after 1 MiB, in the least steps

func withMemory(t *testing.T) {
	usual := Memory
	Memory = func() int64 { return testMemory }
	t.Cleanup(func() { Memory = usual })
}

func TestEachStepCoversItsWritesAndAwaitsTheOneBefore(t *testing.T) {
	withMemory(t)
	const half = leastStep / 2
	var w WriteBehind
	for _, c := range []struct {
		offset      int64
		due, before span
	}{
		{4 * half, span{}, span{}},
		{half, span{half, 5 * half}, span{}},
		{8 * half, span{}, span{}},
		{9 * half, span{8 * half, 10 * half}, span{half, 5 * half}},
	} {
		if due, before := w.add(c.offset, half); due != c.due || before != c.before {
			t.Errorf("a write at %d sends %v and awaits %v, want %v and %v", c.offset, due, before, c.due, c.before)
		}
	}
}

func appendAll(t *testing.T, f *os.File, data []byte, willSync bool) (a Appender) {
	t.Helper()
	for ; len(data) > 0; data = data[leastStep/4:] {
		n, err := f.Write(data[:leastStep/4])
		if err == nil {
			err = a.Appended(f, n, willSync)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return a
}

func TestOutputIsSentOnceItOverflowsOrIfItWillBeSynced(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has the calls")
	}
	withMemory(t)
	const old = "what the file held"
	for _, c := range []struct {
		size           int
		willSync, sent bool
	}{{testMemory / 6, false, false}, {testMemory / 6, true, true}, {2 * testMemory, false, true}} {
		path, data := filepath.Join(t.TempDir(), "out"), bytes.Repeat([]byte("12345678"), c.size/8)
		if err := os.WriteFile(path, []byte(old), 0o600); err != nil {
			t.Fatal(err)
		}
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			t.Fatal(err)
		}
		defer f.Close()
		a, want := appendAll(t, f, data, c.willSync), span{}
		if end := int64(len(old) + c.size); c.sent {
			want = span{end - leastStep, end}
		}
		if last := a.sent[len(a.sent)-1]; last != want {
			t.Errorf("%+v: sent %v last, want %v", c, last, want)
		}
		if got, err := os.ReadFile(path); err != nil || string(got) != old+string(data) {
			t.Errorf("%+v: the file has changed: %v", c, err)
		}
	}
}

func TestPipesAndDevicesAreNoFailure(t *testing.T) {
	withMemory(t)
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer null.Close()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close()
	go func() { _, _ = io.Copy(io.Discard, r) }()
	for _, f := range []*os.File{null, w} {
		appendAll(t, f, make([]byte, 2*testMemory), false)
	}
}
