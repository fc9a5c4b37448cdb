package github

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/formatter"
	"github.com/vektah/gqlparser/v2/parser"

	"github.com/cordon/cordon/internal/contain/egress"
)

const (
	maxTokens = 10_000
	maxSteps  = 20_000 // selections, once fragments are expanded
	maxDepth  = 64
)

// replyShape is the structure of a query's response, by the keys that it will use.
type replyShape struct {
	field    string
	ownID    bool // the id of an object in this repository
	children map[string]*replyShape
}

// operation is one GraphQL request being checked.
type operation struct {
	*Repository
	kind      ast.Operation
	fragments ast.FragmentDefinitionList
	variables object
	steps     int
}

func (s *Repository) checkGraphQL(r *http.Request) (egress.Permit, error) {
	if r.Method != http.MethodPost {
		return egress.Permit{}, notAllowed(r)
	}
	body, err := readJSON(r)
	if err != nil {
		return egress.Permit{}, err
	}
	query, _ := body["query"].(string)
	document, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: query}, maxTokens)
	if err != nil || len(document.Operations) != 1 {
		return egress.Permit{}, errors.New("a GraphQL request must hold one well-formed operation")
	}
	variables, _ := body["variables"].(object)
	op, err := s.newOperation(document, variables)
	if err != nil {
		return egress.Permit{}, err
	}
	if s.withheld != 0 {
		askForAddresses(document)
	}
	var reply replyShape
	if err := op.walk(document.Operations[0].SelectionSet, &reply, position{root: true}); err != nil {
		return egress.Permit{}, err
	}
	// Send what was checked, not the text that it was read from.
	var checked strings.Builder
	formatter.NewFormatter(&checked, formatter.WithIndent("")).FormatQueryDocument(document)
	err = writeJSON(r, object{"query": checked.String(), "variables": op.variables})
	return egress.Permit{Rewrite: s.redactor(&reply), Observe: func(_ http.Header, body []byte) {
		var result struct{ Data object }
		json.Unmarshal(body, &result)
		s.collectIDs(&reply, result.Data)
	}}, err
}

func (s *Repository) newOperation(document *ast.QueryDocument, given object) (*operation, error) {
	definition := document.Operations[0]
	op := &operation{Repository: s, kind: definition.Operation, fragments: document.Fragments, variables: object{}}
	switch {
	case op.kind == ast.Subscription:
		return nil, errors.New("subscriptions are not part of that")
	case op.kind == ast.Mutation && s.readOnly:
		return nil, errReadOnly
	}
	for _, fragment := range op.fragments {
		if op.fragments.ForName(fragment.Name) != fragment {
			return nil, repeated(fragment.Name)
		}
	}
	for _, v := range definition.VariableDefinitions {
		if definition.VariableDefinitions.ForName(v.Variable) != v {
			return nil, repeated(v.Variable)
		}
		if value, ok := given[v.Variable]; ok {
			op.variables[v.Variable] = value
		} else if v.DefaultValue != nil {
			value, err := op.value(v.DefaultValue)
			if err != nil {
				return nil, err
			}
			op.variables[v.Variable] = value
		}
	}
	return op, nil
}

func repeated(name string) error { return fmt.Errorf("the query gives %q two meanings", name) }

// position is where in a query a selection stands.
type position struct {
	zone     zone
	root     bool
	searched bool // reached by a search, whose results prove nothing about an id
	depth    int
}

func (op *operation) walk(selections ast.SelectionSet, into *replyShape, at position) error {
	at.depth++
	for _, selection := range selections {
		if op.steps++; op.steps > maxSteps || at.depth > maxDepth {
			return errors.New("the query is too large to check")
		}
		var err error
		switch selection := selection.(type) {
		case *ast.Field:
			err = op.walkField(selection, into, at)
		case *ast.InlineFragment:
			err = op.walk(selection.SelectionSet, into, at)
		case *ast.FragmentSpread:
			fragment := op.fragments.ForName(selection.Name)
			if fragment == nil {
				return fmt.Errorf("the fragment %q is missing", selection.Name)
			}
			err = op.walk(fragment.SelectionSet, into, at)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (op *operation) walkField(field *ast.Field, into *replyShape, at position) error {
	next := position{searched: at.searched || at.root && field.Name == "search", depth: at.depth}
	var allowed bool
	if at.root {
		arguments := object{}
		for _, argument := range field.Arguments {
			if err := op.set(arguments, argument.Name, argument.Value); err != nil {
				return err
			}
		}
		var err error
		if next.zone, err = op.enterRoot(field.Name, arguments); err != nil {
			return err
		}
	} else if next.zone, allowed = at.zone.enter(field); !allowed {
		return fmt.Errorf("the GraphQL field %q may lead outside it", field.Name)
	}
	child := into.children[field.Alias]
	if child == nil {
		if into.children == nil {
			into.children = map[string]*replyShape{}
		}
		child = &replyShape{field: field.Name, ownID: field.Name == "id" && at.zone == inside && !at.searched}
		into.children[field.Alias] = child
	} else if child.field != field.Name {
		return repeated(field.Alias)
	}
	return op.walk(field.SelectionSet, child, next)
}

func (op *operation) enterRoot(field string, arguments object) (zone, error) {
	text := func(name string) string { s, _ := arguments[name].(string); return s }
	switch {
	case field == "__typename":
		return schema, nil
	case op.kind == ast.Mutation:
		return inside, op.checkMutation(field, arguments)
	case field == "__type" || field == "__schema" || field == "rateLimit":
		return schema, nil
	case field == "viewer" || field == "user":
		return mentioned, nil
	case field == "repository" && op.is(text("owner"), text("name")),
		field == "search" && op.searchesOnlyHere(text("query")) && strings.HasPrefix(text("type"), "ISSUE"),
		field == "node" && op.knowsAll(arguments["id"]),
		field == "nodes" && op.knowsAll(arguments["ids"]):
		return inside, nil
	}
	return 0, fmt.Errorf("the GraphQL query %q is not tied to it", field)
}

func (op *operation) checkMutation(name string, arguments object) error {
	input, _ := arguments["input"].(object)
	if !slices.Contains(allowedMutations, name) || len(arguments) != 1 {
		return fmt.Errorf("the GraphQL mutation %q is not part of that", name)
	}
	if approves(input) {
		return errApproval
	}
	if head, _ := input["headRefName"].(string); !op.ownBranch(head) {
		return errForeignHead
	}
	if hasID, ok := op.checkIDs(input); !hasID || !ok {
		return fmt.Errorf("%s names something that was not seen in it", name)
	}
	return nil
}

// checkIDs reports whether an input has an id, and whether all are this repository's.
func (op *operation) checkIDs(input any) (hasID, ok bool) {
	var nested []any
	switch input := input.(type) {
	case []any:
		nested = input
	case object:
		for key, value := range input {
			list, isList := value.([]any)
			isID := key == "id" || strings.HasSuffix(key, "Id") || strings.HasSuffix(key, "Ids")
			switch {
			case !isID:
				nested = append(nested, value)
			case value == nil || value == "" || isList && len(list) == 0 || slices.Contains(personIDs, key):
			case op.knowsAll(value):
				hasID = true
			default:
				return false, false
			}
		}
	}
	for _, value := range nested {
		if _, ok := op.checkIDs(value); !ok {
			return false, false
		}
	}
	return hasID, true
}

func (op *operation) knowsAll(ids any) bool {
	if list, ok := ids.([]any); ok {
		return !slices.ContainsFunc(list, func(id any) bool { return !op.knowsAll(id) })
	}
	id, _ := ids.(string)
	return op.knows(id)
}

func (op *operation) set(into object, name string, v *ast.Value) (err error) {
	if _, ok := into[name]; ok {
		return repeated(name)
	}
	into[name], err = op.value(v)
	return err
}

// value evaluates a literal to what it would be as a variable.
func (op *operation) value(v *ast.Value) (any, error) {
	switch v.Kind {
	case ast.Variable:
		return op.variables[v.Raw], nil
	case ast.ListValue:
		list := make([]any, len(v.Children))
		for i, child := range v.Children {
			var err error
			if list[i], err = op.value(child.Value); err != nil {
				return nil, err
			}
		}
		return list, nil
	case ast.ObjectValue:
		members := object{}
		for _, child := range v.Children {
			if err := op.set(members, child.Name, child.Value); err != nil {
				return nil, err
			}
		}
		return members, nil
	}
	return v.Value(nil)
}

func (s *Repository) collectIDs(at *replyShape, data any) {
	switch data := data.(type) {
	case string:
		if at.ownID && data != "" {
			s.remember(data)
		}
	case []any:
		for _, item := range data {
			s.collectIDs(at, item)
		}
	case object:
		for key, child := range at.children {
			s.collectIDs(child, data[key])
		}
	}
}
