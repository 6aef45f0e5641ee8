package source

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"anvil/internal/failure"
)

// History reads a git source's commits, until the context it was made with ends.
type History struct {
	// Shallow is set when older commits are cut off, so the first one listed may not be the first.
	Shallow bool

	ctx  context.Context
	repo repo
}

// Commit is one commit. Time is the committer's, in UTC.
type Commit struct {
	Hash    string
	Subject string
	Time    time.Time
	Parents []string
}

// History opens the repository at location, or else the pin's upstream.
// A URL is fetched first unless the store is offline.
func (s Store) History(ctx context.Context, location string, pin Pin) (*History, error) {
	if pin.Kind == KindFolder {
		return nil, failure.Input("the source is a plain folder, so it has no history").
			Hint("point the target's `source` at a git checkout or URL, and pin it again")
	}
	if err := pin.check(); err != nil {
		return nil, err
	}
	var h *History
	open := func(r repo) error {
		if _, err := r.resolve(ctx, pin.Rev); err != nil {
			return err
		}
		h = &History{Shallow: r.shallow(ctx), ctx: ctx, repo: r}
		return nil
	}
	err := fmt.Errorf("%s is not a git repository", location)
	if r, ok := localRepo(location); ok && !isURL(location) {
		err = open(r)
	}
	for _, url := range remotes(location, pin) {
		if err != nil {
			err = s.withClone(ctx, repo{url: url}, "", func(r repo) error {
				if r.has(ctx, pin.Rev) {
					return open(r)
				}
				return s.withClone(ctx, repo{url: url}, pin.Rev, open)
			})
		}
	}
	if err != nil {
		return nil, missing("the source's history is not to be had: %w", err)
	}
	return h, nil
}

// Resolve returns the full hash of a revision. It also knows "head", the tip of
// the default branch, and "release", the highest version that is no prerelease.
func (h *History) Resolve(rev string) (string, error) {
	switch rev {
	case "head":
		return h.head()
	case "release":
		return h.release()
	}
	return h.repo.resolve(h.ctx, rev)
}

// head takes the newest candidate in a checkout, whose own HEAD may be parked on an old commit.
func (h *History) head() (string, error) {
	if h.repo.url != "" {
		return h.repo.resolve(h.ctx, "")
	}
	// Children come before their parents here, whatever their dates.
	hash, err := h.repo.line(h.ctx, "rev-list", "--ignore-missing", "--date-order", "--max-count=1",
		remoteHead, "refs/remotes/origin/main", "refs/remotes/origin/master", "refs/heads/main", "refs/heads/master", "HEAD", "--")
	if err != nil {
		return "", err
	}
	return h.repo.resolve(h.ctx, hash)
}

func (h *History) release() (string, error) {
	tags, err := h.Tags("", "")
	if err != nil {
		return "", err
	}
	tag, ok := latestRelease(tags)
	if !ok {
		return "", failure.Input("%s has no release tag", h.repo).Hint("name a revision, or fetch the tags")
	}
	return h.repo.resolve(h.ctx, "refs/tags/"+tag)
}

// Commit describes one commit.
func (h *History) Commit(rev string) (Commit, error) {
	hash, err := h.Resolve(rev)
	if err != nil {
		return Commit{}, err
	}
	commits, err := h.list("--max-count=1", hash)
	if err != nil {
		return Commit{}, err
	}
	return commits[0], nil
}

// FirstParents lists the main line up to tip, oldest first.
func (h *History) FirstParents(tip string) ([]Commit, error) {
	hash, err := h.Resolve(tip)
	if err != nil {
		return nil, err
	}
	return h.list("--first-parent", hash)
}

// Between lists all of exclude..tip, parents before children.
func (h *History) Between(exclude, tip string) ([]Commit, error) {
	exclude, tip, err := h.resolveBoth(exclude, tip)
	if err != nil {
		return nil, err
	}
	return h.list("--topo-order", exclude+".."+tip)
}

// IsAncestor reports whether b contains a. A commit contains itself.
func (h *History) IsAncestor(a, b string) (bool, error) {
	a, b, err := h.resolveBoth(a, b)
	if err != nil {
		return false, err
	}
	if _, err = h.repo.git(h.ctx, "merge-base", "--is-ancestor", a, b); exitedWith(err, 1) {
		return false, nil
	}
	return err == nil, err
}

// Tags lists the tags that contain one commit and not another; either may be "".
// Versions come in order, and then any other tags by name.
func (h *History) Tags(containing, notContaining string) ([]string, error) {
	args := []string{"for-each-ref", "--format=%(objecttype)%(*objecttype) %(refname:strip=2)"}
	for option, rev := range map[string]string{"--contains=": containing, "--no-contains=": notContaining} {
		if rev != "" {
			hash, err := h.Resolve(rev)
			if err != nil {
				return nil, err
			}
			args = append(args, option+hash)
		}
	}
	out, err := h.repo.git(h.ctx, append(args, "refs/tags/")...)
	if err != nil {
		return nil, err
	}
	var tags []string
	for line := range strings.Lines(out) {
		types, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if !strings.HasSuffix(types, "blob") && !strings.HasSuffix(types, "tree") {
			tags = append(tags, name)
		}
	}
	sortTags(tags)
	return tags, nil
}

// Diff returns a commit as a patch against its first parent, in a form that Patched takes.
func (h *History) Diff(rev string) ([]byte, error) {
	c, err := h.Commit(rev)
	if err != nil {
		return nil, err
	}
	base := "--root"
	if len(c.Parents) > 0 {
		base = c.Parents[0]
	} else if h.Shallow {
		return nil, failure.Blocked("the parent of %.12s is cut off in the shallow repository %s", c.Hash, h.repo).Hint(unshallowHint)
	}
	out, err := h.diff("--patch", "--binary", "--no-commit-id", "--src-prefix=a/", "--dst-prefix=b/", base, c.Hash)
	return []byte(out), err
}

// Renames maps the old path of each file that moved between two commits to its new one.
func (h *History) Renames(from, to string) (map[string]string, error) {
	from, to, err := h.resolveBoth(from, to)
	if err != nil {
		return nil, err
	}
	out, err := h.diff("-z", "--name-status", "--find-renames", "-l10000", "--diff-filter=R", from, to)
	if err != nil {
		return nil, err
	}
	renames := map[string]string{}
	for row := range slices.Chunk(fields(out), 3) {
		renames[row[1]] = row[2]
	}
	return renames, nil
}

func (h *History) diff(args ...string) (string, error) {
	return h.repo.git(h.ctx, slices.Concat([]string{"diff-tree", "-r", "--no-ext-diff", "--no-textconv"}, args, []string{"--"})...)
}

func (h *History) resolveBoth(a, b string) (string, string, error) {
	a, err := h.Resolve(a)
	if err != nil {
		return "", "", err
	}
	b, err = h.Resolve(b)
	return a, b, err
}

func (h *History) list(option, revs string) ([]Commit, error) {
	out, err := h.repo.git(h.ctx, "rev-list", "--reverse", "--encoding=UTF-8", "--format=%x00%H%x00%ct%x00%P%x00%s", option, revs, "--")
	if err != nil {
		return nil, err
	}
	var commits []Commit
	for line := range strings.Lines(out) {
		// The other lines are git's own "commit <hash>" headers.
		if f := strings.Split(strings.TrimSuffix(line, "\n"), "\x00"); len(f) == 5 {
			seconds, _ := strconv.ParseInt(f[2], 10, 64) // git prints nothing for a malformed date
			commits = append(commits, Commit{Hash: f[1], Time: time.Unix(seconds, 0).UTC(), Parents: strings.Fields(f[3]), Subject: f[4]})
		}
	}
	return commits, nil
}
