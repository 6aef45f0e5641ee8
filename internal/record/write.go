package record

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// Render returns the document as a file. Fields that did not change keep their spelling, and all
// keep their order and comments. It refuses to produce a record that would not read back.
func (d *Doc[T]) Render() ([]byte, error) {
	root, err := treeOf(d.Value)
	if err != nil {
		return nil, err
	}
	if _, signers := any(d.Value).(Signers); signers {
		oneLineEach(root, "signers")
	}
	if d.front != nil {
		if root, err = d.mergeInto(root); err != nil {
			return nil, err
		}
	}
	out := bytes.NewBufferString("---\n")
	enc := yaml.NewEncoder(out)
	enc.SetIndent(2)
	if err := enc.Encode(root); err != nil {
		return nil, fmt.Errorf("%s: %w", d.Path, err)
	}
	if err := enc.Close(); err != nil {
		return nil, err
	}
	out.WriteString("---\n")
	if body := CleanBody(d.Body); body != "" {
		out.WriteString("\n" + body)
	}
	text := out.Bytes()
	if d.crlf {
		text = bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	}
	back, problems := Parse[T](d.Path, text)
	if problems != nil {
		return nil, problems
	}
	d.front, d.start = back.front, back.start
	return text, nil
}

// oneLineEach keeps each item of a list on a line of its own, so that git can merge two clones'
// additions by keeping both lines.
func oneLineEach(root *yaml.Node, field string) {
	if _, list := lookup(root, field); list != nil {
		for _, item := range list.Content {
			item.Style = yaml.FlowStyle
		}
	}
}

// CleanBody returns a body as it will read back from a file.
func CleanBody(body string) string {
	body = "\n" + strings.ToValidUTF8(body, "\uFFFD")
	for _, pair := range [...][2]string{{"\r\n", "\n"}, {"\r", "\n"}, {"\x00", "\uFFFD"}} {
		body = strings.ReplaceAll(body, pair[0], pair[1])
	}
	// Text that quotes a merge conflict must not read as one.
	body = strings.TrimLeft(strings.ReplaceAll(body, "\n<<<<<<< ", "\n <<<<<<< "), "\n")
	if body != "" && !strings.HasSuffix(body, "\n") {
		body += "\n"
	}
	return body
}

func (d *Doc[T]) mergeInto(now *yaml.Node) (*yaml.Node, error) {
	typed, err := parseYAML(d.front)
	if err != nil {
		return nil, err
	}
	old, problems := Parse[T](d.Path, slices.Concat([]byte("---\n"), d.front, []byte("---\n")))
	if problems != nil {
		return nil, problems
	}
	was, err := treeOf(old.Value)
	if err != nil {
		return nil, err
	}
	return merge(unalias(typed), was, now), nil
}

// treeOf builds YAML from a value's JSON form, so that one set of struct tags serves both.
func treeOf(v any) (*yaml.Node, error) {
	text, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.UseNumber()
	return nextNode(dec)
}

func nextNode(dec *json.Decoder) (*yaml.Node, error) {
	token, err := dec.Token()
	if err != nil {
		return nil, err
	}
	switch t := token.(type) {
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "~"}, nil
	case string:
		return textNode(t), nil
	case json.Delim:
		n := &yaml.Node{Kind: yaml.MappingNode}
		width := 0
		for dec.More() {
			child, err := nextNode(dec)
			if err != nil {
				return nil, err
			}
			n.Content = append(n.Content, child)
			width += 2 + cmp.Or(len(child.Value), flowWidth)
		}
		if t == '[' {
			n.Kind = yaml.SequenceNode
			if width < flowWidth {
				n.Style = yaml.FlowStyle
			}
		}
		_, err = dec.Token()
		return n, err
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}, nil
}

// flowWidth is the longest list that is written on one line.
const flowWidth = 80

func textNode(text string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	odd := func(r rune) bool { return r != '\n' && r != '\t' && !unicode.IsPrint(r) }
	// The encoder garbles block scalars that start with white space or hold odd characters.
	if strings.ContainsFunc(text, odd) || strings.TrimLeft(text, " \t\n") != text || strings.HasSuffix(text, "\n\n") {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}
