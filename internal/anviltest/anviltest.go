// Package anviltest sets up real workspaces for tests.
package anviltest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"anvil/internal/config"
	"anvil/internal/evidence"
	"anvil/internal/record"
	"anvil/internal/targets"
	"anvil/internal/toolchain"
	"anvil/internal/workspace"
)

// Must stops the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Workspace makes a trusted workspace with a key of its own.
func Workspace(t testing.TB) *workspace.Workspace {
	t.Helper()
	w, err := workspace.Init(t.Context(), filepath.Join(t.TempDir(), "ws"), &config.Config{Dir: filepath.Join(t.TempDir(), "anvil")})
	Must(t, err)
	t.Cleanup(func() { _ = w.Close() })
	return w
}

// Checker opens the real sandbox and compiler for a workspace.
func Checker(t testing.TB, w *workspace.Workspace) *evidence.Checker {
	t.Helper()
	tc, err := toolchain.Open(t.Context(), w, func(string, ...any) {})
	Must(t, err)
	t.Cleanup(func() { _ = tc.Close() })
	return &evidence.Checker{WS: w, TC: tc}
}

// Write puts files under dir, and returns dir.
func Write(t testing.TB, dir string, files map[string]string) string {
	t.Helper()
	for name, content := range files {
		Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	return dir
}

// Target adds the source in dir, at HEAD if it is a repository.
func Target(t testing.TB, w *workspace.Workspace, name, dir string) record.Target {
	t.Helper()
	dir, err := filepath.Abs(dir)
	Must(t, err)
	added, err := targets.Add(t.Context(), w, name, dir, "")
	Must(t, err)
	return added.Target
}

// Git runs the real git, with none of the user's settings, and returns what it printed.
func Git(t testing.TB, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "init.defaultBranch=main"}, args...)...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("git %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out))
}
