package toolchain

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/kballard/go-shellquote"

	"anvil/internal/crash"
	"anvil/internal/failure"
	"anvil/internal/sandbox"
)

// ProgramPath is where the sandbox shows a program.
const ProgramPath = "/out/run"

// Program is a driver or a tool, linked with one flavour of a library. Close it when done.
type Program struct {
	Library  *Library
	Commands []string // how it was compiled and linked
	Facts    Facts    // set by Inspected only

	tc       *Toolchain
	dir      string
	unit     Unit
	objects  []string
	cxx      bool
	runsMain bool // so a process takes only one input
	// honestHeaders is set if pinned headers that were compiled into the driver are still the pinned code.
	honestHeaders bool

	symbolizer     func() crash.Symbolizer
	stopSymbolizer func()
}

func (l *Library) program(build func(*Program) error) (*Program, error) {
	tc := l.Build.tc
	dir, err := tc.TempDir("program")
	if err != nil {
		return nil, err
	}
	p := &Program{Library: l, tc: tc, dir: dir, stopSymbolizer: func() {}}
	p.symbolizer = sync.OnceValue(p.startSymbolizer)
	if err := build(p); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Close stops the symbolizer and removes the program.
func (p *Program) Close() {
	p.stopSymbolizer()
	_ = sandbox.RemoveAll(p.dir)
}

// Mount shows the program, and nothing of the source, to a command.
func (p *Program) Mount() sandbox.Mount {
	return sandbox.Mount{Host: filepath.Join(p.dir, "run"), At: ProgramPath}
}

func (p *Program) note(command []string) {
	p.Commands = append(p.Commands, shellquote.Join(command...))
}

// link takes from the library only what the program needs. The target's tests and examples are
// compiled only if something is still missing, since a shipped harness may lean on their helpers.
func (p *Program) link(ctx context.Context, runtimeFile string, flags ...string) error {
	l, b := p.Library, p.Library.Build
	runtimeObject, err := p.tc.runtimeObject(ctx, runtimeFile, "-c")
	if err != nil {
		return err
	}
	mounts := append(l.mounts(p.dir), sandbox.Mount{Host: runtimeObject, At: "/anvil/runtime.o"})
	var archives []string
	libraries := slices.Concat(b.Libraries, b.linked)
	use := func(from *Library, a Archive, name string) {
		archives = append(archives, "/anvil/"+name+".a")
		mounts = append(mounts, sandbox.Mount{Host: filepath.Join(from.dir, a.Name), At: "/anvil/" + name + ".a"})
		p.cxx = p.cxx || slices.ContainsFunc(a.Members, Unit.cxx)
	}
	use(l, l.Archive, "lib"+b.Target.Name)
	for _, dep := range b.deps {
		library, err := dep.Library(ctx, l.Flavour)
		if err != nil {
			return err
		}
		use(library, library.Archive, "lib"+dep.Target.Name)
		libraries = slices.Concat(libraries, dep.Libraries, dep.linked)
	}
	var command []string
	try := func() (sandbox.Result, error) {
		// Older sanitizers crash at random in a position-independent program on newer kernels.
		command = slices.Concat([]string{map[bool]string{false: "clang", true: "clang++"}[p.cxx], "-no-pie"}, l.Flavour.linkFlags(), flags,
			[]string{"/anvil/runtime.o"}, p.objects, []string{"-Wl,--start-group"}, archives, []string{"-Wl,--end-group,-z,muldefs,--as-needed"},
			unique(slices.Clone(libraries)), []string{"-lm", "-lpthread", "-ldl", "-o", ProgramPath})
		res, err := p.tc.Box.Run(ctx, sandbox.Command{Args: command, Mounts: mounts})
		if err == nil {
			err = res.Err()
		}
		return res, err
	}
	res, err := try()
	if err == nil && bytes.Contains(res.Stderr, []byte("undefined")) && len(b.units(false)) > 0 {
		var helpers Archive
		if helpers, err = l.helpers.get("", func() (Archive, error) { return l.archive(ctx, b.units(false)) }); err == nil {
			use(l, helpers, "helpers")
			res, err = try()
		}
	}
	if err != nil {
		return err
	}
	p.note(command)
	if !res.OK() {
		return l.linkFailed(res.Stderr)
	}
	for _, object := range p.objects {
		_ = os.Remove(filepath.Join(p.dir, filepath.Base(object)))
	}
	return nil
}

func (l *Library) linkFailed(output []byte) error {
	err := failure.Blocked("the program does not link:\n%s", excerpt(output))
	switch {
	case bytes.Contains(output, []byte("libclang_rt")):
		return err.Hint(InstallHint)
	case len(l.Failed) > 0:
		return err.Hint("a file of the library did not compile:\n%s", l.firstFailure())
	}
	return err
}

// startSymbolizer runs one llvm-symbolizer for the program's life; starting one for each report
// would take most of a replay's time.
func (p *Program) startSymbolizer() crash.Symbolizer {
	ctx, cancel := context.WithCancel(context.Background())
	questions, ask := io.Pipe()
	answers, answer := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, err := p.tc.Box.Run(ctx, sandbox.Command{
			Args:  []string{p.tc.symbolizer, "--output-style=JSON", "--inlines"},
			Stdin: questions, Stdout: answer, Mounts: []sandbox.Mount{p.Mount()}, Limits: sandbox.Limits{Time: forever},
		})
		if err == nil {
			err = failure.Blocked("llvm-symbolizer stopped")
		}
		questions.CloseWithError(err)
		answer.CloseWithError(err)
	}()
	p.stopSymbolizer = func() {
		ask.Close()
		answers.Close()
		cancel()
		<-done
	}
	return crash.NewSymbolizer(ask, answers)
}

// Programs holds one driver in each flavour that has been asked for. The zero value is ready.
type Programs map[Flavour]*Program

// Linker is one of Library's ways to build a driver, such as (*Library).Fuzzer.
type Linker func(*Library, context.Context, Driver) (*Program, error)

// Get builds the driver in a flavour, once.
func (ps *Programs) Get(ctx context.Context, b *Build, flavour Flavour, d Driver, link Linker) (*Program, error) {
	if p := (*ps)[flavour]; p != nil {
		return p, nil
	}
	library, err := b.Library(ctx, flavour)
	if err != nil {
		return nil, err
	}
	p, err := link(library, ctx, d)
	if err != nil {
		return nil, err
	}
	if *ps == nil {
		*ps = Programs{}
	}
	(*ps)[flavour] = p
	return p, nil
}

// Close closes them all.
func (ps *Programs) Close() {
	for _, p := range *ps {
		p.Close()
	}
	*ps = nil
}
