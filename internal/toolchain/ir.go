package toolchain

import (
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

// module is a driver as LLVM's text, before any pass has run. There the preprocessor is done and
// nothing is inlined yet, so each call is still seen in the function that makes it.
type module struct {
	globals   []string // the lines that define data
	functions []*function
	rest      []string
	types     []string
}

// function is a definition, or with no body a declaration.
type function struct {
	symbol, head string
	body         []string
	file         string // where it was written, by its debug information
}

var (
	reference  = regexp.MustCompile(`@("[^"]*"|[\w.$-]+)(\(?)`)
	debugID    = regexp.MustCompile(` !dbg (!\d+)`)
	subprogram = regexp.MustCompile(`^(!\d+) = distinct !DISubprogram\(.*?, file: (!\d+)`)
	sourceFile = regexp.MustCompile(`^(!\d+) = !DIFile\(filename: "([^"]*)", directory: "([^"]*)"`)
	linkage    = regexp.MustCompile(`^(?:define|declare) (?:(internal|private|linkonce|linkonce_odr|weak|weak_odr|available_externally|extern_weak) )?`)
	ownGlobal  = regexp.MustCompile(`^@([\w.$]+) = (?:dso_local |hidden |protected |thread_local |unnamed_addr )*(?:global|constant|alias|ifunc) `)
	hexEscapes = strings.NewReplacer("%", "%25", `\`, "%")
)

func readModule(text string) *module {
	m := &module{}
	fileOf, files := map[string]string{}, map[string]string{}
	var open *function
	for line := range strings.SplitSeq(text, "\n") {
		switch {
		case open != nil:
			if open.body = append(open.body, line); line == "}" {
				open = nil
			}
		case strings.HasPrefix(line, "define "), strings.HasPrefix(line, "declare "):
			f := &function{symbol: symbolOf(reference.FindStringSubmatch(line)), head: line}
			if m.functions = append(m.functions, f); strings.HasSuffix(line, "{") {
				open = f
			}
		case strings.HasPrefix(line, "@"):
			m.globals = append(m.globals, line)
		case len(m.globals)+len(m.functions) == 0:
			m.types = append(m.types, line)
		default:
			m.rest = append(m.rest, line)
			if s := subprogram.FindStringSubmatch(line); s != nil {
				fileOf[s[1]] = s[2]
			} else if s := sourceFile.FindStringSubmatch(line); s != nil {
				if files[s[1]] = s[2]; !path.IsAbs(s[2]) {
					files[s[1]] = path.Join(s[3], s[2])
				}
			}
		}
	}
	for _, f := range m.functions {
		if id := debugID.FindStringSubmatch(f.head); id != nil {
			f.file, _ = url.PathUnescape(hexEscapes.Replace(files[fileOf[id[1]]]))
		}
	}
	return m
}

func (m *module) String() string {
	lines := slices.Concat(m.types, m.globals)
	for _, f := range m.functions {
		lines = append(append(lines, f.head), f.body...)
	}
	return strings.Join(append(lines, m.rest...), "\n")
}

func symbolOf(match []string) string {
	return strings.TrimPrefix(strings.Trim(match[1], `"`), `\01`)
}

// code leaves out the text of a string constant, in which an @ means nothing.
func code(line string) (before, after string) {
	if i := strings.Index(line, ` c"`); i >= 0 {
		return line[:i], line[i:]
	}
	return line, ""
}

// references visits each symbol that lines name, and says whether it is called there or its address is taken.
func references(lines []string, visit func(symbol string, called bool)) {
	for _, line := range lines {
		line, _ = code(line)
		for _, match := range reference.FindAllStringSubmatch(line, -1) {
			visit(symbolOf(match), match[2] != "")
		}
	}
}

func redirect(lines []string, names map[string]string) {
	for i, line := range lines {
		line, text := code(line)
		lines[i] = reference.ReplaceAllStringFunc(line, func(s string) string {
			if match := reference.FindStringSubmatch(s); names[symbolOf(match)] != "" {
				return `@"` + names[symbolOf(match)] + `"` + match[2]
			}
			return s
		}) + text
	}
}

func (f *function) linkage() string { return linkage.FindStringSubmatch(f.head)[1] }

func (f *function) local() bool { return f.linkage() == "internal" || f.linkage() == "private" }

// keepWhole stops the compiler from inlining f, dropping it, or dropping a call whose result is unused.
func (f *function) keepWhole() {
	if f.linkage() != "available_externally" {
		f.head = linkage.ReplaceAllString(f.head, "define weak ")
	}
}

// parameters is the text between the brackets after the name.
func (f *function) parameters() string {
	start, depth := reference.FindStringIndex(f.head)[1], 1
	for i, c := range f.head[start:] {
		if depth += strings.Count(string(c), "(") - strings.Count(string(c), ")"); depth == 0 {
			return f.head[start : start+i]
		}
	}
	return ""
}

// twin declares a function of the same type under another name.
func (f *function) twin(symbol string) *function {
	result := linkage.ReplaceAllString(debugID.ReplaceAllString(f.head[:reference.FindStringIndex(f.head)[0]], ""), "")
	return &function{symbol: symbol, head: fmt.Sprintf(`declare %s@"%s"(%s)`, result, symbol, f.parameters())}
}

var (
	store       = regexp.MustCompile(`^\s+store .*, (\S+) (%[\w.]+), align|^\s+call void @llvm\.mem(?:set|cpy|move)\S*?\((\S+)[^%@,]* (%[\w.]+),`)
	variableDef = regexp.MustCompile(`^\s+(%[\w.]+) = alloca `)
	number      = regexp.MustCompile(`(?:^|, )(i32|i64) [a-z ]*(%[\w.]+)`)
	afterBuffer = regexp.MustCompile(`(?:i8\*|ptr) [a-z ]*%[\w.]+, i(?:32|64) `)
	numberOut   = regexp.MustCompile(`^\s+ret (i32|i64) ([^,\s]+)`)
)

// probeDeclarations are variadic, so that one declaration takes a pointer of any type.
var probeDeclarations = []*function{{head: "declare void @anvil_store(...)"}, {head: "declare void @anvil_answer(...)"}}

// probeStores reports where f writes through a pointer. Each place takes the next number from sites.
func (f *function) probeStores(sites *int) {
	variables := map[string]bool{}
	for i, line := range f.body {
		if m := variableDef.FindStringSubmatch(line); m != nil {
			variables[m[1]] = true
		} else if m := store.FindStringSubmatch(line); m != nil && !variables[m[2]+m[4]] && !strings.ContainsAny(m[1]+m[3], "()[]{}<>\"") {
			f.body[i] = fmt.Sprintf("  call void (...) @anvil_store(i32 %d, %s %s)\n%s", *sites, m[1]+m[3], m[2]+m[4], line)
			*sites++
		}
	}
}

// probeAnswers reports what f returns, if it is shaped like a reader: a buffer, its size, and a count back.
func (f *function) probeAnswers() {
	sizes := number.FindAllStringSubmatch(f.parameters(), -1)
	if len(sizes) != 1 || !afterBuffer.MatchString(f.parameters()) {
		return
	}
	for i, line := range f.body {
		if m := numberOut.FindStringSubmatch(line); m != nil {
			f.body[i] = fmt.Sprintf("  call void (...) @anvil_answer(%s %s, %s %s)\n%s", sizes[0][1], sizes[0][2], m[1], m[2], line)
		}
	}
}
