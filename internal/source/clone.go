package source

import (
	"context"
	"os"
	"path/filepath"
	"regexp"

	"anvil/internal/failure"
)

// remoteHead follows the server's default branch, even when that is renamed.
const remoteHead = "refs/remotes/origin/HEAD"

// Outside branches and tags, a server hands out only what is named exactly.
var fetchable = regexp.MustCompile(`^([0-9a-f]{64}|[0-9a-f]{40}|refs/[\w./-]+)`)

// withClone runs use on the cache's clone of r.url, fetched first unless rev is
// a full hash that it already has. A damaged clone is made again.
func (s Store) withClone(ctx context.Context, r repo, rev string, use func(repo) error) (err error) {
	if err := checkURL(r.url); err != nil {
		return err
	}
	if r.gitDir, err = s.path("clones", HashOf([]byte(r.url))[:32]+".git"); err != nil {
		return err
	}
	existed := isGitDir(r.gitDir)
	if s.Offline {
		if !existed {
			return failure.Blocked("%s has not been cloned, and this command does not use the network", r.url)
		}
		return use(r)
	}
	if err = s.locked(ctx, r.gitDir, func() error { return s.refresh(ctx, r, rev) }); err == nil {
		err = use(r)
	}
	if err != nil && existed && !r.remade && ctx.Err() == nil && failure.KindOf(err) != failure.BadInput {
		r.remade = true
		return s.withClone(ctx, r, rev, use)
	}
	return err
}

func (s Store) refresh(ctx context.Context, r repo, rev string) error {
	var err error
	switch {
	case r.remade || !isGitDir(r.gitDir):
		err = s.clone(ctx, r)
	case hashForm.MatchString(rev) && r.has(ctx, rev):
		return nil
	default:
		err = r.update(ctx)
	}
	if err != nil {
		return failure.Blocked("cannot fetch %s: %w", r.url, err).
			Hint("check that `git ls-remote %s` works without a prompt, or name a local checkout", r.url)
	}
	// If these fail, resolving the revision reports it.
	switch name := fetchable.FindString(rev); {
	case name == "":
	case !hashForm.MatchString(name):
		_ = r.fetch(ctx, "+"+name+":"+name)
	case !r.has(ctx, name):
		_ = r.fetch(ctx, name+":refs/pinned/"+name)
	}
	return nil
}

func (s Store) clone(ctx context.Context, r repo) error {
	scratch, err := s.scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	made := filepath.Join(scratch, "clone")
	_, err = call{repo: repo{gitDir: made, url: r.url}, network: true, args: []string{
		"clone", "--bare", "--quiet", "--template=", "--", r.url, made,
	}}.output(ctx)
	if err != nil {
		return err
	}
	return replace(r.gitDir, made)
}

func (r repo) update(ctx context.Context) error {
	// As a pattern, HEAD may be absent: some servers point it at a branch that does not exist.
	err := r.fetch(ctx, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*", "+HEAD*:"+remoteHead+"*")
	if err == nil {
		_, err = r.git(ctx, "symbolic-ref", "HEAD", remoteHead)
	}
	return err
}

func (r repo) fetch(ctx context.Context, refspecs ...string) error {
	args := []string{"fetch", "--quiet", "--prune", "--update-shallow", "--no-recurse-submodules", "--", r.url}
	_, err := call{repo: r, network: true, args: append(args, refspecs...)}.output(ctx)
	return err
}
