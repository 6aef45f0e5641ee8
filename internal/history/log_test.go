package history

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/go-git/go-git/v5/plumbing"

	"anvil/internal/failure"
)

// busy has random edits to files large enough to be stored as deltas, and a folder that turns into a file.
func busy(t *testing.T) checkout {
	c := newCheckout(t)
	random := rand.New(rand.NewPCG(3, 4))
	lines := make([]string, 9000)
	for i := range lines {
		lines[i] = fmt.Sprintln(random.Uint64())
	}
	for i := range 16 {
		lines[random.IntN(len(lines))] = fmt.Sprintln("round", i)
		c.write(fmt.Sprintf("d/%s/f%d", []string{"x", "x/sub", "y"}[random.IntN(3)], random.IntN(3)), strings.Join(lines, ""))
		switch i {
		case 3:
			c.write("d/x/turn/inner", "")
		case 9:
			c.remove("d/x/turn")
			c.write("d/x/turn", "a file")
		}
		c.commit("d")
	}
	return c
}

func (c checkout) walked(since string) (lines []string, resumed bool) {
	c.Helper()
	log, err := c.OpenLog()
	check(c, err)
	revisions, resumed, err := log.Walk(c.Context(), "d", []string{"x"}, since)
	check(c, err)
	for _, rev := range revisions {
		for _, e := range rev.Edits {
			lines = append(lines, fmt.Sprint(rev.Commit, " ", plumbing.Hash(e.Before[0]), " ", plumbing.Hash(e.After), " ", e.Path))
		}
	}
	return lines, resumed
}

func (c checkout) gitWalked(revisions string) (lines []string) {
	var commit string
	for line := range strings.Lines(c.git("log", "--reverse", "--raw", "--no-abbrev", "--no-renames", "--format=%H", revisions, "--", "d/x")) {
		if f := strings.Fields(line); len(f) == 1 {
			commit = f[0]
		} else if len(f) > 1 {
			lines = append(lines, strings.Join([]string{commit, f[2], f[3], f[5]}, " "))
		}
	}
	return lines
}

func TestWalkAgreesWithGitInEveryLayout(t *testing.T) {
	c := busy(t)
	want := c.gitWalked("HEAD")
	for _, repack := range [][]string{{"status"}, {"repack", "-adf"}, {"-c", "repack.useDeltaBaseOffset=false", "repack", "-adf"}} {
		c.git(repack...)
		got, _ := c.walked("")
		same(t, "edits", got, want)
		// Every object is read without go-git, and is the one that its name says.
		cursor := openStore(c.common).cursor()
		for name := range strings.FieldsSeq(c.git("cat-file", "--batch-all-objects", "--batch-check=%(objectname)")) {
			o, err := cursor.plain(plumbing.NewHash(name))
			check(t, err)
			same(t, "hash", plumbing.ComputeHash(o.kind, o.data).String(), name)
		}
	}
	got, resumed := c.walked(c.git("rev-parse", "HEAD~5"))
	same(t, "later edits", got, c.gitWalked("HEAD~5..HEAD"))
	same(t, "resumed", resumed, true)

	for _, how := range []string{"--shared", "--depth=4"} {
		dir, from := filepath.Join(t.TempDir(), "clone"), map[string]string{"--depth=4": "file://"}[how]+c.root
		c.git("clone", "-q", how, from, dir)
		r, err := Open(dir)
		check(t, err)
		clone := checkout{t, r}
		got, _ = clone.walked("")
		same(t, "edits in a clone with "+how, got, clone.gitWalked("HEAD"))
	}
}

func TestDamagedPackGivesNoWrongBytes(t *testing.T) {
	c := seeded(t)
	for i := range 6 {
		c.write("a/one", strings.Repeat("much the same\n", 40)+fmt.Sprint(i))
		c.commit("a")
	}
	c.git("repack", "-adf")
	names := strings.Fields(c.git("cat-file", "--batch-all-objects", "--batch-check=%(objectname)"))
	s := openStore(c.common)
	whole, random, refused := *s.packs[0], rand.New(rand.NewPCG(5, 6)), 0
	for range 300 {
		damaged := &store{dir: s.dir, packs: []*pack{{slices.Clone(whole.index), slices.Clone(whole.data), whole.count}}}
		data := damaged.packs[0].data
		at := random.IntN(len(data))
		data[at] ^= 1 << random.IntN(8)
		cursor := damaged.cursor()
		for _, name := range names {
			want, err := s.cursor().plain(plumbing.NewHash(name))
			check(t, err)
			if got, err := cursor.plain(plumbing.NewHash(name)); err != nil {
				refused++
			} else if !slices.Equal(got.data, want.data) {
				t.Fatalf("damage at %d changed %s unnoticed", at, name)
			}
		}
	}
	same(t, "some reads were refused", refused > 100, true)
}

func TestWalkReportsAMissingObject(t *testing.T) {
	c := seeded(t)
	check(t, os.Remove(c.objectPath(plumbing.NewHash(c.git("rev-parse", "HEAD:a")))))
	log, err := c.OpenLog()
	check(t, err)
	_, _, err = log.Walk(t.Context(), "a", []string{"one"}, "")
	refused(t, err, failure.CouldNotRun, "cannot read git's tree")
}

func TestNarrowedSnapshotOverHead(t *testing.T) {
	c := seeded(t)
	c.write("a/one", "changed", "a/new", "kept out", "b/one", "as typed", "top", "not captured")
	c.remove("a/sub")
	head, err := c.Committed()
	check(t, err)
	check(t, fstest.TestFS(head, "a/sub/two", "top"))
	s := c.snapshot("a", "b").Only([]string{"a/one", "a/sub/two", "b/one"})
	s.Rewrite("b/one", []byte("as given"))
	want := map[string]string{"a/one": "changed", "b/one": "as given", "b/two": "2", "top": "top"}
	same(t, "what will be committed", filesOf(t, s.Over(head), "."), want)

	_, err = c.Commit(t.Context(), s, "Some")
	check(t, err)
	head, err = c.Committed()
	check(t, err)
	same(t, "what was committed", filesOf(t, head, "."), want)
	same(t, "status", c.status(), " M b/one\n M top\n?? a/new")
	c.sound()
}
