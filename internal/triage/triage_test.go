package triage_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"anvil/internal/anviltest"
	"anvil/internal/evidence"
	"anvil/internal/failure"
	"anvil/internal/record"
	"anvil/internal/session"
	"anvil/internal/targets"
	"anvil/internal/toolchain"
	"anvil/internal/triage"
	"anvil/internal/workspace"
)

func card(letter byte, body string) string { return string([]byte{letter, byte(len(body))}) + body }

var (
	padding = card('p', "nothing to see") + card('N', "ann") + card('q', "nor here")
	name    = card('N', "ninebytes")
	title   = card('T', "thirteenbytes")
)

type deck struct {
	checker *evidence.Checker
	build   *toolchain.Build
	driver  toolchain.Driver
}

func newDeck(t testing.TB, driver string) deck {
	w := anviltest.Workspace(t)
	library := t.TempDir()
	anviltest.Must(t, os.CopyFS(library, os.DirFS("testdata/deck")))
	anviltest.Target(t, w, "deck", library)
	checker := anviltest.Checker(t, w)
	built, err := targets.Build(t.Context(), w, checker.TC, "deck", "")
	anviltest.Must(t, err)
	source, err := os.ReadFile("testdata/" + driver)
	anviltest.Must(t, err)
	return deck{checker, built.Build, toolchain.Driver{Name: driver, Source: source}}
}

func (d deck) triage(t testing.TB, dir string) triage.Report {
	folder, err := triage.ReadFolder(dir)
	anviltest.Must(t, err)
	s := &triage.Sorter{
		Checker: d.checker, Session: session.ForPerson(d.checker.WS, d.build.Target), Build: d.build, Driver: d.driver,
		Technique: "api-fuzzing", Filing: &sync.Mutex{}, Controls: func() [][]byte { return folder.Corpus },
	}
	defer s.Close()
	report, err := s.Folder(t.Context(), folder)
	anviltest.Must(t, err)
	return report
}

func (d deck) findings(t testing.TB) map[string]record.Finding {
	docs, problems := d.checker.WS.Findings("deck")
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	byID := map[string]record.Finding{}
	for _, f := range workspace.Values(docs) {
		byID[f.ID] = f
	}
	return byID
}

// outcomes gives each file's fate, or the kind and the card of its finding.
func (d deck) outcomes(t testing.TB, report triage.Report) map[string]string {
	findings, got := d.findings(t), map[string]string{}
	for _, file := range report.Files {
		got[file.Path] = string(file.Fate)
		if f, ok := findings[file.Finding]; ok {
			got[file.Path] = label(f)
		}
	}
	return got
}

func label(f record.Finding) string {
	return f.Signature.Kind + " " + f.CallPath[slices.Index(f.CallPath, "deck_read")+1]
}

type file struct{ content, want string }

func lay(t testing.TB, files map[string]file) (dir string, want map[string]string) {
	dir, want = t.TempDir(), map[string]string{}
	for path, f := range files {
		anviltest.Write(t, dir, map[string]string{path: f.content})
		want[path] = f.want
	}
	return dir, want
}

func TestLibFuzzerFolder(t *testing.T) {
	t.Parallel()
	d := newDeck(t, "fuzz.c")
	const inName, inTitle, inSlot = "heap-buffer-overflow read_name", "heap-buffer-overflow read_title", "heap-buffer-overflow read_slot"
	dir, want := lay(t, map[string]file{
		"crash-name":   {padding + name + padding, inName},
		"crash-copy":   {padding + name + padding, inName},
		"crash-longer": {padding + padding + card('N', "a good deal longer than that"), inName},
		// Cutting the title's card out would leave an input that still crashes, as the other bug.
		"crash-title":    {padding + title + name, inTitle},
		"crash-edge":     {padding + card('S', "\x00\x10"), inSlot},
		"crash-wild":     {card('S', "\x01\x07"), inSlot},
		"crash-freed":    {card('S', "\x02\x00"), inSlot},
		"crash-area":     {padding + card('A', "\x7f"), "signed-integer-overflow read_area"},
		"leak-note":      {card('L', "!") + padding, "memory-leak read_note"},
		"crash-version":  {padding + card('V', "9"), "assertion read_version"},
		"crash-driver":   {"#", "not the target's"},
		"crash-empty":    {"", "no fault"},
		"corpus/\xff/ok": {padding, "no fault"},
		"fuzz-0.log":     {name, "skipped"},
	})
	anviltest.Must(t, os.Symlink("crash-name", filepath.Join(dir, "link")))
	want["link"] = "skipped"

	report := d.triage(t, dir)
	anviltest.Must(t, report.Err())
	if diff := cmp.Diff(want, d.outcomes(t, report)); diff != "" {
		t.Errorf("files (-want +got):\n%s", diff)
	}
	type filed struct {
		Input    string
		Files    int
		Evidence record.Rung
	}
	findings, got := d.findings(t), map[string]filed{}
	for _, bug := range report.Bugs {
		f := findings[bug.Finding]
		input, err := d.checker.WS.Attachment(f, f.Input)
		anviltest.Must(t, err)
		got[label(f)] = filed{string(input), bug.Count, f.Evidence}
	}
	const public = record.Rung("public_api_reachable")
	if diff := cmp.Diff(map[string]filed{
		inName:                              {name, 3, public},
		inTitle:                             {title, 1, public},
		inSlot:                              {card('S', "\x00\x10"), 3, public},
		"signed-integer-overflow read_area": {card('A', "\x7f"), 1, public},
		"memory-leak read_note":             {card('L', "!"), 1, public},
		"assertion read_version":            {card('V', "9"), 1, record.Reproduced},
	}, got); diff != "" || len(findings) != len(got) {
		t.Errorf("%d findings (-want +got):\n%s", len(findings), diff)
	}

	again := d.triage(t, dir)
	if diff := cmp.Diff(want, d.outcomes(t, again)); diff != "" || len(d.findings(t)) != len(findings) {
		t.Errorf("a second triage left %d findings of %d (-want +got):\n%s", len(d.findings(t)), len(findings), diff)
	}
	for _, bug := range again.Bugs {
		if bug.Fate != triage.Known {
			t.Errorf("the second time, %s is %s", bug.Title, bug.Fate)
		}
	}
}

func TestAFLFolderAndADriverWithMain(t *testing.T) {
	t.Parallel()
	d := newDeck(t, "main.c")
	dir, want := lay(t, map[string]file{
		"default/crashes/README.txt":                                        {"Command line used to find this crash:\n", "skipped"},
		"default/crashes/id:000000,sig:11,src:000001,time:9,op:havoc,rep:2": {padding + name, "heap-buffer-overflow read_name"},
		"default/crashes/id:000001,sig:06,src:000000,time:9,op:flip1,pos:1": {name + padding, "heap-buffer-overflow read_name"},
		// Slow, but no hang: it goes on to a fault.
		"default/hangs/id:000000,src:000001,time:12,op:havoc,rep:8": {card('W', "\x03") + padding + padding + name, "heap-buffer-overflow read_name"},
		"default/hangs/id:000001,src:000001,time:14,op:havoc,rep:4": {card('W', "\x03"), "no fault"},
		"default/queue/id:000000,time:0,execs:0,orig:seed":          {card('N', "seed"), "skipped"},
		"default/queue/.state/redundant_edges/id:000000":            {"", "skipped"},
		"default/.cur_input":                          {title, "skipped"},
		"default/fuzzer_stats":                        {"start_time : 0\n", "skipped"},
		"default/plot_data":                           {"# relative_time\n", "skipped"},
		"default/crashes/id:000002,sig:09,src:000000": {strings.Repeat("x", toolchain.MaxInputSize+1), "could not run"},
	})
	report := d.triage(t, dir)
	if diff := cmp.Diff(want, d.outcomes(t, report)); diff != "" {
		t.Errorf("files (-want +got):\n%s", diff)
	}
	if err := report.Err(); err == nil || !strings.Contains(err.Error(), "16 MiB") {
		t.Errorf("an input that was not run gives %v", err)
	}
	findings := slices.Collect(maps.Values(d.findings(t)))
	if len(findings) != 1 {
		t.Fatalf("%d findings", len(findings))
	}
	if control, _ := d.checker.WS.Attachment(findings[0], findings[0].Control); string(control) != card('N', "seed") {
		t.Errorf("the control is %q, not the queue's input", control)
	}
}

func TestHang(t *testing.T) {
	t.Parallel()
	d := newDeck(t, "fuzz.c")
	dir, want := lay(t, map[string]file{
		"slow-unit-a": {card('W', "\x03"), "no fault"},
		"timeout-a":   {card('W', "\xff") + "x", "timeout read_wait"},
		"timeout-b":   {card('W', "\xff") + padding, "timeout read_wait"},
	})
	if diff := cmp.Diff(want, d.outcomes(t, d.triage(t, dir))); diff != "" {
		t.Errorf("files (-want +got):\n%s", diff)
	}
}

func TestReadFolderRefusesWhatIsNoFolder(t *testing.T) {
	for _, path := range []string{"testdata/fuzz.c", "testdata/missing"} {
		if _, err := triage.ReadFolder(path); err == nil || failure.KindOf(err) != failure.BadInput || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: %v", path, err)
		}
	}
}
