package source

import (
	"io/fs"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"anvil/internal/failure"
)

func TestMain(m *testing.M) {
	os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	os.Exit(m.Run())
}

// layout maps paths to content. "-> x" is a symlink to x, and "#!" starts an executable.
type layout map[string]string

var sample = layout{
	"src/a.c":       "int a;\nint b;\n",
	"src/deep/b.c":  "no final newline",
	"src.txt":       "sorts between src and src/\n",
	"configure":     "#!/bin/sh\n",
	"data.bin":      "\x00\x01\n\n",
	"empty":         "",
	"odd \"é\"\n\t": "odd\n",
	"alias.c":       "-> src/a.c",
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got)\n%s", diff)
	}
}

func fails(t testing.TB, err error, kind failure.Kind, text string) {
	t.Helper()
	if err == nil || failure.KindOf(err) != kind || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "\n") {
		t.Fatalf("got %v (kind %d), want one line of kind %d holding %q", err, failure.KindOf(err), kind, text)
	}
}

func noted(t testing.TB, notes []string, text string) {
	t.Helper()
	if !strings.Contains(strings.Join(notes, "\n"), text) {
		t.Fatalf("notes %q lack %q", notes, text)
	}
}

func write(t testing.TB, dir string, files layout) string {
	t.Helper()
	for name, content := range files {
		name = filepath.Join(dir, name)
		ok(t, os.MkdirAll(filepath.Dir(name), 0o755))
		ok(t, os.RemoveAll(name))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			ok(t, os.Symlink(target, name))
		} else {
			ok(t, os.WriteFile(name, []byte(content), File{Exec: strings.HasPrefix(content, "#!")}.perm()))
		}
	}
	return dir
}

func read(t testing.TB, dir string) layout {
	t.Helper()
	files := layout{}
	ok(t, filepath.WalkDir(dir, func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		if target, err := os.Readlink(name); err == nil {
			files[name[len(dir)+1:]] = "-> " + target
			return nil
		}
		content, err := os.ReadFile(name)
		files[name[len(dir)+1:]] = string(content)
		return err
	}))
	return files
}

func gitWith(t testing.TB, dir, stdin string, args ...string) string {
	t.Helper()
	cmd := exec.Command("git", append([]string{
		"-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "protocol.file.allow=always",
		"-c", "init.defaultBranch=main", "-c", "gc.auto=0", "-c", "maintenance.auto=false",
	}, args...)...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stdin, cmd.Stderr = dir, strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("git %q: %v\n%s", args, err, &stderr)
	}
	return strings.TrimSuffix(string(out), "\n")
}

func git(t testing.TB, dir string, args ...string) string {
	t.Helper()
	return gitWith(t, dir, "", args...)
}

func commit(t testing.TB, dir, subject string, files layout) string {
	t.Helper()
	git(t, write(t, dir, files), "add", "--all", "--force")
	git(t, dir, "commit", "--quiet", "--allow-empty", "-m", subject)
	return git(t, dir, "rev-parse", "HEAD")
}

func repoAt(t testing.TB, dir string, files layout, options ...string) string {
	t.Helper()
	ok(t, os.MkdirAll(dir, 0o755))
	git(t, dir, append([]string{"init", "--template="}, options...)...)
	commit(t, dir, "first", files)
	return dir
}

func newRepo(t testing.TB, files layout, options ...string) string {
	t.Helper()
	return repoAt(t, t.TempDir(), files, options...)
}

func cloneOf(t testing.TB, from string, options ...string) string {
	t.Helper()
	dir := t.TempDir()
	git(t, dir, append(append([]string{"clone"}, options...), from, ".")...)
	return dir
}

func newStore(t testing.TB) Store {
	dir := t.TempDir()
	return Store{Cache: filepath.Join(dir, "cache"), Archives: filepath.Join(dir, "archives")}
}

func pin(t testing.TB, s Store, location, rev string) (*Tree, []string) {
	t.Helper()
	tree, notes, err := s.Pin(t.Context(), location, rev)
	ok(t, err)
	return tree, notes
}

func open(t testing.TB, s Store, location string, p Pin) *Tree {
	t.Helper()
	tree, err := s.Open(t.Context(), location, p)
	ok(t, err)
	return tree
}

func folderTree(t testing.TB, files layout) (Store, *Tree) {
	t.Helper()
	s := newStore(t)
	tree, _ := pin(t, s, write(t, t.TempDir(), files), "")
	return s, tree
}

// serve offers the repositories under root over http on loopback.
func serve(t testing.TB, root string) *httptest.Server {
	path, err := exec.LookPath("git")
	ok(t, err)
	server := httptest.NewServer(&cgi.Handler{
		Path: path, Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"},
	})
	t.Cleanup(server.Close)
	return server
}
