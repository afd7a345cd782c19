package rundir

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRunsAreNumberedAsTheyArePublished(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "run-notes.raw"), nil, 0o600))
	k, err := Open(dir, Options{})
	must(t, err)
	var pending []*Pending
	for _, text := range []string{"second", "first", "unfinished"} {
		p, err := k.Create()
		must(t, err)
		_, err = p.Write([]byte(text))
		must(t, errors.Join(err, p.Close()))
		pending = append(pending, p)
	}
	for _, i := range []int{1, 0} {
		_, err := pending[i].Publish()
		must(t, err)
	}
	if _, err := Open(dir, Options{}); !errors.Is(err, ErrHasRuns) {
		t.Errorf("a second Open: %v", err)
	}
	k, err = Open(dir, Options{Durable: true, Resume: 1})
	must(t, err)
	first, err := os.ReadFile(k.Path(1))
	must(t, err)
	entries, err := os.ReadDir(dir)
	must(t, err)
	var left []string
	for _, entry := range entries {
		left = append(left, entry.Name())
	}
	if string(first) != "first" || !slices.Equal(left, []string{"run-000001.raw", "run-notes.raw"}) {
		t.Errorf("run 1 is %q, among %q", first, left)
	}
}
