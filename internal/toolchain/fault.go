package toolchain

import (
	"path"
	"slices"
	"strings"

	"anvil/internal/crash"
	"anvil/internal/record"
)

// Origin is whose code a frame is in.
type Origin int

// Only a fault whose origin is Own can be evidence.
const (
	InRuntime Origin = iota // the sanitizer, libc, or anvil's own
	Own                     // the pinned source, in a module that is in scope
	InDriver                // the driver, a copy of target code in it, or a test's helper
	Borrowed                // vendored code, a dependency or a system library
	Generated               // made by the recipe
	Unmapped                // pinned, but in no module
)

// Fault is one sanitizer report, traced to its source.
type Fault struct {
	Report crash.Report
	// Origin is that of the code to blame. A fault in borrowed code falls to whoever called it.
	Origin    Origin
	Where     string         // that code's function and place, for messages
	Stack     []record.Frame // the target's frames, from the fault out to the entry point
	Signature crash.Signature
	Unkeyed   string // why there is no signature

	program *Program
}

// Place says whose a frame is, and for a pinned file gives its path in the source.
func (p *Program) Place(f crash.Frame) (Origin, string) {
	b := p.Library.Build
	file, inDriver := strings.CutPrefix(f.File, driverPrefix+"/")
	if inDriver {
		file = path.Clean("/" + file)
		switch {
		case !p.honestHeaders:
			return InDriver, ""
		case strings.HasPrefix(file, "/usr/"):
			return InRuntime, ""
		case languageOf(file) != "":
			return InDriver, ""
		}
	}
	pinned, ok := b.Original(file)
	module, mapped := b.owners.Of(pinned)
	switch {
	case ok && f.Module != ProgramPath && f.Module != "":
		return InDriver, "" // loaded at run time, so not what anvil built
	case ok && !mapped:
		return Unmapped, pinned
	case ok && module.InScope():
		return Own, pinned
	case ok && module.Vendored:
		return Borrowed, pinned
	case ok && !inDriver && p.Library.includes(file):
		return Own, pinned // a table or a fragment that the library's code includes, wherever the map has it
	case ok || inDriver:
		return InDriver, pinned
	case strings.HasPrefix(file, "/anvil/") || f.Runtime():
		return InRuntime, ""
	case strings.HasPrefix(file, b.Root()+"/") || strings.HasPrefix(file, "/work/"):
		return Generated, ""
	case strings.HasPrefix(file, "/deps/") || strings.Count(file, "/") > 2 && strings.HasPrefix(file, "/src/") || f.Module != ProgramPath:
		return Borrowed, ""
	}
	return InDriver, ""
}

func (p *Program) own(f crash.Frame) bool {
	origin, _ := p.Place(f)
	return origin == Own
}

// Blame returns the first frame of a stack that answers for what happened above it.
func (p *Program) Blame(stack []crash.Frame) (Origin, crash.Frame) {
	fallback, at := InRuntime, crash.Frame{}
	for _, f := range stack {
		switch origin, _ := p.Place(f); {
		case origin == InRuntime:
		case origin == Borrowed && fallback == InRuntime:
			fallback, at = origin, f
		case origin == Borrowed:
		case origin == InDriver && fallback == Borrowed:
			return fallback, at
		default:
			return origin, f
		}
	}
	return fallback, at
}

// Path returns a stack's own frames, from its top to where the driver called in.
func (p *Program) Path(stack []crash.Frame) []record.Frame {
	var frames []record.Frame
	for _, f := range stack {
		origin, file := p.Place(f)
		if origin == InDriver {
			break
		}
		if origin == Own {
			frames = append(frames, record.Frame{Function: f.Name(), File: file, Line: f.Line})
		}
	}
	return frames
}

// faults reads a run's reports. The gravest comes first: what killed the process, then
// undefined behaviour, then leaks.
func (p *Program) faults(run Run) ([]Fault, error) {
	var faults []Fault
	for _, report := range crash.Parse(run.report) {
		if err := report.Symbolize(p.symbolizer()); err != nil {
			return nil, err
		}
		if run.Limit != "" && report.Kind == crash.Abort {
			report.Kind = map[string]crash.Kind{"time": crash.Timeout, "memory": crash.OutOfMemory}[run.Limit]
			report.Tool = crash.LibFuzzer // keyed as libFuzzer's own limits are
		}
		faults = append(faults, p.trace(report))
	}
	gravity := func(f Fault) int {
		switch {
		case f.Report.Kind == crash.Leak:
			return 2
		case !f.Report.Fatal:
			return 1
		}
		return 0
	}
	slices.SortStableFunc(faults, func(a, b Fault) int { return gravity(a) - gravity(b) })
	return faults, nil
}

func (p *Program) trace(report crash.Report) Fault {
	f := Fault{Report: report, Stack: p.Path(report.Stack), program: p}
	var at crash.Frame
	f.Origin, at = p.Blame(report.Stack)
	if report.Kind == crash.StackOverflow {
		f.Origin, at = p.blameRecursion(report.Stack, f.Origin, at)
		f.Stack = p.Path(slices.DeleteFunc(slices.Clone(report.Stack), func(frame crash.Frame) bool { return !p.own(frame) }))
	}
	f.Where = at.Name()
	if at.File != "" {
		f.Where += " (" + path.Base(at.File) + ")"
	}
	if f.Origin != Own {
		return f
	}
	var err error
	if f.Signature, err = crash.Sign(report, p.own, f.Entry()); err != nil {
		f.Unkeyed = err.Error()
	} else if report.Kind == crash.StackOverflow {
		// The fault's place is the recursion, not the helper that happened to need the last bytes.
		f.Stack = f.Stack[max(slices.IndexFunc(f.Stack, func(at record.Frame) bool { return slices.Contains(f.Signature.Frames, at.Function) }), 0):]
	}
	return f
}

// blameRecursion goes by who filled the stack, not by who happened to need its last bytes.
func (p *Program) blameRecursion(stack []crash.Frame, origin Origin, at crash.Frame) (Origin, crash.Frame) {
	count, first := map[Origin]int{}, map[Origin]crash.Frame{}
	for _, f := range slices.Backward(stack) {
		o, _ := p.Place(f)
		count[o]++
		first[o] = f
	}
	const deep = 50
	switch {
	case count[InDriver] > deep:
		return InDriver, first[InDriver]
	case count[Own] > deep:
		return Own, first[Own]
	}
	return origin, at
}

// Keyed reports whether the fault is in the target's own code and has a signature.
func (f Fault) Keyed() bool { return f.Origin == Own && f.Unkeyed == "" }

// Entry is the function through which the driver came in, as far as the stack shows.
func (f Fault) Entry() string {
	if len(f.Stack) == 0 {
		return ""
	}
	return f.Stack[len(f.Stack)-1].Function
}

// AtNoOnePlace reports whether the fault is a resource running out, which can happen on any line.
func (f Fault) AtNoOnePlace() bool {
	kind := f.Report.Kind
	return kind == crash.StackOverflow || kind == crash.Timeout || kind == crash.OutOfMemory
}

// Thrown reports whether the target's own code threw the exception, as against a check in the C++ library.
func (f Fault) Thrown() bool {
	i := slices.IndexFunc(f.Report.Stack, f.program.own)
	return i > 0 && f.Report.Stack[i-1].Name() == "__cxa_throw"
}

// CutOff reports whether the stack was too deep to show where the driver called in.
func (f Fault) CutOff() bool {
	return !slices.ContainsFunc(f.Report.Stack, func(frame crash.Frame) bool {
		origin, _ := f.program.Place(frame)
		return origin == InDriver
	})
}

// Title names the fault in a few words.
func (f Fault) Title() string {
	if f.Origin != Own {
		return string(f.Report.Kind) + " in " + f.Where
	}
	return f.Report.Title(f.program.own)
}

// Text is the symbolised report, with paths from the source's root.
func (f Fault) Text() string {
	root := f.program.Library.Build.Root() + "/"
	return strings.NewReplacer(driverPrefix+"/out/source/", "", driverPrefix+root, "", driverPrefix+"/usr/", "/usr/", root, "").Replace(f.Report.Text())
}

// Fault returns the run's gravest fault in the target's own code, unless something else killed the process first.
func (r Run) Fault() (Fault, bool) {
	for _, f := range r.Faults {
		if f.Keyed() {
			return f, true
		}
		if f.Report.Fatal && f.Report.Kind != crash.Leak {
			break
		}
	}
	return Fault{}, false
}

// Shows returns the fault with this signature, if the run has it.
func (r Run) Shows(s crash.Signature) (Fault, bool) {
	i := slices.IndexFunc(r.Faults, func(f Fault) bool { return f.Keyed() && f.Signature.Equal(s) })
	if i < 0 {
		return Fault{}, false
	}
	return r.Faults[i], true
}

// Died reports whether a fatal fault, a signal or a limit ended the run. A leak is not a death.
func (r Run) Died() bool {
	return r.Signal != 0 || r.Limit != "" || len(r.Faults) > 0 && r.Faults[0].Report.Fatal && r.Faults[0].Report.Kind != crash.Leak
}

// Stored is a signature as records hold it.
func Stored(s crash.Signature) record.Signature {
	return record.Signature{Version: s.Version, Kind: string(s.Kind), Frames: s.Frames}
}

// Live is the reverse of Stored.
func Live(s record.Signature) crash.Signature {
	return crash.Signature{Version: s.Version, Kind: crash.Kind(s.Kind), Frames: s.Frames}
}
