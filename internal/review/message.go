package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"anvil/internal/history"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/session"
	"anvil/internal/workspace"
)

// mostListed bounds each part of a commit's message.
const mostListed = 100

// announcer words one commit.
type announcer struct {
	files   workspace.Reader
	head    *history.Tree
	signers []record.Signer
	workers map[string]string // by session's path
}

// Message states each claim that a commit makes or changes, and who stands behind it. Files is what
// will be committed, and has passed the audit.
func Message(files workspace.Reader, head *history.Tree, signers []record.Signer, changes []history.Change, subject string) string {
	a := announcer{files, head, signers, map[string]string{}}
	var targets, ids, claims, decisions, sessions []string
	own, added, worked := map[string][]history.Change{}, 0, false
	for _, c := range changes {
		parts := strings.Split(c.Path, "/")
		targets = append(targets, strings.TrimSuffix(parts[2], ".md"))
		if id, _, ok := findingOf(c.Path); ok {
			if own[id] = append(own[id], c); len(own[id]) == 1 {
				ids = append(ids, id)
			}
		} else if parts[1] == "sessions" && len(parts) == 4 && c.Kind != history.Deleted && strings.HasSuffix(c.Path, ".md") {
			s, _ := lenient[record.Session](files.FS, c.Path)
			old, _ := lenient[record.Session](head, c.Path)
			for _, d := range s.Decisions[min(len(old.Decisions), len(s.Decisions)):] {
				decisions = append(decisions, prose.Clip("A person "+Sentence(d), 300))
			}
			sessions = append(sessions, fmt.Sprintf("Session: %s by %s, %s", prose.Line(s.ID), prose.Line(s.Worker), s.Outcome))
			a.workers[c.Path], worked = s.Worker, worked || s.Worker != session.Person
		}
	}
	for _, id := range ids[:min(len(ids), mostListed)] {
		claims = append(claims, a.claim(id, own[id]))
	}
	for _, id := range ids {
		if c := own[id][0]; c.Kind == history.Added && isRecordOf(c.Path, id) {
			added++
		}
	}
	what := "update the record"
	switch {
	case added > 0:
		what = "record " + prose.Count(added, "new finding")
	case len(ids) > 0:
		what = "update " + prose.Count(len(ids), "finding")
	case worked:
		what = "record a research session with no new finding"
	case len(sessions) > 0:
		what = "record a review"
	}
	slices.Sort(targets)
	subject = cmp.Or(strings.TrimSpace(subject), prose.Few(slices.Compact(targets), 3)+": "+what)
	parts := []string{prose.Text(subject), listed(claims, len(ids)), listed(decisions, len(decisions)), listed(sessions, len(sessions))}
	return strings.Join(without(parts, []string{""}), "\n\n") + "\n"
}

func listed(lines []string, total int) string {
	if total > mostListed {
		lines = append(lines[:mostListed], fmt.Sprintf("and %d more", total-mostListed))
	}
	return strings.Join(without(lines, []string{""}), "\n")
}

// claim is a finding as it now stands, then who filed, checked and decided it.
func (a announcer) claim(id string, changes []history.Change) string {
	target := strings.Split(changes[0].Path, "/")[2]
	file := FindingPaths(target, id)[0]
	f, ok := lenient[record.Finding](a.files.FS, file)
	if !ok {
		return ""
	}
	old, known := lenient[record.Finding](a.head, file)
	var credits []string
	if !known {
		credits = append(credits, "filed by "+a.worker(f))
	} else if old.Evidence != f.Evidence {
		credits = append(credits, "was "+string(old.Evidence))
	}
	for _, c := range changes {
		if _, name, _ := findingOf(c.Path); !strings.HasPrefix(name, "receipts/") {
			continue
		}
		if doc, err := workspace.Read[record.Receipt](a.files, c.Path); err == nil {
			verb := map[record.Check]string{record.CheckWaiver: "a rung waived by ", record.Check(record.DisclosureReady): "signed off by "}[doc.Value.Check]
			if credit := cmp.Or(verb, "checks signed by ") + signerOf(doc, a.signers); !slices.Contains(credits, credit) {
				credits = append(credits, credit)
			}
		}
	}
	switch {
	case f.Status == old.Status && f.DuplicateOf == old.DuplicateOf:
	case f.Status.ByPerson():
		credits = append(credits, string(f.Status)+" by a person")
	case f.Status == record.Duplicate:
		credits = append(credits, because("a duplicate of "+f.DuplicateOf, f.Reason))
	case f.Status.Withdrawn():
		credits = append(credits, because(string(f.Status), f.Reason))
	}
	text := fmt.Sprintf("%s %s, %s: %s", id, f.Status, f.Evidence, prose.Clip(prose.Line(f.Title), 100))
	if len(credits) > 0 {
		text += "\n  " + prose.Line(strings.Join(credits, "; "))
	}
	return text
}

func (a announcer) worker(f record.Finding) string {
	file := workspace.SessionsDir(f.Target) + "/" + f.Session + ".md"
	if _, known := a.workers[file]; !known {
		s, _ := lenient[record.Session](a.files.FS, file)
		a.workers[file] = s.Worker
	}
	if a.workers[file] == "" || a.workers[file] == session.Person {
		return "a person"
	}
	return a.workers[file]
}
