package history

import (
	"bufio"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"anvil/internal/failure"
)

const workerDir = "HISTORY_TEST_WORKER_DIR"

// work is the test binary's other role: it commits to one folder and prints each hash.
func work(dir, folder, times string) error {
	count, err := strconv.Atoi(times)
	if err != nil {
		return err
	}
	r, err := Open(dir)
	if err != nil {
		return err
	}
	for i := range count {
		name := fmt.Sprintf("%d-%d", os.Getpid(), i)
		if err := os.WriteFile(filepath.Join(dir, folder, name), []byte(name), 0o666); err != nil {
			return err
		}
		s, err := r.Snapshot([]string{folder})
		if err != nil {
			return err
		}
		hash, err := r.Commit(context.Background(), s, folder)
		if err != nil {
			return err
		}
		fmt.Println(hash)
	}
	return nil
}

func (c checkout) worker(folder string, commits int) *exec.Cmd {
	check(c, os.MkdirAll(c.path(folder), 0o777))
	self, err := os.Executable()
	check(c, err)
	cmd := exec.CommandContext(c.Context(), self, folder, strconv.Itoa(commits))
	cmd.Env = append(os.Environ(), workerDir+"="+c.root)
	cmd.Stderr = os.Stderr
	return cmd
}

func TestSixteenProcesses(t *testing.T) {
	t.Parallel()
	c := seeded(t)
	c.write("top", "staged")
	c.git("add", "top")
	var group errgroup.Group
	for i := range 16 {
		group.Go(c.worker(fmt.Sprint("data/t", i), 25).Run)
	}
	check(t, group.Wait())

	commits := strings.Split(c.git("log", "--min-parents=1", "--format=%x00%s", "--name-status"), "\x00")[1:]
	same(t, "commits", len(commits), 400)
	for _, commit := range commits {
		if f := strings.Fields(commit); len(f) != 3 || f[1] != "A" || filepath.Dir(f[2]) != f[0] {
			t.Fatalf("want one file added to the subject's folder, got:\n%s", commit)
		}
	}
	same(t, "status", c.status(), "M  top")
	same(t, "reflog", c.git("reflog", "--format=%H"), c.git("rev-list", "HEAD"))
	c.sound()
}

func TestKills(t *testing.T) {
	t.Parallel()
	c := seeded(t)
	c.write("top", "staged")
	c.git("add", "top")
	random := rand.New(rand.NewPCG(3, 4))
	var acknowledged []string
	cutShort := 0
	for round := range 200 {
		cmd := c.worker("data/t", 1000)
		out, err := cmd.StdoutPipe()
		check(t, err)
		check(t, cmd.Start())
		lines := bufio.NewScanner(out)
		if round%2 == 0 { // the others die early, perhaps while recovering from this kill
			same(t, "the worker commits", lines.Scan(), true)
			acknowledged = append(acknowledged, lines.Text())
		}
		time.Sleep(time.Duration(random.IntN(10000)) * time.Microsecond)
		check(t, cmd.Process.Kill())
		for lines.Scan() {
			acknowledged = append(acknowledged, lines.Text())
		}
		same(t, "the worker's end", fmt.Sprint(cmd.Wait()), "signal: killed")
		if exists(c.anvilFile(journalName)) {
			cutShort++
		}
		if round%3 == 0 {
			check(t, c.Recover(t.Context()))
			same(t, "leftovers", c.leftovers(), nil)
			same(t, "index against HEAD", c.git("diff-index", "--cached", "--name-only", "HEAD"), "top")
		}
	}
	same(t, "some kills met a commit under way", cutShort > 0, true)
	check(t, c.Recover(t.Context()))
	history := c.git("rev-list", "HEAD")
	for _, hash := range acknowledged {
		same(t, "history holds "+hash, strings.Contains(history, hash), true)
	}
	same(t, "reflog", c.git("reflog", "--format=%H"), history)
	same(t, "branch's reflog", c.git("reflog", "--format=%H", "main"), history)
	c.sound()
}

// cutShort leaves a commit of a as a kill would, just before or just after the branch moves.
func (c checkout) cutShort(landed bool) *transaction {
	c.write("a/one", "new", "a/added", "new")
	s := c.snapshot("a")
	check(c, os.MkdirAll(c.anvilFile(""), 0o777))
	tx, err := c.plan(s, "Cut short")
	check(c, err)
	check(c, tx.prepare(c.Context(), s.staging()))
	if landed {
		check(c, tx.branchLock().publish())
	}
	return tx
}

func TestRecovery(t *testing.T) {
	t.Parallel()
	const undone, finished = " M a/one\n?? a/added", ""
	for name, test := range map[string]struct {
		landed bool
		then   func(checkout, *transaction)
		status string
	}{
		"before the branch moves": {false, func(checkout, *transaction) {}, undone},
		"after the branch moves":  {true, func(checkout, *transaction) {}, finished},
		"after the index moves":   {true, func(c checkout, tx *transaction) { check(c, tx.indexLock().publish()) }, finished},
		"killed while recovering": {true, func(c checkout, tx *transaction) { check(c, tx.indexLock().write(nil)) }, finished},
		"a person removed the lock and staged": {true, func(c checkout, _ *transaction) {
			c.remove(".git/index.lock")
			c.write("top", "staged")
			c.git("add", "top")
		}, "M  top"},
	} {
		t.Run(name, func(t *testing.T) {
			c := seeded(t)
			test.then(c, c.cutShort(test.landed))
			check(t, c.Recover(t.Context()))
			same(t, "status", c.status(), test.status)
			same(t, "reflog", c.git("reflog", "--format=%H"), c.git("rev-list", "HEAD"))
			c.sound()
		})
	}
}

func TestRecoveryLeavesALockThatReplacedOurs(t *testing.T) {
	t.Parallel()
	c := seeded(t)
	c.cutShort(true)
	c.remove(".git/index.lock")
	c.write(".git/index.lock", "theirs")
	refused(t, c.Recover(t.Context()), failure.CouldNotRun, "index.lock")
	data, err := os.ReadFile(c.path(".git/index.lock"))
	check(t, err)
	same(t, "their lock", string(data), "theirs")

	c.remove(".git/index.lock")
	check(t, c.Recover(t.Context()))
	same(t, "status", c.status(), "")
	c.sound()
}

func TestRecoveryFromAnotherWorkTree(t *testing.T) {
	c := seeded(t)
	dir := filepath.Join(t.TempDir(), "linked")
	c.git("worktree", "add", "-b", "side", dir)
	r, err := Open(dir)
	check(t, err)
	linked := checkout{t, r}
	linked.cutShort(true)
	c.write("b/one", "new")
	c.commit("b")
	same(t, "status", linked.status()+c.status(), "")

	linked.write("a/more", "")
	linked.cutShort(false)
	c.git("worktree", "remove", "--force", dir)
	check(t, c.Recover(t.Context()))
	c.sound()
}
