package cordon_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon"
)

func TestTheDocsOfAliasesListTheirFields(t *testing.T) {
	file, err := parser.ParseFile(token.NewFileSet(), "types.go", nil, parser.ParseComments)
	if err != nil {
		t.Fatal(err)
	}
	documented := map[string][]string{}
	for _, decl := range file.Decls {
		if decl := decl.(*ast.GenDecl); decl.Tok == token.TYPE {
			name := decl.Specs[0].(*ast.TypeSpec).Name.Name
			for line := range strings.Lines(decl.Doc.Text()) {
				if line[0] == '\t' && !strings.HasPrefix(line, "\t//") {
					documented[name] = append(documented[name], strings.Fields(line)[0])
				}
			}
		}
	}
	for _, typ := range []reflect.Type{
		reflect.TypeFor[cordon.Event](), reflect.TypeFor[cordon.Tool](), reflect.TypeFor[cordon.Screen](), reflect.TypeFor[cordon.Source](),
		reflect.TypeFor[cordon.Decision](), reflect.TypeFor[cordon.Grant](), reflect.TypeFor[cordon.Effect](), reflect.TypeFor[cordon.Finding](),
		reflect.TypeFor[cordon.Origin](), reflect.TypeFor[cordon.StoppedTool](), reflect.TypeFor[cordon.Question](), reflect.TypeFor[cordon.Record](),
	} {
		var fields []string
		for field := range typ.Fields() {
			fields = append(fields, field.Name)
		}
		if !slices.Equal(documented[typ.Name()], fields) {
			t.Errorf("the comment on %s lists %v, but it has %v", typ.Name(), documented[typ.Name()], fields)
		}
	}
}
