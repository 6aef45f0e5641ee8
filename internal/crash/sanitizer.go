package crash

import (
	"regexp"
	"strings"
)

// nullPage is the size of the page at address zero. A fault within it is a
// null pointer plus a field's offset; beyond it, the input may steer the address.
const nullPage = 4096

var (
	sanitizerHeader = regexp.MustCompile(`(?:ERROR: |WARNING: )(Address|Memory|Leak|UndefinedBehavior)Sanitizer:? (.+)|==(Address|Memory)Sanitizer: (hard rss limit exhausted.*)`)
	sanitizers      = map[string]Tool{"Address": ASan, "Memory": MSan, "Leak": LSan, "UndefinedBehavior": UBSan}
	faultAddress    = regexp.MustCompile(`(?: address:?| on|malloc\(\)-ed:|ranges) \[?0x([0-9a-f]+)`)
	accessLine      = regexp.MustCompile(`(READ|WRITE) of size (\d+) at 0x|caused by a (READ|WRITE) memory access`)
	summaryLine     = regexp.MustCompile(`^(?:\w+Sanitizer|libFuzzer|anvil):(?: ([a-z][a-z-]+) | |$)`)
)

// openings are the first words of reports that do not begin with their kind.
var openings = []struct {
	words string
	kind  Kind
}{
	{"SEGV", WildAccess},
	{"FPE", ArithmeticTrap},
	{"BUS", BusError},
	{"ILL", IllegalInstruction},
	{"TRAP", IllegalInstruction},
	{"ABRT", Abort},
	{"attempting double-free", DoubleFree},
	{"attempting free", BadFree},
	{"attempting to call malloc_usable_size", "bad-malloc-usable-size"},
	{"requested allocation size", AllocationTooBig},
	{"calloc parameters overflow", CallocOverflow},
	{"reallocarray parameters overflow", CallocOverflow},
	{"invalid alignment", "invalid-allocation-alignment"},
	{"invalid allocation alignment", "invalid-allocation-alignment"},
	{"bad parameters to __sanitizer_annotate", "bad-container-annotation"},
	{"allocator is out of memory", OutOfMemory},
	{"out of memory", OutOfMemory},
	{"specified RSS limit exceeded", OutOfMemory},
	{"hard rss limit exhausted", OutOfMemory},
}

func (d *draft) beginSanitizer(line string) bool {
	if !strings.Contains(line, "Sanitizer") {
		return false
	}
	m := sanitizerHeader.FindStringSubmatch(line)
	if m == nil {
		return false
	}
	what := m[2] + m[4]
	if strings.HasPrefix(what, "failed to ") {
		// The runtime could not set itself up, or malloc was allowed to return null.
		return false
	}
	d.Tool, d.Kind, d.Fatal = sanitizers[m[1]+m[3]], sanitizerKind(what), true
	d.summarised = m[4] != "" // the watchdog's one line is its whole report
	address := faultAddress.FindStringSubmatch(what)
	if address != nil && d.Kind != Abort { // an abort's "address" is the process id
		d.Address = hex(address[1])
	}
	switch d.Kind {
	case WildAccess:
		if address != nil && d.Address < nullPage {
			d.Kind = NullDereference
		}
	case ParamOverlap:
		d.Message, _, _ = strings.Cut(what, "-param-overlap")
	case AllocDeallocMismatch, NegativeSize:
		_, detail, _ := strings.Cut(what, "(")
		d.Message, _, _ = strings.Cut(detail, ")")
	}
	return true
}

func sanitizerKind(what string) Kind {
	for _, o := range openings {
		if strings.HasPrefix(what, o.words) {
			return o.kind
		}
	}
	word, _, _ := strings.Cut(what, " ")
	word = strings.TrimSuffix(word, ":")
	switch {
	case strings.HasSuffix(word, "-param-overlap"):
		return ParamOverlap // compilers swap strcpy for memcpy, so the routine stays out of the key
	case strings.Contains(word, "-"):
		return Kind(word)
	}
	return UnknownCrash
}

func (d *draft) readAccess(line string) {
	if d.Kind == NullDereference && strings.Contains(line, "dereference of a high value address") {
		d.Kind = WildAccess // the kernel gives address 0 for a non-canonical one
	}
	if m := accessLine.FindStringSubmatch(line); m != nil && d.Access == "" && d.Fatal {
		d.Access, d.Size = strings.ToLower(m[1]+m[3]), decimal(m[2])
	}
}

// summarise closes the report if summary is a tool's, not the program's own.
func (d *draft) summarise(summary string) bool {
	m := summaryLine.FindStringSubmatch(summary)
	if m == nil {
		return false
	}
	if d.Kind == UndefinedBehavior {
		if m[1] == "" {
			return false // cut short of the name
		}
		d.Kind = Kind(m[1])
	}
	d.summarised = true
	return true
}

// A leakList is one run of LeakSanitizer, which may hold many reports.
type leakList struct {
	heading   string
	sawDirect bool
}

var leakLine = regexp.MustCompile(`(Direct|Indirect) leak of (\d+) byte\(s\) in \d+ object`)

func (l *leakList) readHeading(line string) bool {
	const heading = "ERROR: LeakSanitizer: detected memory leaks"
	if !strings.Contains(line, heading) {
		return false
	}
	*l = leakList{heading: heading + "\n\n"}
	return true
}

// begin opens a report for each direct leak. Indirect ones follow from
// those, and count only when there are none: a ring of objects that point
// to each other is all indirect.
func (l *leakList) begin(d *draft, line string) bool {
	if l.heading == "" {
		return false
	}
	m := leakLine.FindStringSubmatch(line)
	if m == nil || m[1] == "Indirect" && l.sawDirect {
		return false
	}
	l.sawDirect = m[1] == "Direct"
	d.Tool, d.Kind, d.Size, d.Fatal, d.preamble = LSan, Leak, decimal(m[2]), true, l.heading
	return true
}
