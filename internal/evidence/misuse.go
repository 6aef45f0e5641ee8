package evidence

import (
	"fmt"
	"strings"

	"anvil/internal/crash"
	"anvil/internal/toolchain"
)

// The rules here name a broken contract that anvil saw. Those in doubt.go name one that it cannot rule out.

const pageSize = 4096

// badArgument looks at every call, since a library may keep a pointer and fault later.
func (s *scene) badArgument() string {
	for _, c := range s.calls {
		for _, a := range c.arguments {
			if why := s.wrongWith(c.Function, a); why != "" {
				return why
			}
		}
	}
	return ""
}

func (s *scene) wrongWith(function string, a argument) string {
	// An output's capacity may be left unset for the library to fill in, and a struct may be
	// allocated short on purpose, so these count only if the fault is there.
	at, short := a.covers(s.report.Address), a.Usable < a.Size
	switch {
	case !a.pointer(), a.Kind == "span" && a.Size == 0:
	case a.Freed && s.freedUnasked() != "":
	case a.Freed:
		return fmt.Sprintf("it passes memory that was already freed to %s as %s", function, a.Name)
	case a.Address == 0 && a.Kind == "span" && a.Size > 0 && !a.Writable:
		return fmt.Sprintf("it passes %s a null %s with a length of %d", function, a.Name, a.Size)
	case a.Address == 0:
	case a.Usable == 0 && s.is(crash.WildAccess, crash.NullDereference) && s.report.Address-a.Address < pageSize:
		return fmt.Sprintf("it passes %s a pointer to nothing as %s", function, a.Name)
	case a.Kind == "string" && short && (!a.Writable || at && s.report.Access != "write"):
		return fmt.Sprintf("it passes %s a string with no terminator as %s", function, a.Name)
	case a.Kind == "span" && short && (!a.Writable || at):
		return fmt.Sprintf("it tells %s that %s holds %d bytes, but it holds %d", function, a.Name, a.Size, a.Usable)
	case a.Kind == "object" && (short || a.Usable == 0) && at:
		return fmt.Sprintf("it passes %s a pointer to too little memory as %s", function, a.Name)
	case at && s.is(crash.WildAccess) && s.report.Access == "write" && a.mayBeWritten():
		return fmt.Sprintf("it passes %s read-only memory as %s", function, a.Name)
	case s.is(misaligned) && a.misaligned():
		return fmt.Sprintf("it passes %s a misaligned pointer as %s", function, a.Name)
	case a.Altered && a.opaque() && a.param.Type.Elem.Tag != "":
		return fmt.Sprintf("it writes into the opaque object that it passes to %s as %s", function, a.Name)
	}
	return ""
}

const misaligned crash.Kind = "misaligned-pointer-use"

func (a argument) mayBeWritten() bool { return a.param.Type.Indirect() && !a.param.Type.Elem.Const }

func (a argument) misaligned() bool {
	t := a.param.Type
	return t.Indirect() && t.Elem.Bits > 8 && a.Address%uint64(t.Elem.Bits/8) != 0
}

// badConduct is what the driver does between calls, or in a callback.
func (s *scene) badConduct() string {
	freer, _ := s.program.Blame(s.report.Freed)
	switch facts := s.program.Facts; {
	case freer == toolchain.InDriver && s.is(crash.UseAfterFree, crash.DoubleFree):
		return "it frees memory that the library is still using"
	case s.is(crash.UseAfterReturn, crash.UseAfterScope) && s.driversMemory():
		return "it lets the library keep a pointer to a variable that has ended"
	case s.guarded && s.is(crash.Timeout) && s.faulting.Took < toolchain.InputTime/2:
		return "it is the driver that loops; no one call is slow"
	case s.is(crash.StackOverflow) && s.faulting.DeepStack:
		return "it uses up most of the stack before it calls " + s.entry
	case s.is(crash.Abort) && facts.Taken["abort"]:
		return "it gives the library abort as a callback"
	case s.is(crash.UncaughtException) && s.fault.Thrown() && s.mayThrow():
		return "it does not catch the " + strings.TrimSpace(s.report.Message+" exception") + ", by which " + s.entry + " reports an error"
	}
	return ""
}

// mayThrow is false for a C interface, whose callers cannot catch anything.
func (s *scene) mayThrow() bool {
	for _, f := range s.public.ByName(s.entry) {
		if f.Symbol == "" || strings.HasPrefix(f.Symbol, "_Z") && s.program.Library.Defines(f.Symbol) || f.Inline && f.CXX {
			return true
		}
	}
	return false
}
