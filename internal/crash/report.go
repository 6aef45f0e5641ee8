// Package crash reads sanitizer, libFuzzer and libc reports and gives each
// fault an identity that outlives addresses, line numbers and compilers.
//
// It runs no programs. A report is only text, which a driver can print too:
// whether to believe one is the caller's question.
package crash

// Tool is what printed a report.
type Tool string

// The tools whose reports are understood.
const (
	ASan      Tool = "asan"
	UBSan     Tool = "ubsan"
	LSan      Tool = "lsan"
	MSan      Tool = "msan"
	LibFuzzer Tool = "libfuzzer"
	Libc      Tool = "libc"
)

// Kind is what went wrong. A check with no constant here keeps the sanitizer's name for it.
type Kind string

// Faults in the use of memory.
const (
	HeapBufferOverflow         Kind = "heap-buffer-overflow"
	StackBufferOverflow        Kind = "stack-buffer-overflow"
	StackBufferUnderflow       Kind = "stack-buffer-underflow"
	DynamicStackBufferOverflow Kind = "dynamic-stack-buffer-overflow"
	GlobalBufferOverflow       Kind = "global-buffer-overflow"
	ContainerOverflow          Kind = "container-overflow"
	UseAfterFree               Kind = "heap-use-after-free"
	UseAfterReturn             Kind = "stack-use-after-return"
	UseAfterScope              Kind = "stack-use-after-scope"
	UseAfterPoison             Kind = "use-after-poison"
	DoubleFree                 Kind = "double-free"
	BadFree                    Kind = "bad-free"
	AllocDeallocMismatch       Kind = "alloc-dealloc-mismatch"
	NewDeleteMismatch          Kind = "new-delete-type-mismatch"
	ParamOverlap               Kind = "param-overlap"
	NegativeSize               Kind = "negative-size-param"
	Uninitialised              Kind = "use-of-uninitialized-value"
	UnknownCrash               Kind = "unknown-crash"
)

// Signals, and programs that stop themselves.
const (
	NullDereference    Kind = "null-dereference"
	WildAccess         Kind = "wild-access"
	ArithmeticTrap     Kind = "floating-point-exception"
	BusError           Kind = "bus-error"
	IllegalInstruction Kind = "illegal-instruction"
	DeadlySignal       Kind = "deadly-signal"
	Assertion          Kind = "assertion"
	Abort              Kind = "abort"
	UncaughtException  Kind = "uncaught-exception"
	TargetExited       Kind = "fuzz-target-exited"
	InputOverwritten   Kind = "overwrites-const-input"
)

// Resources that ran out or were not given back.
const (
	StackOverflow    Kind = "stack-overflow"
	Timeout          Kind = "timeout"
	OutOfMemory      Kind = "out-of-memory"
	AllocationTooBig Kind = "allocation-size-too-big"
	CallocOverflow   Kind = "calloc-overflow"
	Leak             Kind = "memory-leak"
)

// Undefined behaviour. The other checks are listed in ubsan.go.
const (
	SignedIntegerOverflow Kind = "signed-integer-overflow"
	NullPointerUse        Kind = "null-pointer-use"
	IndexOutOfBounds      Kind = "out-of-bounds-index"
	UndefinedBehavior     Kind = "undefined-behavior" // a check that could not be named
)

// Region is the object that a faulting address is in or beside.
type Region struct {
	Storage     string // heap, stack or global
	Start, Size uint64
	Name        string // the variable
	Owner       Frame  // stack: the frame holding it; global: File and Line of its definition
}

// Report is one fault.
type Report struct {
	Tool    Tool
	Kind    Kind
	Access  string // "read", "write" or ""
	Size    int    // bytes accessed or leaked
	Address uint64
	Message string // the assertion's expression, UBSan's sentence, the exception's type

	// Stacks run innermost first. A leak's Stack is where it was allocated.
	Stack, Freed, Allocated []Frame

	Region    *Region
	Fatal     bool   // false for a UBSan check, after which the program may go on
	Truncated string // why the report cannot be keyed, or ""
	Raw       string // this report's own text, without colour escapes or carriage returns
}

// refine names an abort by the routine that raised it, so that the kind
// holds when libc's own line was lost or went to another stream.
func (r *Report) refine() {
	if r.Kind != Abort && r.Kind != DeadlySignal {
		return
	}
	for _, f := range r.Stack {
		if !f.Runtime() {
			return
		}
		switch f.Name() {
		case "abort", "__GI_abort":
			r.Kind = Abort
		case "__assert_fail", "__GI___assert_fail", "__assert_fail_base", "std::__glibcxx_assert_fail":
			r.Kind = Assertion
			return
		case "__cxa_throw", "__cxa_rethrow", "std::rethrow_exception":
			r.Kind = UncaughtException
			return
		}
	}
}
