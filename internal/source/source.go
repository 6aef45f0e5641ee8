// Package source pins a target's source and materialises the pinned tree.
//
// A source is a git URL, a git repository on this machine, or a plain folder.
// Its content is untrusted, and a local source is only ever read.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"anvil/internal/failure"
	"anvil/internal/prose"
)

// Kind is what a pin was taken from.
type Kind string

// The kinds of source.
const (
	KindGit    Kind = "git"
	KindFolder Kind = "folder"
)

// Pin names one exact tree, on any machine.
type Pin struct {
	Kind Kind `yaml:"kind" json:"kind"`
	// Rev is the full commit hash.
	Rev string `yaml:"rev,omitempty" json:"rev,omitempty"`
	// Digest covers every entry's kind (file, executable or link), path and content.
	Digest string `yaml:"digest" json:"digest"`
	// Upstream is a network URL without credentials, never a local path.
	Upstream string `yaml:"upstream,omitempty" json:"upstream,omitempty"`
	// Omitted submodules stay out on every later Open, so that the digest holds.
	Omitted []string `yaml:"omitted_submodules,omitempty" json:"omitted_submodules,omitempty"`
}

// Short is the start of the commit, or of a plain folder's digest.
func (p Pin) Short() string { return prose.Rev(cmp.Or(p.Rev, strings.TrimPrefix(p.Digest, "sha256:"))) }

// Store keeps materialised trees. Several processes may share one.
type Store struct {
	Cache    string   // trees and clones; deleting it costs only time
	Archives string   // plain folders as they were when pinned
	Offline  bool     // never clone or fetch
	Skip     []string // directories to leave out of a plain folder
}

var (
	digestForm = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
	hashForm   = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
)

// check guards the fields that become paths and git arguments, since people edit pins.
func (p Pin) check() error {
	const hint = "pin the source again with `anvil target update`"
	switch {
	case p.Kind != KindGit && p.Kind != KindFolder:
		return failure.Input("the pin's kind is %q, not git or folder", p.Kind).Hint(hint)
	case !digestForm.MatchString(p.Digest):
		return failure.Input("the pin's digest %q is not sha256: and 64 hex digits", p.Digest).Hint(hint)
	case p.Kind == KindGit && !hashForm.MatchString(p.Rev):
		return failure.Input("the pin's rev %q is not a full commit hash", p.Rev).Hint(hint)
	case p.Upstream != "" && networkURL(p.Upstream) != p.Upstream:
		return failure.Input("the pin's upstream is not a network URL without credentials").Hint(hint)
	}
	return nil
}

// Pin materialises location at rev ("" for HEAD). The notes are for the user.
func (s Store) Pin(ctx context.Context, location, rev string) (tree *Tree, notes []string, err error) {
	switch local, isRepo := localRepo(location); {
	case isURL(location):
		err = s.withClone(ctx, repo{url: location}, rev, func(r repo) error {
			tree, notes, err = s.pinCommit(ctx, r, rev)
			return err
		})
	case !isDir(location):
		err = missing("source %s is not a directory on this machine", location)
	case !isRepo:
		tree, err = s.pinFolder(ctx, location, rev)
	case rev == "" && local.orphaned(ctx):
		notes = []string{"its .git file points to no repository, so the source is pinned as a plain folder"}
		tree, err = s.pinFolder(ctx, location, rev)
	default:
		tree, notes, err = s.pinCommit(ctx, local, rev)
	}
	if err != nil {
		return nil, nil, err
	}
	if out := outwardLinks(tree.Files); len(out) > 0 {
		notes = append(notes, "symlinks that lead out of the tree are never created or followed: "+some(out))
	}
	return s.bind(tree, location), notes, nil
}

func (s Store) pinCommit(ctx context.Context, r repo, rev string) (*Tree, []string, error) {
	commit, err := r.resolve(ctx, rev)
	if err != nil {
		return nil, nil, err
	}
	walk := &commitWalk{store: s, pinning: true}
	tree, err := s.build(ctx, "", walk.feed(ctx, r, commit))
	if err != nil {
		return nil, nil, err
	}
	tree.Pin = Pin{Kind: KindGit, Rev: commit, Digest: tree.Pin.Digest, Upstream: r.upstream(ctx), Omitted: walk.omitted}
	if rev == "" || rev == "HEAD" {
		walk.noteUncommitted(ctx)
	}
	return tree, walk.notes, ctx.Err()
}

func (s Store) pinFolder(ctx context.Context, dir, rev string) (*Tree, error) {
	if rev != "" {
		return nil, failure.Input("%s is a plain folder, so it has no revision %q", dir, rev).
			Hint("drop the revision, or name the top of a git checkout")
	}
	tree, err := s.build(ctx, "", s.folderFeed(ctx, dir, nil))
	if err != nil {
		return nil, err
	}
	tree.Pin.Kind = KindFolder
	return tree, s.archive(ctx, tree)
}

// Open returns the pinned tree, from the cache or else from any copy with the same digest.
func (s Store) Open(ctx context.Context, location string, pin Pin) (*Tree, error) {
	if err := pin.check(); err != nil {
		return nil, err
	}
	tree, err := s.cached(pin.Digest)
	if err != nil {
		if tree, err = s.recover(ctx, location, pin); err != nil {
			return nil, err
		}
	}
	tree.Pin = pin
	return s.bind(tree, location), nil
}

// bind lets a tree mend its cache entry later.
func (s Store) bind(t *Tree, location string) *Tree {
	pin := t.Pin
	t.rebuild = func(ctx context.Context) error {
		_, err := s.recover(ctx, location, pin)
		return err
	}
	return t
}

// recover tries each place where the pinned bytes may be, the network last.
func (s Store) recover(ctx context.Context, location string, pin Pin) (*Tree, error) {
	var tree *Tree
	from := func(f feed) (err error) {
		tree, err = s.build(ctx, pin.Digest, f)
		return err
	}
	fromCommit := func(r repo, rev string) error {
		commit, err := r.resolve(ctx, rev)
		if err != nil {
			return err
		}
		walk := &commitWalk{store: s, omitted: pin.Omitted}
		return from(walk.feed(ctx, r, commit))
	}
	var causes []string
	found := func(place string, err error) bool {
		if err != nil {
			causes = append(causes, fmt.Sprintf("%s: %v", place, err))
		}
		return err == nil
	}

	if _, err := os.Stat(s.archivePath(pin.Digest)); err == nil && found("the archive", from(s.archiveFeed(pin.Digest))) {
		return tree, nil
	}
	if !isURL(location) {
		r, isRepo := localRepo(location)
		switch {
		case !isDir(location):
			found(location, errors.New("no such directory"))
		case isRepo && found(location, fromCommit(r, pin.Rev)):
			return tree, nil
		case isRepo && r.workTree == "":
		case found("the files in "+location, from(s.folderFeed(ctx, location, pin.Omitted))):
			return tree, s.archive(ctx, tree)
		}
	}
	for _, url := range remotes(location, pin) {
		if found(redact(url), s.withClone(ctx, repo{url: url}, pin.Rev, func(r repo) error { return fromCommit(r, pin.Rev) })) {
			return tree, nil
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return nil, missing("the pinned source is not to be had (%s)", strings.Join(causes, "; "))
}

// remotes lists the URLs that may hold a pin.
func remotes(location string, pin Pin) []string {
	var urls []string
	if isURL(location) {
		urls = append(urls, location)
	}
	if pin.Upstream != "" && pin.Upstream != location {
		urls = append(urls, pin.Upstream)
	}
	return urls
}

func missing(format string, args ...any) error {
	return failure.Blocked(format, args...).Hint("point the target's `source` at a copy of the pinned code")
}

// some names the first few paths and counts the rest.
func some(paths []string) string { return prose.Line(prose.Few(paths, 3)) }
