package site_test

import (
	"encoding/json"
	"html"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"anvil/internal/anviltest"
	"anvil/internal/audit"
	"anvil/internal/findings"
	"anvil/internal/rank"
	"anvil/internal/record"
	"anvil/internal/site"
	"anvil/internal/workspace"
)

// patience is how long a test waits for what should come at once, on a busy machine.
const patience = 2 * time.Minute

var tags = regexp.MustCompile(`<[^>]*>`)

func textOf(page string) string {
	return strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(page, " "))), " ")
}

func TestEveryLinkLeadsToAPageAndEveryPageIsLinked(t *testing.T) {
	t.Parallel()
	m := newMaker(t, anviltest.Workspace(t))
	m.populate(2, 30)
	for _, o := range []site.Options{{}, {Public: true}} {
		files, linked := contents(t, m.build(o)), map[string]bool{".anvil-site": true}
		for name, content := range files {
			for _, match := range regexp.MustCompile(`<[^>]* (?:href|src)="([^"]*)"`).FindAllStringSubmatch(content, -1) {
				to, err := url.Parse(html.UnescapeString(match[1]))
				must(t, err)
				file := name
				if to.Path != "" {
					file = path.Join(path.Dir(name), to.Path)
				}
				if linked[file] = true; files[file] == "" || to.Fragment != "" && !strings.Contains(files[file], `id="`+to.Fragment+`"`) {
					t.Errorf("%s links to %s", name, to)
				}
			}
		}
		for name := range files {
			if !linked[name] {
				t.Errorf("nothing links to %s", name)
			}
		}
	}
}

func TestRelativesAreThoseThatFindingShowGives(t *testing.T) {
	t.Parallel()
	m := newMaker(t, anviltest.Workspace(t))
	target := m.target("lib", 1)
	for range 16 {
		doc, stack := m.finding(target, m.now)
		m.prove(target, &doc.Value, stack, 1, nil)
		put(m, doc)
	}
	files, related := contents(t, m.build(site.Options{})), 0
	docs, _ := m.Findings("lib")
	for _, doc := range docs {
		d, err := findings.Load(m.Workspace, doc)
		must(t, err)
		for _, other := range docs {
			if id := other.Value.ID; strings.Contains(files["targets/lib/"+d.ID+".html"], id+".html") != slices.Contains(d.Similar, id) {
				t.Errorf("%s and %s: the page disagrees with %v", d.ID, id, d.Similar)
			}
		}
		related += len(d.Similar)
	}
	if related == 0 {
		t.Error("no findings were similar")
	}
}

func TestPagesSayWhatTheRecordsShow(t *testing.T) {
	t.Parallel()
	m := newMaker(t, anviltest.Workspace(t))
	target := m.target("lib", 2)
	s := m.session(target, m.now)
	var ids []string
	for _, source := range []string{target.Pin.Digest, "sha256:" + strings.Repeat("0", 64)} {
		doc, stack := m.finding(target, m.now)
		m.prove(target, &doc.Value, stack, 2, func(r *record.Doc[record.Receipt]) { r.Value.Hashes.Source = source })
		f := &doc.Value
		f.Status, f.Session, f.Module, f.Pattern, f.Technique = record.Accepted, s.Value.ID, "container", target.Modules[1].Patterns[0], "arithmetic-review"
		ids = append(ids, f.ID)
		put(m, doc)
	}
	files := map[string]string{"src/container.c": "0123456789abcdef"}
	s.Value.Findings, s.Value.Spend = ids, record.Spend{Seconds: 90, USD: 1.5, Estimated: true}
	s.Value.Attempts = []record.Attempt{
		{Module: "container", Technique: "arithmetic-review", Outcome: record.Completed, Files: files, Findings: ids},
		{Module: "container", Technique: "arithmetic-review", Outcome: record.Partial, Files: files, LinesRead: 40},
		{Module: "palette", Technique: "arithmetic-review", Outcome: record.Unfinished, Refused: true},
	}
	put(m, s)
	m.commit("File two findings")
	_, err := workspace.Update(m.Workspace, "data/findings/lib/"+ids[0]+".md", func(f *record.Finding) { f.Status = record.Confirmed })
	must(t, err)
	m.commit("Confirm one")

	pages := contents(t, m.build(site.Options{}))
	for name, inOrder := range map[string][]string{
		"targets/lib/" + ids[0] + ".html": {
			"through the public interface", "anvil verify " + ids[0], "harness reproduced held receipt", "public API reachable held receipt", "control input",
			"debug with UBSan does not", "copy[i] = data[ 3 + i];", "Reachability", "AddressSanitizer", "Confirm one", "status: accepted → confirmed", "File two findings",
		},
		"targets/lib/" + ids[1] + ".html":                     {"Stale", "another revision than the pinned one"},
		"targets/lib/sessions/" + s.Value.ID + ".html":        {"1 refused 1 self-reported", "$1.50 estimated", "only the worker's word", "40 lines served", "refused by the provider"},
		"targets/lib/index.html":                              {"palette: 168 lines, not started", "container: 96 lines, in progress", "files from anywhere", "Try the writers next."},
		"index.html":                                          {"$1.50 spent (part estimated)", "anvil review accept " + ids[1], "public API reachable 2 real application verified 0"},
		"techniques/arithmetic-review.html":                   {"2 backed by receipts", "50% 1 of 2"},
		"patterns/" + target.Modules[1].Patterns[0] + ".html": {"2 backed by receipts", "100% 1 of 1"},
		"disclosure.html":                                     {ids[0], "Confirmed, and in no report yet.", "security@lib.example"},
	} {
		rest := textOf(pages[name])
		for _, want := range inOrder {
			var ok bool
			if _, rest, ok = strings.Cut(rest, want); !ok {
				t.Errorf("%s lacks %q in its place:\n%s", name, want, textOf(pages[name]))
				break
			}
		}
	}
	if strings.Contains(pages["targets/lib/"+ids[1]+".html"], "<mark") {
		t.Error("the pinned source is shown for a stack from another")
	}
}

// answers is all that the caches could change.
func (m *maker) answers() map[string]string {
	report, err := audit.Workspace(m.Context(), m.Workspace)
	must(m, err)
	board, err := rank.Load(m.Workspace)
	must(m, err)
	rows, _ := board.All(m.Context())
	all := map[string]string{}
	if _, err := site.Build(m.Context(), m.Workspace, site.Options{}); err == nil {
		all = contents(m, m.Cache("site"))
	}
	text, err := json.Marshal([]any{report, rows})
	must(m, err)
	all["audit and rank"] = string(text)
	return all
}

// settle waits for the file system's clock to tick, after which files may be trusted to the memo.
func settle() { time.Sleep(30 * time.Millisecond) }

// sneak edits a file, and keeps its size and modification time.
func (m *maker) sneak(pattern, old, with string) {
	names, _ := filepath.Glob(filepath.Join(m.Root, pattern))
	for _, name := range names {
		info, _ := os.Stat(name)
		if text, _ := os.ReadFile(name); strings.Contains(string(text), old) {
			must(m, os.WriteFile(name, []byte(strings.Replace(string(text), old, with, 1)), 0o644))
			must(m, os.Chtimes(name, info.ModTime(), info.ModTime()))
			return
		}
	}
	m.Fatalf("no %s holds %q", pattern, old)
}

func TestCachesChangeNoAnswer(t *testing.T) {
	t.Parallel()
	m := newMaker(t, anviltest.Workspace(t))
	m.populate(2, 6)
	settle()
	last := m.answers()
	// Each change is made to a warm cache, and the answer compared with that from none.
	for _, c := range []struct {
		name    string
		changes bool
		do      func()
	}{
		{"nothing", false, func() {}},
		{"a damaged cache", false, func() {
			for name, content := range contents(t, m.Cache("memo")) {
				half := len(content) / 2
				must(t, os.WriteFile(m.Cache("memo", name), []byte(content[:half]+"x"+content[half+1:]), 0o644))
			}
		}},
		{"a damaged page", false, func() { m.sneak(".anvil/site/targets/lib00/index.html", "lib00", "xxxxx") }},
		{"a damaged manifest", false, func() { m.sneak(".anvil/site/.anvil-site", "lib00", "xxxxx") }},
		{"a title", true, func() { m.sneak("data/findings/lib01/*.md", " in ", " at ") }},
		{"a commit", true, func() { m.commit("Reword") }},
		{"a reworded commit", true, func() { anviltest.Git(t, m.Root, "commit", "--amend", "-m", "Reword again") }},
		{"a weight", true, func() { m.sneak("methodology/ranking.md", "other_patterns: 0.25", "other_patterns: 0.75") }},
		{"a status", true, func() { m.sneak("data/targets/lib01.md", "status: active", "status: paused") }},
		{"an input", true, func() { m.sneak("data/findings/lib00/*/input", "lib00", "LIB00") }},
		{"the input again", true, func() { m.sneak("data/findings/lib00/*/input", "LIB00", "lib00") }},
		{"a receipt", true, func() { m.sneak("data/findings/lib00/*/receipts/*", "hits: 10", "hits: 11") }},
		{"the receipt again", true, func() { m.sneak("data/findings/lib00/*/receipts/*", "hits: 11", "hits: 10") }},
		{"the signers", true, func() {
			_, err := workspace.Update(m.Workspace, workspace.SignersPath, func(s *record.Signers) { s.Signers[0].Withdrawn = true })
			must(t, err)
			m.commit("Withdraw")
		}},
	} {
		c.do()
		settle()
		warm := m.answers()
		must(t, os.RemoveAll(m.Cache()))
		cold := m.answers()
		if diff := cmp.Diff(cold, warm); diff != "" {
			t.Errorf("after %s: -cold +warm\n%s", c.name, diff)
		}
		if cmp.Equal(cold, last) == c.changes {
			t.Errorf("%s: want a change to be %t", c.name, c.changes)
		}
		last = cold
	}
}

func TestAnEditRendersOnlyItsTarget(t *testing.T) {
	t.Parallel()
	m := newMaker(t, anviltest.Workspace(t))
	m.populate(2, 2)
	settle()
	dir := m.build(site.Options{})
	stamps := func() [2][32]byte {
		return [2][32]byte{workspace.StampOf(dir, "targets/lib00").Sum, workspace.StampOf(dir, "targets/lib01").Sum}
	}
	before := stamps()
	m.sneak("data/findings/lib01/*.md", " in ", " at ")
	m.build(site.Options{})
	if after := stamps(); after[0] != before[0] || after[1] == before[1] {
		t.Errorf("rendered again: lib00 %t, lib01 %t", after[0] != before[0], after[1] != before[1])
	}
}
