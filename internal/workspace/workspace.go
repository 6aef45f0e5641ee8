// Package workspace finds, reads, writes and locks the user's repository of records.
package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"anvil/internal/config"
	"anvil/internal/failure"
	"anvil/internal/history"
	"anvil/internal/record"
	"anvil/internal/source"
)

// Workspace is an open workspace. It reads the work tree as it is.
type Workspace struct {
	Reader
	Root   string
	Repo   *history.Repo
	Config *config.Config

	// Every read and write goes through this, so that no symlink leads out of the workspace.
	root *os.Root
}

// Open finds the workspace that holds dir.
func Open(dir string, cfg *config.Config) (*Workspace, error) {
	start, err := realPath(dir)
	if err != nil {
		return nil, failure.Input("%w", err)
	}
	for at := start; ; at = filepath.Dir(at) {
		if isWorkspace(at) {
			repo, err := history.Open(at)
			if err != nil {
				return nil, err
			}
			return open(at, repo, cfg)
		}
		if at == filepath.Dir(at) {
			return nil, failure.Input("%s is not in a workspace", start).Hint("make one with `anvil init DIR`, or name one with `anvil -C DIR`")
		}
	}
}

func open(dir string, repo *history.Repo, cfg *config.Config) (*Workspace, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return &Workspace{Reader: Reader{filesOf(root)}, Root: dir, Repo: repo, Config: cfg, root: root}, nil
}

// Close releases the workspace's directory handle.
func (w *Workspace) Close() error { return w.root.Close() }

func realPath(dir string) (string, error) {
	abs, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(abs)
}

func isWorkspace(dir string) bool {
	for _, marker := range []string{SignersPath, "data/targets"} {
		if _, err := os.Lstat(filepath.Join(dir, marker)); err == nil {
			return true
		}
	}
	return false
}

// Trusted reports whether the user lets anvil write and run things here.
func (w *Workspace) Trusted() bool { return w.Config.Trusts(w.Root) }

// RequireTrust refuses a workspace that the user has not accepted.
func (w *Workspace) RequireTrust() error {
	if w.Trusted() {
		return nil
	}
	return failure.Blocked("this workspace is not trusted, so anvil only reads it").Hint("run `anvil trust` to see what it holds and accept it")
}

// Cache returns a path under .anvil, which may be deleted at any time between commands.
// A clone can bring its own .anvil, so a workspace that is not yet trusted gets another.
func (w *Workspace) Cache(parts ...string) string {
	base := filepath.Join(w.Root, cacheDir)
	if !w.Trusted() {
		base = w.private("untrusted-cache")
	}
	return filepath.Join(append([]string{base}, parts...)...)
}

func (w *Workspace) private(name string) string { return filepath.Join(w.Repo.GitDir(), "anvil", name) }

// Sources returns the store of pinned trees.
func (w *Workspace) Sources() source.Store {
	return source.Store{Cache: w.Cache("source"), Archives: w.private("archives"), Offline: !w.Trusted(), Skip: []string{w.Root, w.Config.Dir}}
}

// Tree returns a target's pinned source.
func (w *Workspace) Tree(ctx context.Context, t record.Target) (*source.Tree, error) {
	tree, err := w.Sources().Open(ctx, w.Location(t), t.Pin)
	if err != nil {
		return nil, fmt.Errorf("target %s: %w", t.Name, err)
	}
	return tree, nil
}

// Location is a target's source, with a relative path taken from the workspace's root.
func (w *Workspace) Location(t record.Target) string {
	if found, err := source.Locate(t.Source, w.Root); err == nil {
		return found
	}
	return t.Source
}

// WriteFile replaces a file atomically and durably.
func (w *Workspace) WriteFile(name string, content []byte) error {
	dir := path.Dir(name)
	if err := w.root.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	temp := path.Join(dir, ".tmp-"+randomHex(6))
	f, err := w.root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = w.root.Rename(temp, name)
	}
	if err != nil {
		_ = w.root.Remove(temp)
		return fmt.Errorf("write %s: %w", name, err)
	}
	parent, err := w.root.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}

// Refused words a record that would not be valid. It was never written, so it has no lines to point at.
func Refused(err error) error {
	problems, ok := errors.AsType[record.Problems](err)
	if !ok {
		return err
	}
	messages := make([]string, len(problems))
	for i, p := range problems {
		messages[i] = p.Message
	}
	return failure.Input("%s", strings.Join(messages, "; "))
}

// Save writes a record, unless that would change nothing.
func Save[T record.Record](w *Workspace, doc *record.Doc[T]) error {
	text, err := doc.Render()
	if err != nil {
		return Refused(err)
	}
	if old, err := fs.ReadFile(w.FS, doc.Path); err == nil && string(old) == string(text) {
		return nil
	}
	return w.WriteFile(doc.Path, text)
}

// Update changes a record as it now stands on disk, so that an edit which a person saved
// while anvil worked is kept.
func Update[T record.Record](w *Workspace, name string, change func(*T)) (*record.Doc[T], error) {
	doc, err := Read[T](w.Reader, name)
	if err != nil {
		return nil, err
	}
	before, err := doc.Render()
	if err != nil {
		return nil, err
	}
	change(&doc.Value)
	after, err := doc.Render()
	if err != nil {
		return nil, Refused(err)
	}
	if string(before) == string(after) {
		return doc, nil
	}
	return doc, w.WriteFile(name, after)
}
