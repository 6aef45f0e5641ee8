package cli

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"anvil/internal/anviltest"
	"anvil/internal/findings"
	"anvil/internal/record"
	"anvil/internal/session"
	"anvil/internal/toolchain"
	"anvil/internal/workspace"
)

// terminal is `anvil review` on a real pty.
type terminal struct {
	*testing.T
	cmd    *exec.Cmd
	keys   *os.File
	output chan []byte
	unread []byte
}

func reviewInTerminal(t *testing.T, w *workspace.Workspace, args ...string) *terminal {
	cmd := exec.CommandContext(t.Context(), "anvil", append([]string{"review"}, args...)...)
	cmd.Dir, cmd.Env = w.Root, []string{"PATH=" + os.Getenv("PATH"), "XDG_CONFIG_HOME=" + filepath.Dir(w.Config.Dir)}
	keys, err := pty.Start(cmd)
	anviltest.Must(t, err)
	t.Cleanup(func() { _ = keys.Close() })
	term := &terminal{T: t, cmd: cmd, keys: keys, output: make(chan []byte, 1<<12)}
	go func() {
		defer close(term.output)
		for {
			chunk := make([]byte, 4096)
			n, err := keys.Read(chunk)
			if err != nil {
				return
			}
			term.output <- chunk[:n]
		}
	}()
	return term
}

// expect reads up to each text in turn.
func (t *terminal) expect(texts ...string) {
	t.Helper()
	for _, text := range texts {
		for !bytes.Contains(t.unread, []byte(text)) {
			select {
			case chunk, open := <-t.output:
				if t.unread = append(t.unread, chunk...); !open {
					t.Fatalf("it ended without %q:\n%s", text, t.unread)
				}
			case <-time.After(3 * time.Minute):
				t.Fatalf("no %q in:\n%s", text, t.unread)
			}
		}
		if bytes.Contains(t.unread, []byte("\x1b[2J")) {
			t.Fatalf("a record's escape reached the terminal: %q", t.unread)
		}
		_, t.unread, _ = bytes.Cut(t.unread, []byte(text))
	}
}

// answer waits for the prompt, types, and expects what follows.
func (t *terminal) answer(typed string, then ...string) {
	t.Helper()
	t.expect("\n> ")
	t.press(typed)
	t.expect(then...)
}

func (t *terminal) press(typed string) {
	_, err := t.keys.WriteString(typed)
	anviltest.Must(t, err)
}

func (t *terminal) ends(code int) {
	t.Helper()
	if _ = t.cmd.Wait(); t.cmd.ProcessState.ExitCode() != code {
		t.Fatalf("exit %d, want %d", t.cmd.ProcessState.ExitCode(), code)
	}
}

func TestReviewInATerminal(t *testing.T) {
	t.Parallel()
	w := anviltest.Workspace(t)
	source := anviltest.Write(t, t.TempDir(), map[string]string{
		"lib.h": "int lib_sum(const char *data, unsigned long size);\n",
		"lib.c": "#include \"lib.h\"\nint lib_sum(const char *data, unsigned long size) { return size && *data == '!' ? data[size] : 0; }\n",
	})
	lib, busy := anviltest.Target(t, w, "lib", source), anviltest.Target(t, w, "busy", source)
	file := func(target record.Target, e findings.Edit) string {
		f, err := findings.Add(t.Context(), w, session.ForPerson(w, target), target, e, "")
		anviltest.Must(t, err)
		return f.ID
	}
	driver := "#include \"lib.h\"\nint LLVMFuzzerTestOneInput(const char *data, unsigned long size) { lib_sum(data, size); return 0; }\n"
	bug := file(lib, findings.Edit{Title: "real \x1b[2J", Severity: "high", Driver: &toolchain.Driver{Name: "driver.c", Source: []byte(driver)}, Input: []byte("!")})
	wrong, later := file(lib, findings.Edit{Title: "wrong", Severity: "medium"}), file(lib, findings.Edit{Title: "later", Severity: "low"})
	file(busy, findings.Edit{Title: "under way", Severity: "critical"})
	_, err := workspace.Update(w, workspace.TargetPath("lib"), func(t *record.Target) { t.Build.Recipe, t.Build.ChangedIn = "true\n"+t.Build.Recipe, "night" })
	anviltest.Must(t, err)
	worker, err := w.Lock("a worker", "busy")
	anviltest.Must(t, err)
	defer worker.Release() //nolint:errcheck // the test is over

	term := reviewInTerminal(t, w)
	term.expect("held by a worker", "lib: 4 to go", "+  true")
	term.answer("a strange recipe\n")
	term.answer("a\n", "You accepted the recipe", bug)
	term.answer("a\n", "no receipt backs")
	term.answer("o\n", "next: harness_reproduced has not been checked")
	term.answer("d\n", "+title:")
	term.answer("r\n", "harness_reproduced: held", "3 to go")
	term.answer("accept\n", "is confirmed", wrong)

	// A worker comes and goes while the person thinks.
	_, err = workspace.Update(w, workspace.FindingDir("lib", wrong)+".md", func(f *record.Finding) { f.Title = "reworded" })
	anviltest.Must(t, err)
	term.answer("x too late\n", "it has changed since it was shown", "reworded")
	term.answer("x\n", "Why?")
	term.press("the caller checks it\n")
	term.expect("is dropped", later)
	term.answer("f ask upstream\n", "is deferred", "Commit lib?")
	term.answer("l\n", "Committed", "Left uncommitted: "+later)
	term.ends(0)

	message := anviltest.Git(t, w.Root, "log", "-1", "--format=%B")
	for _, want := range []string{"lib: record 2 new findings", "confirmed by a person", "dropped: the caller checks it", "deferred " + later + ": ask upstream"} {
		if !strings.Contains(message, want) {
			t.Errorf("no %q in:\n%s", want, message)
		}
	}

	term = reviewInTerminal(t, w, "lib", "--deferred")
	term.answer("\x04", "What you decided is saved")
	term.ends(0)
	term = reviewInTerminal(t, w, "lib")
	term.answer("\x03", "interrupted")
	term.ends(3)
	for _, flag := range []string{"--json", "--list"} {
		term = reviewInTerminal(t, w, flag)
		term.expect("ask upstream")
		term.ends(0)
	}
}
