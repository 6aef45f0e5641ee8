package toolchain

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"sync"

	"anvil/internal/failure"
	"anvil/internal/prose"
	"anvil/internal/sandbox"
)

// Probe is one tool, tried for real.
type Probe struct {
	Name     string `json:"name"`
	OK       bool   `json:"ok"`
	Optional bool   `json:"optional,omitempty"`
	Detail   string `json:"detail"`
	Mend     string `json:"mend,omitempty"`
}

const plantedFault = `printf '#include <stdlib.h>\nint main(int n, char **v) { char *p = malloc(1); return p[n]; }\n' >t.c
printf 'int LLVMFuzzerTestOneInput(const char *d, long n) { return 0; }\n' >f.c
`

// A probe's script prints one line and exits 0 if the tool does its job.
var probes = []struct {
	name, script, mend string
	optional           bool
}{
	{"clang", `clang t.c -o t && clang --version`, InstallHint, false},
	{"clang++", `printf '#include <string>\nint main() { return std::string().size(); }\n' >t.cc && clang++ t.cc -o t && ./t && echo "builds C++"`, "install the C++ library's headers (Debian and Ubuntu: apt-get install g++)", false},
	{"sanitizers", `clang -no-pie -fsanitize=address,undefined t.c -o t && ASAN_OPTIONS=symbolize=0 ./t 2>&1 | grep -q heap-buffer-overflow && echo "ASan catches a planted over-read"`, InstallHint, false},
	{"libFuzzer", `clang -no-pie -fsanitize=fuzzer,address f.c -o f && ./f -runs=100 2>&1 | grep '^Done'`, InstallHint, false},
	{"llvm-symbolizer", `clang -g -no-pie t.c -o t && "$(clang -print-prog-name=llvm-symbolizer)" --output-style=JSON -e t "0x$(nm t | sed -n 's/ T main$//p')" | grep -q 't\.c' && echo "names a function's file"`, InstallHint, false},
	{"llvm-cov", `clang -fprofile-instr-generate -fcoverage-mapping t.c -o t && { ./t; "$(clang -print-prog-name=llvm-profdata)" merge default.profraw -o p; } && "$(clang -print-prog-name=llvm-cov)" export -format=lcov -instr-profile=p t | grep -q '^DA:2,1' && echo "counts lines"`, InstallHint, false},
	{"binutils", `clang -c t.c && objcopy --redefine-sym main=m t.o && ar qc t.a t.o && ar --version`, "install binutils", false},
	{"make", `make --version`, "install make, for targets that use it", true},
	{"cmake", `cmake --version`, "install cmake, for targets that use it", true},
	{"meson", `ninja --version >/dev/null && meson --version`, "install meson and ninja-build, for targets that use them", true},
	{"autotools", `automake --version >/dev/null && libtoolize --version >/dev/null && autoreconf --version`, "install autoconf, automake and libtool, for targets that use them", true},
	{"pkg-config", `pkg-config --version`, "install pkg-config, for targets with dependencies", true},
}

// Doctor tries git, the sandbox, and each tool inside it.
func Doctor(ctx context.Context, options sandbox.Options) []Probe {
	git := Probe{Name: "git", Detail: "not found", Mend: "install git"}
	if out, err := exec.CommandContext(ctx, "git", "--version").Output(); err == nil {
		var major, minor int
		_, _ = fmt.Sscanf(string(out), "git version %d.%d", &major, &minor)
		if git.Detail, git.Mend = prose.Line(string(out)), "install git 2.31 or later"; major*100+minor >= 231 {
			git.OK, git.Mend = true, ""
		}
	}
	box, err := sandbox.New(ctx, options)
	if err != nil {
		return []Probe{git, {Name: "sandbox", Detail: prose.Line(err.Error()), Mend: failure.HintOf(err)}}
	}
	results := make([]Probe, len(probes))
	var all sync.WaitGroup
	for i, p := range probes {
		all.Go(func() {
			res, err := box.Run(ctx, sandbox.Command{Args: []string{"sh", "-c", plantedFault + p.script}})
			said := string(res.Stdout)
			results[i] = Probe{Name: p.name, OK: err == nil && res.OK(), Optional: p.optional}
			if !results[i].OK {
				said, results[i].Mend = strings.TrimSpace(string(res.Stderr)+"\ndoes not work"), p.mend
			}
			first, _, _ := strings.Cut(said, "\n")
			results[i].Detail = prose.Clip(prose.Line(first), 200)
		})
	}
	all.Wait()
	return append([]Probe{git, {Name: "sandbox", OK: true, Detail: box.Describe()}}, results...)
}
