package sandbox

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestNoNetwork(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	port := fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
	if out := must(exec.Command(guest.Host, "connect", port).Output()); string(out) != "allowed\n" {
		t.Fatalf("outside the sandbox: %s", out)
	}
	wantOutput(t, Command{Args: []string{"/guest", "connect", port}}, "ECONNREFUSED\n")
}

func TestSystemCalls(t *testing.T) {
	want := map[string]string{"vsock": "ENOSYS", "keyctl": "ENOSYS", "ptrace": "allowed", "personality": "allowed"}
	if box.canDisableUserns {
		want["userns"] = "ENOSPC"
	}
	for verb, answer := range want {
		t.Run(verb, func(t *testing.T) { wantOutput(t, Command{Args: []string{"/guest", verb}}, answer+"\n") })
	}
}

func TestEnvironmentIsCleared(t *testing.T) {
	t.Setenv("SECRET", "x")
	r := run(t, Command{Args: []string{"env"}, Env: []string{"TZ=CET", "A=b c='$d'"}})
	got := slices.DeleteFunc(strings.Split(strings.TrimSpace(string(r.Stdout)), "\n"), func(entry string) bool {
		return strings.HasPrefix(entry, "SHLVL=") // where sh is bash
	})
	slices.Sort(got)
	want := []string{"A=b c='$d'", "HOME=/run/home", "LANG=C.UTF-8", "PATH=" + systemPath, "PWD=/tmp", "TMPDIR=/tmp", "TZ=CET"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestHostIsOutOfSight(t *testing.T) {
	wantOutput(t, Command{Args: sh(`
		for p in /home /root /var /sys /etc/shadow /etc/ssh /etc/ssl ` + t.TempDir() + `; do [ ! -e $p ] || echo $p; done
		find "$HOME" /tmp /dev/shm -mindepth 1
		cat /proc/keys 2>/dev/null || true
		cut -d: -f1 /etc/passwd
		grep -E '^Cap(Prm|Eff|Bnd)' /proc/self/status | cut -f2 | uniq
		touch "$HOME/a" /tmp/a /dev/shm/a`)}, "sandbox\n0000000000000000\n")
}

func TestReadOnlyStaysSo(t *testing.T) {
	src := t.TempDir()
	check(os.WriteFile(src+"/a", []byte("pinned"), 0o644))
	input := must(os.Open(src + "/a"))
	defer input.Close()
	wantOutput(t, Command{Mounts: []Mount{{Host: src, At: "/src"}}, Stdin: input, Args: sh(`
		for try in 'mount -o remount,rw,bind /src' 'umount /src' 'echo x >/src/a' 'rm /src/a' 'chmod 0 /src/a' \
			'touch /src/b' 'ln /src/a /tmp/a' 'test -w /usr' 'touch /b' 'touch /dev/b' 'echo >>/etc/passwd' \
			'test -w /proc/sys/kernel/core_pattern' 'test -f /proc/self/fd/0'; do
			if sh -c "$try" 2>/dev/null; then echo "$try"; fi
		done`)}, "")
	if got := must(os.ReadFile(src + "/a")); string(got) != "pinned" {
		t.Errorf("the file now holds %q", got)
	}
}

func TestPrivateFoldersAreCovered(t *testing.T) {
	tools := t.TempDir()
	for _, name := range []string{"bin/gcc", "home/key", "home/sdk/bin/sdk", "home/private", "config/anvil/key", "ws/key"} {
		check(os.MkdirAll(filepath.Dir(tools+"/"+name), 0o755))
		check(os.WriteFile(tools+"/"+name, []byte("#!/bin/sh\necho "+name), 0o755))
	}
	check(os.Symlink(tools+"/home/private", tools+"/bin/private"))
	t.Setenv("HOME", tools+"/home")
	t.Setenv("XDG_CONFIG_HOME", tools+"/config")
	s := must(New(t.Context(), Options{ReadOnly: []string{tools, tools + "/home/sdk"}, Hide: []string{tools + "/ws"}}))
	r := must(s.Run(t.Context(), Command{Dir: tools, Args: sh("gcc; sdk; find . -name key; touch home/new")}))
	if string(r.Stdout) != "bin/gcc\nhome/sdk/bin/sdk\n" || r.OK() {
		t.Errorf("exit %d\n%s%s", r.ExitCode, r.Stdout, r.Stderr)
	}
	for name, want := range map[string]string{"gcc": tools + "/bin/gcc", "private": "", tools + "/ws/key": "", guest.Host: "", "/bin/sh": "/bin/sh"} {
		if got, ok := s.LookPath(name); got != want || ok != (want != "") {
			t.Errorf("LookPath(%s) = %q, want %q", name, got, want)
		}
	}
	for _, dir := range []string{"/", tools + "/home", "relative", tools + "/missing"} {
		if _, err := New(t.Context(), Options{ReadOnly: []string{dir}}); err == nil {
			t.Errorf("%s was accepted as a read-only folder", dir)
		}
	}
}

func standIn(script string) *exec.Cmd {
	cmd := exec.Command(must(os.Executable()))
	cmd.Env = append(os.Environ(), "SANDBOX_TEST_SCRIPT="+script)
	return cmd
}

func TestInheritedDescriptorsStayOutside(t *testing.T) {
	cmd := standIn("ls /proc/$$/fd; true")
	secret := must(os.Open(t.TempDir()))
	defer secret.Close()
	cmd.ExtraFiles = slices.Repeat([]*os.File{secret}, 40)
	if out := must(cmd.Output()); string(out) != "0\n1\n2\n" {
		t.Errorf("open inside: %q", out)
	}
}

// daemon returns a script that detaches a process, and a way to see whether it still lives.
func daemon() (script string, alive func() bool) {
	seconds := fmt.Sprintf("30.%d", time.Now().UnixNano())
	script = `(setsid sleep ` + seconds + ` >/dev/null 2>&1 &)
		until grep -qas '^sleep' /proc/[0-9]*/cmdline; do :; done; echo up;`
	return script, func() bool {
		return slices.ContainsFunc(must(filepath.Glob("/proc/[0-9]*/cmdline")), func(name string) bool {
			data, _ := os.ReadFile(name)
			return bytes.Equal(data, []byte("sleep\x00"+seconds+"\x00"))
		})
	}
}

func TestNothingOutlivesItsRun(t *testing.T) {
	for _, cancelled := range []bool{false, true} {
		script, alive := daemon()
		ctx, cancel := context.WithCancel(t.Context())
		seen := false
		c := Command{Args: sh(script)}
		if cancelled {
			c.Args = sh(script + "sleep 30")
			c.Stdout = writerFunc(func(p []byte) (int, error) {
				seen = alive()
				cancel()
				return len(p), nil
			})
		}
		_, err := box.Run(ctx, c)
		cancel()
		if errors.Is(err, context.Canceled) != cancelled || seen != cancelled || alive() {
			t.Errorf("cancelled %v: error %v, seen %v, alive %v", cancelled, err, seen, alive())
		}
	}
}

func TestNothingOutlivesAKilledAnvil(t *testing.T) {
	script, alive := daemon()
	cmd := standIn(script + "sleep 30")
	out := must(cmd.StdoutPipe())
	check(cmd.Start())
	must(bufio.NewReader(out).ReadString('\n'))
	if !alive() {
		t.Error("the daemon did not start")
	}
	check(cmd.Process.Kill())
	_ = cmd.Wait()
	for deadline := time.Now().Add(10 * time.Second); alive(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the daemon lives on")
		}
	}
}

func TestCancelAtAnyMomentLeavesNothingOpen(t *testing.T) {
	open := func() int { return len(must(os.ReadDir("/proc/self/fd"))) }
	before := open()
	for i := range 40 {
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*400*time.Microsecond)
		_, err := box.Run(ctx, Command{Args: []string{"sleep", "30"}})
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("step %d: %v", i, err)
		}
	}
	if after := open(); after > before {
		t.Errorf("%d descriptors before, %d after", before, after)
	}
}

func TestRunSurvivesThreadsEnding(t *testing.T) {
	done := make(chan struct{})
	defer close(done)
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(time.Millisecond):
				go runtime.LockOSThread() // Go ends a thread that is left locked
			}
		}
	}()
	wantOutput(t, Command{Args: sh("sleep 0.3; echo done")}, "done\n")
}
