// Package toolchain builds targets and drivers, and runs them, all inside the sandbox.
//
// A recipe is untrusted, so nothing that it compiles is ever run as evidence. It runs once, to
// show which files make up the library and with which macros. anvil then compiles those files
// itself, from the pinned bytes, once for each flavour.
package toolchain

import (
	"bytes"
	"context"
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"anvil/internal/failure"
	"anvil/internal/sandbox"
	"anvil/internal/workspace"
)

//go:embed runtime
var runtimeFiles embed.FS

// InstallHint says how to get the compiler and its parts.
const InstallHint = "install clang, its sanitizer runtime and llvm (Debian and Ubuntu: apt-get install clang libclang-rt-dev llvm)"

// Toolchain is clang inside the sandbox, building for one workspace.
type Toolchain struct {
	Box     *sandbox.Sandbox
	Version string
	// Progress is told of each step that takes a while.
	Progress func(format string, args ...any)

	ws                               *workspace.Workspace
	clang, symbolizer, cov, profdata string
	scratch                          *scratch
	libc                             func() map[string]bool
	runtimes                         memo[string]
	builds                           memo[*Build]
}

// Open probes the sandbox and finds the compiler.
func Open(ctx context.Context, ws *workspace.Workspace, progress func(string, ...any)) (*Toolchain, error) {
	if err := ws.RequireTrust(); err != nil {
		return nil, err
	}
	options := ws.Config.Sandbox.Options()
	options.Hide = []string{ws.Root}
	box, err := sandbox.New(ctx, options)
	if err != nil {
		return nil, err
	}
	clang, ok := box.LookPath("clang")
	if !ok {
		return nil, failure.Blocked("clang is not installed where the sandbox can see it").Hint(InstallHint)
	}
	// clang names the llvm tools of its own version.
	const script = `clang --version | head -n 1; for t in llvm-symbolizer llvm-cov llvm-profdata; do clang -print-prog-name=$t; done; clang -print-file-name=libc.so.6`
	res, err := box.Run(ctx, sandbox.Command{Args: []string{"sh", "-c", script}})
	if err != nil {
		return nil, err
	}
	lines := strings.Split(strings.TrimSpace(string(res.Stdout)), "\n")
	if !res.OK() || len(lines) != 5 {
		return nil, failure.Blocked("clang does not run in the sandbox: %s", strings.TrimSpace(string(res.Stderr))).Hint(InstallHint)
	}
	scratch, err := newScratch(ws.Cache("tmp"))
	if err != nil {
		return nil, err
	}
	return &Toolchain{
		Box: box, Version: lines[0], Progress: progress, ws: ws, scratch: scratch,
		clang: clang, symbolizer: lines[1], cov: lines[2], profdata: lines[3],
		libc: sync.OnceValue(func() map[string]bool {
			symbols, _ := readSymbols(lines[4]) // the sandbox shows the host's own libc
			return setOf(symbols.Strong, symbols.Weak)
		}),
	}, nil
}

// Close removes all that was meant to last for one command.
func (tc *Toolchain) Close() error { return tc.scratch.close() }

// TempDir makes a folder that lasts until Close at most. Remove it sooner with sandbox.RemoveAll.
func (tc *Toolchain) TempDir(purpose string) (string, error) {
	return os.MkdirTemp(tc.scratch.dir, purpose+"-")
}

// run is for tools that must succeed. If one fails, the error holds what it printed.
func (tc *Toolchain) run(ctx context.Context, what string, c sandbox.Command) (sandbox.Result, error) {
	res, err := tc.Box.Run(ctx, c)
	if err == nil {
		err = res.Err()
	}
	if err != nil {
		return res, fmt.Errorf("%s: %w", what, err)
	}
	if !res.OK() {
		return res, failure.Blocked("%s failed:\n%s", what, excerpt(res.Stderr))
	}
	return res, nil
}

// InLibc reports whether the C library defines a symbol.
func (tc *Toolchain) InLibc(symbol string) bool { return tc.libc()[symbol] }

func setOf(lists ...[]string) map[string]bool {
	set := map[string]bool{}
	for _, list := range lists {
		for _, item := range list {
			set[item] = true
		}
	}
	return set
}

// runtimeObject compiles one of anvil's own C files, with no instrumentation, and returns its path on the host.
func (tc *Toolchain) runtimeObject(ctx context.Context, name string, flags ...string) (string, error) {
	source, _ := runtimeFiles.ReadFile("runtime/" + name)
	key := keyOf(tc.Version, source, flags)
	return tc.runtimes.get(key, func() (string, error) {
		dir := tc.ws.Cache("runtime")
		out := filepath.Join(dir, key)
		_, err := cached(ctx, out+".json", func(hash string) bool { return fileHash(out) == hash }, func() (string, error) {
			_, err := tc.run(ctx, "compiling anvil's "+name, sandbox.Command{
				Args:  slices.Concat([]string{"clang", "-x", "c", "-O1", "-g", "-w", "-fno-builtin", "-fno-omit-frame-pointer", "-fdebug-compilation-dir=/anvil", "-o", "/out/" + key}, flags, []string{"-"}),
				Stdin: bytes.NewReader(source), Mounts: []sandbox.Mount{{Host: dir, At: "/out", Writable: true}},
			})
			return fileHash(out), err
		})
		return out, err
	})
}
