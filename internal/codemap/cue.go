package codemap

import (
	"fmt"
	"slices"
	"strings"

	"anvil/internal/failure"
	"anvil/internal/record"
)

// recursionCue matches a call that closes a cycle among the functions of one file.
const recursionCue = "@recursion"

// charTerm matches any literal in single quotes.
const charTerm = "@char"

var charKey = wordSeed.hash([]byte(charTerm))

const maxTerms = 8

// A key is the hash of a term. The seeds keep a word, a call and a quoted word apart.
type key uint64

const (
	wordSeed key = 14695981039346656037 + iota<<32
	callSeed
	quotedSeed
	operatorSeed
)

// hash ignores case and underscores, so that read_file and readFile are one name.
func (k key) hash(text []byte) key {
	for _, c := range text {
		if c != '_' {
			k = (k ^ key(c|0x20)) * 1099511628211
		}
	}
	return k
}

func operatorKey(op []byte) key {
	return (operatorSeed ^ key(op[0]) ^ key(op[len(op)-1])<<8 ^ key(len(op))<<16) * 1099511628211
}

// CheckCue says what is wrong with a cue, if anything.
func CheckCue(cue string) error {
	_, err := parseCue(cue)
	return err
}

// parseCue returns the alternatives of each term, and none for the recursion cue.
func parseCue(cue string) ([][]key, error) {
	fields := strings.Fields(cue)
	switch {
	case len(fields) == 1 && fields[0] == recursionCue:
		return nil, nil
	case len(fields) == 0 || len(fields) > maxTerms:
		return nil, fmt.Errorf("a cue has 1 to %d terms, and this has %d", maxTerms, len(fields))
	}
	terms := make([][]key, len(fields))
	for i, field := range fields {
		for alternative := range strings.SplitSeq(field, "|") {
			k, ok := parseAlternative(alternative)
			if alternative == "" {
				return nil, fmt.Errorf("%q has an empty alternative; write a|b, without spaces", field)
			} else if !ok {
				return nil, fmt.Errorf(`%q is not a word, a call such as free(, a quoted "word", @char or one operator`, alternative)
			}
			terms[i] = append(terms[i], k)
		}
	}
	return terms, nil
}

func parseAlternative(text string) (key, bool) {
	seed := wordSeed
	switch n := len(text); {
	case text == charTerm:
		return charKey, true
	case n > 1 && text[n-1] == '(':
		seed, text = callSeed, text[:n-1]
	case n > 2 && text[0] == '"' && text[n-1] == '"':
		seed, text = quotedSeed, text[1:n-1]
	}
	l := newLexer("", []byte(text))
	switch kind := l.next(); {
	case l.start != 0 || l.end != len(text):
		return 0, false
	case kind == operatorToken:
		return operatorKey(l.text), seed == wordSeed
	default:
		return seed.hash(l.text), kind == nameToken || kind == numberToken
	}
}

// slot is one alternative of one term of a cue.
type slot struct {
	key          key
	cue, pattern int32
	bit, all     uint8 // this term, and every term of the cue
}

const bucketCount = 1 << 15

func (k key) bucket() int { return int(k >> 24 % bucketCount) }

// cueTable holds the cues of every pattern that applies to one language. Most tokens are no
// term, and cost one look at index, which is much less than a map's hashing.
type cueTable struct {
	index          [bucketCount]uint16 // into buckets, from 1
	buckets        [][]slot
	cues, patterns int
	recursive      []int // patterns with the recursion cue
	quoted         bool  // some cue looks inside strings
}

func (t *cueTable) add(s slot) {
	at := &t.index[s.key.bucket()]
	if *at == 0 {
		t.buckets = append(t.buckets, nil)
		*at = uint16(len(t.buckets))
	}
	t.buckets[*at-1] = append(t.buckets[*at-1], s)
}

func appliesTo(p record.Pattern, language string) bool {
	return len(p.Languages) == 0 || slices.Contains(p.Languages, language)
}

func compileCues(patterns []record.Pattern, language string) (*cueTable, error) {
	t := &cueTable{patterns: len(patterns)}
	for p, pattern := range patterns {
		if !appliesTo(pattern, language) {
			continue
		}
		for _, cue := range pattern.Cues {
			terms, err := parseCue(cue)
			if err != nil {
				return nil, failure.Input("pattern %s: cue %q: %w", pattern.ID, cue, err).Hint("mend data/patterns/%s.md", pattern.ID)
			}
			if terms == nil {
				t.recursive = append(t.recursive, p)
				continue
			}
			for i, alternatives := range terms {
				for _, k := range alternatives {
					t.add(slot{k, int32(t.cues), int32(p), 1 << i, uint8(1<<len(terms) - 1)})
				}
			}
			t.cues++
			t.quoted = t.quoted || strings.Contains(cue, `"`)
		}
	}
	return t, nil
}
