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
	"anvil/internal/source"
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
const (
	driverPrefix = "/driver"
	driverMap    = "-fdebug-prefix-map=/=" + driverPrefix + "/"
)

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
		if f.Hash == source.HashOf(d.Source) {
			break
		}
	}
	u.Flags = append(b.userFlags(u.cxx()), u.Flags...)
	return u
}

// layDriver puts a driver in the program's folder.
func (p *Program) layDriver(d Driver) error {
	if !IsDriverName(d.Name) {
		return failure.Input("the driver %s is not named as C or C++ source (.c, .cc, .cpp)", d.Name)
	}
	b, text := p.Library.Build, ReadC(d.Source)
	p.unit = b.driverUnit(d)
	p.honestHeaders = !text.renamesLines() && !slices.ContainsFunc(text.Preamble().macros(), func(m macro) bool { return b.rewrites(m) != "" })
	return lay(p.dir, map[string][]byte{"source/" + d.Name: d.Source})
}

// compileDriver leaves driver.o in the program's folder.
func (p *Program) compileDriver(ctx context.Context, d Driver) (object, error) {
	if err := p.layDriver(d); err != nil {
		return object{}, err
	}
	o, err := p.add(ctx, "driver", p.unit)
	if err != nil {
		return o, err
	}
	return o, entryIn(o.Strong)
}

func entryIn(defined []string) error {
	if slices.Contains(defined, fuzzEntry) || slices.Contains(defined, "main") {
		return nil
	}
	return failure.Blocked("the driver defines neither %s nor main", fuzzEntry).Hint(`in C++, declare the entry point extern "C"`)
}

func uncompiled(u Unit, output string) error {
	return failure.Blocked("%s does not compile:\n%s", path.Base(u.Source), strings.ReplaceAll(output, "/out/source/", ""))
}

// add compiles a file of the program's own, which must compile.
func (p *Program) add(ctx context.Context, name string, u Unit) (object, error) {
	o, err := p.Library.compile(ctx, p.dir, name, u, driverMap)
	if err == nil && o.failure != "" {
		err = uncompiled(u, o.failure)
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

// Replayer builds a driver for replay, with no guards.
func (l *Library) Replayer(ctx context.Context, d Driver) (*Program, error) {
	return l.program(func(p *Program) error {
		o, err := p.compileDriver(ctx, d)
		if err != nil {
			return err
		}
		return p.linkReplay(ctx, o)
	})
}

// linkReplay puts the program under runtime/replay.c. An entry point wins over a main beside it.
func (p *Program) linkReplay(ctx context.Context, o object) error {
	// The sanitizers' options are anvil's: one of them could hide who freed a block.
	names := map[string]string{"main": "anvil_driver_main"}
	for _, tool := range []string{"asan", "lsan", "ubsan"} {
		names["__"+tool+"_default_options"] = "anvil_unused_" + tool + "_options"
	}
	if p.runsMain = !slices.Contains(o.Strong, fuzzEntry); !p.runsMain {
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
	return p.linkReplay(ctx, entry)
}
