package record

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// merge applies the change from was to now onto the tree as a person typed it.
func merge(typed, was, now *yaml.Node) *yaml.Node {
	switch {
	case same(was, now):
		return typed
	case typed.Kind == yaml.MappingNode && now.Kind == yaml.MappingNode:
		return mergeMapping(typed, was, now)
	case typed.Kind == yaml.SequenceNode && now.Kind == yaml.SequenceNode && len(typed.Content) == len(was.Content):
		return mergeSequence(typed, was, now)
	}
	now.HeadComment, now.LineComment, now.FootComment = typed.HeadComment, typed.LineComment, typed.FootComment
	return now
}

func mergeMapping(typed, was, now *yaml.Node) *yaml.Node {
	before, after := fields(was), fields(now)
	var kept []*yaml.Node
	var orphans string
	for i := 0; i < len(typed.Content); i += 2 {
		key, value := typed.Content[i], typed.Content[i+1]
		old, current := before[key.Value], after[key.Value]
		if old != nil && current == nil {
			orphans = joinComments(orphans, commentsIn(key), commentsIn(value))
			continue
		}
		if current != nil {
			value = merge(value, cmp.Or(old, &yaml.Node{}), current)
		}
		if value.Kind != yaml.ScalarNode && value.Style != yaml.FlowStyle && value.LineComment != "" {
			key.LineComment, value.LineComment = value.LineComment, "" // a block has no line of its own
		}
		key.HeadComment, orphans = joinComments(orphans, key.HeadComment), ""
		kept = append(kept, key, value)
	}
	// A new key goes after the one that precedes it in the record's own order.
	at := 0
	for i := 0; i < len(now.Content); i += 2 {
		found := -1
		for k := 0; k < len(kept) && found < 0; k += 2 {
			if kept[k].Value == now.Content[i].Value {
				found = k
			}
		}
		if found < 0 {
			found, kept = at, slices.Insert(kept, at, now.Content[i], now.Content[i+1])
		}
		at = found + 2
	}
	typed.Content, typed.FootComment = kept, joinComments(orphans, typed.FootComment)
	return typed
}

// mergeSequence pairs items by their text, or by their first field, which is the name.
func mergeSequence(typed, was, now *yaml.Node) *yaml.Node {
	identity := func(n *yaml.Node) string {
		if n.Kind == yaml.MappingNode && len(n.Content) > 1 {
			return n.Content[1].Value
		}
		return n.Value
	}
	waiting := map[string][]int{}
	for i, item := range was.Content {
		waiting[identity(item)] = append(waiting[identity(item)], i)
	}
	used := make([]bool, len(was.Content))
	for i, item := range now.Content {
		if queue := waiting[identity(item)]; len(queue) > 0 {
			waiting[identity(item)], used[queue[0]] = queue[1:], true
			now.Content[i] = merge(typed.Content[queue[0]], was.Content[queue[0]], item)
		}
	}
	for i, item := range typed.Content {
		if !used[i] && len(now.Content) > 0 {
			heir := now.Content[min(i, len(now.Content)-1)]
			heir.HeadComment = joinComments(commentsIn(item), heir.HeadComment)
		}
	}
	typed.Content = now.Content
	if now.Style != yaml.FlowStyle {
		typed.Style = 0
	}
	return typed
}

func fields(mapping *yaml.Node) map[string]*yaml.Node {
	out := make(map[string]*yaml.Node, len(mapping.Content)/2)
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		out[mapping.Content[i].Value] = mapping.Content[i+1]
	}
	return out
}

func same(a, b *yaml.Node) bool {
	return a.Kind == b.Kind && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, same)
}

// commentsIn gathers the comments of a part that is going away, so that they outlive it.
func commentsIn(n *yaml.Node) string {
	all := joinComments(n.HeadComment, n.LineComment)
	for _, child := range n.Content {
		all = joinComments(all, commentsIn(child))
	}
	return joinComments(all, n.FootComment)
}

func joinComments(comments ...string) string {
	return strings.Join(slices.DeleteFunc(comments, func(c string) bool { return c == "" }), "\n")
}

// unalias copies a tree with its aliases written out, so that changing one field changes no other.
func unalias(n *yaml.Node) *yaml.Node {
	out := *n
	if n.Kind == yaml.AliasNode {
		out = *n.Alias
		out.HeadComment, out.LineComment, out.FootComment = n.HeadComment, n.LineComment, n.FootComment
	}
	out.Anchor = ""
	out.Content = slices.Clone(out.Content)
	for i, child := range out.Content {
		out.Content[i] = unalias(child)
	}
	return &out
}
