package research

import (
	"slices"

	"anvil/internal/evidence"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

const killed = "This session was killed, or its hold lapsed. What it recorded stands; work that it had not recorded earns no coverage.\n"

// Recover closes the sessions that a kill or a full disk left open, and finishes their half-made
// writes. Whoever holds the target as a worker knows that no one else is running them. It returns
// them, and the findings that were filed with a reproducer but never checked.
func Recover(w *workspace.Workspace, target string) (closed []record.Session, unchecked []record.Finding, err error) {
	sessions, _ := w.Sessions(target)
	broken := slices.DeleteFunc(sessions, func(d *record.Doc[record.Session]) bool { return d.Value.Outcome != record.Running })
	if len(broken) == 0 {
		return nil, nil, nil
	}
	docs, _ := w.Findings(target)
	all := workspace.Values(docs)
	for _, doc := range broken {
		if _, err := workspace.Update(w, doc.Path, func(s *record.Session) {
			for _, f := range all {
				if f.Session == s.ID && !slices.Contains(s.Findings, f.ID) {
					s.Findings = append(s.Findings, f.ID)
				}
			}
		}); err != nil {
			return nil, nil, err
		}
	}
	for _, f := range all {
		ledger, err := receipt.Read(w, f)
		if err != nil {
			return nil, nil, err
		}
		// Only a rung that once held may be lowered here: one raised by hand is for the audit to report.
		onceHeld := slices.ContainsFunc(ledger.Counted, func(r *record.Doc[record.Receipt]) bool {
			return r.Value.Check == record.Check(f.Evidence) && r.Value.Outcome == record.Held
		})
		ours := slices.ContainsFunc(broken, func(d *record.Doc[record.Session]) bool { return d.Value.ID == f.Session })
		switch {
		case f.Evidence == record.Unverified && f.Driver != "" && !f.Status.Withdrawn() && (ledger.Rung() != record.Unverified || ours && len(ledger.Counted) == 0):
			unchecked = append(unchecked, f)
		case onceHeld && ledger.Rung() != f.Evidence:
			if _, _, err := evidence.Sync(w, f, nil); err != nil {
				return nil, nil, err
			}
		}
	}
	if err := evidence.Link(w, target); err != nil {
		return nil, nil, err
	}
	// Last, so that a kill in here is recovered from too.
	for _, doc := range broken {
		if _, err := workspace.Update(w, doc.Path, func(s *record.Session) { s.Outcome, s.Handoff = record.Interrupted, killed+s.Handoff }); err != nil {
			return nil, nil, err
		}
	}
	return workspace.Values(broken), unchecked, w.Unhold(target)
}
