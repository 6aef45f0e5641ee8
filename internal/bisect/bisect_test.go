package bisect_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"anvil/internal/anviltest"
	"anvil/internal/bisect"
	"anvil/internal/failure"
	"anvil/internal/findings"
	"anvil/internal/record"
	"anvil/internal/session"
	"anvil/internal/targets"
	"anvil/internal/toolchain"
	"anvil/internal/workspace"
)

const (
	// The planted bug is a missing check on the index.
	faulty = `#include "pick.h"
static int look_up(const unsigned char *table, size_t size) {
  /* check */
  return table[table[0]];
}
int pick(const unsigned char *table, size_t size) { return size ? look_up(table, size) : -1; }
`
	header   = "#include <stddef.h>\nint pick(const unsigned char *table, size_t size);\n"
	makefile = "libpick.a: pick.o\n\tar rc $@ $^\n"
	driver   = "#include \"pick.h\"\nint LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) { return pick(data, size) & 0; }\n"
)

var (
	sound  = strings.Replace(faulty, "/* check */", "if (table[0] >= size) return -1;", 1)
	broken = faulty + "this does not compile\n"
)

type history struct {
	*testing.T
	dir string
}

func newHistory(t *testing.T) history {
	t.Parallel()
	h := history{t, t.TempDir()}
	h.git("init", "-q")
	anviltest.Write(t, h.dir, map[string]string{"pick.h": header})
	return h
}

func (h history) git(args ...string) string { return anviltest.Git(h.T, h.dir, args...) }

// commit writes pick.c, if code is given, and tags the commit with each of the tags.
func (h history) commit(subject, code string, tags ...string) {
	if code != "" {
		anviltest.Write(h.T, h.dir, map[string]string{"pick.c": code})
	}
	h.git("add", "-A")
	h.git("commit", "-q", "--allow-empty", "-m", subject)
	for _, tag := range tags {
		h.git("tag", "-a", "-m", tag, tag)
	}
}

type outcome struct{ Introduced, Fixed, Releases, Uncertain string }

// bisect files the bug at rev, and checks the outcome, with commits named by their subjects.
func (h history) bisect(rev string, edit func(*record.Target), want outcome, says ...string) {
	w, before := anviltest.Workspace(h), h.git("for-each-ref")+h.git("status", "--short", "--branch")
	added, err := targets.Add(h.Context(), w, "pick", h.dir, rev)
	anviltest.Must(h, err)
	if edit != nil {
		_, err = workspace.Update(w, workspace.TargetPath("pick"), edit)
		anviltest.Must(h, err)
	}
	f, err := findings.Add(h.Context(), w, session.ForPerson(w, added.Target), added.Target,
		findings.Edit{Title: "a bad index", Driver: &toolchain.Driver{Name: "fuzz.c", Source: []byte(driver)}, Input: []byte{2, 0}}, "")
	anviltest.Must(h, err)
	checker := anviltest.Checker(h, w)
	if _, err := bisect.Run(h.Context(), checker, f); err == nil || failure.KindOf(err) != failure.SaidNo {
		h.Errorf("before the fault is reproduced: %v", err)
	}
	_, err = checker.Verify(h.Context(), f)
	anviltest.Must(h, err)
	r, err := bisect.Run(h.Context(), checker, f)
	anviltest.Must(h, err)
	subjects := func(commits []string) string {
		var names []string
		for _, c := range commits {
			names = append(names, r.Subjects[c])
		}
		return strings.Join(names, ", ")
	}
	got := outcome{subjects(r.Range.Introduced), subjects(r.Range.Fixed), strings.Join(r.Range.Releases, " "), strings.Join(r.Uncertain, " ")}
	if diff := cmp.Diff(want, got); diff != "" || r.Outcome != record.Held {
		h.Errorf("%s: %s (-want +got):\n%s", r.Outcome, r.Summary, diff)
	}
	for _, words := range says {
		if !strings.Contains(r.Summary, words) {
			h.Errorf("%q lacks %q", r.Summary, words)
		}
	}
	if h.git("for-each-ref")+h.git("status", "--short", "--branch") != before {
		h.Error("the checkout changed")
	}
}

func TestMergedFixAndBackport(t *testing.T) {
	h := newHistory(t)
	h.commit("start", sound, "v1.0")
	h.commit("drop the check", strings.ReplaceAll(faulty, "look_up", "old_name"), "v1.1")
	anviltest.Write(t, h.dir, map[string]string{"Makefile": makefile})
	h.commit("rename, and build with make", faulty, "v1.2")
	h.git("switch", "-qc", "stable")
	h.commit("polish", "", "v1.2.1")
	h.commit("backport", sound, "v1.2.2")
	h.git("switch", "-qc", "topic", "main")
	h.commit("prepare", "")
	h.commit("mend", sound)
	h.commit("tidy", "")
	h.git("switch", "-q", "main")
	h.commit("meanwhile", "", "v1.3")
	h.git("merge", "-q", "--no-ff", "-m", "merge", "topic")
	h.commit("release", "", "v1.4")
	// A recipe of the user's own, which is no use before there is a Makefile.
	ownRecipe := func(t *record.Target) { t.Build.Recipe = "make libpick.a\n" }
	h.bisect("v1.2", ownRecipe, outcome{Introduced: "drop the check", Fixed: "mend", Releases: "v1.1 v1.2 v1.2.1 v1.3"})
}

func TestBrokenCommitsBesideBothEnds(t *testing.T) {
	h := newHistory(t)
	h.commit("start", sound, "v1")
	h.commit("break", broken, "v2")
	h.commit("build again", faulty, "v3")
	h.commit("break in the middle", broken, "v4")
	h.commit("build once more", faulty, "v5")
	h.commit("break last", broken, "v6")
	h.commit("mend", sound, "v7")
	h.commit("break the head", broken)
	h.bisect("v5", nil, outcome{"break, build again", "break last, mend", "v3 v4 v5", "v2 v6"}, "introduced by one of the 2", "fixed by one of the 2", "perhaps in 2 more")
}

func TestAlwaysThereAndNotFixed(t *testing.T) {
	h := newHistory(t)
	h.commit("start", faulty, "v1")
	h.commit("second", "")
	h.commit("third", "", "v2")
	h.bisect("HEAD^", nil, outcome{Introduced: "start", Releases: "v1 v2"}, "since the first commit", "not fixed at the head")
}

func TestEntryPointComesAndGoes(t *testing.T) {
	h := newHistory(t)
	other := strings.Replace(faulty, "int pick(", "int choose(", 1)
	h.commit("start", other, "v1")
	h.git("switch", "-qc", "topic")
	h.commit("add the entry point", faulty)
	h.commit("tidy", "")
	h.git("switch", "-q", "main")
	h.git("merge", "-q", "--no-ff", "-m", "merge", "topic")
	h.git("tag", "v2")
	h.commit("remove the entry point", other, "v3")
	h.bisect("v2", nil, outcome{Introduced: "add the entry point", Releases: "v2", Uncertain: "v1 v3"}, "may be older", "nothing after it could be tested")
}

func TestNothingOlderBuilds(t *testing.T) {
	h := newHistory(t)
	anviltest.Must(t, os.Remove(filepath.Join(h.dir, "pick.h")))
	h.commit("start", faulty, "v1")
	anviltest.Write(t, h.dir, map[string]string{"pick.h": header})
	h.commit("add the header", "", "v2")
	h.bisect("", nil, outcome{Introduced: "add the header", Releases: "v2", Uncertain: "v1"}, "or earlier")
}
