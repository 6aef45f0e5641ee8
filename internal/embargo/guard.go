// Package embargo keeps a workspace from being pushed anywhere that its user has not named private.
package embargo

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/kballard/go-shellquote"

	"anvil/internal/failure"
	"anvil/internal/workspace"
)

//go:embed guard.sh
var guard []byte

// Call is the line by which a pre-push hook runs the guard. A guard that is missing stops the push too.
const Call = `sh "$(git rev-parse --git-common-dir)/anvil/guard" "$@" || exit 1`

const prePush = "#!/bin/sh\n" + Call + "\n"

// relayed are the hooks that git may run in a work tree, and whose absence means the same as success.
var relayed = strings.Fields(`applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg
	post-commit pre-rebase post-checkout post-merge pre-push pre-receive update post-receive post-update reference-transaction
	pre-auto-gc post-rewrite sendemail-validate post-index-change`)

func guardFile(w *workspace.Workspace) string {
	return filepath.Join(w.Repo.GitDir(), "anvil", "guard")
}

// Install puts the guard in place. It changes no hook but its own, and nothing outside the repository.
// The note, if any, says what else it had to do.
func Install(ctx context.Context, w *workspace.Workspace) (note string, err error) {
	if err := write(guardFile(w), guard); err != nil {
		return "", err
	}
	dir, err := hooksDir(ctx, w)
	if err != nil || guarded(dir) {
		return "", err
	}
	hook := filepath.Join(dir, "pre-push")
	old, _ := os.ReadFile(hook)
	_, err = os.Lstat(hook)
	if (errors.Is(err, fs.ErrNotExist) || string(old) == prePush) && (within(w.Root, dir) || within(w.Repo.GitDir(), dir)) {
		return "", write(hook, []byte(prePush))
	}
	own, err := git(ctx, w, "config", "--local", "--includes", "--default=", "core.hooksPath")
	if err != nil {
		return "", err
	}
	if own != "" {
		return "", failure.Blocked("the pre-push guard is not installed, since this clone's core.hooksPath leads to hooks that anvil must not change").
			Hint("make this the first command of %s, and make that file executable: %s", hook, Call)
	}
	return "This clone's core.hooksPath now names hooks that run the guard, and then yours in " + dir + ".", relay(ctx, w, dir)
}

// relay gives the clone hooks of its own, each of which hands on to the user's. Paths are relative
// where they can be, so that a workspace that is moved stays guarded.
func relay(ctx context.Context, w *workspace.Workspace, theirs string) error {
	short := func(dir string) string {
		if rel, err := filepath.Rel(w.Root, dir); err == nil && filepath.IsLocal(rel) {
			return "./" + rel
		}
		return dir
	}
	ours := filepath.Join(w.Repo.GitDir(), "anvil", "hooks")
	for _, name := range relayed {
		head := "#!/bin/sh\n"
		if name == "pre-push" {
			head = prePush
		}
		script := fmt.Sprintf("%shook=%s\n[ ! -x \"$hook\" ] || exec \"$hook\" \"$@\"\n", head, shellquote.Join(short(theirs)+"/"+name))
		if err := write(filepath.Join(ours, name), []byte(script)); err != nil {
			return err
		}
	}
	_, err := git(ctx, w, "config", "--local", "core.hooksPath", short(ours))
	return err
}

// Check is nil if git would run the guard before a push.
func Check(ctx context.Context, w *workspace.Workspace) error {
	dir, err := hooksDir(ctx, w)
	if err != nil {
		return err
	}
	const mend = "run `anvil embargo install`"
	if !guarded(dir) {
		return failure.Blocked("no guard runs before a push, so unfixed bugs could go to any remote").Hint(mend)
	}
	if installed, _ := os.ReadFile(guardFile(w)); !bytes.Equal(installed, guard) {
		return failure.Blocked("the pre-push guard is missing, changed or out of date").Hint(mend)
	}
	return nil
}

// guarded wants the call first, since a hook may exit or exec before any later line.
func guarded(dir string) bool {
	hook := filepath.Join(dir, "pre-push")
	info, err := os.Stat(hook)
	text, _ := os.ReadFile(hook)
	commands := slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool {
		return strings.TrimSpace(line) == "" || strings.HasPrefix(line, "#")
	})
	return err == nil && info.Mode()&0o100 != 0 && len(commands) > 0 && strings.TrimSpace(commands[0]) == Call
}

// within follows links as far as the path exists.
func within(root, dir string) bool {
	resolved, err := filepath.EvalSymlinks(dir)
	if _, missing := os.Lstat(dir); missing != nil {
		return within(root, filepath.Dir(dir))
	}
	rel, _ := filepath.Rel(root, resolved)
	return err == nil && filepath.IsLocal(rel)
}

func write(file string, script []byte) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
		return err
	}
	if err := renameio.WriteFile(file, script, 0o755, renameio.WithTempDir(filepath.Dir(file))); err != nil {
		return err
	}
	return os.Chmod(file, 0o755) // a file that is replaced keeps its mode
}
