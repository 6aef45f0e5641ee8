package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"anvil/internal/failure"
)

// The cache holds:
//
//	trees/<digest>/tree      the files, read-only
//	trees/<digest>/manifest  their listing
//	clones/<URL hash>.git    a bare clone
//	locks/, tmp/

// abandonedAfter is when a scratch directory is taken to be a killed process's.
const abandonedAfter = 24 * time.Hour

// path is absolute because git runs in other directories.
func (s Store) path(parts ...string) (string, error) {
	return filepath.Abs(filepath.Join(s.Cache, filepath.Join(parts...)))
}

func hexOf(digest string) string { return strings.TrimPrefix(digest, "sha256:") }

// cached trusts the files until they are read, and so costs one small read.
func (s Store) cached(digest string) (*Tree, error) {
	home, err := s.path("trees", hexOf(digest))
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(filepath.Join(home, "manifest"))
	if err != nil {
		return nil, err
	}
	files, ok := decodeManifest(data)
	dir := filepath.Join(home, "tree")
	if !ok || digestOf(files) != digest || !isDir(dir) {
		return nil, errDamaged
	}
	return &Tree{Pin: Pin{Digest: digest}, Dir: dir, Files: files}, nil
}

// build makes a sound cache entry from a feed. If want is set, the digest must equal it.
func (s Store) build(ctx context.Context, want string, f feed) (*Tree, error) {
	scratch, err := s.scratch()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	made := filepath.Join(scratch, "entry")
	if err := os.MkdirAll(filepath.Join(made, "tree"), 0o755); err != nil {
		return nil, err
	}
	files, err := fill(ctx, filepath.Join(made, "tree"), f)
	if err != nil {
		return nil, err
	}
	digest := digestOf(files)
	if want != "" && digest != want {
		return nil, failure.Input("its digest is %.19s, not the pinned %.19s", digest, want)
	}
	if len(files) == 0 {
		return nil, failure.Input("the source holds no files")
	}
	if err := os.WriteFile(filepath.Join(made, "manifest"), encodeManifest(files), 0o644); err != nil {
		return nil, err
	}
	home, err := s.path("trees", hexOf(digest))
	if err != nil {
		return nil, err
	}
	err = s.locked(ctx, home, func() error {
		// A sound entry stays, because another process may be reading it.
		if old, err := s.cached(digest); err == nil && old.check(ctx) == nil {
			return nil
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		return replace(home, made)
	})
	return &Tree{Pin: Pin{Digest: digest}, Dir: filepath.Join(home, "tree"), Files: files}, err
}

// scratch makes a directory on the cache's file system, for the caller to remove.
func (s Store) scratch() (string, error) {
	tmp, err := s.path("tmp")
	if err == nil {
		err = os.MkdirAll(tmp, 0o755)
	}
	if err != nil {
		return "", fmt.Errorf("cannot write the source cache: %w", err)
	}
	others, _ := os.ReadDir(tmp)
	for _, other := range others {
		if info, err := other.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			_ = os.RemoveAll(filepath.Join(tmp, other.Name()))
		}
	}
	return os.MkdirTemp(tmp, "")
}

// locked runs do while no other process changes the cache entry at home.
func (s Store) locked(ctx context.Context, home string, do func() error) error {
	dir := filepath.Join(s.Cache, "locks")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return fmt.Errorf("cannot write the source cache: %w", err)
	}
	lock := flock.New(filepath.Join(dir, filepath.Base(home)))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	return do()
}

// replace moves made to home. Whatever was there goes beside made, to be removed with it.
func replace(home, made string) error {
	if err := os.MkdirAll(filepath.Dir(home), 0o755); err != nil {
		return err
	}
	if err := os.Rename(home, made+".old"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Rename(made, home)
}
