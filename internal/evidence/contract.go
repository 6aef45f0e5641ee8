package evidence

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"anvil/internal/api"
	"anvil/internal/crash"
	"anvil/internal/prose"
	"anvil/internal/receipt"
	"anvil/internal/record"
	"anvil/internal/toolchain"
)

// scene is one run that showed the fault, with all that is known of how the driver called in.
type scene struct {
	fault   toolchain.Fault
	report  crash.Report
	program *toolchain.Program
	public  *api.API
	entry   string
	lost    bool // there were more calls than are kept

	calls    []call
	earlier  []call
	faulting call // empty unless guarded
	guarded  bool
}

// call is what a guard saw, joined to what the header declares.
type call struct {
	toolchain.Call
	arguments []argument
}

type argument struct {
	toolchain.Argument
	param api.Param
	doc   string
}

func (a argument) pointer() bool { return a.Kind != "number" }

// handle is the struct or opaque type that the argument points to, or "".
func (a argument) handle() string {
	if a.Kind != "object" || a.param.Role != api.RoleHandle {
		return ""
	}
	return a.param.Type.Handle()
}

// opaque reports whether the headers hide the members of what the argument points to.
func (a argument) opaque() bool { return a.handle() != "" && a.Size == 0 }

func (a argument) covers(address uint64) bool {
	return a.pointer() && address >= a.Address && address-a.Address < uint64(max(a.Size, 1))
}

func (c call) has(is func(argument) bool) bool { return slices.ContainsFunc(c.arguments, is) }

func (e *Examination) scene(public *api.API) *scene {
	s := &scene{fault: *e.Fault, report: e.Fault.Report, program: e.programs[e.Flavour], public: public, entry: e.Drafts[0].Entry.Function, lost: e.run.LostCalls}
	declared := map[string]map[string]argument{}
	for _, seen := range e.run.Calls {
		if declared[seen.Function] == nil {
			declared[seen.Function] = s.parameters(seen.Function)
		}
		c := call{Call: seen}
		for _, a := range seen.Arguments {
			joined := declared[seen.Function][a.Name]
			joined.Argument = a
			c.arguments = append(c.arguments, joined)
		}
		s.calls = append(s.calls, c)
	}
	s.earlier = s.calls
	if i := e.faultingCall(); i >= 0 {
		s.earlier, s.faulting, s.guarded = s.calls[:i], s.calls[i], true
	}
	return s
}

// parameters are by the names that a guard gives them.
func (s *scene) parameters(function string) map[string]argument {
	byName := map[string]argument{}
	for _, f := range s.public.ByName(function) {
		if !slices.Contains(s.program.Facts.Undefined, f.Symbol) && !slices.Contains(s.program.Facts.Inline, f.Symbol) && len(byName) > 0 {
			continue // an overload that the driver does not call
		}
		byName["this"] = argument{param: api.Param{Role: api.RoleHandle, Type: api.Type{Kind: api.Pointer, Elem: &api.Type{Kind: api.Struct, Name: f.Class}}}}
		for i, p := range f.Params {
			byName[cmp.Or(p.Name, "argument "+strconv.Itoa(i+1))] = argument{param: p, doc: f.Doc}
		}
	}
	return byName
}

func (s *scene) is(kinds ...crash.Kind) bool { return slices.Contains(kinds, s.report.Kind) }

// first returns the first thing that any rule has to say.
func first(rules ...func() string) string {
	for _, rule := range rules {
		if said := rule(); said != "" {
			return said
		}
	}
	return ""
}

// driverInnocent weighs what the guards saw the driver pass in. Where anvil cannot tell, the part
// could not run. The caveat names what held without being checked.
func (e *Examination) driverInnocent(public *api.API) (part record.Part, caveat string) {
	const name = receipt.ContractPart
	s := e.scene(public)
	if e.Misuse = first(s.badArgument, s.badConduct, e.faultOfItsOwn); e.Misuse != "" {
		return Part(name, record.DidNotHold, "the driver causes the fault: %s", e.Misuse), ""
	}
	if e.Doubt = s.doubt(); e.Doubt != "" {
		return Part(name, record.CouldNotRun, "the contract is unknown: %s", e.Doubt), ""
	}
	var numbers []string
	for _, a := range s.faulting.arguments {
		if !a.pointer() && a.Size != 0 && a.Size != 1 {
			numbers = append(numbers, fmt.Sprintf("%s = %d", a.Name, a.Size))
		}
	}
	if len(numbers) > 0 {
		caveat = " The allowed range of " + prose.Few(numbers, 4) + " is not known to anvil."
	}
	if !s.guarded {
		return Part(name, record.Held, "the fault is not in the driver's memory, though the entry point's arguments could not be checked"), caveat
	}
	return Part(name, record.Held, "every pointer and length that the driver passed was valid.%s", caveat), caveat
}

func (e *Examination) faultOfItsOwn() string {
	if debug := e.samples[toolchain.Debug]; debug.Died() && len(debug.Faults) > 0 && debug.Faults[0].Origin == toolchain.InDriver {
		return "it has a fault of its own, " + debug.Faults[0].Title()
	}
	return ""
}
