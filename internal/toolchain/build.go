package toolchain

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"anvil/internal/api"
	"anvil/internal/failure"
	"anvil/internal/record"
	"anvil/internal/sandbox"
	"anvil/internal/source"
	"anvil/internal/workspace"
)

// Build is one tree, in one configuration, after its recipe has run.
type Build struct {
	Target record.Target
	Tree   *source.Tree
	Config string
	// Recipe is the script as it ran, which receipts hash and findings keep.
	Recipe string
	// Dependencies names each package and target with its version.
	Dependencies []string
	Survey

	tc        *Toolchain
	dir       string
	owners    *record.Owners
	deps      []*Build
	linked    []string // what the system packages add to a link
	extra     map[string][]byte
	libraries memo[*Library]
	apis      memo[*api.API]
	originals memo[string]
	detected  memo[string]
	words     memo[*vocabulary]
}

// Survey is what running the recipe showed.
type Survey struct {
	Units     []Unit
	Libraries []string // the system's, as linker arguments
	Edited    []string // pinned files that the recipe changed; the changes were undone
	Installed []string // headers that it installed, in the form of public_headers
}

// Recipe returns a configuration's whole script.
func Recipe(t record.Target, config string) (string, error) {
	c, ok := t.Build.Config(config)
	if !ok {
		return "", failure.Input("target %s has no configuration %q", t.Name, config).Hint("it has %s", strings.Join(t.Build.ConfigNames(), ", "))
	}
	return settings(c) + strings.TrimSpace(c.Recipe) + "\n", nil
}

func settings(c record.Config) (script string) {
	if c.Options != "" {
		script += "OPTIONS=" + shellquote.Join(strings.TrimSpace(c.Options)) + "\n"
	}
	if c.CFlags != "" {
		flags := shellquote.Join(" " + strings.TrimSpace(c.CFlags))
		script += "CFLAGS+=" + flags + "\nCXXFLAGS+=" + flags + "\n"
	}
	return script
}

// Build runs a target's recipe on tree, which is its pinned source or another revision of it.
func (tc *Toolchain) Build(ctx context.Context, t record.Target, tree *source.Tree, config string) (*Build, error) {
	return tc.build(ctx, t, tree, config, nil)
}

func (tc *Toolchain) build(ctx context.Context, t record.Target, tree *source.Tree, config string, dependents []string) (*Build, error) {
	recipe, err := Recipe(t, config)
	if err != nil {
		return nil, err
	}
	c, _ := t.Build.Config(config)
	if strings.TrimSpace(c.Recipe) == "" {
		return nil, failure.Blocked("target %s has no recipe", t.Name).Hint("if it is C or C++, write build.recipe in %s", workspace.TargetPath(t.Name))
	}
	b := &Build{Target: t, Tree: tree, Config: c.Name, Recipe: recipe, tc: tc, owners: record.NewOwners(t.Modules)}
	if err := b.resolveDependencies(ctx, dependents); err != nil {
		return nil, err
	}
	if b.extra, err = tc.besideSource(t, recipe); err != nil {
		return nil, err
	}
	var depKeys []string
	for _, dep := range b.deps {
		depKeys = append(depKeys, filepath.Base(dep.dir))
	}
	b.dir = tc.ws.Cache("build", t.Name, keyOf(cacheVersion, tc.Version, tree.Pin.Digest, recipe, b.Dependencies, depKeys, b.extra))
	return tc.builds.get(keyOf(b.dir, t), func() (*Build, error) {
		sound := func(Survey) bool {
			edited, err := tree.Restore(b.host("src", t.Name))
			return err == nil && len(edited) == 0
		}
		b.Survey, err = cached(ctx, b.dir+".json", sound, func() (Survey, error) { return b.survey(ctx) })
		return b, err
	})
}

// besideSource returns the target's own harness files if the recipe may want them: OSS-Fuzz
// scripts look for theirs in $SRC.
func (tc *Toolchain) besideSource(t record.Target, recipe string) (map[string][]byte, error) {
	if !strings.Contains(recipe, "$SRC") && !strings.Contains(recipe, "${SRC") {
		return nil, nil
	}
	return tc.ws.Files(workspace.HarnessesDir(t.Name))
}

// Discard frees the disk that a build of a passing revision took.
func (b *Build) Discard() error {
	b.tc.builds.values.Delete(keyOf(b.dir, b.Target))
	_ = os.Remove(b.dir + ".json")
	return sandbox.RemoveAll(b.dir)
}

func (b *Build) host(parts ...string) string {
	return filepath.Join(append([]string{b.dir}, parts...)...)
}

// Root is where the sandbox shows the source.
func (b *Build) Root() string { return "/src/" + b.Target.Name }

func (b *Build) prefix() string { return "/deps/" + b.Target.Name }

func inBuild(p string) bool {
	return p == "/src" || p == "/work" || strings.HasPrefix(p, "/src/") || strings.HasPrefix(p, "/work/")
}

// mounts shows a build's folders under dir, and its dependencies read-only.
func (b *Build) mounts(dir string, writable bool) []sandbox.Mount {
	mounts := []sandbox.Mount{
		{Host: filepath.Join(dir, "src"), At: "/src", Writable: writable},
		{Host: filepath.Join(dir, "work"), At: "/work", Writable: writable},
		{Host: filepath.Join(dir, "prefix"), At: b.prefix(), Writable: writable},
	}
	for _, dep := range b.deps {
		mounts = append(mounts, sandbox.Mount{Host: dep.host("prefix"), At: dep.prefix()})
	}
	return mounts
}

// read returns a file of the build by its path in the sandbox.
func (b *Build) read(p string) ([]byte, error) {
	return sandbox.ReadFile(b.dir, strings.TrimPrefix(p, "/"), 256<<20)
}

// Pinned returns the file of the source that a path in the sandbox names.
func (b *Build) Pinned(p string) (string, bool) {
	rel, ok := strings.CutPrefix(path.Clean(p), b.Root()+"/")
	if !ok {
		return "", false
	}
	_, ok = b.Tree.File(rel)
	return rel, ok
}

// Original is Pinned, but also knows an exact copy that the recipe made elsewhere.
func (b *Build) Original(p string) (string, bool) {
	if file, ok := b.Pinned(p); ok {
		return file, true
	}
	p = path.Clean(p)
	if installed, ok := strings.CutPrefix(p, b.prefix()+"/"); ok {
		p = "/prefix/" + installed
	} else if !inBuild(p) {
		return "", false
	}
	file, _ := b.originals.get(p, func() (string, error) {
		content, err := b.read(p)
		if err != nil {
			return "", err
		}
		hash := source.HashOf(content)
		for _, f := range b.Tree.Files {
			if f.Hash == hash && path.Base(f.Path) == path.Base(p) {
				return f.Path, nil
			}
		}
		return "", nil
	})
	return file, file != ""
}

// runScript runs a recipe or a test script in a fresh copy of the source under dir.
func (b *Build) runScript(ctx context.Context, dir, script string) (sandbox.Result, error) {
	wrapper, _ := runtimeFiles.ReadFile("runtime/cc.sh")
	files := map[string][]byte{"anvil/script": []byte(script)}
	for _, name := range []string{"cc", "c++", "clang", "clang++", "gcc", "g++"} {
		files["anvil/bin/"+name] = wrapper
	}
	for name, content := range b.extra {
		files["src/"+name] = content
	}
	if err := lay(dir, files, "work", "out", "prefix", "anvil/log"); err != nil {
		return sandbox.Result{}, err
	}
	if err := b.Tree.CopyTo(filepath.Join(dir, "src", b.Target.Name)); err != nil {
		return sandbox.Result{}, err
	}
	return b.tc.Box.Run(ctx, sandbox.Command{
		Args: []string{"bash", "-c", `PATH=/anvil/bin:$PATH exec bash -eu /anvil/script 2>&1`},
		Dir:  b.Root(),
		Env:  b.environment(),
		Mounts: append(b.mounts(dir, true),
			sandbox.Mount{Host: filepath.Join(dir, "out"), At: "/out", Writable: true},
			sandbox.Mount{Host: filepath.Join(dir, "anvil"), At: "/anvil"},
			sandbox.Mount{Host: filepath.Join(dir, "anvil", "log"), At: "/anvil/log", Writable: true}),
	})
}

func (b *Build) environment() []string {
	var prefixes, pkgConfig, libs, cflags, ldflags []string
	for _, dep := range b.deps {
		p := dep.prefix()
		prefixes, pkgConfig, libs = append(prefixes, p), append(pkgConfig, p+"/lib/pkgconfig", p+"/share/pkgconfig"), append(libs, p+"/lib")
		cflags, ldflags = append(cflags, "-I"+p+"/include"), append(ldflags, "-L"+p+"/lib")
	}
	flags := strings.Join(append(cflags, "-fPIC"), " ")
	return []string{
		"ANVIL_CLANG=" + b.tc.clang, "CC=/anvil/bin/clang", "CXX=/anvil/bin/clang++",
		"CFLAGS=" + flags, "CXXFLAGS=" + flags, "LDFLAGS=" + strings.Join(ldflags, " "), "OPTIONS=",
		"SRC=/src", "WORK=/work", "OUT=/out", "PREFIX=" + b.prefix(), "DEPS=/deps",
		"LIB_FUZZING_ENGINE=-fsanitize=fuzzer", "FUZZING_ENGINE=libfuzzer", "SANITIZER=address", "ARCHITECTURE=" + architecture(),
		"CMAKE_PREFIX_PATH=" + strings.Join(prefixes, ":"), "PKG_CONFIG_PATH=" + strings.Join(pkgConfig, ":"),
		"LIBRARY_PATH=" + strings.Join(libs, ":"), "LD_LIBRARY_PATH=" + strings.Join(libs, ":"),
	}
}

// lay writes files and makes folders under dir.
func lay(dir string, files map[string][]byte, folders ...string) error {
	for name := range files {
		folders = append(folders, path.Dir(name))
	}
	for _, folder := range folders {
		if err := os.MkdirAll(filepath.Join(dir, folder), 0o755); err != nil {
			return err
		}
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o755); err != nil {
			return err
		}
	}
	return nil
}

func (b *Build) survey(ctx context.Context) (s Survey, err error) {
	b.tc.Progress("%s: running the recipe", b.label())
	if err := sandbox.RemoveAll(b.dir); err != nil {
		return s, err
	}
	res, err := b.runScript(ctx, b.dir, b.Recipe)
	if err != nil {
		return s, err
	}
	if !res.OK() {
		return s, b.recipeFailed(res)
	}
	// Restore works inside the source's folder, so that must still be the folder that anvil made.
	if info, err := os.Lstat(b.host("src", b.Target.Name)); err != nil || !info.IsDir() {
		return s, failure.Blocked("the recipe of %s removed or replaced the source's folder", b.label())
	}
	if s.Edited, err = b.Tree.Restore(b.host("src", b.Target.Name)); err != nil {
		return s, err
	}
	logs, err := os.ReadDir(b.host("anvil", "log"))
	if err != nil {
		return s, err
	}
	var libraries []string
	for _, entry := range logs {
		log, err := sandbox.ReadFile(b.host("anvil", "log"), entry.Name(), 64<<20)
		if err != nil {
			return s, err
		}
		units, linked := readCalls(log)
		s.Units, libraries = append(s.Units, units...), append(libraries, linked...)
	}
	if s.Units, err = b.lasting(ctx, s.Units); err != nil {
		return s, err
	}
	if s.Libraries, err = b.linkable(ctx, libraries); err != nil {
		return s, err
	}
	s.Installed = b.installedHeaders(s.Edited)
	b.dropProducts()
	return s, nil
}

func (b *Build) label() string {
	label := b.Target.Name
	if b.Config != record.DefaultConfig {
		label += " (" + b.Config + ")"
	}
	return label
}

func (b *Build) recipeFailed(res sandbox.Result) error {
	log := b.tc.ws.Cache("build", b.Target.Name, "failed.log")
	if err := os.WriteFile(log, res.Stdout, 0o600); err != nil {
		return err
	}
	_ = sandbox.RemoveAll(b.dir)
	cause := fmt.Sprintf("exit %d", res.ExitCode)
	if err := res.Err(); err != nil {
		cause = err.Error()
	}
	where := workspace.TargetPath(b.Target.Name)
	if doc, err := b.tc.ws.Target(b.Target.Name); err == nil {
		field := "build/recipe"
		if i := slices.IndexFunc(b.Target.Build.Configs, func(c record.Config) bool { return c.Name == b.Config }); i >= 0 {
			field = fmt.Sprintf("build/configs/%d", i)
		}
		where = fmt.Sprintf("%s:%d", where, doc.Locator().At(field, "").Line)
	}
	rel, _ := filepath.Rel(b.tc.ws.Root, log)
	return failure.Blocked("the recipe of %s failed (%s):\n%s", b.label(), cause, excerpt(res.Stdout)).
		Hint("%sthe recipe is at %s; the whole log is %s", cure(res.Stdout), where, rel)
}

// lasting keeps the units whose source is still there, which leaves out configure's probes.
func (b *Build) lasting(ctx context.Context, units []Unit) ([]Unit, error) {
	paths := make([]string, len(units))
	for i, u := range units {
		paths[i] = u.Source
	}
	resolved, err := b.realPaths(ctx, paths)
	if err != nil {
		return nil, err
	}
	var kept []Unit
	for i, u := range units {
		u.Source = resolved[i]
		probe := strings.Contains(u.Source, "/CompilerId") || strings.Contains(u.Source, "/meson-private/")
		if !inBuild(u.Source) || probe {
			continue
		}
		if info, err := os.Lstat(b.host(u.Source)); err == nil && info.Mode().IsRegular() {
			kept = append(kept, u)
		}
	}
	return distinct(kept), nil
}

// realPaths resolves links inside the sandbox, where they mean something.
func (b *Build) realPaths(ctx context.Context, paths []string) ([]string, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	res, err := b.tc.run(ctx, "resolving the build's paths", sandbox.Command{
		Args:   []string{"xargs", "-0", "realpath", "-mz", "--"},
		Stdin:  strings.NewReader(strings.Join(paths, "\x00")),
		Mounts: b.mounts(b.dir, false),
	})
	if err != nil {
		return nil, err
	}
	return strings.Split(strings.TrimSuffix(string(res.Stdout), "\x00"), "\x00"), nil
}

// dropProducts deletes the recipe's objects and programs, which nothing uses.
func (b *Build) dropProducts() {
	_ = sandbox.RemoveAll(b.host("out"))
	_ = filepath.WalkDir(b.host("work"), func(p string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() && slices.Contains([]string{".o", ".a", ".lo"}, filepath.Ext(p)) {
			_ = os.Remove(p)
		}
		return nil
	})
}

// Test runs the target's own tests on a fresh copy, and returns the end of their output if they fail.
func (b *Build) Test(ctx context.Context) (passed bool, output string, err error) {
	dir, err := b.tc.TempDir("test")
	if err != nil {
		return false, "", err
	}
	defer sandbox.RemoveAll(dir) //nolint:errcheck // Close removes it too
	c, _ := b.Target.Build.Config(b.Config)
	b.tc.Progress("%s: running its tests", b.label())
	res, err := b.runScript(ctx, dir, settings(c)+b.Target.Build.Test)
	if err == nil {
		err = res.Err()
	}
	return res.OK(), lastLines(res.Stdout, 15), err
}
