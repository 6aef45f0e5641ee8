package audit

import (
	"context"
	"fmt"

	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/workspace"
)

// Workspace audits everything. A target that held, and has not changed since, is not read again.
func Workspace(ctx context.Context, w *workspace.Workspace) (Report, error) {
	memo := w.Memo("audit")
	p, err := Begin(w)
	if err != nil {
		return Report{}, err
	}
	verdicts := make([]Verdict, len(p.Names))
	workspace.Each(len(p.Names), func(i int) {
		slot := p.Slot(memo, p.Names[i], "")
		if !slot.Get(&verdicts[i]) || !p.Stands(ctx, verdicts[i]) {
			if _, _, verdicts[i] = p.Read(ctx, p.Names[i]); verdicts[i].Err() == nil {
				slot.Put(verdicts[i])
			}
		}
	})
	return p.End(verdicts), ctx.Err()
}

// Pass is an audit of the whole work tree, taken a target at a time by a caller that has its own
// use for the records. It is safe for concurrent use.
type Pass struct {
	Names     []string
	Catalogue *workspace.Catalogue

	auditor *auditor
}

// Verdict is one target's part of a pass. One that held may be kept in a memo.
type Verdict struct {
	Report
	Pinned record.Target // its name, source and pin alone
}

// Begin audits what belongs to no one target.
func Begin(w *workspace.Workspace) (*Pass, error) {
	a, err := start(w, w.Reader)
	if err != nil {
		return nil, err
	}
	a.shared()
	return &Pass{a.targets, a.catalogue, a}, nil
}

// Slot is where a target's verdict may be kept, along with work that also depends on inputs.
func (p *Pass) Slot(memo *workspace.Memo, name, inputs string) workspace.Slot {
	for _, owned := range workspace.OwnedPaths(name) {
		committed, err := p.auditor.head.Version(owned)
		if err != nil {
			return workspace.Slot{}
		}
		inputs += committed
	}
	return memo.Slot(name, fmt.Sprint(p.auditor.signers, p.Names, inputs))
}

// Stands reports whether a kept verdict is still good. Its slot covers all but the pinned source.
func (p *Pass) Stands(ctx context.Context, v Verdict) bool {
	_, err := p.auditor.ws.Tree(ctx, v.Pinned)
	return err == nil
}

// Read audits a target, and returns its records and a ledger for each finding.
func (p *Pass) Read(ctx context.Context, name string) (*workspace.Dossier, []*receipt.Ledger, Verdict) {
	a := p.auditor
	d := a.reader.Dossier(name)
	ledgers := receipt.WeighAll(a.reader, d, a.signers)
	v := Verdict{Report: a.dossier(ctx, d, ledgers)}
	if d.Target != nil {
		v.Pinned = record.Target{Name: name, Source: d.Target.Value.Source, Pin: d.Target.Value.Pin}
	}
	return d, ledgers, v
}

// End sums up the pass.
func (p *Pass) End(verdicts []Verdict) Report {
	reports := []Report{p.auditor.Report}
	for _, v := range verdicts {
		reports = append(reports, v.Report)
	}
	return sum(reports)
}
