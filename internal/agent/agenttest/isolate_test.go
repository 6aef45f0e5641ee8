package agenttest_test

import (
	"bytes"
	"os"
	"os/exec"
	"testing"

	"anvil/internal/agent/agenttest"
)

func TestIsolate(t *testing.T) {
	t.Setenv("AGENTTEST_OUTSIDE", "leaked")
	if _, err := os.Stat(agenttest.Program("claude")); (err == nil) != (os.Getenv("GIVEN") == "yes") {
		t.Fatalf("a CLI must be in reach in isolation, and only there: %v", err)
	}
	if !agenttest.Isolate(t, "GIVEN=yes") {
		return
	}
	if home, err := os.ReadDir(os.Getenv("HOME")); err != nil || len(home) > 0 {
		t.Errorf("the home holds %v: %v", home, err)
	}
	if environ, err := os.ReadFile("/proc/self/environ"); err != nil || bytes.Contains(environ, []byte("leaked")) {
		t.Errorf("started with %q: %v", environ, err)
	}
	if out, err := exec.Command("bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "true").CombinedOutput(); err != nil {
		t.Errorf("a sandbox does not start inside: %v: %s", err, out)
	}
}
