package evidence

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"anvil/internal/api"
	"anvil/internal/crash"
	"anvil/internal/prose"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/toolchain"
	"anvil/internal/workspace"
)

// faultingCall is the index of the guarded call that was under way at the fault, if the stack
// agrees that it was the way in, or else -1.
func (e *Examination) faultingCall() int {
	report, found := e.Fault.Report, -1
	for i, call := range e.run.Calls {
		onStack := api.Unqualified(call.Function) == api.Unqualified(e.Fault.Entry())
		switch {
		case report.Kind == crash.Leak: // reported once every call has returned
			if onStack {
				found = i
			}
		case !report.Fatal: // reported only the first time
			if onStack && call.Reported {
				return i
			}
		case !call.Returned && (onStack || e.Fault.CutOff()): // a deep stack is cut off before its entry point
			found = i
		}
	}
	return found
}

func (e *Examination) entry(ctx context.Context) (record.Entry, error) {
	if i := e.faultingCall(); i >= 0 {
		return record.Entry{Function: e.run.Calls[i].Function, Public: true}, nil // only public functions are guarded
	}
	public, err := e.build.API(ctx)
	if err != nil {
		return record.Entry{}, err
	}
	name := e.Fault.Entry()
	overrides := slices.ContainsFunc(public.Functions, func(f api.Function) bool {
		return f.Virtual && f.Base() == api.Unqualified(name) && strings.Contains(name, "::")
	})
	return record.Entry{Function: name, Public: len(public.ByName(name)) > 0 || overrides}, nil
}

// public asks whether a program that keeps to the public interface, built as shipped, has the fault.
func (e *Examination) public(ctx context.Context, d *receipt.Draft) (err error) {
	first := e.Drafts[0]
	d.Signature, d.Stack, d.Entry = first.Signature, first.Stack, first.Entry
	d.Commands = append(slices.Clone(e.programs[toolchain.Release].Commands), replay.Command())
	public, err := e.build.API(ctx)
	if err != nil {
		return err
	}
	release := e.trials[toolchain.Release]
	d.Hits, _, _ = release.hits(e.Fault.Signature)
	d.Runs = len(release)
	d.Flaky = d.Hits > 0 && float64(d.Hits) < steadyRate*float64(d.Runs)
	control, err := e.control(ctx, d)
	if err != nil {
		return err
	}
	driver, caveat := e.driverInnocent(public)
	d.Parts = []record.Part{e.declared(public, d.Entry), e.keepsToPublic(public), e.inRelease(d), driver, control}
	Settle(d, fmt.Sprintf("the fault is reached through the public function %s, and shows in %d of %d runs under -O2 -DNDEBUG", d.Entry.Function, d.Hits, d.Runs))
	if d.Outcome == record.Held {
		e.Reachability = fmt.Sprintf("A caller that passes untrusted data to the public function %s reaches it, in a release build.%s", d.Entry.Function, caveat)
	}
	return nil
}

func (e *Examination) declared(public *api.API, entry record.Entry) record.Part {
	const name = "public entry point"
	switch {
	case entry.Public:
		where := "a public header"
		if declared := public.ByName(entry.Function); len(declared) > 0 {
			where = e.build.IncludeName(declared[0].Header) + ":" + strconv.Itoa(declared[0].Line)
		}
		return Part(name, record.Held, "%s is declared in %s", entry.Function, where)
	case len(e.build.PublicHeaders()) == 0:
		return Part(name, record.CouldNotRun, "the target has no public headers; list them under public_headers in %s", workspace.TargetPath(e.Target.Name))
	}
	for _, failed := range public.Failed {
		if file, ok := e.build.Original(failed.Header); ok {
			if text, _ := e.Tree.ReadFile(file); toolchain.ReadC(text).Words()[api.Unqualified(entry.Function)] {
				return Part(name, record.CouldNotRun, "the public header %s does not compile: %s", file, failed.Reason)
			}
		}
	}
	return Part(name, record.DidNotHold, "the driver enters through %s, which no public header declares", entry.Function)
}

// keepsToPublic looks at all that the driver touches, since a private call can set up a state that no user could.
func (e *Examination) keepsToPublic(public *api.API) record.Part {
	const name = "public interface only"
	p := e.programs[toolchain.Release]
	headers, data := map[string]bool{}, map[string]bool{}
	for _, header := range e.build.PublicHeaders() {
		if file, ok := e.build.Original(header); ok {
			headers[file] = true
			text, _ := e.Tree.ReadFile(file)
			for _, name := range toolchain.ReadC(text).Variables() {
				data[name] = true
			}
		}
	}
	for _, symbol := range p.Facts.Undefined {
		_, declared := public.BySymbol(symbol)
		if word := toolchain.Spelling(symbol); p.Library.Defines(symbol) && !declared && p.Facts.Words[word] && !data[word] {
			return Part(name, record.DidNotHold, "the driver uses %s, which no public header declares", word)
		}
	}
	for _, symbol := range p.Facts.Inline {
		if word := toolchain.Spelling(symbol); p.Facts.Words[word] && hidden(public, p.Facts, symbol) {
			return Part(name, record.DidNotHold, "the driver uses %s, which no public header declares", word)
		}
	}
	for _, keyword := range []string{"private", "protected", "class", "const", "static"} {
		if p.Facts.Text.Preamble().Defines(keyword) {
			return Part(name, record.DidNotHold, "the driver redefines %s, which changes what the headers declare", keyword)
		}
	}
	for _, f := range public.Functions {
		for _, param := range f.Params {
			handle := param.Type.Handle()
			if _, complete := public.Records[handle]; handle != "" && !complete && p.Facts.Words[f.Base()] && p.Facts.Text.Completes(api.Unqualified(handle)) {
				return Part(name, record.DidNotHold, "the driver spells out the members of %s, which the public headers hide", handle)
			}
		}
	}
	owners := record.NewOwners(e.Target.Modules)
	for _, file := range p.Facts.Headers {
		if m, _ := owners.Of(file); m.InScope() && !headers[file] {
			return Part(name, record.DidNotHold, "the driver includes %s, which is not a public header", file)
		}
	}
	return Part(name, record.Held, "the driver uses only what the public headers declare")
}

// hidden reports whether a function in a header is for the library alone. Templates and implicit
// members have no declared symbol, so in C++ the driver must also have named a private namespace.
func hidden(public *api.API, facts toolchain.Facts, symbol string) bool {
	if _, declared := public.BySymbol(symbol); declared {
		return false
	}
	if !strings.HasPrefix(symbol, "_ZN") {
		return len(public.ByName(toolchain.Spelling(symbol))) == 0
	}
	return slices.ContainsFunc([]string{"detail", "details", "internal", "impl", "priv"}, func(scope string) bool {
		return facts.Words[scope] && strings.Contains(symbol, strconv.Itoa(len(scope))+scope)
	})
}

func (e *Examination) inRelease(d *receipt.Draft) record.Part {
	const name = "release build"
	switch {
	case e.Fault.Report.Kind == crash.Assertion && e.programs[toolchain.Release].Facts.Text.Undefines("NDEBUG"):
		return Part(name, record.DidNotHold, "the driver undefines NDEBUG, so the assertion is one that a release build leaves out")
	case d.Hits >= hitsNeeded:
		return Part(name, record.Held, "the fault shows in %d of %d runs under -O2 -DNDEBUG", d.Hits, d.Runs)
	case d.Hits == 0 && e.Fault.Report.Kind == crash.Assertion:
		return Part(name, record.DidNotHold, "the assertion is compiled out under -O2 -DNDEBUG, and no fault takes its place")
	}
	if d.Hits == 0 {
		return Part(name, record.DidNotHold, "the fault shows in none of %d runs under -O2 -DNDEBUG", d.Runs)
	}
	return Part(name, record.DidNotHold, "the fault shows in only %d of %d runs under -O2 -DNDEBUG", d.Hits, d.Runs)
}

// control shows that the fault depends on the input. One that never gets to the library shows nothing.
func (e *Examination) control(ctx context.Context, d *receipt.Draft) (record.Part, error) {
	const name = "control input"
	if e.Control == nil {
		return Part(name, record.CouldNotRun, "there is no control input; add one that the driver handles cleanly with `anvil finding set ID --control FILE`"), nil
	}
	d.Hashes.Control = receipt.Hash(e.Control)
	p := e.programs[toolchain.Release]
	for range hitsNeeded {
		run, err := p.Run(ctx, e.Control, replay)
		if err != nil {
			return record.Part{}, err
		}
		if why := Unfit(p, run, e.Fault.Signature, d.Entry.Function); why != "" {
			return Part(name, record.DidNotHold, "the control input %s", why), nil
		}
	}
	return Part(name, record.Held, "the control input runs clean through the same driver"), nil
}

// Unfit says why a run cannot serve as the control for a fault, or "" if it can. Undefined
// behaviour elsewhere does not spoil it: some libraries have it on every input.
func Unfit(p *toolchain.Program, run toolchain.Run, fault crash.Signature, entry string) string {
	if f, again := Showing(run, fault); again {
		return "shows the same fault: " + f.Title()
	}
	if run.Died() && len(run.Faults) > 0 {
		return "does not run clean: " + run.Faults[0].Title()
	}
	if run.Died() || run.Err != nil {
		return "does not run clean: the driver " + run.Ending()
	}
	// What the driver does with the fault's input it must also do with this one.
	if p.Facts.Guarded[entry] && !slices.ContainsFunc(run.Calls, func(c toolchain.Call) bool { return c.Function == entry }) && !run.LostCalls {
		return "never reaches " + prose.Line(entry) + ", so it does not show that the call can succeed"
	}
	return ""
}
