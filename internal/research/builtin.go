package research

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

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
	results    []fuzz.Result
	built      []targets.Built
}

// builtinJob checks what was asked for, before anything is written.
func (l *Loop) builtinJob(board *rank.Board, standing *rank.Standing) (*builtinJob, error) {
	t := standing.Target.Value
	j := &builtinJob{Loop: l, standing: standing, techniques: map[string]float64{}, configs: t.Build.ConfigNames()}
	for _, id := range []string{fuzz.ShippedHarnesses, fuzz.APIFuzzing} {
		if technique, ok := board.Catalogue.Technique(id); ok && slices.Contains(technique.Performers, record.Builtin) {
			j.techniques[id] = technique.CompletesAt
		}
	}
	var modules []string
	for _, row := range standing.Rows {
		modules = append(modules, row.Module)
	}
	if _, known := board.Catalogue.Technique(l.Technique); known && j.techniques[l.Technique] == 0 {
		return nil, failure.Input("%s needs an agent or a person", l.Technique).Hint("the built-in worker performs %s and %s", fuzz.ShippedHarnesses, fuzz.APIFuzzing)
	}
	err := cmp.Or(notAmong("in-scope module", l.Module, modules), notAmong("configuration", l.Config, j.configs),
		notAmong("technique", l.Technique, slices.Sorted(maps.Keys(j.techniques))))
	if err != nil {
		return nil, err
	}
	if l.Technique != "" {
		j.techniques = map[string]float64{l.Technique: j.techniques[l.Technique]}
	}
	if l.Config != "" {
		j.configs = []string{l.Config}
	}
	return j, nil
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
				Checker: j.Checker, Session: s, Build: built.Build, Progress: j.Progress, For: share, Started: started,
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
