package record

import (
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// plainReader reads the layout that anvil itself writes, several times faster than the YAML library
// does. It gives up at anything else, such as a comment or an escape, and the library reads that.
// Its tree has kinds, values and lines, and so serves for reading but not for rewriting.
type plainReader struct {
	rest   string // after the current line
	line   string // without its indent
	indent int    // -1 after the last line
	number int
	spare  []yaml.Node
	depth  int
}

// Past these the library has limits of its own to apply.
const (
	longestKey = 256
	deepest    = 16
)

// readPlain returns nil if front is not in that layout.
func readPlain(front []byte) *yaml.Node {
	text := string(front)
	for _, r := range text {
		if (r < ' ' || r > '~') && r != '\n' && !unicode.IsPrint(r) {
			return nil
		}
	}
	p := &plainReader{rest: text}
	if p.advance(); p.indent != 0 || !strings.HasSuffix(text, "\n") {
		return nil
	}
	if root := p.mapping(); p.indent < 0 {
		return root
	}
	return nil
}

func (p *plainReader) advance() {
	line, rest, ok := strings.Cut(p.rest, "\n")
	p.line, p.rest, p.number = strings.TrimLeft(line, " "), rest, p.number+1
	if p.indent = len(line) - len(p.line); !ok {
		p.indent = -1
	}
}

func (p *plainReader) node(kind yaml.Kind, value string) *yaml.Node {
	if len(p.spare) == 0 {
		p.spare = make([]yaml.Node, 16)
	}
	n := &p.spare[0]
	n.Kind, n.Value, n.Line, p.spare = kind, value, p.number, p.spare[1:]
	return n
}

// cutKey splits "key: value", or "key:" alone.
func cutKey(line string) (key, value string, ok bool) {
	end := strings.IndexFunc(line, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '-' || r > '9') && r != '_'
	})
	if end < 1 || end > longestKey || line[0] == '-' || line[end] != ':' || strings.EqualFold(line[:end], "null") {
		return "", "", false
	}
	value, spaced := strings.CutPrefix(line[end+1:], " ")
	return line[:end], value, spaced == (value != "")
}

func (p *plainReader) mapping() *yaml.Node {
	n, indent := p.node(yaml.MappingNode, ""), p.indent
	if p.depth++; p.depth > deepest {
		return nil
	}
	n.Content = make([]*yaml.Node, 0, 8)
	for p.indent >= indent {
		key, text, ok := cutKey(p.line)
		if !ok || p.indent > indent {
			return nil
		}
		name := p.node(yaml.ScalarNode, key)
		value := p.value(text, indent)
		if value == nil {
			return nil
		}
		n.Content = append(n.Content, name, value)
	}
	p.depth--
	return n
}

// value reads what follows a key or a dash that stands at indent.
func (p *plainReader) value(text string, indent int) *yaml.Node {
	switch text {
	case "":
		if p.advance(); p.indent <= indent {
			return nil
		}
		if strings.HasPrefix(p.line, "- ") {
			return p.sequence()
		}
		return p.mapping()
	case "|", "|-":
		return p.literal(indent, text == "|")
	}
	defer p.advance()
	if items, ok := strings.CutPrefix(text, "["); ok {
		return p.flow(items)
	}
	return p.scalar(text)
}

func (p *plainReader) sequence() *yaml.Node {
	n, indent := p.node(yaml.SequenceNode, ""), p.indent
	for p.indent >= indent {
		text, ok := strings.CutPrefix(p.line, "- ")
		if !ok || text == "" || p.indent > indent {
			return nil
		}
		var item *yaml.Node
		if _, _, ok := cutKey(text); ok {
			p.line, p.indent = text, indent+len("- ")
			item = p.mapping()
		} else {
			item = p.value(text, indent)
		}
		if item == nil {
			return nil
		}
		n.Content = append(n.Content, item)
	}
	return n
}

func (p *plainReader) literal(outer int, lastBreak bool) *yaml.Node {
	n := p.node(yaml.ScalarNode, "")
	if p.advance(); p.indent <= outer || p.line == "" {
		return nil
	}
	var text strings.Builder
	for indent := p.indent; p.indent >= indent || p.indent == 0 && p.line == ""; p.advance() {
		if p.line == "" && p.indent > 0 {
			return nil
		}
		text.WriteString(strings.Repeat(" ", max(p.indent-indent, 0)) + p.line + "\n")
	}
	if n.Value = strings.TrimRight(text.String(), "\n"); lastBreak {
		n.Value += "\n"
	}
	return n
}

func (p *plainReader) flow(text string) *yaml.Node {
	items, ok := strings.CutSuffix(text, "]")
	if !ok {
		return nil
	}
	n := p.node(yaml.SequenceNode, "")
	for word := range strings.SplitSeq(items, ", ") {
		item := p.scalar(word)
		if item == nil || len(item.Value) == len(word) && strings.ContainsAny(word, ",[]{}?:") {
			return nil
		}
		n.Content = append(n.Content, item)
	}
	return n
}

func (p *plainReader) scalar(text string) *yaml.Node {
	if text == "" {
		return nil
	}
	first, last := text[0], text[len(text)-1]
	if first == '"' || first == '\'' {
		if len(text) < 2 || last != first || strings.ContainsAny(text[1:len(text)-1], `\`+text[:1]) {
			return nil
		}
		return p.node(yaml.ScalarNode, text[1:len(text)-1])
	}
	if strings.IndexByte("-?:,[]{}#&*!|>%@`~ ", first) >= 0 || last == ':' || last == ' ' ||
		strings.Contains(text, ": ") || strings.Contains(text, " #") || strings.EqualFold(text, "null") {
		return nil
	}
	return p.node(yaml.ScalarNode, text)
}
