package source

import (
	"path"
	"strings"

	"anvil/internal/failure"
)

// The limits of one tree, submodules included.
const (
	MaxEntries = 1_000_000 // files, links and directories
	MaxBytes   = 8 << 30

	maxPath     = 4095
	maxLinkHops = 40 // as in Linux
)

// tally holds a tree to the limits.
type tally struct{ entries, bytes int64 }

func (t *tally) add(size int64) error {
	const hint = "name the project's own folder, without build output or data"
	if t.entries++; t.entries > MaxEntries {
		return failure.Input("the source has more than %d files and folders", MaxEntries).Hint(hint)
	}
	if size > MaxBytes-t.bytes {
		return failure.Input("the source is larger than %d GiB", MaxBytes>>30).Hint(hint)
	}
	t.bytes += size
	return nil
}

// checkPath refuses a name that would leave the tree or plant a repository in it.
func checkPath(name string) error {
	if len(name) > maxPath {
		return failure.Input("the source has a path longer than %d bytes: %.80q", maxPath, name)
	}
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part == "." || part == ".." || strings.EqualFold(part, ".git") {
			return failure.Input("the source has the unsafe path %q", name)
		}
	}
	return nil
}

// inMetadata reports a version control system's own files, which no tree includes.
func inMetadata(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		if strings.EqualFold(part, ".git") || part == ".hg" || part == ".svn" {
			return true
		}
	}
	return false
}

// outwardLinks lists the symlinks that leave the tree or never resolve. They are not created.
func outwardLinks(files []File) []string {
	var out []string
	for _, f := range files {
		if f.Link != "" && !staysInside(files, f.Path) {
			out = append(out, f.Path)
		}
	}
	return out
}

// staysInside resolves name as the kernel would, but on the listing. A missing
// component counts as a directory, since a build may yet make one.
func staysInside(files []File, name string) bool {
	at, todo := ".", strings.Split(name, "/")
	for hops := 0; len(todo) > 0; {
		next := path.Join(at, todo[0])
		todo = todo[1:]
		if next == ".." {
			return false
		}
		f, _ := find(files, next)
		if f.Link == "" {
			at = next
			continue
		}
		if hops++; hops > maxLinkHops || path.IsAbs(f.Link) {
			return false
		}
		todo = append(strings.Split(f.Link, "/"), todo...)
	}
	return true
}

// present lists the entries that exist on disk.
func present(files []File) []File {
	kept := make([]File, 0, len(files))
	for _, f := range files {
		if f.Link == "" || staysInside(files, f.Path) {
			kept = append(kept, f)
		}
	}
	return kept
}

// directories lists the parents of files, each before its children.
func directories(files []File) []string {
	var dirs []string
	seen := map[string]bool{".": true}
	var add func(string)
	add = func(dir string) {
		if !seen[dir] {
			seen[dir] = true
			add(path.Dir(dir))
			dirs = append(dirs, dir)
		}
	}
	for _, f := range files {
		add(path.Dir(f.Path))
	}
	return dirs
}
