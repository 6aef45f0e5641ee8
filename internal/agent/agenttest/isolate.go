package agenttest

import (
	"bytes"
	"flag"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Set, under Isolate only, to the folder that holds the agent CLIs.
const programsVariable = "AGENTTEST_PROGRAMS"

// Program is the path of an agent CLI. Outside Isolate, nothing is at that path.
func Program(name string) string {
	if dir := os.Getenv(programsVariable); dir != "" {
		return filepath.Join(dir, name)
	}
	return "/needs/agenttest.Isolate/" + name
}

// Isolate runs the calling test again in a process that has an empty home, no network but
// loopback, the pinned agent CLIs on PATH, and no other variables than env ("NAME=value").
// It reports true there. In the first process it reports false, once the second has ended:
//
//	if !agenttest.Isolate(t) {
//		return
//	}
func Isolate(t *testing.T, env ...string) bool {
	t.Helper()
	if os.Getenv(programsVariable) != "" {
		interfaces, err := net.Interfaces()
		if err != nil {
			t.Fatal(err)
		}
		for _, i := range interfaces {
			if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
				t.Fatalf("%s is set, but the network interface %s is up", programsVariable, i.Name)
			}
		}
		return true
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	programs := findPrograms(t)
	args := []string{"--dev-bind", "/", "/", "--unshare-net", "--die-with-parent", self}
	for _, arg := range os.Args[1:] {
		if strings.HasPrefix(arg, "-test.gocoverdir=") || strings.HasPrefix(arg, "-test.timeout=") || strings.HasPrefix(arg, "-test.parallel=") {
			args = append(args, arg)
		}
	}
	cmd := exec.CommandContext(t.Context(), "bwrap", append(args, "-test.v", "-test.run="+pattern(t))...)
	cmd.Env = append([]string{"HOME=" + t.TempDir(), "PATH=" + programs + string(os.PathListSeparator) + os.Getenv("PATH"), programsVariable + "=" + programs}, env...)
	out, err := cmd.CombinedOutput()
	if err != nil || !bytes.Contains(out, []byte("--- PASS: "+t.Name()+" ")) {
		t.Fatalf("in isolation: %v\n%s", err, out)
	}
	t.Logf("in isolation:\n%s", out)
	return false
}

// pattern selects this test, and those of its subtests that -run asked for.
func pattern(t *testing.T) string {
	levels := strings.Split(t.Name(), "/")
	for i, name := range levels {
		levels[i] = "^" + regexp.QuoteMeta(name) + "$"
	}
	if asked := strings.Split(flag.Lookup("test.run").Value.String(), "/"); len(asked) > len(levels) {
		levels = append(levels, asked[len(levels):]...)
	}
	return strings.Join(levels, "/")
}

func findPrograms(t *testing.T) string {
	t.Helper()
	for dir, _ := os.Getwd(); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		programs := filepath.Join(dir, ".tools", "bin")
		_, noClaude := exec.LookPath(filepath.Join(programs, "claude"))
		_, noCodex := exec.LookPath(filepath.Join(programs, "codex"))
		if noClaude == nil && noCodex == nil {
			return programs
		}
	}
	t.Fatal("the agent CLIs are not in .tools/bin\nhint: run .ci/agent-clis")
	return ""
}

// Each runs a test on each of the named agents, side by side and in isolation.
func Each(t *testing.T, names []string, test func(t *testing.T, name string)) {
	t.Parallel()
	if !Isolate(t) {
		return
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, name)
		})
	}
}
