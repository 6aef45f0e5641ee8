package history

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"anvil/internal/failure"
)

func TestMain(m *testing.M) {
	for _, pair := range os.Environ() {
		if key, _, _ := strings.Cut(pair, "="); strings.HasPrefix(key, "GIT_") {
			os.Unsetenv(key)
		}
	}
	os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	if dir := os.Getenv(workerDir); dir != "" {
		if err := work(dir, os.Args[1], os.Args[2]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	os.Exit(m.Run())
}

// checkout is a scratch repository, driven through this package and through real git.
type checkout struct {
	testing.TB
	*Repo
}

func newCheckout(t testing.TB) checkout {
	t.Helper()
	r, err := Init(filepath.Join(t.TempDir(), "work space"))
	check(t, err)
	return checkout{t, r}
}

// seeded has one commit by git, of the folders a and b and the file top.
func seeded(t testing.TB) checkout {
	t.Helper()
	c := newCheckout(t)
	c.write("a/one", "1", "a/sub/two", "2", "b/one", "1", "b/two", "2", "top", "top")
	c.git("add", ".")
	c.git("commit", "-m", "Seed")
	return c
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func refused(t testing.TB, err error, kind failure.Kind, cause string) {
	t.Helper()
	if err == nil || failure.KindOf(err) != kind || !strings.Contains(err.Error(), cause) {
		t.Fatalf("got %v; want a failure of kind %d that mentions %q", err, kind, cause)
	}
}

func (c checkout) path(name string) string { return filepath.Join(c.root, name) }

func (c checkout) write(namesAndContents ...string) {
	c.Helper()
	for i := 0; i < len(namesAndContents); i += 2 {
		file := c.path(namesAndContents[i])
		check(c, os.MkdirAll(filepath.Dir(file), 0o777))
		check(c, os.WriteFile(file, []byte(namesAndContents[i+1]), 0o666))
	}
}

func (c checkout) remove(name string) {
	c.Helper()
	check(c, os.RemoveAll(c.path(name)))
}

func (c checkout) tryGit(args ...string) (string, error) {
	settings := []string{"-c", "user.name=Pat", "-c", "user.email=pat@example.org", "-c", "core.quotePath=false", "-c", "gc.auto=0"}
	cmd := exec.Command("git", append(settings, args...)...)
	cmd.Dir = c.root
	out, err := cmd.CombinedOutput()
	return strings.TrimSuffix(string(out), "\n"), err
}

func (c checkout) git(args ...string) string {
	c.Helper()
	out, err := c.tryGit(args...)
	if err != nil {
		c.Fatalf("git %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return out
}

func (c checkout) status() string {
	c.Helper()
	return c.git("--no-optional-locks", "status", "--porcelain", "--untracked-files=all", "--no-renames")
}

func (c checkout) snapshot(paths ...string) *Snapshot {
	c.Helper()
	s, err := c.Snapshot(paths)
	check(c, err)
	return s
}

func (c checkout) tryCommit(paths ...string) (string, error) {
	s, err := c.Snapshot(paths)
	if err != nil {
		return "", err
	}
	return c.Commit(c.Context(), s, "Record "+strings.Join(paths, " "))
}

func (c checkout) commit(paths ...string) string {
	c.Helper()
	hash, err := c.tryCommit(paths...)
	check(c, err)
	return hash
}

// leftovers lists locks, twins and journals.
func (c checkout) leftovers() []string {
	c.Helper()
	var found []string
	check(c, filepath.WalkDir(c.common, func(path string, e os.DirEntry, err error) error {
		if err == nil && e.Name() != "commit.lock" && (strings.HasSuffix(path, ".lock") || strings.HasPrefix(e.Name(), "commit.")) {
			found = append(found, strings.TrimPrefix(path, c.common+"/"))
		}
		return err
	}))
	return found
}

func (c checkout) sound() {
	c.Helper()
	same(c, "fsck", c.git("fsck", "--strict", "--no-dangling"), "")
	same(c, "leftovers", c.leftovers(), nil)
}
