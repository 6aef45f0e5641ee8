package sandbox

import (
	"fmt"
	"io"
	"reflect"
	"sync"
)

// capture keeps the first and the last half of limit bytes of a stream.
type capture struct {
	limit, seen int64
	head, tail  []byte
}

func (c *capture) Write(p []byte) (int, error) {
	c.seen += int64(len(p))
	n := min(int64(len(p)), c.limit-c.limit/2-int64(len(c.head)))
	c.head = append(c.head, p[:n]...)
	c.tail = append(c.tail, p[n:]...)
	if extra := int64(len(c.tail)) - c.limit/2; extra > 0 {
		c.tail = c.tail[extra:]
	}
	return len(p), nil
}

func (c *capture) bytes() []byte {
	out := c.head
	if lost := c.seen - c.limit; lost > 0 {
		out = fmt.Appendf(out, "\n[%d bytes left out]\n", lost)
	}
	return append(out, c.tail...)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// output routes a command's two streams to the caller's writers, or captures them.
type output struct {
	stdout, stderr io.Writer // stderr is nil if it shares stdout's pipe, which keeps their order
	mu             sync.Mutex
	out, err       capture
}

func newOutput(c Command, stop func(error)) *output {
	limit := c.Limits.Output
	o := &output{out: capture{limit: limit}, err: capture{limit: limit}}
	route := func(w io.Writer, kept *capture) io.Writer {
		// Writers that cannot be compared may be one and the same, so they take turns.
		if w != nil && reflect.ValueOf(w).Comparable() {
			return w
		}
		return writerFunc(func(p []byte) (int, error) {
			o.mu.Lock()
			defer o.mu.Unlock()
			if w != nil {
				return w.Write(p)
			}
			if o.out.seen+o.err.seen+int64(len(p)) > limit {
				stop(overLimit(StopOutput))
			}
			return kept.Write(p)
		})
	}
	o.stdout = route(c.Stdout, &o.out)
	if c.Stdout == nil || !reflect.ValueOf(c.Stdout).Comparable() || c.Stdout != c.Stderr {
		o.stderr = route(c.Stderr, &o.err)
	}
	return o
}
