package tempspace

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/xsort/xsort/internal/vfs/faultfs"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newSpace(t *testing.T, options Options) *Space {
	options.Dirs = append(options.Dirs, t.TempDir())
	s, err := New(options)
	must(t, err)
	t.Cleanup(s.Close)
	return s
}

func names(t *testing.T, dir string) (list []string) {
	entries, err := os.ReadDir(dir)
	must(t, err)
	for _, entry := range entries {
		list = append(list, entry.Name())
	}
	return list
}

func TestFilesKeepTheirBytesWhileSpaceIsReused(t *testing.T) {
	s := newSpace(t, Options{Dirs: []string{t.TempDir()}})
	source := rand.NewChaCha8([32]byte{1})
	r := rand.New(source)
	var files [8]*File
	var models [8][]byte
	var written, peak int64
	for range 1500 {
		i := r.IntN(len(files))
		if files[i] == nil {
			files[i] = s.Create()
		}
		switch r.IntN(8) {
		case 0:
			got, err := io.ReadAll(files[i].Drain())
			if err != nil || !bytes.Equal(got, models[i]) {
				t.Fatalf("read %d bytes of %d, or other ones: %v", len(got), len(models[i]), err)
			}
			must(t, files[i].Close())
			files[i], models[i] = nil, nil
		case 1:
			files[i].Seal()
		default:
			data := make([]byte, r.IntN(100_000))
			_, _ = source.Read(data)
			at := len(models[i]) - r.IntN(2)*r.IntN(len(models[i])+1)
			_, err := files[i].WriteAt(data, int64(at))
			must(t, err)
			models[i] = append(models[i], data[copy(models[i][at:], data):]...)
			written += int64(len(data))
		}
		peak = max(peak, s.Used())
	}
	if live := int64(len(slices.Concat(models[:]...))); s.Used() != live || s.Peak() < peak || s.Peak() > written/4 {
		t.Errorf("used %d, want %d; on disk %d, for at most %d at once and %d in all", s.Used(), live, s.Peak(), peak, written)
	}
}

func TestCopyingByDrainTakesLittleMoreSpace(t *testing.T) {
	const size = 16 << 20
	s := newSpace(t, Options{})
	from, to := s.Create(), s.Create()
	_, err := from.Write(make([]byte, size))
	must(t, err)
	_, err = io.Copy(to, from.Drain())
	must(t, err)
	if to.Size() != size || s.Peak() > size+size/20 {
		t.Errorf("%d bytes copied with %d on disk", to.Size(), s.Peak())
	}
}

func TestLimit(t *testing.T) {
	f := newSpace(t, Options{Limit: 1000}).Create()
	_, err := f.Write(make([]byte, 1000))
	must(t, err)
	if _, err := f.Write([]byte{0}); !errors.Is(err, ErrLimit) {
		t.Error(err)
	}
}

func TestFilesAreNamelessPrivateAndSpreadOverDirs(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file keeps its name")
	}
	for _, noUnnamed := range []bool{false, true} {
		s := newSpace(t, Options{Dirs: []string{t.TempDir()}, FS: &faultfs.FS{NoUnnamed: noUnnamed}})
		for i, dir := range s.Dirs() {
			_, err := s.Create().Write([]byte("secret"))
			must(t, err)
			info, err := s.stripes[i].file.Stat()
			must(t, err)
			if s.stripes[i].dir != dir || info.Mode().Perm() != 0o600 || len(names(t, dir)) > 0 {
				t.Errorf("file %d is in %s with mode %v beside %q", i, s.stripes[i].dir, info.Mode(), names(t, dir))
			}
		}
	}
}

func TestMissingDirIsFoundAtOnce(t *testing.T) {
	if _, err := New(Options{Dirs: []string{filepath.Join(t.TempDir(), "missing")}}); !errors.Is(err, os.ErrNotExist) {
		t.Error(err)
	}
}

func TestRationedReadingAheadCoversEachFileOnce(t *testing.T) {
	const window = 64 << 10
	space := newSpace(t, Options{})
	text := bytes.Repeat([]byte("0123456789"), 100_000)
	first, second := space.Create(), space.Create()
	for piece := range slices.Chunk(text, 30_000) {
		_, errFirst := first.Write(piece)
		_, errSecond := second.Write(piece)
		must(t, errors.Join(errFirst, errSecond))
	}
	done := space.ShareCache(2, 2*4*window)
	reader := first.Drain().(*drain)
	var got []byte
	for piece := make([]byte, 5000); len(got) < len(text); {
		n, _ := reader.Read(piece)
		if got = append(got, piece[:n]...); reader.ahead < reader.offset || reader.ahead > reader.offset+2*window {
			t.Fatalf("at %d the file is read ahead to %d", reader.offset, reader.ahead)
		}
	}
	if done(); !bytes.Equal(got, text) || space.window.Load() != 0 {
		t.Errorf("%d bytes of %d, and a window of %d afterwards", len(got), len(text), space.window.Load())
	}
}
