package toolchain

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// CText is C or C++ source with lines spliced, and comments and the insides of literals blanked.
type CText string

var (
	splices = strings.NewReplacer("\\\r\n", "", "\\\n", "", "??/\n", "", "\r\n", "\n", "\r", "\n", "\uFEFF", "")
	// Leftmost wins, so a comment marker in a string, or a quote in a comment, is harmless.
	notCode       = regexp.MustCompile(`(?s)//[^\n]*|/\*.*?\*/|\bR"\(.*?\)"|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'`)
	identifier    = regexp.MustCompile(`[A-Za-z_]\w*`)
	lineDirective = regexp.MustCompile(`(?m)^[ \t\f\v]*(?:#|%:|\?\?=)[ \t\f\v]*(?:line\b|\d)`)
	macroLine     = regexp.MustCompile(`(?m)^[ \t]*(?:#|%:)[ \t]*define[ \t]+(\w+)(.*)$`)
	conditionLine = regexp.MustCompile(`(?m)^[ \t]*#[ \t]*(?:el)?if(?:n?def)?\b(.*)$`)
	directiveLine = regexp.MustCompile(`(?m)^[ \t]*#.*$`)
	definition    = regexp.MustCompile(`([A-Za-z_]\w*)\s*\((?:[^(){};]|\([^(){};]*\))*\)\s*(?:const\s*|noexcept\s*)*\{`)
	variable      = regexp.MustCompile(`(?:\bextern|\b[A-Z_]*(?:API|EXPORT|EXTERN|VAR|PUBLIC)\w*)\s[^;(){}]*?(\w+)\s*(?:\[[^\]]*\])*\s*;`)
	lastInclude   = regexp.MustCompile(`(?s)^.*#[ \t]*(?:include|import)\b|^.*%:`)
	assignment    = regexp.MustCompile(`(?:\.|->)\s*(\w+)\s*(?:[-+*/|&^]?=[^=]|\+\+|--)`)
	dataLine      = regexp.MustCompile(`(?m)^\w[\w \t*]*?\b(\w+)\s*(?:\[[^\]]*\]\s*)*=`)
	includeGuard  = regexp.MustCompile(`^\s*#\s*ifndef\s+(\w+)\s*#\s*define\s+(\w+)[ \t]*1?[ \t]*\n`)
	undefLine     = regexp.MustCompile(`(?m)^[ \t]*#[ \t]*undef[ \t]+(\w+)`)
	controlWords  = []string{"if", "for", "while", "switch", "catch", "main", "__attribute__", "alignas", "constexpr"}
)

// ReadC prepares source for the questions below.
func ReadC(source []byte) CText {
	return CText(notCode.ReplaceAllStringFunc(splices.Replace(string(source)), func(m string) string {
		if m[0] == '/' {
			return " "
		}
		return `""`
	}))
}

// Words is the set of identifiers.
func (t CText) Words() map[string]bool {
	words := map[string]bool{}
	for _, w := range identifier.FindAllString(string(t), -1) {
		words[w] = true
	}
	return words
}

// Functions lists the names that the text gives a body.
func (t CText) Functions() []string {
	var names []string
	for _, m := range definition.FindAllStringSubmatch(directiveLine.ReplaceAllString(string(t), ""), -1) {
		if !slices.Contains(controlWords, m[1]) {
			names = append(names, m[1])
		}
	}
	return names
}

// Variables lists the names that the text declares as extern data.
func (t CText) Variables() []string {
	return CText(directiveLine.ReplaceAllString(string(t), "")).captures(variable)
}

// Preamble is the text up to its last #include. A macro after that changes no header.
func (t CText) Preamble() CText { return CText(lastInclude.FindString(string(t))) }

// Assigned lists the members that the text assigns to.
func (t CText) Assigned() []string { return t.captures(assignment) }

// Defines reports whether the text has a #define of name.
func (t CText) Defines(name string) bool { return slices.Contains(t.captures(macroLine), name) }

// Undefines reports whether the text has an #undef of name.
func (t CText) Undefines(name string) bool { return slices.Contains(t.captures(undefLine), name) }

// Completes reports whether the text gives a struct or class its members.
func (t CText) Completes(name string) bool {
	return regexp.MustCompile(`\b(?:struct|class|union)\s+(?:\w+::)*` + regexp.QuoteMeta(name) + `\s*\{`).MatchString(string(t))
}

// guard is the macro that keeps a header from being read twice, or "".
func (t CText) guard() string {
	if m := includeGuard.FindStringSubmatch(string(t)); m != nil && m[1] == m[2] {
		return m[1]
	}
	return ""
}

func (t CText) captures(pattern *regexp.Regexp) (names []string) {
	for _, m := range pattern.FindAllStringSubmatch(string(t), -1) {
		names = append(names, m[1])
	}
	return names
}

// renamesLines reports whether the text tells the compiler that it is some other file.
func (t CText) renamesLines() bool { return lineDirective.MatchString(string(t)) }

// A macro's body starts with its parameters, if it has any.
type macro struct {
	name, body     string
	takesArguments bool
}

func (t CText) macros() []macro {
	var all []macro
	for _, m := range macroLine.FindAllStringSubmatch(string(t), -1) {
		all = append(all, macro{m[1], strings.Join(strings.Fields(m[2]), " "), strings.HasPrefix(m[2], "(")})
	}
	return all
}

// tested is the set of names that the text's #if lines ask about.
func (t CText) tested() map[string]bool {
	var conditions strings.Builder
	for _, m := range conditionLine.FindAllStringSubmatch(string(t), -1) {
		conditions.WriteString(m[1] + "\n")
	}
	return CText(conditions.String()).Words()
}

var mangledPart = regexp.MustCompile(`^(\d+)`)

// Spelling is the last name in a symbol, which is how source would write it. It is "" for a constructor
// or a destructor, which have several symbols.
func Spelling(symbol string) string {
	rest, mangled := strings.CutPrefix(symbol, "_Z")
	if !mangled {
		return symbol
	}
	rest, nested := strings.CutPrefix(rest, "N")
	rest = strings.TrimLeft(rest, "KVROL")
	var last string
	for digits := mangledPart.FindString(rest); digits != ""; digits = mangledPart.FindString(rest) {
		n, _ := strconv.Atoi(digits)
		if rest = rest[len(digits):]; n > len(rest) {
			break
		}
		if last, rest = rest[:n], rest[n:]; !nested {
			break
		}
	}
	if nested && (strings.HasPrefix(rest, "C") || strings.HasPrefix(rest, "D")) {
		return ""
	}
	return last
}
