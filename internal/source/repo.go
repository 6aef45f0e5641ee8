package source

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"anvil/internal/failure"
)

// repo is a git repository on this machine.
type repo struct {
	gitDir   string
	workTree string // "" if bare
	url      string // set if this is the cache's clone of a URL
	remade   bool   // cloned again after a failure, which a submodule's clone may have caused
}

// localRepo recognises the top of a repository. A folder further down is not one.
func localRepo(dir string) (repo, bool) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return repo{}, false
	}
	dotGit := filepath.Join(dir, ".git")
	if info, err := os.Stat(dotGit); err == nil && (info.Mode().IsRegular() || isGitDir(dotGit)) {
		return repo{gitDir: dotGit, workTree: dir}, true
	}
	return repo{gitDir: dir}, isGitDir(dir)
}

func isGitDir(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, "HEAD"))
	return err == nil && isDir(filepath.Join(dir, "objects"))
}

// orphaned recognises a copy of a submodule or linked worktree, away from its repository.
func (r repo) orphaned(ctx context.Context) bool {
	if isDir(r.gitDir) {
		return false
	}
	_, err := r.git(ctx, "rev-parse", "--resolve-git-dir", r.gitDir)
	return exitedWith(err, 128)
}

func (r repo) String() string { return cmp.Or(r.url, r.workTree, r.gitDir) }

func (r repo) git(ctx context.Context, args ...string) (string, error) {
	return call{repo: r, args: args}.output(ctx)
}

func (r repo) line(ctx context.Context, args ...string) (string, error) {
	out, err := r.git(ctx, args...)
	return strings.TrimSuffix(out, "\n"), err
}

// resolve turns a revision ("" for HEAD) into a full commit hash.
func (r repo) resolve(ctx context.Context, rev string) (string, error) {
	verify := func(name string) (string, error) {
		return r.line(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", name)
	}
	// Peeling is a step of its own because a suffix would change the meaning of ":/text".
	hash, err := verify(cmp.Or(rev, "HEAD"))
	if err == nil {
		hash, err = verify(hash + "^{commit}")
	} else if _, headErr := verify("HEAD"); headErr == nil {
		err = nil // the repository is readable, so the revision is at fault
	}
	switch {
	case err == nil && hashForm.MatchString(hash):
		return hash, nil
	case err != nil && !exitedWith(err, 1):
		return "", failure.Blocked("cannot read the repository %s: %w", r, err)
	case rev == "":
		return "", failure.Input("%s has no commit at HEAD", r).Hint("commit the files, or name a revision")
	case r.shallow(ctx):
		return "", failure.Input("revision %q names no commit in the shallow repository %s", rev, r).Hint(unshallowHint)
	}
	return "", failure.Input("revision %q names no single commit in %s", rev, r).
		Hint("give a commit hash, a tag or a branch; a checkout may need `git fetch` first")
}

const unshallowHint = "run `git fetch --unshallow` there, or use the repository's URL as the source"

func (r repo) has(ctx context.Context, commit string) bool {
	_, err := r.git(ctx, "cat-file", "-e", "--end-of-options", commit+"^{commit}")
	return err == nil
}

func (r repo) shallow(ctx context.Context) bool {
	answer, _ := r.line(ctx, "rev-parse", "--is-shallow-repository")
	return answer == "true"
}

// upstream is where another machine could fetch this repository, if anywhere.
func (r repo) upstream(ctx context.Context) string {
	if r.url != "" {
		return networkURL(r.url)
	}
	origin, _ := r.line(ctx, "config", "--local", "--get", "remote.origin.url")
	return networkURL(origin)
}

// config lists the values whose keys match a pattern. The options may name another file to read.
func (r repo) config(ctx context.Context, pattern string, options ...string) ([]setting, error) {
	args := append([]string{"config", "-z"}, options...)
	out, err := r.git(ctx, append(args, "--get-regexp", pattern)...)
	if err != nil && !exitedWith(err, 1) {
		return nil, err
	}
	var found []setting
	for _, item := range fields(out) {
		key, value, _ := strings.Cut(item, "\n")
		found = append(found, setting{key, value})
	}
	return found, nil
}

// uncommitted lists the paths where the work tree differs from HEAD.
func (r repo) uncommitted(ctx context.Context) ([]string, error) {
	// Status would run the repository's filters, and those of any submodule it looked into.
	filters, err := r.config(ctx, `^filter\.`)
	if err != nil {
		return nil, err
	}
	for i := range filters {
		filters[i].value = ""
	}
	out, err := call{repo: r, settings: filters, args: []string{
		"status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal", "--ignore-submodules=dirty",
	}}.output(ctx)
	if err != nil {
		return nil, err
	}
	paths := fields(out)
	for i, entry := range paths {
		paths[i] = entry[len("XY "):]
	}
	return paths, nil
}
