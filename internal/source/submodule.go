package source

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"anvil/internal/failure"
)

func (w *commitWalk) listSubmodules(ctx context.Context, parent part, commit string, links []object, depth int) error {
	if len(links) == 0 {
		return nil
	}
	declared := parent.repo.declaredSubmodules(ctx, commit)
	for _, link := range links {
		if slices.Contains(w.omitted, link.path) {
			continue
		}
		rel := strings.TrimPrefix(link.path, parent.prefix)
		sub, err := w.store.findSubmodule(ctx, parent.repo, rel, declared[rel], link.id)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err == nil:
			if err := w.list(ctx, sub, link.id, link.path+"/", depth+1); err != nil {
				return err
			}
		case w.pinning:
			w.omitted = append(w.omitted, link.path)
			w.notes = append(w.notes, fmt.Sprintf("submodule %q is left out: %v; to include it, run "+
				"`git submodule update --init --recursive` in a checkout of this revision and pin that", link.path, err))
		default:
			return failure.Blocked("submodule %q: %w", link.path, err)
		}
	}
	return nil
}

// submodule is an entry of .gitmodules.
type submodule struct{ name, url string }

// declaredSubmodules is keyed by path. An absent or malformed .gitmodules declares none.
func (r repo) declaredSubmodules(ctx context.Context, commit string) map[string]submodule {
	settings, _ := r.config(ctx, `^submodule\..*\.(path|url)$`, "--no-includes", "--blob", commit+":.gitmodules")
	paths, urls := map[string]string{}, map[string]string{}
	for _, s := range settings {
		key := strings.TrimPrefix(s.key, "submodule.")
		if name, ok := strings.CutSuffix(key, ".path"); ok {
			paths[path.Clean(s.value)] = name
		} else {
			urls[strings.TrimSuffix(key, ".url")] = s.value
		}
	}
	declared := map[string]submodule{}
	for at, name := range paths {
		declared[at] = submodule{name, urls[name]}
	}
	return declared
}

// findSubmodule returns a repository that holds commit. Only a URL source uses the network.
func (s Store) findSubmodule(ctx context.Context, parent repo, rel string, sub submodule, commit string) (found repo, err error) {
	if parent.url != "" {
		url, err := submoduleURL(parent.url, sub.url)
		if err != nil {
			return repo{}, err
		}
		err = s.withClone(ctx, repo{url: url, remade: parent.remade}, commit, func(r repo) error {
			found = r
			_, err := r.resolve(ctx, commit)
			return err
		})
		return found, err
	}
	var places []string
	if parent.workTree != "" {
		places = append(places, filepath.Join(parent.workTree, rel))
	}
	// Git keeps a submodule's objects here even when the checked-out revision lacks it.
	if filepath.IsLocal(sub.name) {
		dirs, _ := parent.line(ctx, "rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir")
		for dir := range strings.SplitSeq(dirs, "\n") {
			places = append(places, filepath.Join(dir, "modules", sub.name))
		}
	}
	for _, place := range places {
		if r, ok := localRepo(place); ok && r.has(ctx, commit) {
			return r, nil
		}
	}
	return repo{}, fmt.Errorf("its commit %.12s is not in the checkout", commit)
}
