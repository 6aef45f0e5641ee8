package codemap

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
)

// namer gives modules short names that no other module has.
type namer struct {
	target string
	taken  map[string]bool
	next   map[string]int // the last number given to a name
}

// claim takes the first free name, or numbers the first.
func (n *namer) claim(names ...string) string {
	name := names[0]
	if i := slices.IndexFunc(names, func(name string) bool { return !n.taken[name] }); i >= 0 {
		name = names[i]
	}
	for n.taken[name] {
		n.next[names[0]]++
		name = fmt.Sprintf("%s-%d", names[0], n.next[names[0]]+1)
	}
	n.taken[name] = true
	return name
}

func (n *namer) name(g *group) string {
	var telling, all []string
	for _, folder := range strings.Split(g.folder, "/") {
		if s := slug(folder); s != "" {
			all = append(all, s)
			if !sourceFolders[s] && bare(s) != bare(n.target) {
				telling = append(telling, s)
			}
		}
	}
	leaf := ""
	switch {
	case g.kind == leftovers:
		leaf = "misc"
	case g.kind == related, len(telling) == 0 && len(g.units) == 1:
		leaf = cmp.Or(subject(g), "misc")
	case len(telling) == 0 && inIncludeFolder(g.folder+"/"):
		leaf = "headers"
	case len(telling) == 0:
		leaf = "core"
	}
	keep := 2
	if len(telling) > 0 && telling[len(telling)-1] == leaf {
		leaf = ""
	}
	short := path.Join(path.Join(telling[max(len(telling)-keep, 0):]...), leaf)
	return n.claim(short, path.Join(path.Join(telling...), leaf), path.Join(path.Join(all...), leaf))
}

func slug(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r == '_' || r < 0x80 && !nameBytes[r] }), "-")
}

// subject names related files after what they all begin or end with, or else after the largest.
func subject(g *group) string {
	largest := slices.MaxFunc(g.units, func(a, b *unit) int { return a.lines - b.lines })
	name := slug(largest.stem)
	if largest.lines*2 > g.lines {
		return name
	}
	prefix, shared := name, strings.Split(name, "-")
	for _, u := range g.units {
		// A small hanger-on has no say.
		if other := slug(u.stem); u.lines*10 >= largest.lines {
			prefix = prefix[:commonPrefix(prefix, other)]
			shared = slices.DeleteFunc(shared, func(word string) bool { return !slices.Contains(strings.Split(other, "-"), word) })
		}
	}
	switch {
	case len(shared) > 0:
		return strings.Join(shared, "-")
	case len(prefix) == 2 && !hasVowel(prefix):
		return strings.ToValidUTF8(prefix, "")
	}
	return name
}
