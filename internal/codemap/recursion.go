package codemap

import "bytes"

const outside = -1

type call struct {
	name []byte
	line int
}

type function struct {
	name       []byte
	start, end int // in callGraph.calls
}

// callGraph follows which of a file's functions call which, from tokens alone.
type callGraph struct {
	functions      []function
	calls          []call
	current        int
	candidate      []byte // the name that a { would now define
	parens, braces int
}

var notFunctions = set("if for while switch return sizeof catch func function defined __attribute__ noexcept throw")

// call takes the current token, a name before a parenthesis.
func (g *callGraph) call(l *lexer) {
	name, before := l.token(), l.text[:l.start]
	switch {
	case l.indented && bytes.HasSuffix(before, []byte("def ")):
		if bytes.HasPrefix(l.text[l.end:], []byte("(self")) {
			name = asMethod(name)
		}
		g.open(name)
	case g.current != outside:
		if own, method := receiver(before); own {
			if l.indented && method {
				name = asMethod(name)
			}
			g.calls = append(g.calls, call{name, l.line})
			g.functions[g.current].end = len(g.calls)
		}
	case g.parens == 0 && !notFunctions[string(name)]:
		g.candidate = name
	}
}

// asMethod keeps a method called open apart from the function of that name.
func asMethod(name []byte) []byte { return append([]byte{'.'}, name...) }

// receiver tells f() and self.f() from x.f(), x->f() and X::f(), which are seldom the file's own f.
func receiver(before []byte) (own, method bool) {
	if n := len(before); n == 0 || before[n-1] != '.' && before[n-1] != '>' && before[n-1] != ':' {
		return true, false
	}
	object := bytes.TrimRight(before, ".->:")
	return bytes.HasSuffix(object, []byte("this")) || bytes.HasSuffix(object, []byte("self")), true
}

func (g *callGraph) open(name []byte) {
	g.current, g.candidate = len(g.functions), nil
	g.functions = append(g.functions, function{name, len(g.calls), len(g.calls)})
}

func (g *callGraph) punctuation(l *lexer) {
	c := l.text[l.start]
	if l.indented {
		// An if or a class in the first column ends the function.
		if c == ':' && (l.at(l.end) == '\n' || l.at(l.end+1) == '\n') {
			line := l.text[bytes.LastIndexByte(l.text[:l.start], '\n')+1:]
			if bytes.HasPrefix(line, []byte("if ")) || bytes.HasPrefix(line, []byte("class ")) {
				g.current = outside
			}
		}
		return
	}
	switch c {
	case '(':
		g.parens++
	case ')':
		g.parens = max(g.parens-1, 0)
	case ';':
		g.candidate, g.parens = nil, 0
	case '{':
		if g.current != outside {
			g.braces++
		} else if g.candidate != nil {
			g.open(g.candidate)
			g.braces = 1
		}
	case '}':
		// The first column mends a count that #if branches have upset.
		if g.braces--; g.braces <= 0 || l.at(l.start-1) == '\n' {
			g.current, g.candidate, g.parens = outside, nil, 0
		}
	}
}

// cycles returns the line of each call that leads back to a function still running.
func (g *callGraph) cycles() []int {
	byName := make(map[string]int, len(g.functions))
	for i, f := range g.functions {
		if _, overloaded := byName[string(f.name)]; overloaded {
			i = outside
		}
		byName[string(f.name)] = i
	}
	var lines []int
	visited, running := make([]bool, len(g.functions)), make([]bool, len(g.functions))
	var visit func(int)
	visit = func(i int) {
		visited[i], running[i] = true, true
		for _, c := range g.calls[g.functions[i].start:g.functions[i].end] {
			switch callee, ok := byName[string(c.name)]; {
			case !ok || callee == outside:
			case running[callee]:
				lines = append(lines, c.line)
			case !visited[callee]:
				visit(callee)
			}
		}
		running[i] = false
	}
	for i := range g.functions {
		if !visited[i] {
			visit(i)
		}
	}
	return lines
}
