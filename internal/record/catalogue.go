package record

import "slices"

// Pattern is a kind of mistake to look for, across targets.
type Pattern struct {
	Format    int      `json:"format"`
	ID        string   `json:"id"`
	Title     string   `json:"title"`
	Prior     float64  `json:"prior"`
	Languages []string `json:"languages,omitempty"`
	CWEs      []string `json:"cwes,omitempty"`
	Impacts   []string `json:"impacts,omitempty"`
	Cues      []string `json:"cues,omitempty"`
	MinLines  int      `json:"min_lines,omitempty"`
	PerKLOC   float64  `json:"per_kloc,omitempty"`
}

// Technique is a way of looking.
type Technique struct {
	Format      int           `json:"format"`
	ID          string        `json:"id"`
	Title       string        `json:"title"`
	Kind        TechniqueKind `json:"kind"`
	Performers  []string      `json:"performers"`
	Languages   []string      `json:"languages,omitempty"`
	Patterns    []string      `json:"patterns,omitempty"`
	CompletesAt float64       `json:"completes_at,omitempty"`
}

// TechniqueKind decides what an attempt must measure.
type TechniqueKind string

// The kinds that anvil treats specially.
const (
	Fuzzing     TechniqueKind = "fuzzing"
	Exploration TechniqueKind = "exploration"
)

// Builtin names the worker that needs no model.
const Builtin = "builtin"

// AppliesTo reports whether the technique is meant for a module with these languages and patterns.
func (t Technique) AppliesTo(languages, patterns []string) bool {
	return meets(t.Languages, languages) && meets(t.Patterns, patterns)
}

func meets(wanted, have []string) bool {
	return len(wanted) == 0 || slices.ContainsFunc(wanted, func(w string) bool { return slices.Contains(have, w) })
}

// Weights are the ranking's constants.
type Weights struct {
	Format        int                           `json:"format"`
	Floor         float64                       `json:"floor"`
	OtherPatterns float64                       `json:"other_patterns"`
	Severity      map[Severity]float64          `json:"severity"`
	CVE           float64                       `json:"cve"`
	HarnessOnly   float64                       `json:"harness_only"`
	Techniques    map[string]map[string]float64 `json:"techniques,omitempty"`
}

// Rubric grades a fault by its impact.
type Rubric struct {
	Format   int                 `json:"format"`
	Severity map[string]Severity `json:"severity"`
}

// Protocol is the verification protocol, which is all prose.
type Protocol struct {
	Format int `json:"format"`
}
