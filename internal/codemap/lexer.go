package codemap

import "bytes"

type tokenKind uint8

const (
	endToken tokenKind = iota
	nameToken
	numberToken
	stringToken // with its quotes
	operatorToken
	includeToken // the path in a C #include, with its quotes
)

// dialect is as much of a language's syntax as it takes to tell code from comments and strings.
type dialect struct {
	slashComments, hashComments bool
	preprocessor                bool
	tripleQuotes, backquotes    bool
	lifetimes                   bool // a lone ' opens no string
	indented                    bool // functions begin with def and have no braces
}

func dialectOf(language string) dialect {
	switch language {
	case "c", "cpp", "objc", "asm", "grammar":
		return dialect{slashComments: true, preprocessor: true}
	case "python", "ruby":
		return dialect{hashComments: true, tripleQuotes: true, indented: true}
	case "shell", "perl":
		return dialect{hashComments: true}
	case "php":
		return dialect{slashComments: true, hashComments: true}
	case "go", "javascript", "typescript":
		return dialect{slashComments: true, backquotes: true}
	case "rust":
		return dialect{slashComments: true, lifetimes: true}
	case "template":
		return dialect{}
	}
	return dialect{slashComments: true, tripleQuotes: true}
}

// lexer yields the tokens of any language roughly, and skips comments. It accepts any bytes.
type lexer struct {
	dialect
	text       []byte
	start, end int // the current token
	line       int // where it begins, from 1
	newlines   int // inside it
}

func newLexer(language string, text []byte) *lexer {
	return &lexer{dialect: dialectOf(language), text: text, line: 1}
}

func (l *lexer) token() []byte { return l.text[l.start:l.end] }

// at returns 0 outside the text.
func (l *lexer) at(i int) byte {
	if uint(i) < uint(len(l.text)) {
		return l.text[i]
	}
	return 0
}

var nameBytes = func() (is [256]bool) {
	for c := range is {
		is[c] = isLower(byte(c)) || isUpper(byte(c)) || isDigit(byte(c)) || c == '_' || c >= 0x80
	}
	return is
}()

func isLower(c byte) bool { return c-'a' < 26 }
func isUpper(c byte) bool { return c-'A' < 26 }
func isDigit(c byte) bool { return c-'0' < 10 }

func (l *lexer) next() tokenKind {
	l.line += l.newlines
	l.newlines = 0
	text := l.text
	for i := l.end; i < len(text); {
		c := text[i]
		switch {
		case c <= ' ':
			if c == '\n' {
				l.line++
			}
			i++
		case nameBytes[c]:
			l.start = i
			for i++; i < len(text) && nameBytes[text[i]]; {
				i++
			}
			l.end = i
			if isDigit(c) {
				return numberToken
			}
			return nameToken
		case c == '/' && l.slashComments && l.at(i+1) == '/', c == '#' && l.hashComments:
			i = l.lineEnd(i)
		case c == '/' && l.slashComments && l.at(i+1) == '*':
			end := l.past(i+2, "*/")
			l.line += bytes.Count(text[i:end], newline)
			i = end
		case c == '#' && l.preprocessor && l.include(i):
			return includeToken
		case c == '"', c == '`' && l.backquotes, c == '\'' && (!l.lifetimes || l.at(i+1) == '\\' || l.at(i+2) == '\''):
			l.start, l.end = i, l.stringEnd(i)
			l.newlines = bytes.Count(l.token(), newline)
			return stringToken
		default:
			l.start, l.end = i, i+1
			if isPair(c, l.at(i+1)) {
				l.end++
			}
			return operatorToken
		}
	}
	l.start, l.end = len(text), len(text)
	return endToken
}

var newline = []byte{'\n'}

func isPair(a, b byte) bool {
	switch a {
	case '<', '>', '+', '&', '|', '=':
		return b == a || b == '='
	case '-':
		return b == a || b == '=' || b == '>'
	case '*', '/', '!', '%', '^':
		return b == '='
	}
	return a == ':' && b == ':'
}

func (l *lexer) lineEnd(from int) int {
	if n := bytes.IndexByte(l.text[from:], '\n'); n >= 0 {
		return from + n
	}
	return len(l.text)
}

func (l *lexer) past(from int, closer string) int {
	if n := bytes.Index(l.text[from:], []byte(closer)); n >= 0 {
		return from + n + len(closer)
	}
	return len(l.text)
}

// stringEnd stops an unclosed string at the line's end, so that a stray quote costs one line.
func (l *lexer) stringEnd(i int) int {
	quote := l.text[i]
	switch {
	case quote == '`':
		return l.past(i+1, "`")
	case l.tripleQuotes && l.at(i+1) == quote && l.at(i+2) == quote:
		return l.past(i+3, string(l.text[i:i+3]))
	}
	for i++; i < len(l.text); i++ {
		switch l.text[i] {
		case '\\':
			i++
		case '\n':
			return i
		case quote:
			return i + 1
		}
	}
	return len(l.text)
}

// include makes the path of the directive at i the current token, if it is an #include.
func (l *lexer) include(i int) bool {
	rest, ok := bytes.CutPrefix(bytes.TrimLeft(l.text[i+1:], " \t"), []byte("include"))
	if rest = bytes.TrimLeft(rest, " \t"); !ok || len(rest) == 0 || rest[0] != '"' && rest[0] != '<' {
		return false
	}
	n := bytes.IndexAny(rest[1:], "\">\n")
	if n < 0 || rest[1+n] == '\n' {
		return false
	}
	l.start = len(l.text) - len(rest)
	l.end = l.start + n + 2
	return true
}

// wordEnd finds where the word of a name that starts at i ends: at an underscore, or at the
// capital that starts the next word of camelCase or HTTPServer.
func wordEnd(name []byte, i int) int {
	for i++; i < len(name) && name[i] != '_'; i++ {
		if isUpper(name[i]) && (!isUpper(name[i-1]) || i+1 < len(name) && isLower(name[i+1])) {
			break
		}
	}
	return i
}
