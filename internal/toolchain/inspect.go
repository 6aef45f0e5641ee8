package toolchain

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"anvil/internal/api"
	"anvil/internal/crash"
	"anvil/internal/failure"
	"anvil/internal/sandbox"
)

// Facts are what a driver's own code and text show of it.
type Facts struct {
	// Symbols leave out what the target's inline code and the sanitizers bring, so all are of the driver's own choosing.
	Symbols
	Inline  []string        // the functions that it calls whose bodies are in the target's headers
	Taken   map[string]bool // the functions whose address it takes
	Text    CText
	Words   map[string]bool // its identifiers
	Headers []string        // the pinned files that it includes itself
	Guarded map[string]bool // the public functions whose arguments are checked, by name
}

// Inspected builds a driver for replay, with a guard around each public function that it calls.
func (l *Library) Inspected(ctx context.Context, d Driver) (*Program, error) {
	return l.program(func(p *Program) error {
		if err := p.layDriver(d); err != nil {
			return err
		}
		text := ReadC(d.Source)
		p.Facts = Facts{Text: text, Words: text.Words(), Taken: map[string]bool{}, Guarded: map[string]bool{}}
		m, err := p.translate(ctx)
		if err != nil {
			return err
		}
		i := p.inspect(m)
		if err := entryIn(p.Facts.Strong); err != nil {
			return err
		}
		wrapped, guards, err := p.guard(ctx, slices.Concat(i.external, p.Facts.Inline))
		if err != nil {
			return err
		}
		i.rewrite(wrapped)
		if err := lay(p.dir, map[string][]byte{"driver.ll": []byte(m.String())}); err != nil {
			return err
		}
		p.cxx = p.cxx || p.unit.cxx()
		o, err := p.add(ctx, "driver", Unit{Source: "/out/driver.ll", Language: "ir"})
		if err != nil {
			return err
		}
		// Last, so that of two copies of an inline function the linker keeps the instrumented one.
		p.objects = append(p.objects, guards...)
		return p.linkReplay(ctx, o)
	})
}

var (
	directHeader = regexp.MustCompile(`(?m)^\. (.*)$`)
	anyHeader    = regexp.MustCompile(`(?m)^\.+ .*\n`)
)

// translate runs the compiler's front end alone.
func (p *Program) translate(ctx context.Context) (*module, error) {
	l, u := p.Library, p.unit
	command := slices.Concat([]string{"clang", "-x", u.Language}, u.Flags, l.Flavour.Flags(),
		[]string{driverMap, "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm", u.Source, "-o", "/out/driver.ll"})
	p.note(command)
	res, err := p.tc.Box.Run(ctx, sandbox.Command{Args: append(command, "-H"), Mounts: l.mounts(p.dir)})
	if err = cmp.Or(err, res.Err()); err != nil {
		return nil, err
	}
	if !res.OK() {
		return nil, uncompiled(u, excerpt(anyHeader.ReplaceAll(res.Stderr, nil)))
	}
	for _, header := range directHeader.FindAllSubmatch(res.Stderr, -1) {
		if file, ok := l.Build.Original(string(header[1])); ok {
			p.Facts.Headers = append(p.Facts.Headers, file)
		}
	}
	text, err := sandbox.ReadFile(p.dir, "driver.ll", 256<<20)
	if err != nil {
		return nil, failure.Blocked("the driver cannot be inspected: %w", err)
	}
	return readModule(string(text)), nil
}

// inspection sorts a module's functions by who wrote them.
type inspection struct {
	*module
	bySymbol map[string]*function
	origin   map[*function]Origin // InDriver, InRuntime for the system's headers, or else the target's
	external []string             // what it calls in the compiled library
	facts    *Facts
}

func (i inspection) targets(f *function) bool {
	return i.origin[f] != InDriver && i.origin[f] != InRuntime
}

// inspect fills in the program's facts.
func (p *Program) inspect(m *module) inspection {
	facts := &p.Facts
	i := inspection{module: m, bySymbol: map[string]*function{}, origin: map[*function]Origin{}, facts: facts}
	for _, f := range m.functions {
		if i.bySymbol[f.symbol] = f; f.file != "" && f.body != nil {
			i.origin[f], _ = p.Place(crash.Frame{File: f.file, Module: ProgramPath})
		}
		switch {
		case f.body == nil && p.Library.Defines(f.symbol):
			i.external = append(i.external, f.symbol)
		case f.body == nil, f.local(), i.targets(f):
		case f.linkage() == "":
			facts.Strong = append(facts.Strong, f.symbol)
		case languageOf(f.file) != "":
			facts.Weak = append(facts.Weak, f.symbol)
		}
	}
	undefined, inline := map[string]bool{}, map[string]bool{}
	note := func(byDriver bool) func(string, bool) {
		return func(symbol string, called bool) {
			switch f := i.bySymbol[symbol]; {
			case f == nil:
				return
			case f.body == nil:
				undefined[symbol] = true
			case byDriver && i.targets(f):
				inline[symbol] = true
			}
			facts.Taken[symbol] = facts.Taken[symbol] || !called
		}
	}
	for _, f := range m.functions {
		if !i.targets(f) {
			references(f.body, note(i.origin[f] == InDriver))
		}
	}
	references(m.globals, note(false))
	for _, line := range m.globals {
		// Data has no debug information here, so it is the driver's if the driver names it.
		if own := ownGlobal.FindStringSubmatch(line); own != nil && facts.Words[own[1]] {
			facts.Strong = append(facts.Strong, own[1])
		} else if strings.Contains(line, " = extern") {
			undefined[symbolOf(reference.FindStringSubmatch(line))] = true
		}
	}
	facts.Undefined, facts.Inline = slices.Sorted(maps.Keys(undefined)), slices.Sorted(maps.Keys(inline))
	return i
}

// rewrite sends the driver's calls through the guards, and leaves the target's calls to itself alone.
func (i inspection) rewrite(wrapped map[string]string) {
	external := maps.Clone(wrapped)
	maps.DeleteFunc(external, func(symbol, _ string) bool { return i.bySymbol[symbol].body != nil })
	redirect(i.globals, external)
	sites := 0
	for _, f := range i.functions {
		switch called := slices.Contains(i.facts.Inline, f.symbol); {
		case i.origin[f] == InDriver:
			redirect(f.body, wrapped)
			if f.probeStores(&sites); i.facts.Taken[f.symbol] {
				f.probeAnswers()
			}
		case i.origin[f] == InRuntime:
			redirect(f.body, external)
		case called:
			// A template has no guard of its own, so it is checked where it calls the library.
			if f.keepWhole(); wrapped[f.symbol] == "" {
				redirect(f.body, external)
			}
		}
	}
	for _, symbol := range slices.Sorted(maps.Keys(wrapped)) {
		i.functions = append(i.functions, i.bySymbol[symbol].twin(wrapped[symbol]))
	}
	i.functions = append(i.functions, probeDeclarations...)
}

// guard returns the name of the guard for each symbol that has one, and the objects that hold them.
func (p *Program) guard(ctx context.Context, called []string) (wrapped map[string]string, objects []string, err error) {
	read, err := p.Library.Build.API(ctx)
	if err != nil {
		return nil, nil, err
	}
	// An inline function is kept whole in the driver, and so can be guarded like any other.
	public := *read
	public.Functions = slices.Clone(read.Functions)
	for i := range public.Functions {
		public.Functions[i].Inline = false
	}
	wrapped = map[string]string{}
	files, _ := public.Guards(called)
	for i, file := range files {
		name := fmt.Sprintf("guard%d", i)
		content, err := p.guardObject(ctx, name, file)
		if err != nil {
			return nil, nil, err
		}
		if content == nil {
			continue // those calls go unchecked, and the verdict says so
		}
		if err := lay(p.dir, map[string][]byte{name + ".o": content}); err != nil {
			return nil, nil, err
		}
		for _, symbol := range file.Symbols {
			f, _ := public.BySymbol(symbol)
			wrapped[symbol], p.Facts.Guarded[f.Name] = "__wrap_"+symbol, true
		}
		objects, p.cxx = append(objects, "/out/"+name+".o"), p.cxx || file.CXX
	}
	return wrapped, objects, nil
}

// guardObject is nil for guards that do not compile. It is the same for every flavour, and is kept with the build.
func (p *Program) guardObject(ctx context.Context, name string, file api.GuardFile) ([]byte, error) {
	b := p.Library.Build
	u := Unit{Source: "/out/" + name, Language: languageName(file.CXX), Flags: b.userFlags(file.CXX)}
	return cached(ctx, b.host("guards", keyOf(file, u.Flags)+".json"), nil, func() ([]byte, error) {
		if err := lay(p.dir, map[string][]byte{name: []byte(file.Source)}); err != nil {
			return nil, err
		}
		o, err := p.Library.compile(ctx, p.dir, name, u, "-O0", "-DNDEBUG", "-fno-sanitize=all", "-fdebug-prefix-map=/out=/anvil")
		if err != nil || o.failure != "" {
			return nil, err
		}
		inner := map[string]string{}
		for _, symbol := range file.Symbols {
			inner["__real_"+symbol] = symbol
		}
		if err := p.rename(ctx, o.name, inner); err != nil {
			return nil, err
		}
		return os.ReadFile(filepath.Join(p.dir, o.name))
	})
}
