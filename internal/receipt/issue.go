package receipt

import (
	"slices"
	"time"

	"anvil/internal/config"
	"anvil/internal/failure"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

// Draft is a receipt that has yet to be tied to a finding and signed.
type Draft struct {
	record.Receipt
	Body string
}

// Read weighs a finding's receipts as they are on disk.
func Read(w *workspace.Workspace, f record.Finding) (*Ledger, error) {
	signers, err := w.Signers()
	if err != nil {
		return nil, err
	}
	docs, problems := w.Receipts(f.Target, f.ID)
	l := Weigh(w.Reader, f, docs, signers)
	l.Problems = append(l.Problems, problems...)
	return l, nil
}

// CanSign refuses early a user whose receipts would not count.
func CanSign(w *workspace.Workspace) error {
	key, err := w.Config.Key()
	if err != nil {
		return err
	}
	signers, err := w.Signers()
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(signers, func(s record.Signer) bool { return s.Key == config.PublicKey(key) && !s.Withdrawn }) {
		return failure.Blocked("your key is not among the committed signers, so your receipts would not count").Hint("run `anvil trust`")
	}
	return nil
}

// Issue signs drafts and appends them to a finding's receipts, and returns them as written.
func Issue(w *workspace.Workspace, f record.Finding, drafts ...Draft) ([]record.Receipt, error) {
	key, err := w.Config.Key()
	if err != nil {
		return nil, err
	}
	// Order decides what stands, so a receipt is never dated before the last, whatever the clock says.
	var last time.Time
	earlier, _ := w.Receipts(f.Target, f.ID)
	for _, doc := range earlier {
		if Intact(doc) {
			last = doc.Value.Time
		}
	}
	var issued []record.Receipt
	for _, draft := range drafts {
		r := draft.Receipt
		r.Format, r.Finding, r.Time = record.Format, f.ID, time.Now().UTC().Truncate(time.Millisecond)
		if !r.Time.After(last) {
			r.Time = last.Add(time.Millisecond)
		}
		last, r.ID = r.Time, workspace.NewTimedID(r.Time)+"-"+string(r.Check)
		doc := &record.Doc[record.Receipt]{Path: workspace.ReceiptsDir(f.Target, f.ID) + "/" + r.ID + ".md", Value: r, Body: draft.Body}
		if err := Seal(doc, key); err != nil {
			return nil, err
		}
		if err := workspace.Save(w, doc); err != nil {
			return nil, err
		}
		issued = append(issued, doc.Value)
	}
	return issued, nil
}
