package sitting

import (
	"regexp"
	"strings"

	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/record"
)

var moduleName = regexp.MustCompile(`^[a-z0-9][a-z0-9_./-]{0,79}$`)

// synonyms are words that can mean only one thing. Anything less plain goes back to the worker.
var synonyms = map[string]string{
	"done": "completed", "complete": "completed", "finished": "completed",
	"n/a": "not-applicable", "na": "not-applicable", "inapplicable": "not-applicable",
	"partly": "partial", "partially": "partial", "incomplete": "partial", "in progress": "partial", "in-progress": "partial",
	"moderate": "medium", "med": "medium", "crit": "critical", "informational": "info",
	"deserialization": "deserialisation", "dimension-math": "dimension-maths",
}

// Pick returns the allowed value that a worker's word plainly means, or an error that lists them.
func Pick(what, word string, allowed []string) (string, error) {
	for _, candidate := range []string{word, synonyms[strings.ToLower(strings.TrimSpace(word))]} {
		if value, ok := record.Choose(candidate, allowed); ok {
			return value, nil
		}
	}
	return "", failure.Input("%q is not a known %s", word, what).Hint("use one of: %s", prose.Few(allowed, 60))
}
