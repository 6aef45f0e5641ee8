package rank

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"anvil/internal/coverage"
	"anvil/internal/record"
)

func fresh() *Record {
	return NewRecord([]record.Pattern{{ID: "p", Prior: 2}, {ID: "q", Prior: 1}}, record.Weights{
		Floor: 0.3, OtherPatterns: 0.25, CVE: 4, HarnessOnly: 0.5, Severity: map[record.Severity]float64{"low": 1, "high": 3},
		Techniques: map[string]map[string]float64{"p": {"b": 1.5, "explore": 9}},
	})
}

func module(name string, lines int, state coverage.State, patterns ...string) coverage.Module {
	return coverage.Module{Module: record.Module{Name: name, Patterns: patterns}, Lines: lines, State: state, Techniques: []coverage.Technique{
		{Technique: record.Technique{ID: "a"}}, {Technique: record.Technique{ID: "b"}}, {Technique: record.Technique{ID: "explore", Kind: record.Exploration}},
	}}
}

func TestScore(t *testing.T) {
	rows := fresh().Rows("t", []coverage.Module{module("bare", 1000, coverage.NotStarted), module("both", 3000, coverage.InProgress, "q", "p")})
	const sentence = "both scores 3.38: it shows p, q (2.25), is in progress (×0.5) and has 3000 lines (×3.00); try b next."
	if rows[0].Score != 2.25*0.5*3 || rows[0].Reason != sentence || rows[1].Score != 0.3*2 || rows[1].Technique != "a" {
		t.Errorf("%+v", rows)
	}
}

func TestOnlyBackedFindingsAddToAPattern(t *testing.T) {
	for name, c := range map[string]struct {
		status record.Status
		backed record.Rung
		cves   []string
		yield  float64
	}{
		"public":       {record.Accepted, record.PublicAPI, nil, 3},
		"with a CVE":   {record.Published, record.PublicAPI, []string{"x"}, 7},
		"harness only": {record.Accepted, record.Reproduced, nil, 1.5},
		"unbacked":     {record.Accepted, record.Unverified, []string{"x"}, 0},
		"duplicate":    {record.Duplicate, record.PublicAPI, nil, 0},
		"dropped":      {record.Dropped, record.PublicAPI, nil, 0},
		"set aside":    {record.SetAside, record.PublicAPI, nil, 0},
	} {
		r := fresh()
		r.Add(record.Finding{Pattern: "q", Severity: "high", Status: c.status, Evidence: record.DisclosureReady, CVEs: c.cves}, c.backed)
		if got, want := r.Strength("q"), 1+math.Log2(1+c.yield); got != want || r.Strength("p") != 2 {
			t.Errorf("%s: strength %g, want %g", name, got, want)
		}
	}
}

func TestTechniqueOrder(t *testing.T) {
	order := func(r *Record, m coverage.Module) (ids []string) {
		for _, technique := range r.Todo(m) {
			ids = append(ids, technique.ID)
		}
		return ids
	}
	r, m := fresh(), module("m", 1, coverage.NotStarted, "p")
	if got := order(r, m); !slices.Equal(got, []string{"b", "a", "explore"}) {
		t.Errorf("by the table: %v", got)
	}
	r.Add(record.Finding{Pattern: "p", Technique: "a"}, record.PublicAPI)
	if got := order(r, m); !slices.Equal(got, []string{"a", "b", "explore"}) {
		t.Errorf("after a hit: %v", got)
	}
	m.Techniques[0].Progress, m.Techniques[1].Progress = coverage.Completed, coverage.NotApplicable
	if got := order(r, m); !slices.Equal(got, []string{"explore"}) {
		t.Errorf("when the rest is done: %v", got)
	}
}

func TestTiesBreakTheSameWay(t *testing.T) {
	modules := []coverage.Module{module("a", 5, coverage.Audited), module("b", 5, coverage.Audited), module("c", 5, coverage.Audited)}
	random := rand.New(rand.NewPCG(3, 4))
	for range 20 {
		random.Shuffle(len(modules), func(i, j int) { modules[i], modules[j] = modules[j], modules[i] })
		if rows := fresh().Rows("t", modules); rows[0].Module+rows[1].Module+rows[2].Module != "abc" {
			t.Fatalf("%+v", rows)
		}
	}
}
