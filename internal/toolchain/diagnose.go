package toolchain

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"anvil/internal/prose"
)

var (
	errorLine = regexp.MustCompile(`(?i)(^|[\s:])(fatal )?error( at .*)?:|undefined reference|: command not found|: not found|\bcannot find -l|No rule to make|syntax error near`)
	packageOf = map[string]string{"autoreconf": "autoconf automake libtool", "ninja": "ninja-build", "ctest": "cmake", "libtoolize": "libtool", "aclocal": "automake", "yacc": "bison", "lex": "flex"}
)

// cures pairs what build tools say with the advice for it, in which NAME is what the pattern's groups caught.
// The first that matches is taken.
var cures = []struct {
	symptom *regexp.Regexp
	advice  string
}{
	{
		regexp.MustCompile(`(CMake \S+) or higher is required|(Meson) version is \S+ but project requires >?=?( ?\S+)|(Autoconf version \S+) or higher is required`),
		"the project needs NAME or later: install that, or write a recipe for another of its build systems",
	},
	{
		regexp.MustCompile(`given source "([^"]+)" which is not an existing directory|source directory (\S+) does not contain a CMakeLists|Non-?existent build file '([^']+)/meson.build'`),
		"the pinned source lacks NAME: if that is a submodule, run `git submodule update --init --recursive` in a checkout and pin that",
	},
	{
		regexp.MustCompile("possibly undefined macro: (\\w+)|configure: line \\d+: `\\s*([A-Z]+_\\w+)\\("),
		"autoconf lacks the macro NAME: install the package that has it (autoconf-archive for AX_, pkg-config for PKG_, libtool for LT_)",
	},
	{
		regexp.MustCompile(`'([^']+\.h\w*)' file not found|Could NOT find (\w+)|configuration file provided by "([^"]+)"|cannot find -l([\w+.-]+)|` +
			`(?:[Dd]ependency|library|[Pp]ackage) ["']([^"']+)["'](?:,[^.]*,)? (?:not )?found`),
		"the build lacks NAME: if a system package has it, install that and list it under depends.packages",
	},
	{
		regexp.MustCompile(`([\w.+-]+): (?:command )?not found|Program '([^']+)' not found|make(?:\[\d+\])?: ([\w.+-]+): No such file or directory make\S* \*\*\* \S+ \S+ Error 127`),
		"install NAME",
	},
	{
		regexp.MustCompile(`(?i)resolve host|download`),
		"the sandbox has no network: turn off the step that downloads, or add what it fetches under depends",
	},
}

// excerpt shows a tool's first error with what follows it, or else the end of its output.
func excerpt(output []byte) string {
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	first := slices.IndexFunc(lines, errorLine.MatchString)
	if first < 0 {
		return lastLines(output, 12)
	}
	return indented(lines[first:min(first+10, len(lines))])
}

func lastLines(output []byte, n int) string {
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	return indented(lines[max(len(lines)-n, 0):])
}

func indented(lines []string) string {
	out := make([]string, len(lines))
	for i, line := range lines {
		out[i] = "  " + prose.Clip(prose.Text(strings.TrimRight(line, "\r")), 300)
	}
	return strings.Join(out, "\n")
}

// cure names the likely mend for a failed build, as the start of a hint.
func cure(output []byte) string {
	// Tools wrap their messages at any word.
	shown := strings.Join(strings.Fields(excerpt(output)), " ")
	for _, c := range cures {
		if m := c.symptom.FindStringSubmatch(shown); m != nil {
			name := strings.Join(strings.Fields(strings.Join(m[1:], " ")), " ")
			return strings.Replace(c.advice, "NAME", cmp.Or(packageOf[name], name), 1) + "; "
		}
	}
	return ""
}
