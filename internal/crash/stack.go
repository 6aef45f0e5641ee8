package crash

import (
	"regexp"
	"strings"
)

// A role is what a stack in a report tells.
type role int

const (
	faultStack role = iota
	freedStack
	allocatedStack
	ownerStack // the one frame that holds a stack variable
	otherStack // such as where a thread was created
)

var headings = []struct {
	words string
	role  role
}{
	{"freed by thread ", freedStack},
	{"allocated by thread ", allocatedStack},
	{"Uninitialized value was created by a heap deallocation", freedStack},
	{"Uninitialized value was created by ", allocatedStack},
	{" is located in stack of thread ", ownerStack},
	{"Uninitialized value was stored to memory at", otherStack},
	{" created by T", otherStack},
	{"Live Heap Allocations", otherStack},
}

// A cursor follows which stack the lines of one report belong to.
type cursor struct {
	role  role
	begun [otherStack + 1]bool
}

// heading moves on to the stack that line announces, if it announces one.
func (c *cursor) heading(line string) {
	for _, h := range headings {
		if strings.Contains(line, h.words) {
			c.role = h.role
			if c.begun[c.role] {
				c.role = otherStack
			}
			return
		}
	}
}

// frame notes a frame, and reports whether it is the first of its role.
func (c *cursor) frame(number int) bool {
	if number == 0 && c.begun[c.role] {
		c.role = otherStack
	}
	first := !c.begun[c.role]
	c.begun[c.role] = true
	return first
}

// A repeat line stands for frames that copy earlier ones. See writeStack.
const repeatFormat = "    ... #%d to #%d repeat from #%d\n"

var repeatLine = regexp.MustCompile(`^    \.\.\. #(\d{1,6}) to #(\d{1,6}) repeat from #(\d{1,6})$`)

type stackReader struct {
	cursor
	stacks [otherStack][]Frame
	closed bool // a blank line has followed the fault's last frame
	gap    bool // the fault's frames do not count up from zero
}

// readStack reports whether line is part of a stack.
func (s *stackReader) readStack(line string, repeatBudget *int) bool {
	if f, number, ok := parseFrame(line); ok {
		s.frame(number)
		s.add(f, number)
		return true
	}
	if m := repeatLine.FindStringSubmatch(line); m != nil && s.role != otherStack {
		first, last, from := decimal(m[1]), decimal(m[2]), decimal(m[3])
		if first != len(s.stacks[s.role]) || from >= first || last-first >= *repeatBudget {
			s.gap = true
			return true
		}
		for n := first; n <= last; n++ {
			s.add(s.stacks[s.role][from+n-first], n)
			*repeatBudget--
		}
		return true
	}
	if line == "" && s.begun[faultStack] && !s.closed {
		s.closed = true
		return true
	}
	s.heading(line)
	return false
}

func (s *stackReader) add(f Frame, number int) {
	if s.role == otherStack {
		return
	}
	if s.role == faultStack {
		s.closed = false
		s.gap = s.gap || number != len(s.stacks[faultStack])
	}
	s.stacks[s.role] = append(s.stacks[s.role], f)
}
