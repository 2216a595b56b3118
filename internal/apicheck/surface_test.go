package apicheck

import (
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
)

const module = "github.com/holdfast/holdfast/"

func isInternal(path string) bool { return strings.Contains(path+"/", "/internal/") }

// publicPackages loads the compiler's own description of each public package.
func publicPackages(t *testing.T) (public []*types.Package) {
	t.Helper()
	list := exec.CommandContext(t.Context(), "go", "list", "-export", "-f", `{{if ne .Name "main"}}{{.ImportPath}} {{.Export}}{{end}}`, module+"...")
	list.Stderr = os.Stderr
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		if isInternal(path) || file == "" {
			continue
		}
		open := func(string) (io.ReadCloser, error) { return os.Open(file) }
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", open).Import(path)
		if err != nil {
			t.Fatal(err)
		}
		public = append(public, pkg)
	}
	return public
}

// A walker visits every type that can be reached from one package's exported names.
type walker struct {
	*testing.T
	pkg  *types.Package
	seen map[*types.TypeName]bool
}

func (w walker) walk(where string, t types.Type) {
	switch t := t.(type) {
	case *types.Alias:
		w.walk(where, t.Rhs())
	case *types.Named:
		w.named(where, t)
	case *types.Map:
		w.walk(where, t.Key())
		w.walk(where, t.Elem())
	case interface{ Elem() types.Type }:
		w.walk(where, t.Elem())
	case *types.Signature:
		w.walk(where, t.Params())
		w.walk(where, t.Results())
	case *types.Tuple:
		for v := range t.Variables() {
			w.walk(where, v.Type())
		}
	case *types.Struct:
		for field := range t.Fields() {
			if field.Exported() || field.Embedded() {
				w.walk(where+"."+field.Name(), field.Type())
			}
		}
	case *types.Interface:
		for method := range t.Methods() {
			w.member(where, method)
		}
	}
}

func (w walker) named(where string, t *types.Named) {
	for argument := range t.TypeArgs().Types() {
		w.walk(where, argument)
	}
	name := t.Obj()
	if name.Pkg() != nil && isInternal(name.Pkg().Path()) {
		w.Errorf("%s exposes %s", where, strings.TrimPrefix(t.String(), module))
	}
	if name.Pkg() != w.pkg || w.seen[name] {
		return
	}
	w.seen[name] = true
	where = w.pkg.Name() + "." + name.Name()
	w.walk(where, t.Underlying())
	for method := range t.Methods() {
		w.member(where, method)
	}
}

func (w walker) member(owner string, object types.Object) {
	if object.Exported() {
		w.walk(owner+"."+object.Name(), object.Type())
	}
}

func TestNoInternalTypeIsPublic(t *testing.T) {
	packages := publicPackages(t)
	if len(packages) == 0 {
		t.Fatal("no public package was found")
	}
	for _, pkg := range packages {
		w := walker{t, pkg, map[*types.TypeName]bool{}}
		for _, name := range pkg.Scope().Names() {
			w.member(pkg.Name(), pkg.Scope().Lookup(name))
		}
	}
}
