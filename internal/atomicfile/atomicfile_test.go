//go:build unix

package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/xsort/xsort/internal/vfs"
	"github.com/xsort/xsort/internal/vfs/faultfs"
)

func onBothSystems(t *testing.T, test func(t *testing.T, fsys vfs.FS, dir string)) {
	for name, fsys := range map[string]vfs.FS{"native": vfs.OS{}, "named": &faultfs.FS{NoUnnamed: true}} {
		t.Run(name, func(t *testing.T) { test(t, fsys, t.TempDir()) })
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(fsys vfs.FS, path, content string) error {
	f, err := Create(fsys, path)
	if err != nil {
		return err
	}
	_, _ = f.Write([]byte(content)) // Commit must report a failure too
	return f.Commit()
}

func wantContent(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Fatalf("%s holds %.40q (%v), want %.40q", path, got, err, want)
	}
}

func wantNames(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the directory holds %q, want %q", got, want)
	}
}

func TestOldContentStaysUntilCommit(t *testing.T) {
	onBothSystems(t, func(t *testing.T, fsys vfs.FS, dir string) {
		path := filepath.Join(dir, "out")
		must(t, write(fsys, path, "old"))
		must(t, os.Chmod(path, 0o641))
		for _, commit := range []bool{false, true} {
			f, err := Create(fsys, path)
			must(t, err)
			_, err = f.Write([]byte("new"))
			must(t, err)
			wantContent(t, path, "old")
			if commit {
				must(t, f.Commit())
			}
			f.Abort()
			wantNames(t, dir, "out")
		}
		wantContent(t, path, "new")
		if info, _ := os.Stat(path); info.Mode() != 0o641 {
			t.Errorf("the mode is %v, want 0641", info.Mode())
		}
	})
}

func TestSymbolicLinksAreFollowed(t *testing.T) {
	onBothSystems(t, func(t *testing.T, fsys vfs.FS, dir string) {
		must(t, os.MkdirAll(dir+"/a/b", 0o777))
		must(t, os.Symlink("a/b", dir+"/deep"))
		must(t, os.Symlink("../target", dir+"/a/b/link")) // dangling, and wrong if "deep/.." is cleaned away
		must(t, os.Symlink("deep/link", dir+"/out"))
		for _, content := range []string{"first", "second"} {
			must(t, write(fsys, dir+"/out", content))
			wantContent(t, dir+"/a/target", content)
		}
		must(t, os.Symlink("loop", dir+"/loop"))
		if err := write(fsys, dir+"/loop", "x"); !errors.Is(err, syscall.ELOOP) {
			t.Errorf("a loop of links gave %v", err)
		}
	})
}

func TestBadPathsFailAtCreate(t *testing.T) {
	onBothSystems(t, func(t *testing.T, fsys vfs.FS, dir string) {
		for _, path := range []string{dir, dir + "/missing/", dir + "/missing/out", dir + "/" + strings.Repeat("n", 300)} {
			if _, err := Create(fsys, path); err == nil || !strings.HasPrefix(err.Error(), path+": ") {
				t.Errorf("Create(%q) gave %v", path, err)
			}
		}
		longest := strings.Repeat("é", 127)
		for range 2 {
			must(t, write(fsys, filepath.Join(dir, longest), "x"))
		}
		wantNames(t, dir, longest)
	})
}

func TestLeftoversGoAndLiveStagesStay(t *testing.T) {
	onBothSystems(t, func(t *testing.T, fsys vfs.FS, dir string) {
		path := filepath.Join(dir, "out")
		live, err := Create(&faultfs.FS{NoUnnamed: true}, path)
		must(t, err)
		must(t, os.WriteFile(slotName(path, 2), []byte("left by a killed run"), 0o600))
		must(t, write(fsys, path, "quick"))
		wantNames(t, dir, ".out.xsort-partial-0", "out")
		_, err = live.Write([]byte("slow"))
		must(t, errors.Join(err, live.Commit()))
		wantContent(t, path, "slow")
		wantNames(t, dir, "out")
	})
}

func TestConcurrentWritersNeverMix(t *testing.T) {
	onBothSystems(t, func(t *testing.T, fsys vfs.FS, dir string) {
		const size = 5000
		path := filepath.Join(dir, "out")
		var writers sync.WaitGroup
		for _, letter := range "abcdefghijkl" {
			writers.Go(func() {
				for range 5 {
					err := write(fsys, path, strings.Repeat(string(letter), size))
					got, _ := os.ReadFile(path)
					if err != nil || len(got) != size || strings.Count(string(got), string(got[:1])) != size {
						t.Errorf("got %d bytes, %v", len(got), err)
					}
				}
			})
		}
		writers.Wait()
		wantNames(t, dir, "out")
	})
}

func TestEveryFaultLeavesOldOrNew(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "out")
	for _, noUnnamed := range []bool{false, true} {
		for _, op := range faultfs.Ops() {
			for n, struck := int64(1), true; struck; n++ {
				must(t, os.WriteFile(path, []byte("old"), 0o600))
				fsys := &faultfs.FS{Op: op, N: n, NoUnnamed: noUnnamed}
				err := write(fsys, path, "new")
				if struck = fsys.Struck(); struck && err == nil && op != faultfs.Close || fsys.OpenFiles() > 0 {
					t.Errorf("%s %d failed unreported, or left %d files open", op, n, fsys.OpenFiles())
				}
				wantContent(t, path, map[bool]string{true: "new", false: "old"}[err == nil])
				wantNames(t, dir, "out")
			}
		}
	}
}

func TestSyncsOnlyBeforeReplacing(t *testing.T) {
	for _, noUnnamed := range []bool{false, true} {
		path := filepath.Join(t.TempDir(), "out")
		must(t, write(&faultfs.FS{Op: faultfs.Sync, N: 1, NoUnnamed: noUnnamed}, path, "old"))
		if write(&faultfs.FS{Op: faultfs.Sync, N: 1, NoUnnamed: noUnnamed}, path, "new") == nil {
			t.Error("the file was replaced without a sync")
		}
		wantContent(t, path, "old")
	}
}

func TestLargeFileTakesNoExtraBlocks(t *testing.T) {
	path, content := filepath.Join(t.TempDir(), "out"), strings.Repeat("x", 3<<20)
	must(t, write(vfs.OS{}, path, content))
	wantContent(t, path, content)
	if info, _ := os.Stat(path); info.Sys().(*syscall.Stat_t).Blocks*512 > 4<<20 {
		t.Errorf("3 MiB take %d blocks", info.Sys().(*syscall.Stat_t).Blocks)
	}
}

func TestDurableFileIsSyncedBeforeItHasAName(t *testing.T) {
	for _, noUnnamed := range []bool{false, true} {
		for n, want := range map[int64][]string{1: nil, 2: {"out"}} { // the second sync is the directory's
			dir, fsys := t.TempDir(), &faultfs.FS{Op: faultfs.Sync, N: n, NoUnnamed: noUnnamed}
			f, err := Create(fsys, filepath.Join(dir, "out"))
			must(t, err)
			f.MakeDurable()
			if err := f.Commit(); !fsys.Struck() || (err == nil) != (want != nil) {
				t.Errorf("sync %d was called: %v, and Commit gave %v", n, fsys.Struck(), err)
			}
			wantNames(t, dir, want...)
		}
	}
}

// openCounter plays SMB, which has no unnamed files and lets only one descriptor write to a locked file.
type openCounter struct {
	faultfs.FS
	opened int
}

func (c *openCounter) OpenFile(name string, flag int, perm fs.FileMode) (vfs.File, error) {
	c.opened++
	return c.FS.OpenFile(name, flag, perm)
}

func TestStagedFileHasOneDescriptor(t *testing.T) {
	fsys, path := &openCounter{FS: faultfs.FS{NoUnnamed: true}}, filepath.Join(t.TempDir(), "out")
	must(t, write(fsys, path, "new"))
	if wantContent(t, path, "new"); fsys.opened != 1 {
		t.Errorf("it was opened %d times", fsys.opened)
	}
}

func TestStickyDirectoryBarsOnlyStrangers(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/f", nil, 0o666))
	bars := func(user int) bool {
		dirInfo, err := os.Stat(dir)
		must(t, err)
		fileInfo, err := os.Stat(dir + "/f")
		must(t, err)
		return stickyBars(dirInfo, fileInfo, user)
	}
	owner := os.Geteuid()
	if bars(owner + 1) {
		t.Error("a plain directory bars a stranger")
	}
	must(t, os.Chmod(dir, 0o777|fs.ModeSticky))
	if !bars(owner+1) || bars(owner) || bars(0) {
		t.Errorf("it bars a stranger: %v, the owner: %v, root: %v", bars(owner+1), bars(owner), bars(0))
	}
}
