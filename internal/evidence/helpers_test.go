package evidence_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"anvil/internal/anviltest"
	"anvil/internal/audit"
	"anvil/internal/evidence"
	"anvil/internal/findings"
	"anvil/internal/record"
	"anvil/internal/session"
	"anvil/internal/targets"
	"anvil/internal/toolchain"
	"anvil/internal/workspace"
)

var must = anviltest.Must

// bench is a workspace whose targets are practice libraries.
type bench struct {
	*evidence.Checker
	writing sync.Mutex // stands for the targets' locks
}

func newBench(t *testing.T) *bench {
	t.Helper()
	return &bench{Checker: anviltest.Checker(t, anviltest.Workspace(t))}
}

// copyOf returns a folder with one of the libraries under testdata.
func copyOf(t *testing.T, library string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), library)
	must(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", library))))
	return dir
}

// add pins and builds a target, then edits its record.
func (b *bench) add(t *testing.T, name, dir string, edit func(*record.Target)) {
	t.Helper()
	anviltest.Target(t, b.WS, name, dir)
	_, err := targets.Build(t.Context(), b.WS, b.TC, name, "")
	must(t, err)
	b.edit(t, name, edit)
}

func (b *bench) edit(t *testing.T, name string, edit func(*record.Target)) {
	t.Helper()
	_, err := workspace.Update(b.WS, workspace.TargetPath(name), edit)
	must(t, err)
}

func noConsumers(t *record.Target) { t.Consumers = nil }

// claim is what a worker hands in.
type claim struct {
	target, config string
	file, source   string
	input, control string
}

const none = "\x00none"

const cHeaders = "#include <signal.h>\n#include <stdint.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n#include <unistd.h>\n"

func entryPoint(body string) string {
	return "int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {\n" + body + "\nreturn 0;\n}\n"
}

// pack is a C driver for the pack library. Any further text goes before its entry point.
func pack(input, body string, above ...string) claim {
	source := cHeaders + "#include \"pack.h\"\n" + strings.Join(above, "\n") + "\n" + entryPoint(body)
	return claim{target: "pack", file: "driver.c", source: source, input: input, control: "ok"}
}

// parse is the plainest driver: it hands the input to pk_parse.
func parse(input string, above ...string) claim {
	return pack(input, "pk_parse(data, size);", above...)
}

// withDoc runs body between making a document and freeing it.
func withDoc(input, body string, above ...string) claim {
	return pack(input, "pk_doc *doc = pk_doc_new();\n"+body+"\npk_doc_free(doc);", above...)
}

func deck(input, body string, before ...string) claim {
	source := "#include <cstring>\n#include <string>\n#include <vector>\n" + strings.Join(before, "\n") + "\n#include \"deck.hpp\"\nextern \"C\" " + entryPoint(body)
	return claim{target: "deck", file: "driver.cc", source: source, input: input, control: "ok"}
}

func tiny(input, body string, before ...string) claim {
	source := strings.Join(before, "\n") + "\n#include \"tiny.h\"\n" + entryPoint(body)
	return claim{target: "tiny", file: "driver.c", source: source, input: input, control: "ok"}
}

func (c claim) built(config string) claim    { c.config = config; return c }
func (c claim) against(control string) claim { c.control = control; return c }

// The inputs that most cases use: a heap overflow, and a long record that is soundly refused.
const (
	overflow = "Haaaaaaaaaaa"
	sound    = "Saaaaaaaaaaa"
)

func (b *bench) file(t *testing.T, c claim) record.Finding {
	t.Helper()
	b.writing.Lock()
	defer b.writing.Unlock()
	target, err := b.WS.Target(c.target)
	must(t, err)
	edit := findings.Edit{Title: "a claim", Config: c.config, Driver: &toolchain.Driver{Name: c.file, Source: []byte(c.source)}, Input: []byte(c.input)}
	if c.control != none {
		edit.Control = []byte(c.control)
	}
	f, err := findings.Add(t.Context(), b.WS, session.ForPerson(b.WS, target.Value), target.Value, edit, "")
	must(t, err)
	return f
}

// judge files a claim and verifies it. Only the writing is serial, so cases can run side by side.
func (b *bench) judge(t *testing.T, c claim) evidence.Result {
	t.Helper()
	f := b.file(t, c)
	loaded, err := b.ClaimOf(t.Context(), f, b.detail(t, f.ID).Ledger)
	must(t, err)
	e, err := b.Climb(t.Context(), loaded, nil)
	must(t, err)
	b.writing.Lock()
	defer b.writing.Unlock()
	r, err := b.Record(f, e)
	must(t, err)
	return r
}

// verify is the command: it checks a finding as it now stands, on the pin or else at rev.
func (b *bench) verify(t *testing.T, id, rev string) evidence.Result {
	t.Helper()
	r, err := findings.VerifyOne(t.Context(), b.Checker, b.finding(t, id), rev)
	must(t, err)
	return r
}

func (b *bench) detail(t *testing.T, id string) findings.Detail {
	t.Helper()
	doc, err := b.WS.ResolveFinding(id)
	must(t, err)
	d, err := findings.Load(b.WS, doc)
	must(t, err)
	return d
}

func (b *bench) finding(t *testing.T, id string) record.Finding {
	t.Helper()
	doc, err := b.WS.ResolveFinding(id)
	must(t, err)
	return doc.Value
}

// problems is what the audit has to say.
func (b *bench) problems(t *testing.T) string {
	t.Helper()
	report, err := audit.Workspace(t.Context(), b.WS)
	must(t, err)
	if len(report.Problems) == 0 {
		return ""
	}
	return report.Problems.Error()
}

// verdict is a rung, and the outcome and gist of the last check that ran.
type verdict struct {
	rung    record.Rung
	outcome record.Outcome
	gist    string
}

func unverified(gist string) verdict { return verdict{record.Unverified, record.DidNotHold, gist} }
func unrun(gist string) verdict      { return verdict{record.Unverified, record.CouldNotRun, gist} }
func stopped(gist string) verdict    { return verdict{record.Reproduced, record.DidNotHold, gist} }
func unknown(gist string) verdict    { return verdict{record.Reproduced, record.CouldNotRun, gist} }

var public = verdict{record.PublicAPI, record.Held, "is reached through the public function"}

func last(r evidence.Result) record.Receipt { return r.Receipts[len(r.Receipts)-1] }

func (want verdict) check(t *testing.T, what string, r evidence.Result) {
	t.Helper()
	if got := last(r); r.Evidence != want.rung || got.Outcome != want.outcome || !strings.Contains(got.Summary, want.gist) {
		t.Errorf("%s:\n got %s, %s: %s\nwant %s, %s: … %s …\nfirst check: %s\n%s",
			what, r.Evidence, got.Outcome, got.Summary, want.rung, want.outcome, want.gist, r.Receipts[0].Summary, r.Detail)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t *testing.T, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%s: got %q, want it to contain %q", what, got, want)
	}
}
