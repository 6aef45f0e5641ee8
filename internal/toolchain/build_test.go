package toolchain_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"anvil/internal/anviltest"
	"anvil/internal/crash"
	"anvil/internal/failure"
	"anvil/internal/record"
	"anvil/internal/targets"
	"anvil/internal/toolchain"
	"anvil/internal/workspace"
)

var library = map[string]string{
	"include/peek.h": "#include <stddef.h>\nint peek(const char *data, size_t size);\n",
	"src/peek.c":     "#include <math.h>\n#include \"peek.h\"\nint peek(const char *data, size_t size) { return data[size + EXTRA] + (int)cbrt(size); }\n",
}

var driver = toolchain.Driver{Name: "driver.c", Source: []byte(`#include "peek.h"
int LLVMFuzzerTestOneInput(const char *data, size_t size) { volatile int kept = peek(data, size); return 0; }`)}

func with(base, more map[string]string) map[string]string {
	all := maps.Clone(base)
	maps.Copy(all, more)
	return all
}

// fault builds the target peek and returns what the driver shows on it.
func fault(t *testing.T, w *workspace.Workspace, config string) (targets.Built, toolchain.Fault) {
	t.Helper()
	built, err := targets.Build(t.Context(), w, anviltest.Checker(t, w).TC, "peek", config)
	anviltest.Must(t, err)
	l, err := built.Build.Library(t.Context(), toolchain.Release)
	anviltest.Must(t, err)
	p, err := l.Replayer(t.Context(), driver)
	anviltest.Must(t, err)
	defer p.Close()
	run, err := p.Run(t.Context(), []byte("four"), toolchain.Replay{})
	anviltest.Must(t, err)
	f, _ := run.Fault()
	return built, f
}

func edit(t *testing.T, w *workspace.Workspace, name string, change func(*record.Target)) {
	t.Helper()
	_, err := workspace.Update(w, workspace.TargetPath(name), change)
	anviltest.Must(t, err)
}

func TestEachBuildSystem(t *testing.T) {
	t.Parallel()
	for system, files := range map[string]map[string]string{
		"cmake": {"CMakeLists.txt": `cmake_minimum_required(VERSION 3.13)
project(peek C)
option(PEEK_EXAMPLES "" ON)
if(PEEK_EXAMPLES)
  message(FATAL_ERROR "the examples need the network")
endif()
add_library(peek SHARED src/peek.c)
add_library(peek_static STATIC src/peek.c)
include_directories(include)
add_compile_definitions(EXTRA=0)
install(FILES include/peek.h TYPE INCLUDE)`},
		"meson": {"meson.build": "project('peek', 'c', default_options: 'werror=true')\nm = meson.get_compiler('c').find_library('m')\n" +
			"library('peek', 'src/peek.c', include_directories: 'include', c_args: '-DEXTRA=0', dependencies: m)\ninstall_headers('include/peek.h')\n"},
		"autotools": {
			"configure.ac": "AC_INIT([peek],[1])\nAM_INIT_AUTOMAKE([foreign subdir-objects])\nAC_PROG_CC\nAC_PROG_RANLIB\nAC_DEFINE([EXTRA],[0])\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
			"Makefile.am":  "lib_LIBRARIES = libpeek.a\nlibpeek_a_SOURCES = src/peek.c\nAM_CPPFLAGS = -I$(srcdir)/include\ninclude_HEADERS = include/peek.h\n",
		},
		"make": {"Makefile": "all:\n\tcd src && gcc -Werror -Wall -I ../include -D EXTRA=0 -c peek.c\n"},
		"bare": {"src/peek.c": "#define EXTRA 0\n" + library["src/peek.c"], "src/win32.c": "#include <windows.h>\n"},
	} {
		t.Run(system, func(t *testing.T) {
			t.Parallel()
			w := anviltest.Workspace(t)
			target := anviltest.Target(t, w, "peek", anviltest.Write(t, t.TempDir(), with(library, files)))
			built, f := fault(t, w, "")
			if target.Build.System != system || target.Build.Test != "" || built.Files != 1 || !slices.Equal(built.PublicHeaders, []string{"include/peek.h"}) {
				t.Errorf("detected %+v, built %+v", target.Build, built)
			}
			if f.Report.Kind != crash.HeapBufferOverflow || f.Stack[0] != (record.Frame{Function: "peek", File: "src/peek.c", Line: 3 + strings.Count(files["src/peek.c"], "#define")}) {
				t.Errorf("saw %s at %+v", f.Report.Kind, f.Stack)
			}
		})
	}
}

func TestRecipeSeesOSSFuzzAndNothingOfTheUser(t *testing.T) {
	t.Setenv("SECRET", "the user's")
	w := anviltest.Workspace(t)
	dir := anviltest.Write(t, t.TempDir(), library)
	anviltest.Target(t, w, "peek", dir)
	anviltest.Must(t, w.WriteFile(workspace.HarnessesDir("peek")+"/peek_fuzzer.c", driver.Source))
	edit(t, w, "peek", func(target *record.Target) {
		target.Build.Recipe = `test -z "${SECRET:-}"; test ! -e ` + w.Root + `; test ! -e ` + w.Config.Dir + `
cd $SRC/peek
echo 'int peek() { return 0; }' >edited && cp src/peek.c kept && $CC $CFLAGS -DEXTRA=0 -Iinclude -c src/peek.c -o $WORK/peek.o && cp edited src/peek.c
$CC $CFLAGS -Iinclude -c $SRC/peek_fuzzer.c -o $WORK/fuzzer.o
$CXX $CXXFLAGS $WORK/fuzzer.o $WORK/peek.o $LIB_FUZZING_ENGINE -o $OUT/peek_fuzzer`
	})
	built, f := fault(t, w, "")
	if !f.Keyed() || !slices.Equal(built.Edited, []string{"src/peek.c"}) {
		t.Errorf("the pinned code was not what ran: %+v, %+v", built, f.Report.Kind)
	}
	if text, _ := os.ReadFile(filepath.Join(dir, "src/peek.c")); string(text) != library["src/peek.c"] {
		t.Error("the user's source changed")
	}
}

func TestConfigurationsAndDependencies(t *testing.T) {
	t.Parallel()
	w := anviltest.Workspace(t)
	anviltest.Target(t, w, "base", anviltest.Write(t, t.TempDir(), map[string]string{
		"base.h": "int base(void);\n", "base.c": "int base(void) { return 0; }\n",
		"Makefile": "all: base.o\n\tar rcs libbase.a base.o\ninstall:\n\tinstall -D base.h $(PREFIX)/include/base.h\n\tinstall -D libbase.a $(PREFIX)/lib/libbase.a\n",
	}))
	anviltest.Target(t, w, "peek", anviltest.Write(t, t.TempDir(), with(library, map[string]string{
		"src/peek.c":  "#include <base.h>\n#include \"peek.h\"\nint peek(const char *d, size_t n) {\n#ifdef RARE\nreturn d[n + base()];\n#endif\nreturn 0; }\n",
		"rare/rare.c": "int rare(void) { return 1; }\n",
	})))
	edit(t, w, "peek", func(target *record.Target) {
		target.Depends = record.Depends{Targets: []string{"base"}, Packages: []string{"binutils"}}
		target.Build.Recipe = "! touch $DEPS/base/include/x || exit 1\n$CC $CFLAGS -Iinclude -c src/peek.c $OPTIONS"
		target.Build.Configs = []record.Config{{Name: "rare", CFlags: "-DRARE", Options: "rare/rare.c"}}
		target.Modules = []record.Module{{Name: "peek", Paths: []string{"src/", "include/"}}, {Name: "rare", Paths: []string{"rare/"}}}
	})
	usual, none := fault(t, w, "")
	rare, some := fault(t, w, "rare")
	if none.Keyed() || !some.Keyed() || !slices.Equal(usual.LeftOut, []string{"rare"}) || len(rare.LeftOut) > 0 {
		t.Errorf("default: %v, %v; rare: %v, %v", none.Keyed(), usual.LeftOut, some.Keyed(), rare.LeftOut)
	}
	if d := rare.Dependencies; len(d) != 2 || len(strings.Fields(d[0])) != 2 || !strings.HasPrefix(d[1], "target base ") {
		t.Errorf("dependencies are not versioned: %q", d)
	}
	for want, change := range map[string]func(*record.Target){
		"depend on each other: peek → base → peek": func(base *record.Target) { base.Depends = record.Depends{Targets: []string{"peek"}} },
		"no-such-package, which is not installed":  func(base *record.Target) { base.Depends = record.Depends{Packages: []string{"no-such-package"}} },
	} {
		edit(t, w, "base", change)
		if _, err := targets.Build(t.Context(), w, anviltest.Checker(t, w).TC, "peek", ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestFailedBuildShowsTheCompilersErrorAndTheRecipe(t *testing.T) {
	t.Parallel()
	w := anviltest.Workspace(t)
	anviltest.Target(t, w, "peek", anviltest.Write(t, t.TempDir(), with(library, map[string]string{"src/peek.c": "#include <absent.h>\n"})))
	_, err := targets.Build(t.Context(), w, anviltest.Checker(t, w).TC, "peek", "")
	hint := failure.HintOf(err)
	if failure.KindOf(err) != failure.CouldNotRun || !strings.Contains(err.Error(), "src/peek.c:1:10: fatal error: 'absent.h' file not found") ||
		!strings.Contains(hint, "lacks absent.h") || !strings.Contains(hint, "data/targets/peek.md:12") {
		t.Errorf("%v\n%s", err, hint)
	}
}

func TestFailedBuildNamesItsCure(t *testing.T) {
	t.Parallel()
	const cmake, meson = "cmake_minimum_required(VERSION 3.13)\nproject(peek NONE)\n", "project('peek', 'c')\n"
	for want, files := range map[string]map[string]string{
		"needs CMake 99.1 or later":    {"CMakeLists.txt": "cmake_minimum_required(VERSION 99.1)\n"},
		"needs Meson 99.0 or later":    {"meson.build": "project('peek', meson_version: '>=99.0')\n"},
		"source lacks third_party/dep": {"CMakeLists.txt": cmake + "add_subdirectory(third_party/dep)\n"},
		"build lacks Absent:":          {"CMakeLists.txt": cmake + "find_package(Absent REQUIRED)\n"},
		"build lacks absent:":          {"meson.build": meson + "meson.get_compiler('c').find_library('absent')\n"},
		"install absentgen;":           {"meson.build": "project('peek')\nfind_program('absentgen')\n"},
		"install absent-tool;":         {"Makefile": "all:\n\tabsent-tool x\n"},
		"lacks the macro AX_ABSENT":    {"configure.ac": "AC_INIT([peek],[1])\nAX_ABSENT([a],[b])\nAC_OUTPUT\n"},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			w := anviltest.Workspace(t)
			anviltest.Target(t, w, "peek", anviltest.Write(t, t.TempDir(), with(library, files)))
			_, err := targets.Build(t.Context(), w, anviltest.Checker(t, w).TC, "peek", "")
			if hint := failure.HintOf(err); !strings.Contains(hint, want) {
				t.Errorf("%v\n%s", err, hint)
			}
		})
	}
}

func TestDamagedCacheGivesTheSameAnswer(t *testing.T) {
	t.Parallel()
	w := anviltest.Workspace(t)
	anviltest.Target(t, w, "peek", anviltest.Write(t, t.TempDir(), with(library, map[string]string{"Makefile": "all:\n\t$(CC) -DEXTRA=0 -Iinclude -c src/peek.c\n"})))
	_, want := fault(t, w, "")
	for _, suffix := range []string{".a", ".c", ".h", ".json", ""} {
		anviltest.Must(t, filepath.WalkDir(w.Cache(), func(path string, e os.DirEntry, err error) error {
			if err == nil && e.Type().IsRegular() && strings.HasSuffix(path, suffix) {
				_ = os.Chmod(path, 0o644)
				return os.WriteFile(path, []byte("damaged"), 0o644)
			}
			return err
		}))
		if _, got := fault(t, w, ""); !want.Keyed() || !got.Signature.Equal(want.Signature) {
			t.Errorf("after damage to *%s: %v, want %v", suffix, got.Signature, want.Signature)
		}
	}
}
