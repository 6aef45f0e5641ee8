package crash

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
)

// Frame is one call on a stack. Until it is symbolised it has only Module and Offset.
type Frame struct {
	Function, File string
	Line, Column   int
	Module         string
	Offset         uint64
}

// String is the frame as a sanitizer prints it, after the number and address.
func (f Frame) String() string {
	var parts []string
	if f.Function != "" {
		parts = append(parts, "in "+f.Function)
	}
	if f.File != "" {
		at := f.File
		if f.Line > 0 {
			at += ":" + strconv.Itoa(f.Line)
			if f.Column > 0 {
				at += ":" + strconv.Itoa(f.Column)
			}
		}
		parts = append(parts, at)
	}
	if f.Module != "" {
		parts = append(parts, fmt.Sprintf("(%s+%#x)", f.Module, f.Offset))
	} else if f.File == "" {
		parts = append(parts, unknownModule)
	}
	return strings.Join(parts, " ")
}

const unknownModule = "(<unknown module>)"

// frameStart finds a frame even after output that did not end its line.
// Text leaves the address out, since it differs on every run.
var frameStart = regexp.MustCompile(`(?:^ *| {4})#(\d{1,6}) 0x[0-9a-f]+ +|^ {4}#(\d{1,6}) +`)

// parseFrame reads one line of a stack and returns the frame's number.
func parseFrame(line string) (f Frame, number int, ok bool) {
	if !strings.Contains(line, "#") {
		return f, 0, false
	}
	m := frameStart.FindStringSubmatch(line)
	if m == nil {
		return f, 0, false
	}
	_, rest, _ := strings.Cut(line, m[0])
	rest, _, _ = strings.Cut(rest, " (BuildId: ")
	rest = f.cutModule(strings.TrimSpace(rest))
	if named, ok := strings.CutPrefix(rest, "in "); ok {
		f.Function, rest = cutFunction(named)
	}
	f.locate(rest)
	return f, decimal(m[1] + m[2]), true
}

// cutModule takes a closing "(module+0x12)" off s. The path may hold brackets of its own.
func (f *Frame) cutModule(s string) string {
	if rest, ok := strings.CutSuffix(s, unknownModule); ok {
		return strings.TrimSpace(rest)
	}
	plus := strings.LastIndex(s, "+0x")
	if plus < 0 || !strings.HasSuffix(s, ")") {
		return s
	}
	offset, err := strconv.ParseUint(s[plus+3:len(s)-1], 16, 64)
	if err != nil {
		return s
	}
	depth := 0
	for i := plus - 1; i >= 0; i-- {
		switch {
		case s[i] == ')':
			depth++
		case s[i] == '(' && depth > 0:
			depth--
		case s[i] == '(' && (i == 0 || s[i-1] == ' '):
			f.Module, f.Offset = s[i+1:plus], offset
			return strings.TrimSpace(s[:i])
		}
	}
	return s
}

// locate sets the position from "file", "file:line" or "file:line:column".
func (f *Frame) locate(at string) {
	for range 2 {
		colon := strings.LastIndexByte(at, ':')
		n, err := strconv.ParseUint(at[colon+1:], 10, 31)
		if colon < 0 || err != nil {
			break
		}
		at, f.Line, f.Column = at[:colon], int(n), f.Line
	}
	f.setFile(at)
}

// setFile ignores a bare name with no line: that is the object file named
// in the symbol table, which says nothing about whose source it was.
func (f *Frame) setFile(file string) {
	if file != "" && (f.Line > 0 || strings.Contains(file, "/")) {
		f.File = path.Clean(file)
	}
}

// decimal and hex read digits that a pattern has matched; too many of them saturate.
func decimal(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

func hex(digits string) uint64 {
	n, _ := strconv.ParseUint(digits, 16, 64)
	return n
}
