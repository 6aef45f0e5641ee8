package sitting

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"anvil/internal/coverage"
	"anvil/internal/failure"
	"anvil/internal/fuzz"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/source"
	"anvil/internal/targets"
	"anvil/internal/workspace"
)

// Claim is a worker's word on a job. Module and Technique default to the present job's.
type Claim struct{ Module, Technique, Outcome, Reason string }

// subject resolves a claim's module and technique. A managed agent may speak only of its own job.
func (s *Sitting) subject(ctx context.Context, c Claim) (module string, technique record.Technique, files []source.File, err error) {
	t, tree, err := s.Target(ctx)
	if err != nil {
		return "", technique, nil, err
	}
	job, catalogue := cmp.Or(s.job, &Job{}), s.WS.Catalogue()
	if cmp.Or(c.Module, job.Module) == "" || cmp.Or(c.Technique, job.Technique) == "" {
		if s.Managed {
			return "", technique, nil, failure.Input("the bootstrap has no attempt to record").Hint("call hand_off")
		}
		return "", technique, nil, failure.Input("name the module and the technique")
	}
	var names []string
	for _, m := range t.Modules {
		if m.InScope() || m.Name == job.Module {
			names = append(names, m.Name)
		}
	}
	if module = cmp.Or(c.Module, job.Module); module != job.Module {
		if module, err = Pick("module", module, names); err != nil {
			return "", technique, nil, err
		}
	}
	id, err := Pick("technique", cmp.Or(c.Technique, job.Technique), workspace.Stems(catalogue.Techniques))
	if err != nil {
		return "", technique, nil, err
	}
	if s.Managed && (module != job.Module || id != job.Technique) {
		return "", technique, nil, failure.Input("your job is %s, and you may record no other", job)
	}
	technique, _ = catalogue.Technique(id)
	if files = coverage.Code(record.NewOwners(t.Modules).Files(tree)[module]); len(files) == 0 {
		files = job.module.Files // the worker has redrawn the map since
	}
	return module, technique, files, nil
}

// Record weighs a worker's claim against what anvil measured, and records the lesser.
func (s *Sitting) Record(ctx context.Context, c Claim) (string, error) {
	outcome, err := Pick("outcome", c.Outcome, []string{string(record.Completed), string(record.Partial), string(record.NotApplicable)})
	if err != nil {
		return "", err
	}
	module, technique, files, err := s.subject(ctx, c)
	if err != nil {
		return "", err
	}
	a := record.Attempt{Module: module, Technique: technique.ID, Outcome: record.AttemptOutcome(outcome), Reason: prose.Clip(c.Reason, 4000), Files: map[string]string{}}
	for _, f := range files {
		a.Files[f.Path] = record.ShortHash(f.Hash)
	}
	var note string
	switch {
	case a.Outcome == record.NotApplicable:
		note = " A person will review that."
	case technique.Kind == record.Fuzzing:
		note, err = s.measuredFuzzing(&a)
	default:
		note = s.measuredReading(&a, files)
	}
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Recorded %s on %s as %s.%s", a.Technique, a.Module, a.Outcome, note), s.save(a)
}

// save replaces any earlier word on the same job in this sitting.
func (s *Sitting) save(a record.Attempt) error {
	j := s.job
	if j != nil && (j.Module != a.Module || j.Technique != a.Technique) {
		j = nil
	}
	if j != nil {
		a.Findings = slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.Findings, j.filed))))
	}
	err := s.Session.Update(func(v *record.Session) {
		if j != nil && j.Attempt != nil {
			for i, earlier := range slices.Backward(v.Attempts) {
				if earlier.Module == a.Module && earlier.Technique == a.Technique && earlier.Reason == j.Attempt.Reason {
					v.Attempts = slices.Delete(v.Attempts, i, i+1)
					break
				}
			}
		}
		v.Attempts = append(v.Attempts, a)
	})
	if err == nil && j != nil {
		j.Attempt = &a
	}
	return err
}

// measuredFuzzing puts the best of this session's measurements in place of the claim.
func (s *Sitting) measuredFuzzing(a *record.Attempt) (string, error) {
	var best *record.Attempt
	for _, m := range s.Session.Value().Attempts {
		if m.Module == a.Module && m.Technique == a.Technique && m.Outcome != record.NotApplicable && (best == nil || m.Share() >= best.Share()) {
			best = &m
		}
	}
	if best == nil {
		return "", failure.Input("fuzzing counts only as measured, and you have not fuzzed %s in this session", a.Module).Hint("write a harness with write_file, and call fuzz; or record not-applicable with a reason")
	}
	best.Reason = strings.TrimSpace(a.Reason + "\n" + best.Reason)
	*a = *best
	return fmt.Sprintf(" That is what was measured: %d of %d lines ran.", a.LinesRun, a.Lines), nil
}

// measuredReading counts only the lines that anvil served. An agent that anvil does not run may
// have read the source some other way, so its claim stands, marked as self-reported.
func (s *Sitting) measuredReading(a *record.Attempt, files []source.File) (note string) {
	claimed, job := *a, cmp.Or(s.job, &Job{})
	a.Files, a.Read = map[string]string{}, map[string]string{}
	var unread []string
	fresh := false
	for _, f := range files {
		lines := s.served[f.Hash]
		if job.Technique == a.Technique {
			lines = lines.With(job.before[f.Hash].String())
			fresh = fresh || lines.Count() > job.before[f.Hash].Count()
		}
		a.Lines, a.LinesRead = a.Lines+f.Lines, a.LinesRead+lines.Count()
		missing := lines.Missing(f.Lines)
		if len(lines) > 0 || f.Lines == 0 {
			a.Files[f.Path] = record.ShortHash(f.Hash)
		}
		if len(missing) > 0 {
			if unread = append(unread, f.Path+" "+missing.String()); len(lines) > 0 {
				a.Read[f.Path] = lines.String()
			}
		}
	}
	switch {
	case len(unread) == 0:
		return ""
	case !s.Managed && (a.LinesRead == 0 || claimed.Outcome == record.Completed):
		*a = claimed
		return " It is shown as self-reported, since anvil did not serve every line to this same process."
	case a.LinesRead == 0:
		a.Outcome, a.Files = record.Unfinished, nil
	default:
		a.Outcome = record.Partial
	}
	if fresh {
		delete(s.tried, [2]string{a.Module, a.Technique}) // it is getting somewhere, so it may be handed out again
	}
	return " Only lines served by read_source count, and these were not: " + prose.Few(unread, 8) + ". Read them and record again, or hand off."
}

// Unfinished records a job that was cut off or refused before the worker recorded it. It earns no coverage.
func (s *Sitting) Unfinished(reason string, refused bool) error {
	j := s.job
	if j.Bootstrap() || j.Attempt != nil && !refused {
		return nil
	}
	s.tried[[2]string{j.Module, j.Technique}] = true
	return s.save(record.Attempt{Module: j.Module, Technique: j.Technique, Outcome: record.Unfinished, Reason: prose.Clip(prose.Line(reason), 600), Refused: refused, CutOff: !refused})
}

// Fuzz runs one of the target's harnesses, or all, as the built-in worker would: faults are
// verified and filed, and coverage is measured and recorded.
func (s *Sitting) Fuzz(ctx context.Context, harness, config string, length time.Duration) (string, error) {
	checker, err := s.Checker(ctx)
	if err != nil {
		return "", err
	}
	catalogue := s.WS.Catalogue()
	technique, _ := catalogue.Technique(cmp.Or(s.job, &Job{}).Technique)
	if technique.Kind != record.Fuzzing {
		technique, _ = catalogue.Technique(fuzz.APIFuzzing)
	}
	harness = strings.TrimPrefix(harness, "harnesses/")
	if _, err := s.WS.ReadFile(s.kept("harnesses/" + harness)); harness != "" && err != nil {
		return "", failure.Input("there is no harness %q", harness).Hint("name a file that you wrote to harnesses/ with write_file, or leave harness out to run those and anvil's own")
	}
	built, err := targets.Build(ctx, s.WS, checker.TC, s.Name, config)
	if err != nil {
		return "", err
	}
	before := len(s.Session.Value().Findings)
	result, err := fuzz.Campaign(ctx, fuzz.Plan{
		Checker: checker, Session: s.Session, Build: built.Build, Progress: s.Progress, For: length, Started: time.Now(),
		Techniques: map[string]float64{technique.ID: technique.CompletesAt}, Harness: harness,
	})
	// A module that this harness was never meant for is not worth a line in the record.
	attempts := slices.DeleteFunc(result.Attempts, func(a record.Attempt) bool { return a.LinesRun == 0 && a.Module != cmp.Or(s.job, &Job{}).Module })
	err = errors.Join(err, s.Session.Update(func(v *record.Session) {
		v.Harnesses, v.Attempts = append(v.Harnesses, result.Harnesses...), append(v.Attempts, attempts...)
	}))
	filed := s.Session.Value().Findings[before:]
	if s.job != nil {
		s.job.filed = append(s.job.filed, filed...)
	}
	var out paged
	for _, h := range result.Harnesses {
		out.add("%s: %s, %d runs, %d edges. %s", h.Name, h.State, h.Executions, h.Edges, h.Reason)
	}
	for _, a := range attempts {
		out.add("module %s: %d of %d lines ran (%s)", a.Module, a.LinesRun, a.Lines, a.Outcome)
	}
	for _, id := range filed {
		if doc, err := s.finding(id); err == nil {
			out.add("filed %s at %s: %s (%s)", id, doc.Value.Evidence, doc.Value.Title, doc.Value.Place())
		}
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(result.SeenAgain))) {
		out.add("hit the known finding %s", id)
	}
	for _, why := range result.TurnedAway {
		out.add("no finding: %s", why)
	}
	return out.text("Nothing was fuzzed: there is no harness."), err
}
