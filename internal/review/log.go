package review

import (
	"context"
	"regexp"
	"slices"
	"time"

	"anvil/internal/failure"
	"anvil/internal/history"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

// Story is one finding's history, oldest first, with what is uncommitted last.
type Story struct {
	ID     string  `json:"id"`
	Events []Event `json:"events"`
	// Receipts describes those that the events name, as far as they can still be read.
	Receipts map[string]Signed `json:"receipts"`
	// Shallow is set if the clone lacks older commits, so that the first event may stand for several.
	Shallow bool `json:"shallow,omitempty"`
}

// Signed is a receipt in brief.
type Signed struct {
	Check   record.Check   `json:"check"`
	Outcome record.Outcome `json:"outcome"`
	Summary string         `json:"summary"`
	Signer  string         `json:"signer"`
	Time    time.Time      `json:"time"`
}

var fullID = regexp.MustCompile(`^([a-z0-9][a-z0-9_-]*)-[0-9a-f]{8}$`)

// Log tells one finding's history. The finding may be damaged, or, given its whole id, deleted.
func Log(ctx context.Context, w *workspace.Workspace, short string) (Story, error) {
	target, id, err := w.LocateFinding(short)
	if m := fullID.FindStringSubmatch(short); err != nil && m != nil {
		target, id, err = m[1], short, nil
	}
	if err != nil {
		return Story{}, err
	}
	log, err := w.Repo.OpenLog()
	if err != nil {
		return Story{}, err
	}
	s, err := storiesOf(ctx, log, w.Cache(storiesDir, "each", id), workspace.FindingsDir(target), id+".md", id)
	if err != nil {
		return Story{}, err
	}
	story := Story{ID: id, Events: s.Events[id], Receipts: map[string]Signed{}, Shallow: log.Shallow()}
	if err := story.addUncommitted(w, target, (&teller{log: log}).version(s.Sound[id])); err != nil {
		return story, err
	}
	if len(story.Events) == 0 {
		return story, failure.Input("no finding matches %q, now or in any commit", short).Hint("`anvil finding list` shows the ids")
	}
	signers, _ := w.Signers()
	receipts, _ := w.Receipts(target, id)
	for _, doc := range receipts {
		story.Receipts[workspace.Stem(doc.Path)] = Signed{doc.Value.Check, doc.Value.Outcome, doc.Value.Summary, signerOf(doc, signers), doc.Value.Time}
	}
	for _, e := range story.Events {
		slices.SortStableFunc(e.Receipts, func(a, b string) int { return story.Receipts[a].Time.Compare(story.Receipts[b].Time) })
	}
	return story, nil
}

func (s *Story) addUncommitted(w *workspace.Workspace, target string, lastSound version) error {
	head, err := w.Repo.Committed()
	if err != nil {
		return err
	}
	changes, err := uncommitted(w, FindingPaths(target, s.ID))
	if len(changes) == 0 {
		return err
	}
	var e Event
	for _, c := range changes {
		if _, name, _ := findingOf(c.Path); name != "" {
			e.file(name, c.Kind)
			continue
		}
		if e.Record = c.Kind; c.Kind == history.Deleted {
			continue
		}
		raw, _ := head.ReadFile(c.Path)
		if old := readVersion(raw); old.Values != nil {
			lastSound = old
		}
		if raw, err = w.ReadFile(c.Path); err != nil {
			return err
		}
		if now := readVersion(raw); now.Values != nil {
			e.Fields = changedFields(lastSound.Fields, now.Fields)
		} else {
			e.Unreadable = now.unreadable
		}
	}
	s.Events = append(s.Events, e)
	return nil
}

// signerOf names whoever signed a receipt, and no one if its seal does not hold.
func signerOf(doc *record.Doc[record.Receipt], signers []record.Signer) string {
	i := slices.IndexFunc(signers, func(s record.Signer) bool { return s.Key == doc.Value.Signer })
	switch {
	case !receipt.Intact(doc):
		return "no one: the seal is broken"
	case i < 0:
		return "an unknown key"
	}
	return signers[i].Name
}
