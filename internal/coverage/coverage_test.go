package coverage

import (
	"strings"
	"testing"

	"anvil/internal/record"
	"anvil/internal/source"
)

var techniques = []record.Technique{
	{ID: "fuzz", Kind: record.Fuzzing, CompletesAt: 0.7},
	{ID: "read", Kind: "reading"},
	{ID: "web", Kind: "reading", Languages: []string{"python"}},
	{ID: "explore", Kind: record.Exploration},
}

func hash(letter string) string { return strings.Repeat(letter, 16) }

func attempt(technique string, outcome record.AttemptOutcome, change ...func(*record.Attempt)) record.Attempt {
	a := record.Attempt{
		Module: "old name", Technique: technique, Outcome: outcome, Reason: "why", LinesRun: 8, Lines: 10, Executions: 1,
		Files: map[string]string{"a.c": hash("a"), "b.c": hash("b")},
	}
	for _, c := range change {
		c(&a)
	}
	return a
}

func TestStates(t *testing.T) {
	fuzzed, read, explored := attempt("fuzz", record.Completed), attempt("read", record.Completed), attempt("explore", record.Completed)
	onlyA := func(a *record.Attempt) { delete(a.Files, "b.c") }
	onlyB := func(a *record.Attempt) { delete(a.Files, "a.c") }
	for name, c := range map[string]struct {
		attempts []record.Attempt
		b        source.File // in place of b.c
		want     State
	}{
		"no attempt":                  {want: NotStarted},
		"cut off":                     {attempts: []record.Attempt{attempt("fuzz", record.Unfinished)}, want: NotStarted},
		"never reached the code":      {attempts: []record.Attempt{attempt("fuzz", record.Partial, func(a *record.Attempt) { a.LinesRun = 0 })}, want: NotStarted},
		"only not applicable":         {attempts: []record.Attempt{attempt("fuzz", record.NotApplicable)}, want: NotStarted},
		"one of two":                  {attempts: []record.Attempt{fuzzed}, want: InProgress},
		"both":                        {attempts: []record.Attempt{fuzzed, read}, want: Audited},
		"one, and one not applicable": {attempts: []record.Attempt{read, attempt("fuzz", record.NotApplicable)}, want: Audited},
		"below the stated share":      {attempts: []record.Attempt{read, attempt("fuzz", record.Completed, func(a *record.Attempt) { a.LinesRun = 6 })}, want: InProgress},
		"half the files":              {attempts: []record.Attempt{fuzzed, attempt("read", record.Completed, onlyA)}, want: InProgress},
		"two old modules joined":      {attempts: []record.Attempt{fuzzed, attempt("read", record.Completed, onlyA), attempt("read", record.Completed, onlyB)}, want: Audited},
		"renamed":                     {attempts: []record.Attempt{fuzzed, read}, b: source.File{Path: "moved.c", Hash: hash("b"), Size: 1}, want: Audited},
		"changed since":               {attempts: []record.Attempt{fuzzed, read, explored}, b: source.File{Path: "b.c", Hash: hash("c"), Size: 1}, want: InProgress},
		"explored in vain":            {attempts: []record.Attempt{fuzzed, read, explored}, want: Exhausted},
		"explored, not audited":       {attempts: []record.Attempt{explored}, want: InProgress},
		"exploring added something":   {attempts: []record.Attempt{fuzzed, read, attempt("explore", record.Completed, func(a *record.Attempt) { a.Findings = []string{"x"} })}, want: Audited},
	} {
		t.Run(name, func(t *testing.T) {
			if c.b.Path == "" {
				c.b = source.File{Path: "b.c", Hash: hash("b"), Size: 1}
			}
			tree := &source.Tree{Files: []source.File{{Path: "a.c", Hash: hash("a"), Size: 1}, c.b, {Path: "z.md", Size: 1}}}
			target := record.Target{Modules: []record.Module{{Name: "m", Paths: []string{"*.c"}}, {Name: "docs", OutOfScope: "docs", Paths: []string{"z.md"}}}}
			got := Of(target, tree, []record.Session{{Attempts: c.attempts}}, techniques)
			if len(got) != 1 || got[0].State != c.want {
				t.Errorf("got %+v, want one module that is %s", got, c.want)
			}
		})
	}
}
