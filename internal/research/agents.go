package research

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"anvil/internal/agent"
	"anvil/internal/evidence"
	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/rank"
	"anvil/internal/record"
	"anvil/internal/session"
	"anvil/internal/sitting"
	"anvil/internal/targets"
)

// Role is a back end with its caps for one job.
type Role struct {
	agent.Backend
	Caps agent.Caps
}

// Agents is what a run needs in order to hand jobs to models.
type Agents struct {
	Bootstrap, Research Role
	Caps                agent.Caps // for the whole run
	Self                string     // anvil's own path
	Toolbox             func(*sitting.Sitting) agent.Toolbox
}

func (a *Agents) role(j *sitting.Job) Role {
	if j.Bootstrap() {
		return a.Bootstrap
	}
	return a.Research
}

func (a *Agents) preflight(ctx context.Context) error {
	if a == nil {
		return nil
	}
	if err := a.Research.Preflight(ctx, a.Self); err != nil || a.Bootstrap.Name() == a.Research.Name() {
		return err
	}
	return a.Bootstrap.Preflight(ctx, a.Self)
}

// agentWork is a stint's state between jobs. Only the worker that has the stint touches it.
type agentWork struct {
	sitting *sitting.Sitting
	spent   record.Spend
	told    []string // one entry of the handoff for each job, newest first
	cutOff  []string // jobs that did not get to their end
	barren  int      // jobs since the last that reproduced a fault
	dry     int      // jobs since the last that got anywhere at all
}

// mostDry is how many jobs in a row may get nowhere before a target gives up its share.
const mostDry = 3

// promptContext is the part of a job's prompt that the target's context may take.
const promptContext = 14 << 10

// next returns the target's best job, or nil.
func (s *stint) next(ctx context.Context) (*sitting.Job, *rank.Board, error) {
	if err := s.take(ctx); err != nil {
		return nil, nil, err
	}
	board, standing, err := s.standing(ctx)
	if err != nil {
		return nil, nil, err
	}
	if s.sitting == nil {
		env := sitting.Env{WS: s.WS, Progress: s.Progress, Checker: func(context.Context) (*evidence.Checker, error) { return s.Checker, nil }}
		s.sitting = sitting.New(env, session.Draft(s.WS, standing.Target.Value, s.Agents.Research.Name()), true)
	}
	jobs := s.sitting.Next(board, standing, sitting.Filter{Module: s.Module, Technique: s.Technique})
	if s.unbuilt != nil && s.sitting.Job() == nil {
		return &sitting.Job{}, board, nil // whatever was done before, the build needs mending
	}
	var job *sitting.Job
	if len(jobs) > 0 && s.unbuilt == nil && s.dry < mostDry {
		job = jobs[0]
	}
	return job, board, nil
}

// task builds a job's prompt, with what changes least first.
func (s *stint) task(ctx context.Context, j *sitting.Job, board *rank.Board) (agent.Task, error) {
	learned, err := Learn(ctx, s.WS, s.Target, promptContext, false)
	if err != nil {
		return agent.Task{}, err
	}
	target, err := s.WS.Target(s.Target)
	if err != nil {
		return agent.Task{}, err
	}
	return agent.Task{
		System: sitting.System(board.Catalogue), Prompt: learned.Markdown() + "\n" + j.Brief(board.Catalogue, target.Value, true), Self: s.Agents.Self,
		Done: func() bool { return j.Handoff != "" || j.Unsaved != nil },
		Note: func(format string, args ...any) { s.Progress.Note("%s: %s", s.Target, fmt.Sprintf(format, args...)) },
	}, nil
}

func stored(s agent.Spend) record.Spend {
	return record.Spend{}.Add(record.Spend{USD: s.USD, Tokens: s.Tokens(), Turns: s.Turns, Estimated: s.Estimated})
}

// work gives one job to an agent, and writes back what came of it. Its error is the back end's, or the disk's.
func (s *stint) work(ctx context.Context, j *sitting.Job, board *rank.Board, account *agent.Account) (agent.Outcome, error) {
	defer account.Close()
	task, err := s.task(ctx, j, board)
	if err != nil {
		return agent.Outcome{}, err
	}
	open := s.sitting.Session
	task.Prompt, task.Account, task.Tools = s.sitting.Masker.Text(task.Prompt), account, s.Agents.Toolbox(s.sitting)
	// If anvil is killed, no report will come, so the record already holds the whole reservation.
	reserved := stored(account.Reserved())
	reserved.Estimated = true
	if err := open.Update(func(v *record.Session) { v.Spend = s.spent.Add(reserved) }); err != nil {
		return agent.Outcome{}, err
	}
	s.sitting.Begin(j)
	s.Progress.Note("%s: %s, with %s", s.Target, j, s.Agents.role(j).Name())
	outcome, failed := s.Agents.role(j).Run(ctx, task)
	if failed = cmp.Or(failed, j.Unsaved); failed != nil {
		outcome = agent.Outcome{Ending: agent.Failed, Detail: failed.Error()}
	}
	spend := account.Close()
	s.spent = s.spent.Add(stored(spend))
	err = s.writeBack(ctx, j, outcome, stored(spend))
	return outcome, errors.Join(failed, err)
}

func (s *stint) writeBack(ctx context.Context, j *sitting.Job, outcome agent.Outcome, spend record.Spend) error {
	mask := s.sitting.Masker.Text
	ending, note := "done", j.Handoff
	// A model that answers without one call may be declining in its own words.
	if outcome.Ending == agent.Finished && j.Calls == 0 {
		outcome = agent.Outcome{Ending: agent.Refused, Detail: "it answered without using a tool", LastWords: outcome.LastWords}
	}
	if j.Handoff == "" {
		ending, note = strings.TrimSuffix(string(outcome.Ending)+": "+prose.Clip(prose.Line(mask(outcome.Detail)), 300), ": "), prose.Clip(mask(outcome.LastWords), 600)
		switch outcome.Ending {
		case agent.Finished:
			ending = "stopped without handing off"
		case agent.Refused:
			ending = "not examined: " + ending
		}
		if err := errors.Join(s.sitting.Unfinished(ending, outcome.Ending == agent.Refused), s.sitting.Settle(ctx, "its job ended first ("+ending+")")); err != nil {
			return err
		}
	}
	recorded := j.Bootstrap() && j.Handoff != "" || j.Attempt != nil && j.Attempt.Outcome != record.Unfinished
	if j.Attempt != nil && j.Handoff != "" {
		if ending = string(j.Attempt.Outcome); !recorded {
			ending += ": it handed off without reaching the code"
		}
	}
	if !recorded {
		s.cutOff = append(s.cutOff, fmt.Sprintf("%s (%s)", j, ending))
	}
	reproduced := s.reproduced(j.Filed())
	if s.barren, s.dry = s.barren+1, s.dry+1; reproduced > 0 {
		s.barren, s.dry = 0, 0
	} else if recorded && (j.Bootstrap() || j.Attempt.Outcome != record.Partial || j.Attempt.LinesRead > 0) {
		s.dry = 0
	}
	line := fmt.Sprintf("%s: %s; %s, %d reproduced; %s.", j, ending, prose.Count(len(j.Filed()), "finding"), reproduced, Cost(spend))
	s.Progress.Note("%s: %s", s.Target, line)
	if note != "" {
		line += "\n  " + strings.ReplaceAll(strings.TrimSpace(note), "\n", "\n  ")
	}
	s.told = slices.Insert(s.told, 0, line)
	return s.sitting.Session.Update(func(v *record.Session) {
		v.Spend, v.Handoff = s.spent, prose.Text(strings.Join(s.told, "\n"))+"\n"
		// A refused bootstrap is not asked for again.
		v.Bootstrapped = v.Bootstrapped || j.Bootstrap() && (recorded || outcome.Ending == agent.Refused)
	})
}

func (s *stint) reproduced(ids []string) (n int) {
	for _, id := range ids {
		if doc, err := s.WS.ResolveFinding(id); err == nil && doc.Value.Evidence != record.Unverified && !doc.Value.Status.Withdrawn() {
			n++
		}
	}
	return n
}

// Cost words a spend on models.
func Cost(s record.Spend) string {
	return fmt.Sprintf("%s$%.2f, %s tokens, %s", map[bool]string{true: "about "}[s.Estimated], s.USD, prose.Large(s.Tokens), prose.Count(s.Turns, "turn"))
}

// afterBootstrap lets the free worker use whatever the agent has made buildable, before more is spent.
func (s *stint) afterBootstrap(ctx context.Context, end time.Time) error {
	open := s.sitting.Session
	if !slices.ContainsFunc(open.Value().Changes, func(c string) bool { return strings.HasPrefix(c, "recipe") }) {
		return nil
	}
	if _, s.unbuilt = targets.Build(ctx, s.WS, s.TC, s.Target, ""); s.unbuilt != nil {
		return nil //nolint:nilerr // it is the target's state, which the summary reports
	}
	board, standing, err := s.standing(ctx)
	if err != nil {
		return err
	}
	j := &builtinJob{Loop: s.Loop, standing: standing, techniques: builtinTechniques(board.Catalogue), configs: standing.Target.Value.Build.ConfigNames()}
	failed := j.work(ctx, open, time.Now().Add(min(time.Until(end)/(2*freeShare), 10*time.Minute)))
	s.told = slices.Insert(s.told, 0, "With the new recipe: "+strings.TrimSpace(j.handoff(ctx, open.Value(), failed)))
	return nil
}

// retire closes the agent's session, if it had one, and frees the target.
func (s *stint) retire(ctx context.Context, why string) {
	if s.sitting != nil && s.sitting.Session.Written() {
		if len(s.cutOff) > 0 {
			s.Err = errors.Join(s.Err, failure.Blocked("on %s, %s did not finish: %s", s.Target, prose.Count(len(s.cutOff), "job"), prose.Few(s.cutOff, 3)))
		}
		failed := cmp.Or(s.unbuilt, s.Err) != nil && len(s.cutOff) >= len(s.told) || s.unbuilt != nil
		s.Err = errors.Join(s.Err, s.close(ctx, s.sitting.Session, failed, "Stopped: "+why+".\n"+strings.Join(s.told, "\n")))
	} else if s.Err == nil {
		s.Handoff = strings.TrimSpace(s.Handoff + "\nNo agent worked on it: " + why + ".")
	}
	s.Err = errors.Join(s.Err, s.release())
}
