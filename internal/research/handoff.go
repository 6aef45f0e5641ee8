package research

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/rank"
	"anvil/internal/record"
	"anvil/internal/secrets"
	"anvil/internal/workspace"
)

// notes gathers a handoff's sentences, one to a line.
type notes struct{ strings.Builder }

func (n *notes) say(format string, args ...any) { fmt.Fprintf(n, format+"\n", args...) }

func (n *notes) list(lead string, items []string, most int) {
	if len(items) > 0 {
		n.say("%s: %s.", lead, prose.Few(items, most))
	}
}

// handoff tells the next worker what was done, where to resume, and what the built-in worker cannot do.
func (j *builtinJob) handoff(ctx context.Context, s record.Session, failed error) string {
	var n notes
	if failed != nil {
		cause := strings.ReplaceAll(failed.Error(), j.WS.Root+"/", "")
		n.say("Incomplete, so what it did not find means nothing: %s", prose.Clip(cause, 1500))
		if hint := failure.HintOf(failed); hint != "" {
			n.say("To mend it: %s.", prose.Clip(hint, 600))
		}
	}
	j.tellFuzzing(&n, s)
	for _, built := range j.built {
		n.list("The recipe changes the target's code, so nothing can be verified", built.Injected, 2)
	}
	n.list("No configuration builds these modules; add one under build.configs", s.LeftOut, 10)
	n.list(prose.Count(len(j.unreached()), "public function")+" never ran", j.unreached(), 12)
	var unwritten []string
	for _, result := range j.results[:min(len(j.results), 1)] {
		for _, skip := range result.Unwritten {
			if slices.Contains(j.unreached(), skip.Function.Name) {
				unwritten = append(unwritten, fmt.Sprintf("%s (%s)", skip.Function.Name, skip.Reason))
			}
		}
	}
	n.list("These take input but need a harness by hand, in "+workspace.HarnessesDir(s.Target), unwritten, 5)
	j.tellRemaining(ctx, &n)
	return new(secrets.Masker).Text(n.String()) // a compiler's error quotes the source
}

func (j *builtinJob) tellFuzzing(n *notes, s record.Session) {
	var executions int64
	var fuzzed, rested int
	var growing, unusable, turnedAway, again []string
	for _, h := range s.Harnesses {
		if executions += h.Executions; h.Executions > 0 {
			fuzzed++
		}
		switch h.State {
		case record.Growing:
			growing = append(growing, h.Name)
		case record.Unusable:
			unusable = append(unusable, fmt.Sprintf("%s (%s)", h.Name, prose.Clip(h.Reason, 160)))
		}
	}
	for _, result := range j.results {
		rested, turnedAway, again = rested+result.Rested, append(turnedAway, result.TurnedAway...), append(again, result.SeenAgain...)
	}
	again = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(again))), func(id string) bool { return slices.Contains(s.Findings, id) })
	switch {
	case fuzzed > 0:
		n.say("Fuzzed %s for %s runs, and filed %s.", prose.Count(fuzzed, "harness"), prose.Large(executions), prose.Count(len(s.Findings), "finding"))
	case rested == 0 && len(j.results) > 0:
		n.say("Nothing was fuzzed: no harness could be run or written, so no code was examined.")
	}
	if rested > 0 {
		n.say("Left %s that had stalled on this same code; a longer --for, or --technique, reopens them.", prose.Count(rested, "harness"))
	}
	for i, id := range again {
		if doc, err := j.WS.ResolveFinding(id); err == nil && !doc.Value.Status.Open() {
			again[i] += " (though it is " + string(doc.Value.Status) + ")"
		}
	}
	n.list("Seen again", again, 8)
	n.list("Lines run", shares(s.Attempts), 10)
	n.list("Not stalled yet, so the next run resumes them", growing, 8)
	n.list("Set aside", unusable, 4)
	n.list("Crashes that are no finding", turnedAway, 4)
}

// shares gives each module's best measured share.
func shares(attempts []record.Attempt) []string {
	attempts = slices.DeleteFunc(slices.Clone(attempts), func(a record.Attempt) bool { return a.LinesRun == 0 })
	slices.SortStableFunc(attempts, func(a, b record.Attempt) int { return b.LinesRun - a.LinesRun })
	var out, seen []string
	for _, a := range attempts {
		if !slices.Contains(seen, a.Module) {
			out, seen = append(out, fmt.Sprintf("%s %.0f%%", a.Module, 100*a.Share())), append(seen, a.Module)
		}
	}
	return out
}

// tellRemaining ranks again, with this session's attempts and findings counted.
func (j *builtinJob) tellRemaining(ctx context.Context, n *notes) {
	board, err := rank.Load(j.WS)
	if err != nil {
		return
	}
	standing, err := board.Standing(ctx, j.standing.Name)
	if err != nil {
		return
	}
	var jobs []string
	for _, row := range standing.Rows {
		for _, t := range board.Todo(standing.Module(row.Module)) {
			if !slices.Contains(t.Performers, record.Builtin) {
				jobs = append(jobs, t.ID+" on "+row.Module)
				break
			}
		}
	}
	n.list("Only an agent or a person can do these, best first", jobs, 5)
}
