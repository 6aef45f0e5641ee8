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

// name names groups together, since what tells one apart depends on its neighbours.
func (n *namer) name(groups []*group) []string {
	holders := map[[2]string]int{} // how many groups in a folder have a word in a file's name
	for _, g := range groups {
		seen := map[string]bool{}
		for _, u := range g.units {
			for word := range strings.SplitSeq(slug(u.stem), "-") {
				if !seen[word] {
					seen[word] = true
					holders[[2]string{g.folder, word}]++
				}
			}
		}
	}
	names, given := make([]string, len(groups)), map[[2]string]string{}
	for i, g := range groups {
		telling, all := n.folderWords(g.folder)
		leaf := leafName(g, telling, func(word string) bool { return holders[[2]string{g.folder, word}] <= 1 })
		if earlier, ok := given[[2]string{g.folder, leaf}]; ok {
			names[i] = n.claim(earlier)
			continue
		}
		inner := telling[max(len(telling)-2, 0):]
		names[i] = n.claim(path.Join(path.Join(inner...), leaf), path.Join(path.Join(telling...), leaf), path.Join(path.Join(all...), leaf))
		given[[2]string{g.folder, leaf}] = names[i]
	}
	return names
}

const maxNameWords = 4

// leafName is what follows the folder in a group's name; "" when the folder says it all.
func leafName(g *group, folders []string, exclusive func(word string) bool) string {
	var name []string
	switch {
	case g.kind == leftovers:
		return "misc"
	case g.kind == related || len(folders) == 0 && len(g.units) == 1:
		if name = g.theme(); !slices.ContainsFunc(name, exclusive) {
			name = strings.Split(slug(g.largest().stem), "-")
		}
		if len(folders) > 0 {
			name = slices.DeleteFunc(name, func(word string) bool { return word == folders[len(folders)-1] })
		}
	case len(folders) == 0 && inIncludeFolder(g.folder+"/"):
		return "headers"
	}
	leaf := strings.Join(name[:min(len(name), maxNameWords)], "-")
	if g.largest().stem == "__init__" {
		leaf = ""
	}
	if len(folders) == 0 {
		return cmp.Or(leaf, "core")
	}
	return leaf
}

// folderWords returns the parts of a folder's path that say something, and all of them.
func (n *namer) folderWords(folder string) (telling, all []string) {
	for name := range strings.SplitSeq(folder, "/") {
		if s := slug(name); s != "" {
			all = append(all, s)
			if !sourceFolders[s] && bare(s) != bare(n.target) {
				telling = append(telling, s)
			}
		}
	}
	return telling, all
}

func slug(name string) string { return strings.Join(fields(strings.ToLower(name)), "-") }

func (g *group) largest() *unit {
	return slices.MaxFunc(g.units, func(a, b *unit) int { return a.lines - b.lines })
}

// theme is the words, or the abbreviation, that the names of a group's files share.
func (g *group) theme() []string {
	largest := g.largest()
	prefix := slug(largest.stem)
	shared := strings.Split(prefix, "-")
	for _, u := range g.units {
		// A small hanger-on has no say.
		if other := slug(u.stem); u.lines*10 >= largest.lines {
			prefix = prefix[:commonPrefix(prefix, other)]
			shared = slices.DeleteFunc(shared, func(word string) bool { return !slices.Contains(strings.Split(other, "-"), word) })
		}
	}
	if len(shared) == 0 && len(prefix) == 2 && isLower(prefix[1]) && !hasVowel(prefix) {
		return []string{prefix}
	}
	return shared
}
