package evidence_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"anvil/internal/anviltest"
	"anvil/internal/evidence"
	"anvil/internal/failure"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/targets"
)

func replaceIn(t *testing.T, file, old, now string) {
	t.Helper()
	text, err := os.ReadFile(file)
	must(t, err)
	contains(t, file, string(text), old)
	must(t, os.WriteFile(file, []byte(strings.Replace(string(text), old, now, 1)), 0o644))
}

func TestOverTime(t *testing.T) {
	t.Parallel()
	b, dir := newBench(t), copyOf(t, "pack")
	anviltest.Git(t, dir, "init")
	commit := func(old, now string) string {
		replaceIn(t, filepath.Join(dir, "src", "parse.c"), old, now)
		anviltest.Git(t, dir, "add", ".")
		anviltest.Git(t, dir, "commit", "-m", "Change")
		return anviltest.Git(t, dir, "rev-parse", "HEAD")
	}
	const planted = "case 'H': return pk_copy_name(data, size);"
	first := commit("", "")
	b.add(t, "pack", dir, noConsumers)
	moved := commit(planted, "\n\n"+planted)
	other := commit(planted, "case 'H': return *nowhere;")
	broken := commit("case 'H': return *nowhere;", "case 'H': return missing;")
	fixed := commit("case 'H': return missing;", "case 'H': return -1;")
	id := b.judge(t, parse(overflow)).ID

	r := b.verify(t, id, "head")
	equal(t, "at head", r.State, evidence.Gone)
	equal(t, "the revision asked about", r.Receipts[0].Rev, fixed)
	equal(t, "--rev proposes nothing", b.detail(t, id).ProposedFixed, false)
	target, err := b.WS.Target("pack")
	must(t, err)
	equal(t, "--rev leaves the pin", target.Value.Pin.Rev, first)

	for _, step := range []struct {
		rev          string
		state        evidence.State
		stale, fixed bool
	}{
		{moved, evidence.Shows, false, false},
		{other, evidence.Different, true, false},
		{broken, evidence.NotChecked, true, false},
		{fixed, evidence.Gone, true, true},
	} {
		_, err := targets.Update(t.Context(), b.WS, "pack", step.rev)
		must(t, err)
		equal(t, "stale once the pin moves", b.detail(t, id).Stale, true)
		r := b.verify(t, id, "")
		equal(t, "state", r.State, step.state)
		what := string(step.state) + ": "
		equal(t, what+"rung", r.Evidence, record.PublicAPI)
		equal(t, what+"proposed as fixed", r.ProposedFixed, step.fixed)
		equal(t, what+"stale", b.detail(t, id).Stale, step.stale)
		equal(t, what+"is an error", r.Err() != nil, step.state == evidence.NotChecked)
		equal(t, what+"audit", b.problems(t), "")
	}

	must(t, os.RemoveAll(dir))
	must(t, os.RemoveAll(filepath.Join(b.WS.Root, ".anvil")))
	must(t, os.RemoveAll(filepath.Join(b.WS.Root, ".git", "anvil")))
	r = b.verify(t, id, "")
	equal(t, "with no source", r.State, evidence.NotChecked)
	equal(t, "with no source, the rung", r.Evidence, record.PublicAPI)
	equal(t, "with no source, the exit", failure.KindOf(r.Err()), failure.KindOf(failure.Blocked("")))
}

// A receipt from a machine where the fault showed stands in for a fault that has stopped showing.
func TestZeroHitsOnTheSameRevisionLowerARung(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.add(t, "pack", copyOf(t, "pack"), noConsumers)
	shown := b.judge(t, parse(overflow))
	f := b.file(t, parse(sound))
	for _, r := range shown.Receipts {
		r.Hashes.Input = receipt.Hash([]byte(sound))
		_, err := receipt.Issue(b.WS, f, receipt.Draft{Receipt: r})
		must(t, err)
	}
	doc, _, err := evidence.Sync(b.WS, f, nil)
	must(t, err)
	equal(t, "before", doc.Value.Evidence, record.PublicAPI)
	r := b.verify(t, f.ID, "")
	equal(t, "after", r.Evidence, record.Unverified)
	equal(t, "proposed as fixed", r.ProposedFixed, false)
	refused(t, r.Err(), failure.SaidNo, "fell from public_api_reachable to unverified")
}
