package workspace

import (
	"context"
	"embed"
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"anvil/data"
	"anvil/internal/config"
	"anvil/internal/failure"
	"anvil/internal/history"
	"anvil/internal/record"
	"anvil/methodology"
	"anvil/schemas"
)

//go:embed starter
var starter embed.FS

// starterFiles maps each starter file to its place in a workspace.
var starterFiles = map[string]string{"gitignore": ".gitignore", "gitattributes": ".gitattributes", "signers.md": SignersPath, "agents.md": "AGENTS.md"}

// harmless is what a hosting service or a file manager leaves in a new repository.
var harmless = regexp.MustCompile(`(?i)^(\.git|\.DS_Store|(README|LICENSE)(\.\w+)?)$`)

// Init makes a trusted workspace in dir, which must be new, empty, or a git repository with no files of its own.
func Init(ctx context.Context, dir string, cfg *config.Config) (*Workspace, error) {
	if isWorkspace(dir) {
		return nil, failure.Input("%s is already a workspace", dir).Hint("if you cloned it, run `anvil trust` there")
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, failure.Input("%w", err)
	}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !harmless.MatchString(e.Name()) }) {
		return nil, failure.Input("%s is not empty", dir).Hint("a workspace is a repository of its own: `anvil init %s`", filepath.Join(dir, "ws"))
	}
	if _, err := cfg.Key(); err != nil {
		return nil, err
	}
	// Only its owner may read a workspace: it will hold unfixed bugs.
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if dir, err = realPath(dir); err != nil {
		return nil, err
	}
	repo, err := history.Init(dir)
	if err != nil {
		return nil, err
	}
	w, err := open(dir, repo, cfg)
	if err != nil {
		return nil, err
	}
	written, err := w.writeDefaults()
	if err != nil {
		return nil, err
	}
	if err := w.addSigner(); err != nil {
		return nil, err
	}
	if err := w.commit(ctx, written, "Start the workspace"); err != nil {
		return nil, err
	}
	return w, cfg.Trust(dir)
}

func (w *Workspace) writeDefaults() (written []string, err error) {
	put := func(from fs.FS, name, to string) error {
		content, err := fs.ReadFile(from, name)
		if err != nil {
			return err
		}
		written = append(written, to)
		return w.WriteFile(to, content)
	}
	for dir, from := range map[string]fs.FS{"data": data.FS, "schemas": schemas.FS, "methodology": methodology.FS} {
		err := fs.WalkDir(from, ".", func(name string, e fs.DirEntry, err error) error {
			if err != nil || e.IsDir() {
				return err
			}
			return put(from, name, path.Join(dir, name))
		})
		if err != nil {
			return nil, err
		}
	}
	for name, to := range starterFiles {
		if err := put(starter, "starter/"+name, to); err != nil {
			return nil, err
		}
	}
	return written, nil
}

func (w *Workspace) commit(ctx context.Context, paths []string, message string) error {
	snapshot, err := w.Repo.Snapshot(paths)
	if err != nil {
		return err
	}
	_, err = w.Repo.Commit(ctx, snapshot, message)
	return err
}

func (w *Workspace) addSigner() error {
	key, err := w.Config.Key()
	if err != nil {
		return err
	}
	me := record.Signer{Name: "researcher", Key: config.PublicKey(key)}
	if u, err := user.Current(); err == nil {
		me.Name = u.Username
	}
	_, err = Update(w, SignersPath, func(s *record.Signers) {
		if !slices.ContainsFunc(s.Signers, func(other record.Signer) bool { return other.Key == me.Key }) {
			s.Signers = append(s.Signers, me)
		}
	})
	return err
}

// Trust commits the user's key to the signers and lets anvil run things here.
func (w *Workspace) Trust(ctx context.Context) error {
	if !w.Trusted() {
		// A cache that came with the clone could hold builds that anvil did not make.
		if err := errors.Join(w.root.RemoveAll(cacheDir), os.RemoveAll(w.Cache())); err != nil {
			return err
		}
	}
	if err := w.addSigner(); err != nil {
		return err
	}
	if err := w.commit(ctx, []string{SignersPath}, "Add a signer"); err != nil {
		return err
	}
	return w.Config.Trust(w.Root)
}

// Signers reads the signers as last committed, so that editing the file is not enough to be one.
func (w *Workspace) Signers() ([]record.Signer, error) {
	head, err := w.Repo.Committed()
	if err != nil {
		return nil, err
	}
	raw, err := head.ReadFile(SignersPath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	doc, problems := record.Parse[record.Signers](SignersPath, raw)
	if problems != nil {
		return nil, failure.Input("as committed, %w", problems).Hint("mend the file and commit it with git")
	}
	// A merge can leave a key listed twice. If either line withdraws it, it is withdrawn.
	signers := doc.Value.Signers
	for i, s := range signers {
		signers[i].Withdrawn = slices.ContainsFunc(signers, func(other record.Signer) bool { return other.Key == s.Key && other.Withdrawn })
	}
	return signers, nil
}
