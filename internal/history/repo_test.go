package history

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"anvil/internal/failure"
)

func TestOpenRefusals(t *testing.T) {
	c := seeded(t)
	for _, dir := range []string{c.path("a"), c.path("absent")} {
		_, err := Open(dir)
		refused(t, err, failure.BadInput, "not the root of a git repository")
	}
	c.git("init", "--object-format=sha256", "wide")
	_, err := Init(c.path("wide"))
	refused(t, err, failure.CouldNotRun, "sha256")

	c.write(".git/config", "[core]\nrepositoryformatversion = 1\n[extensions]\nrefStorage = reftable\n")
	_, err = Open(c.root)
	refused(t, err, failure.CouldNotRun, "reftable")
}

func TestInitSideBySide(t *testing.T) {
	dir := t.TempDir()
	var group errgroup.Group
	for range 8 {
		group.Go(func() error { _, err := Init(dir); return err })
	}
	check(t, group.Wait())
	made, err := filepath.Glob(dir + "/.*")
	check(t, err)
	same(t, "made", made, []string{dir + "/.git"})
}

func TestCommitted(t *testing.T) {
	unborn, err := newCheckout(t).Committed()
	check(t, err)
	files, err := unborn.Files("")
	check(t, err)
	same(t, "files before the first commit", files, nil)

	c := seeded(t)
	c.write("a/one", "dirty", "a/new", "")
	tree, err := c.Committed()
	check(t, err)
	for prefix, want := range map[string][]string{
		"": {"a/one", "a/sub/two", "b/one", "b/two", "top"}, "a/": {"a/one", "a/sub/two"}, "a/su": nil, "top/x": nil,
	} {
		files, err := tree.Files(prefix)
		check(t, err)
		same(t, "files under "+prefix, files, want)
	}
	data, err := tree.ReadFile("a/one")
	check(t, err)
	same(t, "content", string(data), "1")
	for _, name := range []string{"a/new", "a", "top/x", "../top"} {
		if _, err := tree.ReadFile(name); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: got %v, want it not to exist", name, err)
		}
	}

	blob := c.git("rev-parse", "HEAD:top")
	c.remove(".git/objects/" + blob[:2] + "/" + blob[2:])
	if _, err := tree.ReadFile("top"); err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a lost object: got %v, want it told apart from an absent file", err)
	}
}

func TestIdentity(t *testing.T) {
	c := seeded(t)
	expect := func(want string) {
		t.Helper()
		c.write("a/one", want)
		c.commit("a")
		same(t, "identity", c.git("log", "-1", "--format=%an <%ae>, %cn <%ce>"), want)
	}
	expect("anvil <anvil@localhost>, anvil <anvil@localhost>")

	t.Setenv("HOME", c.path("home"))
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("GIT_CONFIG_GLOBAL", "")
	os.Unsetenv("GIT_CONFIG_GLOBAL")
	c.write("home/work", "[user]\nemail = zoe@work.example\n", "home/other", "[user]\nname = Wrong\n",
		"home/.gitconfig", "\ufeff"+everydayConfig)
	expect("Zoë O'Neil <zoe@work.example>, Zoë O'Neil <zoe@work.example>")

	c.git("config", "committer.name", "Local")
	t.Setenv("GIT_AUTHOR_NAME", " Odd <one>\n")
	expect("Odd one <zoe@work.example>, Local <zoe@work.example>")
	c.sound()
}

const everydayConfig = `# as people write them
[User]
	Name = "Zoë O'Neil" ; a comment
	email = zoe@home.example
[alias]
	lg = "!f() { git log --format='%h \"%s\"' | sed 's/\\t/ /'; }; f"
	two = log \
--oneline
[color]
	ui
[branch.main]
	rebase = true
[core] editor = vi # a comment with a " quote
[credential ""]
	helper =
[url "git@host.example:"]
	insteadOf = h:
[includeIf "gitdir:work space/"]
	path = ~/work
[includeIf "gitdir:/elsewhere/"]
	path = other
[include]
	path = missing
`

func TestConfigReadsAsInGit(t *testing.T) {
	c := newCheckout(t)
	text := strings.ReplaceAll(everydayConfig, "\n", "\r\n") + "# caf\xe9\n[user]name=Ren\xe9 \" ;b \"c"
	c.write("config", text)
	settings, err := parseConfig(text)
	check(t, err)
	var values []string
	for _, s := range settings {
		values = append(values, s.key+"="+s.value)
	}
	var want []string
	for entry := range strings.SplitSeq(strings.TrimSuffix(c.git("config", "-z", "--list", "--file=config"), "\x00"), "\x00") {
		name, value, _ := strings.Cut(entry, "\n")
		want = append(want, filepath.Ext(name)[1:]+"="+value)
	}
	same(t, "settings", values, want)

	for cause, text := range map[string]string{"line 2": "[user]\nname = \"open\n", "includes itself": "[include]\npath = config"} {
		c.write(".git/config", text)
		_, err = Open(c.root)
		refused(t, err, failure.BadInput, cause)
	}
}

func TestDates(t *testing.T) {
	c := seeded(t)
	for _, date := range []string{"1767261600 +0200", "@1767261600 +0200", "2026-01-01T12:00:00+02:00", "Thu, 1 Jan 2026 12:00:00 +0200"} {
		t.Setenv("GIT_AUTHOR_DATE", date)
		c.write("a/one", date)
		c.commit("a")
		same(t, date, c.git("log", "-1", "--format=%aI"), "2026-01-01T12:00:00+02:00")
	}
	t.Setenv("GIT_COMMITTER_DATE", "soon")
	c.write("a/one", "")
	_, err := c.tryCommit("a")
	refused(t, err, failure.BadInput, "GIT_COMMITTER_DATE")
}
