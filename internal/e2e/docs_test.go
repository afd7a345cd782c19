package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func pages(t *testing.T) map[string]string {
	names, err := filepath.Glob("docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	texts := map[string]string{}
	for _, name := range append(names, "README.md", "bench/README.md") {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		texts[name] = string(text)
	}
	return texts
}

type example struct{ command, output string }

var consoleBlock = regexp.MustCompile("(?ms)^```console\n(.*?)^```")

// examples returns the commands of a page's console blocks. A command starts with "$ ", and goes on
// after a backslash or a pipe, or to the end of a here-document.
func examples(page string) (list []example) {
	for _, block := range consoleBlock.FindAllStringSubmatch(page, -1) {
		continued, inDocument := false, false
		for line := range strings.Lines(block[1]) {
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
				shell.Env = append(os.Environ(), "LC_ALL=C", "PATH="+filepath.Join(buildDir, "plain")+":"+os.Getenv("PATH"))
				err := shell.Run()
				if err == nil && stdout.String() == e.output {
					continue
				}
				if diff := cmp.Diff(e.output, stdout.String()+stderr.String()); diff != "" {
					t.Errorf("$ %s%v (-page +actual):\n%s", e.command, err, diff)
				}
			}
		})
	}
}

func TestDocsLinkToWhatExists(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^)#:]+)(#[^)]*)?\)`)
	for name, page := range pages(t) {
		for _, target := range link.FindAllStringSubmatch(page, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(name), target[1])); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}
