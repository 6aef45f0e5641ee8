package evidence

import (
	"context"

	"anvil/internal/codemap"
	"anvil/internal/source"
	"anvil/internal/toolchain"
)

// At returns the claim on another commit of its target.
func (c *Checker) At(ctx context.Context, claim Claim, commit string) (Claim, error) {
	if commit == claim.Tree.Pin.Rev {
		return claim, nil
	}
	tree, _, err := c.WS.Sources().Pin(ctx, c.WS.Location(claim.Target), commit)
	if err != nil {
		return claim, err
	}
	return On(claim, tree)
}

// On returns the claim on another tree. The map is extended to it in memory, and a recipe that
// anvil detected is detected again, since files and build systems come and go.
func On(claim Claim, tree *source.Tree) (Claim, error) {
	t := claim.Target
	modules, _, err := codemap.Extend(tree, t.Name, t.Modules, nil, nil)
	if err != nil {
		return claim, err
	}
	t.Build = toolchain.Redetect(t.Build, claim.Tree, t.Modules, tree, modules)
	t.Modules, t.Pin = modules, tree.Pin
	claim.Target, claim.Tree = t, tree
	return claim, nil
}
