package sandbox

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

//go:embed testdata/guest.c
var guestSource string

var (
	box   *Sandbox
	guest Mount
)

func TestMain(m *testing.M) {
	if err := runTests(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) (err error) {
	ctx := context.Background()
	if box, err = New(ctx, Options{}); err != nil {
		return err
	}
	// As a stand-in for anvil, for the tests that need another process.
	if script := os.Getenv("SANDBOX_TEST_SCRIPT"); script != "" {
		_, err := box.Run(ctx, Command{Args: sh(script), Stdout: os.Stdout})
		return err
	}
	dir, err := os.MkdirTemp("", "guest")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	r, err := box.Run(ctx, Command{
		Args:   []string{"gcc", "-pthread", "-xc", "-", "-o", "/out/guest"},
		Stdin:  strings.NewReader(guestSource),
		Mounts: []Mount{{dir, "/out", true}},
	})
	if err != nil {
		return err
	}
	if !r.OK() {
		return fmt.Errorf("building the guest: %s", r.Stderr)
	}
	guest = Mount{Host: filepath.Join(dir, "guest"), At: "/guest"}
	m.Run()
	return nil
}

func sh(script string) []string { return []string{"sh", "-ec", script} }

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func run(t testing.TB, c Command) Result {
	t.Helper()
	c.Mounts = append(c.Mounts, guest)
	r, err := box.Run(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func wantOutput(t testing.TB, c Command, want string) {
	t.Helper()
	if r := run(t, c); !r.OK() || string(r.Stdout) != want {
		t.Errorf("exit %d, stopped %q, stdout %q, want %q\n%s", r.ExitCode, r.Stopped, r.Stdout, want, r.Stderr)
	}
}

func writable(t testing.TB) Mount {
	dir := t.TempDir()
	t.Cleanup(func() { check(RemoveAll(dir)) })
	return Mount{dir, "/out", true}
}

// Root passes permission checks and ignores the kernel's process limit, so it proves too little.
func TestEverythingAsAPlainUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("the other tests already run as one")
	}
	t.Parallel()
	dir := must(os.MkdirTemp("", "plain"))
	defer os.RemoveAll(dir)
	check(os.Chmod(dir, 0o777))
	self := filepath.Join(dir, "test")
	check(os.WriteFile(self, must(os.ReadFile(must(os.Executable()))), 0o755))
	cmd := exec.CommandContext(t.Context(), self)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + filepath.Dir(box.bwrap) + ":" + systemPath, "HOME=" + dir, "TMPDIR=" + dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
