package evidence

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	"golang.org/x/sys/unix"

	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/toolchain"
	"anvil/internal/workspace"
)

// consumers gives each program that uses the target the input and its arguments, and nothing else.
func (e *Examination) consumers(ctx context.Context, d *receipt.Draft) error {
	d.Signature = e.Drafts[0].Signature
	var reproducing, untried []string
	for _, consumer := range e.Target.Consumers {
		result := record.ConsumerRun{Name: consumer.Name, Result: record.Untried}
		if err := e.consume(ctx, consumer, &result, d); err != nil {
			result.Detail = prose.Clip(prose.Line(err.Error()), 400)
		}
		switch d.Consumers = append(d.Consumers, result); result.Result {
		case record.Reproduces:
			reproducing = append(reproducing, consumer.Name)
		case record.Untried:
			untried = append(untried, consumer.Name+" ("+result.Detail+")")
		}
	}
	switch {
	case len(reproducing) > 0:
		return conclude(d, record.Held, "%s shows the same fault, given only the input", prose.Few(reproducing, 5))
	case len(untried) > 0:
		d.Hits, d.Runs = 0, 0
		return conclude(d, record.CouldNotRun, "could not try %s", prose.Few(untried, 2))
	}
	return conclude(d, record.DidNotHold, "no consumer shows the fault: %s", prose.Count(len(d.Consumers), "program")+" tried")
}

func (e *Examination) consume(ctx context.Context, consumer record.Consumer, result *record.ConsumerRun, d *receipt.Draft) error {
	p, version, err := e.consumerProgram(ctx, consumer)
	result.Version = version
	if err != nil {
		return err
	}
	defer p.Close()
	how := replay
	how.Args = append([]string{}, consumer.Args...)
	// A tool may keep the input on its stack where the driver used the heap, so the kind can differ.
	shows := func(run toolchain.Run) bool {
		return slices.ContainsFunc(run.Faults, func(f toolchain.Fault) bool {
			return e.atSamePlace(f) && f.Report.Class().Impact == e.Fault.Report.Class().Impact
		})
	}
	t, err := repeat(ctx, func(ctx context.Context) (toolchain.Run, error) { return p.Run(ctx, e.Input, how) }, func(t trial) bool {
		return t.count(shows) == len(t) || t.count(shows) == 0
	})
	if err != nil {
		return err
	}
	hits := t.count(shows)
	if hits > d.Hits || d.Runs == 0 {
		d.Hits, d.Runs, d.Commands = hits, len(t), append(slices.Clone(p.Commands), how.Command())
	}
	switch result.Result = record.DoesNotReach; {
	case hits >= hitsNeeded:
		result.Result, result.Detail = record.Reproduces, fmt.Sprintf("%d of %d runs", hits, len(t))
		d.Body = prose.Fenced(t[slices.IndexFunc(t, shows)].Faults[0].Text())
	case hits > 0:
		result.Detail = fmt.Sprintf("only %d of %d runs", hits, len(t))
	case t[0].Died() && len(t[0].Faults) > 0:
		result.Detail = "a different fault: " + t[0].Faults[0].Title()
	default:
		result.Detail = "it " + t[0].Ending()
	}
	return nil
}

func (e *Examination) consumerProgram(ctx context.Context, consumer record.Consumer) (p *toolchain.Program, version string, err error) {
	library, err := e.build.Library(ctx, toolchain.Release)
	if err != nil {
		return nil, "", err
	}
	if consumer.Tool != "" {
		p, err = library.Tool(ctx, consumer.Tool)
		return p, e.build.Version(), err
	}
	files := map[string][]byte{}
	for _, name := range consumer.Sources {
		if files[name], err = e.checker.WS.ReadFile(workspace.ConsumerDir(e.Target.Name, consumer.Name) + "/" + name); err != nil {
			return nil, consumer.Version, err
		}
	}
	var all []byte
	for _, name := range slices.Sorted(maps.Keys(files)) {
		all = append(all, files[name]...)
	}
	p, err = library.Outside(ctx, files)
	return p, strings.TrimSpace(consumer.Version + " " + "sha256:" + receipt.Short(all)), err
}

// platform runs stock programs as they are. With no sanitizer to ask, the signal is the evidence.
func (e *Examination) platform(ctx context.Context, d *receipt.Draft) error {
	if e.Control == nil {
		return failure.Blocked("there is no control input")
	}
	d.Signature, d.Hashes.Control = e.Drafts[0].Signature, receipt.Hash(e.Control)
	var held, untried, refused []string
	for _, platform := range e.Target.Platforms {
		result := record.ConsumerRun{Name: platform.Program, Result: record.Untried}
		if err := e.stock(ctx, platform, &result, d); err != nil {
			result.Detail = prose.Clip(prose.Line(err.Error()), 400)
		}
		d.Consumers = append(d.Consumers, result)
		list := map[record.ConsumerResult]*[]string{record.Reproduces: &held, record.Untried: &untried, record.DoesNotReach: &refused}[result.Result]
		*list = append(*list, platform.Program+": "+result.Detail)
	}
	switch {
	case len(held) > 0:
		return conclude(d, record.Held, "%s", held[0])
	case len(untried) > 0:
		d.Hits, d.Runs = 0, 0
		return conclude(d, record.CouldNotRun, "%s", untried[0])
	}
	return conclude(d, record.DidNotHold, "%s", refused[0])
}

func (e *Examination) stock(ctx context.Context, platform record.Platform, result *record.ConsumerRun, d *receipt.Draft) error {
	path, err := e.checker.WS.Config.FindProgram(platform.Program)
	if err != nil {
		return err
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return failure.Blocked("the program cannot be read")
	}
	result.Version = "sha256:" + receipt.Short(content)
	if sanitized, err := toolchain.Sanitized(path); err != nil {
		return failure.Blocked("it is not a compiled program")
	} else if sanitized {
		return failure.Blocked("it was built with a sanitizer, so it is not a stock program")
	}
	run := func(input []byte) func(context.Context) (toolchain.Run, error) {
		return func(ctx context.Context) (toolchain.Run, error) {
			return e.checker.TC.RunStock(ctx, path, platform.Args, input)
		}
	}
	dies := func(r toolchain.Run) bool { return r.Limit == "" && r.Signal == unix.SignalNum(platform.Signal) }
	enough := func(trial) bool { return true }
	control, err := repeat(ctx, run(e.Control), enough)
	if err != nil {
		return err
	}
	if strings.Contains(string(control[0].Stderr), "error while loading shared libraries") {
		return failure.Blocked("it does not start in the sandbox; add its libraries' folder to sandbox.read_only in anvil's config")
	}
	t, err := repeat(ctx, run(e.Input), enough)
	if err != nil {
		return err
	}
	hits := t.count(dies)
	if hits > d.Hits || d.Runs == 0 {
		d.Hits, d.Runs, d.Commands = hits, len(t), []string{shellquote.Join(append([]string{platform.Program}, platform.Args...)...)}
	}
	switch result.Result = record.DoesNotReach; {
	case control.count(toolchain.Run.Died) > 0:
		result.Detail = "it dies on the control input too"
	case hits >= hitsNeeded:
		result.Result, result.Detail = record.Reproduces, fmt.Sprintf("it dies with %s in %d of %d runs, and never on the control", platform.Signal, hits, len(t))
	default:
		result.Detail = fmt.Sprintf("it dies with %s in %d of %d runs; in the first it %s", platform.Signal, hits, len(t), t[0].Ending())
	}
	return nil
}
