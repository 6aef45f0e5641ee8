package backend

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// The keeper outlives even a killed anvil: when its input closes, it kills the last process
// group that it was told of and removes the job's folder. A parent-death signal would
// reach only npm's wrapper, and not the program that the wrapper starts.
const keeperScript = `while read -r line; do group=$line; done
[ -z "$group" ] || kill -s KILL -- "-$group"
rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }`

// stage is the private folder in which one job's programs run, one at a time.
type stage struct {
	dir      string
	keeper   *exec.Cmd
	lifeline io.WriteCloser

	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *tail
	exited chan struct{}
}

func newStage(dir string) (*stage, error) {
	s := &stage{dir: dir, keeper: exec.Command("/bin/sh", "-c", keeperScript, "anvil-keeper", dir)}
	s.keeper.Env, s.keeper.SysProcAttr = inherit("PATH"), &syscall.SysProcAttr{Setsid: true}
	var err error
	s.lifeline, err = s.keeper.StdinPipe()
	for _, name := range []string{"work", "home", "tmp"} {
		err = errors.Join(err, os.Mkdir(s.path(name), 0o700))
	}
	if err != nil {
		return nil, err
	}
	return s, s.keeper.Start()
}

func (s *stage) path(name string) string { return filepath.Join(s.dir, name) }

// start runs a program in the empty folder. Its output goes to a file and not a pipe, so that
// when a tool call arrives, all that the program said before it can be read at once.
func (s *stage) start(program string, args, env []string) error {
	s.kill()
	stdout, err := os.Create(s.path("stdout"))
	if err != nil {
		return err
	}
	defer stdout.Close()
	stderr, err := os.Create(s.path("stderr"))
	if err != nil {
		return err
	}
	defer stderr.Close()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = s.path("work"), append([]string{"TMPDIR=" + s.path("tmp")}, env...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = stdout, stderr, &syscall.SysProcAttr{Setsid: true}
	if s.stdin, err = cmd.StdinPipe(); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.cmd, s.stdout, s.exited = cmd, &tail{path: stdout.Name()}, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	_, err = fmt.Fprintln(s.lifeline, cmd.Process.Pid)
	return err
}

// kill ends the running program and all that it started.
func (s *stage) kill() {
	if s.cmd != nil {
		_ = syscall.Kill(-s.cmd.Process.Pid, syscall.SIGKILL)
		<-s.exited
		_, _ = fmt.Fprintln(s.lifeline)
		s.cmd = nil
	}
}

// exitWords explains a program that has exited.
func (s *stage) exitWords() string {
	text, _ := os.ReadFile(s.path("stderr"))
	lines := bytes.Split(bytes.TrimSpace(text), []byte("\n"))
	return fmt.Sprintf("%s: %s", s.cmd.ProcessState, bytes.Join(lines[max(len(lines)-2, 0):], []byte(" ")))
}

func (s *stage) remove() {
	_ = s.lifeline.Close()
	_ = s.keeper.Wait()
}

// tail follows a file that another process is writing.
type tail struct {
	path   string
	offset int64
}

// lines passes on each whole line that is new.
func (t *tail) lines(each func(line []byte)) {
	f, err := os.Open(t.path)
	if err != nil {
		return
	}
	defer f.Close()
	r := bufio.NewReader(io.NewSectionReader(f, t.offset, 1<<62))
	for line, err := r.ReadBytes('\n'); err == nil; line, err = r.ReadBytes('\n') {
		t.offset += int64(len(line))
		each(line)
	}
}
