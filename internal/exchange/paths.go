package exchange

import (
	"cmp"
	"net/url"
	"path"
	"regexp"
	"strings"

	"anvil/internal/record"
	"anvil/internal/source"
)

var (
	scheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]+:(//[^/]*)?`)
	drive  = regexp.MustCompile(`^/?[A-Za-z]:/`)
	system = regexp.MustCompile(`^/(usr/(local/)?(include|lib\w*)|Library|Applications|Program Files[^/]*)/|/(site-packages|node_modules)/`)
)

// pathOf follows a location through its artifact and URI bases, to a clean path with slashes.
func pathOf(run *sarifRun[bag], at artifact) string {
	if listed, ok := nth(run.Artifacts, at.Index); ok && at.URI == "" {
		at = listed.Location
	}
	if at.URI == "" {
		return ""
	}
	name := plain(at.URI)
	for range len(run.Bases) { // bases may form a loop
		if path.IsAbs(name) || at.Base == "" {
			break
		}
		at = run.Bases[at.Base]
		name = path.Join(plain(at.URI), name)
	}
	return name
}

func plain(uri string) string {
	uri = scheme.ReplaceAllString(uri, "")
	if decoded, err := url.PathUnescape(uri); err == nil { // or else it is a bare path with a percent sign
		uri = decoded
	}
	return path.Clean(drive.ReplaceAllString(strings.ReplaceAll(uri, `\`, "/"), "/"))
}

// finder matches other machines' paths to a pinned tree.
type finder struct {
	tree   *source.Tree
	name   string
	folded map[string]string // by lower-case path; "" where two files share it
	ending map[string]string // by each shorter end of a path, likewise
}

func newFinder(t record.Target, tree *source.Tree) *finder {
	f := &finder{tree, t.Name, map[string]string{}, map[string]string{}}
	put := func(index map[string]string, key, file string) {
		if _, taken := index[key]; taken {
			file = ""
		}
		index[key] = file
	}
	for _, file := range tree.Files {
		put(f.folded, strings.ToLower(file.Path), file.Path)
		for _, rest, more := strings.Cut(file.Path, "/"); more; _, rest, more = strings.Cut(rest, "/") {
			put(f.ending, rest, file.Path)
		}
	}
	return f
}

// exact allows for Windows tools, which change a path's case.
func (f *finder) exact(name string) string {
	if _, ok := f.tree.File(name); ok {
		return name
	}
	return f.folded[strings.ToLower(name)]
}

// loose also takes a path that starts below the root, if only one file ends so.
func (f *finder) loose(name string) string { return cmp.Or(f.exact(name), f.ending[name]) }

// split returns the longest end of a path that is a pinned file, and the folder before it.
func (f *finder) split(name string) (root, file string) {
	for rest, more := name, true; more; _, rest, more = strings.Cut(rest, "/") {
		if file = f.exact(rest); file != "" {
			return name[:len(name)-len(rest)], file
		}
	}
	return "", ""
}

// resolve maps each of a run's paths to a pinned file, or to "". The folder that most of them
// share is taken as the checkout, so that its build/config.h is not mistaken for the source's config.h.
func (f *finder) resolve(paths map[string]bool) map[string]string {
	votes := map[string]int{}
	for name := range paths {
		if root, file := f.split(name); file != "" {
			votes[root]++
		}
	}
	files := make(map[string]string, len(paths))
	for name := range paths {
		root, file := f.split(name)
		switch {
		case file == "" && !path.IsAbs(name):
			file = f.loose(name)
		case root == "":
		case system.MatchString(root) || below(root, votes):
			file = ""
		case !path.IsAbs(name) && votes[root] == 1 && !strings.Contains(file, "/") && strings.Trim(root, "./") != "" && !strings.EqualFold(path.Base(root), f.name):
			file = "" // one bare name under some other folder is likelier a namesake
		}
		files[name] = file
	}
	return files
}

// below reports whether a folder lies inside another that is at least as likely to be the checkout.
func below(root string, votes map[string]int) bool {
	for end := range len(root) {
		outer := root[:end]
		if inside := strings.HasSuffix(outer, "/") || outer == "" && root[0] != '/' && root[0] != '.'; inside && votes[outer] >= votes[root] {
			return true
		}
	}
	return false
}
