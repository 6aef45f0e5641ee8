package evidence

import (
	"context"
	"fmt"
	"regexp"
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

// faultingCall is the guarded call that was under way at the fault, if the stack agrees that it was the way in.
func (e *Examination) faultingCall() (toolchain.Call, bool) {
	for _, call := range slices.Backward(e.run.Calls) {
		onStack := api.Unqualified(call.Function) == api.Unqualified(e.Fault.Entry())
		// A deep stack is cut off before its entry point, and only a fatal fault leaves its call open.
		if onStack && (!call.Returned || !e.Fault.Report.Fatal || e.Fault.Report.Kind == crash.Leak) || !call.Returned && e.Fault.CutOff() {
			return call, true
		}
	}
	return toolchain.Call{}, false
}

func (e *Examination) entry(ctx context.Context) (record.Entry, error) {
	if call, ok := e.faultingCall(); ok {
		return record.Entry{Function: call.Function, Public: true}, nil // only public functions are guarded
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

var mangledPart = regexp.MustCompile(`^(\d+)`)

// spelling is the last name in a symbol, which is how a driver would write it.
func spelling(symbol string) string {
	rest, mangled := strings.CutPrefix(symbol, "_Z")
	if !mangled {
		return symbol
	}
	rest, nested := strings.CutPrefix(rest, "N")
	rest = strings.TrimLeft(rest, "KVRO")
	var last string
	for digits := mangledPart.FindString(rest); digits != ""; digits = mangledPart.FindString(rest) {
		n, _ := strconv.Atoi(digits)
		if rest = rest[len(digits):]; n > len(rest) {
			break
		}
		if last, rest = rest[:n], rest[n:]; !nested {
			break
		}
	}
	if strings.HasPrefix(rest, "C") || strings.HasPrefix(rest, "D") {
		return "" // a constructor or destructor has several symbols; the entry point's check covers it
	}
	return last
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
		if word := spelling(symbol); p.Library.Defines(symbol) && !declared && p.Facts.Words[word] && !data[word] {
			return Part(name, record.DidNotHold, "the driver uses %s, which no public header declares", word)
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

func (e *Examination) inRelease(d *receipt.Draft) record.Part {
	const name = "release build"
	switch {
	case d.Hits >= hitsNeeded:
		return Part(name, record.Held, "the fault shows in %d of %d runs under -O2 -DNDEBUG", d.Hits, d.Runs)
	case d.Hits == 0 && e.Fault.Report.Kind == crash.Assertion:
		return Part(name, record.DidNotHold, "the assertion is compiled out under -O2 -DNDEBUG, and no fault takes its place")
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
