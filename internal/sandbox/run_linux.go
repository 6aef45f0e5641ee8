package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"anvil/internal/failure"

	"golang.org/x/sys/unix"
)

func (s *Sandbox) run(caller context.Context, c Command) (Result, error) {
	began := time.Now()
	ctx, stop := context.WithCancelCause(caller)
	defer stop(nil)

	out := newOutput(c, stop)
	l, err := s.start(c, out, stop)
	if err != nil {
		return Result{}, err
	}
	defer closeAll(l.ours)
	err = l.execute(ctx, c, began, stop)
	r := Result{ExitCode: l.cmd.ProcessState.ExitCode(), Took: time.Since(began), limits: c.Limits}
	if !l.drain(ctx, c.Limits.Time-r.Took) {
		return r, cmp.Or(caller.Err(), error(failure.Blocked("a sandboxed command's output was not being read")))
	}
	r.Stdout, r.Stderr = out.out.bytes(), out.err.bytes()

	if over, ok := errors.AsType[overLimit](context.Cause(ctx)); ok {
		r.Stopped, r.ExitCode = Stop(over), 128+int(syscall.SIGKILL)
		return r, err
	}
	if err = cmp.Or(caller.Err(), context.Cause(ctx), err); err == nil && r.ExitCode < 0 {
		err = failure.Blocked("the sandbox was ended from outside (%s)", l.cmd.ProcessState)
	}
	return r, err
}

// execute takes a started sandbox to its end. bubblewrap has exited when it returns,
// and bubblewrap waits for the first process, which the kernel lets go last.
func (l *launch) execute(ctx context.Context, c Command, began time.Time, stop func(error)) error {
	defer l.abort()
	pid, err := l.ready(ctx, c)
	if err != nil {
		return err
	}
	first, err := os.FindProcess(pid) // a handle that cannot come to mean another process
	if err != nil {
		return err
	}
	defer func() { _ = first.Release() }()
	w, err := newWatch(pid, c, began)
	if err != nil {
		return failure.Blocked("the sandbox cannot start: its limits cannot be watched: %w", err)
	}
	defer w.close()
	if err := restrict(pid, c.Limits); err != nil {
		return failure.Blocked("the sandbox cannot start: its limits cannot be set: %w", err)
	}
	if _, err := l.control.WriteString("\n"); err != nil {
		return failure.Blocked("the sandbox cannot start: %w", err)
	}

	deadline := time.AfterFunc(c.Limits.Time, func() { stop(overLimit(StopTime)) })
	watching, done := context.WithCancel(ctx)
	var watchers sync.WaitGroup
	// Apart, so that a long walk of the disk never delays a look at memory.
	watchers.Go(func() { poll(watching, w.checkTree, stop) })
	watchers.Go(func() { poll(watching, w.checkDisk, stop) })
	select {
	case <-l.exited:
	case <-ctx.Done():
		_ = first.Kill() // it may have just ended
		<-l.exited
	}
	deadline.Stop()
	done()
	watchers.Wait()

	if l.cmd.ProcessState.ExitCode() == 128+int(syscall.SIGXFSZ) {
		stop(overLimit(StopDisk))
	} else if over := w.checkLeftovers(ctx); over != "" {
		stop(overLimit(over))
	}
	return nil
}

// drain waits for the last output to be passed on, unless a caller's writer is stuck.
func (l *launch) drain(ctx context.Context, timeLeft time.Duration) bool {
	copied := make(chan struct{})
	go func() {
		l.copying.Wait()
		close(copied)
	}()
	select {
	case <-copied:
		return true
	case <-ctx.Done():
	case <-time.After(timeLeft):
	}
	select {
	case <-copied:
		return true
	case <-time.After(grace):
		return false
	}
}

// restrict sets the kernel's own limits, which hold between two looks of the watch.
func restrict(pid int, l Limits) error {
	for resource, most := range map[int]uint64{
		unix.RLIMIT_CORE:  1, // too small for a file and, unlike 0, it also stops a piped core handler
		unix.RLIMIT_FSIZE: uint64(justOver(l.Disk)),
		unix.RLIMIT_NPROC: 2*uint64(l.Processes) + 16,
	} {
		var now unix.Rlimit
		if err := unix.Prlimit(pid, resource, nil, &now); err != nil {
			return err
		}
		most = min(most, now.Max)
		if err := unix.Prlimit(pid, resource, &unix.Rlimit{Cur: most, Max: most}, nil); err != nil {
			return err
		}
	}
	// Should the whole machine run short, the kernel had better pick the sandbox. It is only a preference.
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", pid), []byte("1000"), 0)
	return nil
}
