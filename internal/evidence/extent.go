package evidence

import (
	"encoding/binary"
	"slices"
	"strings"

	"anvil/internal/api"
	"anvil/internal/crash"
	"anvil/internal/toolchain"
)

// driversMemory reports whether the faulting object was made by the driver, or is the input itself.
func (s *scene) driversMemory() bool {
	region := s.report.Region
	if region == nil {
		return false
	}
	stack := s.report.Allocated
	switch region.Storage {
	case "global":
		_, pinned := s.program.Library.Build.Original(region.Owner.File)
		return !pinned && (strings.HasPrefix(region.Owner.File, "/out/") || s.passed(s.inRegion))
	case "stack":
		stack = []crash.Frame{region.Owner}
	}
	// A far overrun can land beside a block of the C library's own, which is nobody's argument.
	origin, _ := s.program.Blame(stack)
	input := slices.ContainsFunc(stack, func(f crash.Frame) bool { return f.Function == "run_entry_point" })
	return origin == toolchain.InDriver || origin == toolchain.InRuntime && (input || s.passed(s.inRegion))
}

func (s *scene) passed(is func(argument) bool) bool {
	return slices.ContainsFunc(s.calls, func(c call) bool { return c.has(is) })
}

func (s *scene) within(address uint64) bool {
	return address >= s.report.Region.Start && address <= s.report.Region.Start+s.report.Region.Size
}

func (s *scene) inRegion(a argument) bool { return a.pointer() && s.within(a.Address) }

// unvouched is for an overrun of the driver's memory where the library was never told how much there is.
func (s *scene) unvouched() string {
	const doubt = "the fault is in memory that the driver made, and anvil did not see it passed with a length or as a string"
	impact := s.report.Class().Impact
	if !s.driversMemory() {
		// An access that lands far from every object may have started from any pointer.
		far := (impact == crash.MemoryRead || impact == crash.MemoryWrite) && (s.report.Region == nil || s.report.Allocated == nil && s.report.Region.Storage == "heap")
		unsized := func(a argument) bool {
			return a.param.Role == api.RoleBuffer && a.param.Type.Elem.IsNumber() && a.Address != 0
		}
		if far && s.faulting.has(unsized) {
			return "the driver passes " + s.entry + " a buffer with no length, and the access may have started from it"
		}
		return ""
	}
	// Who may free a caller's buffer is nowhere in the types.
	if impact != crash.Lifetime && (s.passed(s.tellsExtent) || s.faulting.has(s.holdsExtent) || s.faulting.has(s.isWhole) || s.inContainer()) {
		return ""
	}
	return doubt
}

// tellsExtent reports whether the argument is the overrun memory, with its true length or a terminator.
func (s *scene) tellsExtent(a argument) bool {
	write := s.report.Access == "write"
	return s.inRegion(a) && a.Usable >= a.Size && (a.Kind == "span" && (a.Writable || !write) || a.Kind == "string" && !write)
}

// isWhole reports whether the overrun memory is one struct, whose type says its size, and not the first of several.
func (s *scene) isWhole(a argument) bool {
	several := strings.HasSuffix(a.Name, "s") && a.Name != "this" || s.faulting.has(func(b argument) bool { return !b.pointer() && b.Size > 1 })
	return a.handle() != "" && a.Size > 0 && a.Usable >= a.Size && s.inRegion(a) && !several
}

// holdsExtent reports whether the argument is a struct, such as a stream, that points into the
// overrun memory and has the true length or end beside that pointer, and no larger one.
func (s *scene) holdsExtent(a argument) bool {
	const size = 8
	word := func(i int) uint64 {
		if i < 0 || (i+1)*size > len(a.Content) {
			return 0
		}
		return binary.NativeEndian.Uint64(a.Content[i*size:])
	}
	end := s.report.Region.Start + s.report.Region.Size
	for i := range len(a.Content) / size {
		if !s.within(word(i)) {
			continue
		}
		room := end - word(i)
		// The upper half of a word may be padding.
		exact := func(k int) bool { return word(k) == end || uint64(uint32(word(k))) == room }
		larger := func(k int) bool { return word(k) > room && word(k) < 1<<32 || word(k) > end && word(k)-end < 1<<16 }
		if exact(i+1) && !larger(i+2) || i > 0 && exact(i-1) && !larger(i+1) {
			return true
		}
	}
	return false
}

// inContainer reports whether the overrun memory belongs to a std::string or std::vector that was passed whole.
func (s *scene) inContainer() bool {
	takesOne := func(c call) bool {
		return slices.ContainsFunc(s.public.ByName(c.Function), func(f api.Function) bool {
			return slices.ContainsFunc(f.Params, func(p api.Param) bool { return p.Role == api.RoleContainer })
		})
	}
	container := func(a argument) bool { return a.param.Role == api.RoleContainer }
	if s.passed(func(a argument) bool { return s.inRegion(a) && container(a) }) {
		return true // a short string lies in the object itself
	}
	return s.report.Region.Storage == "heap" && slices.ContainsFunc(s.calls, takesOne) && !s.passed(s.inRegion) &&
		slices.ContainsFunc(s.report.Allocated, func(f crash.Frame) bool { return strings.Contains(f.Function, "std::") })
}
