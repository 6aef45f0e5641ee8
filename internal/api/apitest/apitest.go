// Package apitest runs the installed clang for tests that read headers of their own.
package apitest

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"anvil/internal/api"
)

// Clang runs clang outside any sandbox, with these flags added.
func Clang(flags ...string) api.Clang {
	return func(ctx context.Context, cxx bool, source string, args []string, stdout io.Writer) (string, bool, error) {
		language := []string{"-x", "c"}
		if cxx {
			language = []string{"-x", "c++"}
		}
		cmd := exec.CommandContext(ctx, "clang", slices.Concat(flags, args, language, []string{"-"})...)
		if cxx {
			cmd.Args = append(cmd.Args, "-std=c++20")
		}
		var diagnostics strings.Builder
		cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(source), stdout, &diagnostics
		err := cmd.Run()
		if _, exited := errors.AsType[*exec.ExitError](err); exited {
			return diagnostics.String(), false, nil
		}
		return diagnostics.String(), err == nil, err
	}
}

// Write puts a file in dir and returns its path.
func Write(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// Read parses headers that must all compile.
func Read(t testing.TB, headers ...string) *api.API {
	t.Helper()
	a, err := api.Read(t.Context(), Clang(), headers)
	if err != nil {
		t.Fatal(err)
	}
	if len(a.Failed) > 0 {
		t.Fatalf("headers failed: %v", a.Failed)
	}
	return a
}

// Run runs a command in dir that must succeed, and returns what it printed.
func Run(t testing.TB, dir string, command ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(command, " "), err, out)
	}
	return string(out)
}
