package toolchain

import (
	"regexp"
	"slices"
	"strings"

	"anvil/internal/prose"
)

var (
	errorLine   = regexp.MustCompile(`(?i)(^|[\s:])(fatal )?error( at .*)?:|undefined reference|: command not found|: not found|\bcannot find -l|No rule to make`)
	missingTool = regexp.MustCompile(`([\w.+-]+): (?:command )?not found`)
	missingPart = regexp.MustCompile(`'([^']+\.h\w*)' file not found|Could NOT find (\w+)|cannot find -l([\w+.-]+)|[Dd]ependency "([^"]+)" not found|[Pp]ackage '([^']+)'.* (?:not )?found`)
	packageOf   = map[string]string{"autoreconf": "autoconf automake libtool", "ninja": "ninja-build", "ctest": "cmake", "libtoolize": "libtool", "aclocal": "automake", "yacc": "bison", "lex": "flex"}
)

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
	shown := excerpt(output)
	if m := missingPart.FindStringSubmatch(shown); m != nil {
		return "the build lacks " + strings.Join(m[1:], "") + ": if a system package has it, install that and list it under depends.packages; "
	}
	if m := missingTool.FindStringSubmatch(shown); m != nil {
		install := m[1]
		if p, ok := packageOf[install]; ok {
			install = p
		}
		return "install " + install + "; "
	}
	if strings.Contains(shown, "resolve host") || strings.Contains(strings.ToLower(shown), "download") {
		return "the sandbox has no network: turn off the step that downloads, or add what it fetches under depends; "
	}
	return ""
}
