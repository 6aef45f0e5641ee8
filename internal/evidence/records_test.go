package evidence_test

import (
	"crypto/ed25519"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"anvil/internal/anviltest"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

// TestFalseRecords is the part of the false-claim suite that only the audit can catch. Each case
// changes one workspace's files, first honestly and then not, and puts them back.
func TestFalseRecords(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.add(t, "pack", copyOf(t, "pack"), noConsumers)
	held, low := b.judge(t, parse(overflow)), b.judge(t, parse("R2").against(none))
	bare := b.file(t, parse(overflow))
	anviltest.Git(t, b.WS.Root, "add", ".")
	anviltest.Git(t, b.WS.Root, "commit", "-m", "Findings")

	folder := func(id string) string { return filepath.Join(b.WS.Root, workspace.FindingDir("pack", id)) }
	receiptOf := func(id string, r record.Receipt) string { return filepath.Join(folder(id), "receipts", r.ID+".md") }
	edit := func(file, old, now string) func(*testing.T) {
		return func(t *testing.T) { replaceIn(t, file, old, now) }
	}
	resign := func(key ed25519.PrivateKey) func(*testing.T) {
		return func(t *testing.T) {
			docs, _ := b.WS.Receipts("pack", held.ID)
			must(t, receipt.Seal(docs[0], key))
			must(t, workspace.Save(b.WS, docs[0]))
		}
	}
	own, err := b.WS.Config.Key()
	must(t, err)
	stranger := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	reproduced, finding := receiptOf(held.ID, held.Receipts[0]), folder(held.ID)+".md"
	resave := func(t *testing.T) {
		text, err := os.ReadFile(reproduced)
		must(t, err)
		must(t, os.WriteFile(reproduced, []byte("\uFEFF"+strings.ReplaceAll(string(text), "\n", "\r\n")), 0o644))
	}
	retitle := edit(finding, "title: a claim", "title: a better title")
	note := func(t *testing.T) { anviltest.Write(t, folder(held.ID), map[string]string{"notes.txt": "more"}) }
	reverify := func(t *testing.T) { b.verify(t, bare.ID, "") }

	for _, c := range []struct {
		name          string
		honest, wrong func(*testing.T)
		gist          string
	}{
		{"evidence set by hand", reverify, edit(folder(low.ID)+".md", "evidence: harness_reproduced", "evidence: public_api_reachable"), "no receipt backs it"},
		{"a sign-off by hand", retitle, edit(finding, "evidence: public_api_reachable", "evidence: disclosure_ready"), "receipts back public_api_reachable"},
		{"accepted by hand", retitle, edit(folder(bare.ID)+".md", "status: candidate", "status: accepted"), "an accepted finding needs a receipt"},
		{"a graver fault by hand", retitle, edit(finding, "kind: heap-buffer-overflow", "kind: heap-use-after-free"), "no receipt saw this fault"},
		{"a receipt's outcome edited", resave, edit(receiptOf(low.ID, last(low)), "outcome: could_not_run", "outcome: held"), "changed after it was signed"},
		{"a receipt's report edited", resave, edit(reproduced, "WRITE of size 12", "WRITE of size 99"), "changed after it was signed"},
		{"a receipt borrowed", reverify, func(t *testing.T) {
			must(t, os.CopyFS(filepath.Join(folder(low.ID), "receipts"), os.DirFS(filepath.Dir(reproduced))))
		}, "this receipt is about " + held.ID},
		{"a receipt signed by a stranger", resign(own), resign(stranger), "this key is not in data/signers.md"},
		{"a receipt deleted", note, func(t *testing.T) { must(t, os.Remove(receiptOf(low.ID, last(low)))) }, "receipts are append-only"},
		{"an input swapped", note, edit(filepath.Join(folder(held.ID), "input"), "H", "S"), "the input changed after the check"},
		{"a driver swapped", note, edit(filepath.Join(folder(held.ID), "driver.c"), "data, size)", "data, size + 1)"), "the driver changed after the check"},
		{"a control swapped", note, edit(filepath.Join(folder(held.ID), "control"), "ok", "Na"), "the control changed after the check"},
		{"a recipe swapped", note, edit(filepath.Join(folder(held.ID), workspace.RecipeCopy), "-Isrc", "-Itests"), "is not the recipe of any receipt"},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.honest(t)
			equal(t, "the honest change", b.problems(t), "")
			c.wrong(t)
			contains(t, "the false one", b.problems(t), c.gist)
			anviltest.Git(t, b.WS.Root, "checkout", ".")
			anviltest.Git(t, b.WS.Root, "clean", "-fd", "data")
		})
	}
}
