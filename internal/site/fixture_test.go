package site_test

import (
	"crypto/ed25519"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"anvil/internal/anviltest"
	"anvil/internal/coverage"
	"anvil/internal/evidence"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/site"
	"anvil/internal/workspace"
)

var must = anviltest.Must

// maker writes made-up records that pass the audit, sealed with the workspace's own key.
type maker struct {
	testing.TB
	*workspace.Workspace
	*rand.Rand
	key       ed25519.PrivateKey
	catalogue *workspace.Catalogue
	now       time.Time
}

func newMaker(t testing.TB, w *workspace.Workspace) *maker {
	key, err := w.Config.Key()
	must(t, err)
	return &maker{t, w, rand.New(rand.NewPCG(1, 2)), key, w.Catalogue(), time.Now().UTC().Truncate(time.Hour)}
}

func put[T record.Record](m *maker, doc *record.Doc[T]) {
	text, err := doc.Render()
	must(m, err)
	anviltest.Write(m, m.Root, map[string]string{doc.Path: string(text)})
}

func pick[T any](m *maker, from ...T) T { return from[m.IntN(len(from))] }

// function is twelve lines long, and its fault is on the ninth.
const function = `/* Reads one record.
 * The caller owns the buffer. */
int %s(const unsigned char *data, size_t size) {
  if (size < 4 || data[0] != 'R') return -1; // "<short>"
  size_t length = data[1] | data[2] << 8;
  char *copy = malloc(size);
  if (!copy) return fail("out of memory");
  for (size_t i = 0; i < length; i++)
    copy[i] = data[3 + i];
  return keep(copy, length);
}

`

var areas = strings.Fields("container palette scanline huffman tiles filter metadata colour stream index")

func functionsIn(area int) int { return 8 + 6*area }

// target adds a library with a module for each of the first n areas.
func (m *maker) target(name string, n int) record.Target {
	files := map[string]string{"README": name + "\n"}
	modules := []record.Module{{Name: "docs", OutOfScope: "documentation", Paths: []string{"README"}}}
	for a, area := range areas[:n] {
		var code strings.Builder
		for i := range functionsIn(a) {
			fmt.Fprintf(&code, function, fmt.Sprintf("%s_read%d", area, i))
		}
		files["src/"+area+".c"] = code.String()
		patterns := []string{m.catalogue.Patterns[a].Value.ID, pick(m, m.catalogue.Patterns[len(areas):]...).Value.ID}
		modules = append(modules, record.Module{Name: area, Patterns: patterns, Paths: []string{"src/" + area + ".c"}})
	}
	dir := anviltest.Write(m, m.TempDir(), files)
	tree, _, err := m.Sources().Pin(m.Context(), dir, "")
	must(m, err)
	t := record.Target{
		Format: record.Format, Name: name, Status: record.Active, Source: dir, Pin: tree.Pin, Modules: modules,
		Build: record.Build{System: "make", Recipe: "make\n"}, Policy: record.Policy{Contact: "security@" + name + ".example"},
		AttackSurface: []record.Surface{{Name: "files from anywhere", Functions: []string{"container_read0"}}},
	}
	put(m, &record.Doc[record.Target]{Path: workspace.TargetPath(name), Value: t})
	return t
}

func (m *maker) frame(area int) record.Frame {
	i := m.IntN(functionsIn(area))
	return record.Frame{Function: fmt.Sprintf("%s_read%d", areas[area], i), File: "src/" + areas[area] + ".c", Line: 12*i + 9}
}

const notes = `The length comes from the second and third bytes of a record, and nothing compares it with the size of the buffer.

## What was tried
- Every caller passes the size on unchanged, so no earlier check applies.
- The header's contract allows any bytes; see ` + "`container_read0`" + `.

A record that declares **more** than it holds is enough.
`

// finding is a candidate with a place, which is yet to be put.
func (m *maker) finding(t record.Target, created time.Time) (*record.Doc[record.Finding], []record.Frame) {
	n := len(t.Modules) - 1
	area := m.IntN(n)
	stack := []record.Frame{m.frame(area), m.frame(m.IntN(n)), {Function: "container_read0", File: "src/container.c", Line: 9}}
	f := record.Finding{
		Format: record.Format, ID: fmt.Sprintf("%s-%08x", t.Name, m.Uint32()), Target: t.Name, Status: record.Candidate, Evidence: record.Unverified,
		Title:    pick(m, "heap-buffer-overflow write", "heap-buffer-overflow read", "use-after-free", "signed overflow") + " in " + stack[0].Function,
		Severity: pick[record.Severity](m, "info", "low", "low", "medium", "medium", "medium", "high", "high", "critical"), CWE: "CWE-787", Created: created,
		Module: areas[area], Pattern: t.Modules[area+1].Patterns[m.IntN(2)], Technique: pick(m, "api-fuzzing", "api-fuzzing", "shipped-harnesses", "arithmetic-review", "boundary-inputs"),
		File: stack[0].File, Line: stack[0].Line, Function: stack[0].Function, Cause: "A write of 1 byte starts 3 bytes past the end of a heap block of 16 bytes.",
	}
	return &record.Doc[record.Finding]{Path: workspace.FindingPath(f), Value: f, Body: notes}, stack
}

const compile = "clang -x c -I/src/lib/include -O2 -DNDEBUG -fsanitize=fuzzer-no-link -fsanitize=address,undefined -fno-sanitize=function,vptr,object-size -w -gline-tables-only -fno-omit-frame-pointer -fno-optimize-sibling-calls -c /out/source/driver.c -o /out/driver.o"

// prove gives a finding a reproducer, and receipts for the first n executed rungs. Change may alter each before it is sealed.
func (m *maker) prove(t record.Target, f *record.Finding, stack []record.Frame, n int, change func(*record.Doc[record.Receipt])) {
	recipe := "make\n"
	files := map[string]string{"driver.c": "int LLVMFuzzerTestOneInput(const char *d, long n) { return container_read0(d, n); }\n", "input": f.ID, "control": "R" + f.ID, workspace.RecipeCopy: recipe}
	anviltest.Write(m, filepath.Join(m.Root, workspace.FindingDir(f.Target, f.ID)), files)
	f.Driver, f.Input, f.Control, f.Evidence = "driver.c", "input", "control", record.Executed[n-1]
	f.Signature, f.Entry = record.Signature{Version: 1, Kind: "heap-buffer-overflow"}, record.Entry{Function: "container_read0", Public: true}
	f.Reachability = "A caller that passes untrusted data to container_read0 reaches it, in a release build."
	log := "==3==ERROR: AddressSanitizer: heap-buffer-overflow on address 0x60200000001c at pc 0x0000004e0981 bp 0x7fff03f36b40 sp 0x7fff03f36b38\n"
	for i := range 15 {
		at := stack[i%len(stack)]
		log += fmt.Sprintf("    #%d in %s %s:%d:24 (/out/run+0x4e0980)\n", i, at.Function, at.File, at.Line)
	}
	for _, at := range stack {
		f.Signature.Frames, f.CallPath = append(f.Signature.Frames, at.Function), append([]string{at.Function}, f.CallPath...)
	}
	hashes := evidence.Present(t, "")
	hashes.Driver, hashes.Input = receipt.Hash([]byte(files["driver.c"])), receipt.Hash([]byte(files["input"]))
	for i, rung := range record.Executed[:n] {
		r := record.Receipt{
			Format: record.Format, ID: fmt.Sprintf("%s-%06x-%s", f.Created.Format("20060102-150405"), m.IntN(1<<24), rung), Finding: f.ID,
			Check: record.Check(rung), Outcome: record.Held, Summary: "the fault showed in 10 of 10 runs of the release build", Time: f.Created.Add(time.Duration(i) * time.Second),
			Hashes: hashes, Toolchain: "clang version 14.0.6", Sandbox: "bubblewrap, no network", Hits: 10, Runs: 10, Signature: f.Signature, Entry: f.Entry, Stack: stack,
			Commands: []string{compile, compile, compile},
		}
		doc := &record.Doc[record.Receipt]{Path: workspace.ReceiptsDir(f.Target, f.ID) + "/" + r.ID + ".md", Value: r, Body: "```\n" + log + "```\n"}
		switch rung {
		case record.Reproduced:
			doc.Value.Flavours = []record.FlavourSeen{
				{Name: "debug with ASan", Outcome: record.Held, Saw: "heap-buffer-overflow"}, {Name: "debug with UBSan", Outcome: record.DidNotHold, Saw: "no report"},
				{Name: "release with sanitizers", Outcome: record.Held, Saw: "heap-buffer-overflow"}, {Name: "release with no sanitizer", Outcome: record.DidNotHold, Saw: "ran clean"},
			}
		case record.PublicAPI:
			doc.Body, doc.Value.Parts = "", []record.Part{
				{Name: "public entry point", Outcome: record.Held, Detail: "container_read0 is declared in lib.h:10"}, {Name: "release build", Outcome: record.Held, Detail: "the fault shows under -O2 -DNDEBUG"},
				{Name: "driver keeps the contract", Outcome: record.Held, Detail: "every pointer and length was valid"}, {Name: "control input", Outcome: record.Held, Detail: "it runs clean through the same driver"},
			}
		default:
			doc.Value.Consumers = []record.ConsumerRun{{Name: "lib-info", Result: record.Reproduces, Detail: "10 of 10 runs"}}
		}
		if change != nil {
			change(doc)
		}
		must(m, receipt.Seal(doc, m.key))
		put(m, doc)
	}
}

// session tries the techniques of one module.
func (m *maker) session(t record.Target, started time.Time) *record.Doc[record.Session] {
	s := record.Session{
		Format: record.Format, ID: fmt.Sprintf("%s-%06x", started.Format("20060102-150405"), m.IntN(1<<24)), Target: t.Name, Started: started,
		Worker: pick(m, "builtin", "claude", "codex"), Outcome: pick(m, record.Finished, record.Finished, record.Finished, record.Interrupted),
		Spend: record.Spend{Seconds: 600 + m.IntN(7000)}, Handoff: "The length checks in the readers are the weak spot.\nTry the writers next.\n",
	}
	if s.Worker != record.Builtin {
		s.Spend.USD, s.Spend.Tokens, s.Spend.Turns, s.Spend.Estimated = float64(m.IntN(900))/100, 410000, 52, s.Worker == "codex"
	}
	tree, err := m.Tree(m.Context(), t)
	must(m, err)
	module := pick(m, coverage.Of(t, tree, nil, workspace.Values(m.catalogue.Techniques))...)
	thorough := m.IntN(2) == 0
	for _, technique := range module.Techniques {
		a := record.Attempt{Module: module.Name, Technique: technique.ID, Outcome: record.Completed, Files: map[string]string{module.Files[0].Path: record.ShortHash(module.Files[0].Hash)}}
		if technique.Kind == record.Fuzzing {
			a.Lines, a.LinesRun, a.Executions = module.Lines, module.Lines*9/10, 161879
		} else if m.IntN(8) > 0 {
			a.LinesRead = module.Lines
		}
		if !thorough {
			a.Outcome = pick(m, record.Completed, record.Partial, record.Unfinished, record.Unfinished)
			a.Refused = a.Outcome == record.Unfinished && s.Worker != record.Builtin && m.IntN(4) == 0
		}
		s.Attempts = append(s.Attempts, a)
	}
	return &record.Doc[record.Session]{Path: workspace.SessionsDir(t.Name) + "/" + s.ID + ".md", Value: s}
}

// populate commits targets with so many findings each, twenty to a research session. Half of the
// findings have a reproducer and one, two or three signed receipts.
func (m *maker) populate(targets, each int) {
	for i := range targets {
		t := m.target(fmt.Sprintf("lib%02d", i), len(areas))
		var reported []string
		for left := each; left > 0; left -= 20 {
			s := m.session(t, m.now.Add(-time.Duration(m.IntN(30*24))*time.Hour))
			for k := range min(left, 20) {
				doc, stack := m.finding(t, s.Value.Started)
				f := &doc.Value
				f.Session, s.Value.Findings = s.Value.ID, append(s.Value.Findings, f.ID)
				if k%2 == 0 {
					m.prove(t, f, stack, 1+m.IntN(3), nil)
					f.Status = pick(m, record.Accepted, record.Accepted, record.Accepted, record.Candidate, record.Fixed, record.Published)
					if k == 0 {
						f.Status, reported, s.Value.Attempts[0].Findings = record.Reported, append(reported, f.ID), []string{f.ID}
					}
				} else if k%4 == 1 {
					f.Status, f.Reason = record.Dropped, "every caller checks the length first"
				}
				put(m, doc)
			}
			put(m, s)
		}
		sent := record.DateOf(m.now.AddDate(0, 0, -20-37*i%85))
		r := record.Report{
			Format: record.Format, ID: t.Name + "-r0a1b2c", Target: t.Name, Title: "Unchecked lengths in " + t.Name, Findings: reported, Contact: t.Policy.Contact,
			Reported: sent, Timeline: []record.Event{{Date: sent, Kind: record.EventSent}, {Date: sent, Kind: record.EventReply, Note: "They are looking into it."}},
		}
		put(m, &record.Doc[record.Report]{Path: workspace.ReportsDir(t.Name) + "/" + r.ID + ".md", Value: r})
		m.commit("Work on " + t.Name)
	}
}

func (m *maker) commit(subject string) {
	anviltest.Git(m, m.Root, "add", "-A")
	anviltest.Git(m, m.Root, "-c", "gc.auto=0", "commit", "-qm", subject)
}

func (m *maker) build(o site.Options) (dir string) {
	m.Helper()
	result, err := site.Build(m.Context(), m.Workspace, o)
	if err != nil {
		m.Fatalf("%v\n%v", err, result.Audit.Problems)
	}
	return filepath.Dir(result.Index)
}

// contents reads every file under dir.
func contents(t testing.TB, dir string) map[string]string {
	files := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(content)
		return err
	}))
	return files
}
