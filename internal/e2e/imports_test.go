package e2e

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// listedPackages returns the paths in the first column of the architecture page's table of packages.
func listedPackages(t *testing.T) (paths []string) {
	_, section, _ := strings.Cut(pages(t)[filepath.Join("docs", "architecture.md")], "\n## Packages\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, cell := range regexp.MustCompile("(?m)^\\| `(.*?)` \\|").FindAllStringSubmatch(section, -1) {
		for name := range strings.SplitSeq(cell[1], "`, `") {
			if _, err := os.Stat(name); err != nil {
				name = "internal/" + name
			}
			if _, err := os.Stat(name); err != nil {
				t.Errorf("the page lists what is not there: %v", err)
			}
			paths = append(paths, name)
		}
	}
	return paths
}

// ownImports returns the packages of this module that each of its packages imports, under any build tags but not in tests.
func ownImports(t *testing.T) map[string][]string {
	const module = "github.com/xsort/xsort/"
	imports := map[string][]string{}
	err := fs.WalkDir(os.DirFS("."), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (name == "bench" || entry.Name() == "testdata" || entry.Name()[0] == '.'):
			return fs.SkipDir
		case path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		own := imports[path.Dir(name)]
		for _, spec := range file.Imports {
			if to, isOwn := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module); isOwn && !slices.Contains(own, to) {
				own = append(own, to)
			}
		}
		imports[path.Dir(name)] = own
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return imports
}

func TestImportsPointDown(t *testing.T) {
	listed := listedPackages(t)
	place := func(name string) int {
		for name != "." && !slices.Contains(listed, name) {
			name = path.Dir(name)
		}
		return slices.Index(listed, name)
	}
	isOperator := func(name string) bool { return strings.HasPrefix(name, "internal/op/") }
	imports := ownImports(t)
	if !slices.Contains(imports["cmd/xsort"], "internal/cli") {
		t.Fatal("the imports were not found")
	}
	for from, all := range imports {
		if place(from) < 0 {
			t.Errorf("%s is not listed in docs/architecture.md", from)
		}
		for _, to := range all {
			switch {
			case place(to) < 0 || place(to) == place(from):
			case place(to) < place(from):
				t.Errorf("%s imports %s, which docs/architecture.md lists above it", from, to)
			case isOperator(from) && isOperator(to):
				t.Errorf("%s imports another operator, %s", from, to)
			}
		}
	}
}
