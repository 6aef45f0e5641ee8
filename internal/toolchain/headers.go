package toolchain

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"anvil/internal/api"
	"anvil/internal/codemap"
	"anvil/internal/record"
	"anvil/internal/sandbox"
)

// An entry of public_headers that the build generates starts with one of these variables.
var generatedAt = strings.NewReplacer("$WORK/", "/work/", "$SRC/", "/src/")

func isHeader(file string) bool { return IsNative(file) && languageOf(file) == "" }

// installedHeaders traces each header that the recipe installed back to where it came from.
func (b *Build) installedHeaders(edited []string) []string {
	var found []string
	unpinned := map[string]string{} // hash by base name
	walkFiles(b.host("prefix", "include"), func(rel, host string) {
		if file, ok := b.Original(b.prefix() + "/include/" + rel); ok && isHeader(rel) {
			found = append(found, file)
		} else if isHeader(rel) {
			unpinned[path.Base(rel)] = fileHash(host)
		}
	})
	for _, place := range [][2]string{{b.host("work"), "$WORK/"}, {b.host("src", b.Target.Name), "$SRC/" + b.Target.Name + "/"}} {
		walkFiles(place[0], func(rel, host string) {
			if hash, wanted := unpinned[path.Base(rel)]; wanted && fileHash(host) == hash {
				found = append(found, place[1]+rel)
				delete(unpinned, path.Base(rel))
			}
		})
	}
	// A pinned header that the build rewrote has been put back, so only its name can match.
	for _, file := range edited {
		if _, wanted := unpinned[path.Base(file)]; wanted {
			found = append(found, file)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// walkFiles visits regular files only, and follows no link.
func walkFiles(dir string, visit func(rel, host string)) {
	_ = filepath.WalkDir(dir, func(p string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() {
			rel, _ := filepath.Rel(dir, p)
			visit(rel, p)
		}
		return nil
	})
}

// SuggestedHeaders are those that the recipe installed, or else a guess from the tree.
func (b *Build) SuggestedHeaders() []string {
	if len(b.Installed) > 0 {
		return b.Installed
	}
	return codemap.GuessHeaders(b.Tree, b.Target.Name, b.Target.Modules)
}

// PublicHeaders returns the paths in the sandbox of the target's public headers.
func (b *Build) PublicHeaders() []string {
	entries := b.Target.PublicHeaders
	if len(entries) == 0 {
		entries = b.SuggestedHeaders()
	}
	var headers []string
	listed := record.NewOwners([]record.Module{{Paths: entries}})
	for _, f := range b.Tree.Files {
		if _, ok := listed.Of(f.Path); ok && (isHeader(f.Path) || slices.Contains(entries, f.Path)) {
			headers = append(headers, b.Root()+"/"+f.Path)
		}
	}
	for _, entry := range entries {
		p := path.Clean(generatedAt.Replace(entry))
		if info, err := os.Lstat(b.host(p)); inBuild(p) && err == nil && info.Mode().IsRegular() && !slices.Contains(headers, p) {
			headers = append(headers, p)
		}
	}
	return headers
}

// IncludeName is how a driver names a public header.
func (b *Build) IncludeName(header string) string {
	if i := strings.LastIndex(header, "/include/"); i >= 0 {
		return header[i+len("/include/"):]
	}
	if rel, ok := strings.CutPrefix(header, b.Root()+"/"); ok {
		return rel
	}
	return path.Base(header)
}

// insiderMacro marks the macros that a library sets for itself, and that may unveil private declarations.
var insiderMacro = regexp.MustCompile(`(?i)^-D\w*(INTERNAL|PRIVATE|BUILD|EXPORTS|COMPILATION|IMPL|TEST|_SOURCE|HAVE_CONFIG_H|_LIB\b|_CORE\b)`)

// userFlags are the flags of a program that uses the library: its include paths, and the macros
// that all of its files share.
func (b *Build) userFlags(cxx bool) []string {
	var paths, macros []string
	for _, header := range b.PublicHeaders() {
		paths = append(paths, "-I"+strings.TrimSuffix(header, "/"+b.IncludeName(header)), "-iquote"+path.Dir(header), "-idirafter"+path.Dir(header))
	}
	standard := "-std=gnu++17"
	for i, u := range b.units(true) {
		if i == 0 {
			macros = slices.Clone(u.Flags)
		}
		macros = slices.DeleteFunc(macros, func(f string) bool {
			return !strings.HasPrefix(f, "-D") || insiderMacro.MatchString(f) || !slices.Contains(u.Flags, f)
		})
		for _, f := range u.Flags {
			if strings.HasPrefix(f, "-I") || strings.HasPrefix(f, "-isystem") || strings.HasPrefix(f, "-iquote") {
				paths = append(paths, f)
			} else if strings.HasPrefix(f, "-std=") && strings.Contains(f, "++2") {
				standard = f
			}
		}
	}
	paths = append(paths, "-I"+b.Root(), "-I"+b.prefix()+"/include")
	for _, dep := range b.deps {
		paths = append(paths, "-I"+dep.prefix()+"/include")
	}
	if cxx {
		macros = append(macros, standard)
	}
	return append(unique(paths), macros...)
}

func unique(words []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(words, func(w string) bool {
		repeat := seen[w]
		seen[w] = true
		return repeat
	})
}

// API asks the compiler what the public headers declare.
func (b *Build) API(ctx context.Context) (*api.API, error) {
	return b.apis.get("", func() (*api.API, error) {
		headers := b.PublicHeaders()
		flags := map[bool][]string{false: b.userFlags(false), true: b.userFlags(true)}
		clang := func(ctx context.Context, cxx bool, source string, args []string, stdout io.Writer) (string, bool, error) {
			res, err := b.tc.Box.Run(ctx, sandbox.Command{
				Args:   slices.Concat([]string{"clang", "-w"}, flags[cxx], args, []string{"-x", languageName(cxx), "-"}),
				Mounts: b.mounts(b.dir, false), Stdin: strings.NewReader(source), Stdout: stdout,
			})
			if err = cmp.Or(err, res.Err()); err != nil {
				return "", false, err
			}
			return string(res.Stderr), res.OK(), nil
		}
		return cached(ctx, b.host("api-"+keyOf(headers, flags[true], programVersion())+".json"), nil, func() (*api.API, error) {
			return api.Read(ctx, clang, headers)
		})
	})
}

func languageName(cxx bool) string {
	if cxx {
		return "c++"
	}
	return "c"
}
