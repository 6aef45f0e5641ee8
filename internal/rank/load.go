package rank

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"anvil/internal/coverage"
	"anvil/internal/receipt"
	"anvil/internal/source"
	"anvil/internal/workspace"
)

// Board is a whole workspace, read for ranking.
type Board struct {
	*Record
	Catalogue *workspace.Catalogue
	Tallies   map[string]Tally
	Names     []string

	ws    *workspace.Workspace
	slots []workspace.Slot
}

// Load reads every target's findings. A damaged record of one target adds nothing, and stops no other.
func Load(w *workspace.Workspace) (*Board, error) {
	memo := w.Memo("rank")
	catalogue, err := w.SoundCatalogue()
	if err != nil {
		return nil, err
	}
	signers, err := w.Signers()
	if err != nil {
		return nil, err
	}
	b := &Board{Catalogue: catalogue, Tallies: map[string]Tally{}, ws: w}
	if b.Names, err = w.TargetNames(); err != nil {
		return nil, err
	}
	tallies := make([]Tally, len(b.Names))
	b.slots = make([]workspace.Slot, len(b.Names))
	workspace.Each(len(tallies), func(i int) {
		if b.slots[i] = memo.Slot(b.Names[i], fmt.Sprint(signers)); !b.slots[i].Get(&tallies[i]) {
			d := w.Dossier(b.Names[i])
			if tallies[i] = TallyOf(d, receipt.WeighAll(w.Reader, d, signers)); len(d.Problems) == 0 {
				b.slots[i].Put(tallies[i])
			}
		}
	})
	for i, name := range b.Names {
		b.Tallies[name] = tallies[i]
	}
	b.Record = RecordOf(catalogue, tallies)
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
	d := b.ws.Dossier(name)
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
	rows, failed := make([][]Row, len(b.Names)), make([]error, len(b.Names))
	workspace.Each(len(b.Names), func(i int) {
		if t := b.Tallies[b.Names[i]]; t.Ranked() {
			rows[i], failed[i] = b.rowsOf(ctx, t, b.slots[i])
		}
	})
	return Sort(append([]Row{}, slices.Concat(rows...)...)), errors.Join(failed...)
}

// rowsOf works out coverage only now, since that takes the target's source and Load must not.
func (b *Board) rowsOf(ctx context.Context, t Tally, slot workspace.Slot) ([]Row, error) {
	if err := workspace.Unusable(t.Problems); err != nil {
		return nil, err
	}
	tree, err := b.ws.Tree(ctx, t.Target)
	if err != nil {
		return nil, err
	}
	if t.Modules == nil {
		target, err := b.ws.Target(t.Target.Name)
		sessions, problems := b.ws.Sessions(t.Target.Name)
		if err = errors.Join(err, workspace.Unusable(problems)); err != nil {
			return nil, err
		}
		t.Cover(coverage.Of(target.Value, tree, workspace.Values(sessions), workspace.Values(b.Catalogue.Techniques)))
		slot.Put(t)
	}
	return b.Rows(t.Target.Name, t.Modules), nil
}

// Module finds a ranked module by name.
func (s *Standing) Module(name string) coverage.Module {
	return s.Modules[slices.IndexFunc(s.Modules, func(m coverage.Module) bool { return m.Name == name })]
}
