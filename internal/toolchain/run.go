package toolchain

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"anvil/internal/failure"
)

// Run is what one process did with one input.
type Run struct {
	// Err is set if the run has no result, which is neither a fault nor a clean end.
	Err    error
	Exit   int
	Signal syscall.Signal
	Limit  string // "time" or "memory", if the input's limit stopped it
	Faults []Fault
	Stdout []byte
	Stderr []byte

	Calls     []Call // into guarded functions, in order
	LostCalls bool   // there were too many to keep

	report []byte
	open   []int
}

// Call is one call from a driver into a public function.
type Call struct {
	Function  string
	Arguments []Argument
	Returned  bool
	Result    string        // a number, or 1 or 0 for whether a pointer is set; "" for any other type
	Took      time.Duration // set only when a limit cut it short

	Reported  bool // a sanitizer spoke while it was under way
	Jumped    bool // it ended in a call to where no code is
	DeepStack bool // the driver had used much of the stack before it
	Overfed   bool // a callback answered it with more than the room that it was given

	began int64
}

// Argument is a pointer or a number as a guard saw it.
type Argument struct {
	Kind     string // span, string, object or number
	Name     string
	Address  uint64
	Size     int64 // the bytes that the driver vouches for, or a number's value
	Usable   int64 // how many of them are really there
	Writable bool
	Freed    bool
	Altered  bool   // the library allocated it, and the driver has written to it
	Content  []byte // the start of an object
}

// libcWords are the lines that say why a program aborted. They come from its stderr, so they
// only ever name an abort that the sanitizer saw.
var libcWords = regexp.MustCompile("(?m)^(.*: Assertion [`'].*' failed\\.|terminate called .*(\n  what\\(\\):.*)?)\n+(AddressSanitizer:DEADLYSIGNAL\n)?(=+\n)?\\z")

// current is the innermost call under way. What comes outside any call is dropped.
func (r *Run) current() *Call {
	if n := len(r.open) - 1; n >= 0 {
		return &r.Calls[r.open[n]]
	}
	return &Call{}
}

func (c *Call) last() *Argument {
	if n := len(c.Arguments) - 1; n >= 0 {
		return &c.Arguments[n]
	}
	return &Argument{}
}

func (r *Run) take(kind string, text []byte) {
	switch kind {
	case "report":
		r.report = append(r.report, text...)
		r.current().Reported = true
	case "deep-stack":
		r.current().DeepStack = true
	case "jumped":
		r.current().Jumped = true
	case "overfed":
		r.current().Overfed = true
	case "altered":
		r.current().last().Altered = true
	case "content":
		r.current().last().Content = text
	case "said":
		if m := libcWords.FindSubmatch(text); m != nil {
			r.report = append(append(append(r.report, '\n'), m[1]...), '\n')
		}
	case "stdout":
		r.Stdout = text
	case "stderr":
		r.Stderr = text
	case "broken":
		r.Err = failure.Blocked("%s", text)
	case "too-many-calls":
		r.LostCalls = true
	case "limit":
		var at int64
		_, _ = fmt.Sscan(string(text), &at, &r.Limit)
		for _, i := range r.open {
			r.Calls[i].Took = time.Duration(at-r.Calls[i].began) * time.Millisecond
		}
	case "enter":
		at, function, _ := strings.Cut(string(text), " ")
		began, _ := strconv.ParseInt(at, 10, 64)
		r.open, r.Calls = append(r.open, len(r.Calls)), append(r.Calls, Call{Function: function, began: began})
	case "returned":
		r.current().Result = string(text)
	case "leave":
		if n := len(r.open) - 1; n >= 0 {
			r.Calls[r.open[n]].Returned, r.open = true, r.open[:n]
		}
	case "span", "string", "object", "number":
		a := Argument{Kind: kind}
		// The name comes last, and may be two words.
		if words := strings.SplitN(string(text), " ", 6); len(words) == 6 {
			a.Name = words[5]
		}
		_, _ = fmt.Sscan(string(text), &a.Address, &a.Size, &a.Usable, &a.Writable, &a.Freed)
		if n := len(r.Calls) - 1; n >= 0 {
			r.Calls[n].Arguments = append(r.Calls[n].Arguments, a)
		}
	}
}

// Ending says how the process ended, for a run with no fault to name.
func (r Run) Ending() string {
	switch {
	case r.Limit != "":
		return "was stopped at the " + r.Limit + " limit"
	case r.Signal != 0:
		return "died with " + unix.SignalName(r.Signal)
	case r.Exit != 0:
		return fmt.Sprintf("exited with %d", r.Exit)
	}
	return "ran clean"
}
