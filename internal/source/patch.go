package source

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"anvil/internal/failure"
)

const patchHint = "make it with `git diff` or `diff -u` at the top of the pinned revision"

var (
	fileHeader = regexp.MustCompile(`(?m)^--- ([^\t\r\n]+).*\n\+\+\+ ([^\t\r\n]+).*\n@@ `)
	gitHeader  = regexp.MustCompile(`(?m)^diff --git "?a/.* "?b/`)
	// A diff of CRLF files has CR on its content lines only; an editor puts it on these too.
	crlfHeader = regexp.MustCompile(`(?m)^(diff --git |\+\+\+ ).*\r$`)
)

// Patched returns a new cached tree with a unified diff applied, and the paths that differ.
func (s Store) Patched(ctx context.Context, t *Tree, patch []byte) (tree *Tree, touched []string, err error) {
	patch = bytes.Clone(patch)
	if tree, err = s.patch(ctx, t, patch); err != nil {
		return nil, nil, err
	}
	for _, f := range slices.Concat(t.Files, tree.Files) {
		before, _ := t.File(f.Path)
		if after, _ := tree.File(f.Path); before != after {
			touched = append(touched, f.Path)
		}
	}
	if len(touched) == 0 {
		return nil, nil, failure.Input("the patch changes nothing")
	}
	wasOutward := outwardLinks(t.Files)
	for _, name := range outwardLinks(tree.Files) {
		if !slices.Contains(wasOutward, name) {
			return nil, nil, failure.Input("the patch makes %q a symlink that leaves the tree", name)
		}
	}
	digest := tree.Pin.Digest
	tree.Pin = t.Pin
	tree.Pin.Digest = digest
	tree.rebuild = func(ctx context.Context) error {
		_, err := s.patch(ctx, t, patch)
		return err
	}
	slices.Sort(touched)
	return tree, slices.Compact(touched), nil
}

func (s Store) patch(ctx context.Context, t *Tree, patch []byte) (*Tree, error) {
	patch = bytes.TrimPrefix(patch, []byte("\ufeff"))
	if !bytes.HasSuffix(patch, []byte("\n")) {
		patch = append(slices.Clip(patch), '\n')
	}
	strip, err := stripLevel(t, patch)
	if err != nil {
		return nil, err
	}
	scratch, err := s.scratch()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	r := repo{gitDir: filepath.Join(scratch, "git"), workTree: filepath.Join(scratch, "tree")}
	if err := t.CopyTo(r.workTree); err != nil {
		return nil, err
	}
	if err := r.initVerbatim(ctx); err != nil {
		return nil, err
	}
	if err := r.apply(ctx, patch, strip); err != nil {
		return nil, err
	}
	return s.build(ctx, "", func(b *builder) error {
		for _, name := range outwardLinks(t.Files) {
			link, _ := t.File(name)
			if err := b.addLink(name, link.Link); err != nil {
				return err
			}
		}
		return s.folderFeed(ctx, r.workTree, nil)(b)
	})
}

// initVerbatim makes an empty repository in which the tree's own .gitattributes convert nothing.
func (r repo) initVerbatim(ctx context.Context) error {
	if _, err := r.git(ctx, "init", "--quiet", "--template="); err != nil {
		return err
	}
	info := filepath.Join(r.gitDir, "info")
	if err := os.MkdirAll(info, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(info, "attributes"), []byte("* -text !eol !filter -ident !working-tree-encoding\n"), 0o644)
}

func (r repo) apply(ctx context.Context, patch []byte, strip string) error {
	try := func(text []byte) error {
		args := []string{"apply", strip, "--whitespace=nowarn", "--no-ignore-whitespace", "-"}
		_, err := call{repo: r, args: args, stdin: bytes.NewReader(text)}.output(ctx)
		return err
	}
	var err error
	if !crlfHeader.Match(patch) {
		err = try(patch)
	} else if err = try(bytes.ReplaceAll(patch, []byte("\r\n"), []byte("\n"))); err != nil && try(patch) == nil {
		// The files themselves have CRLF line ends.
		return nil
	}
	if _, ok := errors.AsType[*gitError](err); ok {
		// git's advice is about its own flags, which the user cannot give.
		return failure.Input("the patch does not apply: %s", strings.ReplaceAll(err.Error(), ` (allow with "--allow-empty")`, "")).Hint(patchHint)
	}
	return err
}

// stripLevel picks -p0 or -p1 by which fits the tree better. Trying both would
// let a new file that fails at one level land in the wrong place at the other.
func stripLevel(t *Tree, patch []byte) (string, error) {
	dirs := directories(t.Files)
	fit := func(name string) int {
		if _, ok := t.File(path.Clean(name)); ok {
			return 2
		}
		if top, _, nested := strings.Cut(name, "/"); nested && slices.Contains(dirs, top) {
			return 1
		}
		return 0
	}
	lead := 0
	for _, header := range fileHeader.FindAllSubmatch(patch, -1) {
		from, name := string(header[1]), string(header[2])
		if name == os.DevNull {
			from, name = name, from
		}
		if !filepath.IsLocal(name) {
			return "", failure.Input("the patch names %q, which is outside the tree", name).Hint(patchHint)
		}
		top, stripped, nested := strings.Cut(name, "/")
		if top == "." {
			return "-p1", nil // git refuses a path that keeps its "./"
		}
		if nested {
			lead += 2 * (fit(name) - fit(stripped))
		}
		// On a tie, a first component is real unless it tells the old side from the new.
		if !nested || strings.HasPrefix(from, top+"/") || (from == os.DevNull && top != "a" && top != "b") {
			lead++
		}
	}
	if lead > 0 && !gitHeader.Match(patch) {
		return "-p0", nil
	}
	return "-p1", nil
}
