package codemap

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"anvil/internal/record"
	"anvil/internal/source"
)

func TestFlatFolderSplitsByAffinity(t *testing.T) {
	modules, _ := extend(t, pin(t, layout{
		"src/frame.c": "#include \"crc.h\"\n" + code(1800), "include/reel/frame.h": code(50), "src/crc.c": code(100), "src/crc.h": code(5),
		"src/audio_read.c": code(900), "src/audio_write.c": code(900),
		"src/huge.c": code(9000), "src/huge.h": code(10),
		"src/clock.c": code(120), "src/log.c": code(120),
		"src/net/a.c": code(200), "src/net/b.c": code(200),
		"src/sine.h": "int sine[] = {\n" + strings.Repeat("1, 2, 3,\n", 400) + "};\n",
	}), nil, nil)
	wantHomes(t, modules, map[string]string{
		"src/frame.c": "frame", "include/reel/frame.h": "frame", "src/crc.c": "frame",
		"src/audio_read.c": "audio", "src/audio_write.c": "audio", "src/huge.c": "huge", "src/huge.h": "huge",
		"src/clock.c": "misc", "src/log.c": "misc", "src/net/a.c": "net", "src/sine.h": "!data",
	})
	if net, _ := record.NewOwners(modules).Of("src/net/a.c"); !slices.Equal(net.Paths, []string{"src/net/"}) {
		t.Errorf("a whole folder is written as %v", net.Paths)
	}
}

func TestScope(t *testing.T) {
	for name, want := range map[string]map[string]string{
		"usual": {
			"reel.c": "*", "tools/reelcat.c": "*", "src/attest.c": "*", "src/sample/rate.c": "*", "src/doc/page.c": "*", "src/demo.c": "*", "src/demo.h": "*",
			"test.c": "!tests", "src/io_test.cc": "!tests", "tests/a.c": "!tests", "tests/fuzz/a.c": "!fuzzers", "read_fuzzer.c": "!fuzzers",
			"bench.c": "!benchmarks", "examples/reel.c": "!examples", "contrib/x/y.c": "!contrib", "src/third_party/z/z.c": "!vendored",
			"README.md": "!docs", "src/CMakeLists.txt": "!build", "autogen.sh": "!build", ".github/ci.yml": "!ci", "logo.png": "!data",
		},
		"web":              {"app/views.py": "*", "app/templates/a.html": "*", "app/forms/setup.py": "*", "setup.py": "!build", "a.spec.ts": "!tests", "static/x.min.js": "!vendored", "FooTest.java": "!tests"},
		"misleading name":  {"main.c": "*", "external/reel.c": "*", "external/more.c": "*", "tests/reel.c": "!tests"},
		"source elsewhere": {"include/codec.h": "*", "contrib/codec.c": "*", "examples/a.c": "!examples"},
		"only examples":    {"examples/a.c": "*", "tests/a.c": "!tests", "make.sh": "!build"},
		"only tests":       {"tests/a.c": "*", "README": "!docs"},
		"only scripts":     {"run.sh": "*"},
	} {
		t.Run(name, func(t *testing.T) {
			files := layout{}
			for file := range want {
				files[file] = code(10)
			}
			modules, _ := extend(t, pin(t, files), nil, nil)
			wantHomes(t, modules, want)
		})
	}
}

func TestScopeReadsBuildFiles(t *testing.T) {
	modules, _ := extend(t, pin(t, layout{
		"reel.c": code(10), "examples/play.c": code(10), "examples/CMakeLists.txt": "install(TARGETS play)\n",
		"demos/a.c": code(10), "demos/CMakeLists.txt": "# install(TARGETS a)\n",
		".gitmodules": "[submodule \"z\"]\n\tpath = src/z\n\turl = ../z\n", "src/z/z.c": code(10),
	}), nil, nil)
	wantHomes(t, modules, map[string]string{"examples/play.c": "*", "demos/a.c": "!examples", "src/z/z.c": "!vendored"})
	if z, _ := record.NewOwners(modules).Of("src/z/z.c"); !z.Vendored {
		t.Error("the submodule is not marked vendored")
	}
}

func TestExtendKeepsEdits(t *testing.T) {
	before := []record.Module{
		{Name: "Checks", OutOfScope: "mine", Paths: []string{"a_test.c"}},
		{Name: "wire", Note: "start here", Paths: []string{"src/old.c", "src/gone.c", "src/wire_in.c"}},
		{Name: "codec", Patterns: []string{"tiling"}, Paths: []string{"codec/"}},
		{Name: "empty", Paths: []string{"nothing/"}},
		{Name: "noted", Note: "was rewritten", Paths: []string{"legacy.c"}},
		{Name: "port", OutOfScope: "not shipped", Paths: []string{"port/*.c"}},
		{Name: "mixer", Paths: []string{"src/other.c"}},
	}
	original := fmt.Sprint(before)
	tree := pin(t, layout{
		"a_test.c": code(9), "b_test.c": code(9), "src/new.c": code(9), "src/wire_in.c": strings.Repeat("memcpy(a, b, n);\n", 9), "include/wire_in.h": code(9),
		"src/wire_out.c": code(9), "codecs/a.c": code(9), "port/a.c": code(9), "port/b.c": code(9), "port/c.cc": code(9), "src/other.c": code(9), "src/mixer.c": code(900),
	})
	after, changes := extend(t, tree, before, map[string]string{"src/old.c": "src/new.c", "codec/a.c": "codecs/a.c"})
	want := []record.Module{
		{Name: "Checks", OutOfScope: "mine", Paths: []string{"a_test.c", "b_test.c"}},
		{Name: "wire", Note: "start here", Paths: []string{"src/new.c", "src/wire_in.c", "include/", "src/wire_out.c"}},
		{Name: "codec", Patterns: []string{"tiling"}, Paths: []string{"codecs/"}},
		before[4],
		{Name: "port", OutOfScope: "not shipped", Paths: []string{"port/*.c", "port/c.cc"}},
		before[6],
		{Name: "src/mixer", Paths: []string{"src/mixer.c"}},
	}
	if diff := cmp.Diff(want, after); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(Changes{Added: []string{"src/mixer"}, Dropped: []string{"empty"}, Placed: 5, Renamed: 2, Removed: 3}, changes); diff != "" {
		t.Error(diff)
	}
	if fmt.Sprint(before) != original {
		t.Error("the caller's map was changed")
	}
}

func TestLinksAreMappedButNotRead(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "a.c"), []byte(code(3)), 0o644); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"b.c", "SECURITY.md", ".gitmodules"} {
		if err := os.Symlink("../outside", filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	tree := pinFolder(t, dir)
	modules, _ := extend(t, tree, nil, nil)
	wantHomes(t, modules, map[string]string{"a.c": "a", "b.c": "!data"})
	if got := Policy(tree); got != (record.Policy{}) {
		t.Errorf("policy %v", got)
	}
}

func TestRandomTreesStayMapped(t *testing.T) {
	folders := []string{"", "", "src/", "src/a b/", "include/", "tests/", "lib/x/y/", "vendor/z/", "é*/", "docs/", "_/"}
	stems := []string{"io", "io_read", "ioWrite", "gza", "gzb", "gzc", "test", "*", "[x]*", "-", "", "ünï", "misc", "build"}
	exts := []string{".c", ".c", ".h", ".py", ".md", ".inc", ".x"}
	for seed := range uint64(25) {
		r := rand.New(rand.NewPCG(seed, 1))
		name := func() string {
			return folders[r.IntN(len(folders))] + stems[r.IntN(len(stems))] + exts[r.IntN(len(exts))]
		}
		files, next, renames := layout{}, layout{}, map[string]string{}
		for range 1 + r.IntN(50) {
			file, text := name(), code(r.IntN(1<<r.IntN(12)+1))
			files[file] = text
			switch r.IntN(5) {
			case 0:
				renames[file] = name()
				next[renames[file]] = text
			case 1:
				next[name()] = text
			default:
				next[file] = text
			}
		}
		tree := pin(t, files)
		first, _ := extend(t, tree, nil, nil)
		if again, _ := extend(t, tree, nil, nil); !cmp.Equal(first, again) {
			t.Errorf("seed %d: two runs differ", seed)
		}
		if len(Languages(tree.Files)) > 0 && !slices.ContainsFunc(first, record.Module.InScope) {
			t.Errorf("seed %d: nothing is in scope", seed)
		}
		wantSizes(t, tree, first)
		tree = pin(t, next)
		second, _ := extend(t, tree, first, renames)
		if third, changes := extend(t, tree, second, renames); !cmp.Equal(second, third) || !cmp.Equal(changes, Changes{}) {
			t.Errorf("seed %d: a second run made %+v", seed, changes)
		}
	}
}

// wantSizes allows a big module only when files that cannot be parted make it so.
func wantSizes(t *testing.T, tree *source.Tree, modules []record.Module) {
	t.Helper()
	files := record.NewOwners(modules).Files(tree)
	for _, m := range modules {
		byStem, largest := map[string]int{}, 0
		for _, f := range files[m.Name] {
			byStem[stemOf(f.Path)] += f.Lines
			largest = max(largest, byStem[stemOf(f.Path)])
		}
		if lines := Lines(files[m.Name]); m.InScope() && lines > max(maxLines+minLines, largest)+scrapLines {
			t.Errorf("%s has %d lines", m.Name, lines)
		}
	}
}
