package review

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"anvil/internal/failure"
	"anvil/internal/findings"
	"anvil/internal/prose"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/session"
	"anvil/internal/workspace"
)

// All that changes a record here is called under the target's lock, taken with LockAsWorker: a
// person's decision must not land in a research session that someone else holds.

// Accept agrees with what the review says of a finding: it is fixed if that is proposed, and otherwise confirmed.
func Accept(w *workspace.Workspace, f record.Finding) (record.Finding, error) {
	target, err := w.Target(f.Target)
	if err != nil {
		return f, err
	}
	ledger, err := receipt.Read(w, f)
	switch {
	case err != nil:
		return f, err
	case f.Status.Open() && ledger.ProposedFixed(target.Value.Pin.Digest):
		return findings.SetStatus(w, f, record.Fixed, "")
	case f.Status == record.Confirmed:
		return f, nil
	case f.Status != record.Accepted && f.Status != record.Candidate:
		return f, failure.Input("%s is %s, so there is nothing to accept", f.ID, f.Status).Hint("`anvil finding set %s --status STATUS` changes that", f.ID)
	case ledger.Rung() == record.Unverified || ledger.Rung().Height() < f.Evidence.Height():
		return f, failure.No("no receipt backs %s", f.ID).Hint("run `anvil verify %[1]s`, or overrule the checks with `anvil finding set %[1]s --status confirmed`", f.ID)
	}
	return findings.SetStatus(w, f, record.Confirmed, "")
}

// Defer puts a finding at the end of the review, until its evidence moves.
func Defer(w *workspace.Workspace, f record.Finding, reason string) error {
	if !f.Status.Open() {
		return failure.Input("%s is %s, so there is nothing to defer", f.ID, f.Status)
	}
	return decide(w, f.Target, record.Decision{Action: record.Deferred, Subject: f.ID, Time: now(), Reason: reason, Evidence: f.Evidence})
}

// Seen takes a target's notes out of the review, and returns them.
func Seen(w *workspace.Workspace, name string) (Item, error) {
	target, err := w.Target(name)
	if err != nil {
		return Item{}, err
	}
	sessions, _ := w.Sessions(name)
	it := notesItem(name, sessions, false)
	if len(it.Sessions) == 0 {
		return it, nil
	}
	return it, session.ForPerson(w, target.Value).Update(func(s *record.Session) { s.Reviewed = append(s.Reviewed, it.Sessions...) })
}

// Reopen overrules the word that a technique does not apply to a module. The attempts stay, as
// unfinished ones, which earn no coverage.
func Reopen(w *workspace.Workspace, name, module, technique, reason string) (record.Decision, error) {
	d := record.Decision{Action: record.Rejected, Subject: "the claim that " + technique + " does not apply to " + module, Time: now(), Reason: reason}
	if err := needsReason(reason); err != nil {
		return d, err
	}
	excused := func(a record.Attempt) bool {
		return a.Outcome == record.NotApplicable && a.Module == module && a.Technique == technique
	}
	sessions, _ := w.Sessions(name)
	sessions = slices.DeleteFunc(sessions, func(d *record.Doc[record.Session]) bool { return !slices.ContainsFunc(d.Value.Attempts, excused) })
	if len(sessions) == 0 {
		return d, failure.Input("no session of %s says that %s does not apply to %s", name, technique, module).Hint("`anvil review %s` lists those that do", name)
	}
	if err := decide(w, name, d); err != nil {
		return d, err
	}
	for _, doc := range sessions {
		_, err := workspace.Update(w, doc.Path, func(s *record.Session) {
			for i, a := range s.Attempts {
				if excused(a) {
					s.Attempts[i].Outcome, s.Attempts[i].Reason = record.Unfinished, "a person overruled not-applicable, which was given as: "+a.Reason
				}
			}
		})
		if err != nil {
			return d, err
		}
	}
	return d, nil
}

func now() time.Time { return time.Now().UTC().Truncate(time.Second) }

func needsReason(reason string) error {
	if strings.TrimSpace(reason) == "" {
		return failure.Input("the next worker needs a reason, or it may do the same again").Hint("give one with --reason")
	}
	return nil
}

// decide records decisions in the person's session, whose handoff takes them to the next worker.
// It comes before the change itself, so that a kill loses nothing that was taken out.
func decide(w *workspace.Workspace, name string, decisions ...record.Decision) error {
	target, err := w.Target(name)
	if err != nil {
		return err
	}
	return session.ForPerson(w, target.Value).Update(func(s *record.Session) {
		for _, d := range decisions {
			s.Decisions, s.Handoff = append(s.Decisions, d), s.Handoff+fmt.Sprintf("A person %s\n", Sentence(d))
		}
	})
}

// Sentence words a decision without its subject "a person", as in "deferred ID: the reason".
func Sentence(d record.Decision) string {
	verb := map[record.Action]string{record.Deferred: "deferred ", record.Taken: "accepted ", record.Rejected: "rejected ", record.Undone: "undid a worker's edit to the "}[d.Action]
	if strings.TrimSpace(d.Reason) == "" {
		return verb + prose.Line(d.Subject)
	}
	return verb + prose.Line(d.Subject+": "+d.Reason)
}
