package source

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"anvil/internal/failure"
)

const maxSubmoduleDepth = 16

// commitWalk reads a commit and its submodules straight from git's objects.
type commitWalk struct {
	store   Store
	pinning bool // a submodule that is not to be had joins omitted, instead of failing the walk
	omitted []string
	notes   []string
	parts   []part
	total   tally
}

// part is the share of a tree that one repository holds.
type part struct {
	repo   repo
	prefix string // "" or a path that ends in a slash
	blobs  []object
}

// object is one line of a tree's listing.
type object struct {
	entry
	id string
}

func (w *commitWalk) feed(ctx context.Context, r repo, commit string) feed {
	return func(b *builder) error {
		if err := w.list(ctx, r, commit, "", 0); err != nil {
			return err
		}
		for _, p := range w.parts {
			if err := p.read(ctx, b); err != nil {
				return err
			}
		}
		return nil
	}
}

// list finds every entry before any is read, so that a tree past the limits is refused early.
func (w *commitWalk) list(ctx context.Context, r repo, commit, prefix string, depth int) error {
	if depth > maxSubmoduleDepth {
		return failure.Input("submodules nest more than %d deep at %q", maxSubmoduleDepth, prefix)
	}
	p := part{repo: r, prefix: prefix}
	var submodules []object
	args := []string{"ls-tree", "-r", "-t", "-l", "-z", "--full-tree", commit}
	err := call{repo: r, args: args}.stream(ctx, func(out *bufio.Reader) error {
		for {
			line, err := out.ReadString(0)
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			o, err := parseObject(line[:len(line)-1], prefix)
			if err == nil {
				err = w.total.add(o.size)
			}
			switch {
			case err != nil:
				return err
			case o.mode == fs.ModeDir || inMetadata(o.path):
			case o.mode == fs.ModeIrregular:
				submodules = append(submodules, o)
			default:
				p.blobs = append(p.blobs, o)
			}
		}
	})
	if _, ok := errors.AsType[*gitError](err); ok || errors.Is(err, errAbsent) {
		return failure.Blocked("cannot read commit %.12s of %s: %w", commit, r, err).
			Hint("if it is a partial clone, check that commit out once; or use the repository's URL as the source")
	} else if err != nil {
		return err
	}
	w.parts = append(w.parts, p)
	return w.listSubmodules(ctx, p, commit, submodules, depth)
}

var errAbsent = errors.New("the repository lacks its content")

// parseObject reads "mode type id size<TAB>path". A submodule gets fs.ModeIrregular.
func parseObject(line, prefix string) (object, error) {
	head, name, _ := strings.Cut(line, "\t")
	words := strings.Fields(head)
	if len(words) != 4 {
		return object{}, fmt.Errorf("git ls-tree printed %q", line)
	}
	o := object{entry: entry{path: prefix + name}, id: words[2]}
	switch words[0] {
	case "040000":
		o.mode = fs.ModeDir
	case "160000":
		o.mode = fs.ModeIrregular
	case "120000":
		o.mode = fs.ModeSymlink
	case "100755":
		o.mode = 0o755
	}
	if words[1] == "blob" {
		var err error
		if o.size, err = strconv.ParseInt(words[3], 10, 64); err != nil {
			return o, fmt.Errorf("%q: %w", o.path, errAbsent)
		}
	}
	return o, checkPath(o.path)
}

func (p part) read(ctx context.Context, b *builder) error {
	var ids strings.Builder
	for _, o := range p.blobs {
		ids.WriteString(o.id + "\n")
	}
	c := call{repo: p.repo, args: []string{"cat-file", "--batch", "--buffer"}, stdin: strings.NewReader(ids.String())}
	return c.stream(ctx, func(out *bufio.Reader) error {
		for _, o := range p.blobs {
			header, err := out.ReadString('\n')
			if err != nil {
				return err
			}
			if header != o.id+" blob "+strconv.FormatInt(o.size, 10)+"\n" {
				return failure.Blocked("cannot read %q from %s: %w", o.path, p.repo, errAbsent)
			}
			if err := b.add(o.entry, out); err != nil {
				return err
			}
			if _, err := out.Discard(len("\n")); err != nil {
				return err
			}
		}
		return nil
	})
}

func (w *commitWalk) noteUncommitted(ctx context.Context) {
	var changed []string
	for _, p := range w.parts {
		if p.repo.workTree == "" {
			continue
		}
		paths, err := p.repo.uncommitted(ctx)
		if err != nil {
			w.notes = append(w.notes, fmt.Sprintf("could not look for uncommitted changes in %s: %v", p.repo, err))
		}
		for _, name := range paths {
			changed = append(changed, p.prefix+name)
		}
	}
	if len(changed) > 0 {
		w.notes = append(w.notes, "uncommitted changes in the checkout are not pinned: "+some(changed))
	}
}
