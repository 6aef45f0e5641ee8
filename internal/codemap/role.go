package codemap

import (
	"path"
	"slices"
	"strings"

	"anvil/internal/source"
)

// role is what a file is for. Each role but product names a module that is out of scope.
type role string

const (
	product    role = ""
	contrib    role = "contrib"
	examples   role = "examples"
	build      role = "build"
	docs       role = "docs"
	assets     role = "data"
	vendored   role = "vendored"
	benchmarks role = "benchmarks"
	fuzzers    role = "fuzzers"
	tests      role = "tests"
	ci         role = "ci"
)

// sideRoles runs from the likeliest to hide the product to the least.
var sideRoles = []role{contrib, examples, build, docs, assets, vendored, benchmarks, fuzzers, tests, ci}

var reasons = map[role]string{
	contrib:    "bindings and contributed code, apart from the main product",
	examples:   "examples that are not installed",
	build:      "build files and maintainers' scripts",
	docs:       "documentation",
	assets:     "data and tables of constants",
	vendored:   "third-party code, to be studied as its own target",
	benchmarks: "benchmarks",
	fuzzers:    "fuzzing harnesses and their inputs",
	tests:      "tests and their data",
	ci:         "continuous integration and repository settings",
}

// plainFolders mean the same at any depth.
var plainFolders = index(map[role]string{
	tests:      "test tests testsuite testsuites testdata unittest unittests __tests__ __mocks__ e2e cypress regress",
	fuzzers:    "fuzz fuzzer fuzzers fuzzing ossfuzz oss-fuzz oss_fuzz",
	benchmarks: "benchmark benchmarks benches",
	examples:   "examples",
	vendored:   "vendor vendored _vendor third_party third-party thirdparty 3rdparty 3rd_party 3rd-party node_modules bower_components site-packages",
})

// outerFolders are ordinary words, which inside a source folder name a part of the product.
var outerFolders = index(map[role]string{
	tests:      "testing spec specs fixtures t regression",
	benchmarks: "bench perf",
	examples:   "example sample samples demo demos tutorial tutorials",
	docs:       "doc docs documentation man manual website doxygen",
	build:      "build builds cmake m4 autotools build-aux scripts script packaging debian docker dist msvc xcode devtools migrations",
	ci:         "ci",
	contrib:    "contrib bindings binding wrappers wrapping swig",
	vendored:   "deps external externals extern subprojects venv",
})

// sourceFolders hold the product, and say nothing in a module's name.
var sourceFolders = set("src source sources lib libs library include inc app internal pkg core main packages")

// folderRole judges a folder by its name alone.
func folderRole(name string, inSource bool) role {
	name = strings.ToLower(name)
	if r, ok := plainFolders[name]; ok {
		return r
	}
	if r, ok := outerFolders[name]; ok && !inSource {
		return r
	}
	if name[0] == '.' {
		return ci
	}
	if strings.ContainsAny(name, "-_") {
		parts := words(name)
		if slices.Contains(parts, "ci") {
			return ci
		}
		return wordRole(parts)
	}
	return product
}

var roleWords = index(map[role]string{
	tests:      "test tests unittest unittests conftest testutil testutils testhelper selftest runtest runtests",
	fuzzers:    "fuzz fuzzer fuzzers",
	benchmarks: "bench benchmark benchmarks",
	examples:   "example examples demo",
})

// wordRole looks at the two ends of a name, as in foo_test, fuzz_foo and FooTest.
func wordRole(name []string) role {
	if len(name) == 0 {
		return product
	}
	if r := roleWords[strings.TrimRight(name[0], "0123456789")]; r != product {
		return r
	}
	return roleWords[strings.TrimRight(name[len(name)-1], "0123456789")]
}

var (
	buildScripts    = set("setup.py noxfile.py conanfile.py build.rs build.zig gruntfile.js gulpfile.js")
	buildNames      = set("makefile gnumakefile cmakelists cmakepresets configure meson meson_options build workspace module dockerfile containerfile docker-compose package package-lock go cargo pom pyproject setup requirements tox manifest composer gemfile rakefile tsconfig vcpkg sconstruct make_vms")
	buildExtensions = set(".cmake .cmakein .in .am .ac .m4 .mk .mak .make .ninja .gn .gni .gyp .bazel .bzl .gradle .sln .vcxproj .vcproj .filters .props .def .map .sym .rc .pc .spec .bat .cmd .lock .toml .cfg .supp .podspec")
	docNames        = set("readme license licence copying copyright notice authors contributors contributing changelog changes news history thanks todo install faq index security maintainers credits patents version howto-release")
	docExtensions   = set(".md .markdown .rst .adoc .txt .pdf .tex .texi .dox .pod .man .1 .3 .5 .7 .8")
	ciNames         = set("appveyor azure-pipelines codecov jenkinsfile")
)

// minifiedLine is a mean length of line, in bytes, that only a bundler writes.
const minifiedLine = 250

// fileRole judges a file without reading it.
func fileRole(f source.File) role {
	base := strings.ToLower(path.Base(f.Path))
	first, rest, _ := strings.Cut(base, ".")
	if languageOf(f) != "" {
		switch {
		case Language(base) == "javascript" && (strings.Contains(base, ".min.") || strings.Contains(base, ".bundle.") || f.Size > minifiedLine*int64(f.Lines+4)):
			return vendored
		case strings.HasPrefix(rest, "spec.") || strings.Contains(rest, ".spec."):
			return tests
		case first == "" || buildScripts[base] && strings.Count(f.Path, "/") <= 1 || rest == "config.js" || rest == "config.mjs":
			return build
		}
		return wordRole(words(stemOf(f.Path)))
	}
	switch ext := path.Ext(base); {
	case first == "" || ciNames[first]:
		return ci
	case buildNames[first] && ext != ".md" || buildExtensions[ext]:
		return build
	case docExtensions[ext] || docNames[first] && rest == "" || strings.HasPrefix(base, "readme"):
		return docs
	}
	return assets
}
