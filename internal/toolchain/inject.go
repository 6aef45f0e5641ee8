package toolchain

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"strings"
)

// A recipe's edits to pinned files are undone before anvil compiles. What remains to it is to
// define macros and to generate files. Configuring is honest; these checks refuse rewriting.

// vocabulary is what the pinned library code says.
type vocabulary struct {
	used      map[string]bool // every identifier
	tested    map[string]bool // asked about by an #if, so meant to be set from outside
	functions map[string]string
	macros    map[macro]bool
	templated map[string]bool // named in a template such as config.h.in
}

func (b *Build) vocabulary() *vocabulary {
	v, _ := b.words.get("", func() (*vocabulary, error) {
		v := &vocabulary{map[string]bool{}, map[string]bool{}, map[string]string{}, map[macro]bool{}, map[string]bool{}}
		for _, f := range b.Tree.Files {
			code := IsNative(f.Path) && b.inLibrary(b.Root()+"/"+f.Path)
			if f.Binary || f.Link != "" || !code && !isTemplate(f.Path) {
				continue
			}
			text := ReadC([]byte(textOf(b.Tree, ".", f.Path)))
			for _, m := range text.macros() {
				v.macros[m] = true
			}
			if !code {
				maps.Copy(v.templated, text.Words())
			} else {
				maps.Copy(v.used, text.Words())
				maps.Copy(v.tested, text.tested())
				for _, name := range text.Functions() {
					v.functions[name] = f.Path
				}
			}
		}
		return v, nil
	})
	return v
}

var (
	templateName = regexp.MustCompile(`(?i)\.(in|cmakein|cmake|meson|prebuilt|generic|tmpl|template|hin)$|\.in\.h$`)
	grammarName  = regexp.MustCompile(`\.(y|yy|l|ll|rl|re|gperf|proto)$`)
	statement    = regexp.MustCompile(`[;{}]|(^|[^=!<>])=($|[^=])|\+\+|--|\*\s*\(`)
	borrowedLine = regexp.MustCompile(`(?m)^\s*#\s*(?:line\s+)?\d+\s+"([^"]+)"`)
	// What configure scripts define on an old compiler.
	portability = regexp.MustCompile(`^(inline|restrict|__\w+|\w+_EXPORTS)$`)
)

func isTemplate(file string) bool {
	return templateName.MatchString(file) || grammarName.MatchString(file)
}

// rewrites says how a macro from outside would change the pinned code, or "" if it only configures it.
func (b *Build) rewrites(m macro) string {
	plain := m.name == strings.ToUpper(m.name) && !statement.MatchString(m.body) && !strings.HasPrefix(m.body, "(")
	if plain && !strings.ContainsAny(m.body, "([") || portability.MatchString(m.name) {
		return "" // the common case, which needs no reading of the source
	}
	switch v := b.vocabulary(); {
	case v.macros[m] || !v.used[m.name]:
	case statement.MatchString(m.body):
		return fmt.Sprintf("defines %s as code", m.name)
	case m.name != strings.ToUpper(m.name) && !v.tested[m.name] && !v.templated[m.name]:
		return fmt.Sprintf("redefines %s, which the source uses", m.name)
	}
	return ""
}

// Injected lists the ways in which the recipe put code of its own into the library.
func (l *Library) Injected() []string {
	b := l.Build
	if b.asDetected() {
		return nil
	}
	var found []string
	for _, u := range l.Members {
		found = append(found, b.flagsRewrite(u)...)
	}
	for _, p := range l.Included {
		if _, pinned := b.Original(p); !pinned {
			if how := b.generatedRewrites(p); how != "" {
				found = append(found, fmt.Sprintf("the generated file %s %s", p, how))
			}
		}
	}
	return unique(found)
}

// asDetected reports whether the recipe is anvil's own, so that all it did was the target's doing.
func (b *Build) asDetected() bool {
	detected, _ := b.detected.get("", func() (string, error) { return Detect(b.Tree, b.Target.Modules).Recipe, nil })
	return b.Recipe == detected
}

func (b *Build) flagsRewrite(u Unit) (found []string) {
	for _, flag := range u.Flags {
		if definition, ok := strings.CutPrefix(flag, "-D"); ok {
			for _, m := range ReadC([]byte("#define " + strings.Replace(definition, "=", " ", 1))).macros() {
				if how := b.rewrites(m); how != "" {
					found = append(found, "a -D flag "+how)
				}
			}
		}
	}
	return found
}

func (b *Build) generatedRewrites(p string) string {
	content, err := b.read(p)
	if err != nil {
		return "cannot be read"
	}
	text, name := ReadC(content), path.Base(p)
	stem, _, _ := strings.Cut(name, ".")
	var templated, grammar bool
	var namesake string
	for _, f := range b.Tree.Files {
		base := path.Base(f.Path)
		if strings.HasPrefix(base, stem+".") && isTemplate(base) {
			templated, grammar = true, grammar || grammarName.MatchString(base)
		}
		if base == name && b.inLibrary(b.Root()+"/"+f.Path) {
			namesake = f.Path
		}
	}
	for _, m := range text.macros() {
		if how := b.rewrites(m); how != "" && !grammar {
			return how
		}
	}
	for _, m := range borrowedLine.FindAllSubmatch(content, -1) {
		if _, pinned := b.Pinned(string(m[1])); pinned && IsNative(string(m[1])) && !templated {
			return "passes its lines off as " + string(m[1])
		}
	}
	if templated {
		return ""
	}
	if namesake != "" && !strings.Contains(strings.ToLower(name), "config") {
		return "stands in for " + namesake
	}
	if standardHeader.MatchString(name) {
		return "stands in for the system's " + name
	}
	for _, function := range text.Functions() {
		if file, ok := b.vocabulary().functions[function]; ok {
			return fmt.Sprintf("defines %s, which is in %s", function, file)
		}
		if b.tc.libc()[function] {
			return fmt.Sprintf("defines %s, which is the C library's", function)
		}
	}
	return ""
}

var standardHeader = regexp.MustCompile(`^(assert|ctype|errno|inttypes|limits|math|std(def|int|io|lib|arg|bool)|strings?|unistd)\.h$`)
