package codemap

import (
	"iter"
	"path"
	"slices"
	"strings"

	"anvil/internal/source"
)

// folderOf returns "" at the root.
func folderOf(file string) string { return file[:max(strings.LastIndexByte(file, '/'), 0)] }

// folders yields each folder above a file, outermost first.
func folders(file string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range len(file) {
			if file[i] == '/' && !yield(file[:i]) {
				return
			}
		}
	}
}

// stemOf is a file's name without its last extension.
func stemOf(file string) string {
	base := path.Base(file)
	return base[:len(base)-len(path.Ext(base))]
}

// fields splits a name at punctuation.
func fields(name string) []string {
	return strings.FieldsFunc(name, func(r rune) bool { return r == '_' || r < 0x80 && !nameBytes[r] })
}

// words splits a name at punctuation and camelCase, in lower case.
func words(name string) []string {
	var out []string
	for _, part := range fields(name) {
		for i := 0; i < len(part); {
			end := wordEnd([]byte(part), i)
			out = append(out, strings.ToLower(part[i:end]))
			i = end
		}
	}
	return out
}

// bare reduces libFoo-2, foolib and foo to one name.
func bare(name string) string {
	name = strings.TrimRight(strings.Join(words(name), ""), "0123456789")
	if short := strings.TrimSuffix(strings.TrimPrefix(name, "lib"), "lib"); short != "" {
		return short
	}
	return name
}

// pathWriter writes lists of files as a module's entries.
type pathWriter struct{ filesBelow map[string]int }

func newPathWriter(tree *source.Tree) pathWriter {
	w := pathWriter{map[string]int{}}
	for _, f := range tree.Files {
		for folder := range folders(f.Path) {
			w.filesBelow[folder]++
		}
	}
	return w
}

// entries names files, with dir/ for each subtree that they fill.
func (w pathWriter) entries(files []string) []string {
	have := map[string]int{}
	for _, file := range files {
		for folder := range folders(file) {
			have[folder]++
		}
	}
	entries := make([]string, len(files))
	for i, file := range files {
		entries[i] = fileEntry(file)
		for folder := range folders(file) {
			if have[folder] == w.filesBelow[folder] && !strings.Contains(folder, "*") {
				entries[i] = folder + "/"
				break
			}
		}
	}
	slices.Sort(entries)
	return slices.Compact(entries)
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`)

// fileEntry keeps a star in a file's name from claiming its neighbours.
func fileEntry(file string) string {
	if strings.Contains(file, "*") {
		return globEscaper.Replace(file)
	}
	return file
}
