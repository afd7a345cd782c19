package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/vfs"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestNames(t *testing.T) {
	for want, field := range map[string]Field{
		"k=2024-01.x_~":                   {Column: "k", Value: "2024-01.x_~"},
		"k=.%2E":                          {Column: "k", Value: ".."},
		"k=":                              {Column: "k"},
		"k=__HIVE_DEFAULT_PARTITION__":    {Column: "k", Null: true},
		"k=%5F_HIVE_DEFAULT_PARTITION__":  {Column: "k", Value: nullMarker},
		"k=%4Eull":                        {Column: "k", Value: "Null"},
		"%5Fa%3Db=é%FF%00%2B%E2%80%AE%25": {Column: "_a=b", Value: "é\xff\x00+\u202e%"},
	} {
		if got := field.Name(); got != want {
			t.Errorf("%+v is named %q, want %q", field, got, want)
		}
	}
}

func TestEveryNameReadsBack(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	pieces := []string{".", "_", "/", "\\", "%", "41", "=", " ", "\x00", "\xc3", "é", "\ufffd", "null", nullMarker, ":", "*"}
	text := func(least int) (s string) {
		for range least + r.IntN(4) {
			s += pieces[r.IntN(len(pieces))]
		}
		return s
	}
	for range 5000 {
		field := Field{Column: text(1), Value: text(0)}
		name := field.Name()
		if back, ok := ParseName(name); !ok || back != field || strings.ContainsAny(name, "/\\\x00:* ") || isHidden(name, false) || strings.HasSuffix(name, ".") {
			t.Fatalf("%+v is named %q, which reads as %+v", field, name, back)
		}
	}
}

func TestWildcards(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"b[1].csv", "a.csv", ".c.csv", "d.tsv"} {
		must(t, os.WriteFile(name, nil, 0o600))
	}
	for pattern, want := range map[string][]string{"*.csv": {"a.csv", "b[1].csv"}, "b[?].csv": {"b[1].csv"}, "*.raw": {"*.raw"}, "-": {"-"}} {
		if got := expandWildcards(pattern); !slices.Equal(got, want) {
			t.Errorf("%s gives %q, want %q", pattern, got, want)
		}
	}
}

func TestListStopsAtTheCap(t *testing.T) {
	dir := t.TempDir()
	for i := range 10 {
		must(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i)), nil, 0o600))
	}
	if files, err := Expand(vfs.OS{}, []string{dir}, 10*capPerFile); len(files) != 10 || err != nil {
		t.Errorf("%d files, %v", len(files), err)
	}
	if _, err := Expand(vfs.OS{}, []string{dir}, 9*capPerFile); !errors.Is(err, mem.ErrBudget) {
		t.Errorf("got %v", err)
	}
}

// foldingFS keeps the letter case of names and ignores it, as macOS and Windows do.
type foldingFS struct{ vfs.OS }

func existing(path string) string {
	dir, base := filepath.Dir(path), filepath.Base(path)
	if dir == path {
		return path
	}
	dir = existing(dir)
	entries, _ := os.ReadDir(dir) // it may not exist
	if i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return strings.EqualFold(e.Name(), base) }); i >= 0 {
		base = entries[i].Name()
	}
	return filepath.Join(dir, base)
}

func (foldingFS) Stat(name string) (fs.FileInfo, error)  { return os.Stat(existing(name)) }
func (foldingFS) Lstat(name string) (fs.FileInfo, error) { return os.Lstat(existing(name)) }
func (foldingFS) Rename(from, to string) error           { return os.Rename(existing(from), existing(to)) }
func (foldingFS) MkdirAll(dir string, perm fs.FileMode) error {
	return os.MkdirAll(existing(dir), perm)
}

func (f foldingFS) OpenFile(name string, flag int, perm fs.FileMode) (vfs.File, error) {
	return f.OS.OpenFile(existing(name), flag, perm)
}

// update writes for each pair of letters a file that holds them.
func update(dir string, pairs ...string) error {
	w, err := Create(foldingFS{}, dir, true)
	if err == nil {
		defer w.Abort()
		err = w.Begin([]string{"k", "j"}, "part.csv")
	}
	for i := 0; i < len(pairs) && err == nil; i++ {
		if err = w.Next([]Field{{Column: "k", Value: pairs[i][:1]}, {Column: "j", Value: pairs[i][1:]}}); err == nil {
			_, err = w.Write([]byte(pairs[i]))
		}
	}
	if err != nil {
		return err
	}
	return w.Commit()
}

func TestValuesThatDifferOnlyInCaseShareNoFolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "lake")
	if err := update(dir, "Ax", "ay"); !errors.Is(err, errSameName) {
		t.Errorf("a new folder: %v", err)
	}
	must(t, update(dir, "ax", "ay"))
	must(t, update(dir, "ax", "Bx"))
	for _, pair := range []string{"Ax", "aX", "Az"} {
		if err := update(dir, pair); !errors.Is(err, errSameName) {
			t.Errorf("%s: %v", pair, err)
		}
	}
	if content, _ := os.ReadFile(filepath.Join(dir, "k=a", "j=x", "part.csv")); string(content) != "ax" {
		t.Errorf("the old file holds %q", content)
	}
}

func TestManyFilesAreUpdatedDurably(t *testing.T) {
	const files = 300 // more than a batch of entries, and than are synced one by one
	dir := filepath.Join(t.TempDir(), "lake")
	for _, content := range []string{"old", "new"} {
		w, err := Create(vfs.OS{}, dir, true)
		must(t, err)
		w.MakeDurable()
		must(t, w.Begin([]string{"k"}, "part.raw"))
		for i := range files {
			must(t, w.Next([]Field{{Column: "k", Value: fmt.Sprint(i)}}))
			_, err = w.Write([]byte(content))
			must(t, err)
		}
		must(t, w.Commit())
	}
	if entries, _ := os.ReadDir(dir); len(entries) != files {
		t.Errorf("%d entries", len(entries))
	}
	for i := range files {
		if content, err := os.ReadFile(filepath.Join(dir, fmt.Sprint("k=", i), "part.raw")); string(content) != "new" {
			t.Fatalf("file %d holds %q: %v", i, content, err)
		}
	}
}
