//go:build unix

package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
)

// TestStoredFilesOpenWhole reads sorted files, states, shards and kept runs that earlier releases wrote. Each
// directory's expected.txtar lists commands, with what that release printed for them.
func TestStoredFilesOpenWhole(t *testing.T) {
	t.Parallel()
	lists, err := filepath.Glob("internal/e2e/testdata/stored/*/expected.txtar")
	if err != nil || len(lists) == 0 {
		t.Fatal("there are no stored files: ", err)
	}
	for _, list := range lists {
		archive, err := txtar.ParseFile(list)
		if err != nil {
			t.Fatal(err)
		}
		for _, expected := range archive.Files {
			if err := buildMentioned(expected.Name); err != nil {
				t.Fatal(err)
			}
			var stderr bytes.Buffer
			shell := exec.Command("bash", "-eo", "pipefail", "-c", expected.Name)
			shell.Dir, shell.Stderr = filepath.Dir(list), &stderr
			shell.Env = append(os.Environ(), "LC_ALL=C", "PATH="+filepath.Join(buildDir, "plain")+":"+os.Getenv("PATH"))
			got, err := shell.Output()
			if diff := cmp.Diff(string(expected.Data), string(got)); diff != "" || err != nil {
				t.Errorf("%s: %s: %v: %s(-then +now):\n%s", list, expected.Name, err, &stderr, diff)
			}
		}
	}
}
