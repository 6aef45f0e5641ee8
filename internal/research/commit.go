package research

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"anvil/internal/audit"
	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/review"
	"anvil/internal/workspace"
)

// Committed is the result of auditing and committing.
type Committed struct {
	Commit string       `json:"commit"` // "" if nothing had changed, or the audit failed
	Files  int          `json:"files"`
	Audit  audit.Report `json:"audit"`
	// Left lists the findings whose changes stay uncommitted, and Tied those that followed a relative in or out.
	Left []string `json:"left,omitempty"`
	Tied []string `json:"tied,omitempty"`
}

// Commit audits the targets' paths, exactly as they will be committed, and commits them and
// nothing else. The caller holds their locks.
func Commit(ctx context.Context, w *workspace.Workspace, targets []string, subject string) (Committed, error) {
	return CommitChosen(ctx, w, targets, subject, review.Choice{})
}

// CommitChosen is Commit for some of the targets' findings.
func CommitChosen(ctx context.Context, w *workspace.Workspace, targets []string, subject string, choice review.Choice) (Committed, error) {
	if err := commitDependencies(ctx, w, targets, targets); err != nil {
		return Committed{}, err
	}
	c, commit, err := prepareCommit(ctx, w, targets, choice)
	if err != nil {
		return c, err
	}
	return commit(subject)
}

// commitDependencies gives each target that these are built against, and that git has never seen, a commit
// of its own, since a clone could not build them without it. Its findings and sessions still wait for review.
func commitDependencies(ctx context.Context, w *workspace.Workspace, targets, dependents []string) error {
	for _, name := range targets {
		doc, err := w.Target(name)
		if err != nil {
			continue // the audit says what is wrong with it
		}
		for _, dep := range doc.Value.Depends.Targets {
			head, err := w.Repo.Committed()
			if err != nil {
				return err
			}
			_, absent := fs.Stat(head, workspace.TargetPath(dep))
			needed, err := w.Target(dep)
			if absent == nil || err != nil || slices.Contains(dependents, dep) {
				continue
			}
			if err := commitDependencies(ctx, w, []string{dep}, append(slices.Clone(dependents), dep)); err != nil {
				return err
			}
			paths := []string{workspace.TargetPath(dep)}
			for _, consumer := range needed.Value.Consumers {
				paths = append(paths, workspace.ConsumerDir(dep, consumer.Name))
			}
			_, commit, err := preparePaths(ctx, w, []string{dep}, paths, review.Choice{})
			if err != nil {
				return failure.No("%s depends on %s, which is not committed: %w", name, dep, err).Hint("run `anvil commit %s %s`", dep, name)
			}
			if _, err := commit(fmt.Sprintf("%s: add the target, which %s depends on", dep, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// CommitSound is CommitChosen in which a target that cannot be committed holds back no other.
func CommitSound(ctx context.Context, w *workspace.Workspace, targets []string, subject string, choice review.Choice) (Committed, error) {
	whole, commit, refused := prepareCommit(ctx, w, targets, choice)
	if refused == nil {
		return commit(subject)
	}
	var unsound []string
	sound := slices.DeleteFunc(slices.Clone(targets), func(name string) bool {
		_, _, err := prepareCommit(ctx, w, []string{name}, choice)
		if err != nil {
			unsound = append(unsound, name)
		}
		return err != nil
	})
	if len(sound) == 0 {
		return whole, refused
	}
	c, err := CommitChosen(ctx, w, sound, subject, choice)
	c.Audit = whole.Audit
	return c, errors.Join(err, fmt.Errorf("%s not committed: %w", prose.Few(unsound, 10), refused))
}

// prepareCommit audits what a fresh clone would hold: the last commit with the targets' paths laid
// over it, and nothing else of the work tree.
func prepareCommit(ctx context.Context, w *workspace.Workspace, targets []string, choice review.Choice) (Committed, func(subject string) (Committed, error), error) {
	var paths []string
	for _, name := range targets {
		paths = append(paths, workspace.OwnedPaths(name)...)
	}
	return preparePaths(ctx, w, targets, paths, choice)
}

func preparePaths(ctx context.Context, w *workspace.Workspace, targets, paths []string, choice review.Choice) (c Committed, commit func(subject string) (Committed, error), err error) {
	head, err := w.Repo.Committed()
	if err != nil {
		return c, nil, err
	}
	snapshot, err := w.Repo.Snapshot(paths)
	if err != nil {
		return c, nil, err
	}
	if len(choice.Only)+len(choice.Except) > 0 {
		narrowed, err := review.Narrow(snapshot, head, choice)
		if err != nil {
			return c, nil, err
		}
		snapshot, c.Left, c.Tied = narrowed.Snapshot, narrowed.Left, narrowed.Tied
	}
	files := workspace.Reader{FS: snapshot.Over(head)}
	if c.Audit, err = audit.Targets(ctx, w, files, targets); err != nil {
		return c, nil, err
	}
	if err := c.Audit.Err(); err != nil {
		return c, nil, explain(ctx, w, targets, err)
	}
	return c, func(subject string) (Committed, error) {
		changes, err := snapshot.Changes()
		if err != nil || len(changes) == 0 {
			return c, err
		}
		signers, err := w.Signers()
		if err != nil {
			return c, err
		}
		c.Files = len(changes)
		c.Commit, err = w.Repo.Commit(ctx, snapshot, review.Message(files, head, signers, changes, subject))
		return c, err
	}, nil
}

// explain tells the person when `anvil audit` would pass, and only the commit does not.
func explain(ctx context.Context, w *workspace.Workspace, targets []string, refused error) error {
	if whole, err := audit.Targets(ctx, w, w.Reader, targets); err != nil || whole.Err() != nil {
		return refused
	}
	return failure.No("%w in what would be committed", refused).
		Hint("it rests on something that is not committed: commit that target or finding with it, or that pattern or technique first, with git")
}
