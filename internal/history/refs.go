package history

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"anvil/internal/failure"
)

// position is where HEAD stands.
type position struct {
	Branch plumbing.ReferenceName // empty when detached
	Commit plumbing.Hash          // zero before the first commit
}

// Head is the current commit, or "" when there is none yet.
func (r *Repo) Head() (string, error) {
	at, err := r.position()
	if err != nil || at.Commit.IsZero() {
		return "", err
	}
	return at.Commit.String(), nil
}

func (r *Repo) position() (position, error) {
	file := filepath.Join(r.own, "HEAD")
	data, err := os.ReadFile(file)
	if err != nil {
		return position{}, err
	}
	name, attached := strings.CutPrefix(strings.TrimSpace(string(data)), "ref: ")
	if !attached {
		commit, err := parseRef(file, data)
		return position{Commit: commit}, err
	}
	branch := plumbing.ReferenceName(name)
	if !branch.IsBranch() || branch.Validate() != nil {
		return position{}, damagedRef(file)
	}
	commit, err := r.tip(branch)
	return position{branch, commit}, err
}

// tip reads a loose ref itself: go-git takes a damaged one for a missing one,
// and a commit on top of that would cut off the branch's history.
func (r *Repo) tip(branch plumbing.ReferenceName) (plumbing.Hash, error) {
	file := filepath.Join(r.common, branch.String())
	data, err := os.ReadFile(file)
	if err == nil {
		return parseRef(file, data)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return plumbing.ZeroHash, err
	}
	packed, err := newStorage(r.common).Reference(branch)
	if errors.Is(err, plumbing.ErrReferenceNotFound) {
		return plumbing.ZeroHash, nil
	} else if err != nil {
		return plumbing.ZeroHash, failure.Blocked("cannot read the branch %s: %w", branch.Short(), err).Hint(fsckHint)
	}
	return packed.Hash(), nil
}

func parseRef(file string, data []byte) (plumbing.Hash, error) {
	text := strings.TrimSpace(string(data))
	if hash := plumbing.NewHash(text); plumbing.IsHash(text) && !hash.IsZero() {
		return hash, nil
	}
	return plumbing.ZeroHash, damagedRef(file)
}

const fsckHint = "check the repository with `git fsck`"

func damagedRef(file string) error {
	return failure.Blocked("%s does not name a commit", file).Hint(fsckHint)
}

// unfinished lists the files by which git knows that an operation is under way.
var unfinished = []struct{ marker, command string }{
	{"rebase-merge", "rebase"},
	{"rebase-apply/applying", "am"},
	{"rebase-apply", "rebase"},
	{"MERGE_HEAD", "merge"},
	{"CHERRY_PICK_HEAD", "cherry-pick"},
	{"REVERT_HEAD", "revert"},
	{"sequencer", "cherry-pick or revert"},
}

// committable is HEAD's position, if a commit may go there now.
func (r *Repo) committable() (position, error) {
	for _, op := range unfinished {
		if exists(filepath.Join(r.own, op.marker)) {
			return position{}, failure.Blocked("cannot commit while a git %s is in progress", op.command).
				Hint("finish or abort it (`git status` says how), then commit again")
		}
	}
	at, err := r.position()
	if err == nil && at.Branch == "" {
		err = failure.Blocked("cannot commit on a detached HEAD").
			Hint("go back to a branch with `git switch BRANCH`, or start one with `git switch -c NAME`")
	}
	return at, err
}

// appendReflog adds line unless it is there already, so recovery may repeat it.
func appendReflog(file, line string) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
		return err
	}
	f, err := os.OpenFile(file, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	info, err := f.Stat()
	if err == nil {
		tail := make([]byte, min(info.Size(), int64(len(line))))
		_, err = f.ReadAt(tail, info.Size()-int64(len(tail)))
		if err == nil && !bytes.Equal(tail, []byte(line)) {
			_, err = f.WriteString(line)
		}
	}
	return errors.Join(err, f.Close())
}
