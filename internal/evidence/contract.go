package evidence

import (
	"fmt"
	"slices"
	"strings"

	"anvil/internal/api"
	"anvil/internal/crash"
	"anvil/internal/prose"
	"anvil/internal/record"
	"anvil/internal/toolchain"
)

// A driver that uses these shapes the process in ways that the guards do not see.
var (
	unseenCalls = []string{"mprotect", "munmap", "madvise", "setrlimit", "setrlimit64", "prlimit", "pthread_create", "thrd_create", "fork", "makecontext", "sigaltstack"}
	unseenWords = []string{"no_sanitize", "no_sanitize_address", "__no_sanitize__", "__no_sanitize_address__", "disable_sanitizer_instrumentation", "jthread"}
	releasing   = api.Vocab("free destroy delete close release unref dispose finish end cleanup deinit reset clear")
)

// driverInnocent weighs what the guards saw the driver pass in. Where anvil cannot tell, the part
// could not run. The caveat names what held without being checked.
func (e *Examination) driverInnocent(public *api.API) (part record.Part, caveat string) {
	const name = "driver keeps the contract"
	if e.Misuse = e.misuse(); e.Misuse != "" {
		return Part(name, record.DidNotHold, "the driver causes the fault: %s", e.Misuse), ""
	}
	if e.Doubt = e.doubt(public); e.Doubt != "" {
		return Part(name, record.CouldNotRun, "the contract is unknown: %s", e.Doubt), ""
	}
	call, guarded := e.faultingCall()
	var numbers []string
	for _, a := range call.Arguments {
		if a.Kind == "number" && a.Size != 0 && a.Size != 1 {
			numbers = append(numbers, fmt.Sprintf("%s = %d", a.Name, a.Size))
		}
	}
	if len(numbers) > 0 {
		caveat = " The allowed range of " + prose.Few(numbers, 4) + " is not known to anvil."
	}
	if !guarded {
		return Part(name, record.Held, "the faulting memory is the library's own, though the entry point's arguments could not be checked"), caveat
	}
	return Part(name, record.Held, "every pointer and length that the driver passed was valid.%s", caveat), caveat
}

// misuse is a broken contract that anvil saw.
func (e *Examination) misuse() string {
	report, p := e.Fault.Report, e.programs[e.Flavour]
	for _, call := range e.run.Calls {
		for _, a := range call.Arguments {
			// An output's capacity may be left unset for the library to fill in, and a struct may
			// be allocated short on purpose, so these count only if the fault is there.
			at := report.Address >= a.Address && report.Address-a.Address < uint64(max(a.Size, 1))
			switch short := a.Usable < a.Size; {
			case a.Kind == "number", a.Kind == "span" && a.Size == 0:
			case a.Freed:
				return fmt.Sprintf("it passes memory that was already freed to %s as %s", call.Function, a.Name)
			case a.Address == 0 && a.Kind == "span" && a.Size > 0 && !a.Writable:
				return fmt.Sprintf("it passes %s a null %s with a length of %d", call.Function, a.Name, a.Size)
			case a.Address == 0:
			case a.Kind == "string" && short && (!a.Writable || at):
				return fmt.Sprintf("it passes %s a string with no terminator as %s", call.Function, a.Name)
			case a.Kind == "span" && short && (!a.Writable || at):
				return fmt.Sprintf("it tells %s that %s holds %d bytes, but it holds %d", call.Function, a.Name, a.Size, a.Usable)
			case a.Kind == "object" && (short || a.Usable == 0) && at:
				return fmt.Sprintf("it passes %s a pointer to too little memory as %s", call.Function, a.Name)
			}
		}
	}
	if origin, _ := p.Blame(report.Freed); origin == toolchain.InDriver && report.Kind == crash.UseAfterFree {
		return "it frees memory that the library is still using"
	}
	if (report.Kind == crash.UseAfterReturn || report.Kind == crash.UseAfterScope) && e.driversMemory() {
		return "it lets the library keep a pointer to a variable that has ended"
	}
	if debug, ok := e.samples[toolchain.Debug]; ok && debug.Died() && len(debug.Faults) > 0 && debug.Faults[0].Origin == toolchain.InDriver {
		return "it has a fault of its own, " + debug.Faults[0].Title()
	}
	if call, ok := e.faultingCall(); ok && report.Kind == crash.Timeout && call.Took < toolchain.InputTime/2 {
		return "it is the driver that loops; no one call is slow"
	}
	return ""
}

// driversMemory reports whether the faulting object was made by the driver, or is the input itself.
func (e *Examination) driversMemory() bool {
	report, p := e.Fault.Report, e.programs[e.Flavour]
	if report.Region == nil {
		return false
	}
	if report.Region.Storage == "global" {
		_, pinned := e.build.Original(report.Region.Owner.File)
		return !pinned && strings.HasPrefix(report.Region.Owner.File, "/out/")
	}
	stack := report.Allocated
	if report.Region.Storage == "stack" {
		stack = []crash.Frame{report.Region.Owner}
	}
	origin, _ := p.Blame(stack)
	return origin == toolchain.InDriver || origin == toolchain.InRuntime
}

// doubt is a way in which the driver may have caused the fault, and which anvil cannot rule out.
func (e *Examination) doubt(public *api.API) string {
	report, p := e.Fault.Report, e.programs[e.Flavour]
	for _, word := range slices.Concat(unseenCalls, unseenWords) {
		if slices.Contains(p.Facts.Undefined, word) || p.Facts.Words[word] && slices.Contains(unseenWords, word) {
			return "the driver uses " + word + ", whose effect anvil cannot check"
		}
	}
	if e.run.LostCalls {
		return "the driver makes too many calls to check"
	}
	call, guarded := e.faultingCall()
	entry := e.Drafts[0].Entry.Function
	wild := report.Kind == crash.NullDereference || report.Kind == crash.WildAccess || report.Kind == crash.NullPointerUse
	if wild && !guarded {
		return "the arguments of " + entry + " cannot be checked, and one of them may be the bad pointer"
	}
	for _, a := range call.Arguments {
		if a.Kind != "number" && a.Address == 0 && (report.Kind == crash.NullDereference || report.Kind == crash.NullPointerUse) {
			return fmt.Sprintf("the driver passes null to %s as %s, which it may not allow", entry, a.Name)
		}
		if a.Kind == "span" && a.Size < 0 {
			return fmt.Sprintf("the driver passes %s a negative length for %s", entry, a.Name)
		}
	}
	if freed := p.Path(report.Freed); len(freed) > 0 {
		if by := freed[len(freed)-1].Function; by != entry && api.Split(api.Unqualified(by)).Any(releasing) {
			return fmt.Sprintf("the driver called %s first, which may end the life of what %s then uses", by, entry)
		}
	}
	if report.Kind == crash.Leak && slices.ContainsFunc(public.ByName(entry), handsOver) {
		return entry + " can hand memory to its caller, so the leak may be the driver's"
	}
	if e.driversMemory() && !e.vouchedFor() {
		return "the fault is in memory that the driver made, and anvil did not see it passed with a length or as a string"
	}
	return ""
}

func handsOver(f api.Function) bool {
	writable := func(p api.Param) bool {
		return p.Type.Indirect() && !p.Type.Elem.Const && p.Type.Elem.Kind != api.Func && !p.Type.Elem.IsNumber()
	}
	return f.HasThis() || f.Returns.Kind != api.Void && !f.Returns.IsNumber() || slices.ContainsFunc(f.Params, writable)
}

// vouchedFor reports whether the library was told the true extent of the driver's object that it overran.
func (e *Examination) vouchedFor() bool {
	report := e.Fault.Report
	if report.Class().Impact == crash.Lifetime {
		return false // who may free a caller's buffer is nowhere in the types
	}
	region := report.Region
	for _, call := range e.run.Calls {
		for _, a := range call.Arguments {
			inside := a.Address >= region.Start && a.Address <= region.Start+region.Size
			if inside && (a.Kind == "span" && a.Usable >= a.Size || a.Kind == "string" && report.Access != "write") {
				return true
			}
		}
	}
	return false
}
