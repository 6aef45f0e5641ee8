package toolchain

import (
	"context"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/sandbox"
)

// Library is a target as anvil compiled it, in one flavour.
type Library struct {
	Build   *Build
	Flavour Flavour
	Archive

	dir     string
	helpers memo[Archive]
	lines   memo[Lines]
}

// Archive describes a set of compiled units.
type Archive struct {
	Name, Hash string
	Members    []Unit
	Tools      []Unit            // those with a main
	Failed     map[string]string // the compiler's error, by source
	Defined    map[string]string // the source of each symbol; "" for one that many files define
	Needed     []string          // sorted
	Included   []string          // every file of the build that went in, by its path in the sandbox
}

// Library compiles the target's own and vendored code.
func (b *Build) Library(ctx context.Context, flavour Flavour) (*Library, error) {
	return b.libraries.get(string(flavour), func() (*Library, error) {
		l := &Library{Build: b, Flavour: flavour, dir: b.host("lib", string(flavour))}
		var err error
		if l.Archive, err = l.archive(ctx, b.units(true)); err != nil {
			return nil, err
		}
		if len(l.Members)+len(l.Tools) == 0 && len(l.Failed) > 0 {
			return nil, failure.Blocked("no file of %s compiles:\n%s", b.label(), l.firstFailure())
		}
		return l, nil
	})
}

// Defines reports whether the library has a symbol.
func (l *Library) Defines(symbol string) bool {
	_, ok := l.Defined[symbol]
	return ok
}

func (l *Library) includes(sandboxPath string) bool {
	_, found := slices.BinarySearch(l.Included, path.Clean(sandboxPath))
	return found
}

// Needs reports whether the library calls a symbol from outside one of its files.
func (l *Library) Needs(symbol string) bool {
	_, found := slices.BinarySearch(l.Needed, symbol)
	return found
}

func (a Archive) firstFailure() string { return a.Failed[slices.Sorted(maps.Keys(a.Failed))[0]] }

// units returns either the library's units or the rest: tests, examples and their helpers.
func (b *Build) units(library bool) []Unit {
	return slices.DeleteFunc(slices.Clone(b.Units), func(u Unit) bool { return b.inLibrary(u.Source) != library })
}

func (b *Build) inLibrary(sandboxPath string) bool {
	file, pinned := b.Original(sandboxPath)
	if !pinned {
		return path.Dir(sandboxPath) != "/src"
	}
	m, _ := b.owners.Of(file)
	return m.InScope() || m.Vendored
}

// archive compiles units and packs those without an entry point. One that does not compile is
// left out and noted: it matters only if a link then needs it.
func (l *Library) archive(ctx context.Context, units []Unit) (Archive, error) {
	name := keyOf(units, l.Flavour.Flags())
	sound := func(a Archive) bool { return fileHash(filepath.Join(l.dir, a.Name)) == a.Hash }
	return cached(ctx, filepath.Join(l.dir, name+".json"), sound, func() (a Archive, err error) {
		b := l.Build
		if len(units) > 0 {
			b.tc.Progress("%s: compiling %s (%s)", b.label(), prose.Count(len(units), "file"), l.Flavour)
		}
		dir, err := b.tc.TempDir("objects")
		if err != nil {
			return a, err
		}
		defer sandbox.RemoveAll(dir) //nolint:errcheck // Close removes it too
		objects := make([]object, len(units))
		group, groupCtx := errgroup.WithContext(ctx)
		group.SetLimit(runtime.NumCPU())
		for i, u := range units {
			group.Go(func() (err error) {
				objects[i], err = l.compile(groupCtx, dir, keyOf(u), u)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return a, err
		}
		a, members := sortObjects(units, objects)
		if a.Included, err = b.realPaths(ctx, a.Included); err != nil {
			return a, err
		}
		a.Included = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(a.Included))), func(p string) bool { return !inBuild(p) })
		a.Name = name + ".a"
		_ = os.Remove(filepath.Join(l.dir, a.Name))
		_, err = b.tc.run(ctx, "packing the library", sandbox.Command{
			Args: []string{"xargs", "-0", "ar", "qcsD", "/lib-out/" + a.Name}, Dir: "/out",
			Stdin:  strings.NewReader(strings.Join(members, "\x00")),
			Mounts: []sandbox.Mount{{Host: dir, At: "/out"}, {Host: l.dir, At: "/lib-out", Writable: true}},
		})
		a.Hash = fileHash(filepath.Join(l.dir, a.Name))
		return a, err
	})
}

func sortObjects(units []Unit, objects []object) (a Archive, members []string) {
	a.Failed = map[string]string{}
	definedBy, included := map[string]string{}, map[string]bool{}
	for i, o := range objects {
		u := units[i]
		switch {
		case o.failure != "":
			a.Failed[u.Source] = o.failure
			continue
		case slices.Contains(o.Strong, fuzzEntry):
			continue
		case slices.Contains(o.Strong, "main"):
			a.Tools = append(a.Tools, u)
		case slices.ContainsFunc(o.Strong, func(s string) bool { return definedBy[s] == u.Source }):
			continue // the same file again, built for a test or a tool
		default:
			a.Members, members = append(a.Members, u), append(members, o.name)
			a.Needed = append(a.Needed, o.Undefined...)
			for _, symbol := range o.Strong {
				definedBy[symbol] = u.Source
			}
			for _, symbol := range o.Weak {
				if _, taken := definedBy[symbol]; !taken {
					definedBy[symbol] = ""
				}
			}
		}
		for _, file := range o.included {
			included[file] = true
		}
	}
	a.Defined, a.Included = definedBy, slices.Sorted(maps.Keys(included))
	a.Needed = slices.Compact(slices.Sorted(slices.Values(a.Needed)))
	return a, members
}

// Compiled returns the pinned files that went into the library or its tools.
func (l *Library) Compiled() map[string]bool {
	files := map[string]bool{}
	for _, p := range l.Included {
		if file, ok := l.Build.Original(p); ok {
			files[file] = true
		}
	}
	return files
}

// LeftOut lists the in-scope C and C++ modules of which nothing was compiled.
func (l *Library) LeftOut() []string {
	compiled, files := l.Compiled(), l.Build.owners.Files(l.Build.Tree)
	var names []string
	for _, m := range l.Build.Target.Modules {
		units, built := 0, 0
		for _, f := range files[m.Name] {
			if languageOf(f.Path) != "" {
				units++
				if compiled[f.Path] {
					built++
				}
			}
		}
		if m.InScope() && units > 0 && built == 0 {
			names = append(names, m.Name)
		}
	}
	return names
}
