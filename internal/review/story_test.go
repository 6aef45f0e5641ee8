package review_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"anvil/internal/anviltest"
	"anvil/internal/review"
)

const (
	claim     = "t-0000000a"
	claimDir  = "data/findings/t/" + claim
	claimPath = claimDir + ".md"
)

func told(events []review.Event) (lines []string) {
	for _, e := range events {
		parts := []string{e.Subject + ":"}
		if e.Record != "" {
			parts = append(parts, string(e.Record))
		}
		if e.Unreadable != "" {
			parts = append(parts, "unreadable")
		}
		for _, f := range e.Fields {
			parts = append(parts, fmt.Sprintf("%s=%s>%s", f.Field, f.Old, f.New))
		}
		for _, f := range e.Files {
			parts = append(parts, f.Name+" "+string(f.Kind))
		}
		lines = append(lines, strings.Join(append(parts, e.Receipts...), " "))
	}
	return lines
}

func (d desk) histories() map[string][]review.Event {
	d.Helper()
	all, err := review.Histories(d.Context(), d.Workspace)
	anviltest.Must(d, err)
	return all
}

// Each step is read through the cache, and the end also without it and from packs.
func TestHistoryThroughDamageAndMerges(t *testing.T) {
	d := newDesk(t)
	step := func(subject string, lines ...string) {
		d.write(claimPath, front(lines...))
		d.commitAll(subject)
		d.histories()
	}
	d.write(claimDir+"/input", "a")
	step("file", "status: candidate", "severity: low")
	d.write(claimDir+"/receipts/r1.md", "x")
	step("verify", "status: accepted", "severity: 'low'", "entry: {function: parse}")
	step("break", "status: [")
	step("break again", "status: [[")
	step("mend", "status: confirmed", "severity: low", "format: 99")
	d.git("rm", "-q", claimPath)
	d.commitAll("delete")
	d.histories()
	step("restore", "status: confirmed", "a: 1", "b: 1", "c: 1", "severity: low")

	d.git("switch", "-qc", "clean")
	d.write(claimDir+"/input", "b")
	step("theirs", "status: reported", "a: 1", "b: 1", "c: 1", "severity: low")
	d.git("switch", "-q", "main")
	step("ours", "status: confirmed", "a: 1", "b: 1", "c: 1", "severity: high")
	d.git("merge", "-qm", "clean merge", "clean")

	d.git("switch", "-qc", "overruled")
	step("doubt", "status: dropped", "a: 1", "b: 1", "c: 1", "severity: high")
	d.git("switch", "-q", "main")
	d.git("merge", "-q", "--no-ff", "-s", "ours", "-m", "overrule", "overruled")

	want := []string{
		"file: added status=>candidate severity=>low input added",
		"verify: modified status=candidate>accepted entry.function=>parse r1",
		"break: modified unreadable",
		"break again: modified unreadable",
		"mend: modified status=accepted>confirmed format=>99 entry.function=parse>",
		"delete: deleted",
		"restore: added a=>1 b=>1 c=>1 format=99>",
		"ours: modified severity=low>high",
		"theirs: modified status=confirmed>reported input modified",
		"doubt: modified status=reported>dropped",
		"overrule: modified status=dropped>reported",
	}
	same(t, "story", told(d.histories()[claim]), want)
	cached := d.histories()
	files, err := filepath.Glob(d.Cache("history*", "*"))
	anviltest.Must(t, err)
	same(t, "cache files", len(files), 1)
	content, err := os.ReadFile(files[0])
	anviltest.Must(t, err)
	anviltest.Must(t, os.WriteFile(files[0], []byte(strings.ReplaceAll(string(content), "reported", "REPORTED")), 0o600))
	d.git("gc", "-q", "--aggressive")
	same(t, "after damage to the cache", d.histories(), cached)

	d.git("reset", "-q", "--hard", ":/^verify")
	same(t, "after a reset", told(d.histories()[claim]), want[:2])
}
