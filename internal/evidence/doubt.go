package evidence

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"anvil/internal/api"
	"anvil/internal/crash"
)

// doubt is a way in which the driver may have caused the fault, and which anvil cannot rule out.
func (s *scene) doubt() string {
	return first(s.unseen, s.privateByName, s.nullArgument, s.oddNumber, s.oddPointer, s.neverSetUp, s.tampered, s.afterRelease, s.leakOfItsOwn, s.unvouched)
}

// With these a driver shapes the process in ways that the guards do not see. Each can bring about
// the kinds of fault listed, or any if none is.
var unseenCalls = []struct {
	names *regexp.Regexp
	what  string
	kinds []crash.Kind
}{
	{regexp.MustCompile(`^(mprotect|munmap|madvise|mremap|mmap(64)?)$`), "mapped memory", []crash.Kind{crash.WildAccess, crash.BusError}},
	{regexp.MustCompile(`^(set|p)rlimit(64)?$`), "resource limits", nil},
	{regexp.MustCompile(`^(makecontext|sigaltstack)$`), "a stack of its own", nil},
	{regexp.MustCompile(`^(pthread_create|thrd_create|v?fork|_ZNSt6thread15_M_start_thread.*)$`), "threads or processes", nil},
}

var unseenWords = []string{"no_sanitize", "no_sanitize_address", "__no_sanitize__", "__no_sanitize_address__", "disable_sanitizer_instrumentation"}

func (s *scene) unseen() string {
	facts := s.program.Facts
	for _, use := range unseenCalls {
		if slices.ContainsFunc(facts.Undefined, use.names.MatchString) && (use.kinds == nil || s.is(use.kinds...)) {
			return "the driver uses " + use.what + ", whose effect anvil cannot check"
		}
	}
	for _, word := range unseenWords {
		if facts.Words[word] {
			return "the driver uses " + word + ", whose effect anvil cannot check"
		}
	}
	if s.lost {
		return "the driver makes too many calls to check"
	}
	if s.faulting.Overfed {
		return "a callback of the driver's returns a count above the size of the buffer that it was given"
	}
	return ""
}

var privateWords = api.Vocab("internal private priv impl")

// privateByName is for a header that has to show its helpers, and marks them by name alone.
func (s *scene) privateByName() string {
	for _, c := range s.calls {
		name := api.Unqualified(c.Function)
		if s.program.Facts.Words[name] && (strings.Contains(name, "__") || api.Split(name).Any(privateWords)) {
			return fmt.Sprintf("%s is in a public header, but is named as if it were private", c.Function)
		}
	}
	return ""
}

var (
	sentenceEnd = regexp.MustCompile(`[.;]\s|[@\\]param`)
	allowsNull  = regexp.MustCompile(`(?i)\b(optional|nullable|(may|can) be (a )?null|(or|if|pass) null|if not null|non-null, )`)
)

// nullable reports whether the header says that the argument may be null.
func (a argument) nullable() bool {
	return a.param.Optional || strings.Contains(a.param.Type.Spelling, "_Nullable") || a.Kind == "span" && a.Size == 0 ||
		slices.ContainsFunc(sentenceEnd.Split(a.doc, -1), func(sentence string) bool {
			return allowsNull.MatchString(sentence) && slices.Contains(strings.FieldsFunc(sentence, notInName), a.Name)
		})
}

func notInName(r rune) bool {
	return r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
}

func (s *scene) badPointer() bool {
	return s.is(crash.NullDereference, crash.WildAccess, crash.NullPointerUse)
}

func (s *scene) nullArgument() string {
	if !s.badPointer() {
		return ""
	}
	if !s.guarded {
		return "the arguments of " + s.entry + " cannot be checked, and one of them may be the bad pointer"
	}
	if s.is(crash.WildAccess) {
		return ""
	}
	// Of an earlier call's arguments, only text is likely to have been kept.
	for i, c := range append(slices.Clone(s.earlier), s.faulting) {
		for _, a := range c.arguments {
			if a.pointer() && a.Address == 0 && !a.nullable() && (i == len(s.earlier) || a.Kind == "string") {
				return fmt.Sprintf("the driver passes null to %s as %s, which its header does not say is allowed", c.Function, a.Name)
			}
		}
	}
	callsBack := func(c call) bool {
		return slices.ContainsFunc(s.public.ByName(c.Function), func(f api.Function) bool {
			return slices.ContainsFunc(f.Params, func(p api.Param) bool { return p.Role == api.RoleCallback })
		})
	}
	if s.faulting.Jumped && slices.ContainsFunc(s.calls, callsBack) {
		return "the library calls a null function, which may be the driver's callback"
	}
	return ""
}

var indexWords = api.Vocab("index idx i pos position offset slot which")

// oddNumber is for a fault that one of the call's own numbers explains. A number's range is in no type.
func (s *scene) oddNumber() string {
	impact, shallow := s.report.Class().Impact, len(s.fault.Stack) <= 2
	for _, a := range s.faulting.arguments {
		if a.Kind == "span" && a.Size < 0 {
			return fmt.Sprintf("the driver passes %s a negative length for %s", s.entry, a.Name)
		}
		var explains bool
		switch large := a.Size < 0 || a.Size >= 1<<24; {
		case a.pointer():
		case s.is(crash.AllocationTooBig, crash.OutOfMemory, crash.CallocOverflow, crash.Timeout, crash.StackOverflow):
			explains = large && (a.Size > 0 || a.param.Type.Unsigned)
		case s.is(crash.ArithmeticTrap, "divide-by-zero"):
			explains = shallow && a.Size == 0
		case impact == crash.UndefinedArithmetic:
			explains = shallow && slices.Contains(strings.Fields(s.report.Message), strconv.FormatInt(a.Size, 10))
		case impact == crash.MemoryRead || impact == crash.MemoryWrite || s.badPointer() || s.is(crash.IndexOutOfBounds):
			explains = shallow && api.Split(a.Name).Any(indexWords) && !s.inRange(a.Size)
		}
		if explains {
			return fmt.Sprintf("the driver passes %s = %d to %s, which may be out of range", a.Name, a.Size, s.entry)
		}
	}
	return ""
}

// inRange reports whether an index is below a count that the library gave, or within a buffer of the same call.
func (s *scene) inRange(index int64) bool {
	counted := func(c call) bool {
		n, _ := strconv.ParseInt(c.Result, 10, 64)
		return index < n && slices.ContainsFunc(s.public.ByName(c.Function), func(f api.Function) bool { return f.Returns.Kind == api.Integer })
	}
	return index >= 0 && (slices.ContainsFunc(s.earlier, counted) || s.faulting.has(func(a argument) bool { return a.Kind == "span" && index < a.Size }))
}

func (s *scene) oddPointer() string {
	for i, a := range s.faulting.arguments {
		if a.pointer() && a.Address == s.report.Address && s.is(crash.BadFree, crash.AllocDeallocMismatch, crash.NewDeleteMismatch) {
			return fmt.Sprintf("%s frees the driver's %s, which may not have come from where it should", s.entry, a.Name)
		}
		for _, b := range s.faulting.arguments[:i] {
			if s.is(crash.ParamOverlap) && a.pointer() && b.pointer() && (a.covers(b.Address) || b.covers(a.Address)) {
				return fmt.Sprintf("the driver passes %s the same memory as %s and as %s", s.entry, b.Name, a.Name)
			}
		}
	}
	return ""
}
