package exchange_test

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"anvil/internal/anviltest"
	"anvil/internal/exchange"
	"anvil/internal/failure"
	"anvil/internal/findings"
	"anvil/internal/record"
	"anvil/internal/toolchain"
	"anvil/internal/workspace"
)

const (
	header = "#include <stddef.h>\nint pick(const unsigned char *data, size_t size);\n"
	bug    = "size > 0"
	fix    = "size > 0 && data[0] < size"
	source = `#include "pick.h"
#include <stdlib.h>
__attribute__((noinline)) int elsewhere(const unsigned char *data) { return data[data[0] - 1]; }
int pick(const unsigned char *data, size_t size) {
  if (` + bug + `) return data[data[0]] + OFFSET;
  return 0;
}
`
	entryDriver = `#include "pick.h"
static volatile int sink;
int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) { sink = pick(data, size); return 0; }
`
	mainDriver = `#include <stdio.h>
#include <stdlib.h>
#include "pick.h"
int main(int argc, char **argv) {
  FILE *f = fopen(argv[1], "rb");
  unsigned char *data = malloc(2);
  int got = pick(data, fread(data, 1, 2, f));
  free(data), fclose(f);
  return got ? 0 : -1;
}
`
)

func snapshot(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		content, _ := os.ReadFile(path)
		info, err := e.Info()
		files[strings.TrimPrefix(path, dir)] = info.ModTime().String() + string(content)
		return err
	}))
	return files
}

// reproduce runs a bundle as a maintainer would: with no anvil, from elsewhere, and wanting their checkout untouched.
func reproduce(t *testing.T, bundle, checkout string, wantCode int, wantLine string, env ...string) {
	t.Helper()
	before, temp := snapshot(t, checkout), t.TempDir()
	cmd := exec.Command("bash", filepath.Join(bundle, exchange.Script), checkout)
	cmd.Dir, cmd.Env = t.TempDir(), append([]string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + temp}, env...)
	out, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatal(err)
	}
	lines := strings.Split(strings.TrimSpace(string(out)), "\n")
	if cmd.ProcessState.ExitCode() != wantCode || !strings.HasPrefix(lines[len(lines)-1], wantLine) {
		t.Errorf("exit %d, want %d and %q:\n%s", cmd.ProcessState.ExitCode(), wantCode, wantLine, out)
	}
	if diff := cmp.Diff(before, snapshot(t, checkout)); diff != "" {
		t.Errorf("the checkout changed:\n%s", diff)
	}
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("the script left %v behind", left)
	}
}

func verified(t *testing.T, w *workspace.Workspace, target record.Target, e findings.Edit) record.Finding {
	t.Helper()
	f := add(t, w, target, e)
	_, err := findings.VerifyOne(t.Context(), anviltest.Checker(t, w), f, "")
	must(t, err)
	return reread(t, w, f.ID)
}

func TestBundle(t *testing.T) {
	for _, c := range []struct {
		name, file, driverName, driver string
		files                          map[string]string
		bug, fix, verdict              string
	}{
		{"cmake", "src/pick.c", "main.c", mainDriver, map[string]string{
			"src/pick.c": strings.Replace(source, "<stdlib.h>", `"config.h"`, 1), "include/pick.h": header, "config.h.in": "#define OFFSET 1\n",
			"CMakeLists.txt": "cmake_minimum_required(VERSION 3.13)\nproject(pick C)\nconfigure_file(config.h.in config.h)\nadd_library(pick src/pick.c)\n" +
				"target_include_directories(pick PUBLIC include ${CMAKE_BINARY_DIR})\ninstall(FILES include/pick.h DESTINATION include)\n",
		}, bug, fix, "heap-buffer-overflow in pick"},
		{"make", "pick.c", "fuzz.c", entryDriver, map[string]string{
			"pick.c": source, "pick.h": header, "Makefile": "CFLAGS = -O3 -D OFFSET=1\nlibpick.a: pick.o\n\tar rc $@ $^\n",
		}, bug, fix, "heap-buffer-overflow in pick"},
		{"bare", "sum.cc", "fuzz.cc", "#include \"sum.h\"\nextern \"C\" int LLVMFuzzerTestOneInput(const unsigned char *d, unsigned long n) { return n && toy::scale(d[0]) == 7; }\n", map[string]string{
			"sum.h":  "namespace toy { long scale(int n); }\n",
			"sum.cc": "#include \"sum.h\"\n#include <string>\nlong toy::scale(int n) { return n * 2000000000 + std::to_string(n).size(); }\n",
		}, "2000000000", "2000000000L", "signed-integer-overflow in scale"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			w := anviltest.Workspace(t)
			origin := anviltest.Write(t, t.TempDir(), c.files)
			target := anviltest.Target(t, w, "pick", origin)
			other := add(t, w, target, findings.Edit{Title: "a secret second bug"})
			f := verified(t, w, target, findings.Edit{
				Title: "$(touch pwned) `x` <img src=x>", Cause: "like " + other.ID + ", in " + origin + "/" + c.file,
				Driver: &toolchain.Driver{Name: c.driverName, Source: []byte(c.driver)}, Input: []byte{3, 0}, Control: []byte{1, 0},
			})
			bundle := filepath.Join(t.TempDir(), "a bundle")
			must(t, exchange.Bundle(w, f, bundle))
			for name, content := range snapshot(t, bundle) {
				for _, secret := range []string{other.ID, other.Title, origin, w.Root} {
					if strings.Contains(content, secret) {
						t.Errorf("%s holds %q", name, secret)
					}
				}
			}
			if err := exchange.Bundle(w, f, bundle); failure.KindOf(err) != failure.BadInput {
				t.Errorf("writing over a bundle: %v", err)
			}
			if err := exchange.Bundle(w, other, bundle+"2"); failure.KindOf(err) != failure.SaidNo {
				t.Errorf("a bundle of a finding with no receipt: %v", err)
			}
			edited := func(old, with string) string {
				files := maps.Clone(c.files)
				files[c.file] = strings.Replace(files[c.file], old, with, 1)
				return anviltest.Write(t, filepath.Join(t.TempDir(), "my checkout"), files)
			}
			reproduce(t, bundle, edited("", ""), 1, "REPRODUCED: "+c.verdict)
			reproduce(t, bundle, edited(c.bug, c.fix), 0, "NOT REPRODUCED")
			if c.name != "make" {
				return
			}
			reproduce(t, bundle, edited(bug, "?"), 125, "COULD NOT TELL: the recipe failed")
			reproduce(t, bundle, edited("data[data[0]]", "elsewhere(data)"), 125, "COULD NOT TELL: it failed, but not as")
			reproduce(t, bundle, edited("", ""), 125, "COULD NOT TELL: clang is not installed", "CLANG=no-such-clang")

			// A checkout in use: a repository, already built, with a fix not yet committed, on a machine with no bubblewrap.
			used := edited("", "")
			anviltest.Git(t, used, "init", "-q")
			anviltest.Git(t, used, "add", ".")
			anviltest.Write(t, used, map[string]string{c.file: strings.Replace(source, bug, fix, 1)})
			must(t, exec.Command("make", "-C", used).Run())
			tools := t.TempDir()
			must(t, os.WriteFile(filepath.Join(tools, "bwrap"), []byte("#!/bin/sh\nexit 1\n"), 0o755))
			reproduce(t, bundle, used, 0, "NOT REPRODUCED", "PATH="+tools+":"+os.Getenv("PATH"))
		})
	}
}

func TestBundleWithADependency(t *testing.T) {
	t.Parallel()
	w := anviltest.Workspace(t)
	base := anviltest.Write(t, t.TempDir(), map[string]string{"base.c": "int offset(void) { return 1; }\n"})
	anviltest.Target(t, w, "base", base)
	origin := anviltest.Write(t, t.TempDir(), map[string]string{"pick.h": header, "pick.c": "int offset(void);\n#define OFFSET offset()\n" + source})
	anviltest.Target(t, w, "pick", origin)
	doc, err := w.Target("pick")
	must(t, err)
	doc.Value.Depends.Targets = []string{"base"}
	must(t, workspace.Save(w, doc))
	f := verified(t, w, doc.Value, findings.Edit{Title: "over-read", Driver: &toolchain.Driver{Name: "fuzz.c", Source: []byte(entryDriver)}, Input: []byte{3, 0}})
	bundle := filepath.Join(t.TempDir(), "bundle")
	must(t, exchange.Bundle(w, f, bundle))

	reproduce(t, bundle, origin, 125, "COULD NOT TELL: the driver does not link; name the libraries of base in LDFLAGS")
	build := exec.Command("sh", "-c", "clang -c base.c && ar rc libbase.a base.o")
	build.Dir = base
	must(t, build.Run())
	reproduce(t, bundle, origin, 1, "REPRODUCED: heap-buffer-overflow in pick", "LDFLAGS=-L"+base+" -lbase")
}
