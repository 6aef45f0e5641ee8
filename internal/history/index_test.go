package history

import (
	"crypto/sha1"
	"os"
	"strings"
	"testing"
	"time"

	"anvil/internal/failure"
)

func TestEverythingElseStaysAsItWas(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"2", "3", "4"} {
		t.Run("index v"+version, func(t *testing.T) {
			c := seeded(t)
			c.git("config", "core.untrackedCache", "true")
			c.git("config", "index.threads", "2") // writes EOIE and IEOT
			c.write("b/one", "staged", "ab", "staged", "a.txt", "later", "loose", "untracked", "a/gone", "staged, then removed")
			c.git("add", "b/one", "ab", "a/gone")
			c.remove("a/gone")
			long := "b/" + strings.Repeat("long/", 900) + "name" // past what the flags can count
			c.git("update-index", "--add", "--cacheinfo", "100644,"+c.git("rev-parse", "HEAD:top")+","+long)
			c.git("update-index", "--assume-unchanged", "top", long, "a/one")
			want := "A  ab\nA  " + long + "\nM  b/one\n?? a.txt\n?? loose"
			if version != "2" {
				c.write("a/intended", "x")
				c.git("add", "--intent-to-add", "a.txt", "a/intended")
				c.git("update-index", "--skip-worktree", "b/two", "a/sub/two")
				want = " A a.txt\nA  ab\nA  " + long + "\nM  b/one\n?? loose"
			}
			c.git("update-index", "--index-version", version)
			c.write("b/one", "staged", "a/one", "ours", "a/new/file", "ours")
			c.git("status")
			others := c.git("ls-files", "--stage", "--debug", "--", ":!a/")

			c.commit("a")

			same(t, "other entries", c.git("ls-files", "--stage", "--debug", "--", ":!a/"), others)
			same(t, "status", c.status(), want)
			marks := "h a/one\nS a/sub/two"
			if version == "2" {
				marks = "h a/one\nH a/sub/two"
			}
			same(t, "marks", c.git("ls-files", "-v", "a/one", "a/sub"), marks)
			same(t, "version", string('0'+readIndex(c)[7]), version)
			c.git("commit", "-m", "The person's own")
			same(t, "their commit", c.git("show", "--format=", "--name-only"), "ab\n"+long+"\nb/one")
			c.sound()
		})
	}
}

func readIndex(c checkout) []byte {
	data, err := os.ReadFile(c.path(".git/index"))
	check(c, err)
	return data
}

func TestConflictsOutsideAMerge(t *testing.T) {
	c := diverged(t)
	_, _ = c.tryGit("merge", "--squash", "side")
	conflict := c.git("ls-files", "--unmerged")
	_, err := c.tryCommit("top")
	refused(t, err, failure.CouldNotRun, "unresolved conflict")

	c.write("a/one", "new")
	c.commit("a")
	same(t, "conflict", c.git("ls-files", "--unmerged"), conflict)

	c.git("add", "top")
	c.commit("top")
	same(t, "record of the resolved conflict", c.git("ls-files", "--resolve-undo"), conflict)
	c.sound()
}

func TestSparseAndSplitIndexes(t *testing.T) {
	c := seeded(t)
	c.write("a/one", "new")
	followHint := func(cause string) {
		_, err := c.tryCommit("a")
		refused(t, err, failure.CouldNotRun, cause)
		for command := range strings.SplitSeq(strings.Split(failure.HintOf(err), "`")[1], "&&") {
			c.git(strings.Fields(command)[1:]...)
		}
		same(t, "committed after following the hint", c.commit("a") != "", true)
	}
	c.git("update-index", "--split-index")
	followHint("split")

	c.git("sparse-checkout", "set", "--cone", "--sparse-index", "a")
	c.write("a/one", "newer")
	followHint("sparse")

	_, err := c.tryCommit("b")
	refused(t, err, failure.CouldNotRun, "skip-worktree")
	same(t, "hidden files", c.git("ls-tree", "-r", "--name-only", "HEAD", "b"), "b/one\nb/two")
	c.sound()
}

// An edit that keeps a file's size and time shows only because the index is no newer than the file.
func TestRacyEditStaysVisible(t *testing.T) {
	c := seeded(t)
	c.git("config", "core.trustctime", "false")
	instant := time.Now().Add(-time.Hour)
	check(t, os.Chtimes(c.path("b/one"), instant, instant))
	c.git("add", "b/one")
	c.write("b/one", "X", "a/one", "new")
	check(t, os.Chtimes(c.path("b/one"), instant, instant))
	check(t, os.Chtimes(c.path(".git/index"), instant, instant))
	c.commit("a")
	same(t, "status", c.status(), " M b/one")
}

func TestCutIndexIsRefusedOrReadWhole(t *testing.T) {
	c := seeded(t)
	for _, version := range []string{"2", "4"} {
		c.git("update-index", "--index-version", version)
		data := readIndex(c)
		for end := range len(data) - sha1.Size + 1 {
			x, err := decodeIndex(append(data[:end:end], make([]byte, sha1.Size)...))
			if err == nil {
				same(t, "entries", len(x.entries), 5)
			} else if end == len(data)-sha1.Size {
				t.Fatalf("an index with no checksum: %v", err)
			}
		}
	}
}

func TestLineEndingsAreKept(t *testing.T) {
	for _, autocrlf := range []string{"true", "input"} {
		c := newCheckout(t)
		c.git("config", "core.autocrlf", autocrlf)
		c.write(".git/global-attributes", "* text=auto ident filter=upper\n")
		c.git("config", "core.attributesFile", c.path(".git/global-attributes"))
		c.git("config", "filter.upper.clean", "tr a-z A-Z")
		const text = "dos\r\nunix\n$Id: kept $\n"
		c.write(".gitattributes", "* -text -filter -ident -working-tree-encoding\n", "a/input", text)
		c.commit(".gitattributes", "a")
		same(t, "committed", c.git("cat-file", "blob", "HEAD:a/input")+"\n", text)
		c.git("add", "--renormalize", ".")
		same(t, "status", c.status(), "")
	}
}
