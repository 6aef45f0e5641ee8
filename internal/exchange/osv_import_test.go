package exchange_test

import (
	"archive/zip"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"anvil/internal/anviltest"
	"anvil/internal/disclosure"
	"anvil/internal/evidence"
	"anvil/internal/failure"
	"anvil/internal/findings"
	"anvil/internal/rank"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

func known(t *testing.T, w *workspace.Workspace) (all []string) {
	t.Helper()
	docs, problems := w.Advisories("toy")
	must(t, workspace.Unusable(problems))
	for _, a := range workspace.Values(docs) {
		all = append(all, fmt.Sprintln(a.ID, a.CWEs, a.Severity, a.Functions, a.Files, a.FixFiles))
	}
	return all
}

func TestAdvisoriesCountOnce(t *testing.T) {
	w, target, _ := toy(t)
	yield := func(pattern string) float64 {
		board, err := rank.Load(w)
		must(t, err)
		return math.Round(100*(math.Exp2(board.Strength(pattern)-rank.RecordOf(board.Catalogue, nil).Strength(pattern))-1)) / 100
	}
	r := imported(t, importer(w, ""), "testdata/advisories.json")
	want := []string{
		"CVE-2000-0001 [CWE-787]  [copy_name] [src/parse.c] []\n", "GHSA-2222-cccc-xxxx [CWE-787] high [] [] []\n", "RHSA-2020-0001 [CWE-416]  [copy_name] [] []\n",
	}
	if diff := cmp.Diff(want, known(t, w)); diff != "" || r.Skipped != 1 {
		t.Errorf("%+v\n%s", r, diff)
	}
	if r := imported(t, importer(w, "toy"), "testdata/advisories.json"); r.Unchanged != 3 {
		t.Errorf("again: %+v", r)
	}
	// One high bug weighs 2, and its CVE 2 more.
	if copies, lifecycle := yield("buffer-copies"), yield("buffer-lifecycle"); copies != 4 || lifecycle != 0 {
		t.Errorf("two advisories of one bug yield %v, and a withdrawn one %v", copies, lifecycle)
	}
	f := add(t, w, target, findings.Edit{Title: "the same", CVEs: []string{"CVE-2000-0001"}, Pattern: "buffer-copies", Severity: "medium"})
	if got := yield("buffer-copies"); got != 4 {
		t.Errorf("with an unverified finding of that CVE: %v", got)
	}
	_, err := receipt.Issue(w, f, receipt.Draft{Receipt: record.Receipt{Check: record.Check(record.Reproduced), Outcome: record.Held, Summary: "seen", Hashes: evidence.Present(target, "")}})
	must(t, err)
	if got := yield("buffer-copies"); got != 2.5 {
		t.Errorf("the reproduced finding should count in the advisories' place: %v", got)
	}
}

func TestHints(t *testing.T) {
	w := anviltest.Workspace(t)
	dir := anviltest.Write(t, t.TempDir(), map[string]string{"src/parse.c": parser, "src/util.c": "int a;\n"})
	anviltest.Git(t, dir, "init", "-q")
	anviltest.Git(t, dir, "add", ".")
	anviltest.Git(t, dir, "commit", "-qm", "start")
	anviltest.Write(t, dir, map[string]string{"src/util.c": "long a;\n"})
	anviltest.Git(t, dir, "commit", "-qam", "mend")
	anviltest.Target(t, w, "toy", dir)
	imported(t, importer(w, ""), "testdata/advisories.json")
	imported(t, importer(w, "toy"), file(t, "OSV-1.yaml", `id: OSV-1
modified: 2020-01-01 00:00:00.5+00:00
details: "`+"```"+`\nCrash type: Heap-buffer-overflow READ 4\nCrash state:\ntoy::Reader::next\n`+"```"+`"
affected:
- package: {name: another-name}
  ranges:
  - {type: GIT, repo: x, events: [{introduced: 0}, {fixed: 1234e56}, {fixed: `+anviltest.Git(t, dir, "rev-parse", "HEAD")+`}]}
`))
	advisories, _ := w.Advisories("toy")
	for _, c := range []struct {
		finding record.Finding
		want    string
	}{
		{record.Finding{CVEs: []string{"CVE-2000-0001"}}, "CVE-2000-0001: it has the same CVE; GHSA-2222-cccc-xxxx: it has the same CVE; "},
		{record.Finding{Function: "copy_name", File: "src/util.c"}, "CVE-2000-0001: it names copy_name; OSV-1: its fix changed src/util.c; "},
		{record.Finding{Function: "Reader::next", File: "src/parse.c"}, "OSV-1: it names Reader::next; CVE-2000-0001: it names src/parse.c; "},
		{record.Finding{Function: "copy"}, ""},
	} {
		var got string
		for _, hint := range disclosure.Hints(c.finding, advisories) {
			got += hint.Advisory + ": " + hint.Why + "; "
		}
		if got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestDownloads(t *testing.T) {
	entry := func(id, project, modified, more string) string {
		return fmt.Sprintf(`{"id": %q, "modified": "%sT00:00:00Z", %s "affected": [{"package": {"name": %q}}]}`, id, modified, more, project)
	}
	dir := anviltest.Write(t, t.TempDir(), map[string]string{
		"all/A-1.json": entry("A-1", "toy2", "2020-01-01", ""), "all/old/A-1.json": entry("A-1", "toy2", "2019-01-01", ""), "all/B-1.json": entry("B-1", "other", "2020-01-01", ""),
		"all/escape.json": entry("../../escape", "toy2", "2020-01-01", ""), "all/cut.json": `{"id": "C-1", `, "package.json": `{"name": "x"}`, "README.md": "#", "__MACOSX/._A-1.json": "\x00",
	})
	archive := filepath.Join(t.TempDir(), "all.zip")
	out, err := os.Create(archive)
	must(t, err)
	zipper := zip.NewWriter(out)
	must(t, zipper.AddFS(os.DirFS(dir)))
	must(t, zipper.Close())
	must(t, out.Close())
	for _, path := range []string{dir, archive} {
		w, _, _ := toy(t)
		im := importer(w, "toy")
		if _, err := im.Import(t.Context(), path); failure.KindOf(err) != failure.BadInput || !strings.Contains(err.Error(), "they name other, toy2") {
			t.Errorf("a download of other projects: %v", err)
		}
		im.Package = "toy2"
		r := imported(t, im, path)
		if !slices.Equal(r.Added, []string{"A-1", "escape"}) || r.Read != 6 || r.Err() == nil || !strings.Contains(r.Err().Error(), "all/cut.json") {
			t.Errorf("%+v: %v", r, r.Err())
		}
		newer := file(t, "answer.json", `{"vulns": [`+entry("A-1", "toy2", "2021-01-01", `"summary": "A double free",`)+`]}`)
		if r := imported(t, im, newer); r.Updated != 1 || imported(t, im, path).Updated != 0 || !strings.Contains(known(t, w)[0], "CWE-415") {
			t.Errorf("a newer entry should replace an older, and never the reverse: %+v, %v", r, known(t, w))
		}
	}
}
