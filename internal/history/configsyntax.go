package history

import (
	"fmt"
	"regexp"
	"strings"
)

// setting is one line of git's configuration. Its section and key are lower-case.
type setting struct{ section, subsection, key, value string }

// go-git's parser is not used: it loses the order that includes depend on, and rejects
// files that git accepts, such as one with `[branch.main]` or a Latin-1 comment.
var (
	// One of: space, a comment, a section header, a key and its value.
	configToken = regexp.MustCompile(`^(?:\s+|[#;].*` +
		`|\[([\w.-]+)(?:[ \t]+"((?:[^"\\\n]|\\.)*)")?\]` +
		`|([A-Za-z][\w-]*)[ \t]*(?:=((?:[^"\\#;\n]|\\(?s:.)|"(?:[^"\\\n]|\\(?s:.))*")*))?)`)
	configEscapes = strings.NewReplacer("\\\n", "", `\\`, `\`, `\"`, `"`, `\n`, "\n", `\t`, "\t", `\b`, "\b", `"`, "")
)

func parseConfig(file string) ([]setting, error) {
	text := strings.ReplaceAll(strings.TrimPrefix(file, "\ufeff"), "\r\n", "\n")
	var settings []setting
	var s setting
	for line := 1; text != ""; {
		m := configToken.FindStringSubmatch(text)
		switch {
		case m == nil:
			return nil, fmt.Errorf("line %d is malformed", line)
		case m[1] != "":
			s.section, s.subsection = strings.ToLower(m[1]), configEscapes.Replace(m[2])
		case m[3] != "":
			s.key, s.value = strings.ToLower(m[3]), configEscapes.Replace(strings.Trim(m[4], " \t"))
			settings = append(settings, s)
		}
		line += strings.Count(m[0], "\n")
		text = text[len(m[0]):]
	}
	return settings, nil
}
