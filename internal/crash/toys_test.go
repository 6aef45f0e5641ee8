package crash

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// sourceRoot is where the toys' debug information says they are. The space is on purpose.
const sourceRoot = "/src/toy box"

// inToy counts the toys' code as the target's, and their entry points as the driver's.
func inToy(f Frame) bool {
	return !f.Runtime() && f.Name() != "LLVMFuzzerTestOneInput" && f.Name() != "main"
}

// A toy is one way of building a program in testdata/toys.
type toy struct{ source, flags string }

var (
	memory    = toy{"memory.c", "-fsanitize=address"}
	fuzzed    = toy{"memory.c", "-fsanitize=address,fuzzer"}
	unwritten = toy{"memory.c", "-fsanitize=memory -fsanitize-memory-track-origins"}
	bare      = toy{"memory.c", ""}
	undefined = toy{"undefined.c", "-fsanitize=address,undefined,float-cast-overflow"}
	objects   = toy{"objects.cc", "-fsanitize=address -fsized-deallocation -D_GLIBCXX_SANITIZE_VECTOR -D_GLIBCXX_ASSERTIONS"}
)

func (y toy) compilers() []string {
	if y == fuzzed || y == unwritten {
		return []string{"clang"}
	}
	return []string{"clang", "gcc"}
}

func (y toy) build(t *testing.T, compiler, level string) (program string) {
	t.Helper()
	dir, err := filepath.Abs("testdata/toys")
	if err != nil {
		t.Fatal(err)
	}
	program = filepath.Join(t.TempDir(), "toy (built)")
	args := append(strings.Fields(y.flags), level, "-g", "-fno-omit-frame-pointer", "-w", "-pthread", "-fdebug-prefix-map="+dir+"="+sourceRoot, "-o", program, y.source)
	if y != fuzzed {
		args = append(args, "main.c")
	}
	if y == objects {
		compiler = map[string]string{"clang": "clang++", "gcc": "g++"}[compiler]
	}
	cmd := exec.Command(compiler, args...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return program
}

// runToy returns what the program printed. Options that begin with a dash
// are libFuzzer's, and the rest the sanitizers'.
func runToy(t *testing.T, program, fault string, options ...string) []byte {
	t.Helper()
	dir := filepath.Dir(program)
	if err := os.WriteFile(filepath.Join(dir, "input"), []byte(fault), 0o600); err != nil {
		t.Fatal(err)
	}
	settings := "handle_abort=1:handle_sigill=1:print_stacktrace=1:report_error_type=1:detect_stack_use_after_return=1:print_legend=0"
	var args []string
	for _, o := range options {
		if strings.HasPrefix(o, "-") {
			args = append(args, o)
		} else {
			settings += ":" + o
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, append(args, "input")...)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "ASAN_OPTIONS=" + settings, "UBSAN_OPTIONS=" + settings, "MSAN_OPTIONS=" + settings}
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil || ctx.Err() != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return out
}

func startSymbolizer(t *testing.T) *PipeSymbolizer {
	t.Helper()
	cmd := exec.Command("llvm-symbolizer", "--output-style=JSON", "--inlines")
	cmd.Env = []string{} // no debuginfod
	stdin, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		stdin.Close()
		if err := cmd.Wait(); err != nil {
			t.Error(err)
		}
	})
	return NewSymbolizer(stdin, stdout)
}

// keys gives each report's key without its version, or its kind and "?" if it has none.
func keys(reports []Report) []string {
	var all []string
	for _, r := range reports {
		key := string(r.Kind) + " ?"
		if s, err := Sign(r, inToy, "toy"); err == nil {
			_, key, _ = strings.Cut(s.Key(), " ")
		}
		all = append(all, key)
	}
	return all
}
