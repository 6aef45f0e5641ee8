package research

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"anvil/internal/failure"
	"anvil/internal/fuzz"
	"anvil/internal/rank"
	"anvil/internal/record"
	"anvil/internal/session"
	"anvil/internal/targets"
	"anvil/internal/workspace"
)

// builtinJob is the built-in worker's sitting on one target.
type builtinJob struct {
	*Loop
	standing   *rank.Standing
	techniques map[string]float64
	configs    []string
	cores      int
	results    []fuzz.Result
	built      []targets.Built
}

// builtinTechniques gives the share of lines at which each of the built-in worker's techniques completes.
func builtinTechniques(catalogue *workspace.Catalogue) map[string]float64 {
	techniques := map[string]float64{}
	for _, id := range []string{fuzz.ShippedHarnesses, fuzz.APIFuzzing} {
		if technique, ok := catalogue.Technique(id); ok && slices.Contains(technique.Performers, record.Builtin) {
			techniques[id] = technique.CompletesAt
		}
	}
	return techniques
}

// fuzzAll runs the built-in worker on several targets at once. Each gets a share of the time that
// is left, by its weight, so what one gives up goes to the others.
func (l *Loop) fuzzAll(ctx context.Context, stints []*stint, end time.Time) {
	const worthAnotherRound = 30 * time.Second
	whole := time.Until(end)
	for round := stints; len(round) > 0 && ctx.Err() == nil; {
		workers := min(cmp.Or(l.Jobs, max(runtime.NumCPU()/2, 1)), len(round))
		var group errgroup.Group
		group.SetLimit(workers)
		for i, s := range round {
			var waiting float64
			for _, other := range round[i:] {
				waiting += other.weight
			}
			group.Go(func() error {
				// A slow build before it must not leave a target with nothing.
				left := max(time.Until(end), whole/time.Duration(2*len(stints)))
				share := max(time.Duration(float64(left)*min(1, float64(workers)*s.weight/waiting)), whole/time.Duration(2*len(stints)))
				if ctx.Err() == nil {
					s.Err = s.fuzz(ctx, share, max(runtime.NumCPU()/workers, 1))
				}
				if l.Agents == nil || s.Err != nil {
					s.Err = errors.Join(s.Err, s.release())
				}
				return nil
			})
		}
		_ = group.Wait()
		round = slices.DeleteFunc(slices.Clone(round), func(s *stint) bool {
			return !s.growing || s.Err != nil || len(stints) == 1 || time.Until(end) < max(worthAnotherRound, whole/10)
		})
	}
}

// fuzz is one research session of the built-in worker. Its error is for what no agent could mend.
func (s *stint) fuzz(ctx context.Context, length time.Duration, cores int) error {
	end := time.Now().Add(length)
	s.growing = false
	if err := s.take(ctx); err != nil {
		return err
	}
	board, standing, err := s.standing(ctx)
	if err != nil {
		return err
	}
	t := standing.Target.Value
	j := &builtinJob{Loop: s.Loop, standing: standing, techniques: builtinTechniques(board.Catalogue), configs: t.Build.ConfigNames(), cores: cores}
	var modules []string
	for _, row := range standing.Rows {
		modules = append(modules, row.Module)
	}
	if err := cmp.Or(notAmong("in-scope module", s.Module, modules), notAmong("configuration", s.Config, j.configs)); err != nil {
		return err
	}
	maps.DeleteFunc(j.techniques, func(id string, _ float64) bool { return cmp.Or(s.Technique, id) != id })
	if s.Config != "" {
		j.configs = []string{s.Config}
	}
	if len(j.techniques) == 0 || t.Build.Recipe == "" && (s.All || s.Agents != nil) {
		s.Handoff = "The built-in worker has nothing to do here: it fuzzes only C and C++."
		return nil
	}
	open, err := session.Start(s.WS, t, record.Builtin)
	if err != nil {
		return err
	}
	if s.unbuilt = j.work(ctx, open, end); ctx.Err() != nil {
		s.unbuilt = failure.Blocked("the run on %s was interrupted", s.Target)
	}
	s.growing = s.unbuilt == nil && slices.ContainsFunc(open.Value().Harnesses, func(h record.HarnessRun) bool { return h.State == record.Growing })
	return s.close(ctx, open, s.unbuilt != nil, j.handoff(context.WithoutCancel(ctx), open.Value(), s.unbuilt))
}

// work fuzzes each configuration in turn. One that does not build does not stop the others.
func (j *builtinJob) work(ctx context.Context, s *session.Session, end time.Time) (failed error) {
	scores := map[string]float64{}
	for _, row := range j.standing.Rows {
		scores[row.Module] = row.Score
	}
	whole := time.Until(end)
	for i, config := range j.configs {
		share := max(time.Until(end)/time.Duration(len(j.configs)-i), whole/time.Duration(2*len(j.configs)))
		started := time.Now()
		built, err := targets.Build(ctx, j.WS, j.TC, j.standing.Name, config)
		if err == nil {
			j.built = append(j.built, built)
			err = j.fuzz(ctx, s, fuzz.Plan{
				Checker: j.Checker, Session: s, Build: built.Build, Progress: j.Progress, For: share, Started: started, Cores: j.cores,
				Techniques: j.techniques, Scores: scores, Module: j.Module, Earlier: j.earlier(config),
			})
		}
		if failed = errors.Join(failed, err); ctx.Err() != nil {
			break
		}
	}
	return failed
}

func (j *builtinJob) fuzz(ctx context.Context, s *session.Session, plan fuzz.Plan) error {
	const mostUnreached = 500
	result, err := fuzz.Campaign(ctx, plan)
	j.results = append(j.results, result)
	return errors.Join(err, s.Update(func(v *record.Session) {
		v.Harnesses, v.Attempts = append(v.Harnesses, result.Harnesses...), append(v.Attempts, result.Attempts...)
		v.LeftOut, v.Unreached = j.leftOut(), j.unreached()
		v.Unreached = v.Unreached[:min(len(v.Unreached), mostUnreached)]
	}))
}

// earlier is each harness's last record in a configuration. A job that a person forces ignores them.
func (j *builtinJob) earlier(config string) map[string]record.HarnessRun {
	runs := map[string]record.HarnessRun{}
	if j.Module != "" || j.Technique != "" {
		return runs
	}
	for _, s := range workspace.Values(j.standing.Sessions) {
		for _, run := range s.Harnesses {
			// Only a session that finished has attempts to show for its harnesses.
			if cmp.Or(run.Config, record.DefaultConfig) == config && s.Outcome == record.Finished {
				runs[run.Name] = run
			}
		}
	}
	return runs
}

// leftOut lists the modules that no configuration compiled.
func (j *builtinJob) leftOut() []string {
	var lists [][]string
	for _, built := range j.built {
		lists = append(lists, built.LeftOut)
	}
	return common(lists)
}

// unreached lists the public functions that no configuration ran, or else what was last measured.
func (j *builtinJob) unreached() []string {
	var lists [][]string
	for _, result := range j.results {
		if result.Measured {
			lists = append(lists, result.Unreached)
		}
	}
	if sessions := j.standing.Sessions; len(lists) == 0 && len(sessions) > 0 {
		return sessions[len(sessions)-1].Value.Unreached
	}
	return common(lists)
}

func common(lists [][]string) []string {
	if len(lists) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(lists[0]), func(item string) bool {
		return slices.ContainsFunc(lists[1:], func(list []string) bool { return !slices.Contains(list, item) })
	})
}
