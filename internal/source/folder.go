package source

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"anvil/internal/failure"
)

// readFlags open a file without following a link or waiting on a FIFO that took its place.
const readFlags = os.O_RDONLY | syscall.O_NOFOLLOW | syscall.O_NONBLOCK

// folderFeed reads a plain folder, apart from the relative paths in omit.
func (s Store) folderFeed(ctx context.Context, dir string, omit []string) feed {
	return func(b *builder) error {
		root, err := realPath(dir)
		if err != nil {
			return err
		}
		if home, err := realPath(os.Getenv("HOME")); root == "/" || (err == nil && root == home) {
			return failure.Input("%s is the root or your home directory, not a project", dir).Hint("name the project's own folder")
		}
		skip := map[string]bool{}
		for _, name := range omit {
			skip[filepath.Join(root, name)] = true
		}
		for _, name := range append([]string{s.Cache, s.Archives}, s.Skip...) {
			if resolved, err := realPath(name); err == nil {
				skip[resolved] = true
			}
		}
		entries, err := listFolder(ctx, root, skip)
		if err != nil {
			return err
		}
		for _, e := range entries {
			if err := addFromDisk(b, root, e); err != nil {
				return err
			}
		}
		return nil
	}
}

func realPath(name string) (string, error) {
	if name == "" {
		return "", fs.ErrNotExist
	}
	abs, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(abs)
}

// listFolder reads no content, so that a folder past the limits is refused early.
func listFolder(ctx context.Context, root string, skip map[string]bool) ([]entry, error) {
	var entries []entry
	var total tally
	err := filepath.WalkDir(root, func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return unreadable(err)
		case ctx.Err() != nil || name == root:
			return ctx.Err()
		case skip[name] || inMetadata(d.Name()):
			if d.IsDir() {
				return filepath.SkipDir
			}
			return nil
		case !d.Type().IsRegular() && d.Type() != fs.ModeSymlink:
			return total.add(0)
		}
		info, err := d.Info()
		if err != nil {
			return unreadable(err)
		}
		entries = append(entries, entry{name[len(root)+1:], info.Mode(), info.Size()})
		return total.add(info.Size())
	})
	return entries, err
}

func unreadable(err error) error {
	return failure.Input("cannot read the source: %w", err).Hint("make it readable, or move it out of the folder")
}

func addFromDisk(b *builder, root string, e entry) error {
	name := filepath.Join(root, e.path)
	if !e.mode.IsRegular() {
		target, err := os.Readlink(name)
		if err != nil {
			return unreadable(err)
		}
		return b.addLink(e.path, target)
	}
	in, err := os.OpenFile(name, readFlags, 0)
	if err != nil {
		return unreadable(err)
	}
	defer in.Close()
	err = b.add(e, in)
	if info, statErr := in.Stat(); statErr == nil && info.Size() != e.size {
		return failure.Blocked("%s changed while it was being read", name).Hint("try again once nothing writes to the folder")
	}
	return err
}
