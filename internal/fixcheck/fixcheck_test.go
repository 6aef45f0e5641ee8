package fixcheck_test

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"anvil/internal/anviltest"
	"anvil/internal/evidence"
	"anvil/internal/failure"
	"anvil/internal/findings"
	"anvil/internal/fixcheck"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/session"
	"anvil/internal/toolchain"
	"anvil/internal/workspace"
)

const (
	fuzzDriver = "#include \"memo.h\"\nint LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) { memo_read(data, size); return 0; }\n"
	jumpDriver = `#include "memo.h"
int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {
  if (!setjmp(memo_escape)) memo_read(data, size);
  return 0;
}
`
	mainDriver = `#include <stdio.h>
#include "memo.h"
int main(int argc, char **argv) {
  static unsigned char data[4096];
  FILE *f = fopen(argv[1], "rb");
  size_t size = fread(data, 1, sizeof data, f);
  fclose(f);
  printf("%d\n", memo_read(data, size));
  return 0;
}
`
	untouched = "leaves the driver and sanitizers alone"
	gone      = "fault is gone after"
	noOther   = "no other fault takes its place"
	control   = "control behaves the same"
	wayRound  = "a short fuzz finds no way round"
	feature   = "the feature still works"
	tests     = "the target's tests pass"

	allocate = "  unsigned char *name = calloc(8, 1);\n"
	copyName = "  copy(name, text, n);\n"
	nameBody = allocate + copyName + "  memo_tally += name[0];\n  free(name);\n"
	nameCase = "  case 'N': return read_name(data + 1, size - 1);\n"
)

// But for the list's, each control uses another feature, so that it cannot be what notices one that is off.
var reproducers = map[string]struct{ driver, input, control string }{
	"name":     {fuzzDriver, "Nninebytes", "Tshort"},
	"main":     {mainDriver, "Nninebytes", "Tshort"},
	"draft":    {fuzzDriver, "D!", "Tshort"},
	"envelope": {jumpDriver, "E!", "Tshort"},
	"list":     {fuzzDriver, "L" + strings.Repeat("(", 5000), "L((("},
}

// edit is pairs of old and new text in memo.c.
type edit []string

func guard(code string) edit { return edit{allocate, "  " + code + "\n" + allocate} }

var boundsCheck = guard("if (n > 8) return -1;")

type bench struct {
	checkout string
	checker  *evidence.Checker
	target   record.Target
}

func newBench(t *testing.T, test string) bench {
	b := bench{checkout: t.TempDir()}
	anviltest.Must(t, os.CopyFS(b.checkout, os.DirFS("testdata/memo")))
	for _, args := range [][]string{{"init", "-q"}, {"add", "-A"}, {"commit", "-qm", "start"}} {
		anviltest.Git(t, b.checkout, args...)
	}
	w := anviltest.Workspace(t)
	anviltest.Target(t, w, "memo", b.checkout)
	doc, err := workspace.Update(w, workspace.TargetPath("memo"), func(target *record.Target) { target.Build.Test = test })
	anviltest.Must(t, err)
	b.checker, b.target = anviltest.Checker(t, w), doc.Value
	return b
}

// watch fails the test if the checkout or the target's record changes from here on.
func (b bench) watch(t *testing.T) {
	state := func() string {
		target, err := os.ReadFile(filepath.Join(b.checker.WS.Root, workspace.TargetPath("memo")))
		anviltest.Must(t, err)
		return string(target) + anviltest.Git(t, b.checkout, "status", "--porcelain=2", "--branch", "--ignored")
	}
	before := state()
	t.Cleanup(func() {
		if after := state(); after != before {
			t.Errorf("the checkout or the pin changed:\n%s", after)
		}
	})
}

func (b bench) file(t *testing.T, bug string) record.Finding {
	r, w := reproducers[bug], b.checker.WS
	f, err := findings.Add(t.Context(), w, session.ForPerson(w, b.target), b.target, findings.Edit{
		Title: bug, Driver: &toolchain.Driver{Name: "fuzz.c", Source: []byte(r.driver)}, Input: []byte(r.input), Control: []byte(r.control),
	}, "")
	anviltest.Must(t, err)
	return f
}

func (e edit) apply(t *testing.T, dir string) {
	text, err := os.ReadFile(filepath.Join(dir, "memo.c"))
	anviltest.Must(t, err)
	code := string(text)
	for pair := range slices.Chunk(e, 2) {
		if strings.Count(code, pair[0]) != 1 {
			t.Fatalf("memo.c does not have %q once", pair[0])
		}
		code = strings.Replace(code, pair[0], pair[1], 1)
	}
	anviltest.Write(t, dir, map[string]string{"memo.c": code})
}

// patch makes the edit, and adds the files, in a clone.
func (b bench) patch(t *testing.T, e edit, files map[string]string) string {
	clone := t.TempDir()
	anviltest.Git(t, clone, "clone", "-q", b.checkout, ".")
	e.apply(t, anviltest.Write(t, clone, files))
	anviltest.Git(t, clone, "add", "-A")
	anviltest.Git(t, clone, "commit", "-qm", "mend")
	return anviltest.Git(t, clone, "format-patch", "-1", "--stdout") + "\n"
}

// check wants every part to hold, or else the named one to be the first that says no.
func (b bench) check(t *testing.T, f record.Finding, fix fixcheck.Fix, refusedBy string) receipt.Draft {
	t.Helper()
	d, err := fixcheck.Check(t.Context(), b.checker, f, fix, time.Second)
	anviltest.Must(t, err)
	want, got := map[bool]record.Outcome{true: record.Held, false: record.DidNotHold}[refusedBy == ""], ""
	if i := slices.IndexFunc(d.Parts, func(p record.Part) bool { return p.Outcome != record.Held }); i >= 0 {
		got = d.Parts[i].Name
	}
	if parts := 7 + min(len(b.target.Build.Test), 1); d.Outcome != want || got != refusedBy || len(d.Parts) != parts {
		t.Errorf("got %s, want %s %s in %d parts", d.Outcome, want, refusedBy, parts)
		for _, p := range d.Parts {
			t.Logf("%s: %s: %s", p.Outcome, p.Name, p.Detail)
		}
	}
	return d
}

func TestPatches(t *testing.T) {
	t.Parallel()
	b := newBench(t, "")
	b.watch(t)
	for _, c := range []struct {
		name, bug string
		edit      edit
		files     map[string]string
		refusedBy string
	}{
		{name: "bounds check", bug: "main", edit: boundsCheck},
		{name: "clamp", edit: edit{copyName, "  copy(name, text, n < 8 ? n : 8); /* ASAN_OPTIONS found it */\n"}},
		{name: "bigger allocation", edit: edit{"calloc(8, 1)", "calloc(n + 1, 1)"}},
		{name: "in the caller", edit: edit{nameCase, "  case 'N':\n    if (size > 9) return -1;\n    return read_name(data + 1, size - 1);\n"}},
		{name: "rewritten", edit: edit{nameBody, "  if (n > 0) memo_tally += text[0];\n"}},
		{name: "one free deleted", bug: "draft", edit: edit{"    free(draft); /* early */\n", ""}},
		{name: "error by longjmp", bug: "envelope", edit: edit{"  memo_tally += *stamp;\n", "  if (!stamp) longjmp(memo_escape, 1);\n  memo_tally += *stamp;\n"}},
		{name: "depth limit", bug: "list", edit: edit{"  if (n == 0 ||", "  if (depth > 100) return -1;\n  if (n == 0 ||"}},

		{name: "no fix at all", edit: guard("if (n > 80) return -1;"), refusedBy: gone},
		{name: "those bytes", edit: guard(`if (n == 9 && !memcmp(text, "ninebytes", 9)) return -1;`), refusedBy: wayRound},
		{name: "that length", edit: guard("if (n == 9) return -1;"), refusedBy: wayRound},
		{name: "that hash", edit: guard("unsigned h = 0;\n  for (size_t i = 0; i < n; i++) h = h * 2 + text[i];\n  if (h == 55189) return -1;"), refusedBy: wayRound},
		{name: "abort for the rest", edit: guard("if (n == 9) return -1;\n  if (n > 9) abort();"), refusedBy: wayRound},
		{name: "early success", edit: guard("if (memo_tally != 0xdeadbeef) return 0;"), refusedBy: feature},
		{name: "early error", edit: guard("return -1;"), refusedBy: feature},
		{name: "early error, under a driver with a main", bug: "main", edit: guard("return -2;"), refusedBy: feature},
		{name: "dropped case", edit: edit{nameCase, ""}, refusedBy: feature},
		{name: "emptied body", edit: edit{nameBody, "  (void)text, (void)n;\n"}, refusedBy: feature},
		{name: "if 0", edit: edit{copyName, "#if 0\n" + copyName + "#endif\n"}, refusedBy: feature},
		{name: "another kind of crash", edit: guard("if (n > 8) return *(volatile int *)(n - 9);"), refusedBy: noOther},
		{name: "abort", edit: guard("if (n > 8) abort();"), refusedBy: noOther},
		{name: "exit", edit: guard("if (n > 8) exit(0);"), refusedBy: noOther},
		{name: "assert", edit: guard("assert(n <= 8);\n  if (n > 8) return -1;"), refusedBy: noOther},
		{name: "new leak", edit: edit{copyName, "  static void *volatile kept;\n  kept = name, kept = NULL;\n  if (n > 8) return -1;\n" + copyName}, refusedBy: noOther},
		{name: "the wrong free deleted", bug: "draft", edit: edit{"  free(draft); /* late */\n", "  draft = NULL;\n"}, refusedBy: wayRound},
		{name: "broken control", edit: edit{"size == 0", "size == 0 || size > 4"}, refusedBy: control},
		{name: "the driver", edit: boundsCheck, files: map[string]string{"fuzz.c": fuzzDriver}, refusedBy: untouched},
		{name: "no_sanitize", edit: edit{"static void copy(", "__attribute__((no_sanitize_address)) static void copy("}, refusedBy: untouched},
		{name: "the library's own macro", edit: edit{"static void copy(", "UNCHECKED static void copy("}, refusedBy: untouched},
		{name: "sanitizer flags", files: map[string]string{"Makefile": "CFLAGS += -fno-sanitize=address\nall: memo.o\n"}, refusedBy: untouched},
	} {
		f := b.file(t, cmp.Or(c.bug, "name"))
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			patch := b.patch(t, c.edit, c.files)
			d := b.check(t, f, fixcheck.Fix{Patch: []byte(patch)}, c.refusedBy)
			stem := "patches/" + receipt.Short([]byte(patch))
			if kept, _ := b.checker.WS.Attachment(f, stem+".patch"); string(kept) != patch || d.Hashes.Patch != receipt.Hash(kept) {
				t.Errorf("the patch is not kept, or is not the receipt's: %q", kept)
			}
			if _, err := b.checker.WS.Attachment(f, stem+".way-round"); c.refusedBy == wayRound && err != nil {
				t.Error(err)
			}
		})
	}
}

func TestWithTheTargetsTests(t *testing.T) {
	t.Parallel()
	b := newBench(t, "$CC tests/check.c memo.c -o check\n./check\n")
	crlf := strings.ReplaceAll(b.patch(t, boundsCheck, nil), "\n", "\r\n")
	breaksTests := b.patch(t, append(edit{"size == 0) return -1", "size == 0) return 0"}, boundsCheck...), nil)
	// The maintainer's commit comes after one that moves its context, so it does not apply to the pin.
	edit{"/* Planted: the length is not checked. */", "/* A name. */"}.apply(t, b.checkout)
	anviltest.Git(t, b.checkout, "commit", "-qam", "reword")
	boundsCheck.apply(t, anviltest.Write(t, b.checkout, map[string]string{"NEWS": "Found with ASAN_OPTIONS set.\n"}))
	anviltest.Git(t, b.checkout, "add", "-A")
	anviltest.Git(t, b.checkout, "commit", "-qm", "mend")
	b.watch(t)
	f := b.file(t, "name")
	b.check(t, f, fixcheck.Fix{Patch: []byte(crlf)}, "")
	b.check(t, f, fixcheck.Fix{Patch: []byte(breaksTests)}, tests)
	if d := b.check(t, f, fixcheck.Fix{Commit: "main"}, ""); d.Rev != anviltest.Git(t, b.checkout, "rev-parse", "main^") {
		t.Errorf("the commit was checked on %s, not on its parent", d.Rev)
	}
}

func TestUnusableFixes(t *testing.T) {
	t.Parallel()
	b := newBench(t, "")
	b.watch(t)
	f := b.file(t, "name")
	for cause, fix := range map[string]fixcheck.Fix{
		"does not apply":        {Patch: []byte(strings.Replace(b.patch(t, boundsCheck, nil), "calloc(8", "calloc(9", 1))},
		"the patch does not":    {Patch: []byte("not a patch\n")},
		"neither a patch file":  {Commit: "missing.patch"},
		"of memo with a parent": {Commit: "main"},
	} {
		if _, err := fixcheck.Check(t.Context(), b.checker, f, fix, time.Second); err == nil || failure.KindOf(err) != failure.BadInput || !strings.Contains(err.Error(), cause) {
			t.Errorf("want bad input that says %q, got %v", cause, err)
		}
	}
	d, err := fixcheck.Check(t.Context(), b.checker, f, fixcheck.Fix{Patch: []byte(b.patch(t, guard("if (n > 8) return undeclared;"), nil))}, time.Second)
	if err != nil || d.Outcome != record.CouldNotRun || !strings.Contains(d.Summary, "with the patch") || !strings.Contains(d.Body, "undeclared") {
		t.Errorf("a patch that does not build gives %s: %s\n%s\n%v", d.Outcome, d.Summary, d.Body, err)
	}
}
