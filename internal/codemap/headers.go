package codemap

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"anvil/internal/record"
	"anvil/internal/source"
)

// smallFolder is the most headers that a tree can have and still be taken as all public.
const smallFolder = 12

var (
	privateWords = set("private priv internal internals intern impl detail details")
	hides        = regexp.MustCompile(`\b[A-Z0-9_]+_(INTERNAL|PRIVATE|HIDDEN)\b`)
	exports      = regexp.MustCompile(`extern\s+"C"|\b[A-Z0-9_]*(_API|EXPORT|_PUBLIC|EXTERN)\b|visibility\s*\(\s*"default"|dllexport`)
)

// GuessHeaders lists the public headers of a C or C++ tree whose build installs none.
func GuessHeaders(tree *source.Tree, target string, modules []record.Module) []string {
	owners := record.NewOwners(modules)
	hasSource := map[string]bool{}
	for _, f := range tree.Files {
		if languageOf(f) != "" && !isHeader(f.Path) {
			hasSource[folderOf(f.Path)] = true
		}
	}
	var candidates, included, named, exporting []string
	for _, f := range tree.Files {
		if !isHeader(f.Path) || languageOf(f) == "" || isPrivate(f.Path) {
			continue
		}
		if m, mapped := owners.Of(f.Path); mapped && !m.InScope() {
			continue
		}
		candidates = append(candidates, f.Path)
		// Users of src/foo/*.h write #include <foo/bar.h>.
		if folder := folderOf(f.Path); inIncludeFolder(f.Path) || !hasSource[folder] && bare(path.Base(folder)) == bare(target) {
			included = append(included, f.Path)
		}
		if bare(stemOf(f.Path)) == bare(target) {
			named = append(named, f.Path)
		}
	}
	if len(included) > 0 {
		return union(included, named)
	}
	for _, header := range candidates {
		// Beside a namesake, only its neighbours are likely to be meant for users.
		if len(named) > 0 && !slices.ContainsFunc(named, func(n string) bool { return folderOf(n) == folderOf(header) }) {
			continue
		}
		// A header that cannot be read exports nothing; the build will say why.
		if text, _ := tree.ReadFile(header); exportsAPI(text) {
			exporting = append(exporting, header)
		}
	}
	// In a small tree with no namesake, extern "C" on one header says little about the rest.
	if len(named) == 0 && len(candidates) <= smallFolder {
		return candidates
	}
	if len(named) == 0 && len(exporting) == 0 {
		depth := func(file string) int { return strings.Count(file, "/") }
		top := depth(slices.MinFunc(candidates, func(a, b string) int { return depth(a) - depth(b) }))
		return slices.DeleteFunc(candidates, func(file string) bool { return depth(file) > top })
	}
	return union(named, exporting)
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func isPrivate(header string) bool {
	name := words(stemOf(header))
	if n := len(name); n > 1 && (name[n-1] == "p" || name[n-1] == "int") {
		return true
	}
	return slices.ContainsFunc(words(header), func(word string) bool {
		return privateWords[word] || strings.HasSuffix(word, "priv") || strings.HasSuffix(word, "private") || strings.HasSuffix(word, "internal")
	})
}

// exportsAPI looks past comments, which often mention the API of a header that has none.
func exportsAPI(text []byte) bool {
	var code []byte
	for l := newLexer("c", text); l.next() != endToken; {
		code = append(append(code, l.token()...), ' ')
	}
	return len(exports.FindAll(code, -1)) > 3*len(hides.FindAll(code, -1))
}
