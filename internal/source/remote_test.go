package source

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"anvil/internal/failure"
)

// Locate only parses: none of these addresses is contacted.
func TestLocate(t *testing.T) {
	cwd := write(t, t.TempDir(), layout{"lib/a.c": "", "a:b/f": "", "lib.tar.gz": ""})
	for arg, want := range map[string]string{"lib/": cwd + "/lib", cwd + "/lib/..": cwd, "a:b": cwd + "/a:b"} {
		got, err := Locate(arg, cwd)
		ok(t, err)
		same(t, got, want)
	}
	for _, url := range []string{"https://example.com/a.git", "git@example.com:a/b.git", "ssh://git@example.com:22/a", "file:///a"} {
		got, err := Locate(url, cwd)
		ok(t, err)
		same(t, got, url)
	}
	for arg, text := range map[string]string{
		"":                                   "empty",
		"gone":                               "does not exist",
		"lib.tar.gz":                         "is a file",
		"https://example.com/a.tar.gz":       "archive",
		"https://me:s3cret@example.com/a":    "credentials",
		"https://s3cret@example.com/a":       "credentials",
		"https://example.com/a?token=s3cret": "credentials",
		"ssh://me:s3cret@example.com/a":      "credentials",
		"me:s3cret@example.com:a":            "accepts",
		"ext::true":                          "accepts",
		"ftp://example.com/a":                "accepts",
		"ssh://-option/a":                    "accepts",
		"-option:a":                          "accepts",
	} {
		_, err := Locate(arg, cwd)
		fails(t, err, failure.BadInput, text)
		if strings.Contains(err.Error()+failure.HintOf(err), "s3cret") {
			t.Errorf("%s: the message repeats the secret", arg)
		}
	}
}

func TestSubmoduleURL(t *testing.T) {
	for _, c := range [][3]string{
		{"https://example.com/a/b.git", "../c.git", "https://example.com/a/c.git"},
		{"https://example.com/a/b/", "./c", "https://example.com/a/b/c"},
		{"git@example.com:a/b", "../../x/c", "git@example.com:x/c"},
		{"file:///a/b", "../c", "file:///a/c"},
		{"file:///a/b", "/c", "file:///c"},
		{"https://example.com/a", "/c", ""},
		{"https://example.com/a", "FILE:///c", ""},
		{"file:///a", "ext::true", ""},
		{"file:///a", "", ""},
	} {
		got, err := submoduleURL(c[0], c[1])
		same(t, got, c[2])
		same(t, err != nil, c[2] == "")
	}
}

func TestAURLIsFetchedBeforePinning(t *testing.T) {
	s, dir := newStore(t), newRepo(t, layout{"f": "1"})
	url := "file://" + dir
	first, _ := pin(t, s, url, "")
	git(t, dir, "branch", "-m", "trunk")
	second := commit(t, dir, "second", layout{"f": "2"})
	offline := s
	offline.Offline = true
	tree, _ := pin(t, offline, url, "")
	same(t, tree.Pin, first.Pin)
	for range 2 {
		tree, _ = pin(t, s, url, "")
		same(t, tree.Pin.Rev, second)
	}
	proposal := git(t, dir, "commit-tree", "-m", "on no branch", "-p", "HEAD", "HEAD^{tree}")
	git(t, dir, "update-ref", "refs/pull/1/head", proposal)
	for _, rev := range []string{proposal, "refs/pull/1/head"} {
		tree, _ = pin(t, newStore(t), url, rev)
		same(t, tree.Pin.Rev, proposal)
	}
	ok(t, os.RemoveAll(dir))
	_, _, err := s.Pin(t.Context(), url, "")
	fails(t, err, failure.CouldNotRun, "cannot fetch")
	pin(t, s, url, second)
}

func TestUpstreamStandsInForAMissingCheckout(t *testing.T) {
	root := t.TempDir()
	url := serve(t, root).URL + "/lib"
	dir := cloneOf(t, repoAt(t, filepath.Join(root, "lib"), sample))
	tree, _ := pin(t, newStore(t), dir, "")
	same(t, tree.Pin.Upstream, "")
	git(t, dir, "remote", "set-url", "origin", strings.Replace(url, "//", "//me:s3cret@", 1))
	tree, _ = pin(t, newStore(t), dir, "")
	same(t, tree.Pin.Upstream, url)

	s := newStore(t)
	s.Offline = true
	_, err := s.Open(t.Context(), dir+"/gone", tree.Pin)
	fails(t, err, failure.CouldNotRun, "does not use the network")
	s.Offline = false
	same(t, read(t, open(t, s, dir+"/gone", tree.Pin).Dir), sample)
	_, err = s.History(t.Context(), dir+"/gone", tree.Pin)
	ok(t, err)
}

func TestCredentialsComeFromAHelperAndNeverAPrompt(t *testing.T) {
	root := t.TempDir()
	repoAt(t, filepath.Join(root, "lib"), sample)
	backend := serve(t, root).Config.Handler
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "made-up" {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	defer server.Close()
	_, _, err := newStore(t).Pin(t.Context(), server.URL+"/lib", "")
	fails(t, err, failure.CouldNotRun, "prompts disabled")

	write(t, root, layout{"helper": "#!/bin/sh\necho username=me\necho password=made-up\n", "config": "[credential]\nhelper = " + root + "/helper\n"})
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(root, "config"))
	tree, _ := pin(t, newStore(t), server.URL+"/lib", "")
	same(t, read(t, tree.Dir), sample)
}

// nested makes root/top, with root/mid at third/mid, which has root/leaf at leaf.
func nested(t *testing.T) (root, top string) {
	root = t.TempDir()
	repoAt(t, filepath.Join(root, "leaf"), layout{"leaf.c": "leaf"})
	mid := repoAt(t, filepath.Join(root, "mid"), layout{"mid.c": "mid"})
	git(t, mid, "submodule", "add", "../leaf")
	commit(t, mid, "add leaf", nil)
	top = repoAt(t, filepath.Join(root, "top"), layout{"top.c": "top"})
	git(t, top, "submodule", "add", "--name", "a.b", "../mid", "third/mid")
	git(t, top, "submodule", "update", "--init", "--recursive")
	commit(t, top, "add mid", nil)
	return root, top
}

func TestSubmodules(t *testing.T) {
	root, top := nested(t)
	whole, notes := pin(t, newStore(t), top, "")
	same(t, notes, nil)
	same(t, read(t, whole.Dir)["third/mid/leaf/leaf.c"], "leaf")
	for _, url := range []string{"file://" + top, serve(t, root).URL + "/top"} {
		tree, notes := pin(t, newStore(t), url, "")
		same(t, notes, nil)
		same(t, tree.Files, whole.Files)
	}

	shallow := cloneOf(t, top)
	without, notes := pin(t, newStore(t), shallow, "")
	same(t, without.Pin.Omitted, []string{"third/mid"})
	noted(t, notes, "git submodule update")
	_, err := newStore(t).Open(t.Context(), shallow, whole.Pin)
	fails(t, err, failure.CouldNotRun, `submodule "third/mid"`)
	for _, location := range []string{top, "file://" + top, whole.Dir} {
		same(t, open(t, newStore(t), location, without.Pin).Files, without.Files)
	}

	write(t, top, layout{"third/mid/leaf/leaf.c": "edited"})
	_, notes = pin(t, newStore(t), top, "")
	noted(t, notes, "third/mid/leaf/leaf.c")

	git(t, top, "rm", "--force", "third/mid")
	commit(t, top, "drop mid", nil)
	old, _ := pin(t, newStore(t), top, "HEAD^")
	same(t, old.Pin, whole.Pin)
}

func TestARemoteRepositoryCannotPullInALocalOne(t *testing.T) {
	root := t.TempDir()
	top := repoAt(t, filepath.Join(root, "top"), layout{"top.c": ""})
	git(t, top, "submodule", "add", "file://"+newRepo(t, layout{"private": ""}), "sub")
	commit(t, top, "add sub", nil)
	tree, notes := pin(t, newStore(t), serve(t, root).URL+"/top", "")
	same(t, tree.Pin.Omitted, []string{"sub"})
	noted(t, notes, "path on this machine")
}

func TestDamagedClonesAreMadeAgain(t *testing.T) {
	_, top := nested(t)
	s, url := newStore(t), "file://"+top
	want, _ := pin(t, s, url, "")
	for pattern, damage := range map[string]func([]byte) []byte{
		"objects/pack/*.pack": func(b []byte) []byte { b[len(b)-26] ^= 0xff; return b },
		"objects/pack/*.idx":  func([]byte) []byte { return nil },
		"config":              func([]byte) []byte { return []byte("[") },
		"packed-refs":         func([]byte) []byte { return []byte("junk") },
		"HEAD":                func([]byte) []byte { return nil },
	} {
		for _, use := range []func() *Tree{
			func() *Tree { return open(t, s, url, want.Pin) },
			func() *Tree { tree, _ := pin(t, s, url, ""); return tree },
		} {
			names, err := filepath.Glob(filepath.Join(s.Cache, "clones/*", pattern))
			ok(t, err)
			same(t, len(names) >= 3, true)
			for _, name := range names {
				content, err := os.ReadFile(name)
				ok(t, err)
				write(t, "/", layout{name: string(damage(content))})
			}
			ok(t, os.RemoveAll(filepath.Join(s.Cache, "trees")))
			same(t, use().Pin, want.Pin)
		}
	}
}
