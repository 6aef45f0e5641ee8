package codemap

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"strconv"
	"strings"

	"anvil/internal/source"
)

const (
	maxLiterals    = 500
	maxLiteralSize = 64 // libFuzzer's limit on a word
)

// What a word is worth where it is found.
const (
	mentioned = 1
	magic     = 3
	compared  = 6
)

// Words in the name of a call, which say what its arguments are.
var (
	comparingWords = set("strcmp strncmp memcmp strcasecmp strncasecmp stricmp strnicmp strstr memmem cmp compare equal equals match starts prefix expect fourcc tag magic")
	talkingWords   = set("printf fprintf sprintf snprintf puts fputs perror print error err warn warning log debug trace msg message assert fail fatal die panic exception getenv fopen dump usage")
)

// dictionary holds the best worth of each word, and how often it was met.
type dictionary map[string]struct{ worth, count int }

// Literals makes a fuzzing dictionary from the C and C++ among files, most useful word first.
func Literals(tree *source.Tree, files []source.File) ([][]byte, error) {
	d := dictionary{}
	for _, f := range files {
		if isC(languageOf(f)) {
			text, err := tree.ReadFile(f.Path)
			if err != nil {
				return nil, err
			}
			d.collect(text)
		}
	}
	ranked := slices.SortedFunc(maps.Keys(d), func(a, b string) int {
		return cmp.Or(d[b].worth-d[a].worth, d[b].count-d[a].count, cmp.Compare(a, b))
	})
	literals := make([][]byte, min(len(ranked), maxLiterals))
	for i := range literals {
		literals[i] = []byte(ranked[i])
	}
	return literals, nil
}

func (d dictionary) add(word []byte, worth int) {
	if len(word) >= 2 && len(word) <= maxLiteralSize && worth > 0 && len(bytes.Trim(word, "\x00\xff")) > 0 {
		entry := d[string(word)]
		entry.worth, entry.count = max(entry.worth, worth), entry.count+1
		d[string(word)] = entry
	}
}

// statement is what the tokens since the last ; or brace say about a literal among them.
type statement struct {
	compares, talks, defines bool
	unequal                  bool   // the last comparison was !=
	chars, bytes             []byte // runs of 'a', 'b' and of 0x89, 0x50
	numbers                  [][]byte
}

func (d dictionary) collect(text []byte) {
	var s statement
	directive := 0 // the line of the last #
	l := newLexer("c", text)
	for kind := l.next(); kind != endToken; kind = l.next() {
		token := l.token()
		if directive != 0 && l.line != directive {
			directive = 0
			d.finish(&s)
		}
		switch word := string(token); {
		case word == ";" || word == "{" || word == "}":
			d.finish(&s)
		case word == "#":
			d.finish(&s)
			directive = l.line
		case word == "==" || word == "!=" || word == "case":
			s.compares, s.unequal = true, word == "!="
		case word == ":" || word == "?" || word == "return":
			talks := s.talks
			d.finish(&s)
			s.talks = talks
		case word == "||" && !s.unequal, word == "&&" && s.unequal, word == "<=", word == ">=", word == "-":
			s.chars = nil // alternatives, a range or arithmetic, not a sequence
		case word == "define" || word == "const":
			s.defines = true
		case word == "pragma" || word == "extern" || word == "throw" || word == "asm" || word == "__asm__" || word == "<<" && l.at(l.end+1) == '"' || directive != 0 && (word == "error" || word == "warning"):
			s.talks = true
		case kind == nameToken && (l.at(l.end) == '(' || l.at(l.end+1) == '('):
			for _, w := range words(word) {
				s.compares, s.talks = s.compares || comparingWords[w], s.talks || talkingWords[w]
			}
		case kind == stringToken:
			d.quoted(&s, token)
		case kind == numberToken:
			s.number(word)
		}
	}
	d.finish(&s)
}

func (d dictionary) quoted(s *statement, token []byte) {
	value := unescape(token)
	switch {
	case token[0] == '\'' && len(value) == 1:
		s.chars = append(s.chars, value...)
	case token[0] == '\'':
		d.add(value, compared)
	case s.talks || isFormat(value):
	case s.compares && bytes.Count(value, []byte(" ")) < 3:
		d.add(value, compared)
	case !bytes.Contains(value, []byte(" ")):
		d.add(value, mentioned)
	}
}

// number keeps hexadecimal constants: bytes as a run, and wider ones in both byte orders.
func (s *statement) number(token string) {
	digits, ok := strings.CutPrefix(strings.TrimRight(strings.ToLower(token), "ul"), "0x")
	value, err := strconv.ParseUint(digits, 16, 64)
	if !ok || err != nil {
		return
	}
	word := binary.BigEndian.AppendUint64(nil, value)[8-min((len(digits)+1)/2, 8):]
	switch {
	case len(word) == 1:
		s.bytes = append(s.bytes, word...)
	case strings.Trim(digits, "0f8") != "" && value&(value-1) != 0 && value&(value+1) != 0: // not a mask or a flag
		s.numbers = append(s.numbers, word)
	}
}

// longestRun separates a signature from a table.
const longestRun = 16

func (d dictionary) finish(s *statement) {
	if len(s.chars) <= longestRun && !s.talks {
		d.add(s.chars, magic)
	}
	if len(s.bytes) <= longestRun && len(s.bytes) > 2 {
		d.add(s.bytes, mentioned)
	}
	for _, word := range s.numbers {
		worth := 0
		switch {
		case len(word) == 4 && (s.compares || s.defines) && !slices.ContainsFunc(word, func(c byte) bool { return c < ' ' || c > '~' }) && len(s.numbers) <= longestRun:
			worth = compared
		case s.compares || s.defines && len(s.numbers) == 1:
			worth = magic
		}
		d.add(word, worth)
		slices.Reverse(word)
		d.add(word, worth-1)
	}
	*s = statement{}
}

func isFormat(value []byte) bool {
	for _, rest := range bytes.Split(value, []byte("%"))[1:] {
		if rest = bytes.TrimLeft(rest, "0123456789.-+#*lhz"); len(rest) > 0 && strings.IndexByte("diuxsfgcp", rest[0]) >= 0 {
			return true
		}
	}
	return false
}

// unescape reads a C literal. It differs from Go's in its short octal and hex escapes.
func unescape(token []byte) []byte {
	rest := strings.TrimSuffix(string(token[1:]), string(token[:1]))
	var value []byte
	for len(rest) > 0 {
		c, size := rest[0], 1
		if c == '\\' && len(rest) > 1 {
			c, size = escaped(rest[1:])
			size++
		}
		value, rest = append(value, c), rest[size:]
	}
	return value
}

func escaped(text string) (c byte, size int) {
	if i := strings.IndexByte("abfnrtv", text[0]); i >= 0 {
		return "\a\b\f\n\r\t\v"[i], 1
	}
	base, start := 8, 0
	if text[0] == 'x' {
		base, start = 16, 1
	}
	for end := min(3, len(text)); end > start; end-- {
		if value, err := strconv.ParseUint(text[start:end], base, 8); err == nil {
			return byte(value), end
		}
	}
	return text[0], 1
}
