package crash

import (
	"fmt"
	"slices"
	"strings"

	"anvil/internal/failure"
)

// SignatureVersion rises with any change that gives a report a different key.
const SignatureVersion = 1

const (
	keyFrames     = 3
	harnessPrefix = "harness:"
)

// Signature is a fault's identity within one target.
type Signature struct {
	Version int      `yaml:"version" json:"version"`
	Kind    Kind     `yaml:"kind" json:"kind"`
	Frames  []string `yaml:"frames,flow" json:"frames"`
}

// Sign keys a report on its kind and the top three frames for which own is
// true. A stack overflow is keyed on its recursion. A timeout, and running
// out of memory at no particular call, are keyed on the harness: where the
// program happened to be says nothing.
func Sign(r Report, own func(Frame) bool, harness string) (Signature, error) {
	if r.Truncated != "" {
		return Signature{}, failure.Blocked("the %s report has no signature: %s", r.Kind, r.Truncated)
	}
	if r.Kind == Timeout || r.Kind == OutOfMemory && len(r.Stack) == 0 {
		if harness == "" {
			return Signature{}, failure.Input("the %s report has no signature: it is keyed on its harness, and none was named", r.Kind)
		}
		return Signature{SignatureVersion, r.Kind, []string{harnessPrefix + harness}}, nil
	}
	names := r.culprits(own)
	named := slices.ContainsFunc(r.Stack, func(f Frame) bool { return f.Function != "" })
	switch {
	case len(r.Stack) == 0:
		return Signature{}, failure.Blocked("the %s report has no signature: it has no stack", r.Kind)
	case !named || slices.Contains(names, ""):
		return Signature{}, failure.Blocked("the %s report has no signature: its stack is not symbolised", r.Kind).
			Hint("build with -g and do not strip the program")
	case len(names) == 0:
		return Signature{}, failure.No("the %s report has no signature: no frame is in the target's own code", r.Kind)
	}
	return Signature{SignatureVersion, r.Kind, names}, nil
}

// culprits names the functions that identify the fault; an unsymbolised one is "".
func (r Report) culprits(own func(Frame) bool) []string {
	var names []string
	for _, f := range r.Stack {
		if f == (Frame{}) || !own(f) {
			continue // an empty frame is a jump to where no code is
		}
		// Each compiler has its own name for the stub that turns a lambda into a function pointer.
		if name := f.Name(); name != "_FUN" && name != "__invoke" {
			names = append(names, name)
		}
	}
	if r.Kind == StackOverflow {
		if cycle := recursion(names); cycle != nil {
			names = cycle
		}
	}
	return slices.Clone(names[:min(len(names), keyFrames)])
}

// Key is the signature as stable text.
func (s Signature) Key() string {
	return fmt.Sprintf("v%d %s %s", s.Version, s.Kind, strings.Join(s.Frames, " < "))
}

// Equal reports whether two faults are duplicates.
func (s Signature) Equal(o Signature) bool {
	return s.Version == o.Version && s.Kind == o.Kind && slices.Equal(s.Frames, o.Frames)
}

// Near reports whether two different signatures may be one bug: they have
// the same top frame or share two frames, whatever their kinds. Recursions
// have no top, so one shared function will do.
func (s Signature) Near(o Signature) bool {
	if s.Equal(o) || !s.keyedOnFrames() || !o.keyedOnFrames() {
		return false
	}
	shared := min(countShared(s.Frames, o.Frames), countShared(o.Frames, s.Frames))
	if s.Kind == StackOverflow && o.Kind == StackOverflow {
		return shared > 0
	}
	return sameFunction(s.Frames[0], o.Frames[0]) || shared >= 2
}

func (s Signature) keyedOnFrames() bool {
	return len(s.Frames) > 0 && !strings.HasPrefix(s.Frames[0], harnessPrefix)
}

func countShared(names, others []string) int {
	n := 0
	for _, name := range names {
		if slices.ContainsFunc(others, func(other string) bool { return sameFunction(name, other) }) {
			n++
		}
	}
	return n
}

// sameFunction allows for gcc, which records no scope for a function private to its file.
func sameFunction(a, b string) bool {
	return a == b || strings.HasSuffix(a, "::"+b) || strings.HasSuffix(b, "::"+a)
}

// Title is a short name for the fault, such as "heap-buffer-overflow read in parse_name".
func (r Report) Title(own func(Frame) bool) string {
	title := string(r.Kind)
	if r.Access != "" {
		title += " " + r.Access
	}
	if names := r.culprits(own); len(names) > 0 && names[0] != "" && r.Kind != Timeout {
		title += " in " + names[0]
	}
	return title
}
