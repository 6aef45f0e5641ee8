package site

import (
	"context"
	"crypto/sha256"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"anvil/internal/failure"
	"anvil/internal/workspace"
)

const stageName = ".anvil-stage"

// folder is the place of a site, held for one build.
type folder struct {
	dir    string
	public bool
	root   *os.Root
	lock   *flock.Flock
	before []string // anvil's files as the build began, sorted
	undo   []string // what to remove if nothing is published, innermost last

	mu    sync.Mutex
	files []string        // of the new site
	made  map[string]bool // folders in the stage
}

func openFolder(ctx context.Context, w *workspace.Workspace, o Options) (f *folder, err error) {
	dir, ours, err := place(w, o)
	if err != nil {
		return nil, err
	}
	f = &folder{dir: dir, public: o.Public, made: map[string]bool{}}
	if _, err := os.Lstat(dir); err != nil {
		f.undo = append(f.undo, dir)
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, failure.Input("cannot make the site's folder: %w", err)
	}
	f.lock = flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if _, err := f.lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, err
	}
	if f.root, err = os.OpenRoot(dir); err != nil {
		return nil, errors.Join(err, f.lock.Close())
	}
	if err := f.claim(ours); err != nil {
		return nil, errors.Join(err, f.root.Close(), f.lock.Close())
	}
	return f, nil
}

// claim accepts a folder that is empty or holds the same kind of site. All in the default folder is
// anvil's own, whatever has become of its manifest.
func (f *folder) claim(ours bool) error {
	manifest, _ := f.root.ReadFile(ManifestName)
	before, sound := listedIn(manifest, f.public)
	entries, err := fs.ReadDir(f.root.FS(), ".")
	switch {
	case err != nil:
		return err
	case sound:
		f.before = before
		return f.root.RemoveAll(stageName)
	case ours:
		for _, e := range entries {
			err = errors.Join(err, f.root.RemoveAll(e.Name()))
		}
	case strings.HasPrefix(string(manifest), headerOf(!f.public)):
		return failure.Input("%s holds an %s", f.dir, headerOf(!f.public)).Hint("the public and the private site never share a folder; name another with --out")
	case len(entries) > 0:
		return failure.Input("%s holds files that anvil did not make", f.dir).Hint("name a new or empty folder with --out")
	}
	f.undo = append(f.undo, filepath.Join(f.dir, ManifestName))
	return errors.Join(err, f.root.WriteFile(ManifestName, manifestOf(nil, f.public), 0o666))
}

func (f *folder) close() error {
	err := f.root.RemoveAll(stageName)
	for _, name := range slices.Backward(f.undo) {
		err = errors.Join(err, os.Remove(name))
	}
	return errors.Join(err, f.root.Close(), f.lock.Close())
}

// stamp tells whether anything has touched a part of the site.
func (f *folder) stamp(part string) [sha256.Size]byte { return workspace.StampOf(f.dir, part).Sum }

// keep carries files over from the last build.
func (f *folder) keep(names []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.files = append(f.files, names...)
}

// write stages one file.
func (f *folder) write(name string, content []byte) error {
	if !fs.ValidPath(name) || strings.Contains(name, "\n") {
		return failure.Input("%q cannot be the name of a page", name).Hint("rename the record")
	}
	staged := filepath.Join(f.dir, stageName, name)
	f.mu.Lock()
	f.files = append(f.files, name)
	var err error
	if dir := path.Dir(name); !f.made[dir] {
		f.made[dir], err = true, os.MkdirAll(filepath.Dir(staged), 0o777)
	}
	f.mu.Unlock()
	if err != nil {
		return err
	}
	return os.WriteFile(staged, content, 0o666)
}

// publish moves the staged files into place, and removes those that the site no longer has.
// The manifest names a file before it exists and until it is gone, so a kill strands none.
func (f *folder) publish() error {
	slices.Sort(f.files)
	moves, err := f.plan(".", nil)
	if err != nil {
		return err
	}
	both := slices.Compact(slices.Sorted(slices.Values(slices.Concat(f.before, f.files))))
	if len(both) > len(f.before) {
		if err := f.list(both); err != nil {
			return err
		}
	}
	f.undo = nil
	for _, name := range moves {
		if err := f.root.Rename(stageName+"/"+name, name); err != nil {
			return err
		}
	}
	if len(both) == len(f.files) {
		return nil
	}
	for _, name := range f.before {
		if _, kept := slices.BinarySearch(f.files, name); !kept {
			if err := f.remove(name); err != nil {
				return err
			}
		}
	}
	return f.list(f.files)
}

func (f *folder) list(files []string) error {
	staged := stageName + "/" + ManifestName
	if err := f.root.WriteFile(staged, manifestOf(files, f.public), 0o666); err != nil {
		return err
	}
	return f.root.Rename(staged, ManifestName)
}

// plan lists what to move out of a staged folder. A folder that is new moves whole.
func (f *folder) plan(dir string, moves []string) ([]string, error) {
	entries, err := os.ReadDir(filepath.Join(f.dir, stageName, dir))
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		name := path.Join(dir, e.Name())
		there, err := os.Lstat(filepath.Join(f.dir, name))
		_, ours := slices.BinarySearch(f.before, name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			moves = append(moves, name)
		case err != nil:
			return nil, err
		case e.IsDir() && there.IsDir():
			if moves, err = f.plan(name, moves); err != nil {
				return nil, err
			}
		case ours && there.Mode().IsRegular():
			moves = append(moves, name)
		default:
			return nil, failure.Input("%s is in the site's way, and anvil did not make it", filepath.Join(f.dir, name)).Hint("move it, or name another folder with --out")
		}
	}
	return moves, nil
}

// remove deletes one of anvil's files, and then each folder that this leaves empty.
func (f *folder) remove(name string) error {
	if there, err := f.root.Lstat(name); err != nil || !there.Mode().IsRegular() {
		return nil //nolint:nilerr // it is gone, or is no longer the file that anvil made
	}
	if err := f.root.Remove(name); err != nil {
		return err
	}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if there, err := f.root.Lstat(dir); err == nil && there.IsDir() {
			_ = f.root.Remove(dir) // it fails for one that is not empty
		}
	}
	return nil
}
