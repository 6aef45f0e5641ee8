package research

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"anvil/internal/agent"
	"anvil/internal/fuzz"
	"anvil/internal/harness"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/sitting"
	"anvil/internal/toolchain"
)

// Plan is what a run would do.
type Plan struct {
	Worker  string       `json:"worker"`
	Seconds int          `json:"seconds"`
	Budget  float64      `json:"budget_usd,omitempty"`
	Targets []TargetPlan `json:"targets"`
	// Estimate is the rough cost of the jobs listed. The budget may end the run before them.
	Estimate record.Spend `json:"estimate"`
	Warnings []string     `json:"warnings,omitempty"`
}

// TargetPlan is what a run would do on one target.
type TargetPlan struct {
	Target  string       `json:"target"`
	Share   float64      `json:"share"`
	Builtin string       `json:"builtin"`
	Jobs    []PlannedJob `json:"jobs"`
	Error   string       `json:"error,omitempty"`
}

// PlannedJob is one job, with its rough cost.
type PlannedJob struct {
	*sitting.Job
	Worker   string `json:"worker"`
	warning  string
	Estimate record.Spend `json:"estimate"`
}

const mostPlanned = 5

// Plan makes every free check of a run, the builds too, and writes nothing but the cache. With a
// plan it may return an error, for the targets that would fail.
func (l *Loop) Plan(ctx context.Context, names []string) (*Plan, error) {
	stints, err := l.preflight(ctx, names)
	if err != nil {
		return nil, err
	}
	plan := &Plan{Worker: record.Builtin, Seconds: int(l.For.Seconds()), Targets: []TargetPlan{}}
	if l.Agents != nil {
		plan.Worker, plan.Budget = l.Agents.Research.Name(), l.Agents.Caps.Or(agent.DefaultRun).USD
	}
	var total float64
	for _, s := range stints {
		total += s.weight
	}
	var failed error
	for _, s := range stints {
		p := TargetPlan{Target: s.Target, Share: s.weight / total, Jobs: []PlannedJob{}}
		if err := s.plan(ctx, &p); err != nil {
			p.Error, failed = err.Error(), errors.Join(failed, err)
		}
		for _, j := range p.Jobs {
			if plan.Estimate = plan.Estimate.Add(j.Estimate); j.warning != "" && !slices.Contains(plan.Warnings, j.warning) {
				plan.Warnings = append(plan.Warnings, j.warning)
			}
		}
		plan.Targets = append(plan.Targets, p)
	}
	return plan, failed
}

func (s *stint) plan(ctx context.Context, p *TargetPlan) error {
	board, standing, err := s.standing(ctx)
	if err != nil {
		return err
	}
	p.Builtin = "nothing to fuzz: it has no C or C++ recipe"
	if t := standing.Target.Value; t.Build.Recipe != "" {
		var b *toolchain.Build
		if b, err = s.TC.Build(ctx, t, standing.Tree, s.Config); err == nil {
			p.Builtin, err = fuzzable(ctx, b)
		}
		if err != nil {
			p.Builtin = "it does not build"
		}
	}
	if s.Agents == nil {
		return err
	}
	jobs := sitting.Jobs(board, standing, sitting.Filter{Module: s.Module, Technique: s.Technique}, nil)
	for _, j := range jobs[:min(len(jobs), mostPlanned)] {
		task, unplanned := s.task(ctx, j, board)
		if unplanned != nil {
			return unplanned
		}
		role := s.Agents.role(j)
		planned := PlannedJob{Job: j, Worker: role.Name(), Estimate: stored(role.Estimate(len(task.System) + len(task.Prompt) + j.Bytes()))}
		if limit := min(role.Caps.Or(agent.DefaultJob).USD, s.Agents.Caps.Or(agent.DefaultRun).USD); planned.Estimate.Estimated {
			planned.warning = role.Name() + " has no known price, so a high one is assumed; give it one in its profile"
		} else if planned.Estimate.USD >= limit {
			planned.warning = fmt.Sprintf("a job of the usual length would be cut off at $%.2f, and earn no coverage", limit)
		}
		planned.Estimate.Estimated = true
		p.Jobs = append(p.Jobs, planned)
	}
	return err
}

func fuzzable(ctx context.Context, b *toolchain.Build) (string, error) {
	library, err := b.Library(ctx, toolchain.Release)
	if err != nil {
		return "", err
	}
	shipped, unread := fuzz.Shipped(b)
	public, err := b.API(ctx)
	if err = cmp.Or(unread, err); err != nil {
		return "", err
	}
	written, _ := harness.Plan(public, library.Defines, b.IncludeName)
	text := fmt.Sprintf("it builds; fuzz %s and up to %d of anvil's own", prose.Count(len(shipped), "shipped harness"), len(written))
	if left := library.LeftOut(); len(left) > 0 {
		text += "; the build leaves out " + prose.Few(left, 5)
	}
	return text, nil
}
