package history

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"anvil/internal/failure"
)

func TestFirstCommit(t *testing.T) {
	c := newCheckout(t)
	head, err := c.Head()
	check(t, err)
	same(t, "unborn head", head, "")
	same(t, "commit of nothing", c.commit("data"), "")

	c.write("data/x/-dash é.md", "text\r\n", "data/x/run", "#!/bin/sh\n", "data/x.md", "", "data/y.md", "other")
	check(t, os.Chmod(c.path("data/x/run"), 0o755))
	hash := c.commit("data/x", "data/x.md")

	head, err = c.Head()
	check(t, err)
	same(t, "head", []string{head, c.git("rev-parse", "main")}, []string{hash, hash})
	same(t, "tree", c.git("ls-tree", "-r", "--format=%(objectmode) %(path)", "HEAD"),
		"100644 data/x.md\n100644 data/x/-dash é.md\n100755 data/x/run")
	same(t, "status", c.status(), "?? data/y.md")
	same(t, "files by their times alone", c.git("diff-files"), "")
	for _, ref := range []string{"HEAD", "main"} {
		same(t, "reflog", c.git("reflog", "--format=%H %gs", ref), hash+" commit (initial): Record data/x data/x.md")
	}
	same(t, "second commit", c.commit("data/x"), "")
	c.sound()
}

// Whatever is done to the files, the tree must be the one that git makes of them.
func TestCommitsAgreeWithGit(t *testing.T) {
	t.Parallel()
	ours, theirs := seeded(t), seeded(t)
	random := rand.New(rand.NewPCG(1, 2))
	parts := []string{"a", "a.b", "a-", "a0", "b", "é x", "-f"} // around "/" in git's order
	for round := range 30 {
		for range 4 {
			name := "d/e/" + []string{"x", "x.y", "other"}[random.IntN(3)]
			for range random.IntN(3) {
				name += "/" + parts[random.IntN(len(parts))]
			}
			action, text := random.IntN(4), fmt.Sprint(random.IntN(3))
			for _, c := range []checkout{ours, theirs} {
				for dir := filepath.Dir(name); dir != "."; dir = filepath.Dir(dir) {
					if info, err := os.Stat(c.path(dir)); err == nil && !info.IsDir() {
						c.remove(dir)
					}
				}
				c.remove(name)
				if action > 0 {
					c.write(name, text)
				}
				if action == 1 {
					check(t, os.Chmod(c.path(name), 0o755))
				}
			}
		}
		theirs.git("add", "--all", "--", ".", ":!d/e/other")
		changes, err := ours.snapshot("d/e/x", "d/e/x.y").Changes()
		check(t, err)
		var lines []string
		for _, change := range changes {
			lines = append(lines, strings.ToUpper(string(change.Kind[:1]))+"\t"+change.Path)
		}
		same(t, fmt.Sprint("changes in round ", round), strings.Join(lines, "\n"), theirs.git("diff", "--cached", "--name-status", "--no-renames"))
		theirs.git("commit", "--allow-empty", "-m", "Round")
		same(t, "a commit was made", ours.commit("d/e/x", "d/e/x.y") != "", len(changes) > 0)
		same(t, "tree", ours.git("rev-parse", "HEAD^{tree}"), theirs.git("rev-parse", "HEAD^{tree}"))
		same(t, "index", ours.git("ls-files", "--stage"), theirs.git("ls-files", "--stage"))
	}
	ours.sound()
}

func TestDeletingEverything(t *testing.T) {
	c := seeded(t)
	for _, name := range []string{"a", "b", "top"} {
		c.remove(name)
	}
	c.commit("a/one", "a/sub/two", "b", "top")
	same(t, "tree", c.git("ls-tree", "-r", "-t", "HEAD"), "")
	same(t, "status", c.status(), "")
	c.sound()
}

func TestCommitHoldsTheSnapshotsBytes(t *testing.T) {
	c := seeded(t)
	c.write("a/one", "audited")
	s := c.snapshot("a")
	c.write("a/one", "changed", "a/late", "x", "top", "theirs")
	c.git("commit", "-m", "Meanwhile", "top")
	_, err := c.Commit(t.Context(), s, "Subject\n\nBody")
	check(t, err)
	same(t, "committed", c.git("show", "HEAD:a/one", "HEAD:top"), "auditedtheirs")
	same(t, "log", c.git("log", "--format=%s|%b"), "Subject|Body\n\nMeanwhile|\nSeed|")
	same(t, "status", c.status(), " M a/one\n?? a/late")
}

func TestPackedRefsAndGC(t *testing.T) {
	c := seeded(t)
	c.git("switch", "-c", "topic/one")
	before, err := c.Committed()
	check(t, err)
	for round := range 3 {
		c.git("gc", "--quiet", "--prune=now")
		data, err := before.ReadFile([]string{"top", "b/two", "a/sub/two"}[round])
		check(t, err)
		same(t, "a view from before the gc", string(data), []string{"top", "2", "2"}[round])
		c.write("a/one", fmt.Sprint("round ", round))
		c.commit("a")
	}
	same(t, "commits", c.git("rev-list", "--count", "topic/one"), "4")
	same(t, "status", c.status(), "")
	c.sound()
}

func TestPacksThatGoGitTripsOver(t *testing.T) {
	c := seeded(t)
	c.git("maintenance", "run", "--task=loose-objects")
	c.git("prune-packed")
	c.write(".git/objects/pack/pack-"+strings.Repeat("1", 40)+".pack", "left by a killed gc", "a/one", "new")
	c.commit("a")
	same(t, "status", c.status(), "")
	c.sound()
}

func TestLinkedWorkTreeAndClones(t *testing.T) {
	origin := seeded(t)
	origin.git("gc", "--quiet")
	for name, args := range map[string][]string{
		"linked":   {"worktree", "add", "-b", "side"},
		"shared":   {"clone", "--shared", "."},
		"shallow":  {"clone", "--depth=1", "file://" + origin.root},
		"separate": {"clone", "--separate-git-dir", filepath.Join(t.TempDir(), "git"), "."},
	} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), name)
			origin.git(append(args, dir)...)
			r, err := Init(dir)
			check(t, err)
			c := checkout{t, r}
			same(t, "git dir", c.GitDir(), c.git("rev-parse", "--path-format=absolute", "--git-common-dir"))
			c.write("a/one", name)
			same(t, "head", c.commit("a"), c.git("rev-parse", "HEAD@{0}"))
			same(t, "status", c.status()+origin.status(), "")
			same(t, "origin", origin.git("rev-list", "--count", "HEAD"), "1")
			c.sound()
		})
	}
}

func TestRefusesUnfinishedWork(t *testing.T) {
	t.Parallel()
	for cause, args := range map[string][]string{
		"merge":       {"merge", "side"},
		"rebase":      {"rebase", "side"},
		"git rebase":  {"rebase", "--apply", "side"},
		"cherry-pick": {"cherry-pick", "side"},
		"revert":      {"revert", "--no-edit", "side"},
		"detached":    {"switch", "--detach"},
	} {
		t.Run(cause, func(t *testing.T) {
			c := diverged(t)
			_, _ = c.tryGit(args...) // all but the last stop at a conflict
			c.write("a/one", "new")
			before := c.git("rev-parse", "HEAD") + c.status()
			_, err := c.tryCommit("a")
			refused(t, err, failure.CouldNotRun, cause)
			same(t, "has a hint", failure.HintOf(err) != "", true)
			same(t, "state", c.git("rev-parse", "HEAD")+c.status(), before)
			c.sound()
		})
	}
}

// diverged has different changes to top on main and on side.
func diverged(t *testing.T) checkout {
	c := seeded(t)
	c.git("switch", "-c", "side")
	c.write("top", "side")
	c.git("commit", "-am", "Side")
	c.git("switch", "main")
	c.write("top", "main")
	c.git("commit", "-am", "Main")
	return c
}

func TestOtherPeoplesLocksAreLeftAlone(t *testing.T) {
	t.Parallel()
	for _, lock := range []string{"index.lock", "HEAD.lock", "refs/heads/main.lock"} {
		t.Run(lock, func(t *testing.T) {
			t.Parallel()
			c := seeded(t)
			c.write("a/one", "new", ".git/"+lock, "")
			_, err := c.tryCommit("a")
			refused(t, err, failure.CouldNotRun, lock)
			check(t, c.Recover(t.Context()))
			same(t, "leftovers", c.leftovers(), []string{lock})
			same(t, "status", c.status(), " M a/one")

			time.AfterFunc(20*time.Millisecond, func() { os.Remove(c.path(".git/" + lock)) })
			c.commit("a")
			same(t, "status after waiting", c.status(), "")
			c.sound()
		})
	}
}

func TestWaitForTheCommitLockEndsWithTheContext(t *testing.T) {
	c := seeded(t)
	lock, err := c.lockCommits(t.Context())
	check(t, err)
	defer lock.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err = c.Commit(ctx, c.snapshot("a"), "Late")
	refused(t, err, failure.CouldNotRun, "commit.lock")
}

func TestBranchThatMovesIsNotOverwritten(t *testing.T) {
	c := seeded(t)
	c.write("a/one", "ours", ".git/index.lock", "")
	theirs := c.git("commit-tree", "-p", "HEAD", "-m", "Theirs", "HEAD^{tree}")
	done := make(chan error)
	go func() {
		_, err := c.tryCommit("a")
		done <- err
	}()
	for !exists(c.anvilFile("commit.index")) { // planned, and waiting for the index
		select {
		case err := <-done:
			t.Fatalf("the commit did not wait: %v", err)
		case <-time.After(time.Millisecond):
		}
	}
	c.write(".git/refs/heads/main", theirs+"\n")
	c.remove(".git/index.lock")
	check(t, <-done)
	same(t, "log", c.git("log", "--format=%s"), "Record a\nTheirs\nSeed")
	c.sound()
}

func TestRefusesToHarm(t *testing.T) {
	for name, test := range map[string]struct {
		arrange func(checkout)
		path    string
		cause   string
	}{
		"empty ref":    {func(c checkout) { c.write(".git/refs/heads/main", "") }, "a", "does not name a commit"},
		"lost commit":  {func(c checkout) { c.write(".git/refs/heads/main", strings.Repeat("1", 40)) }, "a", "cannot read git's commit"},
		"torn index":   {func(c checkout) { check(c, os.Truncate(c.path(".git/index"), 100)) }, "a", "checksum"},
		"file in HEAD": {func(c checkout) { c.remove("top"); c.write("top/x/y", "") }, "top/x", `below "top"`},
		"staged file": {func(c checkout) {
			c.write("new", "")
			c.git("add", "new")
			c.remove("new")
			c.write("new/x/y", "")
		}, "new/x", `below "new"`},
	} {
		t.Run(name, func(t *testing.T) {
			c := seeded(t)
			c.write("a/one", "new")
			test.arrange(c)
			_, err := c.tryCommit(test.path)
			refused(t, err, failure.CouldNotRun, test.cause)
			same(t, "leftovers", c.leftovers(), nil)
		})
	}
}

func TestBadMessages(t *testing.T) {
	c := seeded(t)
	for _, message := range []string{"", " \n", "a\x00b"} {
		_, err := c.Commit(t.Context(), c.snapshot("a"), message)
		refused(t, err, failure.BadInput, "message")
	}
}
