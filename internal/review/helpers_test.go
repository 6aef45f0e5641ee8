package review_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"anvil/internal/anviltest"
	"anvil/internal/workspace"
)

// desk is a real workspace, changed through anvil and through git.
type desk struct {
	testing.TB
	*workspace.Workspace
}

func newDesk(t testing.TB) desk { return desk{t, anviltest.Workspace(t)} }

func (d desk) git(args ...string) string {
	d.Helper()
	return anviltest.Git(d, d.Root, args...)
}

func (d desk) write(name, content string) {
	d.Helper()
	anviltest.Write(d, d.Root, map[string]string{name: content})
}

func (d desk) commitAll(subject string) {
	d.Helper()
	d.git("add", "-A")
	d.git("commit", "-qm", subject)
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func front(lines ...string) string { return fmt.Sprintf("---\n%s\n---\n", strings.Join(lines, "\n")) }
