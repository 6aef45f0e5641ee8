package toolchain

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"anvil/internal/failure"
	"anvil/internal/sandbox"
)

// Driver is one C or C++ file with a libFuzzer entry point, or with a main that takes the input's path.
type Driver struct {
	Name   string
	Source []byte
}

// IsDriverName reports whether a file is named as C or C++ source.
func IsDriverName(name string) bool { return languageOf(name) == "c" || languageOf(name) == "c++" }

// HasFuzzEntry reports whether source defines a libFuzzer entry point.
func HasFuzzEntry(source []byte) bool {
	return bytes.Contains(source, []byte(fuzzEntry)) && slices.Contains(ReadC(source).Functions(), fuzzEntry)
}

// driverPrefix goes before every file name in a driver's debug information, so that no #line or
// #include can pass the driver's code off as the library's.
const driverPrefix = "/driver"

// driverUnit compiles a copy of a shipped harness as the original would be compiled.
func (b *Build) driverUnit(d Driver) Unit {
	u := Unit{Source: "/out/source/" + d.Name, Language: languageOf(d.Name)}
	for _, f := range b.Tree.Files {
		if path.Base(f.Path) != d.Name || !HasFuzzEntry([]byte(textOf(b.Tree, ".", f.Path))) {
			continue
		}
		original := b.Root() + "/" + f.Path
		u.Flags = []string{"-iquote" + path.Dir(original)}
		if i := slices.IndexFunc(b.Units, func(u Unit) bool { return u.Source == original }); i >= 0 {
			u.Language, u.Flags = b.Units[i].Language, append(u.Flags, b.Units[i].Flags...)
		}
		if f.Hash == hashOf(d.Source) {
			break
		}
	}
	u.Flags = append(b.userFlags(u.cxx()), u.Flags...)
	return u
}

// compileDriver leaves driver.o in the program's folder.
func (p *Program) compileDriver(ctx context.Context, d Driver) (object, error) {
	if !IsDriverName(d.Name) {
		return object{}, failure.Input("the driver %s is not named as C or C++ source (.c, .cc, .cpp)", d.Name)
	}
	if err := lay(p.dir, map[string][]byte{"source/" + d.Name: d.Source}); err != nil {
		return object{}, err
	}
	b := p.Library.Build
	p.unit = b.driverUnit(d)
	o, err := p.add(ctx, "driver", p.unit)
	if err != nil {
		return o, err
	}
	if !slices.Contains(o.Strong, fuzzEntry) && !slices.Contains(o.Strong, "main") {
		return o, failure.Blocked("the driver defines neither %s nor main", fuzzEntry).Hint(`in C++, declare the entry point extern "C"`)
	}
	text := ReadC(d.Source)
	p.honestHeaders = !text.renamesLines() && !slices.ContainsFunc(text.macros(), func(m macro) bool { return b.rewrites(m) != "" })
	return o, nil
}

// add compiles a file of the program's own, which must compile.
func (p *Program) add(ctx context.Context, name string, u Unit) (object, error) {
	o, err := p.Library.compile(ctx, p.dir, name, u, "-fdebug-prefix-map=/="+driverPrefix+"/")
	if err == nil && o.failure != "" {
		err = failure.Blocked("%s does not compile:\n%s", path.Base(u.Source), strings.ReplaceAll(o.failure, "/out/source/", ""))
	}
	p.note(o.command)
	p.objects = append(p.objects, "/out/"+o.name)
	p.cxx = p.cxx || u.cxx()
	return o, err
}

// rename changes the names that one of the program's objects defines or calls.
func (p *Program) rename(ctx context.Context, object string, names map[string]string) error {
	var table strings.Builder
	for from, to := range names {
		fmt.Fprintf(&table, "%s %s\n", from, to)
	}
	_, err := p.tc.run(ctx, "objcopy", sandbox.Command{
		Args:  []string{"objcopy", "--redefine-syms=/dev/stdin", "/out/" + object},
		Stdin: strings.NewReader(table.String()), Mounts: p.Library.mounts(p.dir),
	})
	return err
}

// Facts are what a driver's own object and text show of it.
type Facts struct {
	Symbols                 // before instrumentation, so all are of the driver's own choosing
	Words   map[string]bool // its identifiers
	Headers []string        // the pinned files that it includes itself
	Guarded map[string]bool // the public functions whose arguments are checked, by name
}

// Inspected builds a driver for replay, with a guard around each public function that it calls.
func (l *Library) Inspected(ctx context.Context, d Driver) (*Program, error) {
	return l.program(func(p *Program) error {
		o, err := p.compileDriver(ctx, d)
		if err != nil {
			return err
		}
		bare, err := l.compile(ctx, p.dir, "bare", p.unit, "-Xclang", "-disable-llvm-passes")
		if err != nil {
			return err
		}
		if bare.failure != "" {
			return failure.Blocked("the driver cannot be inspected:\n%s", bare.failure)
		}
		p.Facts = Facts{Symbols: bare.Symbols, Words: ReadC(d.Source).Words(), Guarded: map[string]bool{}}
		for _, header := range o.direct {
			if file, ok := l.Build.Original(header); ok {
				p.Facts.Headers = append(p.Facts.Headers, file)
			}
		}
		names, err := p.guard(ctx, o.Undefined)
		if err != nil {
			return err
		}
		return p.linkReplay(ctx, o, names)
	})
}

// guard compiles the guards, and returns the renaming that sends the driver's calls through them.
func (p *Program) guard(ctx context.Context, called []string) (map[string]string, error) {
	b := p.Library.Build
	public, err := b.API(ctx)
	if err != nil {
		return nil, err
	}
	calls := map[string]string{}
	files, _ := public.Guards(slices.DeleteFunc(slices.Clone(called), func(s string) bool { return !p.Library.Defines(s) }))
	for i, file := range files {
		name := fmt.Sprintf("guard%d", i)
		if err := lay(p.dir, map[string][]byte{name: []byte(file.Source)}); err != nil {
			return nil, err
		}
		u := Unit{Source: "/out/" + name, Language: languageName(file.CXX), Flags: b.userFlags(file.CXX)}
		o, err := p.Library.compile(ctx, p.dir, name, u, "-O0", "-fno-sanitize=all", "-fdebug-prefix-map=/out=/anvil")
		if err != nil {
			return nil, err
		}
		if o.failure != "" {
			continue // those calls go unchecked, and the verdict says so
		}
		inner := map[string]string{}
		for _, symbol := range file.Symbols {
			calls[symbol], inner["__real_"+symbol] = "__wrap_"+symbol, symbol
			f, _ := public.BySymbol(symbol)
			p.Facts.Guarded[f.Name] = true
		}
		if err := p.rename(ctx, o.name, inner); err != nil {
			return nil, err
		}
		p.objects, p.cxx = append(p.objects, "/out/"+o.name), p.cxx || file.CXX
	}
	return calls, nil
}

// Replayer builds a driver for replay, with no guards.
func (l *Library) Replayer(ctx context.Context, d Driver) (*Program, error) {
	return l.program(func(p *Program) error {
		o, err := p.compileDriver(ctx, d)
		if err != nil {
			return err
		}
		return p.linkReplay(ctx, o, map[string]string{})
	})
}

// linkReplay puts the program under runtime/replay.c. An entry point wins over a main beside it.
func (p *Program) linkReplay(ctx context.Context, o object, names map[string]string) error {
	names["main"] = "anvil_driver_main"
	if slices.Contains(o.Strong, fuzzEntry) {
		names["main"] = "anvil_unused_main"
	}
	if err := p.rename(ctx, o.name, names); err != nil {
		return err
	}
	return p.link(ctx, "replay.c")
}

// Fuzzer builds a driver with libFuzzer.
func (l *Library) Fuzzer(ctx context.Context, d Driver) (*Program, error) {
	return l.program(func(p *Program) error {
		o, err := p.compileDriver(ctx, d)
		if err != nil {
			return err
		}
		names := map[string]string{"main": "anvil_driver_main", "exit": "anvil_driver_exit"}
		if slices.Contains(o.Strong, fuzzEntry) {
			names = map[string]string{"main": "anvil_unused_main", fuzzEntry: "anvil_driver_entry"}
		}
		if err := p.rename(ctx, o.name, names); err != nil {
			return err
		}
		return p.link(ctx, "fuzz.c", "-fsanitize=fuzzer")
	})
}

// Tool builds one of the target's own programs, named by the file that holds its main.
func (l *Library) Tool(ctx context.Context, file string) (*Program, error) {
	b := l.Build
	return l.program(func(p *Program) error {
		if _, ok := b.Tree.File(file); !ok || !IsDriverName(file) {
			return failure.Blocked("%s is not a C or C++ file of the pinned source", file)
		}
		u := Unit{Source: b.Root() + "/" + file, Language: languageOf(file)}
		u.Flags = b.userFlags(u.cxx())
		if i := slices.IndexFunc(b.Units, func(built Unit) bool { return built.Source == u.Source }); i >= 0 {
			u = b.Units[i]
		}
		if how := b.flagsRewrite(u); len(how) > 0 && !b.asDetected() {
			return failure.Blocked("the recipe rewrites %s: %s", file, how[0])
		}
		p.honestHeaders = true
		return p.linkApplication(ctx, []Unit{u})
	})
}

// Outside builds someone else's program against the library.
func (l *Library) Outside(ctx context.Context, files map[string][]byte) (*Program, error) {
	return l.program(func(p *Program) error {
		var units []Unit
		laid := map[string][]byte{}
		p.honestHeaders = true
		for name, content := range files {
			laid["source/"+name] = content
			p.honestHeaders = p.honestHeaders && !ReadC(content).renamesLines()
			if language := languageOf(name); IsDriverName(name) {
				units = append(units, Unit{Source: "/out/source/" + name, Language: language, Flags: l.Build.userFlags(language == "c++")})
			}
		}
		slices.SortFunc(units, func(a, b Unit) int { return cmp.Compare(a.Source, b.Source) })
		if err := lay(p.dir, laid); err != nil {
			return err
		}
		return p.linkApplication(ctx, units)
	})
}

var unsafeInName = regexp.MustCompile(`[^\w.-]+`)

func (p *Program) linkApplication(ctx context.Context, units []Unit) error {
	var entry object
	for i, u := range units {
		o, err := p.add(ctx, fmt.Sprintf("%d-%s", i, unsafeInName.ReplaceAllString(path.Base(u.Source), "_")), u)
		if err != nil {
			return err
		}
		if slices.Contains(o.Strong, "main") {
			entry = o
		}
	}
	if entry.name == "" {
		return failure.Blocked("the program has no main")
	}
	entry.Strong = nil
	return p.linkReplay(ctx, entry, map[string]string{})
}
