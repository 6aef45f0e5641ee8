package rank

import (
	"context"
	"errors"
	"slices"

	"anvil/internal/coverage"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/source"
	"anvil/internal/workspace"
)

// Board is a whole workspace, read for ranking.
type Board struct {
	*Record
	Catalogue *workspace.Catalogue
	Dossiers  map[string]*workspace.Dossier
	Names     []string

	ws *workspace.Workspace
}

// Load reads every target's findings. A damaged record of one target adds nothing, and stops no other.
func Load(w *workspace.Workspace) (*Board, error) {
	catalogue, err := w.SoundCatalogue()
	if err != nil {
		return nil, err
	}
	signers, err := w.Signers()
	if err != nil {
		return nil, err
	}
	b := &Board{Record: NewRecord(workspace.Values(catalogue.Patterns), catalogue.Weights.Value), Catalogue: catalogue, Dossiers: map[string]*workspace.Dossier{}, ws: w}
	if b.Names, err = w.TargetNames(); err != nil {
		return nil, err
	}
	for _, name := range b.Names {
		d := w.Dossier(name)
		b.Dossiers[name] = d
		for i, ledger := range receipt.WeighAll(w.Reader, d, signers) {
			b.Add(d.Findings[i].Value, ledger.Rung())
		}
	}
	return b, nil
}

// Standing is one target's coverage and ranking.
type Standing struct {
	*workspace.Dossier
	Tree    *source.Tree
	Modules []coverage.Module
	Rows    []Row
}

// Standing ranks one target, whose records must be sound.
func (b *Board) Standing(ctx context.Context, name string) (*Standing, error) {
	d := b.Dossiers[name]
	if err := workspace.Unusable(d.Problems); err != nil {
		return nil, err
	}
	tree, err := b.ws.Tree(ctx, d.Target.Value)
	if err != nil {
		return nil, err
	}
	modules := coverage.Of(d.Target.Value, tree, workspace.Values(d.Sessions), workspace.Values(b.Catalogue.Techniques))
	return &Standing{d, tree, modules, b.Rows(name, modules)}, nil
}

// All ranks the active targets together. The error names those that had to be left out.
func (b *Board) All(ctx context.Context) ([]Row, error) {
	rows := []Row{}
	var failed error
	for _, name := range b.Names {
		if t := b.Dossiers[name].Target; t != nil && t.Value.Status != record.Active && t.Value.Status != "" {
			continue
		}
		s, err := b.Standing(ctx, name)
		if err != nil {
			failed = errors.Join(failed, err)
			continue
		}
		rows = append(rows, s.Rows...)
	}
	return Sort(rows), failed
}

// Module finds a ranked module by name.
func (s *Standing) Module(name string) coverage.Module {
	return s.Modules[slices.IndexFunc(s.Modules, func(m coverage.Module) bool { return m.Name == name })]
}
