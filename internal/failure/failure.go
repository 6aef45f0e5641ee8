// Package failure sorts errors into the kinds that the exit codes report.
package failure

import (
	"errors"
	"fmt"
)

// Kind is why a command stopped. Its value is the exit code.
type Kind int

// The kinds of failure.
const (
	SaidNo      Kind = 1 // a check ran and did not hold
	BadInput    Kind = 2 // wrong usage or unusable input
	CouldNotRun Kind = 3 // a tool, a build, a source or a lock was not to be had
)

// Error is a cause, its kind, and the likely next step.
type Error struct {
	Kind Kind
	Err  error
	Next string
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Hint sets the next step that is printed under the cause.
func (e *Error) Hint(format string, args ...any) *Error {
	e.Next = fmt.Sprintf(format, args...)
	return e
}

// No reports a check that ran and did not hold.
func No(format string, args ...any) *Error {
	return &Error{Kind: SaidNo, Err: fmt.Errorf(format, args...)}
}

// Input reports wrong usage or unusable input.
func Input(format string, args ...any) *Error {
	return &Error{Kind: BadInput, Err: fmt.Errorf(format, args...)}
}

// Blocked reports work that could not run or is incomplete.
func Blocked(format string, args ...any) *Error {
	return &Error{Kind: CouldNotRun, Err: fmt.Errorf(format, args...)}
}

// KindOf treats an unsorted error as CouldNotRun, so that it never reads as a verdict.
func KindOf(err error) Kind {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return CouldNotRun
}

// HintOf returns the outermost hint in err's chain, if any.
func HintOf(err error) string {
	for {
		e, ok := errors.AsType[*Error](err)
		if !ok {
			return ""
		}
		if e.Next != "" {
			return e.Next
		}
		err = e.Err
	}
}
