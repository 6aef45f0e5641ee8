package review

import (
	"cmp"
	"context"
	"io/fs"
	"slices"
	"strings"

	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

// Ruling says what to do with an agent's recipe and proposals, which go by a header's path or a
// consumer's name. One that names nothing takes everything; otherwise the rest goes on waiting.
type Ruling struct {
	Recipe       bool
	Take, Reject []string
	Reason       string
}

func proposals(t record.Target) []string {
	names := slices.Clone(t.Proposed.PublicHeaders)
	for _, c := range t.Proposed.Consumers {
		names = append(names, c.Name)
	}
	return names
}

func (r *Ruling) check(t record.Target) error {
	proposed := proposals(t)
	if !r.Recipe && len(r.Take)+len(r.Reject) == 0 {
		r.Recipe, r.Take = t.Build.ChangedIn != "", proposed
	}
	if unknown := without(slices.Concat(r.Take, r.Reject), proposed); len(unknown) > 0 {
		return failure.Input("%q is not proposed for %s", unknown[0], t.Name).Hint("proposed: %s", cmp.Or(prose.Few(proposed, 12), "nothing"))
	}
	switch {
	case len(without(r.Take, r.Reject)) < len(r.Take):
		return failure.Input("a proposal cannot be both taken and rejected")
	case r.Recipe && t.Build.ChangedIn == "":
		return failure.Input("no agent has changed the recipe of %s", t.Name)
	case len(r.Reject) > 0:
		return needsReason(r.Reason)
	}
	return nil
}

// Rule carries out a ruling, and returns what it decided.
func Rule(ctx context.Context, w *workspace.Workspace, name string, r Ruling) ([]record.Decision, error) {
	doc, err := w.Target(name)
	if err != nil {
		return nil, err
	}
	t := &doc.Value
	if err := r.check(*t); err != nil {
		return nil, err
	}
	decisions := []record.Decision{}
	if r.Recipe {
		t.Build.ChangedIn = ""
		decisions = append(decisions, record.Decision{Action: record.Taken, Subject: "the recipe", Time: now(), Text: record.Text(t.Build)})
	}
	var taken record.Proposed
	settled := func(name string, d record.Decision, take func()) bool {
		switch {
		case slices.Contains(r.Take, name):
			d.Action = record.Taken
			take()
		case slices.Contains(r.Reject, name):
			d.Action, d.Reason = record.Rejected, r.Reason
		default:
			return false
		}
		d.Time = now()
		decisions = append(decisions, d)
		return true
	}
	t.Proposed.PublicHeaders = slices.DeleteFunc(t.Proposed.PublicHeaders, func(header string) bool {
		return settled(header, record.Decision{Subject: "the public header " + header}, func() { taken.PublicHeaders = append(taken.PublicHeaders, header) })
	})
	t.Proposed.Consumers = slices.DeleteFunc(t.Proposed.Consumers, func(c record.Consumer) bool {
		return settled(c.Name, record.Decision{Subject: "the consumer " + c.Name, Text: record.Text(c)}, func() { taken.Consumers = append(taken.Consumers, c) })
	})
	if len(decisions) == 0 {
		return decisions, nil
	}
	if len(proposals(*t)) == 0 {
		t.Proposed = record.Proposed{}
	}
	if err := takeUp(ctx, w, t, taken); err != nil {
		return nil, err
	}
	if err := decide(w, name, decisions...); err != nil {
		return nil, err
	}
	return decisions, workspace.Save(w, doc)
}

// takeUp refuses a proposal that the audit would then refuse, as after the pin has moved.
func takeUp(ctx context.Context, w *workspace.Workspace, t *record.Target, taken record.Proposed) error {
	if len(taken.PublicHeaders)+len(taken.Consumers) == 0 {
		return nil
	}
	tree, err := w.Tree(ctx, *t)
	if err != nil {
		return err
	}
	missing := func(file, proposal string) error {
		return failure.Input("%s is proposed, but there is no such file", file).Hint("turn it down with `anvil target accept %s --reject %s --reason TEXT`", t.Name, proposal)
	}
	for _, header := range without(taken.PublicHeaders, t.PublicHeaders) {
		if generated := strings.HasPrefix(header, "$"); !generated && !record.Matches(header, tree) {
			return missing(header, header)
		}
		t.PublicHeaders = append(t.PublicHeaders, header)
	}
	for _, c := range taken.Consumers {
		if c.Tool != "" && !record.Matches(c.Tool, tree) {
			return missing(c.Tool, c.Name)
		}
		for _, file := range c.Sources {
			if _, err := fs.Stat(w.FS, workspace.ConsumerDir(t.Name, c.Name)+"/"+file); err != nil {
				return missing(file, c.Name)
			}
		}
		t.Consumers = append(slices.DeleteFunc(t.Consumers, func(old record.Consumer) bool { return old.Name == c.Name }), c)
	}
	return nil
}
