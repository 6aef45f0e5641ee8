package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"anvil/internal/failure"

	"golang.org/x/sys/unix"
)

const (
	setupTime = time.Minute
	grace     = 2 * time.Second // for what should happen at once
)

// launch is one bubblewrap process and the descriptors that join it to anvil. The sandbox
// gets only pipes: a host file or terminal could be reopened for writing through /proc.
type launch struct {
	cmd     *exec.Cmd
	control *os.File      // see initScript
	info    *os.File      // where bubblewrap names the sandbox's first process
	said    capture       // bubblewrap's own stderr; read it after exited
	exited  chan struct{} // closed when bubblewrap has been reaped
	copying sync.WaitGroup

	ours, theirs []*os.File
	err          error // the first failure to make a descriptor
}

func (s *Sandbox) start(c Command, out *output, stop func(error)) (*launch, error) {
	if err := sealInherited(); err != nil {
		return nil, failure.Blocked("the sandbox cannot start: %w", err).Hint("mount /proc")
	}
	l := &launch{cmd: exec.Command(s.bwrap), said: capture{limit: 4 << 10}, exited: make(chan struct{})}
	defer func() { closeAll(l.theirs) }()

	control, theirControl := l.socket()
	stdout := l.pipeTo(out.stdout, stop)
	stderr := stdout
	if out.stderr != nil {
		stderr = l.pipeTo(out.stderr, stop)
	}
	info, theirInfo := l.socket()
	l.control, l.info = control, info
	l.cmd.ExtraFiles = []*os.File{theirControl, stderr} // 3 and 4
	l.cmd.Stdout, l.cmd.Stderr = stdout, &l.said
	l.cmd.Env = []string{}
	l.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}

	options, err := s.options(c, l.data)
	l.cmd.Args = append(l.cmd.Args, "--info-fd", l.pass(theirInfo),
		"--args", l.data(strings.Join(options, "\x00")+"\x00"), "/bin/sh", initFile)
	if c.Stdin != nil {
		l.feed(c.Stdin, stop)
	}
	if err = errors.Join(err, l.err); err == nil {
		started := make(chan error)
		go l.supervise(started)
		err = <-started
	}
	if err != nil {
		closeAll(l.ours)
		return nil, failure.Blocked("the sandbox cannot start: %w", err)
	}
	return l, nil
}

// sealInherited keeps descriptors that anvil's own parent left open from passing
// on to the sandbox. Those that Go opens are closed on exec already.
var sealInherited = sync.OnceValue(func() error {
	entries, err := os.ReadDir("/proc/self/fd")
	for _, e := range entries {
		if fd, err := strconv.Atoi(e.Name()); err == nil && fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
	return err
})

// supervise holds its thread until bubblewrap ends, because the parent-death
// signal is sent when the thread that forked ends, not the process.
func (l *launch) supervise(started chan<- error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(l.exited)
	err := l.cmd.Start()
	started <- err
	if err == nil {
		_ = l.cmd.Wait() // ProcessState tells all
	}
}

// ready waits until the sandbox is set up, and returns the host's id for its first process.
func (l *launch) ready(ctx context.Context, c Command) (int, error) {
	defer context.AfterFunc(ctx, func() { l.control.Close() })()
	if err := l.control.SetReadDeadline(time.Now().Add(setupTime)); err != nil {
		return 0, err
	}
	var answer [1]byte
	if _, err := l.control.Read(answer[:]); err != nil {
		l.abort()
		return 0, cannotStart(string(l.said.bytes()) + " (" + l.cmd.ProcessState.String() + ")")
	}
	if answer[0] == answerMissing {
		return 0, failure.Blocked("no program %s in the sandbox: %w", c.Args[0], exec.ErrNotFound).
			Hint("install it under /usr, or list its folder among the sandbox's read-only folders in anvil's config")
	}
	var info struct {
		Pid int `json:"child-pid"`
	}
	if err := json.NewDecoder(l.info).Decode(&info); err != nil {
		return 0, cannotStart("reading bubblewrap's report: " + err.Error())
	}
	return info.Pid, nil
}

// abort ends a sandbox whose command has not been told to go. Unless its set-up is
// stuck, it ends by itself, which lets bubblewrap finish a complaint and reap its child.
func (l *launch) abort() {
	l.control.Close()
	select {
	case <-l.exited:
	case <-time.After(grace):
		_ = syscall.Kill(-l.cmd.Process.Pid, syscall.SIGKILL) // it may have just ended
		<-l.exited
	}
}

func (l *launch) pass(f *os.File) string {
	l.cmd.ExtraFiles = append(l.cmd.ExtraFiles, f)
	return strconv.Itoa(2 + len(l.cmd.ExtraFiles))
}

func (l *launch) failed(err error) bool {
	if l.err == nil {
		l.err = err
	}
	return err != nil
}

func (l *launch) data(text string) string {
	fd, err := unix.MemfdCreate("sandbox", unix.MFD_CLOEXEC)
	if l.failed(err) {
		return ""
	}
	f := os.NewFile(uintptr(fd), "sandbox data")
	l.theirs = append(l.theirs, f)
	_, err = f.WriteAt([]byte(text), 0)
	l.failed(err)
	return l.pass(f)
}

func (l *launch) socket() (ours, theirs *os.File) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if l.failed(err) {
		return nil, nil
	}
	l.failed(unix.SetNonblock(fds[0], true)) // so that Close interrupts a Read
	ours, theirs = os.NewFile(uintptr(fds[0]), "sandbox"), os.NewFile(uintptr(fds[1]), "sandbox")
	l.ours, l.theirs = append(l.ours, ours), append(l.theirs, theirs)
	return ours, theirs
}

func (l *launch) pipeTo(dst io.Writer, stop func(error)) *os.File {
	r, w, err := os.Pipe()
	if l.failed(err) {
		return nil
	}
	l.ours, l.theirs = append(l.ours, r), append(l.theirs, w)
	l.copying.Go(func() {
		if _, err := io.Copy(dst, r); err != nil {
			stop(failure.Blocked("passing on a sandboxed command's output: %w", err))
		}
	})
	return w
}

// feed is never waited for: a reader that stays open must not hold up a finished run.
func (l *launch) feed(src io.Reader, stop func(error)) {
	r, w, err := os.Pipe()
	if l.failed(err) {
		return
	}
	l.ours, l.theirs = append(l.ours, w), append(l.theirs, r)
	l.cmd.Stdin = r
	go func() {
		defer w.Close()
		// A command need not read its input, but must not be judged on a part of it.
		if _, err := io.Copy(w, src); err != nil && !errors.Is(err, syscall.EPIPE) && !errors.Is(err, os.ErrClosed) {
			stop(failure.Blocked("reading a sandboxed command's input: %w", err))
		}
	}()
}

func closeAll(files []*os.File) {
	for _, f := range files {
		f.Close()
	}
}
