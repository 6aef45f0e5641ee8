package record

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/santhosh-tekuri/jsonschema/v5"
	"github.com/xrash/smetrics"
	"go.yaml.in/yaml/v3"
)

// aliasAllowance is how many bytes aliases may add to a record.
const aliasAllowance = 1 << 20

// reader turns YAML into JSON values as the schema directs. YAML's own guesses at types are never
// used, so that `no`, `1.10` and `1234e56` stay the text that was typed.
type reader struct {
	file     string
	start    int
	budget   int
	problems Problems
	refused  map[string]bool // fields already reported, and left out of the value
	doubtful bool            // a value may break a rule that is the schema library's to judge
}

func (r *reader) report(n *yaml.Node, field, format string, args ...any) {
	r.problems = append(r.problems, Problem{r.file, r.start + max(n.Line, 1), labelled(field, fmt.Sprintf(format, args...))})
	if r.refused == nil {
		r.refused = map[string]bool{}
	}
	r.refused[field] = true
}

func (r *reader) newerFormat(root *yaml.Node) (line int, version string) {
	if _, n := lookup(root, "format"); n != nil {
		if v, err := strconv.ParseFloat(n.Value, 64); err == nil && v > Format {
			return r.start + n.Line, n.Value
		}
	}
	return 0, ""
}

// value returns nil for a field that is empty or was refused.
func (r *reader) value(n *yaml.Node, s *jsonschema.Schema, field string) any {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if r.budget -= 1 + len(n.Value); r.budget < 0 {
		return nil
	}
	want := s.Types[0]
	if n.Kind == yaml.ScalarNode && n.Tag == "!!null" && (n.Value == "" || n.Value == "~" || want != "string") {
		return nil
	}
	switch {
	case want == "object" && n.Kind == yaml.MappingNode:
		return r.object(n, s, field)
	case want == "array" && n.Kind != yaml.MappingNode:
		items := r.array(n, s.Items.(*jsonschema.Schema), field)
		r.doubtful = r.doubtful || len(items) < s.MinItems || s.UniqueItems
		return items
	case want != "object" && n.Kind == yaml.ScalarNode:
		if want == "string" && n.Style == 0 && len(n.LineComment) > 1 && unicode.IsDigit(rune(n.LineComment[1])) {
			r.report(n, field, "YAML reads %q as a comment; put the text in quotes, or a space after the #", n.LineComment)
			return nil
		}
		v, wanted := scalar(n.Value, s)
		if v == nil {
			r.report(n, field, "found %q, want %s", n.Value, wanted)
		}
		r.doubtful = r.doubtful || doubtful(v, s)
		return v
	}
	found := map[yaml.Kind]string{yaml.MappingNode: "keys and values", yaml.SequenceNode: "a list", yaml.ScalarNode: strconv.Quote(n.Value)}
	wanted := map[string]string{"object": "keys and values", "array": "a list", "string": "text (quote it)", "boolean": "true or false", "integer": "a number", "number": "a number"}
	r.report(n, field, "found %s, want %s", found[n.Kind], wanted[want])
	return nil
}

func (r *reader) object(n *yaml.Node, s *jsonschema.Schema, field string) any {
	out := make(map[string]any, len(n.Content)/2)
	for i := 0; i < len(n.Content); i += 2 {
		key := n.Content[i]
		at := join(field, escape(key.Value))
		sub := s.Properties[key.Value]
		if sub == nil {
			sub, _ = s.AdditionalProperties.(*jsonschema.Schema)
		}
		if sub == nil {
			r.report(key, at, "unknown key; %s", suggest(key.Value, slices.Sorted(maps.Keys(s.Properties))))
		} else if _, twice := out[key.Value]; twice {
			r.report(key, at, "the key is given twice")
		} else if v := r.value(n.Content[i+1], sub, at); v != nil {
			out[key.Value] = v
		}
	}
	for _, key := range s.Required {
		if _, ok := out[key]; !ok && !r.refused[join(field, key)] {
			r.report(n, join(field, key), "is required")
		}
	}
	return out
}

// array takes a lone value as a list of one.
func (r *reader) array(n *yaml.Node, item *jsonschema.Schema, field string) []any {
	items := n.Content
	if n.Kind == yaml.ScalarNode {
		items = []*yaml.Node{n}
	}
	out := make([]any, 0, len(items))
	for i, child := range items {
		if v := r.value(child, item, join(field, strconv.Itoa(i))); v != nil {
			out = append(out, v)
		}
	}
	return out
}

// doubtful is false only for a scalar that plainly meets its schema, which most do, and which
// spares them the library's slower check. A test holds the schemas to the keywords known here.
func doubtful(value any, s *jsonschema.Schema) bool {
	switch v := value.(type) {
	case string:
		return len(v) < s.MinLength || s.MinLength > 1 || s.Format != "" && (s.Format != "date-time" || !strings.HasSuffix(v, "Z"))
	case int64:
		return s.Maximum != nil || s.Minimum != nil && (!s.Minimum.IsInt() || v < s.Minimum.Num().Int64()) ||
			len(s.Enum) > 0 && s.Enum[0] != json.Number(strconv.FormatInt(v, 10))
	case float64:
		return s.Maximum != nil || len(s.Enum) > 0 || s.Minimum != nil && (s.Minimum.Sign() > 0 || v < 0)
	}
	return false
}

var timeLayouts = []string{time.RFC3339Nano, "2006-01-02 15:04:05Z07:00", time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", time.DateOnly}

// ParseTime reads a time as people and YAML writers spell it. With no zone it is in UTC.
func ParseTime(text string) (time.Time, bool) {
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// scalar returns text as the schema's type, or nil and what was wanted.
func scalar(text string, s *jsonschema.Schema) (value any, wanted string) {
	switch s.Types[0] {
	case "boolean":
		if v, ok := map[string]bool{"true": true, "yes": true, "false": false, "no": false}[strings.ToLower(text)]; ok {
			return v, ""
		}
		return nil, "true or false"
	case "integer":
		if v, err := strconv.ParseInt(text, 10, 64); err == nil {
			return v, ""
		}
		return nil, "a whole number"
	case "number":
		if v, err := strconv.ParseFloat(text, 64); err == nil && !math.IsInf(v, 0) && !math.IsNaN(v) {
			return v, ""
		}
		return nil, "a number such as 0.5"
	}
	switch {
	case slices.Contains(s.Enum, any(text)):
		return text, ""
	case len(s.Enum) > 0:
		allowed := make([]string, len(s.Enum))
		for i, e := range s.Enum {
			allowed[i] = e.(string)
		}
		if v, ok := Choose(text, allowed); ok {
			return v, ""
		}
		return nil, "one of " + strings.Join(allowed, ", ")
	case s.Format == "date-time":
		if t, ok := ParseTime(text); ok {
			return t.Format(time.RFC3339Nano), ""
		}
		return nil, "a time such as 2030-01-31 or 2030-01-31T08:00:00Z"
	case s.Pattern != nil:
		for _, spell := range [...]func(string) string{strings.Clone, strings.ToLower, strings.ToUpper} {
			if v := spell(text); s.Pattern.MatchString(v) {
				return v, ""
			}
		}
		return nil, fmt.Sprintf("the form %q", s.Examples[0])
	}
	return text, ""
}

var wordBreaks = strings.NewReplacer("_", "-", " ", "-")

// Choose finds the allowed word that text spells, whatever its case and word breaks.
func Choose[T ~string](text string, allowed []T) (T, bool) {
	text = wordBreaks.Replace(strings.TrimSpace(text))
	for _, a := range allowed {
		if strings.EqualFold(text, wordBreaks.Replace(string(a))) {
			return a, true
		}
	}
	return "", false
}

func suggest(word string, known []string) string {
	for _, k := range known {
		if smetrics.JaroWinkler(strings.ToLower(word), k, 0.7, 4) > 0.9 {
			return fmt.Sprintf("did you mean %q?", k)
		}
	}
	return "the keys here are " + strings.Join(known, ", ")
}
