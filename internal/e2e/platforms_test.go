package e2e

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A listedPackage is what go list says of one.
type listedPackage struct {
	ImportPath, Dir string
	GoFiles         []string
	ImportMap       map[string]string
	DepOnly         bool

	checked map[string]*types.Package
}

func (p listedPackage) Import(path string) (*types.Package, error) {
	if vendored, found := p.ImportMap[path]; found {
		path = vendored
	}
	return p.checked[path], nil
}

// With the Linux builds, these cover every file. Checking the types takes a twentieth of the time of compiling.
func TestOtherPlatformsTypeCheck(t *testing.T) {
	for _, target := range []string{"darwin/arm64", "windows/amd64"} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			dependOnSources()
			goos, arch, _ := strings.Cut(target, "/")
			list := exec.Command("go", "list", "-deps", "-json", "./...") // each package comes after its imports
			list.Env = append(os.Environ(), "GOOS="+goos, "GOARCH="+arch, "CGO_ENABLED=0")
			listed, err := list.Output()
			if err != nil {
				t.Fatal(err)
			}
			checked := map[string]*types.Package{"unsafe": types.Unsafe}
			positions := token.NewFileSet()
			for decoder := json.NewDecoder(bytes.NewReader(listed)); decoder.More(); {
				p := listedPackage{checked: checked}
				if err := decoder.Decode(&p); err != nil {
					t.Fatal(err)
				}
				if checked[p.ImportPath] == nil {
					checked[p.ImportPath] = typeCheck(t, positions, p, arch)
				}
			}
		})
	}
}

func typeCheck(t *testing.T, positions *token.FileSet, p listedPackage, arch string) *types.Package {
	var files []*ast.File
	for _, name := range p.GoFiles {
		file, err := parser.ParseFile(positions, filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	config := types.Config{Importer: p, IgnoreFuncBodies: p.DepOnly, Sizes: types.SizesFor("gc", arch)}
	checked, err := config.Check(p.ImportPath, positions, files, nil)
	if err != nil {
		t.Fatal(err)
	}
	return checked
}
