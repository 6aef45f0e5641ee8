package crash

import (
	"cmp"
	"fmt"
	"strings"
)

// Impact is the sort of harm that a fault shows.
type Impact string

// Every impact.
const (
	MemoryWrite         Impact = "memory-write"
	MemoryRead          Impact = "memory-read"
	Lifetime            Impact = "lifetime"
	UninitialisedUse    Impact = "uninitialised"
	Crash               Impact = "crash"
	FailedAssertion     Impact = "assertion"
	Exhaustion          Impact = "exhaustion"
	Leaked              Impact = "leak"
	UndefinedArithmetic Impact = "undefined-arithmetic"
	UndefinedOther      Impact = "undefined-other"
)

// Class is what a report alone says of a fault.
type Class struct {
	CWE    string
	Impact Impact
	Cause  string // one plain sentence
}

// classes holds each kind whose cause does not turn on an address. The
// report's Message, if it has one, is added to the sentence.
var classes = map[Kind]Class{
	DoubleFree:           {"CWE-415", Lifetime, "Memory is freed twice"},
	BadFree:              {"CWE-763", Lifetime, "A pointer is freed that is not the start of a heap block"},
	AllocDeallocMismatch: {"CWE-762", Lifetime, "Memory is released by a routine that does not match the one that allocated it"},
	NewDeleteMismatch:    {"CWE-762", Lifetime, "An object is deleted as a type of another size or alignment"},
	ParamOverlap:         {"CWE-475", UndefinedOther, "The source and destination of a copy overlap"},
	NegativeSize:         {"CWE-805", MemoryWrite, "A negative length is passed to a memory routine"},
	Uninitialised:        {"CWE-457", UninitialisedUse, "A value is used before it is initialised"},
	ArithmeticTrap:       {"CWE-369", Crash, "An integer division traps, because the divisor is zero or the result does not fit"},
	BusError:             {"CWE-119", Crash, "An access to memory raises a bus error"},
	IllegalInstruction:   {"CWE-617", Crash, "The program reaches a trap or an illegal instruction"},
	DeadlySignal:         {"CWE-248", Crash, "The program dies of a signal"},
	Assertion:            {"CWE-617", FailedAssertion, "An assertion fails"},
	Abort:                {"CWE-617", Crash, "The program aborts"},
	UncaughtException:    {"CWE-248", Crash, "An exception is thrown and never caught"},
	TargetExited:         {"CWE-705", Crash, "The code calls exit instead of returning"},
	InputOverwritten:     {"CWE-471", UndefinedOther, "The code writes to input that it was given as constant"},
	Timeout:              {"CWE-400", Exhaustion, "The input is still being processed at the time limit"},
	OutOfMemory:          {"CWE-770", Exhaustion, "The program asks for more memory than its limit"},
	AllocationTooBig:     {"CWE-789", Exhaustion, "One allocation asks for more than the allocator can ever give"},
	CallocOverflow:       {"CWE-190", UndefinedArithmetic, "The count and size of an allocation overflow when multiplied"},
}

// Class sorts the fault by weakness and impact.
func (r Report) Class() Class {
	if c, ok := classes[r.Kind]; ok {
		if r.Message != "" {
			c.Cause += " (" + r.Message + ")"
		}
		c.Cause += "."
		return c
	}
	if !r.Fatal && r.Tool == UBSan {
		return r.checkClass()
	}
	switch r.Kind {
	case HeapBufferOverflow, StackBufferOverflow, StackBufferUnderflow, DynamicStackBufferOverflow, GlobalBufferOverflow:
		return r.outOfBounds(r.placement())
	case ContainerOverflow:
		return r.outOfBounds("lands in a container's spare capacity, past its last element")
	case UseAfterPoison:
		return r.outOfBounds("touches memory that the program marked as off limits")
	case WildAccess, UnknownCrash:
		return r.outOfBounds("goes to an address outside any valid object")
	case UseAfterFree:
		return Class{"CWE-416", Lifetime, r.access() + " touches " + r.object() + " after it was freed."}
	case UseAfterReturn:
		return Class{"CWE-562", Lifetime, r.access() + " touches " + r.object() + " after its function returned."}
	case UseAfterScope:
		return Class{"CWE-825", Lifetime, r.access() + " touches " + r.object() + " after its scope ended."}
	case NullDereference:
		return Class{"CWE-476", Crash, r.access() + " goes through a null pointer."}
	case StackOverflow:
		if r.recurses() {
			return Class{"CWE-674", Exhaustion, "Recursion goes on until the stack runs out."}
		}
		return Class{"CWE-770", Exhaustion, "A call needs more stack than is left."}
	case Leak:
		return Class{"CWE-401", Leaked, "Memory is allocated and never freed (" + byteCount(uint64(r.Size)) + ")."}
	}
	return Class{"CWE-758", UndefinedOther, fmt.Sprintf("The sanitizer reports %s.", r.Kind)}
}

func (r Report) checkClass() Class {
	class := Class{"CWE-758", UndefinedOther, "An operation fails a run-time check: " + strings.TrimSuffix(r.Message, ".") + "."}
	for _, c := range checks {
		if c.kind == r.Kind {
			class.CWE, class.Impact = c.cwe, c.impact
		}
	}
	return class
}

func (r Report) recurses() bool {
	calls := make([]string, len(r.Stack))
	for i, f := range r.Stack {
		calls[i] = cmp.Or(f.Function, f.String())
	}
	return recursion(calls) != nil
}

func (r Report) outOfBounds(where string) Class {
	cause := r.access() + " " + where + "."
	switch r.Access {
	case write:
		return Class{"CWE-787", MemoryWrite, cause}
	case read:
		return Class{"CWE-125", MemoryRead, cause}
	}
	return Class{"CWE-119", Crash, cause}
}

func (r Report) access() string {
	switch {
	case r.Access == "":
		return "An access"
	case r.Size == 0:
		return "A " + r.Access
	}
	return "A " + r.Access + " of " + byteCount(uint64(r.Size))
}

func (r Report) object() string {
	switch g := r.Region; {
	case g == nil:
		return "an object"
	case g.Storage == "heap":
		return "a heap block of " + byteCount(g.Size)
	case g.Name == "":
		return "a " + g.Storage + " object"
	default:
		return fmt.Sprintf("the %s variable '%s' (%s)", g.Storage, g.Name, byteCount(g.Size))
	}
}

func (r Report) placement() string {
	g := r.Region
	switch {
	case g == nil || g.Start == 0:
		return "goes outside " + r.object()
	case r.Address < g.Start:
		return "starts " + byteCount(g.distance(r.Address)) + " before " + r.object()
	case g.distance(r.Address) == 0:
		return "runs past the end of " + r.object()
	}
	return "starts " + byteCount(g.distance(r.Address)) + " past the end of " + r.object()
}

func byteCount(n uint64) string {
	if n == 1 {
		return "1 byte"
	}
	return fmt.Sprintf("%d bytes", n)
}
