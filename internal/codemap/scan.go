package codemap

import "bytes"

// hit is a line that matches a cue of a pattern.
type hit struct{ pattern, line int }

// reading is what one pass over a file learns.
type reading struct {
	hits      []hit
	includes  []string
	constants bool // nearly all numbers, and no function
}

type cueState struct {
	line int
	seen uint8
}

// scanner matches one file against a cue table.
type scanner struct {
	*lexer
	table   *cueTable
	states  []cueState
	lastHit []int // by pattern
	reading
}

func scan(table *cueTable, language string, text []byte) reading {
	s := scanner{lexer: newLexer(language, text), table: table, states: make([]cueState, table.cues), lastHit: make([]int, table.patterns)}
	calls := callGraph{current: outside, calls: make([]call, 0, len(text)/128)}
	afterValue, names, numbers := false, 0, 0
	for kind := s.next(); kind != endToken; kind = s.next() {
		token := s.token()
		switch kind {
		case nameToken:
			names++
			s.name(token)
			if c := s.at(s.end); c == '(' || c == ' ' && s.at(s.end+1) == '(' {
				s.see(callSeed.hash(token))
				calls.call(s.lexer)
			}
		case numberToken:
			numbers++
			s.see(wordSeed.hash(token))
		case stringToken:
			if token[0] == '\'' {
				s.see(charKey)
			}
			s.quoted(token)
		case includeToken:
			s.includes = append(s.includes, string(token[1:len(token)-1]))
		case operatorToken:
			calls.punctuation(s.lexer)
			if len(token) > 1 || token[0] != '*' || afterValue && s.multiplies() {
				s.see(operatorKey(token))
			}
		}
		afterValue = kind != operatorToken || token[0] == ')' || token[0] == ']'
	}
	for _, line := range calls.cycles() {
		for _, p := range table.recursive {
			s.hits = append(s.hits, hit{p, line})
		}
	}
	s.constants = len(calls.functions) == 0 && numbers > 10*names
	return s.reading
}

// multiplies tells a * b and a*b from the pointers in T *p, T* p and (T *).
func (s *scanner) multiplies() bool {
	after := s.end
	spaced := s.at(after) <= ' '
	if spaced {
		after++
	}
	c := s.at(after)
	return spaced == (s.at(s.start-1) <= ' ') && (nameBytes[c] || c == '(' || c <= ' ')
}

// name offers an identifier whole, then each word, and a word such as read32 without its digits.
func (s *scanner) name(name []byte) {
	for i := 0; i < len(name); {
		if name[i] == '_' {
			i++
			continue
		}
		end := wordEnd(name, i)
		s.see(wordSeed.hash(name[i:end]))
		if isDigit(name[end-1]) {
			s.see(wordSeed.hash(bytes.TrimRight(name[i:end], "0123456789")))
		}
		if end-i == len(name) {
			return
		}
		i = end
	}
	s.see(wordSeed.hash(name))
}

// quoted offers the words on a string's first line; later lines are mostly documentation.
func (s *scanner) quoted(text []byte) {
	if !s.table.quoted {
		return
	}
	for i := 0; i < len(text) && text[i] != '\n'; i++ {
		start := i
		for i < len(text) && nameBytes[text[i]] {
			i++
		}
		if i > start {
			s.see(quotedSeed.hash(text[start:i]))
			i--
		}
	}
}

func (s *scanner) see(k key) {
	if at := s.table.index[k.bucket()]; at != 0 {
		s.fill(k, at)
	}
}

func (s *scanner) fill(k key, at uint16) {
	line := s.line
	for _, slot := range s.table.buckets[at-1] {
		if slot.key != k {
			continue
		}
		state := &s.states[slot.cue]
		if state.line != line {
			*state = cueState{line: line}
		}
		if state.seen |= slot.bit; state.seen == slot.all && s.lastHit[slot.pattern] != line {
			s.lastHit[slot.pattern] = line
			s.hits = append(s.hits, hit{int(slot.pattern), line})
		}
	}
}
