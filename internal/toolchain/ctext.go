package toolchain

import (
	"regexp"
	"slices"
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
	var names []string
	for _, m := range variable.FindAllStringSubmatch(directiveLine.ReplaceAllString(string(t), ""), -1) {
		names = append(names, m[1])
	}
	return names
}

// renamesLines reports whether the text tells the compiler that it is some other file.
func (t CText) renamesLines() bool { return lineDirective.MatchString(string(t)) }

// A macro's body starts with its parameters, if it has any.
type macro struct{ name, body string }

func (t CText) macros() []macro {
	var all []macro
	for _, m := range macroLine.FindAllStringSubmatch(string(t), -1) {
		all = append(all, macro{m[1], strings.Join(strings.Fields(m[2]), " ")})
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
