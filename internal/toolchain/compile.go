package toolchain

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"anvil/internal/sandbox"
)

const fuzzEntry = "LLVMFuzzerTestOneInput"

// object is one compiled file, or why there is none.
type object struct {
	Symbols
	name     string
	included []string
	direct   []string // what the file includes itself
	failure  string
	command  []string
}

// mounts shows the build read-only, and dir as /out.
func (l *Library) mounts(dir string) []sandbox.Mount {
	return append(l.Build.mounts(l.Build.dir, false), sandbox.Mount{Host: dir, At: "/out", Writable: true})
}

// compile writes dir/name.o. A compile error is the object's failure, not an error.
func (l *Library) compile(ctx context.Context, dir, name string, u Unit, extra ...string) (object, error) {
	o := object{name: name + ".o"}
	o.command = slices.Concat([]string{"clang", "-x", u.Language}, u.Flags, l.Flavour.Flags(), extra, []string{"-c", u.Source, "-o", "/out/" + o.name})
	res, err := l.Build.tc.Box.Run(ctx, sandbox.Command{
		Args:   append(slices.Clone(o.command), "-H", "-MD", "-MF", "/out/"+name+".d"),
		Mounts: l.mounts(dir),
	})
	if err == nil {
		err = res.Err()
	}
	if err != nil {
		return o, err
	}
	// -H lists each header behind one dot for each level of inclusion.
	var said []string
	for line := range strings.SplitSeq(string(res.Stderr), "\n") {
		switch dots, header, _ := strings.Cut(line, " "); {
		case dots == ".":
			o.direct = append(o.direct, header)
		case strings.Trim(dots, ".") != "" || dots == "":
			said = append(said, line)
		}
	}
	if !res.OK() {
		o.failure = excerpt([]byte(strings.Join(said, "\n")))
		return o, nil
	}
	rule, _ := sandbox.ReadFile(dir, name+".d", 16<<20) // plain assembly has none
	o.included = append(prerequisites(string(rule)), u.Source)
	o.Symbols, err = readSymbols(filepath.Join(dir, o.name))
	return o, err
}

var makeEscapes = strings.NewReplacer("\\\n", " ", `\ `, "\x00", `\#`, "#", "$$", "$")

// prerequisites reads the files out of a make rule.
func prerequisites(rule string) []string {
	_, list, _ := strings.Cut(rule, ": ")
	files := strings.FieldsFunc(makeEscapes.Replace(list), func(r rune) bool { return r == ' ' || r == '\n' })
	for i, file := range files {
		files[i] = strings.ReplaceAll(file, "\x00", " ")
	}
	return slices.DeleteFunc(files, func(file string) bool { return strings.HasPrefix(file, "/usr/") })
}
