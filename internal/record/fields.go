package record

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// Fields is a record as plain text, read with no schema, so that versions which were never valid
// or have another format can still be compared.
type Fields struct {
	Names  []string // in the file's order; a nested one reads "entry.function"
	Values map[string]string
	Body   string
}

// ReadFields fails only if the front matter is not YAML at all.
func ReadFields(path string, raw []byte) (Fields, *Problem) {
	doc := &Doc[Protocol]{Path: path}
	root, problem := doc.split(raw)
	if problem != nil {
		return Fields{}, problem
	}
	f := Fields{Values: make(map[string]string, len(root.Content)), Body: doc.Body}
	f.add("", root)
	return f, nil
}

func (f *Fields) add(prefix string, mapping *yaml.Node) {
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		name, value := prefix+mapping.Content[i].Value, mapping.Content[i+1]
		if value.Kind == yaml.MappingNode {
			f.add(name+".", value)
		} else if text := flat(value); text != "" && f.Values[name] == "" {
			f.Names, f.Values[name] = append(f.Names, name), text
		}
	}
}

// flat spells a value the same however it was laid out or quoted.
func flat(n *yaml.Node) string {
	parts := make([]string, len(n.Content))
	for i, child := range n.Content {
		parts[i] = flat(child)
	}
	switch {
	case n.Kind == yaml.SequenceNode:
		return strings.Join(parts, ", ")
	case n.Kind == yaml.MappingNode:
		pairs := make([]string, len(parts)/2)
		for i := range pairs {
			pairs[i] = parts[2*i] + ": " + parts[2*i+1]
		}
		return "{" + strings.Join(pairs, "; ") + "}"
	case n.Kind == yaml.AliasNode && n.Alias.Kind == yaml.ScalarNode:
		return n.Alias.Value
	case n.Kind == yaml.AliasNode:
		return "*" + n.Value // written out, it could grow without limit
	}
	return n.Value
}

// Text spells a part of a record as its file does.
func Text[T Build | Consumer | []Module](part T) string {
	// None of these types holds a value that JSON or YAML could refuse.
	root, _ := treeOf(part)
	var out strings.Builder
	enc := yaml.NewEncoder(&out)
	enc.SetIndent(2)
	_ = enc.Encode(root)
	_ = enc.Close()
	return out.String()
}
