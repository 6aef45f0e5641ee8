package record

import (
	"bytes"
	"errors"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v5"
	"go.yaml.in/yaml/v3"

	"anvil/schemas"
)

var compiled sync.Map

func schemaName[T Record]() string {
	switch any((*T)(nil)).(type) {
	case *Target:
		return "target"
	case *Finding:
		return "finding"
	case *Receipt:
		return "receipt"
	case *Session:
		return "session"
	case *Report:
		return "report"
	case *Advisory:
		return "advisory"
	case *Pattern:
		return "pattern"
	case *Technique:
		return "technique"
	case *Weights:
		return "ranking"
	case *Rubric:
		return "impact"
	case *Protocol:
		return "verification"
	}
	return "signers"
}

// schemaOf uses the embedded schema: a workspace's copies serve editors, and cannot loosen a check.
func schemaOf[T Record]() *jsonschema.Schema {
	name := schemaName[T]() + ".json"
	once, ok := compiled.Load(name)
	if !ok {
		once, _ = compiled.LoadOrStore(name, sync.OnceValue(func() *jsonschema.Schema {
			text, err := schemas.FS.ReadFile(name)
			c := jsonschema.NewCompiler()
			c.ExtractAnnotations = true
			if err = errors.Join(err, c.AddResource("anvil:///"+name, bytes.NewReader(text))); err != nil {
				panic(err)
			}
			return c.MustCompile("anvil:///" + name)
		}))
	}
	return once.(func() *jsonschema.Schema)()
}

// validate reports what the schema refuses, leaving out what the reader has put in plainer words.
func (r *reader) validate(s *jsonschema.Schema, value any, root *yaml.Node) {
	top, failed := errors.AsType[*jsonschema.ValidationError](s.Validate(value))
	if !failed {
		return
	}
	var walk func(e *jsonschema.ValidationError)
	walk = func(e *jsonschema.ValidationError) {
		for _, cause := range e.Causes {
			walk(cause)
		}
		if len(e.Causes) == 0 && !strings.HasSuffix(e.KeywordLocation, "/required") {
			field := strings.TrimPrefix(e.InstanceLocation, "/")
			r.report(&yaml.Node{Line: lineOf(root, field)}, field, "%s", e.Message)
		}
	}
	walk(top)
}

func join(field, part string) string {
	if field == "" {
		return part
	}
	return field + "/" + part
}

// escape keeps a key that is a file's path in one piece of a field path.
func escape(key string) string { return url.PathEscape(key) }

func unescape(part string) string {
	if plain, err := url.PathUnescape(part); err == nil {
		return plain
	}
	return part
}

func lookup(mapping *yaml.Node, name string) (key, value *yaml.Node) {
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == name {
			return mapping.Content[i], mapping.Content[i+1]
		}
	}
	return nil, nil
}

func lineOf(n *yaml.Node, field string) int {
	line := 1
	for part := range strings.SplitSeq(field, "/") {
		var at *yaml.Node
		if i, err := strconv.Atoi(part); err == nil && n.Kind == yaml.SequenceNode && i < len(n.Content) {
			at, n = n.Content[i], n.Content[i]
		} else if n.Kind == yaml.MappingNode {
			at, n = lookup(n, unescape(part))
		}
		if at == nil {
			break
		}
		line = at.Line
	}
	return line
}
