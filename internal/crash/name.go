package crash

import (
	"cmp"
	"regexp"
	"strings"
)

// A token is a piece of a demangled name: a bracketed group with all that
// it holds, an operator's name, a word, "::" or one other byte.
type token string

func (t token) group() bool { return strings.IndexByte("(<[{'", t[0]) >= 0 }

// qualifier reports whether t may stand after a parameter list and a space.
func (t token) qualifier() bool {
	return t == "const" || t == "volatile" || t == "restrict" || t == "&" || t.hasPrefix("[clone ") || t.hasPrefix("(.")
}

func (t token) hasPrefix(s string) bool { return strings.HasPrefix(string(t), s) }

var (
	operatorName = regexp.MustCompile(`^operator(?:\(\)|\[\]| (?:new|delete)\b(?: ?\[\])?|"" ?\w+|<=>|->\*?|<<=?|>>=?|&&|\|\||\+\+|--|[-+*/%^&|~!=<>]=?|,)`)
	conversion   = regexp.MustCompile(`^(operator [A-Za-z_][\w:<>,*& ]*?)(?:\(\)|\[abi:| \.{0,2}/| \S+:\d+$|$)`)
	// In a template argument, an operator between two bracketed operands.
	comparison = regexp.MustCompile(`^\) ?(?:<[<=]?|>=|>> ) ?\(`)
	// Closures and unnamed types are numbered by position, and spelt differently by each compiler.
	unnamedType = regexp.MustCompile(`^(?:\$_\d+$|['{<](?:lambda|unnamed))`)
)

// longestOperator bounds the look ahead, which keeps tokenising linear.
const longestOperator = 512

func tokenise(s string) []token {
	var tokens []token
	for s != "" {
		n := tokenLength(s)
		tokens = append(tokens, token(s[:n]))
		s = s[n:]
	}
	return tokens
}

func tokenLength(s string) int {
	var closers []byte
	for i := 0; i < len(s); {
		c, step := s[i], 1
		var closer byte
		if len(closers) > 0 {
			closer = closers[len(closers)-1]
		}
		switch {
		case wordByte(c):
			step = wordLength(s[i:])
		case strings.HasPrefix(s[i:], "::"), strings.HasPrefix(s[i:], "->"):
			step = 2
		case closer != 0 && c == closer:
			closers = closers[:len(closers)-1]
			if m := comparison.FindString(s[i:]); m != "" && len(closers) > 0 {
				step = len(m) - len("(")
			}
		case c == '<' && closer == ')':
			// Within round brackets this may be a comparison, which nothing closes.
		default:
			if k := strings.IndexByte("(<[{'", c); k >= 0 {
				closers = append(closers, ")>]}'"[k])
			}
		}
		if i += step; len(closers) == 0 {
			return i
		}
	}
	return len(s)
}

func wordByte(c byte) bool {
	return c == '_' || c == '$' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

func wordLength(s string) int {
	n := 0
	for n < len(s) && wordByte(s[n]) {
		n++
	}
	if s[:n] != "operator" {
		return n
	}
	s = s[:min(len(s), longestOperator)]
	if op := operatorName.FindString(s); op != "" {
		if op == "operator<<" && len(s) > len(op) && wordByte(s[len(op)]) {
			return len("operator<") // operator< with template arguments
		}
		return len(op)
	}
	if m := conversion.FindStringSubmatch(s); m != nil {
		return len(m[1])
	}
	return n
}

// cutFunction splits "function file", where both may hold spaces. The
// function ends after its parameters, or else at the first free space.
func cutFunction(s string) (function, file string) {
	tokens := tokenise(s)
	at, end, afterParameters := 0, -1, false
scan:
	for i, t := range tokens {
		switch {
		case t == "/":
			break scan
		case t == " " && i+1 < len(tokens) && (tokens[i+1].qualifier() || tokens[i+1][0] == '<'):
			// Still the function.
		case t == " " && afterParameters:
			return s[:at], s[at+1:]
		case t == " " && (end < 0 || strings.HasPrefix(s[at:], " /")):
			end = at
		case t == "::":
			afterParameters = false
		case t[0] == '(' && i > 0 && tokens[i-1] != " " && tokens[i-1] != "decltype":
			afterParameters = true
		}
		at += len(t)
	}
	if end < 0 || afterParameters && at == len(s) {
		return s, ""
	}
	return s[:end], s[end+1:]
}

// Name is the function without parameters, template arguments, return type,
// anonymous namespace, ABI tags or compiler suffixes. Every lambda is
// "operator()", which is all that gcc records of one.
func (f Frame) Name() string { return cmp.Or(plainName(f.Function, false), f.Function) }

func plainName(function string, unwrapped bool) string {
	tokens := tokenise(function)
	var name []string
	for i, t := range tokens {
		if t == "." || t == "@" || t == ")" {
			break
		}
		switch {
		case unnamedType.MatchString(string(t)):
			name = nil
		case t == " ":
			if i+1 < len(tokens) && !tokens[i+1].qualifier() && tokens[i+1][0] != '<' {
				name = nil // that was the return type
			}
		case t.hasPrefix("(*") && !unwrapped:
			// "void (*f(int))(char)" is f, which returns a pointer to a function.
			return plainName(string(t[len("(*"):]), true)
		case t.group(), t.qualifier() && i > 0, t == "*":
		case t.hasPrefix("operator "):
			converted, _, _ := strings.Cut(string(t), "<")
			name = append(name, strings.Replace(converted, " []", "[]", 1))
		case t == "::" && (len(name) == 0 || name[len(name)-1] == "::"):
		default:
			name = append(name, string(t))
		}
	}
	// LLVM 14 leaves a constructor or destructor unnamed when its class has an ABI tag.
	joined := strings.Join(name, "")
	if class, ok := strings.CutSuffix(strings.TrimSuffix(joined, "~"), "::"); ok {
		joined += class[strings.LastIndexByte(class, ':')+1:]
	}
	return joined
}
