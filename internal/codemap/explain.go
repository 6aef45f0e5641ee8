package codemap

import (
	"math"
	"slices"

	"anvil/internal/record"
)

// How Explain weighs a pattern. A cue on the faulting line is worth 1.
const (
	linesBefore = 40   // causes come before the fault
	linesAfter  = 10   // but a loop's later lines run first too
	ownTag      = 0.5  // the module has the tag
	mainImpact  = 0.25 // the pattern lists the impact first; less for each place down
)

// Explain picks the pattern for a fault at a line of text: of those that list the impact and
// apply to the language, the one whose cues best match the code around it, preferring the
// module's own tags. It returns "" only when no pattern lists the impact.
func Explain(patterns []record.Pattern, impact string, module record.Module, file string, text []byte, line int) string {
	language := Language(file)
	candidates := slices.DeleteFunc(slices.Clone(patterns), func(p record.Pattern) bool { return !slices.Contains(p.Impacts, impact) })
	if fitting := slices.DeleteFunc(slices.Clone(candidates), func(p record.Pattern) bool { return !appliesTo(p, language) }); len(fitting) > 0 {
		candidates = fitting
	}
	nearness := make([]float64, len(candidates))
	// A bad cue is the audit's to report; the tags and impacts still give an answer.
	if table, err := compileCues(candidates, language); err == nil {
		for _, h := range scan(table, language, text).hits {
			if distance := float64(line - h.line); distance <= linesBefore && -distance <= linesAfter {
				nearness[h.pattern] += 1 / (1 + math.Abs(distance)/3)
			}
		}
	}
	best, bestScore := "", 0.0
	for i, p := range candidates {
		// The root keeps a run of common cues from drowning one telling line.
		score := math.Sqrt(nearness[i]) + mainImpact/float64(1+slices.Index(p.Impacts, impact)) + p.Prior/100
		if slices.Contains(module.Patterns, p.ID) {
			score += ownTag
		}
		if score > bestScore || score == bestScore && p.ID < best {
			best, bestScore = p.ID, score
		}
	}
	return best
}
