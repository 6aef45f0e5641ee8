package exchange

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"anvil/internal/crash"
	"anvil/internal/disclosure"
	"anvil/internal/failure"
	"anvil/internal/toolchain"
)

// settings are what the script knows of the fault. They come from the receipt that showed it.
type settings struct {
	Name, Driver, Control string
	Kind, Says, Function  string
	Runs, Seconds         int
	Flags, LinkFlags      []string
	DriverFlags           []string
	Libraries, Extras     []string
	ASan, UBSan           string
	Needs                 string // the other targets that it was linked with
}

var (
	summaryWord = regexp.MustCompile(`(?m)^SUMMARY: \w+Sanitizer: ([A-Za-z][\w-]*)`)
	libraryFile = regexp.MustCompile(`^/(?:usr|lib|opt)\b.*/lib([^/]+?)\.(?:a|so[.\d]*)$`)
	buildFlag   = regexp.MustCompile(`^-[ODUfgw]`)
	pathFlag    = regexp.MustCompile(`^(-I|-i[a-z]+)(/.*)$`)
)

func settingsOf(a disclosure.Account) (settings, error) {
	r := a.Shown
	s := settings{Name: a.Target, Driver: a.Driver, Kind: r.Signature.Kind, Says: r.Signature.Kind, Runs: 10, Seconds: int(toolchain.InputTime.Seconds())}
	if a.Control != "" {
		s.Control = "control"
	}
	if r.Flaky {
		s.Runs = 100
	}
	if len(r.Signature.Frames) > 0 {
		s.Function = disclosure.Unqualified(r.Signature.Frames[0])
	}
	switch kind := crash.Kind(s.Kind); kind {
	case crash.Leak:
		s.Says = "leaked"
	case crash.Timeout, crash.OutOfMemory:
		s.Function = a.Target // they are keyed on the driver, and on no function of the target
	default:
		if m := summaryWord.FindStringSubmatch(a.Trace); m != nil {
			s.Says = m[1]
		}
	}
	for _, option := range toolchain.SanitizerOptions(crash.Kind(s.Kind) == crash.Leak) {
		name, value, _ := strings.Cut(strings.Replace(option, "symbolize=0", "symbolize=1:allow_addr2line=1", 1), "=")
		*map[string]*string{"ASAN_OPTIONS": &s.ASan, "UBSAN_OPTIONS": &s.UBSan}[name] = value
	}
	s.ASan += fmt.Sprintf(":hard_rss_limit_mb=%d", toolchain.InputMemoryMB)
	s.Needs = strings.Join(a.Of.Depends.Targets, ", ")
	for _, m := range a.Of.Modules {
		if !m.InScope() && !m.Vendored {
			s.Extras = append(s.Extras, extras(m.Paths)...)
		}
	}
	for _, command := range r.Commands {
		words, _ := shellquote.Split(command) // anvil joined them
		switch {
		case slices.Contains(words, "/out/source/"+a.Driver):
			s.takeCompile(words[1:])
		case slices.Contains(words, "-no-pie"):
			s.takeLink(words)
		}
	}
	if len(s.Flags) == 0 || len(s.LinkFlags) == 0 {
		return s, failure.No("the receipt of %s does not say how its driver was built", a.ID).Hint("run `anvil verify %s`", a.ID)
	}
	return s, nil
}

// extras keeps the entries of the map that can name a compiled file.
func extras(entries []string) (kept []string) {
	for _, entry := range entries {
		entry = strings.TrimSuffix(strings.TrimPrefix(entry, "./"), "/")
		if base := entry[strings.LastIndex(entry, "/")+1:]; toolchain.IsDriverName(base) || !strings.Contains(base, ".") {
			kept = append(kept, entry)
		}
	}
	return kept
}

// takeCompile splits the driver's command where its own flags end and those of the whole build begin.
func (s *settings) takeCompile(words []string) {
	build := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(word, "-O") })
	if build < 0 {
		return
	}
	s.Flags = slices.DeleteFunc(slices.Clone(words[build:]), func(word string) bool {
		return !buildFlag.MatchString(word) || strings.HasPrefix(word, "-fdebug-prefix-map") || word == "-fsanitize=fuzzer-no-link"
	})
	folders := [][2]string{{"/src", "@SRC@"}, {"/work", "@WORK@"}, {"/deps/" + s.Name, "@PREFIX@"}}
	for _, word := range words[:build] {
		if m := pathFlag.FindStringSubmatch(word); m != nil {
			i := slices.IndexFunc(folders, func(f [2]string) bool { return strings.HasPrefix(m[2]+"/", f[0]+"/") })
			if i >= 0 {
				word = m[1] + folders[i][1] + strings.TrimPrefix(m[2], folders[i][0])
			} else if !strings.HasPrefix(m[2], "/usr/include/") {
				continue // a dependency's folder, which is somewhere else for the maintainer
			}
		}
		s.DriverFlags = append(s.DriverFlags, word)
	}
}

func (s *settings) takeLink(words []string) {
	for _, word := range words {
		m := libraryFile.FindStringSubmatch(word)
		switch {
		case strings.HasPrefix(word, "-f"):
			s.LinkFlags = append(s.LinkFlags, word)
		case strings.HasPrefix(word, "-l"):
			s.Libraries = append(s.Libraries, word)
		case m != nil:
			s.Libraries = append(s.Libraries, "-l"+m[1])
		}
	}
}
