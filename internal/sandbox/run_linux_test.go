package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"anvil/internal/failure"
)

func TestExitCodesAreTheCommands(t *testing.T) {
	var all sync.WaitGroup
	for _, code := range []int{0, 1, 2, 77, 126, 127, 137, 255} {
		all.Go(func() {
			r, err := box.Run(t.Context(), Command{Args: sh(fmt.Sprint("echo 'bwrap: execvp: no' >&2; exit ", code))})
			if err != nil || r.ExitCode != code || r.Err() != nil || string(r.Stderr) != "bwrap: execvp: no\n" {
				t.Errorf("exit %d gave %+v, %v", code, r, err)
			}
		})
	}
	all.Wait()
}

func TestWhatCannotRunIsAnError(t *testing.T) {
	dir, ok := t.TempDir(), []string{"true"}
	check(os.Symlink(t.TempDir(), dir+"/link"))
	for want, c := range map[string]Command{
		"no command":             {},
		"no program nope":        {Args: []string{"nope"}},
		"no program /etc/passwd": {Args: []string{"/etc/passwd"}},
		"no program true":        {Args: ok, Env: []string{"PATH=/nowhere"}},
		"NUL":                    {Args: []string{"echo", "a\x00b"}},
		"too long":               {Args: []string{"echo", strings.Repeat("a", 128<<10)}},
		"not NAME=VALUE":         {Args: ok, Env: []string{"A"}},
		"negative":               {Args: ok, Limits: Limits{Time: -1}},
		"chdir to /nowhere":      {Args: ok, Dir: "/nowhere"},
		"no such file":           {Args: ok, Mounts: []Mount{{Host: dir + "/missing", At: "/a"}}},
		"absolute":               {Args: ok, Mounts: []Mount{{Host: dir, At: "a"}}},
		"Read-only":              {Args: ok, Mounts: []Mount{{Host: dir, At: "/usr/nowhere"}}},
		"symbolic link":          {Args: ok, Mounts: []Mount{{dir, "/a", true}, {Host: dir, At: "/a/link/b"}}},
		"input: torn":            {Args: []string{"cat"}, Stdin: iotest.ErrReader(errors.New("torn"))},
		"output: full":           {Args: []string{"yes"}, Stdout: writerFunc(func([]byte) (int, error) { return 0, errors.New("full") })},
	} {
		if _, err := box.Run(t.Context(), c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestNewSaysHowToMend(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	if _, err := New(t.Context(), Options{}); !strings.Contains(failure.HintOf(err), "install bubblewrap") {
		t.Errorf("with no bwrap: %v", err)
	}
	check(os.WriteFile(dir+"/bwrap", []byte(`#!/bin/sh
		case $1 in --version|--help) exit;; esac
		echo 'bwrap: No permissions to create new namespace' >&2; exit 1`), 0o755))
	_, err := New(t.Context(), Options{})
	if err == nil || !strings.Contains(err.Error(), "No permissions") || !strings.Contains(failure.HintOf(err), "user namespaces") {
		t.Errorf("with a refused bwrap: %v; %s", err, failure.HintOf(err))
	}
}

func TestArgumentsArriveAsGiven(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	words := []string{"", "#a", "~", "*", "$(id)", "'", "a\nb", `\`}
	for range 20000 {
		word := make([]byte, random.IntN(12))
		for i := range word {
			word[i] = byte(1 + random.IntN(255))
		}
		words = append(words, string(word))
	}
	r := run(t, Command{Args: append([]string{"printf", `%s\0`}, words...)})
	if string(r.Stdout) != strings.Join(words, "\x00")+"\x00" {
		t.Errorf("the arguments changed: exit %d, %s", r.ExitCode, r.Stderr)
	}
}

func TestMountsApplyInOrder(t *testing.T) {
	outer, inner := t.TempDir(), t.TempDir()
	mounts := []Mount{{outer, "/tmp", true}, {Host: inner, At: "/tmp/in ner"}}
	for i := range 100 {
		mounts = append(mounts, Mount{Host: guest.Host, At: fmt.Sprint("/many/", i)})
	}
	wantOutput(t, Command{Mounts: mounts, Args: sh("echo kept >a; test ! -w 'in ner'; ls /many | wc -l")}, "100\n")
	if got := must(ReadFile(outer, "a", 5)); string(got) != "kept\n" {
		t.Errorf("got %q", got)
	}
}

func TestStreamsKeepTheirOrderAndHaveNoCap(t *testing.T) {
	var both bytes.Buffer
	r := run(t, Command{
		Args:   sh("for i in $(seq 500); do printf o; printf e >&2; done"),
		Stdout: &both, Stderr: &both, Limits: Limits{Output: 10},
	})
	if !r.OK() || both.String() != strings.Repeat("oe", 500) || len(r.Stdout)+len(r.Stderr) > 0 {
		t.Errorf("%+v, streamed %q", r, &both)
	}
}

func TestStuckStreamsDoNotHoldUpARun(t *testing.T) {
	t.Parallel()
	silent, _ := io.Pipe()
	defer silent.Close()
	wantOutput(t, Command{Args: []string{"echo"}, Stdin: silent}, "\n")

	unread, w := io.Pipe()
	defer unread.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := box.Run(ctx, Command{Args: []string{"yes"}, Stdout: w}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestToolsWorkInside(t *testing.T) {
	const program = "echo 'int main(void){return 0;}' >a.c\n"
	for name, script := range map[string]string{
		"leak sanitizer": `echo 'void*malloc(unsigned long);void*volatile p;int main(){for(int i=0;i<9;i++)p=malloc(7);}' >a.c
			clang -g -fsanitize=address a.c; ./a.out 2>&1 | grep 'in main /tmp/a.c'`,
		"libFuzzer": `echo 'int LLVMFuzzerTestOneInput(char*d,unsigned long n){return n>1&&d[0]==65?d[n]*0:0;}' >a.c
			clang -fsanitize=address,fuzzer a.c; ./a.out -seed=1 -runs=1000000 2>&1 | grep heap-buffer-overflow`,
		"cmake": program + `printf 'project(a C)\nadd_executable(a a.c)' >CMakeLists.txt; cmake -B b .; cmake --build b; b/a`,
		"meson": program + `printf "project('a','c')\nexecutable('a','a.c')" >meson.build; meson setup b; ninja -C b; b/a`,
		"autotools": program + `printf 'AC_INIT(a,1)\nAM_INIT_AUTOMAKE(foreign)\nAC_PROG_CC\nAC_CONFIG_FILES(Makefile)\nAC_OUTPUT\n' >configure.ac
			echo 'bin_PROGRAMS=a' >Makefile.am; autoreconf -i; ./configure; make; ./a`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The sanitizers of clang 14 die at random under the widest address randomisation.
			if r := run(t, Command{Args: append([]string{"setarch", "-R"}, sh(script)...)}); !r.OK() {
				t.Errorf("exit %d\n%s%s", r.ExitCode, r.Stdout, r.Stderr)
			}
		})
	}
}
