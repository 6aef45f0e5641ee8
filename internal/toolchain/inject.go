package toolchain

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// A recipe's edits to pinned files are undone before anvil compiles. What remains to it is to
// define macros and to generate files. Configuring is honest; these checks refuse rewriting.

// vocabulary is what the pinned library code says.
type vocabulary struct {
	used      map[string]bool   // every identifier
	tested    map[string]bool   // asked about by an #if, so meant to be set from outside
	functions map[string]string // the file that defines each
	data      map[string]string // likewise, for variables with a value
	guards    map[string]string // the header that each include guard belongs to
	macros    map[macro]bool
	templated map[string]bool // named in a template such as config.h.in
}

func (b *Build) vocabulary() *vocabulary {
	v, _ := b.words.get("", func() (*vocabulary, error) {
		v := &vocabulary{
			used: map[string]bool{}, tested: map[string]bool{}, macros: map[macro]bool{}, templated: map[string]bool{},
			functions: map[string]string{}, data: map[string]string{}, guards: map[string]string{},
		}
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
				for _, name := range text.captures(dataLine) {
					v.data[name] = f.Path
				}
				if guard := text.guard(); guard != "" && isHeader(f.Path) && !configures(f.Path) {
					v.guards[guard] = f.Path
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
	// A macro with parameters is code, unless it only dresses a declaration.
	dressing = regexp.MustCompile(`(?i)API|EXPORT|IMPORT|PUBLIC|EXTERN|ATTRIBUTE|DECLSPEC|DEPRECATED|VISIB|UNUSED|ALIGN|LIKELY`)
)

// configures reports whether a header is the kind that a build writes afresh.
func configures(file string) bool { return strings.Contains(strings.ToLower(path.Base(file)), "conf") }

func isTemplate(file string) bool {
	return templateName.MatchString(file) || grammarName.MatchString(file)
}

// rewrites says how a macro from outside would change the pinned code, or "" if it only configures it.
func (b *Build) rewrites(m macro) string {
	upper := m.name == strings.ToUpper(m.name)
	inert := !statement.MatchString(m.body) && (!m.takesArguments || dressing.MatchString(m.name))
	if inert && (upper && !strings.ContainsAny(m.body, "([") || portability.MatchString(m.name)) {
		return "" // the common case, which needs no reading of the source
	}
	switch v := b.vocabulary(); {
	case v.macros[m] || !v.used[m.name]:
	case statement.MatchString(m.body), !inert && !v.templated[m.name]:
		return fmt.Sprintf("defines %s as code", m.name)
	case !upper && !v.tested[m.name] && !v.templated[m.name]:
		return fmt.Sprintf("redefines %s, which the source uses", m.name)
	}
	return ""
}

// recipeRewrites is rewrites for a macro of the recipe's, which has no business with a header's guard either.
func (b *Build) recipeRewrites(m macro) string {
	if header := b.vocabulary().guards[m.name]; header != "" {
		return fmt.Sprintf("defines %s, which switches off %s", m.name, header)
	}
	return b.rewrites(m)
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
				if how := b.recipeRewrites(m); how != "" {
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
	for _, m := range borrowedLine.FindAllSubmatch(content, -1) {
		if _, pinned := b.Pinned(string(m[1])); pinned && IsNative(string(m[1])) && !templated {
			return "passes its lines off as " + string(m[1])
		}
	}
	v := b.vocabulary()
	switch {
	case grammar:
		return ""
	case templated:
	case namesake != "" && !configures(name):
		return "stands in for " + namesake
	case standardHeader.MatchString(name):
		return "stands in for the system's " + name
	}
	if text.Undefines("NDEBUG") && !v.templated["NDEBUG"] {
		return "turns asserts on in the release build"
	}
	rewrites := b.recipeRewrites
	if templated {
		rewrites = b.rewrites // a tree may hold a ready-made copy of the header, with the same guard
	}
	for _, m := range text.macros() {
		if how := rewrites(m); how != "" {
			return how
		}
	}
	for _, name := range append(text.Functions(), text.captures(dataLine)...) {
		if how := b.standsIn(name); how != "" && (!templated || !v.templated[name]) {
			return how
		}
	}
	return ""
}

// standsIn says what a definition of name from outside the pinned library would replace, or "".
func (b *Build) standsIn(name string) string {
	v := b.vocabulary()
	if file := cmp.Or(v.functions[name], v.data[name]); file != "" {
		return fmt.Sprintf("defines %s, which is in %s", name, file)
	}
	if b.tc.libc()[name] {
		return fmt.Sprintf("defines %s, which is the C library's", name)
	}
	return ""
}

// Substitute says how the link filled a gap in the library with code that is not the library's,
// such as a test's mock for a file that the recipe left out. It is "" if it did not.
func (p *Program) Substitute(ctx context.Context) (string, error) {
	l, b := p.Library, p.Library.Build
	offered := map[string]string{}
	if strings.Contains(p.Commands[len(p.Commands)-1], "/anvil/helpers.a") {
		helpers, err := l.archive(ctx, b.units(false))
		if err != nil {
			return "", err
		}
		for symbol, source := range helpers.Defined {
			offered[symbol] = strings.TrimPrefix(source, b.Root()+"/")
		}
	}
	for _, symbol := range slices.Concat(p.Facts.Strong, p.Facts.Weak) {
		offered[symbol] = "the driver"
	}
	for _, symbol := range l.Needed {
		if by := offered[symbol]; by != "" && !l.Defines(symbol) {
			if how := b.standsIn(cmp.Or(Spelling(symbol), symbol)); how != "" {
				return by + " " + how, nil
			}
		}
	}
	return "", nil
}

var standardHeader = regexp.MustCompile(`^(assert|ctype|errno|inttypes|limits|math|std(def|int|io|lib|arg|bool)|strings?|unistd)\.h$`)
