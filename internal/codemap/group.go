package codemap

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
)

// Sizes of a module, in lines.
const (
	scrapLines = 150 // too little to stand alone
	minLines   = 300
	wholeLines = 1500 // a subtree this small is not divided
	maxLines   = 3000
)

// unit is a source file with its header. It is never divided.
type unit struct {
	folder, stem string
	files        []*codeFile
	lines        int
}

// group is a proposed module.
type group struct {
	folder string
	units  []*unit
	lines  int
	kind   groupKind
}

type groupKind int

const (
	related   groupKind = iota // some of a folder's files
	whole                      // all of them
	leftovers                  // small ones with nothing in common
)

func (g *group) add(units ...*unit) {
	g.units = append(g.units, units...)
	for _, u := range units {
		g.lines += u.lines
	}
}

func (g *group) files() []*codeFile {
	var files []*codeFile
	for _, u := range g.units {
		files = append(files, u.files...)
	}
	return files
}

// partners finds the source file that a header declares, wherever the header lives.
type partners map[string][]string // source files by lower-case stem

func (p partners) add(file string) {
	if isC(Language(file)) && !isHeader(file) {
		stem := strings.ToLower(stemOf(file))
		p[stem] = append(p[stem], file)
	}
}

// maxNamesakes is how many sources may share a stem before the stem says nothing.
const maxNamesakes = 16

// home returns the folder of the header's source, or else the file's own.
func (p partners) home(file string) string {
	folder := folderOf(file)
	sources := p[strings.ToLower(stemOf(file))]
	if !isHeader(file) || len(sources) > maxNamesakes {
		return folder
	}
	best, bestScore := folder, 0
	for _, src := range sources {
		other := folderOf(src)
		if other == folder {
			return folder
		}
		score := 1 + commonPrefix(other, folder)
		if path.Base(other) == path.Base(folder) {
			score += len(folder)
		}
		if score > bestScore && inIncludeFolder(file) {
			best, bestScore = other, score
		}
	}
	return best
}

var includeFolders = set("include includes inc public api")

func inIncludeFolder(file string) bool {
	for name := range strings.SplitSeq(folderOf(file), "/") {
		if includeFolders[strings.ToLower(name)] {
			return true
		}
	}
	return false
}

func commonPrefix(a, b string) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// unitKey is equal for the files of one unit.
func (p partners) unitKey(file string) [2]string {
	return [2]string{p.home(file), strings.ToLower(stemOf(file))}
}

func makeUnits(files []*codeFile) []*unit {
	sources := partners{}
	for _, f := range files {
		sources.add(f.Path)
	}
	var units []*unit
	byKey := map[[2]string]*unit{}
	for _, f := range files {
		k := sources.unitKey(f.Path)
		u := byKey[k]
		if u == nil {
			u = &unit{folder: k[0], stem: stemOf(f.Path)}
			byKey[k] = u
			units = append(units, u)
		}
		u.files = append(u.files, f)
		u.lines += f.Lines
	}
	return units
}

// divide groups the units at or below a folder. Subfolders big enough stand alone, and the
// others are shared out with the folder's own files.
func divide(folder string, units []*unit) []*group {
	all := &group{folder: folder, kind: whole}
	all.add(units...)
	below := map[string]*group{}
	var own []*group
	for _, u := range units {
		g := &group{folder: folder}
		if u.folder == folder {
			own = append(own, g)
		} else {
			name, _, _ := strings.Cut(strings.TrimPrefix(u.folder[len(folder):], "/"), "/")
			if g = below[name]; g == nil {
				g = &group{folder: path.Join(folder, name), kind: whole}
				below[name] = g
			}
		}
		g.add(u)
	}
	if all.lines <= wholeLines && (len(own) > 0 || len(below) > 1) {
		return []*group{all}
	}
	var deeper []*group
	for _, name := range slices.Sorted(maps.Keys(below)) {
		if g := below[name]; g.lines >= minLines || g.lines == all.lines {
			deeper = append(deeper, divide(g.folder, g.units)...)
		} else {
			own = append(own, g)
		}
	}
	groups := cluster(folder, own)
	slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(a.kind, b.kind) })
	return append(groups, deeper...)
}
