package toolchain

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"anvil/internal/codemap"
	"anvil/internal/record"
	"anvil/internal/source"
)

// project is where a build file was found.
type project struct {
	tree *source.Tree
	dir  string
	// shipsExamples is set if the map has examples in scope, as it does when they are the installed tools.
	shipsExamples bool
}

// A system is a way of building, known by a file at the project's root.
type system struct {
	name    string
	markers []string
	write   func(p project) (recipe, test string)
	// A file with a name like testsIn and a line like tests declares the target's tests.
	testsIn, tests *regexp.Regexp
}

func (s system) hasTests(tree *source.Tree) bool {
	return slices.ContainsFunc(tree.Files, func(f source.File) bool {
		return s.testsIn.MatchString(f.Path) && s.tests.MatchString(textOf(tree, ".", f.Path))
	})
}

var systems = []system{
	{"cmake", []string{"CMakeLists.txt"}, cmakeRecipe, regexp.MustCompile(`CMakeLists\.txt$|\.cmake$`), regexp.MustCompile(`(?i)\b(add_test|\w+_discover_tests)\s*\(`)},
	{"meson", []string{"meson.build"}, mesonRecipe, regexp.MustCompile(`meson\.build$`), regexp.MustCompile(`\btest\s*\(`)},
	{"autotools", []string{"configure", "configure.ac", "configure.in"}, autotoolsRecipe, regexp.MustCompile(`Makefile\.(am|in)$`), regexp.MustCompile(`(?m)^\s*TESTS\s*\+?=|^check(-local)?\s*:\s*($|[^c\s])`)},
	{"make", []string{"GNUmakefile", "Makefile", "makefile"}, makeRecipe, regexp.MustCompile(`[Mm]akefile$`), makeTest},
}

// Detect writes a recipe for a C or C++ tree. Any other tree gets none.
func Detect(tree *source.Tree, modules []record.Module) record.Build {
	owners := record.NewOwners(modules)
	var code []source.File
	for _, f := range tree.Files {
		if m, _ := owners.Of(f.Path); IsNative(f.Path) && f.Link == "" && (m.InScope() || m.Vendored) {
			code = append(code, f)
		}
	}
	if len(code) == 0 {
		return record.Build{}
	}
	for _, dir := range projectDirs(code) {
		for _, s := range systems {
			if !slices.ContainsFunc(s.markers, func(m string) bool { return has(tree, dir, m) }) {
				continue
			}
			recipe, test := s.write(project{tree, dir, slices.ContainsFunc(code, func(f source.File) bool { return exampleDir.MatchString(f.Path) })})
			if !s.hasTests(tree) {
				test = ""
			}
			if dir != "." {
				cd := "cd " + shellquote.Join("./"+dir) + "\n"
				if recipe = cd + recipe; test != "" {
					test = cd + test
				}
			}
			return record.Build{System: s.name, Recipe: recipe, Test: test}
		}
	}
	return record.Build{System: "bare", Recipe: bareRecipe(tree, code)}
}

// Redetect carries a build over to another tree. What a person edited stays as it is.
func Redetect(build record.Build, from *source.Tree, fromMap []record.Module, to *source.Tree, toMap []record.Module) record.Build {
	was, now := Detect(from, fromMap), Detect(to, toMap)
	if strings.TrimSpace(build.Recipe) == strings.TrimSpace(was.Recipe) && now.Recipe != "" {
		build.System, build.Recipe = now.System, now.Recipe
	}
	if strings.TrimSpace(build.Test) == strings.TrimSpace(was.Test) {
		build.Test = now.Test
	}
	return build
}

// IsNative reports whether a file is C or C++.
func IsNative(file string) bool {
	language := codemap.Language(file)
	return language == "c" || language == "cpp"
}

// projectDirs lists where a build file may stand: the root, the folders that projects keep them
// in, and then a folder that holds most of the code.
func projectDirs(code []source.File) []string {
	dirs := []string{".", "build/cmake", "build/meson", "cmake", "build"}
	lines, total := map[string]int{}, 0
	for _, f := range code {
		total += f.Lines
		for dir := path.Dir(f.Path); dir != "."; dir = path.Dir(dir) {
			lines[dir] += f.Lines
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(lines)) {
		if 2*lines[dir] > total {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func has(tree *source.Tree, dir, name string) bool {
	_, ok := tree.File(path.Join(dir, name))
	return ok
}

func textOf(tree *source.Tree, dir string, names ...string) string {
	var all strings.Builder
	for _, name := range names {
		text, _ := tree.ReadFile(path.Join(dir, name)) // a file that is not there adds nothing
		all.Write(text)
	}
	return all.String()
}

var (
	cmakeOption = regexp.MustCompile(`(?im)^\s*(?:cmake_dependent_)?option\s*\(\s*(\w+)`)
	mesonOption = regexp.MustCompile(`option\s*\(\s*'([\w-]+)'\s*,[^)]*?type\s*:\s*'(boolean|feature)'`)
	testOption  = regexp.MustCompile(`(?i)(^|[_-])(unit_?)?test(s|ing)?$`)
	extraOption = regexp.MustCompile(`(?i)(^|[_-])(examples?|samples?|demos?|docs?|documentation|bench(marks?)?|werror)$`)
	negative    = regexp.MustCompile(`(?i)(^|[_-])(no|skip|disable|without)[_-]`)
	slowTests   = regexp.MustCompile(`(?i)fuzz|valgrind|long|slow|perf|extra|cuda|gpu`)
	exampleDir  = regexp.MustCompile(`(?i)(^|/)examples?/`)
	makeTest    = regexp.MustCompile(`(?m)^(check|tests?)\s*:`)
)

// switches turns off the options for what is not the library, and with tests turns those on.
func (p project) switches(declared [][]string, tests bool, spell func(option []string, on bool) string) string {
	var out []string
	for _, option := range declared {
		name := option[1]
		if p.shipsExamples && strings.Contains(strings.ToLower(name), "example") {
			continue
		}
		if isTest := testOption.MatchString(name); isTest || extraOption.MatchString(name) {
			on := tests && isTest && !slowTests.MatchString(name)
			if word := spell(option, on != negative.MatchString(name)); !slices.Contains(out, word) {
				out = append(out, word)
			}
		}
	}
	if len(out) == 0 {
		return ""
	}
	return " \\\n  " + strings.Join(out, " ")
}

func cmakeRecipe(p project) (recipe, test string) {
	declared := append([][]string{{"", "BUILD_TESTING"}}, cmakeOption.FindAllStringSubmatch(textOf(p.tree, p.dir, "CMakeLists.txt"), -1)...)
	spell := func(option []string, on bool) string {
		return "-D" + option[1] + map[bool]string{true: "=ON", false: "=OFF"}[on]
	}
	const build = " $OPTIONS\ncmake --build \"$WORK/build\" --parallel \"$(nproc)\"\n"
	recipe = `cmake -S . -B "$WORK/build" -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_PREFIX="$PREFIX" \` + "\n" +
		`  -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON` + p.switches(declared, false, spell) + build +
		`cmake --install "$WORK/build" || true` + "\n"
	test = `cmake -S . -B "$WORK/build"` + p.switches(declared, true, spell) + build +
		`ctest --test-dir "$WORK/build" --output-on-failure --no-tests=error` + "\n"
	return recipe, test
}

func mesonRecipe(p project) (recipe, test string) {
	declared := mesonOption.FindAllStringSubmatch(textOf(p.tree, p.dir, "meson_options.txt", "meson.options"), -1)
	spell := func(option []string, on bool) string {
		if option[2] == "feature" {
			return "-D" + option[1] + map[bool]string{true: "=enabled", false: "=disabled"}[on]
		}
		return fmt.Sprintf("-D%s=%t", option[1], on)
	}
	const setup = `meson setup "$WORK/build" --wrap-mode=nodownload --prefix="$PREFIX" --libdir=lib -Db_pch=false`
	recipe = setup + p.switches(declared, false, spell) + " $OPTIONS\n" +
		`meson compile -C "$WORK/build"` + "\n" + `meson install -C "$WORK/build" || true` + "\n"
	test = setup + p.switches(declared, true, spell) + " $OPTIONS\n" +
		`meson test -C "$WORK/build" --print-errorlogs | tee "$WORK/tests.log"` + "\n" + `grep -Eq '^Ok: +[1-9]' "$WORK/tests.log"` + "\n"
	return recipe, test
}

func autotoolsRecipe(p project) (recipe, test string) {
	var steps string
	switch {
	case has(p.tree, p.dir, "configure"):
	case has(p.tree, p.dir, "autogen.sh"):
		steps = "autoreconf -fi || NOCONFIGURE=1 bash ./autogen.sh\n"
	default:
		steps = "autoreconf -fi\n"
	}
	steps += "chmod +x configure\n" + `./configure --prefix="$PREFIX" $OPTIONS` + "\n" + `make -j"$(nproc)"` + "\n"
	return steps + "make install || true\n", steps + "make check\n"
}

func makeRecipe(p project) (recipe, test string) {
	const run = `make CC="$CC" CXX="$CXX" $OPTIONS`
	recipe = run + ` -j"$(nproc)"` + "\n" + run + ` install PREFIX="$PREFIX" prefix="$PREFIX" || true` + "\n"
	if m := makeTest.FindStringSubmatch(textOf(p.tree, p.dir, "GNUmakefile", "Makefile", "makefile")); m != nil {
		test = run + "\n" + run + " " + m[1] + "\n"
	}
	return recipe, test
}

var (
	otherPlatform  = regexp.MustCompile(`(?i)(^|[/_.-])(win32|win64|windows|msvc|darwin|macos|osx|os2|vms|wasm)([/_.-]|$)`)
	includedSource = regexp.MustCompile(`(?m)^\s*#\s*include\s*"(?:[^"]*/)?([^"/]+\.(?:c|cc|cpp|cxx))"`)
	implementation = regexp.MustCompile(`(?m)^\s*#\s*if(?:def\s+|\s+defined\s*\(?\s*)(\w+_IMPL(?:EMENTATION)?)\b`)
)

// bareRecipe compiles every source file in the folders that hold the library's code.
func bareRecipe(tree *source.Tree, code []source.File) string {
	dirs, included, units := map[string]bool{".": true}, map[string]bool{}, map[string]bool{}
	var headerUnits []string
	for _, f := range code {
		text := textOf(tree, ".", f.Path)
		for _, m := range includedSource.FindAllStringSubmatch(text, -1) {
			included[m[1]] = true
		}
		if languageOf(f.Path) != "" || otherPlatform.MatchString(f.Path) {
			continue
		}
		// A header in include/lib may be named as "lib/x.h" or as "x.h".
		dirs[path.Dir(f.Path)], dirs[path.Dir(path.Dir(f.Path))] = true, true
		if m := implementation.FindStringSubmatch(text); m != nil {
			compiler := map[string]string{"c": "$CC $CFLAGS -x c", "cpp": "$CXX $CXXFLAGS -x c++"}[codemap.Language(f.Path)]
			headerUnits = append(headerUnits, fmt.Sprintf(`%s "${include[@]}" -D%s -c %s -o "$WORK/unit.o"`+"\n", compiler, m[1], shellquote.Join("./"+f.Path)))
		}
	}
	for _, f := range code {
		if languageOf(f.Path) != "" && !included[path.Base(f.Path)] && !otherPlatform.MatchString(f.Path) {
			units["./"+f.Path] = true
		}
	}
	var flags []string
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		flags = append(flags, "-I"+dir)
	}
	recipe := "include=(" + shellquote.Join(flags...) + ")\n"
	if len(units) == 0 {
		return recipe + strings.Join(headerUnits, "")
	}
	recipe += "sources=(\n"
	for _, unit := range slices.Sorted(maps.Keys(units)) {
		recipe += "  " + shellquote.Join(unit) + "\n"
	}
	return recipe + `)
for file in "${sources[@]}"; do
  case $file in
    *.c) $CC $CFLAGS "${include[@]}" $OPTIONS -c "$file" -o "$WORK/unit.o" ;;
    *) $CXX $CXXFLAGS -std=gnu++17 "${include[@]}" $OPTIONS -c "$file" -o "$WORK/unit.o" ;;
  esac
done
`
}
