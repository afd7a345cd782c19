package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

type example struct{ command, output string }

// examples returns the commands of a page's console blocks. A command starts with "$ ", and goes on
// after a backslash or a pipe, or to the end of a here-document.
func examples(page string) (list []example) {
	for _, block := range fencedBlocks(page) {
		if block.language != "console" {
			continue
		}
		continued, inDocument := false, false
		for line := range strings.Lines(block.text) {
			command, starts := strings.CutPrefix(line, "$ ")
			switch {
			case continued || inDocument:
				list[len(list)-1].command += line
			case starts:
				list = append(list, example{command: command})
			default:
				list[len(list)-1].output += line
				continue
			}
			continued = !inDocument && (strings.HasSuffix(line, "\\\n") || strings.HasSuffix(line, "|\n"))
			inDocument = inDocument && line != "EOF\n" || strings.Contains(line, "<<'EOF'")
		}
	}
	return list
}

// TestDocs runs each page's examples, in order, in a directory that has a copy of the sample table.
// What an example shows is its stdout, and then its stderr if it fails or the page shows that too.
// A command that starts with "go run" is run in the checkout instead, so it must write no file.
func TestDocs(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the examples need bash")
	}
	for name, page := range pages(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			if err := os.CopyFS(filepath.Join(dir, "testdata"), os.DirFS("testdata")); err != nil {
				t.Fatal(err)
			}
			for _, e := range examples(page) {
				if err := buildMentioned(e.command); err != nil {
					t.Fatal(err)
				}
				var stdout, stderr bytes.Buffer
				shell := exec.Command("bash", "-o", "pipefail", "-c", e.command)
				shell.Dir, shell.Stdout, shell.Stderr = dir, &stdout, &stderr
				if strings.HasPrefix(e.command, "go run ") {
					shell.Dir = "."
				}
				shell.Env = append(os.Environ(), "LC_ALL=C", "PATH="+filepath.Join(buildDir, "plain")+":"+os.Getenv("PATH"))
				err := shell.Run()
				if err == nil && stdout.String() == e.output {
					continue
				}
				if err != nil && e.output == "" {
					t.Errorf("$ %s%v, and the page shows no sign of it:\n%s%s", e.command, err, &stdout, &stderr)
				} else if diff := cmp.Diff(e.output, stdout.String()+stderr.String()); diff != "" {
					t.Errorf("$ %s%v (-page +actual):\n%s", e.command, err, diff)
				}
			}
		})
	}
}
