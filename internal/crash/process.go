package crash

import (
	"regexp"
	"strings"
)

var fuzzerKinds = []struct {
	words string
	kind  Kind
}{
	{"timeout", Timeout},
	{"out-of-memory", OutOfMemory},
	{"deadly signal", DeadlySignal},
	{"fuzz target exited", TargetExited},
	{"fuzz target overwrites its const input", InputOverwritten},
}

func (d *draft) beginFuzzer(line string) bool {
	_, what, _ := strings.Cut(line, "ERROR: libFuzzer: ")
	for _, k := range fuzzerKinds {
		if detail, ok := strings.CutPrefix(what, k.words); ok {
			d.Tool, d.Kind, d.Fatal = LibFuzzer, k.kind, true
			if inner, ok := strings.CutPrefix(detail, " ("); ok {
				d.Message = strings.TrimSuffix(inner, ")")
			}
			return true
		}
	}
	return false
}

var (
	// glibc puts the program's name first; libstdc++ does not, and opens with a straight quote.
	assertionLine = regexp.MustCompile("^(?:.*?: )??([^:]+:\\d+): (?:(.*?): )?Assertion [`'](.*)' failed\\.$")
	exceptionLine = regexp.MustCompile(`terminate called after throwing an instance of '(.*)'|terminating (?:with|due to) uncaught exception of type (.*?)(?:: .*)?$`)
	abortLine     = regexp.MustCompile(`^(?:\*\*\* (.* detected) \*\*\*: terminated|((?:free|malloc|realloc|munmap_chunk)\(\): (?:invalid|double free|corrupted|unaligned) .*|double free or corruption \(.*|terminate called without an active exception))$`)
)

// beginLibc reads the last words of the C and C++ libraries before they abort.
func (d *draft) beginLibc(line string) bool {
	if m := matchIf(line, "Assertion ", assertionLine); m != nil {
		at := Frame{Function: m[2]}
		at.locate(m[1])
		d.Kind, d.Message, d.Stack = Assertion, m[3], []Frame{at}
	} else if m := matchIf(line, "terminat", exceptionLine); m != nil {
		d.Kind, d.Message = UncaughtException, m[1]+m[2]
	} else if m := abortLine.FindStringSubmatch(line); m != nil {
		d.Kind, d.Message = Abort, m[1]+m[2]
	} else {
		return false
	}
	d.Tool, d.Fatal, d.awaiting = Libc, true, true
	return true
}

// matchIf spares most lines a pattern that is slow to fail.
func matchIf(line, words string, pattern *regexp.Regexp) []string {
	if !strings.Contains(line, words) {
		return nil
	}
	return pattern.FindStringSubmatch(line)
}
