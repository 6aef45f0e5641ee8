package site

import (
	"os"
	"path/filepath"

	"anvil/internal/failure"
	"anvil/internal/workspace"
)

func defaultDir(w *workspace.Workspace, public bool) string {
	if public {
		return w.Cache("public")
	}
	return w.Cache("site")
}

// place decides where a site goes, and reports whether that was left to anvil.
func place(w *workspace.Workspace, o Options) (dir string, ours bool, err error) {
	usual := defaultDir(w, o.Public)
	// Only the cache itself may be a link. One in the site's place leads to somebody's own folder.
	usual = filepath.Join(resolved(filepath.Dir(usual)), filepath.Base(usual))
	if dir = resolved(usual); o.Out != "" {
		dir = resolved(o.Out)
	}
	if other := resolved(defaultDir(w, !o.Public)); within(dir, other) || within(other, dir) {
		return "", false, failure.Input("%s overlaps the usual folder of the %s", dir, headerOf(!o.Public)).Hint("name a new or empty folder with --out")
	}
	for _, records := range []string{filepath.Join(w.Root, "data"), filepath.Join(w.Root, "methodology"), filepath.Join(w.Root, "schemas"), w.Repo.GitDir()} {
		if dir != usual && within(dir, records) {
			return "", false, failure.Input("%s is inside %s", dir, records).Hint("name a folder apart from the records with --out")
		}
	}
	for above := filepath.Dir(dir); above != filepath.Dir(above); above = filepath.Dir(above) {
		if _, err := os.Lstat(filepath.Join(above, ManifestName)); err == nil {
			return "", false, failure.Input("%s is inside the site at %s", dir, above).Hint("name a folder of its own with --out")
		}
	}
	return dir, o.Out == "" && dir == usual, nil
}

// resolved follows the symlinks in as much of a path as exists.
func resolved(name string) string {
	if real, err := filepath.EvalSymlinks(name); err == nil {
		return real
	}
	name = filepath.Clean(name)
	return filepath.Join(resolved(filepath.Dir(name)), filepath.Base(name))
}

func within(name, dir string) bool {
	rel, err := filepath.Rel(dir, name)
	return err == nil && filepath.IsLocal(rel)
}
