// Package history keeps a workspace's records in git, without the git program.
//
// A commit is HEAD's tree with a snapshot's paths replaced, so it never carries
// what someone else staged. It takes the locks that git takes, and a journal lets
// the next process finish or undo it after a kill. Hooks and filters never run.
package history

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"anvil/internal/failure"
)

// Repo is one work tree of a repository. It caches nothing, so it may be shared
// between goroutines and kept while git changes the repository.
type Repo struct {
	root   string
	own    string // holds this work tree's HEAD and index
	common string // holds what linked work trees share: objects, refs, config
}

// Init makes a repository on branch main, or opens the one already rooted at dir.
func Init(dir string) (*Repo, error) {
	if dotGit := filepath.Join(dir, ".git"); !exists(dotGit) {
		// Losing a race to another Init is as good as winning it.
		if err := create(dir); err != nil && !exists(dotGit) {
			return nil, failure.Blocked("cannot make a git repository in %s: %w", dir, err)
		}
	}
	return Open(dir)
}

// create builds the git folder aside, so that it appears whole or not at all.
func create(dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	aside, err := os.MkdirTemp(dir, ".tmp-git-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(aside)
	dotGit := filepath.Join(aside, ".git")
	store := newStorage(dotGit)
	if err := store.Init(); err != nil {
		return err
	}
	if err := store.SetReference(plumbing.NewSymbolicReference(plumbing.HEAD, plumbing.Main)); err != nil {
		return err
	}
	const config = "[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tbare = false\n"
	if err := os.WriteFile(filepath.Join(dotGit, "config"), []byte(config), 0o666); err != nil {
		return err
	}
	return os.Rename(dotGit, filepath.Join(dir, ".git"))
}

// Open opens the repository whose work tree is rooted at dir.
func Open(dir string) (*Repo, error) {
	r, err := locate(dir)
	if err != nil {
		return nil, failure.Input("%s is not the root of a git repository: %w", dir, err).
			Hint("make a workspace with `anvil init`")
	}
	if err := r.checkFormat(); err != nil {
		return nil, err
	}
	return r, nil
}

func locate(dir string) (*Repo, error) {
	root, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if root, err = filepath.EvalSymlinks(root); err != nil {
		return nil, err
	}
	r := &Repo{root: root, own: filepath.Join(root, ".git")}
	if info, err := os.Stat(r.own); err == nil && info.Mode().IsRegular() {
		if r.own, err = readPointer(r.own, "gitdir: "); err != nil {
			return nil, err
		}
	}
	r.common = r.own
	if pointer := filepath.Join(r.own, "commondir"); exists(pointer) {
		if r.common, err = readPointer(pointer, ""); err != nil {
			return nil, err
		}
	}
	_, err = os.Stat(filepath.Join(r.own, "HEAD"))
	return r, err
}

// readPointer follows a file that names a folder, as linked work trees have.
func readPointer(file, prefix string) (string, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	dir := strings.TrimPrefix(strings.TrimRight(string(data), "\r\n"), prefix)
	return filepath.EvalSymlinks(resolve(filepath.Dir(file), dir))
}

// GitDir is the git folder that all linked work trees share.
func (r *Repo) GitDir() string { return r.common }

// checkFormat refuses extensions that change how objects or refs are stored.
func (r *Repo) checkFormat() error {
	c := r.newConfig()
	if err := c.load(filepath.Join(r.common, "config"), 0); err != nil {
		return err
	}
	for key, value := range c.values {
		extension, ok := strings.CutPrefix(key, "extensions.")
		switch {
		case key == "core.repositoryformatversion" && value != "0" && value != "1":
		case !ok, harmlessExtensions[extension], harmlessExtensions[extension+"="+value]:
			continue
		}
		return failure.Blocked("the git repository at %s uses %s = %s, which anvil cannot handle", r.root, key, value).
			Hint("keep the workspace in a repository with SHA-1 objects and plain ref files, as `anvil init` makes")
	}
	return nil
}

var harmlessExtensions = map[string]bool{
	"objectformat=sha1": true, "refstorage=files": true, "noop": true, "noop-v1": true,
	"partialclone": true, "preciousobjects": true, "relativeworktrees": true, "worktreeconfig": true,
}

func resolve(base, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(base, path)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
