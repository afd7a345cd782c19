// Package serial measures the share of CPU time that our commands spend where only one worker can run.
//
// It builds them with an overlay that puts calls of package probe into a copy of their source. So the
// commands themselves hold no hook, and no lock can be forgotten.
package serial

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/xsort/xsort/bench/internal/proc"
)

const (
	probeSource = "bench/internal/serial/probe"
	// The commands cannot import from the bench module, so the overlay shows them the probe here.
	probeDir    = "internal/probe"
	probeImport = "github.com/xsort/xsort/" + probeDir
	// stripedMark starts the comment on the line that declares one of many mutexes.
	stripedMark = "// striped"
)

// prologues are put at the start of methods. $0 is the receiver, and $1 and $2 are parameters.
var prologues = map[string]string{
	"turn.Turn.Wait":         "defer probe.Waited($0)",
	"turn.Turn.Done":         "defer probe.Done($0)",
	"turn.Turn.Defer":        "defer probe.Deferring($0, &$1)()",
	"turn.Queue.Run":         "probe.Workers($1, &$2)",
	"sink.destination.Write": "defer probe.Writing()()",
}

// Build compiles the checkout's commands into dir, with the probe.
func Build(ctx context.Context, checkout, dir string) error {
	return build(ctx, checkout, dir, nil, "./cmd/...")
}

// build also adds files to the checkout: extra maps their names in it to their sources.
func build(ctx context.Context, checkout, dir string, extra map[string]string, packages string) error {
	sources, err := findSources(checkout)
	if err != nil {
		return err
	}
	maps.Copy(sources, extra)
	copies, err := os.MkdirTemp("", "overlay-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(copies)
	replace, err := instrumentAll(sources, copies)
	if err != nil {
		return err
	}
	for _, name := range []string{"probe.go", "hooks.go"} {
		replace[filepath.Join(checkout, probeDir, name)] = filepath.Join(checkout, probeSource, name)
	}
	overlay := filepath.Join(copies, "overlay.json")
	text, err := json.Marshal(map[string]any{"Replace": replace})
	if err := errors.Join(err, os.WriteFile(overlay, text, 0o666)); err != nil {
		return err
	}
	return proc.GoBuild(ctx, checkout, dir, "-overlay", overlay, packages)
}

// findSources maps each Go file of the commands to itself.
func findSources(checkout string) (map[string]string, error) {
	sources := map[string]string{}
	visit := func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == "testdata" {
			return fs.SkipDir
		}
		if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			sources[path] = path
		}
		return err
	}
	return sources, errors.Join(filepath.WalkDir(filepath.Join(checkout, "cmd"), visit), filepath.WalkDir(filepath.Join(checkout, "internal"), visit))
}

// instrumentAll writes changed copies into dir, and maps the names of the sources to them.
func instrumentAll(sources map[string]string, dir string) (map[string]string, error) {
	replace, missing := map[string]string{}, maps.Clone(prologues)
	for name, path := range sources {
		source, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		changed, err := instrument(name, string(source), missing)
		if err != nil {
			return nil, err
		}
		replace[name] = filepath.Join(dir, fmt.Sprint(len(replace), ".go"))
		if err := os.WriteFile(replace[name], []byte(changed), 0o666); err != nil {
			return nil, err
		}
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("the probe needs the methods %v; if they were renamed, tell package serial", slices.Sorted(maps.Keys(missing)))
	}
	return replace, nil
}

// An editor collects changes to one file, none of which moves a line.
type editor struct {
	source string
	file   *ast.File
	edits  []edit
	// keep holds uses of the imports that the edits may have left unused.
	keep string
}

type edit struct {
	from, to token.Pos
	text     string
}

// instrument returns the source with the probe's calls, and deletes the prologues that it used from missing.
func instrument(name, source string, missing map[string]string) (string, error) {
	file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.SkipObjectResolution)
	if err != nil {
		return "", err
	}
	e := &editor{source: source, file: file}
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.SelectorExpr:
			e.replaceName(node)
		case *ast.GoStmt:
			e.wrapGoroutine(node.Call.Fun)
		case *ast.CallExpr:
			if method, ok := node.Fun.(*ast.SelectorExpr); ok && method.Sel.Name == "Go" && len(node.Args) == 1 {
				e.wrapGoroutine(node.Args[0])
			}
		case *ast.FuncDecl:
			delete(missing, e.addPrologue(node))
		}
	}
	return e.apply(), nil
}

func (e *editor) offset(pos token.Pos) int { return int(pos - e.file.FileStart) }

func (e *editor) text(node ast.Node) string {
	return e.source[e.offset(node.Pos()):e.offset(node.End())]
}

func (e *editor) insert(at token.Pos, text string) { e.edits = append(e.edits, edit{at, at, text}) }

func (e *editor) replaceName(name *ast.SelectorExpr) {
	restOfLine, _, _ := strings.Cut(e.source[e.offset(name.End()):], "\n")
	var standIn, use string
	switch old := e.text(name); {
	case (old == "sync.Mutex" || old == "turn.Mutex") && strings.Contains(restOfLine, stripedMark):
		standIn, use = "probe.StripedMutex", "var _ "+old
	case old == "sync.Mutex":
		standIn, use = "probe.Mutex", "var _ "+old
	case old == "os.Exit":
		standIn, use = "probe.Exit", "var _ = "+old
	default:
		return
	}
	e.edits = append(e.edits, edit{name.Pos(), name.End(), standIn})
	e.keep += "\n" + use
}

func (e *editor) wrapGoroutine(function ast.Expr) {
	e.insert(function.Pos(), "probe.Goroutine(")
	e.insert(function.End(), ")")
}

// addPrologue returns the method's name as prologues would have it.
func (e *editor) addPrologue(method *ast.FuncDecl) string {
	if method.Recv == nil {
		return ""
	}
	name := e.file.Name.Name + "." + strings.TrimPrefix(e.text(method.Recv.List[0].Type), "*") + "." + method.Name.Name
	prologue, wanted := prologues[name]
	if !wanted {
		return name
	}
	var names []string
	for _, field := range slices.Concat(method.Recv.List, method.Type.Params.List) {
		for _, ident := range field.Names {
			names = append(names, fmt.Sprint("$", len(names)/2), ident.Name)
		}
	}
	e.insert(method.Body.Lbrace+1, strings.NewReplacer(names...).Replace(prologue)+";")
	return name
}

func (e *editor) apply() string {
	if len(e.edits) == 0 {
		return e.source
	}
	e.insert(e.file.Name.End(), fmt.Sprintf("; import %q", probeImport))
	slices.SortStableFunc(e.edits, func(a, b edit) int { return cmp.Compare(a.from, b.from) })
	var out strings.Builder
	done := 0
	for _, change := range e.edits {
		out.WriteString(e.source[done:e.offset(change.from)] + change.text)
		done = e.offset(change.to)
	}
	return out.String() + e.source[done:] + e.keep + "\n"
}
