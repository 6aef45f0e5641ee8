package review

import (
	"context"

	"anvil/internal/workspace"
)

// OneByOne returns a function that gives a single target's part of a review, for a caller that does
// not hold every target's records at once. It is safe for concurrent use.
func OneByOne(w *workspace.Workspace, catalogue *workspace.Catalogue) (func(context.Context, *workspace.Dossier) Target, error) {
	head, err := w.Repo.Committed()
	if err != nil {
		return nil, err
	}
	r := &reviewer{ws: w, head: head, catalogue: catalogue}
	r.signers, err = w.Signers()
	return r.target, err
}
