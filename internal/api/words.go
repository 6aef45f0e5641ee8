package api

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Words is an identifier cut into lower-case words.
type Words []string

var wordPattern = regexp.MustCompile(`[A-Z]+[a-z]*|[a-z]+|[0-9]+`)

// Split cuts snake_case, camelCase and ACRONYMCase alike.
func Split(identifier string) Words {
	var words Words
	for _, w := range wordPattern.FindAllString(identifier, -1) {
		if lower := strings.IndexFunc(w, unicode.IsLower); lower > 1 {
			words = append(words, strings.ToLower(w[:lower-1]))
			w = w[lower-1:]
		}
		words = append(words, strings.ToLower(w))
	}
	return words
}

// Vocabulary is a set of words.
type Vocabulary map[string]bool

// Vocab makes a Vocabulary from words parted by white space.
func Vocab(words string) Vocabulary {
	v := Vocabulary{}
	for w := range strings.FieldsSeq(words) {
		v[w] = true
	}
	return v
}

// Any reports whether one of the words is in v.
func (w Words) Any(v Vocabulary) bool {
	return slices.ContainsFunc(w, func(word string) bool { return v[word] })
}

// Without returns the words that are not in v.
func (w Words) Without(v Vocabulary) Words {
	return slices.DeleteFunc(slices.Clone(w), func(word string) bool { return v[word] })
}

// Last is the final word, or "".
func (w Words) Last() string {
	if len(w) == 0 {
		return ""
	}
	return w[len(w)-1]
}
