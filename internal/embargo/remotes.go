package embargo

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/workspace"
)

// key holds the private URLs. It is git's own configuration, which no clone or pull carries.
const key = "anvil.privateRemote"

// git asks the real program, since only it knows what it will do on a push.
func git(ctx context.Context, w *workspace.Workspace, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir = w.Root
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_CONFIG"}, name)
	})
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		return "", failure.Blocked("git %s: %s", args[0], prose.Line(string(exit.Stderr)))
	} else if err != nil {
		return "", failure.Blocked("git %s: %w", args[0], err)
	}
	return strings.TrimSuffix(string(out), "\n"), nil
}

func hooksDir(ctx context.Context, w *workspace.Workspace) (string, error) {
	dir, err := git(ctx, w, "rev-parse", "--git-path", "hooks")
	if errors.Is(err, exec.ErrNotFound) {
		return filepath.Join(w.Repo.GitDir(), "hooks"), nil // for the day that git is installed
	}
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(w.Root, dir)
	}
	return dir, err
}

// Destination is a URL that a push may go to.
type Destination struct {
	Remote  string `json:"remote"` // empty if no remote has the URL
	URL     string `json:"url"`
	Private bool   `json:"private"`
}

func lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

// named reads one scope as the guard does: what cannot be read names nothing.
func named(ctx context.Context, w *workspace.Workspace, scope string) []string {
	out, _ := git(ctx, w, "config", scope, "--includes", "--get-all", key)
	return lines(out)
}

// Destinations lists where each remote pushes, and then the other URLs that are named private.
func Destinations(ctx context.Context, w *workspace.Workspace) ([]Destination, error) {
	remotes, err := git(ctx, w, "remote")
	if err != nil {
		return nil, err
	}
	all, private := []Destination{}, append(named(ctx, w, "--local"), named(ctx, w, "--global")...)
	for _, remote := range lines(remotes) {
		urls, err := git(ctx, w, "remote", "get-url", "--push", "--all", "--", remote)
		if err != nil {
			return nil, err
		}
		for _, url := range lines(urls) {
			all = append(all, Destination{remote, url, slices.Contains(private, url)})
		}
	}
	for _, url := range private {
		if !slices.ContainsFunc(all, func(d Destination) bool { return d.URL == url }) {
			all = append(all, Destination{"", url, true})
		}
	}
	return all, nil
}

// urlsOf takes a remote's name, or a URL as it would be typed after `git push`.
func urlsOf(ctx context.Context, w *workspace.Workspace, typed string) (urls []string, err error) {
	all, err := Destinations(ctx, w)
	if err != nil {
		return nil, err
	}
	for _, d := range all {
		if d.Remote == typed && typed != "" {
			urls = append(urls, d.URL)
		}
	}
	if len(urls) > 0 {
		return urls, nil
	}
	if !strings.ContainsAny(typed, ":/") || strings.Contains(typed, "\n") {
		return nil, failure.Input("%q is neither a remote nor a URL", typed).Hint("add it with `git remote add NAME URL`")
	}
	url, err := git(ctx, w, "ls-remote", "--get-url", "--", typed) // applies insteadOf, and contacts nothing
	return []string{url}, err
}

// Allow names a remote's URLs private in this clone.
func Allow(ctx context.Context, w *workspace.Workspace, remote string) error {
	urls, err := urlsOf(ctx, w, remote)
	if err != nil {
		return err
	}
	for _, url := range urls {
		if _, err := git(ctx, w, "config", "--local", "--fixed-value", "--replace-all", "--", key, url, url); err != nil {
			return err
		}
	}
	return nil
}

// Revoke takes an Allow back.
func Revoke(ctx context.Context, w *workspace.Workspace, remote string) error {
	urls, err := urlsOf(ctx, w, remote)
	if err != nil {
		return err
	}
	private := slices.Concat(named(ctx, w, "--local"), named(ctx, w, "--global"))
	if !slices.ContainsFunc(urls, func(url string) bool { return slices.Contains(private, url) }) {
		return failure.Input("%s does not lead to a URL that is named private", remote).Hint("`anvil embargo status` lists those; give the URL itself")
	}
	for _, url := range urls {
		if slices.Contains(named(ctx, w, "--local"), url) {
			if _, err := git(ctx, w, "config", "--local", "--fixed-value", "--unset-all", "--", key, url); err != nil {
				return err
			}
		}
		if slices.Contains(named(ctx, w, "--global"), url) {
			return failure.No("your own git configuration still names %s private", remote).Hint("remove it from %s with `git config --global --edit`", key)
		}
	}
	return nil
}
