package history

import (
	"os"
	"testing"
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
